"""Scores of forecasts against unclipped residuals, month by month and over a window."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from outsample import stats
from outsample._core.arrays import Floats, Ints, ratio, run_edges, spans
from outsample._core.dates import end_dates
from outsample.market import FactorReturns
from outsample.portfolio import Weights

DECILES = [f"decile_{number}" for number in range(1, 11)]
HEDGE = "hedge "


@dataclass(frozen=True)
class Scores:
    """Over one window, before costs. NaN where the window cannot give a figure."""

    first: str
    last: str
    """The first and last month in which its outcomes were earned."""
    months: int
    r2: float
    ic: float
    ic_t: float
    rank_ic: float
    rank_ic_t: float
    alpha: float
    """The plain book's monthly hedged return that is left in the skill test."""
    alpha_t: float
    degrees: int
    textbook_alpha: float
    """The intercept of the unhedged book's return on the factors."""
    textbook_alpha_t: float
    hedge_profit: float
    """What the hedge itself earned in a month."""
    sharpe: float
    decile_spread: float
    decile_spread_t: float
    decile_spread_next_open: float
    turnover: float
    """The share of the plain book replaced in a month."""


def score_months(
    month: Ints, forecast: Floats, weights: Weights, residual: Floats, outcome: Floats, overnight: Floats | None
) -> pl.DataFrame:
    """One row for each formation `month`, dated at the end of the month that it earned in.

    A name with no outcome keeps its weight and its place in the order, and earns zero. A month
    whose forecasts are all equal has an IC of zero.
    """
    edges, table = run_edges(month), []
    for rows in spans(edges):
        predicted, earned, held, stake = forecast[rows], residual[rows], weights.score[rows], weights.stake[rows]
        known = ~np.isnan(earned)
        deciles = stats.quantile_means(held, earned, weights=stake)
        later = None if overnight is None else stats.quantile_means(held, earned - overnight[rows], weights=stake)
        a, b = predicted[known], earned[known]
        table.append(
            [
                len(a),
                np.nan_to_num(stats.correlation(a, b)),
                ((b - a) ** 2).sum(),
                b @ b,
                deciles[-1] - deciles[0] if np.ptp(held) else 0.0,
                np.nan if later is None else later[-1] - later[0],
                *deciles,
            ]
        )
    names = ["scored", "ic", "error", "squares", "spread", "spread_next_open", *DECILES]
    earned_in = month[edges[:-1]] + 1
    frame = pl.DataFrame(np.array(table, float).reshape(-1, len(names)), names, orient="row")
    return frame.with_columns(
        rank_ic=np.nan_to_num(stats.rank_scores(forecast, residual, edges).rank_ic[0]),
        book=np.add.reduceat(weights.profit(residual), edges[:-1]),
        unhedged=np.add.reduceat(np.where(np.isnan(residual), 0, weights.plain * outcome), edges[:-1]),
        benchmark=weights.benchmark(residual)[weights.groups[edges[:-1]]],
        month=earned_in,
        date=end_dates(earned_in),
    )


def hedge_columns(hedges: Floats, factors: FactorReturns) -> list[pl.Series]:
    """A table's columns for months × factors of hedge returns: a book's loading times the factor's return."""
    return [pl.Series(HEDGE + name, each) for name, each in zip(factors.names, hedges.T, strict=True)]


def hedges_of(months: pl.DataFrame) -> Floats:
    return months.select(pl.selectors.starts_with(HEDGE)).to_numpy()


def skill_test_of(months: pl.DataFrame, factors: FactorReturns, column: str = "book") -> stats.Alpha:
    """The skill test of one column of a table that has the `month` and the `hedge_columns`."""
    return stats.skill_test(months[column], factors.at(months["month"].to_numpy()), hedges_of(months))


def score_window(months: pl.DataFrame, factors: FactorReturns) -> Scores:
    months = months.filter(pl.col("scored") > 0)
    ic, rank_ic, spread = (stats.mean_test(months[name]) for name in ("ic", "rank_ic", "spread"))
    # Loadings have errors, so a residual keeps some factor premium, and the IC counts it as skill.
    alpha = skill_test_of(months, factors)
    textbook = stats.alpha(months["unhedged"], factors.at(months["month"].to_numpy()))

    def mean(name: str) -> float:
        values = months[name].drop_nans().to_numpy()
        return float(values.mean()) if len(values) else np.nan

    return Scores(
        first=f"{months['date'][0]:%Y-%m}",
        last=f"{months['date'][-1]:%Y-%m}",
        months=months.height,
        r2=float(1 - ratio(math.fsum(months["error"]), math.fsum(months["squares"]))),
        ic=mean("ic"),
        ic_t=ic.t,
        rank_ic=mean("rank_ic"),
        rank_ic_t=rank_ic.t,
        alpha=alpha.value,
        alpha_t=alpha.t,
        degrees=alpha.degrees,
        textbook_alpha=textbook.value,
        textbook_alpha_t=textbook.t,
        hedge_profit=mean("book") - mean("unhedged"),
        sharpe=stats.sharpe(months["book"], 12),
        decile_spread=mean("spread"),
        decile_spread_t=spread.t,
        decile_spread_next_open=mean("spread_next_open"),
        turnover=mean("turnover"),
    )
