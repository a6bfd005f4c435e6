"""One qubit's state and its readout: Figure 2 of Alavi et al., arXiv:2610.21395."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from qfusion.report.style import COLOURS

_TURN, _TILT = np.radians(20), np.radians(18)
# Rows x, y and z, as seen on the page.
_VIEW = np.array(
    [
        [-np.sin(_TURN), -np.cos(_TURN) * np.sin(_TILT)],
        [np.cos(_TURN), -np.sin(_TURN) * np.sin(_TILT)],
        [0, np.cos(_TILT)],
    ]
)


def show_readout(vectors: np.ndarray, probabilities: np.ndarray, *, marked: int) -> None:
    """State `marked` on the Bloch sphere, and all states' chances of Z = +1 and −1 against their height."""
    _, (sphere, chart) = plt.subplots(1, 2, figsize=(6.8, 3.3))
    _draw_sphere(sphere, vectors[marked])
    height, (up, down) = vectors[:, 2], probabilities.T
    lines = {"P(+1)": (up, "black", "--"), "P(−1)": (down, "black", ":")}
    for name, (values, colour, style) in (lines | {"readout": (up - down, COLOURS["twin"], "-")}).items():
        chart.plot(height, values, style, color=colour, label=name)
        chart.plot(height[marked], values[marked], "o", color=colour)
    chart.set(title="(b) Measuring Z", xlabel="height $r_z$", ylabel="chance, or mean outcome")
    chart.legend(loc="lower right")
    plt.show()


def _draw_sphere(axis: Axes, vector: np.ndarray) -> None:
    x, y, z = np.eye(3)
    origin, shadow = np.zeros(3), vector * (1, 1, 0)
    turn = np.linspace(0, 2 * np.pi, 100)[:, None]
    axis.plot(np.cos(turn), np.sin(turn), color="0.5", linewidth=1)
    axis.plot(*((np.cos(turn) * x + np.sin(turn) * y) @ _VIEW).T, color="0.75", linewidth=1)
    for end, name, distance in ((x, "x", 1.35), (y, "y", 1.18), (z, "|0⟩", 1.2), (-z, "|1⟩", 1.2)):
        axis.plot(*([origin, end] @ _VIEW).T, color="0.5", linewidth=1)
        axis.annotate(name, tuple(distance * end @ _VIEW), ha="center", va="center")
    axis.plot(*([origin, shadow, vector] @ _VIEW).T, ":", color="0.4", linewidth=1)
    for start, end, name in ((z, vector, "ϑ"), (x, shadow, "φ")):
        arc = np.linspace(start, end, 21)
        arc = 0.3 * arc / np.linalg.norm(arc, axis=1, keepdims=True) @ _VIEW
        axis.plot(*arc.T, color="black", linewidth=1)
        axis.annotate(name, tuple(arc[10] * (1 + 0.11 / np.linalg.norm(arc[10]))), ha="center", va="center")
    axis.plot(*([vector, vector * z] @ _VIEW).T, "--", color=COLOURS["twin"])
    axis.annotate("$r_z$ ", tuple(vector * z @ _VIEW), ha="right", va="center", color=COLOURS["twin"])
    arrow = {"arrowstyle": "-|>", "color": COLOURS["hybrid"], "linewidth": 2, "shrinkA": 0, "shrinkB": 0}
    axis.annotate("", tuple(vector @ _VIEW), (0, 0), arrowprops=arrow)
    axis.set(title="(a) The state", aspect="equal", xlim=(-1.2, 1.25), ylim=(-1.25, 1.3))
    axis.set_axis_off()
