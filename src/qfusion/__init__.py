"""Does the quantum part help? Matched controls and calibrated verdicts for hybrid models."""

import time
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from qfusion.auditing import audit
    from qfusion.circuits import CircuitLayer, QuantumKernel
    from qfusion.runs import load_results
    from qfusion.selection import GraphSelector
    from qfusion.stats import compare

__all__ = ["CircuitLayer", "GraphSelector", "QuantumKernel", "audit", "compare", "load_results"]

# A module whose file is older than this was imported as it stands. `qfusion.runs.imports` relies on that.
_IMPORTED_AT = time.time()

# Imported on first use, so that `import qfusion` and `qfusion --help` don't wait for torch.
_HOMES = {
    "CircuitLayer": "circuits",
    "GraphSelector": "selection",
    "QuantumKernel": "circuits",
    "audit": "auditing",
    "compare": "stats",
    "load_results": "runs",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'qfusion' has no attribute {name!r}")
    return getattr(import_module(f"qfusion.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
