"""The walk-forward: every fold, half, penalty and sign flip as algebra on summed cross-products."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from outsample._core.arrays import Flags, Floats, Ints, ratio
from outsample._core.threads import in_threads, serial_blas, thread_count
from outsample.features import Panel
from outsample.models._forecaster import FoldData
from outsample.models._settings import Model
from outsample.models.elastic_net import draws
from outsample.models.elastic_net.coefficient_tests import CoefficientTests, PeriodProducts, assess_coefficients
from outsample.models.elastic_net.design import Design, YearSums
from outsample.models.elastic_net.in_window import in_window_moments
from outsample.models.elastic_net.moments import Moments, Problem, partial_out
from outsample.models.elastic_net.penalty import PenaltyPicker
from outsample.models.elastic_net.solver import solve
from outsample.models.elastic_net.stability import live_in_halves
from outsample.schedule import Fold


@dataclass(frozen=True)
class FoldFit:
    """One fold. Repeat 0 is the data; the others have each month's targets flipped at random."""

    fold: Fold
    problem: Problem
    raw_products: Floats
    """The summed cross-products of the training rows, before partialling."""
    mean: Floats
    barred: Flags
    """Columns left out for repeating their rival."""
    grid: Floats
    live: Flags
    """Repeats × grid × columns."""
    r2_in: Floats
    """Of the data, along the grid."""
    picks: Ints
    """Each repeat's place in the grid."""
    coefficients: Floats
    """Repeats × columns, in percent a month for one training scale. NaN if the fit failed."""
    kkt: float
    halves: Flags
    """Pairs × buckets: which buckets made the first half."""
    frequencies: Floats
    """Repeats × columns: the share of half-fits in which each is live."""
    forecast: Floats
    period_ic: Floats
    """Repeats × test periods."""
    ic_without: Floats
    """Columns × test periods: the IC of the model refitted without each."""
    test_periods: Ints
    training_years: list[PeriodProducts]

    @property
    def frequency(self) -> Floats:
        return self.frequencies[0]

    def coefficient_tests(self, some: Ints | slice = slice(None)) -> CoefficientTests:
        return assess_coefficients(self.training_years, self.problem.gram, self.problem.scale, self.problem.rows, some)

    @property
    def null_frequency(self) -> Floats:
        flipped = self.frequencies[1:]
        return ratio(np.nansum(flipped, axis=0), (~np.isnan(flipped)).sum(axis=0))


def walk_forward(data: FoldData, settings: Model) -> list[FoldFit]:
    design = Design(data, settings)
    picker = PenaltyPicker(settings)
    fits: list[FoldFit] = []
    with serial_blas():
        for window in _windows(design, data.folds):
            data.progress("Fitting cuts", len(fits), len(data.folds))
            fits.append(_fit(design, window, picker))
    data.progress("Fitting cuts", len(fits), len(fits))
    return fits


class _Window(NamedTuple):
    fold: Fold
    moments: Moments
    """Of its training years."""
    training_years: list[PeriodProducts]
    test: YearSums | None


def _windows(design: Design, folds: Sequence[Fold]) -> Iterator[_Window]:
    """Each fold with the sums of its training years and of its test year, reading rows once."""
    by_year = {fold.test_year: fold for fold in folds}
    rolls = folds[-1].train_years[0] != min(design.data.trainable)
    recent: deque[Moments] = deque(maxlen=max(len(fold.train_years) for fold in folds))
    years = [year for year in design.data.forecastable if year <= folds[-1].test_year]
    products: dict[int, PeriodProducts] = {}
    for year, sums in zip(years, in_threads(design.year_sums, years, design.year_bytes), strict=True):
        if fold := by_year.get(year):
            window = list(recent)[-len(fold.train_years) :]
            # A rolling window is summed afresh: subtracting old years would leave their rounding.
            total = window[0].copy() if rolls else window[0]
            for later in window[1:]:
                total.add(later)
            yield _Window(fold, total, [products[each] for each in fold.train_years], sums)
        if sums is None:
            continue
        products[year] = sums.products
        if rolls or not recent:
            recent.append(sums.moments)
        else:
            recent[0].add(sums.moments)


