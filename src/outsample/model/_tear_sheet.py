"""The usual tear sheet of a signal on raw returns, for dates at any spacing."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from outsample._core.arrays import Floats, Ints, demeaned, or_zero, ratio, run_edges, stable_order
from outsample._core.threads import in_threads
from outsample.stats import alpha, centred_ranks, mean_test, quantile_of, rank_scores


@dataclass(frozen=True)
class TearSheet:
    dates: pl.DataFrame
    """For each `date` and `period`: `rank_ic`; the return of the signal-weighted `book`, 50% long and 50% short, and
    of all names (`market`); and `quantile_1` up, each less the market."""
    periods: pl.DataFrame
    """For each `period`, the summary of those, with errors that allow for overlap."""
    quantiles: pl.DataFrame
    """For each `quantile`: its `rows`, its `lowest`, `mean` and `highest` value, and its `turnover` at each date."""
    autocorrelation: float
    """Of the signal's ranks, from one date to the next."""
    groups: pl.DataFrame
    """For each `group`, over the first period: `rank_ic` and the `spread` of top over bottom quantile, inside it."""


def tear_sheet(
    date: np.ndarray,
    asset: Ints,
    signal: Floats,
    forward: Mapping[int, Floats],
    overlap: Mapping[int, int],
    quantiles: int,
    groups: tuple[list[str], Ints] | None = None,
) -> TearSheet:
    """Rows are in order of `date`, and all have a signal. For each period, `forward` holds their returns, and `overlap`
    how many later dates fall inside it."""
    edges = run_edges(date)
    place = np.repeat(np.arange(len(edges) - 1), np.diff(edges))
    tilt = demeaned(signal, place)
    weight = tilt * ratio(1, np.add.reduceat(np.abs(tilt), edges[:-1]))[place]

    def over(period: int) -> pl.DataFrame:
        scores, earned = rank_scores(signal, forward[period], edges, quantiles), or_zero(forward[period])
        market = ratio(np.add.reduceat(earned, edges[:-1]), scores.counts[0].sum(axis=1))
        columns = {f"quantile_{at + 1}": means - market for at, means in enumerate(scores.means[0].T)}
        book = np.add.reduceat(weight * earned, edges[:-1])
        table = {
            "date": date[edges[:-1]],
            "period": period,
            "rank_ic": scores.rank_ic[0],
            "book": book,
            "market": market,
        }
        return pl.DataFrame(table | columns).drop_nans("market").fill_nan(None)

    by_period = dict(zip(forward, in_threads(over, forward), strict=True))
    summary = [_summary(table, overlap[period]) | {"period": period} for period, table in by_period.items()]
    by_group = _by_group(place, signal, next(iter(forward.values())), quantiles, *groups) if groups else pl.DataFrame()
    return TearSheet(
        pl.concat(by_period.values()),
        pl.DataFrame(summary).fill_nan(None),
        *_persistence(place, edges, asset, signal, quantiles),
        by_group,
    )


def _spread(quantiles: pl.DataFrame) -> pl.Series:
    """The highest quantile that has names, less the lowest."""
    return quantiles.select(pl.coalesce(quantiles.columns[::-1]) - pl.coalesce(quantiles.columns)).to_series()


def _summary(table: pl.DataFrame, overlap: int) -> dict[str, object]:
    ic, quantiles = table["rank_ic"], table.select("^quantile_.*$")
    book, market = table.drop_nulls("book").select("book", "market").to_numpy().T
    tests = {
        "rank_ic": mean_test(ic, overlap),
        "spread": mean_test(_spread(quantiles), overlap),
        "alpha": alpha(book, market[:, None], overlap),
    }
    centred = market - market.sum() / max(len(market), 1)
    return {
        "dates": table.height,
        **{name: each.value for name, each in tests.items()},
        **{f"{name}_t": each.t for name, each in tests.items()},
        "beta": float(ratio(centred @ book, centred @ centred)),
        "rank_ic_deviation": ic.std(),
        "rank_ic_skew": ic.skew(),
        "rank_ic_kurtosis": ic.kurtosis(),
        **quantiles.mean().row(0, named=True),
    }


def _persistence(place: Ints, edges: Ints, asset: Ints, signal: Floats, quantiles: int) -> tuple[pl.DataFrame, float]:
    ranks, order = centred_ranks(signal, edges), stable_order(asset)
    quantile = quantile_of(ranks, np.diff(edges)[place], quantiles)
    follows = (np.diff(asset[order]) == 0) & (np.diff(place[order]) == 1)
    earlier = np.full(len(asset), -1)
    earlier[order[1:][follows]] = order[:-1][follows]
    cell, shape = place * quantiles + quantile, (len(edges) - 1, quantiles)
    stayed, rows = (
        np.bincount(cell, each, shape[0] * shape[1]).reshape(shape)[1:]
        for each in ((earlier >= 0) & (quantile[earlier] == quantile), None)
    )
    turnover = ratio(np.nansum(1 - ratio(stayed, rows), axis=0), (rows > 0).sum(axis=0))
    value = pl.col("value")
    table = (
        pl.DataFrame({"quantile": quantile + 1, "value": signal})
        .group_by("quantile")
        .agg(rows=pl.len(), lowest=value.min(), highest=value.max())
        .sort("quantile")
    )
    alike = rank_scores(ranks, np.where(earlier >= 0, ranks[earlier], np.nan), edges).rank_ic[0]
    # polars sums in an order that changes from run to run.
    filled, sums = table["quantile"] - 1, np.bincount(quantile, signal)
    return table.with_columns(mean=sums[filled] / table["rows"].to_numpy(), turnover=turnover[filled]), mean_test(
        alike
    ).value


def _by_group(
    place: Ints, signal: Floats, earned: Floats, quantiles: int, names: list[str], code: Ints
) -> pl.DataFrame:
    order = stable_order(code)
    edges = run_edges(code[order], place[order])
    scores = rank_scores(signal[order], earned[order], edges, quantiles)
    table = {
        "group": pl.Series(names).gather(code[order][edges[:-1]]),
        "names": np.diff(edges),
        "rank_ic": scores.rank_ic[0],
        "spread": _spread(pl.DataFrame(scores.means[0], orient="row").fill_nan(None)),
    }
    return pl.DataFrame(table).fill_nan(None).drop_nulls("rank_ic").group_by("group", maintain_order=True).mean()
