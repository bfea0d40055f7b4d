"""One market in every layout and container gives one panel."""

import gzip
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from helpers import assert_same, by_month, checked, flat_returns, market, panel_of, write

from outsample import InputError, Study
from outsample.features import _builtins
from outsample.io.tables import text
from outsample.market.bars import sorting
from outsample.synthetic import french_text, wrds_tables
from outsample.workflows._opening import read_market

FROM_PRICES = {
    "builtin": ["momentum_6_1", "reversal_1", "volatility", "max_return", "high_52_week"],
    "transform": "none",
}


@pytest.fixture(scope="module")
def long():
    random, days = np.random.default_rng(0), pd.bdate_range("2018-01-02", "2020-06-30")
    lives = {"10001": days, "10002": days[70:], "10003": days[:500], "10004": days}
    rows = pd.concat(
        pd.DataFrame(
            {
                "date": life,
                "asset": asset,
                "adj_close": (40 * np.exp(random.normal(0, 0.01, len(life)).cumsum())).round(4),
            }
        )
        for asset, life in lives.items()
    ).reset_index(drop=True)
    return rows.assign(
        volume=random.integers(100, 900, len(rows)) * 100, ret=rows.groupby("asset")["adj_close"].pct_change()
    )


def yahoo(rows):
    frame = rows.set_index("date").rename_axis("Date")
    return pd.DataFrame({"Close": 2 * frame["adj_close"], "Adj Close": frame["adj_close"], "Volume": frame["volume"]})


def download(long, by_ticker=False):
    frame = pd.concat(
        {asset: yahoo(rows) for asset, rows in long.groupby("asset")}, axis=1, names=["Ticker", "Price"], sort=True
    )
    return frame if by_ticker else frame.swaplevel(axis=1).sort_index(axis=1)


def per_ticker(long, make, name="prices/{}.csv"):
    for asset, rows in long.groupby("asset"):
        write(name.format(asset), make(asset, rows))
    return "prices"


def history(_, rows):
    frame = yahoo(rows).drop(columns="Close").rename(columns={"Adj Close": "Close"})
    return frame.tz_localize("Asia/Tokyo").assign(Dividends=0.0).to_csv()


def stooq(asset, rows):
    columns = {"TICKER": f"{asset}.US", "PER": "D", "DATE": rows["date"].dt.strftime("%Y%m%d"), "TIME": "000000"}
    columns |= {"CLOSE": rows["adj_close"], "VOL": rows["volume"], "OPENINT": 0}
    return pd.DataFrame({f"<{name}>": values for name, values in columns.items()}).to_csv(index=False)


def saved(frame, name, index=False):
    writers = {
        "csv": frame.to_csv,
        "gz": frame.to_csv,
        "zip": frame.to_csv,
        "parquet": frame.to_parquet,
        "xlsx": frame.to_excel,
    }
    writers[name.rpartition(".")[2]](name, index=index)
    return name


def prices(long):
    return long[["date", "asset", "adj_close", "volume"]]


def wide(long, column="adj_close"):
    return long.pivot(index="date", columns="asset", values=column)


def by_year(long):
    for year, rows in prices(long).groupby(long["date"].dt.year):
        saved(rows, f"part{year}.parquet")
    return "part*.parquet"


def stata(long):
    prices(long).to_stata("prices.dta", write_index=False, convert_dates={"date": "td"})
    return "prices.dta"


def sas(long):
    frame = long.assign(date=long["date"].dt.strftime("%Y%m%d"), close=long["adj_close"])[["date", "asset", "close"]]
    pyreadstat.write_xport(frame, "prices.xpt", file_format_version=5)
    return "prices.xpt"


def legacy(long):
    columns = {
        "PERMNO": long["asset"],
        "date": long["date"].dt.strftime("%d%b%Y").str.upper(),
        "SHRCD": 10,
        "PRC": -long["adj_close"],
    }
    return pd.DataFrame(columns | {"RET": long["ret"].astype(object).fillna("C"), "VOL": long["volume"]})


def ciz(long):
    return pd.DataFrame(
        {
            "PERMNO": long["asset"],
            "DlyCalDt": long["date"],
            "DlyPrc": long["adj_close"],
            "DlyRet": long["ret"],
            "DlyDelFlg": "N",
        }
    )


