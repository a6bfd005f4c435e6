"""An audit's folder. It keeps each finished fit, never mixes two audits, and overwrites nobody's files."""

import hashlib
import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from filelock import FileLock, Timeout
from torch import Tensor, nn

from qfusion.auditing.checks import gradients
from qfusion.auditing.design import Split
from qfusion.auditing.estimators import EstimatorProbe
from qfusion.auditing.fitting import ArmFit, Trial
from qfusion.auditing.names import HYBRID
from qfusion.auditing.networks import Network, all_seeded
from qfusion.runs.files import write_atomically

FORMAT = 3
IDENTITY, FITS, WRITTEN = "identity.json", "fits", ".qfusion-written.json"
RESULTS = ("report.html", "predictions.csv", "result.json", "table.tex", "gains.pdf", "gains.png")

_OPTIONS = ("folds", "metric", "learning_rates", "epochs", "batch_size", "patience", "device")
EARLIER = "earlier-audit"  # where the files of formats 1 and 2 are kept


class Folder:
    """With no path, it holds nothing and saves nothing."""

    def __init__(self, path: Path | None) -> None:
        self.path = path

    def load(self, split: Split, name: str) -> ArmFit | None:
        """None if the fit has to be run: it is missing or damaged, or its split has changed."""
        if self.path is None or not (path := self.path / _file_name(split, name)).exists():
            return None
        contents = io.BytesIO(path.read_bytes())
        try:
            with np.load(contents, allow_pickle=False) as file:
                details, probabilities = json.loads(str(file["details"])), file["probabilities"]
            rows = details.pop("rows")
            return ArmFit(probabilities, **details) if rows == _rows_digest(split) else None
        except Exception:  # one flipped bit can make zipfile raise nearly anything
            return None

    def save(self, split: Split, name: str, fit: ArmFit) -> None:
        if self.path is not None:
            details, contents = asdict(fit) | {"rows": _rows_digest(split)}, io.BytesIO()
            np.savez(contents, probabilities=details.pop("probabilities"), details=json.dumps(details))
            write_atomically(self.path / _file_name(split, name), contents.getvalue())

    def claim(self, first: Trial) -> None:
        """Check that the saved fits came from the same data, settings and models, and record any new arms.

        `first` must be the same split whichever seeds are asked for.
        """
        if self.path is None:
            return
        _set_earlier_format_aside(self.path)
        saved = self._saved_identity(self.path)
        check_overwriting(self.path)
        asked, measured, rows = _asked(first), _measured(first), _rows_digest(first.split.split)
        if saved.get("rows") != rows:  # the measurements can't be compared, and no saved fit will be reused
            saved = {key: value for key, value in saved.items() if key in asked}
        identity = asked | measured
        if changed := [key for key in identity if key in saved and not _agree(saved[key], identity[key])]:
            self.refuse(", ".join(changed))
        identity = saved | identity | {"format": FORMAT, "rows": rows}
        write_atomically(self.path / IDENTITY, json.dumps(identity, indent=1).encode())

    def saved_seeds(self, name: str) -> list[int]:
        """The seeds that have a file for their first fit of this arm."""
        files = self.path.glob(f"{FITS}/*-0-{_key(name)}.npz") if self.path else []
        return sorted(int(file.name.partition("-")[0]) for file in files)

    def refuse(self, difference: str) -> None:
        raise ValueError(
            f"{self.path} holds an audit that differs from this one in: {difference}. "
            "Their results can't be mixed, so choose another folder."
        )

    @staticmethod
    def _saved_identity(path: Path) -> dict[str, Any]:
        if not (path / IDENTITY).exists():
            if (path / FITS).exists():
                raise ValueError(f"{path} already holds {FITS}, and no {IDENTITY}. Choose another folder.")
            return {}
        saved = _read_json(path / IDENTITY)
        if "the data" not in saved:
            raise ValueError(
                f"{path / IDENTITY} is damaged or is not an audit's, so nothing shows where the fits beside "
                "it came from. Restore it, or choose another folder."
            )
        if saved["format"] > FORMAT:
            raise ValueError(f"{path} was written by a later qfusion. Upgrade, or choose another folder.")
        # Until a fit is saved there is nothing to mix, so a corrected first attempt may go ahead.
        return saved if any((path / FITS).glob("*.npz")) else {}


@contextmanager
def open_folder(path: str | Path | None) -> Iterator[Folder]:
    if path is None:
        yield Folder(None)
        return
    folder = Path(path).expanduser()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".qfusion.lock").acquire(timeout=0)
    except Timeout:
        raise ValueError(f"Another audit is writing to {folder}.") from None
    with lock:
        yield Folder(folder)


def write_results(folder: Path, contents: dict[str, bytes]) -> None:
    """Write the files, and remember their checksums so that a later audit knows them for its own."""
    _set_earlier_format_aside(folder)
    before = check_overwriting(folder)
    # First, and with the old checksums, so that a crash halfway leaves no file unaccounted for.
    written = {name: [before.get(name), _checksum(data)] for name, data in contents.items()}
    write_atomically(folder / WRITTEN, json.dumps(written).encode())
    for name, data in contents.items():
        write_atomically(folder / name, data)


