import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from qfusion.report.claims import ledger
from qfusion.report.summary import judge_hybrids, summary_digest

ROOT = Path(__file__).parents[1]
OUTLINE = [
    "The claim",
    "Method",
    "Do the figures reproduce?",
    "Does the circuit cause a gain?",
    "Deviations and limits",
    "What to take from it",
    "Rerun it",
]


@pytest.mark.parametrize("chapter", sorted(ROOT.glob("book/papers/*.md")), ids=lambda path: path.stem)
def test_every_paper_has_the_verdict_first_and_one_outline(chapter):
    text = chapter.read_text(encoding="utf-8")
    assert re.findall(r"(?m)^## (.*)", text) == OUTLINE
    assert "verdict_box(" in text.partition("\n## ")[0]


def test_the_readmes_picture_shows_todays_records():
    with Image.open(ROOT / "book/_static/summary.png") as picture:
        saved = picture.info["Comment"]
    assert saved == summary_digest(judge_hybrids(ROOT)), (
        "Run `qfusion claims --picture book/_static/summary.png`."
    )


def test_adding_a_paper_as_its_page_says(tmp_path):
    page = (ROOT / "book/how-to/add-a-paper.md").read_text(encoding="utf-8")
    notebook, claims, plan, commands, *_ = (
        code for _, code in re.findall(r"(?ms)^(`{3,})\w+\n(.*?)^\1$", page)
    )
    files = {
        "notebooks/my_paper.py": notebook,
        "book/claims/my_paper.yml": claims,
        "notebooks/plan.yml": plan,
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text, encoding="utf-8")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for command in [*commands.splitlines(), "qfusion claims --picture summary.png"]:
        done = subprocess.run(command.split(), cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    [finding], [hybrid] = ledger(tmp_path), judge_hybrids(tmp_path)
    assert finding.ours == pytest.approx(hybrid.replacement.score_a, abs=1e-3) and finding.ours > 0.95
    assert hybrid.no_circuit.score_b != hybrid.replacement.score_b
    assert (tmp_path / "book/runs/my_paper.ipynb").exists()
    with Image.open(tmp_path / "summary.png") as picture:
        assert picture.info["Comment"] == summary_digest([hybrid])
