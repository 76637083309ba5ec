"""The placements of the random walk, with a plain model of their picks and their rules by attribute."""

from collections import Counter
from contextlib import contextmanager

import pytest

from tests.support.placements import experiment

K = 5
# Each rule leads from its SQL to the same in Python.
CONDITIONS = {
    "item.price < 60": lambda item: item["price"] < 60,
    "item.brand <> 'b0' AND item.price > 10": lambda item: item["brand"] != "b0" and item["price"] > 10,
    "item.brand IN ('b1', 'b2', 'b3', 'b4', 'b5')": lambda item: item["brand"] in ("b1", "b2", "b3", "b4", "b5"),
}
FACTORS = {
    "CASE WHEN item.brand = 'b1' THEN 3 ELSE 1 END": lambda item: 3 if item["brand"] == "b1" else 1,
    "1 + item.price / 100.0": lambda item: 1 + item["price"] / 100,
}
MISTAKES = [
    ("where", "item.prise < 60"),
    ("where", "item.price"),
    ("boost", "item.brand"),
    ("max_per", {"colour": 1}),
    ("picks", "SELECT item FROM picks"),
    ("eligible_items", "SELECT page, item FROM picks"),
]
PICKS = "SELECT page, item FROM picks ORDER BY position"
BESIDE = {"list": "basket", "k": K, "where": "item.brand <> page.brand", "max_per": {"brand": 2}, "picks": PICKS}
PAGE = "SELECT placement, item_id, source FROM ease.recommend_page('{beside, ruled, a}', %s, items => %s::bigint[])"
LIST = "SELECT item_id, score FROM ease.recommend_at(%s, %s)"


class WalkedPlacements:
    """It adds `ruled`, which is also an arm on the walk's own placement `a`, and `beside`, which reads the page."""

    def __init__(self, shop, chance, items):
        self.shop = shop
        self.chance = chance
        self.items = list(items)
        self.pages = chance.sample(self.items, 3)
        self.attributes = {}
        shop.sql("ALTER TABLE products ADD brand text, ADD price integer")
        shop.create("picks", "page integer, item integer, position serial")
        shop.configure(
            catalog={"attributes": ["brand", "price"]},
            placements={"beside": BESIDE},
            experiments={"rules": experiment({"live": 1, "ruled": 1}, placements=["a"], backdated=False)},
        )
        self.edit_tables()
        self.edit_rules()

    def edit_tables(self):
        """Gives every item new attributes, and each page new picks."""
        for item in self.items:
            self.attributes[item] = {"brand": f"b{self.chance.randrange(8)}", "price": self.chance.randrange(1, 100)}
        self.picks = [(page, item) for page in self.pages for item in self.chance.sample(self.items, 2)]
        self.chance.shuffle(self.picks)
        with self.shop.connect() as connection, connection.cursor() as cursor:
            rows = [(values["brand"], values["price"], item) for item, values in self.attributes.items()]
            cursor.executemany("UPDATE products SET brand = %s, price = %s WHERE id = %s", rows)
            cursor.execute("TRUNCATE picks")
            cursor.executemany("INSERT INTO picks VALUES (%s, %s)", self.picks)

    def edit_rules(self):
        self.rules = {
            "k": K,
            "where": self.chance.choice([*CONDITIONS]),
            "boost": self.chance.choice([*FACTORS]),
            "max_per": {"brand": self.chance.randint(1, 2)},
            "picks": PICKS,
        }
        self.shop.configure(placements={"ruled": self.rules})

    @contextmanager
    def mistake(self):
        """Spoils one key of `ruled` for a while, and gives its name. The model keeps the last good rules."""
        key, value = self.chance.choice(MISTAKES)
        self.shop.configure(placements={"ruled": self.rules | {key: value}})
        yield key
        self.shop.configure(placements={"ruled": self.rules})

    def _best(self, scores):
        """Gives the scores of the list that `ruled` makes of some items' own."""
        boosted = {
            item: score * FACTORS[self.rules["boost"]](self.attributes[item])
            for item, score in scores.items()
            if CONDITIONS[self.rules["where"]](self.attributes[item])
        }
        counts = Counter()
        best = {}
        for item in sorted(boosted, key=boosted.get, reverse=True):
            brand = self.attributes[item]["brand"]
            counts[brand] += 1
            if counts[brand] <= self.rules["max_per"]["brand"] and len(best) < K:
                best[item] = boosted[item]
        return best

    def _check_spot(self, entries, picked, meets, most, step):
        assert len(entries) == K, step
        assert entries[: len(picked)] == [(item, "pick") for item in picked], step
        counts = Counter(self.attributes[item]["brand"] for item in picked)
        for item, source in entries[len(picked) :]:
            brand = self.attributes[item]["brand"]
            counts[brand] += 1
            assert source != "pick", step
            assert meets(self.attributes[item]), step
            assert counts[brand] <= most, step

    def _check_page(self, connection, user, shown_today, step):
        cart = self.chance.sample(self.pages, self.chance.randint(1, 2))
        rows = connection.execute(PAGE, [user, cart]).fetchall()
        items = [item for _, item, _ in rows]
        assert len(set(items)) == len(items), step
        assert set(items) <= shown_today - set(cart), step

        picks = [item for page, item in self.picks if page in cart and item in shown_today and item not in cart]
        brands = {self.attributes[item]["brand"] for item in cart}
        beside = [(item, source) for name, item, source in rows if name == "beside"]
        self._check_spot(beside, list(dict.fromkeys(picks)), lambda item: item["brand"] not in brands, 2, step)
        # The first spot has taken all the picks.
        ruled = [(item, source) for name, item, source in rows if name == "ruled"]
        self._check_spot(ruled, [], CONDITIONS[self.rules["where"]], self.rules["max_per"]["brand"], step)

    def check(self, user, scores, ranked, shown_today, step):
        """Holds a user's lists to the model.

        Args:
            scores: The live version's score of each item that the user has not had.
            ranked: The items that were allowed when it was made, and still are.
            shown_today: The items that are allowed now. A request may score those that the night had to leave out.
        """
        step = (step, user, self.rules)
        with self.shop.connect() as connection:
            found = dict(connection.execute(LIST, ["ruled", user]).fetchall())
            assert found.keys() <= shown_today, step
            wanted = self._best(scores[scores.index.isin(ranked | found.keys())])
            assert list(found.values()) == pytest.approx(list(wanted.values()), abs=1e-3), step
            assert found == pytest.approx(self._best(scores[list(found)]), abs=1e-3), step

            [(arm,)] = connection.execute("SELECT ease.arm('rules', %s)", [user])
            assert (dict(connection.execute(LIST, ["a", user]).fetchall()) == found) == (arm == "ruled"), step
            self._check_page(connection, user, shown_today, step)
