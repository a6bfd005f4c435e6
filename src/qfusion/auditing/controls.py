"""What answers in the circuits' place: stand-ins, the circuit changed, or the circuit with frozen angles.

Every control is the user's own model, with the same parts under the same names. Only the answers differ.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook

from qfusion.auditing.calls import Call, ModuleCall
from qfusion.auditing.names import DEPOLARISING, NO_CIRCUIT, READOUT, REPLACEMENT, SHOTS, SINE_COSINE
from qfusion.auditing.networks import Network
from qfusion.auditing.observing import Observed
from qfusion.auditing.routing import Answer, Router, current_router
from qfusion.circuits.gates import Label
from qfusion.circuits.noise import Hardware
from qfusion.circuits.stand_ins import Boundary, ConstantLayer, StandIn, similar_size_layer
from qfusion.models.layers import SinesAndCosines
from qfusion.models.streams import seeded

WITH_STAND_INS = (REPLACEMENT, NO_CIRCUIT, SINE_COSINE)
# What "no circuit" means: a constant if the data has another way to the output, and else a linear map.
NoCircuit = Literal["constant", "linear", "squashed"]


class Place(NamedTuple):
    """All that a stand-in needs to know about the circuit whose place it takes."""

    labels: tuple[Label, ...]  # of its inputs
    boundary: Boundary
    mean: Tensor  # of its readouts
    example: Call


Places = Mapping[Hashable, Place]


def places_of(observed: Mapping[Hashable, Observed], varied: Mapping[Hashable, Observed]) -> Places:
    """`varied` tells which inputs carry data. It should come from many cases, and from generic weights."""
    places = {}
    for key, circuit in observed.items():
        other = varied.get(key, circuit)
        boundary = circuit.boundary(other.data_labels, other.size)
        places[key] = Place(other.data_labels, boundary, circuit.readouts.mean(dim=0), circuit.first)
    return places


class StandIns:
    """An answer that gives each circuit's inputs to a classical layer."""

    def __init__(self, arm: str, places: Places, no_circuit: NoCircuit, router: Router, seed: int) -> None:
        self.places, self.router = places, router
        with seeded(seed, "stand-ins"):
            self.layers = {key: _layer(arm, place, no_circuit) for key, place in places.items()}
        self.weights = {
            key: {f"stand_in_{number}_{name.replace('.', '_')}": w for name, w in layer.named_parameters()}
            for number, (key, layer) in enumerate(self.layers.items())
        }
        self.model: nn.Module | None = None
        self._in_use: dict[Tensor, None] = {}

    def __call__(self, call: Call) -> Any:
        if (key := call.key) not in self.places:
            self.router.refuse(
                f"The circuit {call.name!r} is called in this way only for some cases or only in training, so "
                "the audit can't build its controls. Call it alike in every pass. Or:"
            )
        if isinstance(call, ModuleCall):
            call.output = self.places[key].example.output  # type: ignore[attr-defined]
        return call.finish(self.columns(key, call))

    def columns(self, key: Hashable, call: Call) -> Tensor:
        layer, inputs = self.layers[key], call.inputs(self.places[key].labels)
        inputs = inputs if inputs.is_floating_point() else inputs.float()
        if isinstance(layer, ConstantLayer):
            return layer(inputs) + 0 * inputs.sum()  # a recipe may count on every weight having a gradient
        if self.model is None:
            return layer(inputs)
        weights = [getattr(self.router.model, name) for name in self.weights[key]]
        if torch.is_grad_enabled():  # whatever the recipe has frozen
            self._in_use.update(dict.fromkeys(weight.requires_grad_() for weight in weights))
        if weights[0].dtype != layer.scale.dtype:  # the recipe has converted the model
            layer.to(weights[0].dtype)
        if self.router.model is self.model:
            return layer(inputs)
        return torch.func.functional_call(
            layer, dict(zip(dict(layer.named_parameters()), weights, strict=True)), inputs
        )

    def take_over(self, network: Network) -> Network:
        """The stand-ins' weights join the model's, so that they are saved, restored and copied with them."""
        self.model, network.router.answer = network.model, self
        for weights in self.weights.values():
            for name, weight in weights.items():
                network.model.register_parameter(name, weight)
        return network

    @contextmanager
    def in_any_recipe(self) -> Iterator[None]:
        """A recipe may optimise only some of the model's parts, and may train or test a copy of it.

        So the first optimiser to step after a pass trains the stand-ins too, at its highest rate.
        """

        def join(optimiser: Optimizer, *_: Any) -> None:
            if current_router() is self.router:
                held = {weight for group in optimiser.param_groups for weight in group["params"]}
                group = max(optimiser.param_groups, key=lambda group: float(group.get("lr") or 0))
                group["params"] += [weight for weight in self._in_use if weight not in held]

        def clear(*_: Any) -> None:
            if current_router() is self.router:
                for weight in self._in_use:
                    weight.grad = None
                self._in_use.clear()

        assert self.model is not None
        self.model.register_forward_pre_hook(_enter_copy, prepend=True)
        self.model.register_forward_hook(_leave_copy, always_call=True)
        with register_optimizer_step_pre_hook(join), register_optimizer_step_post_hook(clear):
            yield


