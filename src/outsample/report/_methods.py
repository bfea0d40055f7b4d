"""A paragraph for a paper, from the settings that a result was really made with."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from outsample._core.dates import span_label
from outsample._core.errors import counted, listing
from outsample._core.version import VERSION
from outsample.backtesting import Cpcv, Strategy
from outsample.evaluation import Verdict
from outsample.features import Audit
from outsample.market import Universe
from outsample.portfolio import Book, Costs
from outsample.report.sections.scores import window
from outsample.report.sections.signals import SignalFacts
from outsample.schedule import Cuts

if TYPE_CHECKING:
    from outsample.report._backtest import BacktestFacts
    from outsample.report._run import RunFacts

_PENALTIES = {
    "keep-rate": "the smallest penalty whose keep-rate on earlier cuts was at least {rate:.0%}",
    "validation": "the penalty with the least forward error on earlier cuts",
}
_LOADINGS = {"shrunk": "and shrunk towards the cross-section by empirical Bayes", "least-squares": "by least squares"}
_SKILL_TEST = (
    "regressed on the factors, alone and with each factor's hedge return added; the t nearer zero decides, and an "
    "error is the larger of the ordinary and the Newey-West one"
)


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
        f"earlier months only, {_LOADINGS[model.loadings]} (an asset with {model.pooled_months} months or fewer gets "
        "the typical asset's), and no intercept is subtracted.",
        "Characteristics and targets are demeaned within each month's sectors." * model.sector_neutral,
        "For fitting, returns and characteristics are instead residualized asset by asset inside the training window."
        * (model.residuals == "in-window"),
        f"For fitting only, returns are winsorized at {100 * universe.winsorize:g}% of each tail within each month.",
        f"Each year we fit {fitted}, after partialling out a constant and the factors, on "
        f"{f'the previous {cuts.window} months' if cuts.window else 'all earlier years'}, and forecast the next year.",
        f"Results cover {window(found.development)}{f', without {listing(gaps, 12)}' * bool(len(gaps))}.",
        _book(facts.book),
        f"Skill is the intercept of its residual return {_SKILL_TEST}.",
        _the_bar(facts.verdict),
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
        f"value. Its tests are two-sided at {facts.model.skill_level:.1%}, corrected by sign flips for "
        f"{facts.looked_at}. Errors over several months allow for overlap as in Hodrick (1992)."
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
        f"Its hedged return before costs is {_SKILL_TEST}. Skill is that intercept, measured among {strategy.nulls} "
        "random strategies with the same turnover and sizing, and needs a positive net return.",
        _the_bar(facts.verdict),
        _holdout(facts, facts.revealed is not None),
    ]
    return " ".join(filter(None, sentences))


def _the_bar(verdict: Verdict) -> str:
    doubts = f" The result is in doubt ({listing(verdict.doubts, 7)})." if verdict.doubts else ""
    return (
        f"The test is one-sided at {verdict.level:.1%}, corrected for {counted(verdict.trials, 'recorded trial')} by "
        f"the largest t under random signs for each month, which asks for a t of {verdict.bar:.2f}.{doubts}"
    )


def _sample(audit: Audit) -> str:
    steps = audit.funnel["step"].to_list()
    kept = (step for step in steps if step.startswith(("Share", "Price", "Member", "Among", "No recent")))
    screens = "; ".join(step[0].lower() + step[1:] for step in kept)
    return (
        f"The sample has {audit.funnel['rows'][-1]:,} "
        f"asset-months{f', screened at each formation ({screens})' * bool(screens)}."
        + (" It may be biased by survival." if "survivors" in audit.flaws else "")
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
