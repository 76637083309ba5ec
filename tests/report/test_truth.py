"""What a report says is true of its own version, and of this run."""

from pathlib import Path

from tests.support.browser import browsing
from tests.support.project import ANY_NEW_ROWS


def tone(page):
    return page.locator("header").get_attribute("class").split()[-1]


def to_do(page):
    return page.locator("header p").last.inner_text()


def last_name(prefect):
    return prefect.post("/flow_runs/filter", json={"sort": "START_TIME_DESC", "limit": 1}).json()[0]["name"]


def test_green_means_that_nothing_is_wrong(shop, prefect):
    good = shop.run()
    shop.sql("UPDATE orders SET product_id = 1 + abs(hashtext(concat(customer_id, product_id))) % 112")
    bad = shop.run()
    assert last_name(prefect).startswith("Rejected version 2: ")
    shop.promote(2)
    promoted = Path(shop.json("report")["report"]).read_text()
    shop.rollback()
    still = shop.run()
    with browsing() as page:
        page.goto(Path(good["report"]).as_uri())
        assert tone(page) == "good"
        assert to_do(page) == "There is nothing to do."
        assert "are better than trending" in page.inner_text("main")
        page.set_content(promoted)
        assert tone(page) == "warn"
        assert "need your attention" in to_do(page)
        assert all(text in page.inner_text(".concerns") for text in ("promoted all the same", "than trending items"))
        assert f"{bad['quality']['ndcg']:.3f} against" in page.inner_text("main")
        assert bad["quality"]["ndcg"] < good["quality"]["ndcg"] / 2
        page.goto(Path(still["report"]).as_uri())
        assert tone(page) == "warn"
        assert "still holds the rows of version 2" in page.inner_text("h1")


def test_exits_are_all_there_and_named_and_comparisons_look_back(shop):
    shop.create("products", "id integer, name text", [(n, None if n % 2 else f"מוצר {n}") for n in range(1, 113)])
    shop.configure(catalog={"table": "products", "item": "id", "name": "name"}, gate={"limits": {"rule_effect": 0.9}})
    shop.run()
    top_tens = "SELECT item_id FROM ease.recommendations WHERE rank <= 10 GROUP BY 1 ORDER BY count(*) DESC"
    before = shop.column(top_tens)
    shop.sql("DELETE FROM products WHERE id = ANY (%s)", before[20:35])
    second = shop.run()
    gone = set(before) - set(shop.column(top_tens))
    assert len(gone) == 15
    first = shop.json("report", 1)
    with browsing() as page:
        page.goto(Path(second["report"]).as_uri())
        went = page.locator(".moves", has_text="Went out")
        assert went.locator("h3").inner_text() == "Went out: 15"
        assert set(went.locator("bdi").all_inner_texts()) == {f"Item {item} (not in the catalogue)" for item in gone}
        cards = page.locator(".example li > bdi").all_inner_texts()
        assert {text[:4] for text in cards} == {"Item", "מוצר"}
        page.goto(Path(first["report"]).as_uri())
        assert "What changed" not in page.inner_text("main")


def test_each_kind_of_run_says_what_it_did(shop, prefect):
    shop.configure(gate=ANY_NEW_ROWS)
    shop.run()
    tried = shop.run(dry_run=True, regularization=80)
    assert last_name(prefect) == "Dry run: withheld version 2"
    assert tried["quality"]
    shop.add_orders()
    refreshed = shop.flow("refresh")
    assert last_name(prefect) == "Refresh: unchanged"
    assert "A refresh does not read the source" in Path(refreshed["report"]).read_text()
    shop.run()
    shop.rollback(hold=True)
    held = shop.run(regularization=70)
    assert last_name(prefect) == "Hold: withheld version 4"
    assert held["choices"]["regularization"] == 70
    assert "rollback --hold" not in held["detail"] + Path(held["report"]).read_text()
