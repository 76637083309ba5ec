"""The time of each of the console's pages in a shop with a million items. None may take over a second.

The shop has few rows for its items, so that the run before is short. The argument `huge` gives it 30 million.
"""

import os
import statistics
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

import httpx

from benchmarks.generate import HUGE, Shape, generate_shop
from benchmarks.harness import SOURCE, Bench, scratch, timed

SHAPES = {"lean": Shape(users=200_000, items=1_000_000, rows=2_000_000), "huge": HUGE}
LIMIT = 1.0  # seconds
ROUNDS = 5
# A name has about 45 signs. One in seven has an accent, and one in eleven an apostrophe.
CATALOGUE = """
CREATE TABLE items AS
SELECT id,
       concat_ws(
           ' ',
           (ARRAY['Classic', 'Vintage', 'Small', 'Deluxe', 'Café', 'Outdoor', 'Large'])[1 + id % 7],
           CASE WHEN id % 11 = 0 THEN 'men\u2019s' END,
           (ARRAY['steel', 'cotton', 'oak', 'leather', 'stoneware'])[1 + id % 5],
           (ARRAY['teapot', 'shoulder bag', 'lantern'])[1 + id % 3],
           'with handle', left(md5(id::text), 8)
       ) AS name,
       'https://pictures.example/' || id || '.jpg' AS picture,
       'brand ' || id % 100 AS brand,
       1 + id % 97 AS price
FROM generate_series(0::bigint, {items} - 1) AS id;
ALTER TABLE items ADD PRIMARY KEY (id);
CREATE TABLE campaigns AS
SELECT n * 101::bigint AS item, 1 + n % 4 AS slot,
       now() + (n - 1000) * interval '1 hour' AS starts_at, now() + (n - 800) * interval '1 hour' AS ends_at
FROM generate_series(1, 2000) AS n;
ANALYZE
"""
SETTINGS = f"""{SOURCE}basket = "order_id"
[model]
regularization = 500
plain = true
memory_limit = "1GB"
[catalog]
table = "items"
item = "id"
name = "name"
image = "picture"
attributes = ["brand", "price"]
[publish]
eligible_items = "SELECT id FROM items WHERE id % 50 > 0"
[placements.home]
eligible_items = "SELECT id FROM items WHERE id % 3 > 0"
campaigns = "TABLE campaigns"
[placements.similar]
list = "similar"
campaigns = "TABLE campaigns"
never_together = "SELECT id, id + 1 FROM items WHERE id % 100 = 0"
[placements.together]
list = "together"
[placements.cart]
list = "basket"
where = "item.brand <> page.brand AND item.price < page.price"
boost = "1 + item.price / 100.0"
max_per = {{ brand = 2 }}
campaigns = "TABLE campaigns"
"""
BUSIEST = "SELECT {0} FROM events GROUP BY 1 ORDER BY count(*) DESC LIMIT 1"


def open_shop(bench: Bench, shape: Shape) -> None:
    """Publish two versions, so that there is something to compare."""
    bench.append("events", generate_shop(shape))
    bench.sql(CATALOGUE.format(items=shape.items))
    bench.run(SETTINGS)
    bench.run(SETTINGS.replace("[publish]", "[publish]\nk = 40"))


def pages(bench: Bench) -> list[str]:
    [(customer,)] = bench.sql(BUSIEST.format("user_id"))
    [(best_seller,)] = bench.sql("SELECT item_id FROM ease.popular_items WHERE rank = 1")
    [(rare, code)] = bench.sql("SELECT id, right(name, 8) FROM items ORDER BY id DESC LIMIT 1")
    return [
        "/",
        "/search",
        "/search?q=cafe mens teapot",
        # Each of these searches reads every name.
        f"/search?q={code}",
        "/search?q=olkanne",
        "/search?q=stoneware handle with oak",
        "/search?q=handle with xyz",
        f"/product?id={best_seller}",
        f"/product?id={rare}&spot=similar&spot=together",
        "/customer",
        f"/customer?id={customer}",
        f"/customer?id={customer}&why={rare}&add={best_seller}",
        f"/customer?id={customer}&find={code}",
        "/placements",
        "/placements?name=cart&campaigns=current",
        "/placements?name=similar&campaigns=planned&after=500",
        f"/preview?placement=cart&item={best_seller}&where=item.price > page.price",
        f"/preview?placement=home&customer={customer}&where=item.brand = 'brand 7'",
        "/earnings",
        "/experiments",
        "/versions",
        "/report?version=2",
        "/compare?a=1&b=2",
    ]


@contextmanager
def signed_in(bench: Bench) -> Iterator[httpx.Client]:
    """Start the console, and give a client that has its token."""
    command = [sys.executable, "-m", "ease_pipeline", "console", "--port", "0"]
    environment = os.environ | {"EASE_DATABASE_URL": bench.url}
    with subprocess.Popen(command, cwd=bench.folder, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            address = urlsplit(process.stdout.readline().split()[-1])
            root = f"http://{address.hostname}:{address.port}"
            login = (address.username or "", address.password or "")
            with httpx.Client(base_url=root, auth=login, trust_env=False, timeout=120) as client:
                yield client
        finally:
            process.terminate()


def measure(client: httpx.Client, page: str) -> list[float]:
    return [timed(lambda: client.get(page).raise_for_status())[0] for _ in range(ROUNDS)]


def main(size: str = "lean") -> None:
    with scratch() as bench:
        open_shop(bench, SHAPES[size])
        with signed_in(bench) as client:
            times = {page: measure(client, page) for page in pages(bench)}
    print("  first  median  page")
    for page, seconds in times.items():
        print(f"{seconds[0]:7.2f} {statistics.median(seconds):7.2f}  {page}")
    slow = [page for page, seconds in times.items() if statistics.median(seconds) > LIMIT]
    if slow:
        sys.exit(f"These pages take over {LIMIT:g} s: {', '.join(slow)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
