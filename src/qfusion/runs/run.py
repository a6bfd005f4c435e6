"""`Run`: what a notebook calls to check its parameters and to write its record."""

import math
import numbers
import os
import re
import sys
import time
from collections.abc import Collection, Iterable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from qfusion.runs.files import check_writable
from qfusion.runs.history import CellHistory
from qfusion.runs.imports import edited_modules
from qfusion.runs.namespace import (
    SWEEP_VARIABLE,
    SWEPT_TEXT_VARIABLE,
    edited_parameters,
    read_parameters,
    running_file,
)
from qfusion.runs.notebook import text_digest
from qfusion.runs.parameters import Value, gpu_of
from qfusion.runs.provenance import committed_notebook, describe_code, describe_machine
from qfusion.runs.record import DamagedRecordError, Evaluation, Record, draft_path, record_path
from qfusion.runs.study import NOTEBOOKS, nearest_study, planned_defaults, study_owning, trial_folder

if TYPE_CHECKING:
    import pandas as pd

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


class _TestCases(Protocol):
    @property
    def ids(self) -> np.ndarray: ...
    @property
    def y(self) -> np.ndarray: ...
    @property
    def groups(self) -> np.ndarray | None: ...


class Run:
    """One execution of a notebook. Create it in the cell after the parameters, and end with `save()`.

    The parameters are the variables of the parameters cell. If the notebook runs from there to its end, as
    under papermill or Run All, `save()` writes a record. After anything else it writes a draft. BLAS and
    OpenMP are set to one thread, or to the parameter `threads`, so that results don't depend on what started
    the kernel.

    Parameters
    ----------
    notebook : str
        The notebook's file name, without folder or suffix.
    choices : dict, optional
        The valid values of some parameters, by name.
    half_precision : bool
        Whether `add_predictions` rounds probabilities to 16 bits before it scores them, for a smaller record.

    Attributes
    ----------
    parameters : dict
        The value of each parameter, as the record will hold it.
    """

    def __init__(
        self,
        notebook: str,
        *,
        choices: Mapping[str, Collection[Value]] | None = None,
        half_precision: bool = False,
    ) -> None:
        if not re.fullmatch(r"[^./\\][^/\\]*", _text("The notebook's name", notebook)):
            raise ValueError(f"Give Run the notebook's file name without folder or suffix, not {notebook!r}.")
        self.notebook = notebook
        self._precision = np.float16 if half_precision else None
        file = running_file(notebook)
        self._study = nearest_study()
        self._folder = trial_folder(self._study)
        is_swept = SWEEP_VARIABLE in os.environ
        if study_owning(self._folder) and not is_swept:
            raise ValueError("Only `qfusion run` writes the book's records. Point QFUSION_RESULTS elsewhere.")
        defaults = planned_defaults(self._study, notebook) if self._study and not is_swept else {}
        self.parameters = read_parameters(notebook, choices or {}, defaults)
        _limit_threads(self.parameters.get("threads", 1))
        self._path = record_path(self._folder, notebook, self.parameters)
        # What can fail must fail now, and not after the training.
        check_writable(self._path.parent)
        self._replaces_evaluations = _has_evaluations(self._path)
        self._edited_parameters: set[str] = set()
        self._history = None  # A sweep runs each notebook from top to bottom, in a kernel of its own.
        if not is_swept:
            self._history = CellHistory(self.parameters, [file] if file else self._possible_files())
            if edited := edited_modules():
                print(
                    f"{edited[0].name} was edited after its import, so this run can only be a draft. "
                    "Restart the kernel to run the new code.",
                    file=sys.stderr,
                )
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
        self._note_edited_parameters()
        if _text("checksum", checksum) not in self.checksums:
            self.checksums.append(checksum)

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
        self._note_edited_parameters()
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

    def add_predictions(
        self,
        model: str,
        test: _TestCases,
        probabilities: ArrayLike,
        *,
        condition: str = "clean",
        fold: int | str | None = None,
        details: Mapping[str, float] | None = None,
    ) -> dict[str, float]:
        """Score a model's probabilities for held-out cases, and record both as an evaluation.

        Parameters
        ----------
        model : str
            The arm that was tested.
        test : Cases
            The held-out cases, with their `ids`, their class numbers `y` and their `groups` or None.
        probabilities : array of shape (cases, classes)
            The model's probability for each class.
        condition, fold, details
            As in `add_evaluation`.

        Returns
        -------
        dict of float
            The scores, as `qfusion.stats.scores.classification_scores` gives them.
        """
        # Slow to import, and not every notebook needs it.
        from qfusion.stats.scores import classification_scores

        probabilities = np.asarray(probabilities, self._precision)
        arrays = _case_arrays(cases=test.ids, labels=test.y, groups=test.groups, probabilities=probabilities)
        if "predictions" not in arrays:
            raise ValueError("The labels must be class numbers, and probabilities needs a column for each.")
        scores = classification_scores(arrays["labels"], arrays["probabilities"])
        self.add_evaluation(model, condition=condition, fold=fold, scores=scores, details=details, **arrays)
        return scores

    def scores(self) -> "pd.DataFrame":
        """A row for each evaluation so far: its `model`, `condition`, `fold`, scores and details."""
        import pandas as pd  # Slow to import, too.

        rows = [
            {"model": each.model, "condition": each.condition, "fold": each.fold} | each.scores | each.details
            for each in self._evaluations.values()
        ]
        return pd.DataFrame(rows)

    def add_array(self, name: str, array: ArrayLike) -> None:
        """Keep a small array for a figure, such as a learning curve.

        Parameters
        ----------
        name : str
            Its key in the record's `arrays`.
        array : array of any shape
            Only numbers, which may be NaN, or only text. It is copied.
        """
        self._note_edited_parameters()
        self._arrays[_text("An array's name", name)] = _plain_array(name, array)

    def add_fingerprint(self, model: str, values: Mapping[str, Iterable[float]]) -> None:
        """Keep numbers from a model's first training steps, which a replay can be compared with.

        Parameters
        ----------
        model : str
            The arm, or other part of the code, that gave them.
        values : dict of sequences of float
            Short named series, such as `qfusion.models.training.fingerprint` returns.
        """
        self._note_edited_parameters()
        self.fingerprints[_text("model", model)] = {
            _text("A fingerprint's name", name): [float(_number(name, each)) for each in series]
            for name, series in values.items()
        }

    def save(self) -> str:
        """Write the record, in place of any with the same parameters, or else a draft, and say why.

        A draft is a file of its own, which replaces nothing, and which no sweep, verdict or book counts.

        Returns
        -------
        str
            The file's path within the study, or else within the results folder.
        """
        self._note_edited_parameters()
        fault = self._fault()
        provenance = {
            **self._code,
            "clean": False if fault else self._is_clean(),
            **describe_machine(gpu_of(self.parameters)),
            "data": self.checksums,
            "finished": datetime.now(UTC).isoformat(timespec="seconds"),
            "seconds": round(time.monotonic() - self._started, 3),
            "cpu_seconds": round(time.process_time() - self._started_cpu, 3),
            **({"draft": fault} if fault else {}),
        }
        path = draft_path(self._folder, self.notebook, self.parameters) if fault else self._path
        evaluations = list(self._evaluations.values())
        Record(
            path, self.notebook, self.parameters, evaluations, self._arrays, self.fingerprints, provenance
        ).write()
        if fault:
            remedy = "Restart Kernel and Run All" if edited_modules() else "Run All"
            print(
                f'Saved as a draft, since {fault}: `qfusion.load_results("{self.notebook}", drafts=True)` '
                f"reads it, and {remedy} makes a record.",
                file=sys.stderr,
            )
        root = self._study if self._study and path.is_relative_to(self._study) else self._folder
        return path.relative_to(root).as_posix()

    def _fault(self) -> str | None:
        """Why this run is a draft, or None if it is a record."""
        if not self._history:
            return None
        if edited := edited_modules():
            return f"{edited[0].name} was edited after its import"
        if self._edited_parameters:
            return f"{', '.join(sorted(self._edited_parameters))} changed after Run() was created"
        if self._replaces_evaluations and not self._evaluations:
            return self._history.fault() or "it has no evaluation, and would replace a record that has"
        return self._history.fault()

    def _is_clean(self) -> bool | None:
        """Whether the library and the cells that ran are the committed ones. None if git can't tell."""
        if not self._code["clean"]:
            return self._code["clean"]
        if not (self._study and self._code["commit"]):
            return None
        committed = committed_notebook(self._study, self.notebook, self._code["commit"])
        if committed is None:
            return False
        if not self._history:
            return text_digest(committed) == os.environ.get(SWEPT_TEXT_VARIABLE)
        # A module that a later cell imports may have been edited since the run began.
        return self._history.is_run_of(committed) and describe_code(self._study) == self._code

    def _possible_files(self) -> list[Path]:
        """Where the notebook may be, under a program that does not name it, such as nbconvert."""
        folders = [self._study / NOTEBOOKS, Path.cwd()] if self._study else [Path.cwd()]
        return [
            folder / f"{self.notebook}{suffix}"
            for folder in dict.fromkeys(folders)
            for suffix in (".py", ".ipynb", ".md")
        ]

    def _note_edited_parameters(self) -> None:
        self._edited_parameters.update(edited_parameters(self.parameters))
        if self._edited_parameters and not self._history:  # A sweep wants no draft, so it may as well stop.
            raise ValueError(
                f"{', '.join(sorted(self._edited_parameters))} changed after Run() was created, so the "
                "record would be mislabelled. Don't reuse a parameter's name."
            )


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
