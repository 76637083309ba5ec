"""This module says what a column may be, by its name, its type and where it leads.

The rows decide among these later.
"""

import re
from dataclasses import dataclass, replace
from functools import cache

from ease_pipeline.data.source.times import MOMENTS
from ease_pipeline.onboarding.init.tables import Field, Link, Table, letters

ID_SUFFIX = r"s?(id|uuid|key|no|nr|number|num|code|ref|fk|sk)?"
# The first pattern of a role counts most.
ROLE_WORDS = {
    "user": (
        "user|customer|member|client|buyer|listener|viewer|shopper|subscriber|reader|player|cust|partner",
        "account|visitor|person|profile|patron|student|reviewer|voter|uid|contact|household|(customer|user)?e?mail",
    ),
    "item": (
        "item|product|sku|stock|movie|film|track|song|book|article|video|game|asin|isbn|prod",
        "variant|content|course|recipe|post|listing|episode|show|album|artist|title|inventory|business|iid|anime|[a-z]+able",
    ),
    "time": (
        "(creat|order|purchas|play|rat|view|plac|occurr)ed|timestamp|ts|time",
        "(order|invoice|event|purchase|rental|sale|transaction|review|unix[a-z]*|create)(date|time|timestamp)|date(time|order|created|add)?",
    ),
    "value": ("rating|stars|score", "(lineitem|product|productuom)?(quantity|qty)|plays|playcount|count"),
    "basket": ("order|invoice|basket|cart|receipt|session", "transaction|ticket|bill|visit|name"),
}
# What the table that a column leads to has, if it holds people or things.
TELLTALES = {
    "user": re.compile(r"e?mail|firstname|lastname|password.*"),
    "item": re.compile(r"sku|(list|unit)?price|isbn|ean"),
}
STAFF = re.compile(
    r"sales(man|person|rep)|staff|employee|cashier|agent|seller|vendor|supplier|manager|(creat|writ|updat)e"
)
NOT_WHEN = re.compile(r"updated|modified|deleted|birth|ship|deliver|expire|cancel|return|last|write")
VARIANT = re.compile(r"varia|inventor|cop(y|ies)|sku|stock|edition|offer|listing|productproduct|attribute")
HEAD = re.compile(r"order|invoice|basket|cart|receipt|session|transaction|sale|purchase|ticket|bill|visit|checkout")
ITEM_LABEL = re.compile(r"(?!user|customer|first|last|billing|shipping|file)\w*(name|title)|description", re.IGNORECASE)


@dataclass(frozen=True)
class Option:
    """An option is a column that could fill a role, in the table itself or at the end of some links."""

    path: tuple[Link, ...]
    column: Field
    fit: float


def labels(table: Table) -> list[Field]:
    found = [field for field in table.fields if field.category == "S" and ITEM_LABEL.fullmatch(field.name)]
    return sorted(found, key=lambda field: field.name.lower() == "description")


@cache
def _name_fit(name: str, role: str) -> float:
    suffix = {"time": "(at|on|utc|ms)?", "value": ""}.get(role, ID_SUFFIX)
    for strength, words in zip((3, 2), ROLE_WORDS[role], strict=True):
        if re.fullmatch(f"(id|fk)?({words}){suffix}", name):
            return strength
    ends_in_role = f"({'|'.join(ROLE_WORDS[role])})(?<=....)(s?id|uniqueid|(?<=sku))$"
    return 1.5 if role in ("user", "item") and re.search(ends_in_role, name) else 0


def fit(table: Table, column: Field, role: str) -> float:
    """Score how well a column fits a role, where 0 means not at all."""
    name, link = letters(column.name), table.parents.get(column.name)
    if role in ("time", "value"):
        is_moment = role == "time" and column.type_name in MOMENTS
        if (is_moment or column.category == "N") and (by_name := _name_fit(name, role)):
            return by_name
        return 1 if is_moment and not NOT_WHEN.search(name) else 0
    if column.is_key or column.category not in "NSU" or (role == "user" and STAFF.search(name)):
        return 0
    if not link or role == "basket":
        return _name_fit(name, role) if link is None or name != "name" else 0
    has_telltale = any(TELLTALES[role].fullmatch(letters(field.name)) for field in link.parent.fields)
    found = max(_name_fit(name, role), _name_fit(letters(link.parent.sql), role), 1.5 * has_telltale)
    return found and found + 0.5


def _own(table: Table, role: str, path: tuple[Link, ...] = ()) -> list[Option]:
    return [Option(path, column, found) for column in table.fields if (found := fit(table, column, role))]


def _products(table: Table, option: Option) -> list[Option]:
    """Look behind a variant or a copy for its product, since people want a film and not one copy of it."""
    link = table.parents.get(option.column.name)
    if not link or not (VARIANT.search(letters(link.parent.sql)) or not labels(link.parent)):
        return []
    return [
        Option((link,), own.column, max(own.fit, option.fit) + 1)
        for own in _own(link.parent, "item")
        if (further := link.parent.parents.get(own.column.name)) and further.parent is not link.parent
        if VARIANT.search(letters(link.parent.sql)) or labels(further.parent)
    ]


def options(table: Table) -> dict[str, list[Option]]:
    """List the options for each role. An order line may take its user and its time from its order."""
    found = {role: _own(table, role) for role in ROLE_WORDS}
    for link in table.parents.values() if found["item"] else ():
        if HEAD.search(letters(link.parent.sql)) or not (found["user"] or fit(table, link.column, "item")):
            users = _own(link.parent, "user", (link,))
            # A column of the table itself spares a join.
            found["user"] += [replace(option, fit=option.fit - 0.25) for option in users]
            found["time"] += [replace(option, fit=option.fit - 0.25) for option in _own(link.parent, "time", (link,))]
            if users:
                found["basket"].append(Option((), link.column, 4))
    found["item"] += [product for option in found["item"] for product in _products(table, option)]
    return found
