"""Turning a result's polars table into a pandas table that is indexed like the caller's own data."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import polars as pl

from outsample.io import positions

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class CallerIndex:
    """What the caller handed in. Nothing is read from it until a pandas table is asked for."""

    returns: Any = None
    """A study's source of returns. If it is pandas, it gives the asset labels and the names of the index."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """The columns of `returns` that the study named for a role."""
    rows: Any = None
    """If this is pandas, a table with a `row` column takes its index from these rows."""

    def to_pandas(self, table: pl.DataFrame) -> "pd.DataFrame":
        import pandas as pd

        if "row" in table.columns and isinstance(self.rows, pd.DataFrame | pd.Series):
            return table.to_pandas().set_axis(self.rows.index[table["row"].to_numpy()])
        levels: list[pd.Index[Any]] = []
        if "date" in table.columns:
            levels.append(self._dates(table["date"]))
        if "asset" in table.columns:
            levels.append(self._assets(table["asset"]))
        frame = table.to_pandas()
        if not levels:
            return frame
        index = pd.MultiIndex.from_arrays(levels) if len(levels) > 1 else levels[0]
        return frame.drop(columns=["date", "asset"], errors="ignore").set_axis(index)

    def _dates(self, dates: pl.Series) -> "pd.Index[Any]":
        import pandas as pd

        index = pd.Index(dates.to_pandas(), name="date")
        for labels in self._label_sets("date"):
            named = labels.name is not None and labels.name == self.columns.get("date")
            if named or isinstance(labels, pd.DatetimeIndex | pd.PeriodIndex):
                if isinstance(labels, pd.DatetimeIndex) and isinstance(index, pd.DatetimeIndex):
                    index = index.as_unit(labels.unit).tz_localize(labels.tz, nonexistent="shift_forward")
                return index.rename(labels.name or "date")
        return index

    def _assets(self, assets: pl.Series) -> "pd.Index[Any]":
        import pandas as pd

        assets = assets.cast(pl.String)
        names = assets.unique().drop_nulls().to_list()
        level_name, labels = self._labels_of(names)
        if assets.has_nulls():
            labels.append(None)
        codes = assets.cast(pl.Enum(names)).to_physical().cast(pl.Int64).fill_null(len(names)).to_numpy()
        return pd.Index(labels, name=level_name).take(codes)

    def _labels_of(self, names: list[str]) -> tuple[Any, list[Any]]:
        """The name of the caller's assets, and each one's own label. They are where most of the `names` are found."""
        level_name: Any = "asset"
        best: list[Any] = list(names)
        most_matches = 0
        for labels in self._label_sets("asset"):
            distinct = labels.unique().dropna()
            if distinct.dtype.kind in "Mmb" or (distinct.dtype.kind == "f" and (distinct.to_numpy() % 1).any()):
                continue
            candidates = distinct.tolist()
            places = positions(names, [_spelling(label) for label in candidates])[:-1]
            matches = int((places >= 0).sum())
            if matches > most_matches:
                most_matches = matches
                level_name = labels.name or "asset"
                best = [candidates[place] if place >= 0 else name for name, place in zip(names, places, strict=True)]
            if most_matches == len(names):
                break
        return level_name, best

    def _label_sets(self, role: str) -> Iterator["pd.Index[Any]"]:
        """Every place in the returns where the labels of a role could be, the likeliest first."""
        import pandas as pd

        sources = self.returns if isinstance(self.returns, Sequence) else [self.returns]
        frames = [pd.DataFrame(source) for source in sources if isinstance(source, pd.DataFrame | pd.Series)]
        if not frames:
            return
        frame = pd.concat(frames) if len(frames) > 1 else frames[0]
        if self.columns.get(role) in list(frame.columns):
            yield pd.Index(frame[self.columns[role]])
        for level in range(frame.index.nlevels):
            labels = frame.index.get_level_values(level)
            if labels.name or labels.dtype.kind != "i":  # Otherwise it only numbers the rows.
                yield labels
        for level in range(frame.columns.nlevels):
            yield frame.columns.get_level_values(level)
        for _, column in frame.items():
            yield pd.Index(column)


def _spelling(label: Any) -> str:
    """As the readers spell it. pandas holds whole numbers as floats once one is missing."""
    return str(int(label)) if isinstance(label, float) and label.is_integer() else str(label).strip()
