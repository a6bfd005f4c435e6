"""Leaks are planted, with labels that are noise, and the folds are inspected. Nothing is trained."""

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import KNeighborsClassifier

from qfusion.auditing.arrays import as_sample
from qfusion.auditing.design import make_design
from qfusion.readers import copies
from qfusion.readers.files import read_sample


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def read(tmp_path):
    def read(table, **options):
        table.to_csv(tmp_path / "table.csv", index=False)
        return read_sample(tmp_path / "table.csv", target="y", **options)

    return read


def design_of(X, y, **options):
    return make_design(as_sample(X, y, **{"groups": None, "test": None} | options), 5)


def visits(rng, patients, each, *, noise=0.7, shuffled=True):
    patient = np.repeat(np.arange(patients), each)
    patient = rng.permutation(patient) if shuffled else patient
    x = rng.normal(size=(patients, 10))[patient] + noise * rng.normal(size=(len(patient), 10))
    return patient, pd.DataFrame(x).add_prefix("x").assign(y=(rng.permutation(patients) % 2)[patient])


def share_straddling(design, source):
    """The share of test cases whose source is also trained on."""
    seen = [np.isin(source[split.test], source[split.training]) for split in design.splits(0)]
    return np.concatenate(seen).mean()


def memorised(design, x):
    """A nearest neighbour's accuracy."""
    y = design.sample.y
    fits = [(KNeighborsClassifier(1).fit(x[s.training], y[s.training]), s.test) for s in design.splits(0)]
    return np.concatenate([model.predict(x[test]) == y[test] for model, test in fits]).mean()


@pytest.mark.parametrize(("patients", "each"), [(12, 20), (30, 12), (150, 2)])
@pytest.mark.parametrize("spell", ["002_S_{:04}".format, lambda n: 7 * n + 100], ids=["text", "number"])
def test_patients_under_any_name_stay_together(read, rng, patients, each, spell):
    patient, table = visits(rng, patients, each)
    table.loc[0, "y"] ^= 1
    table["key"] = [spell(n) for n in patient]
    sample = read(table)
    assert "key" not in sample.x and adjusted_rand_score(patient, sample.groups) == 1
    assert share_straddling(design_of(table.drop(columns="y"), table.y), patient) == 0


def test_patients_are_found_by_their_labels_alone_or_their_inputs_alone(read, rng):
    patient, table = visits(rng, 30, 8, noise=100)
    names = [f"K{n}" for n in patient]
    assert adjusted_rand_score(patient, read(table.assign(key=names)).groups) == 1
    patient, table = visits(rng, 30, 8)
    table = table.assign(key=[f"K{n}" for n in patient], y=rng.integers(0, 2, 240))
    assert adjusted_rand_score(patient, read(table).groups) == 1
    assert adjusted_rand_score(patient, read(table, drop=["key"]).groups) == 1
    assert read(table, keep=["key"]).groups is None
    assert read(table, group="none").groups.max() == 239


@pytest.mark.parametrize("form", ["rec_A01_S{:02}_{}", "S{}T{}", "{1}-{0}.wav"])
def test_a_subject_inside_a_name_is_found_and_the_option_repeats_it(read, rng, form):
    patient, table = visits(rng, 32, 6)
    table["file"] = [form.format(n, row) for row, n in enumerate(patient)]
    sample = read(table)
    assert adjusted_rand_score(patient, sample.groups) == 1
    option = sample.leaks[-1].partition("--group ")[2].removesuffix(".").strip("'")
    assert adjusted_rand_score(patient, read(table, group=option).groups) == 1


def test_group_names_a_part(read, rng):
    patient, table = visits(rng, 10, 4)
    table["a:b"] = table["file"] = [f"rec_S{n}_{row}" for row, n in enumerate(patient)]
    for option in ("file:2", "File:1-2", r"file:_s(\d+)"):
        assert adjusted_rand_score(patient, read(table, group=option).groups) == 1
    assert read(table, group="a:b").groups.max() == 39
    for option, cause in {
        "file:4": "Row 2 has no group",
        "file:(": "not a position",
        "fil": "not among",
    }.items():
        with pytest.raises(ValueError, match=cause):
            read(table, group=option)


def test_a_patient_written_once_above_their_rows(read, rng):
    patient, table = visits(rng, 30, 4, shuffled=False)
    table["who"] = pd.Series([f"P{n}" for n in patient]).drop_duplicates()
    assert adjusted_rand_score(patient, read(table).groups) == 1


@pytest.mark.parametrize(("blocks", "days"), [(20, 30), (12, 100), (100, 10)])
def test_time_order_gives_no_labels_away(read, rng, blocks, days):
    x = np.cumsum(rng.normal(size=(blocks * days, 8)), axis=0)
    y = np.repeat(rng.permutation(blocks) % 2, days)
    assert memorised(design_of(x, y, groups=np.arange(len(y))), x) > 0.85
    assert memorised(design_of(x, y), x) < 0.65
    dates = pd.date_range("2020", periods=len(y)).strftime("%d.%m.%Y")
    table = pd.DataFrame(x).add_prefix("x").assign(day=dates, y=y).sample(frac=1, random_state=0)
    assert memorised(make_design(read(table), 5), x[table.index]) < 0.65


