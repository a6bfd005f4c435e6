"""An audit in words, and as terminal text, HTML and LaTeX. Each format escapes users' names."""

import base64
import io
import shutil
import warnings
from collections.abc import Callable, Iterable
from importlib import metadata
from typing import Any, NamedTuple

import jinja2
import matplotlib as mpl
import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from rich import box
from rich.console import Console
from rich.table import Table
from tabulate import tabulate

from qfusion.auditing.checks import CHECKED_CASES
from qfusion.auditing.design import VALIDATION_PARTS, Design, leaks_unchecked
from qfusion.auditing.estimators import COMPARES_MODELS, EstimatorProbe
from qfusion.auditing.judging import Findings, PositiveControl, why_not_learnt
from qfusion.auditing.kernel_svms import kernel_notes
from qfusion.auditing.names import ARMS, BASELINES, ESTIMATOR_ARMS, FROZEN, HYBRID, PLANTED, RIVALS, STRESSES
from qfusion.auditing.probe import Probe
from qfusion.auditing.settings import Settings
from qfusion.data.splits import VALIDATION
from qfusion.report.forest import draw_forest
from qfusion.report.style import COLOURS
from qfusion.stats import METRICS, NO_VERDICT, Comparison, detectable_gain, format_number, guess_spread
from qfusion.text import printable

_ADDS_NOTHING = "The circuit adds nothing that matters to this model."
_CLASSICAL = "The ansatz has no entangling gates, so the circuit is a classical function of what it is given."
_TITLES = {HYBRID: "Hybrid", PLANTED: "Planted branch", **ARMS, **ESTIMATOR_ARMS, **BASELINES, **STRESSES}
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
    scores: list[str]  # the deciding metric and, unless that is it, the AUC
    gain: str
    interval: str
    p: str
    verdict: str


def title(name: str) -> str:
    return _TITLES.get(name, printable(name))


def meaning(name: str, probe: Probe) -> str:
    if isinstance(probe, EstimatorProbe):
        return probe.meanings[name]
    return _MEANINGS.get(probe.no_circuit if name == "no_circuit" else name, "yours")


def score(value: float, like: Comparison) -> str:
    return f"{value:.1%}" if like.in_percent else f"{value:.3f}"


def auc(audit: Findings, name: str) -> str:
    value = audit.arms[name].auc
    return "" if np.isnan(value) else f"{value:.3f}"


def adds_auc(audit: Findings) -> bool:
    """Whether the AUC is shown beside the deciding metric."""
    return audit.settings.metric != "auc"


def _beside_auc(audit: Findings, metric_cell: str, auc_cell: str) -> list[str]:
    return [metric_cell, auc_cell] if adds_auc(audit) else [metric_cell]


def own_scores(audit: Findings) -> str:
    first = audit.comparisons[audit.primary[0]]
    also = f" and its AUC {auc(audit, HYBRID)}" if adds_auc(audit) and auc(audit, HYBRID) else ""
    return f"The hybrid's {first.metric} is {score(first.score_a, first)}{also}."


def rows(audit: Findings, *, stresses: bool = False) -> list[Row]:
    """The hybrid against each trained arm, or against itself under each stress."""
    return [
        Row(
            name,
            title(name),
            _beside_auc(audit, score(result.score_b, result), auc(audit, name)),
            _signed(result.difference, result),
            _interval(result),
            "< 0.001" if result.p_value < 0.001 else f"{result.p_value:.3f}",
            "confounded" if result.reason and result.reason == audit.probe.confounded else result.verdict,
        )
        for name, result in audit.comparisons.items()
        if (name in STRESSES) == stresses and name != PLANTED
    ]


