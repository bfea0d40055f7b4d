"""The standard accounting characteristics, from items as they were known at each filing."""

from collections.abc import Collection

import polars as pl

from outsample._core.arrays import Ints
from outsample._core.dates import month_of
from outsample.features.sources.dating import days
from outsample.io import CharacteristicsLayout

STANDARD = ("book_to_market", "earnings_yield", "profitability", "asset_growth", "accruals", "leverage")
OVER_MARKET_VALUE = {"book_to_market": "book_equity", "earnings_yield": "net_income"}
"""These come back in dollars, to be divided by the market value at formation."""

_FLOWS = ("net_income", "gross_profit", "operating_cash_flow")
_FEWEST_QUARTERS = 3


def formulas(items: Collection[str], has_market_cap: bool, dollars: float = 1.0) -> dict[str, pl.Expr]:
    """Each standard characteristic that these items allow."""
    available = {}
    if has_market_cap or "market_value" in items:
        scale = pl.lit(dollars) if has_market_cap else 1 / _positive("market_value")
        available = {name: pl.col(item) * scale for name, item in OVER_MARKET_VALUE.items() if item in items}
    if "assets" not in items:
        return available
    assets = _positive("assets")
    if profit := next((item for item in ("gross_profit", "net_income") if item in items), None):
        available["profitability"] = pl.col(profit) / assets
    available["asset_growth"] = assets / _positive("earlier_assets") - 1
    if "net_income" in items and "operating_cash_flow" in items:
        available["accruals"] = (pl.col("net_income") - pl.col("operating_cash_flow")) / assets
    debts = []
    if "liabilities" in items:
        debts.append(pl.col("liabilities"))
    if "book_equity" in items:
        debts.append(assets - pl.col("book_equity"))
    if debts:
        available["leverage"] = pl.coalesce(debts) / assets
    return available


def standard_characteristics(
    rows: pl.DataFrame, layout: CharacteristicsLayout, quarterly: bool, wanted: dict[str, pl.Expr]
) -> pl.DataFrame:
    """The `wanted` formulas for each of the dated `rows`, which hold the layout's inputs."""
    kept = pl.selectors.by_name("id", "known", "usable", "fqtr", require_all=False)
    accounts = rows.fill_nan(None).select(kept, fiscal=fiscal_month(rows["period"]), **layout.items)
    for item in set(layout.year_to_date) & set(layout.items):
        before = pl.when(pl.col("fqtr") == 1).then(0.0).otherwise(_earlier(accounts, [item], 3)[item])
        accounts = accounts.with_columns(pl.col(item) - before)
    if quarterly and (flows := [item for item in _FLOWS if item in layout.items]):
        quarters = [accounts, *(_earlier(accounts, flows, months) for months in (3, 6, 9))]
        accounts = accounts.with_columns(
            _annualised([quarter[flow] for quarter in quarters]).alias(flow) for flow in flows
        )
    if "assets" in layout.items:
        accounts = accounts.with_columns(earlier_assets=_earlier(accounts, ["assets"], 12)["assets"])
    return accounts.select(**wanted)


def fiscal_month(period_ends: pl.Series) -> Ints:
    """The month in which each period nominally ends. A 52-week year may end in the first days of the next."""
    return month_of(days(period_ends) - 14)


def _positive(item: str) -> pl.Expr:
    return pl.when(pl.col(item) > 0).then(item)


def _annualised(quarters: list[pl.Series]) -> pl.Expr:
    values = [pl.lit(quarter).alias(str(at)) for at, quarter in enumerate(quarters)]
    enough = pl.sum_horizontal(value.is_not_null() for value in values) >= _FEWEST_QUARTERS
    return pl.when(enough).then(4 * pl.mean_horizontal(values))


def _earlier(accounts: pl.DataFrame, items: list[str], months: int) -> pl.DataFrame:
    """For each row, the period some months before, in the latest vintage usable with that row."""
    firm = pl.col("id").to_physical()
    asking = accounts.select(firm, pl.col("fiscal") - months, "usable").with_row_index("at")
    answers = accounts.sort("usable", "known").select(firm, "fiscal", "usable", *items)
    joined = asking.sort("usable").join_asof(answers, on="usable", by=["id", "fiscal"], check_sortedness=False)
    return joined.sort("at").select(items)
