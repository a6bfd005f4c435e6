"""Lists, tuples and dictionaries within one another, as arguments and results come.

PennyLane's pytrees would open gates and measurements too, and torch's are private.
"""

from collections.abc import Callable, Iterator
from typing import Any


def leaves(nested: Any) -> list[Any]:
    """All that the containers hold, in order."""
    if isinstance(nested, tuple | list | dict):
        items = nested.values() if isinstance(nested, dict) else nested
        return [leaf for item in items for leaf in leaves(item)]
    return [nested]


def replaced(kind: Any, replace: Callable[[Any], Any], nested: Any) -> Any:
    """A copy of the containers, with `replace(leaf)` for each leaf of this kind."""
    if isinstance(nested, dict):
        return {name: replaced(kind, replace, item) for name, item in nested.items()}
    if isinstance(nested, tuple | list):
        items = [replaced(kind, replace, item) for item in nested]
        return type(nested)(*items) if hasattr(nested, "_fields") else type(nested)(items)
    return replace(nested) if isinstance(nested, kind) else nested


def refilled(nested: Any, new_leaves: Iterator[Any]) -> Any:
    """A copy of the containers, with other leaves in the order of `leaves`."""
    return replaced(object, lambda _: next(new_leaves), nested)
