"""The console in a real browser, on the demo's shop after a few nights."""

import re

import httpx
import pandas as pd
import pytest
from playwright.sync_api import expect

from ease_pipeline.onboarding.demo import shop as generated
from ease_pipeline.onboarding.demo import simulation
from ease_pipeline.onboarding.demo.setup import SETTINGS, SIMULATED
from ease_pipeline.onboarding.demo.traffic import SINCE_CUSTOMERS_VISIT, VISITOR, views_and_carts
from ease_pipeline.postgres.queries import query
from ease_pipeline.report.readers import when
from tests.support.browser import browsing, screenshot
from tests.support.clock import MIDNIGHT
from tests.support.console import serving, signed_in
from tests.support.project import new_project

HOSTILE = '<img src=x onerror="alert(1)"> 100% tent_pegs'
HEBREW = "שק שינה 2"
PICTURE = "data:image/gif;base64,R0lGODlhAQABAIAAAAUEBAAAACwAAAAAAQABAAACAkQBADs="
PAGES = (
    "/",
    "/search?q=tent",
    "/product?id=29",
    "/customer?id=42&add=3&why=5&find=mat",
    "/customer",
    f"/customer?visitor={VISITOR}&why=5",
    f"/search?q={VISITOR}",
    "/placements",
    "/earnings",
    "/preview?item=29&customer=42&find=tent&where=item.price+<+page.price&max_per=department+=+3",
    "/experiments",
    "/versions",
    "/report?version=3",
    "/compare?a=2&b=3",
)
TABS_TO_SEARCH = 10
# A customer who has bought nothing views two things in this browser, and it then views a third without a login.
SHARED_BROWSER = '<img src=x onerror="alert(1)"> & co'
LOOKER = 5000
LOOKS = [(None, 111), (LOOKER, 109), (None, 57)]


@pytest.fixture(scope="module")
def console(server, prefect, tmp_path_factory):
    """The console of two good nights, and of a third that lost half of the customers, and the carts' times."""
    orders = generated.orders(MIDNIGHT, customers=1200)
    showings, further = simulation.simulate(orders, MIDNIGHT)
    orders = pd.concat([orders, further]).sort_values("created_at")
    with new_project(server, tmp_path_factory.mktemp("shop")) as shop:
        shop.sql(query("create_demo_shop"))
        shop.insert("shop.products", generated.products().replace({"Tent pegs": HOSTILE, "Sleeping bag": HEBREW}))
        shop.sql("ALTER TABLE shop.products ADD picture text DEFAULT 'javascript:alert(1)'")
        shop.sql("UPDATE shop.products SET picture = %s WHERE id = 29", PICTURE)
        shop.insert("shop.customers", generated.customers(1200))
        shop.insert("shop.tracking", showings)
        shop.insert("shop.clicks", simulation.clicks(showings, further))
        for table, rows in views_and_carts(orders, MIDNIGHT).items():
            shop.insert(f"shop.{table}", rows)
        for minutes, (user, product) in enumerate(LOOKS):
            viewed_at = MIDNIGHT - pd.Timedelta(minutes=60 - minutes)
            shop.insert("shop.page_views", [(user, SHARED_BROWSER, product, viewed_at)])
        experiment = SIMULATED.format(simulation.EXPERIMENT, *simulation.experiment_days(MIDNIGHT.date()))
        shop.config.write_text(SETTINGS.replace("[catalog]", '[catalog]\nimage = "picture"') + experiment)
        for part in (orders[:-150], orders[-150:]):
            shop.insert("shop.orders", part)
            assert shop.run()["status"] == "published"
            shop.sql("UPDATE ease.version_records SET created_at = created_at - interval '2 days'")
            shop.sql(query("load_demo_showings"))
        shop.sql(query("load_demo_clicks"))
        shop.ease("impact")
        shop.sql("DELETE FROM shop.orders WHERE customer_id % 2 = 1")
        shop.sql("ALTER TABLE shop.cart_adds RENAME added_at TO saved_at")
        assert shop.run()["status"] == "rejected"
        with serving(shop) as served:
            yield served


