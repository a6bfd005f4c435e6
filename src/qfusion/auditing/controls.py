"""What answers in the circuits' place: stand-ins, the circuit changed, or the circuit with frozen angles.

Every control is the user's own model, with the same parts under the same names. Only the answers differ.
"""

from collections.abc import Hashable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from operator import methodcaller
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook

from qfusion.auditing.calls import Call
from qfusion.auditing.gates import Label
from qfusion.auditing.names import FROZEN, NO_CIRCUIT, NO_ENTANGLERS, NOISE, REPLACEMENT, SHOTS, SINE_COSINE
from qfusion.auditing.networks import Network
from qfusion.auditing.observing import Observed
from qfusion.auditing.routing import Answer, Router, current_router
from qfusion.circuits.noise import Hardware
from qfusion.circuits.stand_ins import Boundary, StandIn, similar_size_layer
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
        self.weights: dict[Hashable, dict[str, Any]] = {}  # of each layer, by their names in the model
        for number, (key, layer) in enumerate(self.layers.items()):
            weights = enumerate(layer.parameters() if layer else ())
            self.weights[key] = {f"stand_in_{number}_{place}": weight for place, weight in weights}
        self.in_recipe = False
        # The optimisers that have stepped since the last pass with gradients, and in the round before it.
        self._stepped: list[Optimizer] = []
        self._stepped_before: list[Optimizer] = []

    def __call__(self, call: Call) -> Any:
        if (key := call.key) not in self.places:
            self.router.refuse(
                f"The circuit {call.name!r} is called in this way only for some cases or only in training, "
                "so the audit can't build its controls. Call it alike in every pass."
            )
        return call.finish(self.columns(key, call), self.places[key].example)

    def columns(self, key: Hashable, call: Call) -> Tensor:
        """The stand-in's results, as (samples, readouts)."""
        layer, place = self.layers[key], self.places[key]
        if layer is None and not self.in_recipe:
            return place.mean.repeat(call.samples, 1)
        inputs = call.inputs(place.labels)
        if layer is None:  # a recipe may count on every weight having a gradient
            return place.mean.repeat(call.samples, 1) + 0 * inputs.sum()
        if not self.in_recipe:
            return layer(inputs)
        # The recipe may have copied the model, converted it, or frozen all that it does not know.
        weights = [getattr(self.router.model, name).requires_grad_() for name in self.weights[key]]
        if torch.is_grad_enabled():
            self.trained = self.router.model
        if torch.is_grad_enabled() and self._stepped:
            self._stepped_before, self._stepped = self._stepped, []
            for weight in self._all_weights():
                weight.grad = None
        named = dict(zip(dict(layer.named_parameters()), weights, strict=True))
        return torch.func.functional_call(layer.to(weights[0].dtype), named, inputs)

    def _all_weights(self) -> list[Tensor]:
        return [getattr(self.trained, name) for weights in self.weights.values() for name in weights]

    def take_over(self, network: Network) -> Network:
        """The stand-ins' weights join the model's, so that they are saved, restored and copied with them."""
        self.trained = network.model  # or the copy of it that a recipe trains
        network.router.answer, network.router.replaces_circuits = self, True
        for weights in self.weights.values():
            for name, weight in weights.items():
                network.model.register_parameter(name, weight)
        return network

    @contextmanager
    def in_any_recipe(self) -> Iterator[None]:
        """A recipe may optimise only some of the model's parts, and may train or test a copy of it.

        It knows nothing of the stand-ins. So in each round of steps they are trained once, by the first of
        its optimisers that has the highest rate, and in that optimiser's fastest group.
        """

        def rate(group: dict[str, Any]) -> float:
            return float(group.get("lr") or 0)

        def top_rate(optimiser: Optimizer) -> float:
            return max(map(rate, optimiser.param_groups))

        def before_step(optimiser: Optimizer, *_: Any) -> None:
            if current_router.get() is not self.router:
                return
            weights, rivals = self._all_weights(), self._stepped_before + self._stepped
            for group in optimiser.param_groups:  # in place, since L-BFGS keeps the list
                group["params"][:] = [weight for weight in group["params"] if weight not in set(weights)]
            if max([*rivals, optimiser], key=top_rate) is optimiser:
                max(optimiser.param_groups, key=rate)["params"] += weights

        def after_step(optimiser: Optimizer, *_: Any) -> None:
            if current_router.get() is self.router:
                self._stepped.append(optimiser)

        self.in_recipe = True
        self.trained.register_forward_pre_hook(_enter_copy, prepend=True)
        self.trained.register_forward_hook(_leave_copy, always_call=True)
        with register_optimizer_step_pre_hook(before_step), register_optimizer_step_post_hook(after_step):
            yield


def _enter_copy(model: nn.Module, _: Any) -> None:
    if router := current_router.get():
        router.outer_models.append(router.model)
        if model is not router.model:
            router.know(model)


def _leave_copy(*_: Any) -> None:
    if router := current_router.get():
        router.model = router.outer_models.pop()


def _layer(arm: str, place: Place, no_circuit: NoCircuit) -> StandIn | None:
    """None for a constant."""
    boundary = place.boundary
    features, outputs = len(boundary.scale), len(boundary.reach)
    if arm == REPLACEMENT:
        return similar_size_layer(boundary)
    if arm == SINE_COSINE:
        return StandIn(boundary, nn.Sequential(SinesAndCosines(), nn.Linear(2 * features, outputs)))
    if no_circuit == "constant":
        return None
    linear = nn.Linear(features, outputs)
    if no_circuit == "linear" and features == outputs:
        nn.init.eye_(linear.weight)
        nn.init.zeros_(linear.bias)
    return StandIn(boundary, linear, bounded=no_circuit == "squashed")


def make_arm(
    arm: str, network: Network, places: Places, no_circuit: NoCircuit, angles: list[str], seed: int
) -> Network:
    """Turn a newly built hybrid into a control. `angles` names the parameters that the circuits take."""
    if arm in WITH_STAND_INS:
        return StandIns(arm, places, no_circuit, network.router, seed).take_over(network)
    if arm == NO_ENTANGLERS:
        network.router.answer = without_entanglers
    if arm == FROZEN:
        network.while_running = partial(_holding_still, network, angles)
    return network


def without_entanglers(call: Call) -> Any:
    return call.run(entanglers=False)


@contextmanager
def _holding_still(network: Network, names: list[str]) -> Iterator[None]:
    """The angles keep `requires_grad`, so that a recipe works as it does on the hybrid, but never move."""
    angles = {weight: weight.detach().clone() for weight in map(network.get_parameter, names)}

    def undo_weight_decay(*_: Any) -> None:
        for weight, start in angles.items():
            weight.data.copy_(start)

    with register_optimizer_step_post_hook(undo_weight_decay), ExitStack() as hooks:
        for weight in angles:
            was_trainable = weight.requires_grad
            hooks.enter_context(weight.requires_grad_().register_hook(torch.zeros_like))
            weight.requires_grad_(was_trainable)
        yield


def stressed(stress: str, observed: Mapping[Hashable, Observed], generator: np.random.Generator) -> Answer:
    """For the trained hybrid: its circuits held at their mean, sampled, or made noisy."""
    if stress == "held":
        means = {key: circuit.readouts.mean(dim=0) for key, circuit in observed.items()}
        return lambda call: call.finish(means[call.key].repeat(call.samples, 1), observed[call.key].first)
    hardware = Hardware(shots=SHOTS[stress], generator=generator) if stress in SHOTS else Hardware(*NOISE)
    return methodcaller("run_on", hardware)
