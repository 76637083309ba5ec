"""Under a hold, a run goes by the held version's settings, since an edit may be what was rolled back."""

from ease_pipeline.core.edits import edits_between, without_edits
from ease_pipeline.core.redaction import HIDDEN
from ease_pipeline.core.settings import Settings


def held_settings(today: Settings, recorded: Settings, version: int) -> tuple[Settings, str]:
    """Return the settings to run with, and a sentence on the edits that wait, which is empty if there are none.

    Args:
        today: The settings as the file has them. A key that was given for this run alone is not kept back.
        recorded: The settings that the held version was made with.
        version: That version's number.
    """
    edits = [key for key in edits_between(recorded, today) if key not in today.own_keys]
    if not edits:
        return today, ""
    held = without_edits(today, recorded, edits)
    if not held["catalog"].get("item"):  # The version had no catalogue, so today's other keys would be invalid.
        held["catalog"] = {}
    checked = today.model_validate(held)
    settings = today.model_copy(update={name: getattr(checked, name) for name in held})
    waiting = (
        f"Edits of {', '.join(edits)} are waiting, because a rollback holds version {version}. "
        "`ease refresh` applies those of [publish] to it, and `ease promote` ends the hold."
    )
    return settings, waiting


def lost_sql(held: Settings) -> list[str]:
    """List the edited keys whose earlier SQL is not saved on this machine, so that a run cannot go by it."""
    return [name for name, text in held.sql_texts().items() if text == HIDDEN]
