"""Learns how a user's model is wired, by running it on a few training cases."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import pennylane as qml
import torch
from torch import Tensor, nn

from qfusion.auditing.arms import (
    ARMS,
    DECIDING,
    HYBRID,
    NO_CIRCUIT,
    PLANTED,
    SHOTS,
    Filling,
    Observed,
    RowOrder,
    make_arm,
    observe,
    stressed,
    tolerating_dead_rows,
)
from qfusion.auditing.networks import (
    NAME_IT,
    Blueprint,
    Classifier,
    all_seeded,
    call_factory,
    circuits_of,
)
from qfusion.auditing.trunks import find_trunks
from qfusion.circuits import CircuitLayer, entangler_report, find_circuits
from qfusion.circuits._simulator.tapes import decompose
from qfusion.circuits.call_forms import sample_tape, survey, trainable_leaves
from qfusion.circuits.listening import Listener, listening
from qfusion.circuits.rerouting import Rerouted, Site
from qfusion.circuits.surgery import copy_model, held_modules

if TYPE_CHECKING:
    from qfusion.auditing.fitting import Trial

PROBE_CASES = 23  # a prime, so that no feature axis is mistaken for the batch
MAX_NOISY_QUBITS = 7  # noise is simulated on density matrices, which square the cost
_FEW_WEIGHTS = 100_000  # up to which more threads do not speed a network up
_NUDGES = (0.0, 0.1, 0.3, *[1.0] * 7, *[3.0] * 8)
_ROUNDING = 1e-4
_MOST_STACKED_SPLITS, _MOST_STACKED_VALUES = 25, 2 * 10**7


@dataclass(frozen=True)
class CircuitFacts:
    name: str
    angles: int
    idle_angles: int  # those that get no gradient
    qubits: int | None = None  # None where the gates are not PennyLane's
    slow_because: str | None = None
    drawing: str = ""


@dataclass(frozen=True, kw_only=True)
class Probe:
    blueprints: dict[str, Blueprint]  # of the hybrid, and of the user's torch baselines
    reading: str
    filling: Filling
    circuits: tuple[CircuitFacts, ...]
    sizes: dict[str, int]  # for each network to be trained, the weights that training reaches
    stresses: tuple[str, ...]
    row_orders: dict[str, RowOrder]  # of each circuit, if a branch is to be planted
    skipped: dict[str, str]  # the reason, for each control that does not apply
    confounded: str | None
    threads: int
    splits_at_once: int  # above 1 if the networks are worth training in stacks
    notes: tuple[str, ...]


def probe_model(make_model: Any, trial: "Trial") -> Probe:
    settings, rows, filters = trial.settings, trial.examples(PROBE_CASES), trial.filters
    new = partial(Blueprint, classes=trial.classes, arguments=settings.arguments)
    blueprint, width, notes = _examine(new(make_model=make_model, quantum=settings.quantum), trial, HYBRID)
    blueprints, hybrid = {HYBRID: blueprint}, blueprint.build(0, trial.inputs(HYBRID))
    observed = observe(hybrid, rows)
    if not observed and not filters:
        raise ValueError(
            "The audit found no circuit in the model. It finds PennyLane in any style, Qiskit's "
            "TorchConnector, and TorchQuantum's modules. If the circuit is run in "
            f"some other way, it is still there. {NAME_IT}"
        )
    filling = _find_filling(hybrid, observed, rows) if observed else "linear"
    every_circuit = observed | filters
    opaque = next((name for name, each in every_circuit.items() if each.is_opaque), None)
    needs_gates = f"it needs the gates of {opaque!r}, which are not PennyLane's"

    skipped, confounded = {}, None
    if "no_entanglers" in settings.controls and opaque:
        skipped["no_entanglers"] = needs_gates
    elif "no_entanglers" in settings.controls:
        reports = [entangler_report(each.circuit, each.rows) for each in every_circuit.values()]
        cut_off = sum(len(report.inputs_cut_off or ()) for report in reports)
        if not any(report.gates_removed for report in reports):
            skipped["no_entanglers"] = "the ansatz has no entangling gates"
        elif lost := max(cut_off, _inputs_lost(hybrid, observed, rows)):
            confounded = (
                f"it is confounded: without entanglers, {lost} of the circuit's inputs can't reach a readout "
                "that the model uses, so data is removed too"
            )

    arms = [HYBRID, *DECIDING, *(arm for arm in ARMS if arm in settings.controls and arm not in skipped)]
    networks = {arm: make_arm(arm, hybrid, observed, filling=filling, seed=0) for arm in arms}
    for name, make_rival in settings.torch_baselines.items():
        try:
            blueprints[name] = _examine(new(make_model=make_rival, quantum=()), trial, name)[0]
        except ValueError as error:
            raise ValueError(f"In the baseline {name!r}: {error}") from error
        networks[name] = blueprints[name].build(0, trial.inputs(name))
    sizes = {name: sum(map(torch.numel, _gradients(net, rows).values())) for name, net in networks.items()}
    with listening(Listener(set(), f"It does so in its own backward pass. {NAME_IT}")):
        _gradients(networks[DECIDING[0]], rows)  # no circuit may be left in a stand-in's gradients
    if not sizes[HYBRID]:
        raise ValueError("No gradient reaches any weight of the model. Look for detach() or torch.tensor().")
    if "frozen" in sizes and sizes["frozen"] in (0, sizes[HYBRID]):
        trains_others = sizes.pop("frozen")
        skipped["frozen"] = (
            "the angles are not trained anyway" if trains_others else "only angles are trained"
        )

    facts = (*_facts(hybrid, observed, rows), *(_described(name, each, []) for name, each in filters.items()))
    orders = _row_orders(hybrid, rows) if PLANTED in settings.controls else {}
    stresses = ["held"] if "held" in settings.controls else []
    stresses += [*SHOTS, "noise"] if "hardware" in settings.controls else []
    for name in [*stresses, PLANTED] if PLANTED in settings.controls else stresses:
        if not observed:
            skipped[name] = "the circuit is in preprocess=, and not in the trained model"
        elif name == PLANTED:
            if orders.keys() != observed.keys():
                skipped[name] = "the circuit's rows can't be traced back to their cases"
        elif name == "held":
            if filling != "constant":
                skipped[name] = (
                    "the circuit is the only path to the output, so holding it makes the model constant, "
                    "which proves nothing; there is no verdict on this"
                )
        elif opaque:
            skipped[name] = needs_gates
        elif reason := _why_no_hardware(name, hybrid, observed, rows, facts):
            skipped[name] = reason

    notes += [
        f"The circuit {name!r} is never called." for name in circuits_of(hybrid) if name not in observed
    ]
    if filters:
        notes.append(
            "The controls replace the circuit in preprocess= too, with fixed classical filters. The "
            "baselines see the linear one."
        )
    largest = max(sum(map(torch.numel, network.parameters())) for network in networks.values())
    return Probe(
        blueprints=blueprints,
        reading=_describe_output(blueprint.output, width, trial.sample.classes),
        filling=filling,
        circuits=facts,
        sizes=sizes,
        stresses=tuple(stress for stress in stresses if stress not in skipped),
        row_orders={} if PLANTED in skipped else orders,
        skipped=skipped,
        confounded=confounded,
        threads=1 if largest <= _FEW_WEIGHTS else torch.get_num_threads(),
        splits_at_once=_splits_at_once(hybrid, blueprint, trial) if largest <= _FEW_WEIGHTS else 1,
        notes=tuple(notes),
    )


def _splits_at_once(hybrid: Classifier, blueprint: Blueprint, trial: "Trial") -> int:
    """Stacks suit a table and a network of plain layers with no state. Each stack is checked before use."""
    is_plain = (
        type(hybrid.model) is not Rerouted
        and all(
            isinstance(part, CircuitLayer) and part.path == "fast" for part in circuits_of(hybrid).values()
        )
        and not any(isinstance(module, nn.Dropout) for module in hybrid.modules())
        and not (list(hybrid.buffers()) or blueprint.trunks or blueprint.one_at_a_time)
    )
    inputs = hybrid.inputs
    if not is_plain or trial.settings.train or trial.filters or inputs.ndim > 2 or not inputs.is_cpu:
        return 1
    return max(min(_MOST_STACKED_VALUES // inputs.numel(), _MOST_STACKED_SPLITS), 1)


def _examine(blueprint: Blueprint, trial: "Trial", name: str) -> tuple[Blueprint, int, list[str]]:
    """The finished blueprint, the width of the model's output, and notes on what was found."""
    inputs, rows = trial.inputs(name), trial.examples(PROBE_CASES)
    notes = _check_factory(blueprint.make_model)
    blueprint = _surveyed(blueprint, inputs, rows)
    network, other = blueprint.build(0, inputs), blueprint.build(1, inputs)
    weights = [[weight for weight in each.parameters() if weight.requires_grad] for each in (network, other)]
    if all(map(torch.equal, *weights)) and any(len(weight.unique()) > 1 for weight in weights[0]):
        raise ValueError(
            "make_model gives the same weights for every seed: it fixes its own seed, or returns, copies or "
            "loads one model, which may have seen the test cases. Let it build a new, untrained model."
        )
    if network.has_listed_modules:
        notes.append("Modules in plain lists or dictionaries were trained, though parameters() misses them.")
    if blueprint.one_at_a_time:
        notes.append("The model fails on a batch, so it was given one case at a time.")
    if trial.settings.train is None and not trial.filters:  # a user's function might unfreeze something
        reached, resting = _gradients(network, rows), copy_model(network)
        for path, weight in resting.named_parameters():
            weight.requires_grad_(path in reached)  # a part under no_grad is as good as frozen
        with all_seeded(0, "probe"):
            blueprint = replace(blueprint, trunks=find_trunks(network, nudged(resting), len(inputs)))
    outputs = _outputs_as_weights_move(blueprint.build(0, inputs) if blueprint.trunks else network, rows)
    output = _read_output(outputs, blueprint.classes, trial.settings.output if name == HYBRID else None)
    return replace(blueprint, output=output), outputs.shape[2], notes


