"""Each function here turns the JSON of an earlier format into today's: settings, choices, profiles and manifests."""

from typing import Any

import numpy as np

from ease_pipeline.core.durations import DAY
from ease_pipeline.core.hidden_settings import hide
from ease_pipeline.core.removed_settings import CHECK_OF_REMOVED_KEY
from ease_pipeline.core.settings import Settings
from ease_pipeline.gate.profile import ITEM_PAST, UNDATED, Profile
from ease_pipeline.scoring.choices import Choices

Json = dict[str, Any]

# Release 0.2.0 stored coefficients by position. These are its features in its order, so they must never change.
RECENT = [f"recent_users_{share}" for share in (0.004, 0.015, 0.06, 0.25)]
ITEM = ["item_users", *RECENT, "item_age", "item_idle", "item_repeats"]
USER = ["user_items", "user_visits", "user_away"]
PAIR = ["times_had", "had_twice", "visits_since", "time_since", "long_since", "overdue", "off_rhythm"]
PRODUCTS = [
    *(f"user_visits * {name}" for name in ("times_had", "visits_since", "time_since", *RECENT[2:])),
    *(f"times_had * {name}" for name in ("times_had", "visits_since", RECENT[2], "item_repeats")),
]
FIGURES = {"past_rows": "past_rows all", "served_churn": "list_churn personal"}  # those that still mean the same
# Release 0.1.0 had no publish.min_shared_users, whose default may take any share of its similar items away.
WITH_ALL_PAIRS = {f"{check} similar": 1.0 for check in ("list_length", "list_churn", "list_concentration")}


def _named(values: list[float] | None, *names: str) -> dict[str, float] | None:
    return None if values is None else dict(zip(names, values, strict=True))


def converted_gate(old: Json) -> Json:
    """Turn the `max_` keys of release 0.3.0 into entries of `limits`, which won if both were set."""
    limits = {check: old[key] for key, check in CHECK_OF_REMOVED_KEY.items() if key in old}
    others = {key: value for key, value in old.items() if key not in CHECK_OF_REMOVED_KEY}
    return others | {"limits": limits | old["limits"]}


def converted_choices(old: Json) -> Json:
    """Give the coefficients of a tuning their names."""
    choices = old | {"again": _named(old.get("again"), "value", *PAIR, *ITEM, *PRODUCTS)}
    if mix := old.get("mix"):
        choices["mix"] = {
            "pace": mix["pace"],
            "scale": _named(mix["scale"], "constant", *ITEM),
            "bias": _named(mix["bias"], "constant", *ITEM),
            "gains": {name: _named(gain, "constant", *USER) for name, gain in mix["gains"]},
            "again": _named(mix["again"], "constant", *PAIR, *USER, *ITEM),
        }
    return Choices(**choices).model_dump(mode="json")


def converted_profile(old: Json, pairs: int, settings: Json) -> Json:
    """Convert a profile.

    Format 1 has no sample of the rows, and release 0.2.0 may have filled that gap with nulls.

    Args:
        old: The profile as it was stored.
        pairs: The number of entries in its version's R.
        settings: What its version recorded.
    """
    data = old["data"]
    figures = old.get("figures", {})
    clock = data["clock"]
    users = data["counts"]["users"]
    sketch = data["sketches"]["pair"]
    return Profile(
        settings=data["settings"],
        rows=data["counts"]["rows"],
        users=users,
        pairs=pairs,
        first_day=UNDATED if clock is None else int((clock - data["span"]) // DAY),
        last_day=UNDATED if clock is None else int(clock // DAY),
        misdated_rows=None,
        pair_ceiling=sketch["ceiling"],
        pair_sample=sketch["members"],
        samples=[data[key] for key in ("rows", "recent_rows") if data.get(key)],
        item_pasts=data.get("item_pasts") or np.empty(0, ITEM_PAST),
        lookalikes=None,
        figures={new: figures[name] for name, new in FIGURES.items() if name in figures},
        beyond={} if "min_shared_users" in settings["publish"] else WITH_ALL_PAIRS,
        follows=old.get("follows"),
        erased=max(old.get("erased_users", 0) / max(users, 1), old.get("erased_rows", 0)),
    ).model_dump(mode="json")


def _as_components(old: Json) -> Json:
    """Describe a manifest of format 1 by components. It has the same files as format 2, under fixed keys."""
    manifest = dict(old)

    def moved(*names: str) -> Json:
        return {name: manifest.pop(name) for name in names}

    data = {"values": moved("timeline", "source_rows"), "arrays": manifest.pop("data"), "ids": manifest.pop("ids")}
    adjustments = manifest.pop("adjustments")
    components = {
        "data": data,
        "model": {"values": moved("layout"), "arrays": manifest.pop("model")},
        "choices": {"values": manifest.pop("choices")},
        "signal-trend": {"arrays": {"scale": adjustments["scale"]}},
        "signal-recency": {},
        "signal-blend": {"arrays": {"bias": adjustments["bias"]}},
    }
    blank: Json = {"values": {}, "arrays": {}, "ids": {}}
    return manifest | {"components": {name: blank | entry for name, entry in components.items()}}


def converted_manifest(old: Json) -> Json:
    manifest = _as_components(old) if old["format"] == 1 else old
    choices = manifest["components"]["choices"]
    components = manifest["components"] | {"choices": choices | {"values": converted_choices(choices["values"])}}
    return manifest | {"format": 3, "settings": hide(Settings, manifest["settings"]), "components": components}
