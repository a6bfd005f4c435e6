"""Simulated studies whose true answer is known. Each function returns the arguments of `qfusion.compare`."""

import numpy as np
from scipy import special
from sklearn import config_context
from sklearn.tree import DecisionTreeClassifier

# Invented predictions ---------------------------------------------------------------------------------------


def invented(
    rng,
    *,
    seeds=5,
    cases=156,
    accuracy=0.85,
    gain=0.0,
    case=0.3,
    seed=0.05,
    noise=0.3,
    shares=(0.5, 0.5),
    groups=None,
    sizes=None,
    steady_b=False,
    confidence=2.0,
):
    """Two methods on one test set. In the long run b scores ``accuracy``, and a scores ``gain`` more.

    A method is right when a normal score is above zero. The score sums the ease of the case (SD 1, the same
    for both methods), how well the case suits the method (SD ``case``), the luck of the seed (SD ``seed``)
    and ``noise``. With ``groups``, which differ in size, a group shares its label and half of the variance
    of ease and of suitability; ``sizes`` fixes each group's size instead. With ``steady_b``, b is the same in
    every seed. ``confidence`` turns the score into a logit, and may be a pair: one for each method.
    """
    group = np.arange(cases)
    if sizes:
        groups, cases = len(sizes), sum(sizes)
        group = np.repeat(rng.permutation(groups), sizes)
    elif groups:
        weights = rng.gamma(2.0, size=groups)
        group = np.append(np.arange(groups), rng.choice(groups, cases - groups, p=weights / weights.sum()))
    classes, units = len(shares), group.max() + 1
    y = np.searchsorted(np.cumsum(shares), (np.arange(units) + 0.5) / units)[group]

    of_case = rng.normal(size=(3, 1, cases))
    if groups:
        of_case = (of_case + rng.normal(size=(3, 1, groups))[..., group]) / np.sqrt(2)
    skill = special.ndtri([accuracy + gain, accuracy]) * np.sqrt(1 + case**2 + seed**2 + noise**2)
    score = skill[:, None, None] + of_case[2] + case * of_case[:2] + seed * rng.normal(size=(2, seeds, 1))
    score += noise * rng.normal(size=score.shape)
    if steady_b:
        # No luck of the seed: one lucky draw would make b truly better, and the null false.
        score[1] = skill[1] + of_case[2] + case * of_case[1] + np.hypot(seed, noise) * rng.normal(size=cases)

    # Each case can be mistaken for one other class.
    rival = (y + rng.integers(1, classes, cases)) % classes
    right = special.expit(np.reshape(confidence, (-1, 1, 1)) * score)[..., None]
    a, b = right * np.eye(classes)[y] + (1 - right) * np.eye(classes)[rival]
    return {"y": y, "a": a, "b": b, "groups": group if groups else None}


def invented_independent(rng, *, seeds=5, **options):
    """The same, with a new test set for each seed."""
    studies = [invented(rng, seeds=1, **options) for _ in range(seeds)]
    arms = {arm: [study[arm][0] for study in studies] for arm in "ab"}
    return {"y": [study["y"] for study in studies], **arms, "design": "independent"}


def rare_disagreements(rng, *, seeds=5, cases=156, only_a=0.0, only_b=0.0):
    """Methods without randomness that agree, except on the shares of cases that only one gets right."""
    y, draw = np.arange(cases) % 2, rng.random(cases)
    a, b = np.where(draw > 1 - only_b, 1 - y, y), np.where(draw < only_a, 1 - y, y)
    return {"y": y, "a": [a] * seeds, "b": [b] * seeds}


def certain_or_hedged(rng, *, seeds=5, cases=156, errors=0.01, certain=1.0):
    """Both methods make the same calls. b gives each 95%, and a gives 100% to a share ``certain`` of them."""
    y = rng.integers(0, 2, cases)
    calls = np.eye(2)[np.where(rng.random(cases) < errors, 1 - y, y)]
    b = 0.9 * calls + 0.05
    a = np.where(rng.random((cases, 1)) < certain, calls, b)
    return {"y": y, "a": [a] * seeds, "b": [b] * seeds}


def rare_collapse(rng, *, seeds=5, chance=0.1):
    """Equal on average, but a is usually ahead and now and then fails to train, scoring 50%."""
    gain = 0.35 * chance / (1 - chance)
    study = invented(rng, seeds=seeds, cases=2000, gain=gain)
    study["a"][rng.random(seeds) < chance] = [1.0, 0.0]
    return study


def rare_bad_groups(rng, *, seeds=5, groups=40, size=50, share=0.05, loss=0.76):
    """Equal on average, but a is ahead in most groups, and ``loss`` behind in a ``share`` of them."""
    group = np.repeat(np.arange(groups), size)
    y = rng.integers(0, 2, len(group))
    gain = np.where(rng.random(groups) < share, -loss, loss * share / (1 - share))[group]
    a, b = (np.where(rng.random((seeds, len(y))) < accuracy, y, 1 - y) for accuracy in (0.85 + gain, 0.85))
    return {"y": y, "a": a, "b": b, "groups": group}


