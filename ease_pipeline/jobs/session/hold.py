"""Under a hold, a run goes by the held version's settings, since an edit may be what was rolled back."""

from ease_pipeline.core.edits import differs_by_default_goal, edits_between, without_edits
from ease_pipeline.core.redaction import HIDDEN
from ease_pipeline.core.settings import Settings

GOAL = "source.goal"


def _waiting(edits: list[str], version: int, *, is_goal_by_default: bool) -> str:
    """Word what a hold keeps back."""
    made = [key for key in edits if key != GOAL or not is_goal_by_default]
    sentences = []
    if made:
        sentences.append(f"Edits of {', '.join(made)} are waiting, because a rollback holds version {version}.")
    if made != edits:
        sentences.append(
            f"Version {version} counts every liked kind under [source.weights] as had, "
            "and so does each run while a rollback holds it."
        )
    if made:
        sentences.append("`ease refresh` applies the edits of [publish] to it, and `ease promote` ends the hold.")
    else:
        sentences.append("`ease promote` ends the hold.")
    return " ".join(sentences)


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
    return settings, _waiting(edits, version, is_goal_by_default=differs_by_default_goal(recorded, today))


def lost_sql(held: Settings) -> list[str]:
    """List the edited keys whose earlier SQL is not saved on this machine, so that a run cannot go by it."""
    return [name for name, text in held.sql_texts().items() if text == HIDDEN]
