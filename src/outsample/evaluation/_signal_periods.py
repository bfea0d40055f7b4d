"""Every characteristic taken alone as the forecast, formation by formation."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from outsample import stats
from outsample._core.arrays import Floats, Ints, demeaned, first_known, or_zero, ratio, summing_kernel
from outsample._core.progress import Progress
from outsample._core.threads import in_threads, serial_blas
from outsample.features import Panel
from outsample.risk import Residuals

HORIZONS = 12
DECILES = 10
_VALUES_A_TASK = 1 << 23
_FEWEST_NAMES = 3


@dataclass(frozen=True)
class SignalPeriods:
    """Formations × signals, and for some a third axis. NaN where a signal has under three names, or one value."""

    book: Floats
    """× horizons: its plain book's hedged return in each later period, with the names and loadings of the formation."""
    covariance: Floats
    """× horizons: with that period's residual, over the signal's deviation."""
    deviation: Floats
    """× horizons: of the residuals summed up to that period."""
    rank_ic: Floats
    deciles: Floats
    """× deciles: the mean residual, less that of all its names."""
    loadings: Floats
    """× factors: the book's weights times each name's loadings."""
    others: Floats
    """× the caller's other returns: what the book earns on each."""
    traded: Floats
    """Everything that the book buys and sells."""


class _Books(NamedTuple):
    """Each signal's plain book at one formation. All but the weights have one value for each signal."""

    weights: Floats
    """Signals × names."""
    known: Floats
    """How many names have a value."""
    scored: Floats
    """How many of those have a residual too."""
    total: Floats
    squares: Floats
    """The sum, and the sum of squares, of those names' weights."""
    traded: Floats


