"""One table, whatever holds it: find its columns, and read them typed."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache, partial
from pathlib import PurePath
from typing import Literal, NamedTuple, TypeAlias

import polars as pl

from outsample._core.errors import InputError, listing, suggest
from outsample._core.threads import in_threads
from outsample.io._settings import Source
from outsample.io.tables import cells

SAMPLE_ROWS = 1000
_DAY_FIRST = {"day-first": True, "month-first": False, None: None}


class Field(NamedTuple):
    """A column and how to read it. A `coded` one is a number, or a letter that means missing."""

    column: str
    kind: Literal["date", "name", "number", "coded"]


Fields: TypeAlias = Mapping[str, Field]


class Batch(NamedTuple):
    """Some rows, still to be parsed, and a way to say where one of them is."""

    load: Callable[[], pl.DataFrame]
    place: Callable[[int], str]


@lru_cache(maxsize=1 << 18)
def header_key(name: str) -> str:
    """What is left of a column name without case and punctuation: `Adj Close` is `adjclose`."""
    return re.sub(r"[\W_]", "", name.casefold())


class Table(ABC):
    """Named columns with rows that can be read in batches."""

    columnar = False
    """Whether reading one column costs much less than reading all."""
    preamble = ""
    """Any text above the header."""
    series_column: str | None = None
    """The one column of values, if the table was a pandas series. It serves whatever its name."""
    _unclear_number = r"^\s*-?[1-9]\d{0,2},\d{3}\s*$"
    """Matches a number such as 1,234, whose mark may be a decimal or a thousands mark."""

    def __init__(self, label: str, columns: Sequence[str], source: Source) -> None:
        self.label = label
        self.columns = list(columns)
        self.source = source
        self._by_key = {header_key(name): name for name in reversed(self.columns)}
        self._day_first = _DAY_FIRST[source.date_order]
        self._decimal: str | None = source.decimal

    @property
    def name(self) -> str:
        """The file's name without its folder, which reports should not give away."""
        return PurePath(self.label).name

    def fail(self, problem: str) -> InputError:
        """An error to raise, which names this table."""
        return InputError(f"{self.label}: {problem}")

    def find(self, *spellings: str) -> str | None:
        """The column with the first of these names that the table has."""
        keys = (header_key(spelling) for spelling in spellings)
        return next((self._by_key[key] for key in keys if key in self._by_key), None)

    def has(self, *names: str) -> bool:
        return all(self.find(name) is not None for name in names)

    def named(self, name: str) -> str:
        """The column that the user called `name`."""
        column = name if name in self.columns else self.find(name)
        if column is None:
            raise self.fail(f"there is no column '{name}'. {suggest(name, self.columns)}")
        return column

    def role(self, role: str, *spellings: str) -> str | None:
        """The column that `columns = {...}` gives this role, else the first with a usual name."""
        if role in self.source.columns:
            return self.named(self.source.columns[role])
        taken = {header_key(name) for name in self.source.columns.values()}
        return self.find(*(name for name in spellings if header_key(name) not in taken))

    def require(self, role: str, *spellings: str) -> str:
        """As `role`, for a column that must be there."""
        column = self.role(role, *spellings)
        if column is None and role not in ("date", "asset"):
            column = self.series_column
        if column is None:
            raise self.fail(
                f"no column holds the {role}; its columns are {listing(self.columns, 12)}. "
                f'Name the one that does: columns = {{ {role} = "..." }}.'
            )
        return column

    @cached_property
    def sample(self) -> pl.DataFrame:
        """The first rows, as they are stored."""
        return self._head()

    def holds_numbers(self, column: str) -> bool:
        """Whether the column holds measurements, and not labels or dates."""
        values = self.sample[column]
        if cells.is_text(values) and not values.count():
            values = self.distinct(column)
        if cells.is_text(values):
            return cells.share_of_numbers(values) > 0.5
        return not values.dtype.is_temporal()

    def holds_dates(self, column: str) -> bool:
        """Whether the column starts with dates that could not be plain numbers."""
        values = self.sample[column].drop_nulls().head(20)
        if values.dtype.is_temporal() or values.is_empty():
            return values.dtype.is_temporal()
        try:
            dates = cells.to_dates(values, lambda spellings: bool(cells.order_shown(spellings)))
        except cells.BadCell:
            return False
        return dates.count() > 0

    def distinct(self, column: str) -> pl.Series:
        """The distinct values of a whole column, as sorted text."""
        batches = self._batches({column: Field(column, "name")})
        values = [batch.load()[column].unique().cast(pl.String) for batch in batches]
        return pl.concat([pl.Series(dtype=pl.String), *values]).unique().drop_nulls().sort()

    def tasks(self, fields: Fields) -> Iterator[Callable[[], pl.DataFrame]]:
        """Calls that each give a batch of typed rows, under the keys of `fields`."""
        return (partial(self._load, batch, fields) for batch in self._batches(fields))

    def parse(self, rows: pl.DataFrame, fields: Fields) -> pl.DataFrame:
        """Type some rows that were taken from this table as they are stored."""
        return self._load(Batch(lambda: rows, lambda _: ""), fields)

    def _load(self, batch: Batch, fields: Fields) -> pl.DataFrame:
        rows = batch.load()
        try:
            return self._typed(rows, fields, batch.place)
        except InputError:  # Rows that are not data are rare, so they are looked for only now.
            tidied = _blank_non_data(rows, fields)
        return self._typed(tidied, fields, batch.place)

    def _typed(self, rows: pl.DataFrame, fields: Fields, place: Callable[[int], str]) -> pl.DataFrame:
        stored = rows.to_dict()
        typed = []
        for key, (column, kind) in fields.items():
            values = stored[column]
            try:
                if kind == "date":
                    values = cells.to_dates(values, partial(self._is_day_first, column))
                elif kind == "name":
                    values = cells.to_names(values)
                else:
                    values = cells.to_numbers(values, self._decimal_mark, letters_are_missing=kind == "coded")
            except cells.BadCell as bad:
                row = (values.cast(pl.String) == str(bad.value)).arg_max() or 0
                where = ", ".join(filter(None, [self.label, place(row), f"column '{column}'"]))
                raise InputError(f"{where}: '{bad.value}' {bad.problem}") from None
            typed.append(values.alias(key))
        return pl.DataFrame(typed)

    def _is_day_first(self, column: str, spellings: list[str]) -> bool:
        """As the settings say, or these dates show, or any date of the column shows."""
        if self._day_first is None:
            self._day_first = cells.order_shown(spellings)
        if self._day_first is None:
            self._day_first = cells.order_shown(self.distinct(column))
        if self._day_first is None:
            raise cells.BadCell(
                max(spellings),
                "could put the day or the month first, and no date in the column tells. "
                'Set date_order = "day-first" or "month-first".',
            )
        return self._day_first

    def _decimal_mark(self, text: pl.Series) -> str:
        if self._decimal is None:
            self._decimal = self._mark_in_sample or _mark_shown(text)
        if self._decimal is None:
            unclear = text.filter(text.str.contains(self._unclear_number))
            if len(unclear):
                raise cells.BadCell(
                    unclear[0], 'could hold a decimal mark or a thousands mark. Set decimal = "." or ",".'
                )
        return self._decimal or "."

    @cached_property
    def _mark_in_sample(self) -> str | None:
        text = [column.cast(pl.String) for column in self.sample if cells.is_text(column)]
        return _mark_shown(pl.concat(text)) if text else None

    @abstractmethod
    def _head(self) -> pl.DataFrame: ...

    @abstractmethod
    def _batches(self, fields: Fields) -> Iterator[Batch]: ...


