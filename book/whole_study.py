"""The tables of conclusions.md."""

from itertools import product

import numpy as np

from qfusion.report.claims import judged, ledger
from qfusion.report.overview import gather_papers
from qfusion.report.results import PaperResults
from qfusion.report.summary import judge_hybrids, main_tests, pool_hybrids
from qfusion.report.tables import count, estimate, percent, table, tally
from qfusion.runs import read_plan

findings, hybrids = ledger(), judge_hybrids()
real = main_tests(hybrids)
pooled = pool_hybrids(hybrids)


def papers_table():
    rows = {}
    for paper in gather_papers(hybrids, findings):
        rows[paper.authors] = {
            "Numbers that reproduce": tally(paper.findings) if judged(paper.findings) else "",
            "Not testable": sum(each.verdict == "not testable" for each in paper.findings),
            "Verdicts on real data": paper.verdicts,
        }
    return table(rows, corner="Paper")


def pooled_table():
    rows = {}
    for data_set, weight in pooled.replacement.weights.items():
        own = [each for each in real if each.data_set == data_set]
        results = [each.in_pooled_metric.replacement for each in own]
        rows[own[0].setting] = {
            "Tests": len(own),
            "Cases": " and ".join(count(cases) for cases in sorted({each.cases for each in results})),
            "Mean gain (points)": estimate(100 * np.mean([each.difference for each in results]), 2),
            "Mean half-width": f"±{50 * np.mean([each.high - each.low for each in results]):.2f}",
            "Weight": percent(weight),
        }
    return table(rows, corner="Data set")


def readings_that_allow_the_multicircuit_gain():
    """Each choice of augmentation and of weights under which the official split allows the published gain."""
    results = PaperResults("multicircuit_fusion")
    published = next(
        each for each in findings if (each.paper, each.id) == (results.notebook, "gain")
    ).published
    return [
        (augment, condition)
        for augment, condition in product((False, True), ("best", "last"))
        if not results.where(augment=augment, condition=condition)
        .compare("hybrid", "twin")
        .excludes(published)
    ]


def every_notebook():
    return [PaperResults(notebook) for notebook, plan in read_plan().items() if plan.get("follow_ups")]
