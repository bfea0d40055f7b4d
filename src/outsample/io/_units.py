"""Catching returns in percent that were declared as decimals, the reverse, and numbers that stand for no return."""

import numpy as np

from outsample._core.arrays import Floats, Ints
from outsample._core.dates import Frequency
from outsample._core.errors import InputError

# Typical sizes of a return as a decimal lie near 0.05 a month and 0.01 a day. Each bound lies
# far from those and far from a hundred times more or less.
_PLAUSIBLE = {"month": (0.001, 0.4), "week": (0.0005, 0.2), "day": (0.0002, 0.1)}
_FEWEST_FOR_SMALL = 100
# How CRSP, Ken French and others write a missing return.
_MARKS = (-66, -77, -88, -99, -99.99, -999, -9999)


class LooksLikePercent(InputError):
    """Returns that were declared as decimals are too large to be."""

    section = "returns"


def missing_marks(returns: Floats, units: str) -> Ints:
    """The places in `returns`, already turned into decimals, that were written as such a number."""
    low = np.flatnonzero(returns < -0.999)
    return low[np.isin(np.round(returns.flat[low] * (100.0 if units == "percent" else 1.0), 2), _MARKS)]


def marked_as_missing(label: str, name: str, when: object, value: float) -> InputError:
    return InputError(
        f"{label}: {name} returns {value:.2%} ({when}), which is how some vendors mark a missing return. "
        "Leave such cells empty."
    )


def check_units(returns: Floats, period: Frequency, units: str, label: str, setting: str = 'units = "{}"') -> None:
    """Refuse `returns`, already turned into decimals, whose typical size is implausible."""
    sample = returns[:: max(1, len(returns) // 50_000)]
    sample = np.delete(sample, missing_marks(sample, units))
    sample = sample[np.isfinite(sample) & (sample != 0)]
    if not len(sample):
        return
    typical = float(np.median(np.abs(sample)))
    least, most = _PLAUSIBLE[period]
    impossible = (sample < -1).sum() > max(1, 0.05 * len(sample))
    if units == "decimal" and (impossible or (typical > most and len(sample) > 10)):
        if sample.min() > 0:
            raise InputError(
                f"{label}: every return is positive and the typical one is {typical:.3g}, so these "
                "look like prices or gross returns. Give net returns, or call the column adj_close."
            )
        remedy = f"Set {setting.format('percent')}."
        if typical <= most:
            remedy += " If only some columns are in percent, give all in the same units."
        raise LooksLikePercent(
            f"{label}: the typical return is {typical:.3g} a {period}, so these look like percent, "
            f"not decimals. {remedy}"
        )
    if units == "percent" and typical < least and len(sample) >= _FEWEST_FOR_SMALL:
        raise InputError(
            f"{label}: read as percent, the typical return is {100 * typical:.2g}% a {period}, so "
            f"these look like decimals. Set {setting.format('decimal')}."
        )
