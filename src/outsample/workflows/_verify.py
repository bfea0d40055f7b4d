"""`outsample verify`: rebuild a run from its files, and compare every number."""

from collections.abc import Iterator
from dataclasses import dataclass, is_dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from outsample._core.errors import InputError, listing
from outsample._core.folders import scratch_home
from outsample._core.progress import Progress, silent
from outsample._core.version import METHOD
from outsample.market import MarketData
from outsample.record import Difference, Trial, find_stored, store
from outsample.report import verification_page
from outsample.workflows._backtest import BacktestRecord
from outsample.workflows._opening import identify, read_market
from outsample.workflows._pipeline import SECTIONS, RunRecord, fit_and_score, gather_inputs
from outsample.workflows._result import FromSummary, Result, summary_of
from outsample.workflows._strategy import StrategyRunner
from outsample.workflows._study import PathLike, Study

_TOLERANCE = 1e-7
# Rounding decides the first, and the second is as ill-conditioned as it is large.
_NOT_COMPARED = ("kkt", "condition")


@dataclass(frozen=True, repr=False)
class VerifyResult(Result):
    """The result of `verify`.

    It also has everything that `Result` has.

    Attributes
    ----------
    verified : bool
        Always true, since `verify` raises an error otherwise.
    largest_difference : float
        Between a stored and a rebuilt number, relative to that number or to 1, whichever is larger.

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
    >>> outsample.verify(study, outsample.run(study).tag).largest_difference < 1e-7
    True
    """

    verified = FromSummary[bool]()
    largest_difference = FromSummary[float]()
    _KEY_FIGURES = ("verified", "largest_difference")


def verify(study: Study | PathLike, tag: str, *, progress: Progress = silent) -> VerifyResult:
    """Rebuild a trial from its files, without the cache, and compare every stored number.

    Parameters
    ----------
    study : Study or path
        The study as it was for that trial.
    tag : str
        The trial's tag, or its first characters.
    progress : callable, optional
        Is called with the name of a stage, the steps that are done, and the steps in all.

    Returns
    -------
    VerifyResult
        Only if the trial is reproduced.

    Raises
    ------
    InputError
        If it is not. The message names the file, setting or table that has changed.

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
    >>> outsample.verify(study, outsample.run(study).tag).verified
    True
    """
    study = Study.of(study)
    _, _, market = identify(study)
    trial = market.trial(tag)
    rebuild = _rebuild_backtest if trial.identity.command == "backtest" else _rebuild_run
    record, kind = rebuild(study, trial, progress)
    stored = find_stored(trial.tag, kind)
    if stored.method != METHOD:
        raise InputError(
            f"{trial.tag} was made by an earlier method, in outsample {stored.build}. Its files and settings are as "
            "they were, but this version is meant to give other numbers; the changelog says which. Verify it with that "
            "version, or run the study again, which keeps both sets of numbers."
        )
    _refuse_changes(trial.tag, trial.identity.differences(record.identity), {})
    store(trial.tag, kind, record)
    old = dict(_tables(stored.content))
    new = dict(_tables(record))
    gaps = {name: _largest_gap(old[name], new[name]) for name in sorted(old.keys() & new.keys()) if "audit" not in name}
    moved = [f"{name} (by {gap:.2g})" for name, gap in gaps.items() if gap > _TOLERANCE]
    if moved:
        raise InputError(
            f"The data and settings of {trial.tag} are unchanged, but these numbers are not: {listing(moved, 20)}. "
            f"They were stored by outsample {stored.build}, and this is {record.build}. Both sets are kept in "
            f"{stored.folder.parent}."
        )
    largest = max(gaps.values())
    page = verification_page(trial.tag, tables=len(gaps), largest_difference=largest, stored_by=stored.build)
    return VerifyResult(summary_of(page, trial.tag, market.count, verified=True, largest_difference=largest), page)


def _prices(study: Study, trial: Trial) -> MarketData:
    with scratch_home():  # Nothing cached may stand in for a file.
        return read_market(study, (trial.developed[1] + 1,) * 2)


def _rebuild_run(study: Study, trial: Trial, progress: Progress) -> tuple[RunRecord, str]:
    _refuse_changes(
        trial.tag, trial.identity.differences(replace(trial.identity, settings=study.trial_settings(*SECTIONS))), {}
    )
    market_data = _prices(study, trial)
    with scratch_home():
        inputs = gather_inputs(study, market_data, progress)
    _refuse_changes(trial.tag, trial.identity.but_for_code().differences(inputs.identity), inputs.built.sources)
    return fit_and_score(study, inputs, progress), "run"


def _rebuild_backtest(study: Study, trial: Trial, progress: Progress) -> tuple[BacktestRecord, str]:
    market_data = _prices(study, trial)
    run = None
    if study.strategy and study.strategy.kind == "model":
        with scratch_home():
            run = fit_and_score(study, gather_inputs(study, market_data, progress), progress)
    record = BacktestRecord.of(StrategyRunner(study, market_data).prepare(study, run), trial.developed, progress)
    _refuse_changes(
        trial.tag,
        trial.identity.but_for_code().differences(record.identity.but_for_code()),
        {reading.role: reading.name for reading in market_data.readings},
    )
    return record, record.kind


def _tables(part: Any, name: str = "") -> Iterator[tuple[str, pl.DataFrame]]:
    """Every table of a record, by its dotted place, whether that is stored values or dataclasses."""
    if isinstance(part, pl.DataFrame):
        yield name, part
    elif isinstance(part, dict) or is_dataclass(part):
        for key, value in (part if isinstance(part, dict) else vars(part)).items():
            yield from _tables(value, f"{name}.{key}".lstrip("."))


def _refuse_changes(tag: str, changes: list[Difference], sources: dict[str, str]) -> None:
    if changes:
        named = [f"{change} ({sources[change.name]})" if change.name in sources else str(change) for change in changes]
        raise InputError(
            f"{tag} cannot be rebuilt, because this has changed: {listing(named, 20)}. Restore it to verify the run."
        )


def _largest_gap(stored: pl.DataFrame, rebuilt: pl.DataFrame) -> float:
    """Over the columns that both have, relative to 1 or the value, whichever is larger."""
    if stored.height != rebuilt.height:
        return np.inf
    gaps = [0.0]
    for name in set(stored.columns) & set(rebuilt.columns) - set(_NOT_COMPARED):
        if not stored[name].dtype.is_float():
            gaps.append(0.0 if stored[name].equals(rebuilt[name]) else np.inf)
            continue
        old = stored[name].to_numpy()
        new = rebuilt[name].to_numpy()
        gap = np.where(np.isnan(old) != np.isnan(new), np.inf, np.abs(old - new) / np.maximum(1, np.abs(old)))
        gaps.append(float(np.nanmax(gap, initial=0.0)))
    return max(gaps)
