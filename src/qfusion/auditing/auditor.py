"""`audit`: read the inputs, draw the splits, probe the model, fit every arm, and judge."""

import pickle
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle
import joblib
import numpy as np
import torch
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from qfusion.auditing import report
from qfusion.auditing.arms import BASELINES, HYBRID, PLANTED, STRESSES
from qfusion.auditing.arrays import as_inputs, as_sample
from qfusion.auditing.design import Design, Split, leaks_found, make_design
from qfusion.auditing.fitting import ArmFit, Trial, train_together, unsuited_baselines
from qfusion.auditing.folder import Folder, open_folder
from qfusion.auditing.inputs import CONTROLS, Settings, default_metric
from qfusion.auditing.judging import Judge
from qfusion.auditing.networks import Factory, all_seeded
from qfusion.auditing.probe import Probe, probe_model
from qfusion.auditing.result import Audit
from qfusion.circuits.call_forms import Survey
from qfusion.data.splits import TEST
from qfusion.readers.cells import value_key
from qfusion.readers.samples import Sample
from qfusion.text import printable


def audit(
    make_model: Factory,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    keep: Any = (),
    validation: Any = None,
    test: Any = None,
    seeds: Iterable[int] = range(5),
    folds: int = 5,
    metric: str | None = None,
    positive: Any = None,
    margin: float = 0.01,
    controls: Iterable[str] = CONTROLS,
    baselines: Mapping[str, Any] | None = None,
    quantum: str | type | Iterable[str | type] = (),
    preprocess: Any = None,
    output: str | None = None,
    train: Callable[..., Any] | None = None,
    learning_rates: Sequence[float] = (0.001, 0.01, 0.1),
    epochs: int = 60,
    batch_size: int = 32,
    patience: int = 8,
    device: str = "cpu",
    jobs: int = 1,
    scheduler: str | None = None,
    out: str | Path | None = None,
    progress: bool = True,
) -> Audit:
    """Does the quantum part of this model help? Train it and matched controls on the same splits.

    Parameters
    ----------
    make_model
        A class or function that gives a new, untrained torch classifier with a circuit in it.
    X, y
        Inputs (cases, ...) and a class for each case, as arrays, tensors or pandas objects. For a model that
        takes several tensors, X is a tuple of arrays. Or X is a Dataset of (inputs..., label), with no y.
    groups
        The patient, say, of each case. A group is never split.
    keep
        Columns of X, by name or position, that are real features though they look like a leak.
    validation, test
        The data set's own parts, in place of cross-validation: (X, y), (X, y, groups) or a Dataset.
    seeds, folds
        Each seed draws its own folds, weights and batch order.
    metric
        Any of `qfusion.compare`'s. The default is accuracy, or balanced accuracy on skewed labels.
    positive
        The class that sensitivity, specificity and f1 are about.
    margin
        The largest difference that does not matter.
    controls
        Which to run besides the two that decide the verdict.
    baselines
        Your own rivals by name: scikit-learn classifiers, or functions that return a torch module.
    quantum
        The name or class of each module that runs a circuit which the audit does not find by itself.
    preprocess
        A scikit-learn transformer, refitted on the training rows of each split.
    output
        "logits", "probabilities", "log_probabilities" or "expectation", if the probe can't tell.
    train
        ``train(model, training, validation, learning_rate)``, in place of our loop. Each set is a tuple of
        tensors: the inputs, then class numbers. It trains the model in place, or returns the trained one.
    learning_rates
        Every arm tries each in every split, and keeps the best on the validation rows.
    epochs, batch_size, patience
        For AdamW on cross-entropy, which stops after ``patience`` epochs with no fall in validation loss.
    device
        Where torch computes.
    jobs, scheduler
        How many processes fit at once (-1 for all cores), or the address of a dask scheduler. Neither
        changes the predictions.
    out
        A folder for the report and for each finished fit. Calling again resumes.
    progress
        Whether to show a progress bar.

    Returns
    -------
    Audit
        With ``verdict``, ``headline``, and a `Comparison` for each control in ``comparisons``.
    """
    if not isinstance(jobs, Integral) or (jobs < 1 and jobs != -1):
        raise ValueError(f"jobs must be a whole number of at least 1, or -1 for all cores, not {jobs!r}.")
    sample = (
        X
        if isinstance(X, Sample)
        else as_sample(X, y, groups=groups, validation=validation, test=test, keep=keep)
    )
    if preprocess is None:
        as_inputs(sample.x)
    classes = {value_key(name): name for name in sample.classes}
    settings = Settings(
        seeds=tuple(range(seeds) if isinstance(seeds, int) else seeds),
        folds=folds,
        metric=metric or default_metric(sample.y if sample.parts is None else sample.y[sample.parts != TEST]),
        positive=None if positive is None else classes.get(value_key(printable(positive)), str(positive)),
        margin=margin,
        controls=(controls,) if isinstance(controls, str) else tuple(controls),
        baselines=dict(baselines or {}),
        preprocess=preprocess,
        output=output,
        train=train,
        learning_rates=tuple(map(float, np.atleast_1d(learning_rates))),
        epochs=epochs,
        batch_size=batch_size,
        patience=patience,
        device=device,
        quantum=tuple(quantum) if isinstance(quantum, list | tuple | set) else (quantum,),
        arguments=getattr(sample, "arguments", ()),
    )
    # Whatever the user's code draws outside a fit is repeatable, and their own streams stay where they were.
    with all_seeded(0, "audit"), torch.enable_grad():
        return _run(make_model, sample, settings, _Workers(jobs, scheduler, progress), out)


