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
    return pd.DataFrame(showings), lines.assign(cookie=shop.cookies(lines.customer_id))
