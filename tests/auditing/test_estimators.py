"""Audits of kernel SVMs, and of other estimators as wholes."""

import json
from collections import Counter
from functools import partial

import numpy as np
import pandas as pd
import pennylane as qml
import pytest
from qiskit.circuit.library import real_amplitudes, z_feature_map, zz_feature_map
from qiskit_machine_learning.algorithms import QSVC, VQC
from qiskit_machine_learning.kernels import FidelityQuantumKernel, FidelityStatevectorKernel
from qiskit_machine_learning.optimizers import COBYLA
from scipy.linalg import sqrtm
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris, make_moons
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from typer.testing import CliRunner

import qfusion
from qfusion import QuantumKernel
from qfusion.auditing import kernel_svms
from qfusion.cli import app

audit = partial(qfusion.audit, seeds=range(2), folds=2, controls=(), progress=False, jobs=1)
MOONS = make_moons(80, noise=0.2, random_state=0)


def iqp(x):
    qml.IQPEmbedding(x, wires=range(len(x)), n_repeats=2)


def unentangled(x):
    for wire in range(len(x)):
        qml.RY(x[wire] * x[wire - 1], wire)
        qml.RZ(x[wire], wire)


def labelled_by(kernel, features=3, cases=300):
    """Labels that are a smooth function in the kernel's own space, with a gap between the classes."""
    generator = np.random.default_rng(0)
    x = generator.uniform(0, 2 * np.pi, (2 * cases, features))
    scores = kernel(x, x[:4]) @ [1, -1, 1, -1]
    scores -= np.median(scores)
    kept = np.abs(scores) > np.median(np.abs(scores))
    return x[kept], (scores[kept] > 0).astype(int)


def predicted(result, arm):
    return result.arms[arm].probabilities.argmax(axis=2)


def by_hand(result, make_model, x, y):
    """The user's model, fitted on each split's training rows with nothing of the audit in between."""
    labels = np.empty((len(result.settings.seeds), len(y)), dtype=int)
    for seed in result.settings.seeds:
        for split in result.design.splits(seed):
            model = make_model().fit(x[split.training], y[split.training])
            labels[seed, split.test] = np.searchsorted(np.unique(y), model.predict(x[split.test]))
    return labels


def test_labels_from_the_kernels_own_circuit_read_better():
    kernel = QuantumKernel(iqp, 3)
    result = audit(lambda: SVC(kernel=kernel), *labelled_by(kernel), seeds=range(3), folds=3)
    assert result.verdict == "better"
    assert set(result.deciding) == {"classical_replacement", "no_circuit", "sine_cosine", "no_entanglers"}


def test_the_same_holds_for_qiskits_qsvc_and_not_for_its_unentangled_map():
    for make_map, verdict in (zz_feature_map, "better"), (z_feature_map, "not better"):
        kernel = FidelityStatevectorKernel(feature_map=make_map(3))
        data = labelled_by(kernel.evaluate)
        result = audit(partial(QSVC, quantum_kernel=kernel), *data, seeds=range(3), folds=3)
        assert (result.verdict == "better") == (verdict == "better")
        assert result.probe.is_classical == (verdict != "better")


def test_an_unentangled_map_is_never_better_though_it_beats_every_control():
    kernel = QuantumKernel(unentangled, 3)
    run = partial(audit, X=(data := labelled_by(kernel))[0], y=data[1], seeds=range(3), folds=3)
    seen, hidden = run(lambda: SVC(kernel=kernel)), run(lambda: SVC(kernel=lambda a, b: kernel(a, b)))
    assert {seen.comparisons[name].verdict for name in seen.deciding} == {"better"}
    assert seen.verdict == "equivalent" and "classical function" in seen.headline
    assert hidden.verdict == "no verdict" and "twin=" in hidden.headline


def test_a_function_reads_better_with_a_twin():
    kernel, twin = QuantumKernel(iqp, 3), QuantumKernel(iqp, 3, entanglers=False)
    options = {"twin": lambda: SVC(kernel=twin), "seeds": range(3), "folds": 3}
    assert (
        audit(lambda: SVC(kernel=lambda a, b: kernel(a, b)), *labelled_by(kernel), **options).verdict
        == "better"
    )


@pytest.mark.parametrize(
    "make_svm",
    [
        lambda: SVC(kernel=QuantumKernel(iqp, 4, bandwidth=0.7), C=3, class_weight={"b": 5}),
        lambda: QSVC(quantum_kernel=FidelityStatevectorKernel(feature_map=zz_feature_map(4))),
    ],
)
def test_the_own_setting_is_the_users_pipeline(make_svm):
    x, y = load_iris(return_X_y=True)
    x, y = x[::2], np.array(list("abc"))[y[::2]]

    def make_model():
        return make_pipeline(StandardScaler(), make_pipeline(MinMaxScaler(), make_svm()))

    result = audit(make_model, x, y)
    assert np.array_equal(predicted(result, "own_setting"), by_hand(result, make_model, x, y))


