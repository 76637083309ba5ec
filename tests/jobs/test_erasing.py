import shutil

import numpy as np
import pytest

from ease_pipeline.data.ids import Ids
from ease_pipeline.registry.artifacts import Artifact
from tests.support.project import LAYOUTS, SHOP_COLUMNS, matrix, outcomes
from tests.support.reference import assert_published, table_of
from tests.support.traces import traces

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


def traces_of_ann(shop):
    """Her id, or its hash."""
    key = Ids.of("text", [GONE]).keys[0]
    arrays = [path for path in shop.folder.glob(".ease/**/*row_keys*") if key in np.load(path)]
    return arrays + traces(shop, GONE) + traces(shop, str(key % 2**32))


def test_nothing_brings_an_erased_user_back(shop_with_ann):
    shop = shop_with_ann
    assert len(traces_of_ann(shop)) >= 6
    assert "Older weights carry their influence" in shop.ease("forget", GONE).stdout
    assert not traces_of_ann(shop)
    shop.rollback()
    shop.configure(publish={"k": 99})
    assert shop.flow("refresh")["status"] == "published"
    assert not traces_of_ann(shop)
    shop.configure(publish={"k": 100})
    result = shop.run()
    assert result["status"] == "published"
    assert result["users"] == 599
    assert result["training"]["method"] == "refit"
    assert not traces_of_ann(shop)
    rows = shop.sql("SELECT DISTINCT customer_id, product_id, 1 FROM orders WHERE customer_id <> %s", GONE)
    assert_published(shop.lists(), table_of(rows), 50)
    assert shop.column("SELECT DISTINCT source FROM ease.recommend(%s)", GONE) == ["popular"]


def test_purge_leaves_no_weights_from_before(shop_with_ann):
    shop = shop_with_ann
    assert shop.json("forget", GONE, "--purge")["purged_versions"] == [1, 2]
    assert shop.live == 3
    assert [path.name[:7] for path in shop.folder.glob(".ease/artifacts/*/v*")] == ["v000003"]


def test_erasing_many_users_is_not_drift(shop):
    shop.run()
    assert shop.json("forget", *range(1, 220))["had_lists"] == 219
    assert shop.run()["status"] == "published"
    assert "of type bigint" in shop.ease("forget", "ann", status=2).stderr


def test_errors_settings_and_guests_keep_no_erased_id(shop_with_ann, webhook):
    shop = shop_with_ann
    shop.sql(f"ALTER TABLE orders ADD email text; INSERT INTO orders VALUES (NULL, 1, now(), '{GONE}')")

    def fail():
        shop.configure(source={"where": "CASE WHEN customer_id LIKE 'ann%' THEN customer_id::integer END IS NULL"})
        complaint = shop.ease("run", status=2).stderr
        shop.configure(source={"where": f"coalesce(email, '') <> 'x {GONE}'", "anonymous_user": "email"})
        return complaint + str(webhook.received.pop())

    assert GONE in fail()
    shop.run()
    assert "ease.run_records" in traces(shop, GONE)
    shop.ease("forget", GONE, "--purge")
    assert GONE not in fail()
    shop.sql("INSERT INTO orders VALUES ('1', 2, now())")
    assert shop.run()["status"] == "published"
    assert not traces(shop, GONE)
    assert shop.value("SELECT settings -> 'source' ->> 'table' FROM ease.model_versions WHERE is_live") == "orders"


def test_a_new_schema_of_the_same_source_takes_over_the_erasures(shop_with_ann):
    shop = shop_with_ann
    shop.ease("forget", GONE, "--purge")
    shop.configure(publish={"schema": "second"})
    assert shop.run()["users"] == 599
    assert shop.run(force=True)["users"] == 599
    assert traces(shop, GONE) == []
    shop.sql("CREATE TABLE others AS TABLE orders")
    shop.configure(publish={"schema": "third"}, source={"table": "others"})
    assert shop.run()["users"] == 600


