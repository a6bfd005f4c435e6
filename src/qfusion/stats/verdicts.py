"""The result of a comparison, its verdict, and verdicts over several comparisons."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qfusion.stats.uncertainty import ALPHA, Spread, Uncertainty

Name = TypeVar("Name")

VERDICTS = ("worse", "equivalent", "inconclusive", "better")  # lowest first
NO_VERDICT = "no verdict"


@dataclass(frozen=True)
class Comparison:
    """Arm ``a`` against arm ``b``. A positive difference favours ``a``, for losses too."""

    difference: float
    low: float  # of the 95% interval
    high: float
    p_value: float  # two-sided, against no difference
    verdict: str  # one of VERDICTS, or NO_VERDICT with the cause in `reason`
    score_a: float  # mean over seeds
    score_b: float
    metric: str  # as it reads in a sentence
    in_percent: bool
    design: str
    generalises_over: str
    margin: float
    seeds: int
    cases: int | None  # distinct test cases; None for bare scores
    groups: int | None
    uncertainty: Uncertainty
    spread: Spread | None  # for planning a larger study; None for bare scores or one seed
    reason: str | None = None
    notes: tuple[str, ...] = ()

    def excludes(self, gain: float) -> bool:
        """Whether the interval rules out this difference, such as a published gain of 0.0237."""
        if not math.isfinite(gain):
            raise ValueError(f"gain must be a finite number, not {gain}.")
        return not self.low <= gain <= self.high

    def sentence(self, name_a: str = "a", name_b: str = "b") -> str:
        """The result as one sentence fit for a paper."""
        scale, percent, points = (100, "%", " points") if self.in_percent else (1, "", "")
        # Two significant digits of the interval's half-width.
        decimals = max(1, 1 - math.floor(math.log10(scale * (self.high - self.low) / 2)))

        def number(value: float, sign: str = "") -> str:
            return f"{scale * value:{sign}z.{decimals}f}".replace("-", "−")

        counts = [(self.seeds, "seed"), (self.cases, "case"), (self.groups, "group")]
        sizes = ", ".join(f"{n:,} {noun}{'s' * (n > 1)}" for n, noun in counts if n)
        p = "p < 0.001" if self.p_value < 0.001 else f"p = {self.p_value:.3f}"
        finding = {
            "better": f"{name_a} is better",
            "worse": f"{name_a} is worse",
            "equivalent": f"the two are equivalent within ±{scale * self.margin:g}{points}",
            "inconclusive": "the comparison is inconclusive",
            NO_VERDICT: f"there is no verdict, because {self.reason}",
        }[self.verdict]
        if self.verdict != NO_VERDICT and self.high > 0:
            whose = "its" if self.verdict == "better" else "any"
            bound = max(self.high, 10**-decimals / scale)  # never "below 0.0"
            finding += f", and {whose} gain is below {number(bound)}{points}"
        interval = f"95% interval {number(self.low, '+')} to {number(self.high, '+')}"
        return (
            f"In {self.metric}, {name_a} scored {number(self.score_a)}{percent} and {name_b} "
            f"{number(self.score_b)}{percent}, a gain of {number(self.difference, '+')}{points} "
            f"({interval} over {self.generalises_over}; {p}; {sizes}): {'; '.join([finding, *self.notes])}."
        )

    def __str__(self) -> str:
        return self.sentence()


def interval_verdict(low: float, high: float, margin: float) -> str:
    """Equivalent inside the margin; else better or worse if zero is excluded; else inconclusive."""
    if -margin < low and high < margin:
        return "equivalent"
    if low > 0:
        return "better"
    return "worse" if high < 0 else "inconclusive"


def headline(replacement: Comparison | str, no_circuit: Comparison | str) -> str:
    """The lower of the verdicts against the classical replacement and against no circuit.

    So it is ``better`` only if both are, which needs no correction for making two comparisons.
    If either has no verdict, neither has the headline.
    """
    verdicts = [item.verdict if isinstance(item, Comparison) else item for item in (replacement, no_circuit)]
    for verdict in verdicts:
        if verdict not in (*VERDICTS, NO_VERDICT):
            raise ValueError(
                f"{verdict!r} is not a verdict. Choose from {', '.join(VERDICTS)}, {NO_VERDICT}."
            )
    return NO_VERDICT if NO_VERDICT in verdicts else min(verdicts, key=VERDICTS.index)


def holm_adjust(p_values: ArrayLike) -> NDArray[np.float64]:
    """Holm's adjusted p-values, in the order given.

    The i-th smallest of m is multiplied by m − i + 1, then raised to the largest adjusted value before it.
    """
    p = np.asarray(p_values, dtype=float)
    if p.ndim != 1 or not ((p >= 0) & (p <= 1)).all():
        raise ValueError("p_values must be a flat list of numbers from 0 to 1, with none missing.")
    order = np.argsort(p)
    adjusted = np.empty_like(p)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1.0)


def holm(family: Mapping[Name, Comparison]) -> dict[Name, Comparison]:
    """The same comparisons, with p-values and verdicts corrected as one family. Intervals stay as they were.

    ``equivalent`` is a claim too, so p-values against the nearer end of the margin are corrected too.
    """
    if not isinstance(family, Mapping):
        raise TypeError("holm takes a dict of named comparisons. For bare p-values, use holm_adjust.")
    if any(note.startswith("p and verdict are Holm") for item in family.values() for note in item.notes):
        raise ValueError("These comparisons are already Holm-corrected.")
    if len(family) < 2:
        return dict(family)
    different = holm_adjust([item.p_value for item in family.values()])
    equivalent = holm_adjust(
        [item.uncertainty.p_value(max(item.margin - abs(item.difference), 0.0)) for item in family.values()]
    )
    note = f"p and verdict are Holm-corrected for {len(family)} comparisons, the interval is not"
    corrected = {}
    for (name, item), p, p_equivalent in zip(family.items(), different, equivalent, strict=True):
        if item.verdict == NO_VERDICT:
            verdict = NO_VERDICT
        elif p_equivalent < ALPHA:
            verdict = "equivalent"
        elif p < ALPHA:
            verdict = "better" if item.difference > 0 else "worse"
        else:
            verdict = "inconclusive"
        corrected[name] = replace(item, p_value=float(p), verdict=verdict, notes=(*item.notes, note))
    return corrected
