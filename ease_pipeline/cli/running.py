"""These commands train, score, or apply the rules."""

from datetime import UTC, datetime
from typing import Annotated, Any

import typer

from ease_pipeline.cli import output
from ease_pipeline.cli.output import DEFAULT_CONFIG, AsJson, Config

app = typer.Typer()


def print_outcome(outcome: dict[str, Any]) -> None:
    lines = [outcome["detail"]]
    if outcome["status"] != "unchanged" and outcome["metrics"]:
        models = ", ".join(f"{name} {values['ndcg@10']:.3f}" for name, values in sorted(outcome["metrics"].items()))
        lines.append(f"NDCG@10 on hidden items: {models}.")
    output.say(*lines, *([f"Report: {outcome['report']}"] if outcome["report"] else []))


@app.command()
def run(
    force: Annotated[bool, typer.Option("--force", help="Train from nothing, even if nothing changed.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Train and check, but do not switch readers.")] = False,
    config: Config = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Update R, train, check, and publish if every check passes."""
    from ease_pipeline.cli.flow_runs import run_flow

    outcome = run_flow("retrain", "dry-run" if dry_run else "run", config, force=force, dry_run=dry_run)
    output.show(as_json, outcome, lambda: print_outcome(outcome))


@app.command()
def rules(
    force: Annotated[bool, typer.Option("--force", help="Accept a change that is too large to be meant.")] = False,
    config: Config = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Apply today's stock and bans to every kept version, at once."""
    from ease_pipeline.core.settings_file import load_settings
    from ease_pipeline.jobs.alerts import alerting
    from ease_pipeline.jobs.job import open_job
    from ease_pipeline.jobs.outcomes import answer
    from ease_pipeline.jobs.rules import run_rules

    with alerting("rules"), open_job("rules", load_settings(config)) as (job, runner):
        output.show(as_json, answer(run_rules(job, runner, force)))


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


@app.command()
def evaluate(
    in_slices: Annotated[
        bool, typer.Option("--slices", help="Judge as nightly use does: train again before each of five slices.")
    ] = False,
    config: Config = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Compare every model on held-out data. Publishes nothing."""
    from ease_pipeline.core.settings_file import load_settings
    from ease_pipeline.evaluation.metrics import values_and_intervals
    from ease_pipeline.jobs.evaluate import run_evaluation
    from ease_pipeline.jobs.job import open_job

    with open_job("evaluate", load_settings(config)) as (job, runner):
        result = run_evaluation(job, runner, in_slices)
    cutoff = None if result.cutoff is None else datetime.fromtimestamp(result.cutoff, UTC).isoformat(timespec="seconds")
    metrics, intervals = values_and_intervals(result.models)

    def as_text() -> None:
        held_out = f"the rows from {cutoff} on" if cutoff else "a random tenth of the pairs"
        if in_slices:
            held_out += f", in {result.slices} slices"
        output.say(
            f"{result.users:,} users, judged on {held_out}. ± is half of a 95% interval.",
            f"Used: {result.choices}.",
            result.verdict,
            "",
        )
        names = list(next(iter(metrics.values())))
        output.table(
            ["model", *(name.removesuffix("@10") if name != names[0] else name for name in names)],
            (
                [
                    model,
                    *(
                        f"{values[name]:.3f} ±{(intervals[model][name][1] - intervals[model][name][0]) / 2:.3f}"
                        for name in names
                    ),
                ]
                for model, values in metrics.items()
            ),
        )

    answer = {"users": result.users, "cutoff": cutoff, "choices": result.choices.model_dump()}
    output.show(
        as_json,
        answer | {"slices": result.slices, "detail": result.verdict, "metrics": metrics, "intervals": intervals},
        as_text,
    )