def test_also_under_any_other_name_of_the_users_and_only_then(shop):
    joined = "SELECT o.customer_id, product_id, created_at FROM {} AS o JOIN goods ON id = product_id"
    shop.sql("""
        CREATE VIEW renamed AS SELECT customer_id::bigint AS buyer, product_id, created_at FROM orders;
        CREATE MATERIALIZED VIEW copied AS TABLE renamed;
        CREATE TABLE goods AS SELECT generate_series(1, 112) AS id;
        CREATE TABLE other_shop AS TABLE orders
    """)
    shop.configure(source={"table": None, "query": joined.format("orders")})
    shop.run()
    shop.ease("forget", 5)
    sources = [
        ({"table": "public.orders"}, 599),
        ({"table": "copied", "user": "buyer"}, 599),
        ({"query": "WITH o AS MATERIALIZED (TABLE renamed) TABLE o UNION ALL TABLE o", "user": "buyer"}, 599),
        ({"query": joined.format("other_shop")}, 600),
    ]
    for number, (source, users) in enumerate(sources):
        shop.configure(publish={"schema": f"s{number}"}, source={"table": None, "query": None, "user": "customer_id"})
        shop.configure(source=source)
        assert shop.run()["users"] == users, source
        shop.sql(f"DROP SCHEMA s{number} CASCADE")


def test_an_erased_user_keeps_their_bans(shop):
    shop.run()
    [popular] = shop.column("SELECT item_id FROM ease.recommend(NULL, 1)")
    shop.configure(publish={"exclude": f"SELECT 5, {popular}"})
    shop.ease("rules")
    shop.ease("forget", 5)
    for _ in range(2):
        assert popular not in shop.column("SELECT item_id FROM ease.recommend(5, 20)")
        shop.run()


def test_a_password_in_the_users_own_sql_is_never_recorded(shop):
    link = shop.url.replace("postgres@", "postgres:hunter2@")
    shop.sql("CREATE EXTENSION dblink")
    rows = f"SELECT * FROM dblink('{link}', 'TABLE orders') AS remote ({SHOP_COLUMNS})"
    shop.configure(source={"table": None, "query": rows})
    shop.run()
    shop.add_orders()
    assert set(outcomes(shop.run()).values()) <= {"passed", "skipped", "warned"}
    assert shop.value("SELECT count(*) FROM ease.live_metrics") == 1
    shop.configure(source={"query": rows.replace("dblink(", "dblink('x' ").replace("hunter2", "hunter2@")})
    assert "hunter2" not in shop.ease("run", status=2).stderr
    assert not traces(shop, "hunter2")


@pytest.mark.parametrize("query", ["SELECT *, 1 AS n FROM orders", "SELECT * FROM orders AS crypto_trades"])
def test_no_word_of_a_query_keeps_a_new_schema_from_its_erasures(shop, query):
    shop.configure(source={"table": None, "query": query})
    shop.run()
    shop.configure(publish={"schema": "second"})
    shop.run()
    assert "The schema ease publishes the same users" in shop.ease("forget", 1).stdout
    shop.configure(publish={"schema": "third"})
    assert shop.run()["users"] == 599
    assert shop.column("SELECT settings #>> '{source,query}' FROM ease.model_versions") == ["(hidden)"]


@pytest.mark.parametrize(("layout", "rows"), [("dual", "by_item"), ("user-knn", "known")])
def test_a_model_that_holds_rows_loses_the_erased_ones(shop, layout, rows):
    shop.configure(**LAYOUTS[layout])
    shop.run()
    shop.ease("forget", 5)
    scorer = Artifact(shop.registry.live.artifact).read_scorer()
    held = getattr(scorer.model, rows).toarray()
    assert 5 not in scorer.data.users.values.to_pylist()
    assert np.array_equal(held.T if layout == "dual" else held, scorer.data.matrix.toarray())
    shop.configure(publish={"k": 99}, gate={"min_users": 1000})
    assert shop.flow("refresh")["status"] == "published"


@pytest.mark.parametrize("part", matrix(["artifacts", "cache"], cut=["artifacts"]))
def test_files_on_another_machine_fail_an_erasure(shop_with_ann, part):
    shop = shop_with_ann
    folder = shop.folder / ".ease" / part
    elsewhere = folder.rename(shop.folder / "elsewhere")
    failure = shop.ease("forget", GONE, "--purge", status=1).stderr
    assert str(folder) in failure
    assert "on the machine that has them" in failure
    assert shop.column("SELECT DISTINCT source FROM ease.recommend(%s)", GONE) == ["popular"]
    elsewhere.rename(folder)
    shop.ease("forget", GONE)
    assert not traces_of_ann(shop)

    shutil.rmtree(folder)
    shop.ease("forget", 6, status=1)
    shop.ease("adopt")
    shop.ease("forget", 6)
    assert shop.json("forget", 7, "--purge")["purged_versions"] == [1, 2]
