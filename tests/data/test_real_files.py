import polars as pl
import pytest
from helpers import REAL, by_month, checked, flat_returns, market, needs_real_data, panel_of

import outsample

pytestmark = needs_real_data
FIVE_FACTORS = REAL / "french" / "F-F_Research_Data_5_Factors_2x3.csv"
OLD, NEW = REAL / "prices_1990_2020", REAL / "prices_2015_2026"


def test_scores_are_of_the_size_that_a_plain_implementation_found():
    outsample.init(OLD / "prices.parquet", FIVE_FACTORS, REAL / "membership" / "sp500_ticker_start_end.csv")
    members = outsample.run("study.toml")
    assert 0.012 < members.development.ic < 0.03
    assert 1.8 < members.development.alpha_t < 3.5
    assert not members.skill_detected
    assert "of the members have prices" in members.page.alerts[0]
    assert 0.004 < members.development.decile_spread < 0.013
    assert abs(members.development.r2) < 0.003
    everyone = outsample.run(outsample.Study.load("study.toml").replace(universe={"membership": None}))
    assert "biased by survival" in everyone.page.alerts[0]
    assert everyone.development.decile_spread < 0.025
    assert everyone.summary["trials"] == 2


def test_china_has_skill_once_its_universe_is_said_to_be_complete():
    outsample.init(*(REAL / "china_monthly").iterdir())
    assert outsample.run("study.toml").doubts == ["survivors"]
    stated = outsample.run(outsample.Study.load("study.toml").replace(universe={"complete": True}))
    assert (stated.verdict, stated.summary["trials"]) == ("skill", 1)


@pytest.mark.parametrize(("column", "flaws"), [("close", {"unadjusted prices"}), ("ret", set())])
def test_indias_closes_as_traded_are_told_from_its_returns(column, flaws):
    rows = pl.read_parquet(REAL / "india_daily" / "prices.parquet", columns=["date", "asset", column])
    adjusted = rows.select("date", "asset", close=(1 + pl.col(column).fill_null(0)).cum_prod().over("asset"))
    daily = rows if column == "close" else adjusted
    monthly = daily.group_by(pl.col("date").dt.month_end(), "asset", maintain_order=True).last()
    assert set(checked(daily).audit.flaws) == set(checked(monthly).audit.flaws) == flaws


def test_newer_prices_take_one_explained_step_and_end_with_a_clean_holdout():
    outsample.run(outsample.Study(returns=OLD / "prices.parquet", factors=FIVE_FACTORS))
    outsample.init(NEW / "prices.parquet", FIVE_FACTORS, REAL / "sec" / "fundamentals.parquet")
    with pytest.raises(outsample.InputError, match=r'holdout = \["2024-04", "2025-09"\].*--force'):
        outsample.run("study.toml")
    study = outsample.Study.load("study.toml").replace(cuts={"holdout": ["2024-04", "2025-09"]})
    result = outsample.run(study, force=True)
    assert set(result.coefficients["column"]) == {"profitability", "asset_growth", "leverage"}
    assert outsample.reveal(study).summary["holdout"]["spent"] is False


@pytest.mark.parametrize("name", sorted(file.name for file in (REAL / "french").glob("*")))
def test_every_french_file_loads(name):
    names = {"10_": ["Hi PRIOR"], "49_": ["Agric"]}.get(name[:3])
    assert (
        panel_of(market().returns, factors={"path": REAL / "french" / name, "names": names})["residual"].count() > 7000
    )


def test_french_values_are_percent_and_portfolios_can_be_returns():
    outcomes = by_month(panel_of(REAL / "french" / "49_Industry_Portfolios_CSV.zip"), "reversal_1", "Agric")
    assert outcomes["1926-07"] == pytest.approx(0.0236)


def test_the_original_files_give_the_repacked_files_panel():
    for folder in (OLD, NEW):
        original, repacked = panel_of(folder / "original_csv"), panel_of(folder / "prices.parquet")
        both = original.join(repacked, ["date", "asset"])
        assert both.height > 0.98 * original.height
        assert (both["outcome"] - both["outcome_right"]).abs().max() < 1e-5


@pytest.mark.parametrize("name", ["CIK0000320193.json", "CIK0001835632.json", "lpa_facts.json"])
def test_every_sec_file_loads(name):
    result = checked(
        flat_returns("2019-01", 84),
        {"path": REAL / "sec" / name, "asset": "A", "use": ["leverage"], "transform": "none"},
    )
    assert result.panel["leverage"].is_between(0.1, 0.95).all()


def test_apples_restated_assets_appear_only_after_their_own_filing():
    source = {
        "path": REAL / "sec" / "CIK0000320193.json",
        "asset": "A",
        "use": ["assets", "asset_growth"],
        "lag_months": 0,
        "transform": "none",
    }
    panel = panel_of(flat_returns("2009-01", 30), source)
    # The year to September 2009 was filed as 53,851M on 2009-10-27, and restated to 47,501M in January.
    assert by_month(panel, "assets")["2009-12"] == 53_851e6
    assert by_month(panel, "asset_growth")["2009-12"] == pytest.approx(53_851 / 39_572 - 1)
    assert by_month(panel, "asset_growth")["2010-10"] == pytest.approx(75_183 / 47_501 - 1)


def test_the_kelly_book_on_real_prices_keeps_its_limits_or_says_why_it_is_empty():
    result = outsample.run(outsample.Study(returns=OLD / "prices.parquet", factors=FIVE_FACTORS))
    kelly = result.returns.filter(book="kelly")
    assert (kelly["long"] + kelly["short"]).max() <= 2 + 1e-9
    assert (kelly["long"] - kelly["short"]).abs().max() <= 0.2 + 1e-9
    assert result.forecasts["weight"].abs().max() <= 0.05
    assert ((result.cuts["kelly_gross"] == 0) == result.cuts["emptied"].is_not_null()).all()
