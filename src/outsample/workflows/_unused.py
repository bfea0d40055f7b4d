"""Naming the settings that a study states and a command has no use for."""

from typing import Literal

from outsample.market import MarketData
from outsample.workflows._study import Study


def unused_settings(study: Study, command: Literal["run", "backtest"], market_data: MarketData) -> list[str]:
    """A warning for each group of them."""
    warnings = []
    if command == "run" and study.strategy and not study.is_the_runs_book:
        warnings.append("[strategy] has no part in this result. It is for `backtest`.")
    return warnings
