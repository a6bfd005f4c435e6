"""The ledger: each published figure in `book/claims`, judged against the records that test it."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

import yaml

from qfusion.report.arms import Arm, MissingRunsError, select_arm
from qfusion.runs import PlannedRun, find_study, planned_records
from qfusion.stats import prediction_interval, replication_verdict

CLAIMS = Path("book/claims")


@dataclass(frozen=True, kw_only=True)
class Finding:
    """`low` and `high` bound our 95% prediction interval for the mean of as many runs as the paper made."""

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


def read_claims(paper: str, study: Path | None = None) -> dict[str, Any]:
    return yaml.safe_load(((study or find_study()) / CLAIMS / f"{paper}.yml").read_text(encoding="utf-8"))


def ledger(study: Path | None = None, folder: Path | None = None) -> list[Finding]:
    """Every paper's findings, from the records in `folder` (by default the book's)."""
    study = study or find_study()
    findings = []
    for path in sorted((study / CLAIMS).glob("*.yml")):
        claims = read_claims(path.stem, study)
        findings += judge(path.stem, claims, planned_records(claims["notebook"], folder, study=study))
    return findings


def judge(paper: str, claims: dict[str, Any], runs: Sequence[PlannedRun], **reading: Any) -> list[Finding]:
    """One paper's findings. `reading` overrides parameters, to try another reading of an open point."""
    return [_judge_one(paper, claims, claim, runs, reading) for claim in claims["claims"]]


def _judge_one(
    paper: str,
    claims: dict[str, Any],
    claim: dict[str, Any],
    runs: Sequence[PlannedRun],
    reading: dict[str, Any],
) -> Finding:
    printed = claim["published"]
    if not isinstance(printed, str):
        raise ValueError(f"Quote the figure of {paper}'s claim {claim['id']}: YAML drops its trailing zeros.")
    decimals = -int(Decimal(printed).as_tuple().exponent)
    known = {"paper": paper, "id": claim["id"], "source": claim["source"]}
    known |= {"published": float(printed), "decimals": decimals}
    if "not_testable" in claim:
        return Finding(**known, verdict="not testable", note=claim["not_testable"])
    where = claims.get("where", {}) | claim["where"] | reading
    measure = Arm.pooled_scores if claim.get("pooled") else Arm.scores
    try:
        scores = measure(select_arm(runs, **where))[claim["score"]]
        if "minus" in claim:
            scores = scores - measure(select_arm(runs, **where | claim["minus"]))[claim["score"]]
    except MissingRunsError as error:
        return Finding(**known, verdict="missing", note=str(error))
    settings = claims | claim
    low, high = prediction_interval(scores.to_numpy(), settings["published_runs"], step=claim.get("step", 0))
    return Finding(
        **known,
        ours=float(scores.mean()),
        low=low,
        high=high,
        verdict=replication_verdict(float(printed), low, high, decimals=decimals),
        runs=len(scores),
        note=settings.get("open_point"),
    )
