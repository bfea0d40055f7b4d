"""`outsample signal`: one characteristic in depth, under the study's dating, holdout and ledger."""

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from outsample._core.arrays import Floats, demeaned, or_zero, run_edges
from outsample._core.errors import InputError, listing, suggest
from outsample._core.progress import Progress, silent
from outsample.evaluation import HORIZONS, TearSheet, build_tear_sheet, whole_horizons
from outsample.features import Panel
from outsample.report import signal_page
from outsample.workflows._folder import ResultFolder, folder_name, result_folder
from outsample.workflows._opening import open_market
from outsample.workflows._pipeline import gather_inputs
from outsample.workflows._result import FromSummary, Result, VerdictName, delivered, summary_of, verdict_summary
from outsample.workflows._run import facts_of, methods_of
from outsample.workflows._study import PathLike, Study
from outsample.workflows._trial import counted_run

_PERIODS = (1, 3, 6, 12)
_SUMMARY_KEY_OF_FIGURE = {
    "ic": "decay",
    "book": "return_by_month",
    "decile": "deciles",
    "ic_by_year": "ic_by_year",
    "coverage_by_year": "coverage_by_year",
}
_SHAPES_OF_A_BOOK = ("weighting", "long_only", "hold_months", "buffer")


@dataclass(frozen=True, repr=False)
class SignalResult(Result):
    """The result of `signal`.

    It also has everything that `Result` has.

    Attributes
    ----------
    verdict : {"skill", "in doubt", "no skill"}
        The outcome of the skill test before the holdout, at a bar that allows for the ledger's trials.
    skill_detected : bool
        Whether the verdict is "skill".
    doubts : list of str
        What may explain a result that passed the test, by name.
    bar : float or None
        The t that was needed. It is None if the sample is too short to test.
    p_value : float or None
        The chance that the best of everything tried does as well without skill.
    alpha : float or None
        What the signal's hedged book earned in a period beyond the factors, before costs.
    alpha_t : float or None
        The t of that alpha. It is negative if the signal predicts lower returns.
    ic : float or None
        The mean correlation of the signal and residual returns.
    table : DataFrame
        Each `figure` at each `step`: its `value`, and the range from `low` to `high` that no skill gives.
    raw : TearSheet
        The usual tear sheet, on raw returns.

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
    >>> result = outsample.signal(study, "noise_fast")
    >>> abs(result.alpha_t) < result.bar
    True
    """

    table: pl.DataFrame = field(kw_only=True)
    raw: TearSheet = field(kw_only=True)

    verdict = FromSummary[VerdictName]()
    skill_detected = FromSummary[bool]()
    doubts = FromSummary[list[str]]()
    bar = FromSummary[float | None]()
    p_value = FromSummary[float | None]()
    alpha = FromSummary[float | None]()
    alpha_t = FromSummary[float | None]()
    ic = FromSummary[float | None]()
    _KEY_FIGURES = ("verdict", "alpha_t", "bar", "ic")


