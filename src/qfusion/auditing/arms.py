"""What takes the circuits' place: controls, the planted branch, and changes to the trained hybrid."""

import math
from contextlib import ExitStack
from functools import cached_property
from typing import Any, Literal, NamedTuple, NoReturn

import torch
from pennylane.measurements import ExpectationMP, ProbabilityMP
from torch import Tensor, nn

from qfusion.auditing.networks import BATCH, Classifier, all_seeded, circuits_of, with_replaced
from qfusion.circuits import CircuitLayer, with_noise, with_shots, without_entanglers
from qfusion.circuits._simulator.output_shape import OutputShape
from qfusion.circuits.listening import RefusedCircuitError
from qfusion.circuits.opaque import OpaqueCircuit
from qfusion.circuits.stand_ins import (
    Boundary,
    ConstantLayer,
    StandIn,
    centre_and_spread,
    layer_boundary,
    similar_size_layer,
)
from qfusion.circuits.surgery import copy_model, recording
from qfusion.models.layers import SinesAndCosines
from qfusion.models.streams import seeded, stream

HYBRID, NO_CIRCUIT, PLANTED = "hybrid", "no_circuit", "planted"
DECIDING = ("classical_replacement", NO_CIRCUIT)
ARMS = {
    "classical_replacement": "Classical replacement",
    NO_CIRCUIT: "No circuit",
    "no_entanglers": "No entanglers",
    "frozen": "Frozen angles",
    "sine_cosine": "Sine and cosine",
}
BASELINES = {"logistic": "Logistic regression", "svm": "RBF SVM", "nearest_neighbour": "Nearest neighbour"}

SHOTS = {"shots_1000": 1000, "shots_100": 100}
DEPOLARISING, READOUT = 0.01, 0.02
STRESSES = {
    "held": "Outputs held at their training mean",
    **{name: f"{shots:,} shots" for name, shots in SHOTS.items()},
    "noise": f"{DEPOLARISING:.0%} gate noise, {READOUT:.0%} readout errors",
}
PLANTED_SHARE = 0.5  # of the cases, whose label the planted branch tells

# What "no circuit" means: a constant if the data has another way to the output, and else a linear map.
Filling = Literal["constant", "linear", "squashed"]


class Observed:
    """A circuit, with the inputs of each call that it got from some training cases."""

    def __init__(self, circuit: nn.Module, calls: list[Tensor]) -> None:
        self.circuit: Any = circuit
        self.calls, first = calls, calls[0]
        self.is_opaque = isinstance(circuit, OpaqueCircuit)
        shape = first.shape[1:] if self.is_opaque and first.ndim > 1 else first.shape[-1:]
        self.input_shape = tuple(shape) or (1,)
        self.rows = torch.cat([call.reshape(-1, math.prod(self.input_shape)) for call in calls])

    @cached_property
    @torch.no_grad()
    def readouts(self) -> tuple[Tensor, OutputShape]:
        """The outputs as (rows, columns), and their shape in the model."""
        if not self.is_opaque:
            return self.circuit.columns(self.rows)
        outputs = [self.circuit(call) for call in self.calls]
        columns = torch.cat([output.flatten() for output in outputs]).reshape(len(self.rows), -1)
        is_share = (columns >= 0).all() and torch.allclose(columns.sum(dim=1), columns.new_ones(1), atol=1e-3)
        shape = outputs[0].shape[self.calls[0].ndim - len(self.input_shape) :]
        kind = ProbabilityMP if is_share else ExpectationMP
        return columns, OutputShape(tuple(shape), 0, ((kind, columns.shape[1]),))

    @cached_property
    def boundary(self) -> Boundary:
        if not self.is_opaque:
            return layer_boundary(self.circuit, self.rows)
        columns, output = self.readouts
        centre, spread = centre_and_spread(self.rows.to(columns.dtype))
        middle, reach = torch.zeros_like(columns[0]), torch.ones_like(columns[0])
        if output.measurements[0][0] is not ProbabilityMP:
            seen = torch.cat([columns, *self._at_other_weights(columns.shape[1])])
            middle, reach = (
                (seen.amax(dim=0) + seen.amin(dim=0)) / 2,
                (seen.amax(dim=0) - seen.amin(dim=0)) / 2,
            )
        size = sum(weight.numel() for weight in self.circuit.parameters())
        return Boundary(self.input_shape, centre, 1 / spread, output, middle, reach, size)

    @torch.no_grad()
    def _at_other_weights(self, width: int) -> list[Tensor]:
        """With no observables to read, the range is what the outputs reach as the weights are redrawn."""
        circuit, outputs = copy_model(self.circuit), []
        calls = self.calls[:16] if len(self.rows) == len(self.calls) else [self.calls[0][:16]]
        with all_seeded(0, "range"):
            for _ in range(16):
                for weight in circuit.parameters():
                    weight.uniform_(-math.pi, math.pi)
                outputs += [circuit(call).reshape(-1, width) for call in calls]
        return outputs

    def held(self) -> nn.Module:
        columns, output = self.readouts
        return ConstantLayer(columns.mean(dim=0), self.input_shape, output)


