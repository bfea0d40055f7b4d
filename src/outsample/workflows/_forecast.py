"""`outsample forecast`: scores, sizes and trades at the latest close."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from outsample._core.dates import month_label
from outsample._core.errors import InputError
from outsample._core.folders import scratch_home
from outsample._core.progress import Progress, silent
from outsample.evaluation import Decisions
from outsample.io import read_holdings
from outsample.market import read_market_data
from outsample.record import Event, open_ledger
from outsample.report import forecast_page, publish_file
from outsample.workflows._folder import ResultFolder, result_folder
from outsample.workflows._opening import returns_source
from outsample.workflows._pipeline import forecast_out_of_sample, gather_inputs, size_books
from outsample.workflows._result import FromSummary, Result, delivered, summary_of
from outsample.workflows._study import PathLike, Study, resolved_files
from outsample.workflows._trial import run_trial
from outsample.workflows._unused import unused_settings


@dataclass(frozen=True, repr=False)
class ForecastResult(Result):
    """The result of `forecast`.

    It also has everything that `Result` has.

    Attributes
    ----------
    table : DataFrame
        One row for each name: its scores, its weights, and the trade from the present holding. A holding that has
        no forecast has null scores, and is sold.
    positions : int
        How many names the book holds.
    gross, net : float
        The book's exposure, as a share of capital.

    Examples
    --------
    >>> import outsample
    >>> market = outsample.synthetic.simulate_market(names=30, years=9)
    >>> study = outsample.Study(
    ...     returns=market.returns,
    ...     factors=market.factors,
    ...     characteristics=market.signals,
    ...     model={"pairs": 1, "sign_flips": 1},
    ... )
    >>> result = outsample.forecast(study)
    >>> result.gross >= abs(result.net)
    True
    """

    table: pl.DataFrame = field(kw_only=True)

    positions = FromSummary[int]()
    gross = FromSummary[float]()
    net = FromSummary[float]()
    _KEY_FIGURES = ("positions", "gross", "net")


def forecast(
    study: Study | PathLike, out: PathLike | None = None, *, holdings: Any = None, progress: Progress = silent
) -> ForecastResult:
    """Forecast from the last close in the data, with the model frozen before the holdout.

    No outcome is shown, and the call is logged in the ledger.

    Parameters
    ----------
    study : Study or path
        The study, or its file.
    out : path, optional
        The folder for the report and tables; by default `runs/TAG/forecast` beside the study file. For a study made
        in memory, that default is written only when the result's `folder` is read. It can also be one .csv or
        .parquet file.
    holdings : path or frame, optional
        What is held now: `asset`, and `weight` or `value` in dollars. Left out, nothing is held.
    progress : callable, optional
        Is called with the name of a stage, the steps that are done, and the steps in all.

    Returns
    -------
    ForecastResult
        The scores, sizes and trades.

    Examples
    --------
    >>> import outsample
    >>> market = outsample.synthetic.simulate_market(names=30, years=9)
    >>> study = outsample.Study(
    ...     returns=market.returns,
    ...     factors=market.factors,
    ...     characteristics=market.signals,
    ...     model={"pairs": 1, "sign_flips": 1},
    ... )
    >>> "trade" in outsample.forecast(study).table.columns
    True
    """
    study = Study.of(study)
    trial = run_trial(study, force=False, golden=False, progress=progress)
    tag = trial.record.identity.tag
    frozen_at = trial.loaded.months[1]
    with scratch_home():  # Nothing of the sealed months may stay in the cache.
        market_data = read_market_data(returns_source(study), study.factors, None, live=True)
        inputs = gather_inputs(study, market_data, progress)
    panel = inputs.built.panel
    latest = market_data.history.last_period
    schedule = market_data.schedule
    held = None if holdings is None else read_holdings(holdings, panel.assets, study.book.capital)
    if not panel.complete[panel.period == latest].any():
        raise InputError(
            f"No name has every characteristic at the latest close, {schedule.label(latest)}. Extend the "
            "characteristics and the membership to that date, or end the returns earlier."
        )
    sample, _ = forecast_out_of_sample(study, inputs, progress, holdout_from=frozen_at + 1)
    decisions = size_books(study, sample)
    table = _with_trades(_latest(decisions), held, study.book.capital)
    month = int(schedule.month(latest))
    with open_ledger(write=True) as ledger:
        ledger.add_event(trial.loaded.sample, Event("forecast", tag, (month, month)))

    emptied = decisions.sizes.emptied[-1]
    weights = table["weight"].to_numpy()
    page = forecast_page(
        table,
        tag=tag,
        close=schedule.label(latest),
        trained_to=month_label(frozen_at),
        capital=study.book.capital,
        emptied=emptied,
        verdict=trial.verdict(study.model),
        warnings=[*trial.record.trading.warnings, *unused_settings(study, "run", market_data)],
    )
    summary = summary_of(
        page,
        tag,
        trial.market.count,
        date=table["date"][0],
        trained_to=month_label(frozen_at),
        names=table["forecast"].count(),
        positions=int(np.count_nonzero(weights)),
        gross=np.abs(weights).sum(),
        net=weights.sum(),
        emptied=emptied,
    )
    target = result_folder(out, tag, "forecast", study.folder)
    input_files = study.input_files() | resolved_files(holdings)
    if target.suffix.lower() in (".csv", ".parquet"):
        publish_file(target, table, input_files)
        return delivered(ForecastResult(summary, page, table=table), study, out)
    folder = ResultFolder.of(target, page, summary, {"forecast.csv": table, "forecast.parquet": table}, input_files)
    return delivered(ForecastResult(summary, page, folder, table=table), study, out)


def _latest(decisions: Decisions) -> pl.DataFrame:
    sample = decisions.sample
    rows = np.arange(*sample.forecasts.edges[-2:])
    parts = [
        sample.panel.keys(sample.rows[rows]),
        pl.DataFrame({"forecast": sample.forecasts.value[rows]}),
        decisions.columns(rows),
        decisions.hurdles(rows),
    ]
    # The GARCH scale would give away how large the latest sealed outcomes were.
    return pl.DataFrame([column for part in parts for column in part]).drop("scale", "explosive")


def _with_trades(table: pl.DataFrame, held: pl.DataFrame | None, capital: float) -> pl.DataFrame:
    if held is None:
        table = table.with_columns(holding=0.0)
    else:
        table = table.join(held, "asset", "full", coalesce=True).with_columns(
            pl.col("weight", "holding").fill_null(0.0), date=table["date"][0]
        )
    trade = pl.col("weight") - pl.col("holding")
    return table.with_columns(trade=trade, trade_dollars=trade * capital).sort(
        "forecast", "asset", descending=[True, False], nulls_last=True
    )
