"""The everyday commands, in a shop that has visitors and kinds of event."""

import pytest

from tests.support.interests import add, listed, open_with_visitors
from tests.support.project import new_project

STRANGER = 999_999


@pytest.fixture(scope="module")
def shop(server, prefect, tmp_path_factory):
    with new_project(server, tmp_path_factory.mktemp("shop")) as shop:
        open_with_visitors(shop, home={"k": 5}, top={"list": "popular", "k": 3})
        add(shop, "cart", [21, 2], visitor="phone")
        add(shop, "view", [31], visitor="laptop")
        assert shop.run()["status"] == "published"
        yield shop


@pytest.mark.parametrize("user", [None, 1, STRANGER])
def test_a_visitor_gets_the_list_of_the_application(shop, user):
    who = [*([user] if user else []), "--placement", "home", "--visitor", "phone"]
    items = [row["item_id"] for row in shop.json("recommend", *who)]
    assert items == listed(shop, "home", user=user, visitor="phone")
    assert items != listed(shop, "home", user=user)
    assert "shown at rank 2" in shop.ease("explain", *who, items[1]).stdout


def test_a_request_that_lacks_something_says_what(shop):
    assert "Nobody is named" in shop.ease("recommend", "--placement", "home", status=2).stderr
    assert "one user and one item" in shop.ease("explain", 5, "--placement", "home", status=2).stderr
    assert "--placement" in shop.ease("recommend", "--visitor", "phone", status=2).stderr


@pytest.mark.parametrize(("user", "placement"), [(1, "top"), (STRANGER, "home")])
def test_a_popular_entry_scores_only_its_popularity(shop, user, placement):
    [item, *_] = listed(shop, placement, user=user)
    printed = shop.ease("explain", user, item, "--placement", placement).stdout
    assert "at rank 1, for its popularity" in printed
    assert printed.count("its popularity") == 2


def test_an_erasure_shows_a_mistyped_visitor(shop):
    shop.sql("SELECT ease.log_shown('home', NULL::bigint, '{1}', visitor => 'only-shown')")
    printed = shop.ease("forget", "--visitor", "laptop", "--visitor", "only-shown", "--visitor", "lpatop").stdout
    assert "Of the 3 visitor(s) that you named, 2 had events or showings." in printed


def test_the_status_tells_of_a_broken_tracker_once(shop):
    shop.sql("ALTER TABLE shop.cart_adds RENAME added_at TO saved_at")
    assert "events.cart:" in shop.run()["detail"]
    assert shop.ease("status", status=6).stdout.count("events.cart:") == 1
