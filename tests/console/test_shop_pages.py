"""The pages of merchandisers and support agents, in a shop whose ids are text and whose clocks are far from UTC."""

import html
import re
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qs
from zoneinfo import ZoneInfo

import pytest

from ease_pipeline.console.why_not import CAUSES
from ease_pipeline.report.standing import RULES
from tests.support.browser import browsing, screenshot
from tests.support.console import serving, signed_in
from tests.support.pictures import certified, serving_pictures
from tests.support.placements import CAMPAIGNS, PAIRS, open_placements
from tests.support.project import new_project

ZONE = "Asia/Tokyo"
LONG_NAMES = {
    "n1": "Hand-thrown stoneware teapot with bamboo handle, removable steel strainer and two cups, " * 3,
    "n2": "Donaudampfschifffahrtsgesellschaftskapitänsmütze" * 4,
}
WHERE = "item.price > page.price"
BOOST = "CASE WHEN item.price = 8 THEN 0 ELSE 2 END"
PLACEMENTS = {
    "home": {
        "k": 6,
        "campaigns": CAMPAIGNS,
        "eligible_items": "SELECT id, CASE WHEN id = 'n13' THEN 'trade' END FROM products WHERE id <> 'n12'",
    },
    "product": {"list": "similar", "k": 4, "never_together": PAIRS, "campaigns": "SELECT 'n60', 1, NULL, NULL"},
    "together": {"list": "together", "k": 4},
    "dearer": {
        "list": "similar",
        "k": 4,
        "where": WHERE,
        "boost": BOOST,
        "max_per": {"brand": 2},
        "picks": "VALUES ('n5', 'n90'), ('n5', 'n93')",
        "campaigns": "SELECT 'n1', 4, NULL, NULL",
    },
}
# Each has its item, its slot, and the days from now on which it starts and ends.
CURRENT = [
    ("n1", 1, -2, None),
    ("n2", 1, -9, None),
    ("n12", 2, None, None),
    ("n13", 3, None, None),
    ("n14", 4, None, None),
    ("n1", 5, None, None),
    ("n15", 7, None, None),
]
PLANNED = [(f"n{20 + day % 30}", 2, day, day + 1) for day in range(1, 131)]
PAST = [("n16", 2, -5, -4), ("n17", 2, 9, 8)]
NOW = datetime.now(UTC)
CUSTOMER = "n7"


def from_now(days):
    return None if days is None else NOW + timedelta(days=days)


def in_tokyo(moment):
    local = moment.astimezone(ZoneInfo(ZONE))
    return f"{local.day} {local:%B %Y, %H:%M} JST"


@pytest.fixture(scope="module")
def console(server, prefect, orders, tmp_path_factory):
    with new_project(server, tmp_path_factory.mktemp("shop")) as shop:
        shop.open_shop(orders)
        open_placements(shop, "text", "'n' || @", **PLACEMENTS)
        shop.sql("""
            ALTER TABLE products ADD name text, ADD picture text, ADD brand text, ADD price integer;
            UPDATE products AS p SET name = 'Product ' || place, brand = 'Brand ' || place % 3, price = place
            FROM every_item AS e WHERE e.id = p.id;
            INSERT INTO products (id, boost, name) VALUES ('fresh', 1, 'Ölkanne'), ('n3 ', 1, 'Spaced');
            INSERT INTO stock VALUES ('fresh'), ('n3 ');
            DELETE FROM stock WHERE id = 'n14'
        """)
        for item, name in LONG_NAMES.items():
            shop.sql("UPDATE products SET name = %s WHERE id = %s", name, item)
        rows = [(item, slot, from_now(start), from_now(end)) for item, slot, start, end in CURRENT + PLANNED + PAST]
        shop.insert("campaigns", rows)
        catalog = {"name": "name", "image": "picture", "attributes": ["brand", "price"]}
        shop.configure(catalog=catalog, schedule={"timezone": ZONE})
        assert shop.run()["status"] == "published"
        with serving(shop) as served:
            yield served


