"""This command proposes the settings, and asks about whatever the rows leave open."""

import json
import sys
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ease_pipeline.cli import output
from ease_pipeline.cli.output import DEFAULT_CONFIG, AsJson, Config
from ease_pipeline.core.errors import UsageError
from ease_pipeline.core.zones import is_zone

if TYPE_CHECKING:
    from ease_pipeline.onboarding.init.draft import Answers, Question

app = typer.Typer()


def _answered(question: "Question", answers: "Answers") -> "Answers":
    values = question.values
    if question.kind == "zone":
        text = output.printable(f"In which zone is {question.column} written, such as Europe/Berlin or UTC")
        while (zone := typer.prompt(text, default=values[0], show_default=bool(values[0]))) and not is_zone(zone):
            output.say("Name an IANA zone.")
        return replace(answers, zone=zone)
    if question.kind == "shop":
        shop = typer.prompt(output.printable(f"Which {question.column} is this file for"), default=values[0])
        return replace(answers, shop=shop)
    text = output.printable(
        f"Which of {', '.join(values)} in {question.column} should not count? Separate them with commas"
    )
    while not set(
        given := [
            value.strip() for value in typer.prompt(text, default="", show_default=False).split(",") if value.strip()
        ]
    ) < set(values):
        output.say("Name some of those values, or none.")
    return replace(answers, left_out=answers.left_out | {question.column: given})


def _pick(count: int, config: Path, force: bool, ask: bool) -> int:
    """Choose which proposal to write, and make sure that no file is overwritten unasked."""
    choice = 1
    if ask and count > 1:
        while not 1 <= (choice := typer.prompt("Which one", default=1, type=int)) <= count:
            output.say(f"Answer with a number from 1 to {count}.")
    if config.exists() and not force and not (ask and typer.confirm(f"Overwrite {config}?")):
        raise UsageError(
            f"{config} exists already, and is left as it is.\nPass --force to overwrite it, or another --config."
        )
    return choice - 1


@app.command()
def init(
    table: Annotated[str | None, typer.Option(help="The table or view. Default: the likeliest.")] = None,
    user: Annotated[str | None, typer.Option(help="Its user column.")] = None,
    item: Annotated[str | None, typer.Option(help="Its item column.")] = None,
    time: Annotated[str | None, typer.Option(help="Its time column.")] = None,
    timezone: Annotated[str | None, typer.Option(help="The zone of that column, if its values have none.")] = None,
    shop: Annotated[str | None, typer.Option(help="Which shop to serve, if the rows have several.")] = None,
    leave_out: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN=VALUE", help="A state whose rows do not count. May be repeated.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Take the likeliest table without asking.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Overwrite the settings file.")] = False,
    config: Config = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Look at the database, propose a table and columns, and write ease.toml."""
    from ease_pipeline.core.errors import storage_errors
    from ease_pipeline.core.settings import StoreSettings
    from ease_pipeline.core.settings_file import load_workspace
    from ease_pipeline.data.source.schema import source_schema
    from ease_pipeline.onboarding.init.draft import Answers
    from ease_pipeline.onboarding.init.proposal import Proposer
    from ease_pipeline.postgres.address import Addresses

    flags = {role: name for role, name in {"table": table, "user": user, "item": item, "time": time}.items() if name}
    if timezone is not None and not is_zone(timezone):
        raise UsageError(f"There is no time zone {timezone!r}.\nGive --timezone an IANA zone, such as Europe/Berlin.")
    workspace = load_workspace(config, even_if_broken=True)
    answers, may_ask = Answers(shop, {}, timezone), sys.stdin.isatty() and not (yes or as_json)
    for column, _, value in (given.partition("=") for given in leave_out or []):
        answers.left_out.setdefault(column, []).append(value)
    with source_schema(Addresses.from_environment(workspace.home).source, allow_row_security=True) as described:
        proposer = Proposer.of(described, flags)
        candidates, proposals = zip(*proposer.proposals(answers), strict=True)
        for number, proposal in enumerate([] if as_json else proposals, start=1):
            output.say(
                f"{number}. {proposal.title}",
                *(f"   {line}" for line in (proposal.size, *proposal.examples, *proposal.notes)),
            )
        chosen = proposals[at := _pick(len(proposals), config, force, may_ask)]
        while may_ask and chosen.questions:
            chosen = proposer.propose(candidates[at], answers := _answered(chosen.questions[0], answers))
    text = chosen.as_toml()
    if workspace.store.path != StoreSettings().path:  # the embedded database is there
        text += f"\n[store]\npath = {json.dumps(workspace.store.path, ensure_ascii=False)}\n"
    with storage_errors(config):
        config.parent.mkdir(parents=True, exist_ok=True)
        config.write_text(text, encoding="utf-8")
    answer = {
        "config": str(config),
        "source": chosen.source,
        "candidates": [asdict(proposal) for proposal in proposals],
    }
    output.show(as_json, answer, lambda: output.say("", f"Wrote {config}:", "", text, "Check it, then run `ease run`."))
