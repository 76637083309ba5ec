"""How near `recommend_for_items`, with its cut weights, comes to the full model on Online Retail."""

import os

import numpy as np
import pandas as pd

from benchmarks.harness import scratch
from ease_pipeline import EASE
from ease_pipeline.compute.matrices import from_entries
from tests.support.project import Project
from tests.support.real_data import open_retail, retail_split


def main() -> None:
    past, _ = retail_split()
    with scratch() as bench:
        project, os.environ["EASE_DATABASE_URL"] = Project(bench.folder, bench.url), bench.url
        open_retail(project, past)
        project.configure(model={"plain": True})
        regularization = project.json("run")["choices"]["regularization"]
        top = "SELECT array_agg(item_id ORDER BY rank) FROM ease.{}"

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
            print(f"Baskets of {size}: {shared:.1%} of the full model's top ten")


if __name__ == "__main__":
    main()
