"""Lets bare `papermill` read a jupytext `.py` notebook. Loaded by papermill, through an entry point.

papermill picks a reader by how a path starts, and no prefix covers every way to spell a local path.
So this module extends the reader that papermill falls back on, and the entry point only gets it loaded.
"""

import os
import warnings
from pathlib import Path

from papermill.iorw import papermill_io

from qfusion.runs.notebook import to_ipynb

# How JupyterLab tells a kernel which file it runs. Under `!papermill`, it would name the calling notebook.
_SESSION = "JPY_SESSION_NAME"

handler = papermill_io.get_handler("local")
_read_file = handler.read


def _read_notebook(path: str) -> str:
    text = _read_file(path)
    os.environ[_SESSION] = str(Path(path).absolute())
    is_script = path.endswith(".py") and not text.lstrip().startswith("{")
    return to_ipynb(text) if is_script else text


handler.read = _read_notebook
warnings.filterwarnings("ignore", r"The specified file \(.*\.py\) does not end in", module="papermill")
