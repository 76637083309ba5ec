"""These commands show or choose the live version."""

from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ease_pipeline.cli import output
from ease_pipeline.cli.output import DEFAULT_CONFIG, AsJson, Config
from ease_pipeline.core.durations import format_duration, parse_duration
from ease_pipeline.core.errors import UsageError

if TYPE_CHECKING:
    from ease_pipeline.core.settings import Settings

app = typer.Typer()

EXIT_STATUSES = {"fresh": 0, "stale": 4, "attention": 6}
LABEL_WIDTH = 11  # In `ease status`, each text begins in this column.


def _show_live(settings: "Settings") -> None:
    from ease_pipeline.cli.flow_runs import show_live_in_prefect

    show_live_in_prefect(settings)


def _without_warnings(detail: str, warnings: list[dict[str, Any]]) -> list[str]:
    """Give the lines of a run's detail, less the troubles that it lists and that still stand as warnings."""
    # A warning that the run itself failed repeats its opening, which the further lines need.
    standing = [warning["detail"] for warning in warnings if not warning["name"].startswith("last_")]
    repeated = {line for text in standing for line in text.splitlines()}
    return [line for line in detail.splitlines() if line not in repeated]


def _lines_on_today(today: dict[str, Any] | None) -> list[str]:
    """Say how today's events fare. Somebody who neither reads nor switches them is told nothing."""
    if today is None:
        return []
    behind = today["behind_seconds"]
    lines: list[str] = today["detail"].splitlines()
    if behind:
        return [f"The reading is {format_duration(behind)} behind.", *lines]
    if today["unmeasured"]:
        return lines
    if behind is None:
        return [] if today["is_on"] else lines
    return ["No row waits to be read.", *lines]


def _print_status(found: dict[str, Any]) -> None:
    lines = []

    def add(label: str, text: str) -> None:
        lines.append(label.ljust(LABEL_WIDTH) + text)

    if live := found["live"]:
        size = f"{live['users']:,} users, {live['items']:,} items"
        add("Live:", f"version {live['version']}, trained {format_duration(found['age_seconds'])} ago ({size})")
        add("", found["readers"])
        freshness = "stale" if found["status"] == "stale" else "fresh"
        add("Freshness:", f"{freshness}, last confirmed at {found['confirmed_at']}")
    else:
        lines.append(f"No version is live in the schema {found['schema']}. `ease run` publishes one.")
    if found["held"]:
        add("Hold:", "new versions are withheld until `ease promote`")
    if found["rollback"]:
        add("Rollback:", found["rollback"])
    for name in ("bans", "stock"):
        rule = found["rules"].get(name)
        if rule and rule["changed_at"]:
            add(f"{name.capitalize()}:", f"read at {rule['read_at']}, last changed at {rule['changed_at']}")
    for place, line in enumerate(_lines_on_today(found["today"])):
        add("" if place else "Today:", line)
    if last := found["last_run"]:
        add("Last run:", f"{last['status']} at {last['finished_at']}")
        for line in _without_warnings(last["detail"], found["warnings"]):
            add("", line)
    for warning in found["warnings"]:
        add("Attention:" if warning["needs_attention"] else "Warning:", warning["detail"])
    for doubt in found["doubts"]:
        add("Warning:", doubt)
    add("Next run:", f"{found['next_run']}, if `ease serve` is running")
    output.say(*lines)


