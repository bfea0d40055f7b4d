"""The sections of the study file that say where the data is, and how it is spelled."""

from collections.abc import Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, TypeAlias

from pydantic import AfterValidator, Field, field_validator, model_validator

from outsample._core.errors import suggest
from outsample._core.settings import Section

_ROLES = (
    *("date", "asset", "ret", "adj_close", "price", "open", "high", "low", "close", "volume"),
    *("market_cap", "bid", "ask", "start", "end", "rf", "firm", "segment", "sales", "sector"),
    "polarity",
)


# They are known by name, since importing pandas and polars would slow every command.
_FRAME_TYPES = {("pandas", "DataFrame"), ("pandas", "Series"), ("polars", "DataFrame"), ("polars", "LazyFrame")}


def is_frame(given: object) -> bool:
    """Whether it is a table in memory: a pandas frame or series, or a polars frame."""
    return any((base.__module__.partition(".")[0], base.__name__) in _FRAME_TYPES for base in type(given).__mro__)


def check_location(given: Any) -> Any:
    """Return `given`, or raise ValueError if it is not a path, a frame or a list of them."""
    items = given if isinstance(given, list | tuple) and given else [given]
    for item in items:
        if is_frame(item) or (isinstance(item, str | PurePath) and str(item)):
            continue
        if hasattr(item, "shape"):
            raise ValueError(
                f"this {type(item).__name__} has no dates or asset names. Give a pandas frame or series, or a polars "
                "frame."
            )
        raise ValueError(f"{item!r} is not a path. Give a file, folder or glob in quotes.")
    return given


if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

    _OneTable: TypeAlias = str | PurePath | pl.DataFrame | pl.LazyFrame | pd.DataFrame | pd.Series[Any]
    _Tables: TypeAlias = _OneTable | Sequence[_OneTable]
else:
    _Tables = Any  # At run time `check_location` does the checking, without those imports.

Location: TypeAlias = Annotated[_Tables, AfterValidator(check_location)]
"""Where a table is: a file, folder or glob, a frame or series in memory, or a list of them."""
Units = Literal["decimal", "percent"]


class Source(Section):
    """How the cells of a section's files are spelled, where the files cannot tell."""

    columns: dict[str, str] = {}
    """Columns whose names are unusual, as `{ date = "Datum", asset = "Firm" }`."""
    date_order: Literal["day-first", "month-first"] | None = None
    """How to read 03/04/2020. Needed only if no date in the column tells."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. Needed only if no number in the file tells."""

    @field_validator("columns")
    @classmethod
    def _roles_first(cls, columns: dict[str, str]) -> dict[str, str]:
        """A pair may be written either way round: `date = "Datum"` or `Datum = "date"`."""
        roles = {}
        for left, right in columns.items():
            if left in _ROLES:
                roles[left] = right
            elif right in _ROLES:
                roles[right] = left
            else:
                raise ValueError(f"'{left}' is not a role of a column. {suggest(left, _ROLES)}")
        return roles


class Returns(Source):
    """Prices or returns, daily or monthly."""

    path: Location
    """A file, folder or glob, or a list of them. The layout is known from the columns."""
    units: Units = "decimal"
    """The units of a column of returns."""
    delistings: Location | None = None
    """Delisting returns, when they come in a file of their own."""
    holds: Literal["prices", "returns"] | None = None
    """What a table of dates × assets holds. Left out, returns if many values are negative."""


class Factors(Source):
    """Traded factors and the risk-free rate. The model needs them."""

    path: Location
    """A file of Ken French's as published, or a table of dates × series; or a list of them."""
    names: list[str] | None = Field(default=None, min_length=1, max_length=20)
    """The series to hedge. Left out: Mkt-RF, SMB, HML and RMW, or every series of other tables."""
    units: Units = "decimal"
    """The units of your own table. French's files are always read as percent."""


class Characteristics(Source):
    """One source of characteristics. Repeat the section for each."""

    builtin: list[str] | None = None
    """Characteristics to make from the returns file. `["default"]` names the default set."""
    path: Location | None = None
    """A file, folder or glob. In a plain table every column but the keys is a characteristic."""
    use: list[str] | None = None
    """Only these columns or standard accounting characteristics. `[]` leaves the file to `[derived]` alone."""
    ignore: list[str] = []
    """Columns to leave out, of `[derived]` too."""
    categorical: list[str] = []
    """Columns of numbers that are labels, such as industry codes. Text is always a label."""
    transform: Literal["none", "rank"] | None = None
    """`rank` ranks inside each month. Left out, only built-in and standard ones are ranked."""
    known: str | None = None
    """The column that says when a row became known. Left out, it is found by its name."""
    period_end: str | None = None
    """The column that says when a row's period ended. Left out, it is found by its name."""
    lag_months: int | None = Field(default=None, ge=0, le=120)
    """Months from period end to first use. Left out, 6 for annual accounts and 4 for quarterly."""
    stale_months: int | None = Field(default=None, ge=1, le=1200)
    """A value's life. Left out, 18 months from its period end, or 12 from when it was known."""
    timing: Literal["filed", "formation"] | None = None
    """Usable from the day after it is known, or in its own month only. Left out, the dates tell."""
    identifiers: Location | None = None
    """The CCM link table, or any map from this file's identifiers to assets, with date ranges."""
    asset: str | None = None
    """The asset that the file is about, if it is about one."""
    layout: Literal["plain", "gkx"] | None = None
    """Overrule whether rows are dated a month late, as in Gu, Kelly and Xiu's file."""
    house: Literal["revision_breadth", "revenue_concentration", "news_leftover"] | None = None
    """Make this house column from a table of revisions, segments or sector polarity."""
    revision_months: int = Field(default=3, ge=1, le=12)
    """The months over which `revision_breadth` counts."""
    sectors: Location | None = None
    """For `news_leftover`: a dated table of each asset's sector."""
    macro: Location | None = None
    """For `news_leftover`: series to regress out, dated when they became known."""
    quality: str | None = None
    """For `news_leftover`: the profitability or quality column that it must not repeat."""
    max_quality_correlation: float = Field(default=0.7, gt=0, le=1)
    """A cut drops `news_leftover` if its training correlation with `quality` is larger in size."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.builtin is None) == (self.path is None):
            raise ValueError("give either 'builtin' or 'path'. Each source has its own section.")
        stray = sorted(self.model_fields_set - {"builtin", "transform"})
        if self.builtin is not None and stray:
            raise ValueError(f"'{stray[0]}' applies to files, not to built-ins. Remove it.")
        if self.timing == "formation" and (self.period_end or self.lag_months):
            raise ValueError('timing = "formation" has no period end and no lag. Remove one side.')
        if self.house == "news_leftover" and self.sectors is None:
            raise ValueError("news_leftover needs 'sectors', a dated table of each asset's sector.")
        return self
