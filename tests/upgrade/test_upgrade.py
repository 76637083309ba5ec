"""A released version writes, and today's code carries on. This guards every change of a stored format."""

import subprocess

import numpy as np
import pytest

from ease_pipeline.core.redaction import HIDDEN
from tests.support.project import ADJUSTED, LAYOUTS, matrix, new_project, outcomes
from tests.support.real_data import open_retail, retail
from tests.support.releases import RELEASES, assert_same_similar_items, with_todays_reasons
from tests.support.servers import restore_into
from tests.support.traces import traces

ERASED = 5
ERASED_LATER = 6
LOSE_HALF = (
    "CREATE TABLE lost AS SELECT * FROM orders WHERE customer_id % 2 = 0; DELETE FROM orders WHERE customer_id % 2 = 0"
)
RESTORE = "INSERT INTO orders TABLE lost; DROP TABLE lost"
OWN_VIEWS = {
    "lists": "TABLE ease.recommendations",
    "neighbours": "TABLE ease.similar_items",
    "bestsellers": "TABLE ease.popular_items",
    "history": "TABLE ease.model_versions",
    "findings": "TABLE ease.checks",
    "home_page": "SELECT * FROM ease.recommend(1, 5, '{3}', NULL)",
    "basket_page": "SELECT * FROM ease.recommend_for_items(ARRAY[1, 30], k => 5)",
}
NEEDS_A_BASELINE = {"past_rows", "pair_ids", "row_count", "list_length", "list_churn", "list_concentration"}


def write_history(shop, release, role):
    """Leaves version 2 live under a hold, 3 rolled back, 4 rejected and 5 withheld."""
    assert release.json(shop, "run")["status"] == "published"
    for name, query in OWN_VIEWS.items():
        shop.sql(f'CREATE VIEW {name} AS {query}; GRANT SELECT ON {name} TO "{role}"')
    shop.add_orders()
    release.json(shop, "run")
    assert release.json(shop, "forget", ERASED)["had_lists"] == 1
    release.json(shop, "run")
    shop.sql(LOSE_HALF)
    assert release.json(shop, "run", status=3)["version"] == 4
    shop.sql(RESTORE)
    assert release.json(shop, "rollback", "--hold")["version"] == 2
    shop.add_orders()
    assert release.json(shop, "run", "--force")["status"] == "withheld"


def what_readers_get(shop, role):
    return {name: shop.sql(f"TABLE {name} ORDER BY 1, 2", user=role) for name in OWN_VIEWS}


def same_lists(today, released, layout="dense"):
    if layout in ("sparse", "item-knn", "user-knn"):
        # These multiply each term by the item's factor, where the first release multiplied their float32 sum.
        is_rounding = np.isclose(today.score, released.score, rtol=1e-6, atol=1e-7)
        released = released.assign(score=released.score.mask(is_rounding, today.score))
        # So two neighbours that all but tie may change places.
        is_tied = np.isclose(today.score, today.score.shift(-1), rtol=1e-6, atol=1e-7)
        for place in np.flatnonzero(is_tied & (today.item_id == released.item_id.shift(-1))):
            for column in ("item_id", "because_item_id"):
                released.loc[[place, place + 1], column] = released[column][[place + 1, place]].to_numpy()
    return today.equals(with_todays_reasons(released, today))


def assert_includes(today, released):
    """An answer may gain keys, but keeps those that it had. The changelog names the three changes allowed here."""
    if isinstance(released, list) and isinstance(today, dict):  # Coefficients have names now.
        assert sorted(today.values()) == sorted(released)
    elif isinstance(released, dict):
        for key, value in released.items():
            todays_key = "item_factor" if key == "trend_factor" else key
            assert_includes(today[todays_key], HIDDEN if key == "where" else value)
    elif isinstance(released, list | tuple):
        for pair in zip(today, released, strict=True):
            assert_includes(*pair)
    else:
        assert today == (pytest.approx(released, rel=1e-6) if isinstance(released, float) else released)


