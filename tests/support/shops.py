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


def tasteful(random, users, groups=12, size=40):
    """An item for each user, mostly of their own group, and popular ones more often."""
    shares = 1 / np.arange(2, size + 2)
    group = np.where(random.random(len(users)) < 0.8, users % groups, random.integers(0, groups, len(users)))
    return group * size + random.choice(size, len(users), p=shares / shares.sum())


def steady(days, visitors=lambda day: 300, known=lambda day: 3000):
    random = np.random.default_rng(0)

    def day(number):
        users = np.repeat(random.integers(0, known(number), visitors(number)), 3)
        return rows_of(number, users, tasteful(random, users), random)

    return in_order(map(day, range(days)))


def young_shop():
    """It grows by a sixth every day."""
    return steady(20, lambda day: int(60 * 1.17**day), lambda day: int(400 * 1.17**day))


def new_season():
    """Thirty new products take two fifths of the sales from their first day."""
    rows, random = steady(44), np.random.default_rng(1)
    is_new = (rows.time >= START + pd.Timedelta(days=41)) & (random.random(len(rows)) < 0.4)
    return rows.assign(item_id=np.where(is_new, 1000 + tasteful(random, rows.user_id.to_numpy(), 1, 30), rows.item_id))


def advertised_shop():
    """A campaign brings five times the visitors, nearly all of them new."""
    return steady(44, lambda day: 1500 if day in (41, 42) else 300, lambda day: 30_000 if day in (41, 42) else 3000)


AISLES = ["coffee beans", "garden hose", "手工咖啡豆", "ฟุตบอล", "किताब कहानी", "чайник стальной"]


def grocery(users=500, visits=9):
    """People keep to an aisle, buy their staples again, and go on from each item to the next. With its catalogue."""
    random, size, rows = np.random.default_rng(0), 20, []
    for user in range(users):
        aisle, staple, item = user % len(AISLES) * size, random.integers(size), random.integers(size)
        for visit, day in enumerate(np.sort(random.uniform(0, 100, visits))):
            item = (item + 1 if random.random() < 0.6 else random.integers(size)) % size
            basket = {aisle + item, random.integers(len(AISLES) * size)} | ({aisle + staple} if visit % 2 else set())
            rows += [
                (user, bought, START + pd.Timedelta(seconds=int(day * 86_400)), f"{user}-{visit}") for bought in basket
            ]
    titles = [(item, f"{AISLES[item // size]} {item}") for item in range(len(AISLES) * size)]
    return pd.DataFrame(rows, columns=["user_id", "item_id", "time", "basket"]).sort_values("time"), titles


def hobby_shop(end, customers, seed=7):
    """Eight departments of 14 products. Customers have hobbies, and neighbours go together and share a season."""
    random = np.random.default_rng(seed)
    departments, size = 8, 14
    customer = np.repeat(np.arange(customers), 2 + random.poisson(random.gamma(2, 2, customers)))
    hobbies = random.integers(departments, size=(customers, 2))[
        customer, (random.random(len(customer)) < 0.3).astype(int)
    ]
    department = np.where(random.random(len(customer)) < 0.9, hobbies, random.integers(departments, size=len(customer)))
    product = department * size + (size * random.random(len(customer)) ** 1.5).astype(int)
    in_season = random.normal(random.random(departments * size // 2)[product // 2], 0.08) % 1
    age = 365 * np.where(random.random(len(customer)) < 0.5, in_season, random.random(len(customer)))
    first = pd.DataFrame({"customer_id": customer + 1, "product_id": product + 1})
    first["created_at"] = (end - pd.to_timedelta(age, unit="D")).floor("s")
    companions = first.assign(product_id=(product ^ 1) + 1)[random.random(len(first)) < 0.45]
    return pd.concat([first, companions]).sort_values("created_at", kind="stable", ignore_index=True)
