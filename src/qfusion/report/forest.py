"""The forest plot: comparisons as intervals on one axis."""

from collections.abc import Mapping

import matplotlib.pyplot as plt

from qfusion.stats import Comparison


def show_forest(
    results: Mapping[str, Comparison], colours: Mapping[str, str], *, published: float | None = None
) -> None:
    """Show a forest plot, with a row for each comparison and the first one's margin as a grey band.

    Parameters
    ----------
    results : mapping of str to Comparison
        Each row's name, and its comparison. All are in one metric.
    colours : mapping of str to str
        A colour for each of those names.
    published : float, optional
        A published gain to mark, in the metric's units: 0.01 is a point.
    """
    first = next(iter(results.values()))
    scale, unit = (100, " (points)") if first.in_percent else (1, "")
    figure, axis = plt.subplots(figsize=(6.8, 1.3 + 0.36 * len(results)))
    axis.axvspan(-scale * first.margin, scale * first.margin, color="0.9", label="equivalence margin")
    axis.axvline(0, color="black", linewidth=0.8)
    if published is not None:
        axis.axvline(scale * published, color="black", linestyle="--", label="published gain")
    for row, (name, result) in enumerate(results.items()):
        axis.plot([scale * result.low, scale * result.high], [row, row], color=colours[name], linewidth=2.5)
        axis.plot(scale * result.difference, row, "o", color=colours[name])
    axis.set_yticks(range(len(results)), list(results))
    axis.set(xlabel=f"the hybrid's gain in {first.metric}{unit}", ylim=(len(results) - 0.5, -0.5))
    axis.locator_params(axis="x", nbins=6)  # Long row names leave little width.
    verdicts = axis.secondary_yaxis("right")
    verdicts.set_yticks(range(len(results)), [result.verdict for result in results.values()])
    verdicts.tick_params(length=0)
    figure.legend(loc="outside upper center", ncols=2)
    plt.show()
