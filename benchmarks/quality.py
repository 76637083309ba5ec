"""Quality on the public data sets: the default beside the baselines, and baskets beside the full model."""

import os
import time

import numpy as np
import pandas as pd

from benchmarks.harness import scratch
from ease_pipeline import EASE
from ease_pipeline.compute.matrices import from_entries
from ease_pipeline.tuning.search import evaluate
from tests.support.data import events_of, seconds_of, settings_of
from tests.support.project import Project
from tests.support.real_data import RATINGS, open_retail, path_of, retail_split
from tests.support.real_data import retail as retail_lines
from tests.support.reference import ndcg


def compare_models() -> None:
    lines, ratings = retail_lines(), pd.read_csv(path_of(RATINGS)).query("rating >= 4")
    trust = pd.read_csv(path_of("epinions/train.tsv"), sep="\t", header=None)
    for name, events in {
        "Online Retail": events_of(lines.user.astype(int), lines.item, seconds_of(lines.time)),
        "MovieLens": events_of(ratings.userId, ratings.movieId, ratings.timestamp),
        "Epinions": events_of(trust[0], trust[1]),
    }.items():
        result = evaluate(events, settings_of(), time.time())
        print(f"{name}, {result.users} users; {result.choices}")
        for model, measured in result.models.items():
            low, high = measured.intervals["ndcg@10"]
            print(f"    {model}: {measured.values['ndcg@10']:.4f} ± {(high - low) / 2:.3f}", flush=True)


def published_lists() -> None:
    past, wanted = retail_split()
    with scratch() as bench:
        project, os.environ["EASE_DATABASE_URL"] = Project(bench.folder, bench.url), bench.url
        open_retail(project, past)
        regularization = project.json("run")["choices"]["regularization"]
        top = "SELECT array_agg(item_id ORDER BY rank) FROM ease.{}"
        reached = np.mean([ndcg(project.value(top.format("recommend(%s)"), user), new) for user, new in wanted.items()])
        print(f"Online Retail, published with default settings: NDCG@10 {reached:.4f}")

        (users, _), (items, codes) = pd.factorize(past.user), pd.factorize(past.item)
        matrix = from_entries(users, items, None, (users.max() + 1, len(codes))).sign()
        model, random = EASE(regularization).fit(matrix), np.random.default_rng(0)
        for size in (1, 3, 10):
            rows = random.choice(np.flatnonzero(np.diff(matrix.indptr) >= size), 500)
            baskets = np.array([random.choice(matrix[[row]].indices, size, replace=False) for row in rows])
            full = model.recommend(from_entries(np.arange(500).repeat(size), baskets.ravel(), None, (500, len(codes))))[
                0
            ]
            served = [project.value(top.format("recommend_for_items(%s)"), list(codes[basket])) for basket in baskets]
            shared = np.mean([codes[best].isin(listed) for best, listed in zip(full, served, strict=True)])
            print(f"    baskets of {size}: {shared:.1%} of the full model's top ten")


if __name__ == "__main__":
    compare_models()
    published_lists()
