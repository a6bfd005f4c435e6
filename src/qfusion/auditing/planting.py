"""The positive control: no circuit, plus a code for the true label of some cases, in the circuit's place.

To tell a label, it has to know which case each of a circuit's rows comes from. Our loop says which cases are
in a batch. A user's recipe gets inputs that remember their cases through shuffling and augmentation.
"""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from pennylane.measurements import ProbabilityMP
from torch import Tensor, nn
from torch.nn.modules.module import register_module_forward_pre_hook

from qfusion.auditing.calls import Call
from qfusion.auditing.controls import NoCircuit, Places, StandIns
from qfusion.auditing.names import NO_CIRCUIT
from qfusion.auditing.networks import Network, all_seeded
from qfusion.auditing.observing import observe
from qfusion.auditing.routing import IS_THE_MODEL, current_router
from qfusion.circuits._simulator.nesting import leaves, replaced
from qfusion.models.streams import stream

PLANTED_SHARE = 0.5  # of the cases, whose label is told


class UnknownCaseError(ValueError):
    """The planted control can't tell which cases it is looking at."""


def told_cases(seed: int, cases: int) -> Any:
    """A mask of the cases whose label is planted, for one of the audit's seeds."""
    return stream(seed, "planted").random(cases) < PLANTED_SHARE


class RowOrder(NamedTuple):
    """Which case each of a circuit's rows comes from, counting through all its calls in one pass."""

    rows_a_case: int
    case_by_case: bool  # all of one case's rows come together; else the cases take turns

    def owners(self, first: int, count: int, cases: int) -> Tensor:
        numbers = torch.arange(first, first + count)
        return numbers // self.rows_a_case if self.case_by_case else numbers % cases


RowOrders = dict[Hashable, RowOrder]  # by circuit


def find_row_orders(network: Network, rows: Tensor) -> RowOrders:
    """Swap a case for another, and see which of each circuit's rows change. A circuit may have no order."""
    some = rows[:5]
    swapped = {case: observe(network, torch.where(some == some[case], rows[-1], some)) for case in (0, 1, 3)}
    orders = {}
    for key, circuit in observe(network, some).items():
        labels = circuit.data_labels
        before = circuit.inputs(labels)
        after = {case: each[key].inputs(labels) for case, each in swapped.items() if key in each}
        rows_a_case, left_over = divmod(len(before), len(some))
        if left_over or [len(inputs) for inputs in after.values()] != [len(before)] * len(swapped):
            continue
        # A model that takes one case at a time has one case in each pass, so either order would do.
        for order in (RowOrder(rows_a_case, False), RowOrder(rows_a_case, True)):
            owners = order.owners(0, len(before), len(some))
            if all(torch.allclose(before[owners != n], after[n][owners != n], atol=1e-5) for n in after):
                orders[key] = order
    return orders


