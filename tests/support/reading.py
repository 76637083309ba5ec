"""A shop on which one night has run, and a slow, obvious account of what its reader should have stored."""

from collections import Counter
from contextlib import contextmanager

import numpy as np

from ease_pipeline.jobs.night.order import run_night
from ease_pipeline.jobs.session.job import open_job
from ease_pipeline.jobs.today.reader import Reader
from tests.support.project import new_project

# The rows of the tables `orders` and `views` of tests.support.trackers, as today_events has them.
ROWS_OF_SHOP = """
    SELECT date_part('epoch', created_at) AS seconds, customer_id, NULL AS visitor, product_id, '' AS kind FROM orders
    UNION ALL
    SELECT date_part('epoch', viewed_at), customer_id, ease.visitor_key(cookie), product_id, 'view' FROM views
"""


def night(project):
    """Run a night without Prefect."""
    with open_job("run", project.settings) as (job, runner):
        return run_night(job, runner)


@contextmanager
def copy_of(original, server, folder):
    """A project with a copy of another's database and settings, which is far quicker than a night of its own."""
    name = original.value("SELECT current_database()")
    with new_project(server, folder, f"TEMPLATE {name}") as project:
        project.configure(**original.sections)
        yield project


def night_clock(project):
    return project.value("SELECT night_clock FROM ease.version_scoring JOIN ease.live_version USING (version)")


def stored(project, after=-np.inf):
    query = "SELECT seconds, user_id, visitor, item_id, kind FROM ease.today_events WHERE seconds > %s"
    return Counter(project.sql(query, after))


def in_shop(project, after=-np.inf):
    return Counter(project.sql(f"SELECT * FROM ({ROWS_OF_SHOP}) AS r WHERE seconds > %s", after))


def events_in(activity):
    items = activity.items.take(activity.item).texts()
    columns = (activity.seconds.tolist(), activity.person.tolist(), items, activity.is_known.tolist())
    return list(zip(*columns, strict=True))


def tables_and_activity(project, reader):
    """All that a reading must leave the same, however it came about."""
    trend = project.sql("SELECT to_jsonb(t) - 'read_at' FROM ease.today_trend AS t")
    pairs = project.sql("SELECT * FROM ease.today_pairs ORDER BY number")
    return stored(project), trend, pairs, events_in(reader.activity)


def new_generation(project):
    project.sql("UPDATE ease.today_state SET generation = generation + 1")


def read_once(project, **options):
    with Reader(project.settings, **options) as reader:
        return reader.read(thorough=True)


def from_the_start(project, **options):
    """Empty the day's tables, read once, and give `tables_and_activity`."""
    project.sql("DELETE FROM ease.today_events; DELETE FROM ease.today_cursors")
    new_generation(project)
    with Reader(project.settings, **options) as reader:
        reader.read(thorough=True)
        return tables_and_activity(project, reader)
