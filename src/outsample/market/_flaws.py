"""Signs in the returns themselves that a file lacks its dead names, or that its prices are not adjusted."""

import math
from statistics import NormalDist

import numpy as np
import polars as pl

from outsample import stats
from outsample._core.arrays import Flags, Floats, Ints, demeaned, or_zero, ratio, run_edges
from outsample._core.errors import counted
from outsample.io import SourceNotes
from outsample.market._history import History
from outsample.market._settings import Universe

# CRSP loses about 7% of its names a year, and the S&P 500 over 2% to takeovers and failures.
_FEWEST_EXITS_A_YEAR = 0.01
# On US, Indian and Chinese stocks, an exit follows such a fall 1.7 to 2.5 times as often as any month does.
_LARGE_FALL = 0.4
_FALL_MONTHS = 12
_ALMOST_NONE = 1 / 3
_NO_MORE_THAN_USUAL = 1.5
_BEYOND_CHANCE = 2.5
_SAMPLED_CELLS = 200_000
# Log returns around a 2-for-1 split, and a band as wide that is too shallow for one.
_HALVED = (-0.8, -0.59)
_SHALLOWER = (-0.56, -0.35)
_HALVED_IN_A_DAY = (0.46, 0.56)
_SHALLOWER_IN_A_DAY = (0.36, 0.46)


def find_flaws(
    history: History,
    member: Flags | None,
    coverage: pl.DataFrame | None,
    settings: Universe,
    close_only: bool,
    notes: SourceNotes,
) -> dict[str, str]:
    """A sentence for each of the doubts "survivors" and "unadjusted prices" that applies.

    `history` is monthly. `member` flags the cells of a membership table, and `coverage` has each year's `members` and
    the `share` of them with prices. What `complete = true` overrules is noted in `notes`.
    """
    seen = _few_losers(history, member)
    if seen and settings.complete:
        notes.warn(f"{seen}. The study's author states that no dead name is missing (complete = true).")
        seen = None
    remedy = " If none is missing, state that with complete = true under [universe]."
    if coverage is not None:
        priced = float(np.average(coverage["share"], weights=coverage["members"]))
        if priced < settings.min_coverage:
            seen = "; ".join(filter(None, [f"only {math.floor(100 * priced)}% of the members have prices", seen]))
            remedy = ""
    flaws = {}
    if seen:
        flaws["survivors"] = (
            f"This result may be biased by survival: {seen}. If names that died are missing, that makes skill out of "
            f"nothing.{remedy}"
        )
    if close_only and (jumps := _split_like_jumps(history)):
        flaws["unadjusted prices"] = (
            f"The prices may not be adjusted: the file has only a close, and it falls as in a split "
            f"{counted(jumps, 'time')}, more often than crashes explain. A model can learn to foresee splits."
        )
    return flaws


