"""The manual's page on HTTP, run as it stands, and ease.js in a real browser."""

import json
import re
import subprocess
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from ease_pipeline.onboarding.demo import shop as generated
from ease_pipeline.postgres.queries import query
from tests.support.api import KEY, bearer, serving_api, token, url_as
from tests.support.browser import browsing
from tests.support.clock import MIDNIGHT
from tests.support.project import new_project, wait_for
from tests.support.servers import in_a_thread, program

MANUAL = (Path(__file__).parents[2] / "docs" / "http.md").read_text()
HOSTILE = '<img src=x onerror="window.hacked = 1"> {item_id} & co'
MORE_SETTINGS = """
[placements.again]
list = "again"
[placements.trial]
[experiments.trial]
placements = ["trial"]
arms = { external = 1, live = 1 }
unit = "visitor"
starts = 2020-01-01
"""


def example(language):
    [code] = re.findall(rf"```{language}\n(.*?)```", MANUAL, re.DOTALL)
    return code


@pytest.fixture(scope="module")
def site(server, prefect, tmp_path_factory):
    """A shop that is set up as the manual says, and a web server that shows `html` as its home page."""

    class Pages(BaseHTTPRequestHandler):
        def do_GET(self):
            is_home = self.path.partition("?")[0] == "/"
            self.send_response(200)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.end_headers()
            self.wfile.write(f"<!doctype html>{site.local(site.html) if is_home else 'Elsewhere'}".encode())

        def log_message(self, *arguments):
            """Logs nothing."""

    with (
        new_project(server, tmp_path_factory.mktemp("shop")) as shop,
        in_a_thread(ThreadingHTTPServer(("127.0.0.1", 0), Pages)) as pages,
    ):
        root = f"http://127.0.0.1:{pages.server_port}"
        shop.sql(query("create_demo_shop"))
        shop.insert("shop.products", generated.products().replace("Tent pegs", HOSTILE))
        shop.sql("ALTER TABLE shop.products ADD link text DEFAULT 'javascript:window.hacked = 1'")
        shop.sql("UPDATE shop.products SET link = '/p/31?at=1:2' WHERE id = 31")
        shop.insert("shop.orders", generated.orders(MIDNIGHT, customers=600))
        settings = example("toml").replace("https://shop.example", root).replace('"price"]', '"price", "link"]')
        shop.config.write_text(settings + MORE_SETTINGS)
        assert shop.run()["status"] == "published"
        shop.sql(example("sql"))
        with serving_api(shop, EASE_DATABASE_URL=url_as(shop, "ease_api")) as api:
            api_root = str(api.base_url)
            site = SimpleNamespace(shop=shop, api=api, root=root, api_root=api_root)
            site.local = lambda text: text.replace("http://127.0.0.1:4400", api_root)
            yield site


@pytest.fixture(scope="module")
def browser(site):
    with browsing(site.root, site.api_root, keeps_pages=True) as page:
        yield page


@pytest.fixture
def page(site, browser):
    """A browser without a cookie, and empty logs. It notes its calls of the API and the errors of its scripts."""
    browser.goto(f"{site.root}/elsewhere")
    browser.context.clear_cookies()
    browser.evaluate("localStorage.clear()")
    site.shop.sql("DELETE FROM ease.event_records; DELETE FROM ease.showing_records")
    browser.calls = []
    errors = []
    listeners = {
        "request": lambda request: "/v1/" in request.url and browser.calls.append(request),
        "pageerror": lambda error: errors.append(error),
    }
    for name, listener in listeners.items():
        browser.on(name, listener)
    yield browser
    for name, listener in listeners.items():
        browser.remove_listener(name, listener)
    assert not errors


def open_with(site, page, body):
    head = "".join(example("html").splitlines()[:2])
    site.html = head + body
    page.goto(site.root)


def spot(name, inside="", entry="<li>{name}</li>"):
    return f'<ul data-ease-placement="{name}">{inside}<template>{entry}</template></ul>'


def logged(site, page, statement, count):
    """Waits for so many rows. The browser goes on meanwhile."""

    def rows():
        page.wait_for_timeout(10)
        found = site.shop.sql(statement)
        return found if len(found) >= count else None

    return wait_for(rows, 60)


def visitor_in(site, arm):
    query = "SELECT min(n::text) FROM generate_series(1, 50) AS n WHERE ease.visitor_arm('trial', n::text) = %s"
    return site.shop.value(query, arm)


EVENTS = "SELECT kind, item_id, placement, user_id, visitor FROM ease.event_records ORDER BY happened_at"
SHOWINGS = "SELECT placement, item_ids, user_id, visitor FROM ease.showings ORDER BY shown_at"


