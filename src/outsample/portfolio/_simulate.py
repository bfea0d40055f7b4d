"""The portfolio loop, for tables of weights and returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from outsample._core.arrays import Floats, Ints, kernel
from outsample._core.errors import InputError, listing
from outsample.portfolio._engine import Grid, Targets, earn


@dataclass(frozen=True)
class Simulation:
    """By date: pandas Series if the returns were a pandas frame, else arrays."""

    returns: Any
    """Net of costs and borrow."""
    gross: Any
    costs: Any
    turnover: Any
    """Everything bought and sold, as a share of equity."""


def simulate_portfolio(weights: Any, returns: Any, cost: Any = 0.0, borrow: Any = 0.0) -> Simulation:
    """What `weights` earn from `returns`, both dates × assets, as arrays or frames.

    Weights are dated when they are traded, at that date's close, and earn from the next date.
    Between trades they drift. A row of NaN means hold; in any other row, NaN means none. pandas
    frames are aligned by their labels, so `weights` may have only some of the dates and assets.

    `cost` is paid on what is traded and `borrow` each period on what is short; each is a number,
    one for each asset, or dates × assets. A missing return earns nothing. The rest is cash at zero.
    """
    labelled = hasattr(returns, "reindex")
    if labelled and hasattr(weights, "reindex"):
        if not (returns.index.is_monotonic_increasing and returns.index.is_unique):
            raise InputError("The dates of the returns must ascend, each once. Sort them.")
        weights = _aligned(weights, returns)
    wanted, earned = _table(weights, "weights"), _table(returns, "returns")
    if wanted.shape != earned.shape:
        raise InputError(f"The weights are {wanted.shape} and the returns {earned.shape}. Give both as dates × assets.")
    if (
        earned.size
        and not -1 <= np.fmin.reduce(earned, None, initial=0) <= np.fmax.reduce(earned, None, initial=0) < np.inf
    ):
        raise InputError("A return is infinite or under −100%. Give decimals, with NaN where there is none.")
    periods, assets = earned.shape
    rates = [
        Grid.of(_rate(rate, name, returns, earned.shape), assets) for name, rate in (("cost", cost), ("borrow", borrow))
    ]
    result = earn(targets_of(wanted), Grid.of(earned, assets), rates[0], rates[1], periods)
    series = result.net, result.gross, result.gross - result.net, result.traded
    if labelled:
        import pandas as pd

        return Simulation(*(pd.Series(values, returns.index) for values in series))
    return Simulation(*series)


def targets_of(weights: Floats) -> Targets:
    """From dates × assets, in which a row of NaN means hold."""
    periods = np.flatnonzero(~np.isnan(weights).all(axis=1))
    rows = np.ascontiguousarray(weights if len(periods) == len(weights) else weights[periods])
    edges, asset, weight = (
        np.zeros(len(periods) + 1, np.int64),
        np.empty(rows.size + 1, np.uint32),
        np.empty(rows.size + 1),
    )
    if (bad := _compress(Grid.of(rows, 0).values, rows.shape[1], edges, asset, weight)) >= 0:
        raise InputError(f"A weight in row {periods[bad]} is infinite. Give finite weights.")
    return Targets(periods, edges, asset[: edges[-1]], weight[: edges[-1]])


@kernel
def _compress(weights: Floats, assets: int, edges: Ints, asset: Ints, weight: Floats) -> int:
    """Keep the weights that are neither zero nor NaN. Returns a row with an infinite one, or −1."""
    count = np.uint64(0)
    for row in range(len(edges) - 1):
        values, infinite = weights[row * assets : (row + 1) * assets], False
        for a in range(len(values)):
            asset[count], weight[count] = a, values[a]
            count += np.uint64(abs(values[a]) > 0)
            infinite |= abs(values[a]) == np.inf
        if infinite:
            return row
        edges[row + 1] = count
    return -1


def _aligned(weights: Any, returns: Any) -> Any:
    if weights.index.equals(returns.index) and weights.columns.equals(returns.columns):
        return weights
    for kind, own, known in (("assets", weights.columns, returns.columns), ("dates", weights.index, returns.index)):
        if len(unknown := own.difference(known)):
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
