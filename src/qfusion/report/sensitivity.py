"""Could we have seen a gain? What a hybrid's planted models say of its test."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import Literal

from qfusion.report.arms import Arm
from qfusion.report.results import Deciding, PaperResults
from qfusion.stats import Comparison

FOLLOW_UP = "planted"


@dataclass(frozen=True)
class Planted:
    """The hybrid with a branch in its circuit's place that tells the label of some cases.

    Attributes
    ----------
    share : float
        The share of the cases that are told, from 0 to 1.
    arm : Arm
        Its evaluations.
    hybrid : str
        The real model.
    results : PaperResults
        The real model's results, narrowed to its setting.
    planted_on : {"replacement", "no_circuit"}
        The control that the gain is measured from.
    untold : Arm or None
        The same model with no label told, where that is another one.
    """

    share: float
    arm: Arm
    hybrid: str
    results: PaperResults
    planted_on: Literal["replacement", "no_circuit"]
    untold: Arm | None

    @cached_property
    def deciding(self) -> Deciding:
        """Against the hybrid's own two controls, in its metric and with its margin."""
        controls = self.results.controls(self.hybrid, "deciding")
        return Deciding(*(self.results.compare(self.arm, control) for control in controls))

    @cached_property
    def over_untold(self) -> Comparison | None:
        """What the told labels add. A model that starts ahead of its controls gets no credit for that."""
        return None if self.untold is None else self.results.compare(self.arm, self.untold)

    @property
    def is_found(self) -> bool:
        """Whether it beats both controls, and the share 0 too."""
        beats_untold = self.over_untold is None or self.over_untold.verdict == "better"
        return self.deciding.verdict == "better" and beats_untold

    @property
    def measured(self) -> Comparison:
        """What it gained."""
        return getattr(self.deciding, self.planted_on)

    @property
    def added(self) -> Comparison:
        """What it gained, leaving out any head start of the share 0."""
        return min(filter(None, (self.measured, self.over_untold)), key=lambda each: each.difference)

    @property
    def gain(self) -> float:
        """What it would gain if it got every told case right, and did as the control does on the others."""
        score = self.measured.score_b
        return self.share * (1 - score if self.measured.in_percent else score)


@dataclass(frozen=True)
class Sensitivity:
    """A hybrid's planted models, from the smallest share to the largest."""

    planted: Sequence[Planted]

    @property
    def is_false_alarm(self) -> bool:
        """Whether a branch that tells no label reads better."""
        return any(each.deciding.verdict == "better" for each in self.planted if each.share == 0)

    @cached_property
    def smallest_found(self) -> Planted | None:
        """The smallest planted gain that is found, as all larger ones are. The share 0 must not be."""
        found = list(takewhile(lambda each: each.is_found, reversed(self.planted)))
        return found[-1] if found and not self.is_false_alarm else None

    @property
    def largest_missed(self) -> Planted | None:
        """The largest planted gain that is not found."""
        return next((each for each in reversed(self.planted) if each.share and not each.is_found), None)

    @property
    def detects(self) -> float | None:
        """The size of `smallest_found`."""
        return self.smallest_found.gain if self.smallest_found else None

    @property
    def finding(self) -> Literal["found", "false alarm", "no room", "deaf", "too few cases"]:
        """Whether the test found a planted gain, and if not, why.

        There is `no room` if even a perfect score would gain less than the margin. As in an audit, a network
        is `deaf` if it surely takes less than half of the largest planted gain.
        """
        if self.detects is not None:
            return "found"
        if self.is_false_alarm:
            return "false alarm"
        largest = self.planted[-1]
        if largest.gain < largest.measured.margin:
            return "no room"
        return "deaf" if largest.added.high < largest.gain / 2 else "too few cases"


def sensitivity(results: PaperResults, hybrid: str) -> Sensitivity | None:
    """Judge a hybrid's planted models.

    Parameters
    ----------
    results : PaperResults
        Narrowed to the hybrid's setting. The planted models are in the follow-up that its plan names under
        `planted`, or else in the follow-up `planted`, or else in its own runs.
    hybrid : str
        The real model.

    Returns
    -------
    Sensitivity or None
        None unless planted models are planned in this setting, and all of them are recorded.
    """
    name = results.plan.get("planted", FOLLOW_UP if FOLLOW_UP in results.follow_up_names else None)
    source = results if name is None else results.follow_up(name)
    run_models: dict[str, object] = {}
    for parameters, record in source.runs_in_setting:
        if record is None:
            return None
        run_models |= dict.fromkeys((each.model for each in record.evaluations), parameters["model"])
    arms = {
        int(match[1]) / 100: source.arm(model, run_model=run_model)
        for model, run_model in run_models.items()
        if (match := re.fullmatch(rf"planted_(\d+)_{re.escape(hybrid)}", model))
    }
    planted_on = source.plan.get("planted_on", "no_circuit")
    planted = [
        Planted(share, arms[share], hybrid, results, planted_on, untold=arms.get(0) if share else None)
        for share in sorted(arms)
    ]
    return Sensitivity(planted) if planted else None
