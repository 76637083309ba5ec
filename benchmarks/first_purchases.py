"""NDCG@10 by the protocol “First purchases”, with signs of interest and from the goal alone.

Name some data sets to run those alone. With --earlier, the tenth before the last is judged, as it is to choose methods.
"""

import sys

import numpy as np
import pandas as pd

from benchmarks.harness import Bench, scratch
from ease_pipeline.scoring.choices import Choices
from tests.support.first_purchases import GOALS, FirstPurchases
from tests.support.project import Project

JUDGED_USERS = 3000  # A figure is given for a random sample of this many too, if there are more.
NOISE_FOR_ROW = 20  # The noise has this many views for each row of the goal.


def noise(shop: FirstPurchases) -> pd.DataFrame:
    """Views of random items, by people who have had something, at random times."""
    random = np.random.default_rng(0)
    goal = shop.past[shop.past.event == shop.goal]
    count = NOISE_FOR_ROW * len(goal)
    columns = {
        "user_id": random.choice(goal.user_id, count),
        "item_id": random.choice(shop.past.item_id.unique(), count),
        "time": shop.past.time.sample(count, replace=True, random_state=0).to_numpy(),
    }
    return pd.DataFrame(columns).assign(event="noise")


def run(bench: Bench, project: Project, shop: FirstPurchases, schema: str, where: str, **publish: int) -> pd.Series:
    project.configure(source={"where": where}, publish={"schema": schema, "reminders": None} | publish)
    choices = Choices(**bench.run(project.config.read_text()).answer["choices"])
    print(f"    {schema}: {choices.interest or choices}", flush=True)
    return shop.judged(project, schema)


def compare(name: str, start: float, stop: float) -> None:
    shop = FirstPurchases.of(name, start, stop)
    print(f"{name}, {len(shop.wanted):,} users")
    real = "event <> 'noise'"
    with scratch() as bench:
        project = Project(bench.folder, bench.url)
        shop.open(project)
        project.insert("events", noise(shop))
        results = pd.DataFrame(
            {
                "the goal alone": run(bench, project, shop, "goal", f"event = '{shop.goal}'"),
                "the same, less what was viewed": shop.judged(project, "goal", without_viewed=True),
                "default": run(bench, project, shop, "signs", real),
                "no reminders": run(bench, project, shop, "signs", real, reminders=0),
                "the goal and noise": run(bench, project, shop, "noise", f"event IN ('{shop.goal}', 'noise')"),
                "all and noise": run(bench, project, shop, "everything", "true"),
            }
        )
    leads = results.sub(results["the goal alone"], axis=0)
    table = pd.DataFrame(
        {"ndcg": results.mean(), "±": 2 * results.sem(), "lead": leads.mean(), "lead ±": 2 * leads.sem()}
    )
    if len(results) > JUDGED_USERS:
        table[f"of {JUDGED_USERS:,}"] = results.sample(JUDGED_USERS, random_state=0).mean()
    print(table.round(4).to_string(), flush=True)


if __name__ == "__main__":
    quantiles = (0.8, 0.9) if "--earlier" in sys.argv else (0.9, 1.0)
    for data_set in [name for name in sys.argv[1:] if name != "--earlier"] or GOALS:
        compare(data_set, *quantiles)
