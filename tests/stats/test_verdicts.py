from dataclasses import replace

import numpy as np
import pingouin
import pytest
from IPython.core.formatters import DisplayFormatter
from scipy import stats

from qfusion.stats import compare, compare_scores, format_number, headline, holm, holm_adjust


def result(low, high, **options):
    """A comparison of five scores whose 95% interval is the one given."""
    pattern = stats.zscore([1, 2, 3, 4, 5], ddof=1) * np.sqrt(5) / stats.t.ppf(0.975, 4)
    differences = (low + high) / 2 + (high - low) / 2 * pattern
    return compare_scores(
        0.8 + differences, [0.8] * 5, higher_is_better=True, design="independent", **options
    )


@pytest.mark.parametrize(
    ("low", "high", "verdict"),
    [
        (-0.009, 0.009, "equivalent"),
        (0.002, 0.009, "equivalent"),
        (0.002, 0.011, "better"),
        (-0.011, -0.002, "worse"),
        (-0.002, 0.011, "inconclusive"),
        (-0.011, 0.002, "inconclusive"),
    ],
)
def test_verdict_follows_the_interval(low, high, verdict):
    assert result(low, high).verdict == verdict


def test_excludes():
    found = result(-0.01, 0.02)
    assert [found.excludes(gain) for gain in (-0.011, 0, 0.019, 0.0237)] == [True, False, False, True]
    with pytest.raises(ValueError, match="finite"):
        found.excludes(np.nan)


def test_sentence():
    y = np.arange(156) % 2
    a = np.where(np.eye(5, 156, dtype=bool), 1 - y, y)  # each seed errs on another case
    assert compare(y, a, a).sentence("the hybrid", "its twin") == (
        "In accuracy, the hybrid scored 99.4% and its twin 99.4%, a gain of 0.0 points (95% interval "
        "−1.9 to +1.9 over seeds and test cases, for this training set; p = 1.000; 5 seeds, 156 cases): "
        "the comparison is inconclusive, and any gain is below 1.9 points."
    )
    assert result(-0.05, -0.02).sentence("x", "y").endswith("x is worse.")
    assert result(-0.0002, 0.00043).sentence().endswith("within ±0.01, and any gain is below 0.00043.")


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("better", "better", "better"),
        ("better", "inconclusive", "inconclusive"),
        ("inconclusive", "equivalent", "inconclusive"),
        ("better", "equivalent", "equivalent"),
        ("inconclusive", "worse", "worse"),
        ("equivalent", "worse", "worse"),
        ("better", "no verdict", "no verdict"),
    ],
)
def test_headline_is_the_lower_verdict(first, second, expected):
    assert headline(first, second) == headline(second, first) == expected


def test_headline_takes_comparisons_and_refuses_other_words():
    assert headline(result(0.02, 0.03), result(-0.02, 0.03)) == "inconclusive"
    with pytest.raises(ValueError, match="not a verdict"):
        headline("better", "Better")


def test_holm_adjust_matches_pingouin():
    p = [0.04, 0.001, 0.04, 0.7, 0.012, 0.011, 0.6]
    assert holm_adjust(p) == pytest.approx(pingouin.multicomp(p, method="holm")[1])
    with pytest.raises(ValueError, match="missing"):
        holm_adjust([0.01, np.nan])


def test_holm_keeps_clear_verdicts_and_withdraws_narrow_ones():
    family = {
        "clearly better": result(0.05, 0.06),
        "barely worse": result(-0.05, -0.001),
        "clearly equivalent": result(-0.001, 0.001),
        "barely equivalent": result(-0.0099, 0.0099),
    }
    assert [item.verdict for item in family.values()] == ["better", "worse", "equivalent", "equivalent"]
    corrected = holm(family)
    assert [item.verdict for item in corrected.values()] == [
        "better",
        "inconclusive",
        "equivalent",
        "inconclusive",
    ]
    assert corrected["barely worse"].p_value == pytest.approx(3 * family["barely worse"].p_value)
    assert "Holm-corrected for 4" in corrected["barely worse"].sentence()
    with pytest.raises(ValueError, match="already"):
        holm({name: replace(item, notes=()) for name, item in corrected.items()})


def test_holm_gives_no_verdict_where_there_was_none():
    y = np.arange(100) % 2
    one_seed = compare(y, [y], [0 * y])
    assert holm({"one seed": one_seed, "other": result(0.05, 0.06)})["one seed"].verdict == "no verdict"


def test_a_bound_near_zero_keeps_its_side():
    assert "interval −0.0002 to +0.030" in result(-0.0002, 0.03).sentence()
    assert "interval −0.030 to +0.0002" in result(-0.03, 0.0002).sentence()
    for value in np.geomspace(1e-11, 10, 50):
        assert format_number(-value, 1).startswith("−")
        assert format_number(value, 1, signed=True).startswith("+")
    assert format_number(0.3 - (0.1 + 0.2), 1, signed=True) == "0.0"


def test_jupyter_shows_the_sentence_and_a_table():
    found = result(0.02, 0.04, metric="<b>score")
    shown, _ = DisplayFormatter().format(found)
    assert shown["text/plain"] == found.sentence()
    assert "In &lt;b&gt;score, a scored" in shown["text/html"]
    assert "<td>better</td>" in shown["text/html"]
