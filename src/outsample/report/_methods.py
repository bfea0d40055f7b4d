"""A paragraph for a paper, from the settings that a result was really made with."""

from collections.abc import Iterator, Mapping

from outsample._core.dates import span_label
from outsample._core.errors import counted, listing
from outsample._core.version import VERSION
from outsample.backtesting import Backtest, Cpcv, Strategy
from outsample.evaluation import Verdict
from outsample.features import Audit
from outsample.market import Universe
from outsample.portfolio import Book, Costs
from outsample.report._backtest import BacktestFacts
from outsample.report._run import RunFacts
from outsample.report.sections.fills import delay_clause, fill_sentence
from outsample.report.sections.periods import plural
from outsample.report.sections.scores import window
from outsample.report.sections.signals import SignalFacts
from outsample.schedule import Cuts

_PENALTIES = {
    "keep-rate": "the smallest penalty whose keep-rate on earlier cuts was at least {rate:.0%}",
    "validation": "the penalty with the least forward error on earlier cuts",
}
_LOADINGS = {"shrunk": "and shrunk towards the cross-section by empirical Bayes", "least-squares": "by least squares"}
_SKILL_TEST = (
    "regressed on the factors, alone and with each factor's hedge return added; the t nearer zero decides, and an "
    "error is the larger of the ordinary and the Newey-West one"
)


def run_methods(facts: RunFacts, universe: Universe, cuts: Cuts, costs: Costs, derived: Mapping[str, str]) -> str:
    gaps = facts.found.cuts.filter(role="gap")["test_year"]
    left_out = f", without {listing(gaps, 12)}" if len(gaps) else ""
    sentences = [
        _sample(facts.audit, facts.unit),
        *_characteristics(facts, universe, derived),
        *_target(facts, universe),
        _fit(facts, cuts),
        f"Results cover {window(facts.found.development)}{left_out}.",
        _book(facts.book),
        f"Skill is the intercept of its residual return {_SKILL_TEST}.",
        _the_bar(facts.verdict),
        _costs(facts, costs),
        _holdout(facts),
    ]
    return " ".join(sentences)


def _characteristics(facts: RunFacts, universe: Universe, derived: Mapping[str, str]) -> Iterator[str]:
    names = facts.signals.signals.names
    yield (
        f"There are {counted(len(names), 'characteristic')} ({listing(names, 12)}), each dated by when it became known."
    )
    if derived:
        yield f"We define {listing((f'{name} as {formula}' for name, formula in derived.items()), 12)}."
    if universe.missing == "median":
        yield f"A missing value takes the {facts.unit}'s median."
    else:
        yield "Rows with a missing value are deleted."


def _target(facts: RunFacts, universe: Universe) -> Iterator[str]:
    model = facts.model
    unit = facts.unit
    yield (
        f"The target is the next {unit}'s excess return less the asset's loadings on "
        f"{listing(facts.found.factors.columns, 20)} times those factors' returns. Loadings are estimated on the "
        f"asset's earlier {plural(unit)} only, {_LOADINGS[model.loadings]} (an asset with {model.pooled_months} months "
        "or fewer, or with too few periods for its factors, gets the typical asset's), and no intercept is subtracted."
    )
    if facts.found.fill != "same close":
        yield "That return runs from an order's fill to the next fill."
    if model.sector_neutral:
        yield f"Characteristics and targets are demeaned within each {unit}'s sectors."
    if model.residuals == "in-window":
        yield (
            "For fitting, returns and characteristics are instead residualized asset by asset inside the training "
            "window."
        )
    yield f"For fitting only, returns are winsorized at {100 * universe.winsorize:g}% of each tail within each {unit}."


def _fit(facts: RunFacts, cuts: Cuts) -> str:
    model = facts.model
    if not facts.found.is_elastic_net:
        fitted = "a model supplied by the authors"
    else:
        penalty = _PENALTIES.get(str(model.penalty), f"a penalty of {model.penalty}").format(rate=model.min_keep_rate)
        fitted = f"an elastic net with a lasso share of {model.l1_ratio:g} and {penalty}, on returns in percent a month"
    training = f"the previous {cuts.window} months" if cuts.window else "all earlier years"
    return (
        f"Each year we fit {fitted}, after partialling out a constant and the factors, on {training}, and forecast the "
        "next year."
    )


def _costs(facts: RunFacts, costs: Costs) -> str:
    spread = " or ".join(facts.trading.costs["source"])
    if costs.half_spread_bps is not None:
        spread += f"; {costs.half_spread_bps:g} bp where stated"
    borrow = "" if costs.borrow is None else ", borrow fees on shorts"
    fill = fill_sentence(facts.found.fill, facts.trading.delay_share)
    return f"Net returns pay a half-spread ({spread}){borrow}{delay_clause(costs)}. {fill}"


