"""Edits of [events.NAME] obey holds, keep their SQL hidden, and stop no emergency command."""

import pytest

from ease_pipeline.core.broken_settings import load_needed_settings
from ease_pipeline.core.redaction import HIDDEN
from ease_pipeline.core.settings import Settings
from ease_pipeline.jobs.session.hold import held_settings
from tests.support.project import SHOP, Project
from tests.support.trackers import VIEWS, Tracked


def settings_with(**events):
    return Settings.model_validate({"source": SHOP, "events": events})


def test_a_hold_keeps_back_every_edit_of_the_kinds():
    then = settings_with(view=VIEWS | {"where": "true"}, cart={})
    now = settings_with(view={"keep": "3d"}, click={})
    held, waiting = held_settings(now, then, version=1)
    assert held.events == then.events
    assert "events.cart, events.click, events.view.item" in waiting
    assert then.without_sql()["events"]["view"]["where"] == HIDDEN


@pytest.mark.parametrize(
    ("section", "words"),
    [
        ({"item": "product_id"}, "set table or query, or else remove item"),
        (VIEWS | {"tabel": "views"}, "Did you mean table?"),
        ({}, "that kind is among the source's own rows"),
    ],
)
def test_a_fault_in_a_kind_leaves_the_rest_of_the_settings_sound(tmp_path, section, words):
    project = Project(tmp_path, url="")
    project.configure(source=SHOP | {"event": "kind", "goal": "buy"}, events={"buy": section})
    settings = load_needed_settings(project.config, needs=["source", "publish"])
    assert words in settings.fault


@pytest.mark.long
def test_compare_reads_the_kinds_and_leaves_no_file(database):
    shop = Tracked(database)
    shop.configure(model={"plain": None})
    other = shop.folder / "other.toml"
    other.write_text(shop.config.read_text().replace('"views"', '"nothing"'))
    assert "Correct events.view.table" in shop.ease("compare", shop.config, other, status=2).stderr
    assert shop.json("compare", shop.config, shop.config)["verdict"] == "undecided"
    assert not shop.stored_files()