def test_qiskits_sampled_kernel_is_simulated_only_if_it_is_exact(capsys):
    audit(lambda: QSVC(quantum_kernel=FidelityQuantumKernel(feature_map=zz_feature_map(2))), *MOONS)
    assert "in our simulator" in capsys.readouterr().out
    noisy = FidelityStatevectorKernel(feature_map=zz_feature_map(2), shots=100)
    result = audit(lambda: QSVC(quantum_kernel=noisy), MOONS[0][:30], MOONS[1][:30])
    assert "as it was given" in capsys.readouterr().out and "no_entanglers" in result.arms


def test_tuning_rescues_a_bandwidth_at_chance_and_the_report_says_what_ran(tmp_path):
    generator = np.random.default_rng(0)
    y = np.arange(120) % 2
    x = generator.normal(size=(120, 8)) + y[:, None]
    make_model = partial(SVC, kernel=QuantumKernel(iqp, 8, bandwidth=5))
    result = audit(make_model, x, y, controls=["planted"], out=tmp_path)
    own = result.comparisons["own_setting"]
    assert own.score_b < 0.65 < 0.8 < own.score_a and result.verdict != "better"
    assert result.planted.gain.difference > 0
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "nearly the identity at the given scale:" in page and "geometric difference" in page
    assert not any(word in page for word in ("learning rate", "AdamW", "epoch", "weights", "gradient"))
    assert json.loads((tmp_path / "result.json").read_text())["tuning"]["hybrid"]["scale"] < 1


def test_a_gain_is_planted_through_the_kernel():
    generator = np.random.default_rng(0)
    y = np.arange(200) % 2
    x = generator.normal(size=(200, 2)) + 0.7 * y[:, None]
    run = partial(audit, X=x, y=y, seeds=range(4), controls=["planted"])
    assert run(lambda: SVC(kernel=QuantumKernel(iqp, 2))).planted.gain.verdict == "better"
    assert run(lambda: SVC(kernel=lambda a, b: np.ones((len(a), len(b))))).planted.gain.verdict != "better"


def test_no_gram_matrix_is_computed_twice_and_resuming_computes_none(tmp_path):
    calls = Counter()

    def kernel(a, b, gamma=1):
        calls[len(a), a.tobytes(), b.tobytes()] += 1
        return rbf_kernel(a, b, gamma=gamma)

    first = audit(lambda: SVC(kernel=kernel), *MOONS, controls=["planted"], out=tmp_path)
    again = audit(lambda: SVC(kernel=kernel), *MOONS, controls=["planted"], out=tmp_path)
    whole = [count for (rows, *_), count in calls.items() if rows > 16]
    assert set(whole) == {1} and len(whole) <= 9
    assert again.as_dict() == first.as_dict()
    for changed in partial(SVC, kernel=partial(kernel, gamma=2)), partial(SVC, kernel=kernel, C=2):
        with pytest.raises(ValueError, match="differs from this one in: the model"):
            audit(changed, *MOONS, out=tmp_path)


def test_test_cases_choose_nothing():
    (x, y), make_model = MOONS, lambda: make_pipeline(StandardScaler(), SVC(kernel=QuantumKernel(iqp, 2)))
    other = np.vstack([x[60:70], 100 * x[70:]]), 1 - y[60:]
    results = [audit(make_model, x[:60], y[:60], test=test) for test in ((x[60:], y[60:]), other)]
    for name, arm in results[0].arms.items():
        np.testing.assert_allclose(
            arm.probabilities[:, :10], results[1].arms[name].probabilities[:, :10], atol=1e-6
        )


def test_a_map_that_takes_only_unit_vectors_keeps_its_scale():
    x = np.column_stack([MOONS[0], np.ones((80, 2))])
    kernel = QuantumKernel(lambda row: qml.AmplitudeEmbedding(row, wires=range(2)), 2)
    result = audit(lambda: SVC(kernel=kernel), x / np.linalg.norm(x, axis=1, keepdims=True), MOONS[1])
    assert {fit.tuning["scale"] for fit in result.arms["hybrid"].fits} == {1}


def test_the_geometric_difference_and_the_sines_follow_their_formulas():
    x = np.random.default_rng(0).normal(size=(40, 3))
    gram = QuantumKernel(iqp, 3)(x)
    found = kernel_svms._geometry(gram, x, np.arange(40))
    root, gaussian = sqrtm(gram).real, rbf_kernel(found["gaussian_scale"] * x, gamma=1) + 0.01 * np.eye(40)
    expected = np.linalg.norm(root @ np.linalg.inv(gaussian) @ root, 2) ** 0.5
    assert found["g"] == pytest.approx(expected, rel=1e-5)
    assert kernel_svms._geometry(rbf_kernel(x, gamma=1), x, np.arange(40))["g"] <= 1
    angles = QuantumKernel(lambda row: qml.AngleEmbedding(row, wires=range(3)), 3)
    np.testing.assert_allclose(kernel_svms._sines_and_cosines(x), angles(x), atol=1e-12)


