"""Alembic's entry point. `ease_pipeline.postgres.migrations` supplies the connection and the id types."""

from alembic import context

from ease_pipeline.postgres.revisions import VERSION_TABLE

context.configure(
    connection=context.config.attributes["connection"],
    version_table=VERSION_TABLE,
    schema=context.config.attributes["schema"],
    id_types=context.config.attributes["id_types"],
)
with context.begin_transaction():
    context.run_migrations()
