"""A shop of 480 items with attributes, and the slow and obvious way to apply rules by attribute to its lists."""

from collections import Counter
from dataclasses import dataclass, field
from statistics import mean

import numpy as np
import pandas as pd

from ease_pipeline.core.list_kinds import PLACEMENT_KINDS
from tests.support.clock import YESTERDAY
from tests.support.project import PLAIN, SHOP, SHOP_COLUMNS
from tests.support.shops import steady

ITEMS = range(480)
NEW_ITEMS = range(480, 484)  # Nobody has had these.
ATTRIBUTES = ["brand", "category", "price", "margin"]
# This gives all that one source has for a request, by the code that knows nothing of rules by attribute.
WHOLE_SOURCE = """
CREATE FUNCTION whole_source(placement text, who bigint, items bigint[], among bigint[], source text)
RETURNS SETOF ease.list_entry
LANGUAGE plpgsql SET jit = off SET enable_seqscan = off AS $$
DECLARE
    request ease.list_request := ease.with_history(
        ease.placement_request(placement, who, NULL, items, among, NULL, NULL, NULL)
    );
BEGIN
    request.rules := NULL;
    request.kind.sources := ARRAY[source];
    RETURN QUERY SELECT * FROM unnest(ease.candidates_of(request, 100000));
END $$
"""


def products():
    """Each item's attributes. One item in a hundred has a given brand, and some items lack a value, or all."""
    random = np.random.default_rng(0)
    by_item = {}
    for item in [*ITEMS, *NEW_ITEMS]:
        values = {
            "brand": f"b{item % 97}",
            "category": f"c{random.integers(6)}",
            "price": int(random.integers(1, 200)),
            "margin": int(random.integers(1, 9)) / 8,
        }
        is_bare = item % 53 == 7
        by_item[item] = {name: None if is_bare or random.random() < 0.03 else values[name] for name in ATTRIBUTES}
    return by_item


PRODUCTS = products()
UNKNOWN = dict.fromkeys(ATTRIBUTES)


def open_ruled_shop(shop):
    rows = steady(20, known=lambda day: 500)
    times = rows["time"] + (pd.Timestamp(YESTERDAY).tz_localize(None) - rows["time"].max())
    shop.create("orders", SHOP_COLUMNS, rows.assign(time=times)[["user_id", "item_id", "time"]])
    shop.create(
        "products",
        "id integer, brand text, category text, price integer, margin float8",
        [(item, *values.values()) for item, values in PRODUCTS.items()],
    )
    shop.sql("""
        CREATE TABLE campaigns (item integer, slot integer, starts_at timestamptz, ends_at timestamptz);
        CREATE TABLE picks (page integer, item integer)
    """)
    shop.configure(source=SHOP, model=PLAIN, catalog={"table": "products", "item": "id", "attributes": ATTRIBUTES})


@dataclass(frozen=True)
class Rules:
    """Each rule comes as the settings have it, and as a Python function of the item and the page."""

    settings: dict
    meets: object = lambda item, page: True
    factor: object = lambda item, page: 1
    max_per: dict = field(init=False)

    def __post_init__(self):
        object.__setattr__(self, "max_per", self.settings.get("max_per", {}))

    def factor_of(self, item, page):
        """It is 0 for an item that the rules keep out. A NULL attribute raises TypeError, where SQL gives NULL."""

        def value(rule, other, default):
            try:
                return rule(PRODUCTS.get(item, UNKNOWN), PRODUCTS.get(other, UNKNOWN))
            except TypeError:
                return default

        if not all(value(self.meets, other, False) for other in page):
            return 0
        return mean(value(self.factor, other, 1) for other in page)

    def applied(self, sources, page, k, leading=()):
        """Give the list as pairs of an item and its score. Each source is such a list, best first."""
        chosen = [(item, None) for item in leading]
        tried = set(leading)
        for source in sources:
            ranked = []
            for item, score in source:
                factor = self.factor_of(item, page)
                if factor > 0 and item not in tried:
                    place = len(ranked) + 1
                    boosted = None if score is None else score * factor
                    ranked.append((score is None, -(boosted or 0), -factor / (10 + place), item, boosted))
            tried |= {item for item, _ in source}
            for *_, item, score in sorted(ranked):
                if len(chosen) < k and self.has_room(item, [other for other, _ in chosen]):
                    chosen.append((item, score))
        return chosen

    def has_room(self, item, listed):
        for name, most in self.max_per.items():
            counts = Counter(PRODUCTS[other][name] for other in listed)
            if PRODUCTS[item][name] is not None and counts[PRODUCTS[item][name]] >= most:
                return False
        return True


def whole_sources(connection, kind, user, page, among=None, *, is_filled=True):
    """Give all that each source of a kind of list has, without any rule. A placement must be named after the kind."""
    sources = PLACEMENT_KINDS[kind].sources
    if PLACEMENT_KINDS[kind].fills_only_among and not is_filled and among is None:
        sources = sources[:1]
    statement = "SELECT item_id, score FROM whole_source(%s, %s, %s, %s, %s)"
    return [connection.execute(statement, [kind, user, page, among, source]).fetchall() for source in sources]
