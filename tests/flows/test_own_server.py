"""The Prefect server that we start, and what Prefect shows of runs that did not go as planned."""

import sqlite3
import sys
from contextlib import closing
from datetime import UTC, datetime, timedelta

from ease_pipeline.jobs.session.job import open_job
from tests.support.project import ANY_NEW_ROWS, EASE
from tests.support.traces import traces

OWN_SERVER = {"command": EASE, "PREFECT_API_URL": None}
CROWD = "ann@example.org"


def test_it_keeps_to_its_own_database_and_to_its_own_account(shop):
    url = f"sqlite+aiosqlite:///{shop.folder}/team"
    (shop.folder / "prefect.toml").write_text(f'server.database.connection_url = "{url}-toml.db"')
    (shop.folder / "pyproject.toml").write_text(f'[tool.prefect]\nserver.database.connection_url = "{url}-project.db"')
    (shop.folder / ".env").write_text(f"PREFECT_API_DATABASE_CONNECTION_URL={url}-env.db")
    variables = {
        "PREFECT_API_DATABASE_CONNECTION_URL": f"{url}-old.db",
        "prefect_server_database_connection_url": f"{url}-lower.db",
        "PREFECT_MESSAGING_BROKER": "a_teams_broker",
    }
    shop.ease("run", **OWN_SERVER, **variables)
    assert not list(shop.folder.glob("team*"))
    with closing(sqlite3.connect(shop.folder / ".ease/prefect/prefect.db")) as history:
        assert history.execute("SELECT name FROM flow_run").fetchall() == [("Published version 1",)]
    folders = [path for path in shop.folder.glob(".ease/**") if "prefect" not in path.parent.parts[-3:]]
    assert {path.stat().st_mode & 0o777 for path in folders} == {0o700}


def test_an_erasure_reaches_its_logs(shop):
    shop.sql("ALTER TABLE orders ALTER customer_id TYPE text")
    shop.sql("INSERT INTO orders SELECT %s, 1 + n %% 100, now() FROM generate_series(1, 2000) AS n", CROWD)
    shop.configure(gate=ANY_NEW_ROWS)
    assert CROWD in shop.ease("run", **OWN_SERVER).stderr
    shop.configure(source={"where": "customer_id::integer > 0"})
    assert CROWD in shop.ease("run", status=2, **OWN_SERVER).stderr
    assert any("prefect.db" in str(place) for place in traces(shop, CROWD))
    shop.ease("forget", CROWD)
    assert not traces(shop, CROWD)
    refusal = shop.ease("run", status=2, **OWN_SERVER).stderr
    assert "(hidden)" in refusal
    assert CROWD not in refusal
    assert not traces(shop, CROWD)


def test_no_process_of_ours_puts_off_collecting_garbage(database):
    code = "import atexit, gc, ease_pipeline.cli as cli; was = gc.get_threshold(); "
    code += "atexit.register(lambda: print(gc.get_threshold() == was)); cli.main()"
    assert database.ease("-c", code, "--version", command=[sys.executable]).stdout.endswith("True\n")


def deploy(shop, prefect, name):
    from ease_pipeline.flows.deployments import Service

    shop.configure(publish={"schema": name})
    service = Service(shop.config, shop.settings)
    service.deploy()
    return service, prefect.get(f"/deployments/name/retrain/{service.name}").json()


def test_a_run_whose_process_is_gone_does_not_stay_running(shop, prefect, monkeypatch):
    service, deployment = deploy(shop, prefect, "dead_runs")
    monkeypatch.setattr("ease_pipeline.flows.dead_runs.TIME_TO_START", timedelta())
    running = {"state": {"type": "RUNNING"}, "flow_id": deployment["flow_id"]}

    def begin(**fields):
        return prefect.post("/flow_runs/", json=running | fields).json()["id"]

    served = begin(deployment_id=deployment["id"])
    killed = begin(parameters={"config": str(shop.config)})
    others = begin(parameters={"config": "another.toml"})
    task = {"flow_run_id": served, "task_key": "train", "dynamic_key": "0", "state": {"type": "RUNNING"}}
    paths = [f"/task_runs/{prefect.post('/task_runs/', json=task).json()['id']}"]
    paths += [f"/flow_runs/{run}" for run in (served, killed, others)]

    def states():
        service.end_dead_runs(is_own_server=True)
        return [prefect.get(path).json()["state_type"] for path in paths]

    with open_job("run", shop.settings):
        assert states() == ["RUNNING"] * 4
    assert states() == ["CRASHED", "CRASHED", "CRASHED", "RUNNING"]


def test_a_schedule_that_is_faster_than_a_run_still_gets_runs_done(shop, prefect):
    from prefect import get_client
    from prefect.flow_engine import run_flow

    from ease_pipeline.flows.retrain import retrain

    _, deployment = deploy(shop, prefect, "fast_schedule")

    def come_due():
        state = {"type": "SCHEDULED", "state_details": {"scheduled_time": datetime.now(UTC).isoformat()}}
        body = {"tags": ["auto-scheduled"], "state": state}
        return prefect.post(f"/deployments/{deployment['id']}/create_flow_run", json=body).json()["id"]

    queue = [come_due()]
    endings = []
    for _ in range(3):
        queue.append(come_due())  # A later run is always due when one starts.
        with get_client(sync_client=True) as client:
            run = client.read_flow_run(queue.pop(0))
        endings.append(run_flow(retrain, run, run.parameters, return_type="state").name)
    assert endings == ["Published version 1", "Skipped", "Unchanged"]