@pytest.mark.parametrize("runs", [2, 4])
def test_one_recording_with_few_changes_of_label_stops_the_audit(rng, runs):
    x = np.cumsum(rng.normal(size=(600, 8)), axis=0)
    with pytest.raises(ValueError, match=f"only {runs} runs.*--group"):
        design_of(x, np.arange(600) * runs // 600 % 2)


def test_patients_numbered_class_by_class(read, rng):
    patient, table = visits(rng, 30, 6, noise=1.2)
    assert adjusted_rand_score(patient, read(table.assign(key=patient + 30 * table.y)).groups) == 1


@pytest.mark.parametrize("by_label", [False, True])
@pytest.mark.parametrize(("patients", "each"), [(60, 6), (8, 30)])
def test_consecutive_rows_of_unnamed_patients(rng, patients, each, by_label):
    patient, table = visits(rng, patients, each, noise=0.5, shuffled=False)
    table = table.sort_values("y", kind="stable") if by_label else table
    assert share_straddling(design_of(table.drop(columns="y"), table.y), patient[table.index]) < 0.05


def test_a_row_number_in_x_stops_the_audit(rng):
    rows = rng.permutation(960)[:200]
    X, y = np.c_[rows, rng.normal(size=200)], rows // 240 % 2
    with pytest.raises(ValueError, match="'0' of X looks like a row number"):
        design_of(X, y)
    assert design_of(X, y, groups=range(200)).tested_groups is None


def test_relatives_of_a_fixed_test_set_are_not_trained_on(rng):
    patient, table = visits(rng, 40, 6, shuffled=False)
    X, y = table.drop(columns="y").assign(key=patient), table.y
    [split] = design_of(X[:183], y[:183], test=(X[183:], y[183:])).splits(0)
    assert sorted([*split.training, *split.validation]) == list(range(180))
    with pytest.raises(ValueError, match=r"both the test set.*'key'"):
        design_of(X[X.index % 6 > 0], y[X.index % 6 > 0], test=(X[::6], y[::6]))


@pytest.mark.parametrize("load", [datasets.load_iris, datasets.load_wine, datasets.load_breast_cancer])
def test_clean_tables_raise_no_alarm_however_sorted(read, load):
    table = load(as_frame=True).frame.rename(columns={"target": "y"})
    first = table.columns[0]
    for each in (table, table.sort_values(first), table.sort_values(["y", first])):
        sample = read(each)
        assert sample.groups is None and sample.x.shape[1] == table.shape[1] - 1


def test_subtypes_in_a_table_sorted_by_class_are_reported_and_not_grouped(rng):
    subtype = np.arange(600) // 30
    x = 0.8 * rng.normal(size=(20, 10))[subtype] + rng.normal(size=(600, 10)) * 0.5
    x[:, :3] += 3 * ((subtype >= 10) & (subtype % 3 > 0))[:, None]  # most of one class stands apart
    sample = design_of(x, subtype >= 10).sample
    assert sample.groups is None and "may be subtypes" in sample.leaks[0]


def test_a_category_that_matters_stays_an_input(read, rng):
    kind = rng.integers(0, 8, 800)
    x = 0.7 * rng.normal(size=(8, 6))[kind] + rng.normal(size=(800, 6))
    table = pd.DataFrame(x).add_prefix("x").assign(job=np.array(list("abcdefgh"))[kind])
    sample = read(table.assign(y=(kind + 3 * rng.normal(size=800) > 4).astype(int)))
    assert sample.groups is None and "job" in sample.x


@pytest.mark.parametrize(("answers", "times"), [(10, 2), (10, 3), (8, 3), (10, None)])
def test_copied_rows_among_few_possible_ones(rng, answers, times):
    x, y = rng.integers(0, 2, (200, answers)), rng.integers(0, 2, 200)
    source = rng.integers(0, 200, 600) if times is None else np.tile(np.arange(200), times)
    assert share_straddling(design_of(x[source], y[source]), source) == 0
    assert design_of(x, y).tested_groups is None


@pytest.mark.parametrize(
    ("shape", "times"), [((10,), 2), ((10,), 12), ((3,), 3), ((3, 12, 12), 2), ((12, 12), 12)]
)
def test_near_copies_past_the_comparison_of_every_pair(rng, monkeypatch, shape, times):
    monkeypatch.setattr(copies, "MOST_PAIR_VALUES", 0)
    source = rng.permutation(3000) // times
    x = rng.normal(size=(3000, *shape))
    assert design_of(x, source % 2).tested_groups is None
    design = design_of(x[source] + rng.normal(0, 0.003, x.shape), source % 2)
    assert share_straddling(design, source) == 0 and adjusted_rand_score(source, design.units) > 0.8


def test_one_near_copy_in_large_data(rng, monkeypatch):
    monkeypatch.setattr(copies, "MOST_PAIR_VALUES", 0)
    x = rng.normal(size=(3000, 10))
    x[7] = x[2000] + 0.001
    units = design_of(x, np.arange(3000) % 2).units
    assert units[7] == units[2000] and units.max() == 2998
