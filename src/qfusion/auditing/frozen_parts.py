"""Runs a model's frozen parts, such as a pretrained backbone, only once for each input that they receive."""

import hashlib
from collections.abc import Callable, Collection
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

_MOST_STORED_BYTES = 4 * 2**30
_BYTES_TO_KEEP_ONE = 500  # besides its numbers


class FrozenParts:
    """Some modules, and what they gave for each input. The probe checks that they can be treated so."""

    def __init__(self, names: Collection[str] = ()) -> None:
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
            outputs = forward(args[0][missing if len(missing) > 1 else missing * 2])
            if outputs.requires_grad:  # it may only seem frozen, behind a circuit that passes no gradient
                raise RuntimeError(f"{name} could learn, so its outputs can't be kept.")
            known.update((keys[row], output) for row, output in zip(missing, outputs, strict=False))
            self._bytes += outputs.nbytes + _BYTES_TO_KEEP_ONE * len(missing)
        return torch.stack([known[key] for key in keys])


def outermost_frozen(model: nn.Module, trained: Collection[Tensor]) -> list[str]:
    """The names of the largest parts that have weights, none of them `trained`."""
    names: list[str] = []
    for name, module in model.named_modules():
        weights, is_inside_one = set(module.parameters()), any(name.startswith(f"{n}.") for n in names)
        if name and weights and weights.isdisjoint(trained) and not is_inside_one:
            names.append(name)
    return names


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