def plan(design: Design, settings: Settings, probe: Probe, rehearsal: Comparison) -> list[str]:
    """What is printed before any training."""
    lines = [f"Data: {design.sample.describe()}."]
    for circuit in probe.circuits:
        if circuit.qubits is None:
            lines.append(f"Circuit {circuit.name}: {circuit.angles} weights, run by its own library.")
            continue
        path = f"PennyLane, because {circuit.slow_because}" if circuit.slow_because else "the fast path"
        lines.append(f"Circuit {circuit.name}: {circuit.qubits} qubits, {circuit.angles} angles, on {path}.")
    lines.append(probe.wait if isinstance(probe, EstimatorProbe) else f"Output: read as {probe.reading}.")
    lines.append(f"Plan: {_scheme(design, settings)}, scored by {rehearsal.metric}.")
    if reason := probe.unfair or rehearsal.reason:
        return [*lines, f"There will be no verdict: {reason}."]
    classes = design.sample.classes
    positive = classes.index(settings.positive) if settings.positive in classes else None
    if gain := _guessed_gain(design, settings.metric, positive, len(settings.seeds)):
        unit = rehearsal.metric if rehearsal.in_percent else "accuracy"
        lines.append(
            f"This much data can detect a gain of about {100 * gain:.1f} points of {unit}, if the models "
            "disagree on one case in ten."
        )
    return lines


def _guessed_gain(design: Design, metric: str, positive: int | None, seeds: int) -> float | None:
    """The gain found four times in five, if the two models disagree on a typical share of cases."""
    labels, units = design.sample.y[design.tested], design.units[design.tested]
    strata = {
        "all": [labels >= 0],
        "each": [labels == label for label in np.unique(labels)],
        "positive": [labels == positive],
        "negative": [labels != positive],
    }[METRICS[metric].reads]
    # A mean over classes is as uncertain as this many cases. A group counts once, to be safe.
    cases = int(len(strata) ** 2 / sum(1 / len(np.unique(units[stratum])) for stratum in strata))
    if seeds < 2 or cases < 2:
        return None
    return min(detectable_gain(guess_spread(design=design.name), seeds=seeds, cases=cases), 1.0)


def headline(audit: Findings) -> str:
    """The verdict in words and then, unless the circuit helps, whether one could have."""
    if audit.is_whole:
        return f"{_verdict_in_words(audit)} {COMPARES_MODELS}"
    if audit.planted is None or audit.verdict in ("better", NO_VERDICT):
        return _verdict_in_words(audit)
    return f"{_verdict_in_words(audit)} {positive_control(audit.planted)}"


def _verdict_in_words(audit: Findings) -> str:
    results = {_rival(name): audit.comparisons[name] for name in audit.deciding}
    lowest = [(words, result) for words, result in results.items() if result.verdict == audit.verdict]
    if audit.is_whole and audit.verdict != NO_VERDICT:
        words, result = min(lowest, key=lambda pair: pair[1].difference)
        return (
            f"The lowest verdict is against {words}, over which the model gains "
            f"{_amount(result.difference, result)} of {result.metric} ({_interval(result)})."
        )
    if audit.verdict == "better":
        least = min(results.values(), key=lambda r: r.difference)
        return (
            f"The circuit helps. The hybrid beats {_joined(results)}; the smallest gain is "
            f"{_amount(least.difference, least)} of {least.metric}. This is no claim of a quantum advantage: "
            "other classical models may do as well."
        )
    if not lowest and audit.probe.is_classical:
        beaten = f"The hybrid does beat {_joined(results)}, but owes that to no entanglement."
        return f"{_classical(audit)} {beaten}"
    if not lowest:
        return (
            f"There is no verdict yet. The hybrid beats {_joined(results)}, but must also beat its own "
            "circuit without entanglers, and the audit can't see its gates to remove those. Pass twin=, a "
            "function that builds your model without them."
        )
    words, result = lowest[0]
    if audit.verdict == NO_VERDICT:
        return f"There is no verdict, because {result.reason}."
    if audit.verdict == "worse":
        loss = _amount(-result.difference, result)
        return f"The circuit hurts. The hybrid trails {words} by {loss} of {result.metric}."
    if audit.verdict == "equivalent":
        beaten = _joined([w for w, r in results.items() if r.verdict == "better"])
        beaten = beaten and f", though it beats {beaten}"
        opening = "The circuit adds nothing that a classical layer can't." if beaten else _ADDS_NOTHING
        return (
            f"{opening} The hybrid is within {_amount(result.margin, result)} of {result.metric} of "
            f"{words}{beaten}."
        )
    closest, tightest = min(results.items(), key=lambda pair: pair[1].high)
    bound = f"Any gain over {closest} is below {_amount(tightest.high, tightest, up=True)} of {result.metric}"
    if tightest.verdict == "equivalent":
        unit = " points" if result.in_percent else ""
        return (
            f"This data does not show that the circuit helps. {bound}, but against {words} the interval runs "
            f"from {_interval(result)}{unit}."
        )
    return f"This data does not show that the circuit helps, and can't rule it out. {bound}."


