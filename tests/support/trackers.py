"""A shop with a table of views, whose days arrive one at a time."""

from collections import Counter

import numpy as np
import pandas as pd

from ease_pipeline.jobs.session.job import open_job
from ease_pipeline.jobs.steps.extract import extract
from tests.support.project import ANY_ROWS, PLAIN, SHOP, SHOP_COLUMNS, Project

FIRST_DAY = pd.Timestamp("2024-01-01", tz="UTC")
VIEW_COLUMNS = "customer_id integer, cookie text, product_id integer, viewed_at timestamptz"
VIEWS = {"table": "views", "user": "customer_id", "visitor": "cookie", "item": "product_id", "time": "viewed_at"}
PRODUCTS = 40
CUSTOMERS = 300


def midnight(day):
    return FIRST_DAY + pd.Timedelta(days=day)


def _times(random, day, count):
    return midnight(day) + pd.to_timedelta(random.integers(0, 86_400, count), unit="s")


def _products(random, count):
    return (PRODUCTS * random.random(count) ** 2).astype(int)


def orders_of(day, busy=1.0):
    random = np.random.default_rng([day, 1])
    count = round(80 * busy)
    customers = random.integers(0, CUSTOMERS, count)
    return pd.DataFrame({"user": customers, "item": _products(random, count), "time": _times(random, day, count)})


def views_of(day, busy=1.0, seed=2):
    """A third of the browsers are logged in."""
    random = np.random.default_rng([day, seed])
    visits = random.poisson(200 * busy)
    browsers = np.repeat(random.integers(0, 3 * CUSTOMERS * 10, visits), random.geometric(0.4, visits))
    users = pd.array(browsers // 3 % CUSTOMERS, "Int64")
    users[browsers % 3 > 0] = pd.NA
    columns = {"user": users, "visitor": [f"b{number}" for number in browsers]}
    return pd.DataFrame(columns | {"item": _products(random, len(users)), "time": _times(random, day, len(users))})


def rows_in(kind):
    """Count a kind's rows by user, visitor's key, item and time."""
    users = [*kind.users.values.to_pylist(), None]
    items = kind.items.values.to_pylist()
    found = Counter()
    for day in kind.days:
        for user, visitor, item, seconds in zip(*kind.read_day(day), strict=True):
            found[users[user], visitor, items[item], seconds] += 1
    assert found.total() == kind.row_count
    return found


class Tracked(Project):
    """A project with some days of orders and views, on which nothing has run yet."""

    def __init__(self, project, days=21, week=(1,)):
        super().__init__(project.folder, project.url)
        self.create("orders", SHOP_COLUMNS)
        self.create("views", VIEW_COLUMNS)
        self.configure(source=SHOP, model=PLAIN, gate=ANY_ROWS, events={"view": VIEWS})
        self.days = 0
        for day in range(days):
            self.add_day(busy=week[day % len(week)])

    def add_day(self, busy=1.0, views=None):
        """`views` takes the place of the day's usual ones."""
        self.insert("orders", orders_of(self.days, busy))
        self.insert("views", views_of(self.days, busy) if views is None else views)
        self.days += 1
        return self

    def extract(self, **options):
        with open_job("run", self.settings) as (job, _):
            return extract(job, **options)

    def rows_between(self, start, stop, where="true", table="views"):
        """What `rows_in` should give, worked out by Postgres."""
        found = self.sql(
            f"""SELECT customer_id, coalesce(hashtextextended(nullif(cookie, ''), 0), 0), product_id,
                       date_part('epoch', viewed_at)
                FROM {table}
                WHERE date_part('epoch', viewed_at) BETWEEN %s AND %s AND product_id IS NOT NULL
                  AND (customer_id IS NOT NULL OR cookie <> '') AND {where}""",
            start,
            stop,
        )
        return Counter(found)
