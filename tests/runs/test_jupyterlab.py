import json
import shutil
import sys
from pathlib import Path

import pytest
from jupytext import TextFileContentsManager

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"


def test_the_installation_makes_jupyterlab_open_scripts_as_notebooks():
    settings = Path(sys.prefix, "share/jupyter/lab/settings/overrides.d/qfusion.json")
    viewers = json.loads(settings.read_text())["@jupyterlab/docmanager-extension:plugin"]["defaultViewers"]
    assert viewers == {"python": "Jupytext Notebook"}


@pytest.mark.parametrize("name", sorted(path.name for path in NOTEBOOKS.glob("*.py")))
def test_saving_changes_only_what_was_edited(tmp_path, name):
    for file in (name, "jupytext.toml"):
        shutil.copy(NOTEBOOKS / file, tmp_path)
    server = TextFileContentsManager(root_dir=str(tmp_path))
    model = server.get(name, type="notebook")
    model["content"].cells[-1].source += "\nedited = True"
    server.save(model, name)
    original = (NOTEBOOKS / name).read_text(encoding="utf-8")
    saved = (tmp_path / name).read_text(encoding="utf-8")
    assert saved.startswith(original)
    assert saved.removeprefix(original).lstrip("# ") == "edited = True\n"
    assert (tmp_path / name).with_suffix(".ipynb").is_file()
