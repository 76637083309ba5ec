"""Each version has a held-out score of its own lists, and `ease compare` sets two settings side by side."""

import pytest

from tests.support.project import ADJUSTED

SHOWN = "SELECT count(DISTINCT item_id) FROM ease.recommendations WHERE rank <= 10"


def test_the_score_follows_the_signals_the_rules_and_the_rows(shop):
    shop.configure(model=ADJUSTED, publish={"k": 20})
    result = shop.run()
    good = result["quality"]
    assert good["difference"] > good["margin"] > 0
    assert good["coverage"] == pytest.approx(shop.value(SHOWN) / 112)
    assert f"NDCG@10 {good['ndcg']:.3f} against {good['trending']:.3f}" in result["detail"]
    in_view = shop.frame("SELECT * FROM ease.list_quality").loc[:, "users":"without_reminders"]
    assert in_view.to_dict("records") == [good]

    shop.configure(model={"blend": 100})
    blended = shop.run(dry_run=True)["quality"]
    assert blended["ndcg"] < 0.7 * good["ndcg"]
    assert blended["coverage"] < 0.5 * good["coverage"]
    shop.configure(
        model=ADJUSTED,
        publish={"categories": "SELECT DISTINCT product_id, product_id / 14 FROM orders", "category_cap": 1},
    )
    assert shop.run(dry_run=True)["quality"]["ndcg"] < good["ndcg"]
    shop.configure(publish={"categories": None, "category_cap": None})
    shop.sql("UPDATE orders SET product_id = 1 + abs(hashtext(CAST(ctid AS text))) % 112")
    scrambled = shop.run()["quality"]
    assert scrambled["difference"] < scrambled["margin"]
    assert f"{scrambled['ndcg']:.3f} ±" in shop.ease("versions").stdout


def test_compare_gives_the_paired_difference_and_writes_nothing(shop):
    shop.configure(
        model=ADJUSTED | {"blend": 100},
        report={"item_names": "SELECT n, '[b]No. ' || n FROM generate_series(1, 112) AS n"},
    )
    (shop.folder / "a.toml").write_text(shop.config.read_text())
    shop.configure(model=ADJUSTED, source={"where": "customer_id > 20"})
    found = shop.json("compare", "a.toml", "ease.toml")
    assert found["verdict"] == "better"
    assert 0 < found["low"] < found["difference"] < found["high"]
    assert found["difference"] == pytest.approx(found["b"]["ndcg"] - found["a"]["ndcg"])
    assert found["b"]["coverage"] > found["a"]["coverage"]
    same = shop.json("compare", "a.toml", "a.toml")
    assert same["verdict"] == "undecided"
    assert same["difference"] == 0
    assert same["overlap"] == 1
    assert same["a"] == found["a"]

    printed = shop.ease("compare", "ease.toml", "a.toml").stdout
    assert printed.startswith("a.toml is worse than ease.toml.")
    assert "Somebody who had [b]No. " in printed
    assert shop.value("SELECT to_regnamespace('ease')") is None
    assert shop.stored_files() == {}
    shop.configure(source={"where": "customer_id < 5"})
    assert "too little data" in shop.ease("compare", "ease.toml", "a.toml", status=1).stderr
