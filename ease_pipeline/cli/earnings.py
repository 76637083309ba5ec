"""This command says what the lists earned."""

from typing import TYPE_CHECKING, Annotated

import typer

from ease_pipeline.cli import output
from ease_pipeline.cli.output import DEFAULT_CONFIG, AsJson, Config
from ease_pipeline.core.errors import UsageError

if TYPE_CHECKING:
    from ease_pipeline.impact.summary import Earnings

app = typer.Typer()


def _opening(earnings: "Earnings") -> list[str]:
    return [earnings.note, earnings.preface] if earnings.note else [earnings.preface]


def print_earnings(earnings: "Earnings") -> None:
    output.say(*_opening(earnings))
    if earnings.placements:
        output.say("")
        output.table(*earnings.table)
    for name, sentences in earnings.verdicts.items():
        output.say("", f"The experiment {name}:", *(f"  {sentence}" for sentence in sentences))


@app.command()
def impact(
    experiment: Annotated[str | None, typer.Argument(help="Show only this experiment.")] = None,
    config: Config = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Work out what the lists earned, and how each experiment stands."""
    from pydantic_core import to_jsonable_python

    from ease_pipeline.jobs.commands.impact import run_impact
    from ease_pipeline.jobs.session.job import open_command

    with open_command("impact", config) as (job, runner):
        found = run_impact(job, runner, experiment)
    earnings = found.earnings

    def as_text() -> None:
        print_earnings(earnings)
        for sentence in found.sentences:
            output.say("", sentence)

    if found.refused:
        if not as_json:
            as_text()
        raise UsageError(found.refused)
    lines = _opening(earnings)
    for sentences in earnings.verdicts.values():
        lines += sentences
    answer = {
        "status": "done",
        "detail": "\n".join([*lines, *found.sentences]),
        "placements": earnings.placements,
        "experiments": earnings.experiments,
        "detectable": {name: outlook.lifts for name, outlook in found.outlooks.items()},
    }
    output.show(as_json, to_jsonable_python(answer), as_text)
