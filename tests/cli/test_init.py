"""The study, laid out from a wheel far from the checkout."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder

from qfusion.cli.init import init

ROOT = Path(__file__).parents[2]


def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_wheel_lays_out_the_same_study_as_the_checkout(tmp_path):
    [wheel] = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")

    def qfusion(*arguments, cwd):
        program = "import qfusion.cli; print(qfusion.cli.__file__); qfusion.cli.main()"
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
        done = subprocess.run(
            [sys.executable, "-c", program, *arguments],
            cwd=cwd,
            env=environment,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        assert done.stdout.startswith(str(tmp_path / "site"))
        return done.stdout

    qfusion("init", "from wheel", cwd=tmp_path)
    init(tmp_path / "from checkout")
    laid_out = files(tmp_path / "from wheel")
    assert laid_out.keys() == files(tmp_path / "from checkout").keys()
    assert laid_out[Path("notebooks/plan.yml")] == (ROOT / "notebooks/plan.yml").read_bytes()
    assert "20 of 20 runs done" in qfusion("status", "multiview_synthetic", cwd=tmp_path / "from wheel")


def test_nothing_of_the_users_is_overwritten(tmp_path):
    (tmp_path / ".gitignore").write_text("mine")
    with pytest.raises(FileExistsError, match=r"already holds \.gitignore"):
        init(tmp_path)
    assert files(tmp_path) == {Path(".gitignore"): b"mine"}
