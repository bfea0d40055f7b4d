"""`outsample demo`: every stage on a market whose truth is known."""

from pathlib import Path

from outsample._core.errors import InputError
from outsample._core.folders import scratch_home
from outsample._core.progress import Progress, silent
from outsample.record import stored_folder
from outsample.report import Content, demo_strategy_section, publish, refuse_to_replace, truth_section
from outsample.synthetic import firms_table, french_text, simulate_market, wrds_tables
from outsample.workflows import experiment
from outsample.workflows._backtest import unwritten_backtest
from outsample.workflows._folder import Files, result_folder
from outsample.workflows._result import Result, delivered
from outsample.workflows._run import RunResult, facts_of, report_run
from outsample.workflows._study import PathLike, Study
from outsample.workflows._trial import run_trial

_MEMO = "experiment/memo.md"
_STUDY = """\
# A simulated market, written by `outsample demo` as WRDS and Ken French would export it.
version = 1

[returns]
path = "simulated/crsp_monthly.csv"
delistings = "simulated/crsp_delistings.csv"

[factors]
path = "simulated/factors.csv"

[[characteristics]]
path = "simulated/signals.csv"

[[characteristics]]
path = "simulated/compustat.csv"
identifiers = "simulated/ccm_links.csv"
use = ["book_to_market", "profitability"]

[[characteristics]]
builtin = ["momentum_12_1", "reversal_1", "size"]

[revenue]
path = "simulated/firms.csv"
"""

_MOMENTUM = """\
# Momentum on the same market, where it has no skill, sized by its own history.
[returns]
path = "simulated/crsp_monthly.csv"
delistings = "simulated/crsp_delistings.csv"

[factors]
path = "simulated/factors.csv"

[strategy]
kind = "momentum"
same_close = true
kelly = { months = 24 }
"""


def demo(out: PathLike | None = None, *, skill: bool = True, seed: int = 0, progress: Progress = silent) -> RunResult:
    """Run every stage on a simulated market whose truth is known.

    It uses a ledger of its own. Its folder also gets the market's files and studies, to try the other commands on.

    Parameters
    ----------
    out : path, optional
        The folder for the report and tables. Without it, `runs/TAG/demo` is written only when the result's `folder`
        is read.
    skill : bool, default True
        Whether some signals truly predict.
    seed : int, default 0
        Another seed gives another market.
    progress : callable, optional
        Is called with the name of a stage, the steps that are done, and the steps in all.

    Returns
    -------
    RunResult
        With `truth` in its summary.

    Examples
    --------
    It simulates 700 names over 30 years, which takes a while.

    >>> import outsample
    >>> outsample.demo("demo").verdict  # doctest: +SKIP
    'skill'
    """
    if seed < 0:
        raise InputError(f"The seed is {seed}. Give a number that is not negative.")
    if out is not None:
        _refuse_other_studies(Path(out))
    progress("Simulating a market", 0, 1)
    market = simulate_market(names=700, years=30, ic=0.03 if skill else 0.0, seed=seed)
    files: dict[str, Content] = {f"simulated/{name}.csv": table for name, table in wrds_tables(market, seed).items()}
    files |= {
        "simulated/factors.csv": french_text(market),
        "simulated/firms.csv": firms_table(market),
        "study.toml": _STUDY,
        "momentum.toml": _MOMENTUM,
    }
    with scratch_home() as home:
        folder = home / "demo"
        publish(folder, files, kept=files)
        progress("Simulating a market", 1, 1)
        study = Study.load(folder)
        facts = facts_of(study, run_trial(study, force=False, golden=False, progress=progress))
        tested, studied = _strategy_stages(folder, progress)
        # The scratch folder is gone by the time that the result's own may be wanted.
        inputs = {name: (folder / name).read_bytes() for name in [*files, _MEMO]}
        result = report_run(
            study,
            facts,
            stored_folder(facts.tag, "run"),
            result_folder(out, facts.tag, "demo"),
            progress,
            first_sections=[
                truth_section(market.truth, market.ic, facts.found),
                demo_strategy_section(tested.page, studied.page),
            ],
            more_summary={"truth": {"ic": market.ic, "coefficients": market.truth}},
            lasting_files=lambda: {**inputs, **_files_of(tested, "backtest"), **_files_of(studied, "experiment")},
        )
        return delivered(result, None, out)


def _refuse_other_studies(folder: Path) -> None:
    """The likeliest clash is refused before the work. Any other is when the files are written."""
    for name, text in {"study.toml": _STUDY, "momentum.toml": _MOMENTUM}.items():
        file = folder / name
        if file.is_file() and file.read_bytes().splitlines() != text.encode().splitlines():
            refuse_to_replace(file)


def _strategy_stages(folder: Path, progress: Progress) -> tuple[Result, Result]:
    """Backtest momentum, and run the built-in experiment on it."""
    study_file = folder / "momentum.toml"
    tested = unwritten_backtest(Study.load(study_file), None, golden=True, force=False, progress=progress)
    experiment.new(study_file, folder / _MEMO)
    experiment.pin(folder / _MEMO)
    return tested, experiment.unwritten_experiment(folder / _MEMO, None, progress)


def _files_of(result: Result, subfolder: str) -> Files:
    assert result._folder is not None
    return {f"{subfolder}/{name}": content for name, content in result._folder.files().items()}
