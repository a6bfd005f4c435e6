"""Rows of verdicts as `qfusion verdicts` prints them, and a user's own as a page shows them."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from IPython.display import Markdown
from tabulate import tabulate

from qfusion.report.own_settings import OwnVerdicts
from qfusion.stats import format_number

LEGEND = (
    "gain, low, high: over the classical replacement, with a 95% interval. 0.01 is a point.",
    "verdict: the lower of those against the replacement and against no circuit.",
    "detects: the smallest planted gain that the test found, or - where there is none.",
    "published: the paper's gain, over a model of its own choosing, which need not be the replacement.",
)
_NAMING = ("notebook", "hybrid", "setting")


def rows_as_text(rows: Sequence[dict[str, Any]]) -> str:
    """A table with its legend. A row of the user's has the book's below it."""
    return "\n".join([tabulate(_cells(rows), headers="keys", disable_numparse=True), "", *LEGEND])


def advice_as_text(verdicts: OwnVerdicts) -> str:
    """What is lacking, with the commands that make it, and what could not be judged."""
    paragraphs = [
        "\n".join([*sentences, *(f"  {command}" for command in commands)])
        for commands, sentences in verdicts.advice.items()
    ]
    return "\n\n".join([*paragraphs, *verdicts.notes])


def show_own_verdicts(verdicts: OwnVerdicts) -> Markdown:
    """What `qfusion verdicts --out` prints, for a page or a notebook."""
    parts = []
    # A page is narrower than a terminal, so each setting has a table of its own, under its name.
    for row in verdicts.rows:
        cells = [{key: text for key, text in line.items() if key not in _NAMING} for line in _cells([row])]
        name = "{notebook}, {hybrid} on {setting}".format_map(row)
        parts += [f"**{_literal(name)}**", tabulate(cells, "keys", tablefmt="pipe", disable_numparse=True)]
    if verdicts.rows:
        parts.append(" ".join(LEGEND))
    for commands, sentences in verdicts.advice.items():
        parts.append(_literal(" ".join(sentences)))
        if commands:
            parts.append("\n".join(["```bash", *commands, "```"]))
    return Markdown("\n\n".join([*parts, *map(_literal, verdicts.notes)]))


def _cells(rows: Sequence[dict[str, Any]]) -> list[dict[str, str]]:
    return [{key: _cell(key, value) for key, value in line.items()} for row in rows for line in _lines(row)]


def _lines(row: dict[str, Any]) -> Iterator[dict[str, Any]]:
    if "book" not in row:
        yield row
        return
    yield {"runs": "yours"} | {key: value for key, value in row.items() if key != "book"}
    if row["book"]:
        yield {"runs": "book"} | row["book"]


def _cell(key: str, value: object) -> str:
    if isinstance(value, float):
        return format_number(value, 4, signed=key != "detects")
    return "-" if value is None else str(value)


def _literal(text: str) -> str:
    """A parameter's value is the user's text, and must not be read as markup."""
    return re.sub(r"[\\`*_{}\[\]<>|$&~]", r"\\\g<0>", text)
