"""Each setting declares its role, and digests, holds and the hiding of SQL follow from that at any depth."""

import json
from typing import Annotated

import pytest

from ease_pipeline.core.checksums import digest
from ease_pipeline.core.edits import edits_between
from ease_pipeline.core.hidden_settings import hide, sql_in, with_sql
from ease_pipeline.core.redaction import HIDDEN
from ease_pipeline.core.roles import OF_SCORES, OF_VERSIONS, Changes, Hidden, KeysOf, declared
from ease_pipeline.core.setting_types import Section
from ease_pipeline.core.settings import Settings
from ease_pipeline.core.settings_file import FIELDS
from ease_pipeline.jobs.session.hold import held_settings, lost_sql
from ease_pipeline.publishing.rules import shaping_keys
from tests.support.data import settings_of

EVERY_FIELD = {f"{section}.{key}": field for section, fields in FIELDS.items() for key, field in fields.items()}
SOURCE = {"table": "t", "user": "u", "item": "i"}


class Event(Section):
    query: Annotated[str, Changes.R, Hidden.SQL]
    weight: Annotated[float, Changes.R] = 1.0
    token: Annotated[str | None, Changes.NOTHING, Hidden.SECRET] = None


class WithEvents(Settings):
    """These settings have SQL in named sections that a version records."""

    events: dict[str, Event]


class WithMoreShapes(Section):
    first: Event | None = None
    others: list[Event]


def with_events(**events):
    return WithEvents.model_validate({"source": SOURCE, "events": events})


def test_every_setting_declares_what_it_changes():
    silent = {name for name, field in EVERY_FIELD.items() if not declared(field, Changes | KeysOf)}
    assert silent == set()


def test_no_secret_changes_a_version_or_a_score():
    """A hold could not get it back, and a digest would give it away."""
    secrets = [field for field in EVERY_FIELD.values() if declared(field, Hidden) is Hidden.SECRET]
    assert secrets
    for field in secrets:
        assert not declared(field, Changes) & (OF_VERSIONS | OF_SCORES)


def test_nested_sql_is_hidden_digested_and_restored():
    settings = with_events(**{"cart.add": {"query": "SELECT 'hunter2'", "token": "hunter3"}})
    recorded = settings.without_sql()
    assert recorded["events"] == {"cart.add": {"query": HIDDEN, "weight": 1.0, "token": HIDDEN}}
    assert settings.sql_digests().keys() == {"events.cart.add.query"}

    restored = with_sql(WithEvents, recorded, settings.sql_texts())
    assert restored["events"] == {"cart.add": {"query": "SELECT 'hunter2'", "weight": 1.0, "token": HIDDEN}}
    assert lost_sql(WithEvents.model_validate(recorded)) == ["events.cart.add.query"]


def test_sql_is_found_in_optional_sections_and_in_lists():
    values = {"first": {"query": "a"}, "others": [{"query": "b"}]}
    assert sql_in(WithMoreShapes, values) == {"first.query": "a", "others.0.query": "b"}


def test_the_keys_of_variants_and_placements_are_hidden_too():
    variant = {"model": {"dask_scheduler": "tls://me:hunter2@dask"}, "publish": {"categories": "hunter2", "k": 5}}
    placement = {"eligible_items": "hunter2", "campaigns": "hunter2", "never_together": "hunter2"}
    settings = settings_of(variants={"calm": variant}, placements={"home": placement})
    hidden = hide(Settings, settings.model_dump(mode="json", by_alias=True))
    assert "hunter2" not in json.dumps(hidden)
    assert hidden["variants"]["calm"]["publish"] == {"categories": HIDDEN, "k": 5}
    assert "hunter2" not in json.dumps(settings.of_variant("calm").without_sql())


def test_a_hold_keeps_nested_edits_back_and_takes_todays_secrets():
    then = with_events(cart={"query": "old", "token": HIDDEN}, gone={"query": "a"})
    today = with_events(cart={"query": "new", "token": "hunter2"}, added={"query": "b"})
    assert edits_between(then, today) == ["events.added", "events.cart.query", "events.gone"]
    held, _ = held_settings(today, then, 1)
    assert held.events == {"cart": Event(query="old", token="hunter2"), "gone": Event(query="a")}


@pytest.mark.parametrize(
    ("section", "key", "value"),
    [("model", "dask_scheduler", "tcp://dask:8786"), ("source", "lookback", "5d"), ("publish", "exclude", "SELECT")],
)
def test_a_key_outside_versions_is_no_edit(section, key, value):
    assert edits_between(settings_of(), settings_of(**{section: {key: value}})) == []


def test_the_digest_of_the_rules_keeps_the_schemas_name():
    """Stored digests hold it, although it shapes no list."""
    publish = settings_of(publish={"schema": "shop", "k": 5, "variety": 0.1, "reader_role": "web"}).publish
    assert digest(shaping_keys(publish)) == digest({"schema_name": "shop", "k": 5})
