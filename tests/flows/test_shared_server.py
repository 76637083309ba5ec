"""A Prefect server that is not ours: other projects use it, and it can be away."""

import json
import os
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from tests.support.project import EASE, new_project, wait_for, wait_for_blocked_night
from tests.support.servers import PrefectApi, free_port, restore_into, stopping


def name_of(project):
    """Deploys as `ease serve` would."""
    from ease_pipeline.flows.deployments import Service

    service = Service(project.config, project.settings)
    service.deploy()
    return service.name


def test_each_project_keeps_a_name_of_its_own(shop, server, tmp_path_factory):
    shop.configure(publish={"schema": "shared"})
    shop.run()
    assert name_of(shop) == "shared"
    with new_project(server, shop.folder) as staging:  # even from the same folder
        restore_into(server, shop, staging)
        own = name_of(staging)
        staging.run()
        assert name_of(staging) == own != "shared"
    shop.folder = shop.folder.rename(tmp_path_factory.mktemp("moved") / "shop")
    shop.config = shop.folder / "ease.toml"
    assert name_of(shop) == "shared"


@contextmanager
def plan_with_five_deployments(api):
    """Passes every request on to the real server, but refuses a sixth deployment as Prefect Cloud does."""
    flows = set()

    class Proxy(BaseHTTPRequestHandler):
        def forward(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if (self.command, self.path) == ("POST", "/deployments/"):
                flows.add(json.loads(body)["flow_id"])
            if self.path == "/deployments/" and len(flows) > 5:
                answer = httpx.Response(403, json={"detail": "You have reached the maximum number of deployments."})
            else:
                headers = {key: value for key, value in self.headers.items() if key.lower() != "host"}
                answer = httpx.request(self.command, api + self.path, content=body, headers=headers, timeout=60)
            self.send_response(answer.status_code)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(answer.content)

        do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = forward

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{proxy.server_port}"
        proxy.shutdown()


def test_a_limit_on_deployments_leaves_out_only_tune(shop, prefect, caplog):
    from prefect.settings import PREFECT_API_URL, temporary_settings

    shop.configure(publish={"schema": "limited"})
    shop.run()
    api = str(prefect.base_url).rstrip("/")
    with plan_with_five_deployments(api) as url, temporary_settings({PREFECT_API_URL: url}):
        assert name_of(shop) == "limited"
    [warning] = [message for message in caplog.messages if "is not offered" in message]
    assert "`ease tune`" in warning
    assert "maximum number of deployments" in warning


@pytest.mark.long
def test_serve_waits_for_a_server_that_is_away_and_loses_no_run(database, orders):
    database.open_shop(orders)
    port = free_port()
    log = database.folder / "serve.log"
    variables = {key: value for key, value in os.environ.items() if not key.startswith("PREFECT_")}
    variables |= {"PREFECT_HOME": str(database.folder), "PREFECT_CLIENT_MAX_RETRIES": "0", "DO_NOT_TRACK": "1"}
    variables |= {"PREFECT_SERVER_ANALYTICS_ENABLED": "false", "PREFECT_SERVER_UI_ENABLED": "false"}

    def outside_server():
        command = [sys.executable, "-m", "prefect", "server", "start", "--port", str(port)]
        return stopping(subprocess.Popen(command, env=variables, stdout=subprocess.DEVNULL))

    with log.open("w") as lines:
        environment = variables | {"PREFECT_API_URL": f"http://127.0.0.1:{port}/api"}
        serve = subprocess.Popen([*EASE, "serve"], cwd=database.folder, env=environment, stdout=lines, stderr=lines)
    with stopping(serve):
        wait_for(lambda: "Waiting for it" in log.read_text())
        with database.connect(autocommit=False) as blocker, outside_server():
            blocker.execute("LOCK orders")
            PrefectApi(port).submit("retrain")
            wait_for_blocked_night(database)
        wait_for(lambda: log.read_text().count("Waiting for it") >= 2 and database.registry.live)
        with outside_server():
            api = PrefectApi(port)
            assert api.ending(api.submit("retrain", parameters={"force": True}))["type"] == "COMPLETED"
            assert database.live == 2
            with database.connect(autocommit=False) as blocker:
                blocker.execute("LOCK orders")
                api.submit("retrain")
                wait_for_blocked_night(database)
                serve.terminate()
                assert serve.wait(120) == 0


def test_our_own_server_forgets_old_runs(shop):
    def runs():
        with closing(sqlite3.connect(shop.folder / ".ease/prefect/prefect.db")) as history:
            return history.execute("SELECT name FROM flow_run").fetchall()

    shop.ease("run", command=EASE, PREFECT_API_URL=None)
    with closing(sqlite3.connect(shop.folder / ".ease/prefect/prefect.db")) as history, history:
        history.execute("UPDATE flow_run SET end_time = '2020-01-01 00:00:00.000000'")
    shop.ease("run", "--force", command=EASE, PREFECT_API_URL=None)
    assert runs() == [("Published version 2",)]
