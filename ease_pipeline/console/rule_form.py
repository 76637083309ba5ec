"""This module turns the preview's fields into rules, and rules into fields and into lines for ease.toml."""

import json
import re
from collections.abc import Mapping
from typing import NamedTuple, Self

from ease_pipeline.publishing.attributes.expressions import RuleError
from ease_pipeline.publishing.attributes.preview import TriedRules

BARE_KEY = re.compile(r"[A-Za-z0-9_-]+")
# This is one limit of max_per with the comma after it. A name in quotes may hold any sign.
LIMIT = re.compile(r'\s*(?P<name>"(?:[^"\\]|\\.)+"|[^"=:,]+?)\s*[=:]\s*(?P<most>[0-9]{1,9})\s*(?:,|$)')
HOW_TO_LIMIT = "Write an attribute and a whole number, as in category = 2, and put commas between several."


def _quoted(text: str) -> str:
    """Write a TOML string. JSON's escapes are TOML's too, but JSON leaves the character DEL as it is."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", r"\u007f")


def _key(name: str) -> str:
    return name if BARE_KEY.fullmatch(name) else _quoted(name)


def _written_limits(max_per: Mapping[str, int]) -> str:
    return ", ".join(f"{_key(name)} = {most}" for name, most in max_per.items())


def _read_limits(text: str) -> dict[str, int]:
    """Read the limits of max_per, with or without the braces that they have in ease.toml."""
    rest = text.strip().removeprefix("{").removesuffix("}").strip()
    limits: dict[str, int] = {}
    while rest:
        unreadable = RuleError(f"The max_per cannot be read at “{rest}”. {HOW_TO_LIMIT}")
        found = LIMIT.match(rest)
        if not found:
            raise unreadable
        try:
            name = json.loads(found["name"]) if found["name"].startswith('"') else found["name"]
        except ValueError:
            raise unreadable from None
        if name in limits:
            raise RuleError(f"The max_per names {name} twice. Keep one of the two.")
        limits[name] = int(found["most"])
        rest = rest[found.end() :].strip()
    return limits


class RuleForm(NamedTuple):
    """These are the three fields, as somebody has typed them."""

    where: str
    boost: str
    max_per: str

    @classmethod
    def of(cls, rules: TriedRules) -> Self:
        return cls(rules.where or "", rules.boost or "", _written_limits(rules.max_per))

    @classmethod
    def sent(cls, fields: Mapping[str, str]) -> Self | None:
        """Read the fields of an address, or return None if it has none of them."""
        if not any(key in fields for key in cls._fields):
            return None
        # A browser sends each new line as two characters.
        return cls(*(fields.get(key, "").replace("\r\n", "\n").strip() for key in cls._fields))

    def rules(self) -> TriedRules:
        return TriedRules(where=self.where or None, boost=self.boost or None, max_per=_read_limits(self.max_per))


def toml_lines(rules: TriedRules) -> list[str]:
    """Write the rules as the keys of a placement. Its heading is left out, since a file may have that only once."""
    texts = {"where": rules.where, "boost": rules.boost}
    lines = [f"{key} = {_quoted(text)}" for key, text in texts.items() if text]
    if rules.max_per:
        lines.append(f"max_per = {{ {_written_limits(rules.max_per)} }}")
    return lines
