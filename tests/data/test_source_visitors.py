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


@pytest.mark.parametrize("is_by_a_run", [False, True])
@pytest.mark.parametrize("column", ["cookie", "cart"])
def test_an_erased_visitors_ids_as_a_guest_leave_the_store(database, column, is_by_a_run):
    database.create("t", "u bigint, cookie text, cart text, i text")
    database.sql("""INSERT INTO t VALUES (NULL, 'early', 'early cart', 'a'), (NULL, 'gone', 'gone cart', 'b'),
                    (1, 'gone', 'gone again', 'c'), (NULL, 'late', 'late cart', 'd'), (NULL, 'bare', NULL, 'e')""")
    erased = frozenset(database.column("SELECT hashtextextended('gone', 0)"))
    address = Address.parse(database.url, "URL")
    source = SourceSettings(table="t", user="u", item="i", visitor="cookie", anonymous_user=column)
    store = InteractionStore(str(database.folder / "cache"))
    store.commit(synchronize(store, address, source).manifest)
    if is_by_a_run:
        database.sql("INSERT INTO t VALUES (NULL, 'new', 'new cart', 'f'), (NULL, 'gone', 'gone later', 'g')")
        store.commit(synchronize(store, address, source, erased_visitors=erased).manifest)
    else:
        store.erase_visitors(erased)

    manifest = store.read_manifest()
    expected = dict(database.sql(f"SELECT i, {column} FROM t WHERE cookie <> 'gone' AND {column} IS NOT NULL"))
    assert sorted(store.read_ids(manifest)["guest_id"].texts()) == sorted(expected.values())
    assert sum(name.startswith("guest_id") for name in store.folder.names()) == 1
    events = store.read_events(manifest)
    events = events.subset(events.user < 0)
    guests = dict(
        zip(events.items.take(events.item).texts(), events.guests.take(-1 - events.user).texts(), strict=True)
    )
    assert guests.items() >= expected.items()
