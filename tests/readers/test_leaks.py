"""Leaks are planted, with labels that are noise, and the folds are inspected. Nothing is trained."""

import re
import shlex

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
def test_coded_patients_stay_together_and_both_scores_are_told(read, rng, patients, each):
    patient, table = visits(rng, patients, each)
    table.loc[0, "y"] ^= 1
    table["key"] = [f"002_S_{n:04}" for n in patient]
    sample = read(table)
    assert "key" not in sample.x and adjusted_rand_score(patient, sample.groups) == 1
    mixed, apart = map(int, re.findall(r"(\d+)%", sample.leaks[-1]))
    assert mixed > 95 and apart < 70
    assert share_straddling(design_of(table.drop(columns="y"), table.y), patient) == 0


@pytest.mark.parametrize(
    "number", [lambda n, y: 7 * n + 100, lambda n, y: n + 30 * y], ids=["mixed", "by class"]
)
def test_a_harmful_column_that_could_be_a_feature_is_asked_about(read, rng, number):
    patient, table = visits(rng, 30, 8)
    table["key"] = number(patient, table.y)
    X, y = table.drop(columns="y"), table.y
    for attempt in (lambda: read(table), lambda: design_of(X, y)):
        with pytest.raises(ValueError, match=r"--group key.*--keep key"):
            attempt()
    for sample in (read(table, keep=["key"]), design_of(X, y, keep="key").sample):
        assert sample.groups is None and "key" in sample.x
    for sample in (read(table, group="key"), read(table, drop=["key"])):
        assert adjusted_rand_score(patient, sample.groups) == 1
    assert read(table, group="none").groups.max() == 239
    with pytest.raises(ValueError, match="'kay', which is no column"):
        design_of(X, y, keep=["kay"])


def test_only_harm_makes_groups(read, rng):
    patient, table = visits(rng, 30, 8, noise=100)
    table["key"] = [f"K{n}" for n in patient]
    table.loc[0, "y"] ^= 1
    assert adjusted_rand_score(patient, read(table).groups) == 1  # the column itself tells the labels
    patient, table = visits(rng, 30, 8)
    sample = read(table.assign(key=[f"K{n}" for n in patient], y=rng.integers(0, 2, 240)))
    assert sample.groups is None and "key" in sample.x  # alike, but no label is given away


@pytest.mark.parametrize("other", ["scanner_id", "donor"])
def test_one_identifier_hides_no_other(read, rng, other):
    patient, table = visits(rng, 60, 10)
    table["case_id"] = patient
    table[other] = (
        rng.integers(0, 25, 600) if other == "scanner_id" else 10 * patient + rng.integers(0, 4, 600)
    )
    sample = read(table)
    assert adjusted_rand_score(patient, sample.groups) == 1 and ("scanner_id" in sample.x) == (
        other != "donor"
    )


def test_a_second_leak_is_measured_beyond_the_first(read, rng):
    patient, table = visits(rng, 120, 5, noise=0.3)
    ward = patient // 5
    table.iloc[:, :10] += 2 * rng.normal(size=(24, 10))[ward]
    table = table.assign(y=ward % 2, patient=patient, ward=[chr(97 + n) + "-wing" for n in ward])
    assert adjusted_rand_score(ward, read(table).groups) == 1


@pytest.mark.parametrize("form", ["rec_A01_S{:02}_{}", "S{}T{}", "{1}-{0}.wav", "{2}{1}x_{0}", "{0}.{3}"])
def test_a_subject_inside_a_name_is_found_and_the_option_repeats_it(read, rng, form):
    patient, table = visits(rng, 32, 6)
    visit = table.groupby(patient).cumcount()
    table["sample_id"] = [form.format(n, row, "t_" * (row % 3), visit[row]) for row, n in enumerate(patient)]
    sample = read(table)
    assert adjusted_rand_score(patient, sample.groups) == 1 and "sample_id" not in sample.x
    [option] = shlex.split(re.search(r"--group (.*)\. A quick", sample.leaks[-1])[1])
    assert adjusted_rand_score(patient, read(table, group=option).groups) == 1


def test_group_names_a_part(read, rng):
    patient, table = visits(rng, 10, 4)
    table["a:b"] = table["file"] = [f"rec_S{n}_{row}" for row, n in enumerate(patient)]
    for option in ("file:2", "file:-2", "File:1-2", r"file:_s(\d+)"):
        assert adjusted_rand_score(patient, read(table, group=option).groups) == 1
    assert read(table, group="a:b").groups.max() == 39
    for option, cause in {
        "file:4": "Row 2 has no group",
        "file:(": "not a position",
        "fil": "not among",
    }.items():
        with pytest.raises(ValueError, match=cause):
            read(table, group=option)