def _few_losers(history: History, member: Flags | None) -> str | None:
    """What was seen, if too few names leave, or too few of them after a fall."""
    if member is None:
        inside = np.ones(history.edges[-1], bool)
        place = "the file"
        exits = history.edges[1:][history.last < history.last_period] - 1
        names = len(history.assets)
    else:
        inside = member & (history.period < history.last_period)
        place = "the universe"
        cells = np.flatnonzero(inside)
        ends = cells[run_edges(cells - np.arange(len(cells)), history.asset[cells])[1:] - 1]  # Of unbroken spells.
        # A member's last formation earns one more month, in which it may fail.
        exits = ends[history.period[ends] < history.last_period - 1]
        exits = np.minimum(exits + 1, history.edges[history.asset[exits] + 1] - 1)
        names = len(np.unique(history.asset[ends]))
    yearly = 12 * len(exits) / inside.sum()
    if yearly < _FEWEST_EXITS_A_YEAR:
        few = f"only {len(exits):,}" if len(exits) else "none"
        return f"{few} of {counted(names, 'name')} ever leave {place} ({yearly:.1%} a year)"

    sample = np.flatnonzero(inside)[:: max(1, len(inside) // _SAMPLED_CELLS)]
    usual = _after_a_fall(history, sample).mean()
    falls = int(_after_a_fall(history, exits).sum())
    expected = usual * len(exits)
    seen = (
        f"{falls:,} of {counted(len(exits), 'exit')} from {place} follow a fall of {_LARGE_FALL:.0%} within a year, "
        f"where chance alone gives {expected:,.0f}"
    )
    if falls <= _ALMOST_NONE * expected and falls < expected - _BEYOND_CHANCE * math.sqrt(expected):
        return f"only {seen}"
    # Takeovers strike at random. If they are the only exits, the missing failures show as losers that always recover.
    if falls < _NO_MORE_THAN_USUAL * expected and (t := _rebound(history, inside)) > _BEYOND_CHANCE:
        return f"{seen}, and the names that had fallen furthest went on to beat the rest (t = {t:.1f})"
    return None


def _log_returns(returns: Floats) -> Floats:
    return np.log1p(np.maximum(returns, -0.999))


def _after_a_fall(history: History, cells: Ints) -> Flags:
    """Whether each cell lies a large fall under its high of the last year."""
    since = np.zeros(len(cells))
    deepest = np.zeros(len(cells))
    age = history.age[cells]
    for back in range(_FALL_MONTHS):
        since += (age >= back) * or_zero(_log_returns(history.fields["ret"].take(cells - back, mode="clip")))
        np.minimum(deepest, since, out=deepest)
    return deepest < math.log(1 - _LARGE_FALL)


def _rebound(history: History, inside: Flags) -> float:
    """The t of the alpha, on the average name, of buying each name by how far it is under its all-time high."""
    level = pl.col("step").cum_sum()
    steps = pl.DataFrame({"asset": history.asset, "step": or_zero(_log_returns(history.fields["ret"]))})
    depth = steps.select((level.cum_max().clip(0) - level).over("asset")).to_series().to_numpy()
    later = history.next_period(history.fields["ret"])
    cells = np.flatnonzero(inside & ~np.isnan(later))
    month = history.period[cells] - history.first_period
    earned = later[cells]
    tilt = demeaned(depth[cells], month)
    book = ratio(np.bincount(month, tilt * earned), np.bincount(month, np.abs(tilt)))
    average = ratio(np.bincount(month, earned), np.bincount(month))
    return stats.alpha(book, average[:, None]).t


def _split_like_jumps(history: History) -> int:
    """How many falls look like splits, if they are too many to be crashes; else zero.

    Crashes get rarer as they get deeper. On real adjusted prices, halvings are about a third as
    common as falls of the next band up, and so are all deeper falls.
    """
    fields = history.fields
    if history.daily:
        # One large fall makes nearly all of its month's sum of squares.
        size = np.sqrt(fields["day_squares"][(fields["best_day"] < 0.25) & (fields["ret"] < -0.15)])
        halved, shallower = (_count_between(size, *band) for band in (_HALVED_IN_A_DAY, _SHALLOWER_IN_A_DAY))
        deeper = _count_between(size, _HALVED_IN_A_DAY[1], 1)
    else:
        relative = demeaned(_log_returns(fields["ret"]), history.period - history.first_period)
        # Calm names seldom crash, but they split as often as any.
        moves = pl.DataFrame({"asset": history.asset, "move": relative}, nan_to_null=True)
        usual = pl.col("move").abs().median().over("asset")
        size = moves.filter(usual <= usual.median())["move"].to_numpy()
        halved, shallower = (_count_between(size, *band) for band in (_HALVED, _SHALLOWER))
        deeper = _count_between(size, -np.inf, _HALVED[0])
    too_many = _outnumbers(halved, shallower, 0.4) or _outnumbers(halved + deeper, shallower, 0.7)
    return halved + deeper if too_many else 0


def _count_between(values: Floats, low: float, high: float) -> int:
    return int(((values > low) & (values <= high)).sum())


def _outnumbers(count: int, other: int, usual_ratio: float) -> bool:
    """Whether `count` is above `usual_ratio` times `other` beyond chance, by a binomial test at 1%."""
    share = usual_ratio / (1 + usual_ratio)
    total = count + other
    return count - 0.5 > total * share + NormalDist().inv_cdf(0.99) * math.sqrt(total * share * (1 - share))
