"""Noticing that a module was edited after its import, so that the kernel still runs the old code."""

import sys
import time
from pathlib import Path

import qfusion
from qfusion.runs.study import nearest_study

_LIBRARY = Path(qfusion.__file__).parent

_seen: set[str] = set()
# The source of each module as it was imported, or None if it was edited before we could read it.
_sources: dict[Path, bytes | None] = {}
_last_look = qfusion._IMPORTED_AT


def note_imports() -> None:
    """Keep the source of the library's and the study's modules that were imported since the last call."""
    global _last_look
    since, _last_look = _last_look, time.time()
    study = nearest_study()
    for name in sys.modules.keys() - _seen - {"__main__"}:
        _seen.add(name)
        # Not `__file__` itself, since asking a lazy module for an attribute would load it.
        file = Path(getattr(sys.modules.get(name), "__dict__", {}).get("__file__") or "")
        is_the_studys = study and file.is_relative_to(study) and "site-packages" not in file.parts
        if file.is_relative_to(_LIBRARY) or is_the_studys:
            is_as_imported = file.is_file() and not since < file.stat().st_mtime <= _last_look
            _sources.setdefault(file, file.read_bytes() if is_as_imported else None)


def edited_modules() -> list[Path]:
    """The files of those modules that have changed since their import."""
    note_imports()
    return [file for file, source in _sources.items() if not file.is_file() or file.read_bytes() != source]
