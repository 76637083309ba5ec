import os
import pty
import re
import subprocess

import pytest

from tests.support.project import EASE, matrix

SHOP = """
    CREATE TABLE customers (id integer PRIMARY KEY, name text);
    CREATE TABLE "Products" (id integer PRIMARY KEY, title text);
    CREATE TABLE orders (id integer PRIMARY KEY, placed_by integer REFERENCES customers,
        updated_at date, placed_at timestamptz);
    CREATE TABLE order_items (id serial PRIMARY KEY, order_id integer REFERENCES orders,
        "Article" integer REFERENCES "Products", quantity integer);
    CREATE TABLE wishlist (user_id integer, product_id integer);
    INSERT INTO customers SELECT generate_series(1, 20);
    INSERT INTO "Products" SELECT n, 'Thing ' || n FROM generate_series(1, 7) AS n;
    INSERT INTO orders SELECT n, n % 20 + 1, now(), now() FROM generate_series(1, 40) AS n;
    INSERT INTO order_items SELECT n, n % 40 + 1, n % 7 + 1, n % 9 - 1 FROM generate_series(1, 80) AS n;
    INSERT INTO wishlist VALUES (1, 1);
"""


def test_init_finds_orders_joined_to_their_lines(project):
    project.sql(SHOP)
    printed = project.ease("init").stdout
    assert (
        "1. order_items joined to orders: user placed_by, item Article, time placed_at, basket order_id\n"
        "   80 rows, 20 "
        "users, 7 items; about" in printed
    )
    assert "2. wishlist" in printed
    assert project.settings.source.positive == "quantity > 0"
    assert project.run()["users"] == 20
    assert project.json("recommend", 1)[0]["item_name"].startswith("Thing")
    assert len(project.json("init", "--config", "other.toml")["candidates"]) == 2


def test_init_takes_flags_and_never_overwrites_unasked(database):
    assert "There are no tables" in database.ease("init", status=2).stderr
    database.create("t", "a integer, b text", [(1, "x")])
    assert "Pass --user with one of: a, b" in database.ease("init", "--table", "t", status=2).stderr
    database.config.write_text("mine")
    flags = ("init", "--table", "t", "--user", "a", "--item", "b")
    assert "--force" in database.ease(*flags, status=2).stderr
    assert database.config.read_text() == "mine"
    database.ease(*flags, "--force")
    assert database.settings.source.user == "a"
    assert database.settings.source.item == "b"


def test_init_asks_on_a_terminal(database):
    database.sql(SHOP)
    database.config.write_text("")
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"9\n2\ny\n")
    subprocess.run([*EASE, "init"], cwd=database.folder, stdin=terminal, check=True, capture_output=True, timeout=60)
    assert database.settings.source.table == "wishlist"


@pytest.mark.parametrize("is_repeated", matrix([False, True], cut=[False]))
def test_the_demo_keeps_to_its_own_database_and_prints_a_line_that_works(project, is_repeated):
    try:
        printed = project.ease("demo", command=EASE).stdout
        assert "are generated" in printed
        [psql] = [line for line in printed.splitlines() if "psql" in line]
        assert subprocess.check_output(psql, shell=True, text=True).count("personal") >= 7
        assert re.search(r"The home page of a visitor.*Camp stove \(a reminder\)", printed)
        assert re.search(r"A new visitor's home page: (?!.*Guitar strings)", printed)
        assert re.search(r"Their next home page, with no run between: .*Guitar strings", printed)
        assert re.search(r"together: Head torch \(a pick\); Tent pegs.*\n +cheaper: [A-Z].*\n +product: [A-Z]", printed)
        assert re.search(r"cart: Head torch \(a pick\); .*Gas canister.*\n +new: [A-Z]", printed)
        assert re.search(r"lists shown +clicks", printed)
        if is_repeated:  # The second run learns from the clicks, which the first demo logged after its own.
            statuses = [project.json("demo", command=EASE)["status"] for _ in range(2)]
            assert statuses == ["published", "unchanged"]
        assert project.value("SELECT to_regnamespace('shop')") is None
    finally:
        project.ease("database", "stop", "--config", "ease-demo/ease.toml")


def test_init_advises_an_index_on_a_large_tables_time_until_it_has_one(database):
    database.sql(
        """CREATE TABLE orders AS
           SELECT mod(n, 5003) AS customer_id, mod(n, 97) AS product_id, now() - n * interval '1 minute' AS created_at
           FROM generate_series(1, 300000) AS n;
           ANALYZE orders"""
    )
    database.ease("init", "--yes")
    statement = "CREATE INDEX CONCURRENTLY ON public.orders (created_at);"
    assert statement in " ".join(database.config.read_text().replace("#", "").split())
    database.sql(statement)
    database.config.unlink()
    database.ease("init", "--yes")
    assert "CREATE INDEX" not in database.config.read_text()
