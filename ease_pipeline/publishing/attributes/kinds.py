"""These are the types that an attribute can have, and how a value of each is kept in jsonb.

Every date, time and interval is a number of seconds, on the shop's clock. Arithmetic on numbers has no range to leave,
and no setting of a reader's session changes what it gives.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Self

from ease_pipeline.core.errors import UsageError
from ease_pipeline.core.settings_file import suggestion

SETTING = "catalog.attributes"
DAY = 86_400  # seconds
MONTH = 30 * DAY  # Postgres compares intervals as if every month were this long.
FOREVER = 10**10 * DAY  # This stands for 'infinity', and lies past the last date that Postgres has.
DIGITS = 100  # A copied number has at most this many digits on each side of its point.
LONGEST_TEXT = 10_000  # characters


class RuleError(UsageError):
    """A rule by attribute cannot be compiled. The message gives the cause and the fix, and does not name the rule."""


class Kind(StrEnum):
    TEXT = "text"
    CASELESS = "caseless text"  # This is citext, which is copied in lower case.
    ENUM = "enum"
    UUID = "uuid"
    INTEGER = "whole number"
    NUMBER = "number"
    BOOLEAN = "boolean"
    DATE = "date"
    TIMESTAMP = "timestamp"
    TIME = "time of day"
    INTERVAL = "interval"


TEXTS = (Kind.TEXT, Kind.CASELESS, Kind.ENUM)
NUMBERS = (Kind.INTEGER, Kind.NUMBER)
MOMENTS = (Kind.DATE, Kind.TIMESTAMP)


@dataclass(frozen=True)
class AttributeType:
    """This is the type of an attribute, or of a part of a rule.

    Attributes:
        labels: An enum's labels, in their order.
    """

    kind: Kind
    is_array: bool = False
    labels: tuple[str, ...] = ()

    def __str__(self) -> str:
        if self.is_array:
            return f"an array of {self.kind}"
        if self.is_plain_text:
            return str(self.kind)
        return f"an {self.kind}" if self.kind in (Kind.ENUM, Kind.INTERVAL) else f"a {self.kind}"

    @property
    def element(self) -> Self:
        return replace(self, is_array=False)

    @property
    def is_plain_text(self) -> bool:
        """Say whether values are ordered letter by letter."""
        return self.kind in (Kind.TEXT, Kind.CASELESS)

    @property
    def sql_type(self) -> str:
        """Give the type that a compiled rule has such a value in."""
        if self.is_array:
            return "jsonb"
        if self.kind == Kind.BOOLEAN:
            return "boolean"
        return "text" if self.kind in (*TEXTS, Kind.UUID) else "numeric"


@dataclass(frozen=True)
class AttributeTypes:
    """This is all that a rule is compiled against.

    Attributes:
        by_name: The type of each attribute, under the name of its column.
        zone: The shop's time zone, as Postgres names it.
        faults: Why each further column that catalog.attributes names cannot be used.
    """

    by_name: Mapping[str, AttributeType] = field(default_factory=dict)
    zone: str = "UTC"
    faults: Mapping[str, str] = field(default_factory=dict, compare=False)

    def find(self, name: str) -> str | None:
        """Find an attribute by its name as it is spelled, or else in any case."""
        if name in self.by_name:
            return name
        matches = [known for known in self.by_name if known.lower() == name.lower()]
        return matches[0] if len(matches) == 1 else None

    def unknown(self, name: str, written: str) -> RuleError:
        """Make the error for a name that `find` does not find. `written` is how the rule has it."""
        for faulty, why in self.faults.items():
            if faulty.lower() == name.lower():
                return RuleError(f"{written} cannot be used. {why}")
        known = f"The attributes are: {', '.join(self.by_name)}." if self.by_name else "There are none so far."
        return RuleError(
            f"{written} is not an attribute.{suggestion(name, self.by_name)} {known} "
            f"To use another column of the catalogue, add it to {SETTING}."
        )
