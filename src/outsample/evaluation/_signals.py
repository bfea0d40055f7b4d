"""What each characteristic is worth alone, and what no skill would have shown."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

import numpy as np
import polars as pl

from outsample import stats
from outsample._core.arrays import Flags, Floats, Ints, or_zero, ratio, run_edges, spans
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

_FEWEST_FORMATIONS = 12
_NEAREST = 3
_SIGNALS_A_TASK = 8
_STEPS = {"ic": HORIZONS, "book": HORIZONS, "decile": DECILES, "rank_ic": 1, "spread": 1}
_TESTED = [(figure, step + 1) for figure, steps in _STEPS.items() for step in range(steps)]
_SCHEMA = {
    "signal": pl.String,
    "figure": pl.String,
    "step": pl.Int64,
    "value": pl.Float64,
    "premium": pl.Float64,
    "error": pl.Float64,
    "degrees": pl.Int64,
}


class _Figure(NamedTuple):
    """The last columns of `Signals.figures`. A figure that is not tested has only a value."""

    value: float | None = None
    premium: float | None = None
    error: float | None = None
    degrees: int | None = None


_Figures = dict[tuple[str, int], _Figure]
"""One signal's, by name and step."""


@dataclass(frozen=True)
class Signals:
    """Every characteristic taken alone as the forecast, over the periods that may be quoted."""

    first: str
    last: str
    """The first and last month in which outcomes were earned."""
    months: pl.DataFrame
    """The calendar `month` in which each row of `books` ends."""
    figures: pl.DataFrame
    """Each `signal`'s `figure` at each `step` (a horizon, decile, year or factor): its `value`; the `premium`, or
    the part of it that the factors explain; and the `error` and `degrees` of freedom of the rest."""
    nearest: pl.DataFrame
    """Each `signal`'s most alike `other` ones, by `correlation` on the last development fold's training rows."""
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
    schedule = panel.schedule
    names = data.columns
    formations = quotable_formations(panel, data.residuals.loadings, cuts)
    changes = {**changes, "few outcomes": _less_the_largest(panel, data.residuals, formations)}
    periods = signal_periods(panel, data.residuals, [*changes.values(), panel.outcome], formations, data.progress)
    earned_in = panel.formations.periods[formations] + 1
    factors = panel.factors.at(earned_in)
    books = periods.book[:, :, 0]
    examined = examine(
        returns=books,
        factors=factors,
        hedges=periods.loadings * factors[:, None],
        changes={doubt: periods.others[:, :, place] for place, doubt in enumerate(changes)},
        other_factors=panel.factors.others_at(earned_in),
    )
    table = _figure_table(panel, formations, periods, fits)
    ics = table.filter(figure="ic", step=1).select("value", t=(pl.col("value") - pl.col("premium")) / pl.col("error"))

    def dated(series: Iterable[Floats]) -> pl.DataFrame:
        return pl.DataFrame({"date": schedule.date(earned_in), **dict(zip(names, series, strict=True))})

    return Signals(
        first=month_label(schedule.month(earned_in[0])),
        last=month_label(schedule.month(earned_in[-1])),
        months=pl.DataFrame({"month": schedule.month(earned_in)}),
        figures=table,
        nearest=_nearest(fits.correlations, names),
        books=dated(books.T),
        adjusted=dated(test.adjusted for _, test in examined),
        evidence=[
            replace(evidence, ic=float(ic), ic_t=float(t), sharpe=stats.sharpe(book, schedule.periods_per_year))
            for (evidence, _), (ic, t), book in zip(examined, ics.to_numpy(), books.T, strict=True)
        ],
    )


def _less_the_largest(panel: Panel, residuals: Residuals, formations: Ints) -> Floats:
    """The change in each row's residual that takes out the largest outcomes of some formations."""
    quotable = np.isin(np.arange(len(panel.edges) - 1), formations)
    largest = largest_outcomes(panel.outcome, quotable.repeat(np.diff(panel.edges)))
    change = np.zeros(len(panel.outcome), np.float32)
    change[largest] = -residuals.residual[largest]
    return change


def _figure_table(panel: Panel, formations: Ints, periods: SignalPeriods, fits: FitTables) -> pl.DataFrame:
    """`Signals.figures`."""
    names = list(panel.columns)
    earned_in = panel.formations.periods[formations] + 1
    factors = panel.factors.at(earned_in)
    year = panel.schedule.year(earned_in)
    whole = whole_horizons(earned_in, HORIZONS)

    losses = [_Figure()] * len(names)
    if fits.ic_losses:
        tested = earned_in.searchsorted(fits.ic_losses.periods)
        hedges = periods.loadings[tested] * factors[tested, None]
        losses = _beside_no_skill(fits.ic_losses.values, factors[tested], hedges)

    signals = [SignalPeriods(*(values[:, place] for values in vars(periods).values())) for place in range(len(names))]
    batches = [signals[first : first + _SIGNALS_A_TASK] for first in range(0, len(names), _SIGNALS_A_TASK)]
    with serial_blas():
        figures = list(chain.from_iterable(in_threads(lambda batch: _figures(batch, year, factors, whole), batches)))

    rows_by_formation = np.diff(panel.edges)[formations]
    rows = []
    for place, name in enumerate(names):
        coverage = _coverage(panel.known[place, formations], rows_by_formation, year)
        every_figure = coverage | figures[place] | {("loss", 0): losses[place]}
        rows += [(name, *key, *figure) for key, figure in every_figure.items()]
    return pl.DataFrame(rows, _SCHEMA, orient="row").fill_nan(None)


