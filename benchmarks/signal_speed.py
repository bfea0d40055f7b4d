"""The tear sheet beside alphalens, and the table of signals and `explain` at CRSP size."""

import contextlib
import io
import time
import warnings

import numpy as np
import pandas as pd
from harness import best_of, command, empty_home, prices_of, show, write_panel

import outsample


def _alphalens(signal, prices, periods, quantiles):
    from alphalens import performance, utils

    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        data = utils.get_clean_factor_and_forward_returns(
            signal, prices, periods=periods, quantiles=quantiles, filter_zscore=None, max_loss=1
        )
        return performance.factor_information_coefficient(data), performance.mean_return_by_quantile(
            data, by_date=True
        )[0]


def _largest_gap(dates, ic, returns):
    """Over the dates that alphalens keeps, which are those with every period's return."""
    gaps = []
    for period, column in zip(dates["period"].unique(maintain_order=True), ic.columns, strict=True):
        ours, theirs = dates.filter(period=period).to_pandas().set_index("date"), returns[column].unstack(0)
        gaps += [
            (ours["rank_ic"] - ic[column]).abs().max(),
            np.abs(ours.filter(like="quantile").loc[theirs.index].to_numpy() - theirs.to_numpy()).max(),
        ]
    return max(gaps)


def alphalens(folder):
    for names, days in ((500, 2520), (3000, 720), (50, 250)):
        prices = prices_of(names, days)
        signal = prices.pct_change(20).iloc[20:].stack().rename_axis(["date", "asset"])
        ours, sheet = best_of(lambda signal=signal, prices=prices: outsample.tear_sheet(signal, prices, (1, 5, 10), 5))
        peer, theirs = best_of(lambda signal=signal, prices=prices: _alphalens(signal, prices, (1, 5, 10), 5), 2)
        show(
            f"rank IC and quantile returns, {names:,} names × {days:,} dates",
            f"{ours:.3f} s against {peer:.1f} s: {peer / ours:.0f}×, within {_largest_gap(sheet.dates, *theirs):.0e}",
            "20×",
        )

    # The command's own figures. alphalens cannot read month ends, so it is handed them as consecutive days.
    prices = prices_of(300, 5000).resample("ME").last()
    factors = pd.DataFrame({"market": prices.pct_change().mean(axis=1), "RF": 0.0}).dropna()
    study = outsample.Study(returns=prices, factors=factors, derived={"trend": "compound(ret, 6)"})
    raw = outsample.signal(study, "trend", folder).raw.dates
    as_days = dict(zip(prices.index, pd.bdate_range("2001-01-01", periods=len(prices)), strict=True))
    signal = prices.pct_change(6).dropna().rename(as_days).stack().rename_axis(["date", "asset"])
    ic, returns = _alphalens(signal, prices.rename(as_days), (1, 3, 6, 12), 10)
    back = {day: month for month, day in as_days.items()}
    both = raw.filter(period=12)["date"].to_pandas()
    returns = returns.rename(back, level="date")
    gap = _largest_gap(raw, ic.rename(back), returns[returns.index.get_level_values("date").isin(both)])
    show("  `signal` on month ends, at 1, 3, 6 and 12 months", f"within {gap:.0e}", "1e-6")


def signals(folder):
    write_panel(folder)
    marks = {}
    with empty_home():
        start = time.perf_counter()
        outsample.run(folder, progress=lambda stage, *_: marks.update({stage: time.perf_counter()}))
        whole, table = time.perf_counter() - start, marks["Taking each signal alone"] - marks["Fitting cuts"]
        show(
            "the table of 100 signals, CRSP size",
            f"{table:.1f} s, which adds {table / (whole - table):.0%} to the run",
            "at most 100%",
        )
        for arguments in (
            ["explain", "--month", "worst"],
            ["explain", "--asset", "12345"],
            ["explain"],
            ["signal", "x7"],
        ):
            seconds = min(command(arguments[0], folder, *arguments[1:])[0] for _ in range(3))
            show(f"  {' '.join(arguments)}, from the shell", f"{seconds:.1f} s", "2 s" * (arguments[0] == "explain"))


CASES = {"alphalens": alphalens, "signals": signals}
