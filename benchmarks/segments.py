"""NDCG@10 of a segment's list on a first-time customer's first day in Online Retail, beside the common list.

Every two weeks of the last 26, the rows up to then are published with countries, and with random segments.
"""

import pandas as pd

from benchmarks.harness import scratch
from benchmarks.quality import open_shop
from tests.support.real_data import RETAIL, path_of, timed
from tests.support.reference import ndcg

SEGMENTS = {"countries": "TABLE countries", "random segments": "SELECT id, hashtext(id) & 7 FROM countries"}
LIST = "SELECT item_id FROM ease.recommend_at('home', %s) ORDER BY rank"


def main() -> None:
    rows = timed("online-retail")[["user_id", "item_id", "time"]].astype({"user_id": str, "item_id": str})
    lines = pd.read_csv(path_of(RETAIL), usecols=["CustomerID", "Country"], dtype={"CustomerID": "Int64"})
    countries = lines.dropna().drop_duplicates("CustomerID").astype(str).set_index("CustomerID").Country
    days = rows.time.dt.normalize()
    figures = []
    first_days = rows[days == days.groupby(rows.user_id).transform("min")]
    cuts = pd.date_range(end=days.max() + pd.Timedelta(days=1), periods=14, freq="14D")
    with scratch() as bench:
        project = open_shop(bench, "online-retail", with_repeats=False)
        project.create("countries", "id text, country text", countries.reset_index())
        project.configure(placements={"home": {}}, model={"tune_every": "60d"})
        for before, start, stop in zip([days.min(), *cuts], cuts, cuts[1:], strict=False):
            project.insert("events", rows[(days >= before) & (days < start)])
            new = first_days[first_days.time.between(start, stop, "left")]
            wanted = new[new.item_id.isin(rows.item_id[days < start])].groupby("user_id").item_id.agg(set)
            for name, query in SEGMENTS.items():
                project.configure(publish={"segments": query})
                bench.run(project.config.read_text())
                common = project.column(LIST, None)
                for user, items in wanted.items():
                    group = name
                    if name == "countries":
                        group += ", in the UK" if countries[user] == "United Kingdom" else ", outside the UK"
                    figures.append((group, ndcg(project.column(LIST, user), items), ndcg(common, items)))
    table = pd.DataFrame(figures, columns=["users", "own", "common"])
    table["gain"] = table.own - table.common
    for group, found in table.groupby("users"):
        own_mean = found.own.mean()
        common_mean = found.common.mean()
        ratio = own_mean / common_mean
        margin = 2 * found.gain.sem() / common_mean
        print(f"{group} ({len(found)}): {own_mean:.3f} and {common_mean:.3f}, {ratio:.2f}× ± {margin:.2f}")


if __name__ == "__main__":
    main()
