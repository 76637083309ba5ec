"""This module reads what can still be trusted in an ease.toml that has a fault.

The stock must go on reaching readers, and a rollback must work, whatever else has been mistyped.
"""

import re
import tomllib
from collections.abc import Collection, Iterator
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import TypeAdapter, ValidationError

from ease_pipeline.core.errors import UsageError
from ease_pipeline.core.settings import Settings
from ease_pipeline.core.settings_file import KEYS, NAMED, complaints_about, load_settings, read_text

# Without these, no command can find its schema.
PLACE = ("publish.schema", "store.path")
FILES = ("store.cache", "store.artifacts")
STOCK_KEYS = ("publish.eligible_items", "catalog.table", "catalog.query", "catalog.item", "catalog.boost")
BAN_KEYS = ("publish.exclude",)
PLACEMENT_KEYS = ("placements", "publish.segments", "schedule.timezone")
EXPERIMENT_KEYS = (*PLACEMENT_KEYS, "experiments", "variants", "model", "publish", "source")
# These are kept even if their section has a fault.
KEPT = {
    *PLACE,
    *FILES,
    *STOCK_KEYS,
    *BAN_KEYS,
    *PLACEMENT_KEYS,
    "schedule.cron",
    "schedule.rules_every",
    "schedule.events_every",
    "source.allow_row_security",
    "publish.allow_row_security",
}
NO_SOURCE = {"table": "(not known)", "user": "user", "item": "item"}  # This stands in for a faulty [source].
LONGEST_STATEMENT = 500  # lines


class Stray(NamedTuple):
    """This is something that the file says, and that could not be used."""

    section: str | None  # as it was written. It is None below a heading that cannot be read.
    key: str
    value: object = None


def _statements(text: str) -> Iterator[tuple[str, dict[str, Any] | None]]:
    """Yield the first line of each statement with its content, which is None if it is no valid TOML."""
    lines = text.split("\n")
    start = 0
    while start < len(lines):
        content = None
        stop = start + 1
        for end in range(start + 1, min(start + LONGEST_STATEMENT, len(lines)) + 1):
            with suppress(tomllib.TOMLDecodeError):
                content = tomllib.loads("\n".join(lines[start:end]))
                stop = end
                break
        yield lines[start].strip(), content
        start = stop


def _path(heading: dict[str, Any]) -> list[str]:
    """Give the names in a parsed heading, such as ["placements", "home"]."""
    [(name, inside)] = heading.items()
    return [name, *_path(inside)] if inside and isinstance(inside, dict) else [name]


def _first_word(line: str) -> str:
    word = re.search(r"\w+", line)
    return word[0] if word else ""


def _parse(text: str) -> tuple[dict[str, Any], list[Stray]]:
    """Read the file a statement at a time, so that one which is broken takes no other with it."""
    content: dict[str, Any] = {}
    strays = []
    table = content
    section = ""
    is_lost = False  # The latest heading could not be read, so nobody knows where the keys below it belong.
    for line, statement in _statements(text):
        if line.startswith("["):
            path = _path(statement) if statement else re.findall(r"\w+", line)[:1]
            section = path[0] if path else ""
            is_lost = statement is None
            table = content
            for name in path:
                inside = table.setdefault(name, {})
                table = inside if isinstance(inside, dict) else {}
            if is_lost:
                strays.append(Stray(section, ""))
        elif statement is None or is_lost:
            strays.append(Stray(section or None, _first_word(line)))
        else:
            for key, value in statement.items():
                if key in table:  # Nobody can say which of the two is meant.
                    del table[key]
                    strays.append(Stray(section or None, key))
                else:
                    table[key] = value
    return content, strays


def _unknown(content: dict[str, Any]) -> Iterator[Stray]:
    for name, keys in content.items():
        if not isinstance(keys, dict):
            yield Stray(None, name, keys)
        elif name not in KEYS:
            yield from (Stray(name, key, value) for key, value in keys.items())
        elif name not in NAMED:
            yield from (Stray(name, key, value) for key, value in keys.items() if key not in KEYS[name])


def _nearest(word: str, known: Collection[str]) -> str | None:
    return next(iter(get_close_matches(word.lower(), known, n=1)), None)


def _meanings(stray: Stray) -> Iterator[str]:
    """Yield the section and the keys that a stray may have been meant for."""
    section = _nearest(stray.section or "", KEYS)
    if section:
        yield section
        if key := _nearest(stray.key, KEYS[section]):
            yield f"{section}.{key}"
        elif isinstance(stray.value, str) and section == "publish" and stray.value.isidentifier():
            yield "publish.schema"  # The default would be another schema, which the command must not touch.
    if not section or stray.key not in KEYS[section]:
        yield from (f"{name}.{stray.key}" for name, keys in KEYS.items() if stray.key in keys)


def _is_valid(section: str, keys: object) -> bool:
    try:
        TypeAdapter(Settings.model_fields[section].rebuild_annotation()).validate_python(keys)
    except ValidationError:
        return False
    return True


def _kept_keys(section: str, keys: dict[str, Any]) -> tuple[dict[str, Any], set[str]]:
    """Return the KEPT keys of a faulty section that are valid, and the full names of those that are not."""
    wanted = {key: value for key, value in keys.items() if f"{section}.{key}" in KEPT}
    # The keys of the catalogue are valid only together.
    groups = [wanted] if section == "catalog" else [{key: value} for key, value in wanted.items()]
    sound: dict[str, Any] = dict(NO_SOURCE) if section == "source" else {}
    faulty: set[str] = set()
    for group in groups:
        if _is_valid(section, sound | group):
            sound |= group
        else:
            faulty.update(f"{section}.{key}" for key in group)
    return sound, faulty


def _salvage(text: str, expected: Collection[str]) -> tuple[Settings, set[str]]:
    """Return settings with all that is sound, and the sections and keys that are in doubt.

    Args:
        expected: A file that has none of these sections is taken to be incomplete.
    """
    content, strays = _parse(text)
    meanings: set[str] = set()
    for stray in (*strays, *_unknown(content)):
        meanings.update(_meanings(stray))
    doubts: set[str] = set()
    if {*content, *meanings}.isdisjoint(expected):
        # The file is empty or cut off, so its silence on the schema means nothing.
        doubts.update(PLACE)
    sections: dict[str, Any] = {}
    for name in KEYS:
        keys = content[name] if isinstance(content.get(name), dict) else {}
        absent = {f"{name}.{key}" for key in KEYS[name] if key not in keys}
        doubts |= absent & meanings
        if name not in meanings and _is_valid(name, keys):
            sections[name] = keys
        else:
            sections[name], faulty = _kept_keys(name, keys)
            doubts |= {name, *faulty}
    if not sections["source"].get("time"):
        sections["publish"].pop("active_within", None)
    settings = Settings.model_validate(sections)
    doubts.update(complaint.strip().partition(".")[0] for complaint in complaints_about(settings))
    return settings, doubts


def load_needed_settings(path: Path, needs: Collection[str] = ()) -> Settings:
    """Read the settings for a command that needs only some of them. Any other fault is noted in the result.

    Args:
        path: The file.
        needs: The sections and keys that must be sound, besides those of PLACE. If "api" is one, a file with that
            section may lack [source], so that the API's host need hold none of the user's SQL.
    """
    try:
        return load_settings(path)
    except UsageError as error:
        settings, doubts = _salvage(read_text(path), ["source", "api"] if "api" in needs else ["source"])
        if doubts.intersection([*PLACE, *needs]):
            raise
        return settings.relative_to(path.absolute().parent).with_fault(str(error), frozenset(doubts))
