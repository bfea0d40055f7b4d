from ._classifier_scores import ClassifierScores, advantage, deciles_of, step_of
from ._evidence import Check, Evidence, examine
from ._findings import Findings, summarise
from ._scores import HEDGE, Scores, hedge_columns, score_months, skill_test_of
from ._signal_periods import HORIZONS
from ._signals import Signals, assess_signals, quotable_months, whole_horizons
from ._slices import Slices
from ._stresses import largest_outcomes, stressed_changes, without_last_return
from ._tear_sheet import TearSheet, build_tear_sheet
from ._trading import Decisions, Trading, Window, assess, decide
from ._verdict import MARGIN, Verdict, beside_luck, detectable, goes, is_below, judge
from .estimators.cross_evaluation import Evaluation, cross_evaluate
from .lookahead.probes import assert_no_lookahead, find_lookahead, measure_reach

__all__ = [
    "HEDGE",
    "HORIZONS",
    "MARGIN",
    "Check",
    "ClassifierScores",
    "Decisions",
    "Evaluation",
    "Evidence",
    "Findings",
    "Scores",
    "Signals",
    "Slices",
    "TearSheet",
    "Trading",
    "Verdict",
    "Window",
    "advantage",
    "assert_no_lookahead",
    "assess",
    "assess_signals",
    "beside_luck",
    "build_tear_sheet",
    "cross_evaluate",
    "decide",
    "deciles_of",
    "detectable",
    "examine",
    "find_lookahead",
    "goes",
    "hedge_columns",
    "is_below",
    "judge",
    "largest_outcomes",
    "measure_reach",
    "quotable_months",
    "score_months",
    "skill_test_of",
    "step_of",
    "stressed_changes",
    "summarise",
    "whole_horizons",
    "without_last_return",
]
