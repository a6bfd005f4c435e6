"""A Sphinx extension that lets the book's pages execute side by side."""

from typing import Any

# Sphinx reads pages one by one if any extension is silent on the matter. These keep nothing from page to page
# in an HTML book without numbered chapters.
_SILENT = ("sphinx-mathjax-offline", "sphinx_multitoc_numbering", "sphinx_jupyterbook_latex")


def setup(app: Any) -> dict[str, bool]:
    app.connect("builder-inited", _declare_safe)
    return {"parallel_read_safe": True, "parallel_write_safe": True}


def _declare_safe(app: Any) -> None:
    for name in app.extensions.keys() & _SILENT:
        app.extensions[name].parallel_read_safe = True
