from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from helpers import assert_same, cli, findings, market, study_of, write, write_study
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import ElasticNet, LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

import outsample
from outsample import InputError, PurgedKFold, WalkForward, evaluate
from outsample.lessons import LESSONS


def data(rows=1500, columns=50, signal=0.0, seed=0):
    random = np.random.default_rng(seed)
    x = pd.DataFrame(
        random.normal(size=(rows, columns)), pd.date_range("2000", periods=rows // 5).repeat(5)
    ).add_prefix("c")
    return x, signal * x["c0"].to_numpy() + random.normal(size=rows)


def test_noise_scores_what_the_formulas_say_and_the_first_fold_is_statsmodels():
    results = [evaluate(LinearRegression(), *data(seed=seed), PurgedKFold(5, horizon=4)) for seed in range(10)]
    means = pl.concat(result.folds for result in results).mean().row(0, named=True)
    assert (means["score_in"], means["score_out"]) == pytest.approx((means["noise_in"], means["noise_out"]), abs=0.012)
    (x, y), first = data(), results[0].folds.row(0, named=True)
    fit = sm.OLS(y[320:], sm.add_constant(x[320:].to_numpy())).fit()
    assert (first["score_in"], first["adjusted_r2"]) == pytest.approx((fit.rsquared, fit.rsquared_adj))
    assert results[0].predictions["prediction"][:300].to_numpy() == pytest.approx(
        fit.predict(sm.add_constant(x[:300].to_numpy()))
    )
    assert results[0].evaluation.effective_n == 1500 / 4


@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeRegressor(max_depth=8, random_state=0),
        Ridge(2000),
        make_pipeline(SelectKBest(f_regression, k=2), LinearRegression()),
    ],
)
def test_any_other_model_gets_its_own_noise_from_one_shuffled_fold(model):
    x, y = data(columns=30, signal=1.0)
    result = evaluate(model, x, y, WalkForward(5, horizon=1))
    (fold,) = result.folds.drop_nulls("noise_in").rows(named=True)
    rows = x.to_numpy()[: fold["n_train"]]
    noise = np.random.default_rng(1).normal(size=(10, len(rows)))
    scores = [model.fit(rows, labels).score(rows, labels) for labels in noise]
    assert abs(fold["noise_in"] - np.mean(scores)) < 3 * np.std(scores) < abs(30 / len(rows) - np.mean(scores))
    assert fold["noise_out"] < 0.02 < fold["score_out"]
    assert result.summary["noise_in"] == pytest.approx(fold["noise_in"])
    assert "one shuffle of fold 2" in result.page.html()


def test_the_formula_for_least_squares_counts_a_repeated_column_once():
    x, y = data(columns=4)
    result = evaluate(
        make_pipeline(StandardScaler(), LinearRegression()), x.assign(again=x["c0"]), y, PurgedKFold(horizon=0)
    )
    assert result.folds["noise_in"].to_list() == pytest.approx([4 / 1200] * 5)
    assert "by the formula for least squares" in result.page.html()


def test_a_selector_is_fitted_inside_the_fold_and_coefficients_keep_their_names():
    result = evaluate(make_pipeline(SelectKBest(f_regression, k=3), Ridge()), *data(signal=0.5), WalkForward(horizon=1))
    spread = result.evaluation.coefficients
    assert spread.filter(column="c0").row(0)[1:] == pytest.approx((0.5, 0.03, 1), abs=0.06)
    assert spread.height > 4
    result.save("evaluation.html")
    assert "<svg" in Path("evaluation.html").read_text("utf-8")


def test_tuning_never_sees_the_test_fold():
    (x, y), cv, grid = data(signal=0.3), WalkForward(3, horizon=1), {"alpha": [0.1, 100, 10_000]}
    before = evaluate(Ridge(), x, y, cv, tune=grid)
    after = evaluate(Ridge(), x, np.where(np.arange(1500) >= 1125, 50 * x["c1"], y), cv, tune=grid)
    assert before.predictions["prediction"].equals(after.predictions["prediction"])
    assert "0.1" not in before.folds["tuned"][0]


def test_the_complexity_curve_and_the_warnings():
    result = evaluate(
        DecisionTreeRegressor(random_state=0),
        *data(500, 5, 1.0),
        WalkForward(2, horizon=1),
        complexity={"max_depth": [1, 2, 20]},
    )
    curve = result.evaluation.complexity
    assert (curve["score_in"].is_sorted(), curve["score_out"].arg_max() < 2) == (True, True)
    assert "perfect in sample" in result.warnings[0]
    wide = evaluate(LinearRegression(), *data(60), WalkForward(2, horizon=1), complexity="columns")
    assert "columns reach the" in wide.warnings[0]
    assert wide.evaluation.complexity["value"][-1] == "50"
    with pytest.raises(InputError, match="must cut by date"):
        evaluate(Ridge(), *data(), KFold())


