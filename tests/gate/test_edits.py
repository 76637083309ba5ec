"""An edit of the settings excuses only what it causes."""

import pytest

from tests.support.project import matrix, outcomes

HARMLESS = {
    "tune_every": {"model": {"tune_every": "30d"}},
    "lookback": {"source": {"lookback": "5d"}},
    "regularization": {"model": {"regularization": 60}},
    "k": {"publish": {"k": 50}},
}


@pytest.mark.parametrize("edit", matrix(HARMLESS, cut=["tune_every"]))
def test_an_edit_of_something_else_excuses_no_fault_of_the_catalogue(shop, edit):
    shop.sql("CREATE TABLE goods AS SELECT n AS id, n::text AS family FROM generate_series(1, 112) AS n")
    shop.configure(catalog={"table": "goods", "item": "id", "family": "family"})
    shop.run()
    shop.sql("UPDATE goods SET family = 'n/a'")
    shop.configure(**HARMLESS[edit])
    assert outcomes(shop.run())["list_length"] == "failed"


@pytest.mark.long
def test_an_edit_of_how_rows_are_read_changes_nothing(shop):
    shop.run()
    shop.configure(source={"lookback": "5d"})
    result = shop.run()
    assert result["status"] == "unchanged"
    assert result["rows_read"] == 0


def test_an_edit_that_takes_nearly_all_lists_away_needs_a_promotion(shop):
    shop.add_orders()
    shop.run()
    shop.configure(publish={"active_within": "1h"})
    result = shop.run()
    assert result["status"] == "rejected"
    assert outcomes(result)["list_length"] == "failed"
    shop.promote(result["version"])
    assert shop.lists().user_id.nunique() == 2


def test_only_mending_the_boosts_ends_their_rollback(shop):
    shop.sql("CREATE TABLE goods AS SELECT n AS id, 1.0 AS boost FROM generate_series(1, 112) AS n")
    shop.configure(catalog={"table": "goods", "item": "id", "boost": "boost"})
    shop.run()
    shop.sql("UPDATE goods SET boost = 50 WHERE id = 7")
    shop.add_orders()
    assert shop.run()["status"] == "published"
    shop.rollback()
    shop.configure(source={"lookback": "5d"}, model={"regularization": 60})
    assert outcomes(shop.run())["rolled_back_data"] == "failed"
    shop.sql("UPDATE goods SET boost = 1")
    assert shop.run()["status"] == "published"


def test_a_rejected_first_version_is_tuned_so_that_it_can_be_promoted(shop):
    shop.configure(model={"regularization": None, "plain": None})
    shop.sql("INSERT INTO orders SELECT 1000 + n, 100, now() FROM generate_series(1, 400) AS n")
    first = shop.run()
    assert first["status"] == "rejected"
    assert "tune" in first["seconds"]
    shop.promote(first["version"])
    assert shop.run()["status"] == "unchanged"
    assert shop.json("tune")["choices"] == first["choices"]


@pytest.mark.long
def test_a_key_that_has_no_effect_excuses_nothing(shop):
    shop.sql("CREATE TABLE goods AS SELECT n AS id, n % 12 AS kind FROM generate_series(1, 112) AS n")
    shop.configure(catalog={"table": "goods", "item": "id"}, publish={"categories": "TABLE goods", "category_cap": 5})
    shop.run()
    shop.sql("UPDATE goods SET kind = 0")
    shop.configure(catalog={"table": None, "query": "TABLE goods"}, publish={"family_cap": 2})
    assert outcomes(shop.run())["list_length"] == "failed"
