"""Finds everything that a circuit can read besides its arguments, so that a stale trace is never used."""

import argparse
import dis
import enum
import functools
import inspect
import numbers
import operator
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pennylane as qml
import torch

# Their functions give the same result each time, apart from the random ones.
_LIBRARIES = {"pennylane", "torch", "numpy", "scipy", "autograd", "autoray", "builtins", "math", "cmath"}
_LIBRARIES |= {
    "itertools",
    "functools",
    "operator",
    "_operator",
    "_functools",
    "collections",
    "typing",
    "abc",
}
_CONSTANTS = (type(None), numbers.Number, str, bytes, range, slice, enum.Enum, np.generic, np.dtype, np.ufunc)
_HANDLES = (torch.dtype, torch.device, qml.wires.Wires, qml.devices.Device, qml.transforms.core.Transform)
_OPAQUE_NAMES = {"getattr", "vars", "globals", "eval", "exec", "open", "input", "__dict__", "__import__"}
_OPAQUE_NAMES |= {"named_parameters", "buffers", "named_buffers", "state_dict", "is_grad_enabled"}
_OPAQUE_NAMES |= {"hasattr", "load", "loadtxt", "genfromtxt", "fromfile"}
_IMPLICIT_NAMES = {"__call__", "__getitem__", "__iter__", "__next__", "__len__", "__bool__", "__float__"}
_MOST_CHECKS = 2000
_MISSING = object()


def _from_library(module: str | None) -> bool:
    parts = (module or "builtins").split(".")
    return parts[0] in _LIBRARIES and "random" not in parts


def _from_user(module: str) -> bool:
    package = module.partition(".")[0]
    return package == "__main__" or package not in _LIBRARIES | sys.stdlib_module_names


