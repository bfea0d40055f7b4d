"""A simulated market as WRDS and Ken French would export it."""

import numpy as np
import polars as pl

from outsample.synthetic._market import Market


def wrds_tables(market: Market, seed: int = 0) -> dict[str, pl.DataFrame]:
    """CRSP's monthly and delisting files, signals by month, Compustat's annual file and its links.

    The accounts follow each firm's past market value, and know nothing about its future.
    """
    random = np.random.default_rng([seed, 1])
    rows = market.returns
    day = pl.col("date").dt.strftime("%Y%m%d")
    gvkey = (pl.col("asset") - 9000).cast(pl.String).str.zfill(6)
    before_delisting = ((1 + pl.col("ret")) / (1 + pl.col("delisting_ret").fill_null(0)) - 1).round(6)
    monthly = rows.select(
        PERMNO="asset",
        date=day,
        SHRCD=pl.lit(11),
        # CRSP marks the midpoint of a quote, on a day without a trade, with a minus sign.
        PRC=pl.col("price") * np.where(random.random(rows.height) < 0.03, -1, 1),
        VOL=(pl.col("volume") / 100).cast(pl.Int64),
        RET=before_delisting.cast(pl.String).fill_null("C"),
        SHROUT=(pl.col("market_cap") / pl.col("price") / 1000).round().cast(pl.Int64),
    )
    delistings = rows.drop_nulls("delisting_ret").select(
        PERMNO="asset",
        DLSTDT=day,
        DLSTCD=pl.when(pl.col("delisting_ret") < 0).then(552).otherwise(231),
        DLRET="delisting_ret",
    )
    signals = market.signals.select(
        pl.col("asset").alias("permno"), pl.col("date").dt.strftime("%Y%m").alias("yyyymm"), pl.exclude("date", "asset")
    )
    year_ends = rows.filter(pl.col("date").dt.month() == 12).drop_nulls("market_cap")
    assets = year_ends["market_cap"].to_numpy() / 1e6 * np.exp(random.normal(0, 0.4, year_ends.height))

    def share_of_assets(mean: float, spread: float) -> np.ndarray:
        return np.round(assets * random.normal(mean, spread, len(assets)), 3)

    accounts = year_ends.select(
        gvkey=gvkey,
        datadate=pl.col("date").dt.month_end().dt.strftime("%Y%m%d"),
        indfmt=pl.lit("INDL"),
        datafmt=pl.lit("STD"),
        consol=pl.lit("C"),
        popsrc=pl.lit("D"),
        at=np.round(assets, 3),
        ceq=share_of_assets(0.45, 0.1),
        ib=share_of_assets(0.04, 0.05),
        revt=share_of_assets(0.9, 0.1),
        cogs=share_of_assets(0.6, 0.1),
        oancf=share_of_assets(0.08, 0.05),
    )
    links = (
        rows.group_by("asset", maintain_order=True)
        .agg(
            start=day.first(), end=pl.when(pl.col("delisting_ret").count() > 0).then(day.last()).otherwise(pl.lit("E"))
        )
        .select(
            gvkey=gvkey, LPERMNO="asset", LINKTYPE=pl.lit("LC"), LINKPRIM=pl.lit("P"), LINKDT="start", LINKENDDT="end"
        )
    )
    return {
        "crsp_monthly": monthly,
        "crsp_delistings": delistings,
        "signals": signals,
        "compustat": accounts,
        "ccm_links": links,
    }


def firms_table(market: Market) -> pl.DataFrame:
    """For the revenue field: each December, a consensus in line with the firm's market value."""
    rows = market.returns.filter(pl.col("date").dt.month() == 12, pl.col("asset") % 10 == 0).drop_nulls("market_cap")
    value = (pl.col("market_cap") / 1e6).round(1)
    # Figures in millions would round to zero for a firm that has all but died.
    return rows.filter(value >= 1).select(
        "date",
        "asset",
        consensus=(0.8 * value).round(1),
        margin=0.3,
        fixed_cost=(0.15 * value).round(1),
        multiple_low=12,
        multiple_high=18,
        market_value=value,
    )


def french_text(market: Market) -> str:
    """The factors in percent, under a preamble and above an annual table, as French has them."""
    names = market.factors.drop("date").columns
    annual = market.factors.group_by(pl.col("date").dt.year(), maintain_order=True).agg(
        (pl.exclude("date") + 1).product() - 1
    )

    def table(rows: pl.DataFrame) -> list[str]:
        lines = (f"{key}," + ",".join(f"{100 * value:8.2f}" for value in values) for key, *values in rows.iter_rows())
        return ["," + ",".join(names), *lines, ""]

    monthly = market.factors.with_columns(pl.col("date").dt.strftime("%Y%m"))
    return "\n".join(
        ["These factors are simulated.", "", *table(monthly), " Annual Factors: January-December ", *table(annual)]
    )
