"""Exports that have been through someone's script lose no delisting, and count none twice."""

import polars as pl
import pytest
from helpers import assert_same, checked, market, panel_of, write

from outsample import InputError
from outsample.synthetic import wrds_tables

SOURCES = {"builtin": ["reversal_1", "size", "dollar_volume"], "transform": "none"}
PLAIN = market().returns
TABLES = wrds_tables(market())
MONTHLY, LISTED = TABLES["crsp_monthly"].cast({"RET": pl.Float64}, strict=False), TABLES["crsp_delistings"]
KEYS = {"left_on": ["PERMNO", "date"], "right_on": ["PERMNO", "DLSTDT"]}
INSIDE = MONTHLY.join(LISTED, how="left", **KEYS)


def in_percent(rows):
    return rows.with_columns(pl.selectors.matches("(?i)ret$") * 100)


REWORKED = {
    "in percent": {"path": in_percent(INSIDE), "units": "percent"},
    "in percent, beside": {"path": in_percent(MONTHLY), "delistings": in_percent(LISTED), "units": "percent"},
    "plain in percent": {"path": in_percent(PLAIN), "units": "percent"},
    "asset renamed": INSIDE.rename({"PERMNO": "id"}),
    "columns declared": {"path": INSIDE.rename({"PERMNO": "f", "RET": "r"}), "columns": {"asset": "f", "ret": "r"}},
    "plain names": INSIDE.with_columns(
        market_cap=pl.col("PRC").abs() * pl.col("SHROUT") * 1000, volume=pl.col("VOL") * 100
    )
    .rename({"PRC": "price"})
    .drop("VOL", "SHROUT"),
    "blanks filled with zeros": INSIDE.drop("DLSTCD").with_columns(pl.col("DLRET").fill_null(0)),
    "held already, and listed beside": {"path": PLAIN, "delistings": LISTED},
}


@pytest.mark.parametrize("way", REWORKED)
def test_a_reworked_export_gives_the_plain_panel(way):
    assert_same(panel_of(REWORKED[way], SOURCES), panel_of(PLAIN.drop("delisting_ret"), SOURCES), 1e-9)


def test_daily_and_ciz_returns_in_percent_keep_their_losses():
    rows = "1,2020-01-30,10,1\n1,2020-01-31,10,1\n" + "".join(
        f"1,{day},10,{-5 if day.day == 4 else 0}\n"
        for day in pl.date_range(pl.date(2020, 2, 3), pl.date(2020, 2, 28), eager=True)
        if day.weekday() < 5
    )
    returns = {"path": write("dsf.csv", "PERMNO,DlyCalDt,DlyPrc,DlyRet\n" + rows), "units": "percent"}
    signal = pl.DataFrame({"date": ["2020-01"], "asset": "1", "x": 1.0})
    assert panel_of(returns, signal)["outcome"].to_list() == pytest.approx([-0.05])


@pytest.mark.parametrize(
    ("text", "outcome"),
    [
        ("date,asset,adj_close,delisting_ret\n2019-12,A,9,\n2020-01,A,10,0\n2020-02,A,5,-0.6\n", -0.8),
        ("date,asset,adj_close,dlret\n2019-12,A,9,\n2020-01,A,10,\n2020-02,A,,-0.6\n", -0.6),
        ("date,asset,ret,delisting_ret\n2020-01,A,0.01,\n2020-02,A,-0.8,-0.6\n", -0.8),
        ("date,asset,ret,delisting_ret\n2020-01,A,0.01,\n2020-02,A,,-0.6\n", -0.6),
        ("date,asset,ret,DLRET\n2020-01,A,0.01,\n2020-02,A,-0.5,-0.6\n", -0.8),
        ("date,ret,DLRET\n2020-01,0.01,\n2020-02,-0.5,-0.6\n", -0.8),
        ("date,permno,ret,DLRET\n2020-01,1,0.01,\n2020-02,1,-0.6,-0.6\n", -0.6),
    ],
)
def test_a_column_of_delisting_returns_is_earned_once(text, outcome):
    assert panel_of(write("returns.csv", text))["outcome"].to_list() == pytest.approx([outcome])


@pytest.mark.parametrize(
    ("returns", "message"),
    [
        ({"path": MONTHLY, "delistings": in_percent(LISTED)}, "seem to be in percent.*the same units"),
        ({"path": MONTHLY, "delistings": in_percent(LISTED).filter(DLSTCD=231)}, "seem to be in percent"),
        ({"path": in_percent(MONTHLY), "delistings": LISTED, "units": "percent"}, "seem to be in decimals"),
        (
            {"path": MONTHLY, "delistings": LISTED.with_columns(LISTED["DLSTDT"].clone().scatter(2, None))},
            "has no date",
        ),
        (MONTHLY.join(LISTED, "PERMNO", "left"), "again a month later, as after a join on the asset alone"),
        (PLAIN.with_columns(pl.col("delisting_ret").max().over("asset")), "again a month later"),
        (INSIDE.with_columns(date=pl.when(pl.col("DLRET").is_null()).then("date"), RET=None), "has no date"),
        (in_percent(PLAIN).rename({"price": "adj_close"}).drop("ret"), "delisting return in .* that is under −100%"),
    ],
)
def test_delistings_that_would_be_misread_are_refused(returns, message):
    with pytest.raises(InputError, match=message):
        checked(returns)


def test_crsps_codes_in_a_file_of_delistings_are_no_sign_of_percent():
    coded = LISTED.with_columns(DLRET=pl.when(pl.col("DLSTCD") == 231).then("DLRET").otherwise(-55))
    facts = checked({"path": MONTHLY, "delistings": coded}).audit.readings[0].facts
    assert f"and {(coded['DLRET'] == -55).sum()} without one" in facts[-1]
