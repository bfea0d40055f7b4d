"""The columns of `[derived]`, from any source's own columns, each dated by its own rules."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from outsample._core.arrays import Flags, Floats
from outsample._core.errors import InputError, listing, suggest
from outsample.features._builtins import BUILTINS, builtin_columns
from outsample.features._columns import Columns, PanelContext, finish_columns
from outsample.features._origin import Origin
from outsample.features.formulas.evaluator import Evaluator
from outsample.features.formulas.parser import Node, parse
from outsample.features.sources.read import AvailableColumns, available_columns, read_source
from outsample.io import Characteristics, ColumnStore, SourceNotes, is_frame
from outsample.market import Formations

_PRICE_FIELDS = ("ret", "price", "market_cap", "half_spread")


@dataclass(frozen=True)
class Derived:
    columns: Columns
    origins: dict[str, Origin]
    input_notes: list[SourceNotes]
    """Of the sources that gave an input."""
    notes: SourceNotes
    over_zero: Flags
    """Rows in which a division by zero left some column missing."""


@dataclass
class _Inputs:
    """The columns that expressions read, by cell of the history, unranked and unfilled."""

    values: dict[str, Floats] = field(default_factory=dict)
    origins: dict[str, Origin] = field(default_factory=dict)
    notes: list[SourceNotes] = field(default_factory=list)
    leaks: list[str] = field(default_factory=list)


def derive(expressions: Mapping[str, str], sources: Sequence[Characteristics], context: PanelContext) -> Derived:
    """A name that starts with an underscore is a step for later ones, and no characteristic."""
    rows = context.rows
    nodes = {name: parse(name, text) for name, text in expressions.items()}
    inputs = _read_inputs(_wanted(nodes), sources, context)
    characteristics = [name for name in nodes if not name.startswith("_")]
    definitions = [f"{name} = {text}" for name, text in expressions.items()]
    notes = SourceNotes("derived", "[derived]", "expressions", definitions)

    def evaluate(over_zero: float) -> Evaluator:
        evaluator = Evaluator(rows, inputs.values, over_zero)
        for name, node in nodes.items():
            evaluator.define(name, node)
        return evaluator

    evaluator = evaluate(over_zero=np.nan)
    values = evaluator.values
    over_zero = np.zeros(len(rows), bool)
    if evaluator.divided_by_zero:
        # A row was lost to the zero if any other quotient would have given it a value.
        otherwise = evaluate(over_zero=1.0).values
        for name in characteristics:
            lost = np.isnan(rows.by_row(values[name])) & ~np.isnan(rows.by_row(otherwise[name]))
            over_zero |= lost
            if lost.any():
                notes.facts.append(f"Division by zero left '{name}' missing in {lost.sum():,} of the rows.")

    origins = dict(inputs.origins)
    for name, node in nodes.items():
        made_from: dict[str, tuple[Floats, Origin]] = {}
        for column, _ in node.columns():
            made_from[column] = values[column], origins[column]
            made_from |= origins[column].inputs
        origins[name] = Origin([f"= {expressions[name]}"], inputs=made_from)
    columns = finish_columns(lambda name: [(name, rows.by_row(values[name]))], characteristics, context)
    return Derived(
        columns=replace(columns, leaks=inputs.leaks + columns.leaks),
        origins={name: origins[name] for name in characteristics},
        input_notes=inputs.notes,
        notes=notes,
        over_zero=over_zero,
    )


def _wanted(nodes: Mapping[str, Node]) -> dict[str, str]:
    """The names that no earlier expression defines, each with the place where it first stands."""
    wanted: dict[str, str] = {}
    defined: set[str] = set()
    for name, node in nodes.items():
        for column, place in node.columns():
            if column in nodes and column not in defined:
                raise InputError(
                    f"in 'derived': {place}: '{column}' is not defined yet. Define it on an earlier line, "
                    "under a name that no source has."
                )
            if column not in defined:
                wanted.setdefault(column, place)
        defined.add(name)
    return wanted


def _file_key(source: Characteristics) -> str:
    """The same for two sections that take different columns from one file."""
    # Two frames may print alike, so a frame is known by its identity.
    tables = source.path if isinstance(source.path, list | tuple) else [source.path]
    identities = [id(table) if is_frame(table) else table for table in tables]
    return repr((source.model_dump(exclude={"path", "use", "transform"}), identities))


def _read_inputs(wanted: Mapping[str, str], sources: Sequence[Characteristics], context: PanelContext) -> _Inputs:
    every_cell = Formations.everywhere(context.rows.history)
    everywhere = replace(context, rows=every_cell, fill=False, groups=None, store=ColumnStore())
    files = list({_file_key(source): source for source in sources if source.path is not None}.values())
    available = [available_columns(source, list(wanted), context) for source in files]
    inputs = _Inputs()
    for name, place in wanted.items():
        if not _is_in_a_file(name, place, available):
            inputs.values[name] = _from_returns(name, place, available, everywhere)
            inputs.origins[name] = Origin([context.returns_name])
    for source, in_file in zip(files, available, strict=True):
        names = [name for name in wanted if name in in_file.names]
        if not names:
            continue
        columns, origin, notes = read_source(source.model_copy(update={"use": names, "transform": "none"}), everywhere)
        origin = replace(origin, row_of_cell=every_cell.row_of_cell)
        for name in names:
            if name not in columns.values:
                raise InputError(f"in 'derived': {wanted[name]}: '{name}' holds labels, not numbers. Use another.")
            inputs.values[name] = every_cell.by_cell(columns.values[name][:])
            inputs.origins[name] = origin
        inputs.notes.append(replace(notes, role="inputs of derived columns"))
        inputs.leaks += columns.leaks
    return inputs


def _is_in_a_file(name: str, place: str, files: Sequence[AvailableColumns]) -> bool:
    """Refuses a column that several files have, or that looks ahead."""
    holders = [file.source for file in files if name in file.names]
    if len(holders) > 1:
        raise InputError(
            f"in 'derived': {place}: {listing(holders)} all have '{name}'. Add it to 'ignore' in all but one."
        )
    for file in files:
        if name in file.future:
            raise InputError(
                f"in 'derived': {place}: '{name}' of {file.source} was not known at formation, so this looks ahead."
            )
    return bool(holders)


def _from_returns(name: str, place: str, files: Sequence[AvailableColumns], everywhere: PanelContext) -> Floats:
    """A built-in characteristic, or a field of the history."""
    fields = everywhere.rows.history.fields
    if name in BUILTINS:
        columns = builtin_columns([name], ranked=False, context=everywhere)
        return everywhere.rows.by_cell(columns.values[name][:])
    if name in _PRICE_FIELDS and name in fields:
        return fields.get(f"bridged_{name}", fields[name])
    choices = [column for file in files for column in file.names]
    choices += [*BUILTINS, *(fields.keys() & _PRICE_FIELDS)]
    raise InputError(f"in 'derived': {place}: there is no column '{name}'. {suggest(name, choices)}")
