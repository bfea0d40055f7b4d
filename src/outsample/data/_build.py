"""From a study's sources to its panel, in the order that keeps the future out."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from outsample._core.arrays import Floats
from outsample._core.calendar import year_of
from outsample._core.errors import InputError, counted, suggest
from outsample._core.progress import Progress, silent
from outsample._core.threads import in_threads
from outsample.data._audit import Audit
from outsample.data._builtins import make_builtins
from outsample.data._completeness import costliest, count_missing, fill_with_medians
from outsample.data._digest import digest
from outsample.data._factors import FactorReturns
from outsample.data._leaks import columns_that_leak
from outsample.data._membership import read_membership
from outsample.data._panel import Panel, winsorize
from outsample.data._prices import Prices
from outsample.data._settings import Characteristics, Universe
from outsample.data._side_tables import read_borrow
from outsample.data._signals.read import MOST_CHARACTERISTICS, Context, read_source
from outsample.data._universe import Formations, apply_breaks, select, survival_warning

_RESERVED = ("date", "asset", "outcome", "residual")


@dataclass(frozen=True)
class Built:
    panel: Panel
    audit: Audit
    leaks: list[str]
    """Sentences on columns that are a future return. No model may run while there is one."""
    digests: dict[str, str]
    """A hash of what was read from each source."""
    sources: dict[str, str]
    """The file behind each of `digests`."""


def build_panel(
    prices: Prices,
    universe: Universe,
    sources: Sequence[Characteristics],
    folder: Path,
    progress: Progress = silent,
    borrow: Any = None,
) -> Built:
    factors = prices.factors
    readings = deepcopy(prices.readings)
    digests = dict(prices.digests)
    names = {reading.role: reading.name for reading in readings}
    history, barred, breaks = apply_breaks(prices.history, universe, readings[0])
    member, members = None, None
    if universe.membership is not None:
        member, members, reading = read_membership(universe, history, folder)
        readings.append(reading)
        names["membership"] = reading.name
        digests["membership"] = digest({"member": member[history.month < history.last_month]})
    rows, funnel = select(history, universe, member, barred, factors, readings[0], prices.live)

    context = Context(rows, factors, folder, digest({**digests, "cell": rows.cell}))
    columns: dict[str, Floats] = {}
    leaks = []
    for at, source in enumerate(sources or [Characteristics(builtin=["default"])]):
        progress("Dating characteristics", at, len(sources) or 1)
        if source.builtin is not None:
            made = make_builtins(source.builtin, source.transform != "none", rows, factors)
        else:
            made, reading = read_source(source, context)
            readings.append(reading)
            leaks += columns_that_leak(made, rows)
            hashes = in_threads(lambda item: digest(dict([item])), made.items())
            names[f"characteristics[{at + 1}]"] = reading.name
            digests[f"characteristics[{at + 1}]"] = digest({"columns": list(hashes)})
        _add_columns(columns, made)
    progress("Dating characteristics", 1, 1)
    fees: dict[str, Floats] = {}
    if borrow is not None:
        fees, reading = read_borrow(borrow, context)
        readings.append(reading)
        names["borrow"], digests["borrow"] = reading.name, digest(fees)

    warnings = [warning for reading in readings for warning in reading.warnings]
    complete, missing = count_missing(columns, len(rows.cell))
    gaps = missing["missing"]
    if universe.missing == "median" and gaps.sum():
        filled = in_threads(lambda values: fill_with_medians(values, rows.edges), columns.values())
        columns = dict(zip(columns, filled, strict=True))
        complete, missing = count_missing(columns, len(rows.cell))
    missing = missing.with_columns(filled=gaps - missing["missing"])
    if filled_in := int(missing["filled"].sum()):
        warnings.append(f"Filled {counted(filled_in, 'missing value')} with the month's median.")
    if not complete.any():
        raise InputError(f"No row is left after deleting incomplete ones. {costliest(missing, len(complete))}")
    if complete.mean() < 0.5:
        warnings.append(f"Only {complete.mean():.0%} of the rows are complete. {costliest(missing, len(complete))}")

    panel = replace(
        _with_outcomes(rows, columns, complete, factors, universe), rivals=_rivals(sources, columns), borrow=fees
    )
    scored = int((complete & ~np.isnan(panel.outcome)).sum())
    steps = [
        ("Rows read", prices.rows_read),
        *funnel,
        ("Every characteristic known", int(complete.sum())),
        ("Outcome known", scored),
    ]
    survival = survival_warning(history) if member is None else None
    audit = Audit(
        readings,
        pl.DataFrame(steps, ["step", "rows"], orient="row"),
        missing,
        _coverage(panel, members),
        breaks,
        survival,
        [*filter(None, [survival]), *leaks, *warnings],
    )
    return Built(panel, audit, leaks, digests, names)


def _add_columns(columns: dict[str, Floats], made: dict[str, Floats]) -> None:
    for name in made:
        if name in columns or name in _RESERVED:
            raise InputError(
                f"The panel already has a column called '{name}'. Rename it in its file, or leave it "
                f'out with ignore = ["{name}"].'
            )
    columns.update(made)
    if len(columns) > MOST_CHARACTERISTICS:
        raise InputError(f"The study has over {MOST_CHARACTERISTICS:,} characteristics. Choose some with 'use'.")


def _rivals(sources: Sequence[Characteristics], columns: dict[str, Floats]) -> dict[str, tuple[str, float]]:
    for source in sources:
        quality = source.quality or ("profitability" if "profitability" in columns else None)
        if source.house == "news_leftover" and quality is not None:
            if quality not in columns:
                raise InputError(f'quality = "{quality}" is not a column. {suggest(quality, columns)}')
            return {"news_leftover": (quality, source.max_quality_correlation)}
    return {}


def _with_outcomes(
    rows: Formations,
    columns: dict[str, Floats],
    complete: np.ndarray,
    factors: FactorReturns | None,
    universe: Universe,
) -> Panel:
    history = rows.history
    ret = history.ahead(history.fields["ret"], rows.cell)
    outcome = ret - factors.risk_free_at(rows.month + 1) if factors else ret
    overnight = None
    if "overnight" in history.fields:
        gap = np.nan_to_num(history.ahead(history.fields["overnight"], rows.cell))
        overnight = (1 + ret) * np.divide(gap, 1 + gap, out=np.zeros_like(gap), where=gap > -1)
    winsorized = winsorize(outcome, rows.edges, universe.winsorize)
    asset = history.asset[rows.cell]
    return Panel(history.assets, asset, rows.month, outcome, winsorized, columns, complete, factors, rows, overnight)


def _coverage(panel: Panel, members: pl.DataFrame | None) -> pl.DataFrame:
    starts = panel.edges[:-1]
    by_month = {
        "year": year_of(panel.month[starts]).astype(np.int64),
        "names": np.diff(panel.edges),
        "complete": np.add.reduceat(panel.complete, starts, dtype=np.int64),
    }
    coverage = pl.DataFrame(by_month).group_by("year", maintain_order=True).mean()
    if members is None:
        return coverage
    return coverage.join(members.cast({"year": pl.Int64}), "year", "left", maintain_order="left")
