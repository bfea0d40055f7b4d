from ._classifier_scores import ClassifierScores
from ._decisions import Decisions, decide
from ._evidence import Check, Evidence, examine
from ._findings import Findings, summarise
from ._hedge import AssetLoadings, Hedge
from ._out_of_sample import OutOfSample
from ._scores import HEDGE, Scores
from ._signal_periods import HORIZONS
from ._signals import Signals, assess_signals, whole_horizons
from ._slices import Slices
from ._stresses import largest_outcomes, stressed_changes, without_last_return
from ._tear_sheet import TearSheet, build_tear_sheet
from ._trading import Trading, Window, assess_trading
from ._verdict import MARGIN, Verdict, beside_luck, detectable, goes, is_below, judge
from .estimators.cross_evaluation import Evaluation, cross_evaluate
from .lookahead.probes import assert_no_lookahead, find_lookahead, measure_reach

__all__ = [
    "HEDGE",
    "HORIZONS",
    "MARGIN",
    "AssetLoadings",
    "Check",
    "ClassifierScores",
    "Decisions",
    "Evaluation",
    "Evidence",
    "Findings",
    "Hedge",
    "OutOfSample",
    "Scores",
    "Signals",
    "Slices",
    "TearSheet",
    "Trading",
    "Verdict",
    "Window",
    "assert_no_lookahead",
    "assess_signals",
    "assess_trading",
    "beside_luck",
    "build_tear_sheet",
    "cross_evaluate",
    "decide",
    "detectable",
    "examine",
    "find_lookahead",
    "goes",
    "is_below",
    "judge",
    "largest_outcomes",
    "measure_reach",
    "stressed_changes",
    "summarise",
    "whole_horizons",
    "without_last_return",
]
