"""The speed of runs on daily bars."""

import numpy as np
import polars as pl
from harness import best_of, read_and_multiply, run_from_python, run_from_shell, show

from outsample.synthetic import simulate_bars


def write_daily_study(folder, names, years, columns, every="day", opens=True):
    """Daily bars and daily characteristics, of which one is true. Gives the number of rows."""
    market = simulate_bars(names, years, opens=opens)
    random = np.random.default_rng(0)
    rows = market.signals.height
    noise = market.signals["noise"].to_numpy().astype(np.float32)
    others = {f"x{at}": 0.5 * noise + random.standard_normal(rows, np.float32) for at in range(columns - 2)}
    signals = market.signals.with_columns(pl.col("signal", "noise").cast(pl.Float32), **others)
    signals.write_parquet(folder / "signals.parquet")
    market.returns.write_parquet(folder / "returns.parquet")
    market.factors.write_csv(folder / "factors.csv")
    (folder / "study.toml").write_text(
        '[returns]\npath = "returns.parquet"\n[factors]\npath = "factors.csv"\n'
        f'[schedule]\nevery = "{every}"\n[[characteristics]]\npath = "signals.parquet"\ntransform = "none"\n'
    )
    return rows


def daily(folder):
    cases = {
        "daily run, 3,000 names × 10 years × 50": ({"names": 3000, "years": 10, "columns": 50}, "at most 10×"),
        "weekly run on the same files": ({"names": 3000, "years": 10, "columns": 50, "every": "week"}, ""),
        "daily run, 300 names × 8 years × 10": ({"names": 300, "years": 8, "columns": 10}, ""),
    }
    for name, (shape, goal) in cases.items():
        write_daily_study(folder, **shape)
        floor = best_of(lambda: read_and_multiply(folder), 2)[0]
        seconds, peak = min(run_from_shell(folder) for _ in range(2))
        show(f"{name}, from the shell", f"{seconds:.1f} s against {floor:.2f} s: {seconds / floor:.1f}×", goal)
        show("  from Python, warm", f"{best_of(lambda: run_from_python(folder), 1)[0]:.1f} s")
        show("  peak memory", f"{peak:.2f} GB", "4 GB" if goal else "")


CASES = {"daily": daily}
