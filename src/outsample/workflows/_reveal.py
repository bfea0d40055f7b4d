"""`outsample reveal`: read the holdout once, for a trial in the ledger, and afterwards only show that reading."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from outsample._core.dates import Span, month_label, span_label
from outsample._core.digest import digest
from outsample._core.errors import InputError, listing
from outsample._core.folders import scratch_home
from outsample._core.progress import Progress, silent
from outsample._core.version import METHOD
from outsample.record import (
    HoldoutState,
    MarketRecord,
    Reading,
    load,
    open_ledger,
    readings_of,
    store,
    stored_folder,
)
from outsample.report import plain, stored_reading_page
from outsample.workflows._folder import Files, ResultFolder, report_files, result_folder
from outsample.workflows._opening import LoadedMarket, identify, open_market
from outsample.workflows._readers import ModelReader, Reader, StrategyReader
from outsample.workflows._result import Result, changed, delivered, summary_of
from outsample.workflows._study import PathLike, Study

# Where a model's or a strategy's record keeps each table; the last is a strategy's in 0.1.0.
_TABLES = {
    "findings.forecasts": "forecasts.parquet",
    "findings.coefficients": "coefficients.parquet",
    "trading.returns": "returns.parquet",
    "scores.returns": "returns.parquet",
    "returns": "returns.parquet",
}


@dataclass(frozen=True)
class _AsShown:
    """A reading's report, for a version that can no longer draw it."""

    html: str
    summary: dict[str, Any]


def reveal(
    study: Study | PathLike | None = None,
    out: PathLike | None = None,
    *,
    model: bool = False,
    tag: str | None = None,
    force: bool = False,
    progress: Progress = silent,
    announce: Callable[[str], None] = lambda sentence: None,
) -> Result:
    """Score a trial on the holdout, or show the stored reading if that has been done.

    The trial must be in the ledger, from `run` or `backtest`. The read is recorded before anything is loaded. To
    compute anything else on those months, or on more of them, is a second reading.

    Parameters
    ----------
    study : Study or path, optional
        Its strategy is scored, or its frozen model if it has none. It is not needed with `tag`.
    out : path, optional
        The folder for the report and tables; by default `runs/TAG/reveal` beside the study file. For a study made
        in memory, that default is written only when the result's `folder` is read.
    model : bool, default False
        Score the model although the study has a strategy.
    tag : str, optional
        Show the stored reading of this trial, whatever has become of its files.
    force : bool, default False
        Allow a second reading, or one of months that were developed on. Both are marked as spent.
    progress : callable, optional
        Is called with the name of a stage, the steps that are done, and the steps in all.
    announce : callable, optional
        Is first called with a sentence on what so short a holdout can detect.

    Returns
    -------
    RunResult, BacktestResult or Result
        With `holdout` in its summary. A reading that is shown by its `tag`, or that another study or method made,
        is a plain `Result`.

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
    >>> _ = outsample.run(study)
    >>> outsample.reveal(study).summary["holdout"]["spent"]
    False
    """
    if tag is not None:
        if model or force:
            raise InputError("--tag only shows a stored reading, so --model and --force do not apply. Remove them.")
        study = None if study is None else Study.of(study)
        return delivered(_by_tag(study, tag, out), study, out)
    if study is None:
        raise InputError("Name the study whose holdout is to be read, or give --tag to show a stored reading.")
    study = Study.of(study)
    if study.cuts.holdout is False:
        raise InputError("The study has no holdout to reveal. Remove holdout = false from [cuts].")
    loaded = open_market(study, force, progress)
    months = _readable(loaded)
    reader: Reader = (ModelReader if model or _is_about_the_model(study, loaded.market) else StrategyReader)(
        study, loaded, force, progress
    )
    with open_ledger() as ledger:
        market = ledger.market(loaded.sample)
        trial = ledger.find(loaded.sample, reader.tried.trial, reader.tried.tested)

    for reading in reversed(_candidates(market, trial, reader, months)):
        renewed = force and trial and (months[1] > reading.months[1] or reading.method != METHOD)
        if not renewed and _repeats(reader, reading, loaded):
            return delivered(_show_again(study, reader, reading, market, months, out), study, out)
    if trial is None:
        raise _never_tried(market, reader)
    return delivered(_read(study, reader, loaded, months, force=force, announce=announce, out=out), study, out)


