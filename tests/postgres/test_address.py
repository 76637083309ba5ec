import pytest

from ease_pipeline.core.errors import UsageError
from ease_pipeline.postgres.address import Address, Addresses
from tests.support.project import SHOP
from tests.support.servers import free_port


@pytest.mark.parametrize("scheme", ["postgres", "postgresql", "postgresql+psycopg", "postgresql+asyncpg"])
@pytest.mark.parametrize(
    ("written", "password"), [("p%40ss%2Fw", "p@ss/w"), ("p@s:s/w#r?d", "p@s:s/w#r?d"), ("100%", "100%")]
)
def test_usual_spellings(scheme, written, password):
    address = Address.parse(f"{scheme}://me:{written}@db:6432/shop?sslmode=require&application_name=a@b", "URL")
    expected = {
        "user": "me",
        "password": password,
        "host": "db",
        "port": "6432",
        "dbname": "shop",
        "sslmode": "require",
    }
    assert address.parameters == expected | {"application_name": "a@b"}
    assert password not in f"{address} {address!r}"


@pytest.mark.parametrize(
    "url",
    [
        "mysql://me:hunter2@db/x",
        "postgres://me:hunter2/x",
        "hunter2",
        "postgres://me:hunter2@db/x?nonsense",
        "postgres://me@db/x?pasword=hunter2@b",
    ],
)
def test_a_malformed_url_is_not_repeated(url):
    with pytest.raises(UsageError, match="URL is not a Postgres URL") as caught:
        Address.parse(url, "URL")
    assert "hunter2" not in str(caught.value)


def test_a_source_url_alone_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setenv("EASE_SOURCE_URL", "postgres://replica/shop")
    with pytest.raises(UsageError, match="EASE_DATABASE_URL is not"):
        Addresses.from_environment(tmp_path)


def test_a_wrong_url_gets_a_short_message(project):
    project.configure(source=SHOP)
    closed = project.ease("run", status=1, EASE_DATABASE_URL=f"postgres://me:hunter2@127.0.0.1:{free_port()}/x").stderr
    assert "Connection refused" in closed
    assert "hunter2" not in closed
    assert len(closed.splitlines()) == 2
    missing = project.ease("run", status=2, EASE_DATABASE_URL=project.url.replace("/test_", "/no_")).stderr
    assert "does not exist" in missing


@pytest.mark.parametrize("start", ["u@h/db?", "u@h/db?connect_timeout=5&", "u@h:5432,[::1]:5433?", "h?user=u&"])
@pytest.mark.parametrize("password", ["a@b", "a@b:1/c", "hunter2"])
def test_a_password_in_the_query_string(start, password):
    address = Address.parse(f"postgresql://{start}password={password}", "URL")
    assert address.parameters["user"] == "u"
    assert address.parameters["password"] == password
    assert password not in f"{address} {address!r}"
