"""A copy of the database must never harm the original, and a real restore must carry on."""

import psycopg
import pytest

from tests.support.project import Project, matrix, new_project
from tests.support.servers import cloned, restore_into, routing_by_user
from tests.support.traces import traces


def use_hard(copy):
    """Does everything with the copy that writes, rewrites or removes files."""
    copy.configure(store={"keep": 1})
    copy.add_orders()
    assert copy.run()["training"]["method"] == "update"
    assert "erase the users in the original first" in copy.ease("forget", 1, "--purge", status=1).stderr
    copy.configure(store={"keep": None})


def alongside(original, url):
    """A project on the database at `url`, which shares the original's folder and settings."""
    copy = Project(original.folder, url)
    copy.sections = original.sections
    return copy


def test_a_staging_copy_leaves_the_originals_files_alone(shop, server):
    shop.run()
    with new_project(server, shop.folder) as empty:
        staging = alongside(shop, empty.url)
        restore_into(server, shop, staging)
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("EASE_DATABASE_URL", shop.url)
            shop.add_orders()
            shop.run()
        before = shop.stored_files()
        assert "may be another database's" in staging.ease("forget", 2, status=1).stderr
        staging.run()
        use_hard(staging)
    assert before.items() <= shop.stored_files().items()
    shop.add_orders()
    result = shop.run()
    assert result["rows_read"] == 4
    assert result["training"]["method"] == "update"


def test_so_does_a_physical_clone_while_a_failover_carries_on(start, orders, monkeypatch, caplog):
    shop, servers = start()
    shop.open_shop(orders)
    shop.run()
    before = shop.stored_files()
    servers.append(cloned(servers[0], shop.folder / "clone"))
    with monkeypatch.context() as patch:
        patch.setenv("EASE_DATABASE_URL", servers[1].start())
        use_hard(alongside(shop, servers[1].url))
    assert before.items() <= shop.stored_files().items()

    # A failover shows only as another process behind the same address, and so does a restart.
    servers[0].start()
    identity = shop.registry.identity
    shop.add_orders()
    assert shop.run()["rows_read"] == 2
    monkeypatch.setenv("EASE_DATABASE_URL", shop.url.replace("&port=5432", ""))
    assert shop.run()["status"] == "unchanged"
    assert shop.registry.identity == identity


@pytest.mark.parametrize("login", matrix(["postgres.staging", "postgres.live"], cut=["postgres.live"]))
def test_a_clone_behind_the_same_host_and_port_removes_nothing(start, orders, monkeypatch, login):
    """Under production's own login, only production's newer artifact tells it apart."""
    shop, servers = start()
    shop.open_shop(orders)
    shop.sql('CREATE ROLE "postgres.live" LOGIN SUPERUSER; CREATE ROLE "postgres.staging" LOGIN SUPERUSER')
    routes = {"postgres.live": servers[0]}
    with routing_by_user(routes) as url_of:
        monkeypatch.setenv("EASE_DATABASE_URL", url_of("postgres.live"))
        shop.run()
        servers.append(cloned(servers[0], shop.folder / "clone"))
        servers[0].start()
        if login == "postgres.live":
            shop.run(force=True)
        before = shop.stored_files()
        routes[login] = servers[1]
        monkeypatch.setenv("EASE_DATABASE_URL", url_of(login))
        use_hard(alongside(shop, servers[1].start()))
    assert before.items() <= shop.stored_files().items()


def test_an_erasure_through_another_host_name_fails_until_it_is_whole(start, orders, monkeypatch):
    shop, [server] = start()
    shop.open_shop(orders)
    shop.sql("ALTER TABLE orders ALTER customer_id TYPE text USING 'user-' || customer_id || '.'")
    shop.run()
    server.stop()
    server.start()
    with routing_by_user({"postgres": server}) as url_of:
        monkeypatch.setenv("EASE_DATABASE_URL", url_of("postgres"))
        failure = shop.ease("forget", "user-5.", status=1).stderr
        left = traces(shop, "user-5.")
        assert len(left) == 2
        assert all(str(path.parent) in failure for path in left)
        assert "ease adopt" in failure
        shop.ease("adopt")
        shop.ease("forget", "user-5.")
    assert not traces(shop, "user-5.")


def test_another_database_with_the_same_store_overwrites_nothing(shop, server, orders):
    shop.run()
    before = shop.stored_files()
    with new_project(server, shop.folder) as other:
        other.open_shop(orders[::2])
        other.run()
        other.ease("forget", 1, "--purge")
    assert before.items() <= shop.stored_files().items()


def test_a_restore_carries_on_and_can_take_over_the_files(shop, server, role):
    shop.configure(publish={"reader_role": role}, store={"keep": 1})
    shop.run()
    with new_project(server, shop.folder) as empty:
        restored = alongside(shop, empty.url)
        restore_into(server, shop, restored, "--no-acl")
        is_open = """SELECT bool_or(has_function_privilege('public', oid, 'EXECUTE')) FROM pg_proc
                     WHERE pronamespace = 'ease'::regnamespace"""
        assert restored.value(is_open)
        assert "ease adopt" in restored.ease("run").stderr
        assert not restored.value(is_open)
        assert len(restored.sql("SELECT FROM ease.recommend(1)", user=role)) == 10
        restored.ease("adopt")
        restored.add_orders()
        assert "ease adopt" not in restored.ease("run").stderr
        assert [path.name[:7] for path in shop.folder.glob(".ease/artifacts/*/v*")] == ["v000002"]
        assert len(list(shop.folder.glob(".ease/cache/*/manifest.json"))) == 1


def test_a_grant_to_public_that_was_meant_stays(shop, role):
    shop.run()
    shop.sql("GRANT USAGE ON SCHEMA ease TO PUBLIC; GRANT EXECUTE ON FUNCTION ease.recommend TO PUBLIC")
    shop.run(force=True)
    assert len(shop.sql("SELECT FROM ease.recommend(1)", user=role)) == 10
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        shop.sql("SELECT FROM ease.recommend_for_items('{1}')", user=role)


def test_a_dump_without_rows_is_named_as_the_cause(shop, server):
    shop.run()
    with new_project(server, shop.folder) as staging:
        restore_into(server, shop, staging, "--schema-only")
        assert "--schema-only" in staging.ease("run", status=1).stderr
