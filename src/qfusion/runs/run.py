"""`Run`: what a notebook calls to check its parameters and to write its record."""

import math
import numbers
import os
import re
import time
from collections.abc import Collection, Iterable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from qfusion.runs.history import CellHistory
from qfusion.runs.namespace import SWEEP_VARIABLE, edited_parameters, read_parameters, running_file, variables
from qfusion.runs.parameters import Value, gpu_of
from qfusion.runs.provenance import describe_code, describe_machine
from qfusion.runs.record import DamagedRecordError, Evaluation, Record, record_path
from qfusion.runs.study import NOTEBOOKS, nearest_study, planned_defaults, study_owning, trial_folder

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


class Run:
    """One execution of a notebook. Create it in the cell after the parameters, and end with `save()`.

    The parameters are the variables of the parameters cell, and must keep their values until the record is
    saved. In JupyterLab, a new `Run` forgets the variables made since the last one. BLAS and OpenMP are set
    to one thread, or to the parameter `threads`, so that results don't depend on what started the kernel.

    Parameters
    ----------
    notebook : str
        The notebook's file name, without folder or suffix.
    choices : dict, optional
        The valid values of some parameters, by name.

    Attributes
    ----------
    parameters : dict
        The value of each parameter, as the record will hold it.
    """

    def __init__(self, notebook: str, *, choices: Mapping[str, Collection[Value]] | None = None) -> None:
        if not re.fullmatch(r"[^./\\][^/\\]*", _text("The notebook's name", notebook)):
            raise ValueError(f"Give Run the notebook's file name without folder or suffix, not {notebook!r}.")
        self.notebook = notebook
        file = running_file(notebook)
        self._study = nearest_study()
        self._folder = trial_folder(self._study)
        is_swept = SWEEP_VARIABLE in os.environ
        if study_owning(self._folder) and not is_swept:
            raise ValueError("Only `qfusion run` writes the book's records. Point QFUSION_RESULTS elsewhere.")
        defaults = planned_defaults(self._study, notebook) if self._study and not is_swept else {}
        self.parameters = read_parameters(notebook, choices or {}, defaults)
        _limit_threads(self.parameters.get("threads", 1))
        self._history = None
        if "_ih" in variables() and not is_swept:
            likely_file = self._study / NOTEBOOKS / f"{notebook}.py" if self._study else None
            self._history = CellHistory(self.parameters, file, likely_file)
        self._code = describe_code(self._study)
        self._started, self._started_cpu = time.monotonic(), time.process_time()
        self.checksums: list[str] = []
        self._evaluations: dict[tuple[str, str, int | str | None], Evaluation] = {}
        self._arrays: dict[str, np.ndarray] = {}
        self.fingerprints: dict[str, dict[str, list[float]]] = {}

    def __repr__(self) -> str:
        return f"Run({self.notebook!r}, {', '.join(f'{k}={v!r}' for k, v in self.parameters.items())})"

    def add_data(self, checksum: str) -> None:
        """Note the checksum of data that the run reads. Call it once for each data set.

        Parameters
        ----------
        checksum : str
            Such as a loader's `checksum`. `qfusion verify` tells other variants of the data by it.
        """
        self._check_parameters()
        if _text("checksum", checksum) not in self.checksums:
            self.checksums.append(checksum)
        self._note("data", checksum)

    def add_evaluation(
        self,
        model: str,
        *,
        condition: str = "clean",
        fold: int | str | None = None,
        scores: Mapping[str, float],
        details: Mapping[str, float] | None = None,
        cases: ArrayLike | None = None,
        labels: ArrayLike | None = None,
        probabilities: ArrayLike | None = None,
        predictions: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> None:
        """Record a model's held-out results, in place of any with the same model, condition and fold.

        Parameters
        ----------
        model : str
            The arm that was tested.
        condition : str
            How it was tested, such as with noise or with the last weights.
        fold : int or str, optional
            Which fold of a cross-validation was held out.
        scores : dict of float
            Scores that can be recomputed from the predictions, or that stand alone for synthetic data.
        details : dict of float, optional
            Other numbers, such as the epoch.
        cases : array of shape (cases,), optional
            The ids of the held-out cases.
        labels : array of shape (cases,), optional
            Their true classes.
        probabilities : array of shape (cases, classes), optional
            The model's probability for each class.
        predictions : array of shape (cases,), optional
            The predicted classes. Where the labels are class numbers, the default is the most probable.
        groups : array of shape (cases,), optional
            The patient, or other group, of each case.
        """
        self._check_parameters()
        if isinstance(fold, numbers.Integral):
            fold = int(fold)
        elif not isinstance(fold, str | None):
            raise ValueError(f"fold must be a whole number, text or None, not {fold!r}.")
        key = (_text("model", model), _text("condition", condition), fold)
        self._evaluations[key] = Evaluation(
            *key,
            scores={_text("A score's name", k): float(_number(k, v)) for k, v in scores.items()},
            details={_text("A detail's name", k): _number(k, v) for k, v in (details or {}).items()},
            arrays=_case_arrays(
                cases=cases,
                labels=labels,
                probabilities=probabilities,
                predictions=predictions,
                groups=groups,
            ),
        )
        self._note("evaluation", *key)

    def add_array(self, name: str, array: ArrayLike) -> None:
        """Keep a small array for a figure, such as a learning curve.

        Parameters
        ----------
        name : str
            Its key in the record's `arrays`.
        array : array of any shape
            Only numbers, which may be NaN, or only text. It is copied.
        """
        self._check_parameters()
        self._arrays[_text("An array's name", name)] = _plain_array(name, array)
        self._note("array", name)

    def add_fingerprint(self, model: str, values: Mapping[str, Iterable[float]]) -> None:
        """Keep numbers from a model's first training steps, which a replay can be compared with.

        Parameters
        ----------
        model : str
            The arm, or other part of the code, that gave them.
        values : dict of sequences of float
            Short named series, such as `qfusion.models.training.fingerprint` returns.
        """
        self._check_parameters()
        self.fingerprints[_text("model", model)] = {
            _text("A fingerprint's name", name): [float(_number(name, each)) for each in series]
            for name, series in values.items()
        }
        self._note("fingerprint", model)

    def save(self) -> str:
        """Write the record, in place of any with the same parameters.

        Returns
        -------
        str
            Its path within the study, or else within the results folder.

        Raises
        ------
        ValueError
            If the cells were not run as they stand in the saved notebook. It names those to run.
        """
        self._check_parameters()
        if self._history:
            self._history.check()
            if self._code != (now := describe_code(self._study)):  # edited or committed meanwhile
                self._code = now | {"clean": False}
        provenance = {
            **self._code,
            **describe_machine(gpu_of(self.parameters)),
            "data": self.checksums,
            "finished": datetime.now(UTC).isoformat(timespec="seconds"),
            "seconds": round(time.monotonic() - self._started, 3),
            "cpu_seconds": round(time.process_time() - self._started_cpu, 3),
        }
        path = record_path(self._folder, self.notebook, self.parameters)
        evaluations = list(self._evaluations.values())
        if not evaluations and _has_evaluations(path):
            raise ValueError(f"This run has no evaluation, so it may not replace {path.name}, which has.")
        Record(
            path, self.notebook, self.parameters, evaluations, self._arrays, self.fingerprints, provenance
        ).write()
        root = self._study if self._study and path.is_relative_to(self._study) else self._folder
        return path.relative_to(root).as_posix()

    def _check_parameters(self) -> None:
        if changed := edited_parameters(self.parameters):
            raise ValueError(
                f"{', '.join(changed)} changed after Run() was created, so the record would be mislabelled. "
                "Run the parameters cell and all below it, and don't reuse a parameter's name."
            )

    def _note(self, *key: object) -> None:
        if self._history:
            self._history.note_recorded(key)


def _has_evaluations(path: Path) -> bool:
    try:
        return bool(Record.read(path).evaluations)
    except (FileNotFoundError, DamagedRecordError):
        return False


def _limit_threads(threads: Value) -> None:
    if type(threads) is not int or threads < 1:
        raise ValueError(f"Parameter 'threads' must be a whole number, at least 1, not {threads!r}.")
    # The variables reach libraries that are not loaded yet, and threadpoolctl those that are.
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, str(threads)))
    threadpool_limits(threads)