def sharadar(long):
    return (
        long.assign(
            close=long["adj_close"] / 2,
            closeadj=long["adj_close"],
            closeunadj=long["adj_close"],
            lastupdated="2024-01-01",
        )
        .drop(columns=["adj_close", "ret"])
        .rename(columns={"asset": "ticker"})
    )


DAILY = {
    "csv": lambda long: saved(prices(long), "prices.csv"),
    "csv with pandas' index": lambda long: saved(prices(long), "prices.csv", index=True),
    "shuffled": lambda long: saved(prices(long).sample(frac=1, random_state=0), "prices.csv"),
    "by date": lambda long: saved(prices(long).sort_values("date"), "prices.parquet"),
    "newest first": lambda long: saved(prices(long)[::-1], "prices.csv"),
    "repeated rows": lambda long: saved(pd.concat([prices(long), prices(long)[::3]]), "prices.csv"),
    "gzip": lambda long: saved(prices(long), "prices.csv.gz"),
    "zip": lambda long: saved(prices(long), "prices.csv.zip"),
    "excel": lambda long: saved(prices(long), "prices.xlsx"),
    "stata": stata,
    "sas": sas,
    "glob": by_year,
    "polars, lazy": lambda long: pl.from_pandas(prices(long)).lazy(),
    "pandas, indexed": lambda long: prices(long).set_index(["date", "asset"]),
    "pandas, in New York": lambda long: prices(long).assign(
        date=(long["date"] + pd.Timedelta(hours=23)).dt.tz_localize("America/New_York")
    ),
    "returns": lambda long: saved(long.drop(columns="adj_close"), "returns.csv"),
    "percent": lambda long: {"path": long.assign(ret=100 * long["ret"]), "units": "percent"},
    "mapped": lambda long: {
        "path": prices(long).set_axis(["Tag", "Firma", "Kurs", "n"], axis=1),
        "columns": {"date": "Tag", "asset": "Firma", "adj_close": "Kurs"},
    },
    "wide prices": lambda long: saved(wide(long), "wide.csv", index=True),
    "wide returns": lambda long: saved(wide(long, "ret").rename_axis(None), "wide.csv", index=True),
    "wide frame": lambda long: wide(long).rename_axis(None),
    "yahoo per ticker": lambda long: per_ticker(long, lambda _, rows: yahoo(rows).to_csv()),
    "yahoo history": lambda long: per_ticker(long, history),
    "yahoo download": lambda long: saved(download(long), "download.csv", index=True),
    "yahoo download per ticker": lambda long: per_ticker(long, lambda _, rows: download(rows).to_csv()),
    "yahoo download by ticker": lambda long: saved(download(long, by_ticker=True), "download.csv", index=True),
    "yahoo download in parquet": lambda long: saved(download(long), "download.parquet", index=True),
    "yahoo download frame": download,
    "stooq": lambda long: per_ticker(long, stooq, "prices/us/{}.us.txt"),
    "sharadar": lambda long: saved(sharadar(long), "SEP.csv"),
    "crsp legacy": lambda long: saved(legacy(long), "dsf.csv"),
    "crsp ciz": lambda long: saved(ciz(long), "dsf_v2.csv"),
}


@pytest.fixture(scope="module")
def plain_panel(long):
    return panel_of(prices(long), FROM_PRICES)


@pytest.mark.parametrize("layout", DAILY)
def test_every_daily_layout_gives_the_same_panel(long, plain_panel, layout):
    assert_same(panel_of(DAILY[layout](long), FROM_PRICES), plain_panel)


def test_small_blocks_and_spilling_to_disk_change_nothing(long, monkeypatch):
    expected = panel_of(prices(long), FROM_PRICES)
    monkeypatch.setattr(sorting, "ROWS_IN_MEMORY", 500)
    monkeypatch.setattr(text, "_BLOCK_BYTES", 5000)
    monkeypatch.setattr(sorting, "ROWS_IN_A_PART", 70)
    monkeypatch.setattr(_builtins, "_CELLS_IN_CACHE", 40)
    for layout in ("shuffled", "csv", "wide prices"):
        assert panel_of(DAILY[layout](long), FROM_PRICES).equals(expected)


