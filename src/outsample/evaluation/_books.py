"""What the plain book, the deciles and the Kelly book earn after costs."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from outsample import stats
from outsample._core.arrays import Floats, or_zero, ratio
from outsample.evaluation._scores import hedge_columns, skill_test_of
from outsample.market import FactorReturns
from outsample.models import Forecasts
from outsample.portfolio import BASIS_POINT, Book, Grid, Sizes, Targets, TradeCosts, earn, within_limits

_CAPITAL_STEPS = (0.1, 1, 10, 100, 1000)


@dataclass(frozen=True)
class BookScores:
    """One book over one window, after costs. Means are for a month, ratios for a year."""

    book: str
    hedged: bool
    gross_mean: float
    mean: float
    alpha: float
    """What is left of the net mean in the skill test; if unhedged, after a regression on the factors."""
    alpha_t: float
    sharpe: float
    sortino: float
    max_drawdown: float
    cvar: float
    """With the cost of liquidating the average book added."""
    traded: float
    """Everything bought and sold in a month, as a share of capital."""
    cost_bps: float
    break_even_bps: float
    """The one-way cost at which the book would earn nothing."""


class BookMarket:
    """The forecasts' outcomes and costs, laid out for the portfolio loop."""

    def __init__(self, forecasts: Forecasts, costs: TradeCosts) -> None:
        self._forecasts, self._period = forecasts, forecasts.month - forecasts.month[0]
        first = np.full(len(forecasts.panel.assets), self._period[-1], self._period.dtype)
        last = np.zeros_like(first)
        np.minimum.at(first, forecasts.asset, self._period)
        np.maximum.at(last, forecasts.asset, self._period)
        lengths = np.maximum(last - first + 2, 0)
        offsets = lengths.cumsum(dtype=np.int64) - lengths - first
        cell = offsets[forecasts.asset] + self._period
        self._outcome, self._trading = forecasts.panel.outcome[forecasts.rows], costs.half_spread + costs.cautious_delay
        returns, trading, borrow = np.full(lengths.sum(), np.nan), *np.zeros((2, lengths.sum()))
        returns[cell + 1], borrow[cell + 1] = self._outcome, costs.borrow
        trading[cell + 1] = self._trading  # A name that leaves the universe is sold at its last cost.
        trading[cell] = self._trading
        self._benchmark_loadings = np.column_stack(
            [forecasts.weights.benchmark(each) for each in forecasts.loadings_by_factor()]
        )
        self._grids = [Grid.ragged(values, offsets) for values in (returns, trading, borrow)]

    def months(self, weights: Floats) -> pl.DataFrame:
        """A row for each month of `Forecasts.months`. It bears the cost of the trades that formed it."""
        forecasts, periods = self._forecasts, int(self._period[-1]) + 2
        held = np.flatnonzero(weights)
        period, weight = self._period[held], weights[held]
        targets = Targets(
            np.arange(periods - 1), np.searchsorted(period, np.arange(periods)), forecasts.asset[held], weight
        )
        earned = earn(targets, self._grids[0], self._grids[1], self._grids[2], periods)
        formed = self._period[forecasts.month_edges[:-1]]

        def by_month(amounts: Floats) -> Floats:
            return np.bincount(period, amounts, periods)[formed].astype(float)

        hedge = by_month(weight * or_zero(self._outcome[held] - forecasts.residual[held]))
        hedge += by_month(weight) * forecasts.months["benchmark"].to_numpy()
        gross, kept = earned.gross[formed + 1], 1 - earned.cost[formed]
        columns = {
            "ret": kept * (1 + gross - hedge - earned.borrow[formed + 1]) - 1,
            "ret_unhedged": kept * (1 + gross - earned.borrow[formed + 1]) - 1,
            "gross": gross - hedge,
            "gross_unhedged": gross,
            "traded": earned.traded[formed],
            "liquidation": by_month(np.abs(weight) * self._trading[held]),
            "long": by_month(np.maximum(weight, 0)),
            "short": by_month(np.maximum(-weight, 0)),
            "names": by_month(np.ones(len(held))),
        }
        loadings, universe = forecasts.loadings[forecasts.rows[held]], self._benchmark_loadings
        exposures = (
            np.column_stack([by_month(weight * each) for each in loadings.T]) - by_month(weight)[:, None] * universe
        )
        hedges = hedge_columns(exposures * forecasts.factor_returns, forecasts.factors)
        return forecasts.months.select("date", "month", "role", *hedges, **columns)


def book_returns(market: BookMarket, forecasts: Forecasts, sizes: Sizes) -> pl.DataFrame:
    """Monthly rows for the `book`s "plain", "kelly" and "deciles" (the top less the bottom)."""
    rules = forecasts.weights
    weights = {"plain": rules.plain, "kelly": sizes.weight, "deciles": rules.deciles(forecasts.month_edges)}
    return pl.concat(market.months(each).with_columns(book=pl.lit(name)) for name, each in weights.items())


def score_books(returns: pl.DataFrame, factors: FactorReturns, role: str, settings: Book) -> list[BookScores]:
    scores = []
    for (book,), months in returns.filter(role=role).group_by("book", maintain_order=True):
        traded = months["traded"].to_numpy().mean()
        for suffix in ("", "_unhedged"):
            net, gross = months["ret" + suffix].to_numpy(), months["gross" + suffix].to_numpy().mean()
            alpha = (
                stats.alpha(net, factors.at(months["month"].to_numpy()))
                if suffix
                else skill_test_of(months, factors, "ret")
            )
            figures = (
                *(
                    gross,
                    net.mean(),
                    alpha.value,
                    alpha.t,
                    stats.sharpe(net, 12),
                    stats.sortino(net, 12),
                    stats.max_drawdown(net),
                ),
                stats.cvar(net, settings.cvar_tail) + months["liquidation"].to_numpy().mean(),
                *(traded, ratio(gross - net.mean(), traded) / BASIS_POINT, ratio(gross, traded) / BASIS_POINT),
            )
            scores.append(BookScores(str(book), not suffix, *map(float, figures)))
    return scores


def capacity_table(market: BookMarket, forecasts: Forecasts, sizes: Sizes, settings: Book) -> pl.DataFrame:
    """The Kelly book's development months at other amounts of `capital`."""
    rows = []
    for capital in (settings.capital * step for step in _CAPITAL_STEPS):
        months = market.months(within_limits(forecasts, sizes.before_capacity, sizes.vetoed, capital, settings))
        means = months.filter(role="development").select(
            mean=pl.col("ret").mean(), gross_exposure=(pl.col("long") + pl.col("short")).mean()
        )
        rows.append(means.with_columns(capital=pl.lit(float(capital))))
    return pl.concat(rows)