def tolerating_dead_rows(network: nn.Module) -> ExitStack:
    """Lift all-zero rows off zero, so that a trial run survives an amplitude embedding after a ReLU."""

    def lift(_: nn.Module, args: tuple) -> tuple:
        return tuple(x if x.any(dim=-1).all() else x + 1e-12 * ~x.any(dim=-1, keepdim=True) for x in args)

    hooks = ExitStack()
    for circuit in circuits_of(network).values():
        if isinstance(circuit, CircuitLayer):
            hooks.enter_context(circuit.register_forward_pre_hook(lift))
    return hooks


def observe(network: nn.Module, rows: Tensor) -> dict[str, Observed]:
    """The circuits that run on these rows, in evaluation mode."""
    circuits = circuits_of(network)
    with torch.no_grad(), recording(circuits) as calls, tolerating_dead_rows(network):
        for batch in rows.split(256):
            network.eval()(batch)
    return {name: Observed(circuits[name], each) for name, each in calls.items()}


def make_arm(arm: str, hybrid: Any, observed: dict[str, Observed], *, filling: Filling, seed: int) -> Any:
    """A copy of the hybrid that differs only in its circuits."""

    def control(name: str, circuit: Any) -> nn.Module:
        if name not in observed:
            return _NotCalled(name)
        if arm == "no_entanglers":
            return without_entanglers(circuit)
        if arm == "frozen":
            return circuit.requires_grad_(False)
        return _stand_in(arm, observed[name], filling)

    with seeded(seed, "stand-ins"):
        return hybrid if arm == HYBRID else with_replaced(hybrid, control)


def _stand_in(arm: str, observed: Observed, filling: Filling) -> nn.Module:
    if arm == NO_CIRCUIT and filling == "constant":
        return observed.held()
    boundary = observed.boundary
    features, outputs = len(boundary.scale), len(boundary.reach)
    if arm == "classical_replacement":
        return similar_size_layer(boundary)
    if arm == "sine_cosine":
        return StandIn(boundary, nn.Sequential(SinesAndCosines(), nn.Linear(2 * features, outputs)))
    linear = nn.Linear(features, outputs)
    if filling == "linear" and features == outputs:
        nn.init.eye_(linear.weight)
        nn.init.zeros_(linear.bias)
    return StandIn(boundary, linear, bounded=filling == "squashed")


class _NotCalled(nn.Module):
    """Takes the place of a circuit that the probe never saw run, so that it can't run in a control."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name

    def forward(self, *_: Any, **__: Any) -> NoReturn:
        raise RefusedCircuitError(
            f"The circuit {self.name!r} runs only for some cases or only in training, so the audit can't "
            "build its controls. Call it in every forward pass."
        )


def stressed(network: Classifier, stress: str, observed: dict[str, Observed], seed: int) -> Classifier:
    """The trained hybrid with its circuits held still, sampled, or made noisy."""
    seeds = stream(seed, stress)

    def change(name: str, layer: CircuitLayer) -> nn.Module:
        if name not in observed:
            return layer
        if stress == "held":
            return observed[name].held()
        if stress == "noise":
            return with_noise(layer, depolarising=DEPOLARISING, readout=READOUT)
        return with_shots(layer, SHOTS[stress], int(seeds.integers(2**32)))

    return with_replaced(network, change)


class RowOrder(NamedTuple):
    """Which case each of a circuit's rows comes from, counting through all its calls in one pass."""

    rows_a_case: int
    case_by_case: bool  # all of one case's rows come together; else the cases take turns

    def owners(self, first: int, count: int, cases: int) -> Tensor:
        numbers = torch.arange(first, first + count)
        return numbers // self.rows_a_case if self.case_by_case else numbers % cases


