import pytest

from qfusion.runs import find_study, load_results, parse_seeds, planned_runs, read_plan
from qfusion.runs.notebook import read_notebook
from qfusion.runs.parameters import declared_defaults, run_name
from qfusion.runs.plan import select_runs


def brief(runs):
    return [(run["seed"], run["model"], run["augment"]) for run in runs]


def select(study, **settings):
    return select_runs(read_notebook(study, "toy"), planned_runs("toy"), settings=settings.items())


@pytest.mark.parametrize(
    ("text", "seeds"), [("3", [3]), (3, [3]), ("0-2,7", [0, 1, 2, 7]), ([5, "1-2"], [5, 1, 2]), ("1,1", [1])]
)
def test_seeds_are_read(text, seeds):
    assert parse_seeds(text) == seeds


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("", "Cannot read"),
        ("-1", "Cannot read"),
        ("a", "Cannot read"),
        ("4-0", "backwards"),
        ("0-999999999", "limit is 10,000"),
        ("0-9999,10000", "limit is 10,000"),
        ("4294967296", "too large"),
    ],
)
def test_bad_seeds_are_refused(text, reason):
    with pytest.raises(ValueError, match=reason):
        parse_seeds(text)


def test_entries_run_in_order_and_seed_by_seed(study):
    grid = [(seed, model, False) for seed in range(3) for model in ("hybrid", "twin")]
    assert brief(planned_runs("toy")) == [*grid, (0, "twin", True)]
    assert read_plan()["toy"]["metric"] == "accuracy"


def test_overlapping_entries_plan_a_run_once_and_yaml_exponents_are_numbers(study):
    entry = "{seeds: 0, parameters: {rate: 1e-3}}"
    (study / "notebooks/plan.yml").write_text(f"toy: {{runs: [{entry}, {entry}]}}")
    assert [run["rate"] for run in planned_runs("toy")] == [0.001]


@pytest.mark.parametrize(
    ("plan", "reason"),
    [
        ("toy: {runs: [{seeds: 0, parameters: {modle: twin}}]}", "entry 1 of toy.*It has: seed, model"),
        ("toy: {runs: [{seeds: 0, parameters: {augment: 2}}]}", "true or false"),
        ("toy: {runs: [{seeds: 0, parameters: {model: []}}]}", "empty"),
        ("toy: {runs: [{seeds: 0, parameters: {seed: 1}}]}", "other than seed"),
        ("toy: {runs: [{seeds: 0, params: {}}]}", "unknown key 'params'"),
        ("toy: {runs: [{parameters: {}}]}", "with the keys seeds"),
        ("toy: {margn: 0.01}", "toy has the unknown key 'margn'. Choose from: metric, margin"),
        ("toy: {margin: 1e-2}", "`margin` must be a float"),
        ("toy: {follow_ups: {slow: {runs: [], on_reqest: true}}}", "slow has the unknown key 'on_reqest'"),
        ("toy: {follow_ups: {slow: {runs: [], on_request: flase}}}", "must be a bool, not 'flase'"),
        ("toy: {follow_ups: {slow: {about: No runs.}}}", "with the keys runs"),
        (f"toy: {{runs: [{{seeds: 0-9999, parameters: {{rate: {list(range(11))}}}}}]}}", "limit is 100,000"),
        ("toy: {runs: 3}", "must be a list"),
        ("toy: [", "not valid YAML"),
        ("- toy", "must map"),
    ],
)
def test_a_bad_plan_says_what_is_wrong(study, plan, reason):
    (study / "notebooks/plan.yml").write_text(plan)
    with pytest.raises(ValueError, match=reason):
        planned_runs("toy")


def test_a_slip_in_the_plan_hides_no_record(study, write_record):
    write_record()
    (study / "notebooks/plan.yml").write_text("toy: {margn: 0.01}")
    assert list(load_results("toy")["accuracy"]) == [0.5]


def test_planned_values_narrow_the_plan(study):
    assert brief(select(study, seed="0", model="twin")) == [
        (0, "twin", False),
        (0, "twin", True),
    ]
    assert brief(select(study, seed="1")) == [(1, "hybrid", False), (1, "twin", False)]


def test_other_values_override_it(study):
    runs = select(study, seed="2,9", model="hybrid", rate="2")
    assert [(run["seed"], run["model"], run["rate"]) for run in runs] == [(2, "hybrid", 2), (9, "hybrid", 2)]


def test_a_notebook_outside_the_plan_runs_from_its_defaults(study):
    notebook = read_notebook(study, "toy")
    assert select_runs(notebook, [], settings=[("seed", "4")]) == [notebook.defaults | {"seed": 4}]


@pytest.mark.parametrize(
    ("cell", "reason"),
    [
        ("seed = 0", "only lines like"),
        ("seed: int = 0\nsizes: list = []", "only lines like"),
        ("seed: int = int()", "constant"),
        ("seed: int = 0.5", "whole number"),
        ("rate: float = 1", "must declare `seed"),
    ],
)
def test_a_bad_parameters_cell_is_refused(cell, reason):
    with pytest.raises(ValueError, match=reason):
        declared_defaults(cell, "toy")


def test_names_are_stable_and_text_cannot_steer_them():
    # Committed records keep their names only while this holds.
    assert run_name({"seed": 1, "model": "a", "augment": False, "rate": 0.5}) == "a-seed1-e67ca6064132"
    names = {run_name({"seed": 0, "note": note}) for note in ("../x", "../y", "é" * 500, "")}
    assert len(names) == 4
    assert all(name.startswith("seed0-") and len(name) == 18 for name in names)


def test_the_study_is_found_from_a_folder_inside_it(study, monkeypatch):
    monkeypatch.chdir(study / "notebooks")
    assert find_study() == study
