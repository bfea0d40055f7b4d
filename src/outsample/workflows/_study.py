"""A study: where the data is, and every setting."""

import os
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias

from pydantic import PrivateAttr, field_validator, model_validator

from outsample._core.errors import InputError
from outsample._core.settings import Section
from outsample.backtesting import Cpcv, Strategy
from outsample.features import parse, tidied
from outsample.io import Characteristics, Factors, Returns, files_in
from outsample.market import Universe
from outsample.models import FORECASTERS, Classifier, Model
from outsample.portfolio import Book, Costs
from outsample.revenue_field import Revenue
from outsample.schedule import Cuts, ScheduleSettings

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

PathLike: TypeAlias = str | os.PathLike[str]
Data: TypeAlias = "PathLike | pd.DataFrame | pl.DataFrame | pl.LazyFrame | Sequence[Data]"
Keys: TypeAlias = Mapping[str, Any]

_LOCATIONS = {"path", "delistings", "membership", "identifiers", "sectors", "macro", "borrow", "weights"}
# These show in the hashes of what was read, so saving a file in another way makes no new trial.
_SPELLING = {"columns", "date_order", "decimal", "units", "holds", "known", "period_end", "asset", "ignore"}
_NOT_OF_A_TRIAL = {
    "version",
    "holdout",
    "holdout_months",
    "complete",
    "kind",
    "estimator",
    "book",
    *_LOCATIONS,
    *_SPELLING,
}


