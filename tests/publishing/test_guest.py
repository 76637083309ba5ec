"""Living in someone else's database."""

import psycopg
import pytest

from ease_pipeline.core.errors import SchemaError
from ease_pipeline.postgres.objects import FUNCTIONS
from tests.support.migrations import add_migration


def test_grants_and_views_survive_publishes_rollbacks_and_migrations(shop, role, monkeypatch):
    shop.configure(publish={"reader_role": role}, store={"keep": 2})
    shop.run()
    shop.sql(f'CREATE VIEW top AS SELECT * FROM ease.recommendations WHERE rank = 1; GRANT SELECT ON top TO "{role}"')
    shop.configure(publish={"reader_role": None})
    shop.run(force=True)
    add_migration(shop, monkeypatch)
    shop.run(force=True)
    shop.rollback()
    assert shop.value("SELECT version_num FROM ease.ease_schema_version") == "9998"
    for source in (
        "top",
        "ease.similar_items",
        "ease.popular_items",
        "ease.recommend(1)",
        "ease.recommend_for_items('{1}')",
    ):
        assert shop.sql(f"SELECT DISTINCT version FROM {source}", user=role) == [(2,)]
    for forbidden in (
        "TABLE ease.personal_lists",
        "TABLE ease.erased_users",
        "TABLE orders",
        "DELETE FROM ease.checks",
        "SELECT ease.readable_version(2)",
    ):
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            shop.sql(forbidden, user=role)


def test_an_ordinary_role_is_enough_and_the_source_needs_only_select(shop, role, monkeypatch):
    shop.sql(
        f'CREATE SCHEMA ease AUTHORIZATION "{role}"; CREATE ROLE "{role} reader" LOGIN; '
        f'GRANT SELECT ON orders TO "{role} reader"'
    )
    shop.configure(publish={"eligible_items": "SELECT product_id FROM orders"})
    monkeypatch.setenv("EASE_DATABASE_URL", shop.url.replace("postgres@", f"{role}@"))
    assert "permission denied for table orders" in shop.ease("run", status=2).stderr
    monkeypatch.setenv("EASE_SOURCE_URL", shop.url.replace("postgres@", f"{role} reader@"))
    assert shop.run()["status"] == "published"


def test_everything_has_a_comment_and_functions_fix_their_path(shop):
    shop.run()
    relations = "FROM pg_class AS c WHERE relnamespace = 'ease'::regnamespace AND relkind IN ('r', 'v', 'c')"
    assert not shop.sql(f"SELECT relname {relations} AND relkind <> 'c' AND obj_description(oid) IS NULL")
    assert not shop.sql(
        "SELECT attname FROM pg_attribute WHERE attnum > 0 AND NOT attisdropped "
        f"AND col_description(attrelid, attnum) IS NULL AND attrelid IN (SELECT oid {relations})"
    )
    functions = shop.sql(
        "SELECT obj_description(oid), proconfig, NOT prosecdef FROM pg_proc WHERE pronamespace = 'ease'::regnamespace"
    )
    assert len(functions) == len(FUNCTIONS)
    for comment, settings, is_internal in functions:
        assert comment
        # Only the owner may call an internal function, so it can go by its caller's search path.
        if not is_internal:
            assert "search_path=pg_catalog, pg_temp" in settings
    with shop.connect() as connection:
        connection.execute("CREATE TEMP TABLE live_version AS SELECT 99 AS version")
        assert connection.execute("SELECT DISTINCT version FROM ease.recommend(1)").fetchall() == [(1,)]


def test_two_schemas_share_a_database_and_a_store(shop):
    odd = 'Team "B": 100% ../x'
    shop.configure(store={"keep": 1})
    shop.run()
    before = shop.lists()
    shop.configure(publish={"schema": odd}, model={"kind": "item-knn"})
    shop.run()
    shop.run(force=True)
    quoted = '"' + odd.replace('"', '""') + '"'
    assert shop.column(f"SELECT DISTINCT version FROM {quoted}.recommend(1)") == [2]
    assert shop.lists().equals(before)
    assert not shop.lists(quoted).equals(before)
    shop.configure(publish={"schema": "ease"}, model={"kind": None})
    shop.add_orders()
    result = shop.run()
    assert result["rows_read"] == 2
    assert result["training"]["method"] == "update"


@pytest.mark.parametrize(
    "theirs",
    [
        "TABLE ease.recommendations AS SELECT 42",
        "VIEW ease.checks AS SELECT 42",
        "FUNCTION ease.recommend() RETURNS int RETURN 42",
    ],
)
def test_someone_elses_objects_are_left_alone(shop, theirs):
    shop.sql(f"CREATE SCHEMA ease; CREATE {theirs}")
    with pytest.raises(SchemaError, match="someone else's object"):
        shop.run()
    assert shop.value(f"SELECT * FROM {theirs.split()[1]}") == 42
    assert shop.value("SELECT to_regclass('ease.personal_lists')") is None


def test_an_id_that_changes_type_drops_nothing(shop):
    shop.run()
    shop.sql("ALTER TABLE orders ALTER product_id TYPE bigint")
    assert shop.run()["status"] == "unchanged"
    shop.sql("ALTER TABLE orders ALTER product_id TYPE text")
    with pytest.raises(SchemaError, match="item ids in the source are now of type text"):
        shop.run()
    assert shop.live == 1


def test_a_schema_newer_than_the_code_is_refused(shop):
    shop.run()
    shop.sql("UPDATE ease.ease_schema_version SET version_num = '9999'")
    for command in ("run", "status", "rollback"):
        assert "Upgrade ease-pipeline" in shop.ease(command, status=1).stderr
    assert shop.live == 1
