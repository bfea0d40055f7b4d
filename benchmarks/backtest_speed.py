"""Backtests beside their peers."""

import numpy as np
import polars as pl
from harness import best_of, command, empty_home, prices_of, show

import outsample
from outsample import experiment, simulate_portfolio, stats
from outsample.workflows._design import overridden
from outsample.workflows._opening import open_market
from outsample.workflows._strategy import StrategyRunner


def engine(folder):
    import vectorbt

    prices = prices_of(500, 5040)
    returns, momentum = prices.pct_change(), prices.shift(21) / prices.shift(252)
    top = (momentum.rank(axis=1, ascending=False) <= 50) / 50
    cases = {
        "50 names monthly": top.iloc[::21].reindex(prices.index),
        "50 names daily": top,
        "500 names daily": top * 0 + 1 / 500,
    }
    peers = {}
    for name, weights in cases.items():

        def peer(weights=weights, fees=0.001):
            options = {
                "size_type": "targetpercent",
                "group_by": True,
                "cash_sharing": True,
                "call_seq": "auto",
                "init_cash": 1e9,
            }
            return vectorbt.Portfolio.from_orders(prices, weights, fees=fees, **options).returns()

        peers[name], ours = (
            best_of(peer)[0],
            best_of(lambda weights=weights: simulate_portfolio(weights, returns, 0.001), 9)[0],
        )
        # vectorbt pays fees out of the last purchase, so the rules are the same only without them.
        gap = (peer(fees=0.0) - simulate_portfolio(weights, returns).returns).abs().max()
        show(
            f"500 names × 5,040 days, holding {name}",
            f"{ours * 1e3:.1f} ms against {peers[name]:.2f} s: {peers[name] / ours:.0f}×, within {gap:.0e}",
            "50×",
        )

    prices.to_parquet(folder / "prices.parquet")
    (folder / "study.toml").write_text('[returns]\npath = "prices.parquet"\n[cuts]\nholdout = false\n')
    study = outsample.Study.load(folder)
    runner = StrategyRunner(study, open_market(study).market_data)

    def four_cells():
        for months in (24, 12):
            variants = runner.prepare(overridden(study, {"strategy.kelly.months": months})).variants
            for purge in (252, 504):
                variants.validate(
                    variants.plan(study.cpcv.model_copy(update={"state": "carried", "purge": purge}), True)
                )
            assert variants.reaches

    show(
        "the experiment's four cells, with their reach",
        f"{best_of(four_cells)[0]:.2f} s against {min(peers.values()):.2f} s",
        "faster",
    )
    experiment.new(folder / "study.toml", folder / "memo.md")
    experiment.pin(folder / "memo.md")
    show(
        "  from the shell, file to report, with 200 placebos",
        f"{command('experiment', 'run', folder / 'memo.md')[0]:.1f} s",
    )
    show(
        "backtest from the shell, with 200 nulls",
        f"{min(command('backtest', folder / 'study.toml')[0] for _ in range(2)):.1f} s",
    )


def pbo(_):
    from purgedcv import probability_of_backtest_overfitting

    returns = np.random.default_rng(0).normal(0, 0.01, (2512, 100))
    ours, found = best_of(lambda: stats.pbo(returns, 16).probability, 5)
    peer, theirs = best_of(lambda: probability_of_backtest_overfitting(returns.T, n_splits=16), 1)
    show(
        "PBO, 16 blocks, 2,512 days × 100 trials",
        f"{ours * 1e3:.0f} ms against {peer:.0f} s: {peer / ours:.0f}×; {found:.4f} and {theirs.pbo:.4f}",
        "500×",
    )


def huge(folder):
    for part in range(10):
        prices = prices_of(500, 15_000, part).add_suffix(f"_{part}")
        pl.from_pandas(prices.reset_index()).unpivot(
            index="date", variable_name="asset", value_name="adj_close"
        ).with_columns(close="adj_close", open=pl.col("adj_close") * 1.001).write_parquet(
            folder / f"part{part}.parquet"
        )
    (folder / "study.toml").write_text('[returns]\npath = "part*.parquet"\n[strategy]\nkelly = {}\nkill_switch = {}\n')
    with empty_home():
        seconds, peak = command("backtest", folder / "study.toml")
    show("backtest from the shell, 5,000 names × 15,000 days, with opens", f"{seconds:.0f} s, {peak:.2f} GB", "4 GB")


CASES = {"engine": engine, "pbo": pbo, "huge_backtest": huge}