def test_qiskits_vqc_is_audited_whole_and_resumed(tmp_path, capsys):
    def vqc(make_map, entanglement):
        ansatz = real_amplitudes(2, reps=1, entanglement=entanglement)
        return VQC(feature_map=make_map(2, reps=1), ansatz=ansatz, optimizer=COBYLA(8))

    x, y = MOONS[0][:40], np.array(["left", "right"])[MOONS[1][:40]]
    run = partial(
        audit,
        partial(vqc, zz_feature_map, "full"),
        x,
        y,
        twin=partial(vqc, z_feature_map, []),
        out=tmp_path,
        preprocess=MinMaxScaler(),
    )
    result = run()
    assert "so expect about" in capsys.readouterr().out
    assert {"twin", "logistic", "nearest_neighbour"} <= set(result.deciding) == set(result.comparisons)
    assert "can't say what the circuit causes" in result.headline and result.verdict != "better"
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert not any(word in page for word in ("learning rate", "AdamW", "replacement", "positive control"))
    assert run().as_dict() == result.as_dict()


class SignsOnly:
    """Like the models of qml-benchmarks, it insists on −1 and 1. It can't be cloned."""

    def fit(self, x, y):
        assert set(y) == {-1, 1}
        self.model = KNeighborsClassifier(5).fit(x, y)
        return self

    def predict(self, x):
        return self.model.predict(x)


def test_a_whole_model_gives_its_own_predictions_and_the_lowest_verdict():
    x, y = MOONS[0], 2 * MOONS[1] - 1
    result = audit(SignsOnly, x, y)
    assert np.array_equal(predicted(result, "hybrid"), by_hand(result, SignsOnly, x, y))
    linear = audit(LogisticRegression, *make_moons(400, noise=0.1, random_state=0), seeds=range(3))
    assert linear.verdict == "worse" and "The circuit" not in linear.headline


def test_a_kernel_pipeline_may_read_text_columns():
    table = pd.DataFrame({"size": MOONS[0][:, 1], "side": np.where(MOONS[0][:, 0] > 0.5, "left", "right")})
    columns = make_column_transformer((OneHotEncoder(drop="first"), ["side"]), remainder="passthrough")
    result = audit(lambda: make_pipeline(columns, SVC(kernel=QuantumKernel(iqp, 2))), table, MOONS[1])
    assert result.comparisons["no_circuit"].score_a > 0.7


@pytest.mark.parametrize(
    ("make_model", "options", "message"),
    [
        (SVC(kernel=rbf_kernel), {}, "not the model itself"),
        (lambda model=SVC(): model, {}, "again and again"),  # noqa: B008
        (lambda: SVC(kernel="precomputed"), {}, "kernel=function"),
        (
            lambda: SVC(kernel=lambda a, b: rbf_kernel(a, b, gamma=1 / a.var())),
            {},
            "depends on the other rows",
        ),
        (lambda: SVC(kernel=lambda a, b: 1.0), {}, "for each row"),
        (lambda: SVC(kernel=rbf_kernel), {"metric": "log_loss"}, "calibrated"),
        (lambda: SVC(kernel=rbf_kernel), {"twin": SVC}, "must be one too"),
        (lambda: SVC(kernel=rbf_kernel), {"train": print}, "for torch models"),
        (KNeighborsClassifier, {"twin": lambda: 3}, "fit and predict"),
    ],
)
def test_mistakes_are_named(make_model, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        audit(make_model, *MOONS, **options)


def test_the_command_audits_a_table_with_a_kernel(tmp_path):
    table = pd.DataFrame({"a": MOONS[0][:, 0], "b": MOONS[0][:, 1], "label": MOONS[1]})
    table.mask(np.eye(80, 3, dtype=bool) & [True, True, False]).to_csv(tmp_path / "moons.csv", index=False)
    command = ["audit", tmp_path / "moons.csv", "--target", "label", "--model", "kernel", "--seeds", "0-1"]
    done = CliRunner().invoke(
        app, list(map(str, [*command, "--folds", 2, "--out", tmp_path / "out", "--json"]))
    )
    assert done.exit_code == 0, done.output
    result = json.loads(done.stdout)
    assert result["score"] > 0.75 and result["verdict"] != "better"
    assert {"own_setting", "no_entanglers", "planted", "logistic"} < set(result["comparisons"])
    assert "IQP" in (tmp_path / "out/report.html").read_text(encoding="utf-8")