class Study(Section):
    """The data and the settings of a piece of research: what a study file holds.

    Each section is a settings object, or a dictionary of its keys. A section that only names a path or a frame needs
    nothing around it. Frames can be pandas or polars. A section that is left out, or None, has its defaults.

    Parameters
    ----------
    returns : Returns, dict, path or frame
        Prices or returns. This is the one section that is required.
    factors : Factors, dict, path or frame, optional
        Traded factors and the risk-free rate. Left out, the universe's own return is the one factor.
    schedule : ScheduleSettings or dict, optional
        When forecasts are made and books are formed.
    universe : Universe or dict, optional
        Which names count at each formation.
    characteristics : Characteristics, dict, path or frame, or a list of them, optional
        The signals. Left out, the built-in ones that the returns allow.
    derived : dict of str to str, optional
        Further characteristics, each as a formula of other columns.
    model : Model or dict, optional
        The forecasting model and the skill test.
    cuts : Cuts or dict, optional
        The years that train, the years that test, and the holdout.
    costs : Costs or dict, optional
        What trading costs.
    classifier : Classifier or dict, optional
        The classifier that gives the Kelly book its odds.
    book : Book or dict, optional
        How forecasts become weights.
    revenue : Revenue or dict, optional
        The table of firms for the revenue field.
    strategy : Strategy or dict, optional
        What `backtest` trades.
    cpcv : Cpcv or dict, optional
        The cross-validation of a backtest.
    version : {1}, optional
        The format of the study file.

    Raises
    ------
    InputError
        If a key is unknown or a value is not allowed. No data is read yet.

    Examples
    --------
    >>> from outsample import Model, Study
    >>> Study(returns="crsp.csv", model=Model(penalty=0.035), cuts={"first_test": 2005})
    Study(returns=Returns(path='crsp.csv'), model=Model(penalty=0.035), cuts=Cuts(first_test=2005))
    """

    version: Literal[1] = 1
    returns: Returns
    factors: Factors | None = None
    schedule: ScheduleSettings = ScheduleSettings()
    universe: Universe = Universe()
    characteristics: list[Characteristics] = []
    derived: dict[str, str] = {}
    model: Model = Model()
    cuts: Cuts = Cuts()
    costs: Costs = Costs()
    classifier: Classifier = Classifier()
    book: Book = Book()
    revenue: Revenue = Revenue()
    strategy: Strategy | None = None
    cpcv: Cpcv = Cpcv()

    _file: Path | None = PrivateAttr(None)

    def __init__(
        self,
        /,
        *,
        returns: "Returns | Data | Keys | None" = None,
        factors: "Factors | Data | Keys | None" = None,
        schedule: "ScheduleSettings | Keys | None" = None,
        universe: "Universe | Keys | None" = None,
        characteristics: "Characteristics | Data | Keys | Sequence[Characteristics | Data | Keys] | None" = None,
        derived: "Mapping[str, str] | None" = None,
        model: "Model | Keys | None" = None,
        cuts: "Cuts | Keys | None" = None,
        costs: "Costs | Keys | None" = None,
        classifier: "Classifier | Keys | None" = None,
        book: "Book | Keys | None" = None,
        revenue: "Revenue | Keys | None" = None,
        strategy: "Strategy | Keys | None" = None,
        cpcv: "Cpcv | Keys | None" = None,
        version: "Literal[1] | None" = None,
        **unknown: Any,
    ) -> None:
        sections: dict[str, Any] = {
            "version": version,
            "returns": returns,
            "factors": factors,
            "schedule": schedule,
            "universe": universe,
            "characteristics": characteristics,
            "derived": derived,
            "model": model,
            "cuts": cuts,
            "costs": costs,
            "classifier": classifier,
            "book": book,
            "revenue": revenue,
            "strategy": strategy,
            "cpcv": cpcv,
        }
        # Unknown keys are passed on, to be refused with a suggestion.
        super().__init__(**{name: section for name, section in sections.items() if section is not None}, **unknown)

    @classmethod
    def load(cls, path: PathLike) -> "Study":
        """Read a study file. Its paths are relative to its folder.

        Parameters
        ----------
        path : path
            The file, or a folder that holds `study.toml`.

        Returns
        -------
        Study
            Its results are written beside the file.

        Examples
        --------
        >>> from pathlib import Path
        >>> from outsample import Study
        >>> _ = Path("study.toml").write_text('returns = "crsp.csv"')
        >>> Study.load("study.toml")
        Study(returns=Returns(path='crsp.csv'))
        """
        file = Path(path) / "study.toml" if Path(path).is_dir() else Path(path)
        try:
            study = cls(**tomllib.loads(file.read_text("utf-8-sig")))
        except FileNotFoundError:
            raise InputError(f"{file}: there is no such study. `outsample init FILE...` writes one.") from None
        except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise InputError(
                f"{file}: it is not a study in TOML ({error}). Correct it, or let `outsample init FILE...` write one."
            ) from None
        except InputError as error:
            raise InputError(f"{file}: {error}") from None
        return study.beside(file)

    @classmethod
    def of(cls, study: "Study | PathLike") -> "Study":
        return study if isinstance(study, Study) else cls.load(study)

    def replace(self, **sections: Any) -> "Study":
        """Return a copy with other settings.

        Parameters
        ----------
        **sections
            As in `Study`. The keys that a section sets are changed, and its other keys are kept. A list of
            characteristics is replaced whole, and None puts a section back to its defaults.

        Returns
        -------
        Study
            The copy.

        Examples
        --------
        >>> from outsample import Model, Study
        >>> study = Study(returns="crsp.csv", model={"pairs": 10})
        >>> model = study.replace(model=Model(penalty=0.035)).model
        >>> model.pairs, model.penalty
        (10, 0.035)
        """
        return Study(**_merged(self, sections)).beside(self._file)

    def beside(self, file: Path | None) -> "Study":
        """A copy whose paths and results are relative to the folder of `file`."""
        study = self.model_copy()
        study._file = file
        return study

    @property
    def file(self) -> Path | None:
        """The study file, or None for a study that was made in memory."""
        return self._file

    @property
    def folder(self) -> Path:
        """The folder that paths and results are relative to."""
        return self._file.parent if self._file else Path()

    @property
    def is_the_runs_book(self) -> bool:
        """Whether the strategy is a book that `run` scores already, with nothing added. It is then the same trial."""
        strategy = self.strategy
        if strategy is None or strategy.kind != "model" or strategy.kelly or strategy.kill_switch:
            return False
        limited = bool(self.book.stated_limits - {"long_only"})
        return strategy.same_close is not False and (
            strategy.book == "kelly" or (strategy.chosen_book == "plain" and not limited)
        )

    def input_files(self) -> set[Path]:
        sections = [
            self.returns,
            self.factors,
            self.universe,
            self.costs,
            self.revenue,
            self.strategy,
            *self.characteristics,
        ]
        named = [getattr(section, key, None) for section in sections for key in _LOCATIONS]
        return resolved_files(named, self.folder) | ({self._file.resolve()} if self._file else set())

    def trial_settings(self, *sections: str) -> dict[str, Any]:
        """The settings of some sections that differ from their defaults, by dotted key."""
        settings = dict(_flatten({name: getattr(self, name) for name in sections}))
        of_the_model = self.strategy is not None and self.strategy.kind == "model"
        # These defaults depend on other settings.
        defaults = {
            "book.hold_months": 1 if self.schedule.every == "month" else None,
            "strategy.rebalance": self.schedule.rebalance,
            "strategy.same_close": None if of_the_model else False,
            "strategy.book": "plain" if of_the_model else "top",
        }
        return {key: value for key, value in settings.items() if key not in defaults or value != defaults[key]}

    def resolved(self, *sections: str) -> dict[str, Any]:
        """Every setting of some sections that bears on a result, defaults included."""
        return {name: getattr(self, name).model_dump(mode="json", exclude=_NOT_OF_A_TRIAL) for name in sections}

    @field_validator("derived")
    @classmethod
    def _readable(cls, derived: dict[str, str]) -> dict[str, str]:
        for name, expression in derived.items():
            parse(name, expression)
        return derived

    @model_validator(mode="after")
    def _has_its_sectors(self) -> Self:
        if self.model.sector_neutral and self.universe.sectors is None:
            raise ValueError(
                "sector_neutral needs sectors. Name a table of asset and sector as 'sectors' under [universe]."
            )
        return self

    @field_validator("returns", "factors", mode="before")
    @classmethod
    def _source(cls, given: Any) -> Any:
        return given if given is None or isinstance(given, Mapping | Section) else {"path": given}

    @field_validator("characteristics", mode="before")
    @classmethod
    def _sources(cls, given: Any) -> Any:
        return [cls._source(source) for source in (given if isinstance(given, list | tuple) else [given])]