_Task = list[tuple[Split, list[str]]]  # splits that are fitted together, and the arms that each lacks
_NEED_THE_HYBRID = (HYBRID, PLANTED, *STRESSES)


class _Workers(NamedTuple):
    jobs: int
    scheduler: str | None
    show_progress: bool


class _Study(NamedTuple):
    """All that any process needs to fit an arm on a split."""

    sample: Sample
    settings: Settings
    probe: Probe
    in_preprocess: Survey | None

    def fits(self, task: _Task) -> Iterator[tuple[Split, str, ArmFit]]:
        trials = [
            (Trial(self.sample, split, self.settings, self.in_preprocess), names) for split, names in task
        ]
        wanted = dict.fromkeys(name for _, names in task for name in names)
        if len(trials) > 1:
            with_hybrid = [trial for trial, names in trials if set(names) & set(_NEED_THE_HYBRID)]
            train_together(with_hybrid, HYBRID, self.probe)
        for name in wanted:
            missing = [trial for trial, names in trials if name in names]
            if len(trials) > 1 and name != HYBRID and (name == PLANTED or self.probe.sizes.get(name)):
                train_together(missing, name, self.probe)
            for trial in missing:
                yield trial.split, name, trial.fit(name, self.probe)


def _run(
    make_model: Factory, sample: Sample, settings: Settings, workers: _Workers, out: str | Path | None
) -> Audit:
    design = make_design(sample, settings.folds)
    splits = [split for seed in settings.seeds for split in design.splits(int(seed))]
    judge = Judge(design, splits, settings)
    rehearsal = judge.rehearse()
    first = Trial(sample, design.splits(0)[0], settings)
    probe = probe_model(make_model, first)
    study = _Study(sample, settings, probe, first.in_preprocess)
    plain = list(BASELINES) if "baselines" in settings.controls else []
    unsuited = unsuited_baselines(first, splits, sample.y) if plain else {}
    others = [name for name in [*plain, *settings.baselines] if name not in {*unsuited, *probe.sizes}]
    names = [*probe.sizes, *others, *([PLANTED] if probe.row_orders else []), *probe.stresses]
    leaks = leaks_found(design)

    with open_folder(out) as folder:
        with _threads(probe.threads):
            folder.claim(design, first, probe, names)
            _repeat_saved_fits(study, design, folder)
            print(*report.plan(design, settings, probe, rehearsal), sep="\n", flush=True)
            fits = _all_fits(study, splits, names, folder, workers)
        arms = {name: judge.pool(each) for name, each in fits.items()}
        comparisons = judge.verdicts(arms, probe)
        result = Audit(
            design=design,
            settings=settings,
            probe=probe,
            arms=arms,
            comparisons=comparisons,
            planted=judge.positive_control(arms, comparisons) if PLANTED in arms else None,
            folds=judge.folds,
            skipped=probe.skipped | unsuited,
            leaks=tuple(leaks),
            reference=getattr(make_model, "reference_description", None),
        )
        if folder.path is not None:
            result.save(folder.path)
    return result


