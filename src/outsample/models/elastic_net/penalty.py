"""Picking the penalty of a fold from earlier folds alone, for the data and for each repeat."""

import numpy as np

from outsample._core.arrays import Flags, Floats, Ints, ratio
from outsample.models._settings import Model

_UNTIL_THERE_IS_EVIDENCE = 0.02


class PenaltyPicker:
    """Applies a study's `penalty`, be it a number or a rule. Call `pick` and then `learn` at each fold."""

    def __init__(self, settings: Model) -> None:
        self._settings = settings
        penalties = list(settings.penalties)
        default = _UNTIL_THERE_IS_EVIDENCE
        if not isinstance(settings.penalty, str):
            default = settings.penalty
            penalties.append(default)
        self.grid: Floats = np.unique(penalties)[::-1]
        """The penalties at which every fold is fitted, from the largest down."""
        self._default_place = int(np.abs(np.log(self.grid / default)).argmin())
        self._last_live: Flags | None = None
        # Repeats × grid, summed over the folds so far.
        shape = (1 + settings.sign_flips, len(self.grid))
        self._were_live = np.zeros(shape)
        self._stayed_live = np.zeros(shape)
        self._errors = np.zeros(shape)

    @property
    def needs_errors(self) -> bool:
        return self._settings.penalty == "validation"

    def pick(self) -> Ints:
        """For each repeat, a place in `grid`."""
        if self.needs_errors and self._last_live is not None:
            return self._errors.argmin(axis=1)
        if self._settings.penalty == "keep-rate":
            return self._pick_by_keep_rate()
        return np.full(len(self._errors), self._default_place)

    def learn(self, live: Flags, errors: Floats | None) -> None:
        """Takes in a fold: `live` is repeats × grid × columns, and its test `errors` are repeats × grid."""
        if self._last_live is not None:
            self._were_live += self._last_live.sum(axis=2)
            self._stayed_live += (self._last_live & live).sum(axis=2)
        self._last_live = live
        if errors is not None:
            self._errors += errors

    def _pick_by_keep_rate(self) -> Ints:
        """The smallest penalty whose keep-rate is high enough, or the largest if there is none."""
        passes = ratio(self._stayed_live, self._were_live) >= self._settings.min_keep_rate - 1e-12
        last_to_pass = np.where(passes, np.arange(len(self.grid)), 0).max(axis=1)
        has_evidence = self._were_live.any(axis=1)
        return np.where(has_evidence, last_to_pass, self._default_place)
