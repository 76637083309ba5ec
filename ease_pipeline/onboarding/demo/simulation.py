"""This module simulates five weeks of the demo's home page, with an experiment that is made to have a winner."""

from datetime import date, timedelta
from hashlib import sha256

import numpy as np
import pandas as pd

from ease_pipeline.onboarding.demo import shop

EXPERIMENT, SLOTS = "simulated", 6
DAYS, VISITS = 35, 6000
TEMPTED = {"popular": 0.02, "live": 0.12, None: 0.07}  # the chance that a visit ends with an item from the list


def experiment_days(today: date) -> tuple[date, date]:
    return today - timedelta(days=30), today - timedelta(days=3)


def _arm(customer: int) -> str:
    """This is the hash of the SQL function `arm`, for two equal arms. The orders must be there before that is."""
    return "popular" if sha256(f"{EXPERIMENT}:{customer}".encode()).digest()[0] < 128 else "live"


def simulate(orders: pd.DataFrame, end: pd.Timestamp) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the showings, and the further orders that they led to."""
    random, catalog = np.random.default_rng(1), shop.products().set_index("id")
    sold, (first, last) = orders.product_id.value_counts(), experiment_days(end.date())
    hobbies = orders.product_id.map(catalog.department).groupby(orders.customer_id).last()
    shelves = {name: items.index.to_numpy() for name, items in sold.groupby(catalog.department)}
    times = (end - pd.to_timedelta(random.uniform(0.1, DAYS, VISITS), unit="D")).floor("s")
    showings, further = [], list[tuple[object, ...]]()
    for customer, time in zip(random.choice(hobbies.index, VISITS).tolist(), times, strict=True):
        arm = _arm(customer) if first <= time.date() <= last else None
        items = sold.index[:SLOTS] if arm == "popular" else random.choice(shelves[hobbies[customer]], SLOTS, False)
        showings.append(("home", customer, f"{{{','.join(map(str, items))}}}", time))
        if random.random() < TEMPTED[arm]:
            item, number = random.choice(items), orders.order_id.max() + len(further) + 1
            further.append((number, customer, item, time + pd.Timedelta(minutes=5), catalog.price[item]))
    return pd.DataFrame(showings), pd.DataFrame(further, columns=orders.columns)