def _fit(design: Design, window: _Window, picker: PenaltyPicker) -> FoldFit:
    fold, moments, training_years, test = window
    settings = design.settings
    controls = design.controls
    raw = moments.gram.sum(axis=0)
    mean = (moments.centre + raw[0] / raw[0, 0])[controls:-1]
    spread = np.diag(raw)[controls:-1]
    barred = _repeats_its_rival(raw, controls, design.panel)
    if settings.residuals == "in-window":
        moments = in_window_moments(design, fold.train_years)
    problem = partial_out(moments.gram.sum(axis=0), moments.signed.sum(axis=0), controls, spread, barred)

    paths, kkt = _paths(problem, picker.grid, settings)
    picks = picker.pick()
    coefficients = paths[np.arange(len(picks)), picks]
    halves = draws.halves(settings.seed, fold.test_year, settings.pairs, moments.gram[:, 0, 0])
    frequencies = live_in_halves(moments, halves, controls, spread, barred, picker.grid[picks], coefficients, settings)

    def as_forecasts(fitted: Floats) -> Floats:
        """Weights on the columns of the test year's sums. A failed fit forecasts nothing."""
        weights = np.zeros((*fitted.shape[:-1], len(raw)))
        weights[..., controls:-1] = np.nan_to_num(fitted) / problem.scale
        weights[..., 0] = weights[..., controls:-1] @ ((test.moments if test else moments).centre[controls:-1] - mean)
        return weights

    without = _without_each(problem, coefficients[0], picker.grid[picks[0]], settings)
    live, weights = np.abs(paths) > 0, as_forecasts(coefficients)
    picker.learn(live, _squared_errors(as_forecasts(paths), test) if test and picker.needs_errors else None)
    return FoldFit(
        fold=fold,
        problem=problem,
        raw_products=raw,
        mean=mean,
        barred=barred,
        grid=picker.grid,
        live=live,
        r2_in=problem.r_squared(paths[0]),
        picks=picks,
        coefficients=coefficients,
        kkt=float(kkt[0, picks[0]]),
        halves=halves,
        frequencies=frequencies,
        forecast=design.forecast(fold.test_year, mean, weights[0, controls:-1] / design.to_monthly_percent),
        period_ic=_period_ic(weights, test) * test.signs if test else np.empty((len(picks), 0)),
        ic_without=_period_ic(as_forecasts(without), test) if test else np.empty((len(without), 0)),
        test_periods=test.products.periods if test else np.empty(0, int),
        training_years=training_years,
    )


def _paths(problem: Problem, grid: Floats, settings: Model) -> tuple[Floats, Floats]:
    penalties = np.broadcast_to(grid, (len(problem.targets), len(grid)))
    return _solve_in_threads(problem.gram, settings, problem.targets, penalties)


def _without_each(problem: Problem, fitted: Floats, penalty: float, settings: Model) -> Floats:
    """Columns × coefficients. Leaving out a column that is not live changes nothing."""
    refitted, live = np.tile(fitted, (len(fitted), 1)), np.flatnonzero(np.abs(fitted) > 0)
    targets, penalties = np.tile(problem.targets[0], (len(live), 1)), np.full((len(live), 1), penalty)
    refitted[live] = _solve_in_threads(problem.gram, settings, targets, penalties, refitted[live], live)[0][:, 0]
    return refitted


def _solve_in_threads(gram: Floats, settings: Model, *by_target: Any) -> tuple[Floats, Floats]:
    """`by_target` are the arguments of `solve` that have a row for each target."""

    def some(parts: tuple[Any, ...]) -> tuple[Floats, Floats]:
        return solve(
            gram, parts[0], parts[1], settings.l1_ratio, settings.tolerance, settings.max_iterations, *parts[2:]
        )

    shares = zip(*(np.array_split(each, thread_count()) for each in by_target), strict=True)
    coefficients, kkt = zip(*in_threads(some, shares), strict=True)
    return np.concatenate(coefficients), np.concatenate(kkt)


def _repeats_its_rival(raw: Floats, controls: int, panel: Panel) -> Flags:
    scatter = (raw - np.outer(raw[0], raw[0]) / raw[0, 0])[controls:-1, controls:-1]
    barred = np.zeros(len(panel.columns), bool)
    for i, j, limit in panel.rival_places:
        barred[i] = scatter[i, j] ** 2 > limit**2 * scatter[i, i] * scatter[j, j] > 0
    return barred


def _squared_errors(weights: Floats, test: YearSums) -> Floats:
    """Repeats × penalties, leaving out the residuals' own squares, which all of them share."""
    squares = np.einsum("rli,rli->rl", weights @ test.by_period.sum(axis=0), weights)
    errors: Floats = squares - 2 * np.einsum("rli,ri->rl", weights, test.signs @ test.by_period[:, -1])
    return errors


def _period_ic(weights: Floats, test: YearSums) -> Floats:
    sums = test.by_period
    products = weights @ sums  # Periods × repeats × columns.
    rows, total, residual = sums[:, 0, :1], products[:, :, 0], sums[:, 0, -1:]
    squares = np.einsum("mri,ri->mr", products, weights)
    scatter = squares - total**2 / rows
    spread = np.where(scatter > 1e-10 * squares, scatter, 0) * np.maximum(sums[:, -1, -1:] - residual**2 / rows, 0)
    ic: Floats = np.nan_to_num(ratio(products[:, :, -1] - total * residual / rows, np.sqrt(spread)))
    return ic.T
