"""Estimating the time that missing runs will take, from the runs already made."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from statistics import fmean

from qfusion.runs.parameters import Parameters, configuration
from qfusion.runs.record import Record


class TimeLeft:
    """A missing run is expected to take as long as its other seeds did. Other settings say nothing of it."""

    def __init__(self) -> None:
        self._missing: Counter[tuple[str, Hashable]] = Counter()
        self._seconds: defaultdict[tuple[str, Hashable], list[float]] = defaultdict(list)

    def expect(self, notebook: str, runs: Iterable[Parameters]) -> None:
        self._missing.update((notebook, configuration(run)) for run in runs)

    def discard(self, notebook: str, parameters: Parameters) -> None:
        self._missing[notebook, configuration(parameters)] -= 1

    def observe(self, notebook: str, parameters: Parameters, seconds: float) -> None:
        self._seconds[notebook, configuration(parameters)].append(seconds)

    def observe_record(self, record: Record) -> None:
        # Sharing a core inflates the wall time, and using several inflates the CPU time.
        wall = record.provenance["seconds"]
        self.observe(
            record.notebook, record.parameters, min(wall, record.provenance.get("cpu_seconds", wall))
        )

    def describe(self, *, jobs: int = 1) -> str:
        """The time left, for those runs whose time is known."""
        missing = +self._missing
        known = Counter({key: count for key, count in missing.items() if key in self._seconds})
        if not known:
            return "time left not yet known"
        total = sum(count * fmean(self._seconds[key]) for key, count in known.items())
        duration = format_duration(total / min(jobs, known.total()))
        if unknown := missing.total() - known.total():
            return f"about {duration} for {known.total()}, and not known for {unknown} with no finished seed"
        return f"about {duration} left"


def format_duration(seconds: float) -> str:
    if round(seconds) < 120:
        return f"{seconds:.0f} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes:02} min" if hours else f"{minutes} min"
