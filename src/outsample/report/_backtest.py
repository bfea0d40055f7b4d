"""The report of a backtest, or of a strategy's holdout."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import polars as pl

from outsample import stats
from outsample._core.dates import Span, span_label
from outsample._core.errors import counted
from outsample.backtesting import Backtest, CrossValidation, StrategyScores
from outsample.evaluation import Verdict
from outsample.models import Model
from outsample.report.page import plotting
from outsample.report.page.blocks import Block, Chart, Section, Table, number
from outsample.report.page.page import Page
from outsample.report.page.plotting import BLUE, GREY, ORANGE, PALE
from outsample.report.sections.fills import fill_sentence
from outsample.report.sections.settings import settings_section
from outsample.report.sections.verdict import (
    after_trials,
    against_development,
    checks_table,
    doubt_sentences,
    headline_of,
    holdout_headline,
    leak_alert,
    spent_alert,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_ROWS = 60
_MOST_PATHS = 4
FIGURES = {
    "Sharpe ratio": ("sharpe", ".2f"),
    "Sortino ratio": ("sortino", ".2f"),
    "Mean return, a year": ("mean", ".1%"),
    "The same before costs": ("gross_mean", ".1%"),
    "Alpha before costs": ("alpha", ".1%"),
    "Its t (the skill test)": ("z", ".2f"),
    "Textbook alpha, unhedged": ("textbook_alpha", ".1%"),
    "The textbook t": ("textbook_alpha_t", ".2f"),
    "The hedge's own profit": ("hedge_profit", ".1%"),
    "Deepest drawdown": ("max_drawdown", ".0%"),
    "Mean exposure, long plus short": ("exposure", ".0%"),
    "Traded, a year": ("traded", ".0%"),
    "Break-even cost, bp": ("break_even_bps", ".0f"),
    "Probabilistic Sharpe": ("probabilistic_sharpe", ".3f"),
    "Deflated Sharpe": ("deflated_sharpe", ".3f"),
    "The same, counting families": ("deflated_sharpe_by_family", ".3f"),
    "Minimum track record, years": ("min_track_record_years", ".1f"),
}
_NULLS = {
    "hedged_sharpe": "Hedged Sharpe before costs",
    "sharpe": "Net Sharpe",
    "split_pbo": "Split PBO",
    "correlation": "Correlation of training and test Sharpe",
}


@dataclass(frozen=True)
class Revealed:
    scores: StrategyScores
    verdict: Verdict
    figures: Mapping[str, Any]
    change: stats.Estimate
    """The holdout's yearly alpha less that of development."""


@dataclass(frozen=True)
class BacktestFacts:
    tag: str
    found: Backtest
    verdict: Verdict
    figures: dict[str, Any]
    """The summary of the development years."""
    settings: dict[str, Any]
    flaws: dict[str, str]
    model: Model
    warnings: Sequence[str]
    holdout: Span | None
    spent: str | None
    revealed: Revealed | None = None
    power: str = ""
    is_the_runs_book: bool = False
    """Whether its skill test is the one that `run` made."""
    cut_short: str = ""
    """What to add to the headline if an early holdout leaves most of the data unused."""


def days(count: float | None) -> str:
    return "unbounded" if count is None or math.isinf(count) else counted(int(count), "day")


def backtest_page(facts: BacktestFacts, methods: str) -> Page:
    development = _development_findings(facts)
    sections = _development_sections(facts)
    revealed = facts.revealed
    if revealed is None:
        title = "Backtest"
        headline = f"{_headline(facts.verdict, facts.found.development)} {facts.cut_short}".rstrip()
        sealed = "There is no holdout."
        if facts.holdout:
            sealed = f"Nothing here depends on the holdout, {span_label(*facts.holdout)}."
        findings = [*development, sealed]
    else:
        title = "The holdout, revealed"
        window = _window(revealed.scores)
        headline = holdout_headline(facts.verdict, revealed.verdict, revealed.change, window, facts.spent)
        findings = [
            against_development(revealed.change, "a year"),
            facts.power,
            *_findings("In the holdout, the strategy", revealed.scores, revealed.verdict, revealed.figures, facts),
        ]
        sections = [_holdout_section(revealed), Section("Development, for comparison", development), *sections]
    return Page(
        title,
        headline,
        findings=findings,
        alerts=_alerts(facts),
        cautions=facts.warnings,
        sections=sections,
        stamp={"tag": facts.tag, "trials": f"{facts.figures['counted_trials']:,}"},
        methods=methods,
    )


def _development_findings(facts: BacktestFacts) -> list[str]:
    backtest = facts.found
    subject = "The strategy"
    if backtest.variants.height > 1:
        subject = f"The best of {backtest.variants.height} variants ({backtest.best})"
    findings = _findings(subject, backtest.development, facts.verdict, facts.figures, facts)
    findings.append(fill_sentence(backtest.fill, backtest.delay_share))
    if backtest.cpcv:
        findings.append(_cpcv_finding(backtest.cpcv.figures))
    else:
        findings.append(f"There is no cross-validation. {backtest.why_no_cpcv}")
    if not math.isnan(backtest.pbo):
        findings.append(
            f"The variant that is best in sample ranks in the lower half out of sample {backtest.pbo:.0%} of the time "
            "(the PBO)."
        )
    if not math.isnan(backtest.without_membership):
        findings.append(
            "Buying any name in the file, and not only that day's members, would have shown a Sharpe ratio of "
            f"{number(backtest.without_membership)}."
        )
    return findings


