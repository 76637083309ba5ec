import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
import psutil
import pytest
from playwright.sync_api import expect

from ease_pipeline.postgres.address import Address
from ease_pipeline.postgres.database import Database
from ease_pipeline.postgres.lock import run_lock
from tests.support.browser import browsing, screenshot
from tests.support.console import Served
from tests.support.project import EASE, Project, wait_for, wait_for_blocked_night
from tests.support.servers import PrefectApi, free_port, stopping

FAR_MONTH = (datetime.now(UTC) + timedelta(days=183)).month  # Prefect makes the runs of the next 100 days in advance.
FAR_OFF = f"0 3 1 {FAR_MONTH} *"


@pytest.fixture(scope="module")
def served(server, orders, tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    port = free_port()
    Project(folder, server.url).sql("CREATE DATABASE served")
    shop = Project(folder, server.url.replace("postgres@/postgres", "postgres:hunter2@/served"))
    shop.open_shop(orders)
    shop.configure(schedule={"cron": FAR_OFF})
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")}
    environment |= {"EASE_DATABASE_URL": shop.url, "TMPDIR": str(folder)}
    (folder / "runner_storage").touch()  # as unusable as the folder that another account's Prefect leaves there
    with (folder / "serve.log").open("w") as log:
        process = subprocess.Popen(
            [*EASE, "serve", "--port", str(port)], cwd=folder, env=environment, stdout=log, stderr=log
        )
        with stopping(process):
            told = wait_for(lambda: re.search("Login: the line in (.*)", (folder / "serve.log").read_text()))
            login = Path(told[1]).read_text().strip()
            yield shop, PrefectApi(port, login, is_ours=True), psutil.Process(process.pid)
    files = [path for path in folder.rglob("*") if path.is_file()]
    assert not [path for path in files if b"hunter2" in path.read_bytes()]
    assert [path.name for path in files if login.encode() in path.read_bytes()] == ["login"]


def log_in(page, api):
    page.get_by_placeholder("admin:pass").fill(api.login)
    page.get_by_role("button", name="Login").click()


def start_in_ui(page, api, flow, version=None):
    """Returns the run, once it has ended."""
    page.goto(f"{api.root}/v2/deployments/deployment/{api.deployment(flow)}")
    page.get_by_role("button", name="Run", exact=True).click()
    page.get_by_role("menuitem", name="Custom run").click()
    expect(page.get_by_text("The settings file.").first).to_be_visible()
    if version:
        page.get_by_role("spinbutton").first.fill(str(version))
    screenshot(page, f"form-{flow}")
    return submit_form(page, api)


def submit_form(page, api):
    with page.expect_response("**/create_flow_run") as answer:
        page.get_by_role("button", name="Submit").click()
    run = answer.value.json()["id"]
    api.ending(run)
    return run


def open_artifact(page, api, key):
    page.goto(f"{api.root}/v2/artifacts/key/{key}")
    page.locator("a[href*='/artifacts/artifact/']").first.click()


def logs_of(api, run):
    return "\n".join(log["message"] for log in api.post("/logs/filter", logs={"flow_run_id": {"any_": [run]}}))


def test_a_bad_night_and_the_way_back_in_a_real_browser(served):
    shop, api, _ = served
    console = Served.at(shop, (shop.folder / ".ease" / "console.url").read_text().strip())
    with browsing(api.root, console.root) as page:
        page.goto(api.root)
        log_in(page, api)
        expect(page.get_by_role("link", name="Deployments").first).to_be_visible()
        start_in_ui(page, api, "retrain")
        assert shop.live == 1

        shop.sql("CREATE TABLE good AS TABLE orders; DELETE FROM orders WHERE customer_id % 2 = 0")
        rejected = start_in_ui(page, api, "retrain")
        shop.sql("TRUNCATE orders; INSERT INTO orders TABLE good")
        page.goto(f"{api.root}/v2/runs/flow-run/{rejected}")
        expect(page.get_by_text("readers stay on version 1").first).to_be_visible()
        screenshot(page, "rejected-run")
        page.get_by_role("tab", name="Artifacts").click()
        expect(page.get_by_text("ease-report").first).to_be_visible()
        open_artifact(page, api, "ease-report")
        expect(page.get_by_role("heading", name="Version 2 was rejected")).to_be_visible()
        expect(page.get_by_role("cell", name="optimality")).to_be_visible()
        screenshot(page, "report-artifact")

        start_in_ui(page, api, "promote", version=2)
        assert shop.live == 2
        start_in_ui(page, api, "rollback")
        assert shop.live == 1
        open_artifact(page, api, "ease-live")
        expect(page.get_by_role("heading", name="Version 1 is live")).to_be_visible()
        expect(page.get_by_text("because somebody rolled back to it").first).to_be_visible()
        screenshot(page, "live-artifact")

        page.goto(f"{api.root}/v2/runs")
        for story in (
            "Published version 1",
            "percent of the shop's history is gone",
            "Version 2 is live",
            "Version 1 is live",
        ):
            expect(page.get_by_text(story).first).to_be_visible()
        screenshot(page, "runs")

        # Version 2 comes between, so that a rollback without a number would go there and not to version 1.
        api.ending(api.submit("promote", parameters={"version": 2}))
        api.ending(api.submit("retrain"))
        api.ending(api.submit("promote", parameters={"version": 3}))
        assert shop.live == 3
        page.evaluate("localStorage.clear()")  # The link must also work for somebody who has yet to log in.
        page.goto(console.address)
        page.get_by_role("link", name="Versions", exact=True).click()
        page.get_by_role("link", name="Roll back to version 1 in Prefect").click()
        log_in(page, api)
        expect(page.get_by_role("spinbutton").first).to_have_value("1")
        assert page.url.startswith(f"{api.root}/v2/")
        screenshot(page, "form-from-console")
        assert shop.live == 3
        run = submit_form(page, api)
        assert api.get(f"/flow_runs/{run}")["parameters"]["config"] == str(shop.config)
        assert shop.sql("SELECT version, is_held FROM ease.live_version") == [(1, False)]
    assert console.token not in (shop.folder / "serve.log").read_text()
    assert "Traceback" not in logs_of(api, rejected)


def test_every_field_is_described_and_a_wrong_value_is_a_message(served):
    _, api, _ = served
    for flow in ("retrain", "tune", "refresh", "rollback", "promote", "rules"):
        fields = api.get(f"/deployments/{api.deployment(flow)}")["parameter_openapi_schema"]["properties"]
        assert all(field.get("description") for field in fields.values()), flow
    run = api.submit("promote", parameters={"version": 99})
    assert api.ending(run)["message"].startswith("Version 99 does not exist.\nThe kept versions are")
    assert "Traceback" not in logs_of(api, run)


def test_many_writers_at_once_meet_no_error(served):
    _, api, _ = served
    later = {"type": "SCHEDULED", "state_details": {"scheduled_time": "2999-01-01T00:00:00Z"}}
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(lambda _: api.submit("tune", state=later), range(40)))) == 40


