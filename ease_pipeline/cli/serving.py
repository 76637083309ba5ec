"""These commands manage the servers that the pipeline runs."""

import os
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from ease_pipeline.cli import output
from ease_pipeline.cli.output import DEFAULT_CONFIG, AsJson, Config

app = typer.Typer()


def _login_line(home: Path) -> str:
    """Only a terminal gets the login itself, because a service manager keeps the output in a log."""
    from ease_pipeline.flows.server.environment import LOGIN_FILE, prefect_folder

    file = prefect_folder(home) / LOGIN_FILE
    return f"Login: {file.read_text().strip()}" if sys.stdout.isatty() else f"Login: the line in {file}"


@app.command()
def serve(
    host: Annotated[str, typer.Option(help="Where the local Prefect server listens.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="Its port; 0 picks a free one.")] = 4200,
    config: Config = DEFAULT_CONFIG,
) -> None:
    """Run on the schedule, and offer the flows in the Prefect UI."""
    from ease_pipeline.core.settings_file import load_settings
    from ease_pipeline.flows.server.local import API_VARIABLE, api_place, prefect_server
    from ease_pipeline.jobs.job import upgrade_if_needed

    settings = load_settings(config)
    upgrade_if_needed(settings)  # This also makes a wrong URL fail now, and not tonight.
    is_local = not os.environ.get(API_VARIABLE)
    with prefect_server(settings.home, ui=(host, port)) as server:
        from ease_pipeline.flows.deployments import serve_flows
        from ease_pipeline.flows.schedule import next_tick

        next_tick(settings.schedule)
        if server:
            server.result()
        output.say(
            f"Serving on the schedule {settings.schedule.cron} ({settings.schedule.timezone}). Ctrl-C stops.",
            f"Prefect UI: {api_place().rstrip('/').removesuffix('/api')}",
        )
        if is_local:
            output.say(_login_line(settings.home))
        serve_flows(config.absolute(), settings, is_ours=server is not None)


@app.command()
def database(
    action: Annotated[Literal["start", "stop"], typer.Argument(help="`start` also prints its URL.")],
    config: Config = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Start or stop the embedded Postgres."""
    from ease_pipeline.core.settings_file import load_workspace
    from ease_pipeline.postgres.embedded.server import EmbeddedServer

    server = EmbeddedServer(load_workspace(config).home / "postgres")
    if action == "start":
        url = server.start()
        output.show(as_json, {"url": url, "detail": url})
    else:
        output.show(as_json, {"detail": "Stopped." if server.stop() else f"No server is running in {server.folder}."})
