"""DG-QFS and its rivals, as scikit-learn transformers."""

from qfusion.selection.graph import GraphSelector, ScoreOnlySelector
from qfusion.selection.qaoa import QAOASelector
from qfusion.selection.rivals import Autoencoder, LassoSelector, RandomSelector

__all__ = [
    "Autoencoder",
    "GraphSelector",
    "LassoSelector",
    "QAOASelector",
    "RandomSelector",
    "ScoreOnlySelector",
]
