"""How good the answers to requests are, on rows that came after the live version. `benchmarks.quality` calls this."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from ease_pipeline.compute.matrices import from_entries
from ease_pipeline.data.ids import TEXT, Ids
from ease_pipeline.registry.artifacts import Artifact
from ease_pipeline.scoring.rules import ListRules
from tests.support.project import Project
from tests.support.reference import ndcg

MOST_USERS = 400
MOST_VISITS = 500
Figures = Iterator[tuple[str, float]]


def _tops(project: Project, calls: list[tuple[str, tuple[object, ...]]]) -> list[list[str]]:
    """Run each query with its parameters, and give the one column of each as a list."""
    with project.connect() as connection:
        return [connection.execute(f"SELECT ARRAY({query})", values).fetchone()[0] for query, values in calls]


def live_beside_full(project: Project, wanted: dict[str, list[str]]) -> Figures:
    """Set the answers of `recommend_now` beside those of the full model, whose weights are not cut.

    `wanted` has each user's next new items, in order.
    """
    scorer = Artifact(project.value("SELECT artifact FROM ease.model_versions WHERE is_live")).read_scorer()
    data = scorer.data
    random = np.random.default_rng(0)
    known = set(data.items.texts())  # Something like postage is in the rows, but not in the model.
    wanted = {user: [item for item in items if item in known] for user, items in wanted.items()}
    users = random.permutation(sorted(wanted))[:MOST_USERS].tolist()
    rows = data.users.positions(Ids.of(TEXT, users))
    codes = np.array(data.offered.texts())
    rules = ListRules.unseen(data, 10)
    now = "SELECT item_id FROM ease.recommend_now(%s, %s, %s::text[])"

    tenths = random.integers(10, size=len(codes))
    for tenth in range(10):
        among = codes[tenths == tenth].tolist()
        wanted_among = [set(wanted[user]).intersection(among) for user in users]
        judged = [(at, found) for at, found in enumerate(wanted_among) if found]
        full = scorer.lists(rows, replace(rules, eligible=tenths == tenth)).items
        live = _tops(project, [(now, (users[at], [], among)) for at, _ in judged])
        for (at, found), items in zip(judged, live, strict=True):
            yield "among, live", ndcg(items, found)
            yield "among, full", ndcg(codes[full[at]], found)

    # The first half of what a user takes next is their visit, and the lists are judged on the rest.
    halves = [(at, wanted[user][: len(wanted[user]) // 2]) for at, user in enumerate(users) if len(wanted[user]) > 1]
    visited = data.items.positions(Ids.of(TEXT, [item for _, half in halves for item in half]))
    visitors = np.repeat(np.arange(len(halves)), [len(half) for _, half in halves])
    visit_matrix = from_entries(visitors, visited, None, (len(halves), len(data.items)))
    after = data.after_visit(rows[[at for at, _ in halves]], visit_matrix)
    full = replace(scorer, data=after).lists(np.arange(len(halves)), replace(rules, blocked=after.matrix)).items
    live = _tops(project, [(now, (users[at], half[::-1], None)) for at, half in halves])
    for (at, half), items, best in zip(halves, live, full, strict=True):
        rest = set(wanted[users[at]][len(half) :])
        yield "recent, live", ndcg(items, rest)
        yield "recent, full", ndcg(codes[best], rest)


def visits(project: Project, past: pd.DataFrame, future: pd.DataFrame, *, by_day: bool) -> Figures:
    """A stranger gives the first items of a later visit, and the rest of it is the truth. Ties fall at random."""
    future = future[future.item_id.isin(past.item_id)].sample(frac=1, random_state=0).sort_values("time", kind="stable")
    found = future.groupby(["user_id", future.time.dt.date if by_day else future.time]).item_id.unique()
    found = [list(items) for items in found.sample(frac=1, random_state=0)]
    calls = {
        "now": "SELECT item_id FROM ease.recommend_now(NULL, %s)",
        "for items": "SELECT item_id FROM ease.recommend_for_items(%s)",
        "popular": "SELECT item_id FROM ease.recommend(NULL, 10, %s)",
    }
    for count, (name, query) in product((1, 3), calls.items()):
        judged = [items for items in found if len(items) > count][:MOST_VISITS]
        lists = _tops(project, [(query, (items[:count][::-1],)) for items in judged])
        for items, visit in zip(lists, judged, strict=True):
            yield f"visit of {count}, {name}", ndcg(items, set(visit[count:]))


def again(project: Project, wanted: dict[str, list[str]]) -> Figures:
    lists = _tops(project, [("SELECT item_id FROM ease.recommend_again(%s)", (user,)) for user in wanted])
    return (("again", ndcg(items, set(found))) for items, found in zip(lists, wanted.values(), strict=True))


def together(project: Project, past: pd.DataFrame, future: pd.DataFrame) -> Figures:
    """Given one item of a later basket, on the rest of it. Plain counts of baskets stand beside it."""
    random = np.random.default_rng(0)
    codes = pd.Index(past.item_id.unique())
    numbers = past.groupby(["user_id", "time"]).ngroup().to_numpy()
    baskets = from_entries(numbers, codes.get_indexer(past.item_id), None, (numbers.max() + 1, len(codes))).sign()
    counts = baskets.T @ baskets
    query = "SELECT item_id, array_agg(other_item_id ORDER BY rank) FROM ease.bought_together GROUP BY 1"
    lists = dict(project.sql(query))
    for items in future[future.item_id.isin(codes)].groupby(["user_id", "time"]).item_id.unique():
        given, *rest = random.permutation(items)
        if rest:
            with_given = counts[[codes.get_loc(given)]].toarray()[0]
            commonest = codes[np.argsort(-with_given, kind="stable")[:11]]
            plain = commonest.drop(given, errors="ignore")
            yield "together", ndcg(lists.get(given, []), set(rest))
            yield "together, by counts", ndcg(plain[:10], set(rest))


def audiences(project: Project, past: pd.DataFrame, wanted: dict[str, list[str]]) -> Figures:
    """The share of an item's next new buyers who are in its 500, for items that have at least five."""
    buyers = pd.Series(wanted).explode().reset_index().groupby(0)["index"].agg(set)
    had = past.groupby("item_id").user_id.agg(set)
    active = past.drop_duplicates(["user_id", "item_id"]).user_id.value_counts().index
    buyers = buyers[buyers.map(len) >= 5]
    found = _tops(project, [("SELECT user_id FROM ease.audience(%s)", (item,)) for item in buyers.index])
    for (item, later), users in zip(buyers.items(), found, strict=True):
        yield "audience", len(later.intersection(users)) / len(later)
        most_active = active[~active.isin(had[item])][:500]
        yield "audience, most active", len(later.intersection(most_active)) / len(later)


def categories(project: Project, past: pd.DataFrame, future: pd.DataFrame) -> Figures:
    """NDCG@5 on the categories that known users take from next, beside the largest and their own most frequent."""
    of_items = dict(project.sql("SELECT item_id, category FROM items"))
    past = past.assign(category=past.item_id.map(of_items)).dropna()
    future = future.assign(category=future.item_id.map(of_items)).dropna()
    wanted = future[future.user_id.isin(past.user_id)].groupby("user_id").category.agg(set)
    largest = past.category.value_counts()
    counts = past[past.user_id.isin(wanted.index)].groupby(["user_id", "category"]).size().rename("rows").reset_index()
    counts = counts.assign(size=counts.category.map(largest)).sort_values(["rows", "size"], ascending=False)
    own = counts.groupby("user_id").category.agg(list)
    top = largest.index[:10].tolist()
    lists = _tops(project, [("SELECT category FROM ease.recommend_categories(%s)", (user,)) for user in wanted.index])
    for (user, taken), found in zip(wanted.items(), lists, strict=True):
        yield "categories", ndcg(found, taken, 5)
        yield "categories, own", ndcg(list(dict.fromkeys(own[user] + top))[:5], taken, 5)
        yield "categories, largest", ndcg(top[:5], taken, 5)
