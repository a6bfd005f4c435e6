import os

import pytest

from qfusion.data.download import data_folder


@pytest.fixture(scope="session")
def need_medmnist():
    """Call it with a set's name to skip a test where that set is absent. In CI its absence is a failure."""

    def need(name):
        if not (data_folder() / "medmnist" / f"{name}.npz").exists():
            (pytest.fail if os.environ.get("QFUSION_REQUIRE_DATA") else pytest.skip)(
                f"{name} is not in the data folder"
            )

    return need