def _development_sections(facts: BacktestFacts) -> list[Section]:
    backtest = facts.found
    scores = backtest.development
    dates = f"development, {_window(scores)}"
    values = backtest.cpcv.figures | facts.figures if backtest.cpcv else facts.figures
    nulls = [_nulls(scores.nulls, name, values[name], "", dates) for name in _NULLS if name in values]
    sections = [
        Section("The checks", [checks_table(facts.verdict, scores.evidence, facts.flaws, dates)]),
        Section("Returns", _returns(scores, facts.figures, "", dates)),
        Section("Beside strategies without skill", nulls),
    ]
    if backtest.cpcv:
        sections.append(_cross_validation(backtest.cpcv, backtest.variants.height, facts.figures, dates))
    if backtest.variants.height > 1:
        sections.append(_variants(backtest.variants, dates))
    return [*sections, settings_section(facts.settings)]


def _holdout_section(revealed: Revealed) -> Section:
    scores = revealed.scores
    dates = f"holdout, {_window(scores)}"
    blocks = [
        *_returns(scores, revealed.figures, "holdout_", dates),
        _nulls(scores.nulls, "hedged_sharpe", scores.hedged_sharpe, "holdout_", dates),
    ]
    return Section(f"The {dates}", blocks, apart=True)


def _alerts(facts: BacktestFacts) -> list[str]:
    alerts = [*facts.flaws.values(), *spent_alert(facts.holdout, facts.spent)]
    if facts.verdict.likely_leak:
        alerts.append(leak_alert(facts.found.development.evidence, []))
    elif facts.revealed and facts.revealed.verdict.likely_leak:
        alerts.append(leak_alert(facts.revealed.scores.evidence, []))
    return alerts


def _cpcv_finding(cpcv: Mapping[str, Any]) -> str:
    if cpcv["n_paths"]:
        paths = f", and {cpcv['positive_paths']} of {counted(cpcv['n_paths'], 'path')} a positive return."
    else:
        paths = f". They make no whole path, because the purge left {cpcv['dropped_splits']} others too few days."
    return (
        f"Of {counted(cpcv['n_splits'], 'cross-validation split')}, {cpcv['positive_splits']} have a positive test "
        f"Sharpe{paths} Reach is {days(cpcv['reach'])} as measured and {days(cpcv['declared_reach'])} as declared. "
        f"With state {cpcv['state']}, {days(cpcv['purge'])} were purged after each test block."
    )


def _window(scores: StrategyScores) -> str:
    return f"{scores.first[:7]} to {scores.last[:7]}"


def _headline(verdict: Verdict, scores: StrategyScores) -> str:
    place = f"the development years, {_window(scores)}"
    if verdict.verdict == "no skill" and scores.z > verdict.bar:
        return f"No skill is left after costs in {place}."
    return headline_of(verdict, f"The alpha in {place},", f"Skill is detected in {place}", "a year")


def _findings(
    subject: str, scores: StrategyScores, verdict: Verdict, figures: Mapping[str, Any], facts: BacktestFacts
) -> list[str]:
    against = "for the model's plain book, as in its run" if facts.is_the_runs_book else "among those"
    return [
        f"{subject} returned {number(scores.mean, '.1%')} a year after costs, with a Sharpe ratio of "
        f"{number(scores.sharpe)}. That is above {number(figures['sharpe_percentile'], '.0%')} of "
        f"{scores.nulls.height} random strategies with the same turnover and sizing, which ride the same market.",
        f"Before costs, and with its loadings hedged, its Sharpe ratio was {number(scores.hedged_sharpe)}: a t of "
        f"{number(scores.z)} {against}. A claim of skill needs {number(verdict.bar)} {after_trials(verdict)}, and "
        "a positive net return.",
        *doubt_sentences(verdict, scores.evidence, facts.model),
    ]


def _returns(scores: StrategyScores, figures: Mapping[str, Any], prefix: str, dates: str) -> list[Block]:
    rows = [[label, number(figures[key], spec)] for label, (key, spec) in FIGURES.items() if key in figures]
    note = "Cash earns nothing, and these ratios are against zero: in a rising market they are high without any skill."
    series = {
        "strategy": scores.returns["ret"].to_numpy(),
        "its universe, at no cost": scores.returns["market"].to_numpy(),
    }
    charts = plotting.equity_charts(series, scores.returns["date"].to_numpy(), prefix, f"After costs; {dates}.")
    return [*charts, Table(f"{prefix}figures", f"After costs; {dates}", ["Figure", "Value"], rows, note)]


