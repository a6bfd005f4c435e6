"""Decides whether a trace may be used again: only if all that the circuit can reach is known to be plain.

Plain values are those that can be compared in full with a snapshot: numbers, text, arrays, built-in
containers of plain values, pure library functions, and Python functions that reach only plain values.
A module or any other object is never plain. It may only lead to a plain value by a dotted name, as in
`self.config.depth`, each step of which is watched. Whatever is not recognised here counts as not plain.
"""

import argparse
import builtins
import collections
import dis
import functools
import inspect
import operator
import types
from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple

import numpy as np
import pennylane as qml
import torch

from qfusion.circuits._simulator.pure_functions import is_pure, numpy_names

# Types are matched exactly, because a subclass may hold or do anything.
_SCALARS = {bool, int, float, complex, str, bytes, *np.sctypeDict.values()} - {np.void, np.object_}
_CONSTANTS = _SCALARS | {type(None), type(...), range, torch.dtype, torch.device, torch.Size, qml.wires.Wires}
_ARRAYS = {np.ndarray, qml.numpy.tensor}
_TENSORS = {torch.Tensor, torch.nn.Parameter}
_CONTAINERS = {tuple, frozenset, list, set, dict}
_NAMESPACES = {types.SimpleNamespace, argparse.Namespace}
_CALLABLES = {types.FunctionType, types.MethodType, functools.partial}
# Descriptors that only fetch a stored value: those of `__slots__` and of named tuples.
_FIELDS = {types.MemberDescriptorType, type(vars(collections.namedtuple("Point", "x"))["x"])}

_ATTRIBUTE_LOADS = {"LOAD_ATTR", "LOAD_METHOD"}
# Beyond these, comparing with the snapshot costs more than recording the circuit.
_MOST_VALUES, _MOST_ARRAY_ENTRIES = 10_000, 1_000_000
_MISSING = object()


class NotPlainError(Exception):
    """The circuit can reach something whose changes would go unseen. The message names it."""


class SelfContained:
    """A quantum function of ours that never changes and reads nothing else, so nothing needs watching."""


class _DottedName(NamedTuple):
    root: str
    is_global: bool
    attributes: tuple[str, ...]


