"""When a characteristic becomes usable, in plain tables and in every vendor's."""

import datetime as dt
import json

import numpy as np
import polars as pl
import pytest
from helpers import assert_same, by_month, checked, flat_returns, market, panel_of, study_of, write
from hypothesis import given
from hypothesis import strategies as st

import outsample
from outsample import InputError
from outsample.features.sources.vintages import Vintages
from outsample.synthetic import wrds_tables

RETURNS = flat_returns()


def changes(source, column, returns=RETURNS, asset="A"):
    """The months in which a column takes a new value; None from the month it has none."""
    values, found, before = by_month(panel_of(returns, source), column, asset), {}, None
    for date in returns["date"].unique().sort()[:-1]:
        if (now := values.get(month := f"{date:%Y-%m}")) != before:
            found[month] = before = now
    return found


def table(text, **keys):
    return {"path": write("table.csv", text), **keys}


def test_a_value_waits_for_the_later_of_its_filing_and_the_lag_and_goes_stale():
    source = table(
        "asset,datadate,filed,x\nA,2017-12-31,2018-02-15,1\nA,2018-12-31,2019-09-10,2\n",
        known="filed",
        period_end="datadate",
    )
    assert changes(source, "x") == {"2018-06": 1, "2019-07": None, "2019-09": 2, "2020-07": None}
    assert changes(source | {"lag_months": 0, "stale_months": 24}, "x") == {"2018-02": 1, "2019-09": 2, "2021-01": None}


@pytest.mark.parametrize(
    ("filed", "usable"), [("2018-06-28", "2018-06"), ("2018-06-29", "2018-07"), ("2018-06-30", "2018-07")]
)
def test_a_filing_on_or_after_the_last_trading_day_misses_that_close(filed, usable):
    assert min(changes(table(f"asset,known,x\nA,{filed},1\n", timing="filed"), "x")) == usable


def test_a_restatement_rewrites_no_earlier_row_and_never_displaces_a_later_period():
    text = """asset,period_end,filed,x,y
A,2017-12-31,2018-03-01,1,10
A,2017-12-31,2018-10-05,2,
A,2018-12-31,2019-03-01,3,30
A,2017-12-31,2019-09-05,4,40
"""
    assert changes(table(text), "x") == {"2018-06": 1, "2018-10": 2, "2019-06": 3, "2020-07": None}
    assert changes(table(text), "y") == {"2018-06": 10, "2019-06": 30, "2020-07": None}
    assert any(
        "restated history: 2 later vintages" in fact for fact in checked(RETURNS, table(text)).audit.readings[1].facts
    )


@given(st.lists(st.tuples(st.integers(0, 11), st.integers(-20, 500)), min_size=1, max_size=12, unique=True))
def test_dating_matches_a_plain_search(filings):
    ends = RETURNS["date"].to_list()
    rows = [
        (ends[3 * quarter + 2], ends[3 * quarter + 2] + dt.timedelta(wait), at)
        for at, (quarter, wait) in enumerate(filings)
    ]
    frame = pl.DataFrame(rows, ["period_end", "filed", "x"], orient="row").with_columns(asset=pl.lit("A"))
    expected = {}
    for at, end in enumerate(ends[:-1]):
        close = np.busday_offset(end, 0, "backward", holidays=["2018-03-30", "2021-05-31"])
        usable = [row for row in rows if row[1] < close and ends.index(row[0]) + 4 <= at]
        if usable and at <= ends.index(max(usable)[0]) + 18:
            expected[f"{end:%Y-%m}"] = max(usable)[2]
    assert by_month(panel_of(RETURNS, {"path": frame, "lag_months": 4}), "x") == expected


@given(
    st.lists(st.tuples(st.integers(0, 2), st.integers(0, 30)), min_size=1, unique=True),
    st.lists(st.tuples(st.integers(-1, 2), st.integers(-2, 36)), min_size=1),
)
def test_the_row_that_stood_is_found_in_any_order_of_asking(arrivals, asked):
    rows = pl.DataFrame(arrivals, ["id", "usable"], orient="row").with_row_index("row")
    rows = rows.with_columns(pl.col("id").cast(pl.String).cast(pl.Categorical), expires=pl.col("usable") + 3)
    vintages = Vintages(rows, True, "table")
    ids = [vintages.ids.index(str(firm)) if str(firm) in vintages.ids else -1 for firm, _ in asked]
    found = vintages.source_rows(vintages.in_force(np.int32(ids), np.int32([month for _, month in asked])))
    for (firm, month), row in zip(asked, found, strict=True):
        usable = [each for each in arrivals if each[0] == firm and month - 3 <= each[1] <= month]
        assert row == (arrivals.index(max(usable)) if usable else -1)


