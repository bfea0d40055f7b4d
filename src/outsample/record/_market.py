"""Telling whether two studies are about the same market, whatever they call its assets."""

import io
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import xxhash

from outsample._core.arrays import Floats, Ints, or_zero, ratio
from outsample._core.dates import Span
from outsample.io import loose_name
from outsample.market import History
from outsample.stats import correlation

_MISSING = -128
_STEPS_A_UNIT = 250  # Returns are kept to 0.4%, and up to ±50%: enough to know them again.
# Over this many months, unrelated assets almost never reach the correlation of a copy.
_FEWEST_MONTHS = 18
_WINDOW_MONTHS = 36
_WINDOWS = 3
_SAME_ASSET = 0.9
_SAME_NAMESAKE = 0.6
_SHARED = 0.2
_ASSETS_COMPARED = 200
_FEWEST_RETURNS = 30


@dataclass(frozen=True)
class Sample:
    """A coarse copy of a study's returns from before its holdout."""

    span: Span
    """The months of the study, its holdout included."""
    names: Ints
    """A hash of each asset's name."""
    first: Ints
    edges: Ints
    returns: Ints

    @classmethod
    def of(cls, history: History, span: Span) -> "Sample":
        """From a monthly history, whatever the study's schedule."""
        names = [xxhash.xxh3_64_intdigest(loose_name(name).encode()) for name in history.assets]
        steps = history.fields["ret"] * _STEPS_A_UNIT
        # Clipping leaves NaN as it is, and fmax then prefers a number.
        coarse = np.fmax(np.rint(steps, out=steps).clip(-127, 127, out=steps), _MISSING, out=steps).astype(np.int8)
        return cls(span, np.array(names, np.uint64), history.schedule.month(history.first), history.edges, coarse)

    @classmethod
    def from_bytes(cls, span: Span, content: bytes) -> "Sample":
        return cls(span, **np.load(io.BytesIO(content)))

    def to_bytes(self) -> bytes:
        content = io.BytesIO()
        np.savez(content, names=self.names, first=self.first, edges=self.edges, returns=self.returns)
        return content.getvalue()

    @cached_property
    def id(self) -> str:
        parts = (np.array(self.span), self.names, self.first, self.edges, self.returns)
        return xxhash.xxh3_128_hexdigest(b"".join(part.tobytes() for part in parts))

    @cached_property
    def _last(self) -> Ints:
        return self.first + np.diff(self.edges) - 1

    def is_like(self, other: "Sample") -> bool:
        """Whether a fifth of the smaller one's assets have the same returns, net of the market's, in the other."""
        if max(self.span[0], other.span[0]) > min(self.span[1], other.span[1]):
            return False
        first = max(self.first.min(), other.first.min()) + 1
        last = min(self._last.max(), other._last.max())
        length = min(_WINDOW_MONTHS, last - first + 1)
        if length < _FEWEST_MONTHS:
            return self._has_the_names_of(other)
        starts = np.unique(np.linspace(first, last - length + 1, _WINDOWS).astype(int))
        shares = [self._share_in_common(other, start, start + length - 1) for start in starts]
        if np.isnan(shares).all():
            return self._has_the_names_of(other)
        return bool(np.nanmax(shares) >= _SHARED)

    def _share_in_common(self, other: "Sample", first: int, last: int) -> float:
        """NaN if either has no asset for most of those months."""
        sides = sorted((self._listed(first, last), other._listed(first, last)), key=lambda side: len(side[0]))
        (names, fewer), (other_names, more) = sides
        if not len(names):
            return np.nan
        # Both lose the same series, so a copy stays a copy although the two universes differ.
        markets = [or_zero(returns).mean(axis=0) for returns in (fewer, more) if len(returns) >= _FEWEST_MONTHS]
        controls = np.array([np.ones(last - first + 1), *markets])
        step = max(1, len(names) // _ASSETS_COMPARED)
        likeness = _residual_returns(fewer[::step], controls) @ _residual_returns(more, controls).T
        needed = np.where(names[::step, None] == other_names, _SAME_NAMESAKE, _SAME_ASSET)
        return float((likeness > needed).any(axis=1).mean())

    def _listed(self, first: int, last: int) -> tuple[Ints, Floats]:
        """The names and returns of the assets that have one in most of some months."""
        assets = np.flatnonzero((self.first <= last) & (self._last >= first))
        returns = self._grid(assets, first, last)
        enough = (~np.isnan(returns)).sum(axis=1) >= max(_FEWEST_MONTHS, 0.6 * returns.shape[1])
        return self.names[assets[enough]], returns[enough]

    def _has_the_names_of(self, other: "Sample") -> bool:
        """For two that meet in a holdout, and have too few stored months in common."""
        first = max(self.span[0], other.span[0])
        last = min(self.span[1], other.span[1])
        _, ours, theirs = np.intersect1d(self.names, other.names, return_indices=True)
        if len(ours) < max(1, _SHARED * min(self._alive(first, last), other._alive(first, last))):
            return False
        step = max(1, len(ours) // _ASSETS_COMPARED)
        our_returns = self._grid(ours[::step], first, last).ravel()
        their_returns = other._grid(theirs[::step], first, last).ravel()
        return (
            int((~np.isnan(our_returns + their_returns)).sum()) < _FEWEST_RETURNS
            or correlation(our_returns, their_returns) > _SAME_NAMESAKE
        )

    def _alive(self, first: int, last: int) -> int:
        return int(((self.first <= last) & (self._last >= min(first, self._last.max()))).sum())

    def _grid(self, assets: Ints, first: int, last: int) -> Floats:
        age = np.arange(first, last + 1) - self.first[assets, None]
        listed = (age >= 0) & (age < np.diff(self.edges)[assets, None])
        values = self.returns[np.where(listed, self.edges[assets, None] + age, 0)]
        return np.where(listed & (values != _MISSING), values, np.nan)


def _residual_returns(returns: Floats, controls: Floats) -> Floats:
    """Assets × months of unit length, net of the controls. They are clipped, or one shared jump would match."""
    known = ~np.isnan(returns)
    filled = np.where(known, returns, controls[-1])
    residual = known * (filled - filled @ np.linalg.pinv(controls) @ controls)
    most = 2 * np.abs(residual).sum(axis=1, keepdims=True) / known.sum(axis=1, keepdims=True)
    residual = residual.clip(-most, most)
    return residual * or_zero(ratio(1, np.linalg.norm(residual, axis=1, keepdims=True)))
