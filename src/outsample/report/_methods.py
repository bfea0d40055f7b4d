"""A paragraph for a paper, from the settings that a result was really made with."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from outsample._core.calendar import span_label
from outsample._core.errors import counted, listing
from outsample._core.version import VERSION
from outsample.data import Audit, Universe
from outsample.model import Costs, Cuts
from outsample.portfolio import Book, Cpcv, Strategy
from outsample.report._scores import window
from outsample.report._signals import SignalFacts

if TYPE_CHECKING:
    from outsample.report._backtest import BacktestFacts
    from outsample.report._run import RunFacts

_PENALTIES = {
    "keep-rate": "the smallest penalty whose keep-rate on earlier cuts was at least {rate:.0%}",
    "validation": "the penalty with the least forward error on earlier cuts",
}


def run_methods(facts: "RunFacts", universe: Universe, cuts: Cuts, costs: Costs, derived: Mapping[str, str]) -> str:
    found, model = facts.found, facts.model
    names, gaps = found.coefficients["column"].unique(maintain_order=True), found.cuts.filter(role="gap")["test_year"]
    penalty = _PENALTIES.get(str(model.penalty), f"a penalty of {model.penalty}").format(rate=model.min_keep_rate)
    fitted = (
        "a model supplied by the authors"
        if found.elastic_net
        else f"an elastic net with a lasso share of {model.l1_ratio:g} and {penalty}, on returns in percent"
    )
    sentences = [
        _sample(facts.audit),
        f"There are {counted(len(names), 'characteristic')} ({listing(names, 12)}), each dated by when it became "
        "known.",
        f"We define {listing((f'{name} as {text}' for name, text in derived.items()), 12)}." * bool(derived),
        "A missing value takes the month's median."
        if universe.missing == "median"
        else "Rows with a missing value are deleted.",
        "The target is the next month's excess return less the asset's loadings on "
        f"{listing(found.factors.columns, 20)} times those factors' returns. Loadings are estimated on the asset's "
        f"earlier months only (pooled for {model.pooled_months} months or fewer), and no intercept is subtracted.",
        "Characteristics and targets are demeaned within each month's sectors." * model.sector_neutral,
        "For fitting, returns and characteristics are instead residualized asset by asset inside the training window."
        * (model.residuals == "in-window"),
        f"For fitting only, returns are winsorized at {100 * universe.winsorize:g}% of each tail within each month.",
        f"Each year we fit {fitted}, after partialling out a constant and the factors, on "
        f"{f'the previous {cuts.window} months' if cuts.window else 'all earlier years'}, and forecast the next year.",
        f"Results cover {window(found.development)}{f', without {listing(gaps, 12)}' * bool(len(gaps))}.",
        _book(facts.book),
        "Skill is the intercept of its residual return on the factors, with "
        f"{'Newey-West' if found.development.months >= 60 else 'ordinary'} standard errors, tested one-sided at "
        f"{model.skill_level:.1%} with Šidák's correction for {counted(facts.verdict.trials, 'recorded trial')}.",
        f"Net returns pay a half-spread ({' or '.join(facts.trading.costs['source'])}"
        f"{'' if costs.half_spread_bps is None else f'; {costs.half_spread_bps:g} bp where stated'})"
        f"{', borrow fees on shorts' * (costs.borrow is not None)} and a cost of delay, {costs.delay:g} of one day's "
        "GARCH scale.",
        _holdout(facts, facts.revealed is not None),
    ]
    return " ".join(filter(None, sentences))


def signal_methods(facts: SignalFacts, name: str) -> str:
    return (
        f"Taken alone, {name} is scored in the same way from {facts.dates}, in a portfolio weighted by its demeaned "
        f"value. Its tests are two-sided at {facts.level:.1%}, corrected for {facts.tries}. Errors over several months "
        "allow for overlap as in Hodrick (1992)."
    )


def backtest_methods(facts: "BacktestFacts", strategy: Strategy, cpcv: Cpcv) -> str:
    found, scores = facts.found, facts.found.development
    past = "over the last {} trading days, without the last {}".format(*strategy.window)
    kinds = {
        "momentum": f"buys the names with the highest return {past}",
        "mean-reversion": f"buys the names with the lowest return {past}",
        "weights": "follows a table of weights",
    }
    kelly, switch = strategy.kelly, strategy.kill_switch
    sentences: list[Any] = [
        f"The strategy {kinds.get(strategy.kind, 'follows a signal supplied by the authors')}, and is scored from "
        f"{scores.first} to {scores.last}.",
        f"It holds {strategy.holdings} names{' long and as many short' * strategy.long_short} at equal weights, "
        f"rebalanced {strategy.rebalance}." * (strategy.kind in ("momentum", "mean-reversion")),
        kelly
        and f"Exposure is {kelly.fraction:g} Kelly on the holdings closed in the last {kelly.months} months, "
        f"capped at {kelly.cap:g}.",
        switch and f"It goes flat while its paper drawdown is over {switch.drawdown:.0%}, and resumes at half of that.",
        f"It is the best of {found.variants.height} variants by Sharpe ratio." * (found.variants.height > 1),
        "Signals are traded at "
        f"{'their own close' if strategy.same_close else 'the next open, or the next close where there are no opens'}, "
        "and pay a half-spread and a cost of delay.",
        f"Combinatorial cross-validation tests each {cpcv.test_groups} of {cpcv.groups} groups of dates, with state "
        f"{cpcv.state}, a purge of {found.cpcv['purge']} trading days and an embargo of {cpcv.embargo}.",
        f"Skill is judged by the hedged Sharpe ratio before costs among {strategy.nulls} random strategies with the "
        "same turnover and sizing, with Šidák's correction for "
        f"{counted(facts.verdict['counted_trials'], 'recorded trial')}, and needs a positive net return.",
        _holdout(facts, facts.revealed is not None),
    ]
    return " ".join(filter(None, sentences))


def _sample(audit: Audit) -> str:
    steps = audit.funnel["step"].to_list()
    kept = (step for step in steps if step.startswith(("Share", "Price", "Member", "Among", "No recent")))
    screens = "; ".join(step[0].lower() + step[1:] for step in kept)
    return (
        f"The sample has {audit.funnel['rows'][-1]:,} "
        f"asset-months{f', screened at each formation ({screens})' * bool(screens)}."
        + " Almost no name leaves it, so it is biased by survival."
        * bool(audit.survival)
    )


def _book(book: Book) -> str:
    held = f" A name keeps its forecast for {counted(book.hold_months, 'month')}" * (
        book.hold_months > 1 or book.buffer > 0
    )
    held += f", and then until its rank moves by {book.buffer:.0%} of the names" * (book.buffer > 0) + "." * bool(held)
    return (
        "The test portfolio weights names by their demeaned "
        f"forecast{' times market value' * (book.weighting == 'value')}, "
        + ("long only, against the whole universe." if book.long_only else "100% long and 100% short.")
        + held
    )


def _holdout(facts: "RunFacts | BacktestFacts", revealed: bool) -> str:
    state = (
        f"is no clean test, because {facts.spent}"
        if facts.spent
        else "was read once, with everything frozen before it"
        if revealed
        else "was excluded throughout"
    )
    said = f"The holdout, {span_label(*facts.holdout)}, {state}." if facts.holdout else "There is no holdout."
    return f"{said} All figures are from outsample {VERSION}, trial {facts.tag}."
