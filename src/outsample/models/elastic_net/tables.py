"""What the fits say about folds, penalties and columns, each beside what no skill gives.

Along any axis of repeats, place 0 is the data and the rest have random signs. A column is live if its
coefficient is not zero, and a keep-rate is the share of one fold's live columns that are live in the next.
"""

from collections.abc import Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from outsample._core.arrays import Flags, Floats, Ints, ratio
from outsample._core.threads import in_threads
from outsample.models._settings import Model
from outsample.models.elastic_net.coefficient_tests import CoefficientTests, size_of_luck
from outsample.models.elastic_net.moments import TARGET, scatter_of
from outsample.models.elastic_net.path import log_grid
from outsample.models.elastic_net.solver import solve_with
from outsample.models.elastic_net.walk_forward import FoldFit

_PATH_STEPS = 40


def null_band(name: str, repeats: Floats) -> dict[str, Any]:
    """The 5th, 50th and 95th percentile over the repeats without skill, where they have a value."""
    flipped = repeats[1:]
    values = flipped[~np.isnan(flipped)]
    low, middle, high = np.quantile(values, [0.05, 0.5, 0.95]) if len(values) else [np.nan] * 3
    return {f"null_{name}_low": low, f"null_{name}": middle, f"null_{name}_high": high}


def development_fits(fits: Sequence[FoldFit]) -> list[FoldFit]:
    """The fits whose results a report may quote."""
    return [fit for fit in fits if fit.fold.role == "development"]


def fold_table(fits: Sequence[FoldFit], names: Sequence[str], settings: Model) -> pl.DataFrame:
    """A row for each fold. Its keep-rate is against the next fold, so the last has none."""
    live = _live(fits)
    rows = []
    for at, fit in enumerate(fits):
        problem = fit.problem
        usable_count = problem.usable.sum()
        dropped = ~problem.usable & ~fit.barred
        # By repeat.
        live_count = live[at].sum(axis=1)
        stable_count = (fit.frequencies >= settings.stable_share).sum(axis=1)
        keep_rate = np.full(len(live_count), np.nan)
        if at + 1 < len(fits):
            keep_rate = ratio((live[at] & live[at + 1]).sum(axis=1), live_count)
        rows.append(
            {
                "penalty": fit.penalty,
                "failed": bool(np.isnan(fit.coefficients[0]).any()),
                "kkt": fit.kkt,
                "live": int(live_count[0]),
                "stable": int(stable_count[0]),
                "keep_rate": keep_rate[0],
                "r2_in": fit.r2_in[fit.picks[0]],
                "condition": _condition_number(problem.gram),
                "k_over_n": usable_count / problem.rows,
                # About the largest covariance with the target that so many columns of noise reach.
                "noise_level": np.sqrt(problem.variance * 2 * np.log(max(usable_count, 1)) / problem.rows),
                "dropped": list(compress(names, dropped)),
                "barred": list(compress(names, fit.barred)),
                **null_band("live", live_count.astype(float)),
                **null_band("stable", stable_count.astype(float)),
                **null_band("keep_rate", keep_rate),
                **null_band("ic", fit.period_ic.mean(axis=1)),
            }
        )
    return pl.DataFrame(rows, schema_overrides=dict.fromkeys(("dropped", "barred"), pl.List(pl.String)))


def coefficient_table(
    fits: Sequence[FoldFit], train_ends: pl.Series, names: Sequence[str], level: float
) -> pl.DataFrame:
    """A row for each fold and column."""
    null_sizes = in_threads(lambda fit: size_of_luck(fit.coefficients[0], fit.coefficient_tests(), level), fits)
    return pl.concat(
        pl.DataFrame(
            {
                "train_end": [train_end] * len(names),
                "column": names,
                "coefficient": fit.coefficients[0],
                "frequency": fit.frequency,
                "null_size": null_size,
                "null_frequency": fit.null_frequency,
                "mean": fit.mean,
                "scale": np.where(fit.problem.usable, fit.problem.scale, np.nan),
            }
        )
        for fit, train_end, null_size in zip(fits, train_ends, null_sizes, strict=True)
    ).fill_nan(None)


