"""How near `recommend_for_items`, with its cut weights, comes to the full model on Online Retail."""

import os

import numpy as np
import pandas as pd

from benchmarks.harness import scratch
from ease_pipeline import EASE
from ease_pipeline.compute.matrices import from_entries
from tests.support.project import Project
from tests.support.real_data import open_retail, retail_split

BASKETS = 500
SERVED = "SELECT array_agg(item_id ORDER BY rank) FROM ease.recommend_for_items(%s)"


def main() -> None:
    past, _ = retail_split()
    with scratch() as bench:
        project = Project(bench.folder, bench.url)
        os.environ["EASE_DATABASE_URL"] = bench.url
        open_retail(project, past)
        project.configure(model={"plain": True})
        regularization = project.json("run")["choices"]["regularization"]

        users, _ = pd.factorize(past.user)
        items, codes = pd.factorize(past.item)
        matrix = from_entries(users, items, None, (users.max() + 1, len(codes))).sign()
        model = EASE(regularization).fit(matrix)
        random = np.random.default_rng(0)
        for size in (1, 3, 10):
            rows = random.choice(np.flatnonzero(np.diff(matrix.indptr) >= size), BASKETS)
            baskets = np.array([random.choice(matrix[[row]].indices, size, replace=False) for row in rows])
            histories = from_entries(np.arange(BASKETS).repeat(size), baskets.ravel(), None, (BASKETS, len(codes)))
            full, _ = model.recommend(histories)
            served = [project.value(SERVED, list(codes[basket])) for basket in baskets]
            shared = np.mean([codes[best].isin(listed) for best, listed in zip(full, served, strict=True)])
            print(f"Baskets of {size}: {shared:.1%} of the full model's top ten")


if __name__ == "__main__":
    main()
