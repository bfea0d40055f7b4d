"""`outsample init`: recognise the files, and write a study that runs."""

import json
import os
import tomllib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import polars as pl

from outsample._core.errors import InputError, listing
from outsample.io import LooksLikePercent
from outsample.report import init_page, publish_file
from outsample.workflows._opening import panel_of, read_market, universe_of
from outsample.workflows._recognition import Recognised, recognise
from outsample.workflows._result import FromSummary, Result, summary_of
from outsample.workflows._study import PathLike, Study

_HINTS = """
# [derived]                         # from any column of any source, with lag(x, 12), mean(x, 6), rank(x) and more
# roa = "rank(net_income / total_assets)"

# [schedule]
# every = "week"                    # or "day", "month", "quarter", or a number of trading days
# [model]
# penalty = 0.02                    # or "keep-rate", "validation"
# sector_neutral = true             # needs sectors under [universe]

# [cuts]
# first_test = 2005                 # the first year to quote
# gap_years = [2020]                # run and shown, but never quoted
# holdout = ["2024-01", "2025-06"]  # left out: the last 18 months, sealed by the first run

# [costs]
# half_spread_bps = 5               # if the files have neither quotes nor volumes

# [book]
# hold_months = 3                   # also: buffer = 0.1, long_only = true, weighting = "value"
"""


@dataclass
class _Draft:
    """A section of the file, with a reason for each key."""

    header: str
    keys: dict[str, tuple[Any, str]] = field(default_factory=dict)
    unfinished: str = ""
    """What the user must add. Until then the section is commented out."""
    need_market_cap: frozenset[str] = frozenset()

    def leave_out(self, unwanted: Collection[str], reason: str) -> list[str]:
        """Take names out of `use`, as long as one stays. Returns those that went."""
        names, why = self.keys.get("use", ([], ""))
        gone = [name for name in names if name in unwanted]
        kept = [name for name in names if name not in unwanted]
        if gone and kept:
            self.keys["use"] = (kept, f"{why}. Left out, {reason}: {listing(gone)}")
        return gone if kept else []

    def text(self) -> str:
        lines = [
            f"{key} = {json.dumps(value, ensure_ascii=False)}  # {' '.join(why.split())}"
            for key, (value, why) in self.keys.items()
        ]
        lines = [self.header, *lines]
        return "\n".join(["# " + line for line in [self.unfinished, *lines]] if self.unfinished else lines) + "\n"


@dataclass(frozen=True, repr=False)
class InitResult(Result):
    """The result of `init`.

    It also has everything that `Result` has.

    Attributes
    ----------
    study : str
        The path of the study file.
    files : list of list of str
        The path, role and layout of each file.

    Examples
    --------
    >>> import outsample
    >>> market = outsample.synthetic.simulate_market(names=30, years=9)
    >>> market.returns.write_csv("returns.csv")
    >>> result = outsample.init("returns.csv")
    >>> result.files[0][:2]
    ['returns.csv', 'returns']
    """

    study = FromSummary[str]()
    files = FromSummary[list[list[str]]]()
    _KEY_FIGURES = ("study",)


def init(*files: PathLike | Sequence[PathLike], out: PathLike = "study.toml", force: bool = False) -> InitResult:
    """Recognise data files, and write a commented study for them.

    Parameters
    ----------
    *files : path or list of paths
        Files, folders or globs. One must hold prices or returns.
    out : path, default "study.toml"
        The study file, or the folder for it.
    force : bool, default False
        Replace a study file that exists.

    Returns
    -------
    InitResult
        Its warnings say what the study still lacks.

    Examples
    --------
    >>> import outsample
    >>> market = outsample.synthetic.simulate_market(names=30, years=9)
    >>> market.returns.write_csv("returns.csv")
    >>> result = outsample.init("returns.csv")
    >>> result.study
    'study.toml'
    """
    target = Path(out) if Path(out).suffix.lower() == ".toml" else Path(out) / "study.toml"
    if target.exists() and not force:
        raise InputError(f"{target} exists already. Name another file with --out, or replace it with --force.")
    paths = [str(path) for given in files for path in (given if isinstance(given, list | tuple) else [given])]
    recognised = _settle_roles([file for path in paths for file in recognise(path)])
    drafts, cautions = _sections(recognised, target.parent)
    try:
        _try_out(drafts, target)
    except InputError as error:
        cautions.append(f"The study does not run yet. {error}")
    publish_file(target, _text(drafts), force=True)
    rows = [[file.path, file.role, file.layout] for file in recognised]
    page = init_page(target, rows, cautions)
    return InitResult(summary_of(page, None, 0, study=str(target), files=rows), page)


def _text(drafts: Sequence[_Draft]) -> str:
    head = "# Paths are relative to this file. `outsample check` says how each was understood.\nversion = 1\n"
    return "\n".join([head, *(draft.text() for draft in drafts)]) + _HINTS


def _settle_roles(recognised: list[Recognised]) -> list[Recognised]:
    """A table of dates × series holds the returns if nothing else does, else factors."""
    settled = []
    returns = next((file for role in ("returns", "series") for file in recognised if file.role == role), None)
    if returns is None:
        raise InputError("None of the files holds prices or returns. Add one with date, asset and ret or adj_close.")
    for file in recognised:
        role = file.role
        if role in ("returns", "series"):
            if (role, file.layout) == (returns.role, returns.layout):
                role = "returns"
            else:
                role = "factors" if role == "series" else "unused"
        settled.append(replace(file, role=role))
    return settled


