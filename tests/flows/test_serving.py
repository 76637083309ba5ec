import os
import subprocess
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import httpx
import psutil
import pytest
from playwright.sync_api import TimeoutError as BrowserTimeoutError
from playwright.sync_api import expect, sync_playwright

from tests.support.project import EASE, Project, wait_for
from tests.support.servers import PrefectApi, free_port, program, stopping

QUIET_BROWSER = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def served(server, orders, tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("served"), free_port()
    Project(folder, server.url).sql("CREATE DATABASE served")
    shop = Project(folder, server.url.replace("postgres@/postgres", "postgres:hunter2@/served"))
    shop.open_shop(orders)
    shop.configure(schedule={"cron": "0 3 1 1 *"})
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")}
    environment |= {"EASE_DATABASE_URL": shop.url, "TMPDIR": str(folder)}
    (folder / "runner_storage").touch()  # as unusable as the folder that another account's Prefect leaves there
    with (folder / "serve.log").open("w") as log:
        process = subprocess.Popen(
            [*EASE, "serve", "--port", str(port)], cwd=folder, env=environment, stdout=log, stderr=log
        )
        with stopping(process):
            yield shop, PrefectApi(port), psutil.Process(process.pid)
    assert not [path for path in folder.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]


def submit(page):
    """The new run, or None if the server was busy, and the form has to be sent again."""
    with suppress(BrowserTimeoutError):
        with page.expect_response("**/create_flow_run", timeout=20_000) as answer:
            page.get_by_role("button", name="Submit").click()
        return answer.value.ok and answer.value.json()
    return None


def test_a_run_from_the_ui_in_a_real_browser(served):
    shop, api, _ = served
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program("chromium", "chromium-browser", "google-chrome"), args=QUIET_BROWSER
        )
        page = browser.new_page()
        page.route(lambda url: url.startswith("http") and not url.startswith(api.root), lambda route: route.abort())
        expect.set_options(timeout=90_000)
        page.goto(f"{api.root}/v2/deployments/deployment/{api.deployment('retrain')}")
        page.get_by_role("button", name="Run", exact=True).click()
        page.get_by_role("menuitem", name="Custom run").click()
        for field in ("force", "dry_run", "regularization"):
            expect(page.get_by_text(field).first).to_be_visible()
        run = wait_for(lambda: submit(page))
        page.goto(f"{api.root}/v2/runs/flow-run/{run['id']}")
        expect(page.get_by_text("Completed", exact=True).first).to_be_visible()
        assert shop.live == 1
        page.goto(f"{api.root}/v2/artifacts/key/ease-report")
        page.locator("a[href*='/artifacts/artifact/']").first.click()
        expect(page.get_by_role("heading", name="Published version 1")).to_be_visible()
        expect(page.get_by_role("cell", name="optimality")).to_be_visible()


def test_every_flow_is_offered_and_an_edited_file_takes_effect(served):
    shop, api, process = served
    assert {
        each.laddr.ip for child in process.children() for each in child.net_connections() if each.status == "LISTEN"
    } == {"127.0.0.1"}
    assert api.ending(api.submit("retrain", parameters={"force": True}))["type"] == "COMPLETED"
    first = shop.live
    shop.configure(publish={"k": 7}, schedule={"cron": "30 4 2 1 *", "timezone": "Asia/Tokyo"})
    runs = [
        ("retrain", {"regularization": 80}),
        ("rollback", {}),
        ("refresh", {}),
        ("promote", {"version": first + 1}),
        ("tune", {}),
    ]
    for (flow, parameters), live in zip(runs, (1, 0, 2, 1, 1), strict=True):
        assert (api.ending(api.submit(flow, parameters=parameters))["type"], shop.live) == ("COMPLETED", first + live)
    assert shop.value("SELECT max(rank) FROM ease.recommendations") == 7
    assert shop.value("SELECT choices -> 'regularization' FROM ease.model_versions WHERE is_live") == 80
    [schedule] = api.get(f"/deployments/{api.deployment('retrain')}")["schedules"]
    assert (schedule["schedule"]["cron"], schedule["schedule"]["timezone"], schedule["active"]) == (
        "30 4 2 1 *",
        "Asia/Tokyo",
        True,
    )


def test_no_other_web_page_can_use_the_server(served):
    _, api, _ = served
    port, rollback = api.root.rpartition(":")[2], f"{api.root}/api/deployments/{api.deployment('rollback')}"
    for headers in (
        {"Origin": "http://pages.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": f"http://pages.example:{port}", "Host": f"pages.example:{port}"},
    ):
        answer = httpx.post(f"{rollback}/create_flow_run", json={}, headers=headers)
        assert (answer.status_code, "access-control-allow-origin" in answer.headers) == (403, False)
    tunnel = httpx.get(rollback, headers={"Origin": "http://localhost:9000", "Host": "localhost:9000"})
    assert (tunnel.status_code, tunnel.headers["x-frame-options"]) == (200, "SAMEORIGIN")


def test_a_crashed_run_does_not_block_the_next(served):
    shop, api, process = served
    with shop.connect(autocommit=False) as blocker:
        blocker.execute("LOCK orders")
        run = api.submit("retrain")
        wait_for(lambda: shop.sql("SELECT FROM pg_locks WHERE NOT granted"))
        for child in process.children(recursive=True):
            if "server.process" not in " ".join(child.cmdline()):
                child.kill()
    assert api.ending(run)["type"] == "CRASHED"
    assert api.ending(api.submit("retrain"))["type"] == "COMPLETED"


def test_only_the_last_queued_night_runs_and_the_schedule_fires(served):
    shop, api, _ = served
    nights = [(datetime.now(UTC) - timedelta(days=days)).isoformat() for days in (400, 800)]
    states = [{"type": "SCHEDULED", "state_details": {"scheduled_time": night}} for night in nights]
    missed = [api.submit("retrain", tags=["auto-scheduled"], state=state) for state in states]
    assert [api.ending(run)["name"] for run in missed] == ["Completed", "Skipped"]
    shop.sql("INSERT INTO orders VALUES (4242, 1, now())")
    shop.configure(schedule={"cron": "* * * * *"})
    wait_for(lambda: shop.sql("SELECT FROM ease.recommendations WHERE user_id = 4242"), 200)
    shop.configure(schedule={"cron": "0 3 1 1 *"})