@pytest.fixture
def page(console):
    with browsing(console.root) as page:
        messages = []
        page.on("console", lambda message: messages.append(message.text))
        page.goto(console.address)
        yield page
        assert not [text for text in messages if "Content Security" in text]


@pytest.fixture
def visitor(console):
    """A client without a browser, which has the token."""
    with signed_in(console) as client:
        yield client


def names(page, heading):
    section = page.locator("section", has=page.get_by_role("heading", name=heading))
    return section.locator("li div > a").all_inner_texts()


def listed(shop, call):
    return shop.column(f"SELECT name FROM ease.recommend_at({call}) JOIN shop.products ON id = item_id ORDER BY rank")


def test_only_the_token_opens_it_and_only_under_its_own_name(console):
    _, address, root = console
    with httpx.Client(follow_redirects=True, trust_env=False) as client:
        for path in (*PAGES, "/style.css", "/enter", f"/?token={console.token}"):
            assert client.get(root + path).status_code == 401
        for guess in ("", "guess", "é"):
            assert client.get(root, auth=("ease", guess)).status_code == 401
        assert client.get(address, headers={"Host": "shop.example"}).status_code == 403
        opened = client.get(address)
        assert opened.status_code == 200
        assert str(opened.url) == f"{root}/"
        assert console.token not in opened.text
        client.auth = ("ease", console.token)
        assert opened.headers["content-security-policy"].startswith("default-src 'none'; style-src 'self'")
        assert client.get(root, headers={"Host": "127.0.0.1.example:80"}).status_code == 403
        assert client.post(root).status_code == 405
        wrong = (
            "/product?id=x",
            "/product?id=999",
            "/customer?id='",
            "/report?version=9",
            "/compare?a=1",
            "/search?q=%00",
            "/customer?visitor=%00",
            "/x",
        )
        assert [client.get(root + path).status_code for path in wrong] == [404] * len(wrong)
        odd = (
            "/customer?id=99999&add=x&add=5&why=999&segment='",
            "/search?q=%25_\\'{id}",
            "/compare?a=1&b=1&customer=x",
        )
        assert [client.get(root + path).status_code for path in odd] == [200] * len(odd)


def test_pages_open_no_connection_and_hold_nothing_in_between(console, visitor):
    ours = """SELECT pid, state FROM pg_stat_activity
              WHERE datname = current_database() AND application_name = 'ease-pipeline' ORDER BY pid"""
    visitor.get("/search?q=tent")
    before = console.shop.sql(ours)
    assert {state for _, state in before} == {"idle"}
    for path in PAGES:
        assert visitor.get(path).status_code == 200
    assert console.shop.sql(ours) == before

    console.shop.sql(f"SELECT pg_terminate_backend(pid, 10000) FROM ({ours}) AS ours")
    assert "Two-person tent" in visitor.get("/product?id=29").text


def test_no_page_reads_the_erased_users(console, visitor):
    with console.shop.connect(autocommit=False) as holder:
        holder.execute("LOCK ease.erased_users")
        for path in PAGES:
            assert visitor.get(path).status_code == 200, path


def test_an_edit_of_the_settings_shows_on_the_next_page(console, visitor):
    config = console.shop.config
    written = config.read_text()
    assert PICTURE in visitor.get("/product?id=29").text
    try:
        config.write_text(written.replace('image = "picture"', ""))
        assert PICTURE not in visitor.get("/product?id=29").text
        config.write_text(written.replace("[catalog]", "[catalog"))
        broken = visitor.get("/")
        assert broken.status_code == 200
        assert "is not valid TOML" in broken.text
        assert "Two-person tent" in visitor.get("/product?id=29").text
        config.write_text(written.replace("[catalog]", '[catalog]\nimage = "photo"'))
        assert "The key image stands twice" in visitor.get("/").text
    finally:
        config.write_text(written)
    assert PICTURE in visitor.get("/product?id=29").text


