"""The plan: which runs of each notebook belong to the study, and choosing among them."""

import itertools
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from qfusion.runs.notebook import Notebook, read_notebook
from qfusion.runs.parameters import Parameters, Value, check_names, identity, parse_value
from qfusion.runs.study import PLAN, find_study, read_plan

MAX_SEEDS = 10_000
MAX_RUNS = 100_000
_SWEPT_BY_NAME = ("pending", "on_request")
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
    sections = plan.get(notebook, {}).get("follow_ups") or {}
    if not isinstance(sections, dict) or not all(
        isinstance(name, str) and isinstance(section, dict) and "runs" in section
        for name, section in sections.items()
    ):
        raise ValueError(
            f"In {PLAN}, `follow_ups` of {notebook} must map each name to a section with `runs:`."
        )
    for name, section in sections.items():
        for key in _SWEPT_BY_NAME:
            if not isinstance(section.get(key, False), bool):
                raise ValueError(
                    f"In {PLAN}, `{key}` of {notebook}'s follow-up {name} must be true or false."
                )
    return sections


def is_swept_by_name(follow_up: Mapping[str, Any]) -> bool:
    """Whether a plain `qfusion run` leaves this follow-up out."""
    return any(follow_up.get(key) for key in _SWEPT_BY_NAME)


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
    entries = section.get("runs", [])
    if not isinstance(entries, list):
        raise ValueError(f"In {PLAN}, `runs` of {where} must be a list.")
    runs: list[Parameters] = []
    for number, entry in enumerate(entries, start=1):
        try:
            runs += expand_entry(entry, notebook)
        except ValueError as error:
            raise ValueError(f"{PLAN}, entry {number} of {where}: {error}") from error
    return _distinct(runs)


def select_runs(
    notebook: Notebook,
    planned: Sequence[Parameters],
    *,
    later: Sequence[Parameters] = (),
    seeds: Sequence[int] | None = None,
    settings: Iterable[tuple[str, str]] = (),
) -> list[Parameters]:
    """Narrow the plan to the values asked for; a value that it lacks overrides the planned ones instead.

    The `later` runs, of follow-ups, are narrowed too, but are overridden only where no other run is left.
    """
    wanted: dict[str, list[Value]] = {}
    for name, text in settings:
        wanted.setdefault(name, []).append(_typed(notebook, name, text))
    # Seeds come last, so that they narrow each arm to the seeds planned for it.
    all_seeds = [*(seeds or []), *wanted.pop("seed", [])]
    if all_seeds:
        wanted["seed"] = list(parse_seeds([str(seed) for seed in all_seeds]))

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


def expand_entry(entry: object, notebook: Notebook) -> list[Parameters]:
    """The runs of one entry of `runs`."""
    if not isinstance(entry, dict) or "seeds" not in entry or set(entry) - {"seeds", "parameters"}:
        raise ValueError("an entry has `seeds`, optionally `parameters`, and nothing else.")
    grid = entry.get("parameters") or {}
    if not isinstance(grid, dict) or "seed" in grid:
        raise ValueError("`parameters` must map names, other than seed, to a value or a list of values.")
    axes: dict[str, Sequence[Value]] = {"seed": parse_seeds(entry["seeds"])}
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
    check_names([name], notebook.defaults, notebook.name)
    return parse_value(name, value, type(notebook.defaults[name]))


def _check_count(runs: int) -> None:
    if runs > MAX_RUNS:
        raise ValueError(f"That makes {runs:,} runs: the limit is {MAX_RUNS:,}.")


def _distinct(runs: Iterable[Parameters]) -> list[Parameters]:
    return list({identity(run): run for run in runs}.values())
