import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from outsample import InputError, simulate_portfolio

NAN = np.nan


def in_dollars(weights, returns, cost, borrow):
    """Holdings and cash, one date at a time."""
    held, cash, earned = np.zeros(weights.shape[1]), 1.0, []
    for target, ret, rate in zip(weights, returns, cost, strict=True):
        before = cash + held.sum()
        cash -= (borrow * np.maximum(-held, 0)).sum()
        held = held * (1 + np.nan_to_num(ret))
        equity = cash + held.sum()
        if not np.isnan(target).all():
            target = np.nan_to_num(target)
            let_go = np.isnan(ret) & (target == 0)
            equity -= (rate * np.abs(target * equity - held))[~let_go].sum()
            held = target * equity
            cash = equity - held.sum()
        earned.append(equity / before - 1)
    return earned


@given(st.integers(0, 10**6), st.sampled_from("CF"))
def test_the_loop_agrees_with_a_plain_one_in_dollars(seed, order):
    random = np.random.default_rng(seed)
    weights, returns = random.normal(0, 0.2, (2, 40, 6)) * [[[1]], [[0.2]]]
    weights[random.random(weights.shape) < 0.3] = random.choice([0, NAN])
    weights[random.random(40) < 0.5] = NAN
    returns[random.random(returns.shape) < 0.1] = NAN
    cost, borrow = random.uniform(0, 0.01, returns.shape), random.uniform(0, 0.002, 6)
    found = simulate_portfolio(np.asarray(weights, order=order), np.asarray(returns, order=order), cost, borrow)
    np.testing.assert_allclose(found.returns, in_dollars(weights, returns, cost, borrow), atol=1e-13)


def test_weights_earn_from_the_next_date_and_pay_when_traded():
    found = simulate_portfolio([[1.0], [NAN], [0.0]], [[0.5], [0.1], [0.0]], cost=0.001)
    assert found.returns == pytest.approx([-0.001, 0.1, -0.001])


@pytest.mark.parametrize(("last", "after"), [(-1.0, NAN), (-0.2, NAN), (-1.0, 0.5)])
def test_a_price_that_ends_is_booked_and_the_rest_is_cash(last, after):
    found = simulate_portfolio([[0.5, 0.5], [NAN, NAN], [NAN, NAN]], [[0, 0], [last, 0], [after, 0.1]])
    assert found.returns == pytest.approx([0, last / 2, 0.05 / (1 + last / 2)])


def test_ruin_is_final():
    assert simulate_portfolio([[-2.0], [1.0], [1.0]], [[0], [0.6], [0.5]]).returns.tolist() == [0, -1, 0]


def test_pandas_frames_are_aligned_by_label():
    returns = pd.DataFrame({"A": 0.01, "B": 0.02}, pd.date_range("2020-01-01", periods=4))
    found = simulate_portfolio(pd.DataFrame({"B": [1.0]}, returns.index[[1]]), returns)
    pd.testing.assert_series_equal(found.returns, pd.Series([0, 0, 0.02, 0.02], returns.index))
    with pytest.raises(InputError, match="assets that the returns lack: C"):
        simulate_portfolio(returns.assign(C=0.1), returns)


@pytest.mark.parametrize(
    ("weights", "returns", "cost", "cause"),
    [
        ([[np.inf]], [[0.0]], 0, "infinite"),
        ([[1.0]], [[-2.0]], 0, "under −100%"),
        ([[1.0]], [[0.0]], -0.01, "cost must not be negative"),
        ([[1.0, 0]], [[0.0]], 0, "dates × assets"),
    ],
)
def test_bad_input_names_its_cause(weights, returns, cost, cause):
    with pytest.raises(InputError, match=cause):
        simulate_portfolio(weights, returns, cost)
