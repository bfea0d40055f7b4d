"""Building the panel beside reading its CSV."""

import shutil

import numpy as np
import polars as pl
from harness import best_of, command, empty_home, show, write_panel

import outsample
from outsample.synthetic import simulate_market, wrds_tables


def daily_rows(names, days, first_name=0):
    random = np.random.default_rng(first_name)
    dates = np.busday_offset("2024-12-31", np.arange(1 - days, 1))
    ret = random.normal(0, 0.01, (names, days)).round(6)
    price = (50 * np.cumprod(1 + ret, axis=1)).ravel()
    return pl.DataFrame(
        {
            "date": np.tile(dates, names),
            "asset": np.repeat(np.arange(names) + 10_000 + first_name, days),
            **{name: price * scale for name, scale in {"open": 1.001, "high": 1.01, "low": 0.99, "close": 1.0}.items()},
            "adj_close": 0.9 * price,
            "volume": random.integers(1000, 10**6, len(price)),
            "ret": ret.ravel(),
        }
    ).with_columns(pl.selectors.float().round(6))


def as_crsp(rows):
    ret = pl.when(pl.int_range(pl.len()) % 500 == 0).then(pl.lit("C")).otherwise(pl.col("ret").cast(str))
    day = pl.col("date").dt.strftime("%Y%m%d")
    return rows.select(PERMNO="asset", date=day, SHRCD=11, EXCHCD=1, PRC="close", VOL="volume", RET=ret, SHROUT=50_000)


def _cases(folder):
    """Each layout's name, the CSV files to time polars on, and the study."""
    rows = daily_rows(2000, 5000)
    one = {"characteristics": {"builtin": ["momentum_12_1", "volatility"]}}
    sharadar = (
        rows.rename({"asset": "ticker", "adj_close": "closeadj"})
        .drop("ret")
        .with_columns(closeunadj="close", lastupdated="date")
    )
    ciz = rows.select(
        PERMNO="asset",
        DlyCalDt="date",
        DlyPrc="close",
        DlyCap=pl.col("close") * 1e5,
        DlyRet="ret",
        DlyVol="volume",
        DlyDelFlg=pl.lit("N"),
    )
    for name, table in {
        "long, by asset, 10M rows": rows.drop("ret"),
        "long, by date": rows.drop("ret").sort("date", maintain_order=True),
        "long, three columns": rows.select("date", "asset", "adj_close"),
        "CRSP legacy daily": as_crsp(rows),
        "CRSP CIZ daily": ciz,
        "Sharadar prices": sharadar,
        "dates × assets": rows.pivot("asset", index="date", values="adj_close"),
    }.items():
        table.write_csv(folder / "prices.csv")
        yield name, [folder / "prices.csv"], {"returns": folder / "prices.csv", **one}
    (folder / "tickers").mkdir()
    for (asset,), history in rows.drop("ret").group_by("asset"):
        history.drop("asset").write_csv(folder / "tickers" / f"{asset}.csv")
    yield "2,000 files per ticker", list((folder / "tickers").iterdir()), {"returns": folder / "tickers", **one}
    shutil.rmtree(folder / "tickers")

    for name, table in wrds_tables(simulate_market(4000, 50)).items():
        table.write_csv(folder / f"{name}.csv")
    monthly = {"returns": {"path": folder / "crsp_monthly.csv", "delistings": folder / "crsp_delistings.csv"}}
    yield "CRSP legacy monthly, 2.4M rows of 7 columns", [folder / "crsp_monthly.csv"], monthly | one
    pl.read_csv(folder / "crsp_monthly.csv").sort("PERMNO", maintain_order=True).write_csv(folder / "msf.csv")
    other = {"returns": monthly["returns"] | {"path": folder / "msf.csv"}} | one
    yield "the same by PERMNO, not by date", [folder / "msf.csv"], other
    described = {
        "TICKER": "ABCD",
        "COMNAM": "A COMPANY NAME INC",
        "NCUSIP": "1234567X",
        "SICCD": 2834,
        "EXCHCD": 1,
        "PERMCO": 12345,
    }
    quotes = {name: pl.col("PRC").abs() for name in ("BID", "ASK", "BIDLO", "ASKHI", "ALTPRC")}
    usual = pl.read_csv(folder / "crsp_monthly.csv").with_columns(
        **{key: pl.lit(value) for key, value in described.items()}, **quotes, RETX="RET", CFACPR=1.0
    )
    usual.write_csv(folder / "msf.csv")
    yield "the same with 20 columns", [folder / "msf.csv"], other
    accounts = {"path": folder / "compustat.csv", "identifiers": folder / "ccm_links.csv"}
    yield (
        "the 7 columns with Compustat",
        [folder / "crsp_monthly.csv", folder / "compustat.csv"],
        monthly | {"characteristics": accounts},
    )
    write_panel(folder)
    files = [folder / "returns.csv", folder / "signals.csv"]
    for file in files:
        pl.read_parquet(file.with_suffix(".parquet")).write_csv(file)
    yield "long, 2.4M monthly rows of 5 columns", files[:1], {"returns": files[0], **one}
    pl.read_csv(files[0]).select("date", "asset", pl.col("ret").round(6)).write_csv(folder / "three.csv")
    yield "the same with three columns", [folder / "three.csv"], {"returns": folder / "three.csv", **one}
    yield "2.4M rows × 100 signals", files, {"returns": files[0], "characteristics": files[1]}


def layouts(folder):
    for name, files, sections in _cases(folder):
        study = outsample.Study(**sections)

        def first_time(study=study):
            with empty_home():
                return outsample.check(study).summary

        floor, _ = best_of(lambda files=files: [pl.read_csv(file, null_values=["C"]).height for file in files])
        seconds, _ = best_of(first_time)
        again, _ = best_of(lambda study=study: outsample.check(study).summary, 4)
        show(name, f"{seconds:.2f} s against {floor:.2f} s: {seconds / floor:.1f}×; again {again:.2f} s")


def huge(folder):
    (folder / "study.toml").write_text('[returns]\npath = "dsf.csv"\n')
    for names in (2_000, 20_000):
        with (folder / "dsf.csv").open("wb") as file:
            for first in range(0, names, 1000):
                as_crsp(daily_rows(1000, 5000, first)).write_csv(file, include_header=not first)
        with empty_home():
            seconds, peak = command("check", folder / "study.toml")
        show(
            f"check from the shell, {names // 200}M daily CRSP rows",
            f"{seconds:.1f} s, {peak:.2f} GB",
            "linear, under 4 GB",
        )


CASES = {"layouts": layouts, "daily_rows": huge}
