"""What the fits say about cuts, penalties and columns, each beside what no skill gives."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from outsample._core.arrays import Flags, Floats, ratio
from outsample._core.threads import in_threads
from outsample.models._settings import Model
from outsample.models.elastic_net.coefficient_tests import size_of_luck
from outsample.models.elastic_net.path import log_grid
from outsample.models.elastic_net.solver import solve
from outsample.models.elastic_net.walk_forward import FoldFit

_PATH_STEPS = 40


def null_band(name: str, repeats: Floats) -> dict[str, Any]:
    """The 5th, 50th and 95th percentile over the repeats without skill, where they have a value."""
    values = repeats[1:][~np.isnan(repeats[1:])]
    low, middle, high = np.quantile(values, [0.05, 0.5, 0.95]) if len(values) else [np.nan] * 3
    return {f"null_{name}_low": low, f"null_{name}": middle, f"null_{name}_high": high}


def fold_table(fits: Sequence[FoldFit], names: Sequence[str], settings: Model) -> pl.DataFrame:
    live = _live(fits)
    rows = []
    for at, fit in enumerate(fits):
        problem, usable = fit.problem, np.isfinite(fit.problem.scale)
        count = live[at].sum(axis=1)
        kept = ratio((live[at] & live[at + 1]).sum(axis=1), count) if at + 1 < len(fits) else count * np.nan
        stable = (fit.frequencies >= settings.stable_share).sum(axis=1)
        sizes = np.linalg.eigvalsh(problem.gram)
        sizes = sizes[sizes > 1e-10]  # Exact dependencies, such as a full set of dummies, aside.
        rows.append(
            {
                "penalty": fit.grid[fit.picks[0]],
                "failed": bool(np.isnan(fit.coefficients[0]).any()),
                "kkt": fit.kkt,
                "live": int(count[0]),
                "stable": int(stable[0]),
                "keep_rate": kept[0],
                "r2_in": fit.r2_in[fit.picks[0]],
                "condition": sizes[-1] / sizes[0] if len(sizes) else np.nan,
                "k_over_n": usable.sum() / problem.rows,
                "noise_level": np.sqrt(problem.variance * 2 * np.log(max(usable.sum(), 1)) / problem.rows),
                "dropped": [name for name, ok in zip(names, usable | fit.barred, strict=True) if not ok],
                "barred": [name for name, barred in zip(names, fit.barred, strict=True) if barred],
                **null_band("live", 1.0 * count),
                **null_band("stable", 1.0 * stable),
                **null_band("keep_rate", kept),
                **null_band("ic", fit.period_ic.mean(axis=1)),
            }
        )
    return pl.DataFrame(rows, schema_overrides=dict.fromkeys(("dropped", "barred"), pl.List(pl.String)))


def coefficient_table(
    fits: Sequence[FoldFit], train_ends: pl.Series, names: Sequence[str], level: float
) -> pl.DataFrame:
    sizes = in_threads(lambda fit: size_of_luck(fit.coefficients[0], *fit.coefficient_tests(), level), fits)
    return pl.concat(
        pl.DataFrame(
            {
                "train_end": [train_end] * len(names),
                "column": names,
                "coefficient": fit.coefficients[0],
                "frequency": fit.frequency,
                "null_size": size,
                "null_frequency": fit.null_frequency,
                "mean": fit.mean,
                "scale": np.where(np.isinf(fit.problem.scale), np.nan, fit.problem.scale),
            }
        )
        for fit, train_end, size in zip(fits, train_ends, sizes, strict=True)
    ).fill_nan(None)


def penalty_table(fits: Sequence[FoldFit]) -> pl.DataFrame:
    """Averages over the development cuts. A keep-rate counts each one against the cut before."""
    live, quoted = np.stack([fit.live for fit in fits]), _quoted(fits)
    kept, at_risk = (count.sum(axis=-1) for count in _kept(live, quoted))
    counts, rates = live[quoted].sum(axis=-1).mean(axis=0), ratio(kept, at_risk)
    r2 = np.mean([fit.r2_in for fit in fits if fit.fold.role == "development"], axis=0)
    rows = [
        {"penalty": penalty, "live": counts[0, at], "keep_rate": rates[0, at], "r2_in": r2[at]}
        | null_band("live", counts[:, at])
        | null_band("keep_rate", rates[:, at])
        for at, penalty in enumerate(fits[0].grid)
    ]
    return pl.DataFrame(rows).reverse()


def selection(fits: Sequence[FoldFit]) -> dict[str, float]:
    """The live count, keep-rate and IC over the development cuts, at each cut's own penalty."""
    live, quoted = _live(fits), _quoted(fits)
    kept, at_risk = (count.sum(axis=-1) for count in _kept(live, quoted))
    ic = np.hstack([fit.period_ic for fit in fits if fit.fold.role == "development"]).mean(axis=1)
    counts, rates = live[quoted].sum(axis=-1).mean(axis=0), ratio(kept, at_risk)
    figures = {"live": counts[0], "keep_rate": rates[0]}
    figures |= null_band("live", counts) | null_band("keep_rate", rates) | null_band("ic", ic)
    return {name: float(value) for name, value in figures.items()}


