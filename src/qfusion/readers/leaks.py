"""Finds leaks by the harm that they do, and closes them or asks: for the command and for `qfusion.audit`."""

import shlex
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from qfusion.data.splits import TEST
from qfusion.readers.columns import as_comparable, is_identifier, may_leak, names_people
from qfusion.readers.copies import with_copies
from qfusion.readers.distances import combined, groups_per_class, joined, sketch
from qfusion.readers.groupings import Grouping, by_stretches, by_values
from qfusion.readers.holdout import MANY_GROUPS, Loss, Visible, measure_loss
from qfusion.readers.ids import as_groups
from qfusion.readers.samples import GROUP_ROLE, Column, Sample
from qfusion.text import listed, printable

FEWEST_GROUPS = 3  # in each class, or no split could keep them whole


class _Measured(NamedTuple):
    grouping: Grouping
    per_class: float  # how many groups a class has
    loss: Loss


def close_leaks(sample: Sample) -> Sample:
    """The sample with its copies marked and its related cases grouped, and a sentence on each leak.

    Groups that the user gave are trusted, and no others are sought. A leak that could be a real feature
    raises ValueError. Only a table from a file loses a column that turns out to name the groups, since in
    Python the user's model fixes its own.
    """
    if sample.x.ndim > 2 and sample.x.dtype.kind not in "biuf":
        return replace(sample, copies=pd.factorize(sample.row_hashes())[0])
    sample = with_copies(sample)
    known = [*sample.metadata.items(), *sample.table.items()]
    columns = {name: as_comparable(values) for name, values in known if name not in sample.kept}
    if sample.groups is None:
        inputs = {name: columns[name] for name in sample.table if name in columns}
        features = {name: values for name, values in inputs.items() if not is_identifier(name, values)}
        sample = _with_relatives(sample, {name: columns[name] for name in columns if name not in features})
        _ask_about_features(sample, features)
    elif not sample.columns and sample.groups.max() + 1 == len(sample):
        return sample  # a caller in Python has said that nothing relates the cases
    _ask_about_telling_inputs(sample, {name: columns[name] for name in sample.table if name in columns})
    return sample


def _with_relatives(sample: Sample, identifiers: dict[Any, pd.Series]) -> Sample:
    """A column that names people needs no evidence. Other identifiers come next, and orders last."""
    people = {name: as_groups(values) for name, values in identifiers.items() if names_people(name, values)}
    name = min(people, key=lambda name: people[name].max(), default=None)
    if people and people[name].max() + 1 < len(sample):
        sentence = f"The column {printable(name)} repeats, so rows that share a value stay together."
        sample = _grouped(sample, people[name], name, sentence)
    sample = _without_harm(sample, list(by_values(identifiers)))
    return _without_harm(sample, list(by_stretches(sample, {None: None} | identifiers)))


def _without_harm(sample: Sample, groupings: list[Grouping]) -> Sample:
    """Keep the most harmful grouping whole, and measure the others again, until none does harm."""
    while harm := _most_harmful(sample, groupings, stays=False):
        found = harm.grouping
        groupings = [each for each in groupings if each.shared != found.shared or each.option != found.option]
        option = f", as with --group {_typed(found.option)}" if found.option else ""
        sentence = f"Cases that share {found.shared} stay together{option}. {_two_scores(harm.loss)}"
        sample = _grouped(sample, found.groups, found.column, sentence)
    return sample


def _ask_about_features(sample: Sample, features: dict[Any, pd.Series]) -> None:
    if harm := _most_harmful(sample, [*by_values(features), *by_stretches(sample, features)], stays=True):
        found = harm.grouping
        remedy = f"--group {_typed(found.option)}" if found.option else f"--drop {_typed(found.column)}"
        raise ValueError(
            f"Cases that share {found.shared} give each other's labels away. {_two_scores(harm.loss)} "
            f"If they have one source, give {remedy} (groups= in Python). {_how_to_keep(found.column)}"
        )


def _ask_about_telling_inputs(sample: Sample, inputs: dict[Any, pd.Series]) -> None:
    """Holding groups out does not cure a row number or a copy of the label, so the column is taken away."""
    suspects = [name for name, values in inputs.items() if may_leak(name, values, sample.y)]
    for name in suspects:
        others = sketch(sample.table.drop(columns=suspects))  # all go, since one would hide another's harm
        visible = Visible(pd.factorize(inputs[name], sort=True)[0], inputs[name].dtype.kind in "fM")
        loss = measure_loss(others, sample.y, sample.units, np.arange(len(sample)), visible=visible)
        if loss.is_harmful(len(suspects)):
            raise ValueError(
                f"The column {listed([name])} gives the label away, as a row number, a date or a copy of the "
                f"target would. A quick classifier scores {loss.mixed:.0%} with it, and {loss.apart:.0%} "
                f"without. Give --drop {_typed(name)} (in Python, remove it from X). {_how_to_keep(name)}"
            )


def _most_harmful(sample: Sample, groupings: list[Grouping], *, stays: bool) -> _Measured | None:
    """Of those that lose as much as any, within the error, the one with the most groups.

    `stays` says whether a grouping's column would still be an input once its groups are held out.
    """
    y, points, units, inputs, measured = sample.y, sketch(sample.x), sample.units, sample.table, []
    for each in groupings:
        if (per_class := groups_per_class(each.groups, y)) < FEWEST_GROUPS:
            continue
        is_input, is_by_value, groups = each.column in inputs, each.sampled_by is None, each.groups
        ignoring = sketch(inputs[[each.column]]) if is_input else None
        measure = partial(measure_loss, points, y, units, ignoring=ignoring, sampled_by=each.sampled_by)
        # A model is right to learn what a column with few values says.
        is_visible = is_input and is_by_value and groups_per_class(groups, 0 * y) >= MANY_GROUPS
        visible = Visible(groups, each.is_ordered, stays) if is_visible else None
        if sample.parts is not None:
            is_test = sample.parts == TEST
            measured.append(_Measured(each, per_class, measure(groups, visible=visible, is_test=is_test)))
            groups = combined(groups, is_test)
        if sample.x.ndim > 2 and is_by_value:
            # A network may know a patient whom raw pixels do not, and a test set may number its own afresh.
            each, visible = each._replace(groups=groups), Visible(groups)
        measured.append(_Measured(each, per_class, measure(groups, visible=visible)))
    tests = len({each.grouping.column for each in measured})
    harms = [each for each in measured if each.loss.is_harmful(tests, each.per_class)]
    most = max((harm.loss.size for harm in harms), default=0)
    worst = [harm for harm in harms if harm.loss.size + harm.loss.standard_error >= most]
    return max(worst, key=lambda harm: harm.per_class, default=None)


def _grouped(sample: Sample, groups: np.ndarray, column: Any, sentence: str) -> Sample:
    if sample.columns and column is not None:
        renamed = Column(printable(column), *GROUP_ROLE)
        columns = tuple(renamed if each.name == renamed.name else each for each in sample.columns)
        sample = replace(sample, x=sample.x.drop(columns=column, errors="ignore"), columns=columns)
    groups = joined(groups if sample.groups is None else sample.groups, groups)
    return replace(sample, groups=groups, groups_were_found=True, leaks=(*sample.leaks, sentence))


def _two_scores(loss: Loss) -> str:
    return f"A quick classifier scores {loss.mixed:.0%} when they are split, and {loss.apart:.0%} when not."


def _how_to_keep(name: Any) -> str:
    return f"If the column is a real feature, give --keep {_typed(name)} (keep= in Python)."


def _typed(argument: Any) -> str:
    return printable(shlex.quote(str(argument)))
