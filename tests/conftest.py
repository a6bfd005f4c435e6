import os

import pytest

from qfusion.data.download import data_folder


@pytest.fixture(scope="session")
def need_data():
    """Call it with a file pattern to skip a test where the data folder lacks it. In CI that is a failure."""

    def need(pattern):
        if not any(data_folder().glob(pattern)):
            (pytest.fail if os.environ.get("QFUSION_REQUIRE_DATA") else pytest.skip)(
                f"{pattern} is not in the data folder"
            )

    return need
