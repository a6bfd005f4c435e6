import os
import shutil

import pytest
from papermill.iorw import load_notebook_node, local_file_io_cwd, write_ipynb

from qfusion.runs import Record, load_records
from qfusion.runs.notebook import to_ipynb

# The hook silences this, but pytest resets the filters.
pytestmark = pytest.mark.filterwarnings("ignore:The specified file")


@pytest.fixture(autouse=True)
def forget_the_file_read():
    yield
    os.environ.pop("JPY_SESSION_NAME", None)


@pytest.mark.parametrize(
    ("folder", "path"),
    [
        (".", "notebooks/toy.py"),
        (".", "./notebooks/toy.py"),
        ("notebooks", "toy.py"),
        ("..", "{}/notebooks/toy.py"),
    ],
)
def test_papermill_reads_a_text_notebook_by_any_path(study, monkeypatch, folder, path):
    monkeypatch.chdir(folder)
    with local_file_io_cwd():
        notebook = load_notebook_node(path.format(study))
    assert notebook.cells[1].metadata.tags == ["parameters"]


def test_ipynb_files_are_handled_as_before(study):
    with local_file_io_cwd():
        notebook = load_notebook_node("notebooks/toy.py")
        write_ipynb(notebook, "notebooks/copy.ipynb")
        assert load_notebook_node("notebooks/copy.ipynb") == notebook


def test_a_copy_cannot_write_the_originals_records(study, processes):
    shutil.copy(study / "notebooks/toy.py", study / "notebooks/copy.py")
    for command in (["papermill", "notebooks/copy.py", "out.ipynb"], ["notebooks.copy"]):
        code, output = processes.run(*command)
        assert code != 0 and "Change that to Run('copy')" in output
    assert not (study / "results").exists()


def test_bare_papermill_and_plain_python_record_the_same_run(study, processes):
    assert processes.run("papermill", "notebooks/toy.py", "out.ipynb", "-p", "rate", "2")[0] == 0
    notebook = study / "notebooks/toy.py"
    notebook.write_text(notebook.read_text().replace("rate: float = 0.5", "rate = 2"))
    assert processes.run("notebooks.toy")[0] == 0
    [path] = (study / "results/toy").iterdir()
    assert Record.read(path).parameters["rate"] == 2


@pytest.mark.parametrize(
    "command",
    ["papermill notebooks/toy.ipynb out.ipynb", "nbconvert --execute --inplace notebooks/toy.ipynb"],
)
def test_a_stale_ipynb_is_recorded_but_not_as_the_commits_code(study, processes, library, commit, command):
    commit()
    text = (study / "notebooks/toy.py").read_text().replace("[0, 1, 1, 0]", "[1, 1, 1, 1]")
    (study / "notebooks/toy.ipynb").write_text(to_ipynb(text))
    code, output = processes.run(*command.split())
    assert code == 0, output
    [record] = load_records("toy", "results")
    assert record.evaluations[0].labels.all() and record.provenance["clean"] is False


def test_a_sweep_is_clean_only_while_its_notebook_is_the_committed_one(study, processes, library, commit):
    commit()
    processes.make("hold-0")
    sweep = processes.start("qfusion", "run", "toy", "--seeds", "0-1", "-p", "model", "hybrid", "--jobs", "1")
    processes.wait_until(processes.starts)
    notebook = study / "notebooks/toy.py"
    notebook.write_text(notebook.read_text().replace("[0, 1, 1, 0]", "[1, 1, 1, 1]"))
    commit()
    processes.clear("hold-0")
    assert processes.finish(sweep)[0] == 0
    assert [record.provenance["clean"] for record in load_records("toy")] == [True, False]


def test_a_mistyped_parameter_fails_bare_papermill(study, processes):
    code, output = processes.run("papermill", "notebooks/toy.py", "out.ipynb", "-p", "sede", "3")
    assert code != 0
    assert "no parameter 'sede'. It has: seed, model" in output
    assert "does not end in" not in output
