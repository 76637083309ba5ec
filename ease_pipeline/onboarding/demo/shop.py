"""This module generates a shop.

Its customers have hobbies, go on from one product to the next, follow seasons, and restock.
"""

import numpy as np
import pandas as pd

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
        "Water filter, Steel bottle, Hammock, Tree straps, Trail map, Compass"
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


def products() -> pd.DataFrame:
    """Make the products. Each one's family is the id of its plain version."""
    plain = [(name, department) for department, names in DEPARTMENTS.items() for name in names.split(", ")]
    rows = [(name, department, number) for number, (name, department) in enumerate(plain, start=1)]
    rows += [(f"{row[0]}, {colour}", *row[1:]) for row in rows if row[0] in IN_COLOURS for colour in COLOURS]
    rows += [(*product, number) for number, product in enumerate(NEW.items(), start=len(rows) + 1)]
    table = pd.DataFrame(rows, columns=["name", "department", "family"])
    prices = np.ceil(np.random.default_rng(3).lognormal(3, 0.6, len(table) + 1))
    return table.assign(id=table.index + 1)[["id", *table]].assign(price=prices[table.family])


def customers(count: int = CUSTOMERS) -> pd.DataFrame:
    ids = np.arange(1, count + 1)
    return pd.DataFrame({"id": ids, "country": np.array(COUNTRIES)[ids % len(COUNTRIES)]})


def orders(end: pd.Timestamp, customers: int = CUSTOMERS, seed: int = 7) -> pd.DataFrame:
    random, catalog = np.random.default_rng(seed), products()
    size = len(DEPARTMENTS["Coffee"].split(", "))
    count, variants = size * len(DEPARTMENTS), catalog.groupby("family").id.agg(list).to_dict()
    used_up = set(catalog.index[catalog.name.isin(USED_UP.split(", "))])
    # Each pair of products has a season, as a share of the year.
    distance = (np.arange(DAYS)[:, None] / DAYS - random.random(count // 2).repeat(2) + 0.5) % 1 - 0.5
    demand = random.lognormal(0, 0.5, count) * (1 + 8 * np.exp(-((distance / 0.08) ** 2)))

    lines: list[tuple[int, int, int, float]] = []
    for customer in range(1, customers + 1):
        hobby, last, had = random.integers(len(DEPARTMENTS)), -1, set[int]()
        for day in np.sort(random.uniform(0, DAYS, 2 + random.poisson(random.gamma(2, 1.5)))):
            if random.random() < 0.2:
                hobby, last = random.integers(len(DEPARTMENTS)), -1
            shares = demand[int(day)] * np.where(np.arange(count) // size == hobby, 1, 0.02)
            moves_on = last >= 0 and random.random() < 0.3
            last = int(hobby * size + (last + 2) % size if moves_on else random.choice(count, p=shares / shares.sum()))
            basket = {last, last ^ 1} if random.random() < 0.45 else {last}
            basket |= {product for product in sorted(had & used_up) if random.random() < 0.4}
            had, order = had | basket, lines[-1][0] + 1 if lines else 1
            lines += [(order, customer, random.choice(variants[product + 1]), day) for product in sorted(basket)]
    table = pd.DataFrame(lines, columns=["order_id", "customer_id", "product_id", "day"]).sort_values(
        "day", kind="stable"
    )
    times = (end - pd.to_timedelta(DAYS - table.day, unit="D")).dt.floor("s")
    prices = catalog.price.to_numpy()[table.product_id - 1]
    return table.assign(created_at=times, amount=prices).drop(columns="day")