class PlantedLabels(StandIns):
    def __init__(
        self, network: Network, places: Places, no_circuit: NoCircuit, orders: RowOrders, seed: int
    ) -> None:
        super().__init__(NO_CIRCUIT, places, no_circuit, network.router, seed)
        self.orders, self.seed, self.classes = orders, seed, network.blueprint.classes
        self.codes: dict[Hashable, Tensor] = {}  # a row for each class, and a last one that tells nothing
        self.told = torch.zeros(0)  # for each row of the split, its row in the codes
        self.bounds: dict[Hashable, tuple[Tensor, Tensor]] = {}  # of the readouts, unless they have none
        for key, place in places.items():
            middle, reach = place.boundary.middle, place.boundary.reach.abs()
            kinds = [kind for kind, width in place.boundary.output.measurements for _ in range(width)]
            low = middle - reach
            low[[kind is ProbabilityMP for kind in kinds]] = 1e-6
            if no_circuit != "linear":
                self.bounds[key] = low, middle + reach
            self.codes[key] = low.new_zeros(self.classes + 1, len(low), requires_grad=True)
        self.begin_pass(None)
        self.take_over(network).on_batch = self.begin_pass

    def begin_pass(self, cases: Tensor | None) -> None:
        self._cases, self._answered = cases, dict.fromkeys(self.places, 0)

    def columns(self, key: Hashable, call: Call) -> Tensor:
        columns, cases, order = super().columns(key, call), self._cases, self.orders[key]
        first = self._answered[key]
        self._answered[key] += len(columns)
        if cases is None or self._answered[key] > order.rows_a_case * len(cases):
            raise UnknownCaseError("the training function hides the cases by changing them outside torch")
        told = self.told[cases[order.owners(first, len(columns), len(cases))]]
        columns = columns + self.codes[key][told]
        return columns.clamp(*self.bounds[key]) if key in self.bounds else columns

    def plant(
        self, network: Network, labels: Tensor, is_told: Tensor, rows: Tensor, spreads: dict[Hashable, Tensor]
    ) -> None:
        """`labels` and `is_told` cover every row of the split, test rows too. `rows` are training cases.

        A circuit can learn which way to push each output, and a fixed code can't. So each code points the
        way that the untrained model would want.
        """
        self.told = labels
        with all_seeded(self.seed, "planted"), torch.enable_grad(), network.evaluating():
            loss = nn.functional.cross_entropy(network(rows), labels[rows])
            if loss.requires_grad:
                loss.backward(inputs=list(self.codes.values()))
            for key, codes in self.codes.items():
                wanted = -(torch.zeros_like(codes) if codes.grad is None else codes.grad)[:-1]
                wanted = torch.where(wanted.std(dim=0) > 0, wanted, torch.randn_like(wanted))
                codes = (wanted - wanted.mean(dim=0)) / wanted.std(dim=0, correction=0) * spreads[key]
                self.codes[key] = nn.functional.pad(codes, (0, 0, 0, 1)).to(wanted)
        self.told = torch.where(is_told, labels, self.classes)

    @contextmanager
    def following(self, inputs: list[Tensor], rows: Tensor) -> Iterator[None]:
        """Learn the cases of each pass from `WithCases` inputs, or from exact copies of these inputs."""
        known = dict(zip(_row_bytes(inputs), rows.tolist(), strict=True))

        def arrive(arguments: Any) -> Any:
            marked = [leaf for leaf in leaves(arguments) if isinstance(leaf, WithCases)]
            if not marked:
                return arguments
            if (cases := marked[0].cases) is not None:
                self.begin_pass(cases if marked[0].ndim > 1 or len(cases.unique()) > 1 else cases[:1])
            return replaced(WithCases, lambda leaf: leaf.as_subclass(Tensor), arguments)

        def before_any_module(module: nn.Module, arguments: tuple) -> Any:
            if current_router.get() is not self.router:
                return None
            if IS_THE_MODEL in vars(module) and not any(map(_knows_cases, arguments)):
                found = [known.get(row) for row in _row_bytes(arguments)]
                self.begin_pass(None if None in found or not found else torch.tensor(found))
            return arrive(arguments)

        self.router.before_call = arrive
        with register_module_forward_pre_hook(before_any_module):
            yield


def _row_bytes(inputs: Any) -> list[bytes]:
    parts = [x.reshape(len(x), -1).float() for x in inputs if isinstance(x, Tensor) and x.ndim]
    return [row.tobytes() for row in torch.cat(parts, dim=1).numpy(force=True)] if parts else []


_PICKING = {"__getitem__", "index_select", "select", "narrow", "split", "tensor_split", "chunk", "unbind"}
_JOINING = {"stack", "cat", "concat", "concatenate", "vstack"}
_REARRANGING = _PICKING | _JOINING | {"flip", "roll", "repeat", "repeat_interleave"}


class WithCases(Tensor):
    """A tensor that knows the case of each entry along its first axis, through whatever torch does to it."""

    cases: Tensor | None = None

    @classmethod
    def of(cls, tensor: Tensor, cases: Tensor) -> "WithCases":
        marked = tensor.as_subclass(cls)
        marked.cases = cases
        return marked

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = super().__torch_function__(function, types, args, kwargs)
        results = list(result) if isinstance(result, tuple | list) else [result]
        if not results or not isinstance(results[0], WithCases):
            return result
        cases = next((leaf.cases for leaf in leaves((args, kwargs)) if _knows_cases(leaf)), None)
        if cases is None:
            return result
        if function.__name__ in _REARRANGING and args:  # do the same to a tensor of case numbers
            sources = args[0] if isinstance(args[0], tuple | list) else [args[0]]
            numbers = [_case_of_each_entry(source) for source in sources]
            options = {name: value for name, value in (kwargs or {}).items() if name != "out"}
            moved = function(numbers if sources is args[0] else numbers[0], *args[1:], **options)
            for output, each in zip(results, [moved] if isinstance(moved, Tensor) else moved, strict=True):
                if each.ndim and each.numel():
                    found = each.as_subclass(Tensor).reshape(len(each), -1).amax(dim=1).long()
                    output.cases = found if found.min() >= 0 else None
            return result
        for output in results:
            if isinstance(output, WithCases) and output.ndim and output.cases is None:
                if len(output) == len(cases):
                    output.cases = cases
                elif len(cases.unique()) == 1:
                    output.cases = cases[:1].expand(len(output))
        return result


def _knows_cases(value: Any) -> bool:
    return isinstance(value, WithCases) and value.cases is not None


def _case_of_each_entry(tensor: Tensor) -> Tensor:
    """−1 where it is unknown."""
    cases = getattr(tensor, "cases", None)
    numbers = torch.tensor(-1) if cases is None else cases.reshape(-1, *[1] * (tensor.ndim - 1))
    return numbers.to(tensor.device, torch.int32).expand(tensor.shape)
