"""Sends circuit calls to layers, so that they run in the kernel and a control can take their place."""

import copy
import functools
import math
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import pennylane as qml
import torch
from pennylane.measurements import ExpectationMP, VarianceMP
from torch import Tensor, nn

from qfusion.circuits.call_forms import (
    Call,
    Form,
    Outline,
    Survey,
    content,
    put_together,
    read_call,
    source_of,
    trainable_leaves,
)
from qfusion.circuits.layer import CircuitLayer
from qfusion.circuits.listening import Listener, current_listener, function_name, listening


class Wrapper(nn.Module):
    """Stands where `wrapped` stood, and answers for its attributes."""

    def __init__(self, wrapped: nn.Module) -> None:
        super().__init__()
        self.wrapped = wrapped

    def __getattr__(self, name: str) -> Any:
        try:
            return super().__getattr__(name)
        except AttributeError:
            if name.startswith("_") or name == "wrapped":
                raise
            return getattr(self.wrapped, name)

    def __getitem__(self, key: Any) -> Any:
        return self.wrapped[key]  # type: ignore[index]


class Site(Wrapper):
    """One place where a circuit is called, and the layer or control that answers there.

    A loop over the rows of a batch is answered by one call on the whole batch.
    """

    def __init__(self, layer: CircuitLayer, title: str = "", passed: tuple[str, ...] = ()) -> None:
        super().__init__(layer)
        self.title = title
        self.passed = passed  # the weights that belong to the caller, who gives them at each call
        self.widths: list[int | None] = []  # of each measurement; None for a single number
        self.batch_axis = 0  # of the outputs

    def learn_shapes(self, inputs: Tensor) -> "Site":
        layer: Any = self.wrapped
        with torch.no_grad():
            _, output = layer.columns(inputs)
        kinds = ExpectationMP | VarianceMP
        self.widths = [None if issubclass(kind, kinds) else width for kind, width in output.measurements]
        self.batch_axis = 1 if output.stacked else 0
        return self

    def forward(self, inputs: Tensor) -> Tensor:
        router = current_listener()
        if not isinstance(router, _Router):
            return self.wrapped(inputs)
        if router.weights is not None:
            with listening(None):
                self.learn_shapes(inputs)
        return self.answer(inputs, {}, (), router)

    def answer(
        self, inputs: Tensor, weights: dict[str, Tensor], marks: Hashable, router: "_Router"
    ) -> Tensor:
        """`marks` tells one set of weights from another."""
        place = _place_in_batch(inputs, router.cases)
        if place is None:
            return self._run(inputs, weights)
        batch, row, start = place
        key = self, marks, id(batch), batch._version, start, inputs.shape, torch.is_grad_enabled()
        if key not in router.answers:
            rows = batch.reshape(len(batch), -1)[:, start : start + inputs.numel()]
            outputs = self._run(rows.reshape(-1, *inputs.shape), weights)
            router.answers[key] = batch, outputs.unbind(self.batch_axis)  # holding `batch` keeps its id
        return router.answers[key][1][row]

    def _run(self, inputs: Tensor, weights: dict[str, Tensor]) -> Tensor:
        layer = self.wrapped
        if not self.passed or not isinstance(layer, CircuitLayer):
            return layer(inputs)
        own: dict[str, Any] = {name: layer._parameters[name] for name in self.passed}
        if not self.training:  # controls that are made later start from the layer's own weights
            for name in self.passed:
                own[name].data.copy_(weights[name].detach())
        try:
            for name in self.passed:
                given: Any = weights[name] if own[name].requires_grad else weights[name].detach()
                layer._parameters[name] = given
            return layer(inputs)
        finally:
            layer._parameters.update(own)


def _place_in_batch(row: Tensor, cases: int) -> tuple[Tensor, int, int] | None:
    """If `row` is a view of one case of a batch: the batch, that case, and where in the case it starts."""
    batch = row._base
    if batch is None or batch.shape[:1] != (cases,) or row.shape[-1:] != (row.numel(),):
        return None
    is_plain = row.is_contiguous() and batch.is_contiguous() and row.dtype == batch.dtype
    if not is_plain or (torch.is_grad_enabled() and row.requires_grad != batch.requires_grad):
        return None
    each = batch.numel() // cases
    case, start = divmod(int(row.storage_offset() - batch.storage_offset()), each)
    return (batch, case, start) if start + row.numel() <= each else None


