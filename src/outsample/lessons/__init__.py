"""Seeded simulations, one file for each, that show why the method is as strict as it is."""

from outsample.lessons._best_of_thirty import BestOfThirty
from outsample.lessons._holdout_or_folds import HoldoutOrFolds
from outsample.lessons._intercept_trap import InterceptTrap
from outsample.lessons._lesson import Lesson
from outsample.lessons._noise_r2 import NoiseR2
from outsample.lessons._one_coefficient import OneCoefficient
from outsample.lessons._outside_the_fold import OutsideTheFold
from outsample.lessons._overlapping_labels import OverlappingLabels
from outsample.lessons._protocol_stress import ProtocolStress
from outsample.lessons._random_walk import RandomWalk
from outsample.lessons._restatement import Restatement
from outsample.lessons._same_close import SameClose
from outsample.lessons._survivorship import Survivorship
from outsample.lessons._too_many_columns import TooManyColumns
from outsample.lessons._u_curve import UCurve

__all__ = ["LESSONS", "Lesson"]

LESSONS: dict[str, type[Lesson]] = {
    "one-coefficient": OneCoefficient,
    "noise-r2": NoiseR2,
    "u-curve": UCurve,
    "best-of-thirty": BestOfThirty,
    "holdout-or-folds": HoldoutOrFolds,
    "random-walk": RandomWalk,
    "overlapping-labels": OverlappingLabels,
    "outside-the-fold": OutsideTheFold,
    "same-close": SameClose,
    "survivorship": Survivorship,
    "restatement": Restatement,
    "too-many-columns": TooManyColumns,
    "intercept-trap": InterceptTrap,
    "protocol-stress": ProtocolStress,
}
