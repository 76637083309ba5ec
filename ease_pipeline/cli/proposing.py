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


def _ask_zone(question: "Question") -> str:
    """Ask until the answer is a zone, or blank because the user does not know."""
    text = output.printable(f"In which zone is {question.column} written, such as Europe/Berlin or UTC")
    likeliest = question.values[0]
    while True:
        zone: str = typer.prompt(text, default=likeliest, show_default=bool(likeliest))
        if not zone or is_zone(zone):
            return zone
        output.say("Name an IANA zone.")


def _ask_left_out(question: "Question") -> list[str]:
    """Ask until the answer names only values of the column, and leaves at least one of them in."""
    text = output.printable(
        f"Which of {', '.join(question.values)} in {question.column} should not count? Separate them with commas"
    )
    while True:
        typed = typer.prompt(text, default="", show_default=False)
        given = [value.strip() for value in typed.split(",") if value.strip()]
        if set(given) < set(question.values):
            return given
        output.say("Name some of those values, or none.")


def _answered(question: "Question", answers: "Answers") -> "Answers":
    if question.kind == "zone":
        return replace(answers, zone=_ask_zone(question))
    if question.kind == "shop":
        text = output.printable(f"Which {question.column} is this file for")
        return replace(answers, shop=typer.prompt(text, default=question.values[0]))
    return replace(answers, left_out=answers.left_out | {question.column: _ask_left_out(question)})


def _ask_which(count: int) -> int:
    """Ask which of that many proposals to write, and return its index."""
    while True:
        number: int = typer.prompt("Which one", default=1, type=int)
        if 1 <= number <= count:
            return number - 1
        output.say(f"Answer with a number from 1 to {count}.")


def _require_leave_to_overwrite(config: Path, *, may_ask: bool) -> None:
    if not (may_ask and typer.confirm(f"Overwrite {config}?")):
        raise UsageError(
            f"{config} exists already, and is left as it is.\nPass --force to overwrite it, or another --config."
        )


def _by_column(flags: list[str]) -> dict[str, list[str]]:
    """Group the values of flags that are written as COLUMN=VALUE."""
    values: dict[str, list[str]] = {}
    for flag in flags:
        column, _, value = flag.partition("=")
        values.setdefault(column, []).append(value)
    return values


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

    names = {"table": table, "user": user, "item": item, "time": time}
    flags = {role: name for role, name in names.items() if name}
    if timezone is not None and not is_zone(timezone):
        raise UsageError(f"There is no time zone {timezone!r}.\nGive --timezone an IANA zone, such as Europe/Berlin.")
    workspace = load_workspace(config, even_if_broken=True)
    answers = Answers(shop=shop, left_out=_by_column(leave_out or []), zone=timezone)
    may_ask = sys.stdin.isatty() and not yes and not as_json
    with source_schema(Addresses.from_environment(workspace.home).source, allow_row_security=True) as described:
        proposer = Proposer.of(described, flags)
        candidates, proposals = zip(*proposer.proposals(answers), strict=True)
        if not as_json:
            for number, proposal in enumerate(proposals, start=1):
                lines = [proposal.size, *proposal.examples, *proposal.notes]
                output.say(f"{number}. {proposal.title}", *(f"   {line}" for line in lines))
        index = _ask_which(len(proposals)) if may_ask and len(proposals) > 1 else 0
        if config.exists() and not force:
            _require_leave_to_overwrite(config, may_ask=may_ask)
        chosen = proposals[index]
        while may_ask and chosen.questions:
            answers = _answered(chosen.questions[0], answers)
            chosen = proposer.propose(candidates[index], answers)
    text = chosen.as_toml()
    if workspace.store.path != StoreSettings().path:  # The embedded database is there, so the new file must keep it.
        text += f"\n[store]\npath = {json.dumps(workspace.store.path, ensure_ascii=False)}\n"
    with storage_errors(config):
        config.parent.mkdir(parents=True, exist_ok=True)
        config.write_text(text, encoding="utf-8")
    answer = {
        "config": str(config),
        "source": chosen.source,
        "events": chosen.events,
        "candidates": [asdict(proposal) for proposal in proposals],
    }
    output.show(as_json, answer, lambda: output.say("", f"Wrote {config}:", "", text, "Check it, then run `ease run`."))