def _sections(recognised: Sequence[Recognised], folder: Path) -> tuple[list[_Draft], list[str]]:
    def of(role: str) -> list[Recognised]:
        return [file for file in recognised if file.role == role]

    def location(group: Sequence[Recognised]) -> tuple[Any, str]:
        paths = [_relative(file.path, folder) for file in group]
        return paths[0] if len(paths) == 1 else paths, group[0].layout

    cautions = [
        f"{file.path} holds prices of another layout ({file.layout}), and was left out." for file in of("unused")
    ]
    drafts = [_Draft("[returns]", {"path": location(of("returns"))})]
    if of("delistings"):
        drafts[0].keys["delistings"] = location(of("delistings"))
    if factors := of("factors"):
        drafts.append(_Draft("[factors]", {"path": location(factors)}))
        if all("names" in file.keys for file in factors):
            names = dict.fromkeys(name for file in factors for name in file.keys["names"][0])
            drafts[-1].keys["names"] = (list(names), "the series to hedge")
    else:
        drafts.append(
            _Draft(
                "[factors]",
                {"path": ("F-F_Research_Data_5_Factors_2x3.csv", "from Ken French's library")},
                "Without factors, only the universe's own return is hedged.",
            )
        )
        cautions.append(
            "No file holds factors, so only the universe's own return is hedged. To hedge more, name Ken "
            "French's file under [factors]."
        )
    if universe := {role: location(of(role)) for role in ("membership", "sectors") if of(role)}:
        drafts.append(_Draft("[universe]", universe))
    for columns in dict.fromkeys(file.columns for file in of("characteristics")):
        alike = [file for file in of("characteristics") if file.columns == columns]
        draft = _Draft(
            "[[characteristics]]", {"path": location(alike), **alike[0].keys}, need_market_cap=alike[0].need_market_cap
        )
        maps = [
            file
            for file in of("identifiers")
            if {"gvkey", "cik"} & set(file.columns) & set(columns) or columns[0] in file.columns[:1]
        ]
        if maps and "lpermno" not in columns:
            draft.keys["identifiers"] = location(maps[:1])
        elif alike[0].layout == "SEC companyfacts":
            draft.unfinished = 'Add asset = "TICKER" for one firm, or identifiers = "a table of cik and ticker".'
        if draft.keys.get("house", [""])[0] == "news_leftover":
            if of("sectors"):
                draft.keys["sectors"] = location(of("sectors"))
                draft.unfinished = ""
            else:
                draft.unfinished = 'Add sectors = "a dated table of asset and sector".'
        if draft.unfinished:
            cautions.append(f"{alike[0].path} is commented out in the study. {draft.unfinished}")
        drafts.append(draft)
    has_characteristics = any(draft.header == "[[characteristics]]" and not draft.unfinished for draft in drafts)
    remark = "To test yours beside the usual ones:" if has_characteristics else ""
    builtins = {"builtin": (["default"], "momentum, reversal, volatility and the rest that the prices allow")}
    drafts.append(_Draft("[[characteristics]]", builtins, unfinished=remark))
    return drafts, cautions


def _relative(path: str, folder: Path) -> str:
    """Relative if the file lies in or just beside the study's folder, so that both can move."""
    whole = Path(os.path.abspath(Path(path).expanduser()))  # noqa: PTH100
    base = folder.resolve()
    near = whole.is_relative_to(base) or (whole.is_relative_to(base.parent) and len(base.parts) > 2)
    return Path(os.path.relpath(whole, base)).as_posix() if near else whole.as_posix()


def _try_out(drafts: list[_Draft], target: Path) -> None:
    """Load the study once, to settle what only the values can tell. Nothing is shown or kept."""

    def study() -> Study:
        target.parent.mkdir(parents=True, exist_ok=True)
        return Study(**tomllib.loads(_text(drafts))).beside(target)

    while True:
        try:
            market_data = read_market(study(), study().cuts.sealed)
            break
        except LooksLikePercent as error:
            draft = drafts[1] if error.section == "factors" else drafts[0]
            if "units" in draft.keys:
                raise
            draft.keys["units"] = ("percent", "the values are too large for decimals")
    if "market_cap" not in market_data.history.fields:
        for draft in drafts:
            draft.leave_out(draft.need_market_cap, "for lack of a market value")
    filled = study().replace(universe={"missing": "median"})
    built = panel_of(filled, universe_of(filled, market_data))
    shares = built.audit.missing.select(
        "column", share=(pl.col("missing") + pl.col("filled")) / len(built.panel.complete)
    )
    sparse = set(shares.filter(pl.col("share") > 0.5)["column"])
    gone = [name for draft in drafts for name in draft.leave_out(sparse, "as mostly missing")]
    shares = shares.filter(~pl.col("column").is_in(gone))
    if shares.height > 20 and (1 - shares["share"]).product() < 0.05:
        if not any(draft.header == "[universe]" for draft in drafts):
            drafts.insert(2, _Draft("[universe]"))
        drafts[2].keys["missing"] = ("median", "with this many columns almost no row is complete")
