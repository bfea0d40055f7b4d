"""The part of each loading that the characteristics foretell, and the asset's own history does not."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from outsample._core.arrays import Floats, or_zero, ratio, run_edges, spans, summing_kernel
from outsample._core.threads import in_threads, serial_blas
from outsample.features import Panel

_FEWEST_PERIODS = 24
# In standard deviations of the chi-square, so that a column with no exposure almost never moves a loading.
_SIGNIFICANT = 4
_RIDGE = 0.01
_CLIPPED_AT = 4.0
_ROWS_FOR_CORRELATIONS = 5000


class _Year(NamedTuple):
    books: Floats
    """Formations × columns: the mean of each column's standard scores times the residuals."""
    products: Floats
    """Of the scores of some rows."""
    rows: int


def add_tilts(panel: Panel, excess: Floats, factors: Floats, loadings: Floats) -> None:
    """Corrects `loadings` in place. `excess` and `factors` are what each row and each formation went on to earn.

    Shrinking pulls every asset towards one mean, so a book on size stays exposed to the size factor,
    and the model learns that premium as if it were alpha. Each year, the columns whose books have
    been exposed so far move the loadings by that exposure.
    """
    years = list(spans(run_edges(panel.schedule.year(panel.formations.periods + 1))))
    width = len(panel.columns)

    def measure(formations: slice) -> _Year:
        books = []
        products = np.zeros((width, width))
        sampled = 0
        for (rows, scores), earned in zip(_scores(panel, formations, range(width)), factors[formations], strict=True):
            residual = excess[rows] - loadings[rows] @ earned
            known = ~np.isnan(residual)
            # Clipped scores need not sum to zero, so the period's common residual is taken out.
            centred = or_zero(residual - ratio(residual[known].sum(), known.sum()))
            books.append(ratio(scores @ centred, known.sum()))
            if sampled < _ROWS_FOR_CORRELATIONS:
                products += scores @ scores.T
                sampled += scores.shape[1]
        return _Year(np.array(books), products, sampled)

    def tilt(number: int) -> None:
        earlier = measured[:number]
        exposed, slopes = _exposures(np.vstack([year.books for year in earlier]), factors[: years[number].start])
        if not len(exposed):
            return
        products = np.sum([year.products[np.ix_(exposed, exposed)] for year in earlier], axis=0)
        correlations = products / sum(year.rows for year in earlier)
        tilts = np.linalg.solve(correlations + _RIDGE * np.eye(len(exposed)), slopes)
        for rows, scores in _scores(panel, years[number], exposed):
            loadings[rows] += scores.T @ tilts

    with serial_blas():
        measured = list(in_threads(measure, years[:-1]))
        list(in_threads(tilt, range(1, len(years))))


def _scores(panel: Panel, formations: slice, columns: Iterable[int]) -> Iterator[tuple[slice, Floats]]:
    """For each formation, its rows and columns × rows of standard scores, which are zero where missing."""
    for rows, values in panel.cross_sections(formations, columns):
        scores = np.empty(values.shape)
        _standardise(values, scores)
        yield rows, scores


def _exposures(books: Floats, factors: Floats) -> tuple[np.ndarray, Floats]:
    """The columns whose books have moved with the factors beyond chance, and their shrunk slopes on them."""
    known, count = ~np.isnan(books[:, 0]), factors.shape[1]
    if known.sum() < _FEWEST_PERIODS + count:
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
