"""Numbers and tables as the book's pages show them."""

from collections.abc import Mapping, Sequence

import pandas as pd
from IPython.display import Markdown

from qfusion.report.claims import Finding
from qfusion.report.style import Text
from qfusion.runs import PlannedRun
from qfusion.stats import Comparison, headline


def percent(share: float, decimals: int = 1) -> Text:
    return Text(f"{share:.{decimals}%}")


def points(difference: float, *, signed: bool = True) -> Text:
    """A difference of two shares, in percentage points."""
    return Text(f"{100 * difference:{'+' * signed}z.1f}".replace("-", "−"))


def number(value: float, decimals: int = 3, sign: str = "") -> Text:
    return Text(f"{value:{sign}z.{decimals}f}".replace("-", "−"))


def gain(result: Comparison) -> Text:
    """A difference and its interval, in points if the metric is a share."""
    if result.in_percent:
        return Text(f"{points(result.difference)} points ({interval(result)})")
    decimals = 3 if result.high - result.low > 0.002 else 4
    difference, low, high = (number(x, decimals, "+") for x in (result.difference, result.low, result.high))
    return Text(f"{difference} ({low} to {high})")


def beside(finding: Finding) -> str:
    """A cell with the published figure above our mean and the half-width of our prediction interval."""
    published = number(finding.published, finding.decimals)
    if finding.ours is None or finding.high is None:
        return f"{published}<br>{finding.verdict}"
    mark = {"consistent": "", "ours higher": "&nbsp;▲", "ours lower": "&nbsp;▼"}[finding.verdict]
    ours, half = (number(x, max(finding.decimals, 3)) for x in (finding.ours, finding.high - finding.ours))
    return f"{published}<br>**{ours}** ±{half}{mark}"


def tally(findings: Sequence[Finding]) -> Text:
    """How many of the published figures are consistent with our runs."""
    return Text(f"{sum(finding.verdict == 'consistent' for finding in findings)} of {len(findings)}")


def interval(result: Comparison) -> Text:
    return Text(f"{points(result.low)} to {points(result.high)}")


def table(rows: Mapping[str, Mapping[str, object]], *, corner: str = "") -> Markdown:
    """A table in the theme's own style, from cells that are already formatted."""
    frame = pd.DataFrame.from_dict(dict(rows), orient="index", dtype=object).loc[list(rows)].fillna("")
    return Markdown(frame.rename_axis(corner).to_markdown(disable_numparse=True))


def comparison_table(results: Mapping[str, Comparison], *, corner: str = "Against") -> Markdown:
    """A row for each comparison of a metric that is a share, such as accuracy."""
    rows = {
        name: {
            "Hybrid": percent(result.score_a),
            "Other": percent(result.score_b),
            "Gain (points)": points(result.difference),
            "95% interval": interval(result),
            "p": "< 0.001" if result.p_value < 0.001 else f"{result.p_value:.3f}",
            "Verdict": result.verdict,
        }
        for name, result in results.items()
    }
    return table(rows, corner=corner)


def verdict_table(rows: Mapping[str, Sequence[Comparison]], corner: str) -> Markdown:
    """A row for each hybrid, from its comparisons with the classical replacement and with no circuit."""
    cells = {}
    for name, (replacement, no_circuit) in rows.items():
        shown = {"Against the replacement": replacement, "Against no circuit": no_circuit}
        cells[name] = {"Headline": f"**{headline(replacement, no_circuit)}**"} | {
            column: gain(result).replace(" (", f", {result.verdict}<br>(") for column, result in shown.items()
        }
    return table(cells, corner=corner)


def findings_table(findings: Mapping[str, Finding], corner: str) -> Markdown:
    """Published shares beside our mean and our prediction interval, all in per cent."""
    rows: dict[str, dict[str, str]] = {}
    for name, found in findings.items():
        rows[name] = {
            "Published": number(100 * found.published, found.decimals - 2),
            "Ours": "",
            "Interval": "",
        }
        if found.ours is not None and found.low is not None and found.high is not None:
            ours, low, high = (number(100 * share, 1) for share in (found.ours, found.low, found.high))
            rows[name] |= {"Ours": ours, "Interval": f"{low} to {high}"}
        rows[name]["Verdict"] = found.verdict
    return table(rows, corner=corner)


def verdict_box(text: str) -> Markdown:
    return Markdown(f":::{{admonition}} Verdict\n:class: important\n{text.strip()}\n:::")


def cost(runs: Sequence[PlannedRun]) -> Text:
    """What the runs took, as a sentence."""
    provenance = [run.record.provenance for run in runs if run.record]
    minutes = [each["cpu_seconds"] / 60 for each in provenance]
    return Text(
        f"The {len(minutes)} planned runs took {sum(minutes):.0f} CPU minutes in all, and the longest "
        f"{max(minutes):.1f} ({provenance[0]['processor']}, one thread each)."
    )
