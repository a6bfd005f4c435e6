import pytest
from papermill.iorw import load_notebook_node, local_file_io_cwd, write_ipynb

# The hook silences this, but pytest resets the filters.
pytestmark = pytest.mark.filterwarnings("ignore:The specified file")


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


def test_a_mistyped_parameter_fails_bare_papermill(study, processes):
    code, output = processes.run("papermill", "notebooks/toy.py", "out.ipynb", "-p", "sede", "3")
    assert code != 0
    assert "no parameter 'sede'. It has: seed, model" in output
    assert "does not end in" not in output
