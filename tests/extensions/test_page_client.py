import subprocess
import sys
from pathlib import Path

import pytest

EXTENSIONS = Path(__file__).parents[2] / "book/extensions"
# In a process of its own, as the build is: pytest's workers have threads, which a fork would lose.
PAGES = """
import matplotlib.pyplot, matplotlib_inline.backend_inline, nbformat
from page_client import PageClient

def run(*cells):
    page = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    PageClient(page, kernel_name="python3", allow_errors=True).execute()
    return [cell.outputs[-1] for cell in page.cells]

nbformat.left_by = "the build"
_, plot, shown, failed = run(
    "import nbformat; nbformat.left_by = 'a page'; print()",
    "import matplotlib.pyplot as plt; plt.plot([1, 2]);",
    "!echo $((6 * 7))",
    "!exit 3",
)
[later] = run("import nbformat; print(nbformat.left_by)")
assert later.text.strip() == "the build", later
assert "image/png" in plot.data, plot
assert shown.text.strip() == "42", shown
assert failed.ename == "CalledProcessError", failed
"""


@pytest.mark.skipif(sys.platform != "linux", reason="kernels are forked on Linux")
def test_a_page_finds_what_the_build_loaded_and_nothing_of_another_page():
    command = [sys.executable, "-c", PAGES]
    done = subprocess.run(command, cwd=EXTENSIONS, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr
