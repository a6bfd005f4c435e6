"""Checks that need only the figures printed in a paper.

Figures are passed as text, such as "0.8650" or "86.50%", because a float forgets its trailing zeros and they
say how finely the figure was rounded. Arithmetic is exact, and a half may have been rounded either way.
"""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

METRICS = ("accuracy", "balanced_accuracy", "recall", "specificity", "precision", "f1")

# Their denominators change from run to run, so a summed matrix does not fix their mean.
_NOT_ADDITIVE = ("precision", "f1")
_HALF = Fraction(1, 2)
_NEAR_MISS = (
    " The miss is within one unit of the last digit, so truncating or rounding twice could explain it."
)


@dataclass(frozen=True)
class Check:
    """Whether the figures can be right as printed, and a sentence that says why."""

    possible: bool
    sentence: str

    def __bool__(self) -> bool:
        return self.possible

    def __str__(self) -> str:
        return self.sentence


@dataclass(frozen=True)
class _Figure:
    """A share between 0 and 1, with the way it was printed."""

    value: Fraction
    decimals: int
    percent: bool

    @classmethod
    def parse(cls, text: str) -> "_Figure":
        if not isinstance(text, str):
            raise ValueError(f"Pass {text!r} as text, exactly as printed: a number loses its trailing zeros.")
        match = re.fullmatch(r"(?=[.,]?\d)(\d{0,3})(?:[.,](\d{1,20}))?\s*(%?)", text.strip())
        if match is None:
            raise ValueError(f"{text!r} is not a figure such as 0.8654 or 86.54%.")
        whole, decimals, sign = match.groups(default="")
        number = Fraction(int(whole + decimals), 10 ** len(decimals))
        if number > 100:
            raise ValueError(f"{text!r} is more than 100%.")
        percent = bool(sign) or number > 1  # tables often leave the sign to their heading
        return cls(number / 100 if percent else number, len(decimals), percent)

    @property
    def unit(self) -> Fraction:
        """The worth of the last printed digit."""
        return Fraction(1, 10 ** (self.decimals + 2 * self.percent))

    def bounds(self, slack: Fraction = _HALF) -> tuple[Fraction, Fraction]:
        """The shares within `slack` units: by default, those that round to this figure."""
        return max(self.value - slack * self.unit, Fraction(0)), min(
            self.value + slack * self.unit, Fraction(1)
        )

    def meets(self, low: Fraction, high: Fraction, slack: Fraction = _HALF) -> bool:
        own_low, own_high = self.bounds(slack)
        return own_low <= high and low <= own_high

    def show(self, share: Fraction, extra_digits: int = 0) -> str:
        """Another share, written as this one was."""
        return f"{float(share):.{self.decimals + extra_digits}{'%' if self.percent else 'f'}}"

    def __str__(self) -> str:
        return self.show(self.value)


def check_mean(figure: str, *, cases: int, runs: int = 1) -> Check:
    """Can this accuracy (or recall, or any share of a fixed number of cases) come from whole counts?

    A mean over `runs` runs, each scored on `cases` cases, is a whole number over `cases × runs`. This does
    not hold for precision or F1, nor for a mean over folds of unequal size.

    >>> check_mean("86.54%", cases=156, runs=5).sentence
    '86.54% is possible: 675 of 780 rounds to it.'
    """
    mean = _Figure.parse(figure)
    total = _count(cases, "cases", least=1) * _count(runs, "runs", least=1)
    nearest = round(mean.value * total)
    share = Fraction(nearest, total)
    if mean.meets(share, share):
        sentence = f"{mean} is possible: {nearest} of {total} rounds to it."
        if total * mean.unit >= 1:
            sentence += " With this many cases and so few digits, any figure would pass."
        return Check(True, sentence)
    below = math.floor(mean.value * total)
    neighbours = " and ".join(f"{n} gives {mean.show(Fraction(n, total))}" for n in (below, below + 1))
    sentence = f"{mean} cannot come from a whole count out of {total}: {neighbours}."
    return Check(False, sentence + _NEAR_MISS * mean.meets(share, share, Fraction(1)))


def check_f1(f1: str, *, precision: str, recall: str, averaged: bool = False) -> Check:
    """Is this F1 possible for this precision and recall?

    For one run and one class, F1 = 2PR / (P + R). Pass `averaged` when all three are means over runs, folds
    or classes. F1 is concave, so its mean is at most that formula at the mean P and R (Jensen's inequality),
    and it is at least P + R − 1, as each of its terms is.
    """
    stated, p, r = _Figure.parse(f1), _Figure.parse(precision), _Figure.parse(recall)

    def limits(slack: Fraction, averaged: bool) -> tuple[Fraction, Fraction]:
        (p_low, p_high), (r_low, r_high) = p.bounds(slack), r.bounds(slack)
        low = max(p_low + r_low - 1, Fraction(0)) if averaged else _harmonic_mean(p_low, r_low)
        return low, _harmonic_mean(p_high, r_high)

    low, high = limits(_HALF, averaged)
    possible = stated.meets(low, high)
    mean = "mean " * averaged
    sentence = (
        f"{'A mean' if averaged else 'An'} F1 of {stated} is {'possible' if possible else 'not possible'}: "
        f"{mean}precision {p} and {mean}recall {r} allow {stated.show(low, 1)} to {stated.show(high, 1)}."
    )
    if not possible and stated.meets(*limits(Fraction(1), averaged), Fraction(1)):
        sentence += _NEAR_MISS
    elif not possible and stated.meets(*limits(_HALF, True)):
        sentence += " It would be possible if the figures are means over runs, folds or classes."
    return Check(possible, sentence)


