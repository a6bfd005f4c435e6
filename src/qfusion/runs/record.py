"""The record format: one zip holding `record.json` and the `.npy` arrays that it names."""

import hashlib
import io
import json
import uuid
import zipfile
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from qfusion.runs.files import file_version, write_atomically
from qfusion.runs.parameters import Parameters, run_name

FORMAT = 1
_HEADER = "record.json"
DRAFTS = "drafts"  # the folder for them, inside that of a notebook's records


class DamagedRecordError(ValueError):
    """The file is not a whole record."""


@dataclass(frozen=True, eq=False)
class Evaluation:
    """One model scored once.

    Attributes
    ----------
    model, condition : str
        The arm, and how it was tested.
    fold : int, str or None
        The fold that was held out.
    scores, details : dict of float
        Its scores, and other numbers such as the epoch.
    cases, labels, predictions, groups : array of shape (cases,), or None
        Each held-out case's id, true class, predicted class and group. None where not recorded.
    probabilities : array of shape (cases, classes), or None
        The model's probability for each class.
    """

    model: str
    condition: str
    fold: int | str | None
    scores: dict[str, float]
    details: dict[str, float]
    arrays: Mapping[str, np.ndarray]

    @property
    def key(self) -> tuple[str, str, int | str | None]:
        return self.model, self.condition, self.fold

    @property
    def name(self) -> str:
        """The key, as a message gives it."""
        return f"{self.model}, {self.condition}" + ("" if self.fold is None else f", fold {self.fold}")

    @property
    def cases(self) -> np.ndarray | None:
        return self.arrays.get("cases")

    @property
    def labels(self) -> np.ndarray | None:
        return self.arrays.get("labels")

    @property
    def probabilities(self) -> np.ndarray | None:
        return self.arrays.get("probabilities")

    @property
    def predictions(self) -> np.ndarray | None:
        return self.arrays.get("predictions")

    @property
    def groups(self) -> np.ndarray | None:
        return self.arrays.get("groups")