def column_table(fits: Sequence[FoldFit], names: Sequence[str], settings: Model) -> pl.DataFrame:
    """Each column at the last development cut, the strongest first, with its keep-rate."""
    last = last_quoted(fits)
    kept, at_risk = _kept(_live(fits), _quoted(fits))
    size = np.abs(np.nan_to_num(last.coefficients[0]))
    by_stability = np.lexsort((-size, -np.nan_to_num(last.frequency)))
    leader = np.full(len(names), -1)
    for column in by_stability:
        if leader[column] < 0:
            leader[(leader < 0) & (np.abs(last.problem.gram[column]) >= settings.near_identical - 1e-12)] = column
            leader[column] = column
    side = np.sign(last.problem.gram[leader, np.arange(len(names))])
    together = np.bincount(leader, np.nan_to_num(last.coefficients[0]) * side, len(names))
    leaders, place = np.unique(leader, return_inverse=True)
    tests = last.coefficient_tests(leaders)
    table = pl.DataFrame(
        {
            "column": names,
            "same_as": [None if lead == at else names[lead] for at, lead in enumerate(leader)],
            "coefficient": together,
            "alpha": tests.alpha[place],
            "error": tests.error[place],
            "degrees": tests.degrees[place],
            "tries": np.full(len(names), tests.tries),
            "frequency": last.frequency,
            "null_frequency": last.null_frequency,
            "keep_rate": ratio(kept[0], at_risk[0]),
            "null_keep_rate": ratio(kept[1:].sum(axis=0), at_risk[1:].sum(axis=0)),
        },
        schema_overrides={"same_as": pl.String},
    )
    return mark_columns(table[np.argsort(-np.abs(together), kind="stable")], settings)


def mark_columns(columns: pl.DataFrame, settings: Model, tries: float = 1.0) -> pl.DataFrame:
    """Sets `null_size`, `beyond_luck` and `stable`, for the table's own tries or for `tries`, whichever is more."""
    coefficient, alpha, error, degrees = (
        columns[key].to_numpy() for key in ("coefficient", "alpha", "error", "degrees")
    )
    size = size_of_luck(coefficient, alpha, error, degrees, max(tries, columns["tries"][0]), settings.skill_level)
    beyond = np.abs(coefficient) > size
    stable = beyond & (columns["frequency"].to_numpy() >= settings.stable_share)
    return columns.with_columns(null_size=size, beyond_luck=beyond, stable=stable)


def path_table(fit: FoldFit, names: Sequence[str], settings: Model) -> pl.DataFrame:
    """One cut's coefficients down a log grid that passes through its penalty."""
    problem, chosen = fit.problem, fit.grid[fit.picks[0]]
    top = max(log_grid(problem.targets[0], settings.l1_ratio, 1)[0], 2 * chosen)
    grid = np.unique([chosen, *np.geomspace(top, min(chosen, fit.grid[-1]) / 4, _PATH_STEPS)])[::-1]
    path = solve(
        problem.gram, problem.targets[:1], grid[None], settings.l1_ratio, settings.tolerance, settings.max_iterations
    )[0]
    return pl.DataFrame(
        {"penalty": np.repeat(grid, len(names)), "column": list(names) * len(grid), "coefficient": path.ravel()}
    )


def loading_table(fit: FoldFit, names: Sequence[str], factors: Sequence[str]) -> pl.DataFrame:
    """Each column's correlation with the next period's factors, before and after partialling."""
    raw, width = fit.raw_products, len(factors)
    scatter = (raw - np.outer(raw[0], raw[0]) / raw[0, 0])[1:-1, 1:-1]
    among, across = scatter[:width, :width], scatter[:width, width:]
    sizes = np.sqrt(np.maximum(np.diag(scatter), 0))
    scale = np.outer(sizes[:width], np.where(np.isfinite(fit.problem.scale), sizes[width:], 0))
    left = across - among @ np.linalg.lstsq(among, across)[0]
    table = {"factor": np.repeat(factors, len(names)), "column": list(names) * width}
    return pl.DataFrame(table | {"before": ratio(across, scale).ravel(), "after": ratio(left, scale).ravel()})


def last_quoted(fits: Sequence[FoldFit]) -> FoldFit:
    return next(fit for fit in reversed(fits) if fit.fold.role == "development")


def _live(fits: Sequence[FoldFit]) -> Flags:
    """Cuts × repeats × columns."""
    return np.abs(np.stack([fit.coefficients for fit in fits])) > 0


def _quoted(fits: Sequence[FoldFit]) -> Flags:
    return np.array([fit.fold.role == "development" for fit in fits])


def _kept(live: Flags, quoted: Flags) -> tuple[Floats, Floats]:
    """Summed over the quoted cuts: what stayed live from the cut before, and what was live there."""
    before, after = live[:-1][quoted[1:]], live[1:][quoted[1:]]
    return (before & after).sum(axis=0), before.sum(axis=0)
