"""GraphSelector at the paper's size, beside PennyLane on a few pairs. Run it as a script."""

from time import process_time

import numpy as np
from threadpoolctl import threadpool_limits

from qfusion import GraphSelector
from qfusion.selection.circuit import entanglement

ROWS, FEATURES, CHECKED = 9194, 784, 3

generator = np.random.default_rng(0)
x = np.maximum(generator.normal(size=(ROWS, 20)) @ generator.normal(size=(20, FEATURES)), 0)
x /= x.max(axis=1, keepdims=True)
with threadpool_limits(1):
    for measure in ("entropy", "concurrence"):
        start = process_time()
        fitted = GraphSelector(500, measure=measure, rescale=False).fit(x)
        middle, errors = process_time(), []
        for i, j in generator.choice(FEATURES, (CHECKED, 2), replace=False):
            pairs = np.concatenate([x[:, [i, j]], x[:, [j, i]]])
            direct = entanglement(pairs, fitted.angles_, measure=measure, layout=fitted.layout).mean()
            errors.append(abs(direct - fitted.pair_scores_[i, j]))
        pair_by_pair = (process_time() - middle) / CHECKED * FEATURES * (FEATURES - 1) / 2
        print(
            f"{measure}: {middle - start:.1f} CPU seconds, {pair_by_pair / (middle - start):,.0f} times "
            f"as fast as pair by pair, and within {max(errors):.1e} of it"
        )
