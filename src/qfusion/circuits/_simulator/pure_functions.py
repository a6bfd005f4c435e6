"""The library functions whose results depend on their arguments alone.

This is an allow-list. A circuit that uses anything else is still right, but is recorded at every call.
"""

import builtins
import cmath
import functools
import itertools
import math
import operator
from typing import Any

import numpy as np
import pennylane as qml
import torch

_LISTED = {
    builtins: "abs all any bool complex dict divmod enumerate filter float frozenset int isinstance iter len "
    "list map max min next pow range reversed round set slice sorted str sum tuple zip",
    functools: "partial reduce",
    operator: "add itemgetter matmul mul neg sub truediv",
    np: "arange array asarray eye float32 float64 full identity ndarray ndindex ones zeros",
    torch: "Size Tensor arange as_tensor eye from_numpy full linspace ones tensor zeros",
    qml: "adjoint apply cond ctrl dot evolve exp expval for_loop layer pow probs prod s_prod state sum var",
    qml.pauli: "PauliWord string_to_pauli_word",
    qml.wires: "Wires",
}
_WRITES_FILES = {"save", "savetxt", "savez", "savez_compressed"}


@functools.cache
def numpy_names() -> frozenset[str]:
    """NumPy's pure functions: those listed, and those that compute on arrays, as `sin` and `sum` do."""
    computes = {name for name, member in vars(np).items() if isinstance(member, np.ufunc | type(np.sum))}
    return frozenset((computes - _WRITES_FILES) | set(_LISTED[np].split()))


@functools.cache
def _functions() -> dict[int, Any]:
    """By id, since not everything that a circuit reaches can be hashed."""
    found = [getattr(module, name, None) for module, names in _LISTED.items() for name in names.split()]
    found += [getattr(module, name, None) for module in (np, qml.numpy) for name in numpy_names()]
    found += [np.linalg.norm, qml.numpy.linalg.norm]
    for module in (math, cmath, itertools):
        found += [member for name, member in vars(module).items() if not name.startswith("_")]
    # The tracer sees every call of these, and notices the few that draw random numbers.
    for functions in torch.overrides.get_overridable_functions().values():
        found += functions
    return {id(function): function for function in found}


def is_pure(value: object) -> bool:
    if isinstance(value, type) and issubclass(value, qml.operation.Operator):
        return value.__module__.startswith("pennylane.")
    if isinstance(value, type) and issubclass(value, Exception):
        return value.__module__ == "builtins"
    return id(value) in _functions()
