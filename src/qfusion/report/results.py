"""One object for a paper's results: its plan, its published numbers and its records."""

from collections.abc import Hashable, Iterable, Mapping
from copy import copy
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, Self

from qfusion.report.arms import Arm, compare_arms, select_arm
from qfusion.report.claims import Finding, judge, read_claims
from qfusion.runs import PlannedRun, find_study, planned_records, read_plan
from qfusion.stats import Comparison, headline, holm

# By the rules and the evaluations compared. The book asks for one comparison in several places.
_compared: dict[Hashable, Comparison] = {}


class Deciding(NamedTuple):
    """A hybrid against the two controls that decide its verdict."""

    replacement: Comparison
    no_circuit: Comparison

    @property
    def verdict(self) -> str:
        """The lower of the two verdicts."""
        return headline(self.replacement, self.no_circuit)


class PaperResults:
    """The recorded runs of one notebook, judged by the rules that its plan fixed.

    `where`, `pin`, `judged_by` and `follow_up` return a new object, and leave this one as it is.

    Parameters
    ----------
    notebook : str
        The notebook's name, which is also that of its section in the plan and of its claims file.
    folder : Path, optional
        A folder of records. By default, the study's `book/results`.
    study : Path, optional
        The study's folder. By default, the nearest.

    Attributes
    ----------
    plan : dict
        The notebook's section of `notebooks/plan.yml`.
    claims : dict
        The content of `book/claims/<notebook>.yml`.
    runs : list of PlannedRun
        Each planned run, with its record or None.

    Examples
    --------
    >>> results = PaperResults("multicircuit_fusion").where(condition="best")
    >>> results.arm("twin").scores().accuracy.mean()  # doctest: +SKIP
    >>> results.deciding("hybrid").verdict  # doctest: +SKIP
    """

    def __init__(self, notebook: str, folder: Path | None = None, *, study: Path | None = None) -> None:
        self.notebook, self._folder, self._study = notebook, folder, study or find_study()
        self.runs = self._first_runs = planned_records(notebook, folder, study=self._study)
        self.plan = read_plan(self._study)[notebook]
        self.claims = read_claims(notebook, self._study)
        self._where: dict[str, Any] = self.claims.get("where", {})
        self._pinned: dict[str, dict[str, Any]] = {}

    def where(self, **settings: Any) -> Self:
        """Look for every arm under these settings, on top of the claims file's `where`.

        Parameters
        ----------
        **settings
            Parameters of the notebook, and the `condition` and `run_model` of `select_arm`.
        """
        narrowed = copy(self)
        narrowed._where = self._where | settings
        return narrowed

    def pin(self, models: Iterable[str], **settings: Any) -> Self:
        """Look for these models under these settings, whatever the other arms have.

        Parameters
        ----------
        models : iterable of str
            Models that are recorded in their own way, such as baselines that another model's run fits.
        **settings
            As in `where`.
        """
        pinned = copy(self)
        pinned._pinned = self._pinned | dict.fromkeys(models, settings)
        return pinned

    def judged_by(self, **rules: Any) -> Self:
        """Use other rules than the plan's.

        Parameters
        ----------
        **rules
            Any of the plan's `metric`, `margin`, `deciding` and `explaining`.
        """
        judged = copy(self)
        judged.plan = self.plan | rules
        return judged

    def follow_up(self, name: str) -> Self:
        """The results of runs that were planned after scores were seen.

        Parameters
        ----------
        name : str
            One of `follow_up_names`. Its keys in the plan, such as `deciding`, replace the notebook's.
        """
        runs = planned_records(self.notebook, self._folder, follow_up=name, study=self._study)
        later = self.judged_by(**self.plan["follow_ups"][name])
        later.runs = runs
        return later

    @property
    def follow_up_names(self) -> list[str]:
        """The names of the notebook's follow-ups, in the plan's order."""
        return list(self.plan.get("follow_ups", {}))

    @property
    def swept_runs(self) -> list[PlannedRun]:
        """What `qfusion run` repeats: the first plan, and each follow-up that is not on request."""
        later = [self.follow_up(name) for name in self.follow_up_names]
        swept = [run for each in later if not each.plan.get("on_request") for run in each.runs]
        return [*self._first_runs, *swept]

    @property
    def is_finished(self) -> bool:
        """Whether every planned run has a record."""
        return all(run.record is not None for run in self.runs)

    @property
    def runs_in_setting(self) -> list[PlannedRun]:
        """Those of the `runs` whose parameters agree with `where`, whichever model they train."""
        wanted = {
            name: value for name, value in self._where.items() if name not in ("condition", "run_model")
        }
        return [run for run in self.runs if wanted.items() <= run.parameters.items()]

    def arm(self, model: str, **settings: Any) -> Arm:
        """One model's evaluations, over all the seeds that are planned for it.

        Parameters
        ----------
        model : str
            The name under which the notebook recorded it.
        **settings
            As in `where`.

        Returns
        -------
        Arm
        """
        return select_arm(self.runs, model=model, **self._where | settings | self._pinned.get(model, {}))

    def compare(self, hybrid: str | Arm, other: str | Arm, **options: Any) -> Comparison:
        """Compare two models in the plan's metric, with its margin.

        Parameters
        ----------
        hybrid, other : str or Arm
            Each is a model, or an arm from other runs on the same cases. A gain favours the first.
        **options
            For `compare_arms`, such as `keep` or another `metric`.

        Returns
        -------
        Comparison
        """
        rules = {"metric": self.plan["metric"], "margin": self.plan["margin"]} | options
        a, b = (self.arm(each) if isinstance(each, str) else each for each in (hybrid, other))
        if rules.keys() != {"metric", "margin"}:
            return compare_arms(a, b, **rules)
        key = (*rules.values(), *(tuple(chain(*arm.evaluations.values())) for arm in (a, b)))
        if key not in _compared:
            _compared[key] = compare_arms(a, b, **rules)
        return _compared[key]

    def controls(self, hybrid: str, role: str) -> list[str]:
        """The names of a hybrid's controls in the plan.

        Parameters
        ----------
        hybrid : str
            The model.
        role : {"deciding", "explaining"}
            Which of them.
        """
        listed = self.plan[role]
        return listed[hybrid] if isinstance(listed, Mapping) else listed

    def deciding(self, hybrid: str, **options: Any) -> Deciding:
        """Compare a hybrid with its classical replacement, and with no circuit.

        Parameters
        ----------
        hybrid : str
            The model.
        **options
            As in `compare`.

        Returns
        -------
        Deciding
        """
        names = self.controls(hybrid, "deciding")
        return Deciding(*(self.compare(hybrid, other, **options) for other in names))

    def explaining(self, hybrid: str, **options: Any) -> dict[str, Comparison]:
        """Compare a hybrid with its other controls, as one family under Holm's correction.

        Parameters
        ----------
        hybrid : str
            The model.
        **options
            As in `compare`.

        Returns
        -------
        dict
            The comparison with each control, by the control's name.
        """
        names = self.controls(hybrid, "explaining")
        return holm({other: self.compare(hybrid, other, **options) for other in names})

    def every_control(self, hybrid: str, **options: Any) -> dict[str, Comparison]:
        """The comparisons of `deciding` and then those of `explaining`, which take the same arguments.

        Returns
        -------
        dict
            The comparison with each control, by the control's name.
        """
        deciding = zip(self.controls(hybrid, "deciding"), self.deciding(hybrid, **options), strict=True)
        return dict(deciding) | self.explaining(hybrid, **options)

    def findings(self, **reading: Any) -> dict[str, Finding]:
        """Judge each published number. Its claim says which runs test it, so `where` has no say.

        Parameters
        ----------
        **reading
            Parameters that override the claims', to try another reading of an open point.

        Returns
        -------
        dict
            The finding of each claim, by its id.
        """
        places = {"study": self._study, "folder": self._folder}
        found = judge(self.notebook, self.claims, self._first_runs, **places | reading)
        return {finding.id: finding for finding in found}