@dataclass(frozen=True, eq=False)
class Record:
    """All that one execution of a notebook leaves behind.

    Attributes
    ----------
    path : Path
        The file. Arrays are read from it when asked for.
    notebook : str
        The notebook's name.
    parameters : dict
        The value of every parameter. With `notebook`, they identify the run.
    evaluations : list of Evaluation
        The held-out results.
    arrays : mapping of arrays
        Small arrays for figures, by name.
    fingerprints : dict
        For each model, named series of numbers from its first training steps.
    provenance : dict
        The commit, library versions, processor, data checksums and seconds.
    """

    path: Path
    notebook: str
    parameters: Parameters
    evaluations: list[Evaluation]
    arrays: Mapping[str, np.ndarray]
    fingerprints: dict[str, dict[str, list[float]]]
    provenance: dict[str, Any]

    @property
    def is_draft(self) -> bool:
        """Whether the run was not its notebook from top to bottom. `provenance["draft"]` then says why."""
        return "draft" in self.provenance

    def evaluation(
        self, model: str, *, condition: str = "clean", fold: int | str | None = None
    ) -> Evaluation:
        """Find one evaluation.

        Parameters
        ----------
        model, condition, fold
            As they were given to `Run.add_evaluation`.

        Returns
        -------
        Evaluation
            Its scores, details and arrays. If there is none, a ValueError lists those that there are.
        """
        by_key = {each.key: each for each in self.evaluations}
        key = (model, condition, fold)
        if key not in by_key:
            raise ValueError(f"{self.path.name} has no evaluation {key}. It has: {list(by_key)}.")
        return by_key[key]

    def read_arrays(self) -> None:
        """Raise `DamagedRecordError` now if any array would raise it later."""
        stored = [
            arrays
            for arrays in (self.arrays, *(each.arrays for each in self.evaluations))
            if isinstance(arrays, _StoredArrays)
        ]
        _load(self.path, {member for arrays in stored for member in arrays.members.values()})

    @classmethod
    def read(cls, path: str | Path) -> "Record":
        """Open a record.

        Parameters
        ----------
        path : str or Path
            Its `.npz` file.

        Returns
        -------
        Record
            With the parameters as stored, and none that the notebook has gained since.

        Raises
        ------
        DamagedRecordError
            If the file is not a whole record.
        """
        path = Path(path)
        contents = path.read_bytes()  # A file that can't be read is not damaged, and must not be replaced.
        try:
            with zipfile.ZipFile(io.BytesIO(contents)) as archive:
                header = json.loads(archive.read(_HEADER))
            version = header.pop("format")
            if version == FORMAT:
                for part in (header, *header["evaluations"]):
                    part["arrays"] = _StoredArrays(path, part["arrays"])
                header["evaluations"] = [Evaluation(**each) for each in header["evaluations"]]
                return cls(path=path, **header)
        except Exception as error:  # zipfile raises errors of many kinds, by the byte that is wrong.
            raise DamagedRecordError(f"{path.name} is damaged ({error}).") from error
        # Not damage: a sweep would run a damaged record again and overwrite it.
        raise ValueError(f"{path.name} has format {version}; this qfusion reads format {FORMAT}. Upgrade it.")

    def write(self) -> None:
        members: dict[str, bytes] = {}

        def store(arrays: Mapping[str, np.ndarray]) -> dict[str, str]:
            # Members are named by content, so the cases and labels that evaluations share are kept once.
            names = {}
            for name, array in arrays.items():
                npy = io.BytesIO()
                np.save(npy, array, allow_pickle=False)
                names[name] = f"{hashlib.sha256(npy.getvalue()).hexdigest()[:16]}.npy"
                members[names[name]] = npy.getvalue()
            return names

        header = {
            "format": FORMAT,
            "notebook": self.notebook,
            "parameters": self.parameters,
            "evaluations": [{**vars(each), "arrays": store(each.arrays)} for each in self.evaluations],
            "arrays": store(self.arrays),
            "fingerprints": self.fingerprints,
            "provenance": self.provenance,
        }
        contents = io.BytesIO()
        with zipfile.ZipFile(contents, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(_HEADER, json.dumps(header, indent=1, allow_nan=False))
            for member, npy in members.items():
                archive.writestr(member, npy)
        write_atomically(self.path, contents.getvalue())


def record_path(folder: Path, notebook: str, parameters: Parameters) -> Path:
    return folder / notebook / f"{run_name(parameters)}.npz"


def draft_path(folder: Path, notebook: str, parameters: Parameters) -> Path:
    """A new name each time, so that a draft replaces nothing."""
    return folder / notebook / DRAFTS / f"{run_name(parameters)}-{uuid.uuid4().hex[:8]}.npz"


def _load(path: Path, members: Iterable[str]) -> list[np.ndarray]:
    version = file_version(path)
    try:
        archive = _archive(path, version)
        return [_array(archive, member).copy() for member in members]
    except Exception as error:
        raise DamagedRecordError(
            f"{path.name} is damaged, or was replaced since it was opened ({error})."
        ) from error


@lru_cache(maxsize=32)
def _archive(path: Path, _version: Hashable) -> zipfile.ZipFile:
    """Opening a zip costs more than reading an array. It is held in memory, so that no file stays open."""
    return zipfile.ZipFile(io.BytesIO(path.read_bytes()))


@lru_cache(maxsize=512)  # Most evaluations of a record share their cases and labels.
def _array(archive: zipfile.ZipFile, member: str) -> np.ndarray:
    return np.load(io.BytesIO(archive.read(member)), allow_pickle=False)


class _StoredArrays(Mapping[str, np.ndarray]):
    def __init__(self, path: Path, members: dict[str, str]) -> None:
        self._path = path.absolute()
        self.members = members

    def __getitem__(self, name: str) -> np.ndarray:
        return _load(self._path, [self.members[name]])[0]

    def __contains__(self, name: object) -> bool:
        return name in self.members

    def __iter__(self) -> Iterator[str]:
        return iter(self.members)

    def __len__(self) -> int:
        return len(self.members)

    def __repr__(self) -> str:
        return f"<arrays: {', '.join(self)}>"
