"""Lets a QNode be copied and pickled."""

import pickle
import pkgutil
import types
from collections.abc import Callable
from typing import Any, NamedTuple

import pennylane as qml


def fresh_copy(qnode: qml.QNode, function: Callable[..., Any]) -> qml.QNode:
    """The QNode's settings around `function`, without the tensors of its last call, which can't be copied."""
    # `update` starts from the arguments that the QNode was made with, so later changes are passed again.
    fresh = qnode.update(
        func=function, device=qnode.device, interface=qnode.interface, diff_method=qnode.diff_method
    )
    fresh.execute_kwargs, fresh.gradient_kwargs = dict(qnode.execute_kwargs), dict(qnode.gradient_kwargs)
    return fresh


class SavedQNode(NamedTuple):
    advice: Callable[[], None] | None  # first, so that pickle fails on it and not on the function
    qnode: qml.QNode
    decorated_name: str | None  # where to find the function, if `qnode` was saved without it

    @classmethod
    def of(cls, qnode: qml.QNode, protocol: int) -> "SavedQNode":
        function = qnode.func
        if not isinstance(function, types.FunctionType) or _can_pickle(function):
            return cls(None, fresh_copy(qnode, function), None)
        # Pickle finds a function by its name, which a decorator gives to the QNode. `torch.save` uses an old
        # protocol. Cloudpickle uses the newest, and must get the function: its workers may lack the name.
        name = f"{function.__module__}:{function.__qualname__}"
        if protocol < pickle.HIGHEST_PROTOCOL and _decorated_function(name) is function:
            return cls(None, fresh_copy(qnode, _left_out), name)

        # Raising here would also stop cloudpickle. Pickle fails on this function, and quotes its name.
        def advice() -> None: ...

        advice.__qualname__ = f"{function.__qualname__}: save the model's state_dict instead"
        return cls(advice, fresh_copy(qnode, function), None)

    def restore(self) -> qml.QNode:
        if self.decorated_name is None:
            return self.qnode
        return fresh_copy(self.qnode, pkgutil.resolve_name(self.decorated_name).func)


def _left_out() -> None: ...


def _decorated_function(name: str) -> Callable[..., Any] | None:
    try:
        return pkgutil.resolve_name(name).func
    except (ValueError, ImportError, AttributeError):
        return None


def _can_pickle(function: Callable[..., Any]) -> bool:
    try:
        pickle.dumps(function)
    except (pickle.PicklingError, AttributeError):
        return False
    return True
