"""`outsample compare`: what differs between two runs, and whether it matters."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import polars as pl

from outsample import stats
from outsample._core.arrays import Floats
from outsample._core.dates import end_dates
from outsample._core.errors import InputError
from outsample.evaluation import HEDGE
from outsample.record import MarketRecord, Stored, Trial, find_stored, open_ledger
from outsample.report import comparison_page, plain
from outsample.workflows._folder import ResultFolder, result_folder
from outsample.workflows._opening import identify
from outsample.workflows._result import FromSummary, Result, delivered, summary_of
from outsample.workflows._study import PathLike, Study

_FEWEST_PERIODS = 12


@dataclass(frozen=True, repr=False)
class CompareResult(Result):
    """The result of `compare`.

    It also has everything that `Result` has.

    Attributes
    ----------
    tags : list of str
        The first run and the second.
    differences : list of str
        The settings and data in which they differ.
    differs : bool
        The verdict: whether `alpha_t` passes `bar` in size.
    alpha, alpha_t : float or None
        The second book's alpha over the first's in a period, and its t.
    ic, ic_t : float or None
        The second IC less the first, and its t.
    bar : float or None
        The size of t that a difference needs, after the ledger's trials.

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
    >>> first = outsample.run(study)
    >>> second = outsample.run(study.replace(model={"penalty": 0.1}))
    >>> outsample.compare(study).tags == [first.tag, second.tag]
    True
    """

    tags = FromSummary[list[str]]()
    differences = FromSummary[list[str]]()
    differs = FromSummary[bool]("paired")
    alpha = FromSummary[float | None]("paired")
    alpha_t = FromSummary[float | None]("paired")
    ic = FromSummary[float | None]("paired")
    ic_t = FromSummary[float | None]("paired")
    bar = FromSummary[float | None]("paired")
    _KEY_FIGURES = ("differs", "alpha_t", "bar")


def compare(
    study: Study | PathLike, first: str | None = None, second: str | None = None, out: PathLike | None = None
) -> CompareResult:
    """Test the second of two runs against the first, on the development periods that both have.

    Parameters
    ----------
    study : Study or path
        Any study of the market on which both were run.
    first, second : str, optional
        The runs' tags, or their first characters. Those that are left out are the market's latest runs.
    out : path, optional
        The folder for the report and tables; by default `runs/SECOND/compare-FIRST` beside the study file. For a
        study made in memory, that default is written only when the result's `folder` is read.

    Returns
    -------
    CompareResult
        What differs, and whether it matters.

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
    >>> first = outsample.run(study)
    >>> second = outsample.run(study.replace(model={"penalty": 0.1}))
    >>> outsample.compare(study, first.tag, second.tag).differs
    False
    """
    study = Study.of(study)
    _, sample, market = identify(study)
    earlier, later = _two_runs(market, first, second)
    runs = [find_stored(trial.tag, "run") for trial in (earlier, later)]
    unit, per_year = _common_period(runs)
    of_first = _quoted(runs[0], "first", per_year)
    of_second = _quoted(runs[1], "second", per_year)
    periods = of_first.join(of_second, "date").sort("date")
    if periods.height < _FEWEST_PERIODS:
        raise InputError(
            f"{earlier.tag} and {later.tag} share {periods.height} development {unit}s. A paired test "
            f"needs {_FEWEST_PERIODS}."
        )
    # Both runs' factors are taken out, or the run that hedged fewer would gain their premium.
    factors = {name.removesuffix("_right"): periods[name] for name in periods.columns if name.startswith("factor ")}
    alpha = stats.skill_test(
        periods["book_right"] - periods["book"], pl.DataFrame(factors).to_numpy(), _hedges(periods)
    )
    ic = stats.mean_test(periods["ic_right"] - periods["ic"])
    with open_ledger() as ledger:
        bar = stats.critical_t(study.model.skill_level, alpha.degrees, ledger.search(sample, market.declared).trials)
    paired = {
        "first": f"{periods['date'][0]:%Y-%m}",
        "last": f"{periods['date'][-1]:%Y-%m}",
        "months": periods["month"].n_unique(),
        "periods": periods.height,
        "alpha": alpha.value,
        "alpha_t": alpha.t,
        "ic": ic.value,
        "ic_t": ic.t,
        "bar": bar,
        "differs": abs(alpha.t) > bar,
    }
    differences = list(map(str, earlier.identity.differences(later.identity)))
    if runs[0].method != runs[1].method:
        differences.append("the method, since they were stored by different versions of outsample")
    parts = plain(
        {
            "tags": [earlier.tag, later.tag],
            "descriptions": [earlier.description, later.description],
            "differences": differences,
            "development": [run.content["findings"]["development"] for run in runs],
            "units": [run.content["findings"].get("unit", "month") for run in runs],
            "paired": paired,
        }
    )
    page = comparison_page(parts | {"trials": market.count}, periods, unit)
    summary = summary_of(page, later.tag, market.count, **parts)
    folder = result_folder(out, later.tag, f"compare-{earlier.tag}", study.folder)
    files = ResultFolder.of(folder, page, summary, inputs=study.input_files())
    return delivered(CompareResult(summary, page, files), study, out)


def _two_runs(market: MarketRecord, first: str | None, second: str | None) -> list[Trial]:
    """Those that are named, and then as many of the latest runs as make two."""
    pair = [market.trial(tag) for tag in (first, second) if tag is not None]
    others = [trial for trial in market.trials if trial.identity.command == "run" and trial not in pair]
    missing = 2 - len(pair)
    if len(others) < missing:
        raise InputError("This market has fewer than two runs to compare. Change a setting, and run the study again.")
    pair += others[len(others) - missing :]
    for trial in pair:
        if trial.identity.command != "run":
            raise InputError(
                f"{trial.tag} is a {trial.identity.command}, and compare takes two runs of the model. List strategies "
                "as variants of one grid instead."
            )
    return pair


def _hedges(periods: pl.DataFrame) -> Floats:
    """The second book's hedge returns less the first's. A run has none for a factor that it did not hedge."""
    by_factor: dict[str, Floats] = defaultdict(lambda: np.zeros(periods.height))
    for name in periods.columns:
        for prefix, sign in ((f"first {HEDGE}", -1), (f"second {HEDGE}", 1)):
            if name.startswith(prefix):
                by_factor[name.removeprefix(prefix)] += sign * periods[name].to_numpy()
    return np.column_stack([np.empty((periods.height, 0)), *by_factor.values()])


def _common_period(runs: list[Stored]) -> tuple[str, float]:
    """Its name, and how many make a year. Runs on different schedules are compared by month."""
    periods = {
        (findings.get("unit", "month"), findings.get("periods_per_year", 12))
        for findings in (run.content["findings"] for run in runs)
    }
    if len(periods) == 1:
        return periods.pop()
    if min(per_year for _, per_year in periods) < 12:
        raise InputError(
            "These runs have different schedules, and one is slower than monthly. Compare two on one schedule."
        )
    return "month", 12


def _quoted(run: Stored, which: str, per_year: float) -> pl.DataFrame:
    findings = run.content["findings"]
    # Runs of the first version were all monthly, and called this table so.
    periods: pl.DataFrame = findings["periods" if "periods" in findings else "months"]
    periods = periods.hstack(findings["factors"].select(pl.all().name.prefix("factor "))).filter(role="development")
    if findings.get("periods_per_year", 12) != per_year:
        returns = pl.selectors.starts_with("factor ", HEDGE) | pl.selectors.by_name("book")
        periods = periods.group_by("month", maintain_order=True).agg(returns.sum(), pl.col("ic").mean())
        periods = periods.with_columns(date=end_dates(periods["month"].to_numpy()))
    return periods.rename(lambda name: f"{which} {name}" if name.startswith(HEDGE) else name)
