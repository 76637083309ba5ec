"""This module generates a shop.

Its customers have hobbies, go on from one product to the next, follow seasons, and restock.
"""

import numpy as np
import pandas as pd

from ease_pipeline.core.arrays import Array

# Within a department, each pair of neighbours tends to be bought together.
DEPARTMENTS = {
    "Coffee": (
        "Espresso machine, Milk jug, Burr grinder, Espresso beans, Pour-over cone, Paper filters, Gooseneck "
        "kettle, Coffee scale, French press, Dark roast, Travel mug, Mug brush, Tamper, Knock box"
    ),
    "Baking": (
        "Stand mixer, Dough hook, Proofing basket, Bread flour, Cake tin, Baking paper, Piping bags, Piping "
        "nozzles, Rolling pin, Pastry mat, Muffin tray, Muffin cases, Dutch oven, Oven gloves"
    ),
    "Camping": (
        "Two-person tent, Tent pegs, Sleeping bag, Sleeping mat, Camp stove, Gas canister, Head torch, Batteries, "
        "Water filter, Steel bottle, Hammock, Tarp tent, Trail map, Compass"
    ),
    "Cycling": (
        "Inner tube, Tyre levers, Bike chain, Chain oil, Front light, Rear light, Helmet, Cycling cap, Pannier "
        "rack, Pannier bag, Floor pump, Pressure gauge, Bike lock, Lock mount"
    ),
    "Garden": (
        "Tomato seeds, Plant stakes, Seed tray, Potting soil, Garden hose, Spray nozzle, Pruning shears, Work "
        "gloves, Bird feeder, Bird seed, Tulip bulbs, Bulb planter, Compost bin, Garden fork"
    ),
    "Painting": (
        "Watercolour set, Watercolour paper, Easel, Canvas, Oil paints, Palette knife, Sketchbook, Pencil set, "
        "Brush set, Brush soap, Ink bottle, Dip pen, Charcoal sticks, Fixative spray"
    ),
    "Running": (
        "Running shoes, Running socks, Sports watch, Heart-rate strap, Rain jacket, Reflective vest, Foam roller, "
        "Massage ball, Hydration vest, Soft flask, Energy gels, Race belt, Yoga mat, Yoga block"
    ),
    "Music": (
        "Acoustic guitar, Guitar strings, Capo, Plectrums, Keyboard, Sustain pedal, Microphone, Pop filter, "
        "Turntable, Record brush, Ukulele, Clip-on tuner, Songbook, Music stand"
    ),
}
COLOURS = ("red", "blue")  # These come beside the plain version.
IN_COLOURS = ("Travel mug", "Stand mixer", "Steel bottle", "Helmet", "Running shoes", "Yoga mat")
USED_UP = (
    "Espresso beans, Paper filters, Dark roast, Bread flour, Baking paper, Gas canister, Batteries, Inner tube, "
    "Chain oil, Potting soil, Bird seed, Canvas, Watercolour paper, Energy gels, Guitar strings, Plectrums"
)
# These have never been sold.
NEW = {"Decaf espresso beans": "Coffee", "Four-person tent": "Camping", "Bass guitar strings": "Music"}
CUSTOMERS = 3000
DAYS = 365
COUNTRIES = ("Germany", "France", "Spain")

# The same seeds give the same shop, so long as the draws are made in the same order.
PRICE_SEED = 3
ORDER_SEED = 7
SEASON_WIDTH = 0.08  # This is a share of the year.
SEASON_LIFT = 8  # At the height of its season, a product's demand grows by this many times the usual.
OUTSIDE_HOBBY = 0.02  # A product of another department tempts a customer this much as one of their hobby.
# These are the chances, at each visit, that a customer does these things.
CHANGES_HOBBY = 0.2
MOVES_ON = 0.3  # to the next pair of products
TAKES_PAIR = 0.45
RESTOCKS = 0.4  # for each product that gets used up


