"""A real JupyterLab, in Chromium, on a copy of the study."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from jupytext import TextFileContentsManager

from qfusion.runs import load_records

ROOT = Path(__file__).parents[2]
NOTEBOOKS = sorted(path.name for path in ROOT.glob("notebooks/*.py"))


def test_saving_changes_no_notebook_and_no_chapter(tmp_path):
    pages = [path for path in ROOT.glob("book/**/*.md") if "\nkernelspec:" in path.read_text("utf-8")[:400]]
    files = [path.relative_to(ROOT) for path in (*ROOT.glob("notebooks/*.py"), *pages)]
    for file in (*files, "notebooks/jupytext.toml", "book/jupytext.toml"):
        (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / file, tmp_path / file)
    server = TextFileContentsManager(root_dir=str(tmp_path))
    for file in files:
        model = server.get(file.as_posix(), type="notebook")
        metadata = model["content"].metadata
        if "kernelspec" in metadata:  # What JupyterLab fills in from the kernel.
            metadata.kernelspec["display_name"] = "Python 3 (ipykernel)"
        metadata["language_info"] = {"name": "python"}
        server.save(model, file.as_posix())
    changed = [
        str(file)
        for file in files
        if (tmp_path / file).read_text("utf-8") != (ROOT / file).read_text("utf-8")
    ]
    assert changed == [], "Run `make format`."


class Lab:
    def __init__(self, page):
        self.page = page

    def command(self, name, **arguments):
        self.page.evaluate("async ([n, a]) => { await jupyterapp.commands.execute(n, a) }", [name, arguments])

    def open(self, path):
        """Double-click a file. Returns whether it opened as a notebook."""
        self.command("filebrowser:go-to-path", path=f"/{Path(path).parent.as_posix()}")
        self.page.locator(".jp-DirListing-itemText").get_by_text(Path(path).name, exact=True).dblclick()
        return self.wait_for(path)

    def wait_for(self, path):
        current = "jupyterapp.shell.currentWidget"
        self.page.wait_for_function(
            f"path => {current}?.context?.path === path && {current}.context.isReady", arg=path
        )
        is_notebook = self.page.evaluate(f"{current}.hasClass('jp-NotebookPanel')")
        if is_notebook:
            self.page.wait_for_function(f"{current}.sessionContext.kernelDisplayStatus === 'idle'")
        return is_notebook

    def save_and_close(self):
        self.page.evaluate(
            """async () => {
                const widget = jupyterapp.shell.currentWidget;
                await widget.context.save();
                await widget.sessionContext?.shutdown();
                widget.dispose();
            }"""
        )

    def insert_cell(self, place, source):
        cells = "jupyterapp.shell.currentWidget.context.model.sharedModel"
        insert = f"([place, source]) => {{ {cells}.insertCell(place, {{cell_type: 'code', source}}) }}"
        self.page.evaluate(insert, [place, source])

    def on_cell(self, place, command):
        self.page.evaluate("n => { jupyterapp.shell.currentWidget.content.activeCellIndex = n }", place)
        self.command(command)

    def outputs(self):
        cells = "jupyterapp.shell.currentWidget.context.model.toJSON().cells"
        return json.dumps(self.page.evaluate(f"{cells}.map(cell => cell.outputs ?? [])"))


@pytest.fixture
def lab(study, processes, tmp_path, monkeypatch):
    from playwright.sync_api import sync_playwright

    for file in (*(f"notebooks/{name}" for name in NOTEBOOKS), "notebooks/jupytext.toml", ".gitignore"):
        shutil.copy(ROOT / file, file)
    (study / "book").mkdir()
    for file in ("book/tutorial.md", "book/jupytext.toml"):
        shutil.copy(ROOT / file, file)
    for folder in ("library", "another project/notebooks"):
        Path(folder).mkdir(parents=True)
        shutil.copy(ROOT / "src/qfusion/models/streams.py", folder)
    for command in ("init", "add ."):
        subprocess.run(["git", *command.split()], check=True, capture_output=True)

    for kind in ("CONFIG", "DATA", "RUNTIME"):
        monkeypatch.setenv(f"JUPYTER_{kind}_DIR", str(tmp_path / kind))
    # The extension as it stands here, and not as it was installed.
    shutil.copytree(ROOT / "src/qfusion/runs/labextension", tmp_path / "extensions/qfusion-notebooks")
    options = [f"--LabApp.extra_labextensions_path={tmp_path / 'extensions'}"]
    options += ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0", "--expose-app-in-browser"]
    options += ["--LabApp.news_url=None", "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    server = processes.start("jupyterlab", *options, "--LabApp.extension_manager=readonly")
    processes.wait_until(lambda: "is running at" in server.output())
    contact = json.loads(next((tmp_path / "RUNTIME").glob("jpserver-*.json")).read_text())
    program = next(filter(None, map(shutil.which, ("chromium", "google-chrome", "chromium-browser"))), None)
    assert program, "Install Chromium, and put it on the PATH."
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program).new_page()
        page.set_default_timeout(180_000)
        page.goto(f"{contact['url']}lab?token={contact['token']}")
        page.wait_for_function("window.jupyterapp?.restored.then(() => true)")
        yield Lab(page)
    server.terminate()
    server.wait()


@pytest.mark.browser
def test_a_session_in_jupyterlab(study, lab):
    for name in NOTEBOOKS:
        assert lab.open(f"notebooks/{name}")
        if name == "graph_selection.py":  # Its imports include timm, which asks for widgets.
            for _ in range(3):
                lab.command("notebook:run-cell-and-select-next")
            assert "Warning" not in lab.outputs() and "Error" not in lab.outputs()
            lab.page.get_by_text("[2]:").wait_for()
        lab.save_and_close()
    for module in ("library/streams.py", "another project/notebooks/streams.py"):
        assert not lab.open(module)
        lab.save_and_close()
    lab.command("docmanager:open", path="book/tutorial.md", factory="Jupytext Notebook")
    assert lab.wait_for("book/tutorial.md")
    lab.save_and_close()
    assert (study / "notebooks/graph_selection.ipynb").is_file()  # The saves took place.
    status = subprocess.run(["git", "status", "--porcelain"], capture_output=True, text=True).stdout
    assert [line for line in status.splitlines() if not line.startswith("A  ")] == []

    assert lab.open("notebooks/lesson.py")
    lab.command("notebook:run-all-cells")
    [record] = load_records("lesson", "results")
    written = record.path.read_bytes()

    lab.command("filebrowser:duplicate")
    assert lab.open("notebooks/lesson-Copy1.py")
    lab.command("notebook:run-all-cells")
    assert "Change that to Run('lesson-Copy1')" in lab.outputs()
    assert record.path.read_bytes() == written


@pytest.mark.browser
def test_in_jupyterlab_the_cells_on_screen_count_and_not_the_saved_ones(study, processes, lab):
    lab.command("filebrowser:go-to-path", path="/notebooks")
    lab.command("filebrowser:toggle-file-filter")
    lab.page.locator(".jp-FileBrowser-filterBox input").fill("lesson")
    lab.page.locator(".jp-DirListing-itemText").get_by_text("plan.yml").wait_for(state="detached")
    assert lab.open("notebooks/lesson.py")

    above_training = 5
    lab.insert_cell(above_training, "net += 1000")
    lab.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    processes.make("hold")
    lab.page.evaluate("() => { window.running = jupyterapp.commands.execute('notebook:run-all-cells') }")
    processes.wait_until((processes.control / "held").exists)
    lab.insert_cell(above_training + 2, "typed_while_it_trains = 1")
    processes.clear("hold")
    lab.page.evaluate("running")
    lab.on_cell(above_training + 2, "notebook:delete-cell")
    assert "net += 1000" not in (study / "notebooks/lesson.py").read_text(encoding="utf-8")
    [record] = load_records("lesson", "results")
    assert record.evaluations[0].scores["value"] > 1000
    written = record.path.read_bytes()

    # The extra cell is saved, run in its turn, and then deleted.
    lab.command("docmanager:save")
    lab.on_cell(above_training + 1, "notebook:run-all-above")
    lab.on_cell(above_training, "notebook:delete-cell")
    lab.on_cell(above_training, "notebook:run-all-below")
    assert "Saved as a draft, since the cell `net += 1000` ran, but is not in the notebook" in lab.outputs()
    assert record.path.read_bytes() == written and len(load_records("lesson", drafts=True)) == 2
