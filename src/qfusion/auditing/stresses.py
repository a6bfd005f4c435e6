"""What is done to the trained hybrid: its circuits are held still, sampled, or made noisy."""

from torch import Tensor, nn

from qfusion.auditing.factory import swapped
from qfusion.auditing.watching import inputs_of_circuits
from qfusion.circuits import CircuitLayer, held_at_mean, with_noise, with_shots
from qfusion.models.streams import stream

SHOTS = {"shots_1000": 1000, "shots_100": 100}
DEPOLARISING, READOUT = 0.01, 0.02
MAX_NOISY_QUBITS = 7  # noise is simulated on density matrices, which square the cost

STRESSES = {
    "held": "Outputs held at their training mean",
    **{name: f"{shots:,} shots" for name, shots in SHOTS.items()},
    "noise": f"{DEPOLARISING:.0%} gate noise, {READOUT:.0%} readout errors",
}


def stressed(model: nn.Module, stress: str, training: Tensor, seed: int) -> nn.Module:
    seeds = stream(seed, stress)

    def change(layer: CircuitLayer, rows: Tensor) -> nn.Module:
        if stress == "held":
            return held_at_mean(layer, rows)
        if stress == "noise":
            return with_noise(layer, depolarising=DEPOLARISING, readout=READOUT)
        return with_shots(layer, SHOTS[stress], int(seeds.integers(2**32)))

    inputs = inputs_of_circuits(model, training if stress == "held" else training[:8])
    return swapped(model, {layer: change(layer, rows) for layer, rows in inputs.items()})
