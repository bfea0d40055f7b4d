"""What a model's books earned, with the costs and risks behind that."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from outsample import stats
from outsample._core.arrays import Flags, Floats, Ints, or_zero
from outsample.evaluation._books import BookScores, book_returns, capacity_table, score_books
from outsample.evaluation._classifier_scores import ClassifierScores, auc_by_fold, score_classifier
from outsample.evaluation._decisions import Decisions
from outsample.portfolio import BASIS_POINT, SOURCES, CostModel
from outsample.risk import clustering


@dataclass(frozen=True)
class Window:
    """The books and the classifier over the periods of one role."""

    books: list[BookScores]
    classifier: ClassifierScores | None

    def book(self, name: str, hedged: bool = True) -> BookScores:
        return next(scores for scores in self.books if scores.book == name and scores.hedged == hedged)


@dataclass(frozen=True)
class Trading:
    development: Window
    holdout: Window | None
    cuts: pl.DataFrame
    """For each fold: its AUCs, the Kelly book's size, and the rule that `emptied` it."""
    returns: pl.DataFrame
    odds: pl.DataFrame
    capacity: pl.DataFrame
    costs: pl.DataFrame
    """The development rows by the `source` of their half-spread, with mean costs in basis points."""
    delay_share: float
    """The share of its gross return that a book forfeits for a fill at the signal's own close."""
    risk: dict[str, float]
    """On the development rows: the clustering of leftovers, GARCH fits, vetoes and the hurdle."""
    warnings: list[str]


def assess_trading(decisions: Decisions) -> Trading:
    sample = decisions.sample
    kelly = decisions.kelly
    sizes = decisions.sizes
    returns = book_returns(sample, sizes)
    cells = sample.panel.formations.cell[sample.rows]
    quoted = sample.has_role("development")

    def window(role: str) -> Window:
        classifier = score_classifier(sample, kelly.probabilities, kelly.costs, decisions.advantage, role)
        return Window(score_books(returns, sample.panel, role, kelly.settings), classifier)

    by_fold = returns.filter(book="kelly").group_by(pl.Series("cut", sample.fold_of_formation), maintain_order=True)
    sized = by_fold.agg(
        kelly_names=pl.col("names").mean(),
        kelly_gross=(pl.col("long") + pl.col("short")).mean(),
        kelly_return=pl.col("ret").mean(),
    )
    folds = auc_by_fold(sample, kelly.probabilities).hstack(sized.drop("cut"))
    return Trading(
        development=window("development"),
        holdout=window("holdout") if sample.data.folds[-1].role == "holdout" else None,
        cuts=folds.with_columns(advantage_t=sizes.advantage_t, emptied=pl.Series(sizes.emptied, dtype=pl.String)),
        returns=returns,
        odds=sizes.odds,
        capacity=capacity_table(sample, kelly, sizes),
        costs=_cost_table(sample.engine.costs, cells[quoted]),
        delay_share=sample.engine.delay_share,
        risk=_risk(decisions, quoted),
        warnings=sample.engine.costs.warnings(cells),
    )


def _cost_table(costs: CostModel, cells: Ints) -> pl.DataFrame:
    source = costs.source[cells]
    counts = np.bincount(source, minlength=len(SOURCES))

    def mean_bps(by_cell: Floats | None) -> Floats:
        if by_cell is None:
            return np.zeros(len(SOURCES))
        return np.bincount(source, or_zero(by_cell[cells]), len(SOURCES)) / np.maximum(counts, 1) / BASIS_POINT

    table = {
        "source": SOURCES,
        "share": counts / counts.sum(),
        "half_spread": mean_bps(costs.half_spread),
        "borrow": mean_bps(costs.borrow_fee) / costs.history.schedule.periods_per_year,
        "delay": mean_bps(costs.delay if costs.settings.delay else None),
    }
    return pl.DataFrame(table).filter(pl.col("share") > 0)


def _risk(decisions: Decisions, inside: Flags) -> dict[str, float]:
    volatility = decisions.volatility
    sizes = decisions.sizes
    lag_one = clustering(volatility.leftovers, decisions.sample.forecasts.period, inside)
    reach = lag_one.error * stats.critical_t(0.025, max(lag_one.degrees, 1))
    longs = np.flatnonzero(inside & (sizes.weight > 0))
    clears = (
        decisions.hurdles(longs).select((pl.col("expected") > pl.col("hurdle")).mean()).item() if len(longs) else None
    )
    figures = {
        "clustering": lag_one.value,
        "clustering_low": lag_one.value - reach,
        "clustering_high": lag_one.value + reach,
        "own_fit": volatility.has_own_fit[inside].mean(),
        "explosive": volatility.explosive[inside].mean(),
        "vetoed": np.count_nonzero(sizes.before_capacity[inside & sizes.vetoed]),
        "clear_the_hurdle": np.nan if clears is None else clears,
    }
    return {name: float(value) for name, value in figures.items()}
