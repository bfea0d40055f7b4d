import datetime as dt
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from helpers import cli, write
from scipy.stats import lognorm

import outsample
from outsample import InputError

VALUED = {"consensus": 100, "margin": 0.4, "fixed_cost": 15, "multiple": (10, 14), "market_value": 200, "tax": 0.2}


def field(**firm):
    return outsample.revenue(**firm).fields[0]


def test_draws_are_lognormal_around_the_centre_and_repeat_from_their_seed():
    found = field(consensus=100, draws=200_000)
    for year, (revenues, fan) in enumerate(zip(found.draws()[0], found.fan, strict=True), 1):
        truth = lognorm(0.14 * year**0.5, scale=100 * np.exp(-year * 0.14**2 / 2))
        assert revenues.mean() == pytest.approx(100, abs=4 * truth.std() / 200_000**0.5)
        assert revenues.var() == pytest.approx(truth.var(), rel=0.02)
        assert fan == pytest.approx(truth.ppf([0.1, 0.25, 0.5, 0.75, 0.9]), rel=0.004)
    assert np.array_equal(found.fan, field(consensus=100, draws=200_000).fan)
    assert not np.array_equal(found.fan, field(consensus=100, draws=200_000, seed=1).fan)


def test_returns_follow_from_margin_cost_tax_and_multiple():
    found = field(**VALUED)
    revenues, returns = found.draws()
    multiples = (1 + returns) * 200 / ((revenues[0] * 0.4 - 15) * 0.8)
    assert (multiples.min(), multiples.mean(), multiples.max()) == pytest.approx((10, 12, 14), abs=0.04)
    assert found.returns[-1] - found.returns[0] == pytest.approx(found.delta_width, rel=0.04)
    assert field(**VALUED | {"fixed_cost": 1000}).returns.tolist() == [-1] * 5
    assert np.ptp(field(**VALUED, new_listing=True).returns) > np.ptp(found.returns)


def test_garch_widens_sigma_and_never_narrows_it():
    assert [field(consensus=1, garch_ratio=ratio).sigma for ratio in (0.5, 1.5)] == pytest.approx([0.14, 0.21])


def history(years=10, **last):
    revenue = 100 * np.exp(np.random.default_rng(0).normal(0, 0.05, years).cumsum())
    ends = [dt.date(2020 - years + at, 12, 31) for at in range(years)]
    rows = pl.DataFrame(
        {"asset": "A", "period_end": ends, "date": [end + dt.timedelta(60) for end in ends], "revenue": revenue}
    )
    flags = {name: pl.int_range(pl.len()) == at for name, at in last.items()}
    return rows.with_columns(consensus=100.0, **flags), np.diff(np.log(revenue)).std(ddof=1)


def test_ten_clean_years_give_a_firm_its_own_sigma():
    rows, own = history()
    restated_later = pl.concat([rows, rows[3].with_columns(date=dt.date(2020, 6, 1), revenue=1.0)])
    assert field(table=rows).sigma == field(table=restated_later).sigma == pytest.approx(own)
    for spoiled in (history(9), history(segment_break=4), history(restated=4), history(new_listing=9)):
        assert field(table=spoiled[0]).sigma == 0.14


def test_the_centre_is_what_was_known_and_firms_share_no_shock():
    path = write(
        "firms.csv",
        "ticker,date,consensus,guidance\n=A,2020-01-10,100,\n=A,2020-02-10,,110\n=A,2020-03-10,120,\nB,2020-01-10,100,\n",
    )
    centres = [field(table=path, as_of=dt.date(2020, month, 10)).firm.centre for month in (2, 3, 4)]
    assert centres == [100, 110, 120]
    result = outsample.revenue(path, out="out")
    assert abs(np.corrcoef(*(each.draws()[0][0] for each in result.fields))[0, 1]) < 0.04
    assert Path("out/revenue.csv").read_text().splitlines()[1].startswith("'=A,")


def test_the_command_gives_the_median_with_its_band():
    firm = json.loads(
        cli(
            "revenue", "--consensus", 100, "--margin", 0.4, "--multiple", 10, 14, "--market-value", 400, "--json"
        ).stdout
    )["firms"][0]
    assert firm["return_10"] < firm["return_50"] < firm["return_90"]
    assert cli("revenue", "--consensus", -5).exit_code == 2


@pytest.mark.parametrize(
    ("firm", "cause"),
    [
        ({"consensus": -5}, "'consensus' cannot be -5"),
        ({}, "Give a table of firms"),
        (VALUED | {"fixed_cost": -1}, "fixed_cost"),
        ({"consensus": 1, "margin": 0.3}, "also needs multiple_low"),
        (VALUED | {"multiple": (14, 10)}, "backwards"),
    ],
)
def test_bad_firms_name_their_cause(firm, cause):
    with pytest.raises(InputError, match=cause):
        outsample.revenue(**firm)
