"""This module says what a column with a few values means, by its name and by the words in those values."""

import re
from collections.abc import Iterable

import pandas as pd

from ease_pipeline.data.source.schema import Category
from ease_pipeline.data.source.times import MOMENTS
from ease_pipeline.onboarding.init.tables import Field
from ease_pipeline.postgres.queries import plain_literal

MOST_VALUES = 15
STATE_NAME = re.compile(r"(state|status|stage|phase|outcome|visibility|availability)(id|code|name|type)?$")
KIND_NAME = re.compile(
    r"(event|action|verb|activity|behaviou?r|interaction|feedback|reaction|type|kind)(id|code|name|type)?$"
)
# An order in one of these states was never placed, or was called off.
VOID = (
    r"cancel\w*|void\w*|fail\w*|abandon\w*|cart|basket|adding|arranging|draft|declined|expired|error|trash\w*|fraud\w*"
    r"|checkout|quot(e|ation)|unpaid|deleted|test|spam|rejected|incomplete|aborted|unavailable|no ?show|storniert"
)
# An order in one of these states counts, and nobody need be asked about it.
FINE = (
    r"complete\w*|paid|deliver\w*|ship\w*|fulfil\w*|done|sale|confirm\w*|success\w*|approved|settled|captured|processing"
    r"|invoiced|closed|placed|active|ok|finished|received|partial\w*|authori[sz]ed|pending|unfulfilled|accepted|published"
)
# A row with one of these words speaks against its item.
AGAINST = (
    r"dis ?lik\w*|down ?vot\w*|down|hid(e|den)|skip\w*|block\w*|report\w*|un(lik|follow|subscrib|fav)\w*"
    r"|remov\w*|return\w*|refund\w*|not interested|dropped|hate\w*|negative|dismiss\w*|chargeback|mute\w*"
)
UNSEEN = r"impressions?|shown|served|expos\w*|recommended|(item|product) list|promotion"  # The user did nothing.
# An item in one of these states is not on offer.
OFF_OFFER = (
    r"draft|\w*archived|deleted|disabled|inactive|sold\w*|trash\w*|private|unpublished|hidden|discontinued|retired|removed"
    r"|pending|proposed|rejected|expired|suspended|unlisted|unavailable|out of stock|banned"
)
# The last three patterns are for the names of flags and times. Such a column says that an item is gone, that an order
# was called off, or that a user took a liking back.
GONE = (
    r"delet|remov|archiv|discontinu|disabl|suspend|hidden|sold|draft|private|retir"
    r"|trash|discard|bann|unpublish|unlist|inactiv"
)
CALLED_OFF = r"cancel|delet|void|fraud|spam|abandon|test|draft|discard"
TAKEN_BACK = r"dislik|refund|skip|hidden|notinterested"


def matching(pattern: str, values: Iterable[str]) -> list[str]:
    """Pick the values that hold one of those words, however they are joined."""

    def words(value: str) -> str:
        split_at_capitals = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", value)
        return re.sub(r"[\W_]+", " ", split_at_capitals).lower()

    return [value for value in values if re.search(rf"(?<!not )(?<!partially )\b({pattern})\b", words(value))]


def few_values(values: pd.Series) -> pd.Series | None:
    """Count the values of a column that has only a few, the commonest first."""
    counts = values[values != ""].value_counts().sort_index().sort_values(ascending=False, kind="stable")
    return counts if 0 < len(counts) <= MOST_VALUES else None


def none_of(sql: str, values: list[str]) -> str:
    """Write the condition that a column has none of these values. A NULL passes it too."""
    listed = ", ".join(map(plain_literal, values))
    return f"({sql} IN ({listed})) IS NOT TRUE" if len(values) > 1 else f"{sql} IS DISTINCT FROM {listed}"


def is_flag(column: Field, values: pd.Series) -> bool:
    if column.category == Category.NUMBER:
        return bool(values.notna().any() and values.dropna().isin(["0", "1"]).all())
    return column.category == Category.BOOLEAN


def is_set(column: Field, values: pd.Series) -> pd.Series:
    return values.notna() if column.type_name in MOMENTS else values.isin(["true", "1"])


def unless_set(sql: str, column: Field) -> str:
    """Write the condition that a flag or a time is not set."""
    if column.type_name in MOMENTS:
        return f"{sql} IS NULL"
    return f"{sql} IS NOT TRUE" if column.category == Category.BOOLEAN else f"{sql} IS DISTINCT FROM 1"


def unless_cleared(sql: str, column: Field) -> str:
    """Write the condition that a flag is set, or is NULL."""
    return f"{sql} IS NOT FALSE" if column.category == Category.BOOLEAN else f"{sql} IS DISTINCT FROM 0"


def marks(pattern: str, column: Field, values: pd.Series) -> bool:
    """Say whether a column is a flag, or a time, that is named after one of those words."""
    is_named = re.fullmatch(rf"(is|was|has|date)?({pattern})[a-z]{{0,4}}(at|on|date|time|flag|order)?", column.word)
    return bool(is_named) and (column.type_name in MOMENTS or is_flag(column, values))