def test_it_listens_on_loopback_alone(served):
    _, _, process = served
    children = {process.pid, *(child.pid for child in process.children())}  # an earlier run's process may be ending
    listening = [
        connection
        for connection in psutil.net_connections()
        if connection.pid in children and connection.status == "LISTEN"
    ]
    assert {connection.laddr.ip for connection in listening} == {"127.0.0.1"}


@pytest.mark.long
def test_every_flow_is_offered_and_an_edited_file_takes_effect(served):
    shop, api, _ = served
    assert api.ending(api.submit("retrain", parameters={"force": True}))["type"] == "COMPLETED"
    first = shop.live
    shop.configure(publish={"k": 7}, schedule={"cron": f"30 4 2 {FAR_MONTH} *", "timezone": "Asia/Tokyo"})
    runs = [
        ("retrain", {"regularization": 80}),
        ("rollback", {}),
        ("refresh", {}),
        ("tune", {}),
    ]
    for (flow, parameters), live in zip(runs, (1, 0, 2, 2), strict=True):
        clicks = [api.submit(flow, parameters=parameters) for _ in range(2 if flow == "rollback" else 1)]
        assert {api.ending(run)["type"] for run in clicks} == {"COMPLETED"}
        assert shop.live == first + live
    shop.ease("promote", first + 1, command=EASE, EASE_DATABASE_URL=shop.url, PREFECT_API_URL=None)
    assert api.get("/artifacts/ease-live/latest")["description"] == f"Version {first + 1} is live"
    assert shop.value("SELECT max(rank) FROM ease.recommendations") == 7
    assert shop.value("SELECT choices -> 'regularization' FROM ease.model_versions WHERE is_live") == 80
    [schedule] = api.get(f"/deployments/{api.deployment('retrain')}")["schedules"]
    assert schedule["schedule"]["cron"] == f"30 4 2 {FAR_MONTH} *"
    assert schedule["schedule"]["timezone"] == "Asia/Tokyo"
    assert schedule["active"]


def test_another_account_on_the_machine_needs_the_login(served):
    _, api, _ = served
    start = f"{api.root}/api/deployments/{api.deployment('rollback')}/create_flow_run"
    assert [httpx.post(start, json={}, auth=auth).status_code for auth in (None, ("ease", "guess"))] == [401, 401]


def test_no_other_web_page_can_use_the_server(served):
    _, api, _ = served
    port = api.root.rpartition(":")[2]
    rollback = f"{api.root}/api/deployments/{api.deployment('rollback')}"
    for headers in (
        {"Origin": "http://pages.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": f"http://pages.example:{port}", "Host": f"pages.example:{port}"},
        {"Host": f"pages.example:{port}"},
    ):
        answer = httpx.post(f"{rollback}/create_flow_run", json={}, headers=headers, auth=api.auth)
        assert answer.status_code == 403
        assert "access-control-allow-origin" not in answer.headers
    tunnel = httpx.get(rollback, headers={"Origin": "http://localhost:9000", "Host": "localhost:9000"}, auth=api.auth)
    assert tunnel.status_code == 200
    assert tunnel.headers["x-frame-options"] == "SAMEORIGIN"


