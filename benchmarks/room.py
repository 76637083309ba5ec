"""The room that a small shop takes, in Postgres and in its store, over 100 nights with default settings."""

import os
from collections import Counter

from benchmarks.generate import Shape
from benchmarks.harness import SHOP, scratch
from benchmarks.pipeline import add_a_night, open_shop
from ease_pipeline.core.settings_file import load_settings
from ease_pipeline.jobs.night.order import run_night
from ease_pipeline.jobs.session.job import open_job

SHAPE = Shape(3000, 1000, 100_000)
SHOWN = (1, 5, 10, 25, 50, 100)  # the nights after which the room is printed


def main() -> None:
    with scratch() as bench:
        open_shop(bench, SHAPE)
        config = bench.folder / "ease.toml"
        config.write_text(SHOP)
        os.environ["EASE_DATABASE_URL"] = bench.url
        settings = load_settings(config)
        statuses = Counter[str]()
        for night in range(1, SHOWN[-1] + 1):
            with open_job("run", settings) as (job, runner):
                statuses[run_night(job, runner).status] += 1
            if night in SHOWN:
                print(f"Night {night}: {bench.room()}, {dict(statuses)}", flush=True)
            add_a_night(bench, SHAPE, night)


if __name__ == "__main__":
    main()
