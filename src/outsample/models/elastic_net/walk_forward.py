"""The walk-forward: every fold, half, penalty and sign flip as algebra on summed cross-products."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from outsample._core.arrays import Flags, Floats, Ints, ratio
from outsample._core.threads import in_threads, serial_blas, thread_count
from outsample.models._forecaster import FoldData
from outsample.models._settings import Model
from outsample.models.elastic_net import draws
from outsample.models.elastic_net.coefficient_tests import CoefficientTests, PeriodProducts, assess_coefficients
from outsample.models.elastic_net.design import Design, YearSums
from outsample.models.elastic_net.in_window import in_window_moments
from outsample.models.elastic_net.moments import CONSTANT, Moments, Problem, partial_out, scatter_of
from outsample.models.elastic_net.penalty import PenaltyPicker
from outsample.models.elastic_net.scoring import YearScorer
from outsample.models.elastic_net.solver import Solution, solve_with
from outsample.models.elastic_net.stability import live_in_halves
from outsample.schedule import Fold


@dataclass(frozen=True)
class FoldFit:
    """One fold. Repeat 0 is the data; in the others, the sign of each calendar month's targets is random."""

    fold: Fold
    problem: Problem
    raw_products: Floats
    """The summed cross-products of the training rows, before partialling."""
    mean: Floats
    """Of each characteristic, in the training rows."""
    barred: Flags
    """Columns left out for repeating their rival."""
    grid: Floats
    """The penalties, from the largest down."""
    live: Flags
    """Repeats × grid × columns."""
    r2_in: Floats
    """Of the data, along the grid."""
    picks: Ints
    """Each repeat's place in the grid."""
    coefficients: Floats
    """Repeats × columns, in percent a month for one training scale. NaN if the fit failed."""
    kkt: float
    """The violation of optimality, for the data at its own penalty."""
    halves: Flags
    """Pairs × buckets: which buckets made the first half."""
    frequencies: Floats
    """Repeats × columns: the share of half-fits in which each is live."""
    forecast: Floats
    """For each forecastable row of the test year, in decimals for one period."""
    period_ic: Floats
    """Repeats × test periods."""
    ic_without: Floats
    """Columns × test periods: the IC of the model refitted without each."""
    test_periods: Ints
    training_years: list[PeriodProducts]

    @property
    def penalty(self) -> float:
        """The one picked for the data."""
        return self.grid[self.picks[0]]

    @property
    def frequency(self) -> Floats:
        """By column: the share of the data's half-fits in which it is live."""
        return self.frequencies[0]

    @property
    def null_frequency(self) -> Floats:
        """By column: that share, averaged over the repeats without skill."""
        flipped = self.frequencies[1:]
        return ratio(np.nansum(flipped, axis=0), (~np.isnan(flipped)).sum(axis=0))

    def coefficient_tests(self, columns: Ints | slice = slice(None)) -> CoefficientTests:
        return assess_coefficients(self.training_years, self.problem, columns)


def walk_forward(data: FoldData, settings: Model) -> list[FoldFit]:
    """Fits every fold, in order of time."""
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
    """All the sums that one fold needs."""

    fold: Fold
    moments: Moments
    """Of its training years."""
    training_years: list[PeriodProducts]
    test: YearSums | None
    """None if no outcome of the test year is known yet."""


def _windows(design: Design, folds: Sequence[Fold]) -> Iterator[_Window]:
    """Each fold with the sums of its training years and of its test year, reading rows once."""
    fold_of_year = {fold.test_year: fold for fold in folds}
    first_year = min(design.data.trainable)
    rolls = any(fold.train_years[0] != first_year for fold in folds)
    # A rolling window keeps its years apart. An expanding one keeps only their running total.
    recent: deque[Moments] = deque(maxlen=max(len(fold.train_years) for fold in folds))
    products: dict[int, PeriodProducts] = {}
    years = [year for year in design.data.forecastable if year <= folds[-1].test_year]
    for year, sums in zip(years, in_threads(design.year_sums, years, design.year_bytes), strict=True):
        if year in fold_of_year:
            fold = fold_of_year[year]
            # A rolling window is summed afresh: subtracting old years would leave their rounding.
            moments = _total(list(recent)[-len(fold.train_years) :]) if rolls else recent[0]
            yield _Window(fold, moments, [products[train_year] for train_year in fold.train_years], test=sums)
        if sums is None:
            continue
        # Only now may the year be trained on.
        products[year] = sums.products
        if rolls or not recent:
            recent.append(sums.moments)
        else:
            recent[0].add(sums.moments)


