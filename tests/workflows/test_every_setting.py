"""No setting is ignored in silence: each one changes some numbers, or is refused by name."""

import datetime as dt
import re
from collections.abc import Callable
from dataclasses import dataclass, field, fields, is_dataclass
from functools import cache
from typing import Any, get_args

import numpy as np
import polars as pl
import pytest
from helpers import inputs_of, market, write
from pydantic import BaseModel

import outsample
from outsample import InputError, Study
from outsample._core.progress import silent
from outsample.backtesting import backtest_variants
from outsample.evaluation import assess_trading, judge
from outsample.portfolio import CostModel
from outsample.revenue_field import field_table, firms_as_of, read_firms, revenue_fields
from outsample.synthetic import simulate_bars
from outsample.workflows._backtest import figures_of, verdict_on
from outsample.workflows._opening import read_market, universe_of
from outsample.workflows._pipeline import fit_and_score, forecast_out_of_sample, size_books
from outsample.workflows._strategy import StrategyRunner
from outsample.workflows._unused import unused_settings

pytestmark = pytest.mark.xdist_group("settings")  # One process, so that the baselines are shared.


def keys_of(section, prefix=""):
    for name, info in section.model_fields.items():
        inner = [kind for kind in (info.annotation, *get_args(info.annotation)) if is_section(kind)]
        if inner and name != "keep_breaks":  # Its two keys make one value.
            yield from keys_of(inner[0], f"{prefix}{name}.")
        else:
            yield prefix + name


def is_section(kind):
    return isinstance(kind, type) and issubclass(kind, BaseModel)


def numbers_in(result):
    """Every number of a result, in one array. Text is left out, since a setting may merely be quoted in it."""
    if isinstance(result, pl.DataFrame):
        return result.select(pl.selectors.numeric() | pl.selectors.boolean()).cast(pl.Float64).to_numpy().ravel()
    if isinstance(result, np.ndarray | np.number | int | float):
        return np.asarray(result, float).ravel()
    if is_dataclass(result):
        result = [getattr(result, part.name) for part in fields(result)]
    if isinstance(result, dict):
        result = list(result.values())
    parts = result if isinstance(result, list | tuple) else []
    return np.concatenate([np.empty(0), *map(numbers_in, parts)])


# Each stage is the cheapest part of a command that shows what some settings do.


def universe(study):
    selected = universe_of(study, read_market(study, study.cuts.sealed))
    return selected.rows.cell, selected.history.fields["ret"], selected.factors.values, len(selected.flaws)


def panel(study):
    built = inputs_of(study).built.panel
    return [column[:] for column in built.columns.values()], built.complete


def spreads(study):
    return CostModel.of(read_market(study, None).history, study.costs, None).half_spread


def forecasts(study):
    made = forecast_out_of_sample(study, inputs_of(study), silent)[0]
    return made.forecasts.value, [fold.role == "development" for fold in made.data.folds]


def fit(study):
    findings = fit_and_score(study, inputs_of(study), silent).findings
    return findings.development, findings.evidence, findings.cuts, findings.columns, findings.coefficients


def verdict(study):
    judged = judge(_evidence(), {}, study.model, 1, 1)
    return judged.bar, len(judged.doubts)


def books(study):
    """For the settings that come after the forecasts."""
    decisions = size_books(study, _sample())
    trading = assess_trading(decisions)
    return trading.returns, trading.development.books, decisions.columns(), decisions.hurdles(np.arange(5))


def whole_books(study):
    record = fit_and_score(study, inputs_of(study), silent)
    return record.trading.returns, record.findings.forecasts


def revenue(study):
    firms = firms_as_of(read_firms(study.revenue.path, study.revenue, study.folder), None, study.revenue)
    return [(firm.fan, field_table([firm])) for firm in revenue_fields(firms, study.revenue)]


def prepared_of(study):
    return StrategyRunner(study, read_market(study, study.cuts.sealed)).prepare(study)


def strategy(study):
    return prepared_of(study).variants.returns


def backtest(study):
    prepared = prepared_of(study)
    result = backtest_variants(prepared.variants, prepared.test, study.cpcv, study.model, silent)
    scores = result.development
    figures = figures_of(scores, verdict_on(scores, prepared.flaws, study, 5, 5), study, result.periods_per_year)
    return figures, scores.nulls, result.pbo, result.cpcv and result.cpcv.splits


