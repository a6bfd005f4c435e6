"""An audit in words and formatted numbers, shared by the terminal, the HTML report and LaTeX."""

from importlib import metadata
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from qfusion.auditing.arms import ARMS, BASELINES, DECIDING, HYBRID
from qfusion.auditing.design import VALIDATION_PARTS, Design
from qfusion.auditing.forecast import guessed_gain
from qfusion.auditing.judging import FRAGILE
from qfusion.auditing.probe import Probe
from qfusion.auditing.settings import Settings
from qfusion.auditing.stresses import STRESSES
from qfusion.data.splits import VALIDATION
from qfusion.report.tables import percent, points
from qfusion.stats import NO_VERDICT, Comparison, detectable_gain
from qfusion.text import printable

if TYPE_CHECKING:
    from qfusion.auditing.result import Audit

_MEANINGS = {
    HYBRID: "the model as it was given",
    "classical_replacement": "a bounded nonlinear layer of similar size in each circuit's place",
    "no_entanglers": "the circuit without the ansatz's entangling gates",
    "frozen": "the circuit with its angles left at their initial values",
    "sine_cosine": "one bounded layer on the sines and cosines of the circuit's inputs",
    "constant": "a constant in the circuit's place, since the data has another path to the output",
    "linear": "a linear map in the circuit's place (at first the identity, if the widths match), since the "
    "circuit is the only path to the output",
    "squashed": "a linear map squashed into the circuit's range, since the circuit is the only path to the "
    "output and the model relies on that range",
}


class Row(NamedTuple):
    name: str
    title: str
    score: str
    gain: str
    interval: str
    p: str
    verdict: str


def title(name: str) -> str:
    return {HYBRID: "Hybrid", **ARMS, **BASELINES, **STRESSES}.get(name, printable(name))


def meaning(name: str, probe: Probe) -> str:
    return _MEANINGS.get(probe.gap if name == "no_circuit" else name, "" if name in BASELINES else "yours")


def score(value: float, like: Comparison) -> str:
    return str(percent(value)) if like.in_percent else f"{value:.3f}"


def rows(audit: "Audit", *, stresses: bool = False) -> list[Row]:
    """The hybrid against each trained arm, or against itself under each stress."""
    return [
        Row(
            name,
            title(name),
            score(result.score_b, result),
            _signed(result.difference, result),
            f"{_signed(result.low, result)} to {_signed(result.high, result)}",
            "< 0.001" if result.p_value < 0.001 else f"{result.p_value:.3f}",
            "confounded" if name == "no_entanglers" and audit.probe.confounded else result.verdict,
        )
        for name, result in audit.comparisons.items()
        if (name in STRESSES) == stresses
    ]


def plan(design: Design, settings: Settings, probe: Probe, rehearsal: Comparison) -> list[str]:
    """What is printed before any training."""
    lines = [f"Data: {design.sample.describe()}."]
    for circuit in probe.circuits:
        path = f"PennyLane, because {circuit.slow_because}" if circuit.slow_because else "the fast path"
        lines.append(f"Circuit {circuit.name}: {circuit.qubits} qubits, {circuit.angles} angles, on {path}.")
    lines.append(f"Output: read as {probe.reading}.")
    lines.append(f"Plan: {_scheme(design, settings)}, scored by {rehearsal.metric}.")
    if rehearsal.reason:
        return [*lines, f"There will be no verdict: {rehearsal.reason}."]
    positive = (
        design.sample.classes.index(settings.positive) if settings.positive in design.sample.classes else None
    )
    if gain := guessed_gain(design, settings.metric, positive, len(settings.seeds)):
        unit = rehearsal.metric if rehearsal.in_percent else "accuracy"
        lines.append(
            f"This much data can detect a gain of about {100 * gain:.1f} points of {unit}, if the models "
            "disagree on one case in ten."
        )
    return lines


def headline(audit: "Audit") -> str:
    deciding = {"its classical replacement": DECIDING[0], "the model with no circuit": DECIDING[1]}
    results = {words: audit.comparisons[name] for words, name in deciding.items()}
    words, result = next((w, r) for w, r in results.items() if r.verdict == audit.verdict)
    if audit.verdict == NO_VERDICT:
        return f"There is no verdict, because {str(result.reason).replace('this control', words)}."
    if audit.verdict == "better":
        least = min(results.values(), key=lambda r: r.difference)
        return (
            "The circuit helps. The hybrid beats both its classical replacement and the model with no "
            f"circuit; the smaller gain is {_amount(least.difference, least)} of {least.metric}. This is no "
            "claim of a quantum advantage: other classical models may do as well."
        )
    if audit.verdict == "worse":
        loss = _amount(-result.difference, result)
        return f"The circuit hurts. The hybrid trails {words} by {loss} of {result.metric}."
    if audit.verdict == "equivalent":
        return (
            f"The circuit adds nothing that matters. The hybrid and {words} are within "
            f"{_amount(result.margin, result)} of {result.metric} of each other."
        )
    words, tightest = min(results.items(), key=lambda pair: pair[1].high)
    return (
        "This data does not show that the circuit helps, and can't rule it out. "
        f"Any gain over {words} is below {_amount(tightest.high, tightest, up=True)} of {tightest.metric}."
    )


