"""This module lists the settings and the tuned values in which two versions differ."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from ease_pipeline.core.settings import Settings
from ease_pipeline.registry.versions import Version
from ease_pipeline.scoring.choices import Choices

NOT_SET = "not set"
SIGNIFICANT_DIGITS = 4


class Difference(NamedTuple):
    """This is one key, with its value in the earlier version and in the later one."""

    key: str
    before: str
    after: str


def _by_key(values: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, dict):
            yield from _by_key(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _settings_of(version: Version) -> dict[str, Any]:
    """Give a version's settings by key. A key that its release did not know has today's default."""
    sections = {name: keys for name, keys in version.settings.items() if name != "gate"}
    # An earlier release's gate may name checks that are gone, so it is taken as it was recorded.
    known = Settings.model_validate(sections).without_sql() | {"gate": version.settings.get("gate", {})}
    return dict(_by_key(known))


def _setting_text(value: object) -> str:
    return NOT_SET if value is None else json.dumps(value, ensure_ascii=False)


def setting_differences(earlier: Version, later: Version) -> list[Difference]:
    """List the keys of ease.toml that differ. SQL can hold a password, so a version knows it only by its digest."""
    then = _settings_of(earlier)
    now = _settings_of(later)
    found = []
    for key in sorted(then.keys() | now.keys()):
        sql_then = earlier.digests.sql.get(key)
        sql_now = later.digests.sql.get(key)
        if sql_then != sql_now:
            new_sql = "other SQL" if sql_then else "SQL"
            found.append(Difference(key, "SQL" if sql_then else NOT_SET, new_sql if sql_now else NOT_SET))
        elif then.get(key) != now.get(key):
            found.append(Difference(key, _setting_text(then.get(key)), _setting_text(now.get(key))))
    return found


def _tuned_text(value: object) -> str:
    if isinstance(value, dict):
        return "learned"
    if value is None or value is False:
        return "off"
    return "on" if value is True else f"{value:.{SIGNIFICANT_DIGITS}g}"


def tuned_differences(earlier: Choices, later: Choices) -> list[Difference]:
    """List the tuned values that differ. A group of learned coefficients counts as one."""
    then = earlier.model_dump(exclude={"today_gain"})  # That is a finding, and no choice.
    now = later.model_dump(exclude={"today_gain"})
    found = []
    for key in then | now:
        if then.get(key) == now.get(key):
            continue
        before = _tuned_text(then.get(key))
        after = _tuned_text(now.get(key))
        if before == after == "learned":
            after = "learned anew"
        if before != after:
            found.append(Difference(key.replace("_", " "), before, after))
    return found
