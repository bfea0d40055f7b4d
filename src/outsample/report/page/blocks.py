"""The blocks of a report: numbers, tables, charts and the sections that hold them."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.axes import Axes


class Number(str):
    """A figure as it is shown, which remembers all its digits for a CSV file."""

    exact: str | None

    def __new__(cls, text: str, exact: str | None = None) -> Self:
        figure = super().__new__(cls, text)
        figure.exact = exact
        return figure


def number(value: Any, spec: str = ".2f") -> Number:
    """A figure with a true minus sign, or a dash if there is none. With no `spec`, the value is text."""
    if value is None or (isinstance(value, float) and not math.isfinite(value)):
        return Number("–")
    text = format(value, spec)
    if spec and text.startswith("-"):
        text = "−" + text[1:] if text.strip("-0.%") else text[1:]
    return Number(text, str(value))


def between(low: float | None, high: float | None, spec: str) -> Number:
    """A range, or a dash if it has no lower end."""
    start = number(low, spec)
    return Number(f"{start} to {number(high, spec)}", f"[{low}, {high}]") if start.exact else start


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    labels: int = 1
    """How many of the first columns hold text, and are set flush left."""
    muted: Sequence[int] = ()
    """Rows that are shown but never quoted."""

    @classmethod
    def of(
        cls,
        name: str,
        title: str,
        frame: "pl.DataFrame",
        columns: Mapping[str, tuple[str, str]],
        note: str = "",
        *,
        labels: int = 1,
        muted: Sequence[int] = (),
    ) -> "Table":
        """From some `columns` of a frame, each with its heading and its format."""
        specs = [spec for _, spec in columns.values()]
        rows = [
            [number(value, spec) for value, spec in zip(row, specs, strict=True)]
            for row in frame.select(*columns).iter_rows()
        ]
        return cls(
            name, title, [heading for heading, _ in columns.values()], rows, note=note, labels=labels, muted=muted
        )

    def __repr__(self) -> str:
        return f"<Table {self.name!r}: {len(self.rows):,} rows × {len(self.header)} columns>"

    def lines(self) -> Iterator[str]:
        widths = [max(map(len, column)) for column in zip(self.header, *self.rows, strict=True)]
        yield self.title
        for row in (self.header, *self.rows):
            cells = [
                cell.ljust(width) if at < self.labels else cell.rjust(width)
                for at, (cell, width) in enumerate(zip(row, widths, strict=True))
            ]
            yield ("  " + "  ".join(cells)).rstrip()


@dataclass(frozen=True)
class Chart:
    name: str
    title: str
    note: str
    draw: Callable[["Axes"], None]
    height: float = 2.9
    left: float = 0.62
    """Inches, for the labels of the vertical axis."""

    def __repr__(self) -> str:
        return f"<Chart {self.name!r}>"


Block = str | list[str] | Table | Chart
"""A paragraph, a list, a table or a chart."""


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
    apart: bool = False
    """Whether it is boxed off from the rest, as the holdout is."""
    brief: bool = False
    """Whether a terminal shows it too."""

    def __repr__(self) -> str:
        return f"<Section {self.title!r}>"
