"""Running and editing cells by hand, in a live kernel that is started as JupyterLab starts it."""

import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager

import qfusion
from qfusion.runs import load_records
from qfusion.runs.notebook import code_cells

PARAMETERS, RUN, NET, RNG, TRAIN, TEST, SAVE = ALL = range(7)


class Lab:
    def __init__(self, file, **variables):
        self.file = file
        self.cells = [cell.source for cell in code_cells(file.read_text(encoding="utf-8"))]
        self.kernel = KernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
        self.kernel.start_kernel(
            cwd=file.parent, env=os.environ | {"JPY_SESSION_NAME": str(file)} | variables
        )
        self.client = self.kernel.client()
        self.client.start_channels()
        self.client.wait_for_ready(timeout=240)

    def edit(self, cell, old, new, *, save=False):
        assert old in self.cells[cell]
        self.cells[cell] = self.cells[cell].replace(old, new)
        if save:
            self.file.write_text(self.file.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")

    def run(self, *cells):
        """Run cells, by number or as text, going on after an error. Returns the last one's error."""
        self.printed = ""
        for cell in cells:
            source = cell if isinstance(cell, str) else self.cells[cell]
            reply = self.client.execute_interactive(
                source, timeout=240, stop_on_error=False, output_hook=self._print
            )
        return reply["content"].get("evalue")

    def follow(self, advice):
        first = int(re.search(r"code cell (\d+)", advice)[1]) - 1
        return self.run(*range(first, len(self.cells)))

    def _print(self, message):
        self.printed += message["content"].get("text", "")


@pytest.fixture
def open_in_lab(study, processes):
    opened = []

    def start(name="lesson.py", **variables):
        opened.append(Lab(study / "notebooks" / name, **variables))
        return opened[-1]

    yield start
    for lab in opened:
        lab.client.stop_channels()
        lab.kernel.shutdown_kernel(now=True)


def recorded():
    """Each record's label, once it is seen to hold what a run from top to bottom gives."""
    labels = []
    for record in load_records("lesson", "results"):
        model, seed, epochs = (record.parameters[name] for name in ("model", "seed", "epochs"))
        right = (
            {"hybrid": 100, "twin": 200}[model]
            + 10 * seed
            + epochs
            + np.random.default_rng(seed).random() / 2
        )
        assert [each.scores["value"] for each in record.evaluations] == [pytest.approx(right)]
        labels.append((model, seed, epochs))
    return sorted(labels)


def test_no_order_of_cells_writes_a_false_record(open_in_lab):
    lab = open_in_lab()
    assert lab.run(*ALL) is None

    for old, new in (('"hybrid"', '"twin"'), ("int = 0", "int = 1")):
        lab.edit(PARAMETERS, old, new)
        assert "changed after Run" in lab.run(PARAMETERS, NET, RNG, TRAIN, TEST, SAVE)
        advice = lab.run(PARAMETERS, RUN, RNG, TRAIN, TEST, SAVE)
        assert "`net` was left by an earlier Run" in lab.printed
        assert "Run code cell 3, which begins `net = " in advice
        assert lab.follow(advice) is None

    for cells, first in [
        ((PARAMETERS, RUN, SAVE), NET),  # nothing recorded
        ((*ALL, NET, SAVE), RNG),  # only an earlier cell again
        ((*ALL, TRAIN, TEST, SAVE), RNG),  # a generator that has moved on
        ((*ALL[:TEST], "fit = 5", TEST, SAVE), RNG),
        ((*ALL[:SAVE], "run.add_evaluation('other', scores={})", SAVE), RUN),
    ]:
        advice = lab.run(*cells)
        assert f"code cell {first + 1}," in advice
        assert lab.follow(advice) is None
        assert recorded() == [("hybrid", 0, 3), ("twin", 0, 3), ("twin", 1, 3)]

    # All of this is harmless.
    assert lab.run(SAVE, TEST, SAVE) is None
    assert (
        lab.run(*ALL[:TEST], "import numpy as np; look = fit", "", "1 / 0", "%%capture\nnet", TEST, SAVE)
        is None
    )
    assert lab.run(*ALL[:TRAIN], PARAMETERS, TRAIN, TEST, SAVE) is None


def test_random_orders_are_refused_or_right_where_jupyter_names_no_file(open_in_lab):
    lab, rng = open_in_lab(JPY_SESSION_NAME=""), np.random.default_rng(0)
    cell, saved = 0, 0
    for _ in range(200):
        if rng.random() < 0.05:
            lab.cells[PARAMETERS] = f"seed: int = {rng.integers(3)}\nmodel: str = 'twin'\nepochs: int = 3"
        cell = int(rng.integers(len(ALL))) if rng.random() < 0.15 else (cell + 1) % len(ALL)
        if lab.run(cell) is None and cell == SAVE:
            saved += bool(recorded())
    assert saved > 3


def test_interrupted_training_is_not_recorded(open_in_lab, processes):
    lab = open_in_lab()
    lab.run(*ALL[:TRAIN])
    processes.make("hold")
    lab.client.execute(lab.cells[TRAIN], stop_on_error=False)
    processes.wait_until((processes.control / "held").exists)
    lab.kernel.interrupt_kernel()
    assert lab.client.get_shell_msg(timeout=240)["content"]["ename"] == "KeyboardInterrupt"
    processes.clear("hold")
    advice = lab.run(TEST, SAVE)
    assert "No record was written" in advice and recorded() == []
    assert lab.follow(advice) is None and recorded() == [("hybrid", 0, 3)]


def test_edits_are_recorded_under_their_own_label_once_saved(open_in_lab):
    lab = open_in_lab()
    lab.edit(PARAMETERS, "epochs: int = 3", "epochs = 1")
    assert lab.run(*ALL) is None and recorded() == [("hybrid", 0, 1)]

    lab.edit(TEST, "fit}", "fit + 0}")
    assert "save the notebook and run this cell again" in lab.run(*ALL)
    original = lab.file.read_text(encoding="utf-8")
    lab.file.write_text(original.replace("fit}", "fit + 0}  # A comment is no change.\n"), encoding="utf-8")
    assert lab.run(SAVE) is None

    lab.edit(NET, "10 * seed", "seed * 10", save=True)
    assert "code cell 3," in lab.run(SAVE)  # The saved notebook is no longer the one that ran.

    # With its cell deleted, the last run's network must not stand in.
    lab.edit(NET, lab.cells[NET], "pass", save=True)
    lab.edit(PARAMETERS, '"hybrid"', '"twin"')
    assert "No record was written" in lab.run(*ALL)

    lab.file.rename(lab.file.with_name("renamed.py"))
    assert "was renamed or moved" in lab.run(PARAMETERS, RUN)
    lab.file.with_name("renamed.py").rename(lab.file)
    assert recorded() == [("hybrid", 0, 1)]


def test_a_duplicate_cannot_write_the_originals_records(study, open_in_lab):
    shutil.copy(study / "notebooks/lesson.py", study / "notebooks/lesson-Copy1.py")
    lab = open_in_lab("lesson-Copy1.py")
    assert "Change that to Run('lesson-Copy1')" in lab.run(PARAMETERS, RUN)
    lab.edit(RUN, '"lesson"', '"lesson-Copy1"', save=True)
    assert lab.run(*ALL) is None
    assert [folder.name for folder in (study / "results").iterdir()] == ["lesson-Copy1"]


def test_a_changed_library_module_needs_a_restart(open_in_lab, tmp_path):
    library = shutil.copytree(Path(qfusion.__file__).parent, tmp_path / "library/qfusion")
    lab = open_in_lab(PYTHONPATH=str(library.parent))
    assert lab.run(*ALL) is None
    with (library / "runs/files.py").open("a") as module:
        module.write("EDITED = True\n")
    assert "files.py has changed" in lab.run(PARAMETERS, RUN)
