"""Learns how a user's model is wired, by running it on a few training cases."""

import copy
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import pennylane as qml
import torch
from torch import Tensor, nn

from qfusion.auditing.arms import ARMS, DECIDING, HYBRID, Gap, make_arm
from qfusion.auditing.factory import Factory, all_seeded, build, check_factory, circuits
from qfusion.auditing.outputs import Classifier, could_be, describe_output, read_output, shaken_outputs
from qfusion.auditing.stresses import MAX_NOISY_QUBITS, SHOTS, STRESSES, stressed
from qfusion.auditing.watching import Inputs, inputs_of_circuits, sample_tape, watching
from qfusion.circuits import CircuitLayer, entangler_report
from qfusion.circuits._simulator.tapes import decompose

PROBE_CASES = 23  # a prime, so that no feature axis is mistaken for the batch


@dataclass(frozen=True)
class CircuitFacts:
    name: str
    qubits: int
    angles: int
    idle_angles: int  # those that get no gradient
    slow_because: str | None
    drawing: str


@dataclass(frozen=True, kw_only=True)
class Probe:
    outputs: dict[str, str]  # the reading of each network to be trained, by name
    reading: str
    gap: Gap
    circuits: tuple[CircuitFacts, ...]
    sizes: dict[str, int]  # weights that training reaches
    stresses: tuple[str, ...]
    skipped: dict[str, str]  # the reason, for each control that does not apply
    confounded: str | None
    notes: tuple[str, ...]


def probe_model(
    make_model: Factory,
    rivals: dict[str, Factory],
    x: Tensor,
    *,
    classes: tuple[str, ...],
    output: str | None,
    controls: Collection[str],
) -> Probe:
    hybrid, inputs, width = _examine(make_model, x, len(classes), output)
    if not inputs:
        raise ValueError("The model runs no TorchLayer or CircuitLayer, so it has no quantum part to audit.")
    gap = _find_gap(hybrid, inputs, x)
    gradients = _gradients(hybrid, x)
    names = {layer: name for name, layer in circuits(hybrid).items()}
    facts = tuple(_facts(names[layer], layer, rows, gradients) for layer, rows in inputs.items())

    skipped, confounded = {}, None
    if "no_entanglers" in controls:
        reports = [entangler_report(layer, rows) for layer, rows in inputs.items()]
        if not any(report.gates_removed for report in reports):
            skipped["no_entanglers"] = "the ansatz has no entangling gates"
        elif lost := _inputs_lost(hybrid, inputs, x):
            confounded = (
                f"it is confounded: without entanglers, {lost} of the circuit's inputs can't reach a readout "
                "that the model uses, so data is removed too"
            )
    arms = [HYBRID, *DECIDING, *(arm for arm in ARMS if arm in controls and arm not in skipped)]
    networks = {arm: make_arm(arm, hybrid, inputs, gap=gap, seed=0) for arm in arms}
    outputs = dict.fromkeys(arms, hybrid.output)
    for name, make_rival in rivals.items():
        try:
            networks[name] = rival = _examine(make_rival, x, len(classes), None)[0]
        except ValueError as error:
            raise ValueError(f"In the baseline {name!r}: {error}") from error
        outputs[name] = rival.output
    sizes = {name: sum(map(torch.numel, _gradients(net, x).values())) for name, net in networks.items()}
    if not sizes[HYBRID]:
        raise ValueError(
            "No gradient reaches any weight of the model. Look for detach() or torch.tensor(...)."
        )
    if "frozen" in sizes and sizes["frozen"] in (0, sizes[HYBRID]):
        skipped["frozen"] = (
            "the angles are not trained anyway" if sizes["frozen"] else "only angles are trained"
        )
        del sizes["frozen"], outputs["frozen"]

    wanted = ["held"] * ("held" in controls) + [*SHOTS, "noise"] * ("hardware" in controls)
    qubits = max(fact.qubits for fact in facts)
    skipped |= {s: reason for s in wanted if (reason := _why_not(s, hybrid, x, gap=gap, qubits=qubits))}
    idle = [_short(name) for layer, name in names.items() if layer not in inputs]
    return Probe(
        outputs=outputs,
        reading=describe_output(hybrid.output, width, classes),
        gap=gap,
        circuits=facts,
        sizes=sizes,
        stresses=tuple(stress for stress in STRESSES if stress in wanted and stress not in skipped),
        skipped=skipped,
        confounded=confounded,
        notes=tuple(f"The circuit {name} is never called." for name in idle),
    )


def _examine(
    make_model: Factory, x: Tensor, classes: int, output: str | None
) -> tuple[Classifier, Inputs, int]:
    check_factory(make_model, x)
    classifier = Classifier(build(make_model, 0, x), "logits", x)
    try:
        inputs = inputs_of_circuits(classifier, x)
    except RuntimeError as error:
        raise ValueError(f"The model fails on a batch of shape {tuple(x.shape)}: {error}") from error
    outputs = shaken_outputs(classifier, x)
    classifier.output = read_output(outputs, classes, output)
    return classifier, inputs, outputs.shape[2]


def _find_gap(hybrid: Classifier, inputs: Inputs, x: Tensor) -> Gap:
    def outputs(gap: Gap, cases: Tensor) -> Tensor:
        return shaken_outputs(make_arm("no_circuit", hybrid, inputs, gap=gap, seed=0), cases)

    if not torch.allclose(outputs("constant", x), outputs("constant", x.roll(1, 0)), equal_nan=True):
        return "constant"
    linear = outputs("linear", x)
    # Where the model counts on the circuit's range, as in (1 + z) / 2, a linear map must be kept inside it.
    stays_real = linear.isnan().sum() <= shaken_outputs(hybrid, x).isnan().sum()
    return "linear" if stays_real and could_be(hybrid.output, linear) else "squashed"


