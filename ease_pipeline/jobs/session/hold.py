"""Under a hold, a run goes by the held version's settings, since an edit may be what was rolled back."""

from ease_pipeline.core.edits import OUTSIDE_VERSIONS, SECTIONS, edits_between
from ease_pipeline.core.redaction import HIDDEN
from ease_pipeline.core.settings import Settings


def held_settings(today: Settings, recorded: Settings, version: int) -> tuple[Settings, str]:
    """Return the settings to run with, and a sentence on the edits that wait, which is empty if there are none."""
    if not (edits := [key for key in edits_between(recorded, today) if key not in today.own_keys]):
        return today, ""
    now, then = today.as_json(), recorded.as_json()
    held = now | {
        name: {key: value for key, value in then[name].items() if key not in OUTSIDE_VERSIONS}
        | {
            key: value
            for key, value in now[name].items()
            if key in OUTSIDE_VERSIONS or f"{name}.{key}" in today.own_keys
        }
        for name in SECTIONS
    }
    if not held["catalog"].get("item"):
        held["catalog"] = {}
    settings = Settings.model_validate(held)
    return today.model_copy(update={name: getattr(settings, name) for name in SECTIONS}), (
        f"Edits of {', '.join(edits)} are waiting, because a rollback holds version {version}. "
        "`ease refresh` applies those of [publish] to it, and `ease promote` ends the hold."
    )


def lost_sql(held: Settings) -> list[str]:
    """List the edited keys whose earlier SQL is not saved on this machine, so that a run cannot go by it."""
    return [name for name, text in held.sql_texts().items() if text == HIDDEN]
