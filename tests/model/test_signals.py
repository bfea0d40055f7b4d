import datetime as dt
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from helpers import (
    assert_same,
    cli,
    inputs_of,
    market,
    record_of,
    reference_skill,
    scrambled_after,
    study_of,
    write_study,
)

import outsample
from outsample._core.folders import scratch_home
from outsample.evaluation import beside_luck
from outsample.risk import LoadingMethod, estimate_loadings
from outsample.workflows._bench import without_books

FIRST_YEAR = 2009
GAPPY = market().signals.with_columns(value=pl.when(pl.int_range(pl.len()) % 7 > 0).then("value"))


@cache
def slow_table():
    """Every row's `value`, and its residual in each later month on the loadings of its formation."""
    study = study_of(characteristics=GAPPY, cuts={"gap_years": [2015]})
    panel = inputs_of(study).built.panel
    history, loadings = panel.formations.history, estimate_loadings(panel, LoadingMethod())
    rows = pd.DataFrame(
        {"month": panel.period, "asset": panel.asset, "x": panel.columns["value"], "outcome": panel.outcome}
    )
    rows[list("abcd")] = loadings
    returns, alive = pd.Series(history.fields["ret"], [history.asset, history.period]), True
    for h in range(1, 13):
        later = returns.reindex(list(zip(rows.asset, rows.month + h, strict=True))).to_numpy()
        hedge = panel.factors.risk_free_at(panel.period + h) + (loadings * panel.factors.at(panel.period + h)).sum(
            axis=1
        )
        alive = alive & ~np.isnan(later)
        rows[h] = np.where(alive, later - hedge, np.nan)
    rows = rows[rows.a.notna() & (FIRST_YEAR + (rows.month + 1) // 12 != 2015)].dropna(subset="x")
    centred = rows.x - rows.groupby("month").x.transform("mean")
    rows["w"] = 2 * centred / centred.abs().groupby(rows.month).transform("sum")
    return rows, panel.factors, record_of(study).signals.figures.filter(signal="value")


def figure(name, step=0):
    return slow_table()[2].filter(figure=name, step=step).row(0, named=True)


@pytest.mark.parametrize("horizon", [1, 2, 7, 12])
def test_decay_agrees_with_a_plain_loop_and_skips_gap_years_and_the_holdout(horizon):
    rows, _, _ = slow_table()
    months, ics, books = set(rows.month), [], []
    for month, some in rows.groupby("month"):
        if all(month + later in months for later in range(horizon)):
            scored = some.dropna(subset=[1])
            ics.append(scored.x.corr(scored[list(range(1, horizon + 1))].sum(axis=1)))
            books.append((some.w * some[horizon]).sum())
    assert len(ics) == len(months) - 2 * (horizon - 1)
    assert figure("ic", horizon)["value"] == pytest.approx(np.mean(ics), abs=1e-10)
    assert figure("book", horizon)["value"] == pytest.approx(np.mean(books), abs=1e-12)


def test_the_other_figures_agree_with_pandas_and_statsmodels():
    rows, factors, _ = slow_table()
    scored = rows.dropna(subset=[1]).rename(columns={1: "r"})
    by_month = scored.groupby("month")
    assert figure("rank_ic", 1)["value"] == pytest.approx(
        by_month.apply(lambda m: m.x.corr(m.r, "spearman")).mean(), abs=1e-7
    )
    decile = by_month.x.transform(lambda x: np.maximum(np.ceil((x.rank() - 1) * 10 / (len(x) - 1)), 1))
    means = (scored.r - by_month.r.transform("mean")).groupby([scored.month, decile]).mean().unstack().mean()
    assert [figure("decile", at)["value"] for at in range(1, 11)] == pytest.approx(list(means), abs=1e-12)
    assert figure("spread", 1)["value"] == pytest.approx(means[10] - means[1])
    ic = by_month.apply(lambda m: m.x.corr(m.r))
    assert figure("ic_by_year", 2012)["value"] == pytest.approx(ic[FIRST_YEAR + (ic.index + 1) // 12 == 2012].mean())
    assert figure("coverage")["value"] == pytest.approx(6 / 7, abs=0.01)

    book = (scored.w * scored.r).groupby(scored.month).sum()
    sums = rows[["outcome", *"abcd"]].mul(rows.w, axis=0).groupby(rows.month).sum()
    earned = factors.at(book.index.to_numpy() + 1)
    alpha, error = reference_skill(book, earned, sums[list("abcd")].to_numpy() * earned)
    found, textbook = figure("book", 1), sm.OLS(sums["outcome"].to_numpy(), sm.add_constant(earned)).fit().params
    assert (found["value"] - found["premium"], found["error"]) == pytest.approx((alpha, error))
    assert [figure("textbook_alpha")["value"], *(figure("loading", at)["value"] for at in range(4))] == pytest.approx(
        textbook
    )
    traded = rows.pivot(index="month", columns="asset", values="w").fillna(0).diff().abs().sum(axis=1)[1:].mean()
    assert figure("turnover")["value"] == pytest.approx(traded / 4, rel=0.03)
    assert figure("break_even_bps")["value"] == pytest.approx(1e4 * alpha / traded, rel=0.03)


def test_the_loss_is_that_of_a_run_without_the_signal_and_the_nearest_is_its_twin():
    signals = market().signals.with_columns(twin=pl.col("value") + 0.5 * pl.col("noise_fast"))
    full = record_of(study_of(characteristics=signals))
    without = record_of(study_of(characteristics=signals.drop("revisions"))).findings.development.ic
    loss = full.signals.figures.filter(signal="revisions", figure="loss")["value"].item()
    assert loss == pytest.approx(full.findings.development.ic - without, abs=1e-7)
    assert full.signals.nearest.filter(signal="value").row(0)[1:] == ("twin", pytest.approx(1 / 1.25**0.5, abs=0.03))


def judged(ic, seed):
    signals = without_books(study_of(market(150, 14, ic, seed)))[2]
    return beside_luck(signals.figures.with_columns(tries=len(signals.names)), 0.025)


@pytest.mark.slow
def test_markets_without_skill_keep_their_signals_in_range():
    nulls = pl.concat(judged(0.0, seed) for seed in range(12))
    assert nulls.filter(figure="book", step=1)["beyond"].sum() <= 1
    # Without the allowance for overlap, the slow signals' t over 12 months would spread three times as wide.
    assert 0.7 < nulls.filter(figure="ic", step=12)["t"].std() < 1.3


def test_true_signals_stand_out():
    found = judged(0.12, 0).filter("beyond", figure="book")
    assert set(found.filter(step=1)["signal"]) == {"value", "revisions", "issuance"}
    assert "revisions" not in found.filter(step=9)["signal"]


def test_ranges_widen_with_the_signals_shown_and_not_with_showing_them_again():
    def bar(**sections):
        return outsample.run(study_of(**sections)).signals["bar"][0]

    with scratch_home():
        alone = bar(characteristics={"path": market().signals, "use": ["value"]})
    six = bar()
    assert 2.24 < alone < six == bar(model={"penalty": 0.1}) < bar(characteristics={"builtin": ["default"]})


def test_no_horizon_reaches_into_the_holdout():
    sealed = dt.date(2019, 6, 30)

    def seen(change):
        with scratch_home():
            result = outsample.signal(
                study_of(returns=change(market().returns), characteristics=change(market().signals)), "value"
            )
        return result.summary, result.raw.dates

    (summary, raw), (other, other_raw) = seen(lambda frame: frame), seen(lambda frame: scrambled_after(frame, sealed))
    assert summary == other
    assert_same(raw, other_raw, 0)
    assert raw.filter(period=12)["date"].max() == dt.date(2018, 6, 30)


def test_the_command_counts_one_trial_and_names_what_it_lacks():
    study = write_study(extra='[derived]\n"a/b" = "value / issuance"\nflat = "0 * value"')
    shown = cli("signal", study, "a/b")
    assert "Decay of a/b" in shown.stdout
    assert "has outliers" in shown.stderr
    assert "cannot be tested" in cli("signal", study, "flat").stdout
    assert outsample.ledger(study).summary["trials"] == 1
    unknown = cli("signal", study, "valeu")
    assert (unknown.exit_code, "Did you mean 'value'" in unknown.stderr) == (2, True)


def test_raw_scores_are_the_tear_sheets_on_the_same_dates():
    lasted = (
        market().returns.filter(pl.len().over("asset") == 144).with_columns(pl.col("date").dt.month_end()).drop("price")
    )
    signals = market().signals.with_columns(pl.col("date").dt.month_end())
    raw = outsample.signal(study_of(returns=lasted, characteristics=signals), "value").raw.dates
    prices = (1 + lasted.to_pandas().pivot(index="date", columns="asset", values="ret").fillna(0)).cumprod()
    alone = outsample.tear_sheet(
        signals.to_pandas().set_index(["date", "asset"])["value"], prices, (1, 3, 6, 12), 10
    ).dates
    assert_same(raw, alone.cast({"date": pl.Date}).join(raw, ["date", "period"], "semi", maintain_order="left"), 1e-9)
