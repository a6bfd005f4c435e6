"""The forest plot: comparisons as intervals on one axis."""

from collections.abc import Mapping

import matplotlib.pyplot as plt

from qfusion.stats import Comparison


def show_forest(
    results: Mapping[str, Comparison], colours: Mapping[str, str], *, published: float | None = None
) -> None:
    """A row for each comparison of a share, in points. The band is the margin of the first."""
    first = next(iter(results.values()))
    figure, axis = plt.subplots(figsize=(6.8, 1.3 + 0.36 * len(results)))
    axis.axvspan(-100 * first.margin, 100 * first.margin, color="0.9", label="equivalence margin")
    axis.axvline(0, color="black", linewidth=0.8)
    if published is not None:
        axis.axvline(100 * published, color="black", linestyle="--", label="published gain")
    for row, (name, result) in enumerate(results.items()):
        axis.plot([100 * result.low, 100 * result.high], [row, row], color=colours[name], linewidth=2.5)
        axis.plot(100 * result.difference, row, "o", color=colours[name])
    axis.set_yticks(range(len(results)), list(results))
    axis.set(xlabel=f"the hybrid's gain in {first.metric} (points)", ylim=(len(results) - 0.5, -0.5))
    verdicts = axis.secondary_yaxis("right")
    verdicts.set_yticks(range(len(results)), [result.verdict for result in results.values()])
    verdicts.tick_params(length=0)
    figure.legend(loc="outside upper center", ncols=2)
    plt.show()
