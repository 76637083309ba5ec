"""This module finds the edits of ease.toml that would change what a version holds, and takes them back."""

from collections.abc import Collection, Iterator
from typing import Any, get_args, get_origin

from pydantic import BaseModel

from ease_pipeline.core.roles import OF_VERSIONS, fields_by_key, keys_that_change
from ease_pipeline.core.settings import EVERY_KIND, Settings

Json = dict[str, Any]
Path = tuple[str, ...]


def _is_section(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, BaseModel)


def _edited_paths(section: type[BaseModel], then: Json, now: Json, path: Path) -> Iterator[Path]:
    """Yield the path of each edit that changes a version. A named section that was added or removed is one edit."""
    for key in sorted(keys_that_change(section, OF_VERSIONS)):
        if then.get(key) != now.get(key):
            yield (*path, key)
    for key, field in fields_by_key(section).items():
        if key not in now:  # No version records this section.
            continue
        annotation: Any = field.annotation
        if _is_section(annotation):
            yield from _edited_paths(annotation, then[key], now[key], (*path, key))
        elif get_origin(annotation) is dict and _is_section(get_args(annotation)[1]):
            yield from _edited_among_named(get_args(annotation)[1], then[key], now[key], (*path, key))


def _edited_among_named(section: type[BaseModel], then: Json, now: Json, path: Path) -> Iterator[Path]:
    for name in sorted({*then, *now}):
        if name in then and name in now:
            yield from _edited_paths(section, then[name], now[name], (*path, name))
        elif keys_that_change(section, OF_VERSIONS):
            yield (*path, name)


def edits_between(first: Settings, second: Settings) -> list[str]:
    """List the keys that differ and change a version, under names such as "publish.k"."""
    paths = _edited_paths(type(second), first.as_json(), second.as_json(), ())
    return [".".join(path) for path in paths]


def differs_by_default_goal(first: Settings, second: Settings) -> bool:
    """Say whether source.goal differs though nobody need have set it.

    A version of a release that knew no goal is recorded with every kind as its goal, which is no longer the default.
    """
    return first.source.goal == [EVERY_KIND] and not second.source.goal


def without_edits(today: Settings, earlier: Settings, edits: Collection[str]) -> Json:
    """Give today's settings as JSON, with the earlier values of some keys.

    Args:
        today: The settings with the edits.
        earlier: The settings before them.
        edits: The keys to take back, as `edits_between` names them.
    """
    then = earlier.as_json()
    result = today.as_json()
    for path in _edited_paths(type(today), then, today.as_json(), ()):
        if ".".join(path) not in edits:
            continue
        *sections, key = path
        old = then
        new = result
        for section in sections:
            old = old[section]
            new = new[section]
        if key in old:
            new[key] = old[key]
        else:
            del new[key]
    return result
