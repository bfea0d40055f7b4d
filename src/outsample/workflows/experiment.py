"""`outsample experiment`: write a memo, pin it, run its cells, and add notes."""

import json
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from outsample._core.errors import InputError, listing
from outsample._core.progress import Progress, silent
from outsample._core.settings import validated
from outsample._core.version import METHOD, build
from outsample.backtesting import Effects, calibrated, verdict
from outsample.record import Difference, Event, Identity, MarketRecord, Memo, open_ledger
from outsample.report import (
    Page,
    as_json,
    experiment_markdown,
    experiment_page,
    new_memo_page,
    noted_memo_page,
    pinned_memo_page,
    plain,
    publish,
)
from outsample.workflows._cells import CellRunner
from outsample.workflows._design import STATEFUL_LEAK, Design, overridden
from outsample.workflows._folder import ResultFolder, result_folder
from outsample.workflows._opening import LoadedMarket, open_market
from outsample.workflows._result import FromSummary, Result, summary_of
from outsample.workflows._study import PathLike, Study

__all__ = ["new", "note", "pin", "run"]

CELL_FORMAT = 1


@dataclass(frozen=True, repr=False)
class MemoResult(Result):
    """The result of `experiment.new`, `experiment.pin` or `experiment.note`.

    It also has everything that `Result` has.

    Attributes
    ----------
    memo_sha256 : str or None
        The hash of the memo's text, once it is pinned.

    Examples
    --------
    >>> from pathlib import Path
    >>> import outsample
    >>> market = outsample.synthetic.simulate_market(names=30, years=9)
    >>> market.returns.write_csv("returns.csv")
    >>> _ = Path("study.toml").write_text(
    ...     'returns = "returns.csv"\\n'
    ...     'strategy = { kind = "momentum", holdings = 5, same_close = true, nulls = 20 }'
    ... )
    >>> _ = outsample.experiment.new("study.toml", "memo.md")
    >>> outsample.experiment.new("study.toml", "other.md").memo_sha256 is None
    True
    """

    @property
    def memo_sha256(self) -> str | None:
        """The hash of the memo's text, once it is pinned."""
        return self.summary.get("memo_sha256")


@dataclass(frozen=True, repr=False)
class ExperimentResult(Result):
    """The result of `experiment.run`.

    It also has everything that `Result` has.

    Attributes
    ----------
    verdict : str
        One of those that the memo registered.
    verdict_fixed_bars : str or None
        What the verdict would be under the memo's bars, before placebos raised them.
    bars : dict of str to float
        For each statistic, the size that an effect had to reach.
    interaction : dict of str to float or None
        For each statistic, the interaction of the grid's settings.
    main_effects : dict of str to dict
        For each statistic, the effect of each setting.
    cells : list of dict
        The settings and figures of each cell.
    memo_sha256 : str
        The hash of the memo's text.

    Examples
    --------
    >>> from pathlib import Path
    >>> import outsample
    >>> market = outsample.synthetic.simulate_market(names=30, years=9)
    >>> market.returns.write_csv("returns.csv")
    >>> _ = Path("study.toml").write_text(
    ...     'returns = "returns.csv"\\n'
    ...     'strategy = { kind = "momentum", holdings = 5, same_close = true, nulls = 20 }'
    ... )
    >>> _ = outsample.experiment.new("study.toml", "memo.md")
    >>> _ = outsample.experiment.pin("memo.md")
    >>> sorted(outsample.experiment.run("memo.md").bars)
    ['correlation', 'split_pbo']
    """

    verdict = FromSummary[str]()
    verdict_fixed_bars = FromSummary[str | None]()
    bars = FromSummary[dict[str, float]]()
    interaction = FromSummary[dict[str, float | None]]()
    main_effects = FromSummary[dict[str, dict[str, float | None]]]()
    cells = FromSummary[list[dict[str, Any]]]()
    memo_sha256 = FromSummary[str]()
    _KEY_FIGURES = ("verdict", "trials")