def test_the_manuals_curl_and_server(site, monkeypatch):
    program("curl")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("EASE_API_KEY", KEY)
    home = json.loads(subprocess.check_output(["sh", "-ec", site.local(example("sh"))]))["placements"]["home"]
    shown = json.loads(example("json"))["placements"]["home"]
    assert home.keys() == shown.keys()
    assert home["items"][0].keys() - {"link"} == shown["items"][0].keys()
    assert 29 in [entry["because_item_id"] for entry in home["items"]]

    made = {}
    exec(site.local(example("python")), made)
    assert len(made["items"]) == 10
    assert site.api.items("home", by=bearer(made["token"])) == [entry["item_id"] for entry in made["items"]]
    assert len(site.api.get("/ease.js").content) < 5000


def test_the_manuals_script_does_nothing_before_consent_and_after_it_is_withdrawn(site, page):
    site.html = example("html")
    page.goto(site.root, wait_until="networkidle")
    page.evaluate("ease('event', 'click', 1); ease('consent', 'false'); ease('fill')")
    assert page.calls == []
    assert page.context.cookies() == []
    assert page.evaluate("localStorage.length + sessionStorage.length") == 0

    page.get_by_text("I agree").click()
    expected = site.api.items("similar", items=[29])
    expect(page.locator("li")).to_have_count(len(expected))
    [cookie] = page.context.cookies()
    visitor = cookie["value"]
    assert logged(site, page, SHOWINGS, 1) == [("similar", expected, None, visitor)]
    page.get_by_text("I agree").click()  # A banner may say so twice.
    page.get_by_text(HOSTILE).click()
    page.wait_for_url("**/products/30")
    assert logged(site, page, EVENTS, 2) == [("view", 29, None, None, visitor), ("click", 30, "similar", None, visitor)]
    assert len(site.shop.sql(SHOWINGS)) == 1

    page.goto(site.root)
    page.get_by_text("I agree").click()
    assert logged(site, page, SHOWINGS, 2)[1][-1] == visitor
    page.calls.clear()
    page.evaluate("ease('consent', false); ease('event', 'click', 1); ease('fill')")
    expect(page.locator("li")).to_have_text(["See our sale"])
    assert page.context.cookies() == []
    assert page.calls == []


def test_values_stay_text_and_a_showing_waits_for_the_screen(site, page):
    entry = """<li title="{name}" onclick="'{name}'"><a href="{link}">{name}</a><a href="/find?q={name}"></a>
               <img src="{image}"><script>'{name}'</script></li>"""
    consent = "<script>ease('consent', true, {visitor: 'mine'})</script>"
    hits = spot("home", entry=entry).replace("<ul", '<ul data-ease-among="[30, 31]"')
    open_with(site, page, f'{consent}<p style="height: 300vh"></p>{hits}')
    pegs = page.locator('[data-ease-item="30"]')
    expect(pegs).to_have_attribute("title", HOSTILE)
    assert pegs.locator("a").first.text_content() == HOSTILE
    assert pegs.get_attribute("onclick") == pegs.locator("script").text_content() == "'{name}'"
    assert pegs.locator("a").first.get_attribute("href") is None
    assert pegs.locator("a").last.evaluate("link => new URL(link.href).searchParams.get('q')") == HOSTILE
    assert page.locator('[data-ease-item="31"] a').first.get_attribute("href") == "/p/31?at=1:2"
    assert page.locator("img[src]").count() == 0
    assert page.evaluate("window.hacked") is None
    assert page.context.cookies() == []

    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    assert [call.url.rpartition("/")[2] for call in page.calls] == ["page"]
    pegs.scroll_into_view_if_needed()
    [(_, items, _, visitor)] = logged(site, page, SHOWINGS, 1)
    assert sorted(items) == [30, 31]
    assert visitor == "mine"


def test_a_logout_takes_the_customers_list_away_and_the_external_arm_is_logged(site, page):
    visitor = visitor_in(site, "external")
    consent = f"<script>ease('consent', true, {{visitor: '{visitor}', token: '{token(42)}'}})</script>"
    open_with(site, page, consent + spot("trial", '<li data-ease-item="7">Theirs</li>') + spot("again"))
    bought = site.api.items("again", by=bearer(token(42)))
    assert sorted(logged(site, page, SHOWINGS, 2)) == [("again", bought, 42, visitor), ("trial", [7], 42, visitor)]
    page.get_by_text("Theirs").click()
    assert logged(site, page, EVENTS, 1) == [("click", 7, "trial", 42, visitor)]
    page.evaluate(f"ease('consent', true, {{visitor: '{visitor}'}})")
    assert sorted(logged(site, page, SHOWINGS, 4)[2:]) == [("again", [], None, visitor), ("trial", [7], None, visitor)]
    expect(page.locator("li")).to_have_text(["Theirs"])


