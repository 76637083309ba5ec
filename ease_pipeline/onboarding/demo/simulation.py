"""This module simulates five weeks of the demo's home page, with an experiment that is made to have a winner."""

from datetime import date, timedelta
from hashlib import sha256

import numpy as np
import pandas as pd

from ease_pipeline.onboarding.demo import shop

EXPERIMENT = "simulated"
SLOTS = 6
DAYS = 35
VISITS = 6000
SEED = 1
HALF_OF_BYTE = 128
ONLY_CLICKS = 0.1  # This is the chance of a click on a list that leads to no order.
TEMPTED = {"popular": 0.02, "live": 0.12, None: 0.07}  # the chance that a visit ends with an item from the list


def experiment_days(today: date) -> tuple[date, date]:
    """Give the experiment's first and last day."""
    return today - timedelta(days=30), today - timedelta(days=3)


def _arm(customer: int) -> str:
    """Choose one of two equal arms as the SQL function `arm` does, which is not installed yet."""
    first_byte = sha256(f"{EXPERIMENT}:{customer}".encode()).digest()[0]
    return "popular" if first_byte < HALF_OF_BYTE else "live"


def simulate(orders: pd.DataFrame, end: pd.Timestamp) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the showings, and the further orders that they led to.

    Args:
        orders: The shop's order lines, as `shop.orders` makes them.
        end: When the five weeks end.
    """
    random = np.random.default_rng(SEED)
    catalog = shop.products().set_index("id")
    sold = orders.product_id.value_counts()
    first, last = experiment_days(end.date())
    hobbies = orders.product_id.map(catalog.department).groupby(orders.customer_id).last()
    shelves = {name: items.index.to_numpy() for name, items in sold.groupby(catalog.department)}
    times = (end - pd.to_timedelta(random.uniform(0.1, DAYS, VISITS), unit="D")).floor("s")
    showings = []
    further = list[tuple[object, ...]]()
    for customer, time in zip(random.choice(hobbies.index, VISITS).tolist(), times, strict=True):
        arm = _arm(customer) if first <= time.date() <= last else None
        if arm == "popular":
            items = sold.index[:SLOTS]
        else:
            items = random.choice(shelves[hobbies[customer]], SLOTS, replace=False)
        as_array = "{" + ",".join(map(str, items)) + "}"
        showings.append(("home", customer, as_array, time))
        if random.random() < TEMPTED[arm]:
            item = random.choice(items)
            number = orders.order_id.max() + len(further) + 1
            further.append((number, customer, item, time + pd.Timedelta(minutes=5), catalog.price[item]))
    lines = pd.DataFrame(further, columns=orders.columns.drop("cookie"))
    return pd.DataFrame(showings, columns=["placement", "customer_id", "product_ids", "shown_at"]), lines.assign(
        cookie=shop.cookies(lines.customer_id)
    )


def clicks(showings: pd.DataFrame, further: pd.DataFrame) -> pd.DataFrame:
    """Make a click before each order that a list led to, and some that led to none.

    Args:
        showings: The first of what `simulate` returns.
        further: The second.
    """
    idle = showings.sample(frac=ONLY_CLICKS, random_state=SEED)
    first_items = idle.product_ids.str.extract(r"(\d+)", expand=False).astype(int)
    moment = pd.Timedelta(minutes=1)
    parts = [
        further.assign(clicked_at=further.created_at - moment),
        idle.assign(product_id=first_items, clicked_at=idle.shown_at + moment),
    ]
    rows = pd.concat([part[["customer_id", "product_id", "clicked_at"]] for part in parts])
    return rows.sort_values("clicked_at")