def test_names_stay_when_the_spelling_of_their_column_changes(console, visitor):
    def has_name():
        return "Two-person tent" in visitor.get("/product?id=29").text

    assert has_name()
    console.shop.sql('ALTER TABLE shop.products RENAME name TO "Name"')
    try:
        assert has_name()
    finally:
        console.shop.sql('ALTER TABLE shop.products RENAME "Name" TO name')
    assert has_name()


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (390, "dark")])
def test_every_page_fits_and_changes_nothing(console, page, width, scheme):
    shop, _, root = console
    written = "SELECT count(*) FROM ease.showings"
    before = shop.value(written)
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(color_scheme=scheme)
    for place, path in enumerate(PAGES):
        assert page.goto(root + path).status == 200
        name = re.match(r"/([a-z]*)", path)[1] or "overview"
        screenshot(page, f"console-{name}{place}-{width}", wait=0)
        assert page.evaluate("document.documentElement.scrollWidth") <= width, path
        assert page.locator("h1").count() == 1
        assert page.locator("script, [onerror], img[src^=javascript]").count() == 0
    assert shop.value(written) == before


def test_the_overview_leads_to_a_rejected_version_and_to_judging_it(page):
    expect(page.get_by_role("heading", name="2 things need attention")).to_be_visible()
    assert "credit, and not lift" in page.inner_text("main")
    assert "added_at" in page.inner_text(".concerns")
    assert "are simulated" in page.inner_text("main")
    page.get_by_role("link", name="See the report").click()
    expect(page.get_by_role("heading", name="Version 3 was rejected")).to_be_visible()
    page.get_by_role("link", name="See it beside the live version").click()
    assert "ease promote 3" in page.inner_text("main")
    assert page.locator(".pair").count() == 5
    assert page.locator(".pair").first.locator("ol").count() == 2
    page.get_by_role("link", name="Versions").click()
    assert "show no real change since version 1" in page.inner_text("main")
    assert page.locator("svg .margin").count() >= 3


def test_a_product_is_found_and_opened_by_keyboard(console, page):
    for _ in range(TABS_TO_SEARCH):
        page.keyboard.press("Tab")
    page.keyboard.type("TENT two")
    page.keyboard.press("Enter")
    page.get_by_role("link", name="Two-person tent").press("Enter")
    expect(page.get_by_role("heading", name="Two-person tent")).to_be_visible()
    shown = names(page, "“product”")
    assert shown == listed(console.shop, "'product', NULL, '{29}'")
    assert HOSTILE in shown
    assert page.locator(".lead img").evaluate("picture => picture.naturalWidth") == 1
    assert re.search(r"Recommended to\s+[\d.]+%", page.inner_text(".tiles"))
    page.goto(f"{console.root}/search?q=100%25 t_")
    assert page.locator("li div > a").all_inner_texts() == [HOSTILE]


def test_a_customer_gets_what_an_application_would_with_why_and_why_not(console, page):
    shop = console.shop
    page.get_by_role("searchbox").fill("42")
    page.keyboard.press("Enter")
    page.get_by_role("link", name="Customer 42").click()
    had = shop.column(
        "SELECT DISTINCT name FROM shop.orders JOIN shop.products ON id = product_id WHERE customer_id = 42"
    )
    assert sorted(names(page, "What they have had")) == sorted(had)
    before = names(page, "“home”")
    assert before == listed(shop, "'home', 42")
    assert names(page, "“mail”") == listed(shop, "'mail', 42")
    assert all(word in page.inner_text("main") for word in ("because of", "campaign", "being tried out"))

    def find(name, link):
        page.get_by_label("Find a product").fill(name)
        page.keyboard.press("Enter")
        page.get_by_role("link", name=link).first.click()

    find("ukulele", "Add as a click")
    after_click = names(page, "“home”")
    assert after_click != before
    assert after_click == listed(shop, "'home', 42, '{109}'")
    find(had[0], "Why not?")
    assert "had it already" in page.locator(".remark").first.inner_text()
    page.get_by_role("link", name="Remove Ukulele").click()
    assert names(page, "“home”") == before


def search_and_open(page, text, link):
    page.get_by_role("searchbox").first.fill(text)
    page.keyboard.press("Enter")
    page.get_by_role("link", name=link).click()


def test_a_customer_has_events_by_kind_and_reminders(page):
    search_and_open(page, "42", "Customer 42")
    assert "Hammock" in names(page, "of the kind “view”")
    assert "Hammock" in names(page, "of the kind “cart”")
    viewed = page.locator("section", has=page.get_by_role("heading", name="“viewed”"))
    expect(viewed.locator("li", has_text="Hammock")).to_contain_text("reminder")
    assert when(MIDNIGHT - SINCE_CUSTOMERS_VISIT) in page.inner_text("main")


