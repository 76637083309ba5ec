"""These commands train, score, or apply the rules."""

from datetime import UTC, datetime
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ease_pipeline.cli import output
from ease_pipeline.cli.output import DEFAULT_CONFIG, AsJson, Config

if TYPE_CHECKING:
    from ease_pipeline.evaluation.comparison import Evaluation

app = typer.Typer()


def print_outcome(outcome: dict[str, Any]) -> None:
    output.say(outcome["detail"])
    if outcome["report"]:
        output.say(f"Report: {outcome['report']}")


@app.command()
def run(
    force: Annotated[bool, typer.Option("--force", help="Train from nothing, even if nothing changed.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Train and check, but do not switch readers.")] = False,
    config: Config = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Update R, train, check, and publish if every check passes."""
    from ease_pipeline.cli.flow_runs import run_flow

    command = "dry-run" if dry_run else "run"
    outcome = run_flow("retrain", command, config, force=force, dry_run=dry_run)
    output.show(as_json, outcome, lambda: print_outcome(outcome))


@app.command()
def rules(
    force: Annotated[bool, typer.Option("--force", help="Accept a change that is too large to be meant.")] = False,
    config: Config = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Apply today's stock, bans and placements at once, without training."""
    from ease_pipeline.jobs.commands.rules import run_rules
    from ease_pipeline.jobs.session.alerts import alerting
    from ease_pipeline.jobs.session.job import open_command
    from ease_pipeline.jobs.session.outcomes import answer

    with alerting("rules"), open_command("rules", config) as (job, runner):
        outcome = run_rules(job, runner, force=force)
        output.show(as_json, answer(outcome))


@app.command()
def refresh(config: Config = DEFAULT_CONFIG, as_json: AsJson = False) -> None:
    """Rebuild the lists in full under today's rules, without training."""
    from ease_pipeline.cli.flow_runs import run_flow

    output.show(as_json, run_flow("refresh", "refresh", config))


@app.command()
def tune(config: Config = DEFAULT_CONFIG, as_json: AsJson = False) -> None:
    """Tune now, for the next run to use. Runs also do so by themselves."""
    from ease_pipeline.cli.flow_runs import run_flow

    output.show(as_json, run_flow("tune", "tune", config))


def _print_evaluation(result: "Evaluation", answer: dict[str, Any], *, in_slices: bool) -> None:
    held_out = f"the rows from {answer['cutoff']} on" if answer["cutoff"] else "a random tenth of the pairs"
    if in_slices:
        held_out += f", in {result.slices} slices"
    output.say(
        f"{result.users:,} users, judged on {held_out}. ± is half of a 95% interval.",
        f"Used: {result.choices}.",
        *([str(result.choices.interest)] if result.choices.interest else []),
        result.verdict,
        "",
    )
    metrics = answer["metrics"]
    names = list(next(iter(metrics.values())))  # Every model has the same metrics.
    rows = []
    for model, values in metrics.items():
        row = [model]
        for name in names:
            low, high = answer["intervals"][model][name]
            row.append(f"{values[name]:.3f} ±{(high - low) / 2:.3f}")
        rows.append(row)
    # Only the first heading names the cutoff, to keep the table narrow.
    output.table(["model", names[0], *(name.removesuffix("@10") for name in names[1:])], rows)


@app.command()
def evaluate(
    in_slices: Annotated[
        bool, typer.Option("--slices", help="Judge as nightly use does: train again before each of five slices.")
    ] = False,
    config: Config = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Compare every model on held-out data. Publishes nothing."""
    from ease_pipeline.evaluation.metrics import values_and_intervals
    from ease_pipeline.jobs.commands.evaluate import run_evaluation
    from ease_pipeline.jobs.session.job import open_command

    with open_command("evaluate", config) as (job, runner):
        result = run_evaluation(job, runner, in_slices=in_slices)
    cutoff = None if result.cutoff is None else datetime.fromtimestamp(result.cutoff, UTC).isoformat(timespec="seconds")
    metrics, intervals = values_and_intervals(result.models)
    answer = {
        "users": result.users,
        "cutoff": cutoff,
        "choices": result.choices.model_dump(),
        "slices": result.slices,
        "detail": result.verdict,
        "metrics": metrics,
        "intervals": intervals,
    }
    output.show(as_json, answer, lambda: _print_evaluation(result, answer, in_slices=in_slices))


def _print_comparison(found: dict[str, Any], first: Path, second: Path) -> None:
    verdict = {"better": "better than", "worse": "worse than", "undecided": "not clearly different from"}
    output.say(
        f"{second} is {verdict[found['verdict']]} {first}. On {found['users']:,} held-out users, "
        f"its NDCG@10 differs by {found['difference']:+.4f} "
        f"(95% interval {found['low']:+.4f} to {found['high']:+.4f}).",
        f"Their top tens share {found['overlap']:.0%} of the items. Coverage counts the lists of those users only.",
    )
    if found["has_reminders"]:
        output.say("Such scores flatter reminders. Only an experiment says what those earn.")
    output.say("")
    rows = [
        [file, f"{side['ndcg']:.4f} ±{side['margin']:.4f}", f"{side['coverage']:.1%}", side["choices"]]
        for file, side in ((first, found["a"]), (second, found["b"]))
    ]
    output.table(["file", "ndcg@10", "coverage", "values"], rows)
    for example in found["examples"]:
        done = [f"{verb} {', '.join(example[verb])}" for verb in ("had", "viewed") if example[verb]]
        output.say("", f"Somebody who {', and '.join(done)}:")
        output.table([output.printable(first), output.printable(second)], zip_longest(example["a"], example["b"]))


@app.command()
def compare(
    first: Annotated[Path, typer.Argument(metavar="A.toml", help="The settings to start from.")],
    second: Annotated[Path, typer.Argument(metavar="B.toml", help="The settings to judge against them.")],
    as_json: AsJson = False,
) -> None:
    """Judge two settings files on the same held-out users. Publishes nothing."""
    from ease_pipeline.core.settings_file import load_settings
    from ease_pipeline.jobs.commands import compare as comparing

    found = comparing.compare(load_settings(first), load_settings(second))
    output.show(as_json, found, lambda: _print_comparison(found, first, second))
