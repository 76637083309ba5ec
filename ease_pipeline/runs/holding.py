"""Under a hold, a run goes by the held version's settings, since an edit may be what was rolled back."""

from ease_pipeline.core.checksums import digest
from ease_pipeline.core.redaction import HIDDEN, SQL_KEYS
from ease_pipeline.core.settings import Settings
from ease_pipeline.registry.versions import Version

SECTIONS = ("source", "catalog", "model", "publish")
# These say where and how a run works, and change no list.
OPERATIONAL = ("schema", "reader_role", "allow_row_security", "memory_limit", "dask_scheduler", "sync", "name")


def held_settings(today: Settings, live: Version) -> tuple[Settings, str]:
    """With a sentence on the edits that wait, if there are any."""
    now, then = today.as_json(), today.as_recorded(live.settings).as_json()
    held = now | {
        name: {key: value for key, value in then[name].items() if key not in OPERATIONAL}
        | {key: value for key, value in now[name].items() if key in OPERATIONAL}
        for name in SECTIONS
    }
    edits = [
        f"{name}.{key}"
        for name in SECTIONS
        for key in sorted({*held[name], *now[name]})
        if held[name].get(key) != now[name].get(key)
    ]
    if not edits:
        return today, ""
    if not held["catalog"].get("item"):
        held["catalog"] = {}
    settings = Settings.model_validate(held)
    return today.model_copy(update={name: getattr(settings, name) for name in SECTIONS}), (
        f"Edits of {', '.join(edits)} are waiting, because a rollback holds version {live.version}. "
        "`ease refresh` applies new rules to it, and `ease promote` ends the hold."
    )


def queries_digest(settings: Settings) -> str:
    """A query that may hold a secret is not recorded, so only this shows whether it was edited."""
    return digest([getattr(settings.publish, key, None) for key in SQL_KEYS], settings.catalog.query)


def hides_an_edit(settings: Settings, live: Version) -> bool:
    return HIDDEN in str(live.settings) and live.digests.queries not in (None, queries_digest(settings))