@pytest.mark.parametrize("lost", ["/ease.js", "/v1/*"])
def test_without_the_api_the_page_is_as_it_was(site, page, lost):
    page.route(site.api_root + lost, lambda route: route.abort())
    try:
        site.html = example("html")
        page.goto(site.root)
        before = page.content()
        page.get_by_text("I agree").click()
        page.evaluate("ease('fill')")
        page.wait_for_load_state("networkidle")
        assert page.content() == before
    finally:
        page.goto(f"{site.root}/elsewhere")
        page.unroute(site.api_root + lost)


def test_an_event_whose_answer_is_lost_is_sent_again_and_counts_once(site, page):
    def lose_answer(route):
        route.fetch()
        route.abort()

    page.route(f"{site.api_root}/v1/events", lose_answer, times=1)
    open_with(site, page, "<script>ease('consent', true)</script>")
    with page.expect_response("**/v1/events") as second_try:
        page.evaluate("ease('event', 'view', 3)")
    assert second_try.value.status == 204
    assert len(page.calls) == 2
    assert len(site.shop.sql(EVENTS)) == 1


@pytest.mark.parametrize("way", ["back button", "other tab"])
def test_a_logout_and_a_withdrawal_reach_pages_that_were_open(site, page, way):
    consent = f"<script>ease('consent', true, {{token: '{token(42)}'}}); window.isSamePage = true</script>"
    open_with(site, page, consent + spot("again") + '<p data-ease-item="3">Thing</p>')
    expect(page.locator("li").first).to_be_visible()
    site.html = "".join(example("html").splitlines()[:2])

    def elsewhere(call):
        other = page if way == "back button" else page.context.new_page()
        other.goto(f"{site.root}/?account")
        other.evaluate(call)
        if other is page:
            page.go_back(wait_until="commit")
        else:
            other.close()
        assert page.evaluate("window.isSamePage")

    elsewhere("ease('consent', true)")
    wait_for(lambda: page.evaluate("!document.querySelector('li')"), 60)
    page.evaluate("document.querySelector('p').click()")
    [(_, _, _, user, visitor)] = logged(site, page, EVENTS, 1)
    assert user is None
    assert visitor

    elsewhere("ease('consent', false)")
    wait_for(lambda: page.evaluate("!localStorage.ease"), 60)
    page.evaluate("window.called = []; window.fetch = async (address) => called.push(address); null")
    page.evaluate("document.querySelector('p').click(); ease('fill')")
    assert page.evaluate("called") == []
    assert page.context.cookies() == []


@pytest.mark.parametrize("arm", ["live", "external"])
def test_each_route_and_each_login_is_one_view_and_one_showing_in_either_arm(site, page, arm):
    old_recommender = """async function drawOldRecommender(element) {
        await new Promise((done) => setTimeout(done, 200));
        element.querySelector("li").dataset.easeItem = 7;
    }"""
    loaded_twice = "".join(example("html").splitlines()[:2])
    scripts = f"{loaded_twice}<script>{old_recommender}; {example('js')}</script>"
    open_with(site, page, scripts + '<h1 data-ease-view="29"></h1>' + spot("trial", "<li>Theirs</li>"))
    visitor = visitor_in(site, arm)
    steps = [
        f"ease('consent', true, {{visitor: '{visitor}'}}); ease('fill')",
        f"ease('consent', true, {{visitor: '{visitor}', token: '{token(9001)}'}})",
        "history.pushState(0, '', '/?elsewhere'); ease('fill')",
    ]
    for count, step in enumerate(steps, start=1):
        page.evaluate(step)
        showings = logged(site, page, SHOWINGS, count)
        views = logged(site, page, EVENTS, count)
    assert [user for _, _, user, _ in showings] == [user for _, _, _, user, _ in views] == [None, 9001, 9001]
    assert [items == [7] for _, items, _, _ in showings] == [arm == "external"] * 3


def test_an_event_waits_for_a_new_token_and_a_stranger_may_get_lists_without_an_id(site, page):
    open_with(site, page, f"<script>ease('consent', false, {{anonymous: true}})</script>{spot('home')}")
    expect(page.locator("li")).to_have_count(10)
    page.locator("li").first.click()
    assert [call.post_data_json.get("visitor") for call in page.calls] == [None]
    assert page.context.cookies() == []
    with page.expect_response("**/v1/events") as refused:
        page.evaluate(f"ease('consent', true, {{token: '{token(42, exp=1)}'}}); ease('event', 'view', 3)")
    assert refused.value.status == 401
    page.evaluate(f"ease('consent', true, {{token: '{token(42)}'}})")
    assert logged(site, page, EVENTS, 1)[0][:4] == ("view", 3, None, 42)
