"""The sections of the study file that describe a strategy and its cross-validation."""

import math
from itertools import product
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from outsample._core.settings import Section
from outsample.io import Location
from outsample.portfolio import CONSTRUCTORS, Constructor, KellyPool, KillSwitch

_MOST_VARIANTS = 500
BUILT_IN = ("momentum", "mean-reversion", "model", "weights")
_Count = Annotated[int, Field(ge=1, le=100_000)]
_Days = Annotated[int, Field(ge=0, le=100_000)]


class Strategy(Section):
    """What `backtest` trades. Days are trading days, and a monthly bar is 21. A list makes a grid of variants."""

    kind: Any = "momentum"
    """`momentum`, `mean-reversion`, `model`, `weights`, or your function or class as `"file.py:name"`."""
    lookback: _Count | list[_Count] | None = None
    """Days of returns that a built-in signal ranks on. Left out, a year for momentum and a month for mean reversion."""
    skip: _Days | list[_Days] | None = None
    """The latest days that it leaves out. Left out, a month for momentum (if the lookback is longer) and 0
    otherwise."""
    holdings: _Count | list[_Count] = 50
    """Names that the `top` book holds, on each side."""
    long_short: bool = False
    """The `top` book also shorts the lowest scores, for 100% long and 100% short."""
    rebalance: Literal["monthly", "weekly", "daily"] | None = None
    """Signals are taken at the last close of each such period. Left out, at each formation of the schedule."""
    same_close: bool | None = None
    """For weekly or monthly data: trade at the signal's own close, not a bar later. Left out, only the model does."""
    weights: Location | None = None
    """For `kind = "weights"`: a table of `date, asset, weight`, dated when decided."""
    book: Any = None
    """`top`, `plain`, `deciles`, the model's `kelly`, or an `outsample.Constructor`. Left out, `plain` for the
    model, else `top`."""
    kelly: KellyPool | None = None
    """The Kelly pool; see below."""
    kill_switch: KillSwitch | None = None
    """The kill switch; see below."""
    nulls: int = Field(default=200, ge=20, le=5000)
    """Random strategies with the same turnover and sizing."""
    seed: int = Field(default=0, ge=0, lt=2**31)
    """Seeds the nulls and the measurement of reach."""

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if not (callable(self.kind) or (isinstance(self.kind, str) and (self.kind in BUILT_IN or ".py:" in self.kind))):
            raise ValueError(f'kind = {self.kind!r} is unknown. Give one of {", ".join(BUILT_IN)}, or "file.py:name".')
        if (self.kind == "weights") != (self.weights is not None):
            raise ValueError("kind = \"weights\" and the path of a 'weights' table go together. Give both or neither.")
        count = math.prod(len(values) for values in self._axes().values())
        if not 0 < count <= _MOST_VARIANTS:
            raise ValueError(
                f"the grid has {count:,} variants, and 1 to {_MOST_VARIANTS} are allowed. Shorten its lists."
            )
        if isinstance(self.book, type):
            raise ValueError(f"book is the class {self.book.__name__}. Give an instance: {self.book.__name__}().")
        named_book = isinstance(self.book, str) and self.book in (*CONSTRUCTORS, "kelly")
        if not (self.book is None or named_book or isinstance(self.book, Constructor)):
            raise ValueError(f"book = {self.book!r} is unknown. Give one of {', '.join(CONSTRUCTORS)} or kelly.")
        if self.book == "kelly" and self.kind != "model":
            raise ValueError('book = "kelly" needs the classifier of kind = "model". For any other, set kelly = {}.')
        return self

    @property
    def chosen_book(self) -> Any:
        """`book`, or its default for this kind."""
        if self.book is not None:
            return self.book
        return "plain" if self.kind == "model" else "top"

    def window(self, days_per_year: int) -> tuple[Any, Any]:
        """The lookback and skip of one variant of a built-in signal."""
        month = round(days_per_year / 12)
        if self.kind != "momentum":
            return self.lookback or month, self.skip or 0
        lookback: Any = self.lookback or days_per_year
        usual_skip = month if lookback > month else 0
        return lookback, usual_skip if self.skip is None else self.skip

    def _axes(self) -> dict[str, list[Any]]:
        given = {key: getattr(self, key) for key in ("lookback", "skip", "holdings")}
        given |= {
            "months": self.kelly and self.kelly.months,
            "drawdown": self.kill_switch and self.kill_switch.drawdown,
        }
        return {key: list(dict.fromkeys(value)) if isinstance(value, list) else [value] for key, value in given.items()}

    def variants(self) -> dict[str, "Strategy"]:
        """Each point of the grid, with no lists left, under a name that says which it is."""
        axes = self._axes()
        variants = {}
        for point in product(*axes.values()):
            chosen = dict(zip(axes, point, strict=True))
            name = ", ".join(f"{key} {value}" for key, value in chosen.items() if len(axes[key]) > 1)
            # Only what is stated is replaced, so that a variant states no more than its grid.
            changes = {key: chosen[key] for key in self.model_fields_set & {"lookback", "skip", "holdings"}}
            if self.kelly:
                changes["kelly"] = self.kelly.model_copy(update={"months": chosen["months"]})
            if self.kill_switch:
                changes["kill_switch"] = KillSwitch(drawdown=chosen["drawdown"])
            variants[name or "the strategy"] = self.model_copy(update=changes)
        return variants


class Cpcv(Section):
    """Combinatorial purged cross-validation of a backtest. Days are trading days, and a month is 21."""

    groups: int = Field(default=6, ge=2, le=100)
    """The dates are cut into this many groups."""
    test_groups: int = Field(default=2, ge=1)
    """Each choice of this many is one split's test."""
    state: Literal["sealed", "carried"] = "sealed"
    """`sealed` lets overlays learn from a split's training days only. `carried` uses one run through everything."""
    purge: Any = "auto"
    """Days dropped on both sides of a test block. `auto` drops a holding period before, and the reach after."""
    embargo: _Days = 5
    """More days dropped after the purge."""
    min_train_days: _Count = 252
    """A split with fewer is dropped."""
    min_test_days: _Count = 63
    """A split with fewer is dropped."""
    pbo_blocks: int = Field(default=16, ge=2, le=22, multiple_of=2)
    """Blocks for the PBO of a grid."""
    trial_variance: float | None = Field(default=None, ge=0)
    """Of the trials' Sharpe ratios for one period, for the deflated Sharpe. Left out, that of no skill: 1/T."""

    @model_validator(mode="after")
    def _days_or_auto(self) -> Self:
        if self.purge != "auto" and not (type(self.purge) is int and 0 <= self.purge <= 100_000):
            raise ValueError(f'purge = {self.purge!r} is not a number of days. Give one, or "auto".')
        return self