def resolved_files(location: Any, folder: Path = Path()) -> set[Path]:
    """The inputs that a result must not overwrite."""
    return {file.resolve() for file in files_in(location, folder)}


def _merged(old: Any, new: Any) -> Any:
    """`new` in place of `old`, except that a section or a dictionary keeps the keys that `new` does not set."""
    if isinstance(old, Section) and isinstance(new, type(old)):
        new = _keys_set(new)
    if isinstance(old, dict) and isinstance(new, dict):
        return old | new
    if not (isinstance(old, Section) and isinstance(new, dict)):
        return new
    kept = _keys_set(old)
    return kept | {key: _merged(kept.get(key), value) for key, value in new.items()}


def _keys_set(section: Section) -> dict[str, Any]:
    return {key: getattr(section, key) for key in section.model_fields_set}


def _flatten(sections: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, section in sections.items():
        if isinstance(section, list):
            yield from _flatten({f"{name}[{at}]": source for at, source in enumerate(section, 1)})
        elif isinstance(section, dict):
            yield from ((f"{name}.{key}", tidied(text)) for key, text in section.items())
        elif section is not None:
            changed = section.model_dump(mode="json", exclude=_NOT_OF_A_TRIAL, exclude_defaults=True)
            # A user's own code shows in the hash of what it made.
            if getattr(section, "kind", None) in ("mean-reversion", *(set(FORECASTERS) - {"elastic-net"})):
                changed["kind"] = section.kind
            if isinstance(getattr(section, "book", None), str):
                changed["book"] = section.book
            yield from ((f"{name}.{key}", value) for key, value in changed.items())
