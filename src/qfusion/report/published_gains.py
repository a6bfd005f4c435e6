"""The gain that a paper reports for a hybrid, beside our interval for the same comparison."""

from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from typing import Any

from qfusion.report.results import PaperResults
from qfusion.stats import Comparison


@dataclass(frozen=True)
class PublishedGain:
    """A paper's gain is over a model of its own choosing, which need not be one of our deciding controls.

    Attributes
    ----------
    gain : float
        In the metric's units.
    rounding : float
        How far it may be off, as the difference of two printed numbers.
    over : str
        That model, in words.
    is_claimed : bool
        Whether the paper puts this gain forward, and does not merely print it.
    results : PaperResults
        Narrowed to the hybrid's setting.
    where, minus : dict
        What picks our runs of the hybrid, and what differs for those of the other model.
    """

    gain: float
    rounding: float
    over: str
    is_claimed: bool
    results: PaperResults = field(repr=False, compare=False)
    where: dict[str, Any]
    minus: dict[str, Any]

    @cached_property
    def ours(self) -> Comparison:
        """The same two models in our runs."""
        return self.results.compare(
            self.results.arm(**self.where), self.results.arm(**self.where | self.minus)
        )

    @property
    def is_excluded(self) -> bool:
        """Whether our interval rules it out, whatever its rounding hides."""
        return not self.ours.low - self.rounding <= self.gain <= self.ours.high + self.rounding


def find_published_gain(
    claims: dict[str, Any], setting: str, hybrid: str, results: PaperResults
) -> PublishedGain | None:
    """Look a hybrid up under `gains` in its claims file, by the full name of its setting."""
    for entry in claims.get("gains", []):
        if entry["setting"] == setting and hybrid in entry["published"]:
            printed = str(entry["published"][hybrid])
            return PublishedGain(
                gain=float(printed),
                rounding=10.0 ** int(Decimal(printed).as_tuple().exponent),
                over=entry["over"],
                is_claimed=hybrid in entry.get("claimed", entry["published"]),
                results=results,
                where={"model": hybrid} | entry.get("where", {}),
                minus=entry["minus"],
            )
    return None
