import ast
import graphlib
import re
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@cache
def names_in(file):
    names = set()
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{file} has a relative import"
            names |= {f"{node.module}.{alias.name}" for alias in node.names}
    return names


def names_imported(package):
    return {name for file in package.rglob("*.py") for name in names_in(file)}


def subpackages_imported(package, parent):
    below = (
        name.removeprefix(f"{parent}.") for name in names_imported(package) if name.startswith(f"{parent}.")
    )
    return {name.split(".")[0] for name in below} - {package.name}


def test_imports_follow_the_architecture_page():
    page = (ROOT / "book/reference/architecture.md").read_text(encoding="utf-8")
    page = page.partition("## Private hooks")[0]
    rows = re.findall(r"^\| `(\w+)` \|[^|]+\|([^|]*)\|$", page, flags=re.MULTILINE)
    allowed = {name: set(re.findall(r"\w+", imports)) for name, imports in rows}
    packages = [file.parent for file in (ROOT / "src/qfusion").glob("*/__init__.py")]
    assert {package.name for package in packages} == allowed.keys()
    for package in packages:
        assert subpackages_imported(package, "qfusion") & allowed.keys() <= allowed[package.name], (
            package.name
        )


@pytest.mark.parametrize("package", ["circuits", "auditing"])
def test_no_modules_import_one_another_in_a_circle(package):
    files = [file for file in (ROOT / "src/qfusion" / package).rglob("*.py") if file.stem != "__init__"]
    modules = {".".join(file.relative_to(ROOT / "src").with_suffix("").parts): file for file in files}
    imports = {
        module: {other for other in modules for name in names_in(file) if f"{name}.".startswith(f"{other}.")}
        for module, file in modules.items()
    }
    assert any(imports.values())
    graphlib.TopologicalSorter(imports).prepare()  # raises, and names the circle


def test_no_paper_imports_another():
    papers = [file.parent for file in (ROOT / "src/qfusion/papers").glob("*/__init__.py")]
    assert papers
    for paper in papers:
        assert not subpackages_imported(paper, "qfusion.papers"), paper.name


def test_the_package_and_its_help_load_no_torch():
    program = (
        "import sys, qfusion, qfusion.cli; qfusion.compare; qfusion.load_results;"
        "qfusion.cli.app(['--help'], standalone_mode=False); sys.exit('torch' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "claims" in done.stdout
