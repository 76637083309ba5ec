"""Whatever happens to the rows, the log and the settings, every figure is that of a plain model of the books."""

import random
from dataclasses import replace
from datetime import UTC, datetime, time, timedelta
from itertools import count

import pytest

from tests.support.books import DAY, Books, Row, Showing, Trial
from tests.support.clock import today, wait_out_midnight
from tests.support.money import ARMS, let_days_pass, results
from tests.support.placements import experiment
from tests.support.project import ANY_ROWS, PLAIN, SHOP, matrix

USERS = range(1, 141)
ITEMS = range(1, 25)
REFUND = 999
CASES = [(0, "citext", "'Id' || @"), (1, "integer", "@"), (2, "uuid", "md5(@::text)::uuid"), (3, "numeric", "@ / 4.0")]
DAYS = """SELECT day, placement, sum(lists_shown)::int, sum(users)::int, sum(items_taken)::int,
                 round(sum(revenue)::numeric, 2)::float8
          FROM ease.placement_results GROUP BY 1, 2"""
FIGURES = """SELECT users, plain_mean, mean, lift, low, high FROM ease.experiment_results
             WHERE (experiment, metric, arm) = (%s, %s, 'live')"""


class Walk:
    """The source is kept here, and written anew before each night, as dbt would."""

    def __init__(self, shop, seed, id_type, spelled):
        self.shop = shop
        self.chance = random.Random(seed)
        self.id_type = id_type
        self.spelled = spelled
        self.today = datetime.combine(today(), time(), UTC)
        self.source = {}
        self.purged = set()
        self.keys = count(1)
        self.users = list(USERS)
        self.items = list(ITEMS)
        self.merged_into = {}
        self.oldest = 120  # No row is more than about this many days old.
        shop.sql("CREATE EXTENSION citext; CREATE TABLE plain (who int, what int, at timestamptz, paid float8, no int)")
        shop.sql(f"""CREATE VIEW orders AS SELECT {self.id("who")} AS customer_id, {self.id("what")} AS product_id,
                     at AS created_at, paid, no AS order_id FROM plain""")
        shop.configure(
            source=SHOP | {"revenue": "paid", "basket": "order_id"},
            model=PLAIN,
            gate=ANY_ROWS,
            impact={"corrections": "20d"},
            placements={"home": {}, "mail": {}},
            experiments={
                "a": experiment(ARMS, starts=-35, ends=-14),
                "b": experiment(ARMS, starts=-18, placements=["mail"]),
            },
        )
        self.purchases(2500, days=120)
        self.write()
        shop.run()
        trials = {
            "a": Trial(placement="home", start=self.today - 35 * DAY, stop=self.today - 13 * DAY, arms=self.arms("a")),
            "b": Trial(placement="mail", start=self.today - 18 * DAY, stop=self.today + 999 * DAY, arms=self.arms("b")),
        }
        self.books = Books(window=7 * DAY, corrections=20 * DAY, trials=trials)
        self.showings(900, days=40)

    def id(self, sql):
        """SQL that turns an integer expression into an id."""
        text = self.spelled.replace("@", sql)
        if self.id_type == "citext":
            text = f"CASE WHEN {sql} % 2 = 0 THEN upper({text}) ELSE {text} END"
        return f"CAST({text} AS {self.id_type})"

    def arms(self, name):
        query = f"SELECT n, (ease.arm('{name}', {self.id('n')}) = 'live')::int FROM generate_series(1, 140) n"
        return dict(self.shop.sql(query))

    def time(self, days):
        """A random time within that many days before today."""
        return self.today - timedelta(seconds=self.chance.randint(1, days * 86_400))

    def write(self):
        self.shop.sql("TRUNCATE plain")
        rows = []
        for key, row in self.source.items():
            # A refund of less than the whole purchase names its order.
            is_partial_refund = row.refunds and row.revenue > -10
            order = row.refunds if is_partial_refund else key
            rows.append((row.user, row.item, row.at, row.revenue, order))
        self.shop.insert("plain", rows)

    def some_purchases(self, number):
        """The keys of purchases that have no refund, and are too recent for their loss to look like a purge."""
        refunded = {row.refunds for row in self.source.values()} | {row.refunds for row in self.books.counted.values()}
        start = self.today - min(self.oldest - 2, 40) * DAY
        keys = [key for key, row in self.source.items() if row.revenue > 0 and row.at > start and key not in refunded]
        return self.chance.sample([key for key in keys if key in self.books.counted], number)

    def showings(self, number=60, days=6):
        new = []
        for _ in range(number):
            user = self.chance.choice([*self.users, None])
            placement = self.chance.choice(["home", "mail"])
            items = self.chance.sample(self.items, 8)
            new.append(Showing(placement=placement, user=user, items=items, at=self.time(days)))
        self.books.showings += new
        with self.shop.connect() as connection:
            id_of_n = self.id("n").replace("%", "%%")  # A single percent sign would start a parameter.
            user = f"(SELECT {id_of_n} FROM CAST(%s AS int) AS n)"
            items = f"ARRAY(SELECT {id_of_n} FROM unnest(%s::int[]) AS n)"
            connection.cursor().executemany(f"SELECT ease.log_shown(%s, {user}, {items}, %s)", new)

    def purchases(self, number=120, days=8):
        for _ in range(number):
            key = next(self.keys)  # No two have the same price, so that a refund can only be of one.
            self.source[key] = Row(
                user=self.chance.choice(self.users),
                item=self.chance.choice(self.items),
                at=self.time(days),
                revenue=20 + key / 100,
            )

    def refunds(self):
        for key in self.some_purchases(40):
            bought = self.source[key]
            at = max(bought.at + (self.today - bought.at) * self.chance.random(), self.today - 9 * DAY)
            item = self.chance.choice([bought.item, REFUND, None])
            amount = self.chance.choice([self.books.counted[key].revenue, 5])
            if bought.user and bought.revenue == self.books.counted[key].revenue:
                refund = Row(user=bought.user, item=item, at=at.replace(microsecond=0), revenue=-amount, refunds=key)
                self.source[next(self.keys)] = refund

    def cancellations(self):
        for key in self.some_purchases(30):
            del self.source[key]

    def new_prices(self):
        for key in self.some_purchases(30):
            self.source[key] = replace(self.source[key], revenue=20 + next(self.keys) / 100)

    def purge(self):
        self.oldest = max(self.oldest // 3, 14)
        self.purged |= {key for key, row in self.source.items() if row.at < self.today - (self.oldest + 0.4) * DAY}
        self.source = {key: row for key, row in self.source.items() if key not in self.purged}

    def replace_id(self, column, old, new):
        for key, row in self.source.items():
            if getattr(row, column) == old:
                self.source[key] = replace(row, **{column: new})

    def merges(self):
        for _ in range(5):
            old = self.chance.choice([user for user in self.users if user not in self.merged_into.values()])
            self.users.remove(old)
            self.merged_into[old] = self.chance.choice(self.users)
            self.replace_id("user", old, self.merged_into[old])

    def deletions(self):
        self.replace_id("item", self.items.pop(), None)
        user = self.chance.choice([user for user in self.users if user not in self.merged_into.values()])
        self.users.remove(user)
        self.replace_id("user", user, None)

    def erasure(self):
        user = self.users.pop(self.chance.randrange(len(self.users)))
        users = {user} | {old for old, new in self.merged_into.items() if new == user}
        ids = [self.shop.value(f"SELECT CAST({self.id(str(one))} AS text)") for one in users]
        self.shop.ease("forget", *ids)
        self.source = {key: row for key, row in self.source.items() if row.user not in users}
        self.books.erase(users)

    def another_window(self):
        self.books.window -= 2 * DAY
        self.shop.configure(impact={"window": f"{self.books.window.days}d"})

    def days_pass(self):
        let_days_pass(self.shop, 5)
        self.books.move(5 * DAY)
        self.source = {key: replace(row, at=row.at - 5 * DAY) for key, row in self.source.items()}
        self.oldest += 5
        self.purchases(110, days=5)

    def rejected_night(self):
        before = results(self.shop)
        self.shop.run()
        self.shop.configure(gate={"warn_only": None})
        self.shop.sql("DELETE FROM plain WHERE no % 2 = 0")
        assert self.shop.run()["status"] == "rejected"
        assert "was rejected" in self.shop.ease("impact").stdout
        assert results(self.shop) == before
        self.shop.configure(gate=ANY_ROWS)
        self.write()
        self.shop.run()

    def other_edits(self):
        before = results(self.shop)
        written = self.shop.sections["experiments"]["a"]
        self.shop.configure(experiments={"a": {key: value for key, value in written.items() if key != "ends"}})
        assert "its end must stay" in self.shop.ease("rules", status=2).stderr
        self.shop.configure(experiments={"a": written}, schedule={"timezone": "America/Denver"})
        self.shop.ease("impact")
        assert results(self.shop) == before
        self.shop.configure(schedule={"timezone": None})

    def check(self, step):
        self.write()
        # After an edit of the window, `ease impact` makes nothing final, so that step needs a night.
        if self.chance.random() < 0.3 or step.endswith("another_window"):
            assert self.shop.run()["status"] != "rejected"
        else:
            assert "stay as they were" not in self.shop.ease("impact").stdout
        self.books.take_in(self.source, self.purged, self.today)
        days = {(day, placement): tuple(rest) for day, placement, *rest in self.shop.sql(DAYS)}
        assert days == self.books.days(), step
        for name, trial in self.books.trials.items():
            for metric in ("revenue", "rows"):
                [found] = self.shop.sql(FIGURES, name, metric)
                assert found == pytest.approx(self.books.figures(trial, metric), rel=1e-6), (step, name, metric)


@pytest.mark.parametrize(("seed", "id_type", "spelled"), matrix(CASES, cut=CASES[:1]))
def test_a_random_walk(project, seed, id_type, spelled):
    wait_out_midnight()
    walk = Walk(project, seed, id_type, spelled)
    walk.check("start")
    often = [walk.showings, walk.purchases, walk.refunds, walk.cancellations, walk.merges, walk.days_pass]
    seldom = [walk.purge, walk.erasure, walk.deletions, walk.new_prices, walk.another_window]
    moves = 3 * often + 2 * seldom + [walk.rejected_night, walk.other_edits]
    walk.chance.shuffle(moves)
    # At the end, the first experiment is final, and meets each kind of correction once more.
    for number, move in enumerate([*moves, walk.refunds, walk.merges, walk.purge, walk.erasure]):
        move()
        walk.check(f"{number}: {move.__name__}")
    days = walk.books.days()
    assert walk.books.trials["a"].final_members
    assert 20 < len(walk.books.final_days) < len(days)
    assert sum(taken for _, _, taken, _ in days.values()) > 100
