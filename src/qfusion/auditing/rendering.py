"""An audit as terminal text, HTML and LaTeX. Users' names pass through each format's own escaping."""

import base64
import io
import shutil
import warnings
from typing import TYPE_CHECKING, Any

import jinja2
import matplotlib as mpl
from matplotlib.figure import Figure
from rich import box
from rich.console import Console
from rich.table import Table

from qfusion.auditing import wording
from qfusion.auditing.arms import ARMS, DECIDING, HYBRID
from qfusion.auditing.leaks import leaks_unchecked
from qfusion.report.forest import draw_forest
from qfusion.report.style import COLOURS

if TYPE_CHECKING:
    from qfusion.auditing.result import Audit

OURS = "The model is qfusion's reference hybrid, not yours. Another hybrid could do better or worse."

_LATEX = str.maketrans(
    {
        **{mark: f"\\{mark}" for mark in "&%$#_{}"},
        **{mark: f"{{{mark}}}" for mark in "[]*"},  # after \\, these would be read as its options
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "−": "$-$",
    }
)
_FIGURE_STYLE: Any = {
    "font.size": 11,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "qfusion",
    "text.parse_math": False,
    "text.usetex": False,
}
_PAGES = jinja2.Environment(
    loader=jinja2.PackageLoader("qfusion.auditing"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def as_text(audit: "Audit") -> str:
    text, first = io.StringIO(), audit.comparisons[DECIDING[0]]
    width = min(max(shutil.get_terminal_size().columns, 72), 100)
    console = Console(
        file=text, width=width, markup=False, emoji=False, color_system=None, force_jupyter=False
    )
    console.print(f"Verdict: {audit.verdict}\n{audit.headline}")
    if audit.reference:
        console.print(OURS)
    console.print(f"\nThe hybrid's {first.metric} is {wording.score(first.score_a, first)}. Against:")
    table = Table("", box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading in ("Score", "Gain", "95% interval"):
        table.add_column(heading, justify="right", no_wrap=True)
    table.add_column("Verdict", no_wrap=True)
    for row in [*wording.rows(audit), *wording.rows(audit, stresses=True)]:
        table.add_row(
            row.title + " *" * (row.name in DECIDING), row.score, row.gain, row.interval, row.verdict
        )
    console.print(table)
    unit = " Gains are in points." * first.in_percent
    console.print(f"* decides the verdict. Other models' verdicts are Holm-corrected.{unit}\n")
    notes = Table.grid(padding=(0, 1))
    for note in [*wording.notes(audit), *audit.leaks]:
        notes.add_row("-", note)
    console.print(notes)
    return "\n".join(line.rstrip() for line in text.getvalue().rstrip().splitlines())


def as_html(audit: "Audit", page: str) -> str:
    return _PAGES.get_template(f"{page}.html").render(
        audit=audit,
        sample=audit.design.sample,
        first=audit.comparisons[DECIDING[0]],
        deciding=DECIDING,
        wording=wording,
        ours=OURS,
        forest=_forest(audit),
        unchecked=leaks_unchecked(audit.design),
    )


def as_latex(audit: "Audit") -> str:
    first = audit.comparisons[DECIDING[0]]
    gain = "Gain (points)" if first.in_percent else "Gain"
    hybrid = [wording.title(HYBRID), wording.score(first.score_a, first), "", "", "", ""]
    heading, *body = (
        " & ".join(cell.translate(_LATEX) for cell in cells) + r" \\"
        for cells in [
            ["Model", first.metric[0].upper() + first.metric[1:], gain, "95% interval", "p", "Verdict"],
            hybrid,
            *(row[1:] for row in wording.rows(audit)),
        ]
    )
    top = [r"% needs \usepackage{booktabs}", r"\begin{tabular}{lrrrrl}", r"\toprule", heading, r"\midrule"]
    return "\n".join([*top, *body, r"\bottomrule", r"\end{tabular}", ""])


def _forest(audit: "Audit") -> str:
    """An SVG image as a data address."""
    rows = wording.rows(audit)
    labels: list[str] = []
    for row in rows:  # shortened names must still differ
        labels.append(row.title[:30] if row.title[:30] not in labels else f"{row.title[:26]} ({len(labels)})")
    kinds = [
        "twin" if row.name in DECIDING else "control" if row.name in ARMS else "baseline" for row in rows
    ]
    image = io.BytesIO()
    with mpl.rc_context(_FIGURE_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser's fonts draw the text
        figure = Figure(layout="constrained", facecolor="white")
        results = {label: audit.comparisons[row.name] for label, row in zip(labels, rows, strict=True)}
        draw_forest(
            figure, results, {label: COLOURS[kind] for label, kind in zip(labels, kinds, strict=True)}
        )
        figure.savefig(image, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()
