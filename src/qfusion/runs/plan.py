"""The plan: which runs of each notebook belong to the study, and choosing among them."""

import itertools
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from qfusion.runs.notebook import Notebook, read_notebook
from qfusion.runs.parameters import Parameters, Value, check_parameter_names, identity, parse_value
from qfusion.runs.study import PLAN, check_keys, find_study, read_plan

MAX_SEEDS = 10_000
MAX_RUNS = 100_000
_LARGEST_SEED = 2**32 - 1  # scikit-learn takes no more.


def parse_seeds(seeds: str | int | Sequence[str | int]) -> list[int]:
    """Read seeds as the plan and `--seeds` write them.

    Parameters
    ----------
    seeds : str, int or a list of them
        Such as `3`, `0-19` or `0-4,7`. Ranges include both ends.

    Returns
    -------
    list of int
        Each seed once, in the order given.
    """
    text = ",".join(map(str, seeds)) if isinstance(seeds, list | tuple) else str(seeds)
    found: list[int] = []
    for part in text.split(","):
        match = re.fullmatch(r"\s*([0-9]{1,30})\s*(?:-\s*([0-9]{1,30})\s*)?", part)
        if not match:
            raise ValueError(f"Cannot read the seeds {text!r}. Write them like 3, 0-19 or 0-4,7.")
        first, last = int(match[1]), int(match[2] or match[1])
        if last < first:
            raise ValueError(f"The seeds {part.strip()} run backwards. Write {last}-{first}.")
        if len(found) + last - first >= MAX_SEEDS:
            raise ValueError(f"The seeds {text} are too many: the limit is {MAX_SEEDS:,}.")
        if last > _LARGEST_SEED:
            raise ValueError(f"The seed {last} is too large: the limit is {_LARGEST_SEED}.")
        found.extend(range(first, last + 1))
    return list(dict.fromkeys(found))


def planned_runs(
    notebook: str, *, follow_up: str | None = None, study: Path | None = None
) -> list[Parameters]:
    """List the runs that the plan holds for a notebook.

    Parameters
    ----------
    notebook : str
        The notebook's file name, without `.py`.
    follow_up : str, optional
        List this follow-up's runs, and not the first plan's.
    study : Path, optional
        The study's folder. By default, the nearest.

    Returns
    -------
    list of dict
        All the parameters of each run, in running order.
    """
    study = study or find_study()
    return expand_plan(read_plan(study), read_notebook(study, notebook), follow_up)


def follow_ups(plan: Mapping[str, Mapping[str, Any]], notebook: str) -> dict[str, dict[str, Any]]:
    """A notebook's sets of runs that were planned after scores were seen, by name."""
    return plan.get(notebook, {}).get("follow_ups", {})


def whole_plan(
    plan: Mapping[str, Mapping[str, Any]], notebook: Notebook, *, on_request: bool = True
) -> list[Parameters]:
    """The runs of the first plan and then of each follow-up, with or without those that are on request."""
    sections = follow_ups(plan, notebook.name)
    names = [name for name in sections if on_request or not sections[name].get("on_request")]
    return _distinct(run for name in (None, *names) for run in expand_plan(plan, notebook, name))


def expand_plan(
    plan: Mapping[str, Mapping[str, Any]], notebook: Notebook, follow_up: str | None = None
) -> list[Parameters]:
    section, where = plan.get(notebook.name, {}), notebook.name
    if follow_up is not None:
        sections = follow_ups(plan, notebook.name)
        if follow_up not in sections:
            raise ValueError(
                f"{notebook.name} has no follow-up {follow_up!r}. It has: {', '.join(sections) or 'none'}."
            )
        section, where = sections[follow_up], f"{notebook.name}'s follow-up {follow_up}"
    runs: list[Parameters] = []
    for number, entry in enumerate(section.get("runs", []), start=1):
        runs += expand_entry(entry, notebook, f"{PLAN}, entry {number} of {where}")
    return _distinct(runs)


def select_runs(
    notebook: Notebook,
    planned: Sequence[Parameters],
    *,
    later: Sequence[Parameters] = (),
    settings: Iterable[tuple[str, str]] = (),
) -> list[Parameters]:
    """Narrow the plan to the values asked for; a value that it lacks overrides the planned ones instead.

    The `later` runs, of follow-ups, are narrowed too, but are overridden only where no other run is left.
    """
    wanted: dict[str, list[Value]] = {}
    # Seeds come last, so that they narrow each arm to the seeds planned for it.
    for name, text in sorted(settings, key=lambda setting: setting[0] == "seed"):
        wanted.setdefault(name, []).extend(
            parse_seeds(text) if name == "seed" else [_typed(notebook, name, text)]
        )

    runs = _distinct([*planned, *later]) or [notebook.defaults]
    only_later = set(map(identity, later)) - set(map(identity, planned))
    for name, values in wanted.items():
        present = {run[name] for run in runs}
        new_values = [value for value in values if value not in present]
        first = [run for run in runs if identity(run) not in only_later]
        templates = _distinct({**run, name: values[0]} for run in first or runs)
        _check_count(len(templates) * len(new_values))
        kept = present.intersection(values)
        runs = [run for run in runs if run[name] in kept]
        runs += [{**template, name: value} for value in new_values for template in templates]
    return _distinct(runs)


def expand_entry(entry: Any, notebook: Notebook, where: str, **other_keys: Any) -> list[Parameters]:
    """The runs of one entry of `runs`. `where` places it in a message, and `other_keys` give their types."""
    check_keys(entry, {"seeds": str | int | list, "parameters": dict} | other_keys, where, "seeds")
    try:
        return _expand_grid(entry["seeds"], entry.get("parameters", {}), notebook)
    except ValueError as error:
        raise ValueError(f"{where}: {error}") from error


def _expand_grid(
    seeds: str | int | list[str | int], grid: dict[str, Any], notebook: Notebook
) -> list[Parameters]:
    if "seed" in grid:
        raise ValueError("`parameters` must map names, other than seed, to a value or a list of values.")
    axes: dict[str, Sequence[Value]] = {"seed": parse_seeds(seeds)}
    for name, values in grid.items():
        if name not in notebook.defaults:
            raise ValueError(
                f"{notebook.name} has no parameter {name!r}. It has: {', '.join(notebook.defaults)}. "
                "A new parameter needs a line in the notebook's first cell, and one in the plan's `defaults`."
            )
        axes[name] = [
            _typed(notebook, name, each) for each in (values if isinstance(values, list) else [values])
        ]
        if not axes[name]:
            raise ValueError(f"the list for {name!r} is empty.")
    _check_count(math.prod(map(len, axes.values())))
    return [
        notebook.defaults | dict(zip(axes, point, strict=True)) for point in itertools.product(*axes.values())
    ]


def _typed(notebook: Notebook, name: str, value: object) -> Value:
    check_parameter_names([name], notebook.defaults, notebook.name)
    return parse_value(name, value, type(notebook.defaults[name]))


def _check_count(runs: int) -> None:
    if runs > MAX_RUNS:
        raise ValueError(f"That makes {runs:,} runs: the limit is {MAX_RUNS:,}.")


def _distinct(runs: Iterable[Parameters]) -> list[Parameters]:
    return list({identity(run): run for run in runs}.values())