def _is_about_the_model(study: Study, market: MarketRecord) -> bool:
    if study.strategy:
        return study.is_the_runs_book
    # `backtest` also takes a study with no [strategy], and trades momentum.
    return study.factors is not None or {trial.identity.command for trial in market.trials} != {"backtest"}


def _readable(loaded: LoadedMarket) -> Span:
    holdout = loaded.market_data.holdout
    last = loaded.market_data.covered[1]
    assert holdout is not None
    if last < holdout[0]:
        raise InputError(
            f"The files end in {month_label(last)}, before the holdout ({span_label(*holdout)}) starts. Add its months."
        )
    return holdout[0], min(holdout[1], last)


def _candidates(market: MarketRecord, trial: str | None, reader: Reader, months: Span) -> list[Reading]:
    """This trial's readings. An earlier method knew a user's code otherwise, so there the rest must do."""
    identity = reader.tried.trial.identity
    return [
        reading
        for reading in readings_of(market)
        if reading.months[0] == months[0]
        and (
            market.first_tag(reading.tag) == trial
            or (
                reading.method != METHOD
                and market.trial(reading.tag).identity.but_for_code() == identity.but_for_code()
            )
        )
    ]


def _repeats(reader: Reader, reading: Reading, loaded: LoadedMarket) -> bool:
    """Whether the study, on the months of a reading, is still what was read. Nothing of this is shown or kept."""
    if loaded.market_data.covered[1] < reading.months[1]:
        return True  # With fewer months than it had, nothing new can be asked of them.
    if reading.inputs is not None and reading.inputs == reader.inputs(reading.months):
        return True
    if reading.method != METHOD:
        return reading.inputs is None or reading.tag != reader.tried.trial.tag
    with scratch_home():
        return reading.earned(reader.score(reading.months).book)


def _never_tried(market: MarketRecord, reader: Reader) -> InputError:
    identity = reader.tried.trial.identity
    alike = [trial for trial in reversed(market.trials) if trial.identity.command == identity.command]
    known = listing(f"{trial.tag} ({trial.identity.command})" for trial in reversed(market.trials))
    exist = f"The trials on this market are {known}." if known else "This market has no trial yet."
    if alike:
        exist += f" It differs from {alike[0].tag} in {listing(alike[0].identity.differences(identity))}."
        if alike[0].identity.but_for_code() == identity.but_for_code():
            exist += " If that code draws random numbers, seed it."
    if read := market.of_kind("reveal"):
        exist += f" The holdout was already revealed for {read[0].tag}, which `reveal --tag {read[0].tag}` shows."
    return InputError(
        f"The holdout is only for a trial in the ledger, and this study has not been tried. {exist} Restore the study, "
        f"or try it first with `outsample {identity.command}`."
    )


