"""Each published number in `book/claims`, judged against the records that test it."""

import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from qfusion.report.arms import LOSSES, Arm, MissingRunsError, latest_arm, select_arm
from qfusion.runs import PlannedRun, Record, find_study, load_records, planned_records
from qfusion.runs.notebook import read_notebook
from qfusion.runs.study import RERUN_VARIABLE, read_yaml
from qfusion.stats.replication import NOT_TESTABLE, prediction_interval, replication_verdict

CLAIMS = Path("book/claims")
MISSING = "missing"
# These say which arms a run fits and on what machine, and change no arm's protocol.
_INCIDENTAL = ("seed", "model", "device", "threads")


@dataclass(frozen=True, kw_only=True)
class Finding:
    """A published number beside ours.

    Attributes
    ----------
    paper, id, source : str
        The claims file, the claim's name in it, and where the paper prints the number.
    published : float
        The number, which is printed with `decimals` decimals.
    ours : float or None
        Our mean over `runs` runs.
    low, high : float or None
        Our 95% prediction interval for the mean of as many runs as the paper made. That of a share
        stays within 0 and 1.
    verdict : str
        `consistent`, `ours higher`, `ours lower`, `not testable` or `missing`.
    note : str or None
        The reading on which the verdict hangs, or why there is none.
    follow_up : str or None
        The follow-up that tests the number, where the first plan does not.
    constructed : bool
        Whether the number is from synthetic data.
    """

    paper: str
    id: str
    source: str
    published: float
    decimals: int
    ours: float | None = None
    low: float | None = None
    high: float | None = None
    verdict: str
    runs: int = 0
    note: str | None = None
    follow_up: str | None = None
    constructed: bool = False


def judged(findings: Iterable[Finding]) -> list[Finding]:
    """Those of the findings that our runs confirm or miss."""
    return [finding for finding in findings if finding.verdict not in (NOT_TESTABLE, MISSING)]


def read_claims(paper: str, study: Path | None = None) -> dict[str, Any]:
    """The content of `book/claims/<paper>.yml`. A notebook with no such file has no claims."""
    path = (study or find_study()) / CLAIMS / f"{paper}.yml"
    if not path.exists():
        return {"reference": paper, "notebook": paper, "claims": []}
    return read_yaml(path)


def ledger(study: Path | None = None, folder: Path | None = None) -> list[Finding]:
    """Judge every published number of the study.

    Parameters
    ----------
    study : Path, optional
        The study's folder. By default, the nearest.
    folder : Path, optional
        A folder of records. By default, the study's `book/results`.

    Returns
    -------
    list of Finding
        One for each claim, in the order of the files' names and then of the claims.
    """
    study = study or find_study()
    findings = []
    for path in sorted((study / CLAIMS).glob("*.yml")):
        claims = read_claims(path.stem, study)
        runs = planned_records(claims["notebook"], folder, study=study)
        findings += judge(path.stem, claims, runs, study=study, folder=folder)
    return findings


def judge(
    paper: str,
    claims: dict[str, Any],
    runs: Sequence[PlannedRun],
    *,
    study: Path | None = None,
    folder: Path | None = None,
    **reading: Any,
) -> list[Finding]:
    """Judge one paper's published numbers.

    Parameters
    ----------
    paper : str
        The name that the findings carry.
    claims : dict
        As `read_claims` gives it.
    runs : sequence of PlannedRun
        The runs of the first plan.
    study, folder : Path, optional
        Where to find other records that a claim may name: another notebook's, a follow-up's or a reader's.
    **reading
        Parameters that override the claims', to try another reading of an open point.

    Returns
    -------
    list of Finding
    """

    @cache
    def runs_of(notebook: str | None, follow_up: str | None) -> Sequence[PlannedRun]:
        if notebook is None and follow_up is None:
            return runs
        return planned_records(notebook or claims["notebook"], folder, follow_up=follow_up, study=study)

    @cache
    def readers_records() -> list[list[Record]]:
        return _readers_records(claims, study or find_study(), folder)

    findings = []
    for own in claims["claims"]:
        claim = claims | own
        shared = {} if "notebook" in own else claims.get("where", {})  # Another has other parameters.
        claim["where"] = shared | own.get("where", {}) | reading
        its_runs = runs_of(own.get("notebook"), claim.get("follow_up"))
        finding = _unjudged(paper, claim)
        if "not_testable" in claim:
            finding = replace(finding, verdict=NOT_TESTABLE, note=claim["not_testable"])
            if "testable_with" in claim and "score" in claim:
                finding = _judge_on_readers_records(finding, claim, readers_records())
        elif finding.follow_up and not all(run.record for run in its_runs):
            finding = replace(finding, note=f"The follow-up {finding.follow_up} is unfinished.")
        else:
            finding = _judge_on_runs(finding, claim, its_runs)
        findings.append(finding)
    return findings


