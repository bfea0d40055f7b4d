"""Measures of return against risk."""

import math

import numpy as np
from numpy.typing import ArrayLike

from outsample._core.arrays import Floats
from outsample._core.errors import InputError


def known_returns(returns: ArrayLike) -> Floats:
    """One series of returns as an array, without its missing values."""
    values = np.asarray(returns, float)
    if values.shape[1:] == (1,):
        values = values[:, 0]
    if values.ndim != 1 or np.isinf(values).any():
        raise InputError("Give one series of returns, with no infinite value.")
    return values[~np.isnan(values)]


def sharpe(returns: ArrayLike, periods_per_year: float) -> float:
    """The annualised Sharpe ratio: mean / sample standard deviation × √periods_per_year.

    Parameters
    ----------
    returns : array-like of shape (periods,)
        Returns in excess of the risk-free rate. NaN is left out.
    periods_per_year : float
        252 for trading days, 12 for months, or 1 for the ratio of a single period.

    Returns
    -------
    float
        NaN if there are fewer than two returns, or if they are all the same.

    Examples
    --------
    >>> from outsample import stats
    >>> round(stats.sharpe([0.03, -0.01, 0.01], periods_per_year=12), 3)
    1.732
    """
    values = known_returns(returns)
    deviation = values.std(ddof=1) if len(values) > 1 else 0.0
    return _annualised_ratio(values, deviation, periods_per_year)


def sortino(returns: ArrayLike, periods_per_year: float) -> float:
    """The annualised Sortino ratio: mean / √mean(min(return, 0)²) × √periods_per_year.

    The squared losses are averaged over all periods, not only over the losing ones.

    Parameters
    ----------
    returns : array-like of shape (periods,)
        Returns in excess of the target. NaN is left out.
    periods_per_year : float
        252 for trading days, or 12 for months.

    Returns
    -------
    float
        NaN if there are fewer than two returns, or no loss.

    Examples
    --------
    >>> from outsample import stats
    >>> round(stats.sortino([-0.10, 0.02, 0.01, 0.03], periods_per_year=1), 3)
    -0.2
    """
    values = known_returns(returns)
    losses = np.minimum(values, 0)
    downside_deviation = math.sqrt((losses**2).sum() / max(len(values), 1))
    return _annualised_ratio(values, downside_deviation, periods_per_year)


def _annualised_ratio(values: Floats, risk: float, periods_per_year: float) -> float:
    if not periods_per_year > 0:
        raise InputError(f"periods_per_year is {periods_per_year}. Give 252 for days, or 12 for months.")
    if len(values) < 2 or risk <= 1e-12 * np.abs(values).max():
        return math.nan
    return float(values.mean() / risk * math.sqrt(periods_per_year))


def drawdowns(returns: ArrayLike) -> Floats:
    """How far compounded equity is below its peak after each period. Starting capital is the first peak.

    Parameters
    ----------
    returns : array-like of shape (periods,)
        Returns as decimals. NaN is left out.

    Returns
    -------
    ndarray
        A share from 0 to 1 for each return that is not missing.

    Examples
    --------
    >>> from outsample import stats
    >>> stats.drawdowns([-0.1, 0.5, -0.2]).round(2).tolist()
    [0.1, 0.0, 0.2]
    """
    equity = np.cumprod(np.maximum(1 + known_returns(returns), 0))
    return 1 - equity / np.maximum.accumulate(np.maximum(equity, 1))


def max_drawdown(returns: ArrayLike) -> float:
    """The largest fall of compounded equity from a peak. Starting capital is the first peak.

    Parameters
    ----------
    returns : array-like of shape (periods,)
        Returns as decimals. NaN is left out.

    Returns
    -------
    float
        A share from 0 to 1, or NaN if there is no return.

    Examples
    --------
    >>> from outsample import stats
    >>> round(stats.max_drawdown([-0.1, 0.5, -0.2]), 2)
    0.2
    """
    depths = drawdowns(returns)
    return float(depths.max()) if len(depths) else math.nan


def cvar(returns: ArrayLike, tail: float = 0.05) -> float:
    """The conditional value at risk, or expected shortfall: the mean loss in the worst periods.

    Parameters
    ----------
    returns : array-like of shape (periods,)
        Returns as decimals. NaN is left out.
    tail : float, default 0.05
        The share of periods to average. The period on its boundary counts in part.

    Returns
    -------
    float
        Positive for a loss, or NaN if there is no return.

    Examples
    --------
    >>> from outsample import stats
    >>> round(stats.cvar([-0.3, -0.1, 0.1, 0.2], tail=0.5), 2)
    0.2
    """
    values = np.sort(known_returns(returns))
    shares = np.clip(tail * len(values) - np.arange(len(values)), 0, 1)
    return float(-(shares @ values) / shares.sum()) if len(values) else math.nan
