"""Return against risk. Missing returns are left out; what cannot be told is NaN."""

import math

import numpy as np
from numpy.typing import ArrayLike

from outsample._core.arrays import Floats
from outsample._core.errors import InputError


def known_returns(returns: ArrayLike) -> Floats:
    values = np.asarray(returns, float)
    values = values[:, 0] if values.shape[1:] == (1,) else values
    if values.ndim != 1 or np.isinf(values).any():
        raise InputError("Give one series of returns, with no infinite value.")
    return values[~np.isnan(values)]


def sharpe(returns: ArrayLike, periods_per_year: float) -> float:
    """Mean over sample standard deviation of excess returns, times √`periods_per_year`."""
    values = known_returns(returns)
    return _annual(values, values.std(ddof=1) if len(values) > 1 else 0.0, periods_per_year)


def sortino(returns: ArrayLike, periods_per_year: float) -> float:
    """The same with the root mean square of the losses, averaged over all periods, for risk."""
    values = known_returns(returns)
    return _annual(values, math.sqrt((np.minimum(values, 0) ** 2).sum() / max(len(values), 1)), periods_per_year)


def _annual(values: Floats, risk: float, periods_per_year: float) -> float:
    if not periods_per_year > 0:
        raise InputError(f"periods_per_year is {periods_per_year}. Give 252 for days, or 12 for months.")
    if len(values) < 2 or risk <= 1e-12 * np.abs(values).max():
        return math.nan
    return float(values.mean() / risk * math.sqrt(periods_per_year))


def drawdowns(returns: ArrayLike) -> Floats:
    """How far equity is under its peak after each period. Starting capital is the first peak."""
    equity = np.cumprod(np.maximum(1 + known_returns(returns), 0))
    return 1 - equity / np.maximum.accumulate(np.maximum(equity, 1))


def max_drawdown(returns: ArrayLike) -> float:
    """The deepest of `drawdowns`, as a positive share."""
    depths = drawdowns(returns)
    return float(depths.max()) if len(depths) else math.nan


def cvar(returns: ArrayLike, tail: float = 0.05) -> float:
    """The mean loss in the worst `tail` of periods, as a positive number."""
    values = np.sort(known_returns(returns))
    shares = np.clip(tail * len(values) - np.arange(len(values)), 0, 1)
    return float(-(shares @ values) / shares.sum()) if len(values) else math.nan