def _enter_copy(model: nn.Module, _: Any) -> None:
    if router := current_router():
        router.outer_models.append(router.model)
        if model is not router.model:
            router.know(model)


def _leave_copy(*_: Any) -> None:
    if router := current_router():
        router.model = router.outer_models.pop()


def _layer(arm: str, place: Place, no_circuit: NoCircuit) -> Any:
    boundary = place.boundary
    features, outputs = len(boundary.scale), len(boundary.reach)
    if arm == REPLACEMENT:
        return similar_size_layer(boundary)
    if arm == SINE_COSINE:
        return StandIn(boundary, nn.Sequential(SinesAndCosines(), nn.Linear(2 * features, outputs)))
    if no_circuit == "constant":
        return ConstantLayer(place.mean, boundary.input_shape, boundary.output)
    linear = nn.Linear(features, outputs)
    if no_circuit == "linear" and features == outputs:
        nn.init.eye_(linear.weight)
        nn.init.zeros_(linear.bias)
    return StandIn(boundary, linear, bounded=no_circuit == "squashed")


def without_entanglers(call: Call) -> Any:
    return call.run(entanglers=False)


def freeze_angles(network: Network, names: list[str]) -> Network:
    """The angles keep `requires_grad`, so that a recipe works as it does on the hybrid, but never move."""

    @contextmanager
    def holding_still() -> Iterator[None]:
        angles = {weight: weight.detach().clone() for weight in map(network.get_parameter, names)}

        def undo_weight_decay(*_: Any) -> None:
            if current_router() is network.router:
                for weight, start in angles.items():
                    weight.data.copy_(start)

        with ExitStack() as hooks:
            hooks.enter_context(register_optimizer_step_post_hook(undo_weight_decay))
            for weight in angles:
                was_trainable = weight.requires_grad
                hooks.enter_context(weight.requires_grad_().register_hook(torch.zeros_like))
                weight.requires_grad_(was_trainable)
            yield

    network.hooks.append(holding_still)
    return network


def stressed(stress: str, observed: Mapping[Hashable, Observed], generator: np.random.Generator) -> Answer:
    """For the trained hybrid: its circuits held at their mean, sampled, or made noisy."""

    def held(call: Any) -> Any:
        if isinstance(call, ModuleCall):
            call.output = observed[call.key].first.output
        return call.finish(observed[call.key].readouts.mean(dim=0).repeat(call.samples, 1))

    if stress == "held":
        return held
    hardware = (
        Hardware(DEPOLARISING, READOUT)
        if stress == "noise"
        else Hardware(shots=SHOTS[stress], generator=generator)
    )
    run: Callable[[Any], Any] = lambda call: call.run_on(hardware)  # noqa: E731
    return run