def read_all(parts: Iterable[tuple[Table, Fields]]) -> pl.DataFrame:
    """The typed rows of several tables, one after another. No row is dropped."""
    return pl.concat((batch for _, batch in read_batches(parts)), how="diagonal_relaxed", rechunk=False)


def read_batches(parts: Iterable[tuple[Table, Fields]]) -> Iterator[tuple[int, pl.DataFrame]]:
    """The same in batches, each with the number of its table among `parts`."""

    def load(numbered: tuple[int, Callable[[], pl.DataFrame]]) -> tuple[int, pl.DataFrame]:
        number, task = numbered
        return number, task()

    tasks = ((number, task) for number, (table, fields) in enumerate(parts) for task in table.tasks(fields))
    return in_threads(load, tasks)


def _mark_shown(text: pl.Series) -> str | None:
    """The decimal mark of the numbers that can be read in only one way."""

    def count(mark: str, other: str) -> int:
        forms = [
            rf"(?:0?|\d{{4,}}){mark}\d+",  # 0.123 or 1234.567
            rf"\d+{mark}(?:\d{{1,2}}|\d{{4,}})",  # 1.23 or 1.2345
            rf"\d{{1,3}}(?:[{other}\s]\d{{3}})+{mark}\d+",  # 1,234.567
            rf"\d{{1,3}}(?:{other}\d{{3}}){{2,}}",  # 1,234,567
        ]
        pattern = rf"^\s*[-+−]?(?:{'|'.join(forms)})(?:[eE][-+]?\d+)?\s*%?$"
        return int(text.str.contains(pattern).sum())

    points = count(r"\.", ",")
    commas = count(",", r"\.")
    if points == commas:
        return None
    return "." if points > commas else ","


def _blank_non_data(rows: pl.DataFrame, fields: Fields) -> pl.DataFrame:
    """Empty the rows that repeat the header, or hold only a remark such as `Source: CRSP`."""
    text = {name: pl.col(name).cast(pl.String).str.strip_chars() for name in rows.columns}
    dates = [text[column] for column, kind in fields.values() if kind == "date"]
    filled = pl.sum_horizontal(cell.str.len_bytes() > 0 for cell in text.values())
    header = pl.all_horizontal(cell == name for name, cell in text.items())
    remark = pl.lit(False)
    if dates and len(text) > 1:
        remark = (filled == 1) & pl.any_horizontal(cell.str.len_bytes() > 0 for cell in dates)
    return rows.select(pl.when(~(header | remark).fill_null(False)).then(pl.all()).name.keep())