def test_a_crashed_run_does_not_block_the_next(served):
    shop, api, process = served
    with shop.connect(autocommit=False) as blocker:
        blocker.execute("LOCK orders")
        run = api.submit("retrain")
        wait_for_blocked_night(shop)
        for child in process.children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                if "server.process" not in " ".join(child.cmdline()):
                    child.kill()
    assert api.ending(run)["type"] == "CRASHED"
    assert api.ending(api.submit("retrain"))["type"] == "COMPLETED"


def test_new_rows_are_read_without_a_run_also_after_the_reader_was_killed(served):
    shop, api, process = served

    def readers():
        with suppress(psutil.NoSuchProcess):  # One may be ending.
            return [child for child in process.children() if "--follow" in child.cmdline()]
        return None

    runs = api.post("/flow_runs/count")
    [reader] = wait_for(readers, 90)
    reader.kill()
    shop.sql("INSERT INTO orders VALUES (1, 777, now())")
    wait_for(lambda: shop.sql("SELECT FROM ease.today_events WHERE item_id = 777"), 90)
    shop.sql("DELETE FROM orders WHERE product_id = 777")
    assert api.post("/flow_runs/count") == runs
    shop.configure(schedule={"events_every": "off"})
    wait_for(lambda: readers() == [], 30)


@pytest.mark.long
def test_a_rollback_in_the_ui_does_not_wait_for_the_night(served):
    shop, api, _ = served
    api.ending(api.submit("retrain", parameters={"force": True}))
    live = shop.live
    with shop.connect(autocommit=False) as blocker:
        blocker.execute("LOCK orders")
        night = api.submit("retrain", parameters={"force": True})
        wait_for_blocked_night(shop)
        assert api.ending(api.submit("rollback"))["type"] == "COMPLETED"
        assert shop.live < live
    assert api.ending(night)["name"].startswith("Withheld")
    assert shop.live < live


@pytest.mark.usefixtures("prefect")  # Prefect must not be imported before its server is known.
def test_stock_reaches_readers_between_nights_and_makes_no_runs(served):
    from ease_pipeline.flows.deployments import POLL_SECONDS

    shop, api, _ = served

    def runs():
        return api.post("/flow_runs/count"), shop.column("SELECT status FROM ease.run_history WHERE command = 'rules'")

    def is_offered(item):
        return bool(shop.sql("SELECT FROM ease.recommendations WHERE item_id = %s LIMIT 1", item))

    def edits_of_the_schedule():
        return (shop.folder / "serve.log").read_text().count("The schedule is now")

    flow_runs_before, _ = runs()
    edits_before = edits_of_the_schedule()
    shop.sql("CREATE TABLE stock AS SELECT generate_series(2, 112) AS id")
    shop.configure(publish={"eligible_items": "TABLE stock"}, schedule={"rules_every": "1s"})
    wait_for(lambda: not is_offered(1))
    shop.sql("DELETE FROM stock WHERE id > 10")
    for _ in range(3 * POLL_SECONDS):  # In this time the server has looked at the schedule, too.
        read_at = shop.value("SELECT read_at FROM ease.rule_records WHERE name = 'stock'")
        wait_for(lambda last=read_at: shop.value("SELECT read_at FROM ease.rule_records WHERE name = 'stock'") > last)
    # These are checked only once the settings are restored, since later tests use the same server.
    flow_runs, recorded = runs()
    was_still_offered = is_offered(15)
    edits = edits_of_the_schedule()
    shop.configure(publish={"eligible_items": None})
    wait_for(lambda: is_offered(1))
    shop.configure(schedule={"rules_every": "off"})
    assert flow_runs == flow_runs_before
    assert recorded == ["rejected"]
    assert was_still_offered
    assert edits == edits_before


@pytest.mark.long
def test_only_one_of_the_queued_nights_runs(served):
    shop, api, _ = served
    nights = [(datetime.now(UTC) - timedelta(days=days)).isoformat() for days in (800, 400)]
    states = [{"type": "SCHEDULED", "state_details": {"scheduled_time": night}} for night in nights]
    with run_lock(Database(Address.parse(shop.url, "the test"), "ease")):  # as `ease evaluate` holds it
        missed = [api.submit("retrain", tags=["auto-scheduled"], state=state) for state in states]
        wait_for(lambda: "Waiting for up to" in logs_of(api, missed[0]))
    first = api.ending(missed[0])
    second = api.ending(missed[1])
    assert first["type"] == second["type"] == "COMPLETED"
    assert first["name"] != "Skipped"
    assert second["name"] == "Skipped"


def test_the_schedule_fires(served):
    shop, _, _ = served
    shop.sql("INSERT INTO orders VALUES (4242, 1, now())")
    shop.configure(schedule={"cron": "* * * * *"})
    wait_for(lambda: shop.sql("SELECT FROM ease.recommendations WHERE user_id = 4242"), 200)
    shop.configure(schedule={"cron": FAR_OFF})
