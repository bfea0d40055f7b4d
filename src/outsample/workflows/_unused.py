"""Naming the settings that a study states and that have no effect on a result.

Each table has rows of whether a reason holds, the keys that it makes idle, and the reason. The name of a section stands
for all of its keys.
"""

from typing import Literal, TypeAlias

import numpy as np

from outsample._core.errors import listing
from outsample._core.settings import Section
from outsample.backtesting import Strategy
from outsample.market import MarketData
from outsample.workflows._study import Study

Command: TypeAlias = Literal["run", "backtest", "check"]
_Table: TypeAlias = list[tuple[bool, str, str]]

_OF_THE_ELASTIC_NET = (
    "model.penalty model.l1_ratio model.penalties model.min_keep_rate model.pairs model.stable_share "
    "model.near_identical model.tolerance model.max_iterations"
)
_OF_A_FIT = (
    f"characteristics derived {_OF_THE_ELASTIC_NET} model.kind model.estimator model.residuals model.sector_neutral "
    "model.sign_flips model.seed universe.sectors universe.winsorize universe.missing cuts.first_test cuts.warm_up "
    "cuts.min_train_months cuts.window cuts.gap_years"
)
_OF_THE_KELLY_BOOK = (
    "classifier costs.garch_months book.kelly_fraction book.shrinkage book.min_group_trades book.classifier_level"
)
_OF_ASSUMED_SPREADS = "costs.spread_at_a_million_bps costs.min_half_spread_bps costs.tick"
_OF_BREAKS = "universe.daily_break universe.monthly_break universe.break_months universe.keep_breaks"


def unused_settings(study: Study, command: Command, market_data: MarketData) -> list[str]:
    """One warning for each reason. A setting is named under the first that holds."""
    stated = _stated_keys(study)
    table = [*_by_command(study, command), *_by_other_settings(study), *_by_data(study, command, market_data)]
    warnings = []
    for holds, keys, reason in table:
        if not holds:
            continue
        names = []
        for key in keys.split():
            idle = {name for name in stated if name == key or name.startswith((f"{key}.", f"{key}["))}
            if idle:
                names.append(key if "." in key else f"[{key}]")
                stated -= idle
        if names:
            verb = "has" if len(names) == 1 else "have"
            warnings.append(f"{listing(names, len(names))} {verb} no effect here: {reason}.")
    return warnings


def _stated_keys(study: Study) -> set[str]:
    """Such as `model.penalty`, or `characteristics[2].use`. A key that only switches something off is left out."""
    sections = {name: section for name, section in study if isinstance(section, Section)}
    sections |= {f"characteristics[{number}]": source for number, source in enumerate(study.characteristics, 1)}
    stated = {f"derived.{name}" for name in study.derived}
    for name, section in sections.items():
        for key in section.model_fields_set:
            value = getattr(section, key)
            if not (value is None or value is False or (isinstance(value, list) and not value)):
                stated.add(f"{name}.{key}")
    if study.strategy is not None:
        stated.add("strategy")
    return stated


def _by_command(study: Study, command: Command) -> _Table:
    if command == "check":
        return []
    if command == "run":
        return [(True, "cpcv" if study.is_the_runs_book else "strategy cpcv", "that is for `backtest`")]
    strategy = study.strategy or Strategy()
    return [
        (strategy.kind != "model", _OF_A_FIT, "this strategy fits no model"),
        (strategy.book != "kelly", _OF_THE_KELLY_BOOK, "that is for the model's Kelly book"),
        (True, "revenue book.cvar_tail book.equity_premium", "that is for `run`"),
        (len(strategy.variants()) == 1, "cpcv.pbo_blocks", "the strategy is no grid"),
    ]


def _by_other_settings(study: Study) -> _Table:
    universe = study.universe
    has_table = universe.membership is not None or universe.sectors is not None
    table = [
        (not study.model.is_elastic_net, _OF_THE_ELASTIC_NET, "the model is not the elastic net"),
        (study.model.penalty != "keep-rate", "model.min_keep_rate", 'that is for penalty = "keep-rate"'),
        (study.cuts.first_test is not None, "cuts.warm_up", "first_test says where the warm-up ends"),
        (study.cuts.holdout is not True, "cuts.holdout_months", "'holdout' is stated"),
        (not study.classifier.strip_reader, "classifier.strip_months classifier.strip_veto", "strip_reader is off"),
        (study.costs.half_spread_bps is not None, f"{_OF_ASSUMED_SPREADS} costs.guess_bps", "the spread is stated"),
        (study.book.long_only, "book.net", "a long-only book is held to 100%"),
        (study.revenue.path is None, "revenue", "it has no 'path'"),
        (universe.membership is None, "universe.min_coverage", "there is no membership table"),
        (not has_table, "universe.columns universe.date_order", "[universe] names no table"),
        (True, "universe.decimal", "the tables of [universe] hold no decimals"),
    ]
    for number, source in enumerate(study.characteristics, 1):
        name = f"characteristics[{number}]"
        is_news = source.house == "news_leftover"
        of_news = f"{name}.sectors {name}.macro {name}.quality {name}.max_quality_correlation"
        table += [
            (source.house != "revision_breadth", f"{name}.revision_months", 'that is for house = "revision_breadth"'),
            (not is_news, of_news, 'that is for house = "news_leftover"'),
            (is_news, f"{name}.identifiers", "news reaches the assets through 'sectors'"),
            (source.house is not None, f"{name}.categorical", "a house column is no label"),
        ]
    return table


def _by_data(study: Study, command: Command, market_data: MarketData) -> _Table:
    history = market_data.history
    fields = history.fields
    schedule = market_data.schedule
    is_daily = market_data.bars.frequency == "day"
    has_no_returns = market_data.bars.conventions.is_price and not len(market_data.bars.delistings.asset)
    all_quoted = "half_spread" in fields and not np.isnan(fields["half_spread"][history.has_close]).any()
    holds_one_period = schedule.periods_in(study.book.hold_months or 0) <= 1
    holdout = market_data.holdout
    sealed_otherwise = holdout is not None and holdout[1] - holdout[0] + 1 != study.cuts.holdout_months
    return [
        (has_no_returns, "returns.units", "the file holds prices"),
        ("share_code" not in fields, "universe.share_codes", "the returns have no share codes"),
        ("rise" not in fields, _OF_BREAKS, "no break is looked for in these returns"),
        (not is_daily, "universe.daily_break", "the prices are not daily, so monthly_break applies"),
        (is_daily, "universe.monthly_break", "the prices are daily, so daily_break applies"),
        (all_quoted, f"costs.half_spread_bps {_OF_ASSUMED_SPREADS} costs.guess_bps", "every spread is quoted"),
        ("dollar_volume" not in fields, f"{_OF_ASSUMED_SPREADS} book.participation", "there is no dollar volume"),
        (
            "dollar_volume" not in fields and command != "check",
            "book.capital",
            "without dollar volume it limits no position",
        ),
        ("price" not in fields, "costs.tick", "the returns have no price as traded"),
        (holds_one_period, "book.hold_months", f"every forecast is held for a {schedule.unit} anyway"),
        (sealed_otherwise, "cuts.holdout_months", "an earlier trial has sealed this market's holdout"),
    ]