def test_a_visitor_gets_what_an_application_would(console, page):
    search_and_open(page, VISITOR, f"Visitor {VISITOR}")
    assert names(page, "of the kind “view”") == ["Camp stove", HEBREW, "Two-person tent"]
    assert names(page, "of the kind “cart”") == ["Camp stove"]
    given = "ease.recommend_page('{home}', NULL, %s) JOIN shop.products ON id = item_id"
    assert names(page, "“home”") == console.shop.column(f"SELECT name FROM {given} ORDER BY rank", VISITOR)
    assert names(page, "“home”") != listed(console.shop, "'home', NULL")


@pytest.mark.parametrize("unit", ["user", "visitor"])
def test_an_arm_stands_on_the_page_of_whoever_the_experiment_splits(console, visitor, unit):
    shop = console.shop
    [(unit_before, end)] = shop.sql("SELECT unit, ends_at FROM ease.experiment_records")
    change = "UPDATE ease.experiment_records SET unit = %s, ends_at = %s"
    shop.sql(change, unit, MIDNIGHT + pd.Timedelta(days=9))
    try:
        pages = {
            "user": visitor.get("/customer?id=42").text,
            "visitor": visitor.get(f"/customer?visitor={VISITOR}").text,
        }
        arm = shop.value("SELECT arm FROM ease.recommend_page('{home}', 42, %s) LIMIT 1", VISITOR)
    finally:
        shop.sql(change, unit_before, end)
    for whose, text in pages.items():
        assert re.findall(r"arm <bdi>(\w+)", text) == ([arm] if whose == unit else [])
    assert ("has its own arm" in pages["user"]) == (unit == "visitor")


def test_a_browsers_page_has_nothing_of_its_account_which_has_only_viewed(page):
    search_and_open(page, str(LOOKER), f"Customer {LOOKER}")
    assert names(page, "of the kind “view”") == ["Tomato seeds", "Ukulele", "Songbook"]
    search_and_open(page, SHARED_BROWSER, f"Visitor {SHARED_BROWSER}")
    expect(page.get_by_role("heading", name=f"Visitor {SHARED_BROWSER}")).to_be_visible()
    assert names(page, "of the kind “view”") == ["Tomato seeds"]
    assert names(page, "“viewed”") == ["Tomato seeds"]
    assert str(LOOKER) not in page.content()
    assert page.locator("[onerror]").count() == 0


def test_placements_and_experiments(page):
    page.get_by_role("link", name="Earnings").click()
    page.get_by_role("link", name="7 days").click()
    expect(page.get_by_role("columnheader", name="Clicks")).to_be_visible()
    page.get_by_role("link", name="Placements").click()
    expect(page.get_by_role("row", name=re.compile("Four-person tent 2 running"))).to_be_visible()
    page.get_by_role("link", name="Experiments").click()
    assert page.locator("svg.interval").count() == 2
    for term in ("adjusted", "rows for each user", "very likely"):
        assert term in " ".join(page.locator("figure").all_inner_texts())
        assert term.capitalize() in page.locator(".words dt").all_inner_texts()


def test_a_rule_is_tried_on_a_product(console, page):
    page.goto(f"{console.root}/preview?placement=product")
    page.get_by_role("textbox", name="Product", exact=True).fill("two-person")
    page.get_by_label("where").fill("item.prize < 20")
    page.get_by_role("button", name="Try it").click()
    expect(page.get_by_role("alert")).to_contain_text("price")
    page.get_by_label("where").fill("item.price < 20")
    page.get_by_role("button", name="Try it").click()
    expect(page.locator("pre")).to_have_text('where = "item.price < 20"')
    assert names(page, "Now") == listed(console.shop, "'product', NULL, '{29}'")
    cheap = console.shop.column("SELECT name FROM shop.products WHERE price < 20")
    assert set() < set(names(page, "With this rule")) <= set(cheap)
    assert not set(names(page, "Now")) <= set(cheap)
