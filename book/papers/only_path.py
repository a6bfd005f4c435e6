"""Tables shared by the two chapters in which the circuit is the only path."""

from qfusion.report.tables import gain, percent, points, table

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
                "Verdict": each.deciding.verdict,
                "Planted (points)": points(each.gain),
                "Measured over the replacement": gain(each.measured),
            }
    return table(rows)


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
