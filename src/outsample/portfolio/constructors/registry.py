"""The constructors that `book` can name, but for the Kelly book, which needs the model's classifier too."""

from collections.abc import Callable
from functools import partial

from outsample._core.arrays import Floats, Ints
from outsample._core.errors import InputError, counted
from outsample.market import History
from outsample.models import Forecasts
from outsample.portfolio._settings import Book
from outsample.portfolio._weights import Constructor
from outsample.portfolio.constructors.deciles import DecileBook
from outsample.portfolio.constructors.plain import PlainBook
from outsample.portfolio.constructors.rules import BookRules
from outsample.portfolio.constructors.top import TopBook

CONSTRUCTORS: dict[str, Callable[[BookRules], Constructor]] = {
    "plain": PlainBook,
    "deciles": DecileBook,
    "top": TopBook,
}


def book_rules(settings: Book, history: History, periods: Ints) -> BookRules:
    """For forecasts whose formation n is at, or next after, the close of `periods[n]`."""
    market_values = None
    if settings.weighting == "value":
        if history.size_field != "market_cap":
            raise InputError(
                'weighting = "value" needs market values. Add a market_cap column to the returns, or remove it from '
                "[book]."
            )
        market_values = partial(_market_values, history, periods)
    return BookRules(
        long_only=settings.long_only,
        market_values=market_values,
        hold_periods=history.schedule.periods_in(settings.hold_months or 0) or 1,
        buffer=settings.buffer,
    )


def _market_values(history: History, periods: Ints, forecasts: Forecasts) -> Floats:
    return history.look_up(history.fields["market_cap"], forecasts.asset, periods[forecasts.period])


def without_market_value(rules: BookRules, forecasts: Forecasts) -> list[str]:
    """A warning, if value weights leave some names out."""
    lacking = int((rules.stakes(forecasts) == 0).sum()) if rules.market_values else 0
    if not lacking:
        return []
    return [
        f"{counted(lacking, 'row')} of {len(forecasts):,} have no market value, so the value-weighted book gives them "
        "no weight."
    ]
