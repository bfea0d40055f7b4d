"""The language of `[derived]`. Python's parser reads it, and nothing in it is ever executed."""

import ast
import operator
import re
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from outsample._core.errors import InputError, suggest

MOST_CHARACTERS = 2000
DEEPEST_NESTING = 100
MOST_MONTHS = 600
_CHARACTERS_SHOWN = 60

OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}
# Each function's arguments: `x` is any expression, and `n` a number of months.
FUNCTIONS = {
    "lag": ("xn", "the value n months before"),
    "change": ("xn", "x − lag(x, n)"),
    "growth": ("xn", "x / lag(x, n) − 1"),
    "mean": ("xn", "over the last n months; missing unless every period in them has a value"),
    "sum": ("xn", "likewise"),
    "std": ("xn", "likewise, the sample deviation"),
    "min": ("xn", "likewise"),
    "max": ("xn", "likewise"),
    "compound": ("xn", "likewise, the product of 1 + x, less 1"),
    "rank": ("x", "among the formation's universe, from −0.5 to 0.5"),
    "zscore": ("x", "deviations from the mean of the formation's universe"),
    "log": ("x", "missing unless x is positive"),
    "sqrt": ("x", "missing if x is negative"),
    "abs": ("x", "the size"),
    "sign": ("x", "−1, 0 or 1"),
    "where": ("xxx", "the second if the first is not zero, else the third"),
    "coalesce": ("xx", "the first, or the second where that is missing"),
}
_FUTURE_FUNCTIONS = {"lead", "forward", "future", "next", "ahead"}
_FUTURE_COLUMNS = {"outcome", "residual"}


@dataclass(frozen=True)
class Node:
    """A column's name, a number, or a function or operator with its arguments."""

    symbol: str | float | type
    arguments: tuple["Node", ...] | None
    place: str
    """Where it stands, for a message."""

    def columns(self) -> Iterator[tuple[str, str]]:
        """The name and place of each column that the expression reads."""
        if self.arguments is None and isinstance(self.symbol, str):
            yield self.symbol, self.place
        for argument in self.arguments or ():
            yield from argument.columns()


def tidied(expression: str) -> str:
    """A valid expression, written in one way whatever its spacing or needless brackets."""
    return ast.unparse(ast.parse(re.sub(r"\s", " ", expression).strip(), mode="eval"))


def parse(name: str, expression: str) -> Node:
    """Raises `InputError` at the first place that is malformed or looks ahead."""
    text = re.sub(r"\s", " ", expression).strip()

    def place(at: int) -> str:
        start = max(at - _CHARACTERS_SHOWN, 0)
        stop = at + _CHARACTERS_SHOWN
        shown = f"{text[start:at]}>>>{text[at:stop]}"
        if start > 0:
            shown = f"…{shown}"
        if stop < len(text):
            shown = f"{shown}…"
        return f'{name} = "{shown}", at character {at + 1}'

    if len(text) > MOST_CHARACTERS:
        raise InputError(f"{name} is over {MOST_CHARACTERS:,} characters long. Split it among several derived columns.")
    if "#" in re.sub(r"'[^']*'|\"[^\"]*\"", "", text):  # Python would drop the rest in silence.
        raise InputError(f"{place(text.rindex('#'))}: '#' has no meaning here. Put a comment outside the quotes.")
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        at = (getattr(error, "offset", None) or len(text) + 1) - 1
        raise InputError(
            f"{place(at)}: {getattr(error, 'msg', 'it cannot be read')}. Write arithmetic on columns, such as "
            "a / lag(b, 12). A name with spaces goes in column('...')."
        ) from None
    # Python counts a node's offset in bytes.
    reader = _Reader(lambda node: place(len(text.encode()[: node.col_offset].decode())))
    return reader.read(tree, depth=0)


@dataclass(frozen=True)
class _Reader:
    place: Callable[[ast.expr], str]

    def read(self, node: ast.expr, depth: int) -> Node:
        def applied(symbol: str | type, *arguments: ast.expr) -> Node:
            return Node(symbol, tuple(self.read(argument, depth + 1) for argument in arguments), self.place(node))

        if depth > DEEPEST_NESTING:
            raise self._refuse(
                node, f"it is nested over {DEEPEST_NESTING} deep. Split it among several derived columns."
            )
        match node:
            case ast.Name(id=name) | ast.Call(ast.Name(id="column"), [ast.Constant(str(name))], []):
                if name in _FUTURE_COLUMNS:
                    raise self._refuse(
                        node, f"'{name}' is the next period's, so this looks ahead. 'ret' is the last one's."
                    )
                return Node(name, None, self.place(node))
            case ast.Constant(int(number) | float(number)) if abs(number) < 1e300:
                return Node(float(number), None, self.place(node))
            case ast.UnaryOp(op, operand) if type(op) in OPERATORS:
                return applied(type(op), operand)
            case ast.BinOp(left, op, right) if type(op) in OPERATORS:
                return applied(type(op), left, right)
            case ast.Compare(left, [test], [right]) if type(test) in OPERATORS:
                return applied(type(test), left, right)
            case ast.Call(ast.Name(id=name), arguments, []):
                self._check_call(node, name, arguments)
                return applied(name, *arguments)
            case ast.BinOp(op=ast.BitXor()):
                raise self._refuse(node, "'^' is not a power. Write **.")
        raise self._refuse(
            node,
            f"only columns, numbers, + - * / **, comparisons and the functions {', '.join(FUNCTIONS)} are allowed.",
        )

    def _check_call(self, node: ast.expr, name: str, arguments: list[ast.expr]) -> None:
        if name.lower() in _FUTURE_FUNCTIONS:
            raise self._refuse(node, f"'{name}' looks ahead, and an expression can look only backwards. Use lag.")
        if name not in FUNCTIONS:
            raise self._refuse(node, f"there is no function '{name}'. {suggest(name, [*FUNCTIONS, 'column'])}")
        kinds = FUNCTIONS[name][0]
        if len(arguments) != len(kinds):
            raise self._refuse(node, f"write it as {name}({', '.join(kinds).replace('n', 'months')}).")
        if kinds[-1] == "n":
            fewest = 2 if name == "std" else 1
            match months := arguments[-1]:
                case ast.UnaryOp(ast.USub()):
                    raise self._refuse(months, "a negative number of months looks ahead. Give a positive one.")
                case ast.Constant(int(count)) if fewest <= count <= MOST_MONTHS:
                    return
            raise self._refuse(months, f"give a whole number of months from {fewest} to {MOST_MONTHS}.")

    def _refuse(self, node: ast.expr, problem: str) -> InputError:
        return InputError(f"{self.place(node)}: {problem}")
