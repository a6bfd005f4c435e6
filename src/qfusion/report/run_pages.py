"""A Sphinx extension that executes the book's pages side by side, and names each as it ends."""

import os
import tempfile
import time
import uuid
from pathlib import Path
from typing import Any

from myst_nb.core.execute import inline

from qfusion.report.build_inputs import files_imported

# Sphinx reads pages one by one if any extension is silent on the matter. These keep nothing from page to page
# in an HTML book without numbered chapters.
_SILENT = ("sphinx-mathjax-offline", "sphinx_multitoc_numbering", "sphinx_jupyterbook_latex")
_LONGEST_SOCKET_FOLDER = 75  # A socket's whole path may have about 100 bytes.


def setup(app: Any) -> dict[str, bool]:
    app.setup_extension("qfusion.report.stale_pages")
    app.connect("builder-inited", _declare_safe)
    app.connect("builder-inited", _use_local_sockets)
    app.connect("source-read", _start_page)
    app.connect("doctree-read", _end_page)
    return {"parallel_read_safe": True, "parallel_write_safe": True}


def _declare_safe(app: Any) -> None:
    for name in app.extensions.keys() & _SILENT:
        app.extensions[name].parallel_read_safe = True


def _use_local_sockets(app: Any) -> None:
    """Over TCP, kernels race for ports and warn of eavesdropping. MyST-NB has no option for this."""
    scratch = tempfile.TemporaryDirectory(prefix="qfusion-")
    app.connect("build-finished", lambda *_: scratch.cleanup())
    if os.name != "posix" or len(os.fsencode(scratch.name)) > _LONGEST_SOCKET_FOLDER:
        return

    class Client(inline.ModifiedNotebookClient):
        def create_kernel_manager(self) -> Any:
            manager = super().create_kernel_manager()
            manager.connection_file = str(Path(scratch.name, f"{uuid.uuid4().hex[:12]}.json"))
            manager.transport = "ipc"
            manager.ip = manager.connection_file.removesuffix(".json")
            return manager

    inline.ModifiedNotebookClient = Client


def _start_page(app: Any, docname: str, source: list[str]) -> None:
    app.env.temp_data["started"] = time.perf_counter()
    for file in files_imported(Path(app.env.doc2path(docname))):
        app.env.note_dependency(str(file))


def _end_page(app: Any, doctree: Any) -> None:
    seconds = time.perf_counter() - app.env.temp_data["started"]
    print(f"  {app.env.docname} ({seconds:.0f} s)", flush=True)