def notes(audit: "Audit") -> list[str]:
    """Everything that qualifies the table."""
    found = [*_on_logistic(audit), *audit.design.sample.notes, *audit.probe.notes]
    for name, arm in audit.arms.items():
        if arm.not_learnt:
            found.append(f"{title(name)} did not learn: {arm.not_learnt}.")
        elif arm.failed_fits:
            found.append(f"{title(name)} did not learn in {arm.failed_fits} of its fits.")
    for name, result in audit.comparisons.items():
        if result.reason in (FRAGILE, audit.probe.confounded or FRAGILE):
            found.append(f"{title(name)} has no verdict, because {result.reason}.")
    for circuit in audit.probe.circuits:
        if circuit.idle_angles:
            found.append(
                f"{circuit.idle_angles} of the {circuit.angles} angles in {circuit.name} get no gradient."
            )
    if short := [title(name) for name in (HYBRID, *DECIDING) if audit.arms[name].cut_short]:
        found.append(
            f"Still improving at the last epoch, so more epochs may change the result: {', '.join(short)}."
        )
    counts = zip(audit.design.sample.classes, np.bincount(audit.design.sample.y), strict=True)
    if rare := [f"{name} ({count})" for name, count in counts if count < 10]:
        found.append(f"Rare classes, whose scores are very uncertain: {', '.join(rare[:10])}.")
    found += [f"Not run: {title(name)}; {reason}." for name, reason in audit.skipped.items()]
    cautions = dict.fromkeys(note for name in DECIDING for note in audit.comparisons[name].notes)
    return found + [f"{note[0].upper()}{note[1:]}." for note in cautions]


def outlook(audit: "Audit") -> list[tuple[int, int, str]]:
    """Seeds, test cases, and the gain that they would detect against both deciding controls."""
    results = [audit.comparisons[name] for name in DECIDING]
    spreads = [result.spread for result in results if result.spread and result.verdict != NO_VERDICT]
    if len(spreads) < len(results):
        return []
    seeds, cases = len(audit.settings.seeds), len(audit.design.tested)
    sizes = [(seeds, cases), (4 * seeds, cases), (seeds, 4 * cases), (4 * seeds, 4 * cases)]
    return [
        (s, n, _amount(max(detectable_gain(spread, seeds=s, cases=n) for spread in spreads), results[0]))
        for s, n in sizes
    ]


def methods(audit: "Audit") -> str:
    settings, design, first = audit.settings, audit.design, audit.comparisons[DECIDING[0]]
    controls = "; ".join(f"{title(n).lower()} ({meaning(n, audit.probe)})" for n in audit.arms if n in ARMS)
    is_given = design.sample.parts is not None and VALIDATION in design.sample.parts
    validation = (
        "the given validation set" if is_given else f"one in {VALIDATION_PARTS} of the training cases"
    )
    loss = f"{'class-weighted ' * (settings.balanced)}cross-entropy"
    training = (
        "Training used our own function, which saw no test case."
        if settings.train
        else f"Training used AdamW on {loss}, in batches of {settings.batch_size}, for up to "
        f"{settings.epochs} epochs, stopping after {settings.patience} with no fall in validation loss."
    )
    groups = "" if first.groups is None else f" in {first.groups:,} groups"
    rates = ", ".join(f"{rate:g}" for rate in settings.learning_rates)
    sentences = [
        f"We compared the hybrid model with matched controls, using {_scheme(design, settings)}, on "
        f"{len(design.tested):,} held-out cases{groups}.",
        f"We used qfusion {metadata.version('qfusion')}.",
        audit.reference and f"The hybrid was qfusion's reference model. {audit.reference}",
        f"The controls were: {controls}.",
        "All shared their splits, random seeds and the initial weights of common parts.",
        settings.preprocess is not None and "Preprocessing was fitted on the training cases of each split.",
        training,
        f"Each network chose its learning rate from {rates} on {validation}.",
        f"The 95% intervals for the gain in {first.metric} generalise over {first.generalises_over}, and the "
        f"equivalence margin was {_amount(first.margin, first)}.",
        "The verdict is the lower of those against the classical replacement and no circuit. The p-values "
        "and verdicts of the other trained models are Holm-corrected as one family.",
    ]
    return " ".join(sentence for sentence in sentences if sentence)


def _on_logistic(audit: "Audit") -> list[str]:
    result = audit.comparisons.get("logistic")
    if result is None or audit.arms["logistic"].not_learnt or result.verdict == "better":
        return []
    scores = f"{score(result.score_b, result)} against {score(result.score_a, result)}"
    if result.verdict == "worse":
        return [f"Logistic regression beats the hybrid: {scores}."]
    if result.difference <= result.margin:
        return [f"Logistic regression matches the hybrid: {scores}."]
    return [f"The hybrid is not shown to beat logistic regression, which scores {scores}."]


def _scheme(design: Design, settings: Settings) -> str:
    scheme = "a fixed test set" if design.name == "fixed" else f"{design.folds}-fold cross-validation"
    return f"{scheme} with {len(settings.seeds)} seed{'s' * (len(settings.seeds) > 1)}"


def _signed(value: float, like: Comparison) -> str:
    return str(points(value)) if like.in_percent else f"{value:+z.3f}".replace("-", "−")


def _amount(value: float, like: Comparison, *, up: bool = False) -> str:
    """With `up`, a bound is rounded so that it stays true."""
    value = np.ceil(value * 1000) / 1000 if up else value
    return f"{points(value, signed=False)} points" if like.in_percent else f"{value:.3f}"
