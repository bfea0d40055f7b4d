import numpy as np
import polars as pl
import pytest
from helpers import findings, inputs_of, market, reference_alpha, reference_skill, study_of

from outsample.risk import LoadingMethod, estimate_loadings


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
    study = study_of(returns=returns)
    panel = inputs_of(study).built.panel
    known = panel.keys(np.arange(len(panel.period))).with_columns(outcome=panel.outcome)
    known = known.hstack(pl.DataFrame(estimate_loadings(panel, LoadingMethod()), list("abcd"))).to_pandas()
    weighted = rows.merge(known, on=["date", "asset"])[["outcome", *"abcd"]].mul(rows["weight"], axis=0)
    sums = weighted.groupby(rows["date"]).sum()
    alpha, error = reference_skill(book, factors, sums[list("abcd")].to_numpy() * factors)
    textbook, textbook_error = reference_alpha(sums["outcome"], factors)
    weights = rows.pivot(index="date", columns="asset", values="weight").fillna(0)

    def mean_correlation(method):
        return scored.groupby("date").apply(lambda month: month["forecast"].corr(month["residual"], method)).mean()

    scores = found.development
    assert (scores.first, scores.last, scores.months) == ("2015-01", "2019-06", 54)
    assert scores.ic == pytest.approx(mean_correlation("pearson"))
    assert scores.rank_ic == pytest.approx(mean_correlation("spearman"), abs=1e-6)
    assert (scores.alpha, scores.alpha_t) == pytest.approx((alpha, alpha / error))
    assert (scores.textbook_alpha, scores.textbook_alpha_t) == pytest.approx((textbook, textbook / textbook_error))
    assert scores.hedge_profit == pytest.approx((book - sums["outcome"]).mean())
    slopes = np.linalg.lstsq(np.column_stack([factors, np.ones(len(book))]), sums["outcome"])[0][:4]
    assert list(found.book_loadings.values()) == pytest.approx(slopes)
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
