"""Random sequences of ordinary work, against a plain model of the record's rules."""

import datetime as dt
import os
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from unittest.mock import patch

import polars as pl
import pytest
from helpers import market, study_of
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

import outsample
from outsample import InputError

SIMULATED = market(30, 9, 0.1)
ENDS = [dt.date(2020, 7, 1), dt.date(2020, 10, 1), dt.date(2021, 1, 1)]


@dataclass
class Expected:
    """What one person's ledger should hold."""

    trials: set = field(default_factory=set)
    readings: set = field(default_factory=set)
    """Each a trial, the version of the sealed signals that it saw, and how far the data ran."""
    clean: set = field(default_factory=set)
    count: int = 0


class Research(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.scratch = tempfile.TemporaryDirectory(dir=".")
        self.ledgers, self.who = {"a": Expected(), "b": Expected()}, "a"
        self.setting, self.sealed_sign, self.end, self.suffix = 0, 1, 0, ""

    def teardown(self):
        self.scratch.cleanup()

    def at_home(self, who=None):
        return patch.dict(os.environ, OUTSAMPLE_HOME=str(Path(self.scratch.name, who or self.who).absolute()))

    def study(self, kind):
        def saved(frame):
            return frame.filter(pl.col("date") < ENDS[self.end]).with_columns(
                asset=pl.format("{}" + self.suffix, "asset")
            )

        sign = pl.when(pl.col("date") > dt.date(2019, 7, 1)).then(self.sealed_sign).otherwise(1)
        signals = saved(SIMULATED.signals.with_columns(pl.col("value", "revisions") * sign)).rename(
            {"value": f"value{self.suffix}"}
        )
        study = study_of(SIMULATED, returns=saved(SIMULATED.returns), characteristics=signals)
        study = study.replace(cuts={"holdout": ["2019-07", "2020-12"]}, classifier={"trees": 1})
        if kind == "model":
            return study.replace(model={"penalty": [0.02, 0.1][self.setting]})
        return study.replace(
            strategy={"holdings": [5, 8][self.setting], "nulls": 20}, cpcv={"groups": 3, "test_groups": 1}
        )

    @rule(command=st.sampled_from(["run", "backtest", "signal"]), then_reveal=st.booleans())
    def develop(self, command, then_reveal):
        kind = "strategy" if command == "backtest" else "model"
        with self.at_home():
            getattr(outsample, command)(self.study(kind), *["issuance"] * (command == "signal"))
        self.ledgers[self.who].trials.add((kind, self.setting))
        if then_reveal:
            self.reveal(kind, force=False)

    @rule(what=st.sampled_from(["setting", "sealed signals", "names", "months", "person"]), then_reveal=st.booleans())
    def change(self, what, then_reveal):
        self.setting ^= what == "setting"
        self.sealed_sign *= -1 if what == "sealed signals" else 1
        self.suffix += ".US" if what == "names" else ""
        self.end = min(self.end + (what == "months"), len(ENDS) - 1)
        self.who = {"a": "b", "b": "a"}[self.who] if what == "person" else self.who
        if then_reveal:
            self.reveal("model", force=False)

    @rule(kind=st.sampled_from(["model", "strategy"]), force=st.booleans())
    def reveal(self, kind, force):
        expected, trial = self.ledgers[self.who], (kind, self.setting)
        version = self.sealed_sign if kind == "model" else 1
        stored = [
            end for *seen, end in expected.readings if seen == [trial, version] and not (force and self.end > end)
        ]
        with self.at_home():
            if trial not in expected.trials or (expected.readings and not stored and not force):
                with pytest.raises(InputError, match="has not been tried|already revealed"):
                    outsample.reveal(self.study(kind), force=force)
                return
            holdout = outsample.reveal(self.study(kind), force=force).summary["holdout"]
        if not stored:
            assert holdout["spent"] == bool(expected.readings)
            expected.readings.add((trial, version, self.end))
        if not holdout["spent"]:
            expected.clean.add((holdout["last"], holdout["sharpe"]))

    @rule()
    def merge(self):
        other, file = "b" if self.who == "a" else "a", Path(tempfile.mkdtemp(dir=self.scratch.name), "theirs.sqlite")
        with self.at_home(other):
            outsample.ledger(export=file)
        with self.at_home():
            outsample.ledger(merge=file)
        self.ledgers[self.who].trials |= self.ledgers[other].trials
        self.ledgers[self.who].readings |= self.ledgers[other].readings

    @invariant()
    def counts_are_right_and_no_month_has_two_clean_readings(self):
        expected = self.ledgers[self.who]
        with self.at_home():
            count = outsample.ledger(self.study("model")).summary["trials"]
        assert expected.count <= count == len(expected.trials)
        expected.count = count
        assert len(expected.clean) <= 1


def test_no_sequence_lowers_a_count_or_gets_two_clean_readings():
    sequences = int(os.environ.get("SEQUENCES", "5"))
    run_state_machine_as_test(Research, settings=settings(max_examples=sequences, stateful_step_count=14))
