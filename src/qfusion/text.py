"""Users' own text, made safe to show in a message."""

from collections.abc import Iterable
from itertools import islice


def listed(names: Iterable[object], *, most: int = 12) -> str:
    """Names for a message: quoted, so that control characters show, and not too many."""
    shown = [repr(str(name)[:60]) for name in islice(names, most + 1)]
    if len(shown) > most:
        shown[most] = "..."
    return ", ".join(shown)


def printable(text: object) -> str:
    """Text with its control characters spelled out, so that they can't act on a terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in str(text))