@cache
def _evidence():
    return fit(study_with(STRONG))[1]


@cache
def _sample():
    study = study_with(STRONG)
    return forecast_out_of_sample(study, inputs_of(study), silent)[0]


def small():
    return market(30, 9, 0.1)


def strong():
    """It has so much skill that the Kelly book trades."""
    return market(60, 12, 0.25)


@cache
def daily():
    return simulate_bars(15, 5).returns


@cache
def assets():
    """Those that are listed throughout."""
    return sorted(small().returns.group_by("asset").len().filter(pl.col("len") == pl.col("len").max())["asset"])


def prices():
    grown = 20 * (1 + pl.col("ret").fill_null(0)).cum_prod().over("asset")
    return small().returns.select("date", "asset", adj_close=grown)


def with_jump(table):
    """The table with one price that jumps in March 2020, and its asset."""
    asset = table.filter(pl.col("date").dt.year() == 2020).group_by("asset").len().sort("len", "asset")["asset"][-1]
    later = (pl.col("asset") == asset) & (pl.col("date") > dt.date(2020, 3, 1))
    return table.with_columns(adj_close=pl.when(later).then(3.5).otherwise(1) * pl.col("adj_close")), asset


def random_like(table, seed=0):
    return np.random.default_rng(seed).normal(size=table.height)


def accounts():
    rows = small().signals.filter(pl.col("date").dt.month() == 12).select("date", "asset", x="value")
    return rows.with_columns(pl.col("date") - pl.duration(days=9)).with_columns(later=pl.col("date") + dt.timedelta(99))


def filings():
    return accounts().drop("later")


def sectors(seed=0):
    names = small().returns["asset"].unique().sort()
    codes = np.random.default_rng(seed).choice(["a", "b", "c"], len(names))
    return pl.DataFrame({"asset": names, "sector": codes, "start": dt.date(2000, 1, 1), "end": dt.date(2030, 1, 1)})


def members():
    return sectors().drop("sector").head(25)


def news():
    rows = small().factors.select("date").join(pl.DataFrame({"sector": ["a", "b", "c"]}), how="cross")
    return {"path": rows.with_columns(polarity=random_like(rows)), "house": "news_leftover", "sectors": sectors()}


def revisions():
    return small().signals.filter(pl.col("noise_fast") > 0).select("date", "asset")


def firms():
    past = pl.DataFrame({"date": [dt.date(year, 3, 1) for year in range(2008, 2016)]})
    return past.with_columns(
        asset=pl.lit("A"),
        revenue=pl.Series(100 * np.exp(0.1 * random_like(past))),
        consensus=120.125,
        margin=0.25,
        fixed_cost=5.125,
        new_listing=1,
        multiple_low=10.125,
        multiple_high=20.125,
        market_value=400.125,
    )


def ambiguous_dates(name, table):
    """On the first of each month, so that 01/03/2020 can be read either way."""
    return write(name, table.with_columns(pl.selectors.date().dt.strftime("01/%m/%Y")).write_csv())


def ambiguous_numbers(name, table):
    """With numbers such as 1,234 alone."""
    digits = (pl.selectors.float().abs() * 10_000).cast(pl.Int64) % 500 + 1001
    return write(
        name, table.with_columns(digits / 1000).write_csv(separator=";", decimal_comma=True, float_precision=3)
    )


def study_with(settings):
    """A small study, with some settings by dotted key. A `Lazy` one is made only now."""
    sections = {
        "returns": {"path": small().returns},
        "factors": {"path": small().factors},
        "characteristics": {"path": small().signals},
        "model": {"pairs": 2, "sign_flips": 2},
    }
    for key, given in settings.items():
        value = given.make() if isinstance(given, Lazy) else given
        *path, last = key.split(".")
        section = sections
        for name in path:
            section = section.setdefault(name, {})
        section[last] = dict(value) if isinstance(value, dict) else value
    return Study(**sections)


@dataclass(frozen=True)
class Lazy:
    make: Callable[[], Any]


@dataclass(frozen=True)
class Case:
    stage: Callable[[Study], Any]
    value: Any
    beside: dict[str, Any] = field(default_factory=dict)
    """The other settings, which are the same with this one and without it."""
    needed: bool = False
    """Whether the files cannot be read without it."""
    refused: bool = False