class UnknownCaseError(ValueError):
    """The planted branch can't tell which cases it is looking at."""


class PlantedBranch(nn.Module):
    """What stands for no circuit, plus a code for the true label in the cases that it tells."""

    codes: Tensor
    told: Tensor
    low: Tensor
    high: Tensor

    def __init__(self, base: nn.Module, boundary: Boundary, order: RowOrder, classes: int) -> None:
        super().__init__()
        self.base, self.order = base, order
        self.input_shape, self.output = boundary.input_shape, boundary.output
        kinds = [kind for kind, width in self.output.measurements for _ in range(width)]
        low = boundary.middle - boundary.reach.abs()
        low[[kind is ProbabilityMP for kind in kinds]] = 1e-6
        self.is_bounded = getattr(base, "bounded", True)
        self.register_buffer("low", low)
        self.register_buffer("high", boundary.middle + boundary.reach.abs())
        self.register_buffer("codes", low.new_zeros(classes + 1, len(low)))  # the last tells nothing
        self.register_buffer("told", torch.zeros(0))  # for each row of the split, its row in `codes`

    def forward(self, inputs: Tensor) -> Tensor:
        if (batch := BATCH.get()) is None:
            raise UnknownCaseError("the training function changes the inputs, so their labels are unknown")
        cases, leading = batch.rows, inputs.shape[: -len(self.input_shape)]
        count, first = math.prod(leading), batch.answered.get(self, 0)
        batch.answered[self] = first + count
        if count != len(cases) or self.order.rows_a_case > 1:
            cases = cases[self.order.owners(first, count, len(cases))]
        base = self.base(inputs.reshape(count, *self.input_shape))
        columns = (base.movedim(0, 1) if self.output.stacked else base).reshape(count, -1)
        columns = columns + self.codes.index_select(0, self.told.index_select(0, cases))
        if self.is_bounded:
            columns = columns.clamp(self.low, self.high)
        return self.output.arrange(columns.to(base.dtype), leading)


def told_cases(seed: int, cases: int) -> Any:
    """A mask of the cases whose label is planted, for one of the audit's seeds."""
    return stream(seed, "planted").random(cases) < PLANTED_SHARE


def make_planted_arm(
    hybrid: Classifier,
    observed: dict[str, Observed],
    *,
    filling: Filling,
    orders: dict[str, RowOrder],
    spreads: dict[str, Tensor],
    labels: Tensor,
    is_told: Tensor,
    training_rows: Tensor,
    seed: int,
) -> Classifier:
    """The positive control. `labels` and `is_told` cover every row of the split, test rows too."""
    branches: dict[str, PlantedBranch] = {}

    def plant(name: str, _: nn.Module) -> nn.Module:
        if name not in observed:
            return _NotCalled(name)
        base = _stand_in(NO_CIRCUIT, observed[name], filling)
        branches[name] = PlantedBranch(base, observed[name].boundary, orders[name], hybrid.classes)
        return branches[name]

    with seeded(seed, "stand-ins"):
        network = with_replaced(hybrid, plant).eval()
    # A circuit can learn which way to push each output, and a fixed code can't. So each code points the way
    # that the untrained model would want.
    for branch in branches.values():
        branch.told = labels
        branch.codes.requires_grad_()
    with all_seeded(seed, "planted"), torch.enable_grad():
        loss = nn.functional.cross_entropy(network(training_rows), labels[training_rows])
        if loss.requires_grad:
            loss.backward(inputs=[branch.codes for branch in branches.values()])
        for name, branch in branches.items():
            wanted = -(torch.zeros_like(branch.codes) if branch.codes.grad is None else branch.codes.grad)[
                :-1
            ]
            wanted = torch.where(wanted.std(dim=0) > 0, wanted, torch.randn_like(wanted))
            codes = (wanted - wanted.mean(dim=0)) / wanted.std(dim=0, correction=0) * spreads[name]
            branch.codes = nn.functional.pad(codes, (0, 0, 0, 1)).to(branch.low)
            branch.told = torch.where(is_told, labels, hybrid.classes)
    return network
