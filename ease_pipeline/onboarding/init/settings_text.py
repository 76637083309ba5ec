"""This module writes a proposal as the text of ease.toml. A key that it puts into a comment works as it stands."""

import json
import re
from collections.abc import Iterator
from typing import Any

REMARKS = {
    "visitor": "the browser, which is known before anybody logs in",
    "goal": "the other kinds are signs of interest",
    "keep": "how far back these count",
    "time": "lets recent and trending items weigh more",
    "timezone": "the zone in which those times were written",
    "positive": "other rows only count as seen",
    "basket": "rows that share one were taken together",
    "text": "these words place rare and new items",
    "family": "a list holds one item of each",
    "schema": "where the lists appear",
    "cron": "for `ease serve`",
}
NOT_IN_LITERAL = re.compile(r"'''|[\x00-\x08\x0b-\x1f\x7f]")  # TOML's strings in triple quotes cannot hold these.


def _value(value: object) -> str:
    if isinstance(value, dict):
        entries = ", ".join(f"{_value(key)} = {_value(entry)}" for key, entry in value.items())
        return f"{{ {entries} }}"
    # JSON's values are TOML's too, except that TOML also wants DEL escaped.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def as_key(name: str) -> str:
    """Put a name in quotes if TOML needs them."""
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _value(name)


def _section(name: str, keys: dict[str, Any], suggestions: dict[str, str]) -> Iterator[str]:
    yield from ("", f"[{name}]")
    for key, value in keys.items():
        is_long = isinstance(value, str) and "\n" in value and not NOT_IN_LITERAL.search(value)
        text = f"'''\n{value}\n'''" if is_long else _value(value)
        remark = f"  # {REMARKS[key]}" if key in REMARKS and (key != "time" or name == "source") else ""
        yield f"{key} = {text}{remark}"
    yield from (f"# {key} = {_value(value)}" for key, value in suggestions.items() if key not in keys)


def settings_text(notes: list[str], sections: dict[str, dict[str, Any]], suggestions: dict[str, dict[str, str]]) -> str:
    """Write the file.

    Args:
        notes: They become comments at the top.
        sections: The keys of each section. An empty section is left out.
        suggestions: For some sections, further keys that are written as comments.
    """
    lines = ["# The database is named by EASE_DATABASE_URL. docs/settings.md describes every key."]
    for note in notes:
        lines.append("# " + re.sub(r"[\x00-\x1f\x7f]", " ", note))
    for name, keys in sections.items():
        if keys:
            lines += _section(name, keys, suggestions.get(name, {}))
    return "\n".join([*lines, ""])
