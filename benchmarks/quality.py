"""NDCG@10 of the lists that `ease run` publishes on the public data sets, night after night, beside trending items.

Name some of the rows of the table to run those alone.
"""

import os
import sys
from itertools import islice

import pandas as pd

from benchmarks import request_quality
from benchmarks.harness import Bench, describe, scratch
from ease_pipeline.scoring.choices import Choices
from tests.support.project import Project
from tests.support.real_data import EVENTS, catalog_of, path_of, timed
from tests.support.reference import ndcg

CUTS = (0.9, 0.92, 0.94, 0.96, 0.98, 1)
ROWS = ("deskdrop", "online-retail", "online-retail-repeats", "movietweetings", "amazon-beauty", "ta-feng")
SPLITS = {"epinions": (10, None), "gowalla": (20, 0)}  # Each has its own length of list, and perhaps a header.
VISITS_FROM = 0.96
WITH_REPEATS = ("online-retail", "ta-feng")
COVERAGE = "SELECT count(DISTINCT item_id) FROM ease.recommendations WHERE rank <= 10"
TOP_TENS = "SELECT id, ARRAY(SELECT item_id FROM ease.recommend(id) ORDER BY rank) FROM unnest(%s::text[]) AS id"


def wanted_by_user(past: pd.DataFrame, future: pd.DataFrame, *, with_repeats: bool) -> dict[str, list[str]]:
    """The known items that each known user takes in the future, in order. Users who take none are left out."""
    future = future[future.user_id.isin(past.user_id) & future.item_id.isin(past.item_id)]
    had = past[past.user_id.isin(future.user_id)].groupby("user_id").item_id.agg(set)
    wanted = {
        user: [item for item in items if with_repeats or item not in had[user]]
        for user, items in future.groupby("user_id").item_id.unique().items()
    }
    return {user: items for user, items in wanted.items() if items}


def open_shop(bench: Bench, name: str, *, with_repeats: bool) -> Project:
    project = Project(bench.folder, bench.url)
    os.environ["EASE_DATABASE_URL"] = bench.url
    project.create("events", "user_id text, item_id text, at timestamp")
    project.configure(source=EVENTS, publish={"exclude_seen": not with_repeats})
    catalog = catalog_of(name)
    if catalog is not None:
        project.create("items", ", ".join(f"{column} text" for column in catalog), catalog)
        project.configure(catalog={"table": "items", "item": "item_id", "text": list(catalog)[1:]})
    if name == "ta-feng":
        project.configure(publish={"categories": "SELECT item_id, category FROM items"})
    return project


def judge_slice(project: Project, row: str, past: pd.DataFrame, future: pd.DataFrame) -> request_quality.Figures:
    with_repeats = row.endswith("-repeats")
    wanted = wanted_by_user(past, future, with_repeats=with_repeats)
    for user, items in project.sql(TOP_TENS, list(wanted)):
        yield "default", ndcg(items, set(wanted[user]))
    popular = project.column("SELECT item_id FROM ease.popular_items ORDER BY rank")
    had = past[past.user_id.isin(list(wanted))].groupby("user_id").item_id.agg(set)
    for user, items in wanted.items():
        unseen = (item for item in popular if with_repeats or item not in had[user])
        yield "trending", ndcg(list(islice(unseen, 10)), set(items))
    if row in WITH_REPEATS:
        yield from request_quality.again(project, wanted_by_user(past, future, with_repeats=True))


def five_slices(row: str) -> None:
    """Publish before each of the last five slices of a data set, and judge the lists on that slice.

    In all these sets a basket is a user's rows with one time, which is the default.
    """
    name = row.removesuffix("-repeats")
    figures: list[tuple[str, float]] = []
    rows = timed(name)[["user_id", "item_id", "time"]].astype({"user_id": str, "item_id": str})
    ends = [int((rows.time <= rows.time.quantile(cut)).sum()) for cut in CUTS]
    with scratch() as bench:
        project = open_shop(bench, name, with_repeats=row.endswith("-repeats"))
        for cut, start, stop, end in zip(CUTS, [0, *ends], ends, ends[1:], strict=False):
            project.insert("events", rows[start:stop])
            past = rows[:stop]
            result = bench.run(project.config.read_text()).answer  # This raises an error if the gate rejects the night.
            if "tune" in result["seconds"]:
                print(f"    Tuned in {result['seconds']['tune']:.0f} s: {Choices(**result['choices'])}", flush=True)
            figures += judge_slice(project, row, past, rows[stop:end])
            coverage = project.value(COVERAGE) / past.item_id.nunique()
            figures += [("coverage", coverage), (f"coverage at {cut:.0%}", coverage)]
            if cut == VISITS_FROM and row == name:
                wanted = wanted_by_user(past, rows[stop:end], with_repeats=False)
                figures += request_quality.live_beside_full(project, wanted)
                figures += request_quality.visits(project, past, rows[stop:], by_day=name != "online-retail")
            if row == "ta-feng":
                figures += request_quality.categories(project, past, rows[stop:end])
            if row == "online-retail" and start == 0:
                # Pairs and audiences are judged once, on the whole last tenth.
                figures += request_quality.together(project, past, rows[stop:])
                wanted = wanted_by_user(past, rows[stop:], with_repeats=False)
                figures += request_quality.audiences(project, past, wanted)
    table = pd.DataFrame(figures, columns=[row, "value"]).groupby(row).value.agg(["mean", "sem", "count"])
    print(table.round(4).to_string(), flush=True)


def published_split(name: str) -> None:
    """Train with default settings on a published split's training rows, and judge on every test row."""
    k, header = SPLITS[name]
    train, test = (
        pd.read_csv(path_of(f"{name}/{part}.tsv"), sep="\t", header=header, usecols=[0, 1]).set_axis(["u", "i"], axis=1)
        for part in ("train", "test")
    )
    with scratch() as bench:
        project = Project(bench.folder, bench.url)
        project.create("events", "user_id bigint, item_id bigint", train)
        project.configure(source={"table": "events", "user": "user_id", "item": "item_id"})
        run = bench.run(project.config.read_text())
        describe(name, run)
        print(f"    {bench.room()}")
        result = run.answer
        query = "SELECT user_id, array_agg(item_id ORDER BY rank) FROM ease.recommendations WHERE rank <= %s GROUP BY 1"
        lists = dict(project.sql(query, k))
    wanted = test.groupby("u").i.agg(set)
    gains = pd.Series([ndcg(lists.get(user, []), items, k) for user, items in wanted.items()])
    recall = pd.Series([len(items.intersection(lists.get(user, []))) / len(items) for user, items in wanted.items()])
    print(f"{name}: {Choices(**result['choices'])}")
    figures = f"NDCG@{k} {gains.mean():.4f} ± {2 * gains.sem():.4f}, recall@{k} {recall.mean():.4f}"
    print(f"    {figures}, coverage {result['quality']['coverage']:.1%}", flush=True)


if __name__ == "__main__":
    for row in sys.argv[1:] or (*ROWS, *SPLITS):
        if row in SPLITS:
            published_split(row)
        else:
            five_slices(row)
