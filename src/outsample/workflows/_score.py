"""`outsample score`: Sharpe, deflated Sharpe and PBO for returns made by any tool."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import polars as pl

from outsample import stats
from outsample._core.arrays import Flags, Floats, Ints
from outsample._core.dates import as_date
from outsample._core.digest import digest
from outsample._core.errors import InputError
from outsample.evaluation import MARGIN, largest_outcomes
from outsample.io import read_return_table
from outsample.report import CONFIDENCE, score_page
from outsample.schedule import trading_days_per_year
from outsample.workflows._folder import ResultFolder, result_folder
from outsample.workflows._result import FromSummary, Result, VerdictName, delivered, summary_of
from outsample.workflows._study import PathLike, resolved_files

_FILLED = 0.9
# In a shorter series, ten returns are not few.
_FEWEST_TO_TRIM = 50
_PERIODS_BY_GAP = {7: 52, 30: 12, 91: 4, 365: 1}


@dataclass(frozen=True, repr=False)
class ScoreResult(Result):
    """The result of `score`.

    It also has everything that `Result` has.

    Attributes
    ----------
    best : str
        The series with the highest deflated Sharpe ratio.
    verdict : {"skill", "in doubt", "no skill"}
        On that series.
    doubts : list of str
        What may explain it, if it passed.
    sharpe : float or None
        Its yearly Sharpe ratio.
    deflated_sharpe : float or None
        The chance that its true Sharpe ratio is above what the best of all trials gets by luck.
    bar : float
        The deflated Sharpe ratio that a series must pass.
    pbo : float or None
        The probability of backtest overfitting. It is None without two series on the same dates.
    periods_per_year : float
        As given, or as known from the dates.
    table : DataFrame
        One row for each series, the best first.

    Examples
    --------
    >>> import outsample
    >>> market = outsample.synthetic.simulate_market(names=30, years=9)
    >>> result = outsample.score(market.factors.drop("RF"), trials=100)
    >>> result.best == result.table["name"][0]
    True
    """

    table: pl.DataFrame = field(kw_only=True)

    best = FromSummary[str]()
    verdict = FromSummary[VerdictName]()
    doubts = FromSummary[list[str]]()
    sharpe = FromSummary[float | None]()
    deflated_sharpe = FromSummary[float | None]()
    pbo = FromSummary[float | None]()
    periods_per_year = FromSummary[float]()
    bar: ClassVar[float] = CONFIDENCE
    _KEY_FIGURES = ("best", "verdict", "sharpe", "deflated_sharpe", "trials")


def score(
    returns: Any,
    out: PathLike | None = None,
    *,
    units: str = "decimal",
    trials: int | None = None,
    n_blocks: int = 16,
    periods_per_year: float | None = None,
) -> ScoreResult:
    """Give the Sharpe ratio, deflated Sharpe ratio and PBO of returns that any tool made.

    The ledger is not involved.

    Parameters
    ----------
    returns : path or frame
        Dates × series. A series may start and end at its own dates, and its missing values are left out.
    out : path, optional
        The folder for the report and tables. Without it, `runs/TAG/score` is written only when the result's
        `folder` is read.
    units : {"decimal", "percent"}, default "decimal"
        The units of the returns.
    trials : int, optional
        How many series were tried, if more than the table holds.
    n_blocks : int, default 16
        The blocks of dates for the probability of backtest overfitting (PBO).
    periods_per_year : float, optional
        Left out, it is known from the dates.

    Returns
    -------
    ScoreResult
        The figures of every series, and the verdict on the best.

    Examples
    --------
    >>> import outsample
    >>> market = outsample.synthetic.simulate_market(names=30, years=9)
    >>> result = outsample.score(market.factors.drop("RF"), trials=100)
    >>> result.verdict, result.periods_per_year
    ('no skill', 12)
    """
    if units not in ("decimal", "percent"):
        raise InputError(f"The units '{units}' are unknown. Give decimal or percent.")
    days, names, values = read_return_table(returns, units)
    if trials is not None and trials < len(names):
        raise InputError(
            f"The table holds {len(names):,} series, so there were at least that many trials. Raise 'trials'."
        )
    count = trials or len(names)
    per_year = periods_per_year or _periods_a_year(days)
    table = pl.DataFrame(
        _row(name, days, series, count, per_year) for name, series in zip(names, values.T, strict=True)
    )
    table = table.fill_nan(None).sort(
        "deflated_sharpe", "sharpe", descending=True, nulls_last=True, maintain_order=True
    )
    dates, series = _fullest_window(~np.isnan(values), 2 * n_blocks)
    overfitting: dict[str, Any] | None = None
    if series.sum() > 1:
        overfitting = {
            "probability": stats.pbo(values[dates][:, series], n_blocks).probability,
            "series": int(series.sum()),
        }
        overfitting |= {"first": as_date(days[dates][0]), "last": as_date(days[dates][-1]), "n_blocks": n_blocks}
    tag = digest({"days": days, "names": names, "values": values, "settings": (count, n_blocks, per_year)})[:12]
    page = score_page(table, overfitting, count, per_year)
    best = table.row(0, named=True)
    figures = {
        "best": best["name"],
        "sharpe": best["sharpe"],
        "deflated_sharpe": best["deflated_sharpe"],
        "verdict": best["verdict"],
        "doubts": [best["doubts"]] if best["doubts"] else [],
        "periods_per_year": per_year,
    }
    summary = summary_of(
        page,
        tag,
        count,
        **figures,
        pbo=overfitting and overfitting["probability"],
        pbo_window=overfitting,
        series=table.to_dicts(),
    )
    folder = result_folder(out, tag, "score")
    files = ResultFolder.of(folder, page, summary, {"scores.csv": table}, resolved_files(returns))
    return delivered(ScoreResult(summary, page, files, table=table), None, out)


def _periods_a_year(days: Ints) -> float:
    gap = float(np.median(np.diff(days)))
    if gap <= 3:
        return trading_days_per_year(days)
    for usual, per_year in _PERIODS_BY_GAP.items():
        if abs(gap - usual) <= max(2, 0.15 * usual):
            return per_year
    raise InputError(
        f"The dates are {gap:g} days apart, which is no usual frequency. Say how many make a year with "
        "--periods-per-year."
    )


def _row(name: str, days: Ints, series: Floats, trials: int, per_year: float) -> dict[str, Any]:
    sample = stats.SharpeSample.of(series, autocorrelated=True)
    dated = days[~np.isnan(series)]
    deflated = sample.deflated(trials).probability
    passes = deflated > CONFIDENCE
    doubted = passes and _rests_on_few(series[~np.isnan(series)], trials)
    verdict = "skill" if passes else "no skill"
    return {
        "name": name,
        "first": as_date(dated[0]),
        "last": as_date(dated[-1]),
        "periods": sample.periods,
        "sharpe": stats.sharpe(series, per_year),
        "max_drawdown": stats.max_drawdown(series),
        "probabilistic_sharpe": sample.probability(),
        "deflated_sharpe": deflated,
        "min_track_record_years": sample.track_record() / per_year,
        "variance_inflation": sample.inflation,
        "verdict": "in doubt" if doubted else verdict,
        "doubts": "few outcomes" if doubted else "",
    }


def _rests_on_few(returns: Floats, trials: int) -> bool:
    """Whether a result goes without the ten returns that lie furthest from the median."""
    if len(returns) < _FEWEST_TO_TRIM:
        return False
    largest = largest_outcomes(returns - np.median(returns), np.ones(len(returns), bool))
    trimmed = returns.copy()
    trimmed[largest] = np.delete(returns, largest).mean()
    fall = stats.fall(stats.mean_test(returns), stats.mean_test(trimmed)).t
    rest = stats.SharpeSample.of(np.delete(returns, largest), autocorrelated=True)
    return fall > MARGIN and not rest.deflated(trials).probability > CONFIDENCE


def _fullest_window(known: Flags, fewest: int) -> tuple[slice, Flags]:
    """PBO ranks trials on the same dates: the window, and the series that fill it, with the most returns."""
    seen = np.vstack([np.zeros(known.shape[1]), known.cumsum(axis=0)])
    # Only some of the series' first and last dates are tried as the window's ends.
    shares = np.linspace(0, 1, 21)
    starts = np.unique(np.quantile(known.argmax(axis=0), shares, method="nearest"))
    stops = np.unique(np.quantile(len(known) - known[::-1].argmax(axis=0), shares, method="nearest"))
    best = slice(0, 0), np.zeros(known.shape[1], bool)
    most = 0.0
    for start in starts:
        for stop in stops[stops - start >= fewest]:
            filled = seen[stop] - seen[start]
            series = filled >= _FILLED * (stop - start)
            if series.sum() > 1 and filled[series].sum() > most:
                best = slice(start, stop), series
                most = filled[series].sum()
    return best