class Sites(nn.Module):
    """The sites of the calls that a `Survey` found."""

    def __init__(self, found: Survey, advice: str) -> None:
        super().__init__()
        self.found, self.advice = lambda: found, advice  # copies share a function's closure
        self.sites = nn.ModuleList()
        self.places: dict[Hashable, list[int]] = {}  # in `sites`, for each set of weights that a call gets

    def answering(self, cases: int, layers: set[Any]) -> AbstractContextManager[None]:
        """Answer the calls of one pass over `cases` cases. `layers` are those that the caller holds."""
        return listening(_Router(self, cases, layers, None))

    def growing(self, cases: int, layers: set[Any], weights: set[Tensor]) -> AbstractContextManager[None]:
        """Make a site for each call. A site takes over the weights that are not among the caller's."""
        return listening(_Router(self, cases, layers, weights))


class Rerouted(Wrapper):
    """A model with its `Sites`, and with the modules that it keeps in plain lists."""

    def __init__(self, model: nn.Module, calls: Sites, listed: list[nn.Module]) -> None:
        super().__init__(model)
        self.calls, self.listed = calls, nn.ModuleList(listed)

    def forward(self, *inputs: Tensor) -> Any:
        with self.calls.answering(len(inputs[0]), self.own_layers()):
            return self.wrapped(*inputs)

    def own_layers(self) -> set[nn.Module]:
        return {module for module in self.modules() if type(module).forward is CircuitLayer.forward}


class _Router(Listener):
    """Lasts for one pass."""

    def __init__(self, calls: Sites, cases: int, layers: set[Any], weights: set[Tensor] | None) -> None:
        super().__init__(layers, calls.advice)
        self.calls, self.found, self.cases, self.weights = calls, calls.found(), cases, weights
        self.answers: dict[Hashable, tuple[Tensor, tuple[Tensor, ...]]] = {}
        self.seen: dict[Hashable, dict[Hashable, int]] = {}

    def on_layer(self, layer: CircuitLayer, inputs: Tensor) -> Tensor:
        if layer in self.layers:
            return CircuitLayer.forward(layer, inputs)

        def make_layer() -> CircuitLayer:
            twin = _layer(layer.qnode, layer.qnode_weights)
            twin.circuit, twin.hardware = copy.copy(layer.circuit), copy.deepcopy(layer.hardware)
            return twin

        key = source_of(layer.qnode), inputs.shape[-1:]
        site, marks = self._site(key, layer.qnode, layer.qnode_weights, make_layer, inputs)
        return site.answer(inputs, layer.qnode_weights, marks, self)

    def on_qnode(self, qnode: qml.QNode, /, *args: Any, **kwargs: Any) -> Any:
        call = read_call(qnode, args, kwargs, self.found.readings)
        form = self.found.forms.get(call.signature) or self._refuse_unseen(qnode)
        data, weights, fixed = {}, {}, []
        for place, leaf in enumerate(call.leaves):
            if place in form.data:
                data[place] = leaf if isinstance(leaf, Tensor) else torch.tensor(np.asarray(leaf, float))
            elif isinstance(leaf, Tensor) and leaf.is_floating_point():
                weights[f"weight{place}"] = leaf
            else:
                fixed.append(content(leaf))
        inputs, shapes = _joined(data, form)
        key = call.signature, shapes, *fixed, *[weight.shape for weight in weights.values()]
        site, marks = self._site(
            key, qnode, weights, lambda: _layer(_adapted(qnode, call, form, shapes), weights), inputs
        )
        return _results(site.answer(inputs, weights, marks, self), site.widths, form)

    def _site(
        self,
        key: Hashable,
        qnode: qml.QNode,
        weights: dict[str, Tensor],
        make_layer: Callable[[], CircuitLayer],
        inputs: Tensor,
    ) -> tuple[Site, Hashable]:
        """Calls that differ only in whose weights they get are told apart by their order in the pass."""
        marks = tuple(map(_mark, weights.values()))
        seen = self.seen.setdefault(key, {})
        number = seen.setdefault(marks, len(seen))
        if self.weights is not None and number == len(self.calls.places.setdefault(key, [])):
            self.calls.places[key].append(len(self.calls.sites))
            passed = tuple(name for name, weight in weights.items() if _belongs(weight, self.weights))
            self.calls.sites.append(Site(make_layer(), function_name(qnode), passed).learn_shapes(inputs))
        places = self.calls.places.get(key) or self._refuse_unseen(qnode)
        site: Any = self.calls.sites[places[min(number, len(places) - 1)]]
        return site, marks

    def _refuse_unseen(self, qnode: qml.QNode) -> Any:
        self.refuse(
            f"The circuit {function_name(qnode)} is called in this way only for some cases or only in "
            "training, or gets its weights as NumPy arrays. Call it alike in every pass, with tensors. Or: "
            + self.advice
        )


