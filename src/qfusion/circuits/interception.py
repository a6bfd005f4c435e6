"""Lets one thread answer for the circuits that a stretch of code calls, wherever that code keeps them.

PennyLane has no hook for a QNode that is made and called inside a function. So for the length of a block,
the chosen methods first ask whether their own thread has a handler. In every other thread they run as always.
"""

import functools
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

Method = tuple[type, str]  # the class that defines it, and its name
# A handler is called as handler(original_method, self, *args, **kwargs).
Handlers = Mapping[Method, Callable[..., Any]]

_handlers: ContextVar[Handlers | None] = ContextVar("handlers", default=None)
_originals: dict[Method, Callable[..., Any]] = {}
_open_blocks: Counter[Method] = Counter()
_lock = threading.Lock()


@contextmanager
def intercepting(handlers: Handlers) -> Iterator[None]:
    """Send this thread's calls of these methods to their handlers, and of no others, within a block."""
    with _lock:
        for method in handlers:
            if not _open_blocks[method]:
                _originals[method] = getattr(*method)
                setattr(*method, _asking_first(method, _originals[method]))
            _open_blocks[method] += 1
    token = _handlers.set(handlers)
    try:
        yield
    finally:
        _handlers.reset(token)
        with _lock:
            for method in handlers:
                _open_blocks[method] -= 1
                if not _open_blocks[method]:
                    setattr(*method, _originals.pop(method))
                    del _open_blocks[method]


def unintercepted(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call a function with no handler in force, as a handler must if it runs a circuit itself."""
    token = _handlers.set(None)
    try:
        return function(*args, **kwargs)
    finally:
        _handlers.reset(token)


def _asking_first(method: Method, original: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def replacement(*args: Any, **kwargs: Any) -> Any:
        handlers = _handlers.get()
        if handlers is None or method not in handlers:
            return original(*args, **kwargs)
        return handlers[method](original, *args, **kwargs)

    return replacement
