"""Whether weekly bars are dated at the close of their week, as the factors take them to be."""

import numpy as np

from outsample import stats
from outsample._core.arrays import ratio
from outsample._core.errors import InputError
from outsample.market._factors import FactorSeries
from outsample.market._history import History

_FEWEST_WEEKS = 26
_BEYOND_CHANCE = 4
# Small stocks really do follow the market a week late, but with a correlation well under this.
_BEYOND_A_TRUE_LAG = 0.4


def require_dates_at_close(weekly: History, series: FactorSeries, name: str) -> None:
    """Refuses bars whose weeks are not those of the factors, such as Yahoo's, which are dated at their start.

    They would be hedged with another week's factors, which leaves the factors' premia in the residuals.
    The dates cannot tell such a file from one that really closes on Mondays, but the returns can.
    """
    returns = weekly.fields["ret"]
    known = ~np.isnan(returns)
    period = weekly.period[known]
    weeks = len(weekly.schedule)
    mean = ratio(np.bincount(period, returns[known].clip(-0.5, 0.5), weeks), np.bincount(period, minlength=weeks))
    factors = series.on(weekly.schedule)
    before, own, after = (factors.at(np.arange(weeks) + shift) for shift in (-1, 0, 1))
    usable = ~np.isnan(mean + (before + own + after)[:, 0])
    if usable.sum() < _FEWEST_WEEKS:
        return
    with_before, with_own, with_after = (
        np.nan_to_num([abs(stats.correlation(mean[usable], factor)) for factor in values[usable].T]).max()
        for values in (before, own, after)
    )
    if max(with_before, with_after) <= max(with_own, _BEYOND_A_TRUE_LAG, _BEYOND_CHANCE / np.sqrt(usable.sum())):
        return
    if with_after > with_before:
        raise InputError(
            f"{name}: each weekly bar seems to be dated at the start of its week. The returns move with the factors "
            f"in the week after their date (correlation {with_after:.2f}) more than in the week up to it "
            f"({with_own:.2f}), so the hedge would fail. Date each bar at its week's last trading day."
        )
    raise InputError(
        f"{name}: its weeks do not line up with those of the factors. The returns move with the factors of the week "
        f"before (correlation {with_before:.2f}) more than with those of their own ({with_own:.2f}), so the hedge "
        "would fail. Give daily factors, and date each bar at its close."
    )