@pytest.fixture(scope="module")
def read(console):
    """A function that gives the HTML of a page."""
    with signed_in(console) as client:
        yield lambda path, **fields: client.get(path, params=fields).raise_for_status().text


def words(markup):
    text = re.sub(r"</?(bdi|a|code)\b[^>]*>|[\u2068\u2069]", "", markup)
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", text)).split())


def parts(markup, tag, kind=""):
    return re.findall(rf"<{tag}\b[^>]*{kind}[^>]*>(.*?)</{tag}>", markup, re.DOTALL)


def items_in(markup):
    return re.findall(r'href="/product\?id=(\w+)', markup)


def section(markup, placement):
    [found] = [part for part in parts(markup, "section") if f"<bdi>{placement}</bdi>" in part.partition("</h2>")[0]]
    return found


def campaigns(markup):
    """Each row's item, with the text of its other cells."""
    rows = [parts(row, "td") for table in parts(markup, "table", "campaigns") for row in parts(table, "tr")]
    return [(*items_in(cells[0]), *map(words, cells[1:])) for cells in rows if cells]


def served(shop, call):
    return shop.column(f"SELECT item_id FROM ease.recommend_at({call}) ORDER BY rank")


@contextmanager
def changed(shop, change, undo):
    shop.sql(change)
    try:
        shop.ease("rules", "--force")
        yield
    finally:
        shop.sql(undo)
        shop.ease("rules", "--force")


def test_a_campaign_is_running_only_if_readers_get_it(console, read):
    rows = campaigns(section(read("/placements"), "home"))[: len(CURRENT)]
    states = {(item, int(slot)): state for item, slot, state, _, _ in rows}
    kept_out = "not shown It is kept out, because"
    assert states == {
        ("n1", 1): "running",
        ("n2", 1): f"{kept_out} {LONG_NAMES['n1'][:60].rstrip()}… has the slot.",
        ("n12", 2): f"{kept_out} the product is not among the placement's eligible items.",
        ("n13", 3): "shown to some It is shown only in the segment “trade”. "
        "Elsewhere, the product is not among the placement's eligible items.",
        ("n14", 4): f"{kept_out} the product is sold out, withdrawn or unknown.",
        ("n1", 5): f"{kept_out} the product has an earlier slot already.",
        ("n15", 7): f"{kept_out} the placement has no such slot.",
    }
    given = "SELECT item_id FROM ease.recommend_at('home', NULL, segment => %s) WHERE source = 'campaign'"
    assert console.shop.column(given, None) == ["n1"]
    assert console.shop.column(given, "trade") == ["n1", "n13"]


def test_a_campaign_that_depends_on_the_page_is_shown_to_some(console, read):
    pair = "INSERT INTO pairs SELECT item_id, 'n60' FROM ease.popular_items WHERE item_id <> 'n60' LIMIT 1"
    with changed(console.shop, pair, "DELETE FROM pairs"):
        [(_, _, state, _, _)] = campaigns(section(read("/placements"), "product"))
    assert re.fullmatch(r"shown to some It is shown beside 1[01] of the 1[12] most popular .* kept apart .*", state)


def test_every_campaign_can_be_reached_with_the_soonest_first_in_the_shops_zone(read):
    home = section(read("/placements"), "home")
    starts = [in_tokyo(from_now(day)) for _, _, day, _ in PLANNED]
    rows = campaigns(home)
    assert [start for _, _, state, start, _ in rows if state.startswith("planned")] == starts[:10]
    assert [state for _, _, state, _, _ in rows[-2:]] == ["never runs It ends before it starts.", "ended"]
    assert "These are 10 of 130. See all 130" in words(home)
    listed = []
    markup = home
    while further := re.search(r'href="/placements\?([^"]+)">See (all|the next)', markup):
        markup = read("/placements", **parse_qs(html.unescape(further[1])))
        listed += [start for _, _, _, start, _ in campaigns(markup)]
    assert listed == starts


