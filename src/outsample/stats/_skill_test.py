"""The test on which skill is claimed, and how two such tests differ."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from outsample._core.arrays import Floats
from outsample.stats._inference import Alpha, Estimate, alphas, mean_test, newey_west_variance, regression_inputs


def skill_test(returns: ArrayLike, factors: ArrayLike, hedges: ArrayLike) -> Alpha:
    """The alpha of a hedged portfolio, tested by two regressions. The t that is nearer zero decides.

    The first regression is on the factors, and takes out any constant exposure that the hedge
    missed. The second adds each factor's hedge return. Errors in loadings move with the loadings,
    so a portfolio can follow the factors' recent returns, and real factors reward that. If the two
    alphas differ in sign, the result is zero. Pandas inputs are paired by label.

    Parameters
    ----------
    returns : array-like of shape (periods,)
        The portfolio's hedged returns. Periods with NaN are left out.
    factors : array-like of shape (periods, k)
        The factors' returns.
    hedges : array-like of shape (periods, k)
        The portfolio's loading on each factor, as known beforehand, times that factor's return.

    Returns
    -------
    Alpha
        The weaker of the two intercepts, with the standard error that `alpha` describes.

    Examples
    --------
    >>> import numpy as np
    >>> from outsample import stats
    >>> random = np.random.default_rng(0)
    >>> factors = random.normal(0, 0.04, (240, 2))
    >>> hedges = random.normal(0, 0.3, (240, 2)) * factors
    >>> stats.skill_test(random.normal(0.01, 0.02, 240), factors, hedges).t > 3
    True
    """
    series, factors, hedges = regression_inputs(returns, factors=factors, hedges=hedges)
    return skill_tests(series, factors, hedges[:, None])[0]


def skill_tests(returns: Floats, factors: Floats, hedges: Floats) -> list[Alpha]:
    """`skill_test` for each column of `returns` (T × n), with `hedges` of T × n × k."""
    return list(map(_nearer_zero, alphas(returns, factors), alphas(returns, factors, controls=hedges)))


def _nearer_zero(first: Alpha, second: Alpha) -> Alpha:
    if math.isnan(second.t):
        return replace(first, error=math.nan, degrees=second.degrees)
    weaker = first if abs(first.t) <= abs(second.t) else second
    same_sign = first.t * second.t > 0
    return replace(weaker, value=weaker.value if same_sign else 0.0, degrees=second.degrees)


def fall(before: Alpha, after: Alpha) -> Estimate:
    """How much lower the second of two alphas is, both from the same periods, with the error of that difference."""
    terms = before.influence - after.influence
    terms = terms[~np.isnan(terms)]
    variance = max(float(terms @ terms), float(newey_west_variance(terms))) * len(terms) / max(after.degrees, 1)
    return Estimate(before.value - after.value, math.sqrt(variance), after.degrees)


def change_in_mean(earlier: Floats, later: Floats) -> Estimate:
    """The later mean less the earlier. The later periods may be few, so they count as no calmer than the earlier."""
    earlier = earlier[~np.isnan(earlier)]
    later = later[~np.isnan(later)]
    before = mean_test(earlier)
    if not len(later):
        return Estimate(math.nan, math.nan, before.degrees)
    error = np.fmax(mean_test(later).error, before.error * math.sqrt(len(earlier) / len(later)))
    return Estimate(float(later.mean() - before.value), math.hypot(before.error, error), before.degrees)
