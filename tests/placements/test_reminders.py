"""What users and visitors have viewed or saved: in their scores, as reminders, and in the list `viewed`."""

from collections import Counter

import numpy as np
import pytest

from ease_pipeline.core.score_constants import STRONGEST_INTERESTS
from tests.support.interests import add, listed, open_with_visitors, rule_for
from tests.support.placements import experiment
from tests.support.project import new_project

ARMS = {"live": 1, "popular": 1}
CAP = 3
EVERY_ITEM = list(range(1, 127))
# Neither of these users has had anything. Each has a twin, who is a visitor with the same events.
LOOKER = 7001
LOOKED_AT = [29, 31, 33]
BROWSER = 7002
BROWSED = list(range(40, 100, 2))
# Nobody has had these, and only this user has viewed them.
PIONEER = 7003
NEVER_HAD = [501, 502]
BANNED = BROWSED[1]


def twin(user):
    return f"twin-{user}"


@pytest.fixture(scope="module")
def shop(server, prefect, tmp_path_factory):
    with new_project(server, tmp_path_factory.mktemp("shop")) as shop:
        open_with_visitors(
            shop,
            home={"k": 10},
            short={"k": 1},
            long={"k": 60},
            viewed={"list": "viewed", "k": 50},
            popular={"list": "popular", "k": 130},
            similar={"list": "similar", "k": 130},
            search={"list": "search", "k": 130, "given_order": 0},
            offer={"k": 10, "campaigns": f"SELECT {BROWSED[0]}, 1, NULL, NULL"},
            split={"k": 60},
        )
        shop.configure(
            publish={"categories": "SELECT id, department FROM shop.products"},
            experiments={"split": experiment(ARMS, placements=["split"]) | {"unit": "visitor"}},
        )
        for user, items in ((LOOKER, LOOKED_AT), (BROWSER, BROWSED)):
            for person in ({"user": user}, {"visitor": twin(user)}):
                add(shop, "view", items, **person)
                add(shop, "view", items[:2], hours_ago=60, **person)
                add(shop, "cart", items[2:3], hours_ago=30, **person)
        add(shop, "cart", NEVER_HAD, user=PIONEER)
        shop.sql("INSERT INTO shop.bans VALUES (%s, %s)", BROWSER, BANNED)
        assert shop.run()["status"] == "published"
        yield shop


def viewed_by(shop, user):
    return set(listed(shop, "viewed", user=user))


def scores_of(shop, **person):
    return dict(listed(shop, "search", among=EVERY_ITEM, columns="item_id, score", **person))


def test_every_personal_list_labels_its_reminders_and_holds_only_a_few(shop):
    counts = Counter()
    for user in (LOOKER, BROWSER, *range(1, 30)):
        viewed = viewed_by(shop, user)
        for call in (
            "recommend(%s, 10)",
            "recommend(%s, 60)",
            "recommend(%s, 60, ARRAY(SELECT generate_series(1::bigint, 70)))",
            "recommend_now(%s, '{7}')",
            f"recommend_now(%s, among => ARRAY{EVERY_ITEM}, k => 60)",
            "recommend_at('home', %s)",
            "recommend_at('long', %s)",
        ):
            entries = shop.sql(f"SELECT item_id, source FROM ease.{call}", user)
            reminders = {item for item, source in entries if source == "reminder"}
            assert reminders == viewed & {item for item, _ in entries}, call
            counts[len(reminders)] += 1
    assert set(counts) == set(range(CAP + 1))


def test_a_list_is_the_ranking_without_its_surplus_reminders(shop):
    for person in ({"user": BROWSER}, {"visitor": twin(BROWSER)}):
        ranking = list(scores_of(shop, **person))
        surplus = [item for item in ranking if item in BROWSED][CAP:]
        wanted = [item for item in ranking if item not in surplus][:60]
        assert listed(shop, "long", among=EVERY_ITEM, **person) == wanted
        assert rule_for(shop, "long", surplus[0], among=EVERY_ITEM, **person) == "reminder_cap"

    # This page has room for one more, but the night's list had none.
    assert rule_for(shop, "short", surplus[-1], user=BROWSER) == "night_cap"
    sources = listed(shop, "offer", user=BROWSER, columns="source")
    assert sources[0] == "campaign"
    assert 0 < sources.count("reminder") <= CAP