def test_a_classifier_is_scored_by_auc_and_unresolved_labels_are_missing():
    (x, y), cv = data(columns=3, signal=1.0), PurgedKFold(4, horizon=1)
    expected = cross_val_score(LogisticRegression(), x, y > 0, cv=cv, scoring="roc_auc")
    frame = pl.from_pandas(x.rename_axis("date").reset_index())
    assert evaluate(LogisticRegression(), frame, y > 0, cv).folds["score_out"].to_list() == pytest.approx(expected)
    assert (
        evaluate(LogisticRegression(), x, np.where(np.arange(1500) < 1450, y > 0, np.nan), cv).predictions["row"].max()
        == 1449
    )


def test_an_own_model_goes_through_the_same_cuts_and_books():
    # In decimals, this is the elastic net that fits percent.
    lasso = ElasticNet(0.02 * 0.85 / 100 + 0.003, l1_ratio=0.00017 / 0.00317, fit_intercept=False, tol=1e-12)
    own, plain = findings(study_of(model={"estimator": lasso})), findings(study_of())
    assert_same(
        own.forecasts.select("date", "asset", "forecast"), plain.forecasts.select("date", "asset", "forecast"), 1e-8
    )
    assert own.development.ic == pytest.approx(plain.development.ic, abs=1e-6)
    assert own.coefficients.is_empty()


def test_an_own_model_from_a_file_is_a_trial_of_its_own_and_shows_its_errors():
    code = (
        "from sklearn.ensemble import ExtraTreesRegressor\n\ndef make():\n    return ExtraTreesRegressor(5, "
        "max_depth={})\n"
    )
    study = write_study(simulated=market(), model='estimator = "mine.py:make"')
    results = [write("mine.py", code.format(depth)) and outsample.run(study) for depth in (2, 3)]
    assert [result.summary["trials"] for result in results] == [1, 2]
    assert "Your own model" in str(results[1])
    assert outsample.verify(study, results[1].tag).summary["verified"]
    write("mine.py", code.format("1 / 0"))
    assert 'File "mine.py", line 4' in cli("run", study).stderr


@pytest.mark.parametrize("name", LESSONS)
def test_each_lesson_is_within_monte_carlo_error_of_its_theory(name):
    results = outsample.learn(name).summary["results"]
    assert all(each["simulated"] is not None for each in results)
    assert all(
        abs(each["simulated"] - each["theory"]) <= 3.5 * each["error"] for each in results if each["theory"] is not None
    ), results


def test_lessons_are_listed_and_take_settings():
    assert all(name in cli("learn").stdout for name in LESSONS)
    assert "0.1" in cli("learn", "noise-r2", "--set", "columns=25", "--set", "repeats=20").stdout
    assert "Did you mean 'columns'" in cli("learn", "noise-r2", "--set", "colums=25").stderr


def test_a_short_fold_is_tuned_on_fewer_inner_splits_or_says_why_it_cannot_be():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(600, 2)), pd.bdate_range("2020-01-01", periods=600))
    y, grid = X[0] + random.normal(0, 0.1, 600), {"alpha": [1e6, 0.1]}
    folds = evaluate(Ridge(), X, y, WalkForward(5, horizon=20), tune=grid).evaluation.folds
    assert folds["score_out"].min() > 0.9
    with pytest.raises(outsample.InputError, match="60 dates, too few to tune"):
        evaluate(Ridge(), X, y, WalkForward(5, horizon=40), tune=grid)


@pytest.mark.parametrize("frame", [np.array, pd.DataFrame])
def test_a_step_that_works_in_place_changes_neither_the_data_nor_the_scores(frame):
    random, dates, cv = np.random.default_rng(0), np.arange(300), WalkForward(3, horizon=1)
    values = random.normal(5, 3, (300, 2))
    X, y = frame(values.copy()), values[:, 0] + random.normal(size=300)
    copying, in_place = (
        evaluate(make_pipeline(StandardScaler(copy=copy), Ridge()), X, y, cv, groups=dates).folds
        for copy in (True, False)
    )
    assert np.array_equal(X, values)
    for score in ("score_in", "score_out"):
        assert in_place[score].to_list() == pytest.approx(copying[score].to_list())
