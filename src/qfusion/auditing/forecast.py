"""What can be said before training: how long it will take, and how large a gain the data can show."""

import time
from dataclasses import replace

import numpy as np

from qfusion.auditing.design import Design
from qfusion.auditing.fitting import Trial
from qfusion.auditing.probe import Probe
from qfusion.models.training import train
from qfusion.stats import METRICS, detectable_gain, guess_spread


def seconds_for_a_split(trial: Trial, probe: Probe, name: str) -> np.ndarray:
    """The time for one arm's search if it stops as early as it can, and if it never stops early."""
    settings = trial.settings
    if not probe.sizes[name]:
        return np.zeros(2)
    protocol = trial.protocol(min(settings.learning_rates))
    x, y = (part[: max(3 * settings.batch_size, 2)] for part in trial.training)
    short = replace(protocol, epochs=3, patience=3, drop_last=len(y) > settings.batch_size)
    network, stamps = trial.network(name, probe), [time.perf_counter()]
    try:
        train(
            network,
            (x, y),
            (x[: settings.batch_size], y[: settings.batch_size]),
            short,
            seed=0,
            device=settings.device,
            progress=False,
            after_epoch=lambda _: stamps.append(time.perf_counter()),
        )
    except FloatingPointError:
        return np.zeros(2)
    first, *later = np.diff(stamps)
    step = np.mean(later) / (short.steps_per_epoch(len(y)) + 0.5)  # validation costs about half a step
    epoch = step * (protocol.steps_per_epoch(len(trial.training[1])) + 0.5)
    tracing = max(first - np.mean(later), 0)
    epochs = np.array([min(settings.patience + 1, settings.epochs), settings.epochs])
    stresses = len(probe.stresses) * (name == next(iter(probe.sizes)))
    return len(settings.learning_rates) * (tracing + epochs * epoch) + (2 + 2 * stresses) * tracing


def guessed_gain(design: Design, metric: str, positive: int | None, seeds: int) -> float | None:
    """The gain found four times in five, if the two models disagree on a typical share of cases."""
    labels, units = design.sample.y[design.tested], design.units[design.tested]
    strata = {
        "all": [labels >= 0],
        "each": [labels == label for label in np.unique(labels)],
        "positive": [labels == positive],
        "negative": [labels != positive],
    }[METRICS[metric].reads]
    # A mean over classes is as uncertain as this many cases. A group counts once, to be safe.
    cases = int(len(strata) ** 2 / sum(1 / len(np.unique(units[stratum])) for stratum in strata))
    if seeds < 2 or cases < 2:
        return None
    return min(detectable_gain(guess_spread(design=design.name), seeds=seeds, cases=cases), 1.0)


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
