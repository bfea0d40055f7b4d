"""The development result in parts of the sample, and how much of it a few months or names made."""

import polars as pl

from outsample.evaluation import Slices, Verdict, beside_luck
from outsample.report.page.blocks import Section, Table, between, number


def judged_parts(slices: Slices, verdict: Verdict) -> pl.DataFrame:
    # Every trial has shown as many parts.
    parts = slices.parts.with_columns(tries=pl.lit(slices.tries * verdict.effective_trials))
    return beside_luck(parts, verdict.level).rename({"value": "alpha", "t": "alpha_t"})


def slices_section(slices: Slices, verdict: Verdict, dates: str) -> Section:
    parts, made = judged_parts(slices, verdict), slices.concentration
    rows = [
        [
            *(f"By {part['cut']}", part["part"], number(part["names"], ",.0f"), number(part["ic"], ".3f")),
            *(number(part["alpha"], ".2%"), between(part["low"], part["high"], ".2%"), number(part["alpha_t"])),
        ]
        for part in parts.iter_rows(named=True)
    ]
    lacking = [
        remedy
        for remedy, cuts in {
            " Size groups need a market value or dollar volume in the returns.": {"market value", "dollar volume"},
            " Sectors need a table, named as sectors under [universe].": {"sector"},
        }.items()
        if not cuts & set(parts["cut"])
    ]
    note = (
        "The plain book is formed afresh inside each third by size and each sector. Alphas are for a month, before "
        f"costs. Without skill, all rows of all trials would stay in their ranges.{''.join(lacking)}"
    )

    def best(key: str, what: str) -> str:
        share = f", {made[key] / made['total']:.0%} of it" if made["total"] > 0 else ""
        return f"Its best five {what} made {number(made[key], '.1%')}{share}."

    return Section(
        "Where the result comes from",
        [
            f"The plain book's hedged returns before costs add up to {number(made['total'], '.1%')}. "
            f"{best('best_months', 'months')} {best('best_names', 'names')} `outsample explain STUDY` lists them.",
            Table(
                "parts",
                f"Across the sample, {dates}",
                ["Cut", "Part", "Names", "IC", "Alpha", "No skill", "Its t"],
                rows,
                note,
                2,
            ),
        ],
    )
