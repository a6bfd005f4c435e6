"""Estimating the time that missing runs will take, from the runs already made."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from statistics import fmean

from qfusion.runs.parameters import Parameters, configuration


class TimeLeft:
    """A missing run is expected to take as long as its other seeds did, or else its notebook's other runs."""

    def __init__(self) -> None:
        self._missing: Counter[tuple[str, Hashable]] = Counter()
        self._seconds: defaultdict[Hashable, list[float]] = defaultdict(list)

    def expect(self, notebook: str, runs: Iterable[Parameters]) -> None:
        self._missing.update((notebook, configuration(run)) for run in runs)

    def discard(self, notebook: str, parameters: Parameters) -> None:
        self._missing[notebook, configuration(parameters)] -= 1

    def observe(self, notebook: str, parameters: Parameters, seconds: float) -> None:
        self._seconds[notebook, configuration(parameters)].append(seconds)
        self._seconds[notebook].append(seconds)

    def seconds(self, *, jobs: int = 1) -> float | None:
        """None while some notebook has no finished run to judge by."""
        means = {key: fmean(seconds) for key, seconds in self._seconds.items()}
        missing = +self._missing
        if any(notebook not in means for notebook, _ in missing):
            return None
        total = sum(count * means.get(key, means[key[0]]) for key, count in missing.items())
        return total / max(1, min(jobs, missing.total()))


def format_duration(seconds: float) -> str:
    if round(seconds) < 120:
        return f"{seconds:.0f} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes:02} min" if hours else f"{minutes} min"