def _text(what: str, value: object) -> str:
    if not isinstance(value, str) or not value:
        raise ValueError(f"{what} must be some text, not {value!r}.")
    return str(value)


def _number(name: str, value: Any) -> float:
    number = value.item() if getattr(value, "ndim", None) == 0 else value
    if not isinstance(number, int | float) or not math.isfinite(number):
        raise ValueError(f"{name} must be a finite number, not {value!r}.")
    return number


def _plain_array(name: str, values: ArrayLike) -> np.ndarray:
    """A copy, since the notebook may go on to change its own, that can be stored without pickle."""
    array = np.asarray(values).copy()
    if array.dtype.kind in "OT":
        array = np.array(array.tolist()) if len({type(each) for each in array.flat}) == 1 else array
    if array.dtype.kind not in "biufcU":
        raise ValueError(f"{name} must hold only numbers or only text.")
    return array


def _case_arrays(**given: ArrayLike | None) -> dict[str, np.ndarray]:
    arrays = {name: _plain_array(name, values) for name, values in given.items() if values is not None}
    shapes = {name: array.shape for name, array in arrays.items()}
    if () in shapes.values() or len({shape[0] for shape in shapes.values()}) > 1:
        raise ValueError(f"Each array needs one row for each case, but their shapes are {shapes}.")
    for name, array in arrays.items():
        if array.dtype.kind in "fc" and not np.isfinite(array).all():
            raise ValueError(f"{name} holds values that are not finite.")
    if "predictions" not in arrays and "labels" in arrays and len(shapes.get("probabilities", ())) == 2:
        labels, probabilities = arrays["labels"], arrays["probabilities"]
        if labels.dtype.kind in "iu" and np.isin(labels, range(probabilities.shape[1])).all():
            arrays["predictions"] = probabilities.argmax(axis=1)
    return arrays