def regressor():
    """A local class, since the processes that fit it cannot import this file."""

    class Tilted:
        def fit(self, X, y):
            return self

        def predict(self, X):
            return X[:, 0] / 100

    return Tilted


class FirstColumn:
    def forecast(self, data):
        return data.forecasts(data.test_set(fold)[:, 0] / 100 for fold in data.folds)


STRONG = {
    "returns.path": Lazy(lambda: strong().returns),
    "factors.path": Lazy(lambda: strong().factors),
    "characteristics.path": Lazy(lambda: strong().signals),
    "classifier.trees": 5,
    "classifier.min_leaf_rows": 50,
}
STRIPS = STRONG | {"classifier.strip_reader": True}
DAILY = {"returns.path": Lazy(daily), "factors": None, "cuts.holdout": False}
MOMENTUM = {"strategy.holdings": 5, "strategy.nulls": 20}
DAILY_MOMENTUM = DAILY | MOMENTUM | {"strategy.lookback": 40}
POOLED = MOMENTUM | {"strategy.kelly.months": 12}
GRID = MOMENTUM | {"strategy.holdings": [3, 5, 8]}
BROKEN = {"returns.path": Lazy(lambda: with_jump(prices())[0]), "cuts.holdout": False}
BARRED = BROKEN | {"universe.monthly_break": 2}
ALIKE = {"derived": {"like": "value + noise_fast / 2"}}
NOISE = {"derived": {f"old_{lag}": f"lag(noise_fast, {lag})" for lag in range(1, 7)}, "cuts.min_train_months": 12}
FILINGS = {"characteristics.path": Lazy(filings)}
NEWS = {"characteristics": Lazy(news)}
NEWS_AND_SIGNALS = {"derived": {"twin": "news_leftover", "other": "rank(ret)"}} | NEWS
FIRMS = {"revenue.path": Lazy(firms), "revenue.draws": 1000}
SURVIVORS = {
    "returns.path": Lazy(lambda: strong().returns.filter(pl.len().over("asset") == pl.len().over("asset").max()))
}


def spellings(section, stage, table, column, key="path", beside={}):  # noqa: B006
    """The cases for the keys that say how a section's file is written."""
    location = f"{section}.{key}"
    renamed = Lazy(lambda: table().rename({column: "Odd"}).with_columns(Other=pl.col("Odd")).select(pl.all().reverse()))
    dates = Lazy(lambda: ambiguous_dates("dates.csv", table()))
    return {
        f"{section}.columns": Case(stage, {column: "Odd"}, beside | {location: renamed}, needed=True),
        f"{section}.date_order": Case(stage, "day-first", beside | {location: dates}, needed=True),
    }


def decimal_mark(section, stage, table, beside={}):  # noqa: B006
    file = Lazy(lambda: ambiguous_numbers("numbers.csv", table()))
    return Case(stage, ",", beside | {f"{section}.path": file}, needed=True)