def new(study: PathLike, memo: PathLike) -> MemoResult:
    """Write the memo of the built-in experiment on the stateful leak, to be edited and then pinned.

    Parameters
    ----------
    study : path
        The study file that the experiment varies.
    memo : path
        The Markdown file to write. It must not exist.

    Returns
    -------
    MemoResult
        It says what to do next.

    Examples
    --------
    >>> from pathlib import Path
    >>> import outsample
    >>> market = outsample.synthetic.simulate_market(names=30, years=9)
    >>> market.returns.write_csv("returns.csv")
    >>> _ = Path("study.toml").write_text(
    ...     'returns = "returns.csv"\\n'
    ...     'strategy = { kind = "momentum", holdings = 5, same_close = true, nulls = 20 }'
    ... )
    >>> _ = outsample.experiment.new("study.toml", "memo.md")
    >>> Path("memo.md").is_file()
    True
    """
    Study.load(study)
    if Path(memo).exists():
        raise InputError(f"{memo} exists already. Name a new file for the memo.")
    relative = Path(os.path.relpath(study, Path(memo).parent)).as_posix()
    Memo(Path(memo), STATEFUL_LEAK.format(study=json.dumps(relative, ensure_ascii=False)), None, "").write()
    return _memo_result(new_memo_page(str(memo)))


def pin(memo: PathLike) -> MemoResult:
    """Fix the memo's text, the study's settings, and all that its cells read, before any is run.

    Parameters
    ----------
    memo : path
        The memo: Markdown with one TOML block.

    Returns
    -------
    MemoResult
        With the hash of the pinned text.

    Examples
    --------
    >>> from pathlib import Path
    >>> import outsample
    >>> market = outsample.synthetic.simulate_market(names=30, years=9)
    >>> market.returns.write_csv("returns.csv")
    >>> _ = Path("study.toml").write_text(
    ...     'returns = "returns.csv"\\n'
    ...     'strategy = { kind = "momentum", holdings = 5, same_close = true, nulls = 20 }'
    ... )
    >>> _ = outsample.experiment.new("study.toml", "memo.md")
    >>> len(outsample.experiment.pin("memo.md").memo_sha256)
    64
    """
    pinned = Memo.read(Path(memo)).pinned()
    design, study = _design_of(pinned)
    for point in design.cells().values():
        overridden(study, design.overrides | point)
    loaded = open_market(study)
    if _pin_of(loaded, pinned) is None:
        cells = {name: identity.digests for name, identity in CellRunner(design, study, loaded).identities().items()}
        details = asdict(_base(study, loaded)) | {"cells": cells, "method": METHOD}
        with open_ledger(write=True) as ledger:
            ledger.add_event(loaded.sample, Event("memo", pinned.sha256, details=details))
    pinned.write()
    return _memo_result(pinned_memo_page(str(memo), pinned.sha256), memo_sha256=pinned.sha256)


def note(memo: PathLike, text: str) -> MemoResult:
    """Append a dated note below a memo's pinned text.

    Parameters
    ----------
    memo : path
        A memo that is pinned.
    text : str
        The note.

    Returns
    -------
    MemoResult
        With the hash of the pinned text, which a note does not change.

    Examples
    --------
    >>> from pathlib import Path
    >>> import outsample
    >>> market = outsample.synthetic.simulate_market(names=30, years=9)
    >>> market.returns.write_csv("returns.csv")
    >>> _ = Path("study.toml").write_text(
    ...     'returns = "returns.csv"\\n'
    ...     'strategy = { kind = "momentum", holdings = 5, same_close = true, nulls = 20 }'
    ... )
    >>> _ = outsample.experiment.new("study.toml", "memo.md")
    >>> _ = outsample.experiment.pin("memo.md")
    >>> _ = outsample.experiment.note("memo.md", "The data end in 2024.")
    >>> "The data end in 2024." in Path("memo.md").read_text("utf-8")
    True
    """
    read = Memo.read(Path(memo))
    if not text.strip():
        raise InputError("The note is empty. Give its text.")
    if read.pinned_as is None:
        raise InputError(f"{memo} is not pinned yet, so edit its text instead.")
    read.with_note(text).write()
    return _memo_result(noted_memo_page(str(memo)), memo_sha256=read.sha256)


