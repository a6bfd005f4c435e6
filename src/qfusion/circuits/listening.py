"""Lets one thread hear the circuits that a stretch of code runs, wherever that code keeps them.

PennyLane has no hook for a QNode that is made and called inside a function. So while anyone listens, three
methods first ask whether their own thread has a listener. In every other thread they run as they always do.
"""

import functools
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NoReturn

import pennylane as qml
from torch import Tensor

from qfusion.circuits.layer import CircuitLayer

_EVENTS: dict[str, tuple[type, str]] = {
    "on_qnode": (qml.QNode, "__call__"),
    "on_layer": (CircuitLayer, "forward"),
    "on_tape": (qml.tape.QuantumScript, "__init__"),
}


class Listener:
    """Lets the given layers run, and refuses any other circuit. Within its methods nothing is heard."""

    def __init__(self, layers: set[CircuitLayer], advice: str) -> None:
        self.layers, self.advice = layers, advice
        self.refusal: str | None = None

    def on_qnode(self, qnode: qml.QNode, /, *args: Any, **kwargs: Any) -> Any:
        self.refuse(f"The model calls the QNode {function_name(qnode)} outside its layers. {self.advice}")

    def on_layer(self, layer: CircuitLayer, inputs: Tensor) -> Tensor:
        if layer not in self.layers:
            name = function_name(layer.qnode)
            self.refuse(f"The model calls a layer of {name} that it does not hold. {self.advice}")
        return CircuitLayer.forward(layer, inputs)

    def on_tape(self, tape: Any, /, *args: Any, **kwargs: Any) -> None:
        self.refuse(f"The model builds a circuit with no QNode. {self.advice}")

    def refuse(self, message: str) -> NoReturn:
        self.refusal = self.refusal or message
        raise RefusedCircuitError(message)


class RefusedCircuitError(ValueError):
    """The model runs a circuit that a control could not replace."""


def function_name(qnode: qml.QNode) -> str:
    return getattr(qnode, "__name__", "circuit")


_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)
_originals: dict[str, Callable[..., Any]] = {}
_open_blocks: list[None] = []
_lock = threading.Lock()


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    """Send this thread's circuit calls to `listener`, or to nobody, for the length of a block."""
    with _lock:
        if not _open_blocks:
            for event, (owner, name) in _EVENTS.items():
                _originals[event] = getattr(owner, name)
                setattr(owner, name, _announcing(_originals[event], event))
        _open_blocks.append(None)
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
        with _lock:
            _open_blocks.pop()
            if not _open_blocks:
                for event, (owner, name) in _EVENTS.items():
                    setattr(owner, name, _originals[event])
        if listener and listener.refusal:  # even if the model caught the error and fell back on something
            raise RefusedCircuitError(listener.refusal) from None


def current_listener() -> Listener | None:
    return _listener.get()


@functools.cache
def _announcing(original: Callable[..., Any], event: str) -> Callable[..., Any]:
    @functools.wraps(original)
    def method(*args: Any, **kwargs: Any) -> Any:
        listener = _listener.get()
        if listener is None:
            return original(*args, **kwargs)
        token = _listener.set(None)
        try:
            return getattr(listener, event)(*args, **kwargs)
        finally:
            _listener.reset(token)

    return method
