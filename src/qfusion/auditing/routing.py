"""Finds a model's circuits as it calls them, and lets one function answer for them all.

Nothing in the model is replaced. While a `Router` is in force, each call of a QNode, a circuit layer or a
named module becomes a `Call`, whichever of the user's methods or functions made it. The router's `answer`
then runs the real circuit, or a control in its place.
"""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NoReturn

import pennylane as qml
from torch import Tensor, nn

from qfusion.auditing.calls import Call, Caller, LayerCall, ModuleCall, QNodeCall
from qfusion.circuits import CircuitLayer
from qfusion.circuits._simulator.circuit import Circuit
from qfusion.circuits.interception import Handlers, Method, intercepting, unintercepted
from qfusion.circuits.surgery import held_modules

Answer = Callable[[Call], Any]
NAME_IT = "Name the module that runs it with quantum=, and the audit will replace that module whole."

_in_force: ContextVar["Router | None"] = ContextVar("router", default=None)


class RefusedCircuitError(ValueError):
    """The model runs a circuit that a control could not replace."""


def real_circuit(call: Call) -> Any:
    return call.run()


def current_router() -> "Router | None":
    return _in_force.get()


class Router(Caller):
    def __init__(self, *, fast: bool = True, joins_tuples: bool = False, advice: str = NAME_IT) -> None:
        super().__init__(fast=fast, joins_tuples=joins_tuples)
        self.answer: Answer = real_circuit
        self.advice = advice
        self.before_call: Callable[[Any], Any] | None = None  # may change the arguments of each call
        self.whole_modules: dict[str, type] = {}  # the class of each module that is one circuit, by name
        self.outer_models: list[nn.Module] = []  # while a recipe calls a copy of the model
        self._refusal: str | None = None

    def know(self, model: nn.Module, outside: Iterable[Tensor] = ()) -> None:
        """Learn the names of a model's parts. `outside` are weights that it uses and does not hold."""
        modules = held_modules(model)
        names = {id(weight): f"outside {number}" for number, weight in enumerate(outside)}
        for path, module in modules.items():
            names[id(module)] = path
            names |= {id(weight): name for name, weight in module.named_parameters(path, recurse=False)}
        self.model, self.names = model, {**self.names, **names}

    def choose_whole_modules(self, chosen: Iterable[str | type]) -> None:
        """Those that the user named, and Qiskit's."""
        modules = held_modules(self.model)
        connectors = sys.modules.get("qiskit_machine_learning.connectors")
        found = [
            name for name, m in modules.items() if connectors and isinstance(m, connectors.TorchConnector)
        ]
        for choice in chosen:
            matches = [
                name
                for name, module in modules.items()
                if (name == choice if isinstance(choice, str) else isinstance(module, choice))
            ]
            if not matches:
                names = ", ".join(repr(name) for name in list(modules)[1:13])
                raise ValueError(f"quantum={choice!r} matches no module of the model, which has {names}.")
            found += matches
        self.whole_modules = {name: type(modules[name]) for name in found if not _is_layer(modules[name])}

    @contextmanager
    def in_force(self) -> Iterator[None]:
        handlers: dict[Method, Any] = dict.fromkeys(_ways_to_execute(), self._on_execution)
        for kind in self.whole_modules.values():
            handlers[next(each for each in kind.__mro__ if "forward" in vars(each)), "forward"] = (
                self._on_module
            )
        layers: Handlers = {(kind, "forward"): self._on_layer for kind in (CircuitLayer, qml.qnn.TorchLayer)}
        token = _in_force.set(self)
        try:
            with intercepting({**handlers, **layers, (qml.QNode, "__call__"): self._on_qnode}):
                yield
        finally:
            _in_force.reset(token)
            refusal, self._refusal = self._refusal, None
            if refusal:  # even if the model caught the error and fell back on something
                raise RefusedCircuitError(refusal) from None

    def refuse(self, cause: str) -> NoReturn:
        self._refusal = self._refusal or f"{cause} {self.advice}"
        raise RefusedCircuitError(self._refusal)

    def _on_qnode(self, _: Any, qnode: qml.QNode, /, *args: Any, **kwargs: Any) -> Any:
        if self.before_call:
            args, kwargs = self.before_call((args, kwargs))
        return unintercepted(self.answer, QNodeCall(self, qnode, args, kwargs))

    def _on_layer(self, forward: Any, layer: nn.Module, inputs: Tensor) -> Any:
        if self.names.get(id(layer)) in self.whole_modules:
            return self._on_module(forward, layer, inputs)
        if _evaluates_its_own_way(layer):
            return forward(layer, inputs)  # which leads to its QNode
        inputs = self.before_call(inputs) if self.before_call else inputs
        return unintercepted(self.answer, LayerCall(self, forward, layer, inputs))

    def _on_module(self, forward: Any, module: nn.Module, /, *args: Any, **kwargs: Any) -> Any:
        name = self.names.get(id(module))
        if name is None or name not in self.whole_modules:
            return forward(module, *args, **kwargs)
        args = self.before_call(args) if self.before_call else args
        return unintercepted(
            self.answer, ModuleCall(name or "the whole model", forward, module, *args, **kwargs)
        )

    def _on_execution(self, *_: Any, **__: Any) -> NoReturn:
        self.refuse("The model executes a circuit with no QNode.")


@contextmanager
def no_circuits(cause: str, advice: str) -> Iterator[None]:
    """Refuse any circuit that a block runs."""
    router = Router(advice=advice)
    router.answer = lambda _: router.refuse(cause)
    with router.in_force():
        yield


def _is_layer(module: nn.Module) -> bool:
    return type(module) in (CircuitLayer, qml.qnn.TorchLayer)


def _evaluates_its_own_way(layer: Any) -> bool:
    """Whether this is a subclass of `TorchLayer` that changes how the QNode is called."""
    usual = getattr(qml.qnn.TorchLayer, "_evaluate_qnode", None)
    return getattr(type(layer), "_evaluate_qnode", usual) is not usual


def _ways_to_execute() -> Iterator[Method]:
    """The methods through which a real circuit could run unseen: our simulator's, and every device's."""
    yield Circuit, "run"
    devices = [qml.devices.Device]
    for kind in devices:
        devices += kind.__subclasses__()
        yield from (
            (kind, name) for name in ("execute", "execute_and_compute_derivatives") if name in vars(kind)
        )
