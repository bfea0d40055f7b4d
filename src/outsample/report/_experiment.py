"""The page of a pre-registered experiment."""

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from outsample._core.errors import listing
from outsample.report import _plotting
from outsample.report._backtest import days
from outsample.report._page import Block, Chart, Page, Section, Table, number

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


def experiment_page(found: Mapping[str, Any], golden: str, warnings: Sequence[str]) -> Page:
    cells, keys, axes = found["cells"], list(found["bars"]), list(found["cells"][0]["overrides"])

    def each(values: Mapping[str, Any], spec: str = "+.3f") -> str:
        return listing(f"{number(values[key], spec)} in {_NAMES[key]}" for key in keys)

    findings, leak = [], found["leak"]
    if leak:
        findings.append(
            f"When only its test blocks are disturbed, a split's training Sharpe ratio moves by up to "
            f"{number(leak['leak'])}, against a bar of {number(leak['bar'])}. With state carried and no purge, it "
            f"would move by {number(leak['leak_without_purge'])}."
        )
    if keys:
        findings += [
            f"A − B is {each(found['first_contrast'])}.",
            f"The interaction is {each(found['interaction'])}, against bars of {each(found['bars'], '.3f')}.",
            *(f"Only a {way} effect in {_NAMES[key]} counts." for key, way in found["directions"].items()),
        ]
    if keys and (found["calibrated"] or leak):
        findings.append(
            f"{'Those bars were raised on placebos' if found['calibrated'] else 'Those statistics do not decide'}. "
            f"Under the fixed bars ({each(found['fixed_bars'], '.3f')}) the verdict would be "
            f"“{found['verdict_fixed_bars']}”."
        )
    shown = ["leak", *keys] if leak else keys
    backtests = "n_splits" in cells[0]
    header = ["Cell", *axes, *(_NAMES[key] for key in shown), *["Splits", "Step", "Measured reach"] * backtests]
    rows = [
        [cell["name"], *map(str, cell["overrides"].values()), *(number(cell[key], ".3f") for key in shown)]
        + ([str(cell["n_splits"]), number(cell["split_pbo_step"], ".3f"), days(cell["reach"])] if backtests else [])
        for cell in cells
    ]
    effects = [
        [
            _NAMES[key],
            *(number(value, "+.3f") for value in (found["interaction"][key], *found["main_effects"][key].values())),
            *(number(found[bars][key], ".3f") for bars in ("fixed_bars", "bars")),
        ]
        for key in keys
    ]
    blocks: list[Block] = [
        Table("cells", "The cells", header, rows, labels=1 + len(axes)),
        *(
            [Table("effects", "Effects", ["Statistic", "Interaction", *axes, "Fixed bar", "Bar used"], effects)]
            if keys
            else []
        ),
        *(_cell_chart(cells, key) for key in shown),
    ]
    if backtests:
        sealed = [
            [cell["name"], *(number(value, ".3f") for value in (*cell["sealed"].values(), cell["largest_leak"]))]
            for cell in cells
        ]
        note = "What the grid cannot show. Sealing also keeps test returns out of any high-water mark."
        blocks.append(
            Table(
                "sealed",
                "With state sealed",
                ["Cell", "Split PBO", "Correlation", "Largest change in a training Sharpe"],
                sealed,
                note,
            )
        )
    stamp = {"memo": found["memo_sha256"]}
    return Page(
        "Pre-registered experiment",
        f"Verdict: {found['verdict']}.",
        [*findings, golden],
        (),
        warnings,
        [Section("The grid", blocks, brief=True)],
        stamp,
    )


def _cell_chart(cells: Sequence[Mapping[str, Any]], key: str) -> Chart:
    def draw(axes: "Axes") -> None:
        axes.bar([cell["name"] for cell in cells], [cell[key] or 0 for cell in cells], 0.6, color=_plotting.BLUE)
        _plotting.zero_line(axes)
        _plotting.format_ticks(axes.yaxis, ".2f")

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
