"""The design of a pre-registered experiment, and the built-in one on the stateful leak."""

import math
import string
from itertools import product
from typing import Any, Literal, Self

from pydantic import Field, PositiveFloat, field_validator, model_validator

from outsample._core.settings import Section
from outsample.workflows._study import Study

MOST_CELLS = 100
OF_THE_MODEL = ("alpha_t", "ic")

STATEFUL_LEAK = """\
# Does the Kelly pool carry test returns into training?

A strategy that sizes itself from its own history remembers a test block long after a usual purge has ended. The direct
measure of that is how far a split's training Sharpe ratio moves when only its test blocks are disturbed. Without a leak
it is zero.

| | purge 252 | purge 504 |
|---|---|---|
| pool of 24 months | A | B |
| pool of 12 months | C | D |

The verdict is the first of these that holds:

1. **material leak**: in some split of some cell, the training Sharpe ratio moves by 0.1 a year or more.
2. **inconclusive**: it moves by less, but would not have reached 0.1 even with no purge at all.
3. **bounded**.

Split PBO and the correlation of training and test Sharpe stand beside it, with the verdict that their fixed bars would
give: "material leak" for the interaction (A − B) − (C − D), else "design sensitivity" for a main effect. Chance often
passes those bars, so they do not decide.

```toml
version = 2
study = {study}
calibrate = false

[overrides]
"cpcv.state" = "carried"

[grid]
"strategy.kelly.months" = [24, 12]
"cpcv.purge" = [252, 504]

[bars]
leak = 0.1
split_pbo = "step"  # the largest step among the cells
correlation = 0.15

[verdicts]
leak = "material leak"
interaction = "material leak"
main_effect = "design sensitivity"
neither = "bounded"
inconclusive = "inconclusive"
```
"""


class Verdicts(Section):
    interaction: str
    main_effect: str
    neither: str
    leak: str = "material leak"
    inconclusive: str = "inconclusive"


class Design(Section):
    """The TOML block of a memo."""

    version: Literal[1, 2] = 1
    study: str
    overrides: dict[str, Any] = Field(default_factory=dict)
    grid: dict[str, list[Any]] = Field(min_length=1)
    bars: dict[Literal["leak", "split_pbo", "correlation", "sharpe", "alpha_t", "ic"], Any] = Field(min_length=1)
    directions: dict[str, Literal["positive", "negative"]] = Field(default_factory=dict)
    verdicts: Verdicts
    calibrate: bool = True
    placebos: int = Field(default=200, ge=20, le=5000)
    false_alarms: PositiveFloat = Field(default=0.05, lt=1)

    @field_validator("overrides", "grid", mode="before")
    @classmethod
    def _dotted(cls, given: Any) -> Any:
        """TOML reads a dotted key without quotes as nested tables."""
        if not isinstance(given, dict):
            return given
        flat: dict[str, Any] = {}
        for key, value in given.items():
            if isinstance(value, dict):
                flat |= {f"{key}.{inner}": setting for inner, setting in cls._dotted(value).items()}
            else:
                flat[key] = value
        return flat

    @model_validator(mode="after")
    def _can_be_run(self) -> Self:
        cells = math.prod(self.shape)
        if not 2 <= cells <= MOST_CELLS:
            raise ValueError(f"the grid has {cells:,} cells, and 2 to {MOST_CELLS} are allowed. Change its lists.")
        for name, bar in self.bars.items():
            is_step = name == "split_pbo" and bar == "step"
            if not (is_step or (isinstance(bar, int | float) and bar > 0)):
                raise ValueError(f'the bar for {name} is {bar!r}. Give a number above 0, or "step" for split_pbo.')
        if stray := sorted(set(self.directions) - set(self.grid_bars)):
            raise ValueError(f"'{stray[0]}' has a direction, but no bar for its effects. Give it one, or remove it.")
        if self.of_the_model and (self.calibrate or not set(self.bars) <= set(OF_THE_MODEL)):
            raise ValueError(
                "alpha_t and ic are the model's. They cannot be mixed with a backtest's statistics, and need calibrate "
                "= false."
            )
        return self

    @property
    def of_the_model(self) -> bool:
        return bool(set(self.bars) & set(OF_THE_MODEL))

    @property
    def grid_bars(self) -> dict[str, Any]:
        """Those on the differences between cells. The leak is measured inside each cell."""
        return {name: bar for name, bar in self.bars.items() if name != "leak"}

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.grid.values()))

    def cells(self) -> dict[str, dict[str, Any]]:
        """Each cell's point of the grid, under its letter. The last key changes fastest."""
        letters = [*string.ascii_uppercase, *map("".join, product(string.ascii_uppercase, repeat=2))]
        return {
            name: dict(zip(self.grid, point, strict=True))
            for name, point in zip(letters, product(*self.grid.values()), strict=False)
        }


def overridden(study: Study, overrides: dict[str, Any]) -> Study:
    """A copy with settings given by dotted keys. The study file is never touched."""
    for key, value in overrides.items():
        for part in reversed(key.split(".")):
            value = {part: value}
        study = study.replace(**value)
    return study
