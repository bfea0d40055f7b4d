"""How good the probabilities were, and whether they knew more than costs alone do."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from outsample import stats
from outsample._core.arrays import Flags, Floats, Ints, ratio
from outsample._core.threads import in_threads
from outsample.evaluation._out_of_sample import OutOfSample
from outsample.evaluation._scores import skill_test_of
from outsample.models import SIDES, STEPS, Probabilities, deciles_of, step_of
from outsample.portfolio import TradeCosts

_COMPARED_MODELS = ("full", "cost_only")
_RULES = ["best F1", "break-even", "always yes", "always no"]
_ROC_POINTS = 51


@dataclass(frozen=True)
class ClassifierScores:
    """Over one window. Each table has a `side`."""

    auc: pl.DataFrame
    """For each `model`: its AUC, its plain and clustered errors, and the `z` of the full model against it."""
    advantage_t: float
    """The test of `advantage`, on this window."""
    decisions: pl.DataFrame
    calibration: pl.DataFrame
    roc: pl.DataFrame


def advantage_by_period(sample: OutOfSample, probabilities: Probabilities) -> Floats:
    """For each period, the full model's AUC less the cost-only one's, averaged over both sides."""
    edges = sample.forecasts.edges
    scored = probabilities.scored

    def ranks(side: str, model: str) -> Floats:
        return stats.centred_ranks(np.where(scored, probabilities.of[side, model], np.nan), edges)

    def by_period(values: np.ndarray) -> Floats:
        return np.add.reduceat(values, edges[:-1], dtype=float)

    def of_side(side: str) -> Floats:
        gain = ranks(side, "full")
        gain -= ranks(side, "cost_only")
        is_hit = probabilities.labels[side] & scored
        rows = by_period(scored)
        hits = by_period(is_hit)
        # An AUC is ½ plus the hits' mean centred rank over the share of misses.
        return ratio(by_period(np.where(is_hit, gain, 0)) * rows, hits * (rows - hits))

    return np.mean(list(in_threads(of_side, SIDES)), axis=0)


def advantage(sample: OutOfSample, by_period: Floats, periods: Flags) -> stats.Estimate:
    """The skill test of `advantage_by_period` over some periods, with the plain book's hedge returns as controls."""
    return skill_test_of(sample.periods.with_columns(lead=by_period).filter(periods), sample.panel.factors, "lead")


def auc_by_fold(sample: OutOfSample, probabilities: Probabilities) -> pl.DataFrame:
    """A row for each fold, with the AUC of each side under the full model and the cost-only one."""
    columns = {
        "auc": ("long", "full"),
        "auc_cost_only": ("long", "cost_only"),
        "auc_short": ("short", "full"),
        "auc_short_cost_only": ("short", "cost_only"),
    }

    def auc(side: str, model: str, rows: slice) -> float:
        scored = probabilities.scored[rows]
        ranks = stats.centred_ranks(probabilities.of[side, model][rows][scored])
        is_hit = probabilities.labels[side][rows][scored]
        return float(0.5 + ratio(ranks[is_hit].sum(dtype=float) * len(is_hit), is_hit.sum() * (~is_hit).sum()))

    def column(name: str) -> pl.Series:
        side, model = columns[name]
        return pl.Series(name, [auc(side, model, rows) for rows in sample.forecasts.rows_by_fold])

    return pl.DataFrame(list(in_threads(column, columns)))


def score_classifier(
    sample: OutOfSample, probabilities: Probabilities, costs: TradeCosts, advantages: Floats, role: str
) -> ClassifierScores | None:
    """None if the folds of this `role` have no probabilities, or their labels are all of one class."""
    inside = probabilities.scored & sample.has_role(role)
    if any(labels[inside].all() or not labels[inside].any() for labels in probabilities.labels.values()):
        return None
    period = sample.forecasts.period[inside]

    def of_side(side: str) -> dict[str, pl.DataFrame]:
        labels = probabilities.labels[side][inside]
        steps = {
            model: step_of(values[inside])
            for (model_side, model), values in probabilities.of.items()
            if model_side == side
        }
        curves = [_roc(labels, steps[model]).with_columns(model=pl.lit(model)) for model in _COMPARED_MODELS]
        tables = {
            "auc": _auc_table(labels, steps, period),
            "decisions": _decisions(sample, probabilities, costs, side, role),
            "calibration": _calibration(labels, steps["full"]),
            "roc": pl.concat(curves),
        }
        return {name: table.with_columns(side=pl.lit(side)) for name, table in tables.items()}

    long, short = in_threads(of_side, SIDES)
    return ClassifierScores(
        advantage_t=advantage(sample, advantages, (sample.periods["role"] == role).to_numpy()).t,
        **{name: pl.concat([long[name], short[name]]) for name in long},
    )


