"""A Sphinx extension that writes every page again when something that they all show has changed.

Each page lists the others' titles, links to their labels and terms, and names a version of each style sheet.
By itself, Sphinx would write only the page that was edited.
"""

from pathlib import Path
from typing import Any


def setup(app: Any) -> dict[str, bool]:
    app.connect("env-updated", _pages_to_write_again)
    return {"parallel_read_safe": True, "parallel_write_safe": True}


def _pages_to_write_again(app: Any, env: Any) -> list[str]:
    targets = {target for domain in env.domains.values() for target in domain.get_objects()}
    folders = [Path(app.confdir, folder) for folder in app.config.html_static_path]
    styles = {file: file.stat().st_mtime_ns for folder in folders for file in folder.glob("*")}
    # Sphinx keeps `env` from one build to the next.
    before, env.shown_on_every_page = getattr(env, "shown_on_every_page", None), (targets, styles)
    return [] if before == env.shown_on_every_page else sorted(env.found_docs)
