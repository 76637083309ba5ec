"""One real Postgres and one real Prefect server for the session, and a database of its own for each test."""

import gc
import os
import secrets
from contextlib import ExitStack

import httpx
import psycopg
import pytest
from hypothesis import HealthCheck, settings

from ease_pipeline.flows.server.local import prefect_server
from ease_pipeline.postgres.embedded.server import EmbeddedServer
from tests.support.clock import YESTERDAY
from tests.support.project import Project, new_project
from tests.support.servers import receiving_webhooks
from tests.support.shops import hobby_shop

# Prefect makes many lasting objects, and scanning them for garbage would take a fifth of the tests' time.
gc.set_threshold(200_000)
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# The developer's own settings must never lead a test to a real database or Prefect server.
for name in list(os.environ):
    if name.startswith(("EASE_", "PREFECT_", "PG")):
        del os.environ[name]
os.environ["PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL"] = "CRITICAL"


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    server = EmbeddedServer(tmp_path_factory.mktemp("postgres"))
    with psycopg.connect(server.start(), autocommit=True) as connection:
        connection.execute("ALTER SYSTEM SET fsync = off")
        connection.execute("SELECT pg_reload_conf()")
    yield server
    server.stop("immediate")


@pytest.fixture(scope="session")
def prefect(tmp_path_factory):
    """A client of the server. Prefect reads its settings on import, so no test module imports a flow at its top."""
    with ExitStack() as stack:
        with pytest.MonkeyPatch.context() as patch:
            # No test reads this server's events or automations, which take two fifths of its time.
            for service in ("EVENT_PERSISTER", "TRIGGERS"):
                patch.setenv(f"PREFECT_SERVER_SERVICES_{service}_ENABLED", "false")
            starting = stack.enter_context(prefect_server(tmp_path_factory.mktemp("prefect")))
            starting.result()
        # This import sets up logging, which must happen before caplog adds its handler.
        from ease_pipeline.flows.runtime import deliver_to_prefect

        login = tuple(os.environ["PREFECT_API_AUTH_STRING"].split(":"))
        yield stack.enter_context(httpx.Client(base_url=os.environ["PREFECT_API_URL"], auth=login))
        deliver_to_prefect()


@pytest.fixture
def database(server, tmp_path):
    """A project with an empty database, for tests that run no flow."""
    with new_project(server, tmp_path) as project:
        yield project


@pytest.fixture
def project(database, prefect):
    """A project with an empty database, and a Prefect server for its flows."""
    return database


@pytest.fixture(scope="session")
def orders():
    return hobby_shop(YESTERDAY, customers=600)


@pytest.fixture
def shop(project, orders):
    """600 customers and 112 products, set up for textbook scores."""
    project.open_shop(orders)
    return project


@pytest.fixture
def start(prefect, tmp_path, monkeypatch):
    """A function that starts a Postgres of the test's own, and returns a project and a list that holds that server.

    Every server in the list is stopped after the test, so the test may add others to it.
    """
    servers = []

    def start(major=None):
        servers.append(EmbeddedServer(tmp_path / "server", major))
        monkeypatch.setenv("EASE_DATABASE_URL", servers[0].start())
        return Project(tmp_path, servers[0].url), servers

    yield start
    for server in servers:
        server.stop("immediate")


@pytest.fixture
def role(database):
    """The name of a new role that may log in. It needs quotes in SQL."""
    name = f"Role {secrets.token_hex(4)}"
    database.sql(f'CREATE ROLE "{name}" LOGIN')
    return name


@pytest.fixture
def webhook(monkeypatch):
    """The server to which alerts go. It keeps their bodies in `received`."""
    with receiving_webhooks() as receiver:
        monkeypatch.setenv("EASE_WEBHOOK_URL", f"http://127.0.0.1:{receiver.server_port}/secret-token")
        yield receiver


# These files run first. The first compiles the kernels. The others need none, so no other process compiles them too.
OPENING = ["serving", "upgrade", "sync", "loading", "dialects", "address", "machine"]
# The longest files come next, so that no process is left to run one alone at the end.
LONGEST = ["bad_nights", "good_nights", "replay", "faults", "nights", "real_data"]


def pytest_collection_modifyitems(items):
    places = {f"test_{name}.py": place for place, name in enumerate(OPENING + LONGEST)}
    items.sort(key=lambda item: places.get(item.path.name, len(places)))
