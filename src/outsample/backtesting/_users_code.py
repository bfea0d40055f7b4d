"""Calling the function, class or constructor that a user gave as a strategy."""

import threading
from collections.abc import Callable
from typing import Any

from outsample._core.errors import StrategyError

# Nobody has promised that a user's code is safe in threads.
ONE_AT_A_TIME = threading.RLock()


def call_on_prices(function: Callable[[Any], Any], name: str, prices: Any) -> Any:
    try:
        with ONE_AT_A_TIME:
            return function(prices)
    except Exception as error:
        last_date = f"{prices.index[-1]:%Y-%m-%d}"
        raise StrategyError.of(f"{name} failed on {last_date}, the last date that it was shown", error) from error
