from itertools import permutations

import numpy as np
import pytest
from scipy.optimize import minimize_scalar

from outsample import InputError, stats


def test_starting_capital_is_the_first_peak():
    assert stats.max_drawdown([-0.10, -1 / 6]) == pytest.approx(0.25)


def test_sortino_averages_shortfall_over_all_periods_in_any_order():
    for returns in permutations([-0.10, 0.02, 0.01, 0.03]):
        assert stats.sortino(returns, periods_per_year=1) == pytest.approx(-0.2)
    assert np.isnan(stats.sortino([0.01, 0.02], periods_per_year=12))


def test_cvar_takes_a_fraction_of_the_last_period():
    assert stats.cvar([-0.3, -0.1, *[0.0] * 28], 0.05) == pytest.approx((0.3 + 0.05) / 1.5)


def test_kelly_is_the_weight_of_fastest_growth():
    bet = stats.kelly(0.6, 0.02, 0.01)
    assert (bet.at_risk, bet.weight) == pytest.approx((0.4, 40))
    best = minimize_scalar(lambda w: -0.55 * np.log1p(0.07 * w) - 0.45 * np.log1p(-0.06 * w), bounds=(0, 15))
    assert stats.kelly(0.55, 0.07, 0.06).weight == pytest.approx(best.x, rel=1e-4)
    assert stats.kelly(0.3, 0.01, 0.01).weight == 0
    with pytest.raises(InputError, match="above 0"):
        stats.kelly(0.6, 0.02, -0.01)
