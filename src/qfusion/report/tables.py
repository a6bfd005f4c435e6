"""Numbers and tables as the book's pages show them."""

from collections.abc import Mapping

import pandas as pd
from IPython.display import Markdown

from qfusion.report.style import Text
from qfusion.stats import Comparison


def percent(share: float, decimals: int = 1) -> Text:
    return Text(f"{share:.{decimals}%}")


def points(difference: float, *, signed: bool = True) -> Text:
    """A difference of two shares, in percentage points."""
    return Text(f"{100 * difference:{'+' * signed}z.1f}".replace("-", "−"))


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
