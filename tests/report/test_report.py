import re
from pathlib import Path

from tests.support.project import wait_for

NAME = '<script>alert("x")</script> | [link](http://x) **'


def test_the_report_puts_the_verdict_first_escapes_names_and_holds_no_user(shop, prefect):
    shop.sql("ALTER TABLE orders ALTER customer_id TYPE text USING 'person' || customer_id")
    shop.configure(report={"item_names": f"SELECT id, '{NAME}' || id FROM generate_series(1, 112) AS id"})
    shop.run()
    shop.sql("DELETE FROM orders WHERE customer_id > 'person3'")
    page = Path(shop.run()["report"]).read_text()
    text = page[page.index("<body>") :]
    parts = (
        "Version 2 was rejected, because about ",
        "Readers have had version 1",
        "ease promote 2",
        "&lt;script&gt;",
        "most recommended",
        "since version 1",
        "NDCG",
        'class="rejection"',
        "λ",
        "optimality",
    )
    places = [text.index(part) for part in parts]
    assert places == sorted(places)
    assert not re.search(r"<script|person\d|src=|href=.[^#]", page)

    def latest():
        return prefect.get("/artifacts/ease-report/latest").json()

    artifact = wait_for(latest)
    assert artifact["data"].startswith("# Version 2 was rejected")
    assert "&#60;script&#62;" in artifact["data"]
    assert not re.search(r"<script|\[link|person\d", artifact["data"])
    run = prefect.get(f"/flow_runs/{artifact['flow_run_id']}").json()
    assert run["state_type"] == "FAILED"
    assert run["state_name"] == "Rejected"
    assert re.match(
        r"Rejected version 2: about \d+% of the shop's history is gone.*; readers stay on version 1",
        run["state"]["message"],
    )

    def tasks():
        found = prefect.post("/task_runs/filter", json={"flow_runs": {"id": {"any_": [run["id"]]}}}).json()
        ended = {task["name"]: task["state_type"] for task in found}
        return ended if ended.get("report") == "COMPLETED" else None

    ended = wait_for(tasks)
    assert ended.keys() >= {"extract", "build", "train", "score", "store", "record"}
    assert "publish" not in ended
    assert "the flow “promote” with version 2" in artifact["data"]
    assert not re.search("[`“]ease ", artifact["data"] + run["state"]["message"])
    assert [name for name, state in ended.items() if state != "COMPLETED"] == ["validate"]


def test_any_kept_version_gets_its_page_again(shop):
    shop.run()
    shop.add_orders()
    shop.run()
    shop.run(force=True, dry_run=True)
    shop.rollback(hold=True)

    def page_of(*version):
        return Path(shop.json("report", *version)["report"]).read_text()

    live = page_of()
    assert "<h1>Version 1 was published" in live
    assert "because somebody rolled back to it, and a hold" in live
    assert "and later rolled back" in page_of(2)
    assert "publish them with “ease promote 3”" in page_of(3)
    assert "Version 9 does not exist" in shop.ease("report", 9, status=2).stderr


def test_a_broken_names_query_only_warns(shop, caplog):
    shop.configure(report={"item_names": "SELECT nothing"})
    assert shop.run()["status"] == "published"
    assert "shown without names" in caplog.text
