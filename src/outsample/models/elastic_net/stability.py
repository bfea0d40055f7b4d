"""Refitting on complementary halves of a training window."""

from functools import partial

import numpy as np

from outsample._core.arrays import Flags, Floats, ratio
from outsample._core.threads import in_threads
from outsample.models._settings import Model
from outsample.models.elastic_net.moments import Moments, partial_out
from outsample.models.elastic_net.solver import solve

_TASK_BYTES = 1 << 21


def live_in_halves(
    moments: Moments,
    first_halves: Flags,
    controls: int,
    spread: Floats,
    barred: Flags,
    penalty: Floats,
    start: Floats,
    settings: Model,
) -> Floats:
    """Repeats × columns: the share of finished half-fits in which each column is live.

    The data is fitted on every pair. Each repeat without skill takes one pair, in turn.
    """
    pairs, repeats = len(first_halves), len(penalty)
    flat, whole = moments.gram.reshape(len(moments.gram), -1), moments.gram.sum(axis=0)
    fit = partial(
        solve, l1_ratio=settings.l1_ratio, tolerance=settings.tolerance, max_iterations=settings.max_iterations
    )
    chunk = max(4, _TASK_BYTES // whole.nbytes)

    def some_pairs(first: int) -> Floats:
        tally = np.zeros((2, *start.shape))  # Live, and finished.
        masks = first_halves[first : first + chunk].astype(float)
        for pair, (mask, gram) in enumerate(zip(masks, masks @ flat, strict=True), first):
            users = np.append(0, np.arange(1 + pair, repeats, pairs))
            signed = np.tensordot([mask, 1 - mask], moments.signed[:, users], 1)
            half = gram.reshape(whole.shape)
            for sums, products in zip((half, whole - half), signed, strict=True):
                problem = partial_out(sums, products, controls, spread, barred)
                sizes = np.abs(fit(problem.gram, problem.targets, penalty[users, None], start=start[users])[0][:, 0])
                tally[:, users] += [sizes > 0, sizes >= 0]
        return tally

    tally = np.sum(list(in_threads(some_pairs, range(0, pairs, chunk))), axis=0)
    return ratio(*tally)
