"""Whatever is done in whatever order, readers get what a plain model of versions, rules and erasures says."""

import random
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from tests.support.project import ANY_NEW_ROWS, matrix
from tests.support.reference import ease_weights, table_of
from tests.support.stock import MISTAKES, faults, kept_versions, open_stock
from tests.support.walked_placements import WalkedPlacements

ITEMS = range(1, 113)
USERS = range(1, 7)
DIGESTS = "SELECT digests ->> 'placements.ruled' FROM ease.experiment_records"


@dataclass
class Made:
    """A version, as it was ranked."""

    scores: pd.DataFrame  # NaN for what a user has had
    offered: set
    bans: set


class Walk:
    def __init__(self, shop, seed):
        self.shop = open_stock(shop)
        self.chance = random.Random(seed)
        self.versions = {}
        self.history = []
        self.erased = set()
        self.offered = set(ITEMS)
        self.bans = set()
        self.stands = False  # whether a rollback may keep nights from being published
        shop.sql("ALTER TABLE products ADD family text; UPDATE products SET family = id")
        shop.configure(
            catalog={"family": "family"}, publish={"k": 112}, store={"keep": 4}, gate=ANY_NEW_ROWS, placements={"a": {}}
        )
        self.placements = WalkedPlacements(shop, random.Random(seed), ITEMS)
        self.night()

    def note_rules(self, stock_too=True):
        self.bans = set(self.shop.sql("TABLE bans"))
        if stock_too:
            self.offered = set(self.shop.column("TABLE stock"))

    def note_version(self, result):
        rows = self.shop.sql("SELECT DISTINCT customer_id, product_id, 1 FROM orders")
        table = table_of([row for row in rows if row[0] not in self.erased])
        scores = table.to_numpy() @ ease_weights(table, self.shop.sections["model"]["regularization"])
        scores = pd.DataFrame(np.where(table > 0, np.nan, scores), table.index, table.columns)
        made = Made(scores, set(self.shop.column("TABLE stock")), set(self.shop.sql("TABLE bans")))
        self.versions.setdefault(result["version"], made)

    def edit_tables(self):
        gone = self.chance.sample(ITEMS, 2)
        back = self.chance.sample(ITEMS, 30)
        banned = self.chance.sample(ITEMS, 2)
        self.shop.sql("DELETE FROM stock WHERE id = ANY (%s) OR id = ANY (%s)", gone, back)
        self.shop.insert("stock", [(item,) for item in back])
        self.shop.sql("DELETE FROM bans WHERE what = ANY (%s)", gone)
        self.shop.insert("bans", [(self.chance.choice(USERS), item) for item in banned])

    def night(self):
        self.shop.add_orders(6)
        result = self.shop.run()
        self.note_rules()
        self.note_version(result)
        failed = {check["name"] for check in result["checks"] if check["outcome"] == "failed"}
        assert failed <= ({"rolled_back_data"} if self.stands else set()), result["detail"]
        if not failed:
            self.history.append(result["version"])
            self.stands = False

    def harmless_edit(self):
        self.shop.configure(
            source={"lookback": f"{self.chance.randint(2, 9)}d"}, model={"regularization": self.chance.randint(40, 60)}
        )
        self.night()

    def harmful_edit(self):
        self.shop.sql("UPDATE products SET family = 'n/a'")
        self.shop.configure(model={"tune_every": f"{self.chance.randint(8, 99)}d"})
        assert self.shop.run()["status"] == "rejected"
        self.note_rules()
        self.shop.ease("status", status=6)
        self.shop.sql("UPDATE products SET family = id")

    def misspelt_edit(self):
        spoil = self.chance.choice([*MISTAKES.values()])
        self.shop.config.write_text(spoil(self.shop.config.read_text()))
        self.shop.ease("rules", status=2)
        self.note_rules()
        self.shop.configure()

    def dry_run(self):
        before = set(kept_versions(self.shop)) & set(self.history)
        self.shop.configure(store={"keep": 1})
        self.note_version(self.shop.run(dry_run=True, force=True))
        self.shop.configure(store={"keep": 4})
        assert before <= set(kept_versions(self.shop))

    def promotion(self):
        version = self.chance.choice([version for version in kept_versions(self.shop) if version in self.versions])
        self.shop.promote(version)
        if version != self.history[-1]:
            self.history.append(version)
        self.stands = False

    def rollback(self):
        kept = kept_versions(self.shop)
        if not any(version in kept and version != self.history[-1] for version in self.history):
            return
        undone = self.history.pop()
        while self.history[-1] not in kept or self.history[-1] == undone:
            self.history.pop()
        self.shop.rollback()
        self.stands = True

    def drain_and_restock(self):
        self.shop.sql("ALTER TABLE stock RENAME TO whole; CREATE TABLE stock AS SELECT * FROM whole LIMIT 5")
        self.shop.ease("rules", status=3)
        self.note_rules(stock_too=False)
        self.check("drained")
        self.shop.sql("DROP TABLE stock; ALTER TABLE whole RENAME TO stock")
        self.shop.ease("rules")
        self.note_rules()

    def erasure_beside_a_writer(self):
        user = self.chance.choice([*USERS[3:], *range(7, 12)])
        with self.shop.connect(autocommit=False) as writer:
            writer.execute("SELECT ease.log_shown('a', %s, '{1}')", [user])
            self.shop.ease("forget", user)
        self.erased.add(user)
        self.night()
        assert not self.shop.sql("SELECT FROM ease.showings WHERE user_id = %s", user)

    def edit_of_attributes(self):
        self.placements.edit_tables()
        self.shop.ease("rules")
        self.note_rules()

    def edit_of_a_rule(self):
        before = self.placements.rules
        digests = self.shop.value(DIGESTS)
        self.placements.edit_rules()
        self.shop.ease("rules")
        assert (self.shop.value(DIGESTS) == digests) == (self.placements.rules == before)
        self.note_rules()

    def mistake_in_a_rule(self):
        with self.placements.mistake() as key:
            assert f"placements.ruled.{key}" in self.shop.ease("rules", status=2).stderr
            self.note_rules()
            self.check("a refused rule")

    def check(self, step):
        lists = self.shop.frame("SELECT * FROM ease.recommendations WHERE user_id <= 12 AND rank <= 8 ORDER BY rank")
        assert set(lists.version) == {self.history[-1]}, step
        assert set(lists.user_id) == set(range(1, 13)) - self.erased, step
        made = self.versions[self.history[-1]]
        for user, found in lists.groupby("user_id"):
            allowed = [item for item in made.offered & self.offered if (user, item) not in made.bans | self.bans]
            expected = made.scores.loc[user, allowed].dropna()
            assert found.score.tolist() == pytest.approx(expected.nlargest(8).tolist(), abs=1e-4), (step, user)
            assert found.score.tolist() == pytest.approx(expected[found.item_id].tolist(), abs=1e-4), (step, user)
            if user in USERS:
                shown_today = {item for item in self.offered if (user, item) not in self.bans}
                self.placements.check(user, made.scores.loc[user].dropna(), set(allowed), shown_today, step)

    def forbidden_entries(self):
        offered = f"SELECT unnest(ARRAY{sorted(self.offered)}) AS id"
        bans = f"VALUES {', '.join(map(str, {(0, 0), *self.bans}))}"
        return faults(self.shop, offered, bans)


@pytest.mark.parametrize(("seed", "rounds"), matrix([(0, 1), (1, 5), (2, 5), (3, 5)], cut=[(0, 1)]))
def test_a_random_walk(shop, seed, rounds):
    walk = Walk(shop, seed)
    edits = [walk.harmless_edit, walk.harmful_edit, walk.misspelt_edit]
    others = [walk.night, walk.dry_run, walk.promotion, walk.rollback, walk.drain_and_restock]
    of_rules = [walk.edit_of_attributes, walk.edit_of_a_rule, walk.mistake_in_a_rule]
    moves = [*edits, *others, *of_rules, walk.erasure_beside_a_writer]
    for _ in range(rounds):
        for move in walk.chance.sample(moves, len(moves)):
            walk.edit_tables()
            move()
            walk.check(move.__name__)
        assert walk.forbidden_entries() == []
    assert len(walk.versions) > 3 * rounds