CASES = {
    "version": Case(universe, 2, refused=True),
    **spellings("returns", universe, lambda: small().returns, "asset"),
    "returns.decimal": decimal_mark("returns", universe, prices),
    "returns.path": Case(universe, Lazy(prices)),
    "returns.units": Case(
        universe,
        "percent",
        {"returns.path": Lazy(lambda: small().returns.with_columns(pl.col("ret") * 100))},
        needed=True,
    ),
    "returns.delistings": Case(
        universe,
        Lazy(lambda: prices().group_by("asset").agg(pl.col("date").max()).with_columns(dlret=-0.5)),
        {"returns.path": Lazy(prices)},
    ),
    "returns.holds": Case(
        universe,
        "returns",
        {
            "returns.path": Lazy(
                lambda: prices().with_columns(pl.col("adj_close").log().abs() / 50).pivot("asset", index="date")
            )
        },
    ),
    **spellings("factors", universe, lambda: small().factors, "date"),
    "factors.columns": Case(
        universe,
        {"date": "Later"},
        {
            "factors.path": Lazy(lambda: small().factors.with_columns(Later=pl.col("date").dt.offset_by("1y"))),
            "factors.names": ["Mkt-RF"],
        },
    ),
    "factors.decimal": decimal_mark("factors", universe, lambda: small().factors, {"factors.units": "percent"}),
    "factors.path": Case(universe, Lazy(lambda: strong().factors)),
    "factors.names": Case(universe, ["Mkt-RF"]),
    "factors.units": Case(
        universe,
        "percent",
        {"factors.path": Lazy(lambda: small().factors.with_columns(pl.selectors.float() * 100))},
        needed=True,
    ),
    "schedule.every": Case(universe, "quarter"),
    "schedule.calendar": Case(strategy, "XNYS", DAILY_MOMENTUM),
    **spellings("universe", universe, members, "asset", "membership"),
    "universe.membership": Case(universe, Lazy(members)),
    "universe.sectors": Case(
        forecasts, Lazy(lambda: sectors(1)), {"universe.sectors": Lazy(sectors), "model.sector_neutral": True}
    ),
    "universe.largest": Case(universe, 10),
    "universe.share_codes": Case(
        universe,
        [10],
        {"returns.path": Lazy(lambda: small().returns.with_columns(shrcd=10 + pl.col("asset").rank("dense") % 2))},
    ),
    "universe.min_price": Case(universe, 30),
    "universe.min_coverage": Case(universe, 0.1, {"universe.membership": Lazy(members)}),
    "universe.complete": Case(universe, True, SURVIVORS),
    "universe.daily_break": Case(universe, 2, DAILY | {"returns.path": Lazy(lambda: with_jump(daily())[0])}),
    "universe.monthly_break": Case(universe, 2, BROKEN),
    "universe.break_months": Case(universe, 2, BARRED),
    "universe.keep_breaks": Case(
        universe, Lazy(lambda: [{"asset": str(with_jump(prices())[1]), "date": "2020-03-31"}]), BARRED
    ),
    "universe.winsorize": Case(forecasts, 0.1),
    "universe.missing": Case(
        panel, "median", {"characteristics.path": Lazy(lambda: small().signals.sample(fraction=0.9, seed=0))}
    ),
    **spellings("characteristics", panel, lambda: small().signals, "asset"),
    "characteristics.decimal": decimal_mark("characteristics", panel, lambda: small().signals),
    "characteristics.builtin": Case(panel, ["reversal_1"], {"characteristics": {"builtin": ["default"]}}),
    "characteristics.path": Case(panel, Lazy(filings)),
    "characteristics.use": Case(panel, ["value"]),
    "characteristics.ignore": Case(panel, ["value"]),
    "characteristics.categorical": Case(
        panel, ["x"], {"characteristics.path": Lazy(lambda: filings().with_columns(x=pl.col("x").cast(int) % 3))}
    ),
    "characteristics.transform": Case(panel, "rank"),
    "characteristics.known": Case(panel, "later", {"characteristics.path": Lazy(accounts)}),
    "characteristics.period_end": Case(panel, "date", FILINGS),
    "characteristics.lag_months": Case(panel, 2, FILINGS),
    "characteristics.stale_months": Case(panel, 3, FILINGS | {"characteristics.timing": "filed"}),
    "characteristics.timing": Case(panel, "filed"),
    "characteristics.identifiers": Case(
        panel,
        Lazy(lambda: pl.DataFrame({"gvkey": assets(), "asset": assets()[::-1]})),
        {"characteristics.path": Lazy(lambda: small().signals.rename({"asset": "gvkey"}))},
    ),
    "characteristics.asset": Case(
        panel,
        Lazy(lambda: str(assets()[0])),
        {"characteristics.path": Lazy(lambda: filings().filter(asset=assets()[0]).drop("asset"))},
        needed=True,
    ),
    "characteristics.layout": Case(panel, "gkx"),
    "characteristics.house": Case(panel, "revision_breadth", FILINGS),
    "characteristics.revision_months": Case(
        panel, 6, {"characteristics.path": Lazy(revisions), "characteristics.house": "revision_breadth"}
    ),
    "characteristics.sectors": Case(panel, Lazy(lambda: sectors(1)), NEWS),
    "characteristics.macro": Case(panel, Lazy(lambda: small().factors.select("date", oil="SMB")), NEWS),
    "characteristics.quality": Case(forecasts, "twin", NEWS_AND_SIGNALS),
    "characteristics.max_quality_correlation": Case(
        forecasts, 0.0001, NEWS_AND_SIGNALS | {"characteristics.quality": "other"}
    ),
    "derived": Case(panel, {"double": "2 * value"}),
    "model.kind": Case(forecasts, FirstColumn()),
    "model.penalty": Case(forecasts, 0.2),
    "model.l1_ratio": Case(forecasts, 0.3),
    "model.penalties": Case(forecasts, [0.3, 0.5], {"model.penalty": "validation"}),
    "model.min_keep_rate": Case(forecasts, 0.1, NOISE | {"model.penalty": "keep-rate", "model.min_keep_rate": 1.0}),
    "model.residuals": Case(forecasts, "in-window"),
    "model.sector_neutral": Case(forecasts, True, {"universe.sectors": Lazy(sectors)}),
    "model.estimator": Case(forecasts, regressor()),
    "model.loadings": Case(forecasts, "least-squares"),
    "model.pooled_months": Case(forecasts, 30),
    "model.pairs": Case(fit, 5),
    "model.stable_share": Case(fit, 1.0),
    "model.sign_flips": Case(fit, 5),
    "model.near_identical": Case(fit, 0.6, ALIKE),
    "model.tolerance": Case(forecasts, 1e-4, ALIKE),
    "model.max_iterations": Case(forecasts, 1, ALIKE),
    "model.skill_level": Case(verdict, 0.001),
    "model.missing_delisting": Case(fit, -1.0, {"returns.path": Lazy(prices)}),
    "model.leak_t": Case(verdict, 100),
    "model.leak_ic": Case(verdict, 0.9),
    "model.leak_sharpe": Case(verdict, 1.0, {"model.leak_ic": 0.9}),
    "model.seed": Case(fit, 1),
    "cuts.first_test": Case(forecasts, 2019),
    "cuts.warm_up": Case(forecasts, 0),
    "cuts.min_train_months": Case(forecasts, 20),
    "cuts.window": Case(forecasts, 36),
    "cuts.gap_years": Case(forecasts, [2018], {"cuts.warm_up": 0}),
    "cuts.holdout": Case(universe, False),
    "cuts.holdout_months": Case(universe, 12),
    "costs.half_spread_bps": Case(spreads, 3, DAILY),
    "costs.spread_at_a_million_bps": Case(spreads, 50, DAILY),
    "costs.min_half_spread_bps": Case(spreads, 50, DAILY),
    "costs.tick": Case(spreads, 0.5),
    "costs.guess_bps": Case(spreads, 30, {"returns.path": Lazy(prices)}),
    "costs.borrow": Case(
        strategy,
        Lazy(lambda: small().signals.select("date", "asset", hard_to_borrow=True, fee=0.1)),
        MOMENTUM | {"strategy.long_short": True},
    ),
    "costs.delay": Case(strategy, 0.5, MOMENTUM),
    "costs.garch_months": Case(whole_books, 36, STRONG),
    "classifier.depth": Case(books, 1, STRONG),
    "classifier.subsample": Case(books, 0.5, STRONG),
    "classifier.trees": Case(books, 3, STRONG),
    "classifier.learning_rate": Case(books, 0.3, STRONG),
    "classifier.min_leaf_rows": Case(books, 100, STRONG),
    "classifier.seed": Case(books, 1, STRONG),
    "classifier.strip_reader": Case(books, True, STRONG),
    "classifier.strip_months": Case(books, 6, STRIPS),
    "classifier.strip_veto": Case(books, 0.3, STRIPS),
    "book.weighting": Case(whole_books, "value"),
    "book.long_only": Case(whole_books, True),
    "book.hold_months": Case(whole_books, 3),
    "book.buffer": Case(whole_books, 0.2),
    "book.kelly_fraction": Case(books, 0.001, STRONG),
    "book.shrinkage": Case(books, 1.0, STRONG),
    "book.min_group_trades": Case(books, 5000, STRONG),
    "book.classifier_level": Case(books, 1e-12, STRONG),
    "book.names": Case(books, 5, STRONG),
    "book.gross": Case(books, 0.3, STRONG),
    "book.name_cap": Case(books, 0.01, STRONG),
    "book.net": Case(books, 0.0, STRONG),
    "book.capital": Case(books, 1e10, STRONG),
    "book.participation": Case(books, 0.0001, STRONG),
    "book.cvar_tail": Case(books, 0.2, STRONG),
    "book.equity_premium": Case(books, 0.1, STRONG),
    **spellings("revenue", revenue, firms, "asset"),
    "revenue.decimal": decimal_mark("revenue", revenue, lambda: firms().select("date", "asset", "consensus")),
    "revenue.path": Case(revenue, Lazy(lambda: firms().with_columns(consensus=90)), FIRMS),
    "revenue.draws": Case(revenue, 2000, FIRMS),
    "revenue.years": Case(revenue, 2, FIRMS),
    "revenue.sigma": Case(revenue, 0.3, FIRMS),
    "revenue.clean_years": Case(revenue, 5, FIRMS | {"revenue.path": Lazy(lambda: firms().drop("new_listing"))}),
    "revenue.tax": Case(revenue, 0.4, FIRMS),
    "revenue.new_listing_band": Case(revenue, 2.5, FIRMS),
    "revenue.seed": Case(revenue, 1, FIRMS),
    "strategy.kind": Case(strategy, "mean-reversion", MOMENTUM),
    "strategy.lookback": Case(strategy, 126, MOMENTUM),
    "strategy.skip": Case(strategy, 63, MOMENTUM),
    "strategy.holdings": Case(strategy, 8, MOMENTUM),
    "strategy.long_short": Case(strategy, True, MOMENTUM),
    "strategy.rebalance": Case(strategy, "weekly", DAILY_MOMENTUM),
    "strategy.same_close": Case(strategy, True, MOMENTUM),
    "strategy.weights": Case(
        strategy,
        Lazy(lambda: small().signals.select("date", "asset", weight=pl.col("value") / 50)),
        {
            "strategy.kind": "weights",
            "strategy.weights": Lazy(lambda: small().signals.select("date", "asset", weight=0.01)),
        },
    ),
    "strategy.book": Case(strategy, "deciles", {"strategy.nulls": 20}),
    "strategy.kelly.months": Case(strategy, 6, POOLED),
    "strategy.kelly.fraction": Case(strategy, 0.01, POOLED),
    "strategy.kelly.cap": Case(strategy, 0.01, POOLED),
    "strategy.kill_switch.drawdown": Case(strategy, 0.05, MOMENTUM | {"strategy.kill_switch": {}}),
    "strategy.nulls": Case(backtest, 21, MOMENTUM),
    "strategy.seed": Case(backtest, 1, MOMENTUM),
    "cpcv.groups": Case(backtest, 5, MOMENTUM),
    "cpcv.test_groups": Case(backtest, 1, MOMENTUM),
    "cpcv.state": Case(backtest, "carried", POOLED),
    "cpcv.purge": Case(backtest, 400, MOMENTUM),
    "cpcv.embargo": Case(backtest, 100, MOMENTUM),
    "cpcv.min_train_days": Case(backtest, 900, MOMENTUM),
    "cpcv.min_test_days": Case(backtest, 900, MOMENTUM),
    "cpcv.pbo_blocks": Case(backtest, 4, GRID),
    "cpcv.trial_variance": Case(backtest, 0.5, MOMENTUM),
}
# Every section that names files has this key, but these files hold no numbers. The released format allows it.
ALWAYS_WARNED = {"universe.decimal"}
_baselines = {}


