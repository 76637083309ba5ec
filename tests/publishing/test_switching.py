"""Readers never notice that the live version changes, and a pinned version is kept."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.project import matrix

READ = """
    SELECT (SELECT array_agg(version) FROM ease.recommendations WHERE user_id IN (1, 600)),
           (SELECT array_agg(version) FROM ease.recommend(-1, 3)),
           (SELECT array_agg(version) FROM ease.recommend_for_items('{1, 2}', 3)),
           (SELECT array_agg(version) FROM ease.similar_items WHERE item_id = 1 AND rank <= 3)
"""
SIZE = "SELECT pg_total_relation_size('ease.personal_lists') + pg_total_relation_size('ease.similar_lists')"
NEVER_WAIT = "-c lock_timeout=1"  # Any wait for a lock is an error.


def read(connection):
    """Reads four kinds of lists in one statement, and returns the one version that they all came from."""
    results = connection.execute(READ).fetchone()
    assert [len(result or ()) for result in results] == [20, 3, 3, 3]
    [version] = {version for result in results for version in result}
    return version


def hammer(shop, done):
    """Reads until `done` is set, and returns the versions that it saw."""
    seen = set()
    with shop.connect(options=NEVER_WAIT) as connection:
        while not done.wait(0.002):
            seen.add(read(connection))
    return seen


@pytest.mark.parametrize("switches", matrix([20, 50], cut=[20]))
def test_readers_never_notice_a_switch_and_the_size_levels_off(shop, switches):
    shop.configure(publish={"k": 10}, store={"keep": 2})
    shop.run()
    done = threading.Event()
    sizes = []
    with ThreadPoolExecutor() as pool, shop.connect(options=NEVER_WAIT) as long_reader:
        readers = [pool.submit(hammer, shop, done) for _ in range(2)]
        long_reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
        try:
            for switch in range(switches):
                if switch <= switches // 4:
                    assert read(long_reader) == 1
                if switch == switches // 4:
                    assert not shop.value("SELECT is_kept FROM ease.model_versions WHERE version = 1")
                    long_reader.execute("COMMIT")
                if switch % 3 == 2:
                    shop.rollback()
                else:
                    shop.configure(publish={"exclude": f"SELECT 5, {switch + 1}"})
                    assert shop.flow("refresh")["status"] == "published"
                sizes.append(shop.value(SIZE))
        finally:
            done.set()
        assert all(len(reader.result()) > switches // 2 for reader in readers)
    assert sizes[-1] <= 1.1 * sizes[switches // 4 + 8]


def test_a_pinned_version_outlives_retention_until_it_is_unpinned_or_purged(shop):
    def kept():
        return shop.column("SELECT version FROM ease.model_versions WHERE is_kept ORDER BY 1")

    shop.configure(store={"keep": 1})
    for version in (1, 2):
        shop.run(force=True)
        assert shop.json("pin", version)["is_pinned"]
    shop.run(force=True)
    assert kept() == [1, 2, 3]
    assert [record["is_pinned"] for record in shop.json("versions")] == [True, True, False]
    assert shop.sql("SELECT FROM ease.recommend_now(1, '{9}', version => 1)")
    shop.json("unpin", 1)
    shop.run()
    assert kept() == [2, 3]
    assert shop.column("SELECT DISTINCT version FROM ease.personal_lists ORDER BY 1") == [2, 3]
    assert "Version 1 has expired" in shop.ease("pin", 1, status=2).stderr
    shop.json("forget", 1, "--purge")
    assert kept() == [4]
    assert shop.registry.pinned == []
