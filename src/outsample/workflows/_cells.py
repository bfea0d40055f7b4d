"""Running an experiment's cells and placebos. Workers compute, and only the caller writes to the ledger."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from outsample._core.errors import InputError
from outsample._core.progress import Progress, silent
from outsample._core.workers import cluster_width, spread
from outsample.backtesting import Plan, Variants, cross_validate, measure_leak
from outsample.portfolio import TradedBook
from outsample.record import Identity
from outsample.stats import sharpe
from outsample.workflows._design import Design, overridden
from outsample.workflows._opening import LoadedMarket
from outsample.workflows._pipeline import fit_and_score, forecast_out_of_sample, gather_inputs, identity_of
from outsample.workflows._prepared_strategy import PreparedStrategy
from outsample.workflows._strategy import StrategyRunner
from outsample.workflows._study import Study
from outsample.workflows._trial import count_trials, counted_run, is_stored


class CellRunner:
    """Cells that differ only in cross-validation share one run of the strategy."""

    def __init__(self, design: Design, study: Study, loaded: LoadedMarket) -> None:
        self._design = design
        self._loaded = loaded
        self._studies = {name: overridden(study, design.overrides | point) for name, point in design.cells().items()}
        self._runners: dict[str, StrategyRunner] = {}
        self._prepared: dict[str, PreparedStrategy] = {}

    def identities(self) -> dict[str, Identity]:
        """All that each cell reads. A user's code is run for it, but nothing is scored, shown or recorded."""
        return {name: self._identity(name) for name in self._studies}

    def _identity(self, name: str) -> Identity:
        if not self._design.of_the_model:
            prepared = self._prepare(name)
            return prepared.identity(prepared.variants.best)
        study = self._studies[name]
        inputs = gather_inputs(study, self._loaded.market_data, silent)
        if not study.model.is_users_code:
            return inputs.identity
        sample, _ = forecast_out_of_sample(study, inputs, silent)
        return identity_of(study, inputs, sample.forecasts)

    def cells(self, names: Sequence[str]) -> Iterator[dict[str, Any]]:
        """Each is in the ledger before it is yielded."""
        figures = self._of_the_model(names) if self._design.of_the_model else self._of_a_strategy(names)
        for cell, name in zip(figures, names, strict=True):
            yield {"name": name, "overrides": self._design.cells()[name]} | cell

    def placebos(self, progress: Progress) -> list[list[dict[str, float]]]:
        """Every cell again, with each Kelly pool fed its returns in a random order; without one, on random names."""
        done = []
        for figures in spread(partial(_placebo, list(self._grids.values())), range(self._design.placebos)):
            done.append(figures)
            progress("Running placebos", len(done), self._design.placebos)
        return done

    def _of_the_model(self, names: Sequence[str]) -> Iterator[dict[str, Any]]:
        # Each has a panel, so no more are built than can run. On one machine, one fit uses every core.
        for first in range(0, len(names), cluster_width()):
            studies = [self._studies[name] for name in names[first : first + cluster_width()]]
            jobs = [(study, gather_inputs(study, self._loaded.market_data, silent)) for study in studies]
            unfitted = {number: job for number, job in enumerate(jobs) if not is_stored(*job)}
            records = spread(lambda job: fit_and_score(job[0], job[1], silent), list(unfitted.values()))
            fitted = dict(zip(unfitted, records, strict=True))
            for number, (study, inputs) in enumerate(jobs):
                record = counted_run(study, self._loaded, inputs, silent, fitted=fitted.get(number)).record
                scores = {key: getattr(record.findings.development, key) for key in ("alpha_t", "ic")}
                yield {"tag": record.identity.tag, **scores, "warnings": record.audit.warnings}

    def _of_a_strategy(self, names: Sequence[str]) -> Iterator[dict[str, Any]]:
        grids = [self._grids[name] for name in names]
        work = _figures_and_leak if "leak" in self._design.bars else _figures
        size = max((variants.market.returns.nbytes for variants, _ in grids), default=0)
        for figures, name in zip(spread(work, grids, 2 * size), names, strict=True):
            prepared = self._prepare(name)
            count_trials(self._loaded, prepared.trials(self._loaded), force=False, golden=False)
            warnings = [*prepared.flaws.values(), *prepared.warnings]
            yield {"tag": prepared.identity(prepared.variants.best).tag, **figures, "warnings": warnings}

    def _prepare(self, name: str) -> PreparedStrategy:
        study = self._studies[name]
        if study.strategy and study.strategy.kind == "model":
            raise InputError(
                "The model's book has no CPCV. Give bars for alpha_t or ic, which are the model's statistics."
            )
        universe = repr((study.universe, study.model.loading_method))
        if universe not in self._runners:
            self._runners[universe] = StrategyRunner(study, self._loaded.market_data)
        # A limit that is stated binds even at its default value, which the section's repr would not show.
        key = repr((universe, study.costs, study.book, sorted(study.book.stated_limits), study.strategy))
        if key not in self._prepared:
            self._prepared[key] = self._runners[universe].prepare(study)
        return replace(self._prepared[key], study=study)

    @cached_property
    def _grids(self) -> dict[str, tuple[Variants, Plan]]:
        grids = {name: self._prepare(name).variants for name in self._studies}
        return {name: (grid, grid.plan(self._studies[name].cpcv, study_the_purge=True)) for name, grid in grids.items()}


def _figures(cell: tuple[Variants, Plan]) -> dict[str, Any]:
    variants, plan = cell
    sealed = variants.validate(replace(plan, sealed=True))
    carried = variants.validate(replace(plan, sealed=False))
    planned = sealed if plan.sealed else carried
    return {
        "sharpe": float(np.nanmax(variants.sharpes, initial=-np.inf)),
        "split_pbo": planned.split_pbo,
        "correlation": planned.correlation,
        "split_pbo_step": planned.step,
        "n_splits": len(plan.splits),
        "reach": variants.market.days_in(variants.reaches[variants.best].measured),
        "sealed": {"split_pbo": sealed.split_pbo, "correlation": sealed.correlation},
        "largest_leak": float(np.abs(carried.train - sealed.train).max()),
    }


def _figures_and_leak(cell: tuple[Variants, Plan]) -> dict[str, Any]:
    return _figures(cell) | measure_leak(*cell)._asdict()


def _placebo(cells: list[tuple[Variants, Plan]], number: int) -> list[dict[str, float]]:
    longest = max(len(book.weights.periods) for variants, _ in cells for book in variants.books.values())
    shuffle = np.random.default_rng([3, number]).permutation(longest)
    books_of: dict[int, list[TradedBook]] = {}
    figures = []
    for variants, plan in cells:
        if id(variants) not in books_of:
            books_of[id(variants)] = [
                book.with_shuffled_pool(shuffle) if book.overlays.kelly else variants.null(name, number)
                for name, book in variants.books.items()
            ]
        books = books_of[id(variants)]
        validation = cross_validate(books, plan)
        best = max(
            np.nan_to_num(sharpe(book.performance.net[variants.scored], variants.market.bars_per_year))
            for book in books
        )
        figures.append({"split_pbo": validation.split_pbo, "correlation": validation.correlation, "sharpe": best})
    return figures
