"""What each characteristic is worth alone, and what no skill would have shown."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import polars as pl

from outsample import stats
from outsample._core.arrays import Flags, Floats, Ints, or_zero, ratio, run_edges
from outsample._core.dates import month_label
from outsample._core.threads import in_threads, serial_blas
from outsample.evaluation._evidence import Evidence, examine
from outsample.evaluation._signal_periods import DECILES, HORIZONS, SignalPeriods, signal_periods
from outsample.evaluation._stresses import largest_outcomes
from outsample.features import Panel
from outsample.models import FitTables, FoldData
from outsample.portfolio import BASIS_POINT
from outsample.risk import Residuals
from outsample.schedule import Cuts

_FEWEST_FORMATIONS, _NEAREST = 12, 3
_SIGNALS_A_TASK = 8
_STEPS = {"ic": HORIZONS, "book": HORIZONS, "decile": DECILES, "rank_ic": 1, "spread": 1}
_TESTED = [(figure, step + 1) for figure, steps in _STEPS.items() for step in range(steps)]
_Figure = tuple[object, ...]
_FIGURES = {
    "figure": pl.String,
    "step": pl.Int64,
    "value": pl.Float64,
    "premium": pl.Float64,
    "error": pl.Float64,
    "degrees": pl.Int64,
}


@dataclass(frozen=True)
class Signals:
    first: str
    last: str
    """The first and last month in which outcomes were earned."""
    months: pl.DataFrame
    """The calendar `month` in which each row of `books` ends."""
    figures: pl.DataFrame
    """Each `signal`'s `figure` at each `step` (a horizon, decile, year or factor): its `value`; the `premium`, or
    the part of it that the factors explain; and the `error` and `degrees` of freedom of the rest."""
    nearest: pl.DataFrame
    """Each `signal`'s most alike `other` ones, by `correlation` on the last development cut's training rows."""
    books: pl.DataFrame
    """The `date`, and each signal's plain book under its name."""
    adjusted: pl.DataFrame
    """The same, less what the skill test's controls explain."""
    evidence: list[Evidence]
    """On each of those books."""

    @property
    def names(self) -> list[str]:
        return self.books.columns[1:]


def quotable_formations(panel: Panel, loadings: Floats, cuts: Cuts) -> Ints:
    """The places of the formations whose outcomes may be quoted. One signal needs no training, so no warm-up."""
    year = panel.schedule.year(panel.formations.periods + 1)
    hedged = np.logical_and.reduceat(~np.isnan(loadings[:, 0]), panel.edges[:-1])
    return np.flatnonzero(hedged & (year >= (cuts.first_test or 0)) & ~np.isin(year, cuts.gap_years))


def whole_horizons(earned: Ints, horizons: int) -> Flags:
    """Formations × horizons: whether that many periods from each of `earned` are all among them."""
    return np.logical_and.accumulate(np.isin(earned[:, None] + np.arange(horizons), earned), axis=1)


