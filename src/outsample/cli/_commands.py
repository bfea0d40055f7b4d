"""Each command is one call to the function of the same name."""

from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import outsample
from outsample.cli._terminal import carry_out, say

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

StudyFile = Annotated[Path, typer.Argument(metavar="STUDY", help="The study file.")]
Tag = Annotated[str, typer.Argument(metavar="TAG", help="A run's tag, or its first characters.")]
LatestTag = Annotated[str | None, typer.Argument(metavar="[TAG]", help="Left out, the latest run.")]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="Where to write the results.")]
Json = Annotated[bool, typer.Option("--json", help="Print the summary as JSON, and nothing else.")]
Paper = Annotated[
    bool,
    typer.Option(
        "--paper", help="Also write each table as CSV and LaTeX, each figure as PDF and SVG, and the methods."
    ),
]
Cluster = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Spread the work over this Dask scheduler's workers.")
]
Golden = Annotated[bool, typer.Option("--golden", help="Pin this run as the baseline of later ones.")]
Force = Annotated[bool, typer.Option("--force", help="Spend a holdout, for good. This is logged.")]


def _version(asked: bool) -> None:
    if asked:
        say(f"outsample {outsample.__version__}")
        raise typer.Exit


@app.callback()
def _outsample(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Does this signal survive out of sample? Start with `outsample demo`."""


@app.command()
def demo(
    no_skill: Annotated[bool, typer.Option("--no-skill", help="Simulate a market where nothing predicts.")] = False,
    seed: Annotated[int, typer.Option(help="Another seed gives another market.")] = 0,
    out: Out = None,
    paper: Paper = False,
    json: Json = False,
) -> None:
    """Run every stage on a simulated market with known truth."""
    carry_out(lambda progress: outsample.demo(out, skill=not no_skill, seed=seed, progress=progress), json, paper)


@app.command()
def init(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="Files, folders or globs.")],
    out: Annotated[Path, typer.Option(help="The study file to write, or its folder.")] = Path("study.toml"),
    force: Annotated[bool, typer.Option("--force", help="Replace an existing study file.")] = False,
    json: Json = False,
) -> None:
    """Recognise data files and write a commented study."""
    carry_out(lambda _: outsample.init(*files, out=out, force=force), json)


@app.command()
def check(
    study: StudyFile,
    export: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the panel, as .parquet or .csv.")] = None,
    out: Out = None,
    force: Force = False,
    paper: Paper = False,
    json: Json = False,
) -> None:
    """Say how each file was understood, and what was dropped."""
    carry_out(lambda progress: outsample.check(study, export, out=out, force=force, progress=progress), json, paper)


@app.command()
def run(
    study: StudyFile,
    out: Out = None,
    golden: Golden = False,
    force: Force = False,
    paper: Paper = False,
    cluster: Cluster = None,
    json: Json = False,
) -> None:
    """Fit and score every cut before the holdout."""
    carry_out(
        lambda progress: outsample.run(study, out, golden=golden, force=force, progress=progress),
        json,
        paper,
        address=cluster,
    )


@app.command()
def signal(
    study: StudyFile,
    name: Annotated[str, typer.Argument(metavar="NAME", help="One of the study's characteristics.")],
    out: Out = None,
    paper: Paper = False,
    json: Json = False,
) -> None:
    """Show one signal in depth: decay, deciles, turnover and worth."""
    carry_out(lambda progress: outsample.signal(study, name, out, progress=progress), json, paper)


@app.command()
def explain(
    study: StudyFile,
    month: Annotated[
        str | None, typer.Option(metavar="YYYY-MM", help="When the profit was earned; or worst, or best.")
    ] = None,
    asset: Annotated[str | None, typer.Option(metavar="NAME", help="As the returns call it.")] = None,
    out: Out = None,
    paper: Paper = False,
    json: Json = False,
) -> None:
    """List the rows behind a month or an asset."""
    carry_out(lambda progress: outsample.explain(study, month, asset, out, progress=progress), json, paper)


@app.command()
def reveal(
    study: Annotated[
        Path | None, typer.Argument(metavar="STUDY", help="The study file. Not needed with --tag.")
    ] = None,
    tag: Annotated[
        str | None, typer.Option("--tag", metavar="TAG", help="Show the stored reading of this trial.")
    ] = None,
    out: Out = None,
    model: Annotated[bool, typer.Option("--model", help="The model, although the study has a strategy.")] = False,
    force: Force = False,
    paper: Paper = False,
    cluster: Cluster = None,
    json: Json = False,
) -> None:
    """Read the holdout once, for a trial that has been run."""
    announce = partial(say, err=True)
    carry_out(
        lambda progress: outsample.reveal(
            study, out, model=model, tag=tag, force=force, progress=progress, announce=announce
        ),
        json,
        paper,
        address=cluster,
    )


@app.command()
def ledger(
    study: Annotated[Path | None, typer.Argument(metavar="STUDY", help="Left out, every market is listed.")] = None,
    declare: Annotated[int | None, typer.Option(metavar="N", help="Count N trials that were made elsewhere.")] = None,
    note: Annotated[str, typer.Option(help="What the declared trials were.")] = "",
    export: Annotated[Path | None, typer.Option(metavar="FILE", help="Copy the ledger to a new file.")] = None,
    merge: Annotated[Path | None, typer.Option(metavar="FILE", help="Add an exported ledger to this one.")] = None,
    out: Out = None,
    paper: Paper = False,
    json: Json = False,
) -> None:
    """Show a market's trials and holdout, and what luck gives."""
    carry_out(
        lambda _: outsample.ledger(study, declare=declare, note=note, export=export, merge=merge, out=out), json, paper
    )


@app.command()
def verify(study: StudyFile, tag: Tag, cluster: Cluster = None, json: Json = False) -> None:
    """Rebuild a run from its files and compare the numbers."""
    carry_out(lambda progress: outsample.verify(study, tag, progress=progress), json, address=cluster)


@app.command()
def compare(
    study: StudyFile,
    first: LatestTag = None,
    second: LatestTag = None,
    out: Out = None,
    paper: Paper = False,
    json: Json = False,
) -> None:
    """Set two runs side by side, with a paired test."""
    carry_out(lambda _: outsample.compare(study, first, second, out), json, paper)


@app.command()
def forecast(
    study: StudyFile,
    holdings: Annotated[
        Path | None, typer.Option(metavar="FILE", help="What is held now: asset, and weight or value.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="A folder, or one .csv or .parquet file.")] = None,
    cluster: Cluster = None,
    json: Json = False,
) -> None:
    """Write scores, sizes and trades for the latest close."""
    carry_out(
        lambda progress: outsample.forecast(study, out, holdings=holdings, progress=progress), json, address=cluster
    )


def _number(meaning: str) -> Any:
    return typer.Option(help=meaning, show_default=False)


@app.command()
def revenue(
    table: Annotated[
        Path | None, typer.Argument(metavar="FILE", help="A dated table of firms, or none for one firm.")
    ] = None,
    consensus: Annotated[float | None, _number("Next year's expected revenue.")] = None,
    guidance: Annotated[float | None, _number("Guidance that came after the consensus.")] = None,
    sigma: Annotated[float | None, _number("The deviation of log growth (0.14).")] = None,
    garch_ratio: Annotated[float | None, _number("The GARCH scale over its long-run level.")] = None,
    new_listing: Annotated[bool, typer.Option("--new-listing", help="Widen the band of multiples.")] = False,
    margin: Annotated[float | None, _number("The contribution margin, as 0.4 for 40%.")] = None,
    fixed_cost: Annotated[float | None, _number("A year's fixed cost.")] = None,
    tax: Annotated[float | None, _number("The tax rate on profit (0.21).")] = None,
    multiple: Annotated[
        tuple[float, float] | None, typer.Option(metavar="LOW HIGH", help="The band of price over earnings.")
    ] = None,
    market_value: Annotated[float | None, _number("In the unit of the revenue.")] = None,
    years: Annotated[int | None, _number("The length of the fan (3).")] = None,
    draws: Annotated[int | None, _number("For each firm and year (10,000).")] = None,
    seed: Annotated[int | None, _number("Fixes the draws (0).")] = None,
    as_of: Annotated[
        datetime | None, typer.Option(formats=["%Y-%m-%d"], help="Use the table's rows from before this day.")
    ] = None,
    out: Out = None,
    paper: Paper = False,
    json: Json = False,
) -> None:
    """Draw the revenue field of one firm or a table of firms."""
    firm: dict[str, Any] = {
        "consensus": consensus,
        "guidance": guidance,
        "garch_ratio": garch_ratio,
        "new_listing": new_listing,
        "margin": margin,
        "fixed_cost": fixed_cost,
        "multiple": multiple,
        "market_value": market_value,
    }
    settings: dict[str, Any] = {"sigma": sigma, "tax": tax, "years": years, "draws": draws, "seed": seed}
    carry_out(
        lambda _: outsample.revenue(table, as_of=as_of.date() if as_of else None, out=out, **firm, **settings),
        json,
        paper,
    )


@app.command()
def backtest(
    study: StudyFile,
    out: Out = None,
    golden: Golden = False,
    force: Force = False,
    paper: Paper = False,
    cluster: Cluster = None,
    json: Json = False,
) -> None:
    """Backtest a strategy, with cross-validation, reach and nulls."""
    carry_out(
        lambda progress: outsample.backtest(study, out, golden=golden, force=force, progress=progress),
        json,
        paper,
        address=cluster,
    )


@app.command()
def score(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Dates × series, from any tool.")],
    units: Annotated[str, typer.Option(help="decimal or percent.")] = "decimal",
    trials: Annotated[int | None, _number("How many were tried, if more than the table holds.")] = None,
    blocks: Annotated[int, typer.Option(help="How many blocks of dates the PBO uses.")] = 16,
    periods_per_year: Annotated[float | None, _number("If the dates do not tell.")] = None,
    out: Out = None,
    paper: Paper = False,
    json: Json = False,
) -> None:
    """Give Sharpe, deflated Sharpe and PBO for a table of returns."""
    carry_out(
        lambda _: outsample.score(
            file, out, units=units, trials=trials, n_blocks=blocks, periods_per_year=periods_per_year
        ),
        json,
        paper,
    )


@app.command()
def bench(
    flaws: Annotated[
        list[str] | None, typer.Argument(metavar="[FLAW]...", help="Such as bounce. Left out, every one.")
    ] = None,
    markets: Annotated[int, typer.Option(help="How many of each kind.")] = 10,
    names: Annotated[int, typer.Option(help="How many names are listed at a time.")] = 500,
    years: Annotated[int, typer.Option(help="How many years of history.")] = 25,
    ic: Annotated[float, typer.Option(help="The true IC. At 0, every claim is false.")] = 0.0,
    betas: Annotated[
        Literal["alike", "varied", "drifting"], typer.Option(help="How betas vary among the names.")
    ] = "drifting",
    factors: Annotated[Path | None, typer.Option(metavar="FILE", help="Real factors, such as Ken French's.")] = None,
    last_year: Annotated[int | None, _number("Where the markets end.")] = None,
    seed: Annotated[int, typer.Option(help="The seed of the first market.")] = 0,
    out: Out = None,
    json: Json = False,
) -> None:
    """Count false claims of skill on simulated markets with flawed data."""
    shape: dict[str, Any] = {"names": names, "years": years, "ic": ic, "betas": betas, "last_year": last_year}
    carry_out(
        lambda progress: outsample.bench(
            *flaws or (), markets=markets, factors=factors, seed=seed, out=out, progress=progress, **shape
        ),
        json,
    )


@app.command()
def placebo(
    study: StudyFile,
    runs: Annotated[int, typer.Option(help="How many placebos.")] = 20,
    seed: Annotated[int, typer.Option(help="The seed of the first placebo.")] = 0,
    out: Out = None,
    json: Json = False,
) -> None:
    """Count false claims of skill on a study's own returns, with random signs."""
    carry_out(lambda progress: outsample.placebo(study, out, runs=runs, seed=seed, progress=progress), json)


experiment = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Pre-register an experiment, and run it.")
app.add_typer(experiment, name="experiment")
MemoFile = Annotated[Path, typer.Argument(metavar="MEMO", help="Markdown with one TOML block.")]


@experiment.command("new")
def _new(study: StudyFile, memo: MemoFile, json: Json = False) -> None:
    """Write the memo on the stateful leak."""
    carry_out(lambda _: outsample.experiment.new(study, memo), json)


@experiment.command("pin")
def _pin(memo: MemoFile, json: Json = False) -> None:
    """Fix a memo's text, before any run."""
    carry_out(lambda _: outsample.experiment.pin(memo), json)


@experiment.command("run")
def _run(memo: MemoFile, out: Out = None, paper: Paper = False, cluster: Cluster = None, json: Json = False) -> None:
    """Run the unfinished cells, and compute the verdict."""
    carry_out(lambda progress: outsample.experiment.run(memo, out, progress=progress), json, paper, address=cluster)


@experiment.command("note")
def _note(memo: MemoFile, text: Annotated[str, typer.Argument(metavar="TEXT")], json: Json = False) -> None:
    """Append a dated note."""
    carry_out(lambda _: outsample.experiment.note(memo, text), json)


@app.command()
def learn(
    lesson: Annotated[str | None, typer.Argument(metavar="LESSON", help="Left out, the lessons are listed.")] = None,
    setting: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change one of its settings.")
    ] = None,
    out: Out = None,
    paper: Paper = False,
    json: Json = False,
) -> None:
    """See by simulation how skill appears from nothing."""
    settings = {}
    for assignment in setting or ():
        key, _, value = assignment.partition("=")
        settings[key.strip()] = value
    carry_out(lambda _: outsample.learn(lesson, out, **settings), json, paper)
