"""Showing progress, results and errors. Only a result goes to standard output."""

import re
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from outsample._core.errors import InputError, StrategyError
from outsample._core.progress import Progress, silent
from outsample._core.workers import cluster

if TYPE_CHECKING:
    from outsample.workflows import Result

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def carry_out(
    command: Callable[[Progress], "Result"], as_json: bool, paper: bool = False, address: str | None = None
) -> None:
    """Run a command and print its result. Bad input exits with code 2, and Ctrl-C with 130."""
    try:
        with cluster(address), _progress_bars() as progress:
            result = command(progress)
            folder = result.folder  # Reading it writes the files, if that has not been done.
            exported = result.export() if paper else None
    except InputError as error:
        if isinstance(error, StrategyError):
            typer.echo(error.trace, err=True, nl=False)
        say(f"Error: {error}", err=True)
        raise typer.Exit(2) from None
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        say(
            f"Error: {place}{error.strerror or error}. Check the path, its permissions and the room on the disk.",
            err=True,
        )
        raise typer.Exit(2) from None
    except KeyboardInterrupt:
        say("Stopped. Nothing half-written was left.", err=True)
        raise typer.Exit(130) from None
    _show(result, folder, as_json)
    if exported and not as_json:
        say(f"Tables and figures: {exported}")


def _show(result: "Result", folder: Path | None, as_json: bool) -> None:
    for warning in result.warnings:
        say(f"Warning: {warning}", err=True)
    for notice in result.notices:
        say(f"Note: {notice}", err=True)
    if as_json:
        from outsample.report import as_json as to_text

        typer.echo(to_text(result.summary), nl=False)
        return
    if result.warnings or result.notices:
        say("", err=True)
    for number, line in enumerate(result.lines()):
        say(line, bold=number == 0)
    if folder:
        say(f"Report: {folder / 'report.html'}")


def say(line: str, err: bool = False, bold: bool = False) -> None:
    """Print one line. Names from users' files cannot move the cursor or change colours."""
    stream = sys.stderr if err else sys.stdout
    line = _CONTROL_CHARACTERS.sub(" ", line)
    if stream.isatty() and not line.startswith("  "):
        width = min(shutil.get_terminal_size().columns, 100)
        line = textwrap.fill(line, width, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)
    encoding = stream.encoding or "utf-8"
    typer.secho(line.replace("−", "-").encode(encoding, "replace").decode(encoding), file=stream, bold=bold or None)


@contextmanager
def _progress_bars() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield silent
        return
    from rich import console, progress

    with progress.Progress(console=console.Console(stderr=True), transient=True) as bars:
        tasks: dict[str, progress.TaskID] = {}

        def show(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage)
            bars.update(tasks[stage], completed=done, total=total)

        yield show
