import datetime as dt
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from helpers import (
    assert_same,
    checked,
    findings,
    inputs_of,
    market,
    record_of,
    reference_skill,
    scrambled_after,
    strategy_study,
    study_of,
    variants_of,
    write,
)

import outsample
from outsample import InputError, stats
from outsample.risk import LoadingMethod, estimate_loadings


def sectors_of(simulated):
    """Dated, with each name moving on to another sector in 2014."""
    names = simulated.returns.select("asset").unique().sort("asset")
    spells = [("2000-01-01", 0), ("2014-01-01", 1)]
    return pl.concat(
        names.with_columns(date=pl.lit(day), sector="S" + ((pl.col("asset") + shift) % 3).cast(str))
        for day, shift in spells
    )


def sector_at_formation():
    return (pl.col("asset").cast(int) + (pl.col("date").dt.year() >= 2014)) % 3


def rows_of(found):
    caps = market().returns.select(pl.col("date").dt.month_end(), pl.col("asset").cast(str), "market_cap")
    return found.forecasts.join(caps, ["date", "asset"], maintain_order="left")


CUTS = {
    "sector-neutral": {"model": {"sector_neutral": True}},
    "value-weighted": {"book": {"weighting": "value"}},
    "long-only": {"book": {"long_only": True}},
    "largest": {"universe": {"largest": 0.5}},
    "held": {"book": {"hold_months": 3, "buffer": 0.2}},
}


@pytest.mark.parametrize("cut", CUTS)
def test_changing_the_future_leaves_the_past_unchanged(cut):
    day, simulated = dt.date(2016, 6, 30), market()

    def past(changed):
        study = study_of(changed, universe={"sectors": sectors_of(simulated)}).replace(**CUTS[cut])
        return findings(study).forecasts.filter(pl.col("date") < day)

    future = replace(
        simulated, returns=scrambled_after(simulated.returns, day), signals=scrambled_after(simulated.signals, day)
    )
    assert_same(past(simulated), past(future), 1e-12)


@pytest.mark.slow
@pytest.mark.parametrize("cut", CUTS)
def test_a_market_without_skill_shows_none_although_every_name_has_an_alpha(cut):
    ts = []
    for seed in range(8):
        simulated = market(100, 12, 0.0, seed)
        lifted = replace(simulated, returns=simulated.returns.with_columns(pl.col("ret") + 0.01))
        record = record_of(study_of(lifted, universe={"sectors": sectors_of(simulated)}).replace(**CUTS[cut]))
        ts.append((record.findings.development.alpha_t, record.trading.development.book("plain").alpha_t))
    assert np.nanmean(ts, axis=0).max() < 1
    assert (np.array(ts) > 2).sum(axis=0).max() <= 1


def test_sector_neutral_removes_a_bet_on_sectors():
    simulated = market(ic=0.0)
    favoured = (sector_at_formation() == 0).cast(float)
    betting = replace(
        simulated,
        returns=simulated.returns.with_columns(pl.col("ret") + 0.03 * favoured),
        signals=simulated.signals.with_columns(value=0.2 * pl.col("value") + favoured),
    )
    study = study_of(betting, universe={"sectors": sectors_of(simulated)})
    plain, neutral = record_of(study), record_of(study.replace(model={"sector_neutral": True}))
    assert plain.findings.development.alpha_t > 5 > 2.5 > abs(neutral.findings.development.alpha_t)
    assert abs(neutral.signals.figures.filter(signal="value", figure="ic", step=6)["value"].item()) < 0.1
    sums = neutral.findings.forecasts.group_by("date", sector_at_formation()).agg(pl.col("plain_weight").sum())
    assert sums["plain_weight"].abs().max() < 1e-12


def test_value_weights_and_the_long_side_match_their_formulas():
    cap, forecast, weight = pl.col("market_cap"), pl.col("forecast"), pl.col("plain_weight")
    tilt = cap * (forecast - ((cap * forecast).sum() / cap.sum()))
    rows = rows_of(findings(study_of(book={"weighting": "value"})))
    np.testing.assert_allclose(
        rows["plain_weight"], rows.select((2 * tilt / tilt.abs().sum()).over("date")).to_series(), atol=1e-12
    )

    record = record_of(study_of(market(ic=0.2), book={"long_only": True}, costs={"half_spread_bps": 1}))
    rows, earned = record.findings.forecasts, pl.col("residual").fill_null(0)
    months = rows.group_by("date", maintain_order=True).agg(
        active=(weight * earned).sum() - earned.mean(), invested=weight.sum()
    )
    np.testing.assert_allclose(months["invested"], 1)
    np.testing.assert_allclose(record.findings.months["book"], months["active"], atol=1e-12)
    np.testing.assert_allclose(record.trading.returns.filter(book="plain")["gross"], months["active"], atol=1e-12)
    assert (
        record.trading.returns["short"].max()
        == 0
        < record.trading.returns.filter(book="kelly")["long"].max()
        <= 1 + 1e-12
    )


