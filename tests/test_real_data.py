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


def exact_lists(matrix, regularization):
    items, _ = EASE(regularization).fit(matrix).recommend(matrix)
    return items


def sparse_lists(matrix, regularization):
    """Each user's top ten, from a fit that has a third of the memory that all weights would take."""
    items = matrix.shape[1]
    plan = planner.plan(matrix, 4 * items**2 // 3, "sparse")
    model, _ = planner.fit(matrix, regularization, plan)
    return model.rank(matrix, matrix, Ranking.plain(items, 10)).items


@pytest.mark.long
def test_epinions_figures_exact_and_sparse():
    parts = [pd.read_csv(path_of(f"epinions/{name}.tsv"), sep="\t", header=None) for name in ("train", "test")]
    shape = tuple(pd.concat(parts)[[0, 1]].max() + 1)
    train, test = (from_entries(part[0].to_numpy(), part[1].to_numpy(), None, shape).sign() for part in parts)
    judged = np.diff(test.indptr) > 0
    exact = measure(exact_lists(train, 238.56)[judged], test[judged], np.ones(shape[1])).values
    sparse = measure(sparse_lists(train, 238.56)[judged], test[judged], np.ones(shape[1])).values
    assert exact["ndcg@10"] == pytest.approx(0.1582, abs=0.0005)
    assert exact["recall@10"] == pytest.approx(0.1488, abs=0.0005)
    assert exact["precision@10"] == pytest.approx(0.1022, abs=0.0005)
    assert sparse["ndcg@10"] >= 0.98 * exact["ndcg@10"]


def test_retail_figures_exact_and_sparse():
    past, wanted = retail_split()
    data = data_of(events_of(past.user.astype(int), past.item))
    codes = np.array(data.items.texts())
    row = {int(user): at for at, user in enumerate(data.users.texts())}

    def mean_ndcg(lists):
        return np.mean([ndcg(codes[lists[row[user]]], new) for user, new in wanted.items()])

    exact = mean_ndcg(exact_lists(data.matrix, 500))
    sparse = mean_ndcg(sparse_lists(data.matrix, 500.0))
    assert len(wanted) == 906
    assert exact == pytest.approx(0.0902, abs=0.0005)
    assert sparse >= 0.98 * exact


def test_default_lists_on_retail_are_well_above_plain_ease(project):
    past, wanted = retail_split()
    open_retail(project, past)
    project.run()
    top_tens = "SELECT user_id, array_agg(item_id ORDER BY rank) FROM ease.recommendations WHERE rank <= 10 GROUP BY 1"
    lists = dict(project.sql(top_tens))
    reached = np.mean([ndcg(lists[user], new) for user, new in wanted.items()])
    print(f"NDCG@10 {reached:.4f}")
    # The bar is below the usual figure, because lists are tuned for the next days and this last tenth lasts for weeks.
    assert reached >= 0.12


@pytest.mark.long
def test_retail_from_its_file_to_exact_scores(project):
    assert project.json("load", path_of(RETAIL), "--table", "lines")["rows"] == 541_909
    project.configure(source=project.json("init")["source"], model={"plain": True, "regularization": 500})
    project.configure(source={"anonymous_user": None})  # The reference has no guests.
    result = project.run()
    assert result["users"] == 4339
    assert result["items"] == 3665
    assert result["interactions"] == 266_802
    assert result["rows_skipped"] == 135_080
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
    rated = f"SELECT count(*) FROM {lists} JOIN ratings ON (ratings.userid, movieid) = (u.userid, item_id)"
    assert project.value(rated) == 0
    similar = project.column(
        "SELECT title FROM ease.similar_items JOIN movies ON movieid = similar_item_id "
        "WHERE item_id = 4993 AND rank <= 2"
    )
    assert all(title.startswith("Lord of the Rings") for title in similar)


@pytest.mark.long
def test_items_that_have_only_a_title_get_neighbours_of_their_category(project):
    rows = timed("amazon-beauty")
    items = catalog_of("amazon-beauty")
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
