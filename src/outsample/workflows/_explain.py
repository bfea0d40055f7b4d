"""`outsample explain`: the rows behind a month or an asset."""

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from outsample._core.arrays import Ints
from outsample._core.dates import month_label, parse_month, span_label
from outsample._core.errors import InputError, suggest
from outsample._core.progress import Progress, silent
from outsample.features import Origin, PanelBuild
from outsample.io import positions
from outsample.record import stored_folder
from outsample.report import explanation_page, overview_page
from outsample.schedule import Schedule
from outsample.workflows._folder import ResultFolder, folder_name, result_folder
from outsample.workflows._opening import LoadedMarket, open_market
from outsample.workflows._pipeline import gather_inputs
from outsample.workflows._result import FromSummary, Result, delivered, summary_of
from outsample.workflows._study import PathLike, Study
from outsample.workflows._trial import counted_run, is_stored

_IN_THE_SUMMARY = 100


@dataclass(frozen=True, repr=False)
class ExplainResult(Result):
    """The result of `explain`.

    It also has everything that `Result` has.

    Attributes
    ----------
    profit : float
        What the plain book made on these rows, hedged and before costs, as a share of capital.
    rows : DataFrame
        Each forecast, with its weights and `profit`, the worst first. With no month or asset, each name's total.
    values : DataFrame
        For each of those and each `column`: its `value`, `file`, when it was `known`, and its `share` of the
        forecast.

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
    >>> outsample.explain(study, "best").rows["profit"].is_sorted()
    True
    """

    rows: pl.DataFrame = field(kw_only=True)
    values: pl.DataFrame = field(kw_only=True)

    profit = FromSummary[float]()
    _KEY_FIGURES = ("profit",)


def explain(
    study: Study | PathLike,
    month: str | None = None,
    asset: str | None = None,
    out: PathLike | None = None,
    *,
    progress: Progress = silent,
) -> ExplainResult:
    """List the rows behind the profit of a month or an asset.

    With neither, it lists the extremes of both. The study is run first if it has not been.

    Parameters
    ----------
    study : Study or path
        The study, or its file.
    month : str, optional
        The month in which the profit was earned, as "2020-03", "worst" or "best".
    asset : str, optional
        As the returns call it.
    out : path, optional
        The folder for the report and tables; by default `runs/TAG/explain-MONTH-ASSET` beside the study file. For a
        study made in memory, that default is written only when the result's `folder` is read.
    progress : callable, optional
        Is called with the name of a stage, the steps that are done, and the steps in all.

    Returns
    -------
    ExplainResult
        The forecasts, and the values that they were made from.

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
    >>> outsample.explain(study, "worst").profit < 0
    True
    """
    study = Study.of(study)
    if month is not None and not re.fullmatch(r"worst|best|(18|19|20|21)\d\d-(0[1-9]|1[0-2])(-\d\d)?", month):
        raise InputError(f"'{month}' is not a month. Write it as 2020-03, or give worst or best.")
    loaded = open_market(study, progress=progress)
    inputs = gather_inputs(study, loaded.market_data, progress)
    tag = inputs.identity.tag
    market = loaded.market
    if not (any(trial.tag == tag for trial in market.trials) and is_stored(study, inputs)):
        run = counted_run(study, loaded, inputs, progress)
        tag = run.record.identity.tag
        market = run.market
    periods = _periods(tag, inputs.built.panel.schedule)
    by_month = periods.filter(role="development").group_by("earned", maintain_order=True)
    months = by_month.agg(pl.col("profit").sum()).sort("profit", maintain_order=True)
    forecasts = pl.concat([_stored(tag, "forecasts"), _stored(tag, "profits")], how="horizontal").select(
        "date", "asset", "role", "forecast", "plain_weight", "residual", "profit", kelly_weight="weight"
    )
    forecasts = forecasts.join(periods.lazy().select("date", "earned"), "date")

    if month is None and asset is None:
        by_asset = forecasts.filter(role="development").group_by("asset")
        rows = (
            by_asset.agg(pl.col("profit").sum(), months=pl.col("earned").n_unique()).sort("profit", "asset").collect()
        )
        values = pl.DataFrame()
        page = overview_page(months, rows, tag)
        files = {"names.csv": rows, "months.csv": months}
    else:
        subject = []
        if month is not None:
            month = {"worst": months["earned"][0], "best": months["earned"][-1]}.get(month, month[:7])
            forecasts = forecasts.filter(pl.col("date").is_in(_formations(month, periods, loaded)))
            subject.append(f"in {month}")
        if asset is not None:
            asset = _spelled(asset, inputs.built)
            forecasts = forecasts.filter(asset=asset)
            subject.insert(0, f"on {asset}")
        rows = forecasts.sort("profit", "date", "asset").collect()
        if rows.is_empty():
            raise InputError(
                f"Nothing was forecast {' '.join(subject)}: it was outside the universe or lacked a characteristic. "
                "`outsample check` shows what removes rows."
            )
        coefficients = _stored(tag, "coefficients").collect() if study.model.is_elastic_net else None
        values = _values(rows, inputs.built, coefficients)
        rows = rows.join(_drivers(values), ["date", "asset"], "left", maintain_order="left")
        page = explanation_page(rows, values, subject=" ".join(subject), by_users_model=coefficients is None, tag=tag)
        files = {"rows.csv": rows, "values.csv": values}
    extremes = rows.sort(pl.col("profit").abs(), descending=True, maintain_order=True).head(_IN_THE_SUMMARY)
    summary = summary_of(
        page, tag, market.count, month=month, asset=asset, profit=rows["profit"].sum(), largest=extremes.to_dicts()
    )
    folder = result_folder(out, tag, folder_name("explain", month, asset), study.folder)
    contents = ResultFolder.of(folder, page, summary, files, study.input_files())
    return delivered(ExplainResult(summary, page, contents, rows=rows, values=values), study, out)


