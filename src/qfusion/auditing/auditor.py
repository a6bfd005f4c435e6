"""`audit`: probe the model, say what is coming, train every arm on every split, and judge."""

import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from qfusion.auditing import wording
from qfusion.auditing.arms import BASELINES, HYBRID
from qfusion.auditing.design import Design, Split, make_design
from qfusion.auditing.factory import Factory, all_seeded
from qfusion.auditing.fitting import Outcome, Trial, torch_rivals, unsuited_baselines
from qfusion.auditing.folder import Folder, open_folder
from qfusion.auditing.forecast import duration, seconds_for_a_split
from qfusion.auditing.identity import identify
from qfusion.auditing.inputs import as_inputs, as_sample
from qfusion.auditing.judging import Judge
from qfusion.auditing.leaks import leaks_found
from qfusion.auditing.probe import Probe, probe_model
from qfusion.auditing.result import Audit
from qfusion.auditing.settings import CONTROLS, Settings, default_metric
from qfusion.data.splits import TEST
from qfusion.readers.samples import Sample
from qfusion.readers.tables import value_key
from qfusion.text import printable


def audit(
    make_model: Factory,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    test: Any = None,
    seeds: Iterable[int] = range(5),
    folds: int = 5,
    metric: str | None = None,
    positive: Any = None,
    margin: float = 0.01,
    controls: Iterable[str] = CONTROLS,
    baselines: Mapping[str, Any] | None = None,
    preprocess: Any = None,
    output: str | None = None,
    train: Callable[..., Any] | None = None,
    learning_rates: Sequence[float] = (0.001, 0.01, 0.1),
    epochs: int = 60,
    batch_size: int = 32,
    patience: int = 8,
    device: str = "cpu",
    out: str | Path | None = None,
    progress: bool = True,
) -> Audit:
    """Does the quantum part of this model help? Train it and matched controls on the same splits.

    Args:
        make_model: returns a new, untrained torch classifier with TorchLayers or CircuitLayers in it.
        X, y: arrays, tensors or pandas objects, with a class for each case. Or a Dataset of pairs, and no y.
        groups: the patient, say, of each case. A group is never split.
        test: a fixed test set in place of cross-validation: (X, y), (X, y, groups) or a Dataset.
        metric: any of `qfusion.compare`'s. The default is accuracy, or balanced accuracy on skewed labels.
        positive: the class that sensitivity, specificity and f1 are about.
        margin: the largest difference that does not matter.
        controls: which to run besides the two that decide the verdict.
        baselines: your own rivals by name: scikit-learn classifiers, or functions that return a torch module.
        preprocess: a scikit-learn transformer, refitted on the training rows of each split.
        output: "logits", "probabilities", "log_probabilities" or "expectation", if the probe can't tell.
        train: `train(model, training, validation, learning_rate)`, in place of our loop. Both sets are pairs
            of tensors, inputs and class numbers. It trains the model in place, or returns the trained one.
        learning_rates: every arm tries each in every split, and keeps the best on the validation rows.
        out: a folder for the report and for each finished fit. Calling again resumes.
        progress: whether to show a progress bar.
    """
    sample = X if isinstance(X, Sample) else as_sample(X, y, groups=groups, test=test)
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
    )
    # Whatever the user's code draws outside a fit is repeatable, and their own streams stay where they were.
    with all_seeded(0, "audit"):
        return _run(make_model, sample, settings, out, progress)


def _run(
    make_model: Factory, sample: Sample, settings: Settings, out: str | Path | None, progress: bool
) -> Audit:
    design = make_design(sample, settings.folds)
    splits = [split for seed in settings.seeds for split in design.splits(int(seed))]
    judge = Judge(design, splits, settings)
    rehearsal = judge.rehearse()
    first = Trial(make_model, sample, design.splits(0)[0], settings)
    rivals = torch_rivals(settings.baselines)
    probe = probe_model(
        make_model,
        rivals,
        first.examples(),
        classes=sample.classes,
        output=settings.output,
        controls=settings.controls,
    )
    plain = list(BASELINES) if "baselines" in settings.controls else []
    unsuited = unsuited_baselines(first, splits, sample.y) if plain else {}
    names = [
        *probe.sizes,
        *(name for name in [*plain, *settings.baselines] if name not in {*unsuited, *rivals}),
    ]
    leaks = leaks_found(design, first)

    with open_folder(out) as folder:
        if out is not None:
            folder.claim(identify(sample, first, probe))
        print(*wording.plan(design, settings, probe, rehearsal), sep="\n", flush=True)
        trainer = _Trainer(make_model, sample, settings, probe, folder)
        trainer.replay(design)
        outcomes = trainer.run(splits, names, first, progress=progress)
        arms = {name: judge.pool(each) for name, each in outcomes.items()}
        result = Audit(
            design=design,
            settings=settings,
            probe=probe,
            arms=arms,
            comparisons=judge.verdicts(arms, probe),
            folds=judge.folds,
            skipped=probe.skipped | unsuited,
            leaks=tuple(leaks),
            reference=getattr(make_model, "reference_description", None),
        )
        if folder.path is not None:
            result.save(folder.path)
    return result


