"""Pages about the record: the ledger, two runs side by side, and the demo's truth."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import polars as pl

from outsample._core.errors import counted, listing
from outsample.model import Findings
from outsample.report import _ink
from outsample.report._model import SCORES
from outsample.report._page import Chart, Page, Section, Table, number

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LATEST = 20


def ledger_page(summary: Mapping[str, Any], done: Sequence[str]) -> Page:
    count, luck, holdout = summary["trials"], summary["luck"], summary["holdout"]
    declared = f" ({summary['declared']:,} declared from elsewhere)" if summary["declared"] else ""
    findings = [*done]
    if count > 1:
        findings.append(
            f"By luck alone, the best of {count:,} has an expected t of {luck['expected_best_t']:.2f}, and there is "
            f"a {luck['some_significant']:.1%} chance that some |t| passes 1.96."
        )
    if holdout:
        findings.append(f"The holdout, {holdout['first']} to {holdout['last']}, is {holdout['state']}.")
    else:
        findings.append("No holdout is fixed yet. The first trial that has one fixes it.")
    latest = summary["list"][-_LATEST:]
    before: list[Mapping[str, Any]] = [{}, *(each["settings"] for each in summary["list"])][-len(latest) - 1 : -1]
    trials = [
        [
            each["tag"] + " (golden)" * each["golden"],
            each["created"][:16].replace("T", " "),
            each["command"],
            _changes(each["settings"], earlier),
            " ".join(f"{key} {number(value)}" for key, value in list(each["scores"].items())[:1]),
        ]
        for each, earlier in zip(latest, before, strict=True)
    ]
    events = [[each["created"][:16].replace("T", " "), each["what"]] for each in summary["events"][-_LATEST:]]
    families = [[name, number(times, ",")] for name, times in list(summary["families"].items())[:_LATEST]]
    title = "Trials" if len(latest) == len(summary["list"]) else f"The latest {_LATEST} trials (--json has all)"
    tables = [
        Table(
            "trials", title, ["Tag", "When (UTC)", "Command", "Changed from the one before", "Score"], trials, labels=4
        ),
        Table("families", "Families, by what was varied", ["Varied", "Trials"], families),
        Table("events", "Decisions", ["When (UTC)", "What"], events, labels=2),
    ]
    sections = [Section("The record", [table for table in tables if table.rows], brief=True)]
    return Page("Ledger", f"{counted(count, 'trial')} on this market{declared}.", findings, sections=sections)


def _changes(settings: Mapping[str, Any], earlier: Mapping[str, Any]) -> str:
    changed = {
        key: value
        for key, value in (dict.fromkeys(earlier, "default") | dict(settings)).items()
        if value != earlier.get(key)
    }
    plain_first = sorted(changed.items(), key=lambda item: isinstance(item[1], list))
    return _ink.short(", ".join(f"{key} = {value}" for key, value in plain_first), 48) or "no setting"


def comparison_page(summary: Mapping[str, Any], months: pl.DataFrame) -> Page:
    (first, second), paired = summary["tags"], summary["paired"]
    dates = f"{paired['first']} to {paired['last']}"
    lead = f"{second} is {'ahead of' if (paired['alpha'] or 0) > 0 else 'behind'} {first} by more than chance."
    findings = [
        f"They differ in {listing(summary['differences'], 20) or 'nothing'}.",
        f"On the {counted(paired['months'], 'development month')} that both have ({dates}), the second's plain book "
        "earned "
        f"{number(paired['alpha'], '+.2%')} a month against the first's beyond the factors (t = "
        f"{number(paired['alpha_t'])}), and its IC "
        f"differed by {number(paired['ic'], '+.3f')} (t = {number(paired['ic_t'])}). After "
        f"{counted(summary['trials'], 'trial')}, "
        f"a difference needs a t of {number(paired['bar'])} in size.",
    ]
    runs = summary["development"]
    rows = [["Window", *(f"{run['first']} to {run['last']}" for run in runs)]]
    rows += [[label, *(number(run.get(key), spec) for run in runs)] for label, (key, spec) in SCORES.items()]

    def draw(axes: "Axes") -> None:
        for key, tag, colour in (("book", first, _ink.BLUE), ("book_right", second, _ink.ORANGE)):
            axes.plot(1970 + (months["month"] + 1) / 12, months[key].cum_sum(), color=colour, label=tag)
        _ink.zero_line(axes)
        _ink.format_ticks(axes.xaxis, ".0f")
        _ink.format_ticks(axes.yaxis, ".0%")

    blocks: list[Table | Chart] = [
        Table("scores", "Development scores", ["Before costs", first, second], rows),
        Chart("books", "The two plain books", f"Summed hedged returns before costs; development, {dates}.", draw),
    ]
    headline = lead if paired["differs"] else f"{first} and {second} do not differ by more than chance."
    return Page("Two runs compared", headline, findings, sections=[Section("Side by side", blocks, brief=True)])


def truth_section(truth: Mapping[str, float], true_ic: float, found: Findings) -> Section:
    table = found.columns.with_columns(truth=pl.col("column").replace_strict(truth, default=0.0))
    beyond = pl.when(pl.col("coefficient").abs() > pl.col("null_size")).then(pl.lit("yes")).otherwise(pl.lit("no"))
    columns = {
        "column": ("Column", ""),
        "truth": ("Truth", ".3f"),
        "coefficient": ("Found", ".3f"),
        "null_size": ("Size that luck reaches", ".3f"),
        "beyond": ("Beyond luck", ""),
    }
    real = [name for name, effect in truth.items() if effect]
    return Section(
        "The truth beside the findings",
        [
            f"This market is simulated. {listing(real) or 'No column'} {'have' if real else 'has'} a true effect, and "
            "the best "
            f"possible forecast has an IC near {true_ic:.3f}; the model's was {number(found.development.ic, '.3f')}. "
            "beta_proxy is a "
            "trap: it predicts factor premia, some of which stale loadings leave in the residual. It gets a "
            "coefficient and lifts the IC, as any column made from past prices can, but the skill test gives it no "
            "credit.",
            Table.of("truth", "Percent a month for one standard deviation", table.with_columns(beyond=beyond), columns),
        ],
        brief=True,
    )
