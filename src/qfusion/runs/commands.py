"""Runs in the words of the command line."""

import json
import shlex
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from pathlib import Path

from qfusion.runs.parameters import Parameters, configuration
from qfusion.text import printable


def sweep_commands(
    notebook: str, runs: Sequence[Parameters], planned: Sequence[Parameters], out: Path
) -> Iterator[str]:
    """The `qfusion run` commands that pick just `runs` from `planned`: one for each configuration."""
    by_configuration: dict[Hashable, list[Parameters]] = defaultdict(list)
    for run in runs:
        by_configuration[configuration(run)].append(run)
    for alike in by_configuration.values():
        words = ["qfusion", "run", notebook, "--seeds", seed_ranges(int(run["seed"]) for run in alike)]
        for name, value in alike[0].items():
            if name != "seed" and {run.get(name) for run in planned} != {value}:
                words += ["-p", name, value if isinstance(value, str) else json.dumps(value)]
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
