"""Runs a model's frozen parts, such as a pretrained backbone, only once for each input that they receive."""

import hashlib
from collections.abc import Callable, Collection
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from qfusion.circuits._simulator.batching import random_streams

_MOST_STORED_BYTES = 4 * 2**30
_BYTES_TO_KEEP_ONE = 500  # besides its numbers
_SMALL_OUTPUT = 2**14  # values a case. A single layer that gives more is quicker to run than to look up.


class FrozenParts:
    """The modules that gave each case the same output whatever the batch and the mode, and what they gave."""

    def __init__(self, names: list[str]) -> None:
        self.names = names
        self.is_on = True
        self._weights = b""
        self._outputs: dict[tuple[str, bytes], Tensor] = {}
        self._bytes = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return FrozenParts, (self.names,)

    def install(self, model: nn.Module) -> None:
        parts = {name: model.get_submodule(name) for name in self.names}
        weights = _digest(*(tensor for part in parts.values() for tensor in part.state_dict().values()))
        if weights != self._weights:
            self._weights, self._outputs, self._bytes = weights, {}, 0
        for name, part in parts.items():
            vars(part)["forward"] = partial(self._look_up, name, part.forward, self._outputs)

    def _look_up(
        self, name: str, forward: Callable[..., Any], known: dict, /, *args: Any, **more: Any
    ) -> Any:
        if not self.is_on or not _is_one_batch(args, more) or self._bytes > _MOST_STORED_BYTES:
            return forward(*args, **more)
        keys = [(name, _digest(case)) for case in args[0]]
        if missing := [row for row, key in enumerate(keys) if key not in known]:
            # Never a batch of one, which a squeeze() would turn into no batch.
            outputs = forward(args[0][missing if len(missing) > 1 else missing * 2]).detach()
            known.update((keys[row], output) for row, output in zip(missing, outputs, strict=False))
            self._bytes += outputs.nbytes + _BYTES_TO_KEEP_ONE * len(missing)
        return torch.stack([known[key] for key in keys])


def find_frozen_parts(
    model: nn.Module,
    trained: Collection[Tensor],
    *,
    take_pass: Callable[[], Any],
    set_mode: Callable[[bool], Any],
    circuit_calls: list[Any],
) -> FrozenParts | None:
    """The outermost modules with weights, none of them `trained`, that pass a trial in both modes.

    `circuit_calls` must grow with each call of a circuit, since a part that makes one differs between arms.
    """
    candidates = {
        module: name
        for name, module in model.named_modules()
        if list(module.parameters())
        and not any(weight in trained for weight in module.parameters())
        # A hook inside it would not fire.
        and not any(part._forward_hooks or part._forward_pre_hooks for part in list(module.modules())[1:])
    }
    seen: dict[nn.Module, list[tuple[tuple, dict]]] = {module: [] for module in candidates}
    with torch.no_grad():
        with ExitStack() as hooks:
            for module, calls in seen.items():
                keep = partial(_keep_arguments, calls)
                hooks.enter_context(module.register_forward_pre_hook(keep, with_kwargs=True))
            set_mode(False)
            take_pass()
        names: list[str] = []
        for module, name in candidates.items():
            is_inside_one = any(name.startswith(f"{other}.") for other in names)
            if is_inside_one or len(seen[module]) != 1 or not _is_one_batch(*seen[module][0]):
                continue
            [([batch], _)] = seen[module]
            if _depends_on_the_case_alone(module, batch, set_mode, circuit_calls):
                names.append(name)
    return FrozenParts(names) if names else None


def _keep_arguments(calls: list[tuple[tuple, dict]], _: nn.Module, args: tuple, kwargs: dict) -> None:
    calls.append((tuple(each.clone() if isinstance(each, Tensor) else each for each in args), kwargs))


def _depends_on_the_case_alone(module: nn.Module, batch: Tensor, set_mode: Any, circuit_calls: list) -> bool:
    if len(batch) < 3:
        return False
    outputs = []
    for is_training, cases in ((False, batch), (True, batch[1:].flip(0))):
        set_mode(is_training)
        before = random_streams(), len(circuit_calls), _digest(*module.buffers())
        outputs.append(module(cases.clone()))
        if before != (random_streams(), len(circuit_calls), _digest(*module.buffers())):
            return False
    whole, some = outputs
    if not isinstance(whole, Tensor) or whole.shape[:1] != batch.shape[:1] or some.shape != whole[1:].shape:
        return False
    is_worth_it = list(module.children()) or whole[0].numel() <= _SMALL_OUTPUT
    return bool(is_worth_it) and torch.allclose(whole[1:].flip(0), some, rtol=1e-4, atol=1e-5)


def _is_one_batch(args: tuple, kwargs: dict) -> bool:
    """Whether a call gives one batch of inputs, through which no gradient has to pass."""
    if kwargs or len(args) != 1 or not isinstance(args[0], Tensor):
        return False
    return args[0].ndim > 1 and len(args[0]) > 0 and not args[0].requires_grad


def _digest(*tensors: Tensor) -> bytes:
    digest = hashlib.sha256()
    for tensor in tensors:
        digest.update(f"{tensor.shape}{tensor.dtype}".encode())
        digest.update(tensor.numpy(force=True).tobytes())
    return digest.digest()
