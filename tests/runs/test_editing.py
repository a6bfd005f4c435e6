"""Running and editing cells by hand, in a live kernel that is started as JupyterLab starts it."""

import os
import shutil

import numpy as np
import pytest
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager

from qfusion.runs import load_records, load_results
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


def drafts():
    return [each for each in load_records("lesson", drafts=True) if each.is_draft]


UNTIDY = [
    ((*ALL[:TEST], "fit.real", TEST, SAVE), "`fit.real` ran, but is not in the saved notebook"),
    ((*ALL[:TRAIN], "rng.random()", TRAIN, TEST, SAVE), "`rng.random()` ran, but is not in"),
    ((PARAMETERS, "1 + 1", *ALL[RUN:]), "`1 + 1` ran, but is not in"),
    ((*ALL[:SAVE], NET, SAVE), "ran more than once"),
    ((*ALL[:TEST], TRAIN, TEST, SAVE), "ran more than once"),
    ((*ALL[:TRAIN], PARAMETERS, TRAIN, TEST, SAVE), "ran, but is not in"),
    ((PARAMETERS, RUN, RNG, NET, TRAIN, TEST, SAVE), "did not run in its turn"),
    ((PARAMETERS, RUN, RNG, TRAIN, TEST, SAVE), "did not run in its turn"),  # with the last run's network
    (ALL[RUN:], "ran more than once"),
    ((*ALL[:SAVE], "run.save()"), "`run.save()` ran, but is not in"),
]


def test_any_other_order_is_kept_as_a_draft_and_replaces_nothing(open_in_lab):
    lab = open_in_lab()
    assert lab.run(*ALL) is None and "draft" not in lab.printed
    [record] = load_records("lesson", "results")
    written = record.path.read_bytes()

    timed = (*ALL[:TRAIN], f"%%time\n{lab.cells[TRAIN]}", TEST, SAVE)
    for count, (cells, reason) in enumerate([*UNTIDY, (timed, "ran, but is not in")], start=1):
        assert lab.run(*cells) is None
        assert reason in lab.printed and "Run All makes a record" in lab.printed
        assert len(drafts()) == count and record.path.read_bytes() == written
    assert not any(each.provenance["clean"] for each in drafts())

    # The advice works as it is printed, from the kernel's own folder.
    advice = lab.printed.split("`")[-2]
    assert lab.run(f"import qfusion; print(sorted({advice}.draft))") is None
    assert lab.printed == f"{list(range(count + 1))}\n"
    assert lab.run("print(len(qfusion.load_results('lesson', 'results')))") is None and lab.printed == "1\n"
    values = load_results("lesson", drafts=True).set_index("draft")["value"]
    assert values[1] == values[0] != values[2]  # A look changes nothing, and a draw from the generator does.

    lab.edit(PARAMETERS, '"hybrid"', '"twin"')
    assert lab.run("kept = fit", "1 / 0", *ALL[:TEST], "", "# A note", TEST, SAVE, "kept") is None
    assert recorded() == [("hybrid", 0, 3), ("twin", 0, 3)]


@pytest.mark.parametrize("session", ["", "lesson-jvsc-5f2b7c1e-8d41.ipynb"], ids=["unnamed", "VS Code"])
def test_of_random_orders_just_the_notebooks_own_gives_a_record(open_in_lab, session):
    lab, rng = open_in_lab(JPY_SESSION_NAME=session), np.random.default_rng(0)
    lab.run(*ALL)
    cell, order, outcomes = 0, list(ALL), set()
    for _ in range(100):
        if rng.random() < 0.05:
            lab.cells[PARAMETERS] = f"seed: int = {rng.integers(3)}\nmodel: str = 'twin'\nepochs: int = 3"
        cell = int(rng.integers(len(ALL))) if rng.random() < 0.15 else (cell + 1) % len(ALL)
        order.append(cell)
        assert lab.run(cell) is None
        if cell == SAVE:
            is_record = "draft" not in lab.printed
            assert is_record == (order[-len(ALL) :] == list(ALL))
            outcomes.add(is_record)
            recorded()
    assert outcomes == {True, False}


