"""What the plain book, the deciles and the Kelly book earn after costs."""

from dataclasses import dataclass

import polars as pl

from outsample import stats
from outsample._core.arrays import ratio
from outsample.evaluation._out_of_sample import OutOfSample
from outsample.evaluation._scores import skill_test_of
from outsample.features import Panel
from outsample.portfolio import BASIS_POINT, Book, DecileBook, KellyBook, Sizes, Weights

_CAPITAL_STEPS = (0.1, 1, 10, 100, 1000)


@dataclass(frozen=True)
class BookScores:
    """One book over one window, after costs. Means are for one period, ratios for a year."""

    book: str
    hedged: bool
    gross_mean: float
    mean: float
    alpha: float
    """What is left of the net mean in the skill test; if unhedged, after a regression on the factors."""
    alpha_t: float
    sharpe: float
    sortino: float
    max_drawdown: float
    cvar: float
    """With the cost of liquidating the average book added."""
    traded: float
    """Everything bought and sold in a period, as a share of capital."""
    cost_bps: float
    break_even_bps: float
    """The one-way cost at which the book would earn nothing."""


def book_returns(sample: OutOfSample, sizes: Sizes) -> pl.DataFrame:
    """A row for each period of each `book`: "plain", "kelly" and "deciles" (the top less the bottom)."""
    tables = {
        "plain": sample.plain_table,
        "kelly": sample.book_table(Weights.of(sample.forecasts, sizes.weight)),
        "deciles": sample.book_table(DecileBook(sample.rules).weights(sample.held)),
    }
    return pl.concat(table.with_columns(book=pl.lit(name)) for name, table in tables.items())


def score_books(returns: pl.DataFrame, panel: Panel, role: str, settings: Book) -> list[BookScores]:
    scores = []
    for (book,), periods in returns.filter(role=role).group_by("book", maintain_order=True):
        scores += [_score_book(str(book), periods, panel, settings, hedged=hedged) for hedged in (True, False)]
    return scores


def _score_book(book: str, periods: pl.DataFrame, panel: Panel, settings: Book, *, hedged: bool) -> BookScores:
    if hedged:
        net = periods["ret"].to_numpy()
        gross = periods["gross"].to_numpy()
        alpha = skill_test_of(periods, panel.factors, "ret")
    else:
        net = (periods["ret_unhedged"] - periods["financing"]).to_numpy()
        gross = (periods["gross_unhedged"] - periods["financing"]).to_numpy()
        alpha = stats.alpha(net, panel.factors.at(periods["period"].to_numpy()))
    traded = float(periods["traded"].to_numpy().mean())
    return BookScores(
        book=book,
        hedged=hedged,
        gross_mean=float(gross.mean()),
        mean=float(net.mean()),
        alpha=alpha.value,
        alpha_t=alpha.t,
        sharpe=stats.sharpe(net, panel.schedule.periods_per_year),
        sortino=stats.sortino(net, panel.schedule.periods_per_year),
        max_drawdown=stats.max_drawdown(net),
        cvar=float(stats.cvar(net, settings.cvar_tail) + periods["liquidation"].to_numpy().mean()),
        traded=traded,
        cost_bps=float(ratio(gross.mean() - net.mean(), traded) / BASIS_POINT),
        break_even_bps=float(ratio(gross.mean(), traded) / BASIS_POINT),
    )


def capacity_table(sample: OutOfSample, kelly: KellyBook, sizes: Sizes) -> pl.DataFrame:
    """The Kelly book's development periods at other amounts of `capital`."""
    rows = []
    for capital in (kelly.settings.capital * step for step in _CAPITAL_STEPS):
        weight = kelly.within_limits(sample.forecasts, sizes.before_capacity, sizes.vetoed, capital)
        periods = sample.book_table(Weights.of(sample.forecasts, weight)).filter(role="development")
        means = periods.select(mean=pl.col("ret").mean(), gross_exposure=(pl.col("long") + pl.col("short")).mean())
        rows.append(means.with_columns(capital=pl.lit(float(capital))))
    return pl.concat(rows)