def test_a_monthly_file_reads_the_same_in_any_order_and_in_small_blocks(monkeypatch):
    monthly = wrds_tables(market(20, 3))["crsp_monthly"]
    expected = panel_of(monthly, {"builtin": ["default"]})
    monkeypatch.setattr(text, "_BLOCK_BYTES", 2000)
    monkeypatch.setattr(sorting, "ROWS_IN_A_PART", 70)
    twice = pl.concat([monthly, monthly[::5]])
    for at, rows in enumerate([twice.sort("PERMNO", "date"), twice.sort("date"), twice.reverse()]):
        assert_same(panel_of(write(f"{at}.csv", rows.write_csv()), {"builtin": ["default"]}), expected, 0)


def test_every_missing_value_has_the_same_bits_so_that_hashes_agree_between_processors(long):
    rows = long.assign(price=long["adj_close"], volume=long["volume"].mask(long["date"].dt.month == 3))
    fields = read_market(Study(returns=rows), None).history.fields
    assert np.isnan(fields["dollar_volume"]).any()
    for values in fields.values():
        assert values.tobytes() == np.where(np.isnan(values), np.nan, values).tobytes()


def test_a_file_with_no_whole_month_is_refused(long):
    with pytest.raises(InputError, match="does not reach the end of any month"):
        checked(long[long["date"] < "2018-01-20"])


def test_a_month_whose_last_weeks_nobody_traded_closes_on_its_last_quote(long):
    rows = prices(long)[(long["date"].dt.day < 15) | (long["date"] >= "2020")]
    panel = panel_of(rows, cuts={"holdout": ["2019-07", "2020-06"]})
    price = wide(rows)["10001"]
    assert by_month(panel, "outcome", "10001")["2018-02"] == pytest.approx(
        price["2018-03-14"] / price["2018-02-14"] - 1
    )


def test_a_wide_table_may_be_rebased_carry_row_numbers_and_have_any_tickers(long):
    expected = panel_of(wide(long), FROM_PRICES)
    assert_same(panel_of(wide(long) / wide(long).bfill().iloc[0], FROM_PRICES), expected)
    assert_same(panel_of(wide(long).reset_index().reset_index(), FROM_PRICES), expected)
    names = {"10001": "DAY", "10002": "LOW", "10003": "OPEN", "10004": "VOL"}
    renamed = {"path": wide(long).rename(columns=names).rename_axis("Dates"), "holds": "prices"}
    assert_same(panel_of(renamed, FROM_PRICES), expected.with_columns(pl.col("asset").replace(names)))


def test_a_zip_of_files_per_ticker(long):
    with zipfile.ZipFile("all.zip", "w") as archive:
        for asset, rows in long.groupby("asset"):
            archive.writestr(f"data/{asset}.csv", yahoo(rows).to_csv())
    assert_same(panel_of("all.zip", FROM_PRICES), panel_of(prices(long), FROM_PRICES))


@pytest.mark.parametrize("layout", ["delistings beside", "delistings inside", "both", "ciz", "ciz and delistings"])
def test_every_monthly_crsp_layout_gives_the_plain_panel(layout):
    simulated = market()
    tables, rows = wrds_tables(simulated), simulated.returns
    inside = tables["crsp_monthly"].join(
        tables["crsp_delistings"], left_on=["PERMNO", "date"], right_on=["PERMNO", "DLSTDT"], how="left"
    )
    flag = pl.when(pl.col("delisting_ret").is_null()).then(pl.lit("N")).otherwise(pl.lit("A"))
    new = rows.select(
        PERMNO="asset",
        MthCalDt="date",
        MthRet="ret",
        MthPrc="price",
        MthCap=pl.col("market_cap") / 1000,
        MthVol="volume",
        MthDelFlg=flag,
    )
    {"delistings beside": tables["crsp_monthly"], "delistings inside": inside, "both": inside}.get(
        layout, new
    ).write_csv("msf.csv")
    tables["crsp_delistings"].write_csv("delist.csv")
    returns = {"path": "msf.csv"} | ({} if layout in ("delistings inside", "ciz") else {"delistings": "delist.csv"})
    sources = {"builtin": ["momentum_6_1", "size", "dollar_volume", "amihud", "beta"], "transform": "none"}
    found = panel_of(returns, sources, factors=write("french.csv", french_text(simulated)))
    assert_same(found, panel_of(rows, sources, factors=simulated.factors), 1e-9)


