"""Requests and erasures know the links of every kept version, whether or not a night has accepted them."""

import pytest

from ease_pipeline.jobs.night import making
from tests.jobs.test_visitors import browsed, had, links, order, renamed, stored_data, traces_of, view
from tests.support.interests import listed

__all__ = ["browsed"]


def had_by_browser(shop, cookie, user=None):
    return set(listed(shop, "again", user=user, visitor=cookie))


@pytest.fixture
def logged_in(browsed):
    """Customer 30 has logged in on the stranger's browser since the live version was made."""
    shop = renamed(browsed)
    shop.configure(placements={"again": {"list": "again", "k": 100}})
    shop.run()
    assert had_by_browser(shop, "stranger-cookie") == {501}
    view(shop, "stranger-cookie", 5, days_ago=1, user=30)
    return shop


def test_a_promoted_dry_run_shows_no_browser_what_it_joined_and_loses_that_with_the_visitor(logged_in):
    shop = logged_in
    shop.ease("promote", shop.run(dry_run=True)["version"])
    assert 501 in had(shop, 30)
    assert not had_by_browser(shop, "stranger-cookie")
    assert 501 not in had_by_browser(shop, "stranger-cookie", user=31)

    shop.ease("forget", "--visitor", "stranger-cookie")
    assert not had(shop, 30)
    assert all("30" not in data.users.texts() for data in stored_data(shop))
    assert traces_of(shop, "stranger-cookie") == []


@pytest.mark.long
def test_erasing_a_user_erases_a_browser_that_only_a_dry_run_has_linked(logged_in):
    shop = logged_in
    shop.run(dry_run=True)
    assert "1 user(s) and 1 visitor(s)" in shop.ease("forget", 30).stdout
    assert traces_of(shop, "stranger-cookie") == []


@pytest.mark.long
def test_an_erasure_during_a_dry_run_follows_its_links(logged_in, monkeypatch):
    shop = logged_in
    real = making.store

    def late(*arguments):
        shop.ease("forget", "--visitor", "stranger-cookie")
        return real(*arguments)

    monkeypatch.setattr(making, "store", late)
    shop.ease("promote", shop.run(dry_run=True)["version"])
    assert not had(shop, 30)
    assert traces_of(shop, "stranger-cookie") == []


@pytest.mark.long
def test_a_rejected_nights_link_joins_nothing_later_and_goes_with_its_version(browsed):
    shop = browsed
    shop.configure(gate={"warn_only": None})
    shop.run()
    assert not shop.sql("TABLE ease.version_links")
    shop.sql("CREATE TABLE sound AS TABLE orders")
    shop.sql("UPDATE orders SET cookie = 'stranger' WHERE customer_id = 30")
    shop.sql("DELETE FROM orders WHERE customer_id > 100")
    assert shop.run()["status"] == "rejected"
    assert shop.column("SELECT user_id FROM ease.version_links") == [30]

    shop.sql("DELETE FROM orders; INSERT INTO orders TABLE sound")
    order(shop, "another", 1, days_ago=0)
    assert shop.run()["status"] == "published"
    assert 501 not in had(shop, 30)
    assert ("stranger", 30) not in links(shop)
    shop.ease("forget", "--purge", 99)
    assert not shop.sql("TABLE ease.version_links")


@pytest.mark.long
def test_a_dropped_link_is_known_while_an_older_version_holds_its_rows(browsed):
    shop = renamed(browsed)
    shop.run()
    shop.configure(source={"visitor": None}, events={"view": None})
    assert shop.run()["status"] == "published"
    assert not links(shop)
    shop.ease("forget", "--visitor", "own-cookie")
    shop.ease("rollback")
    assert 500 not in had(shop, 1)
