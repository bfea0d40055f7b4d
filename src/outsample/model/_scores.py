"""Scores of forecasts against unclipped residuals, month by month and over a window."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from outsample import stats
from outsample._core.arrays import Floats, Ints, ratio, run_edges, spans
from outsample._core.calendar import end_dates
from outsample.data import FactorReturns

DECILES = [f"decile_{number}" for number in range(1, 11)]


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
    """The plain book's monthly residual return that the factors do not explain."""
    alpha_t: float
    degrees: int
    sharpe: float
    decile_spread: float
    decile_spread_t: float
    decile_spread_next_open: float
    turnover: float
    """The share of the plain book replaced in a month."""


def plain_weights(forecast: Floats) -> Floats:
    """The demeaned forecast, 100% long and 100% short; nothing if all forecasts are equal."""
    if forecast.min() == forecast.max():
        return np.zeros(len(forecast))
    centred = forecast - forecast.mean()
    weights: Floats = 2 * centred / np.abs(centred).sum()
    return weights


def score_months(month: Ints, forecast: Floats, residual: Floats, overnight: Floats | None) -> pl.DataFrame:
    """One row for each formation `month`, dated at the end of the month that it earned in.

    A name with no outcome keeps its weight and its place in the order, and earns zero. A month
    whose forecasts are all equal has an IC of zero.
    """
    edges, table = run_edges(month), []
    for rows in spans(edges):
        predicted, earned = forecast[rows], residual[rows]
        known = ~np.isnan(earned)
        deciles = stats.quantile_means(predicted, earned)
        later = None if overnight is None else stats.quantile_means(predicted, earned - overnight[rows])
        a, b = predicted[known], earned[known]
        table.append(
            [
                len(a),
                np.nan_to_num(stats.correlation(a, b)),
                np.nan_to_num(stats.correlation(stats.centred_ranks(a), stats.centred_ranks(b))),
                plain_weights(predicted)[known] @ b,
                ((b - a) ** 2).sum(),
                b @ b,
                deciles[-1] - deciles[0] if np.ptp(predicted) else 0.0,
                np.nan if later is None else later[-1] - later[0],
                *deciles,
            ]
        )
    names = ["scored", "ic", "rank_ic", "book", "error", "squares", "spread", "spread_next_open", *DECILES]
    earned_in = month[edges[:-1]] + 1
    frame = pl.DataFrame(np.array(table, float).reshape(-1, len(names)), names, orient="row")
    return frame.with_columns(month=earned_in, date=end_dates(earned_in))


def turnover(month: Ints, asset: Ints, forecast: Floats) -> Floats:
    """For each formation, the share of the plain book that differs from the month before's."""
    held = np.zeros(int(asset.max()) + 1)
    books = [(asset[rows], plain_weights(forecast[rows])) for rows in spans(run_edges(month))]
    shares = [np.nan]
    for (old_names, old), (names, new) in pairwise(books):
        held[old_names] = old
        shares.append((np.abs(new - held[names]).sum() + np.abs(old).sum() - np.abs(held[names]).sum()) / 4)
        held[old_names] = 0.0
    return np.array(shares)


def score_window(months: pl.DataFrame, factors: FactorReturns) -> Scores:
    months = months.filter(pl.col("scored") > 0)
    ic, rank_ic, spread = (stats.mean_test(months[name]) for name in ("ic", "rank_ic", "spread"))
    # Loadings have errors, so a residual keeps some factor premium, and the IC counts it as skill.
    alpha = stats.alpha(months["book"], factors.at(months["month"].to_numpy()))

    def mean(name: str) -> float:
        values = months[name].drop_nans().to_numpy()
        return float(values.mean()) if len(values) else np.nan

    return Scores(
        first=f"{months['date'][0]:%Y-%m}",
        last=f"{months['date'][-1]:%Y-%m}",
        months=months.height,
        r2=float(1 - ratio(months["error"].sum(), months["squares"].sum())),
        ic=mean("ic"),
        ic_t=ic.t,
        rank_ic=mean("rank_ic"),
        rank_ic_t=rank_ic.t,
        alpha=alpha.value,
        alpha_t=alpha.t,
        degrees=alpha.degrees,
        sharpe=stats.sharpe(months["book"], 12),
        decile_spread=mean("spread"),
        decile_spread_t=spread.t,
        decile_spread_next_open=mean("spread_next_open"),
        turnover=mean("turnover"),
    )
