"""These commands are for the first five minutes."""

import os
import secrets
import shlex
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

import typer

from ease_pipeline.cli import output
from ease_pipeline.cli.earnings import print_earnings
from ease_pipeline.cli.output import DEFAULT_CONFIG, AsJson, Config
from ease_pipeline.cli.users import print_list

app = typer.Typer()

DEMO_FOLDER = Path("ease-demo")
DEMO_PLACEMENTS = {"home", "product", "mail"}
DEMO_LIST_LENGTH = 8


def _psql_command(programs: Path, url: str) -> str:
    """Spell a call of psql that works in the user's shell, with the embedded server's own if there is no other."""
    program = "psql" if shutil.which("psql") else programs / "psql"
    return f"{program} {shlex.quote(url)}"


def _ease_command() -> str:
    if shutil.which("ease"):
        return "ease"
    return shlex.quote(str(Path(sys.executable).with_name("ease")))


def _open_storefront(config: Path, url: str) -> None:
    """Serve the demo's shop on free ports, with the API, the console and a reader of events, until Ctrl-C."""
    from ease_pipeline.api.callers import KEY_VARIABLE
    from ease_pipeline.api.server import serve
    from ease_pipeline.console.server import Console
    from ease_pipeline.core.listening import ANY_FREE_PORT, LOOPBACK, listen, root_of, serve_in_thread
    from ease_pipeline.core.settings_file import load_settings
    from ease_pipeline.jobs.commands.reader_process import reading_events
    from ease_pipeline.onboarding.demo.storefront import Storefront

    os.environ[KEY_VARIABLE] = secrets.token_hex()  # A real key must not open the demo.
    settings = load_settings(config)
    console = Console.listening(config.absolute(), LOOPBACK, ANY_FREE_PORT)
    for_api = listen("The API", LOOPBACK, ANY_FREE_PORT)
    for_shop = listen("The shop", LOOPBACK, ANY_FREE_PORT)
    shop = f"http://{root_of(for_shop)}"
    pages = Storefront.of(
        url, settings, api=f"http://{root_of(for_api)}", console=f"http://{root_of(console.listener)}"
    )
    console.start()
    serve_in_thread(pages.app(), for_shop)

    def invite() -> None:
        output.say(
            "",
            "The shop is generated: none of it is real. Open both addresses in one browser. Ctrl-C stops.",
            f"  The console: {console.address}",
            f"  The shop: {shop}",
            "In the shop, agree, click on the three tents, and go back to the home page.",
            'Then follow "Your clicks in the console".',
        )

    open_to_shop = settings.api.model_copy(update={"origins": [shop]})
    with suppress(output.Interrupted), reading_events(config.absolute(), settings):
        serve(settings.model_copy(update={"api": open_to_shop}), for_api, when_ready=invite)
    stopping = f"{_ease_command()} database stop --config {shlex.quote(str(config))}"
    output.say(f"The demo's Postgres runs until you stop it: {stopping}")


