"""Delimited text: parsed in blocks of bounded size."""

import csv
import io
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager
from functools import partial
from itertools import islice
from typing import IO

import numpy as np
import polars as pl

from outsample._core.errors import InputError
from outsample.io._settings import Source
from outsample.io.tables.header import NOT_UTF8, find_header
from outsample.io.tables.table import SAMPLE_ROWS, Batch, Fields, Table

_BLOCK_BYTES = 12 << 20
_HEAD_BYTES = 1 << 16
_LONGEST_LINE = 1 << 23
_HEAD_LINES = 60
_FLOAT = pl.Float64()
# Looking for R's word for a missing number slows the parser by a fifth, so it is the second try.
_QUICK_NULLS = (None, "NA")


class TextTable(Table):
    """A CSV or TSV file, as any stream of bytes."""

    def __init__(
        self, label: str, open_stream: Callable[[], AbstractContextManager[IO[bytes]]], source: Source
    ) -> None:
        self.label = label
        self._open = open_stream
        lines = self._first_lines()
        self._header = find_header(lines, self.fail)
        self._skip_bytes = sum(len(line) for line in lines[: self._header.first_line])
        self._failed_attempts = 0
        # Each column has a fixed cost in every block, so very wide tables take larger ones.
        self._block_bytes = _BLOCK_BYTES * (1 if len(self._header.names) < 500 else 2)
        self.preamble = self._header.preamble
        if self._header.separator != ",":
            self._unclear_number = r"^\s*-?[1-9]\d{0,2}[.,]\d{3}\s*$"
        # Only the first column may have no name: it is an index that pandas or R wrote.
        self._places = {name: place for place, name in enumerate(self._header.names) if name or place == 0}
        super().__init__(label, list(self._places), source)

    def _first_lines(self) -> list[bytes]:
        head = b""
        with self._open() as stream:
            while more := stream.read(_HEAD_BYTES + len(head)):
                head += more
                lines = head.splitlines(keepends=True)
                if len(lines) > _HEAD_LINES:
                    return lines[:_HEAD_LINES]
                if len(lines[-1]) > _LONGEST_LINE:
                    raise self.fail("a line is longer than 8 MB, so this is not a table.")
        return head.splitlines(keepends=True)

    def _blocks(self, size: int) -> Iterator[bytes]:
        """Whole rows, each block under a header that fixes the number of columns."""
        header = self._header.separator.join(map(str, range(len(self._header.names)))).encode()
        with self._open() as stream:
            stream.read(self._skip_bytes)
            buffer = np.empty(size, np.uint8).data  # Used again for each block: fresh memory is slow to touch.
            while True:
                body = buffer[: stream.readinto(buffer)]  # type: ignore[attr-defined]
                block = b"".join([header, b"\n", body, stream.readline()])
                # A line break inside quotes does not end a row.
                while b'"' in block and block.count(b'"') % 2 and len(block) < 4 * _BLOCK_BYTES:
                    more = stream.read(_HEAD_BYTES) + stream.readline()
                    if not more:
                        break
                    block += more
                # Old Macs end a line with a lone carriage return, which polars does not know.
                if b"\r" in block and block.count(b"\r") > block.count(b"\r\n"):
                    block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
                yield block
                if len(body) < size:
                    return

    def _head(self) -> pl.DataFrame:
        return self._parse(next(self._blocks(4 * _HEAD_BYTES)), self.columns).head(SAMPLE_ROWS)

    def _batches(self, fields: Fields) -> Iterator[Batch]:
        for number, block in enumerate(self._blocks(self._block_bytes)):
            yield Batch(load=partial(self._columns, block, fields), place=partial(self._place, number))

    def _place(self, block: int, row: int) -> str:
        before = sum(earlier.count(b"\n") - 1 for earlier in islice(self._blocks(self._block_bytes), block))
        return f"line {self._header.first_line + before + row + 1}"

    def _columns(self, block: bytes, fields: Fields) -> pl.DataFrame:
        kinds = dict(fields.values())
        numbers = {column for column, kind in kinds.items() if kind == "number"}
        if numbers and self._known_mark() == ".":
            for attempt in range(self._failed_attempts, len(_QUICK_NULLS)):
                try:
                    return self._parse(block, kinds, numbers, _QUICK_NULLS[attempt])
                except InputError:
                    self._failed_attempts = max(self._failed_attempts, attempt + 1)
        return self._parse(block, kinds)  # As text, which is slower and allows every spelling.

    def _known_mark(self) -> str | None:
        # Between commas, a number with a decimal comma is quoted, and fails the quick reading.
        return self._decimal or ("." if self._header.separator == "," else self._mark_in_sample)

    def _parse(
        self, block: bytes, wanted: Collection[str], numbers: Collection[str] = (), null: str | None = None
    ) -> pl.DataFrame:
        """The `wanted` columns of a block, as text but for the `numbers`, in which `null` means missing."""
        names = self._header.names
        text = pl.String()
        # Every column is parsed, because polars misses a row with too many cells when given a few.
        schema = {
            str(place): _FLOAT if name in numbers and (name or place == 0) else text for place, name in enumerate(names)
        }
        nulls = {column: null for column, dtype in schema.items() if dtype is _FLOAT} if null else None
        try:
            rows = pl.read_csv(block, separator=self._header.separator, schema=schema, null_values=nulls)
        except pl.exceptions.PolarsError as error:
            raise self._explain(block, str(error)) from None
        stored = rows.get_columns()
        for place, name in enumerate(names):
            if place > 0 and not name and (stored[place].str.strip_chars().str.len_bytes() > 0).any():
                raise self.fail(f"column {place + 1} has values but no name. Give it a header.")
        rows = pl.DataFrame([stored[self._places[name]] for name in wanted])
        rows.columns = list(wanted)
        return rows

    def _explain(self, block: bytes, complaint: str) -> InputError:
        if "utf-8" in complaint:
            return self.fail(NOT_UTF8)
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