def run(memo: PathLike, out: PathLike | None = None, *, progress: Progress = silent) -> ExperimentResult:
    """Run every cell of a pinned memo that is not finished yet, and compute the verdict.

    Each cell counts as a trial in the ledger.

    Parameters
    ----------
    memo : path
        A memo that is pinned in this ledger.
    out : path, optional
        The folder for the report and the cells; by default `runs/HASH/experiment` beside the study file.
    progress : callable, optional
        Is called with the name of a stage, the steps that are done, and the steps in all.

    Returns
    -------
    ExperimentResult
        The verdict, in the memo's own words.

    Examples
    --------
    >>> from pathlib import Path
    >>> import outsample
    >>> market = outsample.synthetic.simulate_market(names=30, years=9)
    >>> market.returns.write_csv("returns.csv")
    >>> _ = Path("study.toml").write_text(
    ...     'returns = "returns.csv"\\n'
    ...     'strategy = { kind = "momentum", holdings = 5, same_close = true, nulls = 20 }'
    ... )
    >>> _ = outsample.experiment.new("study.toml", "memo.md")
    >>> _ = outsample.experiment.pin("memo.md")
    >>> [cell["name"] for cell in outsample.experiment.run("memo.md").cells]
    ['A', 'B', 'C', 'D']
    """
    result = unwritten_experiment(memo, out, progress)
    _ = result.folder  # A memo names a study file, so its results are written at once.
    return result


def unwritten_experiment(memo: PathLike, out: PathLike | None, progress: Progress) -> ExperimentResult:
    """Only the cells are written, each as soon as it is finished."""
    read = Memo.read(Path(memo))
    design, study = _design_of(read)
    loaded = open_market(study, progress=progress)
    pinned = _pin_of(loaded, read)
    if read.pinned_as is None or pinned is None:
        raise InputError(f"{memo} is not pinned in this ledger. Run `outsample experiment pin {memo}` first.")
    base = Identity(*(pinned.details[key] for key in ("command", "settings", "digests")))
    _refuse_changes(memo, base.differences(_base(study, loaded)))
    folder = result_folder(out, read.sha256[:12], "experiment", study.folder)
    runner = CellRunner(design, study, loaded)
    names = list(design.cells())
    done = {name: cell for name in names if (cell := _finished(folder / "cells" / f"{name}.json", read.sha256))}
    done = _still_valid(memo, done, runner.identities(), pinned, loaded.market)
    if design.of_the_model and len(done) < len(names):  # Cells that are compared must be of one method.
        done = {name: cell for name, cell in done.items() if cell.get("method") == METHOD}
    progress("Running cells", len(done), len(names))
    for cell in runner.cells([name for name in names if name not in done]):
        done[cell["name"]] = plain(
            {"version": CELL_FORMAT, "memo_sha256": read.sha256, "build": build(), "method": METHOD} | cell
        )
        publish(folder, {f"cells/{cell['name']}.json": as_json(done[cell["name"]])}, whole=False)
        progress("Running cells", len(done), len(names))
    cells = [done[name] for name in names]

    parts = plain({"memo_sha256": read.sha256, "cells": cells} | _decided(design, cells, runner, progress))
    with open_ledger() as ledger:
        market = ledger.market(loaded.sample)
    page = experiment_page(parts, market.golden("run" if design.of_the_model else "backtest"))
    summary = summary_of(page, read.sha256[:12], market.count, **parts)
    files = {"summary.md": experiment_markdown(page)} | {f"cells/{name}.json": as_json(done[name]) for name in names}
    inputs = study.input_files() | {read.path.resolve()}
    return ExperimentResult(summary, page, ResultFolder.of(folder, page, summary, files, inputs))


def _refuse_changes(memo: PathLike, changes: Sequence[object]) -> None:
    if changes:
        raise InputError(
            f"The study has changed since {memo} was pinned: {listing(changes)}. Restore it, or write a new memo."
        )


def _still_valid(
    memo: PathLike,
    finished: dict[str, dict[str, Any]],
    identities: dict[str, Identity],
    pin: Event,
    market: MarketRecord,
) -> dict[str, dict[str, Any]]:
    """The finished cells that were made from what was pinned. Refuses if the cells would now read anything else."""
    valid = {}
    for name, now in identities.items():
        if "cells" in pin.details:
            then = replace(now, digests=pin.details["cells"][name])
            same_method = pin.details["method"] == METHOD
            _refuse_changes(memo, then.differences(now) if same_method else _changes_beyond_the_method(then, now))
        cell = finished.get(name)
        if cell is None:
            continue
        trial = next((trial for trial in market.trials if trial.tag == cell["tag"]), None)
        unchanged = now != now.but_for_code() or (trial and not _changes_beyond_the_method(trial.identity, now))
        if cell["tag"] == now.tag or (cell.get("method") != METHOD and unchanged):
            valid[name] = cell
        elif "cells" not in pin.details:  # A pin of 0.1.0 covered only the prices, so its cells must tell.
            _refuse_changes(memo, [f"the data that cell {name} read"])
    return valid