def products() -> pd.DataFrame:
    """Make the products. Each one's family is the id of its plain version."""
    plain = [(name, department) for department, names in DEPARTMENTS.items() for name in names.split(", ")]
    rows = [(name, department, number) for number, (name, department) in enumerate(plain, start=1)]
    in_colours = [(name, department, family) for name, department, family in rows if name in IN_COLOURS]
    for name, department, family in in_colours:
        rows += [(f"{name}, {colour}", department, family) for colour in COLOURS]
    for name, department in NEW.items():
        rows.append((name, department, len(rows) + 1))
    table = pd.DataFrame(rows, columns=["name", "department", "family"])
    table.insert(0, "id", table.index + 1)
    prices = np.ceil(np.random.default_rng(PRICE_SEED).lognormal(3, 0.6, len(table) + 1))
    return table.assign(price=prices[table.family])


def customers(count: int = CUSTOMERS) -> pd.DataFrame:
    ids = np.arange(1, count + 1)
    return pd.DataFrame({"id": ids, "country": np.array(COUNTRIES)[ids % len(COUNTRIES)]})


def cookies(numbers: pd.Series) -> pd.Series:
    """Name the browsers with those numbers. A customer's has the customer's id."""
    return "browser-" + numbers.astype(str)


def _demand(random: np.random.Generator, count: int) -> Array:
    """Draw a table of days × products. Each pair of products has a season."""
    seasons = random.random(count // 2).repeat(2)
    time_of_year = np.arange(DAYS)[:, None] / DAYS
    distance = (time_of_year - seasons + 0.5) % 1 - 0.5  # The end of a year is near its start.
    usual = random.lognormal(0, 0.5, count)
    return np.asarray(usual * (1 + SEASON_LIFT * np.exp(-((distance / SEASON_WIDTH) ** 2))))


def orders(end: pd.Timestamp, customers: int = CUSTOMERS, seed: int = ORDER_SEED) -> pd.DataFrame:
    """Make a year of order lines, oldest first.

    Args:
        end: When the year ends.
        customers: How many customers there are. Their ids count from 1.
        seed: The seed of the random draws.
    """
    random = np.random.default_rng(seed)
    catalog = products()
    department_size = len(DEPARTMENTS["Coffee"].split(", "))
    # Here a product is the place of its plain version in the catalogue, which is one less than its id.
    count = department_size * len(DEPARTMENTS)
    department_of = np.arange(count) // department_size
    variants = catalog.groupby("family").id.agg(list).to_dict()
    used_up = set(catalog.index[catalog.name.isin(USED_UP.split(", "))])
    demand = _demand(random, count)

    lines = []
    order = 0
    for customer in range(1, customers + 1):
        hobby = random.integers(len(DEPARTMENTS))
        last = None
        had = set[int]()
        visits = 2 + random.poisson(random.gamma(2, 1.5))
        for day in np.sort(random.uniform(0, DAYS, visits)):
            if random.random() < CHANGES_HOBBY:
                hobby = random.integers(len(DEPARTMENTS))
                last = None
            if last is not None and random.random() < MOVES_ON:
                last = int(hobby * department_size + (last + 2) % department_size)
            else:
                shares = demand[int(day)] * np.where(department_of == hobby, 1, OUTSIDE_HOBBY)
                last = int(random.choice(count, p=shares / shares.sum()))
            partner = last ^ 1  # The pairs are 0 and 1, 2 and 3, and so on.
            basket = {last, partner} if random.random() < TAKES_PAIR else {last}
            basket |= {product for product in sorted(had & used_up) if random.random() < RESTOCKS}
            had |= basket
            order += 1
            lines += [(order, customer, random.choice(variants[product + 1]), day) for product in sorted(basket)]
    table = pd.DataFrame(lines, columns=["order_id", "customer_id", "product_id", "day"])
    table = table.sort_values("day", kind="stable")
    times = (end - pd.to_timedelta(DAYS - table.day, unit="D")).dt.floor("s")
    prices = catalog.price.to_numpy()[table.product_id - 1]
    return table.assign(created_at=times, amount=prices, cookie=cookies(table.customer_id)).drop(columns="day")
