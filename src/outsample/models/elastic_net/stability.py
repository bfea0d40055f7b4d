"""Refitting on complementary halves of a training window."""

from collections.abc import Callable

import numpy as np

from outsample._core.arrays import Flags, Floats, ratio
from outsample._core.threads import in_threads
from outsample.models._settings import Model
from outsample.models.elastic_net.moments import Moments, Problem
from outsample.models.elastic_net.solver import solve_with

_TASK_BYTES = 1 << 21


def live_in_halves(
    moments: Moments,
    first_halves: Flags,
    problem_of: Callable[[Floats, Floats], Problem],
    penalty: Floats,
    start: Floats,
    settings: Model,
) -> Floats:
    """Repeats × columns: the share of finished half-fits in which each column is live.

    The data is fitted on every pair. Each repeat without skill takes one pair, in turn.

    `first_halves` is pairs × buckets. `problem_of` partials a half's summed `gram` and `signed` products.
    `penalty` is by repeat, and each fit starts from the whole window's coefficients in `start` (repeats × columns).
    """
    pair_count = len(first_halves)
    whole_gram = moments.gram.sum(axis=0)
    flat_grams = moments.gram.reshape(len(moments.gram), -1)
    pairs_per_task = max(4, _TASK_BYTES // whole_gram.nbytes)

    def count_fits(first_pair: int) -> tuple[Floats, Floats]:
        """Repeats × columns, over one task's pairs: the fits in which each is live, and the fits that finished."""
        live = np.zeros(start.shape)
        finished = np.zeros(start.shape)
        masks = first_halves[first_pair : first_pair + pairs_per_task].astype(float)
        first_grams = (masks @ flat_grams).reshape(len(masks), *whole_gram.shape)
        for pair, (mask, first_gram) in enumerate(zip(masks, first_grams, strict=True), first_pair):
            repeats = np.append(0, np.arange(1 + pair, len(penalty), pair_count))
            grams = (first_gram, whole_gram - first_gram)
            signed_products = np.tensordot([mask, 1 - mask], moments.signed[:, repeats], 1)
            for gram, signed in zip(grams, signed_products, strict=True):
                problem = problem_of(gram, signed)
                solution = solve_with(settings, problem.gram, problem.targets, penalty[repeats, None], start[repeats])
                coefficients = solution.coefficients[:, 0]
                live[repeats] += np.abs(coefficients) > 0
                finished[repeats] += ~np.isnan(coefficients)
        return live, finished

    live, finished = np.sum(list(in_threads(count_fits, range(0, pair_count, pairs_per_task))), axis=0)
    return ratio(live, finished)
