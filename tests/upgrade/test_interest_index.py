"""A schema whose ids have several spellings can find a user's interests after an upgrade."""

from ease_pipeline.postgres import migrations
from ease_pipeline.postgres.address import Addresses
from ease_pipeline.postgres.database import Database
from ease_pipeline.postgres.definitions import IdTypes


def test_interest_lists_gets_the_index_that_personal_lists_has(database):
    ours = Database(Addresses.from_environment(database.folder).ours, "ease")
    types = IdTypes(user_type="text", item_type="text")
    database.sql("CREATE SCHEMA ease")
    with ours.transaction() as transaction:
        migrations.replay_migrations(transaction, "0009", types)
    database.sql('CREATE INDEX personal_lists_0123abcd ON ease.personal_lists (version, (lower(user_id) COLLATE "C"))')
    with ours.transaction() as transaction:
        migrations.replay_migrations(transaction, "0010", types)

    definition = database.value("SELECT indexdef FROM pg_indexes WHERE indexname = 'interest_lists_0123abcd'")
    assert definition.endswith('ON ease.interest_lists USING btree (version, lower(user_id) COLLATE "C")')
