"""The part of each loading that the characteristics foretell, and the asset's own history does not."""

import math
from typing import NamedTuple

import numpy as np

from outsample._core.arrays import Floats, or_zero, ratio, run_edges, spans, summing_kernel
from outsample._core.dates import year_of
from outsample._core.threads import in_threads, serial_blas
from outsample.features import Panel

_FEWEST_MONTHS = 24
# In standard deviations of the chi-square, so that a column with no exposure almost never moves a loading.
_SIGNIFICANT = 4
_RIDGE = 0.01
_CLIPPED_AT = 4.0
_ROWS_FOR_CORRELATIONS = 5000


class _Year(NamedTuple):
    scores: list[Floats]
    """For each formation, columns × rows: standardised, and zero where missing."""
    books: Floats
    """Formations × columns: the mean of each one's scores times the residuals."""
    products: Floats
    """Of some rows' scores."""
    rows: int


def add_tilts(panel: Panel, factors: Floats, loadings: Floats) -> None:
    """Corrects `loadings` in place. `factors` are what each formation went on to earn.

    Shrinking pulls every asset towards one mean, so a book on size stays exposed to the size factor,
    and the model learns that premium as if it were alpha. Each year, the columns whose books have
    been exposed so far move the loadings by that exposure.
    """
    years = list(spans(run_edges(year_of(panel.formations.months + 1))))
    width, edges, outcome = len(panel.columns), panel.edges, panel.winsorized
    books, products, rows = np.full((len(factors), width), np.nan), np.zeros((width, width)), 0

    def read(formations: slice) -> _Year:
        bounds = edges[formations.start : formations.stop + 1]
        columns = [column[bounds[0] : bounds[-1]] for column in panel.columns.values()]
        scores, earned = [], []
        for month, returns in zip(spans(bounds - bounds[0]), factors[formations], strict=True):
            scores.append(own := np.empty((width, month.stop - month.start)))
            _standardise(np.array([column[month] for column in columns], float), own)
            some = slice(bounds[0] + month.start, bounds[0] + month.stop)
            residual = outcome[some] - loadings[some] @ returns
            known = ~np.isnan(residual)
            # Clipped scores need not sum to zero, so the month's common residual is taken out.
            centred = or_zero(residual - ratio(residual[known].sum(), known.sum()))
            earned.append(ratio(own @ centred, known.sum()))
        sample = np.hstack(scores[: math.ceil(_ROWS_FOR_CORRELATIONS / scores[0].shape[1])])
        return _Year(scores, np.array(earned), sample @ sample.T, sample.shape[1])

    with serial_blas():
        for formations, year in zip(
            years, in_threads(read, years, 12 * 12 * width * int(np.diff(edges).max())), strict=True
        ):
            exposed, slopes = _exposures(books, factors)
            if len(exposed):
                correlations = products[np.ix_(exposed, exposed)] / rows
                tilts = np.linalg.solve(correlations + _RIDGE * np.eye(len(exposed)), slopes)
                for scores, first in zip(year.scores, edges[formations], strict=True):
                    loadings[first : first + scores.shape[1]] += scores[exposed].T @ tilts
            books[formations], products, rows = year.books, products + year.products, rows + year.rows


def _exposures(books: Floats, factors: Floats) -> tuple[np.ndarray, Floats]:
    """The columns whose books have moved with the factors beyond chance, and their shrunk slopes on them."""
    known, count = ~np.isnan(books[:, 0]), factors.shape[1]
    if known.sum() < _FEWEST_MONTHS + count:
        return np.empty(0, int), np.empty((0, count))
    # Both are demeaned, or a true alpha would be taken for an exposure to factors with premia.
    y, x = (each[known] - each[known].mean(axis=0) for each in (books, factors))
    slopes = np.linalg.lstsq(x, y)[0]
    explained, left = ((x @ slopes) ** 2).sum(axis=0), ((y - x @ slopes) ** 2).sum(axis=0)
    chi_square = or_zero(ratio(explained * (len(y) - count - 1), left))
    exposed = np.flatnonzero(chi_square > count + _SIGNIFICANT * math.sqrt(2 * count))
    return exposed, (slopes[:, exposed] * (1 - count / chi_square[exposed])).T


@summing_kernel
def _standardise(values: Floats, scores: Floats) -> None:
    for column in range(len(values)):
        x, z = values[column], scores[column]
        level = 0.0  # A value that the column takes, so that a constant one centres to exactly zero.
        for value in x:
            if value == value:
                level = value
                break
        count, total, squares = 0.0, 0.0, 0.0
        for at in range(len(x)):
            gap = x[at] - level if x[at] == x[at] else 0.0
            count += 1.0 if x[at] == x[at] else 0.0
            total += gap
            squares += gap * gap
        mean = total / max(count, 1.0)
        variance = squares / max(count, 1.0) - mean * mean
        scale = 1 / np.sqrt(variance) if variance > 0 else 0.0
        for at in range(len(x)):
            z[at] = min(max((x[at] - level - mean) * scale, -_CLIPPED_AT), _CLIPPED_AT) if x[at] == x[at] else 0.0
