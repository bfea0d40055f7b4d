"""The value of a derived expression in each month of every asset's history."""

import ast
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from outsample._core.arrays import Floats, demeaned, ratio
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
_OVER_A_WINDOW = {"sum": np.add, "min": np.minimum, "max": np.maximum}


class Evaluator:
    """A lag reaches months in which the asset was outside the universe; a rank counts only those inside."""

    def __init__(self, rows: Formations, inputs: Mapping[str, Floats], over_zero: float = np.nan) -> None:
        self._rows, self._age, self._over_zero = rows, rows.history.age, over_zero
        self.values = dict(inputs)
        """By cell of the history."""
        self.met_zero = False

    def define(self, name: str, expression: Node) -> None:
        with np.errstate(all="ignore"):
            self.values[name] = self._value(expression)

    def _value(self, node: Node) -> Floats:
        if node.arguments is None:
            return self.values[node.what] if isinstance(node.what, str) else np.full(len(self._age), node.what)
        values = self._apply(node.what, node.arguments)
        return np.where(np.isfinite(values), values, np.nan)

    def _apply(self, what: Any, arguments: tuple[Node, ...]) -> Floats:
        if what in OPERATORS or what in _ELEMENTWISE:
            operands = list(map(self._value, arguments))
            if what in _ELEMENTWISE:
                return _ELEMENTWISE[what](*operands)
            result = self._divide(*operands) if what is ast.Div else OPERATORS[what](*operands)
            # A comparison, or a power of zero, would hide that an operand is missing.
            return np.where(np.isnan(operands[0]) | np.isnan(operands[-1]), np.nan, result)
        x = self._value(arguments[0])
        if len(arguments) == 1:
            return self._across_the_month(what, x)
        months: Any = arguments[1].what
        return self._back_in_time(what, x, int(months))

    def _divide(self, top: Floats, bottom: Floats) -> Floats:
        zero = (bottom == 0) & ~np.isnan(top)
        self.met_zero |= bool(zero.any())
        return np.where(zero, self._over_zero, top / bottom)

    def _across_the_month(self, what: str, x: Floats) -> Floats:
        rows = self._rows
        if what == "rank":
            return rows.by_cell(centred_ranks(rows.by_row(x), rows.edges))
        centred = demeaned(rows.by_row(x), rows.formation)
        squares, counts = (
            np.bincount(rows.formation, each) for each in (np.nan_to_num(centred) ** 2, ~np.isnan(centred))
        )
        return rows.by_cell(self._divide(centred, np.sqrt(ratio(squares, counts - 1))[rows.formation]))

    def _back_in_time(self, what: str, x: Floats, months: int) -> Floats:
        match what:
            case "lag":
                return self._lag(x, months)
            case "change":
                return x - self._lag(x, months)
            case "growth":
                return self._divide(x, self._lag(x, months)) - 1
            case "mean":
                return self._fold(np.add, x, months) / months
            case "compound":
                return self._fold(np.multiply, 1 + x, months) - 1
            case "std":
                # From the latest value, so that a level that never moved has a deviation of exactly zero.
                sums, squares = np.zeros((2, len(x)))
                for back in range(1, min(months, len(x))):
                    step = x[:-back] - x[back:]
                    sums[back:] += step
                    squares[back:] += step * step
                return self._aged(np.sqrt(np.maximum(squares - sums**2 / months, 0) / (months - 1)), months - 1)
        return self._fold(_OVER_A_WINDOW[what], x, months)

    def _fold(self, combine: np.ufunc, x: Floats, months: int) -> Floats:
        """Each window afresh: a running sum would carry the rounding of every earlier month and asset."""
        total = x.copy()
        for back in range(1, min(months, len(x))):
            combine(total[back:], x[:-back], out=total[back:])
        return self._aged(total, months - 1)

    def _lag(self, x: Floats, months: int) -> Floats:
        return self._aged(np.roll(x, months), months)

    def _aged(self, values: Floats, months: int) -> Floats:
        """Missing where so many months back lies in another asset's history."""
        return np.where(self._age >= months, values, np.nan)
