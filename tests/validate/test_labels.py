"""Pandas inputs are paired by label. The reference is always the same call on arrays in the right order."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score

from outsample import (
    CombinatorialPurged,
    InputError,
    PurgedKFold,
    ResidualElasticNet,
    WalkForward,
    elastic_net_path,
    evaluate,
    stats,
    tear_sheet,
)

RANDOM = np.random.default_rng(0)
DAYS = pd.bdate_range("2020-01-01", periods=60, name="date")
ROWS = pd.MultiIndex.from_product([DAYS, list("ABCDEFGH")], names=["date", "asset"])
DATES = ROWS.get_level_values("date")
X = pd.DataFrame(RANDOM.normal(size=(len(ROWS), 2)), ROWS, ["a", "b"])
Y = X["a"] + RANDOM.normal(size=len(ROWS))
FACTORS = pd.DataFrame(RANDOM.normal(size=(len(DAYS), 2)), DAYS)
PRICES = np.exp(0.01 * Y.unstack().cumsum())
CV = WalkForward(3, horizon=1)


def shuffled(values):
    return values.sample(frac=1, random_state=0)


FORMS = {
    "shuffled": shuffled,
    "by asset and date": lambda values: values.swaplevel().sort_index(),
    "unnamed levels": lambda values: values.swaplevel().sort_index().rename_axis([None, None]),
    "wide": lambda values: shuffled(values.unstack()).iloc[:, ::-1],
}


@pytest.fixture(params=FORMS)
def form(request):
    return FORMS[request.param]


def test_evaluate_pairs_y_and_groups_with_x(form):
    expected = evaluate(LinearRegression(), X.to_numpy(), Y.to_numpy(), CV, groups=DATES)
    result = evaluate(LinearRegression(), X, form(Y), CV, groups=shuffled(pd.Series(DATES, ROWS)))
    assert result.predictions["prediction"].to_numpy() == pytest.approx(expected.predictions["prediction"].to_numpy())
    assert result.evaluation.score_out > 0.4


def test_one_feature_may_be_a_series_or_a_wide_frame(form):
    feature = X["a"].drop(ROWS[5])
    matrix = feature.to_numpy()[:, None]
    target = Y[feature.index].to_numpy()
    expected = evaluate(LinearRegression(), matrix, target, CV, groups=DATES.delete(5)).evaluation.score_out
    assert evaluate(LinearRegression(), form(feature), Y.unstack(), CV).evaluation.score_out == pytest.approx(expected)
    slope = np.linalg.lstsq(matrix, target)[0]
    assert elastic_net_path(form(feature), Y, [0]).coefficients[0] == pytest.approx(slope)
    model = ResidualElasticNet(0).fit(form(feature), Y)
    line = np.polyfit(feature, target, 1)
    expected = form(line[0] * (feature - feature.mean())).to_numpy()
    np.testing.assert_allclose(model.predict(form(feature)), expected)


def test_the_elastic_net_takes_factors_by_date(form):
    expected = ResidualElasticNet().fit(X.to_numpy(), Y.to_numpy(), FACTORS.to_numpy().repeat(8, axis=0))
    assert ResidualElasticNet().fit(X, form(Y), shuffled(FACTORS)).coef_ == pytest.approx(expected.coef_)


def test_statistics_of_rows(form):
    labels = (Y > 0).astype(int)
    arrays = [values.to_numpy() for values in (labels, X["a"], X["b"], DATES)]
    assert stats.auc(labels, form(X["a"])).value == stats.auc(*arrays[:2]).value
    months = shuffled(pd.Series(DAYS, DAYS))
    assert stats.compare_auc(form(labels), X["a"], X["b"], months).z == pytest.approx(stats.compare_auc(*arrays).z)
    assert stats.correlation(form(Y), X["a"]) == pytest.approx(np.corrcoef(Y, X["a"])[0, 1])
    assert stats.correlation(form(Y[3:]), X["a"][3:]) == pytest.approx(np.corrcoef(Y[3:], X["a"][3:])[0, 1])
    assert stats.quantile_means(X["a"], form(Y), 4) == pytest.approx(Y.groupby(pd.qcut(X["a"], 4)).mean().to_numpy())


def test_statistics_of_periods():
    returns = Y.xs("A", level="asset")[10:] + FACTORS[0][10:]
    hedges = X.xs("B", level="asset")
    arrays = [values.to_numpy()[-50:] for values in (returns, FACTORS, hedges)]
    assert stats.alpha(returns, shuffled(FACTORS)).t == pytest.approx(stats.alpha(*arrays[:2]).t)
    assert stats.skill_test(returns, FACTORS[::-1], hedges).error == pytest.approx(stats.skill_test(*arrays).error)
    assert stats.split_pbo(returns, returns[::-1]) == 0
    chance = pd.Series([0.6, 0.7], ["B", "A"])
    assert stats.kelly(chance, 0.1, pd.Series([0.1, 0.05], ["A", "B"])).at_risk.tolist() == pytest.approx([0.4, 0.4])


def test_a_series_by_date_and_asset_serves_as_a_table():
    series = shuffled(Y).swaplevel()
    table = Y.unstack().to_numpy()
    assert stats.pbo(series, 4).logits == pytest.approx(stats.pbo(table, 4).logits)
    assert stats.garch(series).beta == pytest.approx(stats.garch(table).beta)
    assert stats.centred_ranks(series) == pytest.approx(((series.groupby("date").rank() - 0.5) / 8 - 0.5).to_numpy())


def test_a_tear_sheet_takes_every_form(form):
    sectors = {asset: "first" if asset < "E" else "second" for asset in PRICES}
    expected = tear_sheet(X["a"].unstack(), PRICES, [1], 2, sectors)
    by_date = pd.Series(ROWS.get_level_values("asset").map(sectors), ROWS)
    result = tear_sheet(form(X["a"]), form(PRICES.stack()), [1], 2, form(by_date))
    assert result.periods["rank_ic"][0] == pytest.approx(expected.periods["rank_ic"][0])
    assert result.groups["rank_ic"].to_list() == pytest.approx(expected.groups["rank_ic"].to_list())


def test_a_date_that_was_filtered_out_of_the_prices_is_no_date():
    prices = PRICES.stack().drop(DAYS[7], level="date")
    assert tear_sheet(X["a"], prices, [1]).dates.equals(tear_sheet(X["a"], PRICES.drop(DAYS[7]), [1]).dates)


def test_splitters_pair_dates_label_ends_and_predictions_with_x():
    plain = X.reset_index(drop=True)
    dates = pd.Series(DATES)
    ends = dates + pd.Timedelta(days=4)
    expected = PurgedKFold(3, label_end=ends.to_numpy()).split(groups=DATES)
    splits = PurgedKFold(3, label_end=ends[::-1]).split(plain, groups=shuffled(dates))
    assert [train.tolist() for train, _ in splits] == [train.tolist() for train, _ in expected]
    cv = CombinatorialPurged(4, 2, horizon=1)
    assert (cv.paths([shuffled(Y.iloc[test]) for _, test in cv.split(X)], X) == Y.to_numpy()).all()


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: evaluate(LinearRegression(), X, Y[1:], CV), "y lacks 1 of 480, such as"),
        (lambda: evaluate(LinearRegression(), X, Y.reset_index(drop=True), CV), "y lacks 480 of 480"),
        (lambda: evaluate(LinearRegression(), X.droplevel(1), shuffled(Y.droplevel(1)), CV), "repeats, so the pairing"),
        (lambda: evaluate(LinearRegression(), X, FACTORS[0], CV), "stands for several rows"),
        (lambda: ResidualElasticNet().fit(X.to_numpy(), Y, shuffled(X)), "X has none, so its rows could follow either"),
        (lambda: cross_val_score(LinearRegression(), X, shuffled(Y), cv=CV), r"Pass y.loc\[X.index\]"),
        (lambda: stats.alpha(FACTORS[0], FACTORS.tz_localize("UTC")), "factors lacks 60"),
        (lambda: stats.alpha(FACTORS[0], FACTORS.to_numpy()[1:]), "a row of factors for each"),
        (lambda: stats.correlation([1, 2, 3], [1, 2]), "differ in length"),
        (lambda: tear_sheet(pd.concat([Y, Y[:1]]), PRICES), "twice"),
        (lambda: tear_sheet(Y, PRICES, groups={"Z": "other"}), "match no asset"),
    ],
)
def test_labels_that_cannot_be_paired_are_refused(attempt, message):
    with pytest.raises(InputError, match=message):
        attempt()