def test_timing_is_read_from_the_dates():
    monthly = "date,asset,x\n2018-03-31,A,1\n2018-04-30,A,2\n"
    assert changes(table(monthly), "x") == {"2018-03": 1, "2018-04": 2, "2018-05": None}
    assert changes(table(monthly + "2018-04-10,A,3\n"), "x") == {"2018-04": 3, "2018-05": 2, "2019-05": None}


def test_accounts_dated_at_period_end_get_the_lag_and_a_warning():
    for text in (
        "date,asset,total_assets\n2017-12-31,A,1\n2018-12-31,A,2\n",
        "period_end,filed,asset,total_assets\n2017-12-31,2017-12-31,A,1\n2018-12-31,2018-12-31,A,2\n",
    ):
        assert changes(table(text), "total_assets") == {"2018-06": 1, "2019-06": 2, "2020-07": None}
        assert any("dated at period end" in warning for warning in checked(RETURNS, table(text)).warnings)


def test_an_announcement_before_its_period_ends_is_flagged_and_waits():
    source = table("asset,period_end,filed,x\nA,2018-06-30,2018-02-01,1\n", lag_months=4)
    assert min(changes(source, "x")) == "2018-10"
    assert any("announced before the period ended" in warning for warning in checked(RETURNS, source).warnings)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("asset,x\nA,1\n", "no column says when its rows became known"),
        ("date,asset,x\n2018-03-31,ZZ,1\n", "no asset in common.*It has ZZ; the returns have A"),
        ("date,asset,x\n1999-03-31,A,1\n", "no date in common.*1999-03.*2018-01"),
        ("date,asset,x\n2031-03-31,A,1\n", "no date in common.*2031-03-31.*2022-12"),
        (
            "date,asset,x\n2018-03-31,A,1\n2018-03-31,A,2\n",
            r"two rows conflict: \(id A, known 2018-03-31, 'x' 1.0\) and .*2.0",
        ),
        ("date,asset,outcome\n2018-03-31,A,1\n", "already has a column called 'outcome'"),
        ("date,asset,x\n2018-03-31,A,1.5 USD\n", "'1.5 USD' is not a number"),
        ("date,asset\n2018-03-31,A\n", "no column besides its keys"),
        (
            "date,asset,x\n2018-03-31,A,1\n2018-04-30,A,2\n2018-05-31,A,oops\n",
            "line 4, column 'x': 'oops' is not a number",
        ),
    ],
)
def test_bad_tables_name_their_cause(text, message):
    with pytest.raises(InputError, match=message):
        checked(RETURNS, table(text))


def test_the_public_panels_each_have_their_own_timing():
    signals = market().signals.select("date", "asset", mvel1="value")
    expected = panel_of(market().returns, signals)
    lead = market().returns.select(pl.col("ret").shift(-1).over("asset"))["ret"]
    layouts = {
        "Open Source Asset Pricing": signals.select("mvel1", permno="asset", yyyymm=pl.col("date").dt.strftime("%Y%m")),
        "Gu-Kelly-Xiu": signals.select(
            "mvel1", permno="asset", DATE=pl.col("date").dt.offset_by("1mo").dt.strftime("%Y%m%d"), RET=lead, sic2=28
        ),
        "Jensen-Kelly-Pedersen": signals.select(
            "mvel1", id="asset", eom=pl.col("date").dt.month_end(), ret_exc_lead1m=lead, excntry=pl.lit("USA")
        ),
    }
    for layout, frame in layouts.items():
        frame.write_csv("signals.csv")
        result = checked(market().returns, "signals.csv")
        assert result.audit.readings[1].layout == layout
        assert_same(result.panel, expected)
    with pytest.raises(InputError, match="'ret_exc_lead1m' was not known at formation"):
        checked(market().returns, {"path": "signals.csv", "use": ["ret_exc_lead1m"]})


@pytest.mark.parametrize(("ahead", "meaning"), [(1, "the outcome itself"), (2, "the return two months ahead")])
def test_a_future_return_is_named_by_check_and_stops_the_run(ahead, meaning):
    future = market().returns.select("date", "asset", oops=-pl.col("ret").shift(-ahead).over("asset").exp(), past="ret")
    study = study_of(characteristics=future)
    assert outsample.check(study).warnings[0].startswith(f"The column 'oops' is {meaning}")
    with pytest.raises(InputError, match=f"'oops' is {meaning}"):
        outsample.run(study)
    assert not any(
        "nobody knew" in warning for warning in outsample.check(study_of(characteristics=future.drop("oops"))).warnings
    )


