"""The client gives what the SQL functions give, over connections that last."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple

import psycopg
import pytest

from ease_pipeline.client import Client, NotInstalledError, WrongIdError
from ease_pipeline.core.errors import DatabaseError, OldSchemaError, TransientError
from ease_pipeline.postgres import connections
from ease_pipeline.postgres.address import Address
from tests.client.pooler import transaction_pooler
from tests.support.migrations import add_migration
from tests.support.project import new_project

COLUMNS = "rank, item_id::text, score, source, because_item_id::text, version"
KINDS = ("personal", "similar", "together", "basket", "again", "viewed", "popular", "search")


def client_of(url, **options):
    return Client(Address.parse(url, "EASE_DATABASE_URL"), "ease", **options)


def first_list(client):
    with client.reading() as lists:
        return lists.recommend(lists.user_id("1"), k=3)


def server_process(client):
    with client.reading() as lists:
        return lists.transaction.driver.info.backend_pid


def as_rows(entries):
    return [astuple(entry) for entry in entries]


@pytest.fixture(scope="module")
def published(server, prefect, orders, tmp_path_factory):
    """A shop with one version, and a placement for each kind of list. No test changes it."""
    with new_project(server, tmp_path_factory.mktemp("shop")) as shop:
        shop.open_shop(orders)
        shop.configure(placements={kind: {"list": kind, "k": 4} for kind in KINDS})
        shop.run()
        yield shop


def test_each_method_gives_what_its_function_gives(published):
    def called(call, columns=COLUMNS):
        rows = published.sql(f"SELECT {columns} FROM ease.{call}")
        assert rows
        return rows

    with client_of(published.url) as client, client.reading() as lists:
        user = lists.user_id("1")
        best, second, *_ = [entry.item_id for entry in lists.recommend(user)]
        among = lists.item_ids([best, second, "50", "51", "52"])
        literal = "'{" + ",".join(among) + "}'"

        night = lists.recommend(user, k=3, exclude=[best], version=1)
        assert as_rows(night) == called(f"recommend(1, 3, '{{{best}}}', 1)")
        now = lists.recommend_now(user, recent=["7"], among=among, k=2, exclude=[best])
        assert as_rows(now) == called(f"recommend_now(1, '{{7}}', {literal}, 2, '{{{best}}}')")
        placed = lists.recommend_at("personal", user, items=["7"], among=among, exclude=[best])
        call = f"recommend_at('personal', 1, '{{7}}', {literal}, NULL, '{{{best}}}')"
        assert as_rows(placed) == called(call, f"{COLUMNS}, arm")

        page = lists.page(["viewed", "personal", "popular"], user, visitor=lists.visitor_id("a"), items=["7"])
        call = "recommend_page('{viewed, personal, popular}', 1, 'a', '{7}')"
        assert page["viewed"] == []
        assert as_rows(page["personal"] + page["popular"]) == called(call, f"{COLUMNS}, arm")

        assert lists.why_not(user, second).rank == 2
        assert lists.why_not(user, best, placement="personal", among=[second]).rule == "among"


def test_a_placement_says_what_its_kind_of_list_needs(published):
    with client_of(published.url) as client, client.reading() as lists:
        placements = lists.placements()

    def having(quality):
        return {placement.name for placement in placements if getattr(placement, quality)}

    assert having("is_about_items") == {"similar", "together", "basket"}
    assert having("takes_whole_basket") == {"basket"}
    assert having("needs_among") == {"search"}
    assert having("is_for_strangers") == set(KINDS) - {"again", "viewed"}


def test_a_wrong_id_is_refused_and_the_transaction_goes_on(published):
    with client_of(published.url) as client, client.reading() as lists:
        for text in ("x", "", "1\0", "\udcff", "9" * 30):
            with pytest.raises(WrongIdError, match="user ids here are of type bigint"):
                lists.user_id(text)
        for text in ("", "a\0", "\udcff", "a" * 1001):
            with pytest.raises(WrongIdError, match="visitor"):
                lists.visitor_id(text)
        assert lists.item_ids(["009", " 2", "9"]) == ["9", "2", "9"]


@pytest.mark.parametrize(
    ("statement", "complaint"),
    [("SELECT ease.log_shown('personal', 1, '{2}')", "read-only"), ("SELECT pg_sleep(60)", "statement timeout")],
)
def test_a_write_and_a_slow_statement_fail_and_spoil_nothing(published, statement, complaint):
    with client_of(published.url, statement_seconds=1) as client:
        before = server_process(client)
        with pytest.raises(DatabaseError, match=complaint), client.reading() as lists:
            lists.transaction.driver.execute(statement)
        assert server_process(client) == before


def test_threads_share_a_few_connections_that_hold_nothing_in_between(published):
    with client_of(published.url, connections=2) as client, ThreadPoolExecutor(6) as threads:
        processes = list(set(threads.map(server_process, [client] * 30)))
        assert len(processes) <= 2
        activity = "SELECT DISTINCT state, backend_xmin FROM pg_stat_activity WHERE pid = ANY (%s)"
        assert published.sql(activity, processes) == [("idle", None)]
        assert not published.sql("SELECT FROM pg_locks WHERE pid = ANY (%s)", processes)


def test_a_caller_waits_only_so_long_for_a_connection(published, monkeypatch):
    monkeypatch.setattr(connections, "WAIT_SECONDS", 0.1)
    with client_of(published.url, connections=1) as client:
        with client.reading(), pytest.raises(TransientError, match="were busy"):
            first_list(client)
        assert len(first_list(client)) == 3


def test_it_works_through_a_transaction_pooler_and_leaves_no_setting_there(published, server):
    with transaction_pooler(server, published) as url, client_of(url, statement_seconds=20) as client:
        # psycopg would prepare a statement once it has run five times.
        answers = [first_list(client) for _ in range(8)]
        expected = published.sql(f"SELECT {COLUMNS} FROM ease.recommend(1, 3)")
        assert [as_rows(answer) for answer in answers] == [expected] * 8
        with psycopg.connect(url) as neighbour:
            assert not neighbour.execute("SELECT FROM pg_prepared_statements").fetchall()
            assert neighbour.execute("SHOW statement_timeout").fetchone() == ("0",)
            assert neighbour.execute("SHOW transaction_read_only").fetchone() == ("off",)


def test_it_outlasts_a_restart_a_new_schema_with_other_ids_and_an_upgrade(start, orders, monkeypatch):
    shop, [server] = start()
    shop.open_shop(orders)
    with client_of(shop.url) as client:
        with pytest.raises(NotInstalledError, match="Publish one with `ease run`"):
            first_list(client)
        shop.run()
        entries = first_list(client)
        assert len(entries) == 3

        server.stop()
        server.start()
        assert first_list(client) == entries
        server.stop()
        with pytest.raises(TransientError, match="Check that the server is up"):
            first_list(client)
        server.start()
        assert first_list(client) == entries

        process = server_process(client)
        shop.sql("DROP SCHEMA ease CASCADE")
        shop.sql("ALTER TABLE orders ALTER customer_id TYPE text, ALTER product_id TYPE text USING 'p' || product_id")
        shop.run()
        entries = first_list(client)
        assert as_rows(entries) == shop.sql(f"SELECT {COLUMNS} FROM ease.recommend('1', 3)")
        with client.reading() as lists:
            assert lists.user_id("007") == "007"

        add_migration(shop, monkeypatch)
        with pytest.raises(OldSchemaError, match="Run `ease upgrade`"):
            first_list(client)
        shop.ease("upgrade")
        assert first_list(client) == entries
        assert server_process(client) == process
