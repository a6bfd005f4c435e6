"""A figure as a paper prints it, and the exact shares that could have been printed so."""

import math
import re
from dataclasses import dataclass
from fractions import Fraction

HALF = Fraction(1, 2)
# Authors compute in floats, often in single precision, whose sums are good to about six digits.
FLOAT_ERROR = Fraction(1, 10**6)
_SINGLE_PRECISION_STEP = Fraction(1, 2**23)
_NUMBER = r"(?=[.,]?\d)(\d{0,3})(?:[.,](\d{1,60})(?:[eE]([+-]\d{1,2}))?)?\s*(%?)"
_PLUS_MINUS = r"±|\+/?[-−]|\\pm"


@dataclass(frozen=True)
class PrintedFigure:
    """A share between 0 and 1, with the way it was printed."""

    value: Fraction
    decimals: int
    percent: bool

    @classmethod
    def parse(cls, text: str, *, percent: bool = False) -> "PrintedFigure":
        """Read 0.8654, 86.54%, 86,54 or 8.654e-01. With `percent`, 0.42 is 0.42%."""
        if not isinstance(text, str):
            raise ValueError(f"Pass {text!r} as text, exactly as printed: a number loses its trailing zeros.")
        match = re.fullmatch(_NUMBER, text.strip())
        if match is None:
            raise ValueError(f"{text[:60]!r} is not a number such as 0.8654 or 86.54%.")
        whole, fraction, exponent, sign = match.groups(default="")
        decimals = len(fraction) - int(exponent or 0)
        number = int(whole + fraction) / Fraction(10) ** decimals
        if number > 100:
            raise ValueError(f"{text!r} is more than 100%.")
        percent = percent or bool(sign) or number > 1  # tables often leave the sign to their heading
        return cls(number / 100 if percent else number, max(decimals, 0), percent)

    @property
    def unit(self) -> Fraction:
        """The worth of the last digit that means something."""
        printed = Fraction(1, 10 ** (self.decimals + 2 * self.percent))
        if printed < _SINGLE_PRECISION_STEP:
            # A figure that was rounded and then stored as a float comes back as 0.8654000163078308.
            for unit in (Fraction(1, 10**digits) for digits in range(2, 6)):
                if 0 < abs(self.value - round(self.value / unit) * unit) < _SINGLE_PRECISION_STEP:
                    return unit
        return printed

    def bounds(self, slack: Fraction = HALF) -> tuple[Fraction, Fraction]:
        """The shares within `slack` units: by default, those that round to this figure."""
        reach = slack * self.unit + FLOAT_ERROR
        return max(self.value - reach, Fraction(0)), min(self.value + reach, Fraction(1))

    def meets(self, low: Fraction, high: Fraction, slack: Fraction = HALF) -> bool:
        own_low, own_high = self.bounds(slack)
        return own_low <= high and low <= own_high

    def counts(self, total: int) -> range:
        """The whole counts out of `total` that round to this figure."""
        low, high = self.bounds()
        return range(math.ceil(low * total), math.floor(high * total) + 1)

    def show(self, share: Fraction, extra_digits: int = 0) -> str:
        """Another share, written as this one was."""
        decimals = self.decimals + extra_digits
        scale, sign = (100, "%") if self.percent else (1, "")
        whole, fraction = divmod(round(share * scale * 10**decimals), 10**decimals)
        return f"{whole}.{fraction:0{decimals}}{sign}" if decimals else f"{whole}{sign}"

    def __str__(self) -> str:
        return self.show(self.value)


def parse_mean_and_sd(text: str) -> tuple[PrintedFigure, PrintedFigure | None]:
    """Read 86.54, 86.54 ± 0.42 or 86.54 (0.42), without the marks that tables add for bold and footnotes."""
    if not isinstance(text, str):
        return PrintedFigure.parse(text), None
    bare = re.sub(r"\\(?:text|math)bf|\\(?=%)|[*†‡${}]", "", text).strip()
    bare = re.sub(rf"\(\s*(?:{_PLUS_MINUS})?([^()]*)\)$", r"±\1", bare)
    first, *rest = re.split(_PLUS_MINUS, bare, maxsplit=1)
    mean = PrintedFigure.parse(first)
    return mean, PrintedFigure.parse(rest[0], percent=mean.percent) if rest else None