def _rival(name: str) -> str:
    return RIVALS.get(name, f"“{title(name)}”")


def _classical(audit: Findings) -> str:
    same_kernel = "No entangling gate changes the kernel, so it is a classical function of what it is given."
    return same_kernel if audit.tuning else _CLASSICAL


def _joined(phrases: Iterable[str]) -> str:
    *others, last = list(phrases) or [""]
    return f"{', '.join(others)} and {last}" if others else last


def checks(audit: Findings) -> dict[str, bool]:
    """What the audit checked of itself. One that fails withholds the verdicts that it bears on."""
    probe, arms = audit.probe, audit.arms
    found: dict[str, bool] = {}
    if isinstance(probe, EstimatorProbe):
        return found
    if probe.angles or any(circuit.qubits for circuit in probe.circuits):
        retrained = sum(fit.took_plain_way for fit in arms[HYBRID].fits)
        statement = (
            "Before and after training, in both modes, the hybrid gave the outputs and gradients of the "
            f"model on its own device, on {CHECKED_CASES} cases."
        )
        if not probe.blueprints[HYBRID].fast or not any(circuit.qubits for circuit in probe.circuits):
            statement = "The hybrid was the model itself on its own device, with no simulator of ours."
        elif retrained:
            statement += f" In {retrained} of the splits it had to be trained again on that device to do so."
        found[statement] = True
    found["No real circuit ran in a control that replaces it."] = True  # or the audit would have stopped
    found["Every layer that learns in a control gets a gradient in the hybrid."] = probe.unfair is None
    found["The layers that stand in for the circuit were trained whenever the model was."] = not any(
        arm.unfair for name, arm in arms.items() if name != FROZEN
    )
    if FROZEN in arms:
        found["The frozen angles did not move."] = arms[FROZEN].unfair is None
    return found


def positive_control(planted: PositiveControl) -> str:
    """Could a circuit have helped?"""
    gain, possible = planted.gain, planted.possible
    if planted.finding == NO_VERDICT:
        return f"The planted branch has no verdict, because {gain.reason}."
    unit = " points" if gain.in_percent else ""
    measured = (
        f"a branch that tells the label of {planted.share:.0%} of the cases gains "
        f"{_signed(gain.difference, gain)}{unit} ({_interval(gain)}) over no circuit"
    )
    if planted.finding == "hears":
        shown = "" if gain.verdict == "better" else "the circuit itself beats no circuit, and "
        return f"The model can use a branch in the circuit's place: {shown}{measured}."
    measured += f", where {_signed(possible.difference, possible)} was possible"
    if planted.finding == "deaf":
        return (
            "A null result here says nothing about circuits, because the model makes little or no use of "
            "any branch in "
            f"that place, at the spread of the circuit's readouts (SD {planted.spread:.2g}): {measured}."
        )
    return f"There are too few cases, or too few errors, to tell whether any branch could help: {measured}."