def _unjudged(paper: str, claim: dict[str, Any]) -> Finding:
    printed = claim["published"]
    if not isinstance(printed, str):
        raise ValueError(f"Quote the number of {paper}'s claim {claim['id']}: YAML drops its trailing zeros.")
    return Finding(
        paper=paper,
        id=claim["id"],
        source=claim["source"],
        published=float(printed),
        decimals=-int(Decimal(printed).as_tuple().exponent),
        verdict=MISSING,
        follow_up=claim.get("follow_up"),
        constructed=claim.get("constructed", False),
    )


def _judge_on_runs(finding: Finding, claim: dict[str, Any], runs: Sequence[PlannedRun]) -> Finding:
    def scores_of(where: dict[str, Any]) -> pd.Series:
        """For each seed. A list of conditions is averaged within the seed."""
        condition = where.get("condition", "clean")
        conditions = condition if isinstance(condition, list) else [condition]
        arms = [select_arm(runs, **where | {"condition": each}) for each in conditions]
        return sum(_measure(claim, arm) for arm in arms) / len(arms)

    try:
        scores = scores_of(claim["where"])
        if "minus" in claim:
            scores = scores - scores_of(claim["where"] | claim["minus"])
    except MissingRunsError as error:
        return replace(finding, note=str(error))
    low, high = prediction_interval(scores.to_numpy(), claim["published_runs"], step=claim.get("step", 0))
    least, most, rival = _range_and_rival(claim, finding.published, scores)
    low, high, ours = max(low, least), min(high, most), float(scores.mean())
    limits = {"rival": claim.get("rival", rival), "widest": claim.get("widest", math.inf)}
    verdict = replication_verdict(finding.published, low, high, decimals=finding.decimals, **limits)
    if claim.get("at_least") and verdict == "ours higher":
        verdict = "consistent"
    note = claim.get("open_point")
    if verdict == NOT_TESTABLE:
        note = "Our runs vary too much to tell this number from a rival, such as no gain or twice the errors."
    return replace(finding, ours=ours, low=low, high=high, verdict=verdict, runs=len(scores), note=note)


def _range_and_rival(claim: dict[str, Any], published: float, ours: pd.Series) -> tuple[float, float, float]:
    """The least and the most that the number can be, and a value that would tell another story."""
    if "minus" in claim:
        return -math.inf, math.inf, 0.0
    score = claim.get("score", "")
    if score in LOSSES or score.endswith("loss") or max(published, ours.max()) > 1:
        return 0.0 if ours.min() >= 0 else -math.inf, math.inf, 2 * published
    # A low share has no room for twice the errors, so there the rival is half the share.
    return 0.0 if ours.min() >= 0 else -1.0, 1.0, max(1 - 2 * (1 - published), published / 2)


def _measure(claim: dict[str, Any], arm: Arm) -> pd.Series:
    """The claim's number, for each seed."""
    if "histogram" in claim:
        counts = np.array(arm.arrays(claim["histogram"]))
        first, last = (round(end * counts.shape[1]) for end in claim["between"])
        return pd.Series(counts[:, first:last].sum(axis=1) / counts.sum(axis=1), index=list(arm.records))
    if claim.get("weighted"):
        return arm.weighted_scores()[claim["score"]]
    return (arm.pooled_scores() if claim.get("pooled") else arm.scores())[claim["score"]]


def _readers_records(claims: dict[str, Any], study: Path, folder: Path | None) -> list[list[Record]]:
    """The records of each protocol in `testable_with`, best first. Any other run is a trial."""
    notebook, wanted = claims["notebook"], claims["testable_with"]
    records = load_records(notebook, folder, study=study)
    if folder is None and (rerun := os.environ.get(RERUN_VARIABLE)):
        records = load_records(notebook, rerun, study=study) + records
    defaults = read_notebook(study, notebook).defaults
    fixed = defaults.keys() - {*_INCIDENTAL, *wanted.get("ignoring", [])}
    protocols = []
    for values in product(*wanted["parameters"].values()):
        protocol = defaults | dict(zip(wanted["parameters"], values, strict=True))
        protocols.append([each for each in records if all(each.parameters[k] == protocol[k] for k in fixed)])
    return protocols


def _judge_on_readers_records(
    finding: Finding, claim: dict[str, Any], protocols: list[list[Record]]
) -> Finding:
    """By the first protocol that has the claim's model for two seeds, which is the least for an interval."""
    evaluated = (claim["where"]["model"], claim["where"].get("condition", "clean"))
    for records in protocols:
        by_seed = latest_arm(records, *evaluated).records
        if len(by_seed) == 1:
            finding = replace(finding, note="One run gives no interval. Run a second seed.")
        elif by_seed:
            runs = [PlannedRun(each.parameters | {"model": "all"}, each) for each in by_seed.values()]
            verdict = _judge_on_runs(finding, claim, runs)
            used = ", ".join(f"{k}={runs[0].parameters[k]}" for k in claim["testable_with"]["parameters"])
            return replace(verdict, note=f"From your runs with {used}. {verdict.note or ''}".strip())
    return finding
