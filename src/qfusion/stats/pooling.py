"""One mean gain over several data sets, by a random-effects model."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from qfusion.stats.uncertainty import ALPHA
from qfusion.stats.verdicts import Comparison


@dataclass(frozen=True)
class PooledGain:
    """A mean gain over data sets, in the metric's units.

    Attributes
    ----------
    gain, low, high : float
        The mean and its 95% interval.
    between_sd : float
        The estimated standard deviation of the true gains between data sets.
    weights : dict
        Each data set's share of the mean.
    """

    gain: float
    low: float
    high: float
    between_sd: float
    weights: dict[Hashable, float]


def pool(by_data_set: Mapping[Hashable, Sequence[Comparison]]) -> PooledGain:
    """Pool comparisons, so that a data set counts once however many models were tried on it.

    A data set's comparisons share its cases. We take their mean gain and their mean standard error, which is
    the error of that mean if they move together, and too large otherwise. Each standard error is read from
    the width of its interval, so it keeps that interval's allowance for few seeds and few cases.

    statsmodels estimates the variance τ² between the k data sets, by Paule and Mandel's method. With v the
    variance of the weighted mean::

        interval = mean ± t(k − 1) × √v

    Parameters
    ----------
    by_data_set : mapping
        For each of two or more independent data sets, its comparisons. All are in one metric.

    Returns
    -------
    PooledGain
    """
    from statsmodels.stats.meta_analysis import combine_effects  # Slow to import.

    groups = list(by_data_set.values())
    if len(groups) < 2 or not all(groups):
        raise ValueError("Pooling needs 2 data sets or more, each with a comparison.")
    metrics = sorted({each.metric for group in groups for each in group})
    if len(metrics) > 1:
        raise ValueError(f"Gains in different metrics cannot be pooled: {', '.join(metrics)}.")
    gains = np.array([np.mean([each.difference for each in group]) for group in groups])
    half_widths = np.array([np.mean([(each.high - each.low) / 2 for each in group]) for group in groups])
    variances = (half_widths / special.ndtri(1 - ALPHA / 2)) ** 2
    fit = combine_effects(gains, variances, method_re="pm")

    mean, variance, between = float(fit.mean_effect_re), float(fit.var_eff_w_re), float(fit.tau2)
    of_mean = float(special.stdtrit(len(groups) - 1, 1 - ALPHA / 2)) * variance**0.5
    return PooledGain(
        gain=mean,
        low=mean - of_mean,
        high=mean + of_mean,
        between_sd=between**0.5,
        weights=dict(zip(by_data_set, fit.weights_rel_re.tolist(), strict=True)),
    )
