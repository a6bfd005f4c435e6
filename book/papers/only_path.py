"""Tables shared by the two chapters in which the circuit is the only path."""

import numpy as np
import pandas as pd

from qfusion.report.tables import count, gain, percent, points, table

LEARNERS = {
    "own_angles": "the circuit, from the teacher's angles",
    "new_angles": "the circuit, from new angles",
    "replacement": "the classical replacement",
}


def planted_table(sensitivities):
    rows = {}
    for setting, found in sensitivities.items():
        for each in found.planted[1:]:  # With a share of 0, it is the replacement.
            rows[f"{setting}: {each.share:.0%} told"] = {
                "Found": "yes" if each.is_found else "no",
                "Planted (points)": points(each.gain),
                "Measured over the replacement": gain(each.measured),
            }
    return table(rows)


def choices(arm):
    """What the validation cases chose, with a row for each seed and fold."""
    return pd.DataFrame([each.details for folds in arm.evaluations.values() for each in folds])


def has_converged(arm, room=3):
    """Whether rates `room` times below and above each chosen one were tried, and each fit ended by itself."""
    own, ceiling = choices(arm), next(iter(arm.records.values())).parameters["epochs"]
    is_inside = own.learning_rate.between(room * own.lowest_rate, own.highest_rate / room)
    return is_inside.all() and own.epochs_run.max() < ceiling


def search_table(arms):
    rows = {}
    for name, arm in arms.items():
        rates, epochs = choices(arm).learning_rate, choices(arm).epoch
        rows[name] = {
            "Chosen rates": f"{_rate(rates.min())} to {_rate(rates.max())}",
            "Best epochs": f"{count(epochs.min())} to {count(epochs.max())}",
            "Median epoch": count(epochs.median()),
        }
    return table(rows, corner="Network")


def _rate(value):
    return np.format_float_positional(value, precision=1, fractional=False, trim="-")


def taught_accuracies(results, hybrid):
    """For each learner of the teacher's labels, each seed's test accuracy."""
    arms = {learner: results.arm(f"teacher_{learner}_{hybrid}", condition="clean") for learner in LEARNERS}
    return {learner: arm.scores().accuracy for learner, arm in arms.items()}


def teacher_table(accuracies):
    return seeds_table({LEARNERS[learner]: own for learner, own in accuracies.items()}, "Learner")


def seeds_table(accuracies, corner):
    rows = {
        name: {
            "Mean accuracy": percent(own.mean()),
            "Lowest to highest seed": f"{percent(own.min())} to {percent(own.max())}",
        }
        for name, own in accuracies.items()
    }
    return table(rows, corner=corner)