def penalty_table(fits: Sequence[FoldFit]) -> pl.DataFrame:
    """A row for each penalty, from the smallest up, with its averages over the development folds."""
    tally = _tally(fits, np.stack([fit.live for fit in fits]))
    live_count = tally.mean_count  # Repeats × grid, as is the next.
    keep_rate = tally.keep_rate
    r2_in = np.mean([fit.r2_in for fit in development_fits(fits)], axis=0)
    rows = [
        {
            "penalty": penalty,
            "live": live_count[0, at],
            "keep_rate": keep_rate[0, at],
            "r2_in": r2_in[at],
            **null_band("live", live_count[:, at]),
            **null_band("keep_rate", keep_rate[:, at]),
        }
        for at, penalty in enumerate(fits[0].grid)
    ]
    return pl.DataFrame(rows).reverse()


def selection(fits: Sequence[FoldFit]) -> dict[str, float]:
    """The live count, keep-rate and IC over the development folds, at each fold's own penalty."""
    tally = _tally(fits, _live(fits))
    ic = np.hstack([fit.period_ic for fit in development_fits(fits)]).mean(axis=1)
    figures = {
        "live": tally.mean_count[0],
        "keep_rate": tally.keep_rate[0],
        **null_band("live", tally.mean_count),
        **null_band("keep_rate", tally.keep_rate),
        **null_band("ic", ic),
    }
    return {name: float(value) for name, value in figures.items()}


def column_table(fits: Sequence[FoldFit], names: Sequence[str], settings: Model) -> pl.DataFrame:
    """Each column at the last development fold, the strongest first, with its keep-rate.

    Near-identical columns are one finding. Their leader has the sum of their coefficients, and all have its test.
    """
    last = development_fits(fits)[-1]
    tally = _tally(fits, _live(fits))
    leader = _leaders(last, settings.near_identical)
    sign_against_leader = np.sign(last.problem.gram[leader, np.arange(len(names))])
    coefficient = np.bincount(leader, np.nan_to_num(last.coefficients[0]) * sign_against_leader, len(names))
    distinct_leaders, group = np.unique(leader, return_inverse=True)
    tests = last.coefficient_tests(distinct_leaders)
    table = pl.DataFrame(
        {
            "column": names,
            "same_as": [None if leader[column] == column else names[leader[column]] for column in range(len(names))],
            "coefficient": coefficient,
            "alpha": tests.alpha[group],
            "error": tests.error[group],
            "degrees": tests.degrees[group],
            "tries": np.full(len(names), tests.tries),
            "frequency": last.frequency,
            "null_frequency": last.null_frequency,
            "keep_rate": ratio(tally.stayed_live[0], tally.were_live[0]),
            "null_keep_rate": ratio(tally.stayed_live[1:].sum(axis=0), tally.were_live[1:].sum(axis=0)),
        },
        schema_overrides={"same_as": pl.String},
    )
    strongest_first = np.argsort(-np.abs(coefficient), kind="stable")
    return mark_columns(table[strongest_first], settings)


def mark_columns(columns: pl.DataFrame, settings: Model, tries: float = 1.0) -> pl.DataFrame:
    """Sets `null_size`, `beyond_luck` and `stable`, for the table's own tries or for `tries`, whichever is more."""
    coefficient = columns["coefficient"].to_numpy()
    tests = CoefficientTests(
        alpha=columns["alpha"].to_numpy(),
        error=columns["error"].to_numpy(),
        degrees=columns["degrees"].to_numpy(),
        tries=max(tries, columns["tries"][0]),
    )
    null_size = size_of_luck(coefficient, tests, settings.skill_level)
    beyond_luck = np.abs(coefficient) > null_size
    stable = beyond_luck & (columns["frequency"].to_numpy() >= settings.stable_share)
    return columns.with_columns(null_size=null_size, beyond_luck=beyond_luck, stable=stable)