@pytest.mark.parametrize("layout", matrix(LAYOUTS, cut=["dense"]))
def test_todays_code_carries_on(release, shop, role, layout):
    shop.configure(
        model=ADJUSTED | {"trend_half_life": "auto"},
        publish={"reader_role": role} | release.all_pairs,
        gate={"min_users": 5},
    )
    shop.configure(**LAYOUTS[layout])
    shop.configure(model={"blend": None})  # so that there are tuned values to carry on with
    write_history(shop, release, role)
    read = what_readers_get(shop, role)
    held_lists = shop.lists()
    item = int(held_lists.item_id[0])
    questions = [("versions",), ("recommend", 1), ("explain", 1, item), ("explain", 1, item, "--version", 5)]
    # The releases left the erased user's row in these models. The upgrade takes it out, which moves the scores.
    held_the_erased = layout in ("dual", "user-knn")
    if held_the_erased:
        questions.remove(("explain", 1, item))
    answers = {question: release.json(shop, *question) for question in questions}
    training = answers["versions",][-1]["training"]
    assert (training["solver"] or training["kind"]) == layout

    shop.ease("upgrade")
    for question, answer in answers.items():
        assert_includes(shop.json(*question), answer)
    assert shop.json("status")["held"]
    assert shop.live == 2

    shop.json("pin", 1)
    own = held_lists[held_lists.user_id == 1].item_id.tolist()
    for function in ("recommend_now(1, among => %s)", "rank_items(1, %s)"):
        assert shop.column(f"SELECT item_id FROM ease.{function}", own[2::-1]) == own[:3]
    assert item not in shop.column("SELECT item_id FROM ease.recommend_now(1, %s)", [item])
    assert 1 in shop.column("SELECT user_id FROM ease.audience(%s, 999)", item)

    night = shop.run()
    assert night["status"] == "unchanged"
    assert shop.value("SELECT pending_upgrades FROM ease.installation") == []
    assert shop.registry.is_held
    assert shop.live == 2
    for version in (1, 2, 5):
        assert shop.sql("SELECT FROM ease.recommend_again(1, version => %s)", version, user=role)
        assert shop.sql("SELECT FROM ease.recommend_again(%s, version => %s)", ERASED, version) == []
    read_today = what_readers_get(shop, role)
    assert_includes(read_today.pop("history"), read.pop("history"))
    assert read_today == read
    shop.configure(publish={"eligible_items": "SELECT product_id FROM orders"})
    refreshed = shop.flow("refresh")
    assert refreshed["status"] == "published", refreshed["detail"]
    if held_the_erased:
        assert len(shop.lists().merge(held_lists, on=["user_id", "item_id"])) > 0.95 * len(held_lists)
    else:
        assert same_lists(shop.lists(), held_lists, layout)
    assert shop.rollback(1)["version"] == shop.live == 1
    shop.configure(publish={"eligible_items": None})
    shop.promote(5)
    released_lists = shop.lists()

    shop.sql(LOSE_HALF)
    assert outcomes(shop.run(dry_run=True))["row_count"] == "failed"
    shop.sql(RESTORE)
    shop.add_orders()
    night = shop.run()
    assert night["status"] == "published", night["detail"]
    assert "tune" not in night["seconds"], night["detail"]
    assert night["training"]["base_version"] == (5 if layout == "dense" else None)
    assert {outcomes(night)[name] for name in NEEDS_A_BASELINE - release.skipped_checks} == {"passed"}
    assert all(outcomes(night)[name] == "skipped" for name in release.skipped_checks)
    assert ERASED not in set(shop.lists().user_id)

    shop.sql("DELETE FROM orders WHERE created_at >= (SELECT max(created_at) FROM orders)")
    assert shop.run(force=True)["status"] == "published"
    assert same_lists(shop.lists(), released_lists, layout)

    shop.json("forget", ERASED_LATER)
    assert_includes(shop.json(*questions[-1])["item_id"], item)
    assert "does not know the user" in shop.ease("explain", ERASED_LATER, item, "--version", 5, status=2).stderr
    assert all(what_readers_get(shop, role)[name] for name in ("lists", "history", "home_page", "basket_page"))


@pytest.mark.long
@pytest.mark.parametrize("release", RELEASES[:1], indirect=True)
@pytest.mark.parametrize("exclude_seen", [True, False])
def test_at_the_releases_tuned_values_online_retail_gets_the_releases_lists(release, project, exclude_seen):
    open_retail(project, retail())
    project.sql("DELETE FROM lines WHERE code !~ '^[0-9]'")  # Postage and its like, which the release kept in.
    project.configure(publish={"schema": "released", "exclude_seen": exclude_seen})
    tuned = release.json(project, "run")["choices"]
    half_lives = {name: f"{days}d" if days else "off" for name, days in tuned.items() if name.endswith("half_life")}
    project.configure(publish={"schema": "ease", "min_shared_users": 1}, model=tuned | half_lives)
    assert_includes(project.run()["choices"], tuned)
    assert same_lists(project.lists(), project.lists("released"))
    assert project.sql("TABLE ease.popular_items ORDER BY 1") == project.sql("TABLE released.popular_items ORDER BY 1")
    assert_same_similar_items(
        *(project.frame(f"TABLE {schema}.similar_items ORDER BY 1, 2") for schema in ("ease", "released"))
    )


def test_a_dump_from_before_the_upgrade_is_known_as_a_copy(release, shop, server):
    release.json(shop, "run")
    before = shop.stored_files()
    with new_project(server, shop.folder) as staging:
        restore_into(server, shop, staging)
        complaint = staging.ease("forget", 1, "--purge", status=1).stderr
        assert str(shop.folder / ".ease" / "cache" / "ease") in complaint  # The original's store still has the user.
        assert staging.registry.inherited
        assert staging.json("explain", 2, 1)["parts"]
    assert before.items() <= shop.stored_files().items()
    shop.sql("CREATE PUBLICATION everything FOR ALL TABLES")
    assert "the publication everything" in shop.ease("run", status=1).stderr
    assert "ledger_entries" in (shop.folder / ".ease" / "subscribers-ease.sql").read_text()
    shop.configure(publish={"allow_replication": True})
    assert shop.run()["status"] == "unchanged"
    assert shop.registry.inherited == []
    assert shop.promote(1)["version"] == 1


