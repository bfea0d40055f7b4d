"""The model's speed beside its peers."""

import time
import warnings
from dataclasses import replace

import numpy as np
from harness import best_of, command, empty_home, read_and_multiply, run_from_python, run_from_shell, show, write_panel
from sklearn.linear_model import ElasticNet, enet_path

import outsample
from outsample._core.progress import silent
from outsample.models import walk_forward
from outsample.workflows._opening import read_market
from outsample.workflows._pipeline import forecast_out_of_sample, gather_inputs

_HALVES_TIMED = 2


def _refit(controls, x, y):
    """One fit as anyone would write it: partial with NumPy, scale, and give scikit-learn the Gram."""
    inverse = np.linalg.inv(controls.T @ controls)
    x = x - controls @ (inverse @ (controls.T @ x))
    y = y - controls @ (inverse @ (controls.T @ y))
    x /= np.sqrt(np.einsum("ij,ij->j", x, x) / len(x))
    return (
        ElasticNet(0.02, l1_ratio=0.85, fit_intercept=False, precompute=True, copy_X=False, tol=1e-10).fit(x, y).coef_
    )


def cuts(folder):
    """The peer takes too long to run whole, so each cut's full fit and two of its 100 halves are timed."""
    write_panel(folder)
    study = outsample.Study.load(folder)
    inputs = gather_inputs(study, read_market(study, None), silent)
    data = forecast_out_of_sample(study, inputs, silent)[0].data
    panel = data.panel
    ours, fits = best_of(lambda: walk_forward(replace(data, folds=data.folds[-30:]), study.model))

    usable = ~np.isnan(data.residuals.residual)
    x = np.column_stack([column[usable] for column in panel.columns.values()]).astype(float)
    y = 100 * data.target[usable]
    earned = panel.period[usable] + 1
    controls = np.column_stack([np.ones(len(y)), panel.factors.at(earned)])
    block = panel.asset[usable] * 100 + panel.schedule.year(earned) % 100
    random, peer, worst = np.random.default_rng(0), 0.0, 0.0
    for fit in fits:
        rows = slice(0, np.searchsorted(earned, fit.fold.train_end, "right"))
        seconds, coefficients = best_of(lambda rows=rows: _refit(controls[rows], x[rows], y[rows]), 1)
        worst = max(worst, np.abs(coefficients - fit.coefficients[0]).max())
        start = time.perf_counter()
        for _ in range(_HALVES_TIMED):
            half = np.flatnonzero((random.random(block.max() + 1) < 0.5)[block[rows]])
            _refit(controls[half], x[half], y[half])
        peer += seconds + (time.perf_counter() - start) * 100 / _HALVES_TIMED
    show(
        "30 cuts, 100 half-fits each (ours with 200 sign flips too)",
        f"{ours:.2f} s against {peer:.0f} s: {peer / ours:.0f}×",
        "200×",
    )
    show("  largest difference in a coefficient", f"{worst:.0e}", "1e-6")


def run(folder):
    cases = {
        "CRSP size": {},
        "CRSP size, ranked": {"transform": "rank"},
        "CRSP size, float64 file": {"dtype": np.float64},
        "small: 120,000 × 20": {"names": 1000, "months": 300, "columns": 20},
    }
    for name, shape in cases.items():
        rows = write_panel(folder, **shape)
        floor, gram = best_of(lambda: read_and_multiply(folder))
        seconds, peak = min(run_from_shell(folder) for _ in range(2))
        allowed = 2 * rows * len(gram) * 4 / 1e9 + 1
        show(
            f"run from the shell, {name}",
            f"{seconds:.1f} s against {floor:.2f} s: {seconds / floor:.1f}×",
            "at most 10×" * ("CRSP" in name),
        )
        show("  from Python, warm", f"{best_of(lambda: run_from_python(folder), 2)[0]:.1f} s")
        show("  peak memory", f"{peak:.2f} GB", f"at most {allowed:.2f} GB")


def path(_):
    from glum import GeneralizedLinearRegressor
    from skglm import ElasticNet as SkglmElasticNet

    random, grid = np.random.default_rng(1), np.geomspace(0.3, 0.003, 50)
    for rows, columns in ((2_400_000, 100), (5_000, 40)):
        x = random.standard_normal((rows, columns))
        x[:, 1::2] += 0.7 * x[:, ::2]
        y = x[:, :5] @ [0.3, -0.2, 0.1, 0.1, 0.05] + 10 * random.standard_normal(rows)
        by_column = np.asfortranarray(x)

        def with_gram(x=x, y=y, by_column=by_column):
            products = {"precompute": x.T @ x, "Xy": x.T @ y, "check_input": False}
            return enet_path(by_column, y, l1_ratio=0.85, alphas=grid, tol=1e-10, **products)[1].T

        glum = GeneralizedLinearRegressor(
            alpha_search=True, alphas=grid, l1_ratio=0.85, fit_intercept=False, gradient_tol=1e-7
        )
        skglm = SkglmElasticNet(l1_ratio=0.85, fit_intercept=False, tol=1e-7)
        peers = {
            "scikit-learn": lambda x=by_column, y=y: (
                enet_path(x, y, l1_ratio=0.85, alphas=grid, tol=1e-10, copy_X=False)[1].T
            ),
            "scikit-learn, handed a Gram, no checks": with_gram,
            "glum": lambda x=by_column, y=y, glum=glum: glum.fit(x, y).coef_path_,
            "skglm": lambda x=by_column, y=y, skglm=skglm: skglm.path(x, y, grid)[1].T,
        }
        ours, found = best_of(lambda x=x, y=y: outsample.elastic_net_path(x, y, grid, 0.85).coefficients, 5)
        show(f"one path of 50 penalties, {rows:,} × {columns}", f"{ours:.4f} s")
        for name, peer in peers.items():
            with warnings.catch_warnings(action="ignore"):
                seconds, theirs = best_of(peer, 5 if "scikit" in name or rows < 10**6 else 1)
            show(
                f"  {name}", f"{seconds:.4f} s: {seconds / ours:.1f}×, within {np.abs(theirs - found).max():.0e}", "2×"
            )


def streaming(folder):
    for suffix, names in (("parquet", 3350), ("parquet", 33_500), ("csv", 33_500)):
        rows = write_panel(folder, names, columns=400, suffix=suffix)
        with empty_home():
            seconds, peak = command("run", folder / "study.toml")
        (folder / f"signals.{suffix}").unlink()
        show(f"run from the shell, {rows:,} rows × 400 in {suffix}", f"{seconds:.0f} s, {peak:.2f} GB", "4 GB")


CASES = {"cuts": cuts, "run": run, "path": path, "streaming": streaming}
