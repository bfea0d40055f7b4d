"""Delimited text: find the separator and the header, then parse in bounded blocks."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager
from functools import partial
from itertools import islice, pairwise
from typing import IO, NamedTuple

import numpy as np
import polars as pl

from outsample._core.errors import InputError
from outsample.io._settings import Source
from outsample.io.tables.spellings import ASSET, DATE, FIRM, PERIOD
from outsample.io.tables.table import SAMPLE_ROWS, Batch, Fields, Table, header_key

_BLOCK_BYTES = 12 << 20
_HEAD_BYTES = 1 << 16
_LONGEST_LINE = 1 << 23
_HEAD_LINES = 60
_FLOAT = pl.Float64()
# Looking for R's word for a missing number slows the parser by a fifth, so it is the second try.
_QUICK_NULLS = (None, "NA")
_KEY_NAMES = {header_key(name) for name in ASSET + DATE + FIRM + PERIOD}
_NOT_UTF8 = 'the file is not UTF-8 text. Save it again as UTF-8 ("CSV UTF-8" in Excel).'


class _Header(NamedTuple):
    separator: str
    names: list[str]
    first_line: int
    """Lines before the first row of data."""
    preamble: str


class TextTable(Table):
    """A CSV or TSV file, as any stream of bytes."""

    def __init__(
        self, label: str, open_stream: Callable[[], AbstractContextManager[IO[bytes]]], source: Source
    ) -> None:
        self.label, self._open = label, open_stream
        lines = self._first_lines()
        self._header = _find_header(lines, self.fail)
        self._skip_bytes = sum(len(line) for line in lines[: self._header.first_line])
        self._failed_attempts = 0
        # Each column has a fixed cost in every block, so very wide tables take larger ones.
        self._block_bytes = _BLOCK_BYTES * (1 if len(self._header.names) < 500 else 2)
        self.preamble = self._header.preamble
        if self._header.separator != ",":
            self._unclear_number = r"^\s*-?[1-9]\d{0,2}[.,]\d{3}\s*$"
        names = self._header.names
        self._places = {name: at for at, name in enumerate(names) if name or not at}
        super().__init__(label, list(self._places), source)

    def _first_lines(self) -> list[bytes]:
        head = b""
        with self._open() as stream:
            while more := stream.read(_HEAD_BYTES + len(head)):
                head += more
                if len(lines := head.splitlines(keepends=True)) > _HEAD_LINES:
                    return lines[:_HEAD_LINES]
                if len(lines[-1]) > _LONGEST_LINE:
                    raise self.fail("a line is longer than 8 MB, so this is not a table.")
        return head.splitlines(keepends=True)

    def _blocks(self, size: int) -> Iterator[bytes]:
        """Whole rows, each block under a header that fixes the number of columns."""
        header = self._header.separator.join(map(str, range(len(self._header.names)))).encode()
        with self._open() as stream:
            stream.read(self._skip_bytes)
            room = np.empty(size, np.uint8).data  # Used again for each block: fresh memory is slow to touch.
            while True:
                body = room[: stream.readinto(room)]  # type: ignore[attr-defined]
                block = b"".join([header, b"\n", body, stream.readline()])
                # A line break inside quotes does not end a row.
                while b'"' in block and block.count(b'"') % 2 and len(block) < 4 * _BLOCK_BYTES:
                    if not (more := stream.read(_HEAD_BYTES) + stream.readline()):
                        break
                    block += more
                lone_returns = b"\r" in block and block.count(b"\r") > block.count(b"\r\n")
                yield block.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if lone_returns else block
                if len(body) < size:
                    return

    def _head(self) -> pl.DataFrame:
        return self._parse(next(self._blocks(4 * _HEAD_BYTES)), self.columns).head(SAMPLE_ROWS)

    def _batches(self, fields: Fields) -> Iterator[Batch]:
        for number, block in enumerate(self._blocks(self._block_bytes)):
            yield Batch(partial(self._columns, block, fields), partial(self._place, number))

    def _place(self, block: int, row: int) -> str:
        before = sum(earlier.count(b"\n") - 1 for earlier in islice(self._blocks(self._block_bytes), block))
        return f"line {self._header.first_line + before + row + 1}"

    def _columns(self, block: bytes, fields: Fields) -> pl.DataFrame:
        kinds = dict(fields.values())
        numbers = {column for column, kind in kinds.items() if kind == "number"}
        if numbers and self._known_mark(self._header.separator == ",") == ".":
            for attempt in range(self._failed_attempts, len(_QUICK_NULLS)):
                try:
                    return self._parse(block, kinds, numbers, _QUICK_NULLS[attempt])
                except InputError:
                    self._failed_attempts = max(self._failed_attempts, attempt + 1)
        return self._parse(block, kinds)  # As text, which is slower and allows every spelling.

    def _known_mark(self, comma_separated: bool) -> str | None:
        # Between commas, a number with a decimal comma is quoted, and fails the quick reading.
        return self._decimal or ("." if comma_separated else self._mark_in_sample)

    def _parse(
        self, block: bytes, wanted: Collection[str], numbers: Collection[str] = (), null: str | None = None
    ) -> pl.DataFrame:
        names = self._header.names
        text = pl.String()
        # Every column is parsed, because polars misses a row with too many cells when given a few.
        schema = {str(at): _FLOAT if name in numbers and (name or not at) else text for at, name in enumerate(names)}
        nulls = {at: null for at, kind in schema.items() if kind is _FLOAT} if null else None
        try:
            rows = pl.read_csv(block, separator=self._header.separator, schema=schema, null_values=nulls)
        except pl.exceptions.PolarsError as error:
            raise self._explain(block, str(error)) from None
        stored = rows.get_columns()
        for at, name in enumerate(names):
            if at and not name and (stored[at].str.strip_chars().str.len_bytes() > 0).any():
                raise self.fail(f"column {at + 1} has values but no name. Give it a header.")
        rows = pl.DataFrame([stored[self._places[name]] for name in wanted])
        rows.columns = list(wanted)
        return rows

    def _explain(self, block: bytes, complaint: str) -> InputError:
        if "utf-8" in complaint:
            return self.fail(_NOT_UTF8)
        if "more fields" in complaint:
            text = io.StringIO(block.decode(errors="replace"))
            for row in csv.reader(text, delimiter=self._header.separator):
                if len(row) > len(self._header.names):
                    shown = self._header.separator.join(row)[:120]
                    return self.fail(
                        f"the row '{shown}' has {len(row)} cells under {len(self._header.names)} "
                        "column names. Put quotes around any cell that holds the separator."
                    )
        first = complaint.splitlines()[0][:200]
        return self.fail(f"the text is not a table ({first}). Look for a stray quotation mark.")


def _find_header(raw_lines: list[bytes], fail: Callable[[str], InputError]) -> _Header:
    try:
        lines = [line.decode("utf-8-sig").rstrip("\r\n") for line in raw_lines]
    except UnicodeDecodeError:
        raise fail(_NOT_UTF8) from None
    if not any(line.strip() for line in lines):
        raise fail("the file is empty. Export it again.")
    # The last lines are data, whatever stands above the header. A comma loses ties, since it
    # may be a decimal mark.
    last = [re.sub(r'"[^"]*"', "", line) for line in lines if line.strip()][-9:]
    separator = max("\t;|,", key=lambda mark: sum(mark in line for line in last))
    rows = [_split(line, separator) for line in lines]
    filled = [row for row in rows if sum(map(bool, row)) > 1 or (len(row) > 1 and row[1])]
    if not filled:
        raise fail("it has one column only. Separate columns with commas, semicolons or tabs.")
    length = Counter(len(row) for row in reversed(filled)).most_common(1)[0][0]
    width = max(_filled_width(row) for row in filled if len(row) == length)

    def names_keys(row: list[str]) -> int:
        return len(_KEY_NAMES.intersection(header_key(cell) for cell in row if cell and not cell[-1].isdigit()))

    if stacked := _stacked_names(rows):
        return _Header(separator, stacked[0], stacked[1], "")
    full = [row for row in filled if _filled_width(row) >= width and all(row[1:width])]
    named = [row for row in filled if names_keys(row) and sum(map(bool, row)) >= min(width - 1, 3)]
    # Without a known name, the header is what stands right above the first row that starts with a date.
    above_data = (
        row for row, below in pairwise(filled) if len(below) == length and re.match(r"\d{1,4}[-/.\d]{4}", below[0])
    )
    header = max(named, key=names_keys) if named else next(above_data, (full or filled)[0])
    at = rows.index(header)
    names = header + [""] * (length - len(header))
    if repeated := [name for name, times in Counter(names).items() if name and times > 1]:
        raise fail(f"two columns are called '{repeated[0]}'. Rename or remove one.")
    return _Header(separator, names, at + 1, "\n".join(lines[:at]))


def _stacked_names(rows: list[list[str]]) -> tuple[list[str], int] | None:
    """yfinance's two rows of names, joined the way pandas prints such a column."""
    starts = [header_key(row[0]) if row else "" for row in rows]
    for at in range(len(rows) - 1):
        if {starts[at], starts[at + 1]} == {"price", "ticker"}:
            pairs = list(zip(rows[at], rows[at + 1], strict=False))[1:]
            third = starts[at + 2 : at + 3] in (["date"], ["datetime"])
            return ["Date", *(str(pair) if any(pair) else "" for pair in pairs)], at + 2 + third
    return None


def _split(line: str, separator: str) -> list[str]:
    quoted = csv.reader([line], delimiter=separator, skipinitialspace=separator != "\t")
    return [cell.strip() for cell in (next(quoted, []) if '"' in line else line.split(separator))]


def _filled_width(row: list[str]) -> int:
    return next(at + 1 for at in reversed(range(len(row))) if row[at])
