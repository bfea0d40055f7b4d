"""The skill test of a book, and the same test with each possible flaw taken out. None of it depends on the ledger."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from outsample import stats
from outsample._core.arrays import Floats


@dataclass(frozen=True)
class Check:
    """The skill test again, after some change."""

    name: str
    t: float
    fall: float
    """By how many standard errors of the difference the alpha fell."""

    def opposite(self) -> "Check":
        """The same check on the book traded in reverse."""
        return Check(self.name, -self.t, -self.fall)


@dataclass(frozen=True)
class Evidence:
    """All that a verdict needs to know of one book over one window."""

    alpha: float
    error: float
    degrees: int
    checks: list[Check]
    """One for each doubt that could be tested, under its name."""
    second_half: Check
    """The second half of the window alone, and its fall from the first."""
    ic: float = np.nan
    ic_t: float = np.nan
    sharpe: float = np.nan

    @property
    def t(self) -> float:
        return stats.Estimate(self.alpha, self.error, self.degrees).t

    def as_it_earned(self) -> "Evidence":
        """Of the opposite book, if this one lost."""
        if not self.alpha < 0:
            return self
        return replace(
            self,
            alpha=-self.alpha,
            checks=[check.opposite() for check in self.checks],
            second_half=self.second_half.opposite(),
            ic=-self.ic,
            ic_t=-self.ic_t,
            sharpe=-self.sharpe,
        )


def examine(
    returns: Floats, factors: Floats, hedges: Floats, changes: Mapping[str, Floats], other_factors: Floats
) -> list[tuple[Evidence, stats.Alpha]]:
    """The evidence on each of some books, with the skill test that it starts from.

    Parameters
    ----------
    returns : periods × books, hedged.
    factors : periods × factors.
    hedges : periods × books × factors, as `stats.skill_test` takes them.
    changes : by doubt, periods × books: what each would have earned more without that flaw.
    other_factors : periods × the series that are not hedged.
    """
    tests = stats.skill_tests(returns, factors, hedges)
    retests = {
        name: stats.skill_tests(returns + change, factors, hedges) for name, change in changes.items() if change.any()
    }
    if other_factors.size:
        retests["other factors"] = stats.skill_tests(returns, np.hstack([factors, other_factors]), hedges)
    results = []
    for book, test in enumerate(tests):
        checks = [Check(name, retest[book].t, stats.fall(test, retest[book]).t) for name, retest in retests.items()]
        evidence = Evidence(test.value, test.error, test.degrees, checks, _second_half(test.adjusted))
        results.append((evidence, test))
    return results


def _second_half(adjusted: Floats) -> Check:
    known = adjusted[~np.isnan(adjusted)]
    first, second = np.split(known, [len(known) // 2])
    return Check("second half", stats.mean_test(second).t, -stats.change_in_mean(first, second).t)
