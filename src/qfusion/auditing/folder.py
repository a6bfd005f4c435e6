"""Keeps each finished fit on disk, so that an interrupted audit resumes, and never mixes two audits."""

import hashlib
import io
import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from qfusion.auditing.design import Split
from qfusion.auditing.fitting import Outcome
from qfusion.runs.files import write_atomically

IDENTITY, FITS = "identity.json", "fits"
RESULTS = ("report.html", "predictions.csv", "result.json", "table.tex")


class Folder:
    def __init__(self, path: Path | None) -> None:
        self.path = path

    def load(self, split: Split, name: str) -> Outcome | None:
        if self.path is None:
            return None
        try:
            with np.load(self.path / _file_name(split, name), allow_pickle=False) as file:
                return Outcome(file["probabilities"], **json.loads(str(file["details"])))
        except (FileNotFoundError, zipfile.BadZipFile, EOFError, KeyError, ValueError):
            return None  # not yet made, or damaged: either way the fit is run

    def save(self, split: Split, name: str, outcome: Outcome) -> None:
        if self.path is not None:
            details, contents = asdict(outcome), io.BytesIO()
            np.savez(contents, probabilities=details.pop("probabilities"), details=json.dumps(details))
            write_atomically(self.path / _file_name(split, name), contents.getvalue())

    def saved_seed(self, name: str) -> int | None:
        """A seed whose first fit of this arm is saved."""
        files = sorted(self.path.glob(f"{FITS}/*-0-{_key(name)}.npz")) if self.path else []
        return int(files[0].name.partition("-")[0]) if files else None

    def claim(self, identity: dict[str, Any]) -> None:
        """Check that the saved fits came from the same data, settings and models, and record any new arms."""
        if self.path is None:
            return
        saved = {}
        if (self.path / IDENTITY).exists():
            # Until a fit is saved there is nothing to mix, so a corrected first attempt may go ahead.
            if any((self.path / FITS).glob("*.npz")):
                saved = json.loads((self.path / IDENTITY).read_text(encoding="utf-8"))
        elif taken := [name for name in (FITS, *RESULTS) if (self.path / name).exists()]:
            raise ValueError(
                f"{self.path} already holds {taken[0]}, and no {IDENTITY}. Choose another folder."
            )
        if changed := [key for key in identity if key in saved and not _same(saved[key], identity[key])]:
            self.refuse(", ".join(changed))
        write_atomically(self.path / IDENTITY, json.dumps(identity | saved, indent=1).encode())

    def refuse(self, difference: str) -> None:
        raise ValueError(
            f"{self.path} holds an audit that differs from this one in: {difference}. "
            "Their results can't be mixed, so choose another folder."
        )


@contextmanager
def open_folder(path: str | Path | None) -> Iterator[Folder]:
    if path is None:
        yield Folder(None)
        return
    folder = Path(path).expanduser()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout:
        raise ValueError(f"Another audit is writing to {folder}.") from None
    with lock:
        yield Folder(folder)


def _file_name(split: Split, name: str) -> str:
    return f"{FITS}/{split.seed}-{split.fold}-{_key(name)}.npz"


def _key(name: str) -> str:
    """A user's name for a baseline need not be a valid file name."""
    return hashlib.sha256(name.encode()).hexdigest()[:16]


def _same(saved: Any, now: Any) -> bool:
    if isinstance(saved, dict) and isinstance(now, dict):
        return saved.keys() == now.keys() and all(_same(saved[key], now[key]) for key in saved)
    if isinstance(saved, list) and isinstance(now, list):  # measurements, which rounding may move
        return len(saved) == len(now) and np.allclose(saved, now, rtol=1e-4, atol=1e-6, equal_nan=True)
    return bool(saved == now)
