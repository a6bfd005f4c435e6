"""An audit's two figures. They are narrow, to fit a paper's column and to be legible on a phone."""

import io
import warnings
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from qfusion.auditing import report
from qfusion.auditing.judging import Findings
from qfusion.auditing.names import HYBRID
from qfusion.report.style import COLOURS

_WIDTH = 4  # inches
_STYLE: Any = {
    "font.size": 11,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
    "svg.fonttype": "none",
    "svg.hashsalt": "qfusion",
    "text.parse_math": False,  # A user's name for a baseline is only text.
    "text.usetex": False,
}
_NO_DATE = {"svg": {"Date": None, "Creator": None}, "pdf": {"CreationDate": None}}


@mpl.rc_context(_STYLE)
def draw_gains(figure: Figure, audit: Findings) -> Figure:
    """The hybrid's gain over each model, with its 95% interval, and the margin as a grey band."""
    rows, first = report.rows(audit), audit.first_comparison
    scale, unit = (100, " (points)") if first.in_percent else (1, "")
    figure.set(layout_engine="constrained", size_inches=(_WIDTH, 1.1 + 0.45 * len(rows)))
    axis = figure.subplots()
    axis.axvspan(-scale * first.margin, scale * first.margin, color="0.9", linewidth=0)
    axis.axvline(0, color="0.6", linewidth=0.8)
    label: Any = {"transform": axis.get_yaxis_transform(), "va": "bottom", "in_layout": False}
    for y, row in enumerate(rows):
        result, decides = audit.comparisons[row.name], row.name in audit.deciding
        colour = COLOURS["hybrid" if decides else "baseline"]
        axis.plot([scale * result.low, scale * result.high], [y, y], color=colour, linewidth=2.5)
        axis.plot(scale * result.difference, y, "o", color=colour)
        axis.text(0, y - 0.12, row.title[:24], weight="bold" if decides else None, **label)
        axis.text(1, y - 0.12, row.verdict, ha="right", **label)
    axis.set(xlabel=f"the hybrid's gain in\n{first.metric}{unit}", ylim=(len(rows) - 0.6, -0.7), yticks=[])
    axis.locator_params(axis="x", nbins=5)
    axis.spines[["left", "right", "top"]].set_visible(False)
    return figure


@mpl.rc_context(_STYLE)
def draw_curves(figure: Figure, audit: Findings) -> Figure:
    """The losses by epoch in every fit of the hybrid and its two deciding controls."""
    figure.set(layout_engine="constrained", size_inches=(_WIDTH, 5.6))
    axes = figure.subplots(3, sharex=True, sharey=True)
    colours = {"training": "0.65", "validation": COLOURS["hybrid"]}
    for axis, name in zip(axes, (HYBRID, *audit.primary), strict=True):
        axis.set_prop_cycle(color=list(colours.values()))
        for losses in (fit.losses for fit in audit.arms[name].fits if fit.losses):
            axis.plot(range(1, len(losses) + 1), losses, linewidth=0.7)
        axis.set_title(report.title(name), size="medium")
    axes[-1].set(xlabel="epoch", ylim=(0, None))
    axes[-1].locator_params(axis="x", integer=True)
    axes[1].set_ylabel("cross-entropy")
    marks = [Line2D([], [], color=colour, label=part) for part, colour in colours.items()]
    figure.legend(handles=marks, loc="outside upper center", ncols=2)
    return figure


@mpl.rc_context(_STYLE)
def as_file(figure: Figure, kind: str) -> bytes:
    """The figure as "svg", "pdf" or "png"."""
    file = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # of a name in a script that the font lacks
        figure.savefig(file, format=kind, dpi=300, facecolor="white", metadata=_NO_DATE.get(kind))
    return file.getvalue()
