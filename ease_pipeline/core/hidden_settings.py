"""This module finds and replaces the values of settings that must not be recorded, however deep they stand.

It works on settings as JSON, which need not be valid today, and is guided by the fields of their class. A value is
named by the keys that lead to it, as in "source.where" or "variants.calm.publish.categories".
"""

from collections.abc import Callable
from typing import Any, get_args, get_origin

from pydantic import BaseModel

from ease_pipeline.core.redaction import HIDDEN
from ease_pipeline.core.roles import Hidden, KeysOf, declared, fields_by_key

Json = dict[str, Any]
Path = tuple[str, ...]
Replace = Callable[[str, Hidden, Any], Any]  # It is given a value's name, why that is hidden, and the value.


def _replaced_in_section(section: type[BaseModel], values: Json, path: Path, replace: Replace) -> Json:
    replaced = dict(values)
    for key, field in fields_by_key(section).items():
        if values.get(key) is None:
            continue
        if reason := declared(field, Hidden):
            replaced[key] = replace(".".join((*path, key)), reason, values[key])
        else:
            borrowed = declared(field, KeysOf)
            annotation = borrowed.section if borrowed else field.annotation
            replaced[key] = _replaced(annotation, values[key], (*path, key), replace)
    return replaced


def _replaced(annotation: Any, value: Any, path: Path, replace: Replace) -> Any:
    """Copy a value of that type, with each hidden value inside it replaced."""
    container = get_origin(annotation)
    inner = get_args(annotation)
    if container is dict and isinstance(value, dict):
        return {name: _replaced(inner[1], entry, (*path, name), replace) for name, entry in value.items()}
    if container is list and isinstance(value, list):
        return [_replaced(inner[0], entry, (*path, str(place)), replace) for place, entry in enumerate(value)]
    if container is not None:  # This is a union, such as a section that may be None, or a type with constraints.
        for alternative in inner:
            value = _replaced(alternative, value, path, replace)
        return value
    is_section = isinstance(annotation, type) and issubclass(annotation, BaseModel)
    if is_section and isinstance(value, dict):
        return _replaced_in_section(annotation, value, path, replace)
    return value


def sql_in(section: type[BaseModel], values: Json) -> dict[str, str]:
    """Give each text of the user's SQL by its name."""
    texts = {}

    def note(name: str, reason: Hidden, value: Any) -> Any:
        if reason is Hidden.SQL:
            texts[name] = value
        return value

    _replaced_in_section(section, values, (), note)
    return texts


def hide(section: type[BaseModel], values: Json) -> Json:
    """Copy settings with HIDDEN in place of all SQL and every secret."""
    return _replaced_in_section(section, values, (), lambda name, reason, value: HIDDEN)


def with_sql(section: type[BaseModel], values: Json, texts: dict[str, str]) -> Json:
    """Copy settings with those texts of SQL put back. They are named as `sql_in` names them."""
    return _replaced_in_section(section, values, (), lambda name, reason, value: texts.get(name, value))
