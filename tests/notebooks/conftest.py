import re
import runpy
from pathlib import Path

import pytest

from qfusion.report import figures, style
from qfusion.runs import load_records

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"


@pytest.fixture
def run_as_script(tmp_path, monkeypatch):
    """Runs a notebook in this process, so that a test can give it other data, and returns its record."""
    monkeypatch.setenv("QFUSION_RESULTS", str(tmp_path))
    for name in ("show_circuit", "show_images", "show_learning_curves"):
        monkeypatch.setattr(figures, name, lambda *_: None)
    monkeypatch.setattr(style, "use_style", lambda: None)

    def run(notebook, parameters):
        text = (NOTEBOOKS / f"{notebook}.py").read_text(encoding="utf-8")
        for name, value in parameters.items():
            text = re.sub(rf"(?m)^({name}: \w+ =).*", rf"\1 {value!r}", text)
        (tmp_path / "script.py").write_text(text, encoding="utf-8")
        runpy.run_path(str(tmp_path / "script.py"), run_name="__main__")
        records = load_records(notebook, tmp_path)
        [record] = [each for each in records if parameters.items() <= each.parameters.items()]
        return record

    return run
