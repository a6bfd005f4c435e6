"""How the audit trains: one network at a time, or many small ones as a stack under `torch.vmap`.

`train_in_place` gives the weights of `qfusion.models.training.train`. But an audit is hundreds of tiny fits,
in which torch's optimiser objects and the study's bookkeeping would cost more than the arithmetic. Even so a
step is nearly all overhead, and `train_stacked` trains fifty networks for little more than one. Each keeps
its own batches, clipping and stopping, and ends as `train_in_place` would leave it, up to rounding.
"""

import copy
import math
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from qfusion.auditing.networks import Classifier, circuits_of
from qfusion.circuits import CircuitLayer
from qfusion.circuits._simulator.batching import random_streams
from qfusion.circuits.surgery import copy_model, recording
from qfusion.models.protocol import Protocol
from qfusion.models.streams import seeded, stream

_BETAS, _EPSILON = (0.9, 0.999), 1e-8  # AdamW's defaults


class Cases(NamedTuple):
    rows: Tensor  # what the network is called on
    labels: Tensor


class Step(NamedTuple):
    loss: float
    gradient_norm: float


class _AdamW:
    """torch's fused AdamW, with clipping."""

    def __init__(self, weights: list[nn.Parameter], protocol: Protocol) -> None:
        self.weights, self.clip_norm = weights, protocol.clip_norm or math.inf
        self.options: Any = {"beta1": _BETAS[0], "beta2": _BETAS[1], "eps": _EPSILON, "amsgrad": False}
        self.options |= {
            "maximize": False,
            "lr": protocol.learning_rate,
            "weight_decay": protocol.weight_decay,
        }
        self.count, self.steps = torch.zeros((), dtype=torch.float32, device=weights[0].device), 0
        # The values, the mean gradients and the mean squared gradients.
        self.states = [(each.detach(), torch.zeros_like(each), torch.zeros_like(each)) for each in weights]

    def step(self, loss: Tensor) -> Step:
        for weight in self.weights:
            weight.grad = None
        loss.backward()
        found = [weight.grad for weight in self.weights]
        gradients = [gradient for gradient in found if gradient is not None]
        states = [state for state, gradient in zip(self.states, found, strict=True) if gradient is not None]
        step = Step(loss.item(), math.hypot(*[norm.item() for norm in torch._foreach_norm(gradients)]))
        if not math.isfinite(step.loss + step.gradient_norm):
            raise FloatingPointError(f"the loss is {step.loss:.3g} and its gradient {step.gradient_norm:.3g}")
        if step.gradient_norm + 1e-6 > self.clip_norm:
            torch._foreach_mul_(gradients, self.clip_norm / (step.gradient_norm + 1e-6))
        self.steps += 1
        counts = [self.count.fill_(self.steps)] * len(gradients)
        values, means, squares = zip(*states, strict=True)
        torch._fused_adamw_(values, gradients, means, squares, (), counts, **self.options)
        return step


def descend(network: nn.Module, training: Cases, protocol: Protocol, seed: int) -> Iterator[Step]:
    """Take one step for each item that is asked for."""
    optimiser = _AdamW([weight for weight in network.parameters() if weight.requires_grad], protocol)
    order, size = stream(seed, "batch order"), protocol.batch_size
    while True:
        shuffled = torch.from_numpy(order.permutation(len(training.rows)))
        batches = zip(training.rows[shuffled].split(size), training.labels[shuffled].split(size), strict=True)
        for rows, labels in islice(batches, protocol.steps_per_epoch(len(shuffled))):
            yield optimiser.step(protocol.loss(network.forward(rows), labels))