def test_what_a_release_erased_or_should_have_hidden(release, shop):
    shop.sql("CREATE EXTENSION citext; ALTER TABLE orders ALTER customer_id TYPE citext USING 'Id' || customer_id")
    shop.sql("UPDATE orders SET customer_id = 'iD6' WHERE customer_id = 'id6' AND product_id % 2 = 0")
    shop.configure(source={"where": "'password=hunter2' IS NOT NULL"})
    release.json(shop, "run")
    release.json(shop, "forget", "id5", "Id6")
    assert shop.run()["status"] == "published"
    assert not shop.sql("SELECT FROM ease.recommendations WHERE lower(user_id) IN ('id5', 'id6')")
    assert not traces(shop, "hunter2")


@pytest.mark.parametrize("release", RELEASES[1:2], indirect=True)
def test_an_erasure_reaches_the_old_tables_and_files_while_their_steps_are_pending(release, shop):
    shop.sql("ALTER TABLE orders ALTER customer_id TYPE text USING 'customer-' || customer_id || '-x'")
    release.json(shop, "run")
    shop.sql("CREATE VIEW own_view AS SELECT count(*) FROM ease.user_lists")  # This keeps the old tables from going.
    shop.promote(1)  # This converts the tables, and takes none of the other steps.
    assert {"ease.user_lists", "ease.user_histories"} <= set(traces(shop, "customer-5-x"))

    # No step is taken under faulty settings, so only the artifact's conversion can take the user out of that.
    shop.configure(model={"misspelt": 1})
    assert "Run `ease upgrade`" in shop.ease("forget", "customer-5-x", status=1).stderr
    assert all("/artifacts/" in str(place) for place in traces(shop, "customer-5-x"))
    shop.configure(model={"misspelt": None})
    shop.ease("upgrade")
    assert shop.value("SELECT pending_upgrades FROM ease.installation") == ["old tables", "old requests"]
    assert not traces(shop, "customer-5-x")

    shop.ease("forget", "customer-6-x")
    assert not traces(shop, "customer-6-x")
    assert "ease.user_lists" in traces(shop, "customer-7-x")
    shop.sql("DROP VIEW own_view")
    shop.ease("upgrade")
    assert shop.value("SELECT pending_upgrades FROM ease.installation") == []


def test_an_upgraded_schema_is_the_same_as_a_fresh_one(release, shop, server, role, orders, tmp_path_factory):
    def definitions(project):
        dump = [server.programs / "pg_dump", "--schema-only", "--schema=ease", project.url]
        return [line for line in subprocess.check_output(dump, text=True).splitlines() if not line.startswith("\\")]

    shop.configure(publish={"reader_role": role})
    release.json(shop, "run")
    shop.ease("upgrade")
    with new_project(server, tmp_path_factory.mktemp("fresh")) as fresh:
        fresh.open_shop(orders)
        fresh.configure(publish={"reader_role": role})
        fresh.run()
        assert definitions(shop) == definitions(fresh)


def test_a_version_whose_artifact_is_out_of_reach_answers_from_its_lists_until_that_is_back(release, shop):
    shop.configure(publish={"exclude": "SELECT 1, 30", "k": 20})
    release.json(shop, "run")
    own = shop.column("SELECT item_id FROM ease.recommend(1, 20)")
    away = (shop.folder / ".ease" / "artifacts").rename(shop.folder / "away")
    shop.ease("upgrade")
    had = shop.column("SELECT product_id FROM orders WHERE customer_id = 1")
    assert shop.column("SELECT item_id FROM ease.recommend_now(1, among => %s)", [30, *had, *own[2::-1]]) == own[:3]
    away.rename(shop.folder / ".ease" / "artifacts")
    shop.ease("upgrade")
    assert shop.sql("SELECT FROM ease.recommend_again(1)")
    assert shop.value("SELECT pending_upgrades FROM ease.installation") == []


@pytest.mark.parametrize("release", RELEASES[:1], indirect=True)
def test_an_upgrade_replaces_no_view_of_the_users_that_has_a_new_name_of_ours(release, shop):
    release.json(shop, "run")
    shop.sql("CREATE VIEW ease.bought_together AS SELECT 42 AS item_id")
    assert "someone else's object" in shop.ease("upgrade", status=1).stderr
    assert shop.value("TABLE ease.bought_together") == 42
    shop.sql("ALTER VIEW ease.bought_together RENAME TO my_pairs")
    shop.ease("upgrade")
