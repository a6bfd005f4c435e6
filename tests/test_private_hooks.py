"""The private parts of other libraries that we rely on. Some are optional, so their loss would be silent."""

import inspect
import re
from pathlib import Path

import pennylane as qml
import pytest
import torch
from IPython.core.interactiveshell import InteractiveShell
from myst_nb.core.execute import inline
from numba.core.options import DefaultOptions


def a_qnode_keeps_its_last_tape():
    qnode = qml.QNode(lambda: qml.expval(qml.Z(0)), qml.device("default.qubit"))
    qnode()
    return qnode._tape is not None and qnode._qfunc_output is not None


def a_transform_is_noticed():
    is_active = torch._C._are_functorch_transforms_active
    return not is_active() and torch.vmap(lambda x: x + is_active())(torch.zeros(1)).item() == 1


def arguments(function):
    return list(inspect.signature(function).parameters)


HOOKS = {
    "QNode.__call__": lambda: "__call__" in vars(qml.QNode),
    "StatePrep._preprocess": lambda: (
        arguments(qml.StatePrep._preprocess) == ["state", "wires", "pad_with", "normalize", "validate_norm"]
    ),
    "QuantumTape._lock": lambda: hasattr(qml.tape.QuantumTape._lock, "acquire"),
    "QNode._tape": a_qnode_keeps_its_last_tape,
    "TorchLayer._evaluate_qnode": lambda: "_evaluate_qnode" in inspect.getsource(qml.qnn.TorchLayer.forward),
    "DefaultOptions._nrt": lambda: hasattr(DefaultOptions, "_nrt"),
    "_are_functorch_transforms_active": a_transform_is_noticed,
    "_foreach_norm": lambda: torch._foreach_norm([torch.tensor([3.0, 4.0])])[0] == 5,
    "Tensor._base": lambda: (whole := torch.ones(2))[0]._base is whole,
    "Module._buffers": lambda: "running_mean" in torch.nn.BatchNorm1d(1)._buffers,
    "_ih": lambda: '"_ih"' in inspect.getsource(InteractiveShell.init_user_ns).replace("'", '"'),
    "ModifiedNotebookClient": lambda: (
        "ModifiedNotebookClient(" in inspect.getsource(inline.NotebookClientInline.start_client)
    ),
}


@pytest.mark.parametrize("hook", HOOKS)
def test_the_hook_is_still_there(hook):
    assert HOOKS[hook]()


def test_the_architecture_page_lists_them():
    page = (Path(__file__).parents[1] / "book/reference/architecture.md").read_text(encoding="utf-8")
    section = page.partition("## Private hooks")[2].partition("\n## ")[0]
    assert re.findall(r"(?m)^\| `(.+?)` \|", section) == list(HOOKS)