@pytest.mark.parametrize("path", ["/placements", "/product", "/customer"])
def test_a_page_says_when_the_rules_were_last_read(console, read, path):
    shop = console.shop
    last = shop.value("SELECT read_at FROM ease.rule_records WHERE name = 'stock'")
    assert f"were last read on {in_tokyo(last)}" in words(read(path, id="n5"))
    assert "Is it running?" not in read(path, id="n5")
    shop.sql("UPDATE ease.rule_records SET read_at = read_at - interval '3 hours'")
    try:
        assert "3 hours ago, so later changes are not in force" in words(read(path, id="n5"))
    finally:
        shop.sql("UPDATE ease.rule_records SET read_at = read_at + interval '3 hours'")


def test_no_page_has_a_time_in_utc(read):
    for path in ("/", "/placements", "/versions", "/report", "/compare"):
        text = words(read(path, version=1, a=1, b=1))
        assert "JST" in text, path
        assert "UTC" not in text, path


def reach(read, item):
    text = words(read("/product", id=item))
    count, asked = re.search(r"Recommended to \S+ (\d+) of a sample of (\d+)", text).groups()
    return int(count) / int(asked), text


def test_the_share_of_customers_counts_campaigns_and_sell_outs(console, read):
    share, text = reach(read, "n1")
    assert share == 1
    assert "The placement “home” 100% by a campaign 100%" in text
    assert "Recommended to nobody It is sold out" in words(read("/product", id="n14"))
    assert reach(read, "n2")[0] < 1
    # The campaign that stands in for it gets the slot.
    with changed(console.shop, "DELETE FROM stock WHERE id = 'n1'", "INSERT INTO stock VALUES ('n1')"):
        assert "Recommended to nobody" in words(read("/product", id="n1"))
        assert reach(read, "n2")[0] == 1


def answer(read, item, placement="home", **fields):
    markup = read("/customer", id=CUSTOMER, why=item, **fields)
    [found] = parts(section(markup, placement) if placement else markup, "p", "answer")
    return words(found)


def test_why_not_has_an_answer_of_its_own_for_each_cause(console, read):
    shop = console.shop
    had = shop.value("SELECT max(product_id) FROM orders WHERE customer_id = %s", CUSTOMER)
    banned, gone = served(shop, f"'home', '{CUSTOMER}'")[1:3]
    change = f"""
        INSERT INTO bans VALUES ('{CUSTOMER}', '{banned}');
        CREATE TABLE gone AS SELECT * FROM products WHERE id = '{gone}';
        DELETE FROM products WHERE id = '{gone}';
        DELETE FROM stock WHERE id = '{gone}'
    """
    undo = f"DELETE FROM bans; INSERT INTO products TABLE gone; INSERT INTO stock VALUES ('{gone}'); DROP TABLE gone"
    expected = {
        "n14": "it is sold out",
        gone: "no longer in the shop's catalogue",
        "fresh": "on offer, but too new",
        banned: "blocked it for this customer",
        had: "they have had it already",
        "n12": "limited to a selection",
        "n2": "another campaign has that slot",
        "n1": "shown in place 1, because the shop has a campaign",
    }
    with changed(shop, change, undo):
        answers = {item: answer(read, item) for item in expected}
        # A selection is filled up with its new items, so only a list without one lacks them altogether.
        assert "others come first" in answers["fresh"]
        answers["fresh"] = answer(read, "fresh", "together", add="n5")
    for item, text in answers.items():
        assert [other for other, phrase in expected.items() if phrase in text] == [item], text
    assert answer(read, "n999", None).startswith("No product is known by the id “n999”")


def test_every_cause_that_explain_knows_has_words_without_a_setting():
    assert CAUSES.keys() >= RULES.keys()
    assert len(set(CAUSES.values())) == len(CAUSES)
    assert not [text for text in CAUSES.values() if re.search(r"\w[_.]\w|\[", text)]


