from .graph import GraphSelector as GraphSelector
from .graph import ScoreOnlySelector as ScoreOnlySelector
from .qaoa import QAOASelector as QAOASelector
from .rivals import Autoencoder as Autoencoder
from .rivals import LassoSelector as LassoSelector
from .rivals import RandomSelector as RandomSelector