def _check_factory(make_model: Callable[[], nn.Module]) -> list[str]:
    """Refuse a factory under which the seeds would not be independent runs."""
    weights, states = [], []
    for seed in (0, 1):
        with all_seeded(seed, "initial weights"):
            weights.append({w: name for name, w in call_factory(make_model).named_parameters()})
            states.append(torch.get_rng_state())
    if torch.equal(*states):
        raise ValueError("make_model fixes its own seed, so every seed would be the same run. Remove that.")
    shared = [weight for weight in weights[0] if weight in weights[1] and weight.requires_grad]
    if not shared:
        return []
    names = ", ".join(weights[0][weight] for weight in shared[:4])
    if any(weight.grad is not None for weight in shared):
        raise ValueError(
            f"The models from make_model share weights ({names}) that have been trained, perhaps on the test "
            "cases. Create them afresh."
        )
    return [f"Some weights are made outside make_model ({names}), so every seed starts from copies of them."]


def _surveyed(blueprint: Blueprint, inputs: Tensor, rows: Tensor) -> Blueprint:
    """Find a way of calling the model that works, and the circuits that it then runs."""
    failures: list[Exception] = []
    ways: list[dict[str, Any]] = [{}, {"joins_tuples": True}, {"one_at_a_time": True}]
    for way in ways:
        candidate = replace(blueprint, **way)
        try:
            with all_seeded(0, "probe"):
                network = nudged(candidate.build(0, inputs)).eval()
                runs = partial(network.raw, rows[:5]), partial(network.raw, rows[-3:])
                found = survey(runs, find_circuits(network.model), NAME_IT)
            return replace(candidate, survey=found)
        except (RuntimeError, IndexError) as error:
            failures.append(error)
    shape = (5, *inputs.shape[1:])
    raise ValueError(f"The model fails on a batch of shape {shape}: {failures[0]}") from failures[0]


