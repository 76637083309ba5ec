"""A shop whose past is live, and whose next days arrive one at a time."""

import copy

from tests.support.project import Project
from tests.support.real_data import EVENT_COLUMNS, EVENTS

RULES = {"eligible_items": "SELECT item_id FROM stock", "exclude": "SELECT user_id, item_id FROM bans"}
VALUES = {"value": "amount", "event": "event", "weights": {"view": 1, "buy": 3}, "goal": "*", "transform": "log"}


def share_of(expression, share):
    """A condition that holds for a fixed share of the expression's values."""
    return f"(hashtext(CAST({expression} AS text)) & 1023) < {round(share * 1024)}"


class Replay(Project):
    """A project that has published its past.

    Args:
        project: The project whose folder and empty database it takes over.
        past: The rows that are there from the start, in the shape of `real_data.timed`.
        nights: The rows of each further day.
        sections: Settings to add.
    """

    def __init__(self, project, past, nights, **sections):
        super().__init__(project.folder, project.url)
        self.nights = nights
        self.passed = 0
        self.create("events", EVENT_COLUMNS, past)
        items = set()
        for rows in (past, *nights):
            items.update((str(item),) for item in rows.item_id)
        self.create("stock", "item_id text", items)
        self.create("bans", "user_id text, item_id text", past[["user_id", "item_id"]][::100])
        self.configure(source=EVENTS, publish=RULES)
        self.configure(**sections)
        self.must_publish()

    def next_day(self, count=1):
        for rows in self.nights[self.passed : self.passed + count]:
            self.insert("events", rows)
        self.passed += count
        return self

    def must_publish(self, flow="retrain"):
        result = self.flow(flow)
        assert result["status"] == "published", result["detail"]
        return result

    def must_reject(self, flow="retrain"):
        before = self.served
        result = self.flow(flow)
        assert result["status"] == "rejected", [(check["name"], check["value"]) for check in result["checks"]]
        assert self.served == before
        return result

    @property
    def served(self):
        """A digest of the lists of some users, and their version."""
        return self.sql(
            """SELECT max(version), sum(hashtext(concat(user_id, rank, item_id, score)))
               FROM (SELECT user_id FROM ease.recommendations WHERE rank = 1 ORDER BY 1 LIMIT 50) AS users,
                    ease.recommend(user_id, 100)"""
        )

    def remember(self):
        """Notes the tables, the settings and the live version, so that `mend` can go back to them."""
        for table in ("events", "stock", "bans"):
            self.sql(f"CREATE TABLE good_{table} AS TABLE {table}")
        self._good = self.passed, copy.deepcopy(self.sections), self.registry.live_number

    def mend(self):
        """Goes back to what `remember` noted, and lifts any hold."""
        for table in ("events", "stock", "bans"):
            self.sql(f"TRUNCATE {table}; INSERT INTO {table} TABLE good_{table}")
        self.passed, self.sections, live = copy.deepcopy(self._good)
        self.configure()
        if self.registry.live_number != live:
            self.rollback(live)
        self.sql("UPDATE ease.live_version SET is_held = false; UPDATE ease.installation SET undone = '{}'")
        self.ease("rules", "--force")
