from .auditing import audit as audit
from .circuits import CircuitLayer as CircuitLayer
from .circuits import QuantumKernel as QuantumKernel
from .runs import load_results as load_results
from .selection import GraphSelector as GraphSelector
from .stats import compare as compare

_IMPORTED_AT: float
