"""Policies, publications, encodings and stray rows, as real databases have them."""

from hashlib import sha256

import pytest

from ease_pipeline.data.ids import LONGEST_ID
from tests.support.project import matrix, new_project


@pytest.mark.parametrize(("table", "section"), [("orders", "source"), ("stock", "publish"), ("bans", "publish")])
def test_row_level_security_is_an_error_unless_it_is_meant(shop, role, monkeypatch, table, section):
    shop.sql(f"""
        CREATE TABLE stock AS SELECT DISTINCT product_id FROM orders;
        CREATE TABLE bans AS SELECT 1 AS customer_id, product_id FROM stock;
        CREATE VIEW current_bans AS TABLE bans;
        ALTER VIEW current_bans OWNER TO "{role}";
        GRANT SELECT ON orders, stock, bans TO "{role}";
        ALTER TABLE {table} ENABLE ROW LEVEL SECURITY;
        CREATE POLICY most ON {table} USING (product_id > 1)
    """)
    shop.configure(publish={"eligible_items": "TABLE stock", "exclude": "TABLE current_bans"})
    monkeypatch.setenv("EASE_SOURCE_URL", shop.url.replace("postgres@", f"{role}@"))
    complaint = shop.ease("run", status=2).stderr
    assert f'table "{table}"' in complaint
    assert f"{section}.allow_row_security" in complaint
    shop.configure(**{section: {"allow_row_security": True}})
    assert shop.run()["status"] == "published"


def test_a_publication_for_all_tables(shop):
    shop.sql("CREATE PUBLICATION everything FOR ALL TABLES")
    shop.configure(store={"keep": 2}, publish={"allow_replication": True})
    for _ in range(3):
        shop.run(force=True)
    shop.ease("forget", 1)
    assert shop.rollback()["version"] == 2
    assert shop.live == 2
    assert shop.column("SELECT DISTINCT version FROM ease.personal_lists ORDER BY 1") == [2, 3]
    assert not shop.sql(
        """SELECT relname FROM pg_class WHERE relnamespace = 'ease'::regnamespace AND relkind = 'r'
           AND relreplident <> 'f' AND oid NOT IN (SELECT indrelid FROM pg_index WHERE indisprimary)"""
    )


@pytest.mark.parametrize("encoding", matrix(["LATIN1", "WIN1251", "SQL_ASCII"], cut=["LATIN1"]))
def test_a_database_that_is_not_in_utf8(server, prefect, tmp_path, orders, encoding):
    with new_project(server, tmp_path, f"TEMPLATE template0 LOCALE 'C' ENCODING '{encoding}'") as shop:
        shop.url += "&client_encoding=UTF8"
        shop.open_shop(orders)
        shop.configure(store={"path": "店"})
        shop.run()
        shop.configure(model={"regularization": None})
        shop.add_orders()
        assert shop.run()["status"] == "published"
        shop.configure(publish={"k": 99})
        assert shop.flow("refresh")["status"] == "published"
        shop.configure(source={"item": "商品"})
        shop.ease("run", status=2)
        detail = shop.value("SELECT detail FROM ease.run_history WHERE status = 'failed'")
        assert ("商品" if encoding == "SQL_ASCII" else "U+5546U+54C1") in detail


def test_rows_with_ids_too_long_for_an_index_are_left_out_and_counted(shop, caplog):
    shop.sql("ALTER TABLE orders ALTER customer_id TYPE text, ALTER product_id TYPE text")
    noise = "".join(sha256(bytes([number])).hexdigest() for number in range(50))
    longest = noise[:LONGEST_ID]
    too_long = noise[:3000]
    pairs = [(too_long, "1"), ("1", too_long), (longest, "1")]
    shop.insert("orders", [(user, item, "2020-01-01") for user, item in pairs])
    shop.configure(publish={"exclude": f"SELECT '{too_long}', product_id FROM orders"})
    result = shop.run()
    assert result["status"] == "published"
    assert result["rows_skipped"] == 2
    assert result["users"] == 601
    assert "2 rows that have an id of over 2,600 bytes" in caplog.text
    assert shop.column("SELECT DISTINCT source FROM ease.recommend(%s)", longest) == ["personal"]


def test_arguments_of_another_collation_still_use_the_index(shop):
    shop.sql("ALTER TABLE orders ALTER customer_id TYPE text")
    shop.run()
    with shop.connect(autocommit=False) as connection:
        connection.execute("""SELECT FROM ease.recommend('1' COLLATE "POSIX")""")
        counts = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'personal_lists'"
        assert connection.execute(counts).fetchall() == [(1,)]
