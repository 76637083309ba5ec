"""A small shop whose customers look at things before they buy some of them."""

import numpy as np
import pandas as pd

from ease_pipeline.core.durations import DAY
from ease_pipeline.data.ids import BIGINT, Ids
from ease_pipeline.data.signs import Signs

COLUMNS = "customer_id integer, product_id integer, created_at timestamptz"
ONLY_VIEWED = 900  # Nobody has had this product, or the next few.
ONLY_VIEWERS = range(5001, 5031)  # These customers have had nothing.


def browsing(orders, seed=0):
    """Give the rows of three kinds. Carts come a day or two before orders, views lead nowhere, and noise is random."""
    random = np.random.default_rng(seed)
    end = orders.created_at.max()
    recent = orders[orders.created_at > end - pd.Timedelta(days=28)][["customer_id", "product_id", "created_at"]]

    def days(count, most):
        return pd.to_timedelta(random.integers(60, most * DAY, count), unit="s")

    def at_random(customers, products, count):
        columns = {"customer_id": random.choice(customers, count), "product_id": random.choice(products, count)}
        return pd.DataFrame(columns | {"created_at": end - days(count, 29)})

    products = orders.product_id.unique()
    bought = recent.sample(frac=0.7, random_state=seed)
    bought = bought.assign(created_at=bought.created_at - days(len(bought), 2))
    carts = pd.concat([bought, at_random(recent.customer_id, products, len(bought))])
    viewers = [*recent.customer_id.unique()[:40], *ONLY_VIEWERS]
    views = at_random(viewers, [*products[:40], *range(ONLY_VIEWED, ONLY_VIEWED + 3)], 1500)
    return {"cart": carts, "noise": at_random(recent.customer_id, products, 3 * len(recent)), "view": views}


def as_signs(kinds, clock):
    """Turn such rows into what a night makes of them."""
    rows = pd.concat([rows.assign(kind=number) for number, (_, rows) in enumerate(sorted(kinds.items()))])
    person, users = pd.factorize(rows.customer_id)
    item, items = pd.factorize(rows.product_id)
    return Signs(
        kinds=sorted(kinds),
        users=Ids.of(BIGINT, users.tolist()),
        items=Ids.of(BIGINT, items.tolist()),
        person=person.astype(np.int32),
        item=item.astype(np.int32),
        kind=rows.kind.to_numpy(np.uint8),
        seconds=np.array([moment.timestamp() for moment in rows.created_at]),
        clock=clock.timestamp(),
    )


def add_kinds(project, kinds):
    """Load each kind into a table of its name, and name that in the settings."""
    columns = {"user": "customer_id", "item": "product_id", "time": "created_at"}
    for name, rows in kinds.items():
        project.create(f"{name}s", COLUMNS, rows)
        project.configure(events={name: {"table": f"{name}s"} | columns})