def train_in_place(
    network: nn.Module, training: Cases, validation: Cases, protocol: Protocol, seed: int
) -> np.ndarray:
    """Leave the network at its best epoch, and give the training and validation loss of each, (epochs, 2)."""
    steps, per_epoch = (
        descend(network, training, protocol, seed),
        protocol.steps_per_epoch(len(training.rows)),
    )
    weights = [weight for weight in network.parameters() if weight.requires_grad]
    losses, best_loss, best_epoch, best_state = [], math.inf, 0, []
    with seeded(seed, "training"):
        for epoch in range(protocol.epochs):
            network.train()
            training_loss = sum(step.loss for step in islice(steps, per_epoch)) / per_epoch
            loss = protocol.loss(_logits(network, validation.rows), validation.labels).item()
            if not math.isfinite(loss):
                raise FloatingPointError(f"the validation loss is {loss}")
            losses.append((training_loss, loss))
            if loss < best_loss:
                best_loss, best_epoch, best_state = (
                    loss,
                    epoch,
                    [t.detach().clone() for t in (*weights, *network.buffers())],
                )
            elif epoch - best_epoch >= protocol.patience:
                break
    with torch.no_grad():
        for tensor, best in zip((*weights, *network.buffers()), best_state, strict=True):
            tensor.copy_(best)
    network.zero_grad()
    return np.array(losses)


@torch.no_grad()
def _logits(network: nn.Module, rows: Tensor) -> Tensor:
    network.eval()
    return torch.cat([network.forward(batch) for batch in rows.split(256)])


def predict(network: nn.Module, rows: Tensor) -> np.ndarray:
    return _logits(network, rows).softmax(dim=1).numpy(force=True)


class Member(NamedTuple):
    network: Classifier  # which is left alone
    training: Cases
    validation: Cases
    protocol: Protocol
    seed: int

    def kind(self) -> tuple:
        """Members of one kind can share a stack."""
        shapes = [tensor.shape for tensor in (*self.network.parameters(), *self.network.buffers())]
        return self.protocol.steps_per_epoch(len(self.training.rows)), self.network.inputs.shape, *shapes


class Finished(NamedTuple):
    weights: dict[str, Tensor]  # at the best epoch
    losses: np.ndarray  # training and validation, (epochs, 2)


class _Batch(NamedTuple):
    """(members, cases) each. Short batches are padded with cases whose share is 0."""

    rows: Tensor
    labels: Tensor
    shares: Tensor  # of the member's loss


def train_stacked(members: list[Member]) -> list[Finished | None]:
    """None for a member that has to be trained alone: it diverged, or the stack can't repeat what it does."""
    try:
        stack = _Stack(members)
        if not stack.repeats_each_member():
            return [None] * len(members)
    except Exception:  # a user's forward can fail under vmap in any way
        return [None] * len(members)
    try:
        return _train(stack, members)
    except ValueError:  # a circuit refused one member's inputs
        return [None] * len(members)


def _train(stack: "_Stack", members: list[Member]) -> list[Finished | None]:
    protocol, steps = members[0].protocol, members[0].kind()[0]
    orders = [stream(member.seed, "batch order") for member in members]
    training = stack.padded([member.training for member in members])
    validation = stack.padded([member.validation for member in members])
    histories: list[list[tuple[float, float]]] = [[] for _ in members]
    best: list[dict[str, Tensor] | None] = [None] * len(members)
    for epoch in range(protocol.epochs):
        live = stack.live.tolist()
        shuffled = torch.arange(training.rows.shape[1]).repeat(len(live), 1)
        for place, number in enumerate(live):
            order = torch.from_numpy(orders[number].permutation(len(members[number].training.rows)))
            shuffled[place, : len(order)] = order
        parts = [part[stack.live].gather(1, shuffled).split(protocol.batch_size, dim=1) for part in training]
        stack.template.train()
        total = sum(stack.step(_Batch(*batch)) for batch in list(zip(*parts, strict=True))[:steps])
        stack.template.eval()
        with torch.no_grad():
            losses = torch.stack(
                [total / steps, stack.losses(_Batch(*(p[stack.live] for p in validation)))], 1
            )
        staying = []
        for place, (number, pair) in enumerate(zip(live, losses.tolist(), strict=True)):
            histories[number].append(pair)
            best_epoch = int(np.argmin([loss for _, loss in histories[number]]))
            if not math.isfinite(sum(pair)):
                best[number] = None
            elif epoch - best_epoch < protocol.patience:
                staying.append(place)
                if epoch == best_epoch:
                    best[number] = {
                        name: each[place].detach().clone() for name, each in stack.weights.items()
                    }
        if not staying:
            break
        if len(staying) < len(live):
            stack.keep(torch.tensor(staying))
    return [None if b is None else Finished(b, np.array(h)) for b, h in zip(best, histories, strict=True)]


