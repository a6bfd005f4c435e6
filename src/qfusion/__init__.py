"""Does the quantum part help? Matched controls and calibrated verdicts for hybrid models."""

import time

import lazy_loader

# A module whose file is older than this was imported as it stands. `qfusion.runs.imports` relies on that.
_IMPORTED_AT = time.time()

# `__init__.pyi` lists the names. Each is imported on first use, so that `--help` does not wait for torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
