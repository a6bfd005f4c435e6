"""A Sphinx extension that shows the functions behind a cell, under the cell's own code.

A page keeps its longer analysis in a Python file beside it, and imports that file `as analysis`.
"""

import ast
import re
from pathlib import Path
from typing import Any

from docutils import nodes
from sphinx import addnodes

_IMPORT = re.compile(r"(?m)^import (\w+) as analysis$")
_BEFORE_DOWNLOADS_ARE_COLLECTED = 400


def setup(app: Any) -> dict[str, bool]:
    app.connect("doctree-read", _add_code, priority=_BEFORE_DOWNLOADS_ARE_COLLECTED)
    return {"parallel_read_safe": True, "parallel_write_safe": True}


def functions_behind(cell: str, analysis: str) -> list[str]:
    """The source of each function of `analysis` that the cell names, and then of those that they name."""
    functions = {node.name: node for node in ast.parse(analysis).body if isinstance(node, ast.FunctionDef)}
    waiting, sources = re.findall(r"\banalysis\.(\w+)", cell), []
    while waiting:
        if function := functions.pop(waiting.pop(0), None):
            sources.append(str(ast.get_source_segment(analysis, function)))
            waiting += [node.id for node in ast.walk(function) if isinstance(node, ast.Name)]
    return sources


def _add_code(app: Any, doctree: nodes.document) -> None:
    page = Path(app.env.doc2path(app.env.docname))
    imported = _IMPORT.search(page.read_text(encoding="utf-8"))
    if imported is None:
        return
    file = page.with_name(f"{imported[1]}.py")
    analysis = file.read_text(encoding="utf-8")
    for cell in list(doctree.findall(nodes.container)):
        if cell.get("nb_element") == "cell_code_source":
            for source in functions_behind(cell.astext(), analysis):
                cell += nodes.literal_block(source, source, language="python")
            link = addnodes.download_reference(
                "", "", nodes.literal(text=file.name), reftarget=file.name, refdoc=app.env.docname
            )
            cell += nodes.paragraph("", "The whole analysis: ", link, classes=["analysis-link"])