def check_confusion(
    matrix: Sequence[Sequence[int]],
    stated: Mapping[str, str],
    *,
    runs: int = 1,
    classes: Sequence[str] | None = None,
) -> Check:
    """Does this confusion matrix give the stated figures, such as `{"accuracy": "86.54%"}`?

    Rows are true classes and columns are predictions. Papers seldom say which class is positive, so each is
    tried, as are macro and weighted averages; one reading must give all the figures, and the sentence names
    it. A matrix summed over `runs` runs on one test set does not fix the mean precision or F1, so those are
    left out, and the sentence says so.
    """
    counts = [[_count(cell, "A cell of the matrix", least=0) for cell in row] for row in matrix]
    if len(counts) < 2 or any(len(row) != len(counts) for row in counts) or not any(map(any, counts)):
        raise ValueError("A confusion matrix is square, with at least two classes and at least one case.")
    names = list(classes) if classes is not None else [f"row {n + 1}" for n in range(len(counts))]
    if len(set(names)) != len(counts) or len(names) != len(counts):
        raise ValueError(f"The matrix has {len(counts)} rows, so it needs that many different class names.")
    if unknown := [name for name in stated if name not in METRICS]:
        raise ValueError(f"Unknown metric {unknown[0]!r}: choose from {', '.join(METRICS)}.")
    summed = _count(runs, "runs", least=1) > 1
    skipped = [name for name in stated if summed and name in _NOT_ADDITIVE]
    figures = {name: _Figure.parse(text) for name, text in stated.items() if name not in skipped}
    note = f" Not checked, as a summed matrix does not fix the mean: {', '.join(skipped)}." * bool(skipped)
    if not figures:
        raise ValueError("There is no figure to check against the matrix." + note)

    def misses(scores: dict[str, Fraction], slack: Fraction = _HALF) -> list[str]:
        return [
            name for name, figure in figures.items() if not figure.meets(scores[name], scores[name], slack)
        ]

    def distance(scores: dict[str, Fraction]) -> tuple[int, Fraction]:
        return len(misses(scores)), sum((abs(scores[n] - f.value) for n, f in figures.items()), Fraction(0))

    reading, scores = min(_readings(counts, names), key=lambda item: distance(item[1]))
    how = "" if set(figures) <= {"accuracy", "balanced_accuracy"} else f" {reading}"
    if not (wrong := misses(scores)):
        listed = ", ".join(f"{name} {figure}" for name, figure in figures.items())
        return Check(True, f"The matrix gives {listed}{how}.{note}")

    listed = "; ".join(f"{name} {figures[name].show(scores[name])}, not {figures[name]}" for name in wrong)
    sentence = f"At its closest,{how}, the matrix gives {listed}." if how else f"The matrix gives {listed}."
    transposed = [list(column) for column in zip(*counts, strict=True)]
    if any(not misses(other) for _, other in _readings(transposed, names)):
        sentence += " The figures would fit if its rows are predictions and its columns true classes."
    elif not misses(scores, Fraction(1)):
        sentence += _NEAR_MISS
    if any(sum(row) % runs for row in counts):
        sentence += (
            f" Its rows do not divide by {runs}, so the runs' test sets differ and a small gap is normal."
        )
    return Check(False, sentence + note)


def _readings(counts: list[list[int]], names: list[str]) -> Iterator[tuple[str, dict[str, Fraction]]]:
    """Every metric under each usual way of reporting it."""
    sizes = [sum(row) for row in counts]
    total = sum(sizes)
    by_class = []
    for k, size in enumerate(sizes):
        hits, called = counts[k][k], sum(row[k] for row in counts)
        by_class.append(
            {
                "recall": _ratio(hits, size),
                "specificity": _ratio(total - size - called + hits, total - size),
                "precision": _ratio(hits, called),
                "f1": _ratio(2 * hits, size + called),
            }
        )

    def average(weights: list[int]) -> dict[str, Fraction]:
        return {
            metric: _ratio(
                sum(w * own[metric] for w, own in zip(weights, by_class, strict=True)), sum(weights)
            )
            for metric in by_class[0]
        }

    overall = {
        "accuracy": average(sizes)["recall"],
        "balanced_accuracy": average([int(size > 0) for size in sizes])["recall"],
    }
    for name, own in zip(names, by_class, strict=True):
        yield f"with {name} as the positive class", overall | own
    yield "as macro averages", overall | average([1] * len(sizes))
    yield "as averages weighted by class size", overall | average(sizes)


def _ratio(top: Fraction | int, bottom: Fraction | int) -> Fraction:
    """0/0 counts as 0, as it does in scikit-learn's reports."""
    return Fraction(top) / bottom if bottom else Fraction(0)


def _harmonic_mean(a: Fraction, b: Fraction) -> Fraction:
    return _ratio(2 * a * b, a + b)


def _count(value: int, name: str, *, least: int) -> int:
    if not (value >= least and value % 1 == 0):
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value}.")
    return int(value)
