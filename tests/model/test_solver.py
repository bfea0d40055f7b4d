import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import ElasticNet
from sklearn.utils.estimator_checks import parametrize_with_checks

from outsample import ConvergenceWarning, InputError, ResidualElasticNet, elastic_net_path


def problem(seed=0, rows=300, columns=12, likeness=0.7):
    random = np.random.default_rng(seed)
    x = likeness * random.normal(size=(rows, 1)) + (1 - likeness) * random.normal(size=(rows, columns))
    return x, x[:, 0] - 0.5 * x[:, -1] + random.normal(size=rows)


def reference(x, y, penalty, l1_ratio):
    return ElasticNet(penalty, l1_ratio=l1_ratio, fit_intercept=False, tol=1e-14, max_iter=10**6).fit(x, y).coef_


@pytest.mark.parametrize("l1_ratio", [0.2, 0.85, 1.0])
@pytest.mark.parametrize(("rows", "columns"), [(300, 12), (30, 50), (400_000, 12)])
def test_the_path_is_scikit_learns_in_the_order_asked_for(rows, columns, l1_ratio):
    x, y = problem(0, rows, columns)
    penalties = [0.02, 0.3, 0.1]
    expected = [reference(x, y, penalty, l1_ratio) for penalty in penalties]
    np.testing.assert_allclose(elastic_net_path(x, y, penalties, l1_ratio).coefficients, expected, atol=1e-6)


def test_one_coordinate_updates_to_the_worked_value():
    x = np.array([[1.0], [-1.0]])
    assert elastic_net_path(x, 0.334 * x[:, 0], [0.02], 0.85).coefficients.item() == pytest.approx(0.31605, abs=5e-6)


@given(
    st.integers(0, 999),
    st.sampled_from([5, 40, 200]),
    st.sampled_from([0.0, 0.9, 0.999]),
    st.sampled_from([0.1, 0.85, 1.0]),
)
def test_the_certificate_holds_when_recomputed_from_the_rows(seed, rows, likeness, l1_ratio):
    x, y = problem(seed, rows, 15, likeness)
    path = elastic_net_path(x, y, [0.1, 0.001], l1_ratio)
    for penalty, b in zip(path.penalties, path.coefficients, strict=True):
        slope = x.T @ (y - x @ b) / rows - penalty * (1 - l1_ratio) * b
        lasso = penalty * l1_ratio
        assert np.where(b == 0, np.abs(slope) - lasso, np.abs(slope - lasso * np.sign(b))).max() < 1e-8


@pytest.mark.parametrize("l1_ratio", [0.85, 1.0])
def test_identical_columns_share_weight_equally(l1_ratio):
    x, y = problem()
    b = elastic_net_path(np.column_stack([x, x[:, 0], -x[:, 0]]), y, [0.02], l1_ratio).coefficients[0]
    assert b[0] > 0.05
    assert [b[-2], -b[-1]] == pytest.approx([b[0], b[0]], abs=1e-12)


def test_a_fit_at_the_iteration_cap_has_no_coefficients():
    with pytest.warns(ConvergenceWarning):
        path = elastic_net_path(*problem(), [100.0, 0.001], max_iterations=1)
    assert path.converged.tolist() == [True, False]
    assert np.isnan(path.coefficients[1]).all()


def test_frames_and_float32_work_and_inputs_stay_as_they_were():
    x, y = problem()
    x = x.astype(np.float32)
    before, expected = x.copy(), reference(x.astype(float), y, 0.02, 0.85)
    for matrix in (x, np.asfortranarray(x), pd.DataFrame(x), pl.DataFrame(x)):
        np.testing.assert_allclose(elastic_net_path(matrix, pd.Series(y), [0.02]).coefficients[0], expected, atol=1e-6)
    np.testing.assert_array_equal(x, before)


@pytest.mark.parametrize(
    ("x", "y", "options", "cause"),
    [
        ([[1.0, np.nan]], [1.0], {}, "Column 1 of X has a missing"),
        ([[1.0]], [np.inf], {}, "y has a missing or infinite"),
        ([[1.0]], [1.0, 2.0], {}, "shape"),
        ([["a"]], [1.0], {}, "numbers only"),
        ([[1.0]], [1.0], {"penalties": [-1]}, "not negative"),
        ([[1.0]], [1.0], {"l1_ratio": 2}, "l1_ratio"),
    ],
)
def test_bad_input_names_its_cause(x, y, options, cause):
    with pytest.raises(InputError, match=cause):
        elastic_net_path(x, y, **options)


def test_the_estimator_is_an_elastic_net_on_partialled_rows():
    x, y = problem()
    factors = np.random.default_rng(1).normal(size=(300, 2))
    x, y = x + factors[:, :1], (y + factors[:, 1]) / 100
    x[:, 3] = 1e12 + 1000 * x[:, 3]
    controls = np.column_stack([np.ones(300), factors])
    left = [each - controls @ np.linalg.lstsq(controls, each)[0] for each in (x - x[0], 100 * y)]
    scale = np.sqrt((left[0] ** 2).mean(axis=0))
    expected = reference(left[0] / scale, left[1], 0.02, 0.85)
    frame = pd.DataFrame(x).add_prefix("x").assign(flat=0.1)
    model = ResidualElasticNet().fit(frame, y, factors=factors)
    assert model.dropped_ == ["flat"]
    np.testing.assert_allclose(model.scaled_coef_, [*expected, 0], atol=1e-6)
    np.testing.assert_allclose(model.predict(frame), (x - x.mean(axis=0)) / scale @ expected / 100, atol=1e-8)


@parametrize_with_checks([ResidualElasticNet()])
def test_the_estimator_follows_scikit_learns_conventions(estimator, check):
    check(estimator)