def nudged(network: Any) -> Any:
    """A copy with its weights moved, since a start at zero hides paths that training would open."""
    network = copy_model(network).train()
    tolerating_dead_rows(network)
    with torch.no_grad():
        for weight in network.parameters():
            if weight.requires_grad and weight.numel():
                weight.add_(torch.randn_like(weight) * (weight.abs().mean() or 1) / 2)
    return network


@torch.no_grad()
def _outputs_as_weights_move(network: Classifier, rows: Tensor) -> Tensor:
    """Raw outputs (nudges, cases, width), as the weights move ever further from their start.

    An untrained model's logits may all lie between 0 and 1. Only a real probability stays there.
    """
    network = copy_model(network).eval()
    tolerating_dead_rows(network)
    pairs = [(weight, weight.clone()) for weight in network.parameters() if weight.requires_grad]
    outputs: list[Tensor] = []
    with all_seeded(0, "probe"):
        for size in _NUDGES:
            for weight, start in pairs:
                weight.copy_(start + size * torch.randn_like(start))
            try:
                outputs.append(network.raw(rows).double().cpu())
            except ValueError:  # such as amplitudes that have overflowed
                if not outputs:
                    raise
                outputs.append(torch.full_like(outputs[0], torch.nan))
    return torch.stack(outputs)