LEGACY = """PERMNO,date,SHRCD,PRC,RET,DLRET,DLSTCD
1,20200131,11,10,0.01,,
1,20200228,11,5,-0.5,-0.6,552
2,20200131,11,-10,0.01,,
2,20200228,11,,B,-0.6,574
3,20200131,11,4.99,0.01,,
3,20200228,11,9,0.8,,
4,20200131,10,6,0.01,,
4,20200228,10,3,-0.5,,
4,20200228,10,3,-0.5,,
5,20200131,11,10,0.01,,
5,20200228,11,0,-99,S,500
6,20200131,73,10,0.01,,
6,20200228,73,10,0.01,,
7,20200131,11,10,0.01,,
7,20200228,11,,-66,-1,574
8,20200131,11,10,0.01,,
8,20200228,11,200,19,A,100
"""


def test_legacy_crsp_by_its_rules():
    result = checked(write("msf.csv", LEGACY))
    outcomes = dict(result.panel.select("asset", "outcome").iter_rows())
    assert outcomes == pytest.approx({"1": -0.8, "2": -0.6, "4": -0.5, "5": None, "7": -1.0, "8": 19.0})
    assert (
        "3 delistings with a return, and 1 without one, for which none is invented." in result.audit.readings[0].facts
    )


def test_a_delisting_in_the_month_after_the_last_row_is_earned():
    returns = write("msf.csv", "PERMNO,date,PRC,RET\n1,20200131,10,0.01\n2,20200131,10,0.01\n2,20200228,10,0.02\n")
    delistings = write("dl.csv", "PERMNO,DLSTDT,DLSTCD,DLRET\n1,20200204,552,-0.3\n2,20200228,100,A\n")
    assert panel_of({"path": returns, "delistings": delistings})["outcome"].to_list() == [-0.3, 0.02]


def test_ciz_screens_at_formation_and_adds_only_a_payoff_that_was_left_out():
    returns = """PERMNO,MthCalDt,MthPrc,MthRet,MthDelFlg,ShareType,SecurityType,SecuritySubType,USIncFlg,IssuerType
1,2020-01-31,10,0.01,N,NS,EQTY,COM,Y,CORP
1,2020-02-28,,-0.8,P,,,UNK,Y,CORP
2,2020-01-31,10,0.01,N,AD,EQTY,COM,N,CORP
2,2020-02-28,10,0.01,N,AD,EQTY,COM,N,CORP
3,2020-01-31,10,0.01,N,NS,EQTY,COM,Y,ACOR
3,2020-02-28,,-0.5,G,,,UNK,Y,ACOR
"""
    delistings = write("dl.csv", "PERMNO,DelistingDt,DelRet\n1,2020-02-10,-0.6\n3,2020-02-10,-0.2\n")
    panel = panel_of({"path": write("msf.csv", returns), "delistings": delistings})
    assert dict(panel.select("asset", "outcome").iter_rows()) == pytest.approx({"1": -0.8, "3": -0.6})


def test_a_stock_may_lose_almost_everything_once():
    returns = flat_returns(months=4).with_columns(ret=pl.Series([5.0, -3.0, 2.0, -99.99]))
    assert panel_of({"path": returns, "units": "percent"})["outcome"][-1] == pytest.approx(-0.9999)


@pytest.mark.parametrize(
    ("units", "mark"), [("percent", -99.99), ("percent", -999), ("decimal", -99.99), ("decimal", -99)]
)
def test_a_mark_for_missing_in_a_table_of_factors_is_an_empty_cell(units, mark):
    factors = market().factors.with_columns(pl.selectors.float() * (100 if units == "percent" else 1))
    found, expected = (
        panel_of(
            market().returns,
            factors={"path": factors.with_columns(factors["SMB"].scatter([0, 40], value)), "units": units},
        )
        for value in (mark, None)
    )
    assert_same(found, expected, 0)


