"""Generated shops that are healthy, each in a way of its own. Their rows have the shape of `real_data.timed`."""

import numpy as np
import pandas as pd

START = pd.Timestamp("2024-03-01")


def rows_of(day, users, items, random):
    times = START + pd.to_timedelta(day + random.random(len(users)), unit="D").floor("s")
    return pd.DataFrame({"user_id": users, "item_id": items, "time": times, "amount": 1, "event": "view"})


def in_order(days):
    return pd.concat(days).sort_values("time", kind="stable")


def news_site(days, readers=1500):
    """Sixty new articles a day, and most people read the same few headlines."""
    random, shares = np.random.default_rng(0), 1 / np.arange(1, 61) ** 1.5

    def day(number):
        present = np.flatnonzero(random.random(readers) < 0.6)
        users = np.repeat(present, random.integers(2, 9, len(present)))
        age = np.minimum(random.random(len(users)) < 0.1, number)
        return rows_of(
            number, users, (number - age) * 60 + random.choice(60, len(users), p=shares / shares.sum()), random
        )

    return in_order(map(day, range(days)))
