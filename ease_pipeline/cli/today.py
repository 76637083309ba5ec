"""This command makes today's events count."""

import logging
import os
import threading
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ease_pipeline.cli import output
from ease_pipeline.cli.output import DEFAULT_CONFIG, AsJson, Config
from ease_pipeline.core.errors import OldSchemaError, UsageError
from ease_pipeline.core.imports import quick_imports

if TYPE_CHECKING:
    from ease_pipeline.core.settings import Settings

log = logging.getLogger(__name__)
app = typer.Typer()


def _upgrade_if_needed(settings: "Settings") -> None:
    from ease_pipeline.jobs.session.job import upgrade_if_needed  # A reading alone does without its imports.

    upgrade_if_needed(settings)


def _exit_with_parent() -> None:
    """End as soon as the standard input does. A reader may be killed at any point."""
    while os.read(0, 1):
        pass
    os._exit(0)


def _follow(config: Path, *, is_child: bool) -> None:
    if is_child:
        threading.Thread(target=_exit_with_parent, daemon=True).start()
    with quick_imports():
        from ease_pipeline.core.broken_settings import load_needed_settings
        from ease_pipeline.jobs.commands.following import Follower
        from ease_pipeline.jobs.today.troubles import NEEDED_SETTINGS

    settings = load_needed_settings(config, NEEDED_SETTINGS)
    if not is_child:
        every = settings.schedule.events_every
        if every == "off":
            raise UsageError(
                'schedule.events_every is "off", so --follow would read nothing.\nSet it, such as to "2s".'
            )
        _upgrade_if_needed(settings)  # This also makes a wrong URL fail now.
        output.say(f"Reading new rows and events every {every}. Ctrl-C stops.")
    with closing(Follower(config.absolute(), settings)) as follower:
        follower.follow()


def _read(config: Path) -> dict[str, Any]:
    with quick_imports():
        from ease_pipeline.core.broken_settings import load_needed_settings
        from ease_pipeline.jobs.commands.events import read_events
        from ease_pipeline.jobs.today.troubles import NEEDED_SETTINGS

    settings = load_needed_settings(config, NEEDED_SETTINGS)
    if settings.fault:
        log.warning("%s\nThis command does without that part.", settings.fault)
    with suppress(OldSchemaError):
        return read_events(settings)
    _upgrade_if_needed(settings)
    return read_events(settings)


def _switch(config: Path, *, is_on: bool) -> dict[str, Any]:
    with quick_imports():
        from ease_pipeline.jobs.commands.events_switch import switch_events
        from ease_pipeline.jobs.session.job import open_command

    with open_command("events", config) as (job, runner):
        return switch_events(job, runner, is_on=is_on)


@app.command()
def events(
    off: Annotated[bool, typer.Option("--off", help="Take everybody's events out of the lists until --on.")] = False,
    on: Annotated[bool, typer.Option("--on", help="Let everybody's events into the lists again.")] = False,
    follow: Annotated[bool, typer.Option("--follow", help="Go on reading, as `ease serve` does.")] = False,
    is_child: Annotated[bool, typer.Option("--child", hidden=True)] = False,
    config: Config = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Read the rows and events since the last reading, so that they count in requests. Makes no version."""
    if off + on + follow > 1:
        raise UsageError("--off, --on and --follow do not go together.\nGive one of them.")
    if follow and as_json:
        raise UsageError("--follow does not end, so it has no answer for --json.\nLeave one of them out.")
    if follow:
        _follow(config, is_child=is_child)
    answer = _switch(config, is_on=on) if off or on else _read(config)
    output.show(as_json, answer)
    if answer["status"] == "failed":
        raise typer.Exit(1)
