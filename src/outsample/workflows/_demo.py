"""`outsample demo`: every stage on a market whose truth is known."""

from pathlib import Path

from outsample._core.errors import InputError
from outsample._core.folders import scratch_home
from outsample._core.progress import Progress, silent
from outsample.record import stored_folder
from outsample.report import Content, Section, publish, refuse_to_replace, truth_section
from outsample.synthetic import firms_table, french_text, simulate_market, wrds_tables
from outsample.workflows import experiment
from outsample.workflows._backtest import backtest
from outsample.workflows._result import result_folder
from outsample.workflows._run import RunResult, facts_of, report_run
from outsample.workflows._study import PathLike, Study
from outsample.workflows._trial import run_trial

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
    """Simulate a market, write its files and study, and run it on a ledger of its own."""
    if seed < 0:
        raise InputError(f"The seed is {seed}. Give a number that is not negative.")
    for name, text in {} if out is None else {"study.toml": _STUDY, "momentum.toml": _MOMENTUM}.items():
        # The likeliest clash is refused before the work. Any other is when the files are written.
        if (file := Path(out or "", name)).is_file() and file.read_bytes().splitlines() != text.encode().splitlines():
            refuse_to_replace(file)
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
        publish(home / "demo", files, kept=files)
        progress("Simulating a market", 1, 1)
        study = Study.load(home / "demo")
        counted = run_trial(study, False, False, progress)
        facts = facts_of(study, counted)
        strategy, more = _strategy_stages(home / "demo", progress)
        return report_run(
            study,
            facts,
            stored_folder(facts.tag, "run"),
            result_folder(out, facts.tag, "demo"),
            progress,
            first_sections=[truth_section(market.truth, market.ic, facts.found), strategy],
            more_summary={"truth": {"ic": market.ic, "coefficients": market.truth}},
            more_files={name: home / "demo" / name for name in [*files, *more]},
        )


def _strategy_stages(folder: Path, progress: Progress) -> tuple[Section, list[str]]:
    """A backtest and the experiment, and the files that they wrote."""
    tested = backtest(folder / "momentum.toml", folder / "backtest", golden=True, progress=progress)
    experiment.new(folder / "momentum.toml", memo := folder / "experiment" / "memo.md")
    experiment.pin(memo)
    studied = experiment.run(memo, folder / "experiment", progress=progress)
    said = [
        "Momentum has no true skill in this market. Its backtest, in backtest/report.html, says: "
        f"{tested.page.headline}",
        f"The experiment on its Kelly pool's leak, in experiment/report.html, says: {studied.page.headline}",
    ]
    written = [file for name in ("backtest", "experiment") for file in (folder / name).rglob("*") if file.is_file()]
    return Section("A strategy on the same market", said, brief=True), [
        file.relative_to(folder).as_posix() for file in written
    ]
