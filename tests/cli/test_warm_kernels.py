import subprocess
import sys

import pytest

# In a process of its own, as the build is: pytest's workers have threads, which a fork would lose.
PAGES = """
import matplotlib.pyplot, matplotlib_inline.backend_inline, nbclient, nbformat
from qfusion.cli.warm_kernels import forked_kernels

def run(*cells):
    page = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    nbclient.execute(page, kernel_name="python3", allow_errors=True)
    return [cell.outputs[-1] for cell in page.cells]

nbformat.left_by = "the build"
with forked_kernels():
    _, plot, checked, refused = run(
        "import nbformat; nbformat.left_by = 'a page'; print()",
        "import matplotlib.pyplot as plt; plt.plot([1, 2]);",
        "!qfusion check mean 91.30% --cases 120 --runs 5",
        "!qfusion check mean many --cases 120",
    )
    [later] = run("import nbformat; print(nbformat.left_by)")
assert later.text.strip() == "the build", later
assert "image/png" in plot.data, plot
assert "cannot come from a whole count" in checked.text, checked
assert refused.ename == "CalledProcessError", refused
"""


@pytest.mark.skipif(sys.platform != "linux", reason="kernels are forked on Linux")
def test_a_page_finds_what_the_build_loaded_and_nothing_of_another_page():
    done = subprocess.run([sys.executable, "-c", PAGES], capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr
