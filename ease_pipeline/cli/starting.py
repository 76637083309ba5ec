"""Commands for the first five minutes."""

import os
import shlex
import shutil
import sys
from pathlib import Path
from typing import Annotated

import typer

from ease_pipeline.cli import output
from ease_pipeline.cli.output import AsJson
from ease_pipeline.cli.running import print_outcome
from ease_pipeline.cli.users import print_list

app = typer.Typer()


@app.command()
def demo(
    folder: Annotated[Path, typer.Option(help="Where its settings and its database go.")] = Path("ease-demo"),
    as_json: AsJson = False,
) -> None:
    """Try everything on a generated shop, in an embedded Postgres."""
    from ease_pipeline.cli.flow_runs import run_flow
    from ease_pipeline.onboarding.demo import CUSTOMER, set_up_demo
    from ease_pipeline.postgres.address import DATABASE_VARIABLE, SOURCE_VARIABLE
    from ease_pipeline.settings_file import load_settings
    from ease_pipeline.stages.lookups import user_list

    # The demo must never touch a real database, or page anyone.
    hidden = [name for name in (DATABASE_VARIABLE, SOURCE_VARIABLE, "EASE_WEBHOOK_URL") if os.environ.pop(name, None)]
    output.announce("start Postgres, and generate a shop")
    config, server, bought = set_up_demo(folder)
    outcome = run_flow("retrain", "run", config)
    rows = user_list(load_settings(config), str(CUSTOMER), 8, None)
    psql = f"{(shutil.which('psql') and 'psql') or server.programs / 'psql'} {shlex.quote(server.url)}"
    ease = "ease" if shutil.which("ease") else shlex.quote(str(Path(sys.executable).with_name("ease")))

    def as_text() -> None:
        output.say("", "The shop, its customers and their orders are generated: none of it is real.")
        print_outcome(outcome)
        output.say("", f"Customer {CUSTOMER} bought {', '.join(bought)}. They get:", "")
        print_list(rows)
        output.say(
            "",
            "Read the lists as an application would:",
            f"  {psql} -c 'SELECT * FROM ease.recommend({CUSTOMER})'",
            "",
            f"Then, after `cd {shlex.quote(str(folder))}`{''.join(f' and `unset {name}`' for name in hidden)}:",
            f"  {ease} explain {CUSTOMER} {rows[0]['item_id']}    # where that score comes from",
            f"  {ease} evaluate    # EASE beside the baselines",
            f"  {ease} serve    # the schedule and the Prefect UI",
            f"  {ease} database stop    # the embedded Postgres runs until you stop it",
            "",
            f"For your own data, set {DATABASE_VARIABLE} and run `ease init`.",
        )

    output.show(as_json, outcome | {"config": str(config), "psql": psql, "recommendations": rows}, as_text)
