"""These commands manage the servers that the pipeline runs."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

import typer

from ease_pipeline.cli import output
from ease_pipeline.cli.output import DEFAULT_CONFIG, AsJson, Config
from ease_pipeline.core.errors import UsageError, storage_errors
from ease_pipeline.core.private import make_private

app = typer.Typer()

PREFECT_PORT = 4200
CONSOLE_PORT = 4300
API_PORT = 4400
ADDRESS_FILE = "console.url"
OWNER_ONLY = 0o600


def _login_line(home: Path) -> str:
    """Say how to log in to Prefect. Only a terminal gets the login itself, since other output may go to a log."""
    from ease_pipeline.flows.server.environment import LOGIN_FILE, prefect_folder

    file = prefect_folder(home) / LOGIN_FILE
    return f"Login: {file.read_text().strip()}" if sys.stdout.isatty() else f"Login: the line in {file}"


def _start_console(config: Path, home: Path, port: int) -> str:
    """Start the console, and say how to open it. Its address holds its token, so only a terminal gets that."""
    from ease_pipeline.console.server import Console
    from ease_pipeline.core.listening import ANY_FREE_PORT, LOOPBACK

    try:
        console = Console.listening(config, LOOPBACK, port)
    except UsageError:  # Another project's console must not keep this one's nights from running.
        console = Console.listening(config, LOOPBACK, ANY_FREE_PORT)
    file = home / ADDRESS_FILE
    with storage_errors(file):
        make_private(home)
        file.touch(OWNER_ONLY)
        file.write_text(f"{console.address}\n")
    console.start()
    return f"Console: {console.address}" if sys.stdout.isatty() else f"Console: the address in {file}"


@app.command()
def console(
    host: Annotated[str, typer.Option(help="Where it listens. It shows personal data, and has no TLS.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="Its port; 0 picks a free one.")] = CONSOLE_PORT,
    config: Config = DEFAULT_CONFIG,
) -> None:
    """Serve web pages on which to look at customers, products, placements, experiments and versions."""
    from ease_pipeline.client import Client, NotInstalledError
    from ease_pipeline.core.settings_file import load_settings
    from ease_pipeline.flows.server.local import keep_prefect_files_in
    from ease_pipeline.postgres.address import Addresses

    settings = load_settings(config)
    address = Addresses.from_environment(settings.home).ours
    with Client(address, settings.publish.schema_name) as client, suppress(NotInstalledError), client.reading():
        pass  # A wrong URL or an old schema fails now, and not on the first page.
    keep_prefect_files_in(settings.home)
    from ease_pipeline.console.server import Console  # It imports Prefect, which then reads where its files go.

    served = Console.listening(config.absolute(), host, port)
    thread = served.start()
    output.say(f"Open {served.address}", "Whoever has that address can see your customers' histories. Ctrl-C stops.")
    thread.join()


@app.command()
def api(
    host: Annotated[str, typer.Option(help="Where it listens. It has no TLS, so put a proxy before it.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="Its port; 0 picks a free one.")] = API_PORT,
    config: Config = DEFAULT_CONFIG,
) -> None:
    """Serve lists and take events over HTTP, for sites and apps that cannot call SQL."""
    from ease_pipeline.api.server import serve
    from ease_pipeline.core.broken_settings import load_needed_settings
    from ease_pipeline.core.listening import listen, root_of

    # A mistake elsewhere in the file must not keep the API from starting again.
    settings = load_needed_settings(config, ["api"])
    listener = listen("The API", host, port)
    ready = f"Serving on http://{root_of(listener)}. Ctrl-C stops."
    with suppress(output.Interrupted):  # This is how a server is meant to end.
        serve(settings, listener, when_ready=lambda: output.say(ready))


@app.command()
def serve(
    host: Annotated[str, typer.Option(help="Where the local Prefect server listens.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="Its port; 0 picks a free one.")] = PREFECT_PORT,
    console_port: Annotated[
        int, typer.Option(min=0, max=65535, help="The console's port. If it is taken, another serves.")
    ] = CONSOLE_PORT,
    config: Config = DEFAULT_CONFIG,
) -> None:
    """Run on the schedule, read today's events, and offer the console and the flows in the Prefect UI."""
    from ease_pipeline.core.settings_file import load_settings
    from ease_pipeline.flows.server.local import API_VARIABLE, prefect_server, ui_place
    from ease_pipeline.jobs.commands.reader_process import reading_events
    from ease_pipeline.jobs.session.job import upgrade_if_needed

    settings = load_settings(config)
    upgrade_if_needed(settings)  # This also makes a wrong URL fail now, and not tonight.
    is_local = not os.environ.get(API_VARIABLE)
    with reading_events(config.absolute(), settings), prefect_server(settings.home, ui=(host, port)) as server:
        from ease_pipeline.flows.deployments import serve_flows
        from ease_pipeline.flows.schedule import next_tick

        next_tick(settings.schedule)  # This refuses a schedule that never fires.
        if server:
            server.result()  # This waits until our Prefect server is up.
        output.say(
            f"Serving on the schedule {settings.schedule.cron} ({settings.schedule.timezone}). Ctrl-C stops.",
            _start_console(config.absolute(), settings.home, console_port),
            f"Prefect UI: {ui_place()}",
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
        was_running = server.stop()
        output.show(as_json, {"detail": "Stopped." if was_running else f"No server is running in {server.folder}."})
