"""This module generates the views and carts of the demo's shop.

Most browsers have no account. Customers look at a product some days before they buy it, and not always logged in.
"""

import numpy as np
import pandas as pd

from ease_pipeline.onboarding.demo import shop

DAYS = 60
SEED = 11
STRANGERS_PER_CUSTOMER = 2
FIRST_STRANGER = 9001  # This is the number of the first browser without an account.
VISITOR = f"browser-{FIRST_STRANGER}"  # The demo shows this visitor's lists.
NEWCOMER = "browser-new"  # The demo shows this visitor's first view.
CUSTOMER = 42  # It shows this customer's lists too.
FURTHER_VIEWS = 1.5  # A visit has one view, and on average so many more.
SECONDS_PER_VIEW = 40
DAYS_TO_DECIDE = 4  # This is the mean time from a view to the order that it leads to.
# These are the chances that somebody does these things.
LOOKS_FIRST = 0.7  # before an order
SAVES_FIRST = 0.5  # after such a look
SAVES_IN_PASSING = 0.08  # after any other view
LOGS_IN = 0.6  # for a customer, at each visit
# The tour needs two visits that are the same in every shop. Each ends with its last product in the cart.
VISITORS_PRODUCTS = (29, 31, 33)
CUSTOMERS_PRODUCTS = (39,)
SINCE_VISITORS_VISIT = pd.Timedelta(hours=2)
SINCE_CUSTOMERS_VISIT = pd.Timedelta(days=4)


def _looks_before_orders(random: np.random.Generator, orders: pd.DataFrame) -> pd.DataFrame:
    lines = orders[random.random(len(orders)) < LOOKS_FIRST]
    to_decide = pd.to_timedelta(random.exponential(DAYS_TO_DECIDE, len(lines)), unit="D")
    to_pay = pd.Timedelta(minutes=5)
    return pd.DataFrame(
        {
            "customer_id": lines.customer_id.where(random.random(len(lines)) < LOGS_IN),
            "cookie": lines.cookie,
            "product_id": lines.product_id,
            "time": lines.created_at - to_decide - to_pay,
            "is_saved": random.random(len(lines)) < SAVES_FIRST,
        }
    )


def _browsing(random: np.random.Generator, orders: pd.DataFrame, end: pd.Timestamp) -> pd.DataFrame:
    """Give each customer and each stranger one visit, to a department that sells, which leads to no order."""
    department_of = shop.products().set_index("id").department
    lines = orders.assign(department=orders.product_id.map(department_of))
    customers = lines.groupby("customer_id", as_index=False)[["cookie", "department"]].last()
    customers["customer_id"] = customers.customer_id.where(random.random(len(customers)) < LOGS_IN)
    numbers = FIRST_STRANGER + 1 + np.arange(STRANGERS_PER_CUSTOMER * len(customers))
    departments = random.choice(lines.department.to_numpy(), len(numbers))
    strangers = pd.DataFrame({"cookie": shop.cookies(pd.Series(numbers)), "department": departments})
    visits = pd.concat([customers, strangers], ignore_index=True)
    visits["time"] = end - pd.to_timedelta(random.uniform(0, DAYS, len(visits)), unit="D")

    views = visits.loc[visits.index.repeat(1 + random.poisson(FURTHER_VIEWS, len(visits)))]
    views["time"] += pd.to_timedelta(views.groupby(level=0).cumcount() * SECONDS_PER_VIEW, unit="s")
    views["product_id"] = 0
    for department, sold in lines.groupby("department").product_id:
        is_there = views.department == department
        views.loc[is_there, "product_id"] = random.choice(sold.to_numpy(), is_there.sum())
    return views.assign(is_saved=random.random(len(views)) < SAVES_IN_PASSING).drop(columns="department")


def _shown_visit(customer: int | None, cookie: str, products: tuple[int, ...], start: pd.Timestamp) -> pd.DataFrame:
    visit = pd.DataFrame({"cookie": cookie, "product_id": products})
    return visit.assign(
        customer_id=np.nan if customer is None else customer,
        time=start + pd.to_timedelta(visit.index * SECONDS_PER_VIEW, unit="s"),
        is_saved=visit.product_id == products[-1],
    )


def views_and_carts(orders: pd.DataFrame, end: pd.Timestamp) -> dict[str, pd.DataFrame]:
    """Make the rows of page_views and of cart_adds, oldest first, under those names.

    Args:
        orders: The shop's order lines, as `shop.orders` makes them.
        end: When the rows end.
    """
    random = np.random.default_rng(SEED)
    parts = [
        _looks_before_orders(random, orders.reset_index(drop=True)),
        _browsing(random, orders, end),
        _shown_visit(None, VISITOR, VISITORS_PRODUCTS, end - SINCE_VISITORS_VISIT),
        _shown_visit(CUSTOMER, f"browser-{CUSTOMER}", CUSTOMERS_PRODUCTS, end - SINCE_CUSTOMERS_VISIT),
    ]
    views = pd.concat(parts, ignore_index=True).astype({"customer_id": "Int64"})
    to_save = pd.Timedelta(seconds=SECONDS_PER_VIEW / 2)
    views = views[views.time.between(end - pd.Timedelta(days=DAYS), end - to_save)].sort_values("time", kind="stable")
    views["time"] = views.time.dt.floor("s")
    carts = views.assign(time=views.time + to_save)[views.is_saved]
    columns = ["customer_id", "cookie", "product_id", "time"]
    return {"page_views": views[columns], "cart_adds": carts[columns]}