def check_overwriting(folder: Path) -> dict[str, str]:
    """Refuse a folder where a result's name is taken by a file that an audit did not leave just so."""
    present = {name: _checksum((folder / name).read_bytes()) for name in RESULTS if (folder / name).exists()}
    written = _read_json(folder / WRITTEN)
    if taken := [name for name, checksum in present.items() if checksum not in written.get(name, ())]:
        raise ValueError(
            f"{folder} already holds {', '.join(taken)}, which an audit did not write or which was edited "
            "since. Move it, or choose another folder."
        )
    return present


def _set_earlier_format_aside(folder: Path) -> None:
    """The controls of formats 1 and 2 could be unfair, unseen. So no fit is reused, and no file is lost."""
    identity = _read_json(folder / IDENTITY)
    if "the data" not in identity or identity.get("format", 1) >= FORMAT:
        return
    (folder / EARLIER).mkdir(exist_ok=True)
    names = [name for name in (*RESULTS, FITS, WRITTEN, IDENTITY) if (folder / name).exists()]
    if taken := [name for name in names if (folder / EARLIER / name).exists()]:
        raise ValueError(
            f"{folder / EARLIER} already holds {', '.join(taken)}. Move it, or choose another folder."
        )
    for name in names:  # the identity goes last, so that a crash halfway leaves the rest to the next call
        (folder / name).rename(folder / EARLIER / name)
    print(
        f"{folder} is from an earlier qfusion, whose fits can't be trusted, so all are refitted. "
        f"Its report and predictions are kept in {folder / EARLIER}.",
        flush=True,
    )


def _asked(trial: Trial) -> dict[str, Any]:
    """Seeds, controls and the margin may change. A training function is checked by repeating a fit."""
    settings = trial.settings
    asked: dict[str, Any] = {option: repr(getattr(settings, option)) for option in _OPTIONS}
    return asked | {
        "the data": trial.split.sample.checksum(),
        "the training function": settings.train is not None,
    }


def _measured(trial: Trial) -> dict[str, Any]:
    """What the user's code does. Its text, and the versions that run it, are free to change."""
    probe, test = trial.probe, trial.split.test.reshape(len(trial.split.test), -1)
    mixture = np.random.default_rng(0).uniform(size=test.shape[1])
    results = {
        "result": test.mean(axis=0, dtype=float)[:256].tolist(),
        "cases": (test[:64] @ mixture).tolist(),
    }
    measured: dict[str, Any] = {"the preprocessing": results}
    for name in probe.blueprints:
        key = "the model" if name == HYBRID else f"the baseline {name!r}"
        measured[key] = _behaviour(trial.network(name), trial.split.rows[0][:16])
    if isinstance(probe, EstimatorProbe):
        measured["the model"] = probe.marks
    else:
        measured["the model"]["quantum parts"] = " ".join(f"{c.qubits}:{c.angles}" for c in probe.circuits)
    for name, baseline in trial.settings.baselines.items():
        if hasattr(baseline, "get_params"):
            plain = bool | int | float | str | None
            options = {key: repr(v) for key, v in baseline.get_params().items() if isinstance(v, plain)}
            measured[f"the baseline {name!r}"] = options | {"class": type(baseline).__name__}
    return measured


def _behaviour(network: Network, rows: Tensor) -> dict[str, Any]:
    """Its outputs at its first weights and at quite other ones, and its gradients in training."""
    weights = sum(map(torch.numel, network.parameters()))
    marks: dict[str, Any] = {"output": network.blueprint.output, "weights": weights}
    repeatable = all_seeded(0, "identity")(gradients)
    first, again = (repeatable(network.eval(), rows)[0].flatten().tolist() for _ in range(2))
    if not np.array_equal(first, again, equal_nan=True):
        return marks  # a device with shots or noise, whose generator no seed of ours reaches
    elsewhere, found = repeatable(network.nudged().train(), rows)
    norm = nn.utils.get_total_norm(list(found.values())).item()
    return marks | {"outputs": first, "outputs in training": elsewhere.flatten().tolist(), "gradient": [norm]}


def _agree(saved: Any, now: Any) -> bool:
    if isinstance(saved, dict) and isinstance(now, dict):
        shared = saved.keys() & now.keys()
        return bool(shared) and all(_agree(saved[key], now[key]) for key in shared)
    if isinstance(saved, list) and isinstance(now, list):  # measurements, which rounding may move
        return len(saved) == len(now) and np.allclose(saved, now, rtol=1e-4, atol=1e-5, equal_nan=True)
    return bool(saved == now)


def _read_json(path: Path) -> dict[str, Any]:
    """Empty if the file is missing, or holds anything but an object."""
    try:
        contents = json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return {}
    return contents if isinstance(contents, dict) else {}


def _file_name(split: Split, name: str) -> str:
    return f"{FITS}/{split.seed}-{split.fold}-{_key(name)}.npz"


def _key(name: str) -> str:
    """A user's name for a baseline need not be a valid file name."""
    return _checksum(name.encode())


def _rows_digest(split: Split) -> str:
    parts = split.training, split.validation, split.test
    return _checksum(b"|".join(part.astype("<i8").tobytes() for part in parts))


def _checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
