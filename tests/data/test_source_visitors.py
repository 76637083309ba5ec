"""The source's rows may have a visitor, a user or both."""

from collections import Counter

import pytest

from ease_pipeline.core.settings import SourceSettings
from ease_pipeline.data.ids import Ids
from ease_pipeline.data.store.segments import InteractionStore
from ease_pipeline.data.store.sync import synchronize
from ease_pipeline.postgres.address import Address

ROWS = """
INSERT INTO t (u, cookie, cart, i) VALUES
    (1, 'a', 10, 'both'), (1, NULL, 11, 'user'), (NULL, 'a', NULL, 'visitor'), (NULL, 'a', NULL, 'visitor again'),
    (NULL, 'b', NULL, 'other'), (NULL, '', NULL, 'blank'), (NULL, 'a', 12, 'cart'), (2, 'c', 13, 'erased')
"""


@pytest.mark.parametrize("more", [{"time": "at"}, {"anonymous_user": "cart"}])
def test_visitors_are_guests_and_are_erased_without_reading_the_source(database, more):
    database.create("t", "u bigint, cookie text, cart int, i text, at timestamptz DEFAULT now()")
    database.sql(ROWS)
    [(first, second)] = database.sql("SELECT hashtextextended('a', 0), hashtextextended('b', 0)")
    store = InteractionStore(str(database.folder / "cache"))
    source = SourceSettings(table="t", user="u", item="i", visitor="cookie", **more)
    erased_users = frozenset(Ids.of("bigint", [2]).digests())

    def read(*erased):
        address = Address.parse(database.url, "URL")
        found = synchronize(store, address, source, erased_users, erased_visitors=frozenset(erased))
        store.commit(found.manifest)
        events = found.read_events(store)
        items = events.items.take(events.item).texts()
        return found.rows_read, dict(zip(items, events.visitor, strict=True)), Counter(events.user[events.user < 0])

    _, visitors, guests = read()
    of_first = dict.fromkeys(["both", "visitor", "visitor again", "cart"], first)
    assert visitors == of_first | {"user": 0, "other": second}
    assert sorted(guests.values()) == ([1, 1, 2] if "anonymous_user" in more else [1, 3])

    assert read(first)[:2] == (0, {"both": 0, "user": 0, "other": second})
    database.sql("INSERT INTO t (cookie, i) VALUES ('a', 'later')")
    assert read(first)[1] == {"both": 0, "user": 0, "other": second}
    store.erase_visitors(frozenset([first, second]))
    assert len(store.read_events(store.read_manifest())) == 2