# Real learners ----------------------------------------------------------------------------------------------
# Each takes masks of training rows, (fits, cases), and returns labels of that shape.


def neighbour(rng, X, y, trains):
    """1-nearest-neighbour."""
    distance = (X**2).sum(axis=1) - 2 * X @ X.T
    return np.array([y[train][distance[:, train].argmin(axis=1)] for train in trains])


def linear(rng, X, y, trains):
    """A ridge classifier."""
    return _ridge(np.broadcast_to(X, (len(trains), *X.shape)), y, trains)


def network(rng, X, y, trains):
    """Eight random tanh units and a ridge classifier, so the seed matters."""
    return _ridge(np.tanh(X @ rng.normal(size=(len(trains), X.shape[1], 8))), y, trains)


def tree(rng, X, y, trains):
    """A fully grown decision tree that tries two random features at each split."""
    X, state = X.astype(np.float32), np.random.RandomState(rng.integers(2**31))
    model = DecisionTreeClassifier(max_features=2, random_state=state)
    with config_context(skip_parameter_validation=True):
        return np.array(
            [model.fit(X[t], y[t], check_input=False).predict(X, check_input=False) for t in trains]
        )


def select_features(rng, X, y, trains, *, keep=1):
    """Keep the features whose class means differ most in the training rows, then call the nearer mean."""
    first, second = (
        rows / rows.sum(axis=1, keepdims=True) @ X for rows in (trains & (y == 0), trains & (y == 1))
    )
    gap = np.abs(second - first)
    weights = (second - first) * (gap >= np.partition(gap, -keep, axis=1)[:, [-keep]])
    return (weights @ X.T > (weights * (first + second) / 2).sum(axis=1, keepdims=True)).astype(int)


def _ridge(features, y, trains):
    features = np.concatenate([features, np.ones((*trains.shape, 1))], axis=2)
    used = (features * trains[..., None]).transpose(0, 2, 1)
    weights = np.linalg.solve(used @ features + np.eye(features.shape[2]), used @ (2.0 * y[:, None] - 1))
    return ((features @ weights)[..., 0] > 0).astype(int)


def learned(
    rng,
    *,
    design,
    a,
    b=None,
    seeds=5,
    size=150,
    signal=0.5,
    features=3,
    useful=3,
    groups=None,
    folds=5,
    same_folds=False,
    mirrored=True,
):
    """Train on ``size`` cases of two normal classes. Arm a sees some ``features``, and b others as good.

    In the first ``useful`` features of each arm, the class means are ±``signal``. The rest are noise.

    So one learner in both arms is equally good in the long run, and ``signal`` 0 gives random labels. A fixed
    split's null is about its own training set, so that set is ``mirrored``: it holds each row also with the
    two arms' features swapped. Repeated splits hold out a quarter.
    """
    shift = signal * np.tile(np.arange(features) < useful, 2)

    def draw(cases, group=None):
        group = np.arange(cases) if group is None else group
        y = rng.integers(0, 2, cases)[group]
        X = (rng.normal(size=(cases, len(shift))) + rng.normal(size=(cases, len(shift)))[group]) / np.sqrt(2)
        return X + shift * (2 * y[:, None] - 1), y

    def predict(X, y, trains):
        return np.array([a(rng, X[:, :features], y, trains), (b or a)(rng, X[:, features:], y, trains)])

    if design == "independent":
        sets = [draw(size + 50) for _ in range(seeds)]
        train = np.arange(size + 50)[None] < size
        arms = np.concatenate([predict(X, y, train) for X, y in sets], axis=1)[..., size:]
        return {"y": [y[size:] for _, y in sets], "a": arms[0], "b": arms[1], "design": design}

    if design == "fixed":
        X, y = draw(size + 156)
        if mirrored:
            X[: size // 2], y[: size // 2] = (
                np.roll(X[size // 2 : size], features, axis=1),
                y[size // 2 : size],
            )
        arms = predict(X, y, np.tile(np.arange(len(y)) < size, (seeds, 1)))[..., size:]
        return {"y": y[size:], "a": arms[0], "b": arms[1]}

    units = groups or size
    group = np.append(np.arange(units), rng.integers(0, units, size - units))
    X, y = draw(size, group)
    order = np.array([rng.permutation(units)[group] for _ in range(seeds)])
    if design == "cross_validation":
        fold = order[[0] * seeds] % folds if same_folds else order % folds
        trains = (fold[:, None] != np.arange(folds)[:, None]).reshape(-1, size)
        arms = np.take_along_axis(
            predict(X, y, trains).reshape(2, seeds, folds, size), fold[None, :, None], 2
        )
        arguments = {"y": y, "a": arms[0, :, 0], "b": arms[1, :, 0], "folds": fold}
        return arguments | {"groups": group if groups else None, "design": design}

    tests = order < units // 4
    arms = predict(X, y, ~tests)
    columns = {"y": y, "a": arms[0], "b": arms[1], "cases": np.arange(size)} | (
        {"groups": group} if groups else {}
    )
    return {"design": design} | {
        name: [row[test] for row, test in zip(np.broadcast_to(values, tests.shape), tests, strict=True)]
        for name, values in columns.items()
    }
