"""The columns of `[derived]`, from any source's own columns, each dated by its own rules."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from outsample._core.arrays import Flags, Floats
from outsample._core.errors import InputError, listing, suggest
from outsample.features._builtins import BUILTINS, builtin_columns
from outsample.features._columns import Columns, PanelContext, finish_columns
from outsample.features._origin import Origin
from outsample.features.formulas.evaluator import Evaluator
from outsample.features.formulas.parser import Node, parse
from outsample.features.sources.read import offered_columns, read_source
from outsample.io import Characteristics, ColumnStore, SourceNotes
from outsample.market import Formations

_PRICE_FIELDS = ("ret", "price", "market_cap", "half_spread")


@dataclass(frozen=True)
class Derived:
    columns: Columns
    origins: dict[str, Origin]
    readings: list[SourceNotes]
    """Of the sources that gave an input, and last of the expressions."""
    over_zero: Flags
    """Rows in which a division by zero left some column missing."""


def derive(expressions: Mapping[str, str], sources: Sequence[Characteristics], context: PanelContext) -> Derived:
    """A name that starts with an underscore is a step for later ones, and no characteristic."""
    nodes, rows = {name: parse(name, text) for name, text in expressions.items()}, context.rows
    inputs, origins, readings, leaks = _inputs(_wanted(nodes), sources, context)
    shown = [name for name in nodes if not name.startswith("_")]

    def evaluated(over_zero: float) -> Evaluator:
        evaluator = Evaluator(rows, inputs, over_zero)
        for name, node in nodes.items():
            evaluator.define(name, node)
        return evaluator

    found, over_zero = evaluated(np.nan), np.zeros(len(rows), bool)
    notes = SourceNotes(
        "derived", "[derived]", "expressions", [f"{name} = {text}" for name, text in expressions.items()]
    )
    if found.met_zero:
        # What any other quotient would have given a value was lost to the zero.
        otherwise = evaluated(1.0)
        for name in shown:
            lost = np.isnan(rows.by_row(found.values[name])) & ~np.isnan(rows.by_row(otherwise.values[name]))
            over_zero |= lost
            notes.facts.extend(
                [f"Division by zero left '{name}' missing in {lost.sum():,} of the rows."] * bool(lost.any())
            )
    for name, node in nodes.items():
        parts: dict[str, tuple[Floats, Origin]] = {}
        for column in (str(each.what) for each in node.columns()):
            parts |= {column: (found.values[column], origins[column]), **origins[column].inputs}
        origins[name] = Origin([f"= {expressions[name]}"], inputs=parts)
    columns = finish_columns(lambda name: [(name, rows.by_row(found.values[name]))], shown, context)
    columns = replace(columns, leaks=leaks + columns.leaks)
    return Derived(columns, {name: origins[name] for name in shown}, [*readings, notes], over_zero)


def _wanted(nodes: Mapping[str, Node]) -> dict[str, str]:
    """The names that no earlier expression defines, each with the place where it first stands."""
    wanted: dict[str, str] = {}
    defined: set[str] = set()
    for name, node in nodes.items():
        for column in node.columns():
            if column.what in nodes and column.what not in defined:
                raise InputError(
                    f"in 'derived': {column.place}: '{column.what}' is not defined yet. Define it on an earlier line, "
                    "under a name that no source has."
                )
            if column.what not in defined:
                wanted.setdefault(str(column.what), column.place)
        defined.add(name)
    return wanted


def _reading_of(source: Characteristics) -> str:
    """The same for two sections that take different columns from one file."""
    return repr(
        (
            source.model_dump(exclude={"path", "use", "transform"}),
            source.path,
            hasattr(source.path, "columns") and id(source.path),
        )
    )


def _inputs(
    wanted: Mapping[str, str], sources: Sequence[Characteristics], context: PanelContext
) -> tuple[dict[str, Floats], dict[str, Origin], list[SourceNotes], list[str]]:
    """By cell of the history, unranked and unfilled."""
    history = context.rows.history
    everywhere = replace(context, rows=Formations.everywhere(history), fill=False, groups=None, store=ColumnStore())
    files = list({_reading_of(source): source for source in sources if source.path is not None}.values())
    offers = [offered_columns(source, list(wanted), context) for source in files]
    values, origins, readings, leaks = {}, {}, [], []
    for name, place in wanted.items():
        if len(holders := [offer.source for offer in offers if name in offer.names]) > 1:
            raise InputError(
                f"in 'derived': {place}: {listing(holders)} all have '{name}'. Add it to 'ignore' in all but one."
            )
        if refusing := [offer.source for offer in offers if name in offer.future]:
            raise InputError(
                f"in 'derived': {place}: '{name}' of {refusing[0]} was not known at formation, so this looks ahead."
            )
        if holders:
            continue
        origins[name] = Origin([context.returns_name])
        if name in BUILTINS:
            columns = builtin_columns([name], False, everywhere)
            values[name] = everywhere.rows.by_cell(columns.values[name][:])
        elif name in _PRICE_FIELDS and name in history.fields:
            values[name] = history.fields.get(f"bridged_{name}", history.fields[name])
        else:
            choices = [
                *(each for offer in offers for each in offer.names),
                *BUILTINS,
                *(history.fields.keys() & _PRICE_FIELDS),
            ]
            raise InputError(f"in 'derived': {place}: there is no column '{name}'. {suggest(name, choices)}")
    for source, offer in zip(files, offers, strict=True):
        if names := [name for name in wanted if name in offer.names]:
            chosen = source.model_copy(update={"use": names, "transform": "none"})
            columns, origin, notes = read_source(chosen, everywhere)
            if labels := [name for name in names if name not in columns.values]:
                raise InputError(
                    f"in 'derived': {wanted[labels[0]]}: '{labels[0]}' holds labels, not numbers. Use another."
                )
            values |= {name: everywhere.rows.by_cell(columns.values[name][:]) for name in names}
            origins |= dict.fromkeys(names, replace(origin, row_of_cell=everywhere.rows.row_of_cell))
            readings.append(replace(notes, role="inputs of derived columns"))
            leaks += columns.leaks
    return values, origins, readings, leaks
