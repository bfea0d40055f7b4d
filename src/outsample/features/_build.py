"""From a study's sources to its panel, in the order that keeps the future out."""

from collections.abc import Collection, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from outsample._core.arrays import Flags
from outsample._core.digest import digest
from outsample._core.errors import InputError, counted, suggest
from outsample._core.progress import Progress, silent
from outsample.features._audit import Audit
from outsample.features._borrow import read_borrow
from outsample.features._builtins import builtin_columns
from outsample.features._columns import MOST_CHARACTERISTICS, Columns, PanelContext
from outsample.features._completeness import costliest, count_missing
from outsample.features._origin import Origin
from outsample.features._panel import Panel
from outsample.features._sectors import read_sectors
from outsample.features.formulas.derived import derive
from outsample.features.sources.read import read_source
from outsample.io import Characteristics, SourceNotes
from outsample.market import Formations, TradableUniverse, Universe

_RESERVED = ("date", "asset", "outcome", "residual")


@dataclass(frozen=True)
class PanelBuild:
    panel: Panel
    audit: Audit
    leaks: list[str]
    """Sentences on columns that are a future return. No model may run while there is one."""
    digests: dict[str, str]
    """A hash of what was read from each source."""
    sources: dict[str, str]
    """The file behind each of `digests`."""
    origins: dict[str, Origin]
    feature_rows: Formations
    """The same rows, on the history from which characteristics were derived."""


@dataclass
class _Gathered:
    """What the sources have given so far."""

    readings: list[SourceNotes]
    digests: dict[str, str]
    file_names: dict[str, str]
    columns: list[Columns] = field(default_factory=list)
    origins: dict[str, Origin] = field(default_factory=dict)
    leaks: list[str] = field(default_factory=list)

    def add_reading(self, key: str, notes: SourceNotes, content_digest: str) -> None:
        self.readings.append(notes)
        self.file_names[key] = notes.name
        self.digests[key] = content_digest

    def add_columns(self, columns: Columns, origins: Mapping[str, Origin]) -> None:
        for name in columns.values:
            if name in self.origins or name in _RESERVED:
                raise InputError(
                    f"The panel already has a column called '{name}'. Rename it, or leave it "
                    f'out of its file with ignore = ["{name}"].'
                )
        self.columns.append(columns)
        self.origins |= origins
        if len(self.origins) > MOST_CHARACTERISTICS:
            raise InputError(f"The study has over {MOST_CHARACTERISTICS:,} characteristics. Choose some with 'use'.")


def build_panel(
    universe: TradableUniverse,
    settings: Universe,
    sources: Sequence[Characteristics],
    folder: Path,
    progress: Progress = silent,
    *,
    derived: Mapping[str, str] = {},
    sector_neutral: bool = False,
    borrow: Any = None,
) -> PanelBuild:
    """Date every source, and give each row of the universe what was known at its formation."""
    rows = universe.rows
    file_names = {notes.role: notes.name for notes in universe.readings}
    gathered = _Gathered(deepcopy(universe.readings), dict(universe.digests), file_names)
    unfilled = PanelContext.of(universe, rows, folder)
    context = replace(unfilled, fill=settings.missing == "median")
    sectors = None
    if settings.sectors is not None:
        sectors, notes = read_sectors(settings, rows, folder)
        gathered.add_reading("sectors", notes, digest({"names": sectors.names, "code": sectors.code}))
        if sector_neutral:
            context = replace(context, digests=dict(gathered.digests), groups=sectors.groups)
    sources = sources or [Characteristics(builtin=["default"])]
    over_zero = _add_characteristics(sources, derived, context, gathered, progress)
    if borrow is not None:
        fees, notes = read_borrow(borrow, unfilled)
        gathered.add_reading("borrow", notes, digest(fees))

    complete, missing = count_missing(gathered.columns, rows.edges, context.fill)
    columns = {name: values for source in gathered.columns for name, values in source.values.items()}
    panel = Panel(
        formations=rows,
        columns=columns,
        complete=complete,
        known=np.vstack([source.known for source in gathered.columns]),
        returns=universe.history.fields["ret"],
        factors=universe.factors,
        winsorized_share=settings.winsorize,
        sectors=sectors,
        sector_neutral=sector_neutral,
        rivals=_rivals(sources, columns),
    )
    file_warnings = dict.fromkeys(warning for notes in gathered.readings for warning in notes.warnings)
    audit = Audit(
        readings=gathered.readings,
        funnel=_funnel(universe, panel, over_zero),
        missing=missing,
        coverage=_coverage(panel, universe.members),
        breaks=universe.breaks,
        flaws=universe.flaws,
        warnings=[*universe.flaws.values(), *gathered.leaks, *file_warnings, *_gap_warnings(complete, missing)],
    )
    return PanelBuild(
        panel=panel,
        audit=audit,
        leaks=gathered.leaks,
        digests=gathered.digests,
        sources=gathered.file_names,
        origins=gathered.origins,
        feature_rows=context.rows,
    )


