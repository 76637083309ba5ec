"""Generated shops that are healthy, each in a way of its own. Their rows have the shape of `real_data.timed`."""

import numpy as np
import pandas as pd

START = pd.Timestamp("2024-03-01")


def rows_of(day, users, items, random):
    """A row for each of the users and their item, at a random time of that day, which counts from START."""
    times = START + pd.to_timedelta(day + random.random(len(users)), unit="D").floor("s")
    return pd.DataFrame({"user_id": users, "item_id": items, "time": times, "amount": 1, "event": "view"})


def in_order(days):
    return pd.concat(days).sort_values("time", kind="stable")


def news_site(days, readers=1500):
    """Sixty new articles a day, and most people read the same few headlines."""
    random = np.random.default_rng(0)
    shares = 1 / np.arange(1, 61) ** 1.5

    def day(number):
        present = np.flatnonzero(random.random(readers) < 0.6)
        users = np.repeat(present, random.integers(2, 9, len(present)))
        is_yesterdays = random.random(len(users)) < 0.1
        age = np.minimum(is_yesterdays, number)  # The first day has no yesterday.
        articles = random.choice(60, len(users), p=shares / shares.sum())
        return rows_of(number, users, (number - age) * 60 + articles, random)

    return in_order(map(day, range(days)))


def tasteful(random, users, groups=12, size=40):
    """An item for each user, mostly of their own group, and popular ones more often."""
    shares = 1 / np.arange(2, size + 2)
    keeps_to_group = random.random(len(users)) < 0.8
    group = np.where(keeps_to_group, users % groups, random.integers(0, groups, len(users)))
    return group * size + random.choice(size, len(users), p=shares / shares.sum())


def steady(days, visitors=lambda day: 300, known=lambda day: 3000):
    """A shop in which each visit has three rows.

    Args:
        visitors: Gives the number of visits on a day.
        known: Gives the number of users among whom a day's visitors are drawn.
    """
    random = np.random.default_rng(0)

    def day(number):
        users = np.repeat(random.integers(0, known(number), visitors(number)), 3)
        return rows_of(number, users, tasteful(random, users), random)

    return in_order(map(day, range(days)))


def young_shop():
    """It grows by a sixth every day."""
    return steady(20, visitors=lambda day: int(60 * 1.17**day), known=lambda day: int(400 * 1.17**day))


def new_season():
    """Thirty new products take two fifths of the sales from their first day."""
    rows = steady(44)
    random = np.random.default_rng(1)
    is_new = (rows.time >= START + pd.Timedelta(days=41)) & (random.random(len(rows)) < 0.4)
    new_items = 1000 + tasteful(random, rows.user_id.to_numpy(), groups=1, size=30)
    return rows.assign(item_id=np.where(is_new, new_items, rows.item_id))


def advertised_shop():
    """A campaign brings five times the visitors, nearly all of them new."""
    campaign_days = (41, 42)
    return steady(
        44,
        visitors=lambda day: 1500 if day in campaign_days else 300,
        known=lambda day: 30_000 if day in campaign_days else 3000,
    )


AISLES = ["coffee beans", "garden hose", "手工咖啡豆", "ฟุตบอล", "किताब कहानी", "чайник стальной"]


def grocery(users=500, visits=9):
    """People keep to an aisle, buy their staples again, and go on from each item to the next.

    Returns the rows, and the catalogue as pairs of an item and its title. Each aisle has 20 items.
    """
    random = np.random.default_rng(0)
    size = 20
    rows = []
    for user in range(users):
        aisle = user % len(AISLES) * size  # This is the aisle's first item, from which `staple` and `item` count.
        staple = random.integers(size)
        item = random.integers(size)
        days = np.sort(random.uniform(0, 100, visits))
        for visit, day in enumerate(days):
            goes_on = random.random() < 0.6
            item = (item + 1) % size if goes_on else random.integers(size)
            any_item = random.integers(len(AISLES) * size)
            staples = {aisle + staple} if visit % 2 else set()
            basket = {aisle + item, any_item} | staples
            time = START + pd.Timedelta(seconds=int(day * 86_400))
            rows += [(user, bought, time, f"{user}-{visit}") for bought in basket]
    titles = [(item, f"{AISLES[item // size]} {item}") for item in range(len(AISLES) * size)]
    return pd.DataFrame(rows, columns=["user_id", "item_id", "time", "basket"]).sort_values("time"), titles


def hobby_shop(end, customers, seed=7):
    """A year of orders up to the time `end`, in eight departments of 14 products.

    Each customer has two hobbies among the departments. Products come in pairs, which go together and share a season.
    """
    random = np.random.default_rng(seed)
    departments = 8
    size = 14
    activity = random.gamma(2, 2, customers)
    customer = np.repeat(np.arange(customers), 2 + random.poisson(activity))
    count = len(customer)

    hobbies = random.integers(departments, size=(customers, 2))
    is_second_hobby = random.random(count) < 0.3
    hobby = hobbies[customer, is_second_hobby.astype(int)]
    follows_hobby = random.random(count) < 0.9
    department = np.where(follows_hobby, hobby, random.integers(departments, size=count))
    product = department * size + (size * random.random(count) ** 1.5).astype(int)

    seasons_of_pairs = random.random(departments * size // 2)
    in_season = random.normal(seasons_of_pairs[product // 2], 0.08) % 1
    is_seasonal = random.random(count) < 0.5
    age = 365 * np.where(is_seasonal, in_season, random.random(count))

    first = pd.DataFrame({"customer_id": customer + 1, "product_id": product + 1})
    first["created_at"] = (end - pd.to_timedelta(age, unit="D")).floor("s")
    other_of_pair = product ^ 1
    companions = first.assign(product_id=other_of_pair + 1)[random.random(count) < 0.45]
    return pd.concat([first, companions]).sort_values("created_at", kind="stable", ignore_index=True)
