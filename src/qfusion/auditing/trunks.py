"""Finds a model's frozen parts, such as a pretrained backbone, and runs them only once for each case."""

import hashlib
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor, nn

from qfusion.auditing.arms import tolerating_dead_rows
from qfusion.auditing.networks import BATCH, Classifier, all_seeded, circuits_of
from qfusion.circuits.surgery import copy_model

_MOST_STORED_BYTES = 4 * 2**30


class Trunks:
    """The modules whose output depends on the case alone, by name, and what they gave."""

    def __init__(self, used: list[str], unused: dict[str, Tensor]) -> None:
        self.used = used
        self.unused = unused  # an example from each of those that only feed other trunks
        self.state = b""
        self.stored: dict[bytes, list[Tensor]] = {}  # by the digest of a case's inputs

    def install(self, network: Classifier, inputs: Tensor) -> None:
        modules = dict(network.named_modules())
        state = _digest(
            *(tensor for name in [*self.unused, *self.used] for tensor in modules[name].state_dict().values())
        )
        known = self.stored if state == self.state else {}
        keys = [_digest(case) for case in inputs]
        missing = torch.tensor([row for row, key in enumerate(keys) if key not in known], dtype=torch.int64)
        with torch.no_grad(), tolerating_dead_rows(network):
            for rows in missing.to(inputs.device).split(64) if len(missing) else ():
                outputs = _outputs(network.eval(), rows.repeat(2) if len(rows) == 1 else rows, self.used)
                for place, row in enumerate(rows.tolist()):
                    known[keys[row]] = [outputs[name][place] for name in self.used]
        tables = [torch.stack(column) for column in zip(*(known[key] for key in keys), strict=True)]
        self.state, self.stored = state, {key: [t[row] for t in tables] for row, key in enumerate(keys)}
        for name, table in zip(self.used, tables, strict=True):
            vars(modules[name])["forward"] = _Lookup(table)
        for name, example in self.unused.items():
            vars(modules[name])["forward"] = _Lookup(example, is_used=False)


class _Lookup:
    """Takes the place of a module's `forward`, so that the module keeps its attributes."""

    def __init__(self, table: Tensor, *, is_used: bool = True) -> None:
        self.table, self.is_used = table, is_used

    def __call__(self, *_: Any, **__: Any) -> Tensor:
        batch: Any = BATCH.get()
        if self.is_used:
            return self.table.index_select(0, batch.rows)
        return self.table.new_empty(len(batch.rows), *self.table.shape[1:])

    def __deepcopy__(self, memo: dict[int, Any]) -> "_Lookup":
        return self


def find_trunks(network: Classifier, nudged: Classifier, cases: int) -> Trunks | None:
    """Find them by trial. `nudged` is the network with other values in the weights that train."""
    circuits = set(circuits_of(nudged).values())
    frozen = [
        name
        for name, module in nudged.named_modules()
        if circuits.isdisjoint(module.modules()) and not any(w.requires_grad for w in module.parameters())
    ]
    if network.one_at_a_time or not any(list(network.get_submodule(name).parameters()) for name in frozen):
        return None
    rows = torch.arange(min(cases, 7), device=next(network.parameters()).device)
    some, nudged = rows[2:].flip(0), copy_model(nudged)
    with all_seeded(0, "trunks"), tolerating_dead_rows(network), ExitStack() as hooks:
        plain = _outputs(network.eval(), rows, frozen)
        for circuit in circuits_of(nudged).values():
            hooks.enter_context(circuit.register_forward_hook(lambda _, __, outputs: outputs / 2))
        changed = _outputs(nudged.train(), some, frozen)
    steady = [
        name
        for name in plain
        if name in changed and torch.allclose(plain[name][some], changed[name], rtol=1e-4, atol=1e-5)
    ]
    outermost = [name for name in steady if not any(name.startswith(f"{other}.") for other in steady)]
    if not any(list(network.get_submodule(name).parameters()) for name in outermost):
        return None

    def agrees(tables: dict[str, Tensor]) -> bool:
        """Whether the model is unchanged when these modules answer from these tables."""
        for name, table in tables.items():
            vars(nudged.get_submodule(name))["forward"] = _Lookup(table)
        try:
            return all(map(torch.allclose, expected, _in_both_modes(nudged, rows)))
        except ValueError:  # a circuit refused the NaN
            return False

    expected = list(_in_both_modes(nudged, rows))
    true = {name: plain[name] for name in outermost}
    spoilt = {name: table * torch.nan for name, table in true.items() if table.is_floating_point()}
    unused = [name for name in spoilt if agrees(true | {name: spoilt[name]})]
    used = [name for name in outermost if name not in unused]
    fits = cases * sum(true[name][0].nbytes for name in used) <= _MOST_STORED_BYTES
    if not (used and fits and agrees(true | {name: spoilt[name] for name in unused})):
        return None
    return Trunks(used, {name: true[name][:1].clone() for name in unused})


def _in_both_modes(network: Classifier, rows: Tensor) -> Iterator[Tensor]:
    buffers = [(buffer, buffer.clone()) for buffer in network.buffers()]
    for is_training in (False, True):
        with all_seeded(0, "trunks"), torch.no_grad():
            scores = network.train(is_training).raw(rows)
            for buffer, before in buffers:
                buffer.copy_(before)
        yield scores


def _outputs(network: Classifier, rows: Tensor, names: list[str]) -> dict[str, Tensor]:
    """The outputs of those modules that run once, before any random draw, and need no gradient."""
    calls: dict[str, list[Any]] = {name: [] for name in names}
    stream = torch.get_rng_state()

    def keep(name: str) -> Any:
        def hook(_: nn.Module, __: Any, output: Any) -> None:
            is_plain = isinstance(output, Tensor) and output.shape[:1] == rows.shape
            is_steady = is_plain and not output.requires_grad and torch.equal(stream, torch.get_rng_state())
            calls[name].append(output.clone() if is_steady else None)

        return hook

    with ExitStack() as hooks:
        for name in names:
            hooks.enter_context(network.get_submodule(name).register_forward_hook(keep(name)))
        network.raw(rows)
    return {name: each[0] for name, each in calls.items() if len(each) == 1 and each[0] is not None}


def _digest(*tensors: Tensor) -> bytes:
    digest = hashlib.sha256()
    for tensor in tensors:
        digest.update(tensor.numpy(force=True).tobytes())
    return digest.digest()