def notes(audit: Findings) -> list[str]:
    """Everything that qualifies the table."""
    found = [*_on_logistic(audit), *audit.design.sample.notes, *audit.probe.notes]
    if audit.probe.is_classical and _classical(audit) not in _verdict_in_words(audit):
        found.append(_classical(audit))
    if audit.tuning:
        found += kernel_notes(audit.tuning)
    if audit.probe.confounded and "no_entanglers" in audit.deciding:
        found.append(f"The twin without entanglers is easy to beat, because {audit.probe.confounded}.")
    for name, arm in audit.arms.items():
        if arm.not_learnt and name != PLANTED:
            found.append(f"{title(name)} did not learn: {arm.not_learnt}.")
        elif arm.failed_fits and name not in (PLANTED, *STRESSES):
            first = next(filter(None, map(why_not_learnt, arm.fits)))
            found.append(f"{title(name)} did not learn in {arm.failed_fits} of its fits: {first}.")
    if len(audit.settings.seeds) > 1 and not audit.arms[HYBRID].not_learnt:
        for name, result in audit.comparisons.items():
            is_told_above = audit.arms[name].not_learnt or f"{result.reason}" in _verdict_in_words(audit)
            if result.verdict == NO_VERDICT and name != PLANTED and not is_told_above:
                found.append(f"{title(name)} has no verdict, because {result.reason}.")
    for circuit in audit.probe.circuits:
        if circuit.idle_angles:
            found.append(
                f"{circuit.idle_angles} of the {circuit.angles} angles in {circuit.name} get no gradient."
            )
    if short := [title(name) for name in (HYBRID, *audit.primary) if audit.arms[name].cut_short]:
        found.append(
            f"Still improving at the last epoch, so more epochs may change the result: {', '.join(short)}."
        )
    counts = zip(audit.design.sample.classes, np.bincount(audit.design.sample.y), strict=True)
    if rare := [f"{name} ({count})" for name, count in counts if count < 10]:
        found.append(f"Rare classes, whose scores are very uncertain: {', '.join(rare[:10])}.")
    found += [f"Not run: {title(name)}; {reason}." for name, reason in audit.skipped.items()]
    cautions = dict.fromkeys(note for name in audit.primary for note in audit.comparisons[name].notes)
    return found + [f"{note[0].upper()}{note[1:]}." for note in cautions]


def outlook(audit: Findings) -> list[tuple[int, int, str]]:
    """Seeds, test cases, and the gain that they would detect against both deciding controls."""
    results = [audit.comparisons[name] for name in audit.primary]
    spreads = [result.spread for result in results if result.spread and result.verdict != NO_VERDICT]
    if len(spreads) < len(results):
        return []
    seeds, cases = len(audit.settings.seeds), len(audit.design.tested)
    sizes = [(seeds, cases), (4 * seeds, cases), (seeds, 4 * cases), (4 * seeds, 4 * cases)]
    return [
        (s, n, _amount(max(detectable_gain(spread, seeds=s, cases=n) for spread in spreads), results[0]))
        for s, n in sizes
    ]


def methods(audit: Findings) -> str:
    settings, design, first = audit.settings, audit.design, audit.comparisons[audit.primary[0]]
    controls = "; ".join(f"{title(n).lower()} ({meaning(n, audit.probe)})" for n in audit.arms if n in ARMS)
    is_given = design.sample.parts is not None and VALIDATION in design.sample.parts
    validation = (
        "the given validation set" if is_given else f"one in {VALIDATION_PARTS} of the training cases"
    )
    loss = "class-weighted cross-entropy" if settings.balanced else "cross-entropy"
    training = (
        "Training used our own function, which saw no test case."
        if settings.train
        else f"Training used AdamW on {loss}, in batches of {settings.batch_size}, for up to "
        f"{settings.epochs} epochs, stopping after {settings.patience} with no fall in validation loss."
    )
    groups = "" if first.groups is None else f" in {first.groups:,} groups"
    rates = ", ".join(f"{rate:g}" for rate in settings.learning_rates)
    own_sentences = [
        f"The controls were: {controls}.",
        "Each control worked at the scale of the circuit's gates and readouts.",
        audit.planted
        and f"As a positive control, a branch in the circuit's place told the label of "
        f"{audit.planted.share:.0%} of the cases, at the spread of the trained circuit's readouts.",
        "All shared their splits, random seeds and the initial weights of common parts.",
        training,
        f"Each network chose its learning rate from {rates} on {validation}.",
    ]
    if isinstance(probe := audit.probe, EstimatorProbe):
        models = "; ".join(f"{title(name).lower()} ({probe.meanings[name]})" for name in probe.arms)
        own_sentences = [f"The models were: {models}.", probe.method.format(validation=validation)]
    rivals = "classical models" if audit.is_whole else "matched controls"
    sentences = [
        f"We compared the hybrid model with {rivals}, using {_scheme(design, settings)}, on "
        f"{len(design.tested):,} held-out cases{groups}.",
        f"We used qfusion {metadata.version('qfusion')}.",
        audit.reference and f"The hybrid was qfusion's reference model. {audit.reference}",
        settings.preprocess is not None and "Preprocessing was fitted on the training cases of each split.",
        *own_sentences,
        f"The 95% intervals for the gain in {first.metric} generalise over {first.generalises_over}, and the "
        f"equivalence margin was {_amount(first.margin, first)}.",
        f"The verdict is the lowest of those against {_joined(map(_rival, audit.deciding))}.",
        len(audit.comparisons) > len(audit.deciding)
        and "The p-values and verdicts of the other trained models are Holm-corrected as one family.",
    ]
    return " ".join(sentence for sentence in sentences if sentence)