def test_every_setting_has_a_case():
    assert set(keys_of(Study)) == set(CASES) | ALWAYS_WARNED


@pytest.mark.parametrize("key", CASES)
def test_a_setting_changes_some_numbers_or_is_refused_by_name(key):
    case = CASES[key]
    settings = case.beside | {key: case.value}
    if case.refused:
        with pytest.raises(InputError, match=key.rpartition(".")[2]):
            case.stage(study_with(settings))
        return
    study = study_with(settings)
    changed = numbers_in(case.stage(study))
    assert np.isfinite(changed).any()
    if case.needed:
        with pytest.raises(InputError):
            case.stage(study_with(case.beside))
        return
    name = (case.stage, repr(case.beside))
    if name not in _baselines:
        _baselines[name] = numbers_in(case.stage(study_with(case.beside)))
    baseline = _baselines[name]
    same = changed.shape == baseline.shape and np.allclose(changed, baseline, rtol=1e-11, atol=1e-14, equal_nan=True)
    assert not same
    assert key not in named_as_idle(study, "backtest" if case.stage in (strategy, backtest) else "run")


def named_as_idle(study, command):
    warnings = unused_settings(study, command, read_market(study, study.cuts.sealed))
    return {name for warning in warnings for name in re.split(" ha(?:s|ve) no ", warning)[0].split(", ")}