ANNUAL = """gvkey,datadate,indfmt,datafmt,consol,popsrc,at,lt,seq,txditc,pstk,ib,revt,cogs,oancf
001690,20171231,INDL,STD,C,D,100,60,40,,,5,80,50,7
001690,20181231,INDL,STD,C,D,125,75,50,4,2,10,100,60,15
001690,20181231,FS,STD,C,D,999,9,9,9,9,9,9,9,9
002000,20181231,INDL,STD,C,D,200,50,150,0,0,20,100,50,20
"""
LINKS = (
    "gvkey,LPERMNO,LINKTYPE,LINKPRIM,LINKDT,LINKENDDT\n1690,1,LU,P,20000101,20191015\n2000,1,LC,C,20191016,E\n"
    "2000,2,LX,P,20000101,99999999\n"
)


def test_compustat_annual_through_the_link_table():
    returns = flat_returns(assets=("1", "2"), market_cap=2e8)
    source = table(ANNUAL, identifiers=write("links.csv", LINKS))
    row = panel_of(returns, source).filter(date=dt.date(2019, 6, 30))
    assert row.drop("date", "outcome", "residual").columns[1:] == [
        "book_to_market",
        "earnings_yield",
        "profitability",
        "asset_growth",
        "accruals",
        "leverage",
    ]
    raw = panel_of(returns, source | {"transform": "none"}).filter(date=dt.date(2019, 6, 30))
    assert raw.row(0)[4:] == pytest.approx((52 / 200, 10 / 200, 40 / 125, 0.25, -5 / 125, 0.6))
    assert changes(source | {"use": ["at"]}, "at", returns, "1") == {
        "2018-06": 100,
        "2019-06": 125,
        "2019-10": 200,
        "2020-07": None,
    }
    assert panel_of(returns, source | {"use": ["at"]})["asset"].unique().to_list() == ["1"]
    with pytest.raises(InputError, match="no asset in common.*'identifiers'"):
        checked(returns, table(ANNUAL))


def test_a_merged_compustat_file_is_held_to_the_links_in_it():
    text = """gvkey,datadate,LPERMNO,LINKTYPE,LINKPRIM,LINKDT,LINKENDDT,at
001,20181231,A,LC,P,20000101,20190630,1
001,20191231,A,LC,P,20000101,20190630,2
002,20181231,A,LU,C,20190701,E,3
002,20191231,A,LU,C,20190701,E,4
003,20191231,A,LD,P,20000101,E,5
004,20191231,A,LC,N,20000101,E,6
"""
    assert changes(table(text, use=["at"]), "at") == {"2019-06": 1, "2020-06": 4, "2021-07": None}


def test_a_line_break_in_a_firms_name_does_not_hide_the_header():
    text = 'gvkey,datadate,conm,lpermno,at\n001001,20181231,"A\nINC",A,1\n001001,20191231,A INC,A,2\n'
    assert changes(table(text, use=["at"]), "at") == {"2019-06": 1, "2020-06": 2, "2021-07": None}


def test_the_wrds_ratios_count_from_their_public_date():
    text = "adate,qdate,public_date,asset,bm\n20181231,20190331,20190531,A,1\n20181231,20190331,20190630,A,2\n"
    assert panel_of(RETURNS, table(text)).columns[4:] == ["bm"]
    assert changes(table(text), "bm") == {"2019-05": 1, "2019-06": 2, "2019-07": None}


def test_a_first_column_of_dates_is_not_taken_on_trust_beside_another():
    text = "quarter,asset,out,x\n2019-03-31,A,2019-05-10,200012\n"
    with pytest.raises(InputError, match=r"several dates \(quarter, out\). Name the one"):
        checked(RETURNS, table(text))
    assert min(changes(table(text, known="out", use=["x"], timing="filed"), "x")) == "2019-05"


def test_yearly_ratios_under_their_usual_short_names_get_the_lag():
    text = "date,asset,bm\n2018-12-31,A,1\n2019-12-31,A,2\n"
    assert changes(table(text), "bm") == {"2019-06": 1, "2020-06": 2, "2021-07": None}


