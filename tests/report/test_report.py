import re
from pathlib import Path

import httpx

from tests.support.project import wait_for

NAME = '<script>alert("x")</script> | [link](http://x) **'


def test_the_report_puts_the_verdict_first_escapes_names_and_holds_no_user(shop, prefect):
    shop.sql("ALTER TABLE orders ALTER customer_id TYPE text USING 'person' || customer_id")
    shop.configure(report={"item_names": f"SELECT id, '{NAME}' || id FROM generate_series(1, 112) AS id"})
    shop.run()
    shop.sql("DELETE FROM orders WHERE customer_id > 'person3'")
    page = Path(shop.run()["report"]).read_text()
    text = page[page.index("<body>") :]
    places = [
        text.index(part)
        for part in ("Version 2 was rejected", "Users went from 600", "user-knn", "<svg", "&lt;script&gt;")
    ]
    assert places == sorted(places)
    assert not re.search(r"<script|person\d|src=|href=", page)

    def latest():
        return httpx.get(f"{prefect}/artifacts/ease-report/latest").json()

    artifact = wait_for(latest)
    assert artifact["data"].startswith("# Version 2 was rejected")
    assert "&#60;script&#62;" in artifact["data"]
    assert not re.search(r"<script|\[link|person\d", artifact["data"])
    run = httpx.get(f"{prefect}/flow_runs/{artifact['flow_run_id']}").json()
    assert (run["state_type"], "Users went from 600" in run["state"]["message"]) == ("FAILED", True)

    def tasks():
        found = httpx.post(f"{prefect}/task_runs/filter", json={"flow_runs": {"id": {"any_": [run["id"]]}}}).json()
        return {task["name"] for task in found} >= {
            "extract",
            "build",
            "train",
            "validate",
            "score",
            "store",
            "publish",
        }

    wait_for(tasks)


def test_a_broken_names_query_only_warns(shop, caplog):
    shop.configure(report={"item_names": "SELECT nothing"})
    assert shop.run()["status"] == "published"
    assert "shown without names" in caplog.text