class _Trainer:
    """Runs the fits that the folder lacks."""

    def __init__(
        self, make_model: Factory, sample: Sample, settings: Settings, probe: Probe, folder: Folder
    ) -> None:
        self.make_model, self.sample, self.settings = make_model, sample, settings
        self.probe, self.folder = probe, folder

    def run(
        self, splits: list[Split], names: list[str], first: Trial, *, progress: bool
    ) -> dict[str, list[Outcome]]:
        saved = {
            name: [self.folder.load(split, name) for split in splits]
            for name in [*names, *self.probe.stresses]
        }
        jobs = [
            (number, name)
            for number in range(len(splits))
            for name in names
            if any(saved[part][number] is None for part in [name, *self.probe.stresses * (name == HYBRID)])
        ]
        self._announce(jobs, len(splits) * len(names), first)
        trial, start = first, time.perf_counter()
        interval = 0.1 if sys.stderr.isatty() else 5
        with tqdm(
            jobs, unit="fit", disable=not (progress and jobs), mininterval=interval, smoothing=0
        ) as bar:
            for done, (number, name) in enumerate(bar):
                if trial.split is not splits[number]:
                    trial = Trial(self.make_model, self.sample, splits[number], self.settings)
                for part, outcome in self._fit(trial, name).items():
                    self.folder.save(trial.split, part, outcome)
                    saved[part][number] = outcome
                if self.settings.train and not done:
                    left = (time.perf_counter() - start) * sum(job in self.probe.sizes for _, job in jobs[1:])
                    bar.write(f"Time: going by the first fit, up to {duration(left)} more.")
        return {name: [outcome for outcome in each if outcome] for name, each in saved.items()}

    def _fit(self, trial: Trial, name: str) -> dict[str, Outcome]:
        try:
            return (
                trial.fit_network(name, self.probe) if name in self.probe.sizes else trial.fit_baseline(name)
            )
        except Exception as error:
            error.add_note(
                f"This happened in the arm {name!r}, seed {trial.split.seed}, fold {trial.split.fold}."
            )
            raise

    def replay(self, design: Design) -> None:
        """A user's training function can change in ways that only running it shows."""
        if self.settings.train and (seed := self.folder.saved_seed(HYBRID)) is not None:
            split = design.splits(seed)[0]
            before = self.folder.load(split, HYBRID)
            again = self._fit(Trial(self.make_model, self.sample, split, self.settings), HYBRID)[HYBRID]
            if before and not np.allclose(again.probabilities, before.probabilities, atol=1e-3):
                self.folder.refuse("the training function, which did not repeat a saved fit")

    def _announce(self, jobs: list[tuple[int, str]], total: int, first: Trial) -> None:
        if len(jobs) < total:
            print(f"Resuming: {total - len(jobs):,} of {total:,} fits are already saved.", flush=True)
        networks = [name for _, name in jobs if name in self.probe.sizes]
        if not networks:
            return
        if self.settings.train:
            calls = len(networks) * len(self.settings.learning_rates)
            print(f"Time: {calls:,} calls of your training function.", flush=True)
            return
        low, high = sum(
            (networks.count(name) * seconds_for_a_split(first, self.probe, name) for name in set(networks)),
            np.zeros(2),
        )
        span = " to ".join(dict.fromkeys([duration(low), duration(high)]))
        advice = " Pass out= to be able to resume." * bool(self.folder.path is None and high > 600)
        print(f"Time: about {span} for {len(jobs):,} fits, depending on early stopping.{advice}", flush=True)
