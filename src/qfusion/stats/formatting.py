"""Numbers as they are printed in sentences and tables."""

ROUNDING_ERROR = 1e-12
MOST_EXTRA_DECIMALS = 3


def format_number(value: float, decimals: int, *, signed: bool = False) -> str:
    """A number with a true minus sign, rounded without hiding which side of zero it is on.

    A verdict hangs on the sign of a bound, so a value that would round to zero gets more decimals.

    Parameters
    ----------
    value
        The number, in the units to print: multiply a difference in accuracy by 100 for points.
    decimals
        The usual number of decimals.
    signed
        Whether a positive number gets a plus sign. Zero never has a sign.

    Examples
    --------
    >>> [format_number(value, 1, signed=True) for value in (2.37, -0.04, 0.0)]
    ['+2.4', '−0.04', '0.0']
    """
    if abs(value) < ROUNDING_ERROR:
        return f"{0:.{decimals}f}"
    for shown in range(decimals, decimals + MOST_EXTRA_DECIMALS + 1):
        if round(value, shown) != 0:
            break
    sign = "+" if signed else ""
    return f"{value:{sign}.{shown}f}".replace("-", "−")
