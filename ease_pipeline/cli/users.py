"""These commands are about single users."""

import logging
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ease_pipeline.cli import output
from ease_pipeline.cli.output import DEFAULT_CONFIG, AsJson, Config
from ease_pipeline.core.errors import BusyError, EaseError, RejectedError

if TYPE_CHECKING:
    from ease_pipeline.core.settings import Settings

log = logging.getLogger(__name__)
app = typer.Typer()

ORIGINS = {
    "follows": "it often follows {}",
    "words": "it has the words of {}",
    "new": "it is new, and has the words of {}",
    "again": "the user has had it before",
}
TAKES_IDS = {"ignore_unknown_options": True}  # An id such as -81 looks like an option.
OPTION = re.compile(r"-[^\d.]")  # A dash before a digit or a point starts a negative number.


def _no_flags(given: str | list[str]) -> str | list[str]:
    """Refuse a mistyped option, which a command that takes ids would otherwise take for one."""
    texts = [given] if isinstance(given, str) else given
    for text in texts:
        if OPTION.match(text) and "--" not in sys.argv:
            raise typer.BadParameter(f"there is no option {text}. If that is an id, put -- before it.")
    return given


Id = Annotated[str, typer.Argument(callback=_no_flags)]
KeptVersion = Annotated[int | None, typer.Option("--version", help="A kept version. Default: the live one.")]
Placement = Annotated[str | None, typer.Option("--placement", "-p", help="Show this placement's list.")]
Items = Annotated[list[str] | None, typer.Option("--items", "--item", help="An item of the page. Repeat it for more.")]
Among = Annotated[list[str] | None, typer.Option("--among", help="An item that the page allows. Repeat it for more.")]
Segment = Annotated[str | None, typer.Option("--segment", help="Take the user to be in this segment.")]


def _label(item: object, name: str | None) -> str | None:
    if item is None:
        return None
    return f"{name} ({item})" if name else str(item)


def _origin(part: dict[str, Any]) -> str:
    """Say where a part of a score comes from."""
    label = _label(part["item_id"], part["item_name"])
    if label is None:
        return f"its {part['source']}"
    return ORIGINS.get(part["source"], "{}").format(label)


def _cells(row: dict[str, Any]) -> list[object]:
    return [
        row["rank"],
        _label(row["item_id"], row["item_name"]),
        None if row["score"] is None else f"{row['score']:.4g}",
        row["source"],
        _label(row["because_item_id"], row["because_item_name"]),
    ]


def print_list(rows: list[dict[str, Any]]) -> None:
    """Print the rows that `lookups.user_list` gives."""
    output.table(["rank", "item", "score", "source", "because of"], map(_cells, rows))


def _print_explanation(found: dict[str, Any], *, has_page_items: bool) -> None:
    """Print what `lookups.explain` gives."""
    subject = _label(found["item_id"], found["item_name"])
    if found["score"] is None:
        output.say(f"{subject} has no score for this user in version {found['version']}.", found["standing"])
        return
    lines = [f"{subject} scores {found['score']:.6g} in version {found['version']}.", found["standing"]]
    if found["item_factor"] != 1:
        lines.append(f"Each history part includes the item's own factor, {found['item_factor']:.3g}.")
    if found["seen"] and found["rule"] != "seen":
        lines.append("The user has seen this item.")
    if has_page_items:
        lines.append("The score is that of the user's own list, without the page's items.")
    output.say(*lines, "")
    output.table(["part", "from"], ([f"{part['part']:+.6f}", _origin(part)] for part in found["parts"]))


@app.command(context_settings=TAKES_IDS)
def recommend(
    user: Id,
    k: Annotated[
        int | None,
        typer.Option("-k", "--k", min=1, max=1_000_000, help="How many items. Default: 10, or the placement's."),
    ] = None,
    placement: Placement = None,
    items: Items = None,
    among: Among = None,
    segment: Segment = None,
    version: KeptVersion = None,
    config: Config = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Show a user's list, as an application gets it."""
    from ease_pipeline.core.settings_file import load_settings
    from ease_pipeline.jobs.commands.lookups import Request, user_list

    request = Request(user, version=version, placement=placement, items=items or (), among=among or (), segment=segment)
    rows = user_list(load_settings(config), request, k)
    output.show(as_json, rows, lambda: print_list(rows))


@app.command(context_settings=TAKES_IDS)
def explain(
    user: Id,
    item: Id,
    placement: Placement = None,
    items: Items = None,
    among: Among = None,
    segment: Segment = None,
    version: KeptVersion = None,
    config: Config = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Say where an item stands in a user's list, or why it is not there, and what its score adds up from."""
    from ease_pipeline.core.settings_file import load_settings
    from ease_pipeline.jobs.commands import lookups

    request = lookups.Request(
        user, version=version, placement=placement, items=items or (), among=among or (), segment=segment
    )
    found = lookups.explain(load_settings(config), request, item)
    output.show(as_json, found, lambda: _print_explanation(found, has_page_items=bool(items)))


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


@app.command(context_settings=TAKES_IDS)
def forget(
    users: Annotated[list[str], typer.Argument(metavar="USER...", callback=_no_flags)],
    purge: Annotated[bool, typer.Option("--purge", help="Also retrain now, and expire every older version.")] = False,
    config: Config = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Erase users' ids, rows and lists, and keep them out of later runs."""
    from ease_pipeline.core.broken_settings import FILES, load_needed_settings
    from ease_pipeline.flows.server.history import erase_from_history
    from ease_pipeline.jobs.commands.forget import erase_users
    from ease_pipeline.jobs.session.forget_files import require_nothing_left

    settings = load_needed_settings(config, FILES)
    erasure = erase_users(settings, users)
    left_in_prefect = erase_from_history(settings.home, erasure.digests)
    require_nothing_left([*erasure.left, *left_in_prefect])
    erased = f"Erased {len(set(users))} user(s), of whom {erasure.had_lists} had lists."
    pending = "The next run refits without them."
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
    answer = {"status": "done", "had_lists": erasure.had_lists, "purged_versions": purged, "detail": "\n".join(lines)}
    output.show(as_json, answer)