def test_years_of_52_weeks_are_seen_to_be_dated_at_their_ends_unless_the_column_says_otherwise():
    rows = ",asset,net_income\n2018-09-29,A,1\n2019-09-28,A,2\n2020-09-24,A,3\n2021-10-02,A,4\n"
    assert changes(table("date" + rows), "net_income") == {
        "2019-03": 1,
        "2020-03": 2,
        "2021-03": 3,
        "2022-03": None,
        "2022-04": 4,
    }
    assert min(changes(table("filed" + rows), "net_income")) == "2018-09"


def test_statements_with_an_accepted_date_wait_for_their_filing_and_the_lag():
    text = "date,symbol,fillingDate,acceptedDate,x\n2018-09-14,A,2018-09-14,,1\n2019-09-13,A,2020-05-05,,2\n"
    assert changes(table(text), "x") == {"2019-03": 1, "2020-03": None, "2020-05": 2, "2021-03": None}


def test_compustat_quarterly_undoes_year_to_date_and_waits_for_a_late_announcement():
    text = """gvkey,lpermno,datadate,fyearq,fqtr,rdq,atq,ibq,oancfy
1,A,2017-09-30,2017,3,2017-10-20,100,1,30
1,A,2017-12-31,2017,4,,100,2,34
1,A,2018-03-31,2018,1,2018-04-20,100,3,5
1,A,2018-06-30,2018,2,2018-07-20,100,4,11
1,A,2018-06-30,2019,1,2018-07-20,100,4,6
1,A,2018-09-30,2018,3,2019-03-05,100,5,18
"""
    accruals = changes(table(text, use=["accruals"], transform="none"), "accruals")
    assert accruals == pytest.approx({"2018-10": (10 - 20) / 100, "2019-03": (14 - 22) / 100, "2020-04": None})


def test_sharadar_reads_as_reported_rows_and_refuses_restated_ones():
    header = "ticker,dimension,calendardate,datekey,reportperiod,lastupdated,assets,equity,marketcap\n"
    reported, restated = (
        "A,ARY,2017-12-31,2018-08-10,2017-12-30,2024-01-01,100,40,80\n",
        "A,MRY,2017-12-31,2017-12-30,2017-12-30,2024-01-01,90,9,80\n",
    )
    source = table(header + reported + restated, use=["book_to_market"], transform="none")
    assert changes(source, "book_to_market") == {"2018-08": 0.5, "2019-07": None}
    with pytest.raises(InputError, match=r"\(MRY\) are restated"):
        checked(RETURNS, table(header + restated))


def test_companyfacts_uses_each_vintage_from_its_own_filing_and_trailing_years():
    def fact(start, end, filed, value):
        return {"end": end, "val": value, "filed": filed, "fy": 1999, "fp": "FY"} | ({"start": start} if start else {})

    assets = [
        fact(None, "2017-12-31", "2018-02-10", 100),
        fact(None, "2017-12-31", "2018-09-10", 80),
        fact(None, "2018-06-30", "2018-11-10", 120),
    ]
    income = [fact("2017-01-01", "2017-12-31", "2018-02-10", 10)]
    income += [
        fact(*span, "2018-11-10", value)
        for *span, value in [
            ("2018-01-01", "2018-06-30", 7),
            ("2018-04-01", "2018-06-30", 5),
            ("2017-01-01", "2017-06-30", 4),
        ]
    ]
    facts = {"us-gaap": {"Assets": {"units": {"USD": assets}}, "NetIncomeLoss": {"units": {"USD": income}}}}
    path = write("CIK0000000042.json", json.dumps({"cik": "0000000042", "facts": facts}))
    assert changes({"path": path, "asset": "A", "use": ["Assets"]}, "Assets") == {
        "2018-06": 100,
        "2018-09": 80,
        "2018-11": 120,
        "2020-01": None,
    }
    mapped = {"path": path, "identifiers": write("map.csv", "cik,ticker\n0000000042,A\n"), "use": ["net_income"]}
    assert changes(mapped, "net_income") == {"2018-06": 10, "2018-11": 7 + 10 - 4, "2020-01": None}


def test_later_accounts_and_links_change_no_earlier_row():
    tables, last = wrds_tables(market()), dt.date(2016, 8, 31)

    def past(accounts):
        source = {"path": accounts, "identifiers": tables["ccm_links"]}
        return panel_of(market().returns, source).filter(pl.col("date") <= last)

    assert_same(past(tables["compustat"].filter(pl.col("datadate") <= "20160831")), past(tables["compustat"]), 0)