@pytest.mark.parametrize("pasted", ["{} ", " {}", "\u00a0{}\t", "\ufeff{}\u200b\r\n"])
def test_a_pasted_id_is_the_same_id(read, pasted):
    customer = pasted.format(CUSTOMER)
    item = pasted.format("n5")
    plain = parts(read("/customer", id=CUSTOMER, add="n5", why="n5"), "section", "placement")
    assert parts(read("/customer", id=customer, add=item, why=item), "section", "placement") == plain
    assert f"Customer {CUSTOMER} Their history" in words(read("/search", q=customer))
    assert items_in(read("/search", q=item)) == ["n5"]
    assert words(*parts(read("/product", id=item), "h1")) == "Product 5"


def test_an_id_that_really_ends_in_a_space_is_kept_apart(read):
    assert [words(*parts(read("/product", id=item), "h1")) for item in ("n3", "n3 ")] == ["Product 3", "Spaced"]


def test_a_list_that_is_cut_says_so(read):
    assert "There are more" in read("/search", q="product")
    assert "There are more" in read("/customer", find="product")
    assert "There are more" not in read("/customer", find="olkanne")
    assert "These are the first 12" in read("/product", id="n5")
    assert "Only the latest 20 count" in read("/customer", add=[f"n{number}" for number in range(1, 23)])


def test_a_products_page_has_what_its_placements_serve_alone_and_together(console, read):
    shop = console.shop
    alone = read("/product", id="n5")
    together = read("/product", id="n5", spot=["product", "together", "home", "together"])
    on_one_page = "SELECT item_id FROM ease.recommend_page('{product,together}', NULL, items => '{n5}') "
    for name in ("product", "together"):
        assert items_in(section(alone, name)) == served(shop, f"'{name}', NULL, '{{n5}}'")
        assert items_in(section(together, name)) == shop.column(f"{on_one_page} WHERE placement = %s", name)
    assert section(alone, "together") != section(together, "together")


def test_a_placements_rules_are_shown_and_its_picks_come_first(console, read):
    for markup in (read("/placements"), read("/product", id="n5")):
        text = words(section(markup, "dearer"))
        assert f"Only where {WHERE} Boosted by {BOOST} Limited to at most 2 with the same brand" in text
    dearer = section(read("/product", id="n5"), "dearer")
    assert items_in(dearer) == served(console.shop, "'dearer', NULL, '{n5}'")
    assert words(parts(dearer, "li")[0]).endswith("Product 90 the shop's pick")
    assert "brand Brand 2 price 5" in words(read("/product", id="n5"))


def test_each_list_leads_to_a_preview_of_the_same_request(read):
    for path, fields in (("/product", {"id": "n5"}), ("/customer", {"id": CUSTOMER, "add": "n5"})):
        dearer = section(read(path, **fields), "dearer")
        [address] = re.findall(r'href="/preview\?([^"]+)', dearer)
        preview = read("/preview", **parse_qs(html.unescape(address)))
        assert items_in(parts(dearer, "ol")[0]) in map(items_in, parts(preview, "ol"))


def test_a_refused_rule_is_told_beside_the_one_that_stays(console, read):
    shop = console.shop
    shop.configure(placements={"dearer": PLACEMENTS["dearer"] | {"where": "item.prize > 1"}})
    try:
        shop.ease("rules", status=2)
        text = words(section(read("/placements"), "dearer"))
        assert "Not all of them could be applied" in read("/product", id="n5")
    finally:
        shop.configure(placements=PLACEMENTS)
        shop.ease("rules")
    assert "prize" in text
    assert f"Only where {WHERE}" in text


