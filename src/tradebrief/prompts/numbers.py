"""Numbers in significant digits, with more where fewer would change a comparison."""

import math
from collections.abc import Iterable
from itertools import pairwise

DIGITS = 3
LEVEL_DIGITS = 5
EXACT_DIGITS = 12
"""Enough for any number that a person typed, and too few to show floating-point noise."""
ALL_DIGITS = 17


def format_number(value: float, digits: int = DIGITS) -> str:
    """`value` to `digits` significant digits. NaN is `null`; non-zero never prints as zero.

    Plain decimals take fewer tokens than exponents, so they are used from 1e-9 up to 1e15, and
    the digits before the point are all kept.
    """
    text = f"{value:.{digits}g}"
    if "e" not in text:
        return "null" if text == "nan" else "0" if text == "-0" else text
    mantissa, _, exponent = text.partition("e")
    power = int(exponent)
    if 0 < power < 15:
        return f"{value:.0f}"
    if -10 < power < 0:
        sign = "-" if value < 0 else ""
        return f"{sign}0.{'0' * (-power - 1)}{mantissa.lstrip('-').replace('.', '')}"
    return repr(value) if math.isinf(float(text)) else text


class Rounding:
    """How a group of related numbers prints. Levels keep their order, ties included.

    Levels that agree to 12 digits differ only by floating-point noise and may print as a tie.
    """

    def __init__(self, levels: Iterable[float] = ()) -> None:
        self._levels = sorted(filter(math.isfinite, set(levels)))
        self._texts = {level: format_number(level, LEVEL_DIGITS) for level in self._levels}
        self._digits = dict.fromkeys(self._levels, LEVEL_DIGITS)
        if len(set(self._texts.values())) < len(self._texts):
            self._restore_order()

    def __call__(self, value: float) -> str:
        return self._texts.get(value) or format_number(value)

    def sharpen(self, values: Iterable[float]) -> bool:
        """Give each of `values` one more digit. False when all already print exactly."""
        changed = [self._add_digit(value) for value in set(values)]
        self._restore_order()
        return any(changed)

    def _add_digit(self, value: float) -> bool:
        digits = self._digits.get(value, DIGITS)
        if digits >= ALL_DIGITS or float(self(value)) == value:
            return False
        self._digits[value] = digits + 1
        self._texts[value] = format_number(value, digits + 1)
        return True

    def _restore_order(self) -> None:
        texts = self._texts
        changed = True
        while changed:
            changed = False
            shown = [float(texts[level]) for level in self._levels]
            for index, (low, high) in enumerate(pairwise(shown)):
                if low < high:
                    continue
                below, above = self._levels[index : index + 2]
                if low > high or not math.isclose(below, above, rel_tol=10**-EXACT_DIGITS):
                    changed |= self._add_digit(below) | self._add_digit(above)
