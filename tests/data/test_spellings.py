"""A file as people save it gives the clean file's panel, or says why it cannot."""

import datetime as dt
import re
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import assert_same, checked, flat_returns, panel_of, write
from hypothesis import given
from hypothesis import strategies as st

from outsample import InputError
from outsample.io.tables import cells, distinct

CLEAN = """date,asset,ret,price
2020-01-31,NA,0.01,1234.5
2020-02-28,NA,-0.025,1200
2020-03-31,NA,0.125,1350.25
2020-01-31,TRUE,0.03,12.5
2020-02-28,TRUE,,12.5
2020-03-31,TRUE,-0.04,12
2020-01-31,007,0.05,7.125
2020-02-28,007,0.06,7.5
2020-03-31,007,0.07,8
"""
SOURCES = [{"builtin": ["reversal_1"], "transform": "none"}]


def dated(spelling):
    return re.sub(r"\d{4}-\d\d-\d\d", lambda day: dt.date.fromisoformat(day[0]).strftime(spelling), CLEAN)


def lines(change):
    return "".join(change(line) + "\n" for line in CLEAN.splitlines())


SAVED = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands points": CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234").replace("1200", "1.200"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"').replace("1200", '"1,200"'),
    "quoted decimal commas": re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', CLEAN),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "byte-order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "empty rows": CLEAN.replace("\n2020-01", "\n\n,,,\n   \n2020-01"),
    "title": "Monthly returns, as of 2020\n\n" + CLEAN,
    "padded title": "Returns,,,\nDate,2024-01-01,,\n,,,\n" + CLEAN,
    "footer": CLEAN + "\nSource: a vendor\n",
    "pasted together": CLEAN + CLEAN,
    "header case": CLEAN.replace("date,asset,ret,price", " DATE ,Ticker,Return,PRICE"),
    "all quoted": lines(lambda line: ",".join(f'"{cell}"' for cell in line.split(","))),
    "spaces": CLEAN.replace(",", ", "),
    "trailing separator": lines(lambda line: line + ","),
    "reversed": lines(lambda line: ",".join(line.split(",")[::-1])),
    "missing words": CLEAN.replace(",,", ",#N/A,"),
    "trailing minus": CLEAN.replace("-0.04", "0.04-"),
    "R's NA": CLEAN.replace(",,", ",NA,"),
    "percent signs and true minus": CLEAN.replace("0.125", "12.5%")
    .replace("-0.04", "−0.04")
    .replace("-0.025", "(0.025)"),
    **{
        spelling: dated(spelling)
        for spelling in (
            *(
                "%d/%m/%Y",
                "%m/%d/%Y",
                "%m/%d/%y",
                "%d.%m.%Y",
                "%Y/%m/%d",
                "%Y%m%d",
                "%Y%m",
                "%Y-%m",
                "%Y-%m-01",
                "%d %b %Y",
            ),
            *("%d-%b-%y", '"%B %d, %Y"', "%b %Y", "%Ym%m", "%Y-%m-%d 00:00:00-05:00", "%Y-%m-%dT23:30:00+09:00"),
        )
    },
}


def test_tickers_stay_what_they_are():
    assert panel_of(write("clean.csv", CLEAN)).select("asset", "outcome").rows()[:3] == [
        ("007", 0.06),
        ("NA", -0.025),
        ("TRUE", None),
    ]


@pytest.mark.parametrize("way", SAVED)
def test_the_same_panel_however_it_was_saved(way):
    assert_same(panel_of(write("saved.CSV", SAVED[way])), panel_of(write("clean.csv", CLEAN)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (dated("03/%m/%Y"), r"line 4, column 'date': '03/03/2020' could put the day or the month first.*date_order"),
        (CLEAN.replace("0.06", "about 0.06"), "line 9, column 'ret': 'about 0.06' is not a number"),
        (CLEAN.replace("2020-02-28,007", "2020-02-30,007"), "line 9, column 'date': '2020-02-30' is not a date"),
        (CLEAN.replace("2020-02-28,007", "43889,007"), "day number"),
        (CLEAN.replace("1234.5", "1,234.5"), "has 5 cells under 4 column names"),
        (CLEAN.replace("price", "ret"), "two columns are called 'ret'"),
        (CLEAN.replace(",", ";").replace(".", ",").replace("0,06", "0.06"), "decimal point among decimal commas"),
        ("date;asset;adj_close\n2020-01-31;A;1.234\n2020-02-28;A;1.250\n", 'Set decimal = "." or ","'),
        (CLEAN + "Total,,0.28,\n", "'Total' is not a date"),
        ("", "empty"),
    ],
)
def test_what_is_unclear_or_wrong_is_refused_with_its_place(text, message):
    with pytest.raises(InputError, match=message):
        checked(write("saved.csv", text))


