"""Runs in the words of the command line."""

import json
import shlex
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from pathlib import Path

from qfusion.runs.jobs import select_work
from qfusion.runs.parameters import Parameters, Value, configuration, identity
from qfusion.runs.plan import expand_plan, follow_ups
from qfusion.runs.study import read_plan
from qfusion.text import printable


def sweep_commands(study: Path, notebook: str, runs: Sequence[Parameters], out: Path) -> Iterator[str]:
    """The `qfusion run` commands that make just these runs: one for each set that differs only in seed."""
    plan, [selection] = read_plan(study), select_work(study, notebook)
    by_configuration: dict[Hashable, list[Parameters]] = defaultdict(list)
    for run in runs:
        by_configuration[configuration(run)].append(run)
    for alike in by_configuration.values():
        words = ["qfusion", "run", notebook, "--seeds", seed_ranges(int(run["seed"]) for run in alike)]
        for name, value in alike[0].items():
            if name != "seed" and any(run.get(name) != value for run in selection.planned):
                words += ["-p", name, _typed(value)]
        if by_name := set(map(identity, alike)) & set(map(identity, selection.by_name)):
            for name in follow_ups(plan, notebook):
                if by_name & set(map(identity, expand_plan(plan, selection.notebook, name))):
                    words += ["--follow-up", name]
                    break
        yield shlex.join([*words, "--out", str(out)])


def seed_ranges(seeds: Iterable[int]) -> str:
    """Seeds as `--seeds` takes them."""
    present = set(seeds)
    firsts = sorted(seed for seed in present if seed - 1 not in present)
    lasts = sorted(seed for seed in present if seed + 1 not in present)
    return ",".join(str(a) if a == b else f"{a}-{b}" for a, b in zip(firsts, lasts, strict=True))


def describe_parameters(parameters: Parameters) -> str:
    """As in `dataset=wine epochs=5`."""
    return " ".join(printable(f"{name}={value}") for name, value in parameters.items())


def short_path(path: Path, start: Path | None = None) -> Path:
    """From `start` or the working directory, if it lies there."""
    start = start or Path.cwd()
    return path.relative_to(start) if path.is_relative_to(start) else path


def _typed(value: Value) -> str:
    return value if isinstance(value, str) else json.dumps(value)
