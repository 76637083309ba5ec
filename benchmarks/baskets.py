"""How good product and cart pages are, through the SQL that a shop calls.

One run learns from the first 90% of a shop's rows. A basket of the last tenth then gives one item or three, and the
rest of it is the truth. Only released names are used, so the same file measures an earlier checkout.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from benchmarks.harness import Bench, scratch
from benchmarks.real_shops import online_retail
from tests.support.project import Project
from tests.support.real_data import path_of
from tests.support.reference import ndcg

SHOPS = ("online-retail", "merchandise-store", "ta-feng")
MOST_BASKETS = 3000
COMMONEST = 1500  # Crowding is counted on the pages of this many items.
BEST_SELLERS = 4  # A page is crowded if it has one of this many best sellers of the last month.
PAGE = 6
CART_PAGE = 4
PAGES_READ = 30
Knowledge = Literal["rows", "titles", "categories"]
LISTS = {
    "together": "recommend_at('together', NULL, cart)",
    "basket": "recommend_at('basket', NULL, cart)",
    "similar": "recommend_at('similar', NULL, cart)",
    "recommend_now": "recommend_now(NULL, cart)",
    "recommend_for_items": "recommend_for_items(cart)",
}


@dataclass(frozen=True)
class Shop:
    """`rows` has events of all kinds, and `items` has a title, a category or both for each id."""

    rows: pd.DataFrame
    items: pd.DataFrame

    @classmethod
    def named(cls, name: str) -> Self:
        if name == "online-retail":
            shop = online_retail()
            rows = shop.events.rename(columns={"created_at": "time"})
            items = shop.items.drop(columns="family")
        else:
            rows = pd.read_parquet(path_of(f"{name}/events.parquet")).rename(columns={"session_id": "basket_id"})
            items = pd.read_parquet(path_of(f"{name}/items.parquet")).rename(columns={"item_id": "id"})
        rows = rows.assign(event=rows.get("event", "purchase")).astype({"item_id": str, "user_id": int})
        return cls(rows[["user_id", "item_id", "time", "basket_id", "event"]], items.astype({"id": str}))

    def purchases(self, start: float, stop: float) -> pd.DataFrame:
        """Give the purchases after one quantile of their times, and up to another."""
        bought = self.rows[self.rows.event == "purchase"]
        first, last = bought.time.quantile([start, stop])
        return bought[((bought.time > first) | (start == 0)) & (bought.time <= last)]

    def open(self, bench: Bench, cut: float, knows: Knowledge) -> str:
        """Create the tables with the rows up to a quantile, and return the settings."""
        past = self.rows[self.rows.time <= self.purchases(0, cut).time.max()]
        bench.append("events", pa.Table.from_pandas(past, preserve_index=False))
        bench.append("items", pa.Table.from_pandas(self.items, preserve_index=False))
        lines = ["[source]", 'table = "events"', 'user = "user_id"', 'item = "item_id"', 'time = "time"']
        lines.append('basket = "basket_id"')
        if past.event.nunique() > 1:
            lines += ['event = "event"', 'goal = ["purchase"]']
        if knows != "rows" and "title" in self.items:
            lines += ["[catalog]", 'table = "items"', 'item = "id"', 'text = ["title"]']
        if knows == "categories" and "category" in self.items:
            lines += ["[publish]", 'categories = "SELECT id, category FROM items"']
        if self.rows.item_id.nunique() > 10_000:
            lines += ["[model]", "min_item_users = 10"]
        for kind in ("together", "basket", "similar"):
            lines += [f"[placements.{kind}]", f'list = "{kind}"', "k = 10"]
        return "\n".join(lines)


def served(project: Project, name: str, carts: list[list[str]]) -> list[list[str]]:
    query = f"SELECT ARRAY(SELECT item_id FROM ease.{LISTS[name]} ORDER BY rank) FROM CAST(%s AS text[]) AS cart"
    with project.connect() as connection:
        return [connection.execute(query, [cart]).fetchone()[0] for cart in carts]


def later_baskets(past: pd.DataFrame, future: pd.DataFrame) -> list[list[str]]:
    """Give the known items of each later basket. Both the baskets and their items are shuffled."""
    known = future[future.item_id.isin(past.item_id)].sample(frac=1, random_state=0)
    baskets = known.groupby(["user_id", "basket_id"]).item_id.unique()
    return [list(items) for items in baskets.sample(frac=1, random_state=0)]


def commonest(rows: pd.DataFrame) -> list[str]:
    """List the items by their number of baskets."""
    return rows.drop_duplicates(["user_id", "basket_id", "item_id"]).item_id.value_counts().index.tolist()


def accuracy(project: Project, baskets: list[list[str]], given: int) -> Iterator[tuple[str, str]]:
    judged = [items for items in baskets if len(items) > given][:MOST_BASKETS]
    for name in LISTS:
        lists = served(project, name, [items[:given] for items in judged])
        found = pd.Series([ndcg(listed, set(items[given:])) for listed, items in zip(lists, judged, strict=True)])
        yield name, f"{found.mean():.4f} ± {2 * found.sem():.3f}"


def crowding(project: Project, past: pd.DataFrame) -> Iterator[tuple[str, str]]:
    best_sellers = set(commonest(past[past.time > past.time.max() - pd.Timedelta(days=30)])[:BEST_SELLERS])
    pages = [[item] for item in commonest(past)[:COMMONEST]]
    for name in LISTS:
        is_crowded = [not best_sellers.isdisjoint(items[:PAGE]) for items in served(project, name, pages)]
        yield name, f"{np.mean(is_crowded):.1%}"


def own_kind(project: Project, shop: Shop, carts: list[list[str]]) -> Iterator[tuple[str, str]]:
    """Give the share of a cart's first entries that have the category of one of its items."""
    category = shop.items.set_index("id").category.to_dict()
    for name in LISTS:
        is_own = [
            category.get(item) in {category.get(held) for held in cart}
            for cart, items in zip(carts, served(project, name, carts), strict=True)
            for item in items[:CART_PAGE]
        ]
        yield name, f"{np.mean(is_own):.1%}"