def _coverage(known: Ints, rows: Ints, year: Ints) -> _Figures:
    """The share of rows that have a value, from the counts at each formation."""
    figures = {("coverage", 0): _Figure(known.sum() / rows.sum())}
    for span in spans(run_edges(year)):
        figures["coverage_by_year", year[span.start]] = _Figure(known[span].sum() / rows[span].sum())
    return figures


def _figures(signals: list[SignalPeriods], year: Ints, factors: Floats, whole: Flags) -> list[_Figures]:
    """Several signals at a time, since series that cover the same periods share most of a regression."""
    series, hedges = zip(*(_tested_series(signal, factors, whole) for signal in signals), strict=True)
    results = iter(_beside_no_skill(np.hstack(series), factors, np.hstack(hedges)))
    figures = []
    for signal, values in zip(signals, series, strict=True):
        tested = {key: next(results) for key in _TESTED}
        figures.append(tested | _derived_figures(signal, tested, values[:, 0], year, factors))
    return figures


def _tested_series(signal: SignalPeriods, factors: Floats, whole: Flags) -> tuple[Floats, Floats]:
    """Periods × `_TESTED`, and the hedge returns of each."""
    formed = whole & ~np.isnan(signal.book[:, :1])
    ic = _ic_by_period_earned(signal, formed)
    book = _by_period_earned(np.where(formed, signal.book, np.nan))
    has_names = ~np.isnan(signal.deciles)
    lowest = has_names.argmax(axis=1)
    highest = DECILES - 1 - has_names[:, ::-1].argmax(axis=1)
    spread = np.diff(np.take_along_axis(signal.deciles, np.column_stack([lowest, highest]), 1))
    one_period = np.hstack([signal.deciles, signal.rank_ic[:, None], spread])

    # Periods × horizons × factors: the hedge returns of the book that was formed that long ago.
    hedges = _by_period_earned(np.where(formed[:, :, None], signal.loadings[:, None], np.nan)) * factors[:, None]
    one_period_hedges = hedges[:, :1].repeat(one_period.shape[1], axis=1)
    return np.hstack([ic, book, one_period]), np.hstack([np.nancumsum(hedges, axis=1), hedges, one_period_hedges])


def _derived_figures(signal: SignalPeriods, tested: _Figures, ic: Floats, year: Ints, factors: Floats) -> _Figures:
    """Turnover, break-even cost, loadings and yearly ICs. `ic` is by period."""
    usable = ~np.isnan(signal.book[:, 0])
    if not usable.any():
        return {}
    mean, premium, error = np.array(tested["book", 1][:3], float)
    degrees = tested["book", 1].degrees
    traded = signal.traded[usable].mean()
    break_even, break_even_error = ratio([mean - premium, error], traded * BASIS_POINT)
    figures = {
        ("turnover", 0): _Figure(traded / 4),
        ("break_even_bps", 0): _Figure(break_even, 0.0 if traded else None, break_even_error, degrees),
    }

    unhedged = signal.others[:, -1]
    for factor, slope in enumerate(stats.slopes(unhedged, factors)):
        figures["loading", factor] = _Figure(slope)
    textbook = stats.alpha(unhedged, factors)
    figures["textbook_alpha", 0] = _Figure(textbook.value, 0.0, textbook.error, textbook.degrees)
    figures["hedge_profit", 0] = _Figure((signal.book[:, 0] - unhedged)[usable].mean())

    ic = ic[usable]
    year = year[usable]
    for span in spans(run_edges(year)):
        yearly_error = ic.std() / len(ic[span]) ** 0.5
        figures["ic_by_year", year[span.start]] = _Figure(
            ic[span].mean(), tested["ic", 1].premium, yearly_error, degrees
        )
    return figures


def _ic_by_period_earned(signal: SignalPeriods, formed: Flags) -> Floats:
    """Periods × horizons, whose mean is the mean IC with residuals summed over that horizon.

    Overlapping sums share their periods. Booking each period's part of every sum to that period (Hodrick, 1992)
    leaves a series with no overlap, whose error is right even when the sample holds few whole horizons.
    """
    # Formations × later periods × horizons.
    parts = or_zero(ratio(signal.covariance[:, :, None], signal.deviation[:, None, :]))
    parts *= formed[:, None, :] & np.triu(np.ones((HORIZONS, HORIZONS), bool))
    booked = np.zeros(formed.shape)
    counts = np.zeros(formed.shape)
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


def _beside_no_skill(series: Floats, factors: Floats, hedges: Floats) -> list[_Figure]:
    """For each of periods × series: its mean, the controls' part of that, and the error and degrees of the rest."""
    counts = (~np.isnan(series)).sum(axis=0)
    means = ratio(np.nansum(series, axis=0), np.where(counts >= _FEWEST_FORMATIONS, counts, 0))
    return [
        _Figure(mean, mean - test.value, np.nan if np.isnan(mean) else test.error, test.degrees)
        for mean, test in zip(means, stats.skill_tests(series, factors, hedges), strict=True)
    ]


def _nearest(correlations: Floats, names: list[str]) -> pl.DataFrame:
    likeness = np.abs(correlations) * (1 - np.eye(len(correlations)))
    pairs = [
        (name, names[other], correlations[place, other])
        for place, name in enumerate(names)
        for other in np.argsort(-likeness[place].round(9), kind="stable")[:_NEAREST]
        if likeness[place, other]
    ]
    return pl.DataFrame(pairs, {"signal": pl.String, "other": pl.String, "correlation": pl.Float64}, orient="row")