def test_other_lists_neither_label_nor_cap_what_was_viewed(shop):
    lists = [listed(shop, name, user=BROWSER, items=[7], columns="item_id, source") for name in ("popular", "similar")]
    lists.append(listed(shop, "search", user=BROWSER, among=EVERY_ITEM, columns="item_id, source"))
    lists.append(shop.sql("SELECT item_id, source FROM ease.rank_items(%s, %s::bigint[])", BROWSER, EVERY_ITEM))
    in_arm = "SELECT min(n::text) FROM generate_series(1, 50) AS n WHERE ease.visitor_arm('split', n::text) = 'popular'"
    lists.append(listed(shop, "split", user=BROWSER, visitor=shop.value(in_arm), columns="item_id, source"))
    for entries in lists:
        assert sum(item in BROWSED for item, _ in entries) > CAP
        assert "reminder" not in {source for _, source in entries}


def test_a_request_scores_as_the_night_does_also_off_its_list(shop):
    for user, items in ((LOOKER, LOOKED_AT), (BROWSER, BROWSED[2:8])):
        scores = scores_of(shop, user=user)
        for item in items:
            assert scores[item] == pytest.approx(shop.json("explain", user, item)["score"], rel=0.1)


def test_a_visitor_gets_about_what_a_user_with_the_same_events_does(shop):
    interests = """SELECT own.* FROM ease.version_scoring AS s,
                   ease.with_news(ease.with_visitor(ease.asker_of(s, %s::bigint, NULL, true), s, %s), s, NULL) AS a,
                   unnest((a.interests).strongest, (a.interests).weights, (a.interests).scores) AS own
                   ORDER BY 1"""
    for user in (LOOKER, BROWSER):
        of_user = shop.sql(interests, user, "unknown")
        of_visitor = shop.sql(interests, None, twin(user))
        assert len(of_user) == min(len(viewed_by(shop, user)), STRONGEST_INTERESTS)
        assert np.array(of_visitor) == pytest.approx(np.array(of_user), rel=1e-4)

        for items in ([], [7]):
            own = listed(shop, "home", user=user, items=items)
            twins = listed(shop, "home", visitor=twin(user), items=items, exclude=[BANNED])
            assert len(set(own) & set(twins)) >= 8
    reasons = listed(shop, "home", visitor=twin(LOOKER), columns="because_item_id")
    assert set() < set(reasons) - {None} <= set(LOOKED_AT)


def test_neither_a_visit_nor_what_was_saved_drowns_the_other(shop):
    [best_after_visit, *_] = listed(shop, "home", items=[7])
    for person in ({"user": LOOKER}, {"visitor": twin(LOOKER)}):
        assert best_after_visit not in listed(shop, "home", **person)
        assert {best_after_visit, *LOOKED_AT} <= set(listed(shop, "home", items=[7], **person))

    shop.sql("UPDATE ease.personal_lists SET fade = 1e-6 WHERE user_id = 42")
    assert (39, "reminder") in listed(shop, "home", user=42, items=[7], columns="item_id, source")


def test_a_reminder_takes_no_place_of_the_new_items(shop):
    shop.sql("UPDATE ease.version_scoring SET new_item_cap = 0")
    entries = listed(shop, "home", user=PIONEER, items=[7], columns="item_id, source")
    shop.sql("UPDATE ease.version_scoring SET new_item_cap = 5")
    assert {item for item, source in entries if source == "reminder"} == set(NEVER_HAD)


def test_viewed_gives_the_newest_first_under_the_rules_and_is_never_filled_up(shop):
    entries = listed(shop, "viewed", visitor=twin(BROWSER), columns="item_id, source")
    assert entries == [(item, "reminder") for item in BROWSED]
    allowed = [item for item in BROWSED[1:] if item != BANNED]
    assert listed(shop, "viewed", user=BROWSER, items=BROWSED[:1], among=EVERY_ITEM) == allowed
    assert rule_for(shop, "viewed", 1, user=BROWSER) == "not_viewed"
    assert listed(shop, "viewed", among=EVERY_ITEM) == []


def test_somebody_who_has_only_viewed_has_categories_and_is_in_an_audience(shop):
    categories = "SELECT category FROM ease.recommend_categories(%s::bigint)"
    assert shop.column(categories, LOOKER) == shop.column(categories, None) != []
    assert LOOKER in shop.column("SELECT user_id FROM ease.audience(%s, 20)", LOOKED_AT[2])


@pytest.mark.long
def test_plain_scores_have_no_reminders_but_give_the_list_viewed(project):
    open_with_visitors(project, home={"k": 130}, viewed={"list": "viewed"})
    project.sections["model"] = {}
    project.configure(model={"plain": True, "regularization": 50})
    for person in ({"user": LOOKER}, {"visitor": "twin"}):
        add(project, "view", LOOKED_AT, **person)
    project.run()
    for person in ({"user": LOOKER}, {"visitor": "twin"}):
        assert listed(project, "viewed", **person) == LOOKED_AT
        assert listed(project, "home", columns="item_id, source", **person) == listed(
            project, "home", columns="item_id, source"
        )
