"""Small inputs after well-known exports and shop systems. Each stands for a kind of fault."""

import shlex
from pathlib import Path

import openpyxl
import pytest

from tests.support.project import ADJUSTED, EASE, matrix

CASES = Path(__file__).parent / "cases"


def load(project, name, *flags, **options):
    return project.ease("load", CASES / name, "--table", "t", *flags, **options)


@pytest.mark.parametrize(
    ("name", "says", "flags", "count", "row"),
    [
        ("plays_quote_swallow.tsv", "Line 3 opens a quote", ["--no-quotes"], 6, '"Unfinished'),
        ("hash_rows_dropped.csv", "Line 3 has 6 fields", ["--skip-line", 3, "--skip-line", 4], 3, "#1004"),
        ("units_row.csv", "Line 2, ,,-,$, looks like units", ["--skip-line", 2], 4, 2),
    ],
)
def test_a_stop_names_the_line_and_a_flag_that_works(database, name, says, flags, count, row):
    complaint = load(database, name, status=2).stderr
    assert says in complaint
    assert flags[0] in complaint
    load(database, name, *flags)
    rows = database.sql("TABLE t")
    assert len(rows) == count
    assert row in rows[1]


@pytest.mark.parametrize(
    ("name", "says", "count", "query", "value"),
    [
        ("backslash_quotes.csv", "backslash", 3, "book_title FROM t WHERE year = 2001", 'The "Best" Years'),
        ("backslash_ratings.csv", "backslash", 5, "isbn FROM t WHERE book_rating = 7", '000000002X"'),
        ("spaces_and_totals.csv", "1.10 looks like a code", 5, "note FROM t WHERE title = 'Tray'", 'a, "b"'),
        ("mangled_times.csv", "'81'", 8, "count(timestamp) FROM t", 8),
        (
            "latin1_superscript.csv",
            "cp1252, as in '1,Les Misères",
            3,
            "title FROM t WHERE movie_id = 2",
            "Planet³ (1992)",
        ),
        ("feedback.jsonl", "", 6, "max(userid) FROM t WHERE feedbacktype = 'like' AND itemid = 120", 23),
        ("orders.xlsx", "", 2, "product_id FROM t WHERE customer_id = 2", "B"),
        ("ratings_colons.dat", "", 6, "max(column3) FROM t", 5),
    ],
)
def test_it_loads_as_it_is_spelled(database, name, says, count, query, value):
    assert says in load(database, name).stderr
    assert len(database.sql("TABLE t")) == count
    assert database.value(f"SELECT {query}") == value


def test_an_ascii_locale(database):
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert "Crème pot" in load(database, "accent.csv", "--columns", "é,b,c", command=EASE, **locale).stdout
    assert database.value("SELECT max(é) FROM t") == 2


SCHEMAS = [
    ("typed_header.inter", ("user_id_token", "item_id_token", "timestamp_float", None)),
    ("shop_export.csv", ("email", "lineitem_sku", "created_at", "name")),
    ("odoo_like.sql", ("partner_id", "product_id", "create_date", "order_id")),
    ("rental_copies.sql", ("customer_id", "film_id", "rental_date", None)),
    ("rails_polymorphic.sql", ("user_id", "item_id", "created_at", None)),
    ("events_ms.csv", ("visitorid", "itemid", "timestamp", None)),
    ("yyyymmdd.csv", ("customer_id", "product_id", "order_date", None)),
    ("woo_customer_zero.csv", ("customer_id", "product_id", "date_created", None)),
]


@pytest.mark.parametrize(("name", "source"), matrix(SCHEMAS, cut=SCHEMAS[1::2]))
def test_init_proposes_what_run_accepts(project, name, source, caplog):
    if name.endswith(".sql"):
        project.sql((CASES / name).read_text())
    else:
        load(project, name)
    printed = project.ease("init").stdout
    found = project.settings
    user, item, time, basket = source
    assert found.source.user == user
    assert found.source.item == item
    assert found.source.time == time
    assert found.source.basket == basket
    result = project.run()
    assert result["status"] == "published"
    if name in ("events_ms.csv", "yyyymmdd.csv"):
        assert "; from 2026-09-2" in printed
        assert f"are read as {'milliseconds' if 'ms' in name else 'yyyymmdd'}" in caplog.text
    if name == "rails_polymorphic.sql":
        assert found.source.where == "item_type = 'Post'"
        assert found.catalog.table == "posts"
    if name == "rental_copies.sql":
        assert found.catalog.table == "film"
        assert " (film " in printed
    if name == "woo_customer_zero.csv":
        assert "where = \"customer_id IS DISTINCT FROM '0'\"" in printed
        assert "It seems to stand for many people" in result["detail"]
    else:
        assert "stands for guests" not in caplog.text