@pytest.mark.parametrize(
    ("stage", "beside", "idle"),
    [
        (
            forecasts,
            {"model": {"estimator": regressor()}},
            {"model.penalty": 0.5, "model.l1_ratio": 0.1, "model.pairs": 3},
        ),
        (forecasts, {"cuts.first_test": 2018}, {"cuts.warm_up": 0, "model.min_keep_rate": 0.1}),
        (universe, {"cuts.holdout": False}, {"cuts.holdout_months": 6, "universe.min_coverage": 1.0}),
        (universe, {"universe.membership": Lazy(members)}, {"universe.decimal": ","}),
        (universe, BROKEN, {"universe.daily_break": 2, "universe.share_codes": [12], "returns.units": "percent"}),
        (universe, DAILY | {"returns.path": Lazy(lambda: with_jump(daily())[0])}, {"universe.monthly_break": 2}),
        (spreads, DAILY | {"costs.half_spread_bps": 3}, {"costs.tick": 1.0, "costs.guess_bps": 50}),
        (books, STRONG, {"classifier.strip_months": 4, "classifier.strip_veto": 0.4}),
        (whole_books, {"returns.path": Lazy(prices)}, {"book.hold_months": 1, "book.participation": 0.001}),
    ],
)
def test_a_setting_that_is_named_as_idle_changes_nothing(stage, beside, idle):
    study = study_with(beside | idle)
    assert named_as_idle(study, "run") == set(idle)
    np.testing.assert_array_equal(numbers_in(stage(study)), numbers_in(stage(study_with(beside))))


