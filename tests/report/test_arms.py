import numpy as np
import pytest
from sklearn.metrics import f1_score

import qfusion
from qfusion.report.arms import MissingRunsError, compare_arms, select_arm

GENERATOR = np.random.default_rng(0)
LABELS = GENERATOR.integers(2, size=60)
PROBABILITIES = dict(zip("ab", GENERATOR.dirichlet([1, 1], size=(2, 6, 60)), strict=True))


def predicted(evaluation, model, seed, cases, fold=None):
    probabilities = PROBABILITIES[model][seed, cases]
    return evaluation(model, fold=fold, cases=cases, labels=LABELS[cases], probabilities=probabilities)


def test_arms_are_matched_by_seed_and_case_never_by_position(planned, evaluation):
    shuffle = np.random.default_rng(1).permutation
    runs = [
        planned(seed, model, predicted(evaluation, model, seed, shuffle(60)))
        for model, seeds in (("a", range(6)), ("b", [4, 2, 0, 1, 3]))
        for seed in seeds
    ]
    keep = np.arange(60) < 50
    found = compare_arms(select_arm(runs, model="a"), select_arm(runs, model="b"), keep=keep)
    assert found == qfusion.compare(LABELS[:50], PROBABILITIES["a"][:5, :50], PROBABILITIES["b"][:5, :50])


def test_folds_are_pooled_and_judged_as_cross_validation(planned, evaluation):
    folds = np.array([np.random.default_rng(seed).permutation(60) % 3 for seed in range(6)])
    runs = [
        planned(
            seed,
            "all",
            *(predicted(evaluation, m, seed, np.flatnonzero(row == f), f) for m in "ab" for f in range(3)),
        )
        for seed, row in enumerate(folds)
    ]
    found = compare_arms(select_arm(runs, model="a"), select_arm(runs, model="b"))
    assert found == qfusion.compare(LABELS, *PROBABILITIES.values(), design="cross_validation", folds=folds)


def test_arms_tested_on_other_cases_are_refused(planned, evaluation):
    runs = [
        planned(0, m, predicted(evaluation, m, 0, np.arange(30) + shift)) for m, shift in (("a", 0), ("b", 1))
    ]
    with pytest.raises(ValueError, match="different cases"):
        compare_arms(select_arm(runs, model="a"), select_arm(runs, model="b"))


def test_a_selection_that_is_missing_empty_or_ambiguous_says_so(planned, evaluation):
    runs = [planned(0, "a", evaluation("a"), augment=each) for each in (False, True)]
    with pytest.raises(ValueError, match="Several runs of one seed"):
        select_arm(runs, model="a")
    with pytest.raises(ValueError, match="No run is planned with model=b"):
        select_arm(runs, model="b")
    with pytest.raises(ValueError, match="no evaluation of a under 'last'"):
        select_arm(runs, model="a", condition="last", augment=True)
    with pytest.raises(MissingRunsError, match="seed 1"):
        select_arm([*runs, planned(1, "a", augment=True)], model="a", augment=True)


def test_holdouts_with_groups_are_judged_as_repeated_splits(planned, evaluation):
    cases = [np.sort(np.random.default_rng(seed).permutation(60)[:40]) for seed in range(6)]
    runs = [
        planned(seed, "a+b", *(predicted(evaluation, m, seed, rows) for m in "ab"))
        for seed, rows in enumerate(cases)
    ]
    for run in runs:
        for each in run.record.evaluations:
            each.arrays["groups"] = each.cases // 2
    a, b = ([PROBABILITIES[m][seed, rows] for seed, rows in enumerate(cases)] for m in "ab")
    expected = qfusion.compare(
        [LABELS[rows] for rows in cases],
        a,
        b,
        design="repeated_splits",
        cases=cases,
        groups=[rows // 2 for rows in cases],
    )
    assert compare_arms(select_arm(runs, model="a"), select_arm(runs, model="b")) == expected


def test_pooled_scores_are_not_the_mean_of_the_folds(planned, evaluation):
    folds = [
        predicted(evaluation, "a", 0, rows, fold) for fold, rows in enumerate(np.split(np.arange(60), [10]))
    ]
    pooled = select_arm([planned(0, "a", *folds)], model="a").pooled_scores()
    assert pooled.macro_f1[0] == pytest.approx(
        f1_score(LABELS, PROBABILITIES["a"][0].argmax(axis=1), average="macro")
    )