def path_table(fit: FoldFit, names: Sequence[str], settings: Model) -> pl.DataFrame:
    """One fold's coefficients down a log grid that passes through its penalty."""
    problem = fit.problem
    first_entry = log_grid(problem.targets[0], settings.l1_ratio, steps=1)[0]
    largest = max(first_entry, 2 * fit.penalty)
    smallest = fit.grid.min() / 4
    grid = np.unique([fit.penalty, *np.geomspace(largest, smallest, _PATH_STEPS)])[::-1]
    path = solve_with(settings, problem.gram, problem.targets[:1], grid[None]).coefficients
    return pl.DataFrame(
        {"penalty": np.repeat(grid, len(names)), "column": list(names) * len(grid), "coefficient": path.ravel()}
    )


def loading_table(fit: FoldFit, names: Sequence[str], factors: Sequence[str]) -> pl.DataFrame:
    """Each column's correlation with the next period's factors, before and after partialling."""
    of_factors = slice(1, 1 + len(factors))
    of_columns = slice(1 + len(factors), TARGET)
    scatter = scatter_of(fit.raw_products)
    norms = np.sqrt(np.maximum(np.diag(scatter), 0))
    scale = np.outer(norms[of_factors], np.where(fit.problem.usable, norms[of_columns], 0))
    among_factors = scatter[of_factors, of_factors]
    before = scatter[of_factors, of_columns]
    after = before - among_factors @ np.linalg.lstsq(among_factors, before)[0]
    return pl.DataFrame(
        {
            "factor": np.repeat(factors, len(names)),
            "column": list(names) * len(factors),
            "before": ratio(before, scale).ravel(),
            "after": ratio(after, scale).ravel(),
        }
    )


def _condition_number(gram: Floats) -> float:
    """It sets aside exact dependencies, such as a full set of dummies."""
    eigenvalues = np.linalg.eigvalsh(gram)
    eigenvalues = eigenvalues[eigenvalues > 1e-10]
    return eigenvalues.max() / eigenvalues.min() if len(eigenvalues) else np.nan


def _leaders(fit: FoldFit, near_identical: float) -> Ints:
    """For each column, the most stable of those that are near-identical to it, which may be itself."""
    size = np.abs(np.nan_to_num(fit.coefficients[0]))
    most_stable_first = np.lexsort((-size, -np.nan_to_num(fit.frequency)))
    leader = np.full(len(size), -1)
    for column in most_stable_first:
        unassigned = leader < 0
        if unassigned[column]:
            alike = np.abs(fit.problem.gram[column]) >= near_identical - 1e-12
            leader[unassigned & alike] = column
            leader[column] = column  # A dropped column is not even correlated with itself.
    return leader


def _live(fits: Sequence[FoldFit]) -> Flags:
    """Folds × repeats × columns, at each fold's own penalty."""
    return np.abs(np.stack([fit.coefficients for fit in fits])) > 0


class _Tally(NamedTuple):
    """Live columns over the development folds, each against the fold before it."""

    mean_count: Floats
    """Of the live columns in a fold."""
    were_live: Ints
    """By column: how often it was live in the fold before."""
    stayed_live: Ints
    """By column: how often it was live in both."""

    @property
    def keep_rate(self) -> Floats:
        """Of all columns together."""
        return ratio(self.stayed_live.sum(axis=-1), self.were_live.sum(axis=-1))


def _tally(fits: Sequence[FoldFit], live: Flags) -> _Tally:
    """`live` is folds × … × columns. The axes in between are kept."""
    is_development = np.array([fit.fold.role == "development" for fit in fits])
    before = live[:-1][is_development[1:]]
    after = live[1:][is_development[1:]]
    return _Tally(
        mean_count=live[is_development].sum(axis=-1).mean(axis=0),
        were_live=before.sum(axis=0),
        stayed_live=(before & after).sum(axis=0),
    )
