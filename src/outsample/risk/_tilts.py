"""The part of each loading that the characteristics foretell, and the asset's own history does not."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from outsample._core.arrays import Floats, Ints, first_known, or_zero, ratio, run_edges, spans, summing_kernel
from outsample._core.threads import in_threads, serial_blas
from outsample.features import Panel

# Beyond one period for each factor. In a shorter history most names still have the typical loadings, and the
# exposure that this leaves would overstate that of their own fits.
_FEWEST_MONTHS = 24
# In standard deviations of the chi-square, so that a column with no exposure almost never moves a loading.
_SIGNIFICANT = 4
_RIDGE = 0.01
_CLIPPED_AT = 4.0
_SAMPLED_ROWS_A_YEAR = 20_000


class _Year(NamedTuple):
    """What one year of outcomes says about the columns."""

    book_returns: Floats
    """Formations × columns: the mean of each column's standard scores times the residuals."""
    score_products: Floats
    """Columns × columns: the mean products of the scores, summed over the formations that have book returns."""


def add_tilts(panel: Panel, excess: Floats, factors: Floats, loadings: Floats) -> None:
    """Corrects `loadings` in place. `excess` and `factors` are what each row and each formation went on to earn.

    Shrinking pulls every asset towards one mean, so a book on size stays exposed to the size factor,
    and the model learns that premium as if it were alpha. Each year, the columns whose books have
    been exposed so far move the loadings by that exposure.
    """
    years = list(spans(run_edges(panel.schedule.year(panel.formations.periods + 1))))
    # A quarterly schedule needs as many observations as a monthly one.
    fewest_periods = max(_FEWEST_MONTHS, panel.schedule.periods_in(_FEWEST_MONTHS))

    def measure(formations: slice) -> _Year:
        return _measure_year(panel, formations, excess, factors, loadings)

    def tilt(number: int) -> None:
        formations = years[number]
        exposed, tilts = _fit_tilts(measured[:number], factors[: formations.start], fewest_periods)
        if len(exposed):
            for rows, scores in _scores(panel, formations, exposed):
                loadings[rows] += scores.T @ tilts

    with serial_blas():
        # Every year is measured before any is tilted, so the exposures are those of the loadings as they came.
        measured = list(in_threads(measure, years[:-1]))
        list(in_threads(tilt, range(1, len(years))))


def _measure_year(panel: Panel, formations: slice, excess: Floats, factors: Floats, loadings: Floats) -> _Year:
    width = len(panel.columns)
    book_returns: list[Floats] = []
    score_products = np.zeros((width, width))
    step = 1 + int(panel.edges[formations.stop] - panel.edges[formations.start]) // _SAMPLED_ROWS_A_YEAR
    for (rows, scores), earned in zip(_scores(panel, formations, range(width)), factors[formations], strict=True):
        residual = excess[rows] - loadings[rows] @ earned
        known = ~np.isnan(residual)
        # Clipped scores need not sum to zero, so the period's common residual is taken out.
        centred = or_zero(residual - ratio(residual[known].sum(), known.sum()))
        if known.any():
            # Every formation is sampled, each from another offset. A column that starts in mid-year would otherwise
            # have returns but no variance, and its exposure would be divided by almost nothing.
            sample = np.ascontiguousarray(scores[:, len(book_returns) % step :: step])
            score_products += sample @ sample.T * (step / len(known))
        book_returns.append(ratio(scores @ centred, known.sum()))
    return _Year(np.array(book_returns), score_products)


def _fit_tilts(years: Sequence[_Year], factors: Floats, fewest_periods: int) -> tuple[Ints, Floats]:
    """The exposed columns, and those columns × factors: how far one standard score moves each loading."""
    book_returns = np.vstack([year.book_returns for year in years])
    exposed, slopes = _exposures(book_returns, factors, fewest_periods)
    if not len(exposed):
        return exposed, slopes
    # Correlated columns share an exposure, which must move the loadings only once.
    products = np.sum([year.score_products[np.ix_(exposed, exposed)] for year in years], axis=0)
    correlations = products / np.count_nonzero(~np.isnan(book_returns[:, 0]))
    return exposed, np.linalg.solve(correlations + _RIDGE * np.eye(len(exposed)), slopes)


def _scores(panel: Panel, formations: slice, columns: Iterable[int]) -> Iterator[tuple[slice, Floats]]:
    """For each formation, its rows and columns × rows of standard scores, which are zero where missing."""
    for rows, values in panel.cross_sections(formations, columns):
        scores = np.empty(values.shape)
        _standardise(values, scores)
        yield rows, scores


def _exposures(book_returns: Floats, factors: Floats, fewest_periods: int) -> tuple[Ints, Floats]:
    """The columns whose books have moved with the factors beyond chance, and their shrunk slopes on them.

    Both arguments have a row for each formation. The slopes are exposed columns × factors.
    """
    known = ~np.isnan(book_returns[:, 0])
    factor_count = factors.shape[1]
    if known.sum() < fewest_periods + factor_count:
        return np.empty(0, int), np.empty((0, factor_count))
    # Both are demeaned, or a true alpha would be taken for an exposure to factors with premia.
    y = book_returns[known] - book_returns[known].mean(axis=0)
    x = factors[known] - factors[known].mean(axis=0)
    slopes = np.linalg.lstsq(x, y)[0]
    fitted = x @ slopes
    explained = (fitted**2).sum(axis=0)
    unexplained = ((y - fitted) ** 2).sum(axis=0)
    chi_square = or_zero(ratio(explained * (len(y) - factor_count - 1), unexplained))
    exposed = np.flatnonzero(chi_square > factor_count + _SIGNIFICANT * math.sqrt(2 * factor_count))
    share_beyond_chance = 1 - factor_count / chi_square[exposed]
    return exposed, (slopes[:, exposed] * share_beyond_chance).T


@summing_kernel
def _standardise(values: Floats, scores: Floats) -> None:
    """Fills in `scores` from `values`, both columns × rows. A value equals itself unless it is NaN."""
    for column in range(len(values)):
        x = values[column]
        z = scores[column]
        level = first_known(x)
        count = 0.0
        total = 0.0
        squares = 0.0
        for at in range(len(x)):
            gap = x[at] - level if x[at] == x[at] else 0.0
            count += 1.0 if x[at] == x[at] else 0.0
            total += gap
            squares += gap * gap
        mean = total / max(count, 1.0)
        variance = squares / max(count, 1.0) - mean * mean
        scale = 1 / np.sqrt(variance) if variance > 0 else 0.0
        for at in range(len(x)):
            score = (x[at] - level - mean) * scale
            z[at] = min(max(score, -_CLIPPED_AT), _CLIPPED_AT) if x[at] == x[at] else 0.0