def _all_code(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _all_code(constant)


def _cell_contents(cell: types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return _MISSING


class OutsideState:
    """A snapshot of the closures, globals and attributes that a function can reach.

    `obstacle` says why no snapshot can be trusted, for instance when a random generator is in reach.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.obstacle: str | None = None
        self._checks: list[Callable[[], bool]] = []
        self._seen: dict[int, Any] = {}
        # Which object a name is looked up on is not known, so every name is tried on every holder.
        self._names = set(_IMPLICIT_NAMES)
        self._holders: list[tuple[Any, set[str]]] = []
        self._visit(function)
        while not self.obstacle and (todo := [pair for pair in self._holders if pair[1] != self._names]):
            for holder, done in todo:
                for name in sorted(self._names - done):
                    done.add(name)
                    self._visit_attribute(holder, name)

    def changed(self) -> bool:
        return not all(map(operator.call, self._checks))

    def _refuse(self, what: str) -> None:
        self.obstacle = self.obstacle or f"the circuit uses {what}, which may differ from call to call"

    def _watch(self, read: Callable[[], Any]) -> None:
        value = read()
        if type(value) in (int, float, str):
            self._checks.append(
                lambda: (now := read()) is value or (type(now) is type(value) and now == value)
            )
        else:
            self._checks.append(lambda: read() is value)
            self._visit(value)

    def _watch_items(self, read: Callable[[], list[Any]]) -> None:
        items = read()
        self._checks.append(lambda: len(now := read()) == len(items) and all(map(operator.is_, now, items)))
        for item in items:
            self._visit(item)

    def _visit(self, value: Any) -> None:
        if self.obstacle or value is _MISSING or isinstance(value, _CONSTANTS + _HANDLES):
            return
        if id(value) in self._seen:
            return
        self._seen[id(value)] = value
        if len(self._checks) > _MOST_CHECKS:
            self._refuse("too many outside values to watch")
        elif isinstance(value, torch.Tensor):
            self._visit_tensor(value)
        elif isinstance(value, np.ndarray) and value.dtype != object:
            contents = value.shape, value.tobytes()
            self._checks.append(lambda: (value.shape, value.tobytes()) == contents)
        elif isinstance(value, dict):
            self._watch_items(lambda: [*value, *value.values()])
        elif isinstance(value, tuple | frozenset):
            for item in value:
                self._visit(item)
        elif isinstance(value, list | set):
            self._watch_items(lambda: [*value])
        elif isinstance(value, types.FunctionType):
            self._visit_function(value)
        elif isinstance(value, types.MethodType):
            self._visit((value.__func__, value.__self__))
        elif isinstance(value, functools.partial):
            self._visit((value.func, value.args, value.keywords))
        elif isinstance(value, qml.QNode):
            self._watch(lambda: value.func)
        elif isinstance(value, qml.operation.Operator):
            self._watch_items(lambda: [*value.data])
        elif isinstance(value, qml.measurements.MeasurementProcess):
            self._visit(value.obs)
        elif isinstance(value, types.ModuleType | type):
            self._visit_namespace(value, value.__module__ if isinstance(value, type) else value.__name__)
        else:
            self._visit_object(value)

    def _visit_tensor(self, tensor: torch.Tensor) -> None:
        if tensor.requires_grad:
            self.obstacle = "the circuit uses a trainable tensor that is not one of its arguments"
            return
        kept = tensor.clone()
        self._checks.append(
            lambda: not tensor.requires_grad and tensor.device == kept.device and torch.equal(tensor, kept)
        )

    def _visit_function(self, function: types.FunctionType) -> None:
        module = function.__globals__.get("__name__", "__main__")  # `wraps` falsifies `__module__`
        if not _from_library(module) and not _from_user(module):
            self._refuse(f"{module}.{function.__name__}")
        elif _from_library(module):
            # A decorator's closure holds the user's function and arguments among its own machinery.
            if module.startswith("pennylane") and "<locals>" in function.__code__.co_qualname:
                self._visit(tuple(map(_cell_contents, function.__closure__ or ())))
            self._visit(getattr(function, "__wrapped__", None))
            return
        body = function.__code__  # IPython's autoreload swaps it
        self._checks.append(lambda: function.__code__ is body)
        for cell in function.__closure__ or ():
            self._watch(functools.partial(_cell_contents, cell))
        self._visit((function.__defaults__, function.__kwdefaults__))
        if vars(function):
            self._holders.append((function, set()))
        global_names = set()
        for code in _all_code(body):
            self._names.update(code.co_names)
            for name in _OPAQUE_NAMES.intersection(code.co_names):
                self._refuse(name)
            for instruction in dis.get_instructions(code):
                if instruction.opname == "LOAD_GLOBAL":
                    global_names.add(instruction.argval)
                elif instruction.opname == "IMPORT_NAME":
                    self._visit(sys.modules.get(instruction.argval, object()))
        for name in sorted(global_names & function.__globals__.keys()):
            self._watch(functools.partial(function.__globals__.get, name))

    def _visit_namespace(self, namespace: Any, module: str) -> None:
        if not _from_library(module) and not _from_user(module):
            self._refuse(namespace.__name__)
        elif _from_user(module) or isinstance(namespace, types.ModuleType):
            self._holders.append((namespace, set()))
            if isinstance(namespace, type):  # the circuit may make an instance, or a gate of its own
                self._names.update({"__init__", "decomposition", "compute_decomposition", "compute_matrix"})

    def _visit_object(self, value: Any) -> None:
        module = type(value).__module__
        if isinstance(value, types.BuiltinFunctionType):
            self._visit(value.__self__)
        elif isinstance(value, torch.nn.Module) and not _from_user(module):
            self._visit((value._parameters, value._buffers, value._modules))
        elif isinstance(value, types.SimpleNamespace | argparse.Namespace) or (
            _from_user(module) and (hasattr(value, "__dict__") or hasattr(value, "__slots__"))
        ):
            self._holders.append((value, set()))
        elif _from_library(module) and hasattr(value, "__wrapped__"):
            self._visit(value.__wrapped__)
        else:
            self._refuse(f"an object of type {type(value).__name__}")

    def _visit_attribute(self, holder: Any, name: str) -> None:
        if isinstance(holder, types.ModuleType) and not _from_user(holder.__name__):
            if name == "random" and hasattr(holder, name):
                self._refuse(f"{holder.__name__}.random")
            return
        if name == "parameters" and isinstance(holder, torch.nn.Module):
            self._refuse("a module's parameters")
        if name == "__init__" and not isinstance(holder, type):
            return
        found = inspect.getattr_static(holder, name, _MISSING)
        if isinstance(found, property):
            self._visit(found.fget)
        elif isinstance(found, staticmethod | classmethod):
            self._visit(found.__func__)
        elif isinstance(found, types.FunctionType) and name not in getattr(holder, "__dict__", ()):
            # A method is a new object at each look-up, and `super()` leads to those that it overrides.
            owner = holder if isinstance(holder, type) else type(holder)
            self._visit(tuple(filter(inspect.isfunction, (vars(base).get(name) for base in owner.__mro__))))
        elif not name.startswith("__") and hasattr(holder, name):
            self._watch(functools.partial(getattr, holder, name, _MISSING))
        elif isinstance(found, types.FunctionType):
            self._visit(found)
