"""Dates, numbers and names, however they were spelled."""

import calendar
import datetime as dt
import re
import string
import unicodedata
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import cast

import numpy as np
import polars as pl

from outsample._core.dates import FIRST_YEAR, LAST_YEAR
from outsample.io.tables.distinct import by_distinct

MISSING_WORDS = ["", ".", "-", "--", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none"]
_SPREADSHEET_ERRORS = ["#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"]
# How Compustat's link table marks a link that has not ended.
_OPEN_ENDS = ["e", ".e", "99999999"]
_IN_NUMBERS = {"−": "-", "$": "", "%": "", "true": "1", "false": "0", "yes": "1", "no": "0"}

_CAPITALS = list(string.ascii_uppercase)
_MONTH_NAMES = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
# Each is a format for polars, and the pattern of the cells that are exactly in it.
_ISO = ("%Y-%m-%d", r"^[0-9]{4}-[0-9]{2}-[0-9]{2}$")
_COMPACT = ("%Y%m%d", r"^[0-9]{8}$")
_TIME = re.compile(r"(?<=\d)(?:t|,? +|:)\d{1,2}:\d{2}.*$")
_YEAR_FIRST = re.compile(r"(\d{4})(?:[-/.m](\d{1,2})(?:[-/.](\d{1,2}))?|(\d\d)(\d\d)?(?:\.0)?)")
_YEAR_LAST = re.compile(r"(\d{1,2})[-/.](\d{1,2})[-/.](\d{4}|\d\d)")
_MONTH_YEAR = re.compile(r"(\d{1,2})[-/.](\d{4})")
_DAY_NAME_YEAR = re.compile(r"(\d{1,2})[-/. ]*([a-z]{3,9})[-/., ]*(\d{4}|\d\d)")
_NAME_DAY_YEAR = re.compile(r"([a-z]{3,9})[-/. ]*(?:(\d{1,2}),? +)?(\d{4})")


class BadCell(Exception):
    """A value that cannot be read. The table that catches this knows the file and the row."""

    def __init__(self, value: object, problem: str) -> None:
        self.value = value
        self.problem = problem


def is_text(column: pl.Series) -> bool:
    return column.dtype in (pl.String, pl.Categorical, pl.Enum)


def to_names(column: pl.Series) -> pl.Series:
    """Identifiers and labels as categories. `NA`, `TRUE` and `007` stay what they are."""

    def clean(values: pl.Series) -> pl.Series:
        if values.dtype.is_float():
            values = values.fill_nan(None)
        text = values.cast(pl.String)
        if text.str.contains(r"^[0-9A-Za-z]+$").all():
            return text.cast(pl.Categorical)
        text = text.str.normalize("NFKC").str.strip_chars()
        # Whole numbers pick up ".0" in any tool that has seen a blank among them.
        text = text.str.strip_chars('"\0').str.replace(r"^(\d+)\.0$", "$1")
        return text.replace("", None).cast(pl.Categorical)

    return by_distinct(column, clean)


def to_dates(column: pl.Series, day_first: Callable[[list[str]], bool]) -> pl.Series:
    """Local calendar days; a month alone stands for its last day.

    `day_first` is asked, with the values in question, only about dates such as 03/04/2020.
    """

    def parse(values: pl.Series) -> pl.Series:
        text = values.cast(pl.String)
        layout, pattern = _COMPACT if text.str.len_bytes().max() == len("20200131") else _ISO
        # Polars is lenient about spaces and short numbers, so it gets only cells in exactly that layout.
        quick = pl.when(pl.first().str.contains(pattern)).then(
            pl.first().str.to_date(layout, strict=False, cache=False)
        )
        dates = text.to_frame().select(quick).to_series()
        if dates.null_count() == text.null_count():
            return dates
        others = dates.is_null().arg_true()
        spellings = text.gather(others).fill_null("").to_list()
        year_last = [spelling for spelling in spellings if _YEAR_LAST.match(spelling.strip())]
        is_day_first = bool(year_last) and day_first(year_last)
        parsed = pl.Series([parse_date(spelling, is_day_first) for spelling in spellings], dtype=pl.Date)
        _refuse_unclear_century(spellings, parsed)
        return dates.scatter(others, parsed)

    if column.dtype in (pl.Date, pl.Datetime):
        return _in_the_calendar(column.dt.date(), column)
    return by_distinct(column, lambda values: _in_the_calendar(parse(values), values))


def _in_the_calendar(dates: pl.Series, written: pl.Series) -> pl.Series:
    """Refuse a date that is too early. One in the far future is how databases write an open end, and is missing."""
    earliest = dt.date(FIRST_YEAR, 1, 1)
    latest = dt.date(LAST_YEAR, 1, 1)
    first = cast(dt.date, dates.min() or earliest)
    last = cast(dt.date, dates.max() or earliest)
    if first < earliest:
        raise BadCell(written.filter(dates < earliest)[0], f"is before {FIRST_YEAR}. Correct it.")
    return dates.set(dates >= latest, None) if last >= latest else dates


def order_shown(spellings: Iterable[str]) -> bool | None:
    """Whether dates such as 31/01/2020 put the day first, or None if none of them tells."""
    for spelling in spellings:
        match = _YEAR_LAST.match(spelling.strip())
        if match and max(int(match[1]), int(match[2])) > 12:
            return int(match[1]) > 12
    return None


@lru_cache(maxsize=1 << 17)
def parse_date(spelling: str, day_first: bool = False) -> dt.date | None:
    """One cell as a date, or None if it says that it is missing."""
    text = _TIME.sub("", unicodedata.normalize("NFKC", spelling).strip(' \t"').lower())
    if text in MISSING_WORDS or text in _OPEN_ENDS:
        return None
    try:
        year, month, day = _date_parts(text, day_first)
        full_year = int(year)
        if len(year) == 2:
            full_year += 2000 if 2000 + full_year <= dt.date.today().year else 1900
        month_number = int(month) if month.isdigit() else _MONTH_NAMES.index(month[:3]) + 1
        last_day = calendar.monthrange(full_year, month_number)[1]
        return dt.date(full_year, month_number, int(day) if day else last_day)
    except ValueError:
        if re.fullmatch(r"\d{5}(\.\d+)?", text):
            problem = "is a day number, and programs count those from different days"
        else:
            problem = "is not a date"
        raise BadCell(spelling, f"{problem}. Write dates as 2020-01-31.") from None


def _date_parts(text: str, day_first: bool) -> tuple[str, str, str | None]:
    """The year, the month and the day if there is one, as they are written."""
    if match := _YEAR_FIRST.fullmatch(text):
        return match[1], match[2] or match[4], match[3] or match[5]
    if match := _YEAR_LAST.fullmatch(text):
        return (match[3], match[2], match[1]) if day_first else (match[3], match[1], match[2])
    if match := _MONTH_YEAR.fullmatch(text):
        return match[2], match[1], None
    if match := _DAY_NAME_YEAR.fullmatch(text):
        return match[3], match[2], match[1]
    if match := _NAME_DAY_YEAR.fullmatch(text):
        return match[3], match[1], match[2]
    raise ValueError(text)


def _refuse_unclear_century(spellings: list[str], dates: pl.Series) -> None:
    years = dates.dt.year().drop_nulls().to_numpy()
    if len(years) and np.ptp(years) > 90:
        for spelling in spellings:
            if not re.search(r"\d{4}", spelling) and re.search(r"\d", spelling):
                raise BadCell(spelling, "could be in either century. Write years with four digits.")


def to_numbers(
    column: pl.Series, decimal_mark: Callable[[pl.Series], str], letters_are_missing: bool = False
) -> pl.Series:
    """Floats, with null or NaN for what is missing. Float32 stays float32.

    `decimal_mark` is asked about the column's text, and answers "." or ",".
    """
    if column.dtype.is_float():
        return column
    if column.dtype.is_temporal() and column.count():
        raise BadCell(column.drop_nulls()[0], "is a date, where a number belongs.")
    if not is_text(column):
        return column.cast(pl.Float64)
    text = column.cast(pl.String)
    plain = _with_decimal_points(text) if decimal_mark(text) == "," else text
    numbers = plain.cast(pl.Float64, strict=False)
    if numbers.null_count() == text.null_count():
        return numbers
    if letters_are_missing and text.filter(numbers.is_null()).is_in(_CAPITALS).all():
        return numbers
    others = (numbers.is_null() & text.is_not_null()).arg_true()
    tidied, unreadable = _unusual_numbers(plain.gather(others), letters_are_missing)
    if unreadable.any():
        value = text.gather(others).filter(unreadable)[0]
        raise BadCell(value, "is not a number. Correct it, or leave the cell empty.")
    return numbers.scatter(others, tidied)


def _with_decimal_points(text: pl.Series) -> pl.Series:
    """1.234,5 as 1234.5. A point that is not followed by three digits cannot be a thousands mark."""
    stray_points = text.filter(text.str.contains(r"\.(?:\d{0,2}|\d{4,})(?:\D|$)\d*"))
    mixed = stray_points.filter(stray_points.str.contains(r"\d"))
    if len(mixed):
        raise BadCell(mixed[0], "has a decimal point among decimal commas. Use one mark.")
    return text.str.replace_many([".", ","], ["", "."])


def share_of_numbers(column: pl.Series) -> float:
    """How many of the filled cells look like numbers, to tell measurements from labels."""
    text = column.cast(pl.String).drop_nulls()
    if not text.cast(pl.Float64, strict=False).has_nulls():
        return 1.0
    numbers, unreadable = _unusual_numbers(text.str.replace_all(r"[.,]", ""), letters_are_missing=False)
    # A decimal with something beside it, such as 12.5 USD, is a bad number and not a label.
    spoiled = int((unreadable & text.str.contains(r"\d[.,]\d")).sum())
    filled = numbers.count() + int(unreadable.sum())
    return (numbers.count() + spoiled) / filled if filled else 1.0


def _unusual_numbers(text: pl.Series, letters_are_missing: bool) -> tuple[pl.Series, pl.Series]:
    """The values of cells that need tidying, and which of them are not numbers even so."""
    tidy = pl.first().str.normalize("NFKC").str.strip_chars(' \t"').str.to_lowercase()
    cell = pl.first()
    missing = cell.is_in(MISSING_WORDS + _SPREADSHEET_ERRORS)
    if letters_are_missing:
        missing |= cell.str.contains(r"^\.?[a-z]$")
    digits = (
        cell.str.replace_many(list(_IN_NUMBERS), list(_IN_NUMBERS.values()))
        .str.replace(r"^\((.*)\)$|^(.*\d)-$", "-${1}${2}")  # Accountants write −5 as (5) or 5-.
        .str.strip_chars()
    )
    grouped = digits.str.contains(r"^[-+]?[1-9]\d{0,2}([, ']\d{3})+(\.\d*)?$")
    digits = pl.when(grouped).then(digits.str.replace_all(r"[, ']", "")).otherwise(digits)
    percent = pl.when(cell.str.ends_with("%")).then(100.0).otherwise(1.0)
    value = pl.when(~missing).then(digits.cast(pl.Float64, strict=False) / percent)
    read = text.to_frame().select(tidy).select(value=value, unreadable=value.is_null() & ~missing)
    return read["value"], read["unreadable"]
