"""Published figures, and whole nights, on public data."""

import numpy as np
import pandas as pd
import pytest

from ease_pipeline import EASE
from ease_pipeline.compute.matrices import from_entries
from ease_pipeline.compute.topk.lists import Ranking
from ease_pipeline.evaluation.metrics import measure
from ease_pipeline.models.ease import planner
from tests.support.data import data_of, events_of
from tests.support.real_data import (
    EVENT_COLUMNS,
    EVENTS,
    RATINGS,
    RETAIL,
    catalog_of,
    open_retail,
    path_of,
    retail,
    retail_split,
    timed,
)
from tests.support.reference import assert_published, ndcg, table_of


def sparse_lists(matrix, regularization):
    plan = planner.plan(matrix, 4 * matrix.shape[1] ** 2 // 3, "sparse")
    return planner.fit(matrix, regularization, plan)[0].rank(matrix, matrix, Ranking.plain(matrix.shape[1], 10)).items


@pytest.mark.long
def test_epinions_figures_exact_and_sparse():
    parts = [pd.read_csv(path_of(f"epinions/{name}.tsv"), sep="\t", header=None) for name in ("train", "test")]
    shape = tuple(pd.concat(parts)[[0, 1]].max() + 1)
    train, test = (from_entries(part[0].to_numpy(), part[1].to_numpy(), None, shape).sign() for part in parts)
    judged = np.diff(test.indptr) > 0
    lists = EASE(238.56).fit(train).recommend(train)[0], sparse_lists(train, 238.56)
    exact, sparse = (measure(items[judged], test[judged], np.ones(shape[1])).values for items in lists)
    assert [exact[f"{name}@10"] for name in ("ndcg", "recall", "precision")] == pytest.approx(
        [0.1582, 0.1488, 0.1022], abs=0.0005
    )
    assert sparse["ndcg@10"] >= 0.98 * exact["ndcg@10"]


def test_retail_figures_exact_and_sparse():
    past, wanted = retail_split()
    data = data_of(events_of(past.user.astype(int), past.item))
    codes, row = np.array(data.items.texts()), {int(user): at for at, user in enumerate(data.users.texts())}
    lists = EASE(500).fit(data.matrix).recommend(data.matrix)[0], sparse_lists(data.matrix, 500.0)
    exact, sparse = (np.mean([ndcg(codes[items[row[user]]], new) for user, new in wanted.items()]) for items in lists)
    assert (len(wanted), exact) == (906, pytest.approx(0.0902, abs=0.0005))
    assert sparse >= 0.98 * exact


def test_default_lists_on_retail_are_well_above_plain_ease(project):
    past, wanted = retail_split()
    open_retail(project, past)
    project.run()
    lists = dict(
        project.sql(
            "SELECT user_id, array_agg(item_id ORDER BY rank) FROM ease.recommendations WHERE rank <= 10 GROUP BY 1"
        )
    )
    reached = np.mean([ndcg(lists[user], new) for user, new in wanted.items()])
    print(f"NDCG@10 {reached:.4f}")
    assert reached >= 0.12  # lists are tuned for the next days, and this tenth lasts for weeks


@pytest.mark.long
def test_retail_from_its_file_to_exact_scores(project):
    assert project.json("load", path_of(RETAIL), "--table", "lines")["rows"] == 541_909
    project.configure(source=project.json("init")["source"], model={"plain": True, "regularization": 500})
    project.configure(source={"anonymous_user": None})  # The reference has no guests.
    result = project.run()
    assert (result["users"], result["items"], result["interactions"], result["rows_skipped"]) == (
        4339,
        3665,
        266_802,
        135_080,
    )
    project.configure(source={"positive": None, "where": "quantity > 0"})
    project.run()
    sums = retail().groupby(["user", "item"]).quantity.sum().reset_index().to_numpy()
    assert_published(project.lists(), table_of(sums).clip(upper=1), 500)
    project.configure(source={"value": "quantity", "aggregate": "sum"})
    assert project.run()["status"] == "published"
    assert_published(project.lists(), table_of(sums), 500, relative=True)


@pytest.mark.long
def test_no_movielens_list_holds_a_rated_film(project):
    project.ease("load", path_of(RATINGS), "--table", "ratings")
    project.ease("load", path_of("movielens-small/movies.csv"), "--table", "movies")
    assert project.json("init")["source"]["positive"] == "rating >= 4"
    project.run()
    assert project.value("SELECT count(*) FROM ease.recommendations") == 60_900
    lists = "(SELECT DISTINCT userid FROM ratings) AS u CROSS JOIN ease.recommend(userid, 200) AS r"
    assert (
        project.value(f"SELECT count(*) FROM {lists} JOIN ratings ON (ratings.userid, movieid) = (u.userid, item_id)")
        == 0
    )
    similar = project.column(
        "SELECT title FROM ease.similar_items JOIN movies ON movieid = similar_item_id "
        "WHERE item_id = 4993 AND rank <= 2"
    )
    assert all(title.startswith("Lord of the Rings") for title in similar)


@pytest.mark.long
def test_items_that_have_only_a_title_get_neighbours_of_their_category(project):
    rows, items = timed("amazon-beauty"), catalog_of("amazon-beauty")
    hidden = items.item_id[::20]
    project.create("events", EVENT_COLUMNS, rows[~rows.item_id.isin(hidden)])
    project.create("items", "id text, title text, category text", items[["item_id", "title", "category"]])
    project.configure(source=EVENTS | {"time": None}, catalog={"table": "items", "item": "id", "text": ["title"]})
    project.configure(model={"regularization": 300})
    project.run()
    alike = project.value(
        """SELECT count(*) FROM ease.similar_items JOIN items AS new ON new.id = item_id
           JOIN items AS other ON other.id = similar_item_id
           WHERE rank <= 5 AND item_id = ANY (%s) AND new.category = other.category""",
        hidden.astype(str).tolist(),
    )
    print(f"{alike / len(hidden) / 5:.1%} share their category")
    assert alike >= 0.35 * 5 * len(hidden)