@pytest.mark.parametrize("scale", [100, 1200])
def test_a_risk_free_rate_in_other_units_than_the_factors_is_refused(scale):
    with pytest.raises(InputError, match=r"'RF' is read as .* a month, so it is a yearly rate or in other units"):
        checked(market().returns, factors=market().factors.with_columns(pl.col("RF") * scale))


def test_the_calendar_columns_of_wrdss_factor_table_are_no_series():
    factors, date = market().factors.select("date", "Mkt-RF", "RF"), pl.col("date")
    wrds = factors.with_columns(
        date=date.dt.strftime("%Y%m01"), year=date.dt.year(), month=date.dt.month(), dateff=date
    )
    assert_same(panel_of(market().returns, factors=wrds), panel_of(market().returns, factors=factors), 0)


def test_daily_factors_compound_to_months():
    days = pd.bdate_range("2020-01-01", "2020-04-15")
    factors = pd.DataFrame({"date": days, "Mkt-RF": 0.003, "RF": 0.0001})
    returns = pd.DataFrame({"date": pd.date_range("2020-01", periods=4, freq="ME"), "asset": "A", "ret": 0.02})
    assert by_month(panel_of(returns, factors=factors), "outcome") == pytest.approx(
        {"2020-01": 1.02 - 1.0001**20, "2020-02": 1.02 - 1.0001**22}
    )


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda long: long.assign(ret=100 * long["ret"]), 'look like percent.*units = "percent"'),
        (lambda long: {"path": long, "units": "percent"}, 'look like decimals.*units = "decimal"'),
        (lambda long: long.assign(ret=long["ret"].mask(long.index == 9, -99)), "10001 returns -9900% on 2018-01-15"),
        (lambda long: long.assign(ret=long["ret"].mask(long.index < 400, -99)), "10001 returns -9900% on 2018-01-02"),
        (
            lambda long: {
                "path": long.assign(ret=(100 * long["ret"]).mask(long.index < 50, -99.99)),
                "units": "percent",
            },
            r"10001 returns -99.99% \(2018-01 to 2018-02\), which is how some vendors mark a missing return",
        ),
        (
            lambda long: pd.concat([long, long[9:10].assign(ret=0.5)]),
            r"two rows conflict: \(asset 10001, date 2018-01-15.*ret 0.5",
        ),
        (lambda long: long.drop(columns=["ret", "adj_close"]), "no column holds returns or adjusted prices"),
        (lambda long: long.rename(columns={"asset": "firm"}), "no column holds the asset|two rows conflict"),
        (lambda long: long.drop(columns="date"), "no column holds the date"),
        (lambda long: long.assign(asset=long["asset"].mask(long.index == 9)), "on 2018-01-15 has no asset"),
        (lambda long: long[long["date"].dt.day_of_year % 14 == 5], "14 days apart"),
        (lambda long: wide(long, "ret") + 1, "jump around 1, as gross returns do"),
        (lambda long: wide(long).rename(columns={"10001": "OPEN"}), 'If each column is an asset, set holds = "prices"'),
        (lambda long: long[:0], "no rows"),
        (lambda long: saved(long, "prices.csv") and "prises.csv", "no such file. Did you mean 'prices.csv'"),
        (lambda long: write("prices.parquet", "not parquet at all"), "cannot be read"),
        (lambda long: write("prices.xlsx", "not a workbook"), "cannot be read"),
        (
            lambda long: Path("p.csv.gz").write_bytes(gzip.compress(long.to_csv().encode())[:-999]) and "p.csv.gz",
            "cannot be read",
        ),
        (lambda long: [saved(long, "a.csv"), saved(ciz(long), "b.csv")], "laid out differently"),
    ],
)
def test_bad_returns_name_their_cause(long, spoil, message):
    with pytest.raises(InputError, match=message):
        checked(spoil(long))


def test_a_file_past_the_limit_is_refused_unread(long, monkeypatch):
    monkeypatch.setattr("outsample.io.tables.containers.MOST_BYTES", 1000)
    with pytest.raises(InputError, match="over the limit"):
        checked(saved(long, "prices.csv"))
