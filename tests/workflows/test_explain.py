import datetime as dt
import json

import numpy as np
import polars as pl
import pytest
from helpers import cli, market, study_of, write_study

import outsample

PROFIT = pl.col("plain_weight") * pl.col("residual")


@pytest.mark.parametrize("book", [{}, {"long_only": True}])
def test_shares_add_up_to_each_forecast_and_profits_to_the_month(book):
    study = study_of(book=book, derived={"lagged": "lag(value, 2)"})
    found, run = outsample.explain(study, "worst"), outsample.run(study)
    worst = run.findings.months.filter(role="development").sort("book").row(0, named=True)
    assert (found.summary["month"], found.summary["profit"]) == (f"{worst['date']:%Y-%m}", pytest.approx(worst["book"]))
    shares = found.rows.join(found.values.group_by("asset").agg(pl.col("share").sum()), "asset")
    np.testing.assert_allclose(shares["share"], shares["forecast"], atol=1e-12)
    assert (found.tag, run.summary["trials"]) == (run.tag, 1)


def test_an_asset_adds_up_across_cuts_and_the_overview_finds_the_best_five():
    overview, run = outsample.explain(study_of()), outsample.run(study_of())
    assert overview.rows["profit"].tail(5).sum() == pytest.approx(run.summary["concentration"]["best_names"])
    found = outsample.explain(study_of(), asset=(best := overview.rows["asset"][-1]))
    own = run.forecasts.filter(asset=best)
    assert found.summary["profit"] == pytest.approx(own.select(PROFIT.sum()).item())
    np.testing.assert_allclose(
        found.values.group_by("date").agg(pl.col("share").sum()).sort("date")["share"], own["forecast"], atol=1e-12
    )


def test_each_value_names_its_file_and_dates_also_from_the_cache(tmp_path):
    (folder := tmp_path / "work" / "accounts").mkdir()
    for year in range(2008, 2021):
        names = market().returns.select("asset").unique()
        dates = {"filed": dt.date(year + 1, 2, 20), "period_end": dt.date(year, 12, 31)}
        names.with_columns(**dates, sales=pl.col("asset") % 17 + year, staff=pl.col("asset") % 5 + 1).write_csv(
            folder / f"{year}.csv"
        )
    study = write_study(
        extra='[[characteristics]]\npath = "accounts"\nuse = ["sales"]\n[derived]\neach = "sales / staff"'
    )
    for month, year in (("2016-06", 2014), ("2016-07", 2015)):
        values = outsample.explain(study, month).values
        for column in ("sales", "staff"):
            dated = values.filter(column=column).select("file", "known", "period_end").unique()
            assert dated.rows() == [(f"{year}.csv", dt.date(year + 1, 2, 20), dt.date(year, 12, 31))]
        staff = values.filter(column="staff", input_of="each")
        assert staff["value"].to_list() == (staff["asset"].cast(int) % 5 + 1).to_list()
    assert set(values.filter(column="value")["file"]) == {"signals.csv"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--month", "2019-07"], "holdout"),
        (["--month", "2009-03"], "Name a month from"),
        (["--month", "March"], "not a month"),
        (["--asset", "nobody"], "no asset 'nobody'"),
    ],
)
def test_what_cannot_be_explained_is_refused(arguments, cause):
    result = cli("explain", write_study(), *arguments)
    assert (result.exit_code, cause in result.stderr) == (2, True)


def test_the_command_writes_every_row():
    summary = json.loads(cli("explain", write_study(), "--month", "2017-03", "--out", "out", "--json").stdout)
    rows = pl.read_csv("out/rows.csv")
    assert rows["profit"].sum() == pytest.approx(summary["profit"])
    assert pl.read_csv("out/values.csv").height == 6 * rows.height
