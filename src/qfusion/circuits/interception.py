"""Lets one thread answer for the circuits that a stretch of code calls, wherever that code keeps them.

PennyLane has no hook for a QNode that is made and called inside a function. So for the length of a block,
the chosen methods go to a handler. In every other thread they run as always.
"""

import functools
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

Method = tuple[type, str]  # the class that defines it, and its name
# A handler is called as handler(original_method, self, *args, **kwargs).
Handlers = Mapping[Method, Callable[..., Any]]

_in_force: ContextVar[Handlers | None] = ContextVar("handlers", default=None)
_one_thread_at_a_time = threading.RLock()  # so that the methods are put back in the right order


@contextmanager
def intercepting(handlers: Handlers) -> Iterator[None]:
    """Within a block, send this thread's calls of these methods to their handlers. An inner block wins."""

    def redirected(original: Callable[..., Any], handler: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(original)
        def method(*args: Any, **kwargs: Any) -> Any:
            is_ours = _in_force.get() is handlers
            return handler(original, *args, **kwargs) if is_ours else original(*args, **kwargs)

        return method

    with _one_thread_at_a_time, ExitStack() as on_leaving:
        for (kind, name), handler in handlers.items():
            on_leaving.callback(setattr, kind, name, getattr(kind, name))
            setattr(kind, name, redirected(getattr(kind, name), handler))
        on_leaving.callback(_in_force.reset, _in_force.set(handlers))
        yield


def unintercepted(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call a function with no handler in force, as a handler must if it runs a circuit itself."""
    token = _in_force.set(None)
    try:
        return function(*args, **kwargs)
    finally:
        _in_force.reset(token)