def _nulls(nulls: pl.DataFrame, name: str, value: float, prefix: str, dates: str) -> Chart:
    values = nulls[name].drop_nans().to_numpy()

    def draw(axes: "Axes") -> None:
        axes.hist(values, 21, color=PALE, label="random strategies")
        axes.axvline(value, color=BLUE, label="this one")
        axes.set_yticks([])
        axes.spines["left"].set_visible(False)
        plotting.format_ticks(axes.xaxis, ".2f")

    return Chart(f"{prefix}null_{name}", _NULLS[name], f"Here {number(value)}; {dates}.", draw, height=2.3, left=0.25)


def _cross_validation(validation: CrossValidation, variants: int, figures: Mapping[str, Any], dates: str) -> Section:
    cpcv = validation.figures
    splits = validation.splits

    def diagram(axes: "Axes") -> None:
        for role, colour in (("train", PALE), ("test", BLUE)):
            part = validation.diagram.filter(role=role)
            axes.barh(
                part["split"],
                plotting.years(part["last"]) - plotting.years(part["first"]),
                0.75,
                left=plotting.years(part["first"]),
                color=colour,
                label=role,
            )
        axes.set(yticks=[], ylim=(splits.height - 0.4, -0.6))
        axes.spines["left"].set_visible(False)
        plotting.format_ticks(axes.xaxis, ".0f")

    def scatter(axes: "Axes") -> None:
        axes.plot(splits["train_sharpe"], splits["test_sharpe"], "o", color=BLUE, markersize=4.5)
        axes.set(xlabel="training Sharpe", ylabel="test Sharpe")
        plotting.zero_line(axes)
        plotting.format_ticks(axes.xaxis, ".2f")
        plotting.format_ticks(axes.yaxis, ".1f")

    def reach(axes: "Axes") -> None:
        shown = validation.reach.filter(pl.col("days") <= 1.3 * max(cpcv["reach"], cpcv["purge"]))
        axes.fill_between(shown["days"], shown["share"], color=PALE, step="mid", linewidth=0)
        for key, label, colour in (
            ("declared_reach", "declared", GREY),
            ("reach", "measured", BLUE),
            ("purge", "purge", ORANGE),
        ):
            if math.isfinite(cpcv[key]):
                axes.axvline(
                    cpcv[key], color=colour, linewidth=1.2, linestyle="--" if key == "purge" else "-", label=label
                )
        axes.set(xlabel="trading days after a disturbed block", ylim=(0, 1.04))
        plotting.format_ticks(axes.yaxis, ".0%")

    shown_paths = _MOST_PATHS if variants > 1 else 1
    paths = {path.name: path.to_numpy() for path in validation.paths.drop("date").get_columns()[:shown_paths]}
    same = " With one variant, every path is the ordinary run." if variants == 1 else ""
    columns = {
        "groups": ("Test groups", ""),
        "variant": ("Best in training", ""),
        "train_days": ("Training days", ","),
        "train_sharpe": ("Training Sharpe", ".2f"),
        "test_sharpe": ("Test Sharpe", ".2f"),
    }
    listed = splits.head(_MOST_ROWS).with_columns(groups=pl.col("test_groups").cast(pl.List(pl.String)).list.join(", "))
    blocks: list[Block] = [
        f"Split PBO is {number(cpcv['split_pbo'])}, in steps of {cpcv['split_pbo_step']:.3f} (percentile "
        f"{number(figures['split_pbo_percentile'], '.0%')} of the nulls), and the correlation of training and test "
        f"Sharpe is {number(cpcv['correlation'])} ({number(figures['correlation_percentile'], '.0%')}). Both only "
        "describe: training and test sets are complements, so one is high and the other negative with or without "
        f"skill. {counted(cpcv['dropped_splits'], 'split')} fell under the floors.",
        Chart("splits", "The splits", f"Gaps are the purge and the embargo; {dates}.", diagram, left=0.2),
        Chart("train_test", "Training against test Sharpe", f"One dot for each split; {dates}.", scatter),
        Chart(
            "reach", "Reach", "The share of tries in which the day's return still differed, with state carried.", reach
        ),
    ]
    if paths:
        equity, _ = plotting.equity_charts(
            paths,
            validation.paths["date"].to_numpy(),
            prefix="paths_",
            note=f"Paths train on later dates too, so nobody could have earned them.{same}",
            title="The first paths" if len(paths) > 1 else "The path",
        )
        blocks.append(equity)
    title = "Every split" if splits.height <= _MOST_ROWS else f"The first {_MOST_ROWS} splits"
    blocks.append(Table.of("splits", title, listed, columns, labels=2))
    return Section("Combinatorial cross-validation", blocks)


def _variants(variants: pl.DataFrame, dates: str) -> Section:
    best = variants.fill_nan(None).sort("sharpe", descending=True, nulls_last=True).head(_MOST_ROWS)
    columns = {"variant": ("Variant", ""), "sharpe": ("Sharpe", ".2f"), "mean": ("Mean, a year", ".1%")}
    return Section("The variants", [Table.of("variants", f"Variants, {dates}", best, columns)])