def signal(
    study: Study | PathLike, name: str, out: PathLike | None = None, *, progress: Progress = silent
) -> SignalResult:
    """Examine one characteristic alone: its alpha, decay, deciles, turnover and worth to the model.

    The study is run first if it has not been, which counts as its trial. Each of its signals is then free to see.

    Parameters
    ----------
    study : Study or path
        The study, or its file.
    name : str
        One of the study's characteristics.
    out : path, optional
        The folder for the report and tables; by default `runs/TAG/signal-NAME` beside the study file. For a study
        made in memory, that default is written only when the result's `folder` is read.
    progress : callable, optional
        Is called with the name of a stage, the steps that are done, and the steps in all.

    Returns
    -------
    SignalResult
        The test is two-sided, at a bar that allows for every signal that has been shown on this market.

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
    >>> outsample.signal(study, "noise_fast").verdict
    'no skill'
    """
    study = Study.of(study)
    loaded = open_market(study, progress=progress)
    inputs = gather_inputs(study, loaded.market_data, progress)
    panel = inputs.built.panel
    if name not in panel.columns:
        raise InputError(
            f"The study has no characteristic '{name}'. {suggest(name, panel.columns)} To add one, name it under "
            "[[characteristics]] or define it in [derived]."
        )
    run = facts_of(study, counted_run(study, loaded, inputs, progress))
    raw = _on_raw_returns(panel, name, run.signals.signals.books["date"])
    page = signal_page(run, name, raw=raw, lopsided_periods=_lopsided(panel, name), methods=methods_of(study, run))
    page = replace(page, cautions=[*page.cautions, *_on_the_books_shape(study)])
    table = run.signals.figures.filter(signal=name).drop("signal")
    by_step = table.select("figure", "step", "value", "low", "high", "t").partition_by(
        "figure", as_dict=True, include_key=False
    )
    figures = {
        key: by_step[figure,].to_dicts() for figure, key in _SUMMARY_KEY_OF_FIGURE.items() if (figure,) in by_step
    }
    row = run.signals.table.row(by_predicate=pl.col("signal") == name, named=True)
    verdict = verdict_summary(run.signals.verdicts[name], run.signals.evidence(name))
    del verdict["trials"]
    summary = summary_of(
        page,
        run.tag,
        run.verdict.trials,
        **(row | verdict),
        first=run.signals.signals.first,
        last=run.signals.signals.last,
        **figures,
        raw={key: getattr(raw, key).to_dicts() for key in ("periods", "quantiles", "groups")},
    )
    folder = result_folder(out, run.tag, folder_name("signal", name), study.folder)
    files = ResultFolder.of(folder, page, summary, {"signal.csv": table, "raw.csv": raw.dates}, study.input_files())
    return delivered(SignalResult(summary, page, files, table=table, raw=raw), study, out)


def _on_the_books_shape(study: Study) -> list[str]:
    """A warning, if the study shapes the model's books, since a signal's own book is always the plain one."""
    shapes = [key for key in study.trial_settings("book") if key.removeprefix("book.") in _SHAPES_OF_A_BOOK]
    if not shapes:
        return []
    return [
        f"These figures are without {listing(shapes)}: a signal's own book is formed anew at every formation, long and "
        "short, at equal stakes. To apply that, give `run` this one characteristic."
    ]


def _lopsided(panel: Panel, name: str) -> int:
    """In how many periods one name makes over half of a side of the signal's book."""
    size = or_zero(np.abs(demeaned(panel.columns[name][:], panel.formations.formation)))
    side = np.add.reduceat(size, panel.edges[:-1]) / 2
    largest = np.maximum.reduceat(size, panel.edges[:-1])
    has_many_names = np.diff(panel.edges) >= 20
    return int(((largest > side / 2) & has_many_names).sum())


def _on_raw_returns(panel: Panel, name: str, quoted: pl.Series) -> TearSheet:
    """From close to close. `quoted` are the dates of the periods whose outcomes may be quoted."""
    earned_in = panel.schedule.period_of(quoted.to_physical().to_numpy())
    formations = panel.formations.periods.searchsorted(earned_in - 1)
    # By formation and horizon: whether every period up to it may be quoted.
    whole = np.zeros((len(panel.edges) - 1, HORIZONS), bool)
    whole[formations] = whole_horizons(earned_in, HORIZONS)
    values = panel.columns[name][:]
    formation = panel.formations.formation
    rows = np.flatnonzero(whole[formation, 0] & ~np.isnan(values))
    if not len(rows):
        raise InputError(f"'{name}' has no value in any period that may be quoted. Check its dates, and first_test.")
    edges = run_edges(formation[rows])
    horizons = np.array(_PERIODS) - 1

    def forward(dates: slice) -> list[Floats]:
        formed = rows[edges[dates.start] : edges[dates.stop]]
        later = panel.formations.history.onward(panel.returns, panel.formations.cell[formed], HORIZONS)
        growth = np.cumprod(1 + or_zero(later), axis=1)  # A name that leaves keeps what it had earned.
        return list(np.where(whole[formation[formed]] & ~np.isnan(later[:, :1]), growth - 1, np.nan).T[horizons])

    sectors = (panel.sectors.names, panel.sectors.code[rows]) if panel.sectors else None
    dates = panel.schedule.date(panel.period[rows[edges[:-1]]])
    overlap = {length: length - 1 for length in _PERIODS}
    return build_tear_sheet(
        date=dates,
        edges=edges,
        asset=panel.asset[rows],
        signal=values[rows].astype(float),
        forward=forward,
        overlap=overlap,
        quantiles=10,
        groups=sectors,
    )
