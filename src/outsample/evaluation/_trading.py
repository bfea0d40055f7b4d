"""From forecasts to books, in the order of work; and what those books earned."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from outsample import stats
from outsample._core.arrays import Floats, Ints
from outsample._core.errors import counted
from outsample._core.progress import Progress
from outsample._core.threads import side_by_side
from outsample.evaluation._books import BookMarket, BookScores, book_returns, capacity_table, score_books
from outsample.evaluation._classifier_scores import ClassifierScores, auc_by_cut, monthly_advantage, score_classifier
from outsample.features import market_betas
from outsample.models import Classifier, Forecasts, Probabilities, classify, strip_vetoes
from outsample.portfolio import (
    BASIS_POINT,
    SOURCES,
    Book,
    Costs,
    Sizes,
    TradeCosts,
    hurdle,
    size_kelly_book,
    trade_costs,
)
from outsample.risk import Volatility, clustering, estimate_volatility


@dataclass(frozen=True)
class Decisions:
    """Everything that was decided at each formation."""

    forecasts: Forecasts
    volatility: Volatility
    costs: TradeCosts
    probabilities: Probabilities
    advantage: Floats
    sizes: Sizes

    def columns(self, some: slice | Ints = slice(None)) -> pl.DataFrame:
        values = {
            "probability": self.probabilities.of["long", "full"],
            "weight": self.sizes.weight,
            "probability_short": self.probabilities.of["short", "full"],
            "cost": self.costs.one_way,
            "scale": self.volatility.scale,
            "explosive": self.volatility.explosive,
            "plain_weight": self.forecasts.weights.plain,
        }
        return pl.DataFrame({name: each[some] for name, each in values.items()}, nan_to_null=True)

    def garch_ratios(self) -> dict[str, float]:
        """Each name's scale over its long-run level, at the last formation."""
        last = slice(*self.forecasts.month_edges[-2:])
        names = (self.forecasts.panel.assets[asset] for asset in self.forecasts.asset[last])
        return dict(zip(names, (self.volatility.scale[last] / self.volatility.long_run[last]).tolist(), strict=True))

    def screen(self, some: Ints, premium: float) -> pl.DataFrame:
        """The yearly `hurdle` from a plain market beta, and the `expected` return that it is set against."""
        forecasts, factors = self.forecasts, self.forecasts.factors
        month, rows = forecasts.month[some] - factors.first, forecasts.rows[some]
        # The latest known rate and the factors' means so far, since their file may end early.
        rate = pl.Series(factors.risk_free, nan_to_null=True).forward_fill().to_numpy()[month]
        means = np.nancumsum(factors.values, axis=0) / np.maximum((~np.isnan(factors.values)).cumsum(axis=0), 1)
        premia = np.einsum("ij,ij->i", forecasts.loadings[rows], means[month])
        beta = market_betas(forecasts.panel.formations, rows, factors)
        table = {
            "beta": beta,
            "hurdle": hurdle(12 * rate, beta, premium),
            "expected": 12 * (rate + premia + forecasts.forecast[some]),
        }
        return pl.DataFrame(table, nan_to_null=True)


def decide(
    forecasts: Forecasts, skill_level: float, costs: Costs, classifier: Classifier, book: Book, progress: Progress
) -> Decisions:
    stage = "Sizing the books"
    progress(stage, 0, 3)
    volatility, _ = side_by_side(lambda: estimate_volatility(forecasts, costs.garch_months), lambda: forecasts.months)
    paid = trade_costs(forecasts, volatility, costs)
    progress(stage, 1, 3)
    found = classify(forecasts, volatility, paid, classifier)
    vetoed = (
        strip_vetoes(forecasts, volatility, classifier)
        if classifier.strip_reader
        else np.zeros(len(forecasts.rows), bool)
    )
    progress(stage, 2, 3)
    advantage = monthly_advantage(forecasts, found)
    sizes = size_kelly_book(forecasts, found, paid, advantage, vetoed, skill_level, book)
    progress(stage, 3, 3)
    return Decisions(forecasts, volatility, paid, found, advantage, sizes)


@dataclass(frozen=True)
class Window:
    """The books and the classifier over the months of one role."""

    books: list[BookScores]
    classifier: ClassifierScores | None

    def book(self, name: str, hedged: bool = True) -> BookScores:
        return next(each for each in self.books if (each.book, each.hedged) == (name, hedged))


