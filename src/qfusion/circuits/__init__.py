"""PennyLane circuits as fast torch layers, and the controls that test what a circuit contributes."""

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
from qfusion.circuits.layer import CircuitLayer
from qfusion.circuits.surgery import circuit_inputs, hold_circuits, replace_circuits

__all__ = [
    "CircuitLayer",
    "EntanglerReport",
    "circuit_inputs",
    "classical_replacement",
    "concurrence",
    "entanglement_entropy",
    "entangler_report",
    "frozen",
    "held_at_mean",
    "hold_circuits",
    "redrawn",
    "replace_circuits",
    "with_noise",
    "with_shots",
    "without_entanglers",
]