def _repeat_saved_fits(study: _Study, design: Design, folder: Folder) -> None:
    """A user's training function or classifier can change in ways that only running it shows."""
    settings = study.settings
    checks = {name: f"the baseline {name!r}" for name in settings.baselines if name not in study.probe.sizes}
    if settings.train:
        checks[HYBRID] = "the training function"
    for name, subject in checks.items():
        for seed in folder.saved_seeds(name):
            split = design.splits(seed)[0]
            if before := folder.load(split, name):
                [(_, _, again)] = study.fits([(split, [name])])
                if not np.allclose(again.probabilities, before.probabilities, atol=1e-3):
                    folder.refuse(f"{subject}, which did not repeat a saved fit")
                break


def _all_fits(
    study: _Study, splits: list[Split], names: list[str], folder: Folder, workers: _Workers
) -> dict[str, list[ArmFit]]:
    """Load the fits that the folder holds, and run the others."""
    fits = {(split[:2], name): fit for split in splits for name in names if (fit := folder.load(split, name))}
    lacking = [(split, [name for name in names if (split[:2], name) not in fits]) for split in splits]
    lacking, size = [(split, missing) for split, missing in lacking if missing], study.probe.splits_at_once
    tasks = [lacking[start : start + size] for start in range(0, len(lacking), size)]
    trained = [name for name in names if name not in STRESSES]
    total, saved = len(splits) * len(trained), sum(name in trained for _, name in fits)
    if saved:
        print(f"Resuming: {saved:,} of {total:,} fits are already saved.", flush=True)
    interval = 0.1 if sys.stderr.isatty() else 5
    is_hidden = not (workers.show_progress and tasks)
    with tqdm(total=total - saved, unit="fit", disable=is_hidden, mininterval=interval, smoothing=0) as bar:
        for split, name, fit in _finished(study, tasks, workers):
            folder.save(split, name, fit)
            fits[split[:2], name] = fit
            bar.update(name in trained)
    return {name: [fits[split[:2], name] for split in splits] for name in names}


def _finished(study: _Study, tasks: list[_Task], workers: _Workers) -> Iterator[tuple[Split, str, ArmFit]]:
    jobs = max(joblib.cpu_count() // study.probe.threads, 1) if workers.jobs == -1 else workers.jobs
    if not tasks or (jobs == 1 and workers.scheduler is None):
        for task in tasks:
            yield from study.fits(task)
        return
    try:
        # As an array, so that joblib and dask send it to each worker once.
        packed = np.frombuffer(cloudpickle.dumps(study), dtype=np.uint8)
    except (TypeError, pickle.PicklingError) as error:
        raise ValueError(f"The model can't be sent to another process ({error}). Use jobs=1.") from error
    if workers.scheduler is None:
        parallel = joblib.Parallel(jobs, return_as="generator_unordered")
        for fits in parallel(joblib.delayed(_fit_elsewhere)(packed, task) for task in _divided(tasks, jobs)):
            yield from fits
        return
    from qfusion.runs.cluster import connect

    with connect(workers.scheduler) as client:
        from distributed import as_completed

        client.wait_for_workers(1)
        sent = client.scatter(packed, hash=False)
        tasks = _divided(tasks, len(client.nthreads()))
        futures = [client.submit(_fit_elsewhere, sent, task, pure=False) for task in tasks]
        for future in as_completed(futures, loop=client.loop):
            yield from future.result()


def _divided(tasks: list[_Task], workers: int) -> list[_Task]:
    """With few tasks a worker, each arm is a task. Those that need the trained hybrid stay with it."""
    if len(tasks) >= 4 * workers:
        return tasks
    divided: dict[tuple[int, str], _Task] = {}
    for number, task in enumerate(tasks):
        for split, names in task:
            groups: dict[str, list[str]] = {}
            for name in names:
                groups.setdefault(HYBRID if name in _NEED_THE_HYBRID else name, []).append(name)
            for leader, group in groups.items():
                divided.setdefault((number, leader), []).append((split, group))
    return list(divided.values())


def _fit_elsewhere(packed: np.ndarray, task: _Task) -> list[tuple[Split, str, ArmFit]]:
    study = pickle.loads(packed.data)
    with _one_fit_at_a_time, _threads(study.probe.threads):
        return list(study.fits(task))


# A dask worker may have several threads, and they would share torch's random generator.
_one_fit_at_a_time = threading.Lock()


@contextmanager
def _threads(count: int) -> Iterator[None]:
    """The rounding of a sum depends on the thread count, so every process fits with the same."""
    before = torch.get_num_threads()
    try:
        with threadpool_limits(count):
            torch.set_num_threads(count)
            yield
    finally:
        torch.set_num_threads(before)
