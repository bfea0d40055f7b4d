"""How many independent tries a market's trials and shown signals amount to, from their own returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from outsample import stats
from outsample._core.arrays import Floats, Ints
from outsample.record._series import Series, Shown, aligned


@dataclass(frozen=True)
class Search:
    """Everything that was looked at on one market."""

    tested: Mapping[str, Series]
    """By tag: the returns that each trial's skill test was made on."""
    unknown: int
    """Trials without such a series, as declared ones are. Each counts as independent."""
    shown: Sequence[Shown]

    @cached_property
    def trials(self) -> float:
        """The tries that the bar of any trial allows for."""
        known = stats.effective_tries(*aligned(list(self.tested.values()))) if self.tested else 0.0
        return max(1.0, known + self.unknown)

    @cached_property
    def signals(self) -> float:
        """The tries that the bar of any one signal allows for, in either direction."""
        known = stats.effective_tries(*aligned([shown.series for shown in self.shown]), sides=2) if self.shown else 0.0
        return max(1.0, known + self.unknown)

    def of_signal(self, signal: Shown) -> float:
        """The same, or more for a signal that is a blend of ones that were picked from a table."""
        pool = [shown for shown in self.shown if not shown.made_of and shown.created < signal.created]
        group = _places(pool, signal.made_of)
        if len(group) < 2:
            return self.signals
        series, months = aligned([shown.series for shown in pool])
        flipped = stats.Reselection(series, np.array([shown.t for shown in pool]), months).t_of_blend(group)
        return self.signals + stats.tries_behind(np.abs(flipped), len(months), sides=2)

    def of_model(self, tag: str, created: str, columns: Sequence[Shown]) -> tuple[float, int]:
        """The tries that a model's bar allows for, and from how many signals its columns were picked, if they were.

        Only what was shown before the trial was `created` can have guided it. A column that is
        built from others may have been picked for their sake or for its own, so both are tried.
        """
        before = [shown for shown in self.shown if shown.created < created]
        views = [([shown for shown in before if not shown.made_of], [shown.parts for shown in columns])]
        if any(shown.made_of and shown.created < created for shown in columns):
            # Its own earlier forms, on another universe for instance, were no rivals to a column.
            ids = {shown.id for shown in columns}
            names = {shown.name for shown in columns}
            origins = {shown.made_of[0] for shown in columns if len(shown.made_of) == 1}
            rivals = [
                shown for shown in before if shown.id in ids or (shown.name not in names and shown.id not in origins)
            ]
            views.append((rivals, [(shown.id,) for shown in columns]))
        tested = self.tested[tag]
        scored = tested.first + np.flatnonzero(~np.isnan(tested.values))
        picked = []
        for pool, parts in views:
            flipped_t = _picked_again(pool, parts, columns, scored)
            if flipped_t is not None:
                picked.append((flipped_t, len(pool)))
        if not picked:
            return self.trials, 0
        maxima = np.max([t for t, _ in picked], axis=0)
        if others := [series for key, series in self.tested.items() if key != tag]:
            maxima = np.maximum(maxima, stats.largest_t(*aligned(others)))
        tries = stats.tries_behind(maxima, max(len(scored), 2)) + self.unknown
        return max(tries, self.trials), max(among for _, among in picked)


def _places(pool: Sequence[Shown], wanted: Sequence[str]) -> list[int]:
    keys = set(wanted)
    return [place for place, shown in enumerate(pool) if shown.id in keys]


def _picked_again(
    pool: Sequence[Shown], parts: Sequence[Sequence[str]], columns: Sequence[Shown], scored: Ints
) -> Floats | None:
    """In each flip, the t of a model on the signals with the same ranks. None if nothing was picked."""
    groups = [_places(pool, ids) for ids in parts]
    used = {place for group in groups for place in group}
    if not used or (len(used) == len(pool) and max(map(len, groups)) == 1):
        return None
    fresh = [column for column, group in zip(columns, groups, strict=True) if not group]
    groups = [*filter(None, groups), *([len(pool) + place] for place in range(len(fresh)))]
    series, months = aligned([shown.series for shown in (*pool, *fresh)])
    reselection = stats.Reselection(series, np.array([shown.t for shown in pool]), months, fixed=len(fresh))
    return reselection.t_of_model(groups, np.isin(months, scored))
