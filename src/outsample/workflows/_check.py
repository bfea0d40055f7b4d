"""`outsample check`: how each file was understood, and the panel that they make."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from functools import cache, cached_property, partial
from pathlib import Path

import numpy as np
import polars as pl

from outsample._core.arrays import Floats
from outsample._core.config import config_context
from outsample._core.dates import month_label
from outsample._core.progress import Progress, silent
from outsample._core.threads import side_by_side
from outsample.features import Audit, Panel
from outsample.io import Column
from outsample.record import HoldoutState, open_ledger
from outsample.report import check_page, check_table_name, publish_file
from outsample.risk import Residuals, estimate_loadings, residualize
from outsample.workflows._folder import ResultFolder
from outsample.workflows._opening import LoadedMarket, open_market, panel_of, universe_of
from outsample.workflows._pipeline import with_stacked_rows
from outsample.workflows._result import FromSummary, Result, delivered, summary_of
from outsample.workflows._study import PathLike, Study
from outsample.workflows._unused import unused_settings


@dataclass(frozen=True, repr=False)
class CheckResult(Result):
    """The result of `check`.

    It also has everything that `Result` has.

    Attributes
    ----------
    rows : int
        How many rows have every characteristic.
    columns : list of str
        The characteristics.
    audit : Audit
        What was assumed and dropped on the way from the files.
    panel : DataFrame
        `date`, `asset`, `outcome`, `residual` and the characteristics of every complete row. Once it is read, the
        ledger counts its months as seen.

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
    >>> outsample.check(study).panel.columns[:4]
    ['date', 'asset', 'outcome', 'residual']
    """

    audit: Audit = field(kw_only=True)
    _export: Callable[[], pl.DataFrame] = field(kw_only=True)

    rows = FromSummary[int]()
    columns = FromSummary[list[str]]()

    @cached_property
    def panel(self) -> pl.DataFrame:
        """`date`, `asset`, `outcome`, `residual` and the characteristics of every complete row.

        The ledger then counts its months as seen.
        """
        return self._export()


def check(
    study: Study | PathLike,
    export: PathLike | None = None,
    *,
    out: PathLike | None = None,
    force: bool = False,
    progress: Progress = silent,
) -> CheckResult:
    """Build the panel without fitting anything, and say how each file was understood.

    It is no trial, and writes only what is asked for.

    Parameters
    ----------
    study : Study or path
        The study, or its file.
    export : path, optional
        A .parquet or .csv file for the panel. The ledger then counts its months as seen.
    out : path, optional
        The folder for the report. Without it, nothing is written.
    force : bool, default False
        Allow development on sealed months, which spends that holdout for good.
    progress : callable, optional
        Is called with the name of a stage, the steps that are done, and the steps in all.

    Returns
    -------
    CheckResult
        What was read and dropped, and the panel.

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
    >>> "value" in outsample.check(study).columns
    True
    """
    study = Study.of(study)
    if export is not None:
        check_table_name(Path(export))
    loaded = open_market(study, force, progress, keep=False)
    built, _ = side_by_side(
        lambda: panel_of(study, universe_of(study, loaded.market_data), progress), loaded.market_data.keep
    )
    panel = built.panel
    audit = built.audit
    holdout = loaded.market_data.holdout
    residuals = cache(lambda: residualize(panel, estimate_loadings(panel, study.model.loading_method)))
    if study.factors:
        audit = with_stacked_rows(audit, panel, residuals())
    events = HoldoutState(loaded.market).develop(loaded.months, holdout, force)
    if any(event.forced for event in events):
        with open_ledger(write=True) as ledger:
            for event in events:
                ledger.add_event(loaded.sample, event)

    formed = panel.period[panel.complete]
    page = check_page(
        audit,
        rows=len(formed),
        formed=(panel.schedule.month(formed[0]), panel.schedule.month(formed[-1])),
        columns=list(panel.columns),
        constant_columns=[name for name, values in panel.columns.items() if _never_varies(values[:])],
        holdout=holdout,
        has_factors=study.factors is not None,
        unit=panel.schedule.unit,
        warnings=unused_settings(study, "check", loaded.market_data),
    )
    summary = summary_of(
        page,
        None,
        loaded.market.count,
        rows=len(formed),
        columns=list(panel.columns),
        sealed=holdout and list(map(month_label, holdout)),
        files=[asdict(reading) for reading in audit.readings],
        **{key: getattr(audit, key).to_dicts() for key in ("funnel", "missing", "coverage", "breaks")},
    )
    folder = None if out is None else ResultFolder.of(Path(out), page, summary, inputs=study.input_files())
    result = CheckResult(
        summary,
        page,
        folder,
        [loaded.advice] if loaded.advice else [],
        audit=audit,
        _export=partial(_table, panel, residuals, loaded),
    )
    if export is not None:
        with config_context(output="polars"):
            publish_file(Path(export), result.panel, study.input_files())
    return delivered(result, study, out)


def _never_varies(values: Floats) -> bool:
    return bool(np.nanmin(values) == np.nanmax(values))


def _table(panel: Panel, residuals: Callable[[], Residuals], loaded: LoadedMarket) -> pl.DataFrame:
    """Whoever holds the outcomes has seen those months, so they can never be a clean holdout."""
    events = HoldoutState(loaded.market).see(loaded.months)
    if events:
        with open_ledger(write=True) as ledger:
            ledger.add_event(loaded.sample, *events)
    rows = np.flatnonzero(panel.complete)
    values: dict[str, Column] = {"outcome": panel.outcome, "residual": residuals().residual, **panel.columns}
    return panel.keys(rows).hstack([pl.Series(name, column[rows], nan_to_null=True) for name, column in values.items()])
