"""What a reader of returns must say about its table.

A reader is a function from a `Table` to a `ReturnsLayout`, or to None if the table is not its kind.
A new vendor needs a file with its reader, and a line in `returns_readers.READERS`.

`ReturnsLayout.convert` turns a batch, whose fields `ret` and `dlret` are in decimals by then, into rows
of `day`, `asset`, either `ret` or `level` (a price adjusted for splits and dividends), and any of:

| column | meaning |
|---|---|
| `price` | as traded |
| `volume` | shares; only its being zero matters |
| `dollar_volume`, `market_cap` | dollars |
| `open_ratio` | the open over the close |
| `raw_close` | that close, which must come with `open_ratio` |
| `half_spread` | half the quoted spread, over the midpoint |
| `share_code` | CRSP's |
| `delisting_ret` | still to be compounded into the month |
| `delisting` | `SETTLED`, `UNSETTLED` or `NOTED`, on an asset's last row |
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from outsample.io.tables.table import Fields, Table

SETTLED, UNSETTLED, NOTED = 1.0, 2.0, 3.0
"""A delisting whose payoff is in the returns, one whose payoff is unknown, and one that a plain
table only notes beside a return that holds it, whose row is read like any other."""


@dataclass(frozen=True)
class ReturnsLayout:
    name: str
    fields: Fields
    convert: Callable[[pl.DataFrame], pl.DataFrame]
    facts: tuple[str, ...] = ()
    close_only: bool = False
    """Whether returns come from a close that may not be adjusted for splits."""
    trusted: bool = False
    """Whether the vendor has already cleaned the prices, so that no rise is a break."""
    monthly_volume_unit: float = 1.0
    holds_delistings: bool = False
    """Whether `ret` already includes the delisting returns that the vendor knows."""
    in_decimals: bool = False
    """Whether returns are decimals whatever the study's `units` say."""

    @cached_property
    def has_returns(self) -> bool:
        return any(key.split()[0] == "ret" for key in self.fields)

    def standard_columns(self) -> list[str]:
        types = {"date": pl.Date(), "name": pl.Categorical()}
        return self.convert(
            pl.DataFrame(schema={key: types.get(kind, pl.Float64()) for key, (_, kind) in self.fields.items()})
        ).columns


def in_decimals(rows: pl.DataFrame, units: str) -> pl.DataFrame:
    """Typed rows, ready for `convert`, whose rules are stated in decimals."""
    if units != "percent":
        return rows
    return rows.with_columns(pl.selectors.matches(r"^(dl)?ret( |$)").cast(pl.Float64) / 100)


def with_keys(rows: pl.DataFrame, table: Table) -> pl.DataFrame:
    """The standard rows that have a day and an asset. No value may be lost with the others."""
    if rows["day"].has_nulls() or rows["asset"].has_nulls():
        keyed = pl.col("day").is_not_null() & pl.col("asset").is_not_null()
        value = pl.coalesce(
            pl.col(key).fill_nan(None) for key in ("ret", "level", "delisting_ret") if key in rows.columns
        )
        if (orphans := rows.filter(~keyed, value.is_not_nan())).height:
            day, asset, number = orphans.select("day", "asset", value).row(0)
            lacking = f"on {day} has no asset" if day else f"of {asset or 'no asset'} has no date"
            raise table.fail(f"the value {number:g} {lacking}. Complete its row, or remove it.")
        rows = rows.filter(keyed)
    return rows


def half_spread(columns: Collection[str]) -> dict[str, pl.Expr]:
    if "bid" not in columns or "ask" not in columns:
        return {}
    bid, ask = pl.col("bid"), pl.col("ask")
    return {"half_spread": pl.when((bid > 0) & (ask >= bid)).then((ask - bid) / (ask + bid))}
