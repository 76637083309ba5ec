"""This package is the `ease` command. Commands import what they need when they run, so that --help answers at once."""

import io
import os
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from ease_pipeline.cli import earnings, erasing, output, proposing, running, serving, starting, today, users, versions
from ease_pipeline.core.errors import EaseError, RejectedError, UsageError, describe_failure, is_out_of_memory
from ease_pipeline.core.ulimit import FRUGAL_ALLOCATORS, too_low_to_start, ulimits

SIGNAL_STATUS = 128  # By convention, a command that a signal has ended exits with this plus the signal's number.

app = typer.Typer(
    help="Nightly, checked recommendations from a Postgres table.",
    epilog="Exit status: 0 done, 1 failed, 2 wrong usage or settings, 3 rejected by the gate, 4 stale, 5 busy.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # They would print local variables, passwords among them.
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
for group in (starting, proposing, running, today, serving, versions, users, erasing, earnings):
    app.add_typer(group.app)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"ease-pipeline {version('ease-pipeline')}")
        raise typer.Exit


@app.callback()
def _shared_options(
    context: typer.Context,
    config: Annotated[Path, typer.Option(metavar="FILE", help="The settings file.")] = output.DEFAULT_CONFIG,
    as_json: output.AsJson = False,
    _version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    if complaint := too_low_to_start():
        raise UsageError(complaint)
    # Both may stand before the command as well as after it.
    context.default_map = {context.invoked_subcommand or "": {"config": config, "as_json": as_json}}


def _interrupt(number: int, _frame: object) -> None:
    raise output.Interrupted(number)


def _run() -> int:
    """Run the command, and return the exit status."""
    try:
        with output.progress():
            app(prog_name="ease")
    except SystemExit as ending:
        return int(ending.code or 0)
    except output.Interrupted as interruption:
        output.fail(f"Stopped by {signal.Signals(interruption.number).name}. Readers keep the last good version.")
        return SIGNAL_STATUS + interruption.number
    except Exception as error:
        if not isinstance(error, EaseError) and not is_out_of_memory(error):
            raise
        outcome = error.outcome if isinstance(error, RejectedError) else None
        output.fail(describe_failure(error), outcome)
        return error.exit_status if isinstance(error, EaseError) else 1
    return 0


def main() -> None:
    needed = dict(os.environ)
    if ulimits():
        needed = FRUGAL_ALLOCATORS | needed
    if sys.getfilesystemencoding() == "ascii":  # Names and ids are UTF-8 all the same.
        needed["PYTHONUTF8"] = "1"
    if needed != os.environ:  # These variables are read only when a process starts.
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], needed)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt)
    status = _run()
    if "prefect" in sys.modules:
        # All is cleaned up. Prefect's own exit hooks would wait for minutes on a server that has gone.
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)
    sys.exit(status)
