"""Inputs, options and leakage."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from distributed import LocalCluster
from sklearn import metrics
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from torch import nn
from torch.utils.data import TensorDataset

from qfusion.auditing.arrays import as_sample
from qfusion.auditing.design import make_design


def test_pandas_text_labels_gaps_float64_and_a_last_batch_of_one(quantum_layer, moons, quick_audit, capsys):
    X, y = pd.DataFrame(moons[0], columns=["a", "b"]), pd.Series(moons[1]).map({0: "well", 1: "ill"})
    X.loc[3, "a"] = np.nan

    def make_model():
        return nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2), quantum_layer(), nn.Linear(2, 1)).double()

    with pytest.raises(ValueError, match=r"1 NaN.*preprocess="):
        quick_audit(make_model, X, y)
    training_cases = len(make_design(as_sample(X, y, groups=None, test=None), 2).splits(0)[0].training)
    rivals = {"tree": DecisionTreeClassifier(), "mlp": lambda: nn.Linear(2, 2)}
    result = quick_audit(
        make_model,
        X,
        y,
        preprocess=SimpleImputer(),
        batch_size=training_cases - 1,
        metric="sensitivity",
        positive="ill",
        baselines=rivals,
    )
    assert "can detect a gain" in capsys.readouterr().out
    tree = result.predictions().query("model == 'tree'")
    recall = metrics.recall_score(tree.label, tree.prediction, pos_label="ill")
    assert result.comparisons["tree"].score_b == pytest.approx(recall) and recall > 0.7
    assert result.probe.sizes["mlp"] == 6


def test_test_rows_reach_neither_preprocessing_nor_training(parallel, moons, quick_audit):
    X, y = moons
    seen = []

    class Spy(StandardScaler):
        def fit(self, x, y=None):
            seen.append(x)
            return super().fit(x)

    def train(model, training, validation, learning_rate):
        seen.extend([training[0].numpy(), validation[0].numpy()])

    marked = X[60:] + 1000
    spy = Spy(with_mean=False, with_std=False)
    result = quick_audit(parallel, X[:60], y[:60], test=(marked, y[60:]), preprocess=spy, train=train)
    assert len(seen) > 12 and max(rows.max() for rows in seen) < 100
    assert result.comparisons["no_circuit"].design == "fixed"
    assert result.comparisons["no_circuit"].cases == 20


def test_test_labels_choose_nothing_and_a_dataset_equals_arrays(parallel, moons, quick_audit):
    X, y = moons
    options = {"seeds": [0], "learning_rates": [0.001, 0.1]}
    state = torch.get_rng_state()
    first = quick_audit(parallel, X[:60], y[:60], test=(X[60:], y[60:]), **options)
    assert torch.equal(state, torch.get_rng_state())
    inputs, one_hot = torch.tensor(X), nn.functional.one_hot(torch.tensor(y))
    flipped = TensorDataset(inputs[60:], 1 - one_hot[60:])
    second = quick_audit(parallel, TensorDataset(inputs[:60], one_hot[:60]), test=flipped, **options)
    for name, arm in first.arms.items():
        np.testing.assert_array_equal(arm.probabilities, second.arms[name].probabilities)


def test_skewed_labels_are_trained_and_scored_by_balanced_accuracy(parallel, quick_audit):
    y = np.arange(300) < 24
    X = np.random.default_rng(0).normal(size=(300, 2)) + y[:, None]
    result = quick_audit(parallel, X, y, seeds=[0])
    rows = result.predictions().query("model == 'no_circuit'")
    score = metrics.balanced_accuracy_score(rows.label, rows.prediction)
    assert result.comparisons["no_circuit"].score_b == pytest.approx(score) and score > 0.65


def test_groups_and_copies_never_straddle_a_split():
    rng = np.random.default_rng(0)
    X, groups = rng.normal(size=(90, 3)), np.arange(90) // 3
    X[45:60] = X[:45:3]
    y = np.array([2, 2, 2, 2, *rng.integers(0, 2, 86)])
    design = make_design(as_sample(X, y, groups=groups, test=None), 3)
    for seed in range(3):
        splits = design.splits(seed)
        assert sorted(np.concatenate([split.test for split in splits])) == list(range(90))
        for split in splits:
            parts = split.training, split.validation, split.test
            for key in (groups, X[:, 0]):
                assert sum(len(set(key[part])) for part in parts) == len(set(key))


@pytest.mark.parametrize("shape", [(8,), (1, 6, 6)])
def test_near_copies_count_as_one_unit(shape):
    rng = np.random.default_rng(0)
    source = rng.permutation(np.arange(120) % 40)
    X = rng.normal(size=(40, *shape))[source] + rng.normal(0, 0.001, (120, *shape))
    units = make_design(as_sample(X, source % 2, groups=None, test=None), 5).units
    assert metrics.adjusted_rand_score(source, units) == 1


def test_rows_that_repeat_by_chance_stay_separate_cases():
    X = np.random.default_rng(0).integers(0, 2, (300, 7))
    assert make_design(as_sample(X, X.sum(axis=1) % 2, groups=None, test=None), 5).tested_groups is None


def test_copies_of_fixed_test_cases_are_not_trained_on(moons):
    X, y = moons
    [split] = make_design(as_sample(X, y, groups=None, test=(X[:25], y[:25])), 5).splits(0)
    assert sorted([*split.training, *split.validation]) == list(range(25, 80))


def test_the_report_owns_up_to_copies_within_a_fixed_test_set(parallel, moons, quick_audit):
    X, y = moons
    for tested, has_copies in ((np.arange(50, 80), False), (np.r_[50:80, 50:60], True)):
        result = quick_audit(parallel, X[:50], y[:50], test=(X[tested], y[tested]))
        assert bool(result.leaks) == has_copies
        assert ("It found none" in result.to_html()) != has_copies


def test_bad_input_names_its_cause(parallel, moons, quick_audit):
    X, y = moons
    for arguments, options, cause in [
        ((X, np.stack([y, y], axis=1)), {}, "Multi-label"),
        ((X, X[:, 0]), {}, "continuous"),
        ((X, y * 0), {}, "only the class"),
        ((X, [*y[1:], 7]), {}, "only one case of '7'"),
        ((X, [np.nan, *y[1:].astype(str).tolist()]), {}, "no label"),
        (([X[: 2 + n % 2] for n in range(80)], y), {}, "differ in shape.*pad"),
        ((X, y[1:]), {}, "80 cases but y has 79"),
        ((np.where(X > 1.9, np.inf, X), y), {}, "infinite"),
        ((pd.DataFrame({"a": X[:, 0], "b": "x"}), y), {}, "'b' are not numbers"),
        ((pd.DataFrame(X), pd.Series(y)[::-1]), {}, "different orders"),
        ((np.broadcast_to(0.0, (2_000_000, 2)), y), {}, "limit"),
        ((np.hstack([X, X]), y), {}, r"fails on a batch of shape \(5, 4\)"),
        ((X, y), {"groups": y}, "too few"),
        ((X, y), {"groups": np.where(y, 0, np.arange(80) + 1)}, "fewer than two classes"),
        ((X, y), {"groups": np.arange(80), "test": (X + 1, y, np.arange(80))}, "both the test set"),
        ((X, y), {"seeds": [1, 1]}, "repeated"),
        ((X, y), {"controls": ["frozn"]}, "Unknown control"),
        ((X, y), {"metric": "f1"}, "positive="),
        ((X, y), {"validation": (X, y)}, "needs test="),
        ((X, y), {"jobs": 0}, "jobs must"),
        ((X, y), {"quantum": "qlayer"}, "matches no module.*'quantum'"),
        ((X, y), {"margin": 5}, "margin"),
    ]:
        with pytest.raises(ValueError, match=cause):
            quick_audit(parallel, *arguments, **options)


def test_a_given_validation_set_is_the_one_used(parallel, moons, quick_audit):
    X, y = moons
    seen = []

    def train(model, training, validation, learning_rate):
        seen.append((training[0], validation[0]))

    quick_audit(parallel, X[:40], y[:40], validation=(X[40:56], y[40:56]), test=(X[56:], y[56:]), train=train)
    assert len(seen) == 6
    for training, validation in seen:
        np.testing.assert_allclose(training, X[:40], rtol=1e-6)
        np.testing.assert_allclose(validation, X[40:56], rtol=1e-6)


def test_several_inputs_arrive_with_their_own_shapes_and_types(quantum_layer, moons, quick_audit):
    X, y = moons
    scans, sites = X.reshape(-1, 1, 2), np.arange(80) % 3

    class Fusion(nn.Module):
        def __init__(self):
            super().__init__()
            self.site, self.quantum, self.head = nn.Embedding(3, 2), quantum_layer(), nn.Linear(4, 2)

        def forward(self, scan, site):
            return self.head(torch.cat([self.quantum(scan[:, 0, :]), self.site(site)], dim=1))

    arrays = quick_audit(Fusion, (scans, sites), y)
    dataset = quick_audit(Fusion, TensorDataset(*map(torch.tensor, (scans, sites, y))))
    pd.testing.assert_frame_equal(arrays.predictions(), dataset.predictions())
    assert arrays.comparisons["classical_replacement"].score_b > 0.75


def test_other_processes_and_a_cluster_give_identical_predictions(quantum_layer, moons, quick_audit):
    qnode = quantum_layer().qnode

    class Bare(nn.Dropout):
        def forward(self, x):
            return torch.stack(qnode(super().forward(x), torch.ones(1, 2)), dim=1).float()

    def make_model():
        return nn.Sequential(nn.Linear(2, 2), Bare(0.1), quantum_layer(), nn.Linear(2, 2))

    audit = partial(quick_audit, make_model, *moons, controls=["planted", "hardware"], epochs=2, folds=3)
    here = audit().predictions()
    pd.testing.assert_frame_equal(audit(jobs=2).predictions(), here, check_exact=True)
    options = {"n_workers": 1, "threads_per_worker": 2, "processes": False, "dashboard_address": None}
    with LocalCluster(**options) as cluster:
        there = audit(scheduler=cluster.scheduler_address).predictions()
    pd.testing.assert_frame_equal(there, here, check_exact=True)


def test_a_training_function_stays_in_this_process_by_default(parallel, moons, quick_audit, monkeypatch):
    """It may keep its checkpoint in a file."""
    shared = []

    def share(study, tasks, helpers):
        shared.append(helpers)
        return (fit for task in tasks for fit in study.fits(task))

    monkeypatch.setattr("qfusion.auditing.workers._SECONDS_TO_REPAY", 1e-9)
    monkeypatch.setattr("qfusion.auditing.workers._here_and_in_helpers", share)
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    quick_audit(parallel, *moons, train=lambda *_: None)
    assert not shared
    quick_audit(parallel, *moons, epochs=1)
    assert shared == [1]
