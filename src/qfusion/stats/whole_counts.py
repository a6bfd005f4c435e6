"""Whether whole counts, one for each run, can have a given sum and variance."""

import math
from fractions import Fraction

# Past either limit the search gives up, and the counts are taken to exist.
MOST_STEPS = 100_000
MOST_RUNS = 200


def counts_exist(totals: range, *, runs: int, cases: int, squares: tuple[Fraction, Fraction]) -> bool:
    """Whether `runs` counts from 0 to `cases` sum to one of `totals`, with Σ (count − mean)² in `squares`."""
    steps = 0

    def search(runs: int, total: int, largest: int, low: int, high: int) -> bool:
        """The same for Σ count² from `low` to `high`, choosing the counts from the largest down."""
        nonlocal steps
        steps += 1
        if steps > MOST_STEPS:
            return True
        even, extra = divmod(total, runs)
        full, rest = divmod(total, max(largest, 1))
        low = max(low, extra * (even + 1) ** 2 + (runs - extra) * even**2)  # as equal as can be
        high = min(high, full * largest**2 + rest**2)  # as unequal as can be
        low += (low - total) % 2  # a square is odd exactly when its root is
        if low > high:
            return False
        if runs == 1 or runs > MOST_RUNS:
            return True
        # No count is further above the mean than this, or it alone would make the squares too large.
        top = min(largest, total, (total + math.isqrt((runs - 1) * (runs * high - total**2))) // runs)
        bottom = math.ceil(Fraction(total, runs))
        for count in range(top, bottom - 1, -1):
            if search(runs - 1, total - count, count, low - count**2, high - count**2):
                return True
        return False

    for total in totals:
        low, high = (bound + Fraction(total**2, runs) for bound in squares)
        if search(runs, total, cases, math.ceil(low), math.floor(high)):
            return True
    return False
