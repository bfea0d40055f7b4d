"""The rules for bad prices, on rows of whole assets that are in order of asset and day.

Every rule looks at earlier rows alone, so the holdout can be cut off afterwards. The rows have the
standard columns of a `ReturnsLayout`, with `value` for its `ret` or `level`.
"""

import polars as pl

from outsample._core.dates import DAY_ZERO, MONTH_OF_DAY, Frequency

# An open this many times away from its close is a bad tick.
WILDEST_OPEN = 5.0
# An open is no open if it only repeated a close on 8 of the 10 bars before.
_BARS_TO_JUDGE_OPENS = 10
_STALE_SHARE = 0.8

_ASSET = pl.col("asset")
_VALUE = pl.col("value")
_SAME_ASSET = _ASSET.eq_missing(_ASSET.shift())


def _before(value: pl.Expr, where: pl.Expr) -> pl.Expr:
    """`value` on the asset's latest earlier row of those that pass `where`."""
    latest = pl.when(where).then(value).forward_fill().shift()
    its_asset = pl.when(where).then(_ASSET).forward_fill().shift()
    return pl.when(its_asset == _ASSET).then(latest)


def repeats(frequency: Frequency) -> pl.Expr:
    """The asset has a row on that day already; or, with coarser bars, in that week or month."""
    day = pl.col("day")
    month = pl.lit(pl.Series(MONTH_OF_DAY)).gather(day - DAY_ZERO)
    slot = {"day": day, "week": (day + 3) // 7, "month": month}[frequency]
    return _SAME_ASSET & slot.eq_missing(slot.shift())


def differs_from_row_before(columns: list[str]) -> pl.Expr:
    return pl.any_horizontal(pl.col(name).ne_missing(pl.col(name).shift()) for name in columns)


def impossible_return() -> pl.Expr:
    return (_VALUE < -1) & _VALUE.is_finite()


def with_growth(rows: pl.DataFrame, is_price: bool) -> pl.DataFrame:
    """Adds `good`, for a quote that could have been traded at, and the `growth` since the last good quote."""
    idle = pl.lit(False)
    if "volume" in rows.columns:
        # Some files have no volumes for a name, and write zeros. So a zero counts only once it has traded.
        has_traded = pl.when(pl.col("volume") > 0).then(_ASSET).forward_fill() == _ASSET
        idle = (pl.col("volume") == 0) & has_traded
    usable = _VALUE.is_finite() & (_VALUE > 0) if is_price else _VALUE.is_finite()
    rows = rows.with_columns(idle=idle.fill_null(False), usable=usable.fill_null(False))
    return _growth_of_prices(rows) if is_price else _growth_of_returns(rows)


def _growth_of_prices(rows: pl.DataFrame) -> pl.DataFrame:
    good = pl.col("good")
    rows = rows.with_columns(good=pl.col("usable") & ~pl.col("idle"))
    return rows.with_columns(growth=pl.when(good).then(_VALUE / _before(_VALUE, good)))


def _growth_of_returns(rows: pl.DataFrame) -> pl.DataFrame:
    """The return of an idle row is earned at the next good quote, which then `carries` it."""
    idle = pl.col("idle")
    usable = pl.col("usable")
    carries = pl.col("carries")
    growth = pl.col("growth")
    # A first row has a price but no return yet.
    priced = (pl.col("price") > 0).fill_null(False) if "price" in rows.columns else pl.lit(False)
    rows = rows.with_columns(good=(usable | priced) & ~idle, growth=pl.when(usable).then(1 + _VALUE), carries=False)
    if rows["idle"].any():
        rows = rows.with_columns(carries=usable & _before(idle, usable).fill_null(False))
        linked = rows.with_row_index().filter(usable & (idle | carries))
        linked = linked.with_columns(stretch=(~carries).cum_sum())
        compounded = linked.select(pl.when(~idle).then(growth.cum_prod().over("stretch"))).to_series()
        rows = rows.with_columns(rows["growth"].scatter(linked["index"], compounded))
    # Adding 1 and taking it away again would change the last digit of a return.
    return rows.with_columns(ret=pl.when(carries).then(growth - 1).when(growth.is_not_null()).then(_VALUE))


def opens_at_last_close() -> pl.Expr:
    close = pl.col("raw_close")
    gap = pl.col("open_ratio") * close / close.shift() - 1
    return (_SAME_ASSET & (gap.abs() < 1e-9)).fill_null(False)


def usable_open() -> pl.Expr:
    """For good quotes that have their `age`, the number of the asset's earlier ones.

    Whether an open only repeats a close is judged on earlier bars, since a bar's own close is not
    known at its open.
    """
    ratio = pl.col("open_ratio")
    judged = pl.min_horizontal("age", _BARS_TO_JUDGE_OPENS)

    def usually(repeated: pl.Expr) -> pl.Expr:
        earlier = repeated.fill_null(False).cast(pl.Int32).cum_sum().shift(fill_value=0)
        times = earlier - earlier.gather(pl.int_range(pl.len()) - judged)
        return (judged > 0) & (times >= _STALE_SHARE * judged)

    sane = ratio.is_between(1 / WILDEST_OPEN, WILDEST_OPEN, closed="none").fill_null(False)
    return sane & ~usually(ratio == 1) & ~usually(pl.col("opens_at_last_close"))
