"""A campaign puts an item in a slot of a placement for a time."""

import pytest

from tests.support.clock import wait_out_midnight
from tests.support.placements import CAMPAIGNS, open_placements, place, shown
from tests.support.project import wait_for


@pytest.fixture
def home(shop):
    open_placements(shop, home={"k": 5, "campaigns": CAMPAIGNS}).run()
    return shop


def campaigns(shop, rows):
    """Adds and applies campaigns. `rows` is SQL for rows of an item, its slot, its start and its end."""
    shop.sql(f"INSERT INTO campaigns VALUES {rows}")
    shop.ease("rules")


def test_a_campaign_takes_its_slot_once_and_is_marked(home):
    own = shown(home, "'home', 1")
    campaigns(home, f"({own[0]}, 2, NULL, NULL), ({own[0]}, 4, NULL, NULL), (112, 5, NULL, NULL), (111, 6, NULL, NULL)")
    assert shown(home, "'home', 1") == [own[1], own[0], own[2], own[3], 112]
    assert shown(home, "'home', 1", "source") == ["personal", "campaign", "personal", "personal", "campaign"]
    assert shown(home, f"'home', 1, among => '{{112, {own[1]}}}'") == [own[1], 112]
    assert 112 not in shown(home, "'home', 1, exclude => '{112}'")


def test_the_latest_start_has_the_slot_and_the_next_stands_in(home):
    campaigns(
        home,
        "(110, 1, NULL, NULL), (111, 1, now() - interval '2 days', NULL), (112, 1, now() - interval '1 day', NULL)",
    )
    home.sql("INSERT INTO bans VALUES (2, 112)")
    home.ease("rules")
    assert shown(home, "'home', 1")[0] == 112
    assert shown(home, "'home', 2")[0] == 111
    home.sql("DELETE FROM stock WHERE id IN (111, 112)")
    home.ease("rules")
    assert shown(home, "'home', 1", "item_id, source")[0] == (110, "campaign")


def test_campaigns_start_and_end_by_the_clock(home):
    campaigns(home, "(111, 1, NULL, now() + interval '4 s'), (112, 1, now() + interval '3 s', now() + interval '5 s')")
    wait_for(lambda: home.value("SELECT now() > max(ends_at) FROM campaigns"))
    assert "campaign" not in shown(home, "'home', 1", "source")
    campaigns(home, "(110, 1, now() + interval '2 s', NULL)")
    wait_for(lambda: shown(home, "'home', 1")[0] == 110, seconds=30)


def test_dates_are_whole_days_of_the_shop_and_an_item_needs_no_rows(shop):
    zone = "Pacific/Kiritimati"
    wait_out_midnight(zone)
    today = f"(now() AT TIME ZONE '{zone}')::date"
    query = f"VALUES (500, 1, {today}, {today}), (501, 2, {today} - 3, {today} - 1), (502, 3, {today} + 1, NULL)"
    shop.configure(placements={"home": {"campaigns": query}}, schedule={"timezone": zone})
    for _ in range(2):
        shop.run(force=True)
        assert [item for item in shown(shop, "'home', 1") if item >= 500] == [500]
        shop.configure(store={"keep": 1})


def test_a_slot_must_count_from_one(home):
    home.sql("INSERT INTO campaigns VALUES (7, 0, NULL, NULL)")
    assert "gives the item '7' no usable slot" in home.ease("rules", status=2).stderr


def test_a_campaign_uses_up_room_in_its_family(home):
    first = shown(home, "'home', 1")[0]
    home.sql(f"ALTER TABLE products ADD family text; UPDATE products SET family = 'f' WHERE id IN ({first}, 112)")
    home.configure(catalog={"family": "family"})
    home.run()
    campaigns(home, "(112, 3, NULL, NULL)")
    found = shown(home, "'home', 1")
    assert len(found) == 5
    assert first not in found
    place(home, home={"k": 5})
    assert shown(home, "'home', 1")[0] == first
