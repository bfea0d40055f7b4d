"""Which of a study's settings a backtest can honour. It refuses the others by name."""

from collections.abc import Iterator

from outsample._core.errors import InputError, listing
from outsample.backtesting import Strategy
from outsample.market import MarketData, can_fill_later
from outsample.portfolio import Constructor
from outsample.workflows._study import Study

_SHAPES = ("weighting", "hold_months", "buffer")


def stated_shapes(study: Study) -> set[str]:
    """The keys of `[book]` that change how scores become weights, if they are not at their defaults."""
    settings = study.trial_settings("book")
    return {key for key in _SHAPES if f"book.{key}" in settings}


def fills_at_same_close(strategy: Strategy, market_data: MarketData) -> bool:
    if strategy.same_close and can_fill_later(market_data):
        raise InputError(
            "same_close is for monthly data, or weekly data on a weekly schedule: nobody can trade at the close that "
            "gave the signal, and these bars allow better. Remove it."
        )
    if strategy.same_close is None:
        return strategy.kind == "model" and not can_fill_later(market_data)
    return strategy.same_close


def refuse_idle_settings(study: Study, strategy: Strategy, *, gives_weights: bool) -> None:
    """`gives_weights` says that the strategy is a table or a class, which have no scores."""
    for keys, reason in _idle_settings(study, strategy, gives_weights):
        if keys:
            names = listing(repr(key) for key in sorted(keys))
            raise InputError(f"This backtest cannot use {names}: {reason}. Remove that.")


def _idle_settings(study: Study, strategy: Strategy, gives_weights: bool) -> Iterator[tuple[set[str], str]]:
    """For each rule that applies, the stated keys that break it, and why."""
    given = {key: getattr(strategy, key) for key in strategy.model_fields_set}
    stated = {key for key, value in given.items() if value is not None and value is not False}
    shapes = stated_shapes(study)
    if strategy.kind not in ("momentum", "mean-reversion"):
        yield stated & {"lookback", "skip"}, "lookback and skip are for the built-in signals"
    if gives_weights:
        yield (stated & {"book", "holdings", "long_short"}) | shapes, "a table or a class gives its own weights"
    elif strategy.chosen_book != "top":
        yield stated & {"holdings", "long_short"}, 'holdings and long_short are for book = "top"'
    if strategy.book == "kelly":
        yield shapes, "the Kelly book sizes each period's trades by their odds alone"
    if isinstance(strategy.book, Constructor):
        yield shapes & {"weighting"}, "your constructor gives its own weights"
    if strategy.long_short and study.book.long_only:
        yield {"long_only"}, "long_short asks for shorts"
    if strategy.kelly and strategy.kelly.cap > 1:
        sizes = study.book.stated_limits - {"names", "long_only"}
        yield sizes, "a Kelly pool with a cap above 1 would lever the book past such a limit"
    if strategy.kind == "weights":
        yield stated & {"rebalance"}, "a table is traded on its own dates"
    if strategy.kind == "model":
        if strategy.rebalance not in (None, study.schedule.rebalance):
            yield {"rebalance"}, "the model is rebalanced at each formation, which 'every' under [schedule] sets"
        of_cpcv = study.cpcv.model_fields_set - {"trial_variance", "pbo_blocks"}
        yield of_cpcv, "the model is walk-forward, and has no CPCV"
