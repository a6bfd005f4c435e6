"""How far a mean difference could move with new seeds and new cases."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import special

ALPHA = 0.05
FEW_DEGREES_OF_FREEDOM = 4  # below this, Satterthwaite's interval misses too often


def unseen_share(units: float) -> float:
    """The share of the population that a sample of so many cases or groups misses one time in twenty."""
    return float(1 - ALPHA ** (1 / units))


@dataclass(frozen=True)
class Uncertainty:
    """A t distribution, and a floor under its width for the kind of case that the test set missed.

    A kind of case that makes up a share q of the population is absent from n cases with probability
    (1 − q)ⁿ, which is 5% at q ≈ 3/n. No spread in the data can show it, yet it moves the score by
    q × ``swing``. So no interval is narrower than that. With groups, ``cases`` counts the groups.
    """

    standard_error: float
    degrees_of_freedom: float
    cases: float = np.inf
    swing: float = 1.0

    @property
    def floor(self) -> float:
        return float(self.swing * unseen_share(self.cases))

    @property
    def half_width(self) -> float:
        critical = special.stdtrit(self.degrees_of_freedom, 1 - ALPHA / 2)
        return max(float(critical * self.standard_error), self.floor)

    def p_value(self, distance: float) -> float:
        """Two-sided, for a value ``distance`` from the estimate. Below 0.05 just outside the interval."""
        missed = max(1 - abs(distance) / self.swing, 0.0) ** self.cases if np.isfinite(self.cases) else 0.0
        if self.standard_error == 0:
            return float(missed)
        tails = 2 * special.stdtr(self.degrees_of_freedom, -abs(distance) / self.standard_error)
        return float(max(tails, missed))


@dataclass(frozen=True)
class Spread:
    """Why a difference varies, as standard deviations in the metric's units.

    With S seeds and n test cases a seed, the squared standard error is seed²/S + case²/n + residual²/(S n).

    Attributes
    ----------
    seed
        Some seeds favour one method on all cases.
    case
        Some cases favour one method in all seeds.
    residual
        The rest.
    floor
        No interval reaches less than floor / n to either side.
    """

    seed: float
    case: float
    residual: float
    floor: float = 3.0


def variance_components(
    differences: NDArray[np.float64], influence: NDArray[np.float64], own: float
) -> tuple[float, float, float]:
    """What seeds, cases and the residual each add to the variance of the mean difference.

    With S ≥ 2 seeds, and J[s, u] the jackknife influence of unit u on seed s's difference::

        case     = mean over seeds s ≠ t of Σᵤ J[s, u] J[t, u]
        residual = (mean over seeds of Σᵤ J[s, u]² − case) / S
        seed     = var(differences) / S − residual

    The case part is the error that seeds have in common because they share cases, so more seeds don't shrink
    it. The sum is (MS_seed + MS_case − MS_residual) / (seeds × cases) of the crossed random-effects model,
    as in Obuchowski and Rockette's analysis of multi-reader multi-case studies, with seeds as the readers.
    Negative estimates become zero, so the sum is never below what seeds alone or cases alone would give.

    ``influence`` is J summed over seeds, and ``own`` is the sum of all J².
    """
    seeds = len(differences)
    over_cases = float(influence @ influence) / seeds**2
    over_seeds = float(np.var(differences, ddof=1)) / seeds
    case = max((seeds**2 * over_cases - own) / (seeds * (seeds - 1)), 0.0)
    residual = max(over_cases - case, 0.0)
    return max(over_seeds - residual, 0.0), case, residual


def case_degrees_of_freedom(influence: NDArray[np.float64]) -> float:
    """2 var² / Var(var), from the kurtosis: n − 1 for normal data, but about 2k if only k units matter."""
    units = len(influence)
    squares = influence**2
    if squares.sum() < 1e-24:
        return units - 1.0
    kurtosis = units * float(((squares / squares.sum()) ** 2).sum())
    return min(units - 1.0, 2 * units / (kurtosis - (units - 3) / (units - 1)))


def combine_variances(*parts: tuple[float, float]) -> tuple[float, float]:
    """Standard error and degrees of freedom of a sum of (variance, degrees of freedom) parts.

    Satterthwaite's df = (Σ vᵢ)² / Σ (vᵢ² / dfᵢ) trusts each part's estimated size. A part with very few
    degrees of freedom often comes out far too small, and its uncertainty is then lost. So there each part
    keeps its own critical value, t² = Σ tᵢ² vᵢ / Σ vᵢ (Banerjee's interval), and df is the one with that t.
    """
    variances, dfs = np.array(parts).T
    total = float(variances.sum())
    if total < 1e-24:  # rounding error only
        return 0.0, float(dfs.max())
    shares = variances / total
    if (dfs[shares > 1e-12] >= FEW_DEGREES_OF_FREEDOM).all():
        return total**0.5, float(1 / (shares**2 / dfs).sum())
    critical = np.sqrt(shares @ special.stdtrit(dfs, 1 - ALPHA / 2) ** 2)
    return total**0.5, float(special.stdtridf(1 - ALPHA / 2, critical))