def _auc_table(labels: Flags, steps_by_model: dict[str, Ints], period: Ints) -> pl.DataFrame:
    areas = {model: stats.auc(labels, steps, period) for model, steps in steps_by_model.items()}
    return pl.DataFrame(
        {
            "model": model,
            "auc": area.value,
            "error": area.variance**0.5,
            "clustered_error": area.clustered_variance**0.5,
            "z": np.nan if model == "full" else areas["full"].versus(area).z,
        }
        for model, area in areas.items()
    )


def _tally(labels: Flags, steps: Ints) -> Floats:
    """Two rows, the misses and the hits, with their count at each step of probability."""
    return np.bincount(2 * steps + labels, minlength=2 * STEPS).reshape(STEPS, 2).T.astype(float)


def _decisions(
    sample: OutOfSample, probabilities: Probabilities, costs: TradeCosts, side: str, role: str
) -> pl.DataFrame:
    """Precision, recall and F1 of each rule, at thresholds that each fold took from the folds before it."""
    # Each of these has the misses first and the hits second.
    earlier_tally = np.zeros((2, STEPS))
    earlier_payoffs = np.zeros(2)
    accepted = np.zeros((len(_RULES), 2))
    totals = np.zeros(2)
    thresholds_by_fold = []
    for fold, rows in zip(sample.data.folds, sample.forecasts.rows_by_fold, strict=True):
        scored = probabilities.scored[rows]
        labels = probabilities.labels[side][rows][scored]
        tally = _tally(labels, step_of(probabilities.of[side, "full"][rows][scored]))
        if fold.role == role and earlier_tally.sum(axis=1).all():
            thresholds = _thresholds(earlier_tally, earlier_payoffs)
            accepted += [tally[:, step:].sum(axis=1) for step in thresholds]
            totals += tally.sum(axis=1)
            thresholds_by_fold.append(thresholds)
        net = (SIDES[side] * sample.traded_residual[rows] - costs.one_way[rows])[scored]
        earlier_tally += tally
        earlier_payoffs += np.bincount(labels, np.abs(net), 2)

    false_positives, true_positives = accepted.T
    misses, hits = totals
    positives = true_positives + false_positives
    mean_thresholds = np.mean(thresholds_by_fold, axis=0) if thresholds_by_fold else np.full(len(_RULES), np.nan)
    return pl.DataFrame(
        {
            "rule": _RULES,
            "threshold": mean_thresholds / STEPS,
            "yes": ratio(positives, misses + hits),
            "precision": ratio(true_positives, positives),
            "recall": ratio(true_positives, hits),
            "f1": ratio(2 * true_positives, positives + hits),
            "accuracy": ratio(true_positives + misses - false_positives, misses + hits),
        }
    )


def _thresholds(tally: Floats, payoffs: Floats) -> list[int]:
    """For each rule, the lowest step of probability that it accepts. `payoffs` sums the losses, and the wins."""
    false_positives, true_positives = tally[:, ::-1].cumsum(axis=1)[:, ::-1]
    f1 = 2 * true_positives / (true_positives + false_positives + true_positives[0])
    highest_of_best = STEPS - 1 - int(f1[::-1].argmax())
    mean_loss, mean_win = payoffs / tally.sum(axis=1)
    break_even = int(STEPS * mean_loss / (mean_win + mean_loss)) + 1
    return [highest_of_best, break_even, 0, STEPS]


def _calibration(labels: Flags, steps: Ints) -> pl.DataFrame:
    """For each decile of probability: its rows, and the `predicted` and `observed` share of hits."""
    misses, hits = _tally(labels, steps)
    counts = misses + hits

    def by_decile(values: Floats) -> Floats:
        return np.bincount(deciles_of(counts), values, 10).astype(float)

    rows = by_decile(counts)
    table = {
        "rows": rows,
        "predicted": ratio(by_decile(counts * np.arange(STEPS) / STEPS), rows),
        "observed": ratio(by_decile(hits), rows),
    }
    return pl.DataFrame(table).filter(pl.col("rows") > 0)


def _roc(labels: Flags, steps: Ints) -> pl.DataFrame:
    false_rate, true_rate = (np.append(0, counts[::-1].cumsum()) / counts.sum() for counts in _tally(labels, steps))
    grid = np.linspace(0, 1, _ROC_POINTS)
    return pl.DataFrame({"false_positive": grid, "true_positive": np.interp(grid, false_rate, true_rate)})
