"""What `audit` returns."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from qfusion.auditing import rendering, wording
from qfusion.auditing.arms import DECIDING
from qfusion.auditing.design import Design
from qfusion.auditing.folder import RESULTS
from qfusion.auditing.judging import ArmResult
from qfusion.auditing.probe import Probe
from qfusion.auditing.settings import Settings
from qfusion.runs.files import write_atomically
from qfusion.stats import Comparison, headline
from qfusion.text import printable

_COMPARISON_FIELDS = (
    "verdict",
    "difference",
    "low",
    "high",
    "p_value",
    "score_a",
    "score_b",
    "reason",
    "notes",
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Audit:
    """`verdict` is the headline, and `comparisons` holds the hybrid against each control, by name."""

    comparisons: dict[str, Comparison]
    skipped: dict[str, str]  # the reason, for each control that does not apply
    leaks: tuple[str, ...]
    arms: dict[str, ArmResult]
    probe: Probe
    design: Design
    settings: Settings
    folds: np.ndarray  # (seeds, test cases)
    reference: str | None  # a description of the model, if it is ours

    @property
    def verdict(self) -> str:
        return headline(*(self.comparisons[name] for name in DECIDING))

    @property
    def headline(self) -> str:
        return wording.headline(self)

    def predictions(self) -> pd.DataFrame:
        """Every held-out prediction, in the columns that `qfusion compare` reads."""
        sample, tested, seeds = self.design.sample, self.design.tested, self.settings.seeds
        classes = np.array([_inert(name) for name in sample.classes])
        shared = {
            "seed": np.repeat(seeds, len(tested)),
            "fold": self.folds.ravel(),
            "case": np.tile([_inert(case) for case in sample.ids[tested]], len(seeds)),
            "label": np.tile(classes[sample.y[tested]], len(seeds)),
        }
        if sample.parts is not None:
            del shared["fold"]
        if (groups := self.design.tested_groups) is not None:
            shared["group"] = np.tile(groups, len(seeds))
        frames = []
        for name, arm in self.arms.items():
            chances = arm.probabilities.reshape(-1, len(classes))
            columns = {f"p_{label}": column for label, column in zip(classes, chances.T, strict=True)}
            called = classes[chances.argmax(axis=1)]
            frames.append(pd.DataFrame({"model": _inert(name), **shared, "prediction": called, **columns}))
        return pd.concat(frames, ignore_index=True)

    def as_dict(self) -> dict[str, Any]:
        sample, first = self.design.sample, self.comparisons[DECIDING[0]]
        return {
            "verdict": self.verdict,
            "headline": self.headline,
            "model": "qfusion's reference hybrid" if self.reference else "yours",
            "metric": self.settings.metric,
            "margin": float(self.settings.margin),
            "score": first.score_a,
            "design": first.design,
            "seeds": [int(seed) for seed in self.settings.seeds],
            "cases": first.cases,
            "groups": first.groups,
            "classes": sample.classes,
            "comparisons": {
                name: {field: getattr(result, field) for field in _COMPARISON_FIELDS}
                for name, result in self.comparisons.items()
            },
            "weights": self.probe.sizes,
            "skipped": self.skipped,
            "notes": wording.notes(self),
            "leakage": self.leaks,
            "columns": [column._asdict() for column in sample.columns],
        }

    def to_html(self) -> str:
        """The whole report, as one page that needs no other file."""
        return rendering.as_html(self, "report")

    def to_latex(self) -> str:
        return rendering.as_latex(self)

    def save(self, folder: str | Path) -> None:
        """Write report.html, predictions.csv, result.json and table.tex."""
        texts = (
            self.to_html(),
            self.predictions().to_csv(index=False, lineterminator="\n"),
            json.dumps(self.as_dict(), indent=2),
            self.to_latex(),
        )
        for name, text in zip(RESULTS, texts, strict=True):
            write_atomically(Path(folder).expanduser() / name, text.encode())

    def __repr__(self) -> str:
        return rendering.as_text(self)

    def _repr_html_(self) -> str:
        return rendering.as_html(self, "summary")


def _inert(value: object) -> str:
    """Text that a spreadsheet will not run as a formula. Plain numbers such as -1 stay as they are."""
    text = printable(value)
    is_number = text[1:].replace(".", "", 1).isdecimal()
    return (
        f"'{text}"
        if text.lstrip().startswith(("=", "+", "-", "@")) and not (is_number and text[0] in "+-")
        else text
    )
