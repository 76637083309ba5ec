"""The demo's storefront, as a newcomer goes through it."""

import re

from playwright.sync_api import expect

from ease_pipeline.onboarding.demo.shop import DEPARTMENTS
from tests.support.browser import browsing, screenshot
from tests.support.servers import stopping

TENTS = ("Two-person tent", "Four-person tent", "Tarp tent")


def addresses(process):
    lines = []
    while line := process.stdout.readline():
        lines.append(line)
        if "The shop:" in line:
            return re.findall(r"http://\S+", "".join(lines))
    raise AssertionError(process.stderr.read())


def go_shopping(page, console, shop):
    page.goto(console)
    page.goto(shop)
    for_you = page.get_by_role("region", name="For you")
    expect(for_you.get_by_role("listitem")).to_have_count(6)
    expect(for_you).not_to_contain_text("personal")
    page.get_by_role("button", name="I agree").click()
    for tent in TENTS:
        page.get_by_role("region", name="Tents").get_by_text(tent).click()
        expect(page.get_by_role("region", name="More like it").get_by_role("listitem").first).to_be_visible()
        page.go_back()
    expect(page.get_by_role("region", name="You looked at").locator("b")).to_have_text(TENTS[::-1])
    personal = for_you.locator("li", has_text="personal").locator("b").all_text_contents()
    assert len(set(personal) & set(DEPARTMENTS["Camping"].split(", "))) >= 3
    screenshot(page, "storefront")

    with page.expect_popup() as opened:
        page.get_by_text("Your clicks in the console").click()
    clicks = opened.value.locator("section", has_text="Their events since the night").last
    for tent in TENTS:
        expect(clicks).to_contain_text(tent)
    screenshot(opened.value, "storefront-console")

    page.get_by_role("region", name="Tents").get_by_text(TENTS[0]).click()
    page.get_by_role("button", name="Add to the cart").click()
    expect(page.get_by_role("region", name="Complete your order")).to_contain_text("Head torch")
    screenshot(page, "storefront-cart")


def test_three_clicks_change_the_home_page_and_show_in_the_console(project):
    try:
        with stopping(project.start("demo", "--storefront")) as process:
            console, shop = addresses(process)
            # The API's port is known only to the shop's pages.
            with browsing("http://127.0.0.1:") as page:
                go_shopping(page, console, shop)
        assert process.returncode == 0
        assert "Traceback" not in process.stderr.read()
    finally:
        project.ease("database", "stop", "--config", "ease-demo/ease.toml")
