"""The page of the forecasts and trades at the latest close."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from outsample._core.errors import counted, listing
from outsample.evaluation import Verdict
from outsample.portfolio import RULES
from outsample.report.page.blocks import Section, Table
from outsample.report.page.page import Page

_MOST_TRADES = 10
_TRADE_COLUMNS = {
    "asset": ("Name", ""),
    "forecast": ("Forecast", ".3%"),
    "holding": ("Held", ".2%"),
    "weight": ("Target", ".2%"),
    "trade_dollars": ("Trade, $", "+,.0f"),
}


def forecast_page(
    table: pl.DataFrame,
    *,
    tag: str,
    close: str,
    trained_to: str,
    capital: float,
    emptied: str | None,
    verdict: Verdict,
    warnings: Sequence[str],
) -> Page:
    """`close` and `trained_to` are dates as they are shown. `emptied` names the rule that emptied the book, if any."""
    headline = f"Forecasts for {counted(table['forecast'].count(), 'name')} from the close of {close}."
    findings = [
        f"The model was trained to {trained_to}. {_the_book(table['weight'].to_numpy(), capital, emptied)}",
        f"The trades add up to {table['trade'].abs().sum():.0%} of capital.",
    ]
    cautions = list(warnings)
    if not verdict.skill_detected:
        state = f"in doubt ({listing(verdict.doubts, 7)})" if verdict.doubts else "not significant"
        cautions.insert(0, f"The result of the development years is {state} after {counted(verdict.trials, 'trial')}.")
    without_forecast = table.filter(pl.col("forecast").is_null())["asset"]
    if len(without_forecast):
        cautions.append(f"These holdings have no forecast, and are sold: {listing(without_forecast, 10)}.")
    return Page("Forecast", headline, findings, cautions=cautions, sections=_trades(table), stamp={"tag": tag})


def _the_book(weights: np.ndarray, capital: float, emptied: str | None) -> str:
    if not weights.any():
        return f"The Kelly book is empty, because {RULES[emptied or 'limits']}."
    longs = counted(int((weights > 0).sum()), "long")
    shorts = counted(int((weights < 0).sum()), "short")
    return (
        f"The Kelly book holds {longs} and {shorts}: {np.abs(weights).sum():.0%} gross and {weights.sum():+.0%} net "
        f"of ${capital:,.0f}."
    )


def _trades(table: pl.DataFrame) -> list[Section]:
    trades = table.filter(pl.col("trade") != 0)
    if trades.is_empty():
        return []
    largest = trades.sort(pl.col("trade").abs(), descending=True, maintain_order=True).head(_MOST_TRADES)
    return [Section("Trades", [Table.of("trades", "The largest trades", largest, _TRADE_COLUMNS)], brief=True)]