def signal_periods(
    panel: Panel, residuals: Residuals, others: Sequence[Floats], formations: Ints, progress: Progress
) -> SignalPeriods:
    """For some of the panel's formations, by their places, in order. `others` are more returns for each row."""
    values_so_far = np.diff(panel.edges)[formations].cumsum() * len(panel.columns)
    tasks = np.split(formations, np.flatnonzero(np.diff(values_so_far // _VALUES_A_TASK)) + 1)
    scores: list[SignalPeriods] = []
    with serial_blas():
        for batch in in_threads(lambda task: _score_formations(panel, residuals, others, task), tasks):
            scores += batch
            progress("Taking each signal alone", len(scores), len(formations))
    names = [field.name for field in fields(SignalPeriods)]
    return SignalPeriods(**{name: np.array([getattr(formation, name) for formation in scores]) for name in names})


def _score_formations(
    panel: Panel, residuals: Residuals, others: Sequence[Floats], formations: Ints
) -> list[SignalPeriods]:
    start = max(formations[0] - 1, 0)  # The formation before the first is needed for its turnover.
    place_before = np.full(len(panel.assets), -1)
    weights_before: Floats = np.empty((len(panel.columns), 0))
    scores = []
    for formation, (rows, values) in enumerate(panel.cross_sections(slice(start, formations[-1] + 1)), start):
        assets = panel.asset[rows]
        books = _Books(np.empty(values.shape), *np.empty((5, len(values))))
        unscored = np.flatnonzero(np.isnan(residuals.residual[rows]))
        _form_books(values, unscored, weights_before, place_before[assets], books)
        if formation in formations:
            scores.append(_score_books(panel, residuals, others, rows, values, books))
        place_before.fill(-1)
        place_before[assets] = np.arange(len(assets))
        weights_before = books.weights
    return scores


def _score_books(
    panel: Panel, residuals: Residuals, others: Sequence[Floats], rows: slice, values: Floats, books: _Books
) -> SignalPeriods:
    """One formation, whose signals × names are `values`."""
    later = _later_residuals(panel, residuals, rows)
    by_name = np.column_stack([later, residuals.loadings[rows], *(or_zero(other[rows]) for other in others)])
    returns, loadings, on_others = np.hsplit(books.weights @ by_name, [HORIZONS, by_name.shape[1] - len(others)])

    # A signal's moments are over the names that have it.
    moments = np.hstack([later, later.cumsum(axis=1) ** 2])
    sums = np.tile(moments.sum(axis=0), (len(values), 1))
    with_gaps = np.flatnonzero(books.known < values.shape[1])
    sums[with_gaps] = ~np.isnan(values[with_gaps]) @ moments
    mean, mean_square = np.hsplit(ratio(sums, books.scored[:, None]), 2)

    scatter = books.squares - ratio(books.total**2, books.scored)
    one_if_usable = np.where((books.scored >= _FEWEST_NAMES) & (scatter > 1e-10 * books.squares), 1.0, np.nan)
    ranked = stats.rank_scores(values, residuals.residual[rows], groups=DECILES)
    return SignalPeriods(
        book=returns * one_if_usable[:, None],
        covariance=(returns - books.total[:, None] * mean) / np.sqrt(books.scored * scatter * one_if_usable)[:, None],
        deviation=np.sqrt(np.maximum(mean_square - mean.cumsum(axis=1) ** 2, 0)),
        rank_ic=ranked.rank_ic[:, 0] * one_if_usable,
        deciles=(ranked.means[:, 0] - mean[:, :1]) * one_if_usable[:, None],
        loadings=loadings * one_if_usable[:, None],
        others=on_others * one_if_usable[:, None],
        traded=books.traded * one_if_usable,
    )


def _later_residuals(panel: Panel, residuals: Residuals, rows: slice) -> Floats:
    """Rows × horizons. From its first period without a return, a name earns zero."""
    periods = panel.period[rows.start] + np.arange(1, HORIZONS + 1)
    hedge = panel.factors.risk_free_at(periods) + residuals.loadings[rows] @ panel.factors.at(periods).T
    later = panel.formations.history.onward(panel.returns, panel.formations.cell[rows], HORIZONS) - hedge
    gone = np.isnan(later)
    later[gone] = 0.0
    if panel.sector_neutral and panel.sectors:
        groups = panel.sectors.code[rows, None] * HORIZONS + np.arange(HORIZONS)
        later = np.where(gone, 0.0, demeaned(later.ravel(), groups.ravel()).reshape(later.shape))
    return later


@summing_kernel
def _form_books(values: Floats, unscored: Ints, weights_before: Floats, place_before: Ints, books: _Books) -> None:
    """Fills `books`. `place_before` is each name's column in `weights_before`, or −1 if it is new."""
    for signal in range(len(values)):
        x = values[signal]
        weight = books.weights[signal]
        old_weight = weights_before[signal]
        level = first_known(x)
        total = 0.0
        known = 0.0
        for name in range(len(x)):
            total += x[name] - level if x[name] == x[name] else 0.0
            known += 1.0 if x[name] == x[name] else 0.0
        mean = total / max(known, 1.0)
        gross = 0.0
        for name in range(len(x)):
            weight[name] = x[name] - level - mean if x[name] == x[name] else 0.0
            gross += abs(weight[name])
        scale = 2 / gross if gross > 0 else 0.0
        squares = 0.0
        for name in range(len(x)):
            weight[name] *= scale
            squares += weight[name] * weight[name]

        # As if everything were sold, and then corrected for the names that stay.
        traded = 0.0
        for name in range(len(old_weight)):
            traded += abs(old_weight[name])
        for name in range(len(x)):
            held = old_weight[np.uint64(place_before[name])] if place_before[name] >= 0 else 0.0
            traded += abs(weight[name] - held) - abs(held)

        books.traded[signal] = traded
        books.known[signal] = known
        books.scored[signal] = known
        books.total[signal] = 0.0
        books.squares[signal] = squares
        for name in unscored:
            books.scored[signal] -= x[name] == x[name]
            books.total[signal] -= weight[name]
            books.squares[signal] -= weight[name] * weight[name]
