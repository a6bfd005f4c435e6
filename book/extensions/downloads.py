"""A Sphinx extension that offers each executed page as a notebook, under the theme's download button."""

import re
from pathlib import Path
from typing import Any

import nbformat

_TERM = re.compile(r"\{term\}`([^`<]+?)(?: <[^`]+>)?`")


def setup(app: Any) -> dict[str, bool]:
    app.connect("html-page-context", _offer_notebook)
    return {"parallel_read_safe": True, "parallel_write_safe": True}


def _offer_notebook(app: Any, page: str, template: str, context: dict[str, Any], doctree: Any) -> None:
    if context.get("page_source_suffix") != ".md" or "kernelspec" not in app.env.metadata[page]:
        return
    name = f"{page}.ipynb"
    notebook = nbformat.read(Path(app.env.mystnb_config.output_folder, name), nbformat.NO_CONVERT)
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = _TERM.sub(r"\1", cell.source)
    # A page reads the files beside it, and the study above it.
    advice = f"*To run this notebook, save it in the folder `{Path(page).parent.as_posix()}` of a clone.*"
    notebook.cells.insert(0, nbformat.v4.new_markdown_cell(advice))
    target = Path(app.outdir, "_sources", name)
    target.parent.mkdir(parents=True, exist_ok=True)
    nbformat.write(notebook, target)
    context["ipynb_source"] = name