def test_the_setting_settles_what_is_unclear():
    assert_same(
        panel_of({"path": write("saved.csv", dated("03/%m/%Y")), "date_order": "day-first"}),
        panel_of(write("clean.csv", CLEAN)),
    )


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_other_encodings_are_refused_by_name(encoding):
    Path("saved.csv").write_bytes(CLEAN.replace("TRUE", "NESTLÉ").encode(encoding))
    with pytest.raises(InputError, match="not UTF-8"):
        checked("saved.csv")


@pytest.mark.parametrize("way", ["R's NA", "empty rows", "all quoted", "spaces", "footer", "%Y%m%d", "%d/%m/%Y"])
def test_long_columns_are_read_as_short_ones_are(way, monkeypatch):
    expected = panel_of(write("clean.csv", CLEAN))
    monkeypatch.setattr(distinct, "_WORTH_DEDUPLICATING", 1)
    assert_same(panel_of(write("saved.csv", SAVED[way])), expected)


def test_a_long_column_is_converted_by_its_distinct_values_even_if_their_hashes_clash(monkeypatch):
    names = pl.Series(np.random.default_rng(0).integers(0, 9000, 30_000)).cast(pl.String).scatter(7, None)
    lengths = []

    def reversed_text(values):
        lengths.append(len(values))
        return values.str.reverse()

    assert distinct.by_distinct(names, reversed_text).equals(names.str.reverse())
    assert lengths == [names.n_unique()]
    monkeypatch.setattr(pl.Series, "hash", lambda column: column.str.len_bytes().fill_null(0).cast(pl.UInt64))
    assert distinct.by_distinct(names, reversed_text).equals(names.str.reverse())


@given(st.from_regex(r"[12][089][0-9]{2}(-?)[01 +][0-9]\1[0-3 +][0-9]", fullmatch=True))
def test_the_quick_reading_of_a_date_accepts_what_the_careful_one_does(spelling):
    try:
        expected = cells.parse_date(spelling)
    except cells.BadCell:
        expected = dt.date.min
    if expected.year < 1800:
        with pytest.raises(cells.BadCell):
            cells.to_dates(pl.Series([spelling]), bool)
    else:
        assert cells.to_dates(pl.Series([spelling]), bool).item() == (expected if expected.year < 2200 else None)


@given(
    st.dates(dt.date(1900, 1, 1), dt.date(2100, 1, 1)),
    st.sampled_from(["%Y-%m-%d", "%Y%m%d", "%d/%m/%Y", "%d%b%Y", "%b %d, %Y"]),
)
def test_any_date_is_read_back(date, spelling):
    assert cells.to_dates(pl.Series([date.strftime(spelling), None]), lambda _: True).to_list() == [date, None]


@pytest.mark.parametrize(
    "spell",
    [
        lambda dates: dates.dt.to_period("M"),
        lambda dates: dates.dt.strftime("%Y%m").astype(int),
        lambda dates: dates.dt.strftime("%Y%m%d").astype(float),
        lambda dates: dates - pd.offsets.MonthBegin(),
        lambda dates: (dates - pd.offsets.MonthBegin() + pd.offsets.BMonthEnd()).astype("datetime64[s]"),
        lambda dates: (dates + pd.Timedelta(hours=23)).dt.tz_localize("America/Los_Angeles"),
    ],
)
def test_files_join_on_the_calendar_month(spell):
    returns = flat_returns(months=14, assets=("A", "B"))
    signals = returns.rename({"ret": "signal"}).to_pandas()
    panel = panel_of(returns, [*SOURCES, signals.assign(date=spell(signals["date"]))])
    assert panel.height == 26
    assert panel["signal"].to_list() == pytest.approx(panel["reversal_1"].to_list(), abs=1e-11)
