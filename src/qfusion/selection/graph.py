"""Dynamic graph-based quantum feature selection (Priyadharshni and Ravi 2025), as we read it."""

from dataclasses import KW_ONLY, dataclass
from numbers import Integral, Real

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import eigsh
from scipy.spatial.distance import pdist, squareform
from sklearn.utils import check_random_state, check_scalar

from qfusion.selection.circuit import LAYOUTS, WEIGHT_SHAPE
from qfusion.selection.pair_scores import mean_pair_scores, score_table
from qfusion.selection.ranking import RankingSelector, absolute_correlations, places, to_unit_range

MAX_FEATURES = 10_000
_CHOICES = {
    "measure": ("entropy", "concurrence", "distance"),
    "update": ("add", "blend"),
    "layout": tuple(LAYOUTS),
}


@dataclass(eq=False, repr=False)  # Those two stay as they are for any scikit-learn estimator.
class GraphSelector(RankingSelector):
    """Keep the `k` most central features of a correlation graph whose edges a circuit reweights.

    Two features start with an edge if their absolute correlation is above `threshold`. In each of the
    `cycles`, every pair's weight w becomes w + (1 − beta) E, or beta w + (1 − beta) E if `update` is "blend",
    and weights below the threshold are pruned. E is the pair's mean score over the rows. Labels play no part.

    Parameters
    ----------
    k : int
        Features to keep. A new `k` takes effect without a new fit.
    threshold, beta : float from 0 to 1
        As above.
    cycles : int
        With 0, the circuit has no say.
    update : {"add", "blend"}
        As above.
    measure : {"entropy", "concurrence", "distance"}
        A pair's score: the entropy of the circuit's first qubit, the concurrence of its first two, or
        |a − b|, which needs no circuit.
    layout : {"alternating", "halves"}
        Whether the two features take turns along the six wires, or get three wires each.
    angle_range : float
        The circuit's fixed angles are uniform within ± this.
    shuffle : bool
        Deal the scores to random pairs, as a control.
    rescale : bool
        Scale each feature to [0, 1] for the circuit. If False, they must lie there already.
    random_state : int, RandomState or None
        Draws the angles and the shuffle.

    Attributes
    ----------
    ranking_ : ndarray of shape (features,)
        Each feature's place, from 1.
    rankings_ : ndarray of shape (cycles + 1, features)
        The places before the first cycle and after each.
    pair_scores_, graph_ : ndarray of shape (features, features)
        E, and the weights after the last cycle.
    angles_ : ndarray of shape (3, 6, 2)
        The circuit's angles, by layer, qubit and rotation.
    """

    k: int = 10
    _: KW_ONLY
    threshold: float = 0.3
    beta: float = 0.5
    cycles: int = 5
    update: str = "add"
    measure: str = "entropy"
    layout: str = "alternating"
    angle_range: float = 0.3
    shuffle: bool = False
    rescale: bool = True
    random_state: int | np.random.RandomState | None = 0

    def _rank(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        self._check(x)
        varies = np.ptp(x, axis=0) > 0
        self.pair_scores_ = self._score_pairs(to_unit_range(x) if self.rescale else x, varies)
        correlations = absolute_correlations(x)
        graph = np.where(correlations > self.threshold, correlations, 0)
        strength = correlations.sum(axis=1)
        rankings = [places(varies, *_centrality(graph), strength)]
        strength += (1 - self.beta) * self.pair_scores_.sum(axis=1)
        for _ in range(self.cycles):
            graph *= self.beta if self.update == "blend" else 1
            graph += (1 - self.beta) * self.pair_scores_
            graph[graph < self.threshold] = 0
            rankings.append(places(varies, *_centrality(graph), strength))
        self.graph_, self.rankings_ = graph, np.array(rankings)
        return rankings[-1]

    def _score_pairs(self, x: np.ndarray, varies: np.ndarray) -> np.ndarray:
        """A constant feature says nothing, so its pairs score 0 whatever the circuit makes of them."""
        generator = check_random_state(self.random_state)
        self.angles_ = generator.uniform(-self.angle_range, self.angle_range, WEIGHT_SHAPE)
        if self.measure == "distance":
            pairs = pdist(np.ascontiguousarray(x[:, varies].T), "cityblock") / len(x)
        else:
            table = score_table(tuple(self.angles_.flat), self.measure, self.layout)
            pairs = squareform(mean_pair_scores(x[:, varies], table), checks=False)
        scores = np.zeros((len(varies), len(varies)))
        scores[np.ix_(varies, varies)] = squareform(generator.permutation(pairs) if self.shuffle else pairs)
        return scores

    def _check(self, x: np.ndarray) -> None:
        check_scalar(self.cycles, "cycles", Integral, min_val=0, max_val=1000)
        for name, most in (("threshold", 1), ("beta", 1), ("angle_range", 2 * np.pi)):
            if not 0 <= check_scalar(getattr(self, name), name, Real) <= most:
                raise ValueError(f"{name} must be from 0 to {most:.3g}, not {getattr(self, name)}.")
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                raise ValueError(
                    f"{name} cannot be {getattr(self, name)!r}. Choose from: {', '.join(choices)}."
                )
        if x.shape[1] > MAX_FEATURES:
            raise ValueError(f"{x.shape[1]:,} features make too many pairs: the limit is {MAX_FEATURES:,}.")
        if not self.rescale and not 0 <= x.min() <= x.max() <= 1:
            raise ValueError("With rescale=False the features must lie in [0, 1], which the circuit encodes.")


class ScoreOnlySelector(GraphSelector):
    """The paper's "quantum only": features ranked by the sum of their pair scores, and not by the graph.

    Its parameters and attributes are those of `GraphSelector`. `ranking_`, of shape (features,), follows
    the scores alone.
    """

    def _rank(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        super()._rank(x, y)
        return places(self.pair_scores_.sum(axis=1))


def _centrality(graph: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each node, its component's largest eigenvalue, and its eigenvector centrality in that component.

    The whole graph's eigenvector is 0 outside one component, and would leave the rest to rounding errors.
    """
    eigenvalue, centrality = np.zeros((2, len(graph)))
    count, component = connected_components(graph > 0, directed=False)
    for nodes in (np.flatnonzero(component == number) for number in range(count)):
        if len(nodes) > 1:
            value, vector = eigsh(graph[np.ix_(nodes, nodes)], k=1, which="LA", v0=np.ones(len(nodes)))
            eigenvalue[nodes], centrality[nodes] = value[0], np.abs(vector[:, 0])
    return eigenvalue, centrality.round(12)