@pytest.mark.parametrize("mark", ["", '"', "〃", "ditto"])
@pytest.mark.parametrize("name", ["who", "patient_id"])
def test_a_patient_written_once_above_their_rows(read, rng, name, mark):
    patient, table = visits(rng, 30, 4, shuffled=False)
    table[name] = [mark if row % 4 else f"P{n}" for row, n in enumerate(patient)]
    assert adjusted_rand_score(patient, read(table).groups) == 1
    if mark:
        assert adjusted_rand_score(patient, read(table, group=name).groups) == 1


@pytest.mark.parametrize("name", ["patient_id", None])
def test_the_index_of_a_frame_is_searched_too(rng, name):
    patient, table = visits(rng, 40, 6)
    table.index = pd.Index([f"P{n}" for n in patient], name=name)
    X, y = table.drop(columns="y"), table.y
    assert adjusted_rand_score(patient, design_of(X, y).units) == 1
    with pytest.raises(ValueError, match="both the test set and the training data"):
        design_of(X[:180], y[:180], test=(X[180:], y[180:]))


def test_a_few_named_people_in_a_frame_are_too_few(rng):
    patient, table = visits(rng, 4, 30)
    with pytest.raises(ValueError, match=r"too few for 5 folds.*patient_id"):
        design_of(table.drop(columns="y").assign(patient_id=patient), table.y)


