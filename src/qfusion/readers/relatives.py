"""Finds cases that are related, by a shared value, folder or stretch of rows, and keeps them together."""

import shlex
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from qfusion.data.splits import TEST
from qfusion.readers.columns import is_running_number, orders_the_classes, separates_classes
from qfusion.readers.copies import find_copies
from qfusion.readers.ids import as_groups, likely_parts
from qfusion.readers.likeness import LEAST_EXCESS, LEAST_INFLATION, Excess, Likeness, joined, sketch
from qfusion.readers.samples import Sample
from qfusion.readers.stretches import find_stretches
from qfusion.text import listed, printable

FALSE_ALARMS = 0.001  # the level of the tests, shared among all the clues of one data set

_FEWEST_GROUPS = 3  # in each class, in effect, or no split could keep them whole
_MANY_GROUPS = 10  # with fewer, a column is taken for a category unless the evidence is overwhelming
_MOST_RECHECKED = 5


class Clue(NamedTuple):
    """Something that cases share, which may or may not make them related."""

    shared: str  # completes "cases that share ..."
    groups: np.ndarray
    source: Any = None  # the column whose values these are
    is_input: bool = False
    is_number: bool = False
    could_be_category: bool = False
    option: str | None = None  # the --group that gives these groups
    across: np.ndarray | None = None  # the groups before a fixed test set divided them


class Order(NamedTuple):
    """A sequence of the cases, which may be that in which they were recorded."""

    name: str
    rows: np.ndarray


class Finding(NamedTuple):
    clue: Clue
    evidence: str

    @property
    def sentence(self) -> str:
        option = self.clue.option and f", as with --group {printable(shlex.quote(self.clue.option))}"
        return f"Cases that share {self.clue.shared} {self.evidence}, so they stay together{option or ''}."


def with_relatives(
    sample: Sample, clues: Iterable[Clue] = (), orders: Iterable[Order] = ()
) -> tuple[Sample, list[Clue]]:
    """The sample with its copies marked and its related cases grouped, and the clues that held.

    The order of the rows is always tried. Groups that the user gave are trusted, and no others are sought.
    """
    copies = sample.copies or find_copies(sample)
    sample = replace(sample, copies=copies)
    is_measurable = sample.x.ndim == 2 or sample.x.dtype.kind in "biuf"
    if not is_measurable or (sample.groups is not None and not sample.groups_were_found):
        return sample, []
    groups = np.arange(len(sample)) if sample.groups is None else sample.groups
    likeness = Likeness(sketch(sample.x), sample.y, joined(groups, copies.kinds))
    clues = [clue for clue in clues if _is_divisible(likeness, clue.groups)]
    level, findings = FALSE_ALARMS / (len(clues) + 1), []
    if sample.parts is not None:
        is_test = (sample.parts == TEST).astype(np.int64)
        clues = [clue._replace(groups=_within(clue, is_test), across=clue.groups) for clue in clues]
    # Once a clue has held, its groups are closed to the search, which shows what is still shared beyond them.
    while finding := _best_clue(sample, likeness, clues, level):
        clue = finding.clue
        clues = [other for other in clues if other is not clue]
        likeness = likeness.without(clue.groups)
        # A test set may number its patients afresh, so a name spans both sides only if its cases are alike.
        if clue.across is not None and (
            clue.is_input or likeness.neighbours_shared(clue.across).is_clear(level)
        ):
            finding = finding._replace(clue=clue._replace(groups=clue.across))
            likeness = likeness.without(clue.across)
        findings.append(finding)
    if sample.parts is None:
        orders = [Order("consecutive rows", np.arange(len(sample))), *orders]
        by_order, doubts = _by_order(likeness, orders, level)
        findings += by_order
        sample = replace(sample, leaks=(*sample.leaks, *doubts))
    if not findings:
        return sample, []
    for finding in findings:
        groups = joined(groups, finding.clue.groups)
    leaks = (*sample.leaks, *(finding.sentence for finding in findings))
    held = [finding.clue for finding in findings]
    return replace(sample, groups=groups, groups_were_found=True, leaks=leaks), held


def with_own_relatives(sample: Sample) -> Sample:
    """`with_relatives` for arrays and frames from Python, whose columns can't be left out."""
    if sample.x.ndim != 2 or sample.groups is not None:
        return with_relatives(sample)[0]
    table = pd.DataFrame(sample.x).infer_objects()
    for name, cells in table.select_dtypes("number").items():
        values = cells.to_numpy(float, na_value=np.nan)
        could_measure = separates_classes(values, sample.y) and not is_running_number(values)
        if orders_the_classes(values, sample.y) and not could_measure:
            raise ValueError(
                f"The column {listed([name])} of X looks like a row number, and gives the label away. "
                "Remove it. If it is a measurement, and cases are independent, pass groups=range(len(X))."
            )
    clues = (clue for name, cells in table.items() for clue in column_clues(name, cells, is_input=True))
    orders = (order for name, cells in table.items() for order in column_orders(name, cells))
    return with_relatives(sample, clues, orders)[0]


