"""A generated shop. Customers have hobbies, some products go together, and hobbies have seasons."""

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
CUSTOMERS = 3000
DAYS = 365


def products() -> pd.DataFrame:
    rows = [(name, department) for department, names in DEPARTMENTS.items() for name in names.split(", ")]
    return pd.DataFrame(
        [(number, *row) for number, row in enumerate(rows, start=1)], columns=["id", "name", "department"]
    )


def orders(end: pd.Timestamp, customers: int = CUSTOMERS, seed: int = 7) -> pd.DataFrame:
    random = np.random.default_rng(seed)
    departments, size = len(DEPARTMENTS), len(products()) // len(DEPARTMENTS)
    customer = np.repeat(np.arange(customers), 2 + random.poisson(random.gamma(2, 2, customers)))
    hobbies = random.integers(departments, size=(customers, 2))[
        customer, (random.random(len(customer)) < 0.3).astype(int)
    ]
    department = np.where(random.random(len(customer)) < 0.9, hobbies, random.integers(departments, size=len(customer)))
    product = department * size + (size * random.random(len(customer)) ** 1.5).astype(int)
    in_season = random.normal(random.random(departments * size // 2)[product // 2], 0.08) % 1
    age = DAYS * np.where(random.random(len(customer)) < 0.5, in_season, random.random(len(customer)))
    first = pd.DataFrame({"customer_id": customer + 1, "product_id": product + 1})
    first["created_at"] = (end - pd.to_timedelta(age, unit="D")).floor("s")
    companions = first.assign(product_id=(product ^ 1) + 1)[random.random(len(first)) < 0.45]
    return pd.concat([first, companions]).sort_values("created_at", kind="stable", ignore_index=True)
