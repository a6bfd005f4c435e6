"""The checks that an audit makes of itself: is the hybrid the user's model, and was each control fair?"""

from collections.abc import Collection
from typing import Any

import torch
from torch import Tensor

from qfusion.auditing.calls import Call
from qfusion.auditing.controls import StandIns
from qfusion.auditing.networks import Network, all_seeded
from qfusion.auditing.routing import autograd_state
from qfusion.circuits._simulator.batching import random_streams

CHECKED_CASES = 3


def gradients(network: Network, rows: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
    """The model's scores in its present mode, and a gradient for each weight that they depend on."""
    weights = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
    with torch.enable_grad(), network.trying():
        scores = network.raw(rows)
        if not scores.requires_grad:
            return scores, {}
        mixture = torch.randn(scores.shape, generator=torch.Generator().manual_seed(0)).to(scores)
        found = torch.autograd.grad(scores, list(weights.values()), mixture, allow_unused=True)
    return scores.detach(), {name: g for name, g in zip(weights, found, strict=True) if g is not None}


def repeats_the_plain_way(network: Network, rows: Tensor) -> bool:
    """Whether our shortcuts give the outputs and gradients of the model on its own device, in both modes."""
    checked = rows[:CHECKED_CASES]
    for is_training in (False, True):
        plain, plain_effects = _behaviour(network.train(is_training), checked, with_shortcuts=False)
        # A call is traced when it is repeated, and a frozen part is looked up once other batches have run.
        for each in (rows[1 : CHECKED_CASES + 1], rows[-CHECKED_CASES:], checked):
            quick, effects = _behaviour(network, each, with_shortcuts=True)
        if effects != plain_effects or not all(map(_agree, quick, plain)):
            return False
    return True


def _behaviour(network: Network, rows: Tensor, *, with_shortcuts: bool) -> tuple[list[Tensor], list[object]]:
    """The scores and all the gradients; and each circuit call, with the random numbers drawn up to the end.

    It leaves the network as it was, counters and running means included.
    """
    effects: list[object] = []

    def run_and_note(call: Call) -> Any:
        # A checkpointed part must run again just as it first did, which a shortcut can't promise.
        effects.append((call.name, with_shortcuts and autograd_state.is_bw))
        return call.run()

    attributes = {module: dict(vars(module)) for module in network.modules() if module is not network}
    buffers = [(m, name, b.clone()) for m in attributes for name, b in m.named_buffers(recurse=False)]
    network.use_shortcuts(with_shortcuts)
    with all_seeded(0, "check"), network.trying(run_and_note):
        scores, found = gradients(network, rows)
        effects.append(random_streams())
    for module, before in attributes.items():
        vars(module).update(before)
    for module, name, value in buffers:
        module._buffers[name] = value
    return [scores, torch.cat([scores.new_zeros(1), *(each.flatten() for each in found.values())])], effects


def _agree(quick: Tensor, plain: Tensor) -> bool:
    """Up to the rounding of single precision. PennyLane gives NaN for an all-zero row of amplitudes."""
    if (quick.shape, quick.dtype) != (plain.shape, plain.dtype):
        return False
    quick, plain = quick[plain.isfinite()], plain[plain.isfinite()]
    return not len(plain) or torch.allclose(quick, plain, 1e-3, 1e-5 + 1e-4 * plain.abs().max().item())


def untrained_stand_in(
    network: Network, stand_ins: StandIns, moved: Collection[str], rows: Tensor
) -> str | None:
    """The name of a circuit whose stand-in matters to the output, and has no weight among those `moved`."""
    for key, weights in stand_ins.weights.items():
        if weights and not any(f"model.{name}" in moved for name in weights):
            weight = getattr(network.model, list(weights)[-1])
            outputs, start = [], weight.detach().clone()
            for shift in (1.0, 0.0):
                with torch.no_grad(), all_seeded(0, "check"):
                    weight.copy_(start + shift)
                    outputs.append(network.eval().raw(rows))
            if not torch.equal(*outputs):
                return stand_ins.places[key].example.name
    return None
