"""Finding the separator and the column names in the first lines of delimited text."""

import csv
import re
from collections import Counter
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

from outsample._core.errors import InputError
from outsample.io.tables.spellings import ASSET, DATE, FIRM, PERIOD
from outsample.io.tables.table import header_key

NOT_UTF8 = 'the file is not UTF-8 text. Save it again as UTF-8 ("CSV UTF-8" in Excel).'
_KEY_NAMES = {header_key(name) for name in ASSET + DATE + FIRM + PERIOD}
_STARTS_LIKE_A_DATE = re.compile(r"\d{1,4}[-/.\d]{4}")


class Header(NamedTuple):
    separator: str
    names: list[str]
    first_line: int
    """Lines before the first row of data."""
    preamble: str
    """Any text above the names."""


def find_header(raw_lines: list[bytes], fail: Callable[[str], InputError]) -> Header:
    """The header among a file's first lines, which may start with titles and remarks."""
    try:
        lines = [line.decode("utf-8-sig").rstrip("\r\n") for line in raw_lines]
    except UnicodeDecodeError:
        raise fail(NOT_UTF8) from None
    if not any(line.strip() for line in lines):
        raise fail("the file is empty. Export it again.")
    separator = _separator(lines)
    rows = [_split(line, separator) for line in lines]
    table_rows = [row for row in rows if _filled_cells(row) > 1 or (len(row) > 1 and row[1])]
    if not table_rows:
        raise fail("it has one column only. Separate columns with commas, semicolons or tabs.")
    if yfinance := _yfinance_header(rows, separator):
        return yfinance

    # The commonest number of cells. Later rows win a tie, since they are data.
    length = Counter(len(row) for row in reversed(table_rows)).most_common(1)[0][0]
    header = _row_of_names(table_rows, length)
    names = header + [""] * (length - len(header))
    repeated = [name for name, times in Counter(names).items() if name and times > 1]
    if repeated:
        raise fail(f"two columns are called '{repeated[0]}'. Rename or remove one.")
    line = rows.index(header)
    return Header(separator, names, first_line=line + 1, preamble="\n".join(lines[:line]))


def _separator(lines: list[str]) -> str:
    # The last lines are data, whatever stands above the header. A comma loses ties, since it may be a decimal mark.
    unquoted = [re.sub(r'"[^"]*"', "", line) for line in lines if line.strip()][-9:]
    return max("\t;|,", key=lambda mark: sum(mark in line for line in unquoted))


def _row_of_names(rows: list[list[str]], length: int) -> list[str]:
    """The row with the most usual names of keys; else the one above the first date; else the first full one."""
    width = max(_filled_width(row) for row in rows if len(row) == length)
    naming_keys = [row for row in rows if _count_keys(row) and _filled_cells(row) >= min(width - 1, 3)]
    if naming_keys:
        return max(naming_keys, key=_count_keys)
    for row, below in pairwise(rows):
        if len(below) == length and _STARTS_LIKE_A_DATE.match(below[0]):
            return row
    full_rows = [row for row in rows if _filled_width(row) >= width and all(row[1:width])]
    return (full_rows or rows)[0]


def _yfinance_header(rows: list[list[str]], separator: str) -> Header | None:
    """yfinance's two rows of names, joined the way pandas prints such a column."""
    first_cells = [header_key(row[0]) if row else "" for row in rows]
    for line in range(len(rows) - 1):
        if {first_cells[line], first_cells[line + 1]} == {"price", "ticker"}:
            pairs = list(zip(rows[line], rows[line + 1], strict=False))[1:]
            names = ["Date", *(str(pair) if any(pair) else "" for pair in pairs)]
            first_line = line + 2
            if first_line < len(rows) and first_cells[first_line] in ("date", "datetime"):
                first_line += 1  # A third row names the index.
            return Header(separator, names, first_line, preamble="")
    return None


def _split(line: str, separator: str) -> list[str]:
    if '"' in line:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=separator != "\t"), [])
    else:
        cells = line.split(separator)
    return [cell.strip() for cell in cells]


def _count_keys(row: list[str]) -> int:
    return len(_KEY_NAMES.intersection(header_key(cell) for cell in row if cell and not cell[-1].isdigit()))


def _filled_cells(row: list[str]) -> int:
    return sum(map(bool, row))


def _filled_width(row: list[str]) -> int:
    """The number of cells up to the last one that is filled."""
    return next(place + 1 for place in reversed(range(len(row))) if row[place])
