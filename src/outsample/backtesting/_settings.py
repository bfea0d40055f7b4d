"""The sections of the study file that describe a strategy and its cross-validation."""

import math
from itertools import product
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from outsample._core.dates import TRADING_DAYS_A_MONTH
from outsample._core.settings import Section
from outsample.io import Location
from outsample.portfolio import KellyFraction

MOST_VARIANTS = 500
BUILT_IN = ("momentum", "mean-reversion", "model", "weights")
_Count = Annotated[int, Field(ge=1, le=100_000)]
_Days = Annotated[int, Field(ge=0, le=100_000)]
_Share = Annotated[float, Field(gt=0, lt=1)]


class KellyPool(Section):
    """`kelly = { ... }` under `[strategy]`: scale exposure by Kelly on the latest closed holdings."""

    months: _Count | list[_Count] = 24
    """The pool holds this many months of closed holdings, paper ones too."""
    fraction: KellyFraction = 0.5
    """The share of full Kelly."""
    cap: float = Field(default=1.0, gt=0, le=4)
    """The most exposure."""


class KillSwitch(Section):
    """`kill_switch = { ... }` under `[strategy]`: go flat while paper equity is deep under its peak."""

    drawdown: _Share | list[_Share] = 0.2
    """The limit. Trading resumes at half of it."""


class Strategy(Section):
    """What `backtest` trades. Days are trading days, and a month is 21. A list makes a grid of variants."""

    kind: Any = "momentum"
    """`momentum`, `mean-reversion`, `model`, `weights`, or your function or class as `"file.py:name"`."""
    lookback: _Count | list[_Count] | None = None
    """Days of returns that a built-in signal ranks on. Left out, 252 for momentum and 21 for mean reversion."""
    skip: _Days | list[_Days] | None = None
    """The latest days that it leaves out. Left out, 21 for momentum (if the lookback is longer) and 0 otherwise."""
    holdings: _Count | list[_Count] = 50
    """Names held at equal weights, on each side."""
    long_short: bool = False
    """Also short the lowest scores, for 100% long and 100% short."""
    rebalance: Literal["monthly", "weekly", "daily"] = "monthly"
    """Signals are taken at the last close of each such period."""
    same_close: bool = False
    """For monthly data only: trade at the signal's own close, not a whole month later."""
    weights: Location | None = None
    """For `kind = "weights"`: a table of `date, asset, weight`, dated when decided."""
    book: Literal["plain", "kelly"] = "plain"
    """For `kind = "model"`: which of its books."""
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
        if not 0 < (count := math.prod(len(values) for values in self._axes().values())) <= MOST_VARIANTS:
            raise ValueError(
                f"the grid has {count:,} variants, and 1 to {MOST_VARIANTS} are allowed. Shorten its lists."
            )
        return self

    @property
    def window(self) -> tuple[Any, Any]:
        """The lookback and skip of one variant of a built-in signal."""
        momentum, month = self.kind == "momentum", TRADING_DAYS_A_MONTH
        lookback: Any = self.lookback or (12 * month if momentum else month)
        return lookback, month * (momentum and lookback > month) if self.skip is None else self.skip

    def _axes(self) -> dict[str, list[Any]]:
        given = {key: getattr(self, key) for key in ("lookback", "skip", "holdings")}
        given |= {
            "months": self.kelly and self.kelly.months,
            "drawdown": self.kill_switch and self.kill_switch.drawdown,
        }
        return {key: list(dict.fromkeys(value)) if isinstance(value, list) else [value] for key, value in given.items()}

    def variants(self) -> dict[str, "Strategy"]:
        """Each point of the grid, with no lists left, under a name that says which it is."""
        axes, found = self._axes(), {}
        for point in product(*axes.values()):
            chosen = dict(zip(axes, point, strict=True))
            name = ", ".join(f"{key} {value}" for key, value in chosen.items() if len(axes[key]) > 1)
            months, drawdown = chosen.pop("months"), chosen.pop("drawdown")
            chosen["kelly"] = self.kelly and self.kelly.model_copy(update={"months": months})
            chosen["kill_switch"] = self.kill_switch and KillSwitch(drawdown=drawdown)
            found[name or "the strategy"] = self.model_copy(update=chosen)
        return found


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