def _changes_beyond_the_method(then: Identity, now: Identity) -> list[Difference]:
    """Another method gives a user's code other inputs, and lays the same files out as other bars and fees."""
    differences = then.but_for_code().differences(now.but_for_code())
    return [difference for difference in differences if difference.name not in ("daily returns", "borrow")]


def _decided(design: Design, cells: list[dict[str, Any]], runner: CellRunner, progress: Progress) -> dict[str, Any]:
    """The effects, the bars and the verdict."""
    signs = {key: 1 if way == "positive" else -1 for key, way in design.directions.items()}

    def effects_of(figures: list[dict[str, Any]]) -> dict[str, Effects]:
        return {
            key: Effects.of(np.array([cell[key] for cell in figures], float).reshape(design.shape), signs.get(key, 0))
            for key in design.grid_bars
        }

    def deciding(effects: Effects) -> float:
        return effects.size(effects.interaction if len(design.shape) > 1 else effects.main[0])

    effects = effects_of(cells)
    bars = fixed = {
        key: max(cell["split_pbo_step"] for cell in cells) if bar == "step" else bar
        for key, bar in design.grid_bars.items()
    }
    if design.calibrate and fixed:
        placebos = [effects_of(figures) for figures in runner.placebos(progress)]
        sizes = {key: np.array([deciding(placebo[key]) for placebo in placebos]) for key in fixed}
        bars = calibrated(fixed, sizes, design.false_alarms)
    outcome = verdict(effects, bars)
    leak = None
    # Under a raised bar, an effect of the size that the memo named would have passed unseen. A memo of version 1
    # registered no such verdict.
    if outcome == "neither" and bars != fixed and design.version > 1:
        outcome = "inconclusive"
    if "leak" in design.bars:
        leak = {key: max(cell[key] for cell in cells) for key in ("leak", "leak_without_purge")}
        leak["bar"] = design.bars["leak"]
        powerless = leak["leak"] > 0 and leak["leak_without_purge"] < leak["bar"]
        if leak["leak"] >= leak["bar"]:
            outcome = "leak"
        elif powerless:
            outcome = "inconclusive"
        else:
            outcome = "neither"
    return {
        "leak": leak,
        "first_contrast": {key: np.subtract(*np.array([cell[key] for cell in cells[:2]], float)) for key in fixed},
        "interaction": {key: effect.interaction for key, effect in effects.items()},
        "main_effects": {key: dict(zip(design.grid, effect.main, strict=True)) for key, effect in effects.items()},
        "directions": design.directions,
        "fixed_bars": fixed,
        "bars": bars,
        "calibrated": design.calibrate,
        "verdict": getattr(design.verdicts, outcome),
        "verdict_fixed_bars": getattr(design.verdicts, verdict(effects, fixed)) if fixed else None,
    }


def _design_of(memo: Memo) -> tuple[Design, Study]:
    given = memo.design
    try:
        design = validated(Design, given)
    except InputError as error:
        raise InputError(f"{memo.path}: {error}") from None
    changed_keys = (*design.overrides, *design.grid)
    locked = [
        key for key in changed_keys if key.split(".")[0] in ("returns", "factors", "schedule") or "holdout" in key
    ]
    if locked:
        raise InputError(
            f"{memo.path}: all cells share their prices, factors, schedule and holdout, so '{locked[0]}' "
            "cannot be overridden."
        )
    return design, Study.load(memo.path.parent / design.study)


def _base(study: Study, loaded: LoadedMarket) -> Identity:
    sections = [name for name in type(study).model_fields if name not in ("version", "returns", "factors")]
    return Identity("experiment", study.trial_settings(*sections), loaded.market_data.digests)


def _pin_of(loaded: LoadedMarket, memo: Memo) -> Event | None:
    return next((event for event in loaded.market.of_kind("memo") if event.tag == memo.sha256), None)


def _finished(file: Path, sha256: str) -> dict[str, Any] | None:
    try:
        cell: dict[str, Any] = json.loads(file.read_text("utf-8"))
    except (OSError, ValueError):
        return None
    return cell if (cell.get("version"), cell.get("memo_sha256")) == (CELL_FORMAT, sha256) else None


def _memo_result(page: Page, **more: Any) -> MemoResult:
    return MemoResult(summary_of(page, None, 0, **more), page)
