"""A version's rows are committed before it is. Until then nobody can read them, and a dead run's do not stay."""

import psycopg
import pytest

from ease_pipeline.core.errors import StorageError
from ease_pipeline.jobs.night import making
from ease_pipeline.publishing import blocks, upload
from tests.support.project import PLAIN
from tests.support.reference import assert_published, shop_table


def versions_with_rows(shop):
    return shop.column("SELECT version FROM ease.personal_lists UNION SELECT version FROM ease.item_terms ORDER BY 1")


@pytest.fixture
def died(shop, monkeypatch):
    """After it had uploaded version 2, for a night that is then undone."""

    def fail(*_):
        raise StorageError("The disk is full.")

    shop.run()
    shop.sql("INSERT INTO orders VALUES (9999, 1, now())")
    with monkeypatch.context() as patch:
        patch.setattr(making, "store", fail)
        with pytest.raises(StorageError):
            shop.run()
    shop.sql("DELETE FROM orders WHERE customer_id = 9999")
    assert versions_with_rows(shop) == [1, 2]
    return shop


def test_no_function_reads_them_and_a_quiet_night_removes_them(died):
    calls = ["recommend(1", "recommend_for_items('{1}'", "recommend_now(1", "rank_items(1, '{1}'", "recommend_again(1"]
    for call in [*calls, "audience(1"]:
        with pytest.raises(psycopg.errors.InvalidParameterValue):
            died.sql(f"SELECT * FROM ease.{call}, version => 2)")
    assert died.run()["status"] == "unchanged"
    assert versions_with_rows(died) == [1]


def test_an_erasure_removes_them(died):
    died.ease("forget", 9999)
    assert versions_with_rows(died) == [1]


def test_the_next_version_has_none_of_them_even_if_its_own_upload_is_cut(died, monkeypatch):
    copies = []

    def cut_once(transaction, *arguments, copy=upload._copy):
        copies.append(transaction.driver.info.backend_pid)
        if len(copies) == 5:
            died.sql("SELECT pg_terminate_backend(%s, 5000)", copies[-1])
        return copy(transaction, *arguments)

    monkeypatch.setattr(blocks, "PLACES_IN_BLOCK", 20_000)
    monkeypatch.setattr(upload, "BYTES_IN_TRANSACTION", 1)
    monkeypatch.setattr(upload, "_copy", cut_once)
    died.add_orders()
    assert died.run()["version"] == 2
    assert len(set(copies)) > 10
    assert not died.sql("SELECT FROM ease.personal_lists WHERE user_id = 9999")
    assert_published(died.lists(), shop_table(died), PLAIN["regularization"])
