"""The portfolio loop, for tables of weights and returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from outsample._core.arrays import Floats, kernel
from outsample._core.errors import InputError, listing
from outsample.portfolio._loop import Grid, LoopInputs, Orders, keep_accounts
from outsample.portfolio._weights import Weights


@dataclass(frozen=True)
class Simulation:
    """What `simulate_portfolio` found, by date: pandas Series if the returns were pandas, else arrays.

    Attributes
    ----------
    returns : Series or ndarray
        Net of costs and borrow.
    gross : Series or ndarray
        Before them.
    costs : Series or ndarray
        The difference.
    turnover : Series or ndarray
        Everything bought and sold, as a share of equity.
    """

    returns: Any
    gross: Any
    costs: Any
    turnover: Any


def simulate_portfolio(weights: Any, returns: Any, cost: Any = 0.0, borrow: Any = 0.0) -> Simulation:
    """What weights earn, by the loop that runs and backtests use.

    Weights are dated when they are traded, at that date's close, and earn from the next date.
    Between trades they drift. The rest is cash, which earns nothing.

    Parameters
    ----------
    weights : array, frame or Series
        Dates × assets, or a Series indexed by date and asset. A row of NaN means hold; in any other
        row, NaN means none. pandas objects are aligned by their labels, so they may have only some
        of the dates and assets.
    returns : array, frame or Series
        Dates × assets, in decimals. A missing return earns nothing.
    cost : float, array, Series or frame
        Paid on what is traded: one number, one for each asset, or dates × assets.
    borrow : float, array, Series or frame
        Paid in each period on what is short, in the same shapes.

    Returns
    -------
    Simulation

    Examples
    --------
    >>> from outsample import simulate_portfolio
    >>> nan = float("nan")
    >>> simulate_portfolio([[1.0], [nan]], [[0.0], [0.1]], cost=0.001).returns.round(3).tolist()
    [-0.001, 0.1]
    """
    weights = _wide(weights)
    returns = _wide(returns)
    labelled = hasattr(returns, "reindex")
    if labelled and hasattr(weights, "reindex"):
        if not (returns.index.is_monotonic_increasing and returns.index.is_unique):
            raise InputError("The dates of the returns must ascend, each once. Sort them.")
        weights = _aligned(weights, returns)
    wanted = _table(weights, "weights")
    earned = _table(returns, "returns")
    if wanted.shape != earned.shape:
        raise InputError(f"The weights are {wanted.shape} and the returns {earned.shape}. Give both as dates × assets.")
    periods, assets = earned.shape
    grid = Grid.of(earned, assets)
    if _has_impossible_return(grid.values):
        raise InputError("A return is infinite or under −100%. Give decimals, with NaN where there is none.")
    targets = Weights.from_table(wanted)
    inputs = LoopInputs(
        returns=grid,
        overnight=np.empty(0, np.float32),
        member=np.empty(0, bool),
        cost=Grid.of(_rate(cost, "cost", returns, earned.shape), assets),
        borrow=Grid.of(_rate(borrow, "borrow", returns, earned.shape), assets),
        rate_rows=np.arange(periods),
        fills_at_start=False,
        longest_halt=0,
    )
    accounts = keep_accounts(Orders(targets.periods, targets.edges, targets.asset, targets.weight), inputs)
    net = np.maximum(1 + accounts.gross - accounts.borrow, 0) * np.maximum(1 - accounts.cost, 0) - 1
    series = net, accounts.gross, accounts.gross - net, accounts.traded
    if labelled:
        import pandas as pd

        return Simulation(*(pd.Series(values, returns.index) for values in series))
    return Simulation(*series)


@kernel
def _has_impossible_return(returns: Floats) -> bool:
    impossible = False
    for at in range(len(returns)):
        impossible |= (returns[at] < -1) | (returns[at] == np.inf)
    return impossible


def _wide(table: Any) -> Any:
    """A Series indexed by date and asset, in either order, as dates × assets."""
    if getattr(table, "ndim", 0) != 1 or getattr(getattr(table, "index", None), "nlevels", 0) != 2:
        return table
    dates_last = table.index.levels[1].dtype.kind == "M" or table.index.names[1] == "date"
    return table.unstack(0 if dates_last else 1)


def _aligned(weights: Any, returns: Any) -> Any:
    if weights.index.equals(returns.index) and weights.columns.equals(returns.columns):
        return weights
    unknown_labels = {
        "assets": weights.columns.difference(returns.columns),
        "dates": weights.index.difference(returns.index),
    }
    for kind, unknown in unknown_labels.items():
        if len(unknown):
            raise InputError(
                f"The weights name {kind} that the returns lack: {listing(unknown)}. Remove them, or add their returns."
            )
    return weights.reindex(index=returns.index, columns=returns.columns)


def _table(values: Any, name: str) -> Floats:
    if hasattr(values, "schema"):  # A polars frame keeps its dates in a column.
        values = values.drop(column for column, kind in values.schema.items() if kind.is_temporal())
    try:
        table = np.asarray(values, float)
    except (TypeError, ValueError):
        raise InputError(f"The {name} must be numbers only.") from None
    if table.ndim != 2:
        raise InputError(f"The {name} have shape {table.shape}. Give dates × assets.")
    return table


def _rate(rate: Any, name: str, returns: Any, shape: tuple[int, ...]) -> Floats:
    if hasattr(rate, "reindex") and hasattr(returns, "reindex"):
        rate = rate.reindex(returns.columns) if rate.ndim == 1 else rate.reindex_like(returns)
    values = np.asarray(rate, float)
    if values.shape not in ((), shape[1:], shape) or not (np.isfinite(values) & (values >= 0)).all():
        raise InputError(
            f"The {name} must not be negative or missing, and be one number, one for each asset, or dates × assets."
        )
    return values
