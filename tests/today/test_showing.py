"""`ease explain` and the console show today's terms, and the parts add up to what a request gives."""

import pytest

from ease_pipeline.jobs.commands.lookups import Request, explain
from tests.support.browser import browsing, screenshot
from tests.support.console import serving
from tests.support.project import new_project
from tests.support.reading import night, night_clock, read_once
from tests.support.trackers import Tracked

VIEW = "INSERT INTO views VALUES (%s, %s, %s, to_timestamp(%s))"
ORDER = "INSERT INTO orders VALUES (%s, %s, to_timestamp(%s))"
FIRST = 30  # Many people go on from this item to one that is new today.
NEW = 777
BUYER = 5
IDLE = 6
NEWCOMER = 9000
STRANGER = 9001


@pytest.fixture(scope="module")
def shop(server, tmp_path_factory):
    with new_project(server, tmp_path_factory.mktemp("shop")) as project:
        shop = Tracked(project, days=8)
        shop.sections["model"] = {"regularization": 20, "today": True}
        shop.configure(placements={"home": {"k": 5}, "one": {"k": 1}, "beside": {"list": "similar", "k": 3}})
        assert night(shop).status == "published"
        clock = night_clock(shop)
        for customer in range(100, 130):
            shop.sql(VIEW, customer, None, FIRST, clock + customer)
            shop.sql(ORDER, customer, NEW, clock + customer + 1)
        shop.bought = shop.value("SELECT item_id FROM ease.recommend(%s, 1)", BUYER)
        shop.sql(ORDER, BUYER, shop.bought, clock + 200)
        shop.sql(ORDER, NEWCOMER, FIRST, clock + 201)
        shop.sql(VIEW, None, "phone", FIRST, clock + 202)
        read_once(shop)
        yield shop


def parts_of(found):
    return {(part["source"], part["item_id"]) for part in found["parts"]}


@pytest.mark.parametrize(
    ("asking", "call", "source"),
    [
        (Request(str(IDLE)), f"recommend_now({IDLE})", "history"),
        (Request(str(BUYER)), f"recommend_now({BUYER})", "own"),
        (Request(str(IDLE), items=[str(FIRST)]), f"recommend_now({IDLE}, '{{{FIRST}}}')", "next"),
        (Request(str(NEWCOMER)), f"recommend_now({NEWCOMER})", "next"),
        (Request(str(STRANGER), placement="home"), f"recommend_at('home', {STRANGER})", "trending"),
        (Request(None, visitor="phone", placement="home"), "recommend_page('{home}', NULL, 'phone')", "next"),
        (Request(str(IDLE), placement="beside", items=["1"]), f"recommend_at('beside', {IDLE}, '{{1}}')", "list"),
    ],
)
def test_the_parts_add_up_to_the_score_of_the_request(shop, asking, call, source):
    sources = set()
    for rank, item, score, reason in shop.sql(f"SELECT rank, item_id, score, because_item_id FROM ease.{call} LIMIT 4"):
        found = explain(shop.settings, asking, str(item))
        assert found["rank"] == rank
        # The terms fade a little between the two requests.
        assert sum(part["part"] for part in found["parts"]) == pytest.approx(score, rel=2e-3)
        assert found["score"] == pytest.approx(score, rel=2e-3)
        if source != "list":
            assert reason in {None} | {origin for _, origin in parts_of(found)}
        sources |= {part["source"] for part in found["parts"]}
    assert source in sources


def test_an_item_of_today_has_only_todays_terms(shop):
    for user in (IDLE, STRANGER):
        found = explain(shop.settings, Request(str(user), items=[str(FIRST)]), str(NEW))
        assert parts_of(found) == {("trending", None), ("next", FIRST)}
    outranked = explain(shop.settings, Request(str(IDLE), placement="one", items=["1"]), str(NEW))
    assert (outranked["source"], outranked["rule"]) == (None, None)


def test_the_commands_say_what_today_has_changed(shop):
    assert "They had or saw it since the night" in shop.ease("explain", BUYER, shop.bought).stdout
    printed = shop.ease("explain", NEWCOMER, NEW).stdout
    assert f"people go on to it from {FIRST}" in printed
    assert "This is the list of recommend_now" in printed
    assert "This is the night's list" in shop.ease("recommend", IDLE).stdout
    listed = [row["item_id"] for row in shop.json("recommend", IDLE, "--now")]
    assert listed == shop.column("SELECT item_id FROM ease.recommend_now(%s)", IDLE)


def test_list_quality_has_what_tuning_found(shop):
    gain = shop.registry.live.choices.today_gain
    columns = "today_moments, ndcg_without_today, ndcg_with_today, today_margin"
    assert shop.sql(f"SELECT {columns} FROM ease.list_quality") == [
        (gain.moments, gain.without, gain.ndcg, gain.margin)
    ]


def test_the_console_shows_today(shop):
    with serving(shop) as (_, address, root), browsing(root) as page:
        page.goto(address)
        assert "Everybody's events move the lists" in page.inner_text(".today")
        top = shop.value("SELECT item_id FROM ease.today_trend JOIN ease.numbered_items ON number = numbers[1]")
        assert page.inner_text(".today li a") == f"Item {top}"
        page.goto(f"{root}/product?id={FIRST}")
        assert str(NEW) in page.inner_text(".next li")
        page.goto(f"{root}/customer?id={BUYER}&why={shop.bought}")
        assert str(shop.bought) in page.inner_text(".news li")
        assert any("since the night" in text for text in page.locator(".remark").all_inner_texts())
        page.goto(f"{root}/customer?visitor=phone&why={NEW}")
        assert "view" in page.inner_text(".news li")
        assert any("people go on to it from" in text for text in page.locator(".parts").all_inner_texts())
        screenshot(page, "today")
        page.goto(f"{root}/report?version=1")
        assert shop.registry.live.choices.today_in_words in page.inner_text("main")
