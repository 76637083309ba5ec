"""The API beside a real replica, through outages, and on ids of other types."""

import signal
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import psutil
import pytest

from ease_pipeline.postgres.embedded.server import EmbeddedServer
from tests.support.api import SERVER, bearer, refusal, serving_api, token
from tests.support.project import Project, matrix, new_project, wait_for
from tests.support.servers import cloned

SETTINGS = {"events": {"view": {}}, "placements": {"home": {}, "viewed": {"list": "viewed"}}}
VIEW = {"event": "view", "item_id": 5, "visitor": "v", "id": 1}


def standby_of(server: EmbeddedServer, folder):
    standby = cloned(server, folder)
    settings = next(standby.folder.rglob("postgresql.auto.conf"))
    subprocess.run(["cp", "-a", settings, settings.with_name("standby.signal")], check=True)
    settings.write_text(f"primary_conninfo = '{server.start()}'\n")
    return standby


@contextmanager
def frozen(project):
    """Stops every process of the project's Postgres for the length of a block."""
    with project.connect() as connection:
        postmaster = psutil.Process(connection.info.backend_pid).parent()
    processes = [postmaster, *postmaster.children()]

    def send(number):
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)

    send(signal.SIGSTOP)
    try:
        yield
    finally:
        send(signal.SIGCONT)


def test_pages_come_from_a_replica_and_the_api_outlasts_the_loss_of_either(start, orders, tmp_path):
    shop, servers = start()
    shop.open_shop(orders)
    shop.configure(**SETTINGS)
    shop.run()
    servers.append(standby_of(servers[0], tmp_path / "standby"))
    primary, standby = servers
    replica = Project(tmp_path, standby.start())
    assert replica.value("SELECT pg_is_in_recovery()")
    primary.stop()

    with serving_api(shop, EASE_REPLICA_URL=replica.url) as api:
        assert len(api.items("home")) == 10
        assert api.events(VIEW).status_code == 503
        primary.start()
        wait_for(lambda: api.events(VIEW).status_code == 204)
        wait_for(lambda: api.items("viewed", visitor="v") == [5])
        assert api.items("home", visitor="v", log=True) == shop.value("SELECT item_ids FROM ease.showings")

        # A server that has frozen keeps its connections open, and does not even answer a request to cancel.
        with frozen(replica), ThreadPoolExecutor(20) as threads:
            assert set(threads.map(lambda _: api.page("home").status_code, range(20))) == {503}
        wait_for(lambda: api.get("/health").status_code == 200)
    assert shop.value("SELECT count(*) FROM ease.event_records") == 1


def test_it_may_start_before_the_first_night_but_not_with_a_wrong_login(shop):
    shop.configure(**SETTINGS)
    complaint = shop.ease("api", "--port", 0, status=2, EASE_DATABASE_URL=f"{shop.url}&user=nobody").stderr
    assert "Correct EASE_DATABASE_URL" in complaint
    assert "is not set" in shop.ease("api", "--port", 0, status=2, EASE_DATABASE_URL=None).stderr
    with serving_api(shop) as api:
        assert "Run `ease run`" in api.log()
        shop.run(dry_run=True)
        assert api.page("home").status_code == 503
        assert "No version is live" in api.log()
        shop.run()
        assert len(api.items("home")) == 10


ID_TYPES = {
    "text": ("'sku/' || {} || '\"é,}}'", lambda number: f'sku/{number}"é,}}'),
    "uuid": ("lpad(to_hex({}), 32, '0')::uuid", lambda number: str(uuid.UUID(int=number))),
    "numeric(6, 2)": ("{} + 0.5", lambda number: f"{number}.50"),
}


@pytest.mark.parametrize("type_name", matrix(ID_TYPES, cut=["text"]))
def test_other_ids_travel_as_strings_in_a_schema_of_any_name(shop, type_name):
    expression, spelled = ID_TYPES[type_name]
    for column in ("customer_id", "product_id"):
        shop.sql(f"ALTER TABLE orders ALTER {column} TYPE {type_name} USING {expression.format(column)}")
    shop.configure(**SETTINGS, publish={"schema": "My 100% shop's"})
    shop.run()
    with serving_api(shop) as api:
        api.events({"event": "view", "item_id": spelled(5)}, by=bearer(token(spelled(9001)))).raise_for_status()
        assert api.items("viewed", user_id=spelled(9001), by=SERVER) == [spelled(5)]
        assert api.items("home", among=[spelled(7)], log=True) == [spelled(7)]
        if type_name != "text":
            assert refusal(api.page("home", items=["x"])) == (422, "items")


@pytest.mark.long
@pytest.mark.parametrize("encoding", ["SQL_ASCII", "LATIN1"])
def test_text_is_logged_whole_in_other_encodings(server, prefect, orders, tmp_path, encoding):
    with new_project(server, tmp_path, f"ENCODING {encoding} LOCALE 'C' TEMPLATE template0") as shop:
        shop.open_shop(orders)
        shop.configure(**SETTINGS)
        shop.run()
        with serving_api(shop) as api:
            api.events(VIEW | {"visitor": "é"}).raise_for_status()
            assert api.items("viewed", visitor="é", log=True) == [5]