def column_clues(name: Any, values: pd.Series, *, is_input: bool) -> Iterator[Clue]:
    """A column's values, the rows from each value down to the next, and the parts of a text's values."""
    shown = listed([name])
    is_number = pd.api.types.is_numeric_dtype(values)
    could_name = not is_number or is_whole(values)
    distinct, filled = values.nunique(), values.count()
    if distinct < 2 * _FEWEST_GROUPS:
        return
    if distinct < filled and (could_name or 2 * distinct <= filled):
        groups = as_groups(values, ranked=is_number)
        yield Clue(f"a value of {shown}", groups, name, is_input, is_number, could_be_category=True)
    if could_name and distinct == filled <= 0.75 * len(values):  # as merged cells are saved in a CSV
        yield Clue(f"the last value of {shown} above them", as_groups(values.ffill()), name, is_input)
    if not is_number and values.dtype.kind != "M" and distinct > _MANY_GROUPS:
        for part, shared in likely_parts(values):
            option = f"{name}:{part}"
            yield Clue(f"a part of {shown}", as_groups(shared), could_be_category=is_input, option=option)


def column_orders(name: Any, values: pd.Series) -> Iterator[Order]:
    """Dates, and whole numbers that hardly repeat, could be the order of recording in a shuffled table."""
    is_counter = pd.api.types.is_numeric_dtype(values) and is_whole(values)
    if values.dtype.kind == "M" or (is_counter and values.nunique() >= 0.9 * len(values)):
        yield Order(f"rows in the order of {listed([name])}", np.argsort(values.to_numpy(), kind="stable"))


def is_whole(numbers: pd.Series) -> bool:
    return not (numbers.dropna().astype(float) % 1).any()


def _within(clue: Clue, is_test: np.ndarray) -> np.ndarray:
    """The groups of the training cases, then those of the test cases, each in their old order."""
    return np.unique(clue.groups + is_test * len(is_test), return_inverse=True)[1]


def _is_divisible(likeness: Likeness, groups: np.ndarray) -> bool:
    return likeness.crowding(groups) <= 1 / _FEWEST_GROUPS


def _best_clue(sample: Sample, likeness: Likeness, clues: list[Clue], level: float) -> Finding | None:
    measured = [
        (
            clue,
            likeness.neighbours_shared(clue.groups, ranked=clue.is_number),
            likeness.labels_shared(clue.groups, ranked=clue.is_number),
        )
        for clue in clues
    ]
    # An identifier explains more than a measurement that comes with it, such as the patient's age.
    measured.sort(key=lambda each: (each[0].is_number, -each[1].size))
    rechecks = 0
    for clue, neighbours, labels in measured:
        least_alike, least_agreeing = LEAST_EXCESS, 0.5
        # Cases of one category are somewhat alike too, and a model is right to learn that.
        if clue.could_be_category and likeness.crowding(clue.groups) > 1 / _MANY_GROUPS:
            least_alike, least_agreeing = 0.7, 0.85 if clue.is_input else 1
        # Patients who are numbered class by class agree with the next patient too, as if past a threshold.
        could_be_numbered = clue.is_number and labels.share > 0.98 and least_alike == LEAST_EXCESS
        least_alike = 0 if could_be_numbered else least_alike
        is_alike, agrees = neighbours.is_clear(level, least_alike), labels.is_clear(level, least_agreeing)
        if not (is_alike or agrees) or not _is_divisible(likeness, joined(likeness.units, clue.groups)):
            continue
        if agrees:
            evidence = f"have one label in {labels.share:.0%} of pairs, against {labels.chance:.0%} by chance"
            return Finding(clue, _alike(neighbours) if is_alike else evidence)
        rechecks += clue.is_number
        if rechecks > _MOST_RECHECKED:
            break
        others = likeness
        if clue.is_input:  # it makes the cases that share it alike, so they are measured again without it
            others = Likeness(
                sketch(pd.DataFrame(sample.x).drop(columns=clue.source)), sample.y, likeness.units
            )
        neighbours = others.neighbours_shared(clue.groups, ranked=clue.is_number)
        if not neighbours.is_clear(level, least_alike):
            continue
        # A measurement may be in the table twice, as a length and its logarithm, so it must also leak.
        if not clue.is_number or labels.share > 0.98 or others.inflation(clue.groups).size > LEAST_INFLATION:
            return Finding(clue, _alike(neighbours))
    return None


def _by_order(likeness: Likeness, orders: list[Order], level: float) -> tuple[list[Finding], list[str]]:
    """The first order whose stretches must stay together or, failing that, those that leave a doubt."""
    doubts = []
    for order in orders:
        if stretches := find_stretches(likeness, order.rows, level):
            shared = f"one of {stretches.numbers.max() + 1} stretches of {order.name}"
            evidence = _alike(stretches.neighbours)
            if not stretches.could_be_subtypes:
                return [Finding(Clue(shared, stretches.numbers), f"{evidence}, as in time order")], []
            doubts.append(
                f"Cases that share {shared} {evidence}. The rows are sorted by class, so these may be "
                "subtypes, and were not kept together. If they are patients or batches, give them as groups."
            )
    return [], doubts


def _alike(neighbours: Excess) -> str:
    return (
        f"are alike: {neighbours.share:.0%} have the nearest case of their class among them, "
        f"against {neighbours.chance:.0%} by chance"
    )
