"""The value of a derived expression in each period of every asset's history."""

import ast
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from outsample._core.arrays import Floats, demeaned, ratio
from outsample.features._windows import Windows
from outsample.features.formulas.parser import OPERATORS, Node
from outsample.market import Formations
from outsample.stats import centred_ranks

_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "log": np.log,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "sign": np.sign,
    "where": lambda test, yes, no: np.where(np.isnan(test), np.nan, np.where(test != 0, yes, no)),
    "coalesce": lambda first, second: np.where(np.isnan(first), second, first),
}


class Evaluator:
    """A lag reaches periods in which the asset was outside the universe; a rank counts only those inside."""

    def __init__(self, rows: Formations, inputs: Mapping[str, Floats], over_zero: float = np.nan) -> None:
        self._rows = rows
        self._windows = Windows(rows.history)
        self._over_zero = over_zero
        """What a division by zero gives."""
        self.values = dict(inputs)
        """By cell of the history."""
        self.divided_by_zero = False

    def define(self, name: str, expression: Node) -> None:
        with np.errstate(all="ignore"):
            self.values[name] = self._value(expression)

    def _value(self, node: Node) -> Floats:
        if node.arguments is None:
            if isinstance(node.symbol, str):
                return self.values[node.symbol]
            return np.full(self._rows.history.edges[-1], node.symbol)
        values = self._apply(node.symbol, node.arguments)
        return np.where(np.isfinite(values), values, np.nan)

    def _apply(self, function: Any, arguments: tuple[Node, ...]) -> Floats:
        if function in OPERATORS or function in _ELEMENTWISE:
            operands = list(map(self._value, arguments))
            if function in _ELEMENTWISE:
                return _ELEMENTWISE[function](*operands)
            result = self._divide(*operands) if function is ast.Div else OPERATORS[function](*operands)
            # A comparison, or a power of zero, would hide that an operand is missing.
            return np.where(np.isnan(operands[0]) | np.isnan(operands[-1]), np.nan, result)
        x = self._value(arguments[0])
        if len(arguments) == 1:
            return self._across_assets(function, x)
        months: Any = arguments[1].symbol
        return self._back_in_time(function, x, self._rows.history.schedule.periods_in(months))

    def _divide(self, top: Floats, bottom: Floats) -> Floats:
        zero = (bottom == 0) & ~np.isnan(top)
        self.divided_by_zero |= bool(zero.any())
        return np.where(zero, self._over_zero, top / bottom)

    def _across_assets(self, function: str, x: Floats) -> Floats:
        rows = self._rows
        if function == "rank":
            return rows.by_cell(centred_ranks(rows.by_row(x), rows.edges))
        centred = demeaned(rows.by_row(x), rows.formation)
        squares = np.bincount(rows.formation, np.nan_to_num(centred) ** 2)
        counts = np.bincount(rows.formation, ~np.isnan(centred))
        deviation = np.sqrt(ratio(squares, counts - 1))
        return rows.by_cell(self._divide(centred, deviation[rows.formation]))

    def _back_in_time(self, function: str, x: Floats, periods: int) -> Floats:
        windows = self._windows
        match function:
            case "lag":
                return windows.lag(x, periods)
            case "change":
                return x - windows.lag(x, periods)
            case "growth":
                return self._divide(x, windows.lag(x, periods)) - 1
            case "std":
                return windows.deviation(x, periods)
            case "mean":
                values: Floats = windows.sum(x, periods) / periods
            case "compound":
                values = windows.product(1 + x, periods) - 1
            case _:
                values = {"sum": windows.sum, "min": windows.min, "max": windows.max}[function](x, periods)
        return windows.after(values, periods - 1)
