import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from helpers import findings, market, study_of

from outsample.model import judge


def test_scores_match_pandas_and_statsmodels_on_the_forecasts():
    # A name whose last return is taken away vanishes: it is held and earns nothing.
    returns = market().returns.filter(pl.col("delisting_ret").is_null())
    found = findings(study_of(returns=returns))
    rows = found.forecasts.filter(role="development").to_pandas()
    assert rows["residual"].isna().sum() > 5
    months, scored = rows.groupby("date"), rows.dropna()
    demeaned = rows["forecast"] - months["forecast"].transform("mean")
    rows["weight"] = 2 * demeaned / demeaned.abs().groupby(rows["date"]).transform("sum")
    book = (rows["weight"] * rows["residual"].fillna(0)).groupby(rows["date"]).sum()
    factors = market().factors.filter(pl.col("date").dt.year() >= 2015).head(len(book)).drop("date", "RF").to_numpy()
    alpha = sm.OLS(book.to_numpy(), sm.add_constant(factors)).fit()
    weights = rows.pivot(index="date", columns="asset", values="weight").fillna(0)

    def mean_correlation(method):
        return scored.groupby("date").apply(lambda month: month["forecast"].corr(month["residual"], method)).mean()

    scores = found.development
    assert (scores.first, scores.last, scores.months) == ("2015-01", "2019-06", 54)
    assert scores.ic == pytest.approx(mean_correlation("pearson"))
    assert scores.rank_ic == pytest.approx(mean_correlation("spearman"), abs=1e-6)
    assert scores.alpha_t == pytest.approx(alpha.tvalues[0])
    assert scores.r2 == pytest.approx(
        1 - ((scored["residual"] - scored["forecast"]) ** 2).sum() / (scored["residual"] ** 2).sum()
    )
    turnover = found.months.filter(role="development")["turnover"][1:]
    np.testing.assert_allclose(turnover, weights.diff().abs().sum(axis=1)[1:] / 4)


def test_one_huge_outcome_is_scored_unclipped_and_then_left_out():
    best = findings(study_of()).forecasts.filter(role="development").sort("forecast").row(-1, named=True)
    month_after = pl.col("date").dt.offset_by("-1mo").dt.month_end() == best["date"]
    hit = month_after & (pl.col("asset") == int(best["asset"]))
    plain, lucky = (
        findings(study_of(returns=market().returns.with_columns(ret=pl.when(hit).then(ret).otherwise("ret"))))
        for ret in (0.0, 8.0)
    )
    assert lucky.development.decile_spread > plain.development.decile_spread + 0.02
    assert lucky.without_largest.decile_spread == pytest.approx(plain.without_largest.decile_spread, abs=0.01)


def test_a_column_that_knows_part_of_the_outcome_is_flagged_and_an_honest_one_is_not():
    next_return = market().returns.select(pl.col("ret").shift(-1).over("asset").fill_null(0))["ret"]
    leaky = market().signals.with_columns(peek=next_return + 0.2 * pl.col("noise_fast")).drop("noise_fast")
    assert judge(findings(study_of(characteristics=leaky)).development, study_of().model, 1).likely_leak
    honest = findings(study_of(market(500, 25, 0.03, 1))).development
    assert honest.ic_t > 6
    assert not judge(honest, study_of().model, 1).likely_leak