def test_interrupted_training_is_a_draft(open_in_lab, processes):
    lab = open_in_lab()
    lab.run(*ALL[:TRAIN])
    processes.make("hold")
    lab.client.execute(lab.cells[TRAIN], stop_on_error=False)
    processes.wait_until((processes.control / "held").exists)
    lab.kernel.interrupt_kernel()
    assert lab.client.get_shell_msg(timeout=240)["content"]["ename"] == "KeyboardInterrupt"
    processes.clear("hold")
    assert lab.run(TEST, SAVE) is None and "failed or was interrupted" in lab.printed
    assert recorded() == [] and len(drafts()) == 1
    assert lab.run(*ALL) is None and recorded() == [("hybrid", 0, 3)]


def test_a_record_is_clean_only_if_its_cells_are_the_committed_ones(open_in_lab, library, commit):
    commit()
    lab = open_in_lab()
    committed = lab.file.read_text(encoding="utf-8")

    def is_clean():
        assert "draft" not in lab.printed
        [record] = load_records("lesson", "results")
        return record.provenance["clean"]

    lab.edit(PARAMETERS, "epochs: int = 3", "epochs = 1  # for a trial")
    assert lab.run(*ALL) is None and is_clean() and recorded() == [("hybrid", 0, 1)]

    lab.edit(TEST, "fit}", "fit + 0}")
    assert lab.run(*ALL) is None and "is not in the saved notebook" in lab.printed
    lab.file.write_text(committed.replace("fit}", "fit + 0}") + "\n# %%\nfit\n", encoding="utf-8")
    assert lab.run(*ALL) is None and is_clean() is False

    # A run that began from the committed file, and then ran other cells.
    lab.file.write_text(committed, encoding="utf-8")
    lab.run(*ALL[:TEST])
    lab.file.write_text(committed.replace("fit}", "fit + 0}"), encoding="utf-8")
    assert lab.run(TEST, SAVE) is None and is_clean() is False

    # Nothing that happens to the file stops a run from being saved.
    lab.run(*ALL[:SAVE])
    lab.file.unlink()
    assert lab.run(SAVE) is None and is_clean() is False


def test_a_duplicate_cannot_write_the_originals_records(study, open_in_lab):
    shutil.copy(study / "notebooks/lesson.py", study / "notebooks/lesson-Copy1.py")
    lab = open_in_lab("lesson-Copy1.py")
    assert "Change that to Run('lesson-Copy1')" in lab.run(PARAMETERS, RUN)
    lab.edit(RUN, '"lesson"', '"lesson-Copy1"', save=True)
    assert lab.run(*ALL) is None
    assert [folder.name for folder in (study / "results").iterdir()] == ["lesson-Copy1"]


def test_a_module_that_is_edited_after_its_import_makes_drafts_until_a_restart(study, open_in_lab, library):
    module = library / "dropout.py"
    module.write_text("RATE = 0\n")
    lab = open_in_lab()
    lab.edit(NET, "net =", "from qfusion.dropout import RATE\nnet = RATE +", save=True)
    module.write_text("RATE = 0.0\n")  # The kernel has started, but has not imported it.
    assert lab.run(*ALL) is None
    module.touch()
    assert lab.run(*ALL) is None and drafts() == []

    module.write_text("RATE = 0.25\n")
    for cells in (ALL[NET:], ALL):
        assert lab.run(*cells) is None
        assert "dropout.py was edited after its import" in lab.printed and "Restart Kernel" in lab.printed
    assert "can only be a draft" in lab.printed and len(drafts()) == 2


@pytest.mark.parametrize("module", ["qfusion.dropout", "beside_the_notebook"])
def test_an_edit_before_the_first_run_is_noticed_too(study, open_in_lab, library, module):
    file = library / "dropout.py" if "." in module else study / f"notebooks/{module}.py"
    file.write_text("RATE = 0\n")
    lab = open_in_lab()
    assert lab.run(f"import qfusion, {module}") is None
    file.write_text("RATE = 0.25\n")
    assert lab.run(*ALL) is None and f"{file.name} was edited after its import" in lab.printed
