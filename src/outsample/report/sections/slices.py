"""The development result in parts of the sample, and how much of it a few periods or names made."""

from collections.abc import Mapping

import polars as pl

from outsample.evaluation import Slices, Verdict, beside_luck
from outsample.report.page.blocks import Section, Table, between, number
from outsample.report.sections.periods import per, plural, return_format


def judged_parts(slices: Slices, verdict: Verdict) -> pl.DataFrame:
    # Every trial has shown as many parts.
    parts = slices.parts.with_columns(tries=pl.lit(slices.tries * verdict.effective_trials))
    return beside_luck(parts, verdict.level).rename({"value": "alpha", "t": "alpha_t"})


def slices_section(slices: Slices, verdict: Verdict, dates: str, unit: str) -> Section:
    parts = judged_parts(slices, verdict)
    rows = [
        [
            f"By {part['cut']}",
            part["part"],
            number(part["names"], ",.0f"),
            number(part["ic"], ".3f"),
            number(part["alpha"], return_format(unit)),
            between(part["low"], part["high"], return_format(unit)),
            number(part["alpha_t"]),
        ]
        for part in parts.iter_rows(named=True)
    ]
    note = (
        f"The plain book is formed afresh inside each third by size and each sector. Alphas are for {per(unit)}, "
        "before costs. Without skill, all rows of all trials would stay in their ranges."
    )
    sorted_by = set(parts["cut"])
    if not sorted_by & {"market value", "dollar volume"}:
        note += " Size groups need a market value or dollar volume in the returns."
    if "sector" not in sorted_by:
        note += " Sectors need a table, named as sectors under [universe]."
    header = ["Cut", "Part", "Names", "IC", "Alpha", "No skill", "Its t"]
    table = Table("parts", f"Across the sample, {dates}", header, rows, note, labels=2)
    return Section("Where the result comes from", [_concentration(slices.concentration, unit), table])


def _concentration(profits: Mapping[str, float], unit: str) -> str:
    def best(key: str, what: str) -> str:
        share = f", {profits[key] / profits['total']:.0%} of it" if profits["total"] > 0 else ""
        return f"Its best five {what} made {number(profits[key], '.1%')}{share}."

    return (
        f"The plain book's hedged returns before costs add up to {number(profits['total'], '.1%')}. "
        f"{best('best_months', plural(unit))} {best('best_names', 'names')} `outsample explain STUDY` lists them."
    )
