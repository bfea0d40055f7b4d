"""Scores of forecasts against unclipped residuals, period by period and over a window."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from outsample import stats
from outsample._core.arrays import Floats, Ints, ratio
from outsample._core.dates import month_label
from outsample.market import FactorReturns

DECILES = [f"decile_{number}" for number in range(1, 11)]
HEDGE = "hedge "


@dataclass(frozen=True)
class Scores:
    """A model's scores over one window, before costs. Returns are for one period. NaN where there is no figure."""

    first: str
    last: str
    """The first and last month in which its outcomes were earned."""
    months: int
    periods: int
    """How many calendar months and periods of the schedule it has."""
    r2: float
    ic: float
    ic_t: float
    rank_ic: float
    rank_ic_t: float
    traded_ic: float
    traded_ic_t: float
    """The IC with the residuals from fill to fill. The others are from close to close."""
    alpha: float
    """The plain book's hedged return that is left in the skill test."""
    alpha_t: float
    degrees: int
    textbook_alpha: float
    """The intercept of the unhedged book's return on the factors."""
    textbook_alpha_t: float
    hedge_profit: float
    """What the hedge itself earned."""
    sharpe: float
    decile_spread: float
    decile_spread_t: float
    decile_spread_next_open: float
    """From fill to fill, where orders are filled after the close."""
    turnover: float
    """The share of the plain book replaced at a formation."""


class ScoredRows(NamedTuple):
    forecast: Floats
    held: Floats
    """The forecast that deciles are formed on."""
    stake: Floats | None
    residual: Floats
    traded_residual: Floats | None
    """None if it is the same."""


def score_formations(rows: ScoredRows, edges: Ints, formations: Ints) -> pl.DataFrame:
    """One row for each of some `formations`, whose rows lie between two `edges`.

    A name with no outcome keeps its place in the order. Forecasts that are all equal have an IC of zero.
    """

    def score(formation: int) -> list[float]:
        span = slice(edges[formation], edges[formation + 1])
        forecast = rows.forecast[span]
        held = rows.held[span]
        residual = rows.residual[span]
        stake = None if rows.stake is None else rows.stake[span]
        known = ~np.isnan(residual)
        deciles = stats.quantile_means(held, residual, weights=stake)
        ic = traded_ic = stats.correlation(forecast[known], residual[known])
        traded_spread = np.nan
        if rows.traded_residual is not None:
            traded = rows.traded_residual[span]
            traded_ic = stats.correlation(forecast[~np.isnan(traded)], traded[~np.isnan(traded)])
            traded_deciles = stats.quantile_means(held, traded, weights=stake)
            traded_spread = traded_deciles[-1] - traded_deciles[0]
        return [
            known.sum(),
            ic,
            traded_ic,
            stats.rank_scores(forecast, residual).rank_ic[0, 0],
            ((residual - forecast)[known] ** 2).sum(),
            float(residual[known] @ residual[known]),
            deciles[-1] - deciles[0] if np.ptp(held) else 0.0,
            traded_spread,
            *deciles,
        ]

    names = ["scored", "ic", "traded_ic", "rank_ic", "error", "squares", "spread", "spread_next_open", *DECILES]
    table = np.array([score(formation) for formation in formations], float).reshape(-1, len(names))
    return pl.DataFrame(table, names, orient="row").with_columns(pl.col("ic", "traded_ic", "rank_ic").fill_nan(0.0))


def hedge_columns(hedges: Floats, factors: FactorReturns) -> list[pl.Series]:
    """A table's columns for periods × factors of hedge returns: a book's loading times the factor's return."""
    return [pl.Series(HEDGE + name, each) for name, each in zip(factors.names, hedges.T, strict=True)]


def hedges_of(periods: pl.DataFrame) -> Floats:
    return periods.select(pl.selectors.starts_with(HEDGE)).to_numpy()


def skill_test_of(periods: pl.DataFrame, factors: FactorReturns, column: str = "book") -> stats.Alpha:
    """The skill test of one column of a table that has the `period` and the `hedge_columns`."""
    return stats.skill_test(periods[column], factors.at(periods["period"].to_numpy()), hedges_of(periods))


def score_window(periods: pl.DataFrame, factors: FactorReturns, periods_per_year: float) -> Scores:
    periods = periods.filter(pl.col("scored") > 0)
    ic, traded_ic, rank_ic, spread = (
        stats.mean_test(periods[name]) for name in ("ic", "traded_ic", "rank_ic", "spread")
    )
    # Loadings have errors, so a residual keeps some factor premium, and the IC counts it as skill.
    alpha = skill_test_of(periods, factors)
    textbook = stats.alpha(periods["unhedged"], factors.at(periods["period"].to_numpy()))

    def mean(name: str) -> float:
        values = periods[name].drop_nans().to_numpy()
        return float(values.mean()) if len(values) else np.nan

    return Scores(
        first=month_label(periods["month"][0]),
        last=month_label(periods["month"][-1]),
        months=periods["month"].n_unique() * max(1, round(12 / periods_per_year)),
        periods=periods.height,
        r2=float(1 - ratio(math.fsum(periods["error"]), math.fsum(periods["squares"]))),
        ic=mean("ic"),
        ic_t=ic.t,
        rank_ic=mean("rank_ic"),
        rank_ic_t=rank_ic.t,
        traded_ic=mean("traded_ic"),
        traded_ic_t=traded_ic.t,
        alpha=alpha.value,
        alpha_t=alpha.t,
        degrees=alpha.degrees,
        textbook_alpha=textbook.value,
        textbook_alpha_t=textbook.t,
        hedge_profit=mean("book") - mean("unhedged"),
        sharpe=stats.sharpe(periods["book"], periods_per_year),
        decile_spread=mean("spread"),
        decile_spread_t=spread.t,
        decile_spread_next_open=mean("spread_next_open"),
        turnover=mean("turnover"),
    )
