"""A Sphinx extension that executes the book's pages side by side, and names each as it ends."""

import time
from pathlib import Path
from typing import Any

from build_inputs import files_imported
from forked_kernels import warm_up
from myst_nb.core.execute import inline
from page_client import CAN_FORK, PageClient

# Sphinx reads pages one by one if any extension is silent on the matter. These keep nothing from page to page
# in an HTML book without numbered chapters.
_SILENT = ("sphinx-mathjax-offline", "sphinx_multitoc_numbering", "sphinx_jupyterbook_latex")
_FEW_PAGES = 3  # For so few, it is quicker to let each load what it needs.


def setup(app: Any) -> dict[str, bool]:
    inline.ModifiedNotebookClient = PageClient
    app.connect("builder-inited", _declare_safe)
    app.connect("env-before-read-docs", _warm_up)
    app.connect("source-read", _start_page)
    app.connect("doctree-read", _end_page)
    return {"parallel_read_safe": True, "parallel_write_safe": True}


def _declare_safe(app: Any) -> None:
    for name in app.extensions.keys() & _SILENT:
        app.extensions[name].parallel_read_safe = True


def _warm_up(app: Any, env: Any, docnames: list[str]) -> None:
    if CAN_FORK and len(docnames) > _FEW_PAGES:
        warm_up(Path(app.srcdir))


def _start_page(app: Any, docname: str, source: list[str]) -> None:
    app.env.temp_data["started"] = time.perf_counter()
    for file in files_imported(Path(app.env.doc2path(docname))):
        app.env.note_dependency(str(file))


def _end_page(app: Any, doctree: Any) -> None:
    seconds = time.perf_counter() - app.env.temp_data["started"]
    print(f"  {app.env.docname} ({seconds:.0f} s)", flush=True)
