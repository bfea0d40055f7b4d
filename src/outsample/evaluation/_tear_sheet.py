"""The usual tear sheet of a signal on raw returns, for dates at any spacing."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from outsample._core.arrays import Floats, Ints, kernel, or_zero, ratio, run_edges, span_of_rows, spans, stable_order
from outsample._core.threads import in_threads
from outsample.stats import alpha, centred_ranks, mean_test, quantile_of, rank_scores

_ROWS_AT_A_TIME = 1 << 16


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


class _Batch(NamedTuple):
    """The scores of a few consecutive dates."""

    periods: Floats
    """Periods × dates × the rank IC, the book, the market and each quantile."""
    quantiles: Floats
    """Dates × quantiles × 5: the rows, those that were there the date before, and the signal's sum, min and max."""
    autocorrelation: Floats


def build_tear_sheet(
    date: np.ndarray,
    edges: Ints,
    asset: Ints,
    signal: Floats,
    forward: Callable[[slice], Sequence[Floats]],
    overlap: Mapping[int, int],
    quantiles: int,
    groups: tuple[list[str], Ints] | None = None,
) -> TearSheet:
    """The rows of each `date` lie between two `edges`, and all have a signal.

    `overlap` says how many later dates fall inside each period, and `forward` gives some dates' returns over each.
    """

    def score(dates: slice) -> _Batch:
        return _score_batch(dates, edges, asset, signal, forward(dates), quantiles)

    # A few dates at a time stay in the processor's cache.
    batches = spans(run_edges(edges[:-1] // _ROWS_AT_A_TIME))
    periods, tallies, autocorrelation = zip(*in_threads(score, batches), strict=True)
    names = ["rank_ic", "book", "market", *(f"quantile_{at + 1}" for at in range(quantiles))]
    tables = [
        pl.DataFrame({"date": date, "period": period, **dict(zip(names, values.T, strict=True))})
        .drop_nans("market")
        .fill_nan(None)
        for period, values in zip(overlap, np.hstack(periods), strict=True)
    ]
    summary = [
        _summary(table, overlap[period]) | {"period": period} for period, table in zip(overlap, tables, strict=True)
    ]
    rows, stayed, total, lowest, highest = np.vstack(tallies).T
    by_quantile = {
        "quantile": np.arange(1, quantiles + 1),
        "rows": rows.sum(axis=1).astype(int),
        "lowest": lowest.min(axis=1),
        "mean": ratio(total.sum(axis=1), rows.sum(axis=1)),
        "highest": highest.max(axis=1),
        "turnover": ratio(np.nansum(1 - ratio(stayed, rows)[:, 1:], axis=1), (rows[:, 1:] > 0).sum(axis=1)),
    }
    by_group = pl.DataFrame()
    if groups:
        first_period = forward(slice(0, len(date)))[0]
        by_group = _by_group(edges, signal, first_period, quantiles, *groups)
    return TearSheet(
        dates=pl.concat(tables),
        periods=pl.DataFrame(summary).fill_nan(None),
        quantiles=pl.DataFrame(by_quantile).filter(pl.col("rows") > 0),
        autocorrelation=mean_test(np.concatenate(autocorrelation)).value,
        groups=by_group,
    )


def _score_batch(
    dates: slice, edges: Ints, asset: Ints, signal: Floats, forward: Sequence[Floats], quantiles: int
) -> _Batch:
    lead = int(dates.start > 0)  # The date before is needed for the turnover.
    bounds = edges[dates.start - lead : dates.stop + 1]
    rows = slice(bounds[0], bounds[-1])
    bounds = bounds - bounds[0]
    ranks = centred_ranks(signal[rows], bounds)
    count = len(bounds) - 1
    tallies = np.full((count, quantiles, 5), [0, 0, 0, np.inf, -np.inf])
    autocorrelation = np.empty(count)
    assets = asset[rows].astype(np.int64, copy=False)
    last_row = np.full(assets.max() + 1, -1)
    _tally(ranks, signal[rows], assets, bounds, last_row, tallies, autocorrelation)

    values = signal[rows][bounds[lead] :]
    ranks = ranks[bounds[lead] :]
    bounds = bounds[lead:] - bounds[lead]
    starts = bounds[:-1]
    sizes = np.diff(bounds)
    weight = values - np.repeat(np.add.reduceat(values, starts) / sizes, sizes)
    gross = np.add.reduceat(np.abs(weight), starts)
    periods = []
    for earned in forward:
        scores = rank_scores(values, earned, bounds, quantiles, ranks)
        market = ratio(np.nansum(scores.means[0] * scores.counts[0], axis=1), scores.counts[0].sum(axis=1))
        book = ratio(np.add.reduceat(weight * or_zero(earned), starts), gross)
        periods.append(np.column_stack([scores.rank_ic[0], book, market, scores.means[0] - market[:, None]]))
    return _Batch(np.array(periods), tallies[lead:], autocorrelation[lead:])


@kernel
def _tally(
    ranks: Floats, signal: Floats, asset: Ints, edges: Ints, last_row: Ints, tallies: Floats, autocorrelation: Floats
) -> None:
    """Fill `tallies` and `autocorrelation`, as `_Batch` describes them. `last_row` tracks each asset's latest row."""
    for date in range(len(edges) - 1):
        start = edges[max(date - 1, 0)]
        first = edges[date]
        groups = tallies.shape[1]
        n = sx = sy = sxx = sxy = syy = 0.0
        for row in range(first, edges[date + 1]):
            quantile = quantile_of(ranks[row], edges[date + 1] - first, groups)
            before = last_row[asset[row]]
            last_row[asset[row]] = row
            tallies[date, quantile, 0] += 1
            tallies[date, quantile, 2] += signal[row]
            tallies[date, quantile, 3] = min(tallies[date, quantile, 3], signal[row])
            tallies[date, quantile, 4] = max(tallies[date, quantile, 4], signal[row])
            if before >= start:  # The asset had a signal on the date before.
                tallies[date, quantile, 1] += quantile_of(ranks[before], first - start, groups) == quantile
                x = np.float64(ranks[row])
                y = np.float64(ranks[before])
                n = n + 1
                sx = sx + x
                sy = sy + y
                sxx = sxx + x * x
                sxy = sxy + x * y
                syy = syy + y * y
        autocorrelation[date] = (n * sxy - sx * sy) / np.sqrt((n * sxx - sx * sx) * (n * syy - sy * sy))


def _spread(quantiles: pl.DataFrame) -> pl.Series:
    """The highest quantile that has names, less the lowest."""
    return quantiles.select(pl.coalesce(quantiles.columns[::-1]) - pl.coalesce(quantiles.columns)).to_series()


def _summary(table: pl.DataFrame, overlap: int) -> dict[str, object]:
    ic = table["rank_ic"]
    quantiles = table.select("^quantile_.*$")
    book, market = table.drop_nulls("book").select("book", "market").to_numpy().T
    tests = {
        "rank_ic": mean_test(ic, overlap),
        "spread": mean_test(_spread(quantiles), overlap),
        "alpha": alpha(book, market[:, None], overlap),
    }
    centred = market - market.sum() / max(len(market), 1)
    return {
        "dates": table.height,
        **{name: test.value for name, test in tests.items()},
        **{f"{name}_t": test.t for name, test in tests.items()},
        "beta": float(ratio(centred @ book, centred @ centred)),
        "rank_ic_deviation": ic.std(),
        "rank_ic_skew": ic.skew(),
        "rank_ic_kurtosis": ic.kurtosis(),
        **quantiles.mean().row(0, named=True),
    }


def _by_group(
    date_edges: Ints, signal: Floats, earned: Floats, quantiles: int, names: list[str], code: Ints
) -> pl.DataFrame:
    date = span_of_rows(date_edges)
    order = stable_order(code)
    edges = run_edges(code[order], date[order])
    scores = rank_scores(signal[order], earned[order], edges, quantiles)
    table = {
        "group": pl.Series(names).gather(code[order][edges[:-1]]),
        "names": np.diff(edges),
        "rank_ic": scores.rank_ic[0],
        "spread": _spread(pl.DataFrame(scores.means[0], orient="row").fill_nan(None)),
    }
    return pl.DataFrame(table).fill_nan(None).drop_nulls("rank_ic").group_by("group", maintain_order=True).mean()