def _on_logistic(audit: Findings) -> list[str]:
    result = audit.comparisons.get("logistic")
    if result is None or audit.arms["logistic"].not_learnt or result.verdict == "better":
        return []
    scores = f"{score(result.score_b, result)} against {score(result.score_a, result)}"
    if result.verdict == "worse":
        return [f"Logistic regression beats the hybrid: {scores}."]
    if result.difference < -result.margin:
        return [f"Logistic regression scores higher than the hybrid: {scores}."]
    if result.difference <= result.margin:
        return [f"Logistic regression scores about the same as the hybrid: {scores}."]
    return [f"The hybrid is not shown to beat logistic regression, which scores {scores}."]


def _scheme(design: Design, settings: Settings) -> str:
    scheme = "a fixed test set" if design.name == "fixed" else f"{design.folds}-fold cross-validation"
    return f"{scheme} with {len(settings.seeds)} {'seed' if len(settings.seeds) == 1 else 'seeds'}"


def _signed(value: float, like: Comparison) -> str:
    scale, decimals = (100, 1) if like.in_percent else (1, 3)
    return format_number(scale * value, decimals, signed=True)


def _interval(result: Comparison) -> str:
    return f"{_signed(result.low, result)} to {_signed(result.high, result)}"


def _amount(value: float, like: Comparison, *, up: bool = False) -> str:
    """With `up`, a bound is rounded so that it stays true."""
    value = np.ceil(value * 1000) / 1000 if up else value
    return f"{format_number(100 * value, 1)} points" if like.in_percent else format_number(value, 3)


OURS = "The model is qfusion's reference hybrid, not yours. Another hybrid could do better or worse."

