"""The sections that only the demo has: its truth beside what was found, and its strategy."""

from collections.abc import Mapping

import polars as pl

from outsample._core.errors import listing
from outsample.evaluation import Findings
from outsample.report.page.blocks import Section, Table, number
from outsample.report.page.page import Page
from outsample.report.sections.columns import yes_or_no


def truth_section(truth: Mapping[str, float], true_ic: float, findings: Findings) -> Section:
    table = findings.columns.with_columns(truth=pl.col("column").replace_strict(truth, default=0.0))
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
            f"the best possible forecast has an IC near {true_ic:.3f}; the model's was "
            f"{number(findings.development.ic, '.3f')}. beta_proxy is a trap: it knows each name's loadings, and so "
            "predicts factor premia. The hedge learns that, and the skill test gives the rest no credit.",
            Table.of(
                "truth",
                "Percent a month for one standard deviation",
                table.with_columns(beyond=yes_or_no("beyond_luck")),
                columns,
            ),
        ],
        brief=True,
    )


def demo_strategy_section(backtest: Page, experiment: Page) -> Section:
    paragraphs = [
        f"Momentum has no true skill in this market. Its backtest, in backtest/report.html, says: {backtest.headline}",
        f"The experiment on its Kelly pool's leak, in experiment/report.html, says: {experiment.headline}",
    ]
    return Section("A strategy on the same market", paragraphs, brief=True)
