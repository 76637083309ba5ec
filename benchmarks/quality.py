"""NDCG@10 of the lists that `ease run` publishes on the public data sets, night after night, beside trending items.

Name some of the rows of the table to run those alone.
"""

import os
import sys
import time

import numpy as np
import pandas as pd

from benchmarks.harness import Bench, scratch
from ease_pipeline.scoring.choices import Choices
from ease_pipeline.tuning.search import evaluate
from tests.support.data import data_of, events_of, settings_of
from tests.support.project import Project
from tests.support.real_data import EVENTS, catalog_of, path_of, timed
from tests.support.reference import ndcg

CUTS = (0.9, 0.92, 0.94, 0.96, 0.98, 1)
ROWS = ("deskdrop", "online-retail", "online-retail-repeats", "movietweetings", "amazon-beauty", "ta-feng", "epinions")
TOP_TENS = "SELECT id, ARRAY(SELECT item_id FROM ease.recommend(id) ORDER BY rank) FROM unnest(%s::text[]) AS id"


def wanted_by_user(past: pd.DataFrame, future: pd.DataFrame, with_repeats: bool) -> dict[str, set[str]]:
    future = future[future.user_id.isin(past.user_id) & future.item_id.isin(past.item_id)]
    had = past[past.user_id.isin(future.user_id)].groupby("user_id").item_id.agg(set)
    wanted = {
        user: items if with_repeats else items - had[user]
        for user, items in future.groupby("user_id").item_id.agg(set).items()
    }
    return {user: items for user, items in wanted.items() if items}


def open_shop(bench: Bench, name: str, with_repeats: bool) -> Project:
    project, os.environ["EASE_DATABASE_URL"] = Project(bench.folder, bench.url), bench.url
    project.create("events", "user_id text, item_id text, at timestamp")
    project.configure(source=EVENTS, publish={"exclude_seen": not with_repeats})
    if (catalog := catalog_of(name)) is not None:
        project.create("items", ", ".join(f"{column} text" for column in catalog), catalog)
        project.configure(catalog={"table": "items", "item": "item_id", "text": list(catalog)[1:]})
    return project


def five_slices(row: str) -> None:
    """In all these sets a basket is a user's rows with one time, which is the default."""
    name, with_repeats, reached = row.removesuffix("-repeats"), row.endswith("-repeats"), []
    rows = timed(name)[["user_id", "item_id", "time"]].astype({"user_id": str, "item_id": str})
    ends = [int((rows.time <= rows.time.quantile(cut)).sum()) for cut in CUTS]
    with scratch() as bench:
        project = open_shop(bench, name, with_repeats)
        for start, stop, end in zip([0, *ends], ends, ends[1:], strict=False):
            project.insert("events", rows[start:stop])
            result = bench.run(project.config.read_text())  # a rejection raises
            wanted = wanted_by_user(rows[:stop], rows[stop:end], with_repeats)
            reached += [ndcg(items, wanted[user]) for user, items in project.sql(TOP_TENS, list(wanted))]
            tuning = project.value("SELECT detail FROM ease.tuning_records ORDER BY created_at DESC LIMIT 1")
            if "tune" in result.answer["seconds"]:
                print(
                    f"    {result.answer['seconds']['tune']:.0f} s, {Choices(**result.answer['choices'])}. {tuning}",
                    flush=True,
                )
    print(
        f"{row}: {np.mean(reached):.4f} ± {2 * np.std(reached) / np.sqrt(len(reached)):.3f}, {len(reached):,} lists",
        flush=True,
    )


def without_times() -> None:
    trust = pd.read_csv(path_of("epinions/train.tsv"), sep="\t", header=None)
    result = evaluate(data_of(events_of(trust[0], trust[1])), settings_of(), time.time())
    print(f"epinions, a random tenth: {result.choices}")
    print(
        "    " + ", ".join(f"{model} {each.values['ndcg@10']:.4f}" for model, each in result.models.items()), flush=True
    )


if __name__ == "__main__":
    for row in sys.argv[1:] or ROWS:
        without_times() if row == "epinions" else five_slices(row)
