"""Every characteristic taken alone as the forecast, formation by formation."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from outsample import stats
from outsample._core.arrays import Floats, Ints, demeaned, or_zero, ratio, summing_kernel
from outsample._core.progress import Progress
from outsample._core.threads import in_threads, serial_blas
from outsample.features import Panel
from outsample.risk import Residuals

HORIZONS = 12
DECILES = 10
_TASK_CELLS = 1 << 23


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


def signal_periods(
    panel: Panel, residuals: Residuals, others: Sequence[Floats], formations: Ints, progress: Progress
) -> SignalPeriods:
    """For some of the panel's formations, by their places, in order. `others` are more returns for each row."""
    cells = np.diff(panel.edges)[formations].cumsum() * len(panel.columns)
    tasks = np.split(formations, np.flatnonzero(np.diff(cells // _TASK_CELLS)) + 1)
    found: list[SignalPeriods] = []
    with serial_blas():
        for some in in_threads(lambda task: _some_formations(panel, residuals, others, task), tasks):
            found += some
            progress("Taking each signal alone", len(found), len(formations))
    return SignalPeriods(
        *(np.array([getattr(formation, each.name) for formation in found]) for each in fields(SignalPeriods))
    )


def _some_formations(
    panel: Panel, residuals: Residuals, others: Sequence[Floats], formations: Ints
) -> list[SignalPeriods]:
    # The formation before the first is needed for its turnover.
    start = max(formations[0] - 1, 0)
    first, edges = panel.edges[start], panel.edges
    columns = [column[first : edges[formations[-1] + 1]] for column in panel.columns.values()]
    place, before, found = np.full(len(panel.assets), -1), np.empty((len(columns), 0)), []
    for at in range(start, formations[-1] + 1):
        rows = slice(edges[at], edges[at + 1])
        values = np.concatenate([column[rows.start - first : rows.stop - first] for column in columns], dtype=float)
        values = values.reshape(len(columns), -1)
        weights, sums = np.empty(values.shape), np.empty((5, len(columns)))
        unscored = np.flatnonzero(np.isnan(residuals.residual[rows]))
        _weigh(values, unscored, before, place[panel.asset[rows]], weights, sums)
        if at in formations:
            found.append(_one_formation(panel, residuals, others, rows, values, weights, sums))
        place.fill(-1)
        place[panel.asset[rows]], before = np.arange(weights.shape[1]), weights
    return found


def _one_formation(
    panel: Panel,
    residuals: Residuals,
    others: Sequence[Floats],
    rows: slice,
    values: Floats,
    weights: Floats,
    sums: Floats,
) -> SignalPeriods:
    scored, total, squares, known, traded = sums
    later = _later_residuals(panel, residuals, rows)
    each_row = np.column_stack([later, residuals.loadings[rows], *(or_zero(each[rows]) for each in others)])
    book, loadings, on_others = np.hsplit(weights @ each_row, [HORIZONS, each_row.shape[1] - len(others)])
    moments = np.hstack([later, later.cumsum(axis=1) ** 2])
    means = np.tile(moments.sum(axis=0), (len(values), 1))
    if len(gappy := np.flatnonzero(known < values.shape[1])):
        means[gappy] = ~np.isnan(values[gappy]) @ moments
    mean, square = np.hsplit(ratio(means, scored[:, None]), 2)
    scatter = squares - ratio(total**2, scored)
    usable = np.where((scored >= 3) & (scatter > 1e-10 * squares), 1.0, np.nan)
    ranked = stats.rank_scores(values, residuals.residual[rows], groups=DECILES)
    return SignalPeriods(
        book * usable[:, None],
        (book - total[:, None] * mean) / np.sqrt(scored * scatter * usable)[:, None],
        np.sqrt(np.maximum(square - mean.cumsum(axis=1) ** 2, 0)),
        ranked.rank_ic[:, 0] * usable,
        (ranked.means[:, 0] - mean[:, :1]) * usable[:, None],
        loadings * usable[:, None],
        on_others * usable[:, None],
        traded * usable,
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
def _weigh(values: Floats, unscored: Ints, before: Floats, place: Ints, weights: Floats, sums: Floats) -> None:
    """Each signal's plain book. `place` is each name's in the books `before`, or −1.

    `sums` gets the count, sum and sum of squares of the scored weights, the count of values, and what is traded.
    """
    for signal in range(len(values)):
        x, w, old = values[signal], weights[signal], before[signal]
        level = 0.0  # A value that the signal takes, so that a constant one centres to exactly zero.
        for value in x:
            if value == value:
                level = value
                break
        total, known = 0.0, 0.0
        for at in range(len(x)):
            total += x[at] - level if x[at] == x[at] else 0.0
            known += 1.0 if x[at] == x[at] else 0.0
        mean, size, squares = total / max(known, 1.0), 0.0, 0.0
        for at in range(len(x)):
            w[at] = x[at] - level - mean if x[at] == x[at] else 0.0
            size += abs(w[at])
        scale, traded = 2 / size if size > 0 else 0.0, 0.0
        for at in range(len(x)):
            w[at] *= scale
            squares += w[at] * w[at]
        for at in range(len(old)):
            traded += abs(old[at])
        for at in range(len(x)):
            held = old[np.uint64(place[at])] if place[at] >= 0 else 0.0
            traded += abs(w[at] - held) - abs(held)
        scored, total = known, 0.0
        for at in unscored:
            scored, total, squares = scored - (x[at] == x[at]), total - w[at], squares - w[at] * w[at]
        sums[0, signal], sums[1, signal], sums[2, signal], sums[3, signal] = scored, total, squares, known
        sums[4, signal] = traded
