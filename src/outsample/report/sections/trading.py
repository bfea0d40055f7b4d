"""The books after costs."""

from collections import Counter
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from outsample._core.errors import counted
from outsample.evaluation import Trading, Window
from outsample.portfolio import BASIS_POINT, RULES, Book
from outsample.report.page import plotting
from outsample.report.page.blocks import Block, Chart, Section, Table, number
from outsample.report.page.plotting import BLUE, ORANGE
from outsample.report.sections.periods import per, plural, return_format

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BOOKS = {"plain": "Plain book", "kelly": "Kelly book", "deciles": "Decile book"}


def after_costs(window: Window, cuts: pl.DataFrame, unit: str) -> str:
    """The sentences of the opening on costs and the Kelly book. `cuts` are those of the window."""
    plain = window.book("plain")
    sentences = []
    if plain.traded:
        sentences.append(
            f"After costs of {number(plain.cost_bps, '.0f')} bp on what it trades, that book earned "
            f"{number(plain.alpha, return_format(unit))} {per(unit)} beyond the factors (t = {number(plain.alpha_t)})."
        )
        if plain.break_even_bps > 0:
            sentences.append(f"It breaks even at {number(plain.break_even_bps, '.0f')} bp.")
        else:
            sentences.append("It loses even at no cost.")
    sentences.append(_the_kelly_book(window, cuts, unit))
    return " ".join(sentences)


def _the_kelly_book(window: Window, cuts: pl.DataFrame, unit: str) -> str:
    reasons = Counter(cuts["emptied"].drop_nulls())
    why = RULES[reasons.most_common(1)[0][0]] if reasons else ""
    if reasons.total() == cuts.height:
        because = "mostly because" if len(reasons) > 1 else "because"
        return f"The Kelly book stayed empty, {because} {why}."
    kelly = window.book("kelly")
    text = (
        f"The Kelly book returned {number(kelly.mean, return_format(unit))} {per(unit)} after costs, with "
        "a Sharpe ratio of "
        f"{number(kelly.sharpe)}."
    )
    if reasons:
        text += f" It was empty in {reasons.total()} of {counted(cuts.height, 'cut')}, when {why}."
    return text


def book_blocks(window: Window, returns: pl.DataFrame, prefix: str, dates: str, unit: str) -> list[Block]:
    rows = []
    for book in window.books:
        if book.hedged:
            rows.append(vars(book) | {"name": _BOOKS[book.book]})
        elif book.traded:
            rows.append(vars(book) | {"name": f"{_BOOKS[book.book]}, unhedged"})
    table = pl.DataFrame(rows)
    columns = {
        "name": ("Book", ""),
        "gross_mean": ("Gross", return_format(unit)),
        "mean": ("Net", return_format(unit)),
        "alpha": ("Net alpha", return_format(unit)),
        "alpha_t": ("Its t", ".2f"),
        "sharpe": ("Sharpe", ".2f"),
        "sortino": ("Sortino", ".2f"),
        "max_drawdown": ("Drawdown", ".0%"),
        "cvar": ("CVaR", ".1%"),
        "traded": ("Traded", ".0%"),
        "cost_bps": ("Cost, bp", ".0f"),
        "break_even_bps": ("Break-even, bp", ".0f"),
    }
    note = (
        f"Returns and trading are for {per(unit)}. Books are hedged for the factors, at no cost, unless they say "
        f"otherwise. CVaR is the mean loss of the worst {plural(unit)} plus the cost of selling out."
    )
    return [Table.of(f"{prefix}books", f"The books, {dates}", table, columns, note), *_equity(returns, prefix, dates)]


def books_section(trading: Trading, settings: Book, dates: str, unit: str) -> Section:
    blocks = book_blocks(trading.development, trading.returns.filter(role="development"), "", dates, unit)
    parts = {
        "source": ("Half-spread is", ""),
        "share": ("Rows", ".0%"),
        "half_spread": ("Half-spread", ".1f"),
        "borrow": ("Borrow", ".1f"),
        "delay": ("Delay", ".1f"),
    }
    risk = trading.risk
    note = (
        "Books pay a cost of delay only if the study sets one. In the classifier's label it follows a GARCH(1,1) of "
        "the leftovers (residual less forecast). Their squares have a lag-1 correlation "
        f"of {number(risk['clustering'], '.3f')} (95% interval {number(risk['clustering_low'], '.3f')} to "
        f"{number(risk['clustering_high'], '.3f')}). {risk['own_fit']:.0%} of the rows have a fit of their own; in "
        f"{risk['explosive']:.1%} it is explosive, and can only veto a trade."
    )
    blocks += [
        Table.of("costs", f"Mean one-way cost in basis points, {dates}", trading.costs, parts, note),
        _against_cost(trading.development, dates, unit),
    ]
    if trading.development.book("kelly").traded:
        blocks.append(_capacity(trading.capacity, settings, dates, unit))
    return Section("After costs", blocks)


def _equity(returns: pl.DataFrame, prefix: str, dates: str) -> list[Chart]:
    books = {_BOOKS[name]: returns.filter(book=name)["ret"].to_numpy() for name in ("plain", "kelly")}
    days = returns.filter(book="plain")["date"].to_numpy()
    return plotting.equity_charts(books, days, prefix, f"Hedged and after costs; {dates}.")


def _against_cost(window: Window, dates: str, unit: str) -> Chart:
    books = [
        (window.book(name), colour) for name, colour in (("plain", BLUE), ("kelly", ORANGE)) if window.book(name).traded
    ]

    def draw(axes: "Axes") -> None:
        reach = np.array([0, 1.2 * max([10.0, *(max(book.cost_bps, book.break_even_bps) for book, _ in books)])])
        for book, colour in books:
            axes.plot(reach, book.gross_mean - book.traded * reach * BASIS_POINT, color=colour, label=_BOOKS[book.book])
            axes.plot(book.cost_bps, book.mean, "o", color=colour)
        axes.set(xlim=reach, xlabel="one-way cost, basis points")
        plotting.zero_line(axes)
        plotting.format_ticks(axes.yaxis, ".2%")

    return Chart(
        "costs",
        "Net return against cost",
        f"{per(unit).capitalize()}, hedged; {dates}. Dots mark the cost that was charged.",
        draw,
        left=0.68,
    )


def _capacity(table: pl.DataFrame, settings: Book, dates: str, unit: str) -> Chart:
    def draw(axes: "Axes") -> None:
        labels = [f"${capital / 1e6:,g}M" for capital in table["capital"]]
        axes.bar(
            labels,
            table["mean"],
            color=[ORANGE if capital == settings.capital else plotting.PALE for capital in table["capital"]],
        )
        axes.set_xlabel("capital")
        plotting.zero_line(axes)
        plotting.format_ticks(axes.yaxis, ".2%")

    note = (
        f"{per(unit).capitalize()}, hedged; {dates}. Positions over {settings.participation:.0%} of daily dollar "
        "volume are cut."
    )
    return Chart("capacity", "The Kelly book's net return against capital", note, draw, left=0.68)
