"""Comparisons of two methods, the papers' own tests, and planning. Arrays in, no torch."""

from qfusion.stats.comparisons import compare
from qfusion.stats.designs import DESIGNS
from qfusion.stats.formatting import format_number
from qfusion.stats.jackknife import METRICS
from qfusion.stats.paired import PairedTests, paired_tests, smallest_p, wilcoxon_p
from qfusion.stats.planning import cases_needed, detectable_gain, guess_spread, power, seeds_needed
from qfusion.stats.replication import prediction_interval, replication_verdict
from qfusion.stats.score_comparisons import compare_scores
from qfusion.stats.uncertainty import Spread
from qfusion.stats.verdicts import NO_VERDICT, VERDICTS, Comparison, headline, holm, holm_adjust

__all__ = [
    "DESIGNS",
    "METRICS",
    "NO_VERDICT",
    "VERDICTS",
    "Comparison",
    "PairedTests",
    "Spread",
    "cases_needed",
    "compare",
    "compare_scores",
    "detectable_gain",
    "format_number",
    "guess_spread",
    "headline",
    "holm",
    "holm_adjust",
    "paired_tests",
    "power",
    "prediction_interval",
    "replication_verdict",
    "seeds_needed",
    "smallest_p",
    "wilcoxon_p",
]