def _unsettled(model: nn.Module) -> nn.Module:
    """A copy with its weights nudged, since a start at zero hides gradients that training would find."""
    model = copy.deepcopy(model).train()
    with torch.no_grad():
        for weight in model.parameters():
            if weight.requires_grad and weight.numel():
                weight.add_(torch.randn_like(weight) * (weight.abs().mean() or 1) / 2)
    return model


def _gradients(network: nn.Module, x: Tensor) -> dict[str, Tensor]:
    """A gradient for each weight that the output depends on."""
    with all_seeded(0, "probe"), torch.enable_grad():
        network = _unsettled(network)
        with watching(network):
            logits = network(x)
        total = (logits * torch.randn_like(logits)).sum()
    names = {id(weight): name for name, weight in network.named_parameters()}
    leaves = list(_leaves(total))
    if outside := [leaf for leaf in leaves if id(leaf) not in names]:
        raise ValueError(
            f"The output depends on a trainable tensor of shape {tuple(outside[0].shape)} that a copy of the "
            "model does not own: one kept in a plain list or a global, or reached through a lambda or "
            "closure. Make it an nn.Parameter or submodule that forward reaches through self, or set "
            "requires_grad=False."
        )
    gradients = torch.autograd.grad(total, leaves, materialize_grads=True) if leaves else ()
    return {names[id(leaf)]: gradient for leaf, gradient in zip(leaves, gradients, strict=True)}


def _leaves(tensor: Tensor) -> Iterator[Tensor]:
    seen, waiting = set(), [tensor.grad_fn]
    while waiting:
        if (node := waiting.pop()) is not None and node not in seen:
            seen.add(node)
            waiting += [earlier for earlier, _ in node.next_functions]
            if hasattr(node, "variable"):
                yield node.variable


def _inputs_lost(hybrid: Classifier, inputs: Inputs, x: Tensor) -> int:
    """How many circuit inputs affect the model's output only through entanglers.

    The whole model is asked, since it may be its torch code that picks one readout of several.
    """

    def reached(arm: str) -> Tensor:
        network = _unsettled(make_arm(arm, hybrid, inputs, gap="constant", seed=0))
        taps: dict[nn.Module, Tensor] = {}

        def tap(layer: nn.Module, args: tuple, kwargs: dict) -> tuple[tuple, dict]:
            [rows] = [*args, *kwargs.values()]
            zero = torch.zeros(rows.shape[-1], device=rows.device, requires_grad=True)
            return (rows + taps.setdefault(layer, zero),), {}

        for layer in circuits(network).values():
            layer.register_forward_pre_hook(tap, with_kwargs=True)
        logits = network(x)
        if not taps or not logits.requires_grad:
            return torch.zeros(0, dtype=torch.bool)
        total = (logits * torch.randn_like(logits)).sum()
        sizes = torch.cat(torch.autograd.grad(total, list(taps.values()), materialize_grads=True)).abs()
        return sizes > 1e-5 * sizes.max()

    with all_seeded(0, "probe"), torch.enable_grad():
        by_model = int(reached(HYBRID).sum() - reached("no_entanglers").sum())
    by_circuit = sum(
        len(entangler_report(layer, rows).inputs_cut_off or ()) for layer, rows in inputs.items()
    )
    return max(by_model, by_circuit)


def _facts(name: str, layer: CircuitLayer, rows: Tensor, gradients: dict[str, Tensor]) -> CircuitFacts:
    tape, wires = sample_tape(layer, rows)
    own = [gradients.get(f"{name}.{key}", torch.zeros_like(w)) for key, w in layer.qnode_weights.items()]
    sizes = torch.cat([torch.zeros(1), *(gradient.flatten().abs().cpu() for gradient in own)])
    gates = [gate for operation in tape.operations for gate in _opened(operation)]
    return CircuitFacts(
        name=_short(name),
        qubits=len(wires),
        angles=len(sizes) - 1,
        idle_angles=int((sizes[1:] <= 1e-5 * sizes.max()).sum()),
        slow_because=None if layer.path == "fast" else layer.reason,
        drawing=qml.drawer.tape_text(tape.copy(operations=gates), wire_order=wires, show_matrices=False),
    )


def _opened(operation: qml.operation.Operator) -> list[qml.operation.Operator]:
    """Layer templates are drawn gate by gate."""
    if type(operation).__module__.startswith("pennylane.templates.layers"):
        return [gate for part in decompose(operation) for gate in _opened(part)]
    return [operation]


def _why_not(stress: str, hybrid: Classifier, x: Tensor, *, gap: Gap, qubits: int) -> str | None:
    if stress == "held":
        reason = "the circuit is the only path to the output, so holding it makes the model constant"
        return None if gap == "constant" else f"{reason}, which proves nothing; there is no verdict on this"
    if stress == "noise" and qubits > MAX_NOISY_QUBITS:
        return f"noise is simulated for at most {MAX_NOISY_QUBITS} qubits"
    try:
        with torch.no_grad():
            stressed(hybrid, stress, x, 0)(x[:2])
    except ValueError as error:
        return str(error)[:1].lower() + str(error)[1:].rstrip(".")
    return None


def _short(name: str) -> str:
    return repr(name.removeprefix("model").removeprefix(".") or "model")