def _mark(weight: Tensor) -> Hashable:
    is_stored = isinstance(weight if weight._base is None else weight._base, nn.Parameter)
    return weight.data_ptr() if is_stored else content(weight)


def _belongs(weight: Tensor, owned: set[Tensor]) -> bool:
    return not weight.requires_grad or any(leaf in owned for leaf in trainable_leaves(weight))


def _layer(qnode: qml.QNode, weights: dict[str, Tensor]) -> CircuitLayer:
    return CircuitLayer(qnode, {name: weight.shape for name, weight in weights.items()}, weights)


def _joined(data: dict[int, Tensor], form: Form) -> tuple[Tensor, tuple[tuple[int, ...], ...]]:
    """All the data as a layer's inputs, and the shape that each leaf has for one sample."""
    if not data:
        return torch.zeros(1), ()
    lengths = [data[place].shape[axis] for place, axis in form.data.items() if axis is not None]
    parts, shapes = [], []
    for place, axis in form.data.items():
        leaf = data[place] if not axis else data[place].movedim(axis, 0)
        shapes.append(tuple(leaf.shape if axis is None else leaf.shape[1:]))
        if axis is not None:
            parts.append(leaf.reshape(len(leaf), -1))
        else:
            row = leaf if leaf.ndim == 1 else leaf.reshape(-1)
            parts.append(row.expand(lengths[0], -1) if lengths else row)
    return parts[0] if len(parts) == 1 else torch.cat(parts, dim=-1), tuple(shapes)


def _adapted(qnode: qml.QNode, call: Call, form: Form, shapes: tuple[tuple[int, ...], ...]) -> qml.QNode:
    """The same QNode, taking `inputs` and named weights as a layer's must."""
    ends = np.cumsum([0, *map(math.prod, shapes)]).tolist()
    pieces = tuple(zip(form.data, form.data.values(), shapes, ends, ends[1:], strict=False))
    is_batch = any(axis is not None for axis in form.data.values())
    fixed = [
        None if place in form.data or (isinstance(leaf, Tensor) and leaf.is_floating_point()) else leaf
        for place, leaf in enumerate(call.leaves)
    ]
    adapted = copy.copy(qnode)
    adapted.func = functools.partial(_run_function, call.settled(), call.outline, fixed, pieces, is_batch)
    adapted.interface = "torch"
    return adapted


def _run_function(
    function: Callable[..., Any],
    outline: Outline,
    fixed: list[Any],
    pieces: tuple[Any, ...],
    is_batch: bool,
    /,
    inputs: Tensor,
    **weights: Tensor,
) -> list[Any]:
    """This reaches only plain values, so that the circuit is traced once."""
    leaves = [weights.get(f"weight{place}", leaf) for place, leaf in enumerate(fixed)]
    for place, axis, shape, start, stop in pieces:
        if axis is None:
            leaves[place] = (inputs[0] if is_batch else inputs)[start:stop].reshape(shape)
        else:
            batch = inputs[:, start:stop].reshape(-1, *shape)
            leaves[place] = batch.movedim(0, axis) if axis else batch
    args, kwargs = put_together(outline, leaves)
    return as_list(function(*args, **kwargs))


def as_list(measurements: Any) -> list[Any]:
    if isinstance(measurements, (list, tuple)):
        return [leaf for item in measurements for leaf in as_list(item)]
    return [measurements]


def _results(columns: Tensor, widths: list[int | None], form: Form) -> Any:
    """A layer's outputs, as the QNode would have given them."""
    columns = columns.to(form.dtype or columns.dtype)
    results: list[Any]
    if any(widths):
        parts = zip(columns.split([width or 1 for width in widths], dim=-1), widths, strict=True)
        results = [part if width else part.squeeze(-1) for part, width in parts]
    else:
        results = list(columns.unbind(-1))
    if form.dtype is None:
        results = [result.numpy(force=True)[()] for result in results]
    return put_together(form.results, results)
