"""The diagram of a model that each paper's chapter shows."""

from itertools import pairwise

import matplotlib.pyplot as plt

from qfusion.report.style import COLOURS

PLAIN = {"color": "black", "bbox": {"boxstyle": "round,pad=0.4", "fc": "0.94", "ec": "0.4"}}
CIRCUIT = {
    "color": "white",
    "weight": "bold",
    "bbox": {"boxstyle": "round,pad=0.4", "fc": COLOURS["hybrid"], "ec": "black", "linewidth": 2},
}


def show_architecture(boxes, *, paths, circuits):
    """Show a model from top to bottom, narrow enough to read on a phone.

    Parameters
    ----------
    boxes : mapping of str to (across, row, text)
        Each box by name. `across` runs from 0 at the left to 1, and rows count down from 0.
    paths : sequence of sequence of str
        Names of boxes, with an arrow from each to the next.
    circuits : sequence of str
        The boxes to mark as circuits.
    """
    last_row = max(row for _, row, _ in boxes.values())
    _, axis = plt.subplots(figsize=(4.2, 0.78 * (last_row + 1)))
    drawn = {}
    for name, (across, row, text) in boxes.items():
        style = CIRCUIT if name in circuits else PLAIN
        drawn[name] = axis.text(across, row, text, ha="center", va="center", fontsize=10.5, **style)
    for path in paths:
        for start, end in pairwise(drawn[name] for name in path):
            arrow = {"arrowstyle": "-|>", "patchA": start.get_bbox_patch(), "patchB": end.get_bbox_patch()}
            axis.annotate("", end.get_position(), start.get_position(), arrowprops=arrow | {"color": "0.2"})
    axis.set(xlim=(0, 1), ylim=(last_row + 0.4, -0.4))
    axis.set_axis_off()
    plt.show()
