"""The page of a pre-registered experiment."""

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from outsample._core.errors import listing
from outsample.record import Event
from outsample.report._backtest import days
from outsample.report.page import plotting
from outsample.report.page.blocks import Block, Chart, Section, Table, number
from outsample.report.page.page import Page

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_NAMES = {
    "leak": "Leak",
    "split_pbo": "Split PBO",
    "correlation": "Correlation",
    "sharpe": "Sharpe",
    "alpha_t": "Alpha's t",
    "ic": "IC",
}


def new_memo_page(memo: str) -> Page:
    return Page(
        "Experiment", f"Wrote {memo}. Edit it now: after `outsample experiment pin {memo}` its text cannot change."
    )


def pinned_memo_page(memo: str, sha256: str) -> Page:
    return Page("Experiment", f"Pinned {memo} as {sha256}.")


def noted_memo_page(memo: str) -> Page:
    return Page("Experiment", f"Added a note to {memo}.")


def experiment_page(summary: Mapping[str, Any], golden: Event | None) -> Page:
    """`golden` is the ledger's pin of the baseline, which the first cell should reproduce."""
    cells = summary["cells"]
    statistics = list(summary["bars"])
    if summary["leak"]:
        statistics.insert(0, "leak")
    of_backtests = "n_splits" in cells[0]
    blocks: list[Block] = [_cells_table(cells, statistics, of_backtests)]
    if summary["bars"]:
        blocks.append(_effects_table(summary))
    blocks += [_cell_chart(cells, key) for key in statistics]
    if of_backtests:
        blocks.append(_sealed_table(cells))
    return Page(
        "Pre-registered experiment",
        f"Verdict: {summary['verdict']}.",
        findings=[*_findings(summary), _against_golden(cells[0], golden)],
        cautions=cells[0]["warnings"],
        sections=[Section("The grid", blocks, brief=True)],
        stamp={"memo": summary["memo_sha256"]},
    )


def _findings(summary: Mapping[str, Any]) -> list[str]:
    def by_statistic(key: str, spec: str) -> str:
        return listing(f"{number(summary[key][name], spec)} in {_NAMES[name]}" for name in summary["bars"])

    findings = []
    leak = summary["leak"]
    if leak:
        findings.append(
            f"When only its test blocks are disturbed, a split's training Sharpe ratio moves by up to "
            f"{number(leak['leak'])}, against a bar of {number(leak['bar'])}. With state carried and no purge, it "
            f"would move by {number(leak['leak_without_purge'])}."
        )
    if not summary["bars"]:
        return findings
    findings += [
        f"A − B is {by_statistic('first_contrast', '+.3f')}.",
        f"The interaction is {by_statistic('interaction', '+.3f')}, against bars of {by_statistic('bars', '.3f')}.",
        *(f"Only a {direction} effect in {_NAMES[key]} counts." for key, direction in summary["directions"].items()),
    ]
    if summary["calibrated"] or leak:
        reason = "Those bars were raised on placebos" if summary["calibrated"] else "Those statistics do not decide"
        findings.append(
            f"{reason}. Under the fixed bars ({by_statistic('fixed_bars', '.3f')}) the verdict would be "
            f"“{summary['verdict_fixed_bars']}”."
        )
    return findings


def _against_golden(first_cell: Mapping[str, Any], golden: Event | None) -> str:
    if golden is None:
        return "No golden run is pinned to check cell A against."
    key = "sharpe" if "sharpe" in first_cell else "alpha_t"
    pinned = golden.details["scores"][key]
    if abs((first_cell[key] or 0) - (pinned or 0)) < 1e-8:
        return f"Cell A reproduces the {key} of the golden run {golden.tag}."
    return (
        f"Cell A does not reproduce the golden run {golden.tag}: its {key} is {number(first_cell[key], '.3f')}, "
        f"against {number(pinned, '.3f')}."
    )


def _cells_table(cells: Sequence[Mapping[str, Any]], statistics: Sequence[str], of_backtests: bool) -> Table:
    varied = list(cells[0]["overrides"])
    header = ["Cell", *varied, *(_NAMES[key] for key in statistics)]
    if of_backtests:
        header += ["Splits", "Step", "Measured reach"]
    rows = []
    for cell in cells:
        row = [cell["name"], *map(str, cell["overrides"].values()), *(number(cell[key], ".3f") for key in statistics)]
        if of_backtests:
            row += [str(cell["n_splits"]), number(cell["split_pbo_step"], ".3f"), days(cell["reach"])]
        rows.append(row)
    return Table("cells", "The cells", header, rows, labels=1 + len(varied))


def _effects_table(summary: Mapping[str, Any]) -> Table:
    rows = []
    for key, bar in summary["bars"].items():
        effects = [summary["interaction"][key], *summary["main_effects"][key].values()]
        bars = [number(summary["fixed_bars"][key], ".3f"), number(bar, ".3f")]
        rows.append([_NAMES[key], *(number(effect, "+.3f") for effect in effects), *bars])
    varied = summary["cells"][0]["overrides"]
    return Table("effects", "Effects", ["Statistic", "Interaction", *varied, "Fixed bar", "Bar used"], rows)


def _sealed_table(cells: Sequence[Mapping[str, Any]]) -> Table:
    rows = [
        [cell["name"], *(number(value, ".3f") for value in (*cell["sealed"].values(), cell["largest_leak"]))]
        for cell in cells
    ]
    header = ["Cell", "Split PBO", "Correlation", "Largest change in a training Sharpe"]
    note = "What the grid cannot show. Sealing also keeps test returns out of any high-water mark."
    return Table("sealed", "With state sealed", header, rows, note)


def _cell_chart(cells: Sequence[Mapping[str, Any]], key: str) -> Chart:
    def draw(axes: "Axes") -> None:
        axes.bar([cell["name"] for cell in cells], [cell[key] or 0 for cell in cells], 0.6, color=plotting.BLUE)
        plotting.zero_line(axes)
        plotting.format_ticks(axes.yaxis, ".2f")

    return Chart(key, f"{_NAMES[key]} in each cell", "On the development years.", draw, 2.3)


def experiment_markdown(page: Page) -> str:
    def text(words: str) -> str:
        return re.sub(r"([\\`*\[\]<>|#]|(?<!\w)_|_(?!\w))", r"\\\1", " ".join(words.split()))

    parts = [f"# {text(page.headline)}", *map(text, page.findings), f"Memo SHA-256: `{page.stamp['memo']}`"]
    for table in (block for block in page.blocks() if isinstance(block, Table)):
        lines = [
            "| " + " | ".join(map(text, row)) + " |" for row in (table.header, ["---"] * len(table.header), *table.rows)
        ]
        parts += [f"## {table.title}", "\n".join(lines)]
    return "\n\n".join(parts) + "\n"
