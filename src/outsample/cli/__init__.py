"""The command line: arguments, progress and exit codes."""

import gc

from outsample.cli._commands import app

__all__ = ["app", "main"]


def main() -> None:
    # Searching the imported libraries for garbage, while starting and at exit, is a fifth of a short command.
    gc.set_threshold(200_000)
    try:
        app(prog_name="outsample")
    finally:
        gc.freeze()
