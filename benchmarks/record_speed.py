"""What the record costs."""

import cProfile
import pstats
from dataclasses import replace

import numpy as np
from harness import best_of, command, show, write_panel

import outsample
from outsample.record import Series, open_ledger
from outsample.workflows._opening import identify


def overhead(folder):
    """Time in hashing, the ledger and the store, by profile: it is too little to see in a difference."""
    write_panel(folder)
    profile = cProfile.Profile()
    profile.runcall(outsample.run, folder, folder / "out")
    stats, spent = pstats.Stats(profile), 0.0

    def records(function):
        return "outsample/record/" in function[0] or "_core/digest.py" in function[0]

    for function, (*_, callers) in stats.stats.items():
        spent += sum(times[3] for caller, times in callers.items() if records(function) and not records(caller))
    show(
        "the record's share of a CRSP-size run",
        f"{spent:.2f} s of {stats.total_tt:.1f} s: {spent / stats.total_tt:.1%}",
        "under 5%",
    )
    show("  the same run again, from the shell", f"{command('run', folder / 'study.toml')[0]:.1f} s")


def many(folder):
    outsample.demo(folder)
    outsample.run(folder)
    _, sample, market = identify(outsample.Study.load(folder))
    first, series, random = market.trials[0], np.zeros(300), np.random.default_rng(0)
    with open_ledger(write=True) as ledger:
        for seed in range(1, 10_000):
            identity = replace(first.identity, settings=first.identity.settings | {"model.seed": seed})
            tested = Series(sample.span[0], random.normal(0, random.lognormal(0, 2), 360))
            ledger.add_trial(sample, replace(first, tag=identity.tag, identity=identity), series, series, tested)
    show(
        "ledger from the shell, 10,000 trials",
        f"{min(command('ledger', folder / 'study.toml')[0] for _ in range(3)):.2f} s",
        "under 1 s",
    )

    def find_the_bar():
        with open_ledger() as ledger:
            return ledger.search(sample, 0).trials

    show("  reading their returns and finding the bar", f"{best_of(find_the_bar)[0]:.2f} s", "under 1 s")


CASES = {"overhead": overhead, "many_trials": many}