def test_holding_and_the_buffer_follow_a_plain_loop_and_cut_turnover():
    found = findings(study_of(book={"hold_months": 3, "buffer": 0.2}))
    state, weights = {}, []
    for month, (_, rows) in enumerate(found.forecasts.group_by("date", maintain_order=True)):
        ranks, before, state = stats.centred_ranks(rows["forecast"].to_numpy()), state, {}
        for asset, forecast, rank in zip(rows["asset"], rows["forecast"], ranks, strict=True):
            old = before.get(asset)
            state[asset] = old if old and (month - old[0] < 3 or abs(rank - old[2]) < 0.2) else (month, forecast, rank)
        held = np.array([each[1] for each in state.values()])
        weights += list(2 * (held - held.mean()) / np.abs(held - held.mean()).sum())
    np.testing.assert_allclose(found.forecasts["plain_weight"], weights, atol=1e-12)
    assert found.development.turnover < 0.7 * findings(study_of()).development.turnover


def test_largest_keeps_each_formations_biggest_names_in_runs_and_backtests():
    everyone, large = (rows_of(findings(study_of(universe=universe))) for universe in ({}, {"largest": 20}))
    expected = everyone.filter(pl.col("market_cap").rank(descending=True).over("date") <= 20)
    assert large.select("date", "asset").equals(expected.select("date", "asset"))
    study = strategy_study(market().returns, same_close=True).replace(universe={"largest": 20})
    assert set(variants_of(study).market.eligible.sum(axis=1)) == {20}


def test_the_parts_and_the_best_five_match_the_forecasts():
    found = findings(study_of(universe={"sectors": sectors_of(market())}))
    rows, parts = rows_of(found).filter(role="development"), found.slices.parts
    assert parts["part"].to_list()[2:] == ["small", "middle", "large", "S0", "S1", "S2"]
    factors, centred = (
        found.factors.filter(found.months["role"] == "development").to_numpy(),
        pl.col("forecast") - pl.col("forecast").mean(),
    )
    weight, panel = 2 * centred / centred.abs().sum(), inputs_of(study_of()).built.panel
    loadings = pl.DataFrame(estimate_loadings(panel, LoadingMethod()), list("abcd"))
    rows = rows.join(
        panel.keys(np.arange(len(panel.period))).hstack(loadings), ["date", "asset"], maintain_order="left"
    )
    third = ((pl.col("market_cap").rank() - 0.5) / pl.len()).over("date")
    for part, inside in {"S1": sector_at_formation() == 1, "large": third >= 2 / 3 - 1e-9}.items():
        months = (
            rows.filter(inside)
            .group_by("date", maintain_order=True)
            .agg(
                (pl.col(*"abcd") * weight).sum(),
                book=(weight * pl.col("residual")).sum(),
                ic=pl.corr("forecast", "residual"),
            )
        )
        expected = reference_skill(months["book"], factors, months.select(*"abcd").to_numpy() * factors)
        assert parts.filter(part=part).select("value", "error", "ic").row(0) == pytest.approx(
            (*expected, months["ic"].mean())
        )
    profit = (pl.col("plain_weight") * pl.col("residual")).sum().alias("profit")
    best = {
        f"best_{name}": rows.group_by(key).agg(profit)["profit"].top_k(5).sum()
        for name, key in (("months", "date"), ("names", "asset"))
    }
    assert found.slices.concentration == pytest.approx(best | {"total": rows.select(profit).item()})


@pytest.mark.parametrize("header", ["Symbol,GICS Sector,as_of", "ticker,sector,start", "asset;Sector"])
def test_a_sector_table_with_one_date_is_todays_view_and_says_so(header):
    mark = ";" if ";" in header else ","
    rows = [
        mark.join([str(name), f"S{name % 2}", "2026-04-25"][: header.count(mark) + 1])
        for name in market().returns["asset"].unique()
    ]
    result = checked(market().returns, universe={"sectors": write("sectors.csv", "\n".join([header, *rows]))})
    assert any("today's view" in warning for warning in result.warnings)
    assert not any("no sector" in warning for warning in result.warnings)


def test_a_dated_sector_table_gives_no_such_warning():
    assert not any(
        "today" in each for each in checked(market().returns, universe={"sectors": sectors_of(market())}).warnings
    )


@pytest.mark.parametrize(
    ("sections", "cause"),
    [
        (CUTS["sector-neutral"], "needs sectors"),
        (CUTS["value-weighted"], "needs market values"),
        (CUTS["largest"], "needs a size"),
    ],
)
def test_a_cut_that_the_files_cannot_give_is_refused(sections, cause):
    with pytest.raises(InputError, match=cause):
        outsample.run(study_of(returns=market().returns.select("date", "asset", "ret")).replace(**sections))