def figures(project: Project, shop: Shop, cut: float) -> pd.DataFrame:
    past = shop.purchases(0, cut)
    baskets = later_baskets(past, shop.purchases(cut, min(cut + 0.1, 1)))
    columns = {
        "NDCG@10, one item": accuracy(project, baskets, given=1),
        "three items": accuracy(project, baskets, given=3),
        "crowded": crowding(project, past),
    }
    if "category" in shop.items:
        columns["own kind, one item"] = own_kind(project, shop, [[item] for item in commonest(past)[:COMMONEST]])
        columns["real carts"] = own_kind(project, shop, [items[:3] for items in baskets[:MOST_BASKETS]])
    return pd.DataFrame({title: dict(values) for title, values in columns.items()})


def print_pages(project: Project, shop: Shop, cut: float) -> None:
    """Print some products' pages by name, from the commonest products to rare ones."""
    title = shop.items.set_index("id").title.str.strip().to_dict()
    items = commonest(shop.purchases(0, cut))
    for place in np.linspace(0, len(items) - 1, PAGES_READ, endpoint=False).astype(int):
        print(f"\n{title[items[place]]} (number {place + 1} by baskets)")
        for name in ("similar", "together", "basket"):
            [listed] = served(project, name, [[items[place]]])
            print(f"    {name}: {' | '.join(title[item] for item in listed[:CART_PAGE])}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shops", nargs="*", default=SHOPS, help=f"any of {', '.join(SHOPS)}")
    parser.add_argument("--earlier", action="store_true", help="judge the tenth before the last, to choose methods")
    parser.add_argument("--knows", choices=("rows", "titles", "categories"), default="categories")
    parser.add_argument("--pages", action="store_true", help="also print thirty products' pages by name")
    options = parser.parse_args()
    cut = 0.8 if options.earlier else 0.9
    for name in options.shops:
        shop = Shop.named(name)
        with scratch() as bench:
            night = bench.run(shop.open(bench, cut, options.knows))
            project = Project(bench.folder, bench.url)
            steps = ", ".join(f"{step} {night.answer['seconds'][step]:.1f} s" for step in ("tune", "score"))
            print(f"\n{name}: {night.seconds:.1f} s ({steps}); {bench.room()}")
            print(figures(project, shop, cut).to_string(), flush=True)
            if options.pages and "title" in shop.items:
                print_pages(project, shop, cut)


if __name__ == "__main__":
    main()