class _Stack:
    """Every member's tensors along a new first axis, and one network through which they all run."""

    def __init__(self, members: list[Member]) -> None:
        self.members, self.protocol, self.count = members, members[0].protocol, 0
        self.live = torch.arange(len(members))
        networks = [member.network for member in members]
        self.template = copy_model(networks[0])
        for layer in circuits_of(self.template).values():
            vars(layer)["forward"] = _for_all_members(layer, self.template, members[0].training.rows[:2])
        # The members of one split share its inputs.
        sources = list(dict.fromkeys(networks))
        self.inputs = torch.cat([network.inputs for network in sources])
        self.first_rows = torch.tensor([sources.index(each) * len(each.inputs) for each in networks])[:, None]
        self.rates = torch.tensor([member.protocol.learning_rate for member in members])[:, None]

        named = {**dict(self.template.named_parameters()), **dict(self.template.named_buffers())}
        names = {id(tensor): name for name, tensor in named.items()}
        self.places: list[tuple[Any, str, str]] = [
            (holder, key, names[id(tensor)])
            for module in self.template.modules()
            for holder in (module._parameters, module._buffers)
            for key, tensor in holder.items()
            if tensor is not None
        ]
        own = [{**dict(each.named_parameters()), **dict(each.named_buffers())} for each in networks]
        self.fixed = {name: torch.stack([each[name].detach() for each in own]) for name in named}
        self.weights = {
            name: self.fixed.pop(name).requires_grad_() for name in named if named[name].requires_grad
        }
        self.means = self.squares = torch.zeros(len(members), 1)

    def padded(self, parts: list[Cases]) -> _Batch:
        shares = []
        for member, part in zip(self.members, parts, strict=True):
            weights = member.protocol.class_weights
            shares.append(
                torch.ones(len(part.labels)) if weights is None else torch.tensor(weights)[part.labels]
            )
        columns = [part.rows for part in parts], [part.labels for part in parts], shares
        return _Batch(*(pad_sequence(column, batch_first=True) for column in columns))

    def losses(self, batch: _Batch) -> Tensor:
        def run(tensors: dict[str, Tensor], rows: Tensor, x: Tensor) -> Tensor:
            for holder, key, name in self.places:
                holder[key] = tensors[name]
            self.template.select = lambda *_: x
            return self.template.forward(rows)

        x = self.inputs.index_select(0, (batch.rows + self.first_rows).flatten()).unflatten(
            0, batch.rows.shape
        )
        logits = torch.vmap(run)(self.weights | self.fixed, batch.rows, x)
        each = nn.functional.cross_entropy(logits.transpose(1, 2), batch.labels, reduction="none")
        return (each * batch.shares).sum(dim=1) / batch.shares.sum(dim=1)

    def repeats_each_member(self) -> bool:
        """Whether a padded batch gives each member its own loss and gradients, with no other effect."""
        parts = [Cases(*(each[:8] for each in member.training)) for member in self.members]
        batch = _Batch(*(nn.functional.pad(each, (0, 3)) for each in self.padded(parts)))
        before, fixed = random_streams(), copy.deepcopy(self.fixed)
        self.template.train()
        losses = self.losses(batch)
        found = torch.autograd.grad(losses.sum(), list(self.weights.values()), allow_unused=True)
        if random_streams() != before or not all(map(torch.equal, fixed.values(), self.fixed.values())):
            return False
        gradients = {name: each for name, each in zip(self.weights, found, strict=True) if each is not None}
        # A weight that no gradient reaches must not decay either.
        self.fixed |= {name: each.detach() for name, each in self.weights.items() if name not in gradients}
        self.weights = {name: self.weights[name] for name in gradients}
        checked: set[nn.Module] = set()
        for place, (member, part) in enumerate(zip(self.members, parts, strict=True)):
            if member.network not in checked:
                checked.add(member.network)
                loss = member.protocol.loss(member.network.train()(part.rows), part.labels)
                own = torch.autograd.grad(loss, [member.network.get_parameter(name) for name in gradients])
                theirs = torch.cat([each.flatten() for each in (loss, *own)])
                ours = torch.cat([each[place].flatten() for each in (losses, *gradients.values())])
                if not torch.allclose(ours, theirs, rtol=1e-3, atol=1e-5):
                    return False
        return True

    def step(self, batch: _Batch) -> Tensor:
        """One step of AdamW for each member, with its own clipping. Gives their losses."""
        losses, weights = self.losses(batch), list(self.weights.values())
        found = torch.autograd.grad(losses.sum(), weights)
        with torch.no_grad():
            gradients = torch.cat([each.reshape(len(each), -1) for each in found], dim=1)
            if limit := self.protocol.clip_norm:
                # In double precision, so that weights with no effect do not even change the rounding.
                norms = gradients.double().norm(dim=1, keepdim=True).to(gradients.dtype)
                gradients *= (limit / (norms + 1e-6)).clamp(max=1)
            self.count += 1
            self.means = self.means + (1 - _BETAS[0]) * (gradients - self.means)
            self.squares = _BETAS[1] * self.squares + (1 - _BETAS[1]) * gradients.square()
            spreads = self.squares.sqrt() / math.sqrt(1 - _BETAS[1] ** self.count) + _EPSILON
            moves = self.means / spreads / (1 - _BETAS[0] ** self.count)
            values = torch.cat([each.reshape(len(each), -1) for each in weights], dim=1)
            values -= self.rates * (self.protocol.weight_decay * values + moves)
            for weight, new in zip(
                weights, values.split([each[0].numel() for each in weights], 1), strict=True
            ):
                weight.copy_(new.view(weight.shape))
        return losses.detach()

    def keep(self, places: Tensor) -> None:
        """Drop the members that have stopped."""
        self.live, self.first_rows, self.rates = (
            self.live[places],
            self.first_rows[places],
            self.rates[places],
        )
        self.means, self.squares = self.means[places], self.squares[places]
        self.fixed = {name: each[places] for name, each in self.fixed.items()}
        self.weights = {name: each.detach()[places].requires_grad_() for name, each in self.weights.items()}


