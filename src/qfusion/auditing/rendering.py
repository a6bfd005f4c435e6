"""An audit as terminal text, HTML and LaTeX. Each format escapes users' names.

The longer passages are in `templates/`: the page, the next step, and the paragraph for a paper.
"""

import base64
import io
import shutil
from importlib import metadata
from typing import Any

import jinja2
from matplotlib.figure import Figure
from rich import box
from rich.console import Console
from rich.table import Table
from tabulate import tabulate

from qfusion.auditing import design, figures, names, report
from qfusion.auditing.judging import Findings
from qfusion.data.splits import VALIDATION

# tabulate escapes the other special marks. A row that starts with [ or * would be read as an option of \\.
_LATEX = str.maketrans(
    {"[": "{[}", "]": "{]}", "*": "{*}", "|": r"\textbar{}", "−": "$-$", "†": r"$^\dagger$"}
)
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("qfusion.auditing"),
    autoescape=jinja2.select_autoescape(),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals.update(report=report, names=names, design=design, VALIDATION=VALIDATION)


def _filled(template: str, audit: Findings, **more: Any) -> str:
    first = audit.first_comparison
    return _TEMPLATES.get_template(template).render(
        audit=audit, sample=audit.design.sample, first=first, **more
    )


def next_step(audit: Findings) -> str:
    """What to do about this verdict, and the option that does it."""
    return " ".join(_filled("next_step.txt", audit).split())


def methods(audit: Findings) -> str:
    """A paragraph for a paper, on what ran and what it found."""
    return " ".join(_filled("methods.txt", audit, version=metadata.version("qfusion")).split())


def as_text(audit: Findings) -> str:
    text, first = io.StringIO(), audit.first_comparison
    width = min(max(shutil.get_terminal_size().columns, 80), 100)
    console = Console(
        file=text, width=width, markup=False, emoji=False, color_system=None, force_jupyter=False
    )
    console.print(f"Verdict: {audit.verdict}\n{report.headline(audit)}")
    if audit.reference:
        console.print(report.OURS)
    console.print(f"\nNext: {next_step(audit)}\n\n{report.own_scores(audit)} Against:")
    table = Table("", box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading in (*report.beside_auc(audit, "Score", "AUC"), "Gain", "95% interval"):
        table.add_column(heading, justify="right", no_wrap=True)
    table.add_column("Verdict", no_wrap=True)
    for row in [*report.rows(audit), *report.rows(audit, stresses=True)]:
        name = f"{row.title} *" if row.name in audit.deciding else row.title
        table.add_row(name, *row.scores, row.gain, row.interval, row.verdict)
    console.print(table)
    unit = " Gains are in points." if first.in_percent else ""
    console.print(f"* decides the verdict. Other models' verdicts are Holm-corrected.{unit}\n")
    bullets = Table.grid(padding=(0, 1))
    for note in [*report.notes(audit), *audit.leaks]:
        bullets.add_row("-", note)
    console.print(bullets)
    return "\n".join(line.rstrip() for line in text.getvalue().rstrip().splitlines())


def as_html(audit: Findings, page: str) -> str:
    """`page` is "report" for the whole, or "summary" for its first part."""

    def image(draw: Any) -> str:
        drawing = figures.as_file(draw(Figure(), audit), "svg")
        return f"data:image/svg+xml;base64,{base64.b64encode(drawing).decode()}"

    return _filled(f"{page}.html", audit, figures=figures, image=image, next_step=next_step(audit))


def as_latex(audit: Findings) -> str:
    first = audit.first_comparison
    numbers = [*report.beside_auc(audit, "Score", "AUC"), "Gain", "95% interval", "p"]
    own = report.beside_auc(audit, report.score(first.score_a, first), report.auc(audit, names.HYBRID))
    rows = [[report.title(names.HYBRID), *own, *[""] * 4]]
    for row in report.rows(audit):
        mark = "†" if row.name in audit.deciding else ""
        rows.append([row.title + mark, *row.scores, row.gain, row.interval, row.p, row.verdict])
    table = tabulate(
        rows,
        ["Model", *numbers, "Verdict"],
        tablefmt="latex_booktabs",
        disable_numparse=True,
        colalign=["left", *["right"] * len(numbers), "left"],
    )
    return _filled("table.tex", audit, table=table.translate(_LATEX)) + "\n"