def _dotted_names(code: types.CodeType, outer: Collection[str]) -> Iterator[_DottedName]:
    """Each use of a global or of a variable in `outer`, with the attributes read straight from it."""
    instructions = [each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"]
    for index, instruction in enumerate(instructions):
        action, name = instruction.opname, instruction.argval
        if action == "LOAD_GLOBAL":
            yield _DottedName(name, True, _attributes_after(instructions, index))
        elif action in _ATTRIBUTE_LOADS or action == "STORE_ATTR":
            # A trace runs on stand-ins for the arguments, which need no gradient.
            if name.startswith("__") or name == "requires_grad":
                raise NotPlainError(f"the attribute {name}")
        elif instruction.opcode in dis.hasname:
            raise NotPlainError(f"a statement that imports or sets {name}")
        elif instruction.opcode in dis.haslocal or instruction.opcode in dis.hasfree:
            variables = name if isinstance(name, tuple) else (name,)  # one instruction may handle two
            for place, variable in enumerate(variables, start=1):
                passes_cell_on = variable in code.co_cellvars + code.co_freevars and "DEREF" not in action
                if variable not in outer or passes_cell_on:
                    continue
                if not action.startswith("LOAD") and not (place == 2 and "LOAD" in action):
                    raise NotPlainError(f"a statement that sets {variable}")
                attributes = _attributes_after(instructions, index) if place == len(variables) else ()
                yield _DottedName(variable, False, attributes)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _dotted_names(constant, set(outer) & set(constant.co_freevars))


def _attributes_after(instructions: list[dis.Instruction], index: int) -> tuple[str, ...]:
    end = index + 1
    while instructions[end].opname in _ATTRIBUTE_LOADS:
        end += 1
    return tuple(instruction.argval for instruction in instructions[index + 1 : end])


def _same(now: object, before: object) -> bool:
    return now is before or (type(now) is type(before) and type(now) in _SCALARS and now == before)


def _items(container: Any) -> list[Any]:
    return [*container, *container.values()] if isinstance(container, dict) else [*container]


class OutsideState:
    """A snapshot of all that a function can reach besides its arguments, or else `NotPlainError`."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._readers: list[Callable[[], Any]] = []
        self._values: list[Any] = []  # what each reader gave
        self._contents_checks: list[Callable[[], bool]] = []
        self._seen: dict[Any, Any] = {}  # by id; holding the objects keeps their ids theirs
        self._visits = 0
        self.holds_a_model = False
        try:
            self._visit(function)
        except (AttributeError, TypeError, ValueError, RecursionError) as error:
            raise NotPlainError(f"something that can't be read ({error})") from error

    def changed(self) -> bool:
        try:
            now = list(map(operator.call, self._readers))
            same = all(map(operator.is_, now, self._values)) or all(map(_same, now, self._values))
            return not (same and all(map(operator.call, self._contents_checks)))
        except (AttributeError, ValueError):  # an attribute or a variable was deleted
            return True

    def _watch(self, read: Callable[..., Any], *arguments: Any) -> Any:
        """Give `read(*arguments)`, which `changed` will then read again."""
        key = read, *(each if isinstance(each, str) else id(each) for each in arguments)
        if key not in self._seen:
            self._seen[key] = read(*arguments)
            self._readers.append(functools.partial(read, *arguments))
            self._values.append(self._seen[key])
        return self._seen[key]

    def _is_new(self, *objects: object) -> bool:
        key = tuple(map(id, objects))
        is_new = key not in self._seen
        self._seen[key] = objects
        return is_new

    def _visit(self, value: Any) -> None:
        """Watch the whole of a value, since the circuit may do anything with it."""
        kind = type(value)
        self._visits += 1
        if self._visits > _MOST_VALUES:
            raise NotPlainError("more outside values than are worth watching")
        if (
            kind in _CONSTANTS
            or is_pure(value)
            or isinstance(value, SelfContained)
            or not self._is_new(value)
        ):
            return
        if kind in _CONTAINERS:
            self._visit_items(functools.partial(_items, value))
        elif kind in _NAMESPACES:
            self._visit(self._watch(vars, value))
        elif kind in _ARRAYS or kind in _TENSORS:
            self._visit_array(value)
        elif kind is types.FunctionType:
            self._visit_function(value)
        elif kind is types.MethodType:
            self._visit_function(value.__func__, value.__self__)
        elif kind is functools.partial:
            self._visit((value.func, value.args, value.keywords, vars(value)))
        elif isinstance(value, qml.operation.Operator) and is_pure(kind):
            self._visit_items(lambda: [*value.data])
            self._visit((value.hyperparameters, getattr(value, "operands", ())))
        else:
            name = value.__name__ if inspect.isroutine(value) or inspect.isclass(value) else None
            raise NotPlainError(name or f"an object of type {kind.__name__}")

    def _visit_items(self, read: Callable[[], list[Any]]) -> None:
        items = read()

        def unchanged() -> bool:
            now = read()
            return len(now) == len(items) and all(map(_same, now, items))

        self._contents_checks.append(unchanged)
        for item in items:
            self._visit(item)

    def _visit_array(self, array: Any) -> None:
        if isinstance(array, torch.Tensor):
            if self._watch(getattr, array, "requires_grad"):
                raise NotPlainError("a trainable tensor that is not one of its arguments")
            if not self._watch(getattr, array, "is_cpu"):
                raise NotPlainError(f"a tensor on {array.device.type}")
            if array.dtype == torch.bfloat16 or array.layout != torch.strided:
                raise NotPlainError("a tensor that NumPy can't hold")
        elif array.dtype.hasobject:
            raise NotPlainError("an array of objects")
        if np.prod(array.shape) > _MOST_ARRAY_ENTRIES:
            raise NotPlainError("an array too large to watch")

        def contents() -> bytes:
            return (array.numpy(force=True) if isinstance(array, torch.Tensor) else array).tobytes()

        dtype, shape, before = array.dtype, array.shape, contents()
        self._contents_checks.append(
            lambda: array.dtype == dtype and array.shape == shape and contents() == before
        )
        if type(array) is not np.ndarray:
            self._visit(vars(array))

    def _visit_function(self, function: Any, owner: object = _MISSING) -> None:
        """`owner` is what the function gets as `self`, if it is a method."""
        if type(function) is not types.FunctionType:
            raise NotPlainError(f"a method of {type(owner).__name__}")
        if not self._is_new(function, owner):
            return
        code = self._watch(getattr, function, "__code__")  # IPython's autoreload swaps it
        for part in ("__defaults__", "__kwdefaults__"):
            self._visit(self._watch(getattr, function, part))
        if self._watch(len, vars(function)):
            self._visit(vars(function))
        cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        own_name = code.co_varnames[:1] if owner is not _MISSING and code.co_argcount else ()
        if owner is not _MISSING and not own_name:
            self._visit(owner)

        for root, is_global, attributes in dict.fromkeys(_dotted_names(code, {*cells, *own_name})):
            if is_global:
                value = self._watch(dict.get, function.__globals__, root, _MISSING)
                value = getattr(builtins, root) if value is _MISSING else value
            elif root in cells:
                value = self._watch(getattr, cells[root], "cell_contents")
            else:
                value = owner
            self._follow(value, attributes)

    def _follow(self, holder: Any, attributes: tuple[str, ...]) -> None:
        """Watch each step of a dotted name, and the whole of the value that it leads to."""
        kind = type(holder)
        is_whole = kind in _CONSTANTS | _CONTAINERS | _ARRAYS | _TENSORS | _CALLABLES or is_pure(holder)
        if not attributes or is_whole or isinstance(holder, qml.operation.Operator):
            self._visit(holder)
            return
        name, rest = attributes[0], attributes[1:]
        if holder is qml.math and name in numpy_names():
            return
        if not _stores_attributes(kind):
            raise NotPlainError(f"an object of type {kind.__name__}")

        self.holds_a_model |= isinstance(holder, torch.nn.Module)
        found = inspect.getattr_static(holder, name, _MISSING)
        is_own = not isinstance(holder, type) and found is getattr(holder, "__dict__", {}).get(name, None)
        if found is _MISSING:
            # Parameters, buffers and submodules are found by torch's `__getattr__`. No other is trusted.
            if getattr(kind, "__getattr__", None) is not torch.nn.Module.__getattr__:
                raise NotPlainError(f"the attribute {name}, which is missing or computed")
            self._follow(self._watch(getattr, holder, name), rest)
        elif is_own or type(found) in _FIELDS or not hasattr(type(found), "__get__"):
            self._follow(self._watch(getattr, holder, name), rest)
        elif type(found) is property and not isinstance(holder, type):
            # Its getter can return only what it reaches, all of which is watched in full.
            self._watch(_class_attribute, holder, name)
            self._visit_function(found.fget, holder)
        elif type(found) in (types.FunctionType, staticmethod, classmethod):
            method = getattr(holder, name)
            self._watch(_function_behind, holder, name)
            self._visit(method)
        else:
            raise NotPlainError(f"the attribute {name}, which is computed")


def _stores_attributes(kind: type) -> bool:
    """Whether attributes are looked up in Python's ordinary way, which a proxy need not do."""
    ordinary = (object, type, types.ModuleType, types.SimpleNamespace, dict, list, tuple)
    return any(kind.__getattribute__ is base.__getattribute__ for base in ordinary)


def _class_attribute(holder: object, name: str) -> Any:
    return getattr(type(holder), name)


def _function_behind(holder: object, name: str) -> Any:
    """A method is a new object at each look-up, so its function is what can be compared."""
    method = getattr(holder, name)
    owner = getattr(method, "__self__", None)
    return method.__func__ if owner is holder or owner is type(holder) else method
