"""Row-level security on the far side of a foreign table."""

import re

import pytest
from psycopg.conninfo import conninfo_to_dict


@pytest.fixture
def linked(shop, role):
    """Its bans are a foreign table, which leads back into the same database under another role."""
    place = conninfo_to_dict(shop.url)
    shop.sql(f"""
        CREATE EXTENSION postgres_fdw;
        CREATE SERVER erp FOREIGN DATA WRAPPER postgres_fdw
        OPTIONS (host '{place["host"]}', dbname '{place["dbname"]}');
        CREATE USER MAPPING FOR CURRENT_USER SERVER erp OPTIONS (user '{role}');
        CREATE TABLE bans AS SELECT DISTINCT customer_id, 7 AS product_id FROM orders;
        GRANT SELECT ON bans, orders TO "{role}"
    """)
    shop.sql("""
        CREATE SCHEMA far;
        IMPORT FOREIGN SCHEMA public FROM SERVER erp INTO far;
        CREATE FUNCTION all_bans() RETURNS SETOF far.bans LANGUAGE plpgsql AS 'BEGIN RETURN QUERY TABLE far.bans; END'
    """)
    shop.configure(source={"table": "far.orders"}, publish={"exclude": "SELECT * FROM all_bans()"})
    return shop


@pytest.mark.parametrize(("table", "section"), [("bans", "publish"), ("orders", "source")])
def test_rows_never_vanish_silently_and_the_advice_works(linked, role, table, section):
    assert linked.run()["status"] == "published"
    linked.sql(f"ALTER TABLE {table} ENABLE ROW LEVEL SECURITY; CREATE POLICY most ON {table} USING (customer_id > 3)")
    refusal = linked.ease("run", status=2).stderr
    assert f"far.{table}" in refusal
    assert f"{section}.allow_row_security" in refusal

    linked.sql(re.search("ALTER SERVER.*;", refusal)[0])
    assert "Row-level security would hide rows" in linked.ease("run", status=2).stderr
    linked.sql(f'ALTER ROLE "{role}" BYPASSRLS')
    assert linked.run()["status"] == "unchanged"
    assert not linked.sql("SELECT FROM ease.recommendations WHERE item_id = 7")