@app.command()
def status(
    max_age: Annotated[
        str | None,
        typer.Option(metavar="DURATION", help="Stale after this long, such as 36h. Default: a missed scheduled run."),
    ] = None,
    config: Config = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Show what is live. Exits with 4 if it is stale, and with 6 if something else needs a person."""
    from ease_pipeline.core.broken_settings import load_needed_settings
    from ease_pipeline.flows.server.local import keep_prefect_files_in
    from ease_pipeline.jobs.commands.status import read_status

    try:
        seconds = None if max_age is None else parse_duration(max_age)
    except ValueError as error:
        raise UsageError(f"--max-age {max_age}: {error}.") from None
    settings = load_needed_settings(config)
    keep_prefect_files_in(settings.home)
    from ease_pipeline.flows.schedule import next_tick  # This imports Prefect, which must know its folder by then.

    found = read_status(settings, seconds, partial(next_tick, settings.schedule))
    output.show(as_json, found, lambda: _print_status(found))
    raise typer.Exit(EXIT_STATUSES[found["status"]])


def _version_row(version: dict[str, Any]) -> list[object]:
    marks = {
        "live": version["is_live"],
        "promoted": version["was_promoted"],
        "rolled back": version["was_rolled_back"],
        "pinned": version["is_pinned"],
        "expired": not version["is_kept"],
    }
    notes = [mark for mark, applies in marks.items() if applies] + version["failed_checks"]
    is_refresh = version["trained_as"] != version["version"]
    quality = version["quality"] or {}
    return [
        version["version"],
        datetime.fromisoformat(version["created_at"]).strftime("%Y-%m-%d %H:%M"),
        version["status"],
        f"refresh of {version['trained_as']}" if is_refresh else version["training"]["method"],
        f"{version['users']:,}",
        f"{version['items']:,}",
        f"{quality['ndcg']:.3f} ±{quality['ndcg_margin']:.3f}" if quality else None,
        f"{quality['trending']:.3f}" if quality else None,
        None if quality.get("coverage") is None else f"{quality['coverage']:.1%}",
        ", ".join(notes),
    ]


@app.command()
def versions(config: Config = DEFAULT_CONFIG, as_json: AsJson = False) -> None:
    """List every version, with its verdict."""
    from ease_pipeline.core.broken_settings import load_needed_settings
    from ease_pipeline.jobs.commands.status import list_versions

    found = list_versions(load_needed_settings(config))
    header = [
        "version",
        "created (UTC)",
        "status",
        "made by",
        "users",
        "items",
        "ndcg@10",
        "trending",
        "coverage",
        "notes",
    ]
    output.show(as_json, found, lambda: output.table(header, map(_version_row, found)))


@app.command()
def report(
    version: Annotated[int | None, typer.Argument(help="A kept version. Default: the live one.")] = None,
    config: Config = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Write a version's page, and print where it is."""
    from ease_pipeline.core.settings_file import load_settings
    from ease_pipeline.jobs.commands.status import write_report

    number, page = write_report(load_settings(config), version)
    output.show(as_json, {"version": number, "report": page, "detail": page})


@app.command()
def rollback(
    version: Annotated[int | None, typer.Argument(help="Default: the published version before the live one.")] = None,
    hold: Annotated[bool, typer.Option("--hold", help="Stay there until `ease promote`.")] = False,
    config: Config = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Switch readers back to an earlier version."""
    from ease_pipeline.jobs.commands.switch import roll_back
    from ease_pipeline.jobs.session.job import open_command

    with open_command("rollback", config) as (job, runner):
        outcome = roll_back(job, runner, version, hold=hold)
        output.show(as_json, outcome.as_json())
    _show_live(job.settings)


@app.command()
def promote(version: int, config: Config = DEFAULT_CONFIG, as_json: AsJson = False) -> None:
    """Publish a kept version on purpose, even a rejected one. Ends a hold."""
    from ease_pipeline.jobs.commands.switch import promote_version
    from ease_pipeline.jobs.session.job import open_command

    with open_command("promote", config) as (job, runner):
        outcome = promote_version(job, runner, version)
        output.show(as_json, outcome.as_json())
    _show_live(job.settings)


def _set_pin(version: int, config: Path, *, is_pinned: bool, as_json: bool) -> None:
    from ease_pipeline.jobs.commands.switch import set_pin
    from ease_pipeline.jobs.session.job import open_command

    with open_command("pin" if is_pinned else "unpin", config) as (job, runner):
        detail = set_pin(job, runner, version, is_pinned=is_pinned)
    output.show(as_json, {"status": "done", "version": version, "is_pinned": is_pinned, "detail": detail})


@app.command()
def pin(version: int, config: Config = DEFAULT_CONFIG, as_json: AsJson = False) -> None:
    """Keep a version from expiring, for an A/B test or an audit."""
    _set_pin(version, config, is_pinned=True, as_json=as_json)


@app.command()
def unpin(version: int, config: Config = DEFAULT_CONFIG, as_json: AsJson = False) -> None:
    """Let a pinned version expire again."""
    _set_pin(version, config, is_pinned=False, as_json=as_json)


@app.command()
def adopt(config: Config = DEFAULT_CONFIG, as_json: AsJson = False) -> None:
    """Take over the files of the database that this one came from. Never run it on a staging copy."""
    from ease_pipeline.jobs.commands.adopt import adopt_files
    from ease_pipeline.jobs.session.job import open_command

    with open_command("adopt", config) as (job, runner):
        output.show(as_json, {"status": "done", "detail": adopt_files(job, runner)})


@app.command()
def upgrade(config: Config = DEFAULT_CONFIG, as_json: AsJson = False) -> None:
    """Convert what an earlier release stored. Every command that writes does so by itself."""
    from ease_pipeline.jobs.session.job import open_command

    with open_command("upgrade", config) as (job, _):
        state = "is up to date" if job.registry.is_installed else "holds nothing yet"
    output.show(as_json, {"status": "done", "detail": f"The schema {job.registry.schema} {state}."})
