"""Small markets, and short ways to run the product on them."""

import datetime as dt
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from polars.testing import assert_frame_equal
from typer.testing import CliRunner

import outsample
from outsample import Study
from outsample._core.folders import scratch_home
from outsample._core.progress import silent
from outsample.cli import app
from outsample.evaluation import judge
from outsample.models import Model
from outsample.synthetic import french_text, simulate_market
from outsample.workflows._opening import read_market
from outsample.workflows._pipeline import fit_and_score, gather_inputs
from outsample.workflows._strategy import StrategyRunner

ROOT = Path(__file__).parents[1]
REAL = ROOT.parent / "shared" / "data"
needs_real_data = pytest.mark.skipif(not REAL.is_dir(), reason="the real data files are not here")

QUICK = {"pairs": 4, "sign_flips": 8}
RAW_REVERSAL = {"builtin": ["reversal_1"], "transform": "none"}


@cache
def market(names=60, years=12, ic=0.05, seed=0, last_year=2020):
    return simulate_market(names, years, ic, seed, last_year)


def study_of(simulated=None, **sections):
    simulated = simulated or market()
    study = Study(returns=simulated.returns, factors=simulated.factors, characteristics=simulated.signals, model=QUICK)
    return study.replace(**sections)


def inputs_of(study):
    return gather_inputs(study, read_market(study, study.cuts.sealed), silent)


def record_of(study):
    return fit_and_score(study, inputs_of(study), silent)


def findings(study):
    """A run's numbers, without a ledger or a report."""
    return record_of(study).findings


def verdict_of(found):
    """On a first trial, with no flaw in the data."""
    return judge(found.evidence, {}, Model(), 1, 1)


def reference_alpha(returns, controls):
    """By statsmodels: the intercept, and the larger of its ordinary and Newey-West errors."""
    model = sm.OLS(np.asarray(returns), sm.add_constant(np.asarray(controls)))
    lags = int(4 * (len(returns) / 100) ** (2 / 9))
    fits = model.fit(), model.fit(cov_type="HAC", cov_kwds={"maxlags": lags, "use_correction": True})
    return fits[0].params[0], max(fit.bse[0] for fit in fits)


def reference_skill(returns, factors, hedges):
    """The alpha and error of whichever regression has the t nearer zero."""
    both = reference_alpha(returns, factors), reference_alpha(returns, np.hstack([factors, hedges]))
    alpha, error = min(both, key=lambda each: abs(each[0] / each[1]))
    return alpha * (both[0][0] * both[1][0] > 0), error


def checked(returns, characteristics=RAW_REVERSAL, **sections):
    with scratch_home():
        sections = {"cuts": {"holdout": False}} | sections
        return outsample.check(Study(returns=returns, characteristics=characteristics, **sections))


def panel_of(returns, characteristics=RAW_REVERSAL, **sections):
    return checked(returns, characteristics, **sections).panel


def by_month(panel, column, asset="A"):
    return {f"{date:%Y-%m}": value for date, value in panel.filter(asset=asset).select("date", column).iter_rows()}


def month_ends(first, count):
    months = np.datetime64(first, "M") + np.arange(1, count + 1).astype("timedelta64[M]")
    return (months.astype("datetime64[D]") - np.timedelta64(1, "D")).astype(dt.date).tolist()


def flat_returns(first="2018-01", months=60, assets=("A",), **columns):
    """Returns that nobody cares about, for tests of dating."""
    dates = month_ends(first, months)
    ret = np.random.default_rng(0).normal(0, 0.05, months * len(assets))
    frame = pl.DataFrame({"date": dates * len(assets), "asset": np.repeat(assets, months), "ret": ret})
    return frame.with_columns(**{name: pl.lit(value) for name, value in columns.items()})


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(text.encode())
    return name


def write_study(folder=".", simulated=None, extra="", model=""):
    simulated, folder = simulated or market(), Path(folder)
    folder.mkdir(exist_ok=True)
    simulated.returns.write_parquet(folder / "prices.parquet")
    simulated.signals.write_csv(folder / "signals.csv")
    (folder / "factors.csv").write_text(french_text(simulated))
    (folder / "study.toml").write_text(
        '[returns]\npath = "prices.parquet"\n[factors]\npath = "factors.csv"\n'
        f'[[characteristics]]\npath = "signals.csv"\n[model]\npairs = 4\nsign_flips = 8\n{model}\n{extra}\n'
    )
    return folder / "study.toml"


def cli(*arguments):
    return CliRunner().invoke(app, [str(each) for each in arguments], catch_exceptions=False)


def assert_same(left, right, tolerance=1e-10):
    assert left.height > 0
    assert_frame_equal(left, right, rel_tol=tolerance, abs_tol=tolerance, check_dtypes=False)


def scrambled_after(frame, date, column="date"):
    """The same rows, with every number after `date` made into another."""
    noise = np.random.default_rng(1).uniform(0.5, 0.9, frame.height)
    numbers = pl.selectors.float()
    return frame.with_columns(pl.when(pl.col(column) > date).then(numbers * noise).otherwise(numbers).name.keep())


@cache
def daily_market(names=60, years=12, seed=0, trend=0.0):
    """Dates × assets of prices in a rising market. With `trend`, each name's drift persists for years."""
    random, days = np.random.default_rng(seed), pd.bdate_range(end="2020-12-31", periods=261 * years)
    market_return = random.normal(0.0004, 0.01, (len(days), 1))
    own = random.normal(size=(len(days), names)) * random.uniform(0.01, 0.025, names) + trend * random.normal(
        size=names
    )
    return pd.DataFrame(
        50 * np.cumprod(1 + market_return * random.uniform(0.5, 1.5, names) + own, axis=0), days
    ).add_prefix("S")


def strategy_study(prices=None, cpcv=None, **strategy):
    prices = daily_market() if prices is None else prices
    kind = strategy.get("kind", "momentum")
    takes_the_top = "book" not in strategy and kind not in ("weights", "model") and not isinstance(kind, type)
    return Study(
        returns=prices,
        costs={"half_spread_bps": 5, "delay": 0},
        strategy=({"holdings": 10} if takes_the_top else {}) | {"nulls": 20} | strategy,
        cpcv=cpcv or {},
    )


def prepared_of(study):
    return StrategyRunner(study, read_market(study, study.cuts.sealed)).prepare(study)


def variants_of(study):
    return prepared_of(study).variants