@app.command()
def demo(
    folder: Annotated[Path, typer.Option(help="Where its settings and its database go.")] = DEMO_FOLDER,
    storefront: Annotated[
        bool, typer.Option("--storefront", help="Then serve the shop's pages, the API and the console.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Try everything on a generated shop, in an embedded Postgres."""
    from ease_pipeline.cli.flow_runs import run_flow
    from ease_pipeline.core.settings_file import load_settings
    from ease_pipeline.jobs.commands.impact import run_impact
    from ease_pipeline.jobs.commands.lookups import Request, user_list
    from ease_pipeline.jobs.commands.status import write_report
    from ease_pipeline.jobs.session.job import open_job
    from ease_pipeline.onboarding.demo.setup import load_showings, set_up_demo
    from ease_pipeline.onboarding.demo.tour import show_a_view, take_tour
    from ease_pipeline.onboarding.demo.traffic import CUSTOMER
    from ease_pipeline.postgres.address import DATABASE_VARIABLE, REPLICA_VARIABLE, SOURCE_VARIABLE

    # The demo must never touch a real database, or page anyone.
    hidden = []
    for name in (DATABASE_VARIABLE, SOURCE_VARIABLE, REPLICA_VARIABLE, "EASE_WEBHOOK_URL"):
        if os.environ.pop(name, None):
            hidden.append(name)
    output.announce("start Postgres, and generate a shop")
    config, server, bought = set_up_demo(folder)
    outcome = run_flow("retrain", "run", config)
    settings = load_settings(config)
    # A folder from an earlier release, or one whose settings were edited, may lack the placements.
    has_placements = DEMO_PLACEMENTS.issubset(settings.placements)
    earnings = None
    if has_placements:
        load_showings(server.url)
        with open_job("impact", settings) as (job, runner):
            earnings = run_impact(job, runner, name=None).earnings
        _, outcome["report"] = write_report(settings, number=None)  # The page now shows the earnings too.
    if storefront:
        _open_storefront(config, server.url)
        return
    rows = user_list(settings, Request(str(CUSTOMER)), DEMO_LIST_LENGTH)
    of_view = show_a_view(server.url, settings)
    tour = [*take_tour(server.url, settings.placements), *of_view]
    psql = _psql_command(server.programs, server.url)

    def as_text() -> None:
        ease = _ease_command()
        of_folder = "" if folder == DEMO_FOLDER else f" --folder {shlex.quote(str(folder))}"
        unsetting = "".join(f" and `unset {name}`" for name in hidden)
        output.say("", "The shop, its customers, their views and their orders are generated: none of it is real.")
        output.say(outcome["detail"], f"Report: {outcome['report']}")
        output.say("", f"Customer {CUSTOMER} bought {', '.join(bought)}. The night's list for them is:", "")
        print_list(rows)
        for stop in tour:
            output.say("", f"{stop['page']}: {stop['answer']}", f"  {stop['sql']}")
        if earnings:
            output.say("")
            print_earnings(earnings)
        output.say(
            "",
            "Read the lists as an application would:",
            f"  {psql} -c 'SELECT * FROM ease.recommend({CUSTOMER})'",
            "",
            f"Then, after `cd {shlex.quote(str(folder))}`{unsetting}:",
            f"  {ease} explain {CUSTOMER} {rows[0]['item_id']}    # where that score comes from",
            f"  {ease} evaluate    # EASE beside the baselines",
            f"  {ease} serve    # the schedule, the Prefect UI, and new events within seconds",
            f"  {ease} database stop    # the embedded Postgres runs until you stop it",
            "",
            f"For your own data, set {DATABASE_VARIABLE} and run `ease init`.",
            f"To shop in it, and see the lists follow your clicks: {ease} demo --storefront{of_folder}",
            f"To look at all this in a browser, run: {ease} console --config {shlex.quote(str(config))}",
        )

    answer = outcome | {"config": str(config), "psql": psql, "recommendations": rows, "tour": tour}
    output.show(as_json, answer, as_text)


@app.command()
def load(
    file: Path,
    table: Annotated[str, typer.Option(metavar="NAME", help="The new table, as name or schema.name.")],
    separator: Annotated[str | None, typer.Option(help="Between cells, such as ';' or tab.")] = None,
    encoding: Annotated[str | None, typer.Option(help="Such as cp1251.")] = None,
    header: Annotated[
        bool | None, typer.Option("--header/--no-header", help="Whether the first row names the columns.")
    ] = None,
    columns: Annotated[str | None, typer.Option(metavar="A,B,C", help="Names for the columns.")] = None,
    skip_rows: Annotated[int | None, typer.Option(min=0, help="Lines above the table.")] = None,
    skip_footer: Annotated[int | None, typer.Option(min=0, help="Lines below the table.")] = None,
    skip_line: Annotated[list[int] | None, typer.Option(min=1, help="A line that is no row. May be repeated.")] = None,
    quotes: Annotated[bool | None, typer.Option("--quotes/--no-quotes", help="Whether quotes enclose cells.")] = None,
    backslashes: Annotated[
        bool | None, typer.Option("--backslashes/--no-backslashes", help="Whether a backslash escapes a quote.")
    ] = None,
    sheet: Annotated[str | None, typer.Option(help="Which sheet of a workbook.")] = None,
    decimal: Annotated[Literal[".", ","] | None, typer.Option(help="The decimal mark.")] = None,
    date_order: Annotated[
        Literal["dmy", "mdy", "ymd"] | None, typer.Option(help="For dates such as 01/02/2024.")
    ] = None,
    text: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Keep this column as text. May be repeated.")
    ] = None,
    number: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Read this column as numbers. May be repeated.")
    ] = None,
    allow_replication: Annotated[
        bool, typer.Option("--allow-replication", help="The subscribers of a publication have this table already.")
    ] = False,
    config: Config = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Load a CSV, TSV, JSON Lines, Excel or Parquet file, gzipped or not, into a new table."""
    from ease_pipeline.core.settings_file import load_workspace
    from ease_pipeline.onboarding.files.loading import create_table, read_file
    from ease_pipeline.onboarding.files.options import FileOptions
    from ease_pipeline.postgres.address import Addresses

    options = FileOptions(
        separator=separator,
        encoding=encoding,
        header=header,
        columns=columns.split(",") if columns else [],
        skip_rows=skip_rows,
        skip_footer=skip_footer,
        skip_lines=skip_line or [],
        quotes=quotes,
        backslashes=backslashes,
        sheet=sheet,
        decimal=decimal,
        date_order=date_order,
        text=text or [],
        numbers=number or [],
    )
    output.announce("read the file")
    typed = read_file(file, options)
    output.announce("load it")
    address = Addresses.from_environment(load_workspace(config).home).ours
    rows = create_table(address, table, typed, allow_replication=allow_replication)

    def as_text() -> None:
        output.say(f"Loaded {rows:,} rows into {table}.", "")
        described = []
        for column in typed:
            first_value = column.values[0] if rows else None
            described.append([column.name, column.type_name, f"{column.values.null_count:,}", first_value])
        output.table(["column", "type", "empty", "first value"], described)
        output.say("", "Next: `ease init`.")

    answer = {"table": table, "rows": rows, "columns": {column.name: column.type_name for column in typed}}
    output.show(as_json, answer, as_text)