def test_where_nothing_fits_the_printed_command_works(database):
    load(database, "ratings_colons.dat")
    complaint = database.ease("init", status=2).stderr
    assert "t: column1, column2, column3, column4" in complaint
    database.ease(*shlex.split(complaint.splitlines()[-1])[1:])
    source = database.settings.source
    assert source.user == "column1"
    assert source.item == "column2"
    assert source.time == "column4"


def test_a_table_in_parts_is_offered_once(database):
    database.sql("CREATE TABLE plays (user_id int, track_id int)")
    for part in "ab":
        database.sql(f"CREATE TABLE plays_{part} () INHERITS (plays); INSERT INTO plays_{part} VALUES (1, 2), (2, 3)")
    [candidate] = database.json("init")["candidates"]
    assert candidate["source"]["table"] == "plays"
    assert candidate["counts"]["rows"] == 4


def test_negative_ids(project):
    load(project, "negative_ids.csv")
    project.ease("init")
    project.run()
    assert project.json("recommend", -81, "-k", 1)[0]["item_id"] == 12
    assert project.json("explain", -81, 12)["score"] > 0
    assert "no option --purg" in project.ease("forget", "--purg", -81, status=2).stderr
    assert project.json("forget", -81)["had_lists"] == 1


UNITS = {
    "seconds": "@",
    "milliseconds": "@ * 1000",
    "microseconds": "@ * 1e6",
    "nanoseconds": "@ * 1e9",
    "yyyymmdd": "to_char(to_timestamp(@) AT TIME ZONE 'UTC', 'YYYYMMDD')::int",
}


@pytest.mark.parametrize("unit", matrix(UNITS, cut=["yyyymmdd"]))
def test_every_unit_of_time_gives_the_same_lists(shop, unit):
    value = UNITS[unit].replace("@", "extract(epoch FROM created_at)")
    shop.sql("UPDATE orders SET created_at = date_trunc('day', created_at, 'UTC')")
    shop.sql(f"ALTER TABLE orders ADD n bigint; UPDATE orders SET n = {value}")
    shop.sql("INSERT INTO orders VALUES (1, 1, NULL, %s)", 20260231 if unit == "yyyymmdd" else None)
    shop.configure(source={"sync": "append"}, model=ADJUSTED)
    shop.run()
    shop.configure(source={"time": "n"}, publish={"schema": "numbers"})
    shop.run()
    assert shop.lists("numbers").equals(shop.lists())
    shop.sql(
        "INSERT INTO orders SELECT 2, 99, max(created_at), max(n) FILTER (WHERE created_at IS NOT NULL) FROM orders"
    )
    assert 0 < shop.run()["rows_read"] < 100


def test_a_merged_cell_holds_for_each_of_its_rows(database):
    load(database, "merged_cells.xlsx")
    assert [None in row for row in database.sql("TABLE t")] == [False] * 6


def test_int96_times_keep_their_years(database):
    load(database, "int96_times.parquet")
    column = database.value(
        "SELECT attname FROM pg_attribute WHERE attrelid = 't'::regclass AND atttypid IN (1114, 1184)"
    )
    assert database.column(f"SELECT extract(year FROM {column})::int FROM t") == [2026, 9999, 1]


def test_a_name_that_merely_holds_date_stays_a_number(database):
    load(database, "candidate_ids.csv")
    assert database.value("SELECT min(candidate) FROM t") == 45101


def test_a_no_break_space_in_the_settings_is_named(database):
    assert (
        "no-break space" in database.ease("status", "--config", CASES / "nbsp_after_key.toml", status=2).stderr.lower()
    )


def workbook(project, *rows, code_format="General"):
    book = openpyxl.Workbook()
    for row in [("customer", "code"), *rows]:
        book.active.append(row)
    for cell in book.active["B"]:
        cell.number_format = code_format
    path = project.folder / "book.xlsx"
    book.save(path)
    return path


@pytest.mark.parametrize(("code_format", "codes"), [("00000", ["00007", "00120"]), ("000-00", ["000-07", "001-20"])])
def test_a_padded_code_loads_as_the_sheet_shows_it(database, code_format, codes):
    database.ease("load", workbook(database, (1, 7), (2, 120), code_format=code_format), "--table", "t")
    assert database.column("SELECT code FROM t") == codes


def test_a_formula_without_a_result_stops_the_load_and_the_advice_works(database):
    path = workbook(database, (1, 7), (2, 8), (3, "=B2+B3"))
    assert "--skip-line 4" in database.ease("load", path, "--table", "t", status=2).stderr
    database.ease("load", path, "--table", "t", "--skip-line", 4)
    assert database.column("SELECT code FROM t") == [7, 8]


def test_codes_that_would_become_one_number_stay_text(database):
    path = database.folder / "codes.csv"
    path.write_text("customer,code\n1,1.10\n2,1.1\n3,2.5\n")
    database.ease("load", path, "--table", "t")
    database.ease("load", path, "--table", "n", "--number", "code")
    assert database.column("SELECT code FROM t") == ["1.10", "1.1", "2.5"]
    assert database.value("SELECT count(DISTINCT code) FROM n") == 2