def signal_methods(facts: SignalFacts, name: str) -> str:
    return (
        f"Taken alone, {name} is scored in the same way from {facts.dates}, in a portfolio weighted by its demeaned "
        f"value. Its tests are two-sided at {facts.model.skill_level:.1%}, corrected by sign flips for "
        f"{facts.looked_at}. Errors over several {plural(facts.unit)} allow for overlap as in Hodrick (1992)."
    )


def backtest_methods(facts: BacktestFacts, strategy: Strategy, cpcv: Cpcv, costs: Costs) -> str:
    backtest = facts.found
    sentences = list(_strategy(strategy, backtest))
    if backtest.variants.height > 1:
        sentences.append(f"It is the best of {backtest.variants.height} variants by Sharpe ratio.")
    sentences.append(
        f"{fill_sentence(backtest.fill, backtest.delay_share)} Trades pay a half-spread{delay_clause(costs)}."
    )
    if backtest.cpcv:
        sentences.append(
            f"Combinatorial cross-validation tests each {cpcv.test_groups} of {cpcv.groups} groups of "
            "dates, with state "
            f"{cpcv.state}, a purge of {backtest.cpcv.figures['purge']} trading days and an embargo of {cpcv.embargo}."
        )
    if facts.is_the_runs_book:
        sentences.append(
            f"Skill is the intercept of the plain book's residual return {_SKILL_TEST}, and needs a "
            "positive net return."
        )
    else:
        sentences.append(
            f"Its hedged return before costs is {_SKILL_TEST}. Skill is that intercept, measured among "
            f"{strategy.nulls} "
            "random strategies with the same turnover and sizing, and needs a positive net return."
        )
    return " ".join([*sentences, _the_bar(facts.verdict), _holdout(facts)])


def _strategy(strategy: Strategy, backtest: Backtest) -> Iterator[str]:
    past = "over the last {} trading days, without the last {}".format(*strategy.window(backtest.days_per_year))
    rule = {
        "momentum": f"buys the names with the highest return {past}",
        "mean-reversion": f"buys the names with the lowest return {past}",
        "model": "trades the walk-forward model's forecasts",
        "weights": "follows a table of weights",
    }.get(strategy.kind, "follows a signal supplied by the authors")
    yield f"The strategy {rule}, and is scored from {backtest.development.first} to {backtest.development.last}."
    if strategy.kind in ("momentum", "mean-reversion", "model"):
        pace = strategy.rebalance or "at each formation"
        if strategy.chosen_book == "top":
            sides = " long and as many short" if strategy.long_short else ""
            yield f"It holds {strategy.holdings} names{sides}, rebalanced {pace}."
        elif isinstance(strategy.chosen_book, str):
            yield f"It holds the {strategy.chosen_book} book, rebalanced {pace}."
    if kelly := strategy.kelly:
        yield (
            f"Exposure is {kelly.fraction:g} Kelly on the holdings closed in the last {kelly.months} months, capped at "
            f"{kelly.cap:g}."
        )
    if switch := strategy.kill_switch:
        yield f"It goes flat while its paper drawdown is over {switch.drawdown:.0%}, and resumes at half of that."


def _the_bar(verdict: Verdict) -> str:
    doubts = f" The result is in doubt ({listing(verdict.doubts, 7)})." if verdict.doubts else ""
    return (
        f"The test is one-sided at {verdict.level:.1%}, corrected for {counted(verdict.trials, 'recorded trial')} by "
        f"the largest t under random signs for each month, which asks for a t of {verdict.bar:.2f}.{doubts}"
    )


def _sample(audit: Audit, unit: str) -> str:
    steps = audit.funnel["step"].to_list()
    kept = (step for step in steps if step.startswith(("Share", "Price", "Member", "Among", "No recent")))
    screens = "; ".join(step[0].lower() + step[1:] for step in kept)
    periods = "periods" if unit.endswith("period") else plural(unit)
    text = f"The sample has {audit.funnel['rows'][-1]:,} asset-{periods}"
    text += f", screened at each formation ({screens})." if screens else "."
    if "survivors" in audit.flaws:
        text += " It may be biased by survival."
    return text


def _book(book: Book) -> str:
    weight = "forecast times market value" if book.weighting == "value" else "forecast"
    sides = "long only, against the whole universe" if book.long_only else "100% long and 100% short"
    text = f"The test portfolio weights names by their demeaned {weight}, {sides}."
    if book.hold_months or book.buffer > 0:
        buffer = f", and then until its rank moves by {book.buffer:.0%} of the names" if book.buffer > 0 else ""
        length = counted(book.hold_months, "month") if book.hold_months else "one period"
        text += f" A name keeps its forecast for {length}{buffer}."
    return text


def _holdout(facts: RunFacts | BacktestFacts) -> str:
    if facts.spent:
        state = f"is no clean test, because {facts.spent}"
    elif facts.revealed is not None:
        state = "was read once, with everything frozen before it"
    else:
        state = "was excluded throughout"
    text = f"The holdout, {span_label(*facts.holdout)}, {state}." if facts.holdout else "There is no holdout."
    return f"{text} All figures are from outsample {VERSION}, trial {facts.tag}."