@dataclass(frozen=True)
class Trading:
    development: Window
    holdout: Window | None
    cuts: pl.DataFrame
    """For each cut: its AUCs, the Kelly book's size, and the rule that `emptied` it."""
    returns: pl.DataFrame
    odds: pl.DataFrame
    capacity: pl.DataFrame
    costs: pl.DataFrame
    """The development rows by the `source` of their half-spread, with mean costs in basis points."""
    risk: dict[str, float]
    """On the development rows: the clustering of leftovers, GARCH fits, vetoes and the hurdle."""
    warnings: list[str]


def assess(decisions: Decisions, settings: Book) -> Trading:
    forecasts, costs, sizes = decisions.forecasts, decisions.costs, decisions.sizes
    market, inside = BookMarket(forecasts, costs), forecasts.with_role("development")
    returns = book_returns(market, forecasts, sizes)

    def window(role: str) -> Window:
        classifier = score_classifier(forecasts, decisions.probabilities, costs, decisions.advantage, role)
        return Window(score_books(returns, forecasts.factors, role, settings), classifier)

    kelly = returns.filter(book="kelly").with_columns(cut=forecasts.cut_of_month).group_by("cut", maintain_order=True)
    sized = kelly.agg(
        kelly_names=pl.col("names").mean(),
        kelly_gross=(pl.col("long") + pl.col("short")).mean(),
        kelly_return=pl.col("ret").mean(),
    )
    cuts = auc_by_cut(forecasts, decisions.probabilities).hstack(sized.drop("cut"))
    parts = {"half_spread": costs.half_spread, "borrow": costs.borrow, "delay": costs.cautious_delay}
    counts = np.bincount(costs.source, inside, len(SOURCES))
    means = {
        name: np.bincount(costs.source, values * inside, len(SOURCES)) / np.maximum(counts, 1) / BASIS_POINT
        for name, values in parts.items()
    }
    return Trading(
        window("development"),
        window("holdout") if forecasts.cuts[-1].role == "holdout" else None,
        cuts.with_columns(advantage_t=sizes.advantage_t, emptied=pl.Series(sizes.emptied, dtype=pl.String)),
        returns,
        sizes.odds,
        capacity_table(market, forecasts, sizes, settings),
        pl.DataFrame({"source": SOURCES, "share": counts / counts.sum(), **means}).filter(pl.col("share") > 0),
        _risk(decisions, inside, settings),
        _warnings(decisions),
    )


def _risk(decisions: Decisions, inside: np.ndarray, settings: Book) -> dict[str, float]:
    volatility, sizes = decisions.volatility, decisions.sizes
    lag_one = clustering(decisions.forecasts, volatility.leftovers, inside)
    reach = lag_one.error * stats.critical_t(0.025, max(lag_one.degrees, 1))
    longs = np.flatnonzero(inside & (sizes.weight > 0))
    clears = (
        decisions.screen(longs, settings.equity_premium).select((pl.col("expected") > pl.col("hurdle")).mean()).item()
        if len(longs)
        else None
    )
    figures = {
        "clustering": lag_one.value,
        "clustering_low": lag_one.value - reach,
        "clustering_high": lag_one.value + reach,
        "own_fit": volatility.own[inside].mean(),
        "explosive": volatility.explosive[inside].mean(),
        "vetoed": np.count_nonzero(sizes.before_capacity[inside & sizes.vetoed]),
        "clear_the_hurdle": np.nan if clears is None else clears,
    }
    return {name: float(value) for name, value in figures.items()}


def _warnings(decisions: Decisions) -> list[str]:
    costs, found = decisions.costs, []
    guessed, assumed = (
        np.mean(costs.source == SOURCES.index(kind)) for kind in ("guessed", "assumed from dollar volume")
    )
    if guessed:
        found.append(
            f"The half-spread of {_rows(guessed)} is a guess, for lack of a quote or a dollar volume, and the Kelly "
            "book holds none of them. State half_spread_bps under [costs]."
        )
    if assumed:
        found.append(f"The half-spread of {_rows(assumed)} is assumed from dollar volume, not quoted.")
    if unpriced := int((costs.guessed & (costs.source != SOURCES.index("guessed"))).sum()):
        found.append(
            f"With no fee for a name that is hard to borrow, the cost of {counted(unpriced, 'row')} is a guess. The "
            "Kelly book holds none of them."
        )
    return found


def _rows(share: float) -> str:
    return (
        "every row" if share == 1 else "under 1% of the rows" if share < 0.01 else f"{min(share, 0.99):.0%} of the rows"
    )