def test_why_not_names_the_placements_rule_with_the_values_that_it_saw(console, read):
    def at_dearer(item):
        return answer(read, item, "dearer", add="n5")

    assert at_dearer("n4").endswith(f"which is “{WHERE}”. It has the price “4”. Product 5 has the price “5”.")
    assert "shown in place 1, because the shop has picked it" in at_dearer("n90")
    assert f"gives it no weight at all. The boost is “{BOOST}”. It has the price “8”." in at_dearer("n8")
    # Both picks are of that brand too.
    assert at_dearer("n6").endswith("The shop allows at most 2 with the same brand. It has the brand “Brand 0”.")
    third = served(console.shop, f"'dearer', '{CUSTOMER}', '{{n5}}'")[2]
    assert at_dearer(third).endswith(f"by “{BOOST}”. It has the price “{third[1:]}”. So its score counts 2 times.")


def test_a_campaign_meets_the_placements_condition_page_by_page(read):
    rows = campaigns(section(read("/placements"), "dearer"))
    [(_, _, state, _, _)] = rows
    assert re.fullmatch(
        r"seldom or never shown It is kept out beside each of the \d+ most popular .* condition\.", state
    )


def test_a_broken_picture_column_is_told_and_leaves_the_names(console, read):
    console.shop.sql("ALTER TABLE products RENAME picture TO photo")
    try:
        text = words(read("/product", id="n5"))
    finally:
        console.shop.sql("ALTER TABLE products RENAME photo TO picture")
    assert "Product 5 id n5" in text
    assert "Items are shown without pictures" in text


def test_long_names_leave_rows_and_a_phones_tables_whole(console):
    too_wide = """[...document.querySelectorAll('main *')]
        .filter(element => !element.closest('.scroll, .name, .reason'))
        .filter(element => element.getBoundingClientRect().right > innerWidth)
        .map(element => element.outerHTML.slice(0, 80))"""
    tallest = "Math.max(0, ...[...document.querySelectorAll('.products > li')].map(card => card.offsetHeight))"
    split_words = """[...document.querySelectorAll('.parts tr > :first-child, .reach th.figure')].filter(cell => {
        const text = document.createRange();
        text.selectNodeContents(cell);
        return text.getClientRects().length > 1;
    }).map(cell => cell.textContent)"""
    paths = (
        "/compare?a=1&b=1",
        "/report?version=1",
        "/placements",
        "/product?id=n1",
        "/product?id=n2",
        f"/customer?id={CUSTOMER}&add=n1&add=n2&why=n2",
    )
    with browsing(console.root) as page:
        page.goto(console.address)
        for width in (1280, 360):
            page.set_viewport_size({"width": width, "height": 800})
            for place, path in enumerate(paths):
                page.goto(console.root + path)
                screenshot(page, f"shop-{place}-{width}", wait=0)
                assert page.evaluate(too_wide) == [], path
                assert page.evaluate(split_words) == [], path
                assert page.evaluate(tallest) <= 130, path


def test_pictures_load_over_https_and_from_a_host_that_wants_a_referer(console, tmp_path):
    shop = console.shop
    with (
        serving_pictures(tls=certified(tmp_path)) as secure,
        serving_pictures(wants_referer=True) as choosy,
        serving_pictures(tls=certified(tmp_path), wants_referer=True) as both,
    ):
        hosts = {"n101": secure, "n102": choosy, "n103": both}
        for item, host in hosts.items():
            shop.sql("UPDATE products SET picture = %s WHERE id = %s", f"{host.root}/{item}.gif", item)
        with browsing(console.root, *(host.root for host in hosts.values()), ignore_https_errors=True) as page:
            page.goto(console.address)
            for item in hosts:
                page.goto(f"{console.root}/product?id={item}&customer={CUSTOMER}")
                picture = page.locator(".lead img")
                assert picture.evaluate("picture => picture.decode().then(() => picture.naturalWidth)") == 1
    shop.sql("UPDATE products SET picture = NULL")
    for host in hosts.values():
        # The origin is all that a host learns: no token, no customer and no search.
        assert {headers["Referer"] for headers in host.received} == {f"{console.root}/"}
        for headers in host.received:
            assert console.token not in str(headers)
            assert not headers["Cookie"]
            assert not headers["Authorization"]
