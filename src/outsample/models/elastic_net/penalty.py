"""Picking the penalty of a cut from earlier cuts alone, for the data and for each repeat."""

import numpy as np

from outsample._core.arrays import Flags, Floats, Ints, ratio
from outsample.models._settings import Model

_UNTIL_THERE_IS_EVIDENCE = 0.02


class PenaltyPicker:
    def __init__(self, settings: Model) -> None:
        self._settings = settings
        fixed = [] if isinstance(settings.penalty, str) else [settings.penalty]
        self.grid: Floats = np.unique(settings.penalties + fixed)[::-1]
        self._default = int(np.abs(np.log(self.grid / (fixed or [_UNTIL_THERE_IS_EVIDENCE])[0])).argmin())
        shape = (1 + settings.sign_flips, len(self.grid))
        self._kept, self._at_risk, self._error = np.zeros((3, *shape))
        self._live: Flags | None = None

    @property
    def needs_errors(self) -> bool:
        return self._settings.penalty == "validation"

    def pick(self) -> Ints:
        """For each repeat, a place in `grid`, which runs from the largest penalty down."""
        picks = np.full(len(self._error), self._default)
        if self.needs_errors and self._live is not None:
            return self._error.argmin(axis=1)
        if self._settings.penalty == "keep-rate":
            passes = ratio(self._kept, self._at_risk) >= self._settings.min_keep_rate - 1e-12
            smallest = (passes * np.arange(len(self.grid))).max(axis=1)  # The largest if none passes.
            return np.where(self._at_risk.any(axis=1), smallest, picks)
        return picks

    def learn(self, live: Flags, errors: Floats | None) -> None:
        """Take in a finished cut: repeats × penalties × columns, and the forward squared errors."""
        if self._live is not None:
            self._kept += (self._live & live).sum(axis=2)
            self._at_risk += self._live.sum(axis=2)
        self._live = live
        if errors is not None:
            self._error += errors
