"""A hold names as edits only the keys that somebody has edited."""

from ease_pipeline.core.settings import Settings
from ease_pipeline.jobs.session.hold import held_settings
from tests.support.project import SHOP


def settings_with(**source):
    return Settings.model_validate({"source": SHOP | {"event": "kind", "weights": {"view": 1, "buy": 5}} | source})


def test_the_goal_of_a_release_that_knew_none_is_held_but_called_no_edit():
    released = settings_with(goal="*")
    held, waiting = held_settings(settings_with(), released, version=1)
    assert held.source.goal_kinds == ["buy", "view"]
    assert waiting.startswith("Version 1 counts every liked kind")
    assert "dits" not in waiting

    _, waiting = held_settings(settings_with(visitor="cookie"), released, version=1)
    assert waiting.startswith("Edits of source.visitor are waiting")
    assert "Version 1 counts every liked kind" in waiting

    _, waiting = held_settings(settings_with(goal="buy"), released, version=1)
    assert waiting.startswith("Edits of source.goal are waiting")
    assert "every liked kind" not in waiting
