import numpy as np
import pyarrow.parquet as pq
import pytest

from ease_pipeline.data.ids import Ids
from tests.support.reference import assert_published, table_of

GONE = "ann@example.org"


@pytest.fixture
def shop_with_ann(shop):
    shop.sql(
        f"ALTER TABLE orders ALTER customer_id TYPE text; UPDATE orders SET customer_id = '{GONE}' "
        "WHERE customer_id = '5'"
    )
    shop.configure(publish={"exclude": f"SELECT '{GONE}', 1"})
    shop.run()
    shop.run(force=True)
    return shop


def traces(shop):
    key = Ids.of("text", [GONE]).keys[0]
    files = [path for path in shop.folder.glob(".ease/**/*.parquet") if GONE in str(pq.read_table(path).to_pydict())]
    files += [path for path in shop.folder.glob(".ease/**/*row_keys*") if key in np.load(path)]
    tables = shop.column(
        "SELECT oid::regclass::text FROM pg_class WHERE relnamespace = 'ease'::regnamespace AND relkind = 'r'"
    )
    # The settings hold the id only because this test's own query spells it out.
    holds = f"(to_jsonb(t) - 'settings')::text ~ '{GONE}|{np.uint32(key % 2**32)}'"
    return files + [table for table in tables if shop.value(f"SELECT bool_or({holds}) FROM {table} AS t")]


def test_nothing_brings_an_erased_user_back(shop_with_ann):
    shop = shop_with_ann
    assert len(traces(shop)) >= 6
    assert "Older weights carry their influence" in shop.ease("forget", GONE).stdout
    assert not traces(shop)
    shop.rollback()
    shop.configure(publish={"k": 99})
    assert shop.flow("refresh")["status"] == "published"
    assert not traces(shop)
    shop.configure(publish={"k": 100})
    result = shop.run()
    assert (result["status"], result["users"], result["training"]["method"]) == ("published", 599, "refit")
    assert not traces(shop)
    rows = shop.sql("SELECT DISTINCT customer_id, product_id, 1 FROM orders WHERE customer_id <> %s", GONE)
    assert_published(shop.lists(), table_of(rows), 50)
    assert shop.column("SELECT DISTINCT source FROM ease.recommend(%s)", GONE) == ["popular"]


def test_purge_leaves_no_weights_from_before(shop_with_ann):
    shop = shop_with_ann
    assert shop.json("forget", GONE, "--purge")["purged_versions"] == [1, 2]
    assert (shop.live, [path.name[:7] for path in shop.folder.glob(".ease/artifacts/*/v*")]) == (3, ["v000003"])


def test_erasing_many_users_is_not_drift(shop):
    shop.run()
    assert shop.json("forget", *range(1, 220))["had_lists"] == 219
    assert shop.run()["status"] == "published"
    assert "of type bigint" in shop.ease("forget", "ann", status=2).stderr
