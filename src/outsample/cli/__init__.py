"""The command line: arguments, progress and exit codes."""

from outsample.cli._commands import app

__all__ = ["app", "main"]


def main() -> None:
    app(prog_name="outsample")
