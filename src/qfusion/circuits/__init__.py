"""PennyLane circuits as fast torch layers, and the controls that test what a circuit contributes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from qfusion.circuits.controls import (
        EntanglerReport,
        classical_replacement,
        entangler_report,
        frozen,
        held_at_mean,
        redrawn,
        with_noise,
        with_shots,
        without_entanglers,
    )
    from qfusion.circuits.entanglement import concurrence, entanglement_entropy
    from qfusion.circuits.kernel import QuantumKernel
    from qfusion.circuits.layer import CircuitLayer
    from qfusion.circuits.surgery import circuit_inputs, find_circuits, hold_circuits, replace_circuits

__all__ = [
    "CircuitLayer",
    "EntanglerReport",
    "QuantumKernel",
    "circuit_inputs",
    "classical_replacement",
    "concurrence",
    "entanglement_entropy",
    "entangler_report",
    "find_circuits",
    "frozen",
    "held_at_mean",
    "hold_circuits",
    "redrawn",
    "replace_circuits",
    "with_noise",
    "with_shots",
    "without_entanglers",
]

# Imported on first use: GraphSelector needs `entanglement`, and must not wait for torch.
_MODULES = ("entanglement", "layer", "kernel", "controls", "surgery")


def __getattr__(name: str) -> Any:
    if name in __all__:
        for module_name in _MODULES:
            module = import_module(f"{__name__}.{module_name}")
            if hasattr(module, name):
                return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
