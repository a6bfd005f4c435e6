"""Do the records belong to today's code and plan? Each check passes, fails, or says why it could not run."""

import math
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from qfusion.runs.difference import compare_records, rounds_alike
from qfusion.runs.execution import execute
from qfusion.runs.jobs import ChosenRuns
from qfusion.runs.notebook import Notebook
from qfusion.runs.parameters import Parameters, configuration, gpu_of, identity, run_name
from qfusion.runs.reading import scan_records
from qfusion.runs.record import Evaluation, Record, record_path
from qfusion.runs.replay import Replay, replay
from qfusion.runs.spot_checks import SpotCheck, choose_spot_checks
from qfusion.stats.scores import classification_scores

SCORE_TOLERANCE = 1e-5  # Probabilities are stored in single precision.
# The first loss comes before any update, so another processor moves it only by rounding. Later, rounding can
# flip a ReLU, and with it a part of the gradient.
FIRST_LOSS_TOLERANCE, FINGERPRINT_TOLERANCE = 1e-5, 0.02


class RecordCheck(NamedTuple):
    """One line of `qfusion verify`. `skipped` is a check that nobody asked for, and counts neither way."""

    state: Literal["passed", "failed", "not checked", "skipped"]
    summary: str
    causes: Sequence[str] = ()


def check_records(
    study: Path, request: ChosenRuns, folder: Path, *, download: bool = False
) -> Iterator[RecordCheck]:
    """Check the records of the chosen runs in `folder`, the quick checks first."""
    notebook, chosen, planned, on_request = request
    found, damage = scan_records(folder / notebook.name, notebook.defaults, with_arrays=True)
    absent = [run for run in chosen if identity(run) not in found]
    missing = [f"{run_name(run)} is missing" for run in absent if identity(run) not in on_request]
    summary = f"{len(chosen) - len(absent)} of {len(chosen)} runs are recorded"
    if to_come := len(absent) - len(missing):
        summary += f", with {to_come} still to come in follow-ups"
    yield _check(summary, missing)

    known = {*planned, *map(identity, chosen)}
    if strays := [record.path.name for key, record in found.items() if key not in known]:
        yield _check("Some records are not in the plan", strays)

    records = [found[identity(run)] for run in chosen if identity(run) in found]
    yield _check(f"{len(records)} records are whole, and {len(damage)} damaged", damage)
    if not records:
        return
    yield _check_scores(records)

    sample, spot_checks = _one_of_each_kind(records), choose_spot_checks(study, notebook, records)
    with tempfile.TemporaryDirectory(prefix="qfusion-") as scratch:
        starts = [_runnable_here(each.parameters) for each in sample]
        whole = [_runnable_here(each.parameters) for each in spot_checks]
        replays = replay(notebook, starts, whole, folder=Path(scratch), download=download)
        yield from _check_fingerprints(sample, replays[: len(sample)])
        for spot_check, run, again in zip(spot_checks, whole, replays[len(sample) :], strict=True):
            yield _check_rerun(spot_check, again, record_path(Path(scratch), notebook.name, run))
    if not spot_checks:
        yield RecordCheck("skipped", "None of these runs is quick enough to rerun whole. `--full` reruns one")


def check_full_rerun(notebook: Notebook, record: Record) -> RecordCheck:
    """Run one recorded run again, from start to end."""
    name, run = run_name(record.parameters), _runnable_here(record.parameters)
    with tempfile.TemporaryDirectory(prefix="qfusion-") as scratch:
        if failure := execute(notebook, run, folder=Path(scratch)):
            return RecordCheck("failed", f"{name} did not run to its end", [failure])
        rerun = Record.read(record_path(Path(scratch), notebook.name, run))
        found = compare_records(record, rerun)
    if found.is_identical:
        return RecordCheck("passed", f"A full rerun of {name} repeats every score and prediction exactly")
    if found.mismatches:
        return _check(
            f"A full rerun of {name} has other evaluations or cases than its record", found.mismatches
        )
    models = dict.fromkeys(each.model for each in found.changes)
    changes = [
        f"The results differ for: {', '.join(models)}",
        f"{found.predictions_changed:,} of {found.predictions:,} predicted classes changed",
    ]
    # Only a model's own first steps show that its arithmetic is the record's.
    if rounds_alike(record, rerun) and record.fingerprints.keys() & {*models, "all"}:
        return _check(f"A full rerun of {name} starts as its record does, and ends differently", changes)
    cause = (
        "This machine or its libraries may round differently from the record's, and fitting magnifies that"
    )
    return RecordCheck(
        "not checked", f"A full rerun of {name} can't be expected to repeat exactly", [*changes, cause]
    )


def _runnable_here(parameters: Parameters) -> Parameters:
    """Where there is no GPU, the CPU takes its place."""
    if not gpu_of(parameters):
        return parameters
    import torch  # Slow to import.

    return parameters if torch.cuda.is_available() else parameters | {"device": "cpu"}


def _check(summary: str, faults: Sequence[str]) -> RecordCheck:
    return RecordCheck("failed" if faults else "passed", summary, faults)


