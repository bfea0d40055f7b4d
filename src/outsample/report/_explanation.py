"""The rows behind a month or an asset."""

import polars as pl

from outsample._core.errors import counted, listing
from outsample.report.page.blocks import Section, Table, number
from outsample.report.page.page import Page
from outsample.report.sections.periods import plural

_AT_EACH_END = 5
_MOST_ROWS = 1000
_MOST_VALUES = 15
_ROWS = {
    "asset": ("Name", ""),
    "earned": ("Earned in", ""),
    "role": ("Role", ""),
    "forecast": ("Forecast", ".3%"),
    "plain_weight": ("Weight", ".2%"),
    "residual": ("Residual", ".2%"),
    "profit": ("Profit", ".3%"),
    "driver": ("Largest share of the forecast", ""),
}
_PROFIT = "Profit is the plain book's, hedged and before costs, as a share of capital."


def overview_page(months: pl.DataFrame, names: pl.DataFrame, tag: str, unit: str = "month") -> Page:
    """Both tables are in order of `profit`."""
    by_month = {"earned": ("Earned in", ""), "profit": ("Profit", ".2%")}
    by_name = {"asset": ("Name", ""), "months": (f"{plural(unit).capitalize()} held", "d"), "profit": ("Profit", ".2%")}
    tables = [
        Table.of("months", f"The worst and best {plural(unit)}", _ends(months), by_month),
        Table.of("names", "The worst and best names", _ends(names), by_name),
    ]
    headline = (
        f"From {months['earned'].min()!s} to {months['earned'].max()!s}, the worst development {unit} was "
        f"{months['earned'][0]} and the best {months['earned'][-1]}."
    )
    findings = [f"{_PROFIT} Add --month {months['earned'][0]} or --asset {names['asset'][-1]} for the rows behind one."]
    return Page(
        "Explanation", headline, findings, sections=[Section("The extremes", tables, brief=True)], stamp={"tag": tag}
    )


def explanation_page(rows: pl.DataFrame, values: pl.DataFrame, *, subject: str, by_users_model: bool, tag: str) -> Page:
    """`rows` are in order of `profit`. `subject` says which they are, as in "on IBM in 2020-03"."""
    largest = rows.row(int(rows["profit"].abs().arg_max() or 0), named=True)
    its_values = values.filter(date=largest["date"], asset=largest["asset"])
    its_values = its_values.sort(pl.col("share").abs(), descending=True, nulls_last=True, maintain_order=True)
    characteristics = its_values.filter(pl.col("input_of").is_null())
    shown = characteristics.head(_MOST_VALUES)
    inputs = its_values.filter(pl.col("input_of").is_in(shown["column"].implode()))
    columns = {
        "column": ("Characteristic", ""),
        "file": ("From", ""),
        "known": ("Known", ""),
        "period_end": ("Period end", ""),
        "value": ("Value", ",.4g"),
        "share": ("Share of the forecast", ".3%"),
    }
    listed = pl.concat([shown, inputs.with_columns(column=pl.col("column") + ", for " + pl.col("input_of"))])
    rest = ""
    if characteristics.height > _MOST_VALUES:
        rest = f"The {_MOST_VALUES} largest of {characteristics.height:,}; values.csv has all. "
    note = f"{rest}Values are as the model saw them, after any ranking or filling. The shares add up to the forecast."
    title = f"{largest['asset']}, formed {largest['date']}: a forecast of {number(largest['forecast'], '.3%')}"
    brief = [
        Table.of("extremes", "The worst and best rows", _ends(rows), _ROWS, _PROFIT, labels=3),
        Table.of("values", title, listed, columns, note, labels=4),
    ]
    sections = [Section("What mattered most", brief, brief=True)]
    if rows.height > 2 * _AT_EACH_END:
        every = rows.sort(pl.col("profit").abs(), descending=True, maintain_order=True).head(_MOST_ROWS)
        more = f"The {_MOST_ROWS:,} largest in size; rows.csv has all." if rows.height > _MOST_ROWS else ""
        sections.append(Section("Every row", [Table.of("rows", "By size of profit", every, _ROWS, more, labels=3)]))
    worst = rows.head(_AT_EACH_END).filter(pl.col("profit") < 0)
    best = rows.tail(_AT_EACH_END).filter(pl.col("profit") > 0).reverse()
    label = "earned" if rows["asset"].n_unique() == 1 else "asset"
    findings = [
        f"{verb} most: {listing(side[label])}, {number(side['profit'].sum(), '.2%')} together."
        for verb, side in (("Lost", worst), ("Made", best))
        if side.height and rows.height > 1
    ]
    cautions = ["Your own model made these forecasts, so no column has a share."] if by_users_model else []
    subject = subject[0].upper() + subject[1:]
    headline = f"{subject} the plain book made {number(rows['profit'].sum(), '.2%')}, in {counted(rows.height, 'row')}."
    return Page("Explanation", headline, findings, cautions=cautions, sections=sections, stamp={"tag": tag})


def _ends(ordered: pl.DataFrame) -> pl.DataFrame:
    if ordered.height <= 2 * _AT_EACH_END:
        return ordered
    return pl.concat([ordered.head(_AT_EACH_END), ordered.tail(_AT_EACH_END)])
