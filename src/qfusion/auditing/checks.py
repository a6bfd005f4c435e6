"""The checks that an audit makes of itself: is the hybrid the user's model, and was each control fair?"""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from qfusion.auditing.calls import Call
from qfusion.auditing.controls import StandIns
from qfusion.auditing.networks import Network, all_seeded
from qfusion.circuits._simulator.batching import random_streams_restored

CHECKED_CASES = 3


def gradients(network: Network, rows: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
    """The model's scores in its present mode, and a gradient for each weight that they depend on."""
    weights = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
    with all_seeded(0, "check"), torch.enable_grad(), network.trying():
        scores = network.raw(rows)
        if not scores.requires_grad:
            return scores, {}
        total = (
            scores * torch.randn(scores.shape, generator=torch.Generator().manual_seed(0)).to(scores)
        ).sum()
        with network.trying(_refusing_in_a_handwritten_gradient(network)):
            found = torch.autograd.grad(total, list(weights.values()), allow_unused=True)
    return scores.detach(), {
        name: each for name, each in zip(weights, found, strict=True) if each is not None
    }


def _refusing_in_a_handwritten_gradient(network: Network) -> Any:
    answer = network.router.answer

    def in_backward(call: Call) -> Any:
        if not torch.is_grad_enabled():  # as it is when a checkpointed part is run again
            network.router.refuse("The model runs a circuit in its own backward pass.")
        return answer(call)

    return in_backward


def repeats_the_plain_way(network: Network, rows: Tensor) -> bool:
    """Whether our shortcuts give the outputs and gradients of the model on its own device, in both modes.

    The numbers that reach the gates are compared too, since they are what the controls get.
    """
    checked, others = rows[:CHECKED_CASES], rows[-CHECKED_CASES:]
    for is_training in (False, True):
        with _shortcuts_off(network):
            plain = _behaviour(network, checked, is_training)
        # A call is traced when it is repeated, and a frozen part is looked up when its input is.
        for each in (checked, others, checked):
            quick = _behaviour(network, each, is_training)
        if plain.keys() != quick.keys() or not all(_agree(quick[name], plain[name]) for name in plain):
            return False
    return True


def _behaviour(network: Network, rows: Tensor, is_training: bool) -> dict[str, Tensor]:
    """It leaves the network as it was, counters and running means included."""
    gate_inputs = [torch.zeros(1)]

    def run_and_keep_inputs(call: Call) -> Any:
        with random_streams_restored():
            twin = copy.copy(call)
            gate_inputs.append(twin.inputs(tuple(twin.labels)).detach().flatten().cpu())
        return call.run()

    attributes = {module: dict(vars(module)) for module in network.modules() if module is not network}
    buffers = [
        (module._buffers, name, b, b.clone())
        for module in attributes
        for name, b in module.named_buffers(recurse=False)
    ]
    with network.trying(run_and_keep_inputs):
        scores, found = gradients(network.train(is_training), rows)
    for module, before in attributes.items():
        vars(module).update(before)
    for holder, name, buffer, value in buffers:
        holder[name] = buffer.detach().copy_(value)
    every_gradient = torch.cat([scores.new_zeros(1), *(each.flatten() for each in found.values())])
    return {
        "scores": scores,
        "gate inputs": torch.cat(gate_inputs),
        f"gradients of {list(found)}": every_gradient,
    }


@contextmanager
def _shortcuts_off(network: Network) -> Iterator[None]:
    router, parts = network.router, network.blueprint.frozen_parts
    was_fast, router.fast = router.fast, False
    if parts:
        parts.is_on = False
    try:
        yield
    finally:
        router.fast = was_fast
        if parts:
            parts.is_on = True


def _agree(quick: Tensor, plain: Tensor) -> bool:
    """Up to the rounding of single precision. PennyLane gives NaN for an all-zero row of amplitudes."""
    if (quick.shape, quick.dtype) != (plain.shape, plain.dtype):
        return False
    quick, plain = quick[plain.isfinite()], plain[plain.isfinite()]
    return not len(plain) or torch.allclose(
        quick, plain, rtol=1e-3, atol=1e-5 + 1e-4 * plain.abs().max().item()
    )


def snapshot(network: Network) -> dict[str, Tensor]:
    """The weights that could be trained."""
    with network.running():
        return {name: weight.detach().clone() for name, weight in network.named_parameters()}


def moved_since(network: Network, before: dict[str, Tensor]) -> set[str]:
    with network.running():
        weights = dict(network.named_parameters())
        return {
            name
            for name in before
            if name in weights and not weights[name].to(before[name]).equal(before[name])
        }


def untrained_stand_in(
    network: Network, stand_ins: StandIns, moved: frozenset[str], rows: Tensor
) -> str | None:
    """The name of a circuit whose stand-in matters to the output, and stayed still while other weights moved."""
    for key, weights in stand_ins.weights.items():
        if weights and moved and not any(f"model.{name}" in moved for name in weights):
            weight = getattr(network.model, list(weights)[-1])
            outputs, start = [], weight.detach().clone()
            for shift in (1.0, 0.0):
                with torch.no_grad(), all_seeded(0, "check"):
                    weight.copy_(start + shift)
                    outputs.append(network.eval().raw(rows))
            if not torch.equal(*outputs):
                return stand_ins.places[key].example.name
    return None
