"""What we create is closed to all but its owner and publish.reader_role."""

from ease_pipeline.postgres.objects import FUNCTIONS, RELATIONS
from tests.support.migrations import add_migration
from tests.support.privileges import open_by_default, rights_of
from tests.support.project import new_project
from tests.support.servers import restore_into


def test_default_privileges_open_nothing_and_later_grants_last(shop, role, monkeypatch):
    open_by_default(shop, role)
    shop.run()
    assert rights_of(shop, role) == set()
    assert rights_of(shop, "public") == set()
    assert not shop.value("SELECT has_schema_privilege(%s, 'ease', 'USAGE, CREATE')", role)
    names = """SELECT relname FROM pg_class WHERE relnamespace = 'ease'::regnamespace AND relkind IN ('r', 'v', 'S')
               UNION SELECT proname FROM pg_proc WHERE pronamespace = 'ease'::regnamespace"""
    assert set(shop.column(names)) == {*RELATIONS, *FUNCTIONS}

    shop.sql(f'GRANT SELECT ON ease.personal_lists TO "{role}"; GRANT EXECUTE ON FUNCTION ease.audience TO "{role}"')
    add_migration(shop, monkeypatch, more="CREATE TABLE notes (); CREATE FUNCTION note() RETURNS integer RETURN 1")
    shop.run(force=True)
    assert rights_of(shop, role) == {("personal_lists", "SELECT"), ("audience", "EXECUTE")}


def test_other_objects_in_a_shared_schema_keep_their_grants(shop, role):
    open_by_default(shop, role)
    shop.sql("CREATE SCHEMA ease; CREATE TABLE ease.theirs ()")
    before = rights_of(shop, role)
    assert before
    shop.run()
    assert rights_of(shop, role) == before


def test_a_restore_into_a_database_with_default_privileges_is_closed_again(shop, server, role):
    shop.run()
    with new_project(server, shop.folder) as restored:
        open_by_default(restored, role)
        restore_into(server, shop, restored)
        assert ("live_version", "UPDATE") in rights_of(restored, role)
        restored.run()
        assert not {name for name, _ in rights_of(restored, role)} & {"live_version", "shared_histories", "audience"}
