"""The report in a real browser, with no network."""

from pathlib import Path

import pytest

from ease_pipeline.onboarding.demo import shop as generated
from ease_pipeline.onboarding.demo.setup import SETTINGS
from ease_pipeline.postgres.queries import query
from tests.support.browser import browsing, screenshot
from tests.support.clock import MIDNIGHT, today
from tests.support.project import new_project


@pytest.fixture(scope="module")
def rejected(server, prefect, tmp_path_factory):
    """The page of a night that lost half of the customers, after two good ones."""
    orders = generated.orders(MIDNIGHT, customers=1200)
    with new_project(server, tmp_path_factory.mktemp("shop")) as shop:
        shop.sql(query("create_demo_shop"))
        shop.insert("shop.products", generated.products().replace("Tent pegs", "<b>" + "Tent_pegs_" * 12))
        shop.config.write_text(SETTINGS)
        for part in (orders[:-150], orders[-150:]):
            shop.insert("shop.orders", part)
            assert shop.run()["status"] == "published"
            shop.sql("UPDATE ease.version_records SET created_at = created_at - interval '2 days'")
        shop.sql("DELETE FROM shop.orders WHERE customer_id % 2 = 0")
        return Path(shop.run()["report"])


@pytest.mark.parametrize(("width", "media"), [(1280, "screen"), (390, "screen"), (700, "print")])
def test_the_page_fits_and_reads_from_the_top(rejected, width, media):
    with browsing() as page:
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(media=media)
        page.goto(rejected.as_uri())
        screenshot(page, f"report-{width}")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert len(page.locator("header > *").all_inner_texts()) == 3
        assert page.locator(".example li").count() == 24
        assert "than trending items" in page.inner_text("body")
        assert page.locator(".checks span").first.inner_text() == "failed"
        assert any(f"{day:%b}" in page.locator("svg").last.text_content() for day in (MIDNIGHT, today()))
        link = page.locator(".concerns a").first
        assert link.bounding_box()["y"] < 800
        link.click()
        assert page.locator("#checks").bounding_box()["y"] < 800
        colours = page.locator(".legend span", has_text="Trending items").locator("i")
        assert len(set(colours.evaluate_all("marks => marks.map(mark => getComputedStyle(mark).color)"))) == 1
        for figure in page.locator("figure").all():
            assert figure.locator(".level").count() == 3
            assert "It " in figure.locator("figcaption").inner_text()
        gaps = "cells => cells.map(cell => parseFloat(getComputedStyle(cell).paddingLeft))"
        assert min(page.locator("td.figure").evaluate_all(gaps)) > 12