def _funnel(universe: TradableUniverse, panel: Panel, over_zero: Flags) -> pl.DataFrame:
    steps = [("Rows read", universe.market.rows_read), *universe.funnel]
    if over_zero.any():
        step = f"After division by zero in {counted(int(over_zero.sum()), 'row')}"
        steps.append((step, int((panel.complete | ~over_zero).sum())))
    steps.append(("Every characteristic known", int(panel.complete.sum())))
    steps.append(("Outcome known", int((panel.complete & ~np.isnan(panel.outcome)).sum())))
    return pl.DataFrame(steps, ["step", "rows"], orient="row")


def _add_characteristics(
    sources: Sequence[Characteristics],
    derived: Mapping[str, str],
    context: PanelContext,
    gathered: _Gathered,
    progress: Progress,
) -> Flags:
    """Adds them to `gathered`, and returns the rows that a division by zero left without a value."""
    over_zero = np.zeros(len(context.rows), bool)
    for at, source in enumerate(sources):
        progress("Dating characteristics", at, len(sources))
        if source.builtin is not None:
            columns = builtin_columns(source.builtin, source.transform != "none", context)
            gathered.add_columns(columns, dict.fromkeys(columns.values, Origin([context.returns_name])))
        elif source.use != []:
            columns, origin, notes = read_source(source, context)
            gathered.add_reading(f"characteristics[{at + 1}]", notes, columns.digest)
            gathered.add_columns(columns, dict.fromkeys(columns.values, origin))
            gathered.leaks += columns.leaks
    if derived:
        derivation = derive(derived, sources, context)
        gathered.readings += derivation.input_notes
        gathered.add_reading("derived", derivation.notes, derivation.columns.digest)
        gathered.add_columns(derivation.columns, derivation.origins)
        gathered.leaks += [leak for leak in derivation.columns.leaks if leak not in gathered.leaks]
        over_zero = derivation.over_zero
    progress("Dating characteristics", 1, 1)
    if not gathered.origins:
        raise InputError("The study has no characteristic. Name some under 'use' or 'builtin', or in [derived].")
    return over_zero


def _gap_warnings(complete: Flags, missing: pl.DataFrame) -> list[str]:
    if not complete.any():
        raise InputError(f"No row is left after deleting incomplete ones. {costliest(missing, len(complete))}")
    warnings = []
    if filled := int(missing["filled"].sum()):
        warnings.append(f"Filled {counted(filled, 'missing value')} with the median of its date.")
    if complete.mean() < 0.5:
        warnings.append(f"Only {complete.mean():.0%} of the rows are complete. {costliest(missing, len(complete))}")
    return warnings


def _rivals(sources: Sequence[Characteristics], columns: Collection[str]) -> dict[str, tuple[str, float]]:
    """The quality column that the news leftover must not repeat, and the largest correlation allowed."""
    for source in sources:
        quality = source.quality or ("profitability" if "profitability" in columns else None)
        if source.house == "news_leftover" and "news_leftover" in columns and quality is not None:
            if quality not in columns:
                raise InputError(f'quality = "{quality}" is not a column. {suggest(quality, columns)}')
            return {"news_leftover": (quality, source.max_quality_correlation)}
    return {}


def _coverage(panel: Panel, members: pl.DataFrame | None) -> pl.DataFrame:
    by_formation = {
        "year": panel.schedule.year(panel.formations.periods).astype(np.int64),
        "names": np.diff(panel.edges),
        "complete": np.add.reduceat(panel.complete, panel.edges[:-1], dtype=np.int64),
    }
    coverage = pl.DataFrame(by_formation).group_by("year", maintain_order=True).mean()
    if members is None:
        return coverage
    return coverage.join(members.cast({"year": pl.Int64}), "year", "left", maintain_order="left")
