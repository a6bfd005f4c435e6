"""The ledger's other half: each hybrid that the plan lists under `summary`, against its deciding controls."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from textwrap import fill

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from qfusion.report.arms import compare_arms, select_arm
from qfusion.report.claims import read_claims
from qfusion.report.style import VERDICT_STYLES, Text
from qfusion.runs import planned_records, read_plan
from qfusion.stats import Comparison, headline

_WIDEST = 8  # points; beyond it an interval is written out, so that it does not flatten the others


@dataclass(frozen=True)
class Hybrid:
    reference: str
    notebook: str
    setting: str
    replacement: Comparison
    no_circuit: Comparison
    constructed: bool  # Its target was built from the circuit.

    @property
    def verdict(self) -> str:
        return headline(self.replacement, self.no_circuit)


def judge_hybrids(study: Path | None = None, folder: Path | None = None) -> list[Hybrid]:
    """In the plan's order, from the records in `folder` (by default the book's)."""
    found = []
    for notebook, plan in read_plan(study).items():
        if "summary" not in plan:
            continue
        runs, claims = planned_records(notebook, folder, study=study), read_claims(notebook, study)
        for entry in plan["summary"]:
            settings, where = plan | entry, claims.get("where", {}) | entry.get("where", {})
            for model in entry["hybrids"]:
                deciding = settings["deciding"]
                controls = deciding[model] if isinstance(deciding, dict) else deciding
                hybrid, *others = (select_arm(runs, model=name, **where) for name in (model, *controls))
                replacement, no_circuit = (
                    compare_arms(hybrid, other, metric=settings["metric"], margin=settings["margin"])
                    for other in others
                )
                constructed = entry.get("constructed", False)
                found.append(
                    Hybrid(claims["reference"], notebook, entry["name"], replacement, no_circuit, constructed)
                )
    return found


def count_verdicts(hybrids: Sequence[Hybrid]) -> Text:
    """As in "3 equivalent, 1 inconclusive"."""
    return Text(
        ", ".join(f"{n} {verdict}" for verdict, n in Counter(h.verdict for h in hybrids).most_common())
    )


def draw_summary(figure: Figure, hybrids: Sequence[Hybrid]) -> None:
    """A row for each setting, with an interval for each of its hybrids against the classical replacement."""
    axis, top, ticks = figure.subplots(), 0.0, {}
    for reference, of_paper in groupby(hybrids, key=lambda each: each.reference):
        axis.axhline(top, color="0.6", linewidth=0.6)
        axis.text(-_WIDEST, top + 0.25, f" {reference.split(',')[0]}", va="top", weight="bold", size="small")
        top += 1.4
        for setting, group in groupby(of_paper, key=lambda each: each.setting):
            row = list(group)
            height, margin = max(1.7, 0.7 + 0.5 * len(row)), 100 * row[0].replacement.margin
            axis.fill_between([-margin, margin], top, top + height - 0.2, color="0.88", linewidth=0)
            ticks[middle := top + height / 2 - 0.1] = fill(setting, 30)
            for y, each in zip(middle + 0.5 * (np.arange(len(row)) - (len(row) - 1) / 2), row, strict=True):
                low, gain, high = _points(each)
                colour, marker = VERDICT_STYLES[each.verdict]
                axis.plot([low, high], [y, y], color=colour, linewidth=1.3)
                axis.plot(gain, y, marker, color=colour, markersize=4)
                if max(-low, high) > _WIDEST:
                    text = f"{gain:+.0f} ({low:+.0f} to {high:+.0f})".replace("-", "−")
                    axis.text(
                        _WIDEST,
                        y,
                        f"{text} →",
                        ha="right",
                        va="center" if abs(gain) > _WIDEST else "bottom",
                        color=colour,
                        size="small",
                    )
            top += height
    axis.axvline(0, color="black", linewidth=0.8)
    axis.set_yticks(list(ticks), list(ticks.values()), size="small")
    axis.tick_params(axis="y", length=0)
    axis.set(xlim=(-_WIDEST, _WIDEST), ylim=(top, 0), xlabel="gain on a classical replacement (points)")
    shown = {name: style for name, style in VERDICT_STYLES.items() if any(h.verdict == name for h in hybrids)}
    keys = [
        Line2D([], [], color=colour, marker=marker, label=name) for name, (colour, marker) in shown.items()
    ]
    figure.legend(handles=keys, loc="outside upper center", ncols=4, fontsize="small")
    figure.set_size_inches(5.4, 0.9 + 0.12 * top)


def summary_digest(hybrids: Sequence[Hybrid]) -> str:
    """Of all that the picture shows. A saved copy carries it, so that a stale one can be told."""
    rows = [(h.reference, h.setting, h.verdict, [f"{x:z.1f}" for x in _points(h)]) for h in hybrids]
    return hashlib.sha256(repr(rows).encode()).hexdigest()


def _points(hybrid: Hybrid) -> tuple[float, float, float]:
    return 100 * hybrid.replacement.low, 100 * hybrid.replacement.difference, 100 * hybrid.replacement.high