def _for_all_members(layer: Any, network: Classifier, rows: Tensor) -> Callable[[Tensor], Tensor]:
    """A `forward` that adds the weights to each row's inputs, so that one call of the kernel serves all."""
    with torch.no_grad(), recording({"": layer}) as calls:
        network.eval()(rows)
    some, weights = layer.arguments(calls[""][0])
    sample_shape = layer.circuit.plan(some, weights).convention.sample_shape
    shapes = (("inputs", sample_shape), *((name, tuple(each.shape)) for name, each in weights.items()))
    qnode = copy.copy(layer.qnode)
    qnode.func = _with_weights_in_the_row(
        layer.qnode.func, tuple((*each, math.prod(each[1])) for each in shapes)
    )
    joined = CircuitLayer(qnode, {})
    joined.circuit = joined.circuit.edited(**layer.circuit.edits._asdict())
    with torch.no_grad():
        output = layer.columns(some)[1]

    def forward(inputs: Tensor) -> Tensor:
        rows, weights = layer.arguments(inputs)
        parts = [weight.reshape(1, -1).expand(len(rows), -1) for weight in weights.values()]
        columns = _OutsideVmap.apply(torch.cat([rows, *parts], dim=1), joined)
        return output.arrange(columns.to(inputs.dtype), inputs.shape[:-1])

    return forward


def _with_weights_in_the_row(function: Callable[..., Any], parts: tuple) -> Callable[..., Any]:
    def circuit(inputs: Tensor) -> Any:
        arguments, start = {}, 0
        for name, shape, size in parts:
            arguments[name] = inputs[start : start + size].reshape(shape)
            start += size
        return function(**arguments)

    return circuit


class _OutsideVmap(torch.autograd.Function):
    """Hands a layer the rows of all members at once. It is only ever called under `vmap`."""

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        pass

    @staticmethod
    def vmap(info: Any, axes: tuple[int, None], rows: Tensor, layer: CircuitLayer) -> tuple[Tensor, int]:
        rows = rows.movedim(axes[0], 0)
        return layer.columns(rows.flatten(0, 1))[0].unflatten(0, rows.shape[:2]), 0
