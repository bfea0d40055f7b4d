"""Rises in price that are too large to be real."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from outsample._core.arrays import Flags, Ints
from outsample._core.dates import as_day, month_label, month_of
from outsample._core.errors import InputError, counted
from outsample.io import SourceNotes
from outsample.market._history import History
from outsample.market._settings import Universe
from outsample.market.bars.bars import Bars

_SPOILED = (
    "ret",
    "bridged_ret",
    "days",
    "day_sum",
    "day_squares",
    "best_day",
    "final_day",
    "high",
    "impact",
    "overnight",
)


@dataclass(frozen=True)
class BreakRule:
    limit: float
    """The most that a price may grow from one good quote to the next."""
    months_barred: int
    overruled: list[tuple[str, int]]
    """The assets and months in which a rise is real."""

    @classmethod
    def of(cls, settings: Universe, bars: Bars) -> "BreakRule":
        limit = settings.daily_break if bars.frequency == "day" else settings.monthly_break
        overruled = [(kept.asset, int(month_of(as_day(kept.date)))) for kept in settings.keep_breaks]
        return cls(limit, settings.break_months, overruled)

    def is_kept(self, assets: list[str], asset: Ints, days: Ints) -> Flags:
        pairs = zip(asset.tolist(), month_of(days).tolist(), strict=True)
        return np.array([(assets[place], month) in self.overruled for place, month in pairs], bool)

    def apply(self, history: History) -> tuple[History, Flags]:
        """The history without the periods that broke, and the cells that are barred from then on."""
        cells, _, kept = self._find(history)
        cells = cells[~kept]
        barred = np.zeros(history.edges[-1], bool)
        if not len(cells):
            return history, barred
        period = history.period[cells]
        last_barred = period + history.schedule.periods_in(self.months_barred) - 1
        barred[history.spells(history.asset_of(cells), period, last_barred)[0]] = True
        spoiled = {key: history.fields[key].copy() for key in _SPOILED if key in history.fields}
        for values in spoiled.values():
            values[cells] = np.nan
        return replace(history, fields=history.fields | spoiled), barred

    def listed(self, history: History) -> pl.DataFrame:
        """The `asset`, `date` and `rise` of each period's largest break, and whether it is `kept`."""
        cells, days, kept = self._find(history)
        columns = {
            "asset": pl.Series([history.assets[asset] for asset in history.asset_of(cells)], dtype=pl.String),
            "date": pl.Series(days).cast(pl.Date),
            "rise": history.fields.get("rise", np.empty(0))[cells],
            "kept": kept,
        }
        return pl.DataFrame(columns)

    def check_and_warn(self, history: History, monthly: History, notes: SourceNotes) -> None:
        breaks = self.listed(history)
        if self.overruled:
            self._check_overruled(pl.concat([breaks, self.listed(monthly)]), monthly)
        broken = breaks.filter(~pl.col("kept"))
        if broken.height:
            periods = counted(broken.height, history.schedule.unit)
            notes.warn(
                f"a price rose more than {self.limit:g}× in one step in {periods} "
                f"of {counted(broken['asset'].n_unique(), 'asset')}. Each such break has no return, and "
                f"keeps the asset out for {self.months_barred} months."
            )

    def _check_overruled(self, breaks: pl.DataFrame, monthly: History) -> None:
        known = {(asset, int(month_of(as_day(date)))) for asset, date in breaks.select("asset", "date").iter_rows()}
        for asset, month in self.overruled:
            if (asset, month) not in known and month <= monthly.schedule.month(monthly.last_period):
                raise InputError(
                    f"keep_breaks names {asset} in {month_label(month)}, which has no break. "
                    "Remove it; `outsample check` lists the breaks."
                )

    def _find(self, history: History) -> tuple[Ints, Ints, Flags]:
        """The cells with a rise over the limit, its day, and whether it is kept."""
        rise, rise_day = (history.fields.get(key, np.empty(0)) for key in ("rise", "rise_day"))
        cells = np.flatnonzero(rise > self.limit)
        days = rise_day[cells].astype(np.int32)
        return cells, days, self.is_kept(history.assets, history.asset_of(cells), days)
