from pathlib import Path

import numpy as np
import pytest

from qfusion.runs import Evaluation, PlannedRun, Record


@pytest.fixture
def planned():
    """Makes a planned run from its evaluations, or a missing one from none."""

    def make(seed, model, *evaluations, **parameters):
        parameters = {"seed": seed, "model": model, **parameters}
        record = Record(Path("run.npz"), "toy", parameters, list(evaluations), {}, {}, {})
        return PlannedRun(parameters, record if evaluations else None)

    return make


@pytest.fixture
def evaluation():
    def make(model, accuracy=0.5, *, condition="clean", fold=None, **arrays):
        arrays = {name: np.asarray(array) for name, array in arrays.items()}
        return Evaluation(model, condition, fold, {"accuracy": accuracy}, {}, arrays)

    return make