def test_a_momentum_backtest_uses_or_names_every_setting_of_a_run():
    sections = ("model.", "cuts.", "classifier.", "book.")
    keys = [key for key in CASES if key.startswith(sections) and key not in ("model.kind", "model.estimator")]
    keys += ["universe.winsorize", "universe.missing", "costs.garch_months"]
    settings = MOMENTUM | {"universe.sectors": Lazy(sectors)} | {key: CASES[key].value for key in keys}
    del settings["cuts.holdout"]
    named = named_as_idle(study_with(settings), "backtest")
    named.remove("book.net")  # It is idle only beside long_only.
    idle = {key: settings[key] for key in settings if key in named or f"[{key.partition('.')[0]}]" in named}
    used = {key.partition(".")[2] for key in keys if key not in idle}
    of_the_test = {"loadings", "pooled_months", "skill_level", "missing_delisting", "leak_t", "leak_ic", "leak_sharpe"}
    of_any_book = {"weighting", "long_only", "hold_months", "buffer", "names", "gross", "name_cap", "capital"}
    assert used == of_the_test | of_any_book | {"net", "participation", "holdout", "holdout_months"}
    np.testing.assert_array_equal(
        numbers_in(backtest(study_with(MOMENTUM | idle))), numbers_in(backtest(study_with(MOMENTUM)))
    )


def test_each_command_shows_one_warning_for_a_reason():
    idle = {"cpcv.groups": 5, "characteristics.revision_months": 6, "characteristics.stale_months": 3}
    study = study_with(MOMENTUM | idle)
    of_the_house = 'characteristics[1].revision_months has no effect here: that is for house = "revision_breadth".'
    for command in (outsample.run, outsample.forecast):
        assert "[strategy], [cpcv] have no effect here: that is for `backtest`." in command(study).warnings
    for command in (outsample.run, outsample.check):
        warnings = command(study).warnings
        assert of_the_house in warnings
        assert any("stale_months has no effect" in warning for warning in warnings)
    assert [warning for warning in outsample.backtest(study).warnings if "no effect" in warning] == [
        "[characteristics], model.pairs, model.sign_flips have no effect here: this strategy fits no model."
    ]
    later = outsample.check(study_with({"cuts.holdout_months": 6}))
    assert any("an earlier trial has sealed" in warning for warning in later.warnings)


def test_signal_names_the_shapes_of_a_book_that_it_does_not_take():
    warnings = outsample.signal(study_with({"book.hold_months": 3, "book.buffer": 0.1}), "value").warnings
    assert any(warning.startswith("These figures are without book.hold_months, book.buffer") for warning in warnings)