_COLOUR_KEY = {"twin": "decides the verdict", "control": "explains it", "baseline": "a plain baseline"}
# tabulate escapes the other special marks. A row that starts with [ or * would be read as an option of \\.
_LATEX = str.maketrans({"[": "{[}", "]": "{]}", "*": "{*}", "|": r"\textbar{}", "−": "$-$"})
_FIGURE_STYLE: Any = {
    "font.size": 11,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "qfusion",
    "text.parse_math": False,
    "text.usetex": False,
}
_PAGES = jinja2.Environment(
    loader=jinja2.PackageLoader("qfusion.auditing"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def as_text(audit: Findings) -> str:
    text, first = io.StringIO(), audit.comparisons[audit.primary[0]]
    width = min(max(shutil.get_terminal_size().columns, 80), 100)
    console = Console(
        file=text, width=width, markup=False, emoji=False, color_system=None, force_jupyter=False
    )
    console.print(f"Verdict: {audit.verdict}\n{headline(audit)}")
    if audit.reference:
        console.print(OURS)
    console.print(f"\n{own_scores(audit)} Against:")
    table = Table("", box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading in (*_beside_auc(audit, "Score", "AUC"), "Gain", "95% interval"):
        table.add_column(heading, justify="right", no_wrap=True)
    table.add_column("Verdict", no_wrap=True)
    for row in [*rows(audit), *rows(audit, stresses=True)]:
        name = f"{row.title} *" if row.name in audit.deciding else row.title
        table.add_row(name, *row.scores, row.gain, row.interval, row.verdict)
    console.print(table)
    unit = " Gains are in points." if first.in_percent else ""
    console.print(f"* decides the verdict. Other models' verdicts are Holm-corrected.{unit}\n")
    bullets = Table.grid(padding=(0, 1))
    for note in [*notes(audit), *audit.leaks]:
        bullets.add_row("-", note)
    console.print(bullets)
    return "\n".join(line.rstrip() for line in text.getvalue().rstrip().splitlines())


def as_html(audit: Findings, page: str) -> str:
    return _PAGES.get_template(f"{page}.html").render(
        audit=audit,
        sample=audit.design.sample,
        first=audit.comparisons[audit.primary[0]],
        deciding=audit.deciding,
        adds_auc=adds_auc(audit),
        tuning=audit.tuning,
        title=title,
        meaning=meaning,
        rows=rows,
        notes=notes,
        own_scores=own_scores,
        outlook=outlook,
        methods=methods,
        positive_control=positive_control,
        ours=OURS,
        forest=_as_image(_draw_forest, audit),
        curves=_as_image(_draw_curves, audit) if page == "report" and _has_curves(audit) else None,
        unchecked=leaks_unchecked(audit.design),
    )


def as_latex(audit: Findings) -> str:
    first = audit.comparisons[audit.primary[0]]
    gain = "Gain (points)" if first.in_percent else "Gain"
    scores = _beside_auc(audit, first.metric[0].upper() + first.metric[1:], "AUC")
    numbers = [*scores, gain, "95% interval", "p"]
    hybrid = [title(HYBRID), *_beside_auc(audit, score(first.score_a, first), auc(audit, HYBRID)), *[""] * 4]
    others = [[row.title, *row.scores, row.gain, row.interval, row.p, row.verdict] for row in rows(audit)]
    table = tabulate(
        [hybrid, *others],
        ["Model", *numbers, "Verdict"],
        tablefmt="latex_booktabs",
        disable_numparse=True,
        colalign=["left", *["right"] * len(numbers), "left"],
    )
    return f"% needs \\usepackage{{booktabs}}\n{table.translate(_LATEX)}\n"


def _as_image(draw: Callable[[Figure, Findings], None], audit: Findings) -> str:
    """An SVG image as a data address."""
    image = io.BytesIO()
    with mpl.rc_context(_FIGURE_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser's fonts draw the text
        figure = Figure(layout="constrained", facecolor="white")
        draw(figure, audit)
        figure.savefig(image, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()


def _draw_forest(figure: Figure, audit: Findings) -> None:
    results: dict[str, Comparison] = {}
    kinds = {}
    for row in rows(audit):
        label = row.title[:30]
        if label in results:  # shortened names must still differ
            label = f"{row.title[:26]} ({len(results)})"
        results[label] = audit.comparisons[row.name]
        kind = "control" if row.name in ARMS | ESTIMATOR_ARMS else "baseline"
        kinds[label] = "twin" if row.name in audit.deciding else kind
    draw_forest(figure, results, {label: COLOURS[kind] for label, kind in kinds.items()})
    shown = [kind for kind in _COLOUR_KEY if kind in kinds.values()]
    marks = [Line2D([], [], color=COLOURS[kind], marker="o", label=_COLOUR_KEY[kind]) for kind in shown]
    figure.legend(handles=marks, loc="outside lower center", ncols=len(marks))
    figure.set_figheight(figure.get_figheight() + 0.35)


def _has_curves(audit: Findings) -> bool:
    return any(fit.losses for name in (HYBRID, *audit.primary) for fit in audit.arms[name].fits)


def _draw_curves(figure: Figure, audit: Findings) -> None:
    figure.set_size_inches(6.8, 2.9)
    axes = figure.subplots(1, 3, sharex=True, sharey=True)
    colours = {"training": "0.65", "validation": COLOURS["hybrid"]}
    for axis, name in zip(axes, (HYBRID, *audit.primary), strict=True):
        for column, colour in enumerate(colours.values()):
            curves = [
                [(n, pair[column]) for n, pair in enumerate(f.losses, 1)] for f in audit.arms[name].fits
            ]
            axis.add_collection(LineCollection([c for c in curves if c], colors=colour, linewidths=0.7))
        axis.set_title(title(name), size="medium")
        axis.set_xlabel("epoch")
        axis.locator_params(nbins=4)
        axis.locator_params(axis="x", integer=True)
    axes[0].autoscale()
    axes[0].set(ylabel="cross-entropy", ylim=(0, None))
    marks = [Line2D([], [], color=colour, label=part) for part, colour in colours.items()]
    figure.legend(handles=marks, loc="outside upper center", ncols=2)