def _total(years: Sequence[Moments]) -> Moments:
    total = years[0].copy()
    for later in years[1:]:
        total.add(later)
    return total


def _fit(design: Design, window: _Window, picker: PenaltyPicker) -> FoldFit:
    """Fits one fold, scores it on its test year, and lets the `picker` learn from it."""
    fold = window.fold
    settings = design.settings
    characteristics = design.characteristics

    moments = window.moments
    raw = moments.gram.sum(axis=0)
    mean = (moments.centre + raw[CONSTANT] / raw[CONSTANT, CONSTANT])[characteristics]
    barred = _repeats_its_rival(design, raw)
    problem_of = partial(partial_out, controls=design.controls, squares=np.diag(raw)[characteristics], barred=barred)
    if settings.residuals == "in-window":
        moments = in_window_moments(design, fold.train_years)
    problem = problem_of(moments.gram.sum(axis=0), moments.signed.sum(axis=0))

    paths, kkt = _paths(problem, picker.grid, settings)
    live = np.abs(paths) > 0
    picks = picker.pick()
    penalties = picker.grid[picks]
    coefficients = paths[np.arange(len(picks)), picks]
    halves = draws.halves(settings.seed, fold.test_year, settings.pairs, moments.bucket_rows)
    frequencies = live_in_halves(moments, halves, problem_of, penalties, start=coefficients, settings=settings)
    # A failed fit forecasts zero.
    weights = np.nan_to_num(coefficients[0]) / problem.scale / design.to_monthly_percent

    period_ic: Floats
    ic_without: Floats
    errors = None
    if window.test is None:
        test_periods = np.empty(0, int)
        period_ic = np.empty((len(picks), 0))
        ic_without = np.empty((len(mean), 0))
    else:
        scorer = YearScorer(window.test, characteristics, mean, problem.scale)
        test_periods = scorer.periods
        period_ic = scorer.ic_of_repeats(coefficients)
        ic_without = scorer.ic(_refit_without_each(problem, coefficients[0], penalties[0], settings))
        if picker.needs_errors:
            errors = scorer.squared_errors(paths)
    picker.learn(live, errors)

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
        forecast=design.forecast(fold.test_year, mean, weights),
        period_ic=period_ic,
        ic_without=ic_without,
        test_periods=test_periods,
        training_years=window.training_years,
    )


def _paths(problem: Problem, grid: Floats, settings: Model) -> Solution:
    """Every repeat's fit at every penalty of the grid."""

    def solve_share(targets: Floats) -> Solution:
        return solve_with(settings, problem.gram, targets, np.broadcast_to(grid, (len(targets), len(grid))))

    solutions = list(in_threads(solve_share, np.array_split(problem.targets, thread_count())))
    return Solution(
        coefficients=np.concatenate([solution.coefficients for solution in solutions]),
        kkt=np.concatenate([solution.kkt for solution in solutions]),
    )


def _refit_without_each(problem: Problem, fitted: Floats, penalty: float, settings: Model) -> Floats:
    """Columns × coefficients: the data's fit without each column. Leaving out one that is not live changes nothing."""

    def solve_share(left_out: Ints) -> Floats:
        targets = np.tile(problem.targets[0], (len(left_out), 1))
        penalties = np.full((len(left_out), 1), penalty)
        start = np.tile(fitted, (len(left_out), 1))
        return solve_with(settings, problem.gram, targets, penalties, start, without=left_out).coefficients[:, 0]

    live = np.flatnonzero(np.abs(fitted) > 0)
    refitted = np.tile(fitted, (len(fitted), 1))
    refitted[live] = np.concatenate(list(in_threads(solve_share, np.array_split(live, thread_count()))))
    return refitted


def _repeats_its_rival(design: Design, raw: Floats) -> Flags:
    """By characteristic: whether its correlation with its rival, in the training rows, is beyond the limit."""
    scatter = scatter_of(raw)[design.characteristics, design.characteristics]
    barred = np.zeros(len(scatter), bool)
    for column, rival, limit in design.panel.rival_places:
        most_allowed = limit**2 * scatter[column, column] * scatter[rival, rival]
        barred[column] = scatter[column, rival] ** 2 > most_allowed > 0
    return barred
