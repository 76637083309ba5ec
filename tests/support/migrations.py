"""A migration that a later release might bring."""

import shutil

from ease_pipeline.postgres import migrations, revisions

NEXT_MIGRATION = """
from alembic import op
revision = "9998"
down_revision = {head!r}
def upgrade():
    op.execute("ALTER TABLE run_records ADD note text; LOCK personal_lists; {more}")
"""


def add_migration(project, monkeypatch, more="SELECT"):
    """Makes this process know one more migration, 9998. `more` is SQL that it runs after its own."""
    later = shutil.copytree(migrations.MIGRATIONS, project.folder / "migrations")
    (later / "versions" / "9998_next.py").write_text(NEXT_MIGRATION.format(head=migrations.REVISIONS[-1], more=more))
    monkeypatch.setattr(migrations, "MIGRATIONS", later)
    with_next = [*revisions.REVISIONS, "9998"]
    monkeypatch.setattr(migrations, "REVISIONS", with_next)
    monkeypatch.setattr(revisions, "REVISIONS", with_next)
