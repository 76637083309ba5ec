"""The console and `ease status` tell one story of rejections, rollbacks and their ends."""

import html
import re
from datetime import date, timedelta

import pytest

from ease_pipeline.jobs.commands.status import read_status
from tests.support.console import pages_of, words
from tests.support.project import ANY_NEW_ROWS, new_project

BOTS = "INSERT INTO orders SELECT n, 9, now() FROM generate_series(900, 905) AS n"
SECRET = "customer_id::text <> 'hunter2'"
LAST_DAY = date(2026, 3, 10)


def status_of(shop):
    return read_status(shop.settings, None, lambda moment: moment + timedelta(days=1))


def concerns_in(pages):
    listed = re.search(r'<ul class="card concerns">(.*?)</ul>', pages.get("/").text, re.DOTALL)
    return [html.unescape(text).strip() for text in re.findall(r"<li>([^<]*)", listed[1] if listed else "")]


def table_in(page, name):
    table = re.search(rf'<table class="{name}">(.*?)</table>', page.text, re.DOTALL)[1]
    return [words(row) for row in table.split("</tr>")[1:-1]]


@pytest.fixture(scope="module")
def story(server, prefect, orders, tmp_path_factory):
    """Version 2 has bots and two edits, version 3 is rejected, and then readers go back to version 1."""
    with new_project(server, tmp_path_factory.mktemp("story")) as shop:
        shop.open_shop(orders)
        shop.configure(gate=ANY_NEW_ROWS)
        shop.run()
        shop.sql(BOTS)
        shop.configure(publish={"k": 7}, source={"where": SECRET})
        assert shop.run()["status"] == "published"
        shop.sql("CREATE TABLE good AS TABLE orders; DELETE FROM orders WHERE customer_id % 2 = 0")
        assert shop.run()["status"] == "rejected"
        with pages_of(shop) as pages:
            assert "Readers keep version 2." in concerns_in(pages)[0]
            shop.rollback()
            yield shop, pages


def test_one_version_is_named_as_live_and_both_tell_the_same(story):
    shop, pages = story
    status = status_of(shop)
    printed = shop.ease("status", status=6).stdout
    for text in (words(pages.get("/").text), words(pages.get("/report?version=1").text), printed):
        assert re.findall(r"Readers (?:keep|have had) version (\d+)", text) == ["1"]
    told = [warning["detail"] for warning in status["warnings"]] + status["doubts"] + [status["rollback"]]
    assert sorted(concerns_in(pages)) == sorted(told)
    assert all(text in printed for text in told)


def test_a_rejected_version_has_its_cause_in_its_row(story):
    *_, cause, rolled_back, live = table_in(story[1].get("/versions"), "versions")
    assert "of the shop's history is gone" in cause
    assert rolled_back.startswith("2 rolled back")
    assert live.startswith("1 live")


def test_versions_are_compared_from_the_earlier_to_the_later(story):
    shop, pages = story
    page = pages.get("/compare?a=2&b=1")
    assert page.text == pages.get("/compare?a=1&b=2").text
    text = words(page.text)
    first, second, _ = shop.registry.versions
    assert f"went from {first.quality.difference:+.3f} to {second.quality.difference:+.3f}" in text
    assert " ".join(f"{version.metrics['ease']['ndcg@10']:.3f}" for version in (first, second)) in text
    assert f"publish.k {first.settings['publish']['k']} 7 source.where not set SQL" in text
    assert "hunter2" not in text
    assert "made with the same settings" in pages.get("/compare?a=2&b=3").text


def test_earnings_add_up_for_each_placement_in_any_period(story):
    shop, pages = story
    assert "No showings have been counted yet" in pages.get("/earnings").text
    days = [LAST_DAY - timedelta(days=back) for back in range(60)]
    rows = [(day, "mail", None, None, 10, 10, 1, 0.1 if day > days[50] else None, 0) for day in days]
    rows += [(day, "home", None, None, 100, 90, 5, 50.0, 0) for day in days[3:]]
    rows += [(day, "home", "test", arm, 40, 40, 2, 20.0, 0) for day in days[:3] for arm in ("live", "off")]
    shop.insert("ease.placement_days", rows)

    def totals(fields):
        return table_in(pages.get(f"/earnings?{fields}"), "totals")

    assert totals("from=2026-03-04") == [
        "home 640 32 320.00",
        "arm live of test 120 6 60.00",
        "arm off of test 120 6 60.00",
        "in no arm 400 20 200.00",
        "mail 70 7 0.70",
        "All placements 710 39 320.70",
    ]
    assert totals("")[-2] == "mail 280 28 2.80"
    assert totals("") == table_in(pages.get("/"), "totals")
    february = re.search(r'href="/earnings\?([^"]*)">February 2026', pages.get("/earnings").text)[1]
    assert totals(html.unescape(february))[0] == "home 2,800 140 1,400.00"
    assert totals("from=0001-01-01&until=9999-12-31")[-2] == "mail 600 60 –"
    for fields, said in {
        "from=2025-01-01": f"The last such day is {days[50]}",
        "from=yesterday": "“yesterday” is no day",
        "from=2026-03-04&until=2026-03-01": "Swap the two days",
        "from=2030-01-01": f"There are figures from {days[-1]} to {LAST_DAY}",
        "until=0001-01-02": "No showing was counted",
    }.items():
        assert said in pages.get(f"/earnings?{fields}").text


def test_a_rollback_is_not_reported_once_it_is_mended(story):
    """This comes last, since it ends the story."""
    shop, pages = story
    shop.sql("TRUNCATE orders; INSERT INTO orders SELECT * FROM good WHERE customer_id < 900")
    shop.configure(publish={"k": None}, source={"where": None})
    assert shop.run(dry_run=True)["status"] == "unchanged"
    assert status_of(shop)["rolled_back"] == [2]
    assert shop.run()["status"] == "unchanged"
    status = status_of(shop)
    assert (status["status"], status["rolled_back"], status["rollback"]) == ("fresh", [], None)
    assert "rolled back" not in " ".join(concerns_in(pages))
