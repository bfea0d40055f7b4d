"""Which coefficients are beyond luck, with no credit for factor premia."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from outsample import stats
from outsample._core.arrays import Floats, Ints, or_zero
from outsample.models.elastic_net.moments import Problem

# Keeps the inverse finite where columns add up to a constant, as a full set of dummies does.
_RIDGE = 1e-4


class PeriodProducts(NamedTuple):
    """Each period's sums of products of the characteristics, demeaned in that period."""

    periods: Ints
    """Those in which the outcomes were earned."""
    months: Ints
    """The calendar month of each. Signs are flipped a month at a time on every schedule."""
    with_residual: Floats
    """Periods × characteristics, in percent a month."""
    with_hedges: Floats
    """Periods × factors × characteristics: with each row's loading times the factor's return, in percent a month."""
    factors: Floats
    """Periods × factors: their returns."""


class CoefficientTests(NamedTuple):
    """For each characteristic, the skill test of a book that is exposed to it and to no other."""

    alpha: Floats
    """Before controls, such a book's mean return is the least-squares coefficient."""
    error: Floats
    """The standard error of `alpha`."""
    degrees: Ints
    """Of freedom."""
    tries: float
    """How many independent tests all of them amount to."""


def assess_coefficients(
    years: Sequence[PeriodProducts], problem: Problem, columns: Ints | slice = slice(None)
) -> CoefficientTests:
    """Tests some `columns` of a fold's `problem` on its training `years`, as if there were no other columns."""
    months = np.concatenate([year.months for year in years])
    factors = np.concatenate([year.factors for year in years])
    with_residual = np.concatenate([year.with_residual for year in years])
    with_hedges = np.concatenate([year.with_hedges for year in years])

    gram = problem.gram[columns][:, columns]
    inverse = np.linalg.inv(gram + _RIDGE * np.eye(len(gram)))
    to_books = inverse / problem.scale[columns, None] * len(months) / problem.rows
    book_returns = with_residual[:, columns] @ to_books  # Periods × columns.
    hedge_returns = with_hedges[:, :, columns] @ to_books  # Periods × factors × columns.

    tests = stats.skill_tests(book_returns, factors, hedge_returns.swapaxes(1, 2))
    adjusted = np.column_stack([test.adjusted for test in tests])
    return CoefficientTests(
        alpha=np.array([test.value for test in tests]),
        error=np.array([test.error for test in tests]),
        degrees=np.array([test.degrees for test in tests]),
        tries=stats.effective_tries(adjusted, months, sides=2),
    )


def size_of_luck(coefficient: Floats, tests: CoefficientTests, level: float) -> Floats:
    """The size that each coefficient must pass: the part of it that is no alpha, plus the bar times the error."""
    all_degrees = tests.degrees.tolist()
    bar_at = {degrees: stats.critical_t(level / 2, degrees, tests.tries) for degrees in set(all_degrees)}
    bars = np.array([bar_at[degrees] for degrees in all_degrees])
    coefficient = or_zero(coefficient)
    no_alpha = np.abs(coefficient) - np.sign(coefficient) * tests.alpha
    return np.maximum(no_alpha + bars * tests.error, 0)
