"""The scores of a strategy over one window, beside those of random strategies."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from outsample import stats
from outsample._core.arrays import Flags, Floats, ratio
from outsample._core.progress import Progress, silent
from outsample._core.threads import serial_blas
from outsample._core.workers import spread
from outsample.backtesting._cpcv import Plan, cross_validate
from outsample.backtesting._nulls import null_of
from outsample.backtesting._skill import StrategyTest
from outsample.backtesting._stresses import strategy_evidence
from outsample.backtesting._variants import Variants
from outsample.evaluation import Evidence
from outsample.models import Model
from outsample.portfolio import BASIS_POINT


@dataclass(frozen=True)
class StrategyScores:
    """One variant over one window. Ratios and means are for a year, with cash earning nothing."""

    first: str
    last: str
    sharpe: float
    sortino: float
    mean: float
    gross_mean: float
    max_drawdown: float
    traded: float
    break_even_bps: float
    exposure: float
    """Longs plus shorts, on average."""
    hedged_sharpe: float
    """Before costs, of what the skill test's controls leave."""
    textbook_alpha: float
    """The intercept of the unhedged return before costs on the universe and any factors."""
    textbook_alpha_t: float
    hedge_profit: float
    evidence: Evidence
    """With the alpha for a year, and measured from that of the nulls."""
    returns: pl.DataFrame
    nulls: pl.DataFrame

    @property
    def z(self) -> float:
        """Of `hedged_sharpe` among the nulls."""
        return self.evidence.t


def score_strategy(
    variants: Variants,
    test: StrategyTest,
    bars: Flags,
    settings: Model,
    *,
    plan: Plan | None = None,
    progress: Progress = silent,
) -> StrategyScores:
    """Of the best variant, on some bars. With a `plan`, the nulls are cross-validated too."""
    market = variants.market
    book = variants.books[variants.best]
    per_year = market.bars_per_year
    nulls = _null_scores(variants, test, bars, plan, progress)
    evidence = strategy_evidence(book, market, test, bars, settings)
    inside = test.periods_of(bars)
    by_period = test.hedge.returns(book.performance)
    unhedged = (by_period.unhedged - by_period.financing)[inside]
    textbook = stats.alpha(unhedged, test.controls[inside])
    days = market.days[bars].astype("datetime64[D]")
    net = book.performance.net[bars]
    gross = book.performance.gross[bars]
    traded = book.performance.traded[bars]
    exposure = book.performance.invested[bars]
    returns = {
        "date": days,
        "ret": net,
        "gross": gross,
        "traded": traded,
        "exposure": exposure,
        "market": market.universe_return[bars],
    }
    return StrategyScores(
        first=str(days[0]),
        last=str(days[-1]),
        sharpe=stats.sharpe(net, per_year),
        sortino=stats.sortino(net, per_year),
        mean=float(per_year * net.mean()),
        gross_mean=float(per_year * gross.mean()),
        max_drawdown=stats.max_drawdown(net),
        traded=float(per_year * traded.mean()),
        break_even_bps=float(ratio(gross.sum(), traded.sum()) / BASIS_POINT),
        exposure=float(exposure.mean()),
        hedged_sharpe=evidence.sharpe,
        textbook_alpha=test.periods_per_year * textbook.value,
        textbook_alpha_t=textbook.t,
        hedge_profit=float(test.periods_per_year * np.nanmean(by_period.hedged[inside] - unhedged)),
        evidence=_beside_nulls(evidence, nulls["hedged_sharpe"].to_numpy(), test.periods_per_year),
        returns=pl.DataFrame(returns),
        nulls=nulls,
    )


def _null_scores(
    variants: Variants, test: StrategyTest, bars: Flags, plan: Plan | None, progress: Progress
) -> pl.DataFrame:
    book = variants.books[variants.best]
    strategy = variants.strategies[variants.best]
    eligible = variants.market.eligible

    def score(number: int) -> dict[str, float]:
        null = null_of(book, eligible, strategy.seed, number)
        figures = {
            "sharpe": stats.sharpe(null.performance.net[bars], null.engine.fills.bars_per_year),
            "hedged_sharpe": test.sharpe(test.alpha(null.performance, bars)),
        }
        if plan:
            validation = cross_validate([null], plan)
            figures |= {"split_pbo": validation.split_pbo, "correlation": validation.correlation}
        return figures

    rows = []
    with serial_blas():
        for row in spread(score, range(strategy.nulls)):
            rows.append(row)
            progress("Running nulls", len(rows), strategy.nulls)
    return pl.DataFrame(rows)


def _beside_nulls(evidence: Evidence, nulls: Floats, per_year: float) -> Evidence:
    """On a normal curve fitted to the nulls' hedged Sharpe ratios. It is never narrower than the test's own error."""
    risk = ratio(per_year * evidence.alpha, evidence.sharpe) if evidence.sharpe else 0.0
    centre = risk * nulls.mean()
    error = np.maximum(per_year * evidence.error, risk * nulls.std(ddof=1))
    checks = [
        replace(check, t=float((check.t * per_year * evidence.error - centre) / error)) for check in evidence.checks
    ]
    return replace(evidence, alpha=float(per_year * evidence.alpha - centre), error=float(error), checks=checks)