@pytest.mark.parametrize("kind", ["accession", "day", "spoilt copy", "two spoilt copies"])
def test_a_column_that_nearly_tells_the_label_is_asked_about(read, rng, kind):
    stored = np.arange(200) // 100
    table = pd.DataFrame(rng.normal(size=(200, 5))).add_prefix("x").assign(y=stored)
    table.loc[[20, 60, 150], "y"] ^= 1
    counters = {"accession": rng.integers(1, 50, 200).cumsum(), "day": 44_000 + np.arange(200) // 3}
    table["ref"] = pd.Series(counters.get(kind, stored)).mask(table.index % 50 == 7)
    table = table.assign(again=table.ref) if kind == "two spoilt copies" else table
    for attempt in (lambda: read(table), lambda: design_of(table.drop(columns="y"), table.y)):
        with pytest.raises(ValueError, match=r"'ref' gives the label away.*--drop ref.*--keep ref"):
            attempt()


def test_gaps_in_just_one_class_stop_a_frame_too(rng):
    y = np.arange(200) % 2
    X = pd.DataFrame({"size": rng.normal(size=200), "dose": np.where(y, rng.normal(size=200), np.nan)})
    with pytest.raises(ValueError, match="'dose' gives the label away"):
        design_of(X, y)


def test_a_telling_category_stays_if_the_others_do_as_well(read, rng):
    y = rng.integers(0, 2, 400)
    smell = np.array(["almond", "foul"])[y ^ (rng.random(400) < 0.02)]
    assert "smell" in read(pd.DataFrame({"size": rng.normal(6 * y), "smell": smell, "y": y})).x


@pytest.mark.parametrize(("blocks", "days"), [(20, 30), (12, 100), (100, 10)])
def test_time_order_gives_no_labels_away(read, rng, blocks, days):
    x = np.cumsum(rng.normal(size=(blocks * days, 8)), axis=0)
    y = np.repeat(rng.permutation(blocks) % 2, days)
    assert memorised(design_of(x, y, groups=np.arange(len(y))), x) > 0.85
    assert memorised(design_of(x, y), x) < 0.65
    dates = pd.date_range("2020", periods=len(y)).strftime("%Y%m%d" if days == 30 else "%d.%m.%Y")
    table = pd.DataFrame(x).add_prefix("x").assign(day=dates, y=y).sample(frac=1, random_state=0)
    assert memorised(make_design(read(table), 5), x[table.index]) < 0.65
    assert memorised(design_of(table.iloc[:, :8], table.y), x[table.index]) < 0.65  # by the index


@pytest.mark.parametrize("runs", [2, 4])
def test_one_recording_with_few_changes_of_label_stops_the_audit(rng, runs):
    x = np.cumsum(rng.normal(size=(600, 8)), axis=0)
    with pytest.raises(ValueError, match=r"only a few runs.*--group"):
        design_of(x, np.arange(600) * runs // 600 % 2)


@pytest.mark.parametrize("by_label", [False, True])
@pytest.mark.parametrize(("patients", "each"), [(60, 6), (8, 30)])
def test_consecutive_rows_of_unnamed_patients(rng, patients, each, by_label):
    patient, table = visits(rng, patients, each, noise=0.5, shuffled=False)
    table = table.sort_values("y", kind="stable") if by_label else table
    assert share_straddling(design_of(table.drop(columns="y"), table.y), patient[table.index]) < 0.05


def test_a_row_number_in_x_stops_the_audit(rng):
    rows = rng.permutation(960)[:200]
    X, y = np.c_[rows, rng.normal(size=200)], rows // 240 % 2
    with pytest.raises(ValueError, match="'0' gives the label away"):
        design_of(X, y)
    assert design_of(X, y, groups=range(200)).tested_groups is None


def test_relatives_of_a_fixed_test_set_are_not_trained_on(rng):
    patient, table = visits(rng, 40, 6, shuffled=False)
    X, y = table.drop(columns="y").assign(case_id=patient), table.y
    [split] = design_of(X[:183], y[:183], test=(X[183:], y[183:])).splits(0)
    assert sorted([*split.training, *split.validation]) == list(range(180))
    with pytest.raises(ValueError, match=r"both the test set.*'case_id'"):
        design_of(X[X.index % 6 > 0], y[X.index % 6 > 0], test=(X[::6], y[::6]))


def test_one_visit_on_each_side_of_a_fixed_split(rng):
    patient, table = visits(rng, 80, 2, shuffled=False)
    X, y = table.drop(columns="y").assign(case_id=patient), table.y
    with pytest.raises(ValueError, match=r"80 groups have cases in both.*'case_id'"):
        design_of(X[::2], y[::2], test=(X[1::2], y[1::2]))


def test_large_data_is_measured_on_a_sample_of_whole_groups(rng):
    patient, table = visits(rng, 10_000, 3, noise=0.4)
    table = table.set_axis([f"K{n}" for n in patient]).round(1)
    assert adjusted_rand_score(patient, design_of(table.drop(columns="y"), table.y).sample.groups) == 1


@pytest.mark.parametrize("load", [datasets.load_iris, datasets.load_wine, datasets.load_breast_cancer])
def test_clean_tables_raise_no_alarm_however_sorted(read, load):
    table = load(as_frame=True).frame.rename(columns={"target": "y"})
    first = table.columns[0]
    for each in (table, table.sort_values(first), table.sort_values(["y", first])):
        sample = read(each)
        assert sample.groups is None and sample.x.shape[1] == table.shape[1] - 1


def test_categories_that_other_columns_follow_stay_inputs(read, rng):
    city, years = rng.integers(0, 25, 1500), rng.integers(0, 16, 1500)
    table = pd.DataFrame({"x": rng.normal(size=1500), "years": years, "region": city % 4})
    table["city"] = [f"{chr(97 + n)}ville" for n in city]
    table["schooling"] = [f"{chr(97 + n // 2)}-{chr(97 + n)}" for n in years]
    sample = read(table.assign(y=table.x + years / 4 + rng.logistic(size=1500) > 2))
    assert sample.groups is None and list(sample.x) == list(table)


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


def test_near_copies_among_images_on_one_background(rng):
    source = np.arange(200) // 2
    x = 100 * rng.normal(size=(12, 12)) + rng.normal(size=(100, 12, 12))[source]
    design = design_of(x + rng.normal(0, 0.01, x.shape), source % 2)
    assert adjusted_rand_score(source, design.sample.copies) == 1


def test_one_row_that_repeats_by_chance_under_another_label(rng):
    x = rng.integers(0, 5, (24, 4))
    x[23] = x[0]
    design = design_of(x, np.arange(24) % 2)
    assert design.tested_groups is None and "chance would have it: 1." in design.sample.notes[0]


def test_rows_that_crowd_within_their_categories_are_no_copies(rng):
    x = np.c_[rng.integers(0, 2, (600, 6)), rng.normal(size=(600, 1)) * 0.01 + np.zeros(4)]
    x[::100, 6:] = rng.normal(0, 50, (6, 4))  # so that the measurements, once standardised, hardly differ
    assert design_of(x, rng.integers(0, 2, 600)).tested_groups is None


def test_one_near_copy_in_large_data(rng, monkeypatch):
    monkeypatch.setattr(copies, "MOST_PAIR_VALUES", 0)
    x = rng.normal(size=(3000, 10))
    x[7] = x[2000] + 0.001
    units = design_of(x, np.arange(3000) % 2).units
    assert units[7] == units[2000] and units.max() == 2998