def _check_scores(records: Sequence[Record]) -> RecordCheck:
    recomputed, stored, faults = 0, 0, []
    for record in records:
        for each in record.evaluations:
            stored += len(each.scores)
            where = f"{record.path.name}, {each.name}"
            try:
                scores = _recomputed(each)
            except ValueError as error:
                faults.append(f"{where}: {error}")
                continue
            recomputed += len(scores)
            faults += [
                f"{where}: {name} is stored as {each.scores[name]:.6g}, but its predictions give {value:.6g}"
                for name, value in scores.items()
                if not math.isclose(each.scores[name], value, abs_tol=SCORE_TOLERANCE)
            ]
    summary = f"{recomputed:,} scores were recomputed from their predictions"
    if stored > recomputed:
        summary += f" ({stored - recomputed:,} more have none to be recomputed from)"
    return _check(summary, faults)


def _recomputed(evaluation: Evaluation) -> dict[str, float]:
    labels, probabilities, predictions = evaluation.labels, evaluation.probabilities, evaluation.predictions
    if labels is None or probabilities is None or predictions is None:
        return {}
    if not np.array_equal(predictions, probabilities.argmax(axis=1)):
        raise ValueError("the predictions are not the most probable classes")
    scores = classification_scores(labels, probabilities)
    return {name: scores[name] for name in evaluation.scores if name in scores}


def _one_of_each_kind(records: Sequence[Record]) -> list[Record]:
    # Seeds of one arm differ only in their random numbers, unless different code or data made them.
    kinds: dict[tuple, Record] = {}
    for record in records:
        made_by = [record.provenance[key] for key in ("commit", "library_commit", "clean")]
        kinds.setdefault((configuration(record.parameters), *made_by, *record.provenance["data"]), record)
    return list(kinds.values())


def _check_fingerprints(sample: Sequence[Record], replays: Sequence[Replay]) -> Iterator[RecordCheck]:
    shares, faults, obstacles = [], [], []
    for record, again in zip(sample, replays, strict=True):
        if obstacle := _obstacle(record, again):
            obstacles.append(obstacle)
        elif again.error:
            faults.append(f"{record.path.name}: {again.error}")
        else:
            share, where = _largest_gap(record, again)
            shares.append(share)
            if _runnable_here(record.parameters) != record.parameters:
                where += ", on this CPU in place of the record's GPU"
            if share > 1:
                faults.append(f"{record.path.name}: today's code trains differently ({where})")
    if shares or faults:
        within = "" if faults else f", and use {max(shares):.0%} of the tolerance at most"
        yield _check(
            f"The first steps of {_count(len(sample) - len(obstacles))} were replayed{within}", faults
        )
    if obstacles:
        summary = f"{_count(len(obstacles))} can't be replayed on the data here"
        yield RecordCheck("not checked", summary, list(dict.fromkeys(obstacles)))


def _check_rerun(spot_check: SpotCheck, again: Replay, path: Path) -> RecordCheck:
    record = spot_check.record
    name = run_name(record.parameters)
    if spot_check.arms:
        name += f" ({spot_check.arms})"
    if obstacle := _obstacle(record, again):
        return RecordCheck("not checked", f"{name} can't be rerun on the data here", [obstacle])
    if again.error or not path.exists():
        return RecordCheck("failed", f"{name} did not run to its end", [again.error or "It wrote no record."])
    rerun = Record.read(path)
    if faults := [*spot_check.faults(rerun), *_check_scores([rerun]).causes]:
        return RecordCheck("failed", f"Today's code gives other results for {name}", faults)
    if rounds_alike(record, rerun):
        return RecordCheck("passed", f"A rerun of {name} repeats its cases, labels and results")
    if math.isfinite(spot_check.tolerance):
        scores = f"and its scores to within {spot_check.tolerance:g}"
    else:
        scores = "but its scores can't be compared"
    return RecordCheck(
        "passed", f"A rerun of {name} repeats its cases and labels, {scores}, as it rounds differently here"
    )


def _count(runs: int) -> str:
    return "1 run" if runs == 1 else f"{runs} runs"


def _obstacle(record: Record, again: Replay) -> str | None:
    if again.lacks_data:
        return again.error
    recorded = record.provenance["data"]
    if not again.error and not set(again.data) <= set(recorded):
        checksums = f"{', '.join(again.data)}, not {', '.join(recorded)}"
        return f"The data here is another variant, or its loader has changed: {checksums}"
    return None


def _largest_gap(record: Record, again: Replay) -> tuple[float, str]:
    """The largest gap between two fingerprints as a share of its tolerance, and where it lies."""
    then, now = _series(record.fingerprints), _series(again.fingerprints)
    if not then or then.keys() != now.keys() or any(len(then[key]) != len(now[key]) for key in then):
        return math.inf, "the fingerprints are absent or have different parts"
    found = []
    for (model, name), series in then.items():
        gaps = np.abs(now[model, name] - series) / (np.abs(series).max() or 1)
        found.append((gaps.max() / FINGERPRINT_TOLERANCE, f"{model}'s {name} moved by {gaps.max():.1%}"))
        if name == "loss":
            found.append((gaps[0] / FIRST_LOSS_TOLERANCE, f"{model}'s first loss moved by {gaps[0]:.3%}"))
    return max(found)


def _series(fingerprints: dict[str, dict[str, list[float]]]) -> dict[tuple[str, str], np.ndarray]:
    return {
        (model, name): np.array(series)
        for model, marks in fingerprints.items()
        for name, series in marks.items()
    }