def _could_be(output: str, outputs: Tensor) -> bool:
    """Whether these outputs stay in the range that this reading needs."""
    low, high = {"probabilities": (0, 1), "log_probabilities": (-torch.inf, 0), "expectation": (-1, 1)}.get(
        output, (-torch.inf, torch.inf)
    )
    outside = (outputs < low - _ROUNDING) | (outputs > high + _ROUNDING)
    return not (outside.any() or outputs[0].isnan().any())


def _read_output(outputs: Tensor, classes: int, declared: str | None) -> str:
    width = outputs.shape[2]
    if width != classes and (width, classes) != (1, 2):
        noun = "output" if width == 1 else "outputs"
        raise ValueError(f"The model gives {width} {noun} a case, but y has {classes} classes.")
    if not outputs[0].isfinite().all():
        raise ValueError(
            "The untrained model gives NaN or infinite outputs. Look for unscaled inputs, the logarithm "
            "of 0, or an all-zero row going into an amplitude embedding."
        )
    if declared:
        if not _could_be(declared, outputs):
            raise ValueError(f"The model's outputs leave the range of output={declared!r}.")
        return declared
    rows = outputs.flatten(0, 1)
    rows = rows[rows.isfinite().all(dim=1)]
    is_share = _could_be("probabilities", outputs)
    if width > 1:
        if is_share and ((rows.sum(dim=1) - 1).abs() < 1e-3).all():
            return "probabilities"
        if (rows.logsumexp(dim=1).abs() < 1e-3).all():
            return "log_probabilities"
        if not is_share:
            return "logits"
        doubt = "outputs lie between 0 and 1 but don't sum to 1"
    elif is_share:
        return "probabilities"
    elif rows.min() < 0 < rows.max() and not _could_be("expectation", outputs):
        return "logits"
    else:
        doubt = f"one output stayed between {rows.min():.2g} and {rows.max():.2g}, whatever its weights"
    raise ValueError(
        f"The model's {doubt}, so its meaning is ambiguous. Say what your own loss takes it for, with "
        "output='logits', 'probabilities', 'log_probabilities', or 'expectation' (from −1 to 1)."
    )


def _describe_output(output: str, width: int, classes: tuple[str, ...]) -> str:
    if width > 1:
        return f"{width} {output.replace('_', '-').replace('expectation', 'expectation values')}, one a class"
    noun = {"logits": "logit", "probabilities": "probability", "log_probabilities": "log-probability"}
    return f"one {noun.get(output, 'expectation value')}, for class {classes[1]}"


def _find_filling(hybrid: Classifier, observed: dict[str, Observed], rows: Tensor) -> Filling:
    def outputs(filling: Filling, cases: Tensor) -> Tensor:
        return _outputs_as_weights_move(
            make_arm(NO_CIRCUIT, hybrid, observed, filling=filling, seed=0), cases
        )

    if not torch.allclose(outputs("constant", rows), outputs("constant", rows.roll(1)), equal_nan=True):
        return "constant"
    linear = outputs("linear", rows)
    # Where the model counts on the circuit's range, as in (1 + z) / 2, a linear map must be kept inside it.
    has_gaps = (
        linear.isnan().any() and linear.isnan().sum() > _outputs_as_weights_move(hybrid, rows).isnan().sum()
    )
    return "linear" if not has_gaps and _could_be(hybrid.output, linear) else "squashed"


def _gradients(network: Classifier, rows: Tensor) -> dict[str, Tensor]:
    """A gradient for each weight that the output depends on. No circuit may run unseen in training."""
    with all_seeded(0, "probe"), torch.enable_grad():
        network = nudged(network)
        layers = {module for module in network.modules() if isinstance(module, CircuitLayer)}
        with listening(Listener(layers, "It does so only in training. Call it alike in every pass.")):
            logits = network(rows)
        total = (logits * torch.randn_like(logits)).sum()
    names = {weight: name for name, weight in network.named_parameters()}
    leaves = list(trainable_leaves(total))
    if outside := [leaf for leaf in leaves if leaf not in names]:
        raise ValueError(
            f"The output depends on a trainable tensor of shape {tuple(outside[0].shape)} that is not among "
            "the model's parameters, so every control would share it. Make it an nn.Parameter or a "
            "submodule of the model, or set requires_grad=False."
        )
    gradients = torch.autograd.grad(total, leaves, materialize_grads=True) if leaves else ()
    return {names[leaf]: gradient for leaf, gradient in zip(leaves, gradients, strict=True)}


