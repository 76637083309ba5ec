"""A copy of the database must never harm the original, and a real restore must carry on."""

import psycopg
import pytest

from tests.support.project import Project, new_project
from tests.support.servers import cloned, restore_into


def use_hard(copy):
    """All that writes, rewrites or removes files."""
    copy.configure(store={"keep": 1})
    copy.add_orders()
    assert copy.run()["training"]["method"] == "update"
    copy.ease("forget", 1, "--purge")
    copy.configure(store={"keep": None})


def alongside(original, url):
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
        assert "belongs to the database that this one was copied from" in staging.ease("forget", 2).stderr
        staging.run()
        use_hard(staging)
    assert before.items() <= shop.stored_files().items()
    shop.add_orders()
    result = shop.run()
    assert (result["rows_read"], result["training"]["method"]) == (4, "update")


@pytest.mark.long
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

    servers[0].start()  # another process behind the same address, which is all that a failover shows
    identity = shop.registry.installation
    shop.add_orders()
    assert shop.run()["rows_read"] == 2
    monkeypatch.setenv("EASE_DATABASE_URL", shop.url.replace("&port=5432", ""))
    assert (shop.run()["status"], shop.registry.installation) == ("unchanged", identity)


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
        assert not list(shop.folder.glob(".ease/cache/ease/*"))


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
