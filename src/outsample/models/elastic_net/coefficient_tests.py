"""Which coefficients are beyond luck, with no credit for factor premia."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from outsample import stats
from outsample._core.arrays import Floats, Ints, or_zero

# Keeps the inverse finite where columns add up to a constant, as a full set of dummies does.
_RIDGE = 1e-4


class PeriodProducts(NamedTuple):
    """Each period's sums of products of the characteristics, demeaned in that period."""

    periods: Ints
    months: Ints
    with_residual: Floats
    """Periods × characteristics, in percent."""
    with_hedges: Floats
    """Periods × factors × characteristics: with each row's loading times the factor's return, in percent."""
    factors: Floats


class CoefficientTests(NamedTuple):
    """For each characteristic, the skill test of a book that is exposed to it and to no other."""

    alpha: Floats
    """Before controls, such a book's mean return is the least-squares coefficient."""
    error: Floats
    degrees: Ints
    tries: float
    """How many independent tests all of them amount to."""


def assess_coefficients(
    years: Sequence[PeriodProducts], gram: Floats, scale: Floats, rows: int, some: Ints | slice = slice(None)
) -> CoefficientTests:
    """For `some` of the characteristics, as if there were no others. `gram` and `scale` are of the training `rows`."""
    _, months, with_residual, with_hedges, factors = (np.concatenate(each) for each in zip(*years, strict=True))
    gram, scale = gram[some][:, some], scale[some]
    to_books = np.linalg.inv(gram + _RIDGE * np.eye(len(gram))) / scale[:, None] * len(months) / rows
    books, hedges = with_residual[:, some] @ to_books, with_hedges[:, :, some] @ to_books
    tests = stats.skill_tests(books, factors, hedges.swapaxes(1, 2))
    adjusted = np.column_stack([test.adjusted for test in tests])
    alpha, error, degrees = (np.array([getattr(test, key) for test in tests]) for key in ("value", "error", "degrees"))
    return CoefficientTests(alpha, error, degrees, stats.effective_tries(adjusted, months, sides=2))


def size_of_luck(
    coefficient: Floats, alpha: Floats, error: Floats, degrees: Ints, tries: float, level: float
) -> Floats:
    """The size that each coefficient must pass: the part of it that is no alpha, plus the bar times the error."""
    bars = {each: stats.critical_t(level / 2, each, tries) for each in set(degrees.tolist())}
    coefficient = or_zero(coefficient)
    no_alpha = np.abs(coefficient) - np.sign(coefficient) * alpha
    return np.maximum(no_alpha + np.array([bars[each] for each in degrees.tolist()]) * error, 0)