def _stored(tag: str, name: str) -> pl.LazyFrame:
    return pl.scan_parquet(stored_folder(tag, "run") / f"findings.{name}.parquet", glob=False)


def _periods(tag: str, schedule: Schedule) -> pl.DataFrame:
    """For each formation `date`: its `role`, the plain book's `profit`, and the month in which that was `earned`."""
    periods = _stored(tag, "periods").select("role", "period", profit="book", earned="month").collect()
    return periods.with_columns(
        date=schedule.date(periods["period"].to_numpy() - 1),
        earned=pl.Series(map(month_label, periods["earned"]), dtype=pl.String),
    )


def _drivers(values: pl.DataFrame) -> pl.DataFrame:
    """The column with the largest share of each forecast."""
    by_forecast = values.filter(pl.col("share") != 0).group_by("date", "asset")
    return by_forecast.agg(driver=pl.col("column").get(pl.col("share").abs().arg_max()))


def _formations(month: str, months: pl.DataFrame, loaded: LoadedMarket) -> list[Any]:
    """The dates of those whose outcomes were earned in a month."""
    holdout = loaded.market_data.holdout
    if holdout and parse_month(month) >= holdout[0]:
        raise InputError(
            f"{month} is not before the holdout ({span_label(*holdout)}), which only `reveal` reads. Name an earlier "
            "month."
        )
    if month not in months["earned"]:
        raise InputError(
            f"Nothing was forecast for {month}. Name a month from {months['earned'][0]} to {months['earned'][-1]}."
        )
    return months.filter(earned=month)["date"].to_list()


def _spelled(asset: str, built: PanelBuild) -> str:
    assets = built.panel.assets
    place = positions([asset], assets)[0]
    if place < 0:
        raise InputError(f"The returns have no asset '{asset}' before the holdout. {suggest(asset, assets)}")
    return assets[place]


def _panel_rows(rows: pl.DataFrame, built: PanelBuild) -> Ints:
    panel = built.panel
    formation = np.searchsorted(
        panel.formations.periods, panel.schedule.period_of(rows["date"].to_physical().to_numpy())
    )
    starts = panel.edges[formation]
    stops = panel.edges[formation + 1]
    assets = positions(rows["asset"].to_list(), panel.assets)[:-1]
    return starts + [
        panel.asset[start:stop].searchsorted(asset) for start, stop, asset in zip(starts, stops, assets, strict=True)
    ]


def _values(rows: pl.DataFrame, built: PanelBuild, coefficients: pl.DataFrame | None) -> pl.DataFrame:
    """Each characteristic of some forecasts, and each input of a derived one, with its origin."""
    panel = built.panel
    panel_rows = _panel_rows(rows, built)
    formations = built.feature_rows
    keys = rows.select("date", "asset")
    # The columns of one file share an origin, so it is looked up once.
    dated: dict[int, pl.DataFrame] = {}

    def part(column: str, input_of: str | None, origin: Origin, values: np.ndarray) -> pl.DataFrame:
        if id(origin) not in dated:
            dated[id(origin)] = keys.with_columns(**origin.at(formations, panel_rows))
        return dated[id(origin)].with_columns(
            column=pl.lit(column),
            input_of=pl.lit(input_of, pl.String),
            value=pl.Series(values, dtype=pl.Float64, nan_to_null=True),
        )

    parts = []
    for name, origin in built.origins.items():
        parts.append(part(name, None, origin, panel.columns[name][panel_rows]))
        for input_name, (by_cell, source) in origin.inputs.items():
            parts.append(part(input_name, name, source, by_cell[formations.cell[panel_rows]]))
    table = pl.concat(parts).select("date", "asset", "column", "input_of", "value", "known", "period_end", "file")
    if coefficients is None:
        return table.with_columns(share=pl.lit(None, pl.Float64))
    # Each forecast is from the last cut that had finished training by its formation.
    ends = coefficients["train_end"].unique().sort()
    table = table.with_columns(train_end=ends.gather(ends.search_sorted(table["date"], "right") - 1))
    standardized = (pl.col("value") - pl.col("mean")) / pl.col("scale")
    # Coefficients are in percent a month, and forecasts in decimals a period.
    share = standardized * pl.col("coefficient") * panel.schedule.months_per_period / 100
    joined = table.join(coefficients, ["train_end", "column"], "left", maintain_order="left")
    return joined.select(*table.columns[:-1], share=pl.when(pl.col("input_of").is_null()).then(share.fill_null(0)))
