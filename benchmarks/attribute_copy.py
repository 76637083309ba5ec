"""What the attributes add to `ease rules`, on a catalogue of a million items or of as many as the argument says.

Each change is applied without attributes, and then with five of them and a placement's three rules.
"""

import sys

from benchmarks.generate import Shape, generate
from benchmarks.harness import FIXED, MIB, Bench, measure_process, scratch

ITEMS = 1_000_000
PRODUCTS = """
    CREATE TABLE products AS
    SELECT CAST(id AS bigint), 'brand ' || id % 900 AS brand, 'category ' || id % 70 AS category,
           round(1 + id % 9973 / 50.0, 2) AS price, current_date - id % 700 AS released,
           ARRAY['tag ' || id % 11, 'tag ' || id % 97] AS tags
    FROM generate_series(0, {items} - 1) AS id
"""
CATALOG = '[catalog]\ntable = "products"\nitem = "id"\n'
RULES = """attributes = ["brand", "category", "price", "released", "tags"]
[placements.upsell]
list = "similar"
where = "item.category = page.category AND item.price > page.price"
boost = "CASE WHEN item.released > current_date - 30 THEN 2 END"
max_per = { brand = 2 }
"""
CHANGES = {
    "the first reading": "SELECT",
    "no change": "SELECT",
    "1,000 prices": "UPDATE products SET price = price + 1 WHERE id < 1000",
    "100 new items": "INSERT INTO products SELECT id + (SELECT max(id) + 1 FROM products), brand, category, price, "
    "released, tags FROM products WHERE id < 100",
    "every price": "UPDATE products SET price = price + 1",
}
WAL = "SELECT pg_current_wal_insert_lsn() - '0/0'"


def apply_changes(bench: Bench, settings: str) -> dict[str, tuple[float, int, float]]:
    """The seconds, the peak of memory and the bytes of WAL that `ease rules` takes after each change."""
    config = bench.folder / "ease.toml"
    config.write_text(settings)
    command = [sys.executable, "-m", "ease_pipeline", "rules", "--json", "--config", str(config)]
    figures = {}
    for name, change in CHANGES.items():
        bench.sql(change)
        bench.sql("VACUUM ANALYZE")
        [(before,)] = bench.sql(WAL)
        run = measure_process(command, {"EASE_DATABASE_URL": bench.url})
        [(after,)] = bench.sql(WAL)
        figures[name] = (run.seconds, run.peak, float(after - before))
    return figures


def main(items: int) -> None:
    with scratch() as bench:
        bench.insert(*generate(Shape(users=1000, items=500, rows=20_000)))
        bench.run(FIXED)
        bench.sql(PRODUCTS.format(items=items))
        without = apply_changes(bench, FIXED + CATALOG)
        for name, (seconds, peak, wal) in apply_changes(bench, FIXED + CATALOG + RULES).items():
            ratio = seconds / without[name][0]
            room = f"peak {peak / MIB:.0f} MiB, {wal / MIB:.1f} MiB of WAL"
            print(f"{name}: {seconds:.1f} s = {ratio:.2f} × without, {room}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else ITEMS)
