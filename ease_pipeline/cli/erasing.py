"""This command erases people."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ease_pipeline.cli import output
from ease_pipeline.cli.output import DEFAULT_CONFIG, AsJson, Config
from ease_pipeline.cli.users import TAKES_IDS, no_flags
from ease_pipeline.core.errors import BusyError, EaseError, RejectedError, UsageError

if TYPE_CHECKING:
    from ease_pipeline.core.settings import Settings

log = logging.getLogger(__name__)
app = typer.Typer()


def _purge(config: Path, settings: "Settings") -> tuple[int | None, list[int]]:
    """Retrain without the erased users, and expire every older version.

    Returns:
        The number of the live version, and those of the versions that have expired.
    """
    from ease_pipeline.cli.flow_runs import run_flow
    from ease_pipeline.jobs.commands.forget import expire_older_versions
    from ease_pipeline.jobs.session.job import open_job

    try:
        run_flow("retrain", "run", config)
    except RejectedError:
        log.warning("The users are erased. Older versions stay until a new one is live, so run this again then.")
        raise
    finally:
        with open_job("forget", settings) as (job, _):
            expired = expire_older_versions(job)
    registry = job.registry
    if registry.live and registry.live.predates_erasure:
        raise EaseError(
            f"The users are erased, but the live version {registry.live_number} still has their influence.\n"
            "Promote a newer version, then run this again."
        )
    return registry.live_number, expired


def _no_flags_if_any(given: list[str] | None) -> str | list[str]:
    return no_flags(given or [])


@app.command(context_settings=TAKES_IDS)
def forget(
    users: Annotated[list[str] | None, typer.Argument(metavar="[USER]...", callback=_no_flags_if_any)] = None,
    visitors: Annotated[
        list[str] | None, typer.Option("--visitor", metavar="ID", help="A visitor to erase. Repeat it for more.")
    ] = None,
    purge: Annotated[bool, typer.Option("--purge", help="Also retrain now, and expire every older version.")] = False,
    config: Config = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Erase users and their visitors, or visitors alone, and keep them out of later runs."""
    from ease_pipeline.core.broken_settings import FILES, load_needed_settings
    from ease_pipeline.flows.server.history import erase_from_history
    from ease_pipeline.jobs.commands.forget import counted, erase_people
    from ease_pipeline.jobs.session.forget_files import require_nothing_left

    if not users and not visitors:
        raise UsageError("Nobody is named.\nGive the ids of users, or that of a visitor with --visitor.")
    users = users or []
    settings = load_needed_settings(config, FILES)
    erasure = erase_people(settings, users, visitors or [])
    left_in_prefect = erase_from_history(settings.home, erasure.digests)
    require_nothing_left([*erasure.left, *left_in_prefect])
    with_lists = f", of whom {erasure.had_lists} had lists" if users else ""
    erased = f"Erased {counted(len(set(users)), erasure.visitors)}{with_lists}."
    if visitors:
        erased += (
            f" Of the {len(set(visitors))} visitor(s) that you named, {erasure.known_visitors} had events or showings."
        )
    pending = "The next run refits without them."
    if erasure.joined_users:
        pending += f" Until then, {erasure.joined_users} user(s) whom their events had joined get popular items."
    if erasure.waits_for_run:
        pending += (
            " A run is under way. It will publish nothing of theirs, and erases them from the store when it ends."
        )
    if purge and erasure.waits_for_run:
        raise BusyError(f"{erased} {pending}\nRun this again after that, to purge the older versions.")
    if purge:
        live_number, purged = _purge(config, settings)
        lines = [erased, f"Version {live_number} was trained without them, and every older one has expired."]
    else:
        purged = []
        lines = [
            f"{erased} {pending}",
            "Older weights carry their influence until those versions expire. --purge removes them now.",
        ]
    for schema in erasure.other_schemas:
        lines.append(f"The schema {schema} publishes the same users. Run this with its settings too.")
    answer = {
        "status": "done",
        "had_lists": erasure.had_lists,
        "known_visitors": erasure.known_visitors,
        "purged_versions": purged,
        "detail": "\n".join(lines),
    }
    output.show(as_json, answer)
