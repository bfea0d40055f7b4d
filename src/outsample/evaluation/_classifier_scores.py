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


@dataclass(frozen=True)
class ClassifierScores:
    """Over one window. Each table has a `side`."""

    auc: pl.DataFrame
    """For each `model`: its AUC, both errors, and the clustered `z` of the full model against it."""
    advantage_t: float
    """The test of `advantage`, on this window."""
    decisions: pl.DataFrame
    calibration: pl.DataFrame
    roc: pl.DataFrame


def advantage_by_period(sample: OutOfSample, found: Probabilities) -> Floats:
    """For each period, the full model's AUC less the cost-only one's, averaged over both sides."""

    def of_side(side: str) -> Floats:
        gain = stats.centred_ranks(np.where(found.scored, found.of[side, "full"], np.nan), sample.forecasts.edges)
        gain -= stats.centred_ranks(np.where(found.scored, found.of[side, "cost_only"], np.nan), sample.forecasts.edges)
        hit, starts = found.labels[side] & found.scored, sample.forecasts.edges[:-1]
        rows, hits = (np.add.reduceat(each, starts, dtype=float) for each in (found.scored, hit))
        # An AUC is ½ plus the hits' mean centred rank over the share of misses.
        return ratio(np.add.reduceat(np.where(hit, gain, 0), starts, dtype=float) * rows, hits * (rows - hits))

    return np.mean(list(in_threads(of_side, SIDES)), axis=0)


def advantage(sample: OutOfSample, by_period: Floats, periods: Flags) -> stats.Estimate:
    """Paired, with each period as one observation, and put to the skill test with the plain book's hedge returns."""
    return skill_test_of(sample.periods.with_columns(lead=by_period).filter(periods), sample.panel.factors, "lead")


def auc_by_fold(sample: OutOfSample, found: Probabilities) -> pl.DataFrame:
    def value(side: str, model: str, rows: slice) -> float:
        scored = found.scored[rows]
        ranks, hit = stats.centred_ranks(found.of[side, model][rows][scored]), found.labels[side][rows][scored]
        return float(0.5 + ratio(ranks[hit].sum(dtype=float) * len(hit), hit.sum() * (~hit).sum()))

    names = {
        "auc" + "_short" * (side == "short") + "_cost_only" * (model == "cost_only"): (side, model)
        for side in SIDES
        for model in ("full", "cost_only")
    }
    columns = in_threads(lambda key: [value(*key, rows) for rows in sample.forecasts.rows_by_fold], names.values())
    return pl.DataFrame(dict(zip(names, columns, strict=True)))


def score_classifier(
    sample: OutOfSample, found: Probabilities, costs: TradeCosts, by_period: Floats, role: str
) -> ClassifierScores | None:
    """None if the window has no probabilities, or its labels are all of one class."""
    inside = found.scored & sample.has_role(role)
    if any(np.all(label[inside]) or not np.any(label[inside]) for label in found.labels.values()):
        return None
    period = sample.forecasts.period[inside]

    def of_side(side: str) -> list[pl.DataFrame]:
        label = found.labels[side][inside]
        scores = {model: step_of(values[inside]) for (own, model), values in found.of.items() if own == side}
        areas = {model: stats.auc(label, values, period) for model, values in scores.items()}
        rows = [
            (
                model,
                area.value,
                area.variance**0.5,
                area.clustered_variance**0.5,
                np.nan if model == "full" else areas["full"].versus(area).z,
            )
            for model, area in areas.items()
        ]
        tables = [
            pl.DataFrame(rows, ["model", "auc", "error", "clustered_error", "z"], orient="row"),
            _decisions(sample, found, costs, side, role),
            _calibration(label, scores["full"]),
            pl.concat(_roc(label, scores[model]).with_columns(model=pl.lit(model)) for model in ("full", "cost_only")),
        ]
        return [table.with_columns(side=pl.lit(side)) for table in tables]

    auc, *others = (pl.concat(tables) for tables in zip(*in_threads(of_side, SIDES), strict=True))
    return ClassifierScores(auc, advantage(sample, by_period, (sample.periods["role"] == role).to_numpy()).t, *others)


def _tally(label: Flags, steps: Ints) -> Floats:
    """Misses and hits at each step of probability."""
    return np.bincount(2 * steps + label, minlength=2 * STEPS).reshape(STEPS, 2).T.astype(float)


def _decisions(sample: OutOfSample, found: Probabilities, costs: TradeCosts, side: str, role: str) -> pl.DataFrame:
    """F1 and its companions, at thresholds that each fold took from the folds before it."""
    earlier, payoffs = np.zeros((2, STEPS)), np.zeros(2)
    said_yes, thresholds, everything = np.zeros((4, 2)), [], np.zeros(2)
    for cut, rows in zip(sample.data.folds, sample.forecasts.rows_by_fold, strict=True):
        scored = found.scored[rows]
        label = found.labels[side][rows][scored]
        now = _tally(label, step_of(found.of[side, "full"][rows][scored]))
        if cut.role == role and earlier.sum(axis=1).all():
            false, true = earlier[:, ::-1].cumsum(axis=1)[:, ::-1]
            loss, win = payoffs / earlier.sum(axis=1)
            steps = [
                STEPS - 1 - int((2 * true / (true + false + true[0]))[::-1].argmax()),
                int(STEPS * loss / (win + loss)) + 1,
                0,
                STEPS,
            ]
            said_yes += [now[:, step:].sum(axis=1) for step in steps]
            everything += now.sum(axis=1)
            thresholds.append(steps)
        earlier += now
        net = (SIDES[side] * sample.traded_residual[rows] - costs.one_way[rows])[scored]
        payoffs += np.bincount(label, np.abs(net), 2)
    (false, true), (misses, hits) = said_yes.T, everything
    return pl.DataFrame(
        {
            "rule": ["best F1", "break-even", "always yes", "always no"],
            "threshold": np.mean(thresholds, axis=0) / STEPS if thresholds else np.full(4, np.nan),
            "yes": ratio(false + true, misses + hits),
            "precision": ratio(true, true + false),
            "recall": ratio(true, hits),
            "f1": ratio(2 * true, true + false + hits),
            "accuracy": ratio(true + misses - false, misses + hits),
        }
    )


def _calibration(label: Flags, steps: Ints) -> pl.DataFrame:
    tally = _tally(label, steps)
    counts = tally.sum(axis=0)
    rows, said, hits = (
        np.bincount(deciles_of(counts), each, 10) for each in (counts, counts * np.arange(STEPS) / STEPS, tally[1])
    )
    return pl.DataFrame({"rows": rows, "predicted": ratio(said, rows), "observed": ratio(hits, rows)}).filter(
        pl.col("rows") > 0
    )


def _roc(label: Flags, steps: Ints) -> pl.DataFrame:
    false, true = (np.append(0, counts[::-1].cumsum()) / counts.sum() for counts in _tally(label, steps))
    grid = np.linspace(0, 1, 51)
    return pl.DataFrame({"false_positive": grid, "true_positive": np.interp(grid, false, true)})