def _inputs_lost(hybrid: Classifier, observed: dict[str, Observed], rows: Tensor) -> int:
    """How many circuit inputs affect the model's output only through entanglers.

    The whole model is asked, since it may be its torch code that picks one readout of several.
    """

    def reached(arm: str) -> int:
        network = nudged(make_arm(arm, hybrid, observed, filling="constant", seed=0))
        taps: dict[nn.Module, Tensor] = {}

        def tap(layer: nn.Module, args: tuple, kwargs: dict) -> tuple[tuple, dict]:
            [inputs] = [*args, *kwargs.values()]
            zero = torch.zeros(inputs.shape[-1], device=inputs.device, requires_grad=True)
            return (inputs + taps.setdefault(layer, zero),), {}

        for layer in circuits_of(network).values():
            layer.register_forward_pre_hook(tap, with_kwargs=True)
        logits = network(rows)
        if not taps or not logits.requires_grad:
            return 0
        total = (logits * torch.randn_like(logits)).sum()
        sizes = torch.cat(torch.autograd.grad(total, list(taps.values()), materialize_grads=True)).abs()
        return int((sizes > 1e-5 * sizes.max()).sum())

    with all_seeded(0, "probe"), torch.enable_grad():
        return reached(HYBRID) - reached("no_entanglers")


def _row_orders(hybrid: Classifier, rows: Tensor) -> dict[str, RowOrder]:
    """Swap a case for another, and see which of each circuit's rows change."""
    some = rows[:5]
    swaps = {case: torch.where(some == some[case], rows[-1], some) for case in (0, 1, 3)}
    afterwards = {case: observe(hybrid, others) for case, others in swaps.items()}
    orders = {}
    for name, before in observe(hybrid, some).items():
        count = len(before.rows)
        each, left_over = divmod(count, len(some))
        if left_over or any(len(after[name].rows) != count for after in afterwards.values()):
            continue
        # A model that takes one case at a time has one case in each pass, so either order would do.
        for order in (RowOrder(each, True), RowOrder(each, False)):
            owners = order.owners(0, count, len(some))
            if all(
                torch.allclose(before.rows[owners != case], after[name].rows[owners != case], atol=1e-5)
                for case, after in afterwards.items()
            ):
                orders[name] = order
                break
    return orders


def _facts(hybrid: Classifier, observed: dict[str, Observed], rows: Tensor) -> list[CircuitFacts]:
    network = copy_model(hybrid)
    for site in held_modules(network).values():
        if isinstance(site, Site):
            site.passed = ()  # so that the gradients reach the layer's own copies of the angles
    gradients = _gradients(network, rows)
    paths = {weight: path for path, weight in network.named_parameters()}
    return [
        _described(
            name,
            observed[name],
            [gradients.get(paths[weight], torch.zeros_like(weight)) for weight in circuit.parameters()],
        )
        for name, circuit in circuits_of(network).items()
        if name in observed
    ]


def _described(name: str, observed: Observed, gradients: list[Tensor]) -> CircuitFacts:
    layer = observed.circuit
    sizes = torch.cat([torch.zeros(1), *(gradient.flatten().abs().cpu() for gradient in gradients)])
    facts = CircuitFacts(repr(name), len(sizes) - 1, int((sizes[1:] <= 1e-5 * sizes.max()).sum()))
    if observed.is_opaque:
        return facts
    tape, wires = sample_tape(layer, observed.rows)
    gates = [gate for operation in tape.operations for gate in _opened(operation)]
    return replace(
        facts,
        qubits=len(wires),
        slow_because=None if layer.path == "fast" else layer.reason,
        drawing=qml.drawer.tape_text(tape.copy(operations=gates), wire_order=wires, show_matrices=False),
    )


def _opened(operation: qml.operation.Operator) -> list[qml.operation.Operator]:
    """Layer templates are drawn gate by gate."""
    if type(operation).__module__.startswith("pennylane.templates.layers"):
        return [gate for part in decompose(operation) for gate in _opened(part)]
    return [operation]


def _why_no_hardware(
    stress: str, hybrid: Classifier, observed: dict[str, Observed], rows: Tensor, facts: Any
) -> str | None:
    if stress == "noise" and max(circuit.qubits for circuit in facts) > MAX_NOISY_QUBITS:
        return f"noise is simulated for at most {MAX_NOISY_QUBITS} qubits"
    try:
        with torch.no_grad(), tolerating_dead_rows(hybrid):
            stressed(hybrid, stress, observed, 0).eval()(rows[:2])
    except ValueError as error:
        return str(error)[:1].lower() + str(error)[1:].rstrip(".")
    return None