def assess_signals(data: FoldData, fits: FitTables, changes: Mapping[str, Floats], cuts: Cuts) -> Signals:
    """On a panel that ends before the holdout, from fill to fill. `changes` are its `stressed_changes`."""
    panel = data.panel
    residuals = data.residuals
    schedule = panel.schedule
    names = data.columns
    formations = quotable_formations(panel, residuals.loadings, cuts)
    changes = {**changes, "few outcomes": _less_the_largest(panel, residuals, formations)}
    found = signal_periods(panel, residuals, [*changes.values(), panel.outcome], formations, data.progress)
    earned = panel.formations.periods[formations] + 1
    factors, rows = panel.factors.at(earned), np.diff(panel.edges)[formations]
    examined = examine(
        found.book[:, :, 0],
        factors,
        found.loadings * factors[:, None],
        {name: found.others[:, :, at] for at, name in enumerate(changes)},
        panel.factors.others_at(earned),
    )
    whole = whole_horizons(earned, HORIZONS)
    year = schedule.year(earned)
    years = run_edges(year)[:-1]
    loss: Sequence[_Figure] = [(None, None, None, None)] * len(names)
    if fits.ic_losses:
        tested = earned.searchsorted(fits.ic_losses.periods)
        loss = _beside_no_skill(fits.ic_losses.values, factors[tested], found.loadings[tested] * factors[tested, None])

    figures: list[_Figure] = []
    alone = [SignalPeriods(*(values[:, at] for values in vars(found).values())) for at in range(len(names))]
    batches = [alone[first : first + _SIGNALS_A_TASK] for first in range(0, len(names), _SIGNALS_A_TASK)]
    with serial_blas():
        by_signal = list(chain.from_iterable(in_threads(lambda some: _figures(some, year, factors, whole), batches)))
    for at, name in enumerate(names):
        known = panel.known[at, formations]
        by_year = np.add.reduceat(known, years) / np.add.reduceat(rows, years)
        plain = [
            ("coverage", 0, known.sum() / rows.sum()),
            *zip(["coverage_by_year"] * len(years), year[years], by_year, strict=True),
        ]
        figures += [(name, *each, None, None, None) for each in plain]
        figures += [(name, *each) for each in by_signal[at]]
        figures.append((name, "loss", 0, *loss[at]))
    table = pl.DataFrame(figures, {"signal": pl.String} | _FIGURES, orient="row").fill_nan(None)
    ics = table.filter(figure="ic", step=1).select("value", t=(pl.col("value") - pl.col("premium")) / pl.col("error"))

    def dated(series: Iterable[Floats]) -> pl.DataFrame:
        return pl.DataFrame({"date": schedule.date(earned), **dict(zip(names, series, strict=True))})

    return Signals(
        first=month_label(schedule.month(earned[0])),
        last=month_label(schedule.month(earned[-1])),
        months=pl.DataFrame({"month": schedule.month(earned)}),
        figures=table,
        nearest=_nearest(fits.correlations, names),
        books=dated(found.book[:, :, 0].T),
        adjusted=dated(test.adjusted for _, test in examined),
        evidence=[
            replace(evidence, ic=float(ic), ic_t=float(t), sharpe=stats.sharpe(book, schedule.periods_per_year))
            for (evidence, _), (ic, t), book in zip(examined, ics.to_numpy(), found.book[:, :, 0].T, strict=True)
        ],
    )


def _less_the_largest(panel: Panel, residuals: Residuals, formations: Ints) -> Floats:
    quotable = np.isin(np.arange(len(panel.edges) - 1), formations)
    largest = largest_outcomes(panel.outcome, quotable.repeat(np.diff(panel.edges)))
    change = np.zeros(len(panel.outcome), np.float32)
    change[largest] = -residuals.residual[largest]
    return change


def _figures(signals: list[SignalPeriods], year: Ints, factors: Floats, whole: Flags) -> list[list[_Figure]]:
    """Several signals at a time, since series that cover the same periods share most of a regression."""
    series, hedges = zip(*(_tested_series(own, factors, whole) for own in signals), strict=True)
    results = iter(_beside_no_skill(np.hstack(series), factors, np.hstack(hedges)))
    figures = []
    for own, values in zip(signals, series, strict=True):
        tested = {key: next(results) for key in _TESTED}
        rows = [(*key, *figure) for key, figure in tested.items()]
        figures.append([*rows, *_described(own, tested, values[:, 0], year, factors)])
    return figures


def _tested_series(own: SignalPeriods, factors: Floats, whole: Flags) -> tuple[Floats, Floats]:
    """Periods × `_TESTED`, and the hedge returns of each."""
    formed = whole & ~np.isnan(own.book[:, :1])
    ic = _ic_by_period_earned(own, formed)
    book = _by_period_earned(np.where(formed, own.book, np.nan))
    # Periods × horizons × factors: the hedge returns of the book that was formed that long ago.
    hedges = _by_period_earned(np.where(formed[:, :, None], own.loadings[:, None], np.nan)) * factors[:, None]
    filled = ~np.isnan(own.deciles)
    ends = np.column_stack([filled.argmax(axis=1), DECILES - 1 - filled[:, ::-1].argmax(axis=1)])
    spread = np.diff(np.take_along_axis(own.deciles, ends, 1))
    series = np.hstack([ic, book, own.deciles, own.rank_ic[:, None], spread])
    return series, np.hstack([np.nancumsum(hedges, axis=1), hedges, hedges[:, :1].repeat(DECILES + 2, axis=1)])


