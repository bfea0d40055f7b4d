"""`outsample demo`: every stage on a market whose truth is known."""

from pathlib import Path

from outsample._core.errors import InputError
from outsample._core.folders import scratch_home
from outsample._core.progress import Progress, silent
from outsample.report import Content, publish, truth_section
from outsample.synthetic import firms_table, french_text, simulate_market, wrds_tables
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


def demo(out: PathLike | None = None, *, skill: bool = True, seed: int = 0, progress: Progress = silent) -> RunResult:
    """Simulate a market, write its files and study, and run it on a ledger of its own."""
    if seed < 0:
        raise InputError(f"The seed is {seed}. Give a number that is not negative.")
    existing = None if out is None else Path(out) / "study.toml"
    if existing and existing.is_file() and existing.read_bytes().splitlines() != _STUDY.encode().splitlines():
        raise InputError(f"{existing} would be overwritten. Name another folder for the demo.")
    progress("Simulating a market", 0, 1)
    market = simulate_market(names=700, years=30, ic=0.03 if skill else 0.0, seed=seed)
    files: dict[str, Content] = {f"simulated/{name}.csv": table for name, table in wrds_tables(market, seed).items()}
    files |= {
        "simulated/factors.csv": french_text(market),
        "simulated/firms.csv": firms_table(market),
        "study.toml": _STUDY,
    }
    with scratch_home() as home:
        publish(home / "demo", files)
        progress("Simulating a market", 1, 1)
        study = Study.load(home / "demo")
        counted = run_trial(study, False, False, progress)
        facts = facts_of(study, counted)
        return report_run(
            study,
            facts,
            "run",
            Path("runs", facts.tag, "demo") if out is None else Path(out),
            progress,
            first_sections=[truth_section(market.truth, market.ic, facts.found)],
            more_summary={"truth": {"ic": market.ic, "coefficients": market.truth}},
            more_files={name: home / "demo" / name for name in files},
        )
