"""sql/schema.sql beside the migrations, and the views and functions beside their files."""

import subprocess

from ease_pipeline.postgres import migrations
from ease_pipeline.postgres.address import Addresses
from ease_pipeline.postgres.database import Database
from ease_pipeline.postgres.definitions import IdTypes
from ease_pipeline.postgres.objects import FUNCTIONS, RELATIONS, TYPES
from ease_pipeline.postgres.privileges import closing_new_objects

NAMES = """SELECT relname FROM pg_class WHERE relnamespace = 'ease'::regnamespace AND relkind <> 'i'
           UNION ALL SELECT proname FROM pg_proc WHERE pronamespace = 'ease'::regnamespace"""


def dump(project, server):
    """The schema with its rows, less the names that it has ever defined."""
    command = [
        server.programs / "pg_dump",
        "--schema=ease",
        "--exclude-table-data=ease.definition_records",
        project.url,
    ]
    lines = subprocess.check_output(command, text=True).splitlines()
    # Each dump has a random key in lines of this kind.
    return [line for line in lines if not line.startswith(("\\restrict", "\\unrestrict"))]


def test_the_schema_file_gives_what_the_migrations_give(database, server):
    database.configure(source={"table": "orders", "user": "customer", "item": "product"})
    ours = Database(Addresses.from_environment(database.folder).ours, "ease")
    types = IdTypes(user_type="uuid", item_type="text")

    with ours.transaction() as transaction:
        migrations.create_schema(transaction, database.settings, types.user_type, types.item_type)
    from_file = dump(database, server)
    assert sorted(database.column(NAMES)) == sorted([*RELATIONS, *TYPES, *FUNCTIONS])

    database.sql("DROP SCHEMA ease CASCADE; CREATE SCHEMA ease")
    with ours.transaction() as transaction, closing_new_objects(transaction, "ease"):
        migrations.replay_migrations(transaction, migrations.REVISIONS[-1], types)
        # An upgrade runs these files in later transactions.
        for path in sorted(migrations.MIGRATIONS.glob("*_old_*.sql")):
            migrations.run_file(transaction, path, types)
    assert dump(database, server) == from_file


def test_other_definitions_are_replaced_without_a_migration_but_nobody_elses(shop):
    shop.run()
    wanted = shop.sql("SELECT * FROM ease.recommend_now(1, '{5}')")
    shop.sql("""
        DROP FUNCTION ease.fill_list;
        UPDATE ease.definition_records SET digest = 'other', names = array_remove(names, 'fill_list');
        CREATE FUNCTION ease.fill_list() RETURNS integer RETURN 42
    """)
    assert "Run `ease upgrade`" in shop.ease("status", status=1).stderr
    assert "someone else's object" in shop.ease("upgrade", status=1).stderr

    shop.sql("ALTER FUNCTION ease.fill_list RENAME TO my_function")
    shop.ease("upgrade")
    assert shop.sql("SELECT * FROM ease.recommend_now(1, '{5}')") == wanted
    shop.ease("status")