def _described(
    own: SignalPeriods,
    tested: Mapping[tuple[str, int], tuple[float, float, float, int]],
    ic: Floats,
    year: Ints,
    factors: Floats,
) -> Iterator[_Figure]:
    periods = ~np.isnan(own.book[:, 0])
    if not periods.any():
        return
    (value, premium, error, degrees), traded = tested["book", 1], own.traded[periods].mean()
    yield "turnover", 0, traded / 4, None, None, None
    yield "break_even_bps", 0, *ratio([value - premium, 0, error], traded * BASIS_POINT), degrees
    unhedged = own.others[:, -1]
    yield from (("loading", at, each, None, None, None) for at, each in enumerate(stats.slopes(unhedged, factors)))
    textbook = stats.alpha(unhedged, factors)
    yield "textbook_alpha", 0, textbook.value, 0.0, textbook.error, textbook.degrees
    yield "hedge_profit", 0, (own.book[:, 0] - unhedged)[periods].mean(), None, None, None
    by_period = ic[periods]
    year = year[periods]
    edges = run_edges(year)
    for start, total, count in zip(edges, np.add.reduceat(by_period, edges[:-1]), np.diff(edges), strict=False):
        yield "ic_by_year", year[start], total / count, tested["ic", 1][1], by_period.std() / count**0.5, degrees


def _ic_by_period_earned(own: SignalPeriods, formed: Flags) -> Floats:
    """Periods × horizons, whose mean is the mean IC with residuals summed over that horizon.

    Overlapping sums share their periods. Booking each period's part of every sum to that period (Hodrick,
    1992) leaves a
    series with no overlap, whose error is right even when the sample holds few whole horizons.
    """
    parts = or_zero(ratio(own.covariance[:, :, None], own.deviation[:, None, :]))
    parts *= formed[:, None, :] & np.triu(np.ones((HORIZONS, HORIZONS), bool))
    booked, counts = np.zeros((2, *formed.shape))
    for later in range(min(HORIZONS, len(formed))):
        booked[later:] += parts[: len(formed) - later, later]
        counts[later:, later:] += formed[: len(formed) - later, later:]
    enough = np.where(formed.sum(axis=0) >= _FEWEST_FORMATIONS, formed.sum(axis=0), 0)
    return np.where(counts > 0, booked * ratio((counts > 0).sum(axis=0), enough), np.nan)


def _by_period_earned(values: Floats) -> Floats:
    """From formations × horizons to the periods in which they were earned."""
    booked = np.full(values.shape, np.nan)
    for later in range(min(HORIZONS, len(values))):
        booked[later:, later] = values[: len(values) - later, later]
    return booked


def _beside_no_skill(series: Floats, factors: Floats, hedges: Floats) -> list[tuple[float, float, float, int]]:
    """For each of periods × series: its mean, the controls' part of that, and the error and degrees of the rest."""
    counts = (~np.isnan(series)).sum(axis=0)
    means = ratio(np.nansum(series, axis=0), np.where(counts >= _FEWEST_FORMATIONS, counts, 0))
    found = stats.skill_tests(series, factors, hedges)
    return [
        (mean, mean - each.value, each.error + 0 * mean, each.degrees) for mean, each in zip(means, found, strict=True)
    ]


def _nearest(gram: Floats, names: list[str]) -> pl.DataFrame:
    likeness = np.abs(gram) * (1 - np.eye(len(gram)))
    pairs = [
        (name, names[other], gram[at, other])
        for at, name in enumerate(names)
        for other in np.argsort(-likeness[at].round(9), kind="stable")[:_NEAREST]
        if likeness[at, other]
    ]
    return pl.DataFrame(pairs, {"signal": pl.String, "other": pl.String, "correlation": pl.Float64}, orient="row")