def _read(
    study: Study,
    reader: Reader,
    loaded: LoadedMarket,
    months: Span,
    *,
    force: bool,
    announce: Callable[[str], None],
    out: PathLike | None,
) -> Result:
    reader.count()
    tag = reader.tried.trial.tag
    with open_ledger(write=True) as ledger:
        market = ledger.market(loaded.sample)
        events = HoldoutState(market).reveal(months, tag, force)
        announce(reader.power(months))
        for event in events:
            ledger.add_event(loaded.sample, event)
    record, book = reader.score(months)
    kind = "reveal-" + digest({"inputs": reader.inputs(months), "book": book.values})[:12]
    with open_ledger(write=True) as ledger:
        now = ledger.market(loaded.sample)
        if len(now.of_kind("reading")) > len(market.of_kind("reading")):  # Another process got there first.
            for event in HoldoutState(now).reveal(months, tag, force):
                ledger.add_event(loaded.sample, event)
        spent = HoldoutState(ledger.market(loaded.sample)).why_spent(months, tag)
        holdout = plain(reader.summary(record, months, spent))
        ledger.add_event(loaded.sample, Reading.event(tag, months, kind, reader.inputs(months), book, holdout))
        stored = store(tag, kind, record)
    result = reader.report(record, stored, months, spent, result_folder(out, tag, "reveal", study.folder))
    # A reading cannot be made again, so its report is drawn and stored even if nobody has asked for it.
    store(tag, f"page-{kind}", _AsShown(result.page.html(), result.summary))
    return result


def _show_again(
    study: Study, reader: Reader, reading: Reading, market: MarketRecord, months: Span, out: PathLike | None
) -> Result:
    folder = result_folder(out, reading.tag, "reveal", study.folder)
    record = None
    if reading.method == METHOD and reading.tag == reader.tried.trial.tag:
        record = load(reading.tag, reading.kind, reader.shape, reading.build)
    if record is None:
        result = _from_the_store(reading, market, folder, study.input_files())
    else:
        spent = HoldoutState(market).why_spent(reading.months, reading.tag)
        stored = stored_folder(reading.tag, reading.kind, reading.build)
        result = reader.report(record, stored, reading.months, spent, folder)
    notice = f"This is the stored reading of {span_label(*reading.months)}, made on {reading.created[:10]}."
    if months[1] > reading.months[1]:
        notice += f" To extend it to {month_label(months[1])} is a second reading, which needs --force."
    return changed(result, notices=[*result.notices, notice])


def _by_tag(study: Study | None, tag: str, out: PathLike | None) -> Result:
    if study is None:
        with open_ledger() as ledger:
            markets = [market for _, market in ledger.markets()]
    else:
        markets = [identify(study)[2]]
    every = [(reading, market) for market in markets for reading in readings_of(market)]
    matches = [(reading, market) for reading, market in every if reading.tag.startswith(tag.lower())]
    if len({reading.tag for reading, _ in matches}) != 1:
        stored = listing(dict.fromkeys(reading.tag for reading, _ in matches or every), 10) or "none"
        problem = "matches several stored readings" if matches else "has no stored reading"
        raise InputError(f"'{tag}' {problem}. The trials that have one are: {stored}.")
    reading, market = matches[0]  # The first is the one that was a clean test, if any was.
    folder = result_folder(out, reading.tag, "reveal", study.folder if study else Path())
    return _from_the_store(reading, market, folder, study.input_files() if study else set())


def _from_the_store(reading: Reading, market: MarketRecord, folder: Path, inputs: set[Path]) -> Result:
    """With the report as it was first drawn, if this machine has it and the holdout has not been spent since."""
    spent = HoldoutState(market).why_spent(reading.months, reading.tag)
    holdout = plain(reading.holdout) | {"spent": spent is not None}
    every = market.trial(reading.tag).identity.settings.get("schedule.every", "month")
    page = stored_reading_page(reading, holdout, spent, f"{every}-day period" if isinstance(every, int) else every)
    shown = load(reading.tag, f"page-{reading.kind}", _AsShown, reading.build)
    summary = (shown.summary if shown else {}) | summary_of(page, reading.tag, market.count, holdout=holdout)
    as_drawn = shown and reading.method == METHOD and reading.holdout["spent"] == holdout["spent"]
    stored = stored_folder(reading.tag, reading.kind, reading.build)

    def files() -> Files:
        contents = report_files(shown.html if shown and as_drawn else page.html(), summary)
        for place, name in _TABLES.items():
            table = stored / f"{place}.parquet"
            if table.exists():
                contents[name] = table
        return contents

    return Result(summary, page, ResultFolder(folder, files, inputs))
