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
        known = stats.effective_tries(*aligned([each.series for each in self.shown]), sides=2) if self.shown else 0.0
        return max(1.0, known + self.unknown)

    def of_signal(self, signal: Shown) -> float:
        """The same, or more for a signal that is a blend of ones that were picked from a table."""
        pool = [each for each in self.shown if not each.made_of and each.created < signal.created]
        if len(group := _places(pool, signal.made_of)) < 2:
            return self.signals
        series, months = aligned([each.series for each in pool])
        flipped = stats.Reselection(series, np.array([each.t for each in pool]), months).t_of_blend(group)
        return self.signals + stats.tries_behind(np.abs(flipped), len(months), sides=2)

    def of_model(self, tag: str, created: str, columns: Sequence[Shown]) -> tuple[float, int]:
        """The tries that a model's bar allows for, and from how many signals its columns were picked, if they were.

        Only what was shown before the trial was `created` can have guided it. A column that is
        built from others may have been picked for their sake or for its own, so both are tried.
        """
        before = [each for each in self.shown if each.created < created]
        views = [([each for each in before if not each.made_of], [each.parts for each in columns])]
        if any(each.made_of and each.created < created for each in columns):
            # Its own earlier forms, on another universe for instance, were no rivals to a column.
            ids, names = {each.id for each in columns}, {each.name for each in columns}
            origins = {each.made_of[0] for each in columns if len(each.made_of) == 1}
            rivals = [each for each in before if each.id in ids or (each.name not in names and each.id not in origins)]
            views.append((rivals, [(each.id,) for each in columns]))
        own = self.tested[tag]
        scored = own.first + np.flatnonzero(~np.isnan(own.values))
        picked = [
            (t, len(pool)) for pool, parts in views if (t := _picked_again(pool, parts, columns, scored)) is not None
        ]
        if not picked:
            return self.trials, 0
        maxima = np.max([t for t, _ in picked], axis=0)
        if others := [series for key, series in self.tested.items() if key != tag]:
            maxima = np.maximum(maxima, stats.largest_t(*aligned(others)))
        tries = stats.tries_behind(maxima, max(len(scored), 2)) + self.unknown
        return max(tries, self.trials), max(among for _, among in picked)


def _places(pool: Sequence[Shown], wanted: Sequence[str]) -> list[int]:
    keys = set(wanted)
    return [at for at, each in enumerate(pool) if each.id in keys]


def _picked_again(
    pool: Sequence[Shown], parts: Sequence[Sequence[str]], columns: Sequence[Shown], scored: Ints
) -> Floats | None:
    """In each flip, the t of a model on the signals with the same ranks. None if nothing was picked."""
    groups = [_places(pool, each) for each in parts]
    used = {at for group in groups for at in group}
    if not used or (len(used) == len(pool) and max(map(len, groups)) == 1):
        return None
    fresh = [column for column, group in zip(columns, groups, strict=True) if not group]
    groups = [*filter(None, groups), *([len(pool) + at] for at in range(len(fresh)))]
    series, months = aligned([each.series for each in (*pool, *fresh)])
    again = stats.Reselection(series, np.array([each.t for each in pool]), months, fixed=len(fresh))
    return again.t_of_model(groups, np.isin(months, scored))
