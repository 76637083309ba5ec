"""This module says what a column may be, by its name, its type and where it leads.

The rows decide among these later.
"""

import re
from collections.abc import Iterator
from functools import cache

from ease_pipeline.data.source.schema import Category
from ease_pipeline.data.source.times import MOMENTS
from ease_pipeline.onboarding.init.sampling import Option, Path
from ease_pipeline.onboarding.init.tables import ID_CATEGORIES, SHOP_NAME, Field, Link, Table

ID_SUFFIX = r"s?(id|uuid|key|no|nr|number|num|code|ref|fk|sk)?"
# The first pattern of a role counts most.
ROLE_WORDS = {
    "user": (
        "user|customer|member|client|buyer|listener|viewer|shopper|subscriber|reader|player|cust|partner",
        "account|visitor|person|profile|patron|borrower|student|reviewer|voter|uid|contact|household|(customer|user)?e?mail|follower|author",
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
# A table that has a column of such a name holds people, or things.
TELLTALES = {
    "user": re.compile(r"e?mail|firstname|lastname|surname|password.*"),
    "item": re.compile(r"sku|(list|unit)?price|isbn|ean|author|artist"),
}
STAFF = re.compile(
    r"sales(man|person|rep)|staff|employee|cashier|agent|seller|vendor|supplier|manager|(creat|writ|updat)e"
)
NOT_WHEN = re.compile(r"updated|modified|deleted|birth|ship|deliver|expire|cancel|return|last|write")
VARIANT = re.compile(r"varia|inventor|cop(y|ies)|sku|stock|edition|offer|listing|productproduct|attribute")
HEAD = re.compile(r"order|invoice|basket|cart|receipt|session|transaction|sale|purchase|ticket|bill|visit|checkout")
LINE = re.compile(r"(order|line|cart|invoice|basket|sale|purchase|receipt)s?(line)?(item|product|line|detail)")
NO_ITEM = re.compile(
    r"address|countr|currenc|payment|ship|tax|categor|type|coupon|discount|warehouse|region|cit(y|ies)"
)
OTHER_PERSON = re.compile(r"target|followe[de]|following|friend|^to|other|liked|favou?rite|creator|subscribedto")
LANGUAGE = re.compile(r"(id)?(lang|language|locale)(code|id)?")
ITEM_LABEL = re.compile(r"(?!user|customer|first|last|billing|shipping|file)\w*(name|title)|description", re.IGNORECASE)
DEEPEST = 3  # A path has at most so many links.
FEWEST_THINGS = 20  # A table with fewer rows holds codes, unless its name says otherwise.

# A fit is a score of how well a column suits a role. These are what each kind of evidence gives.
FITS_OF_WORDS = (3, 2)  # the two patterns of ROLE_WORDS
FIT_OF_HINT = 1.5  # a name that only ends in such a word, or a telltale column
FIT_OF_LAST_RESORT = 1  # any time, or any link to many things
FIT_OF_OTHER_PERSON = 2.5
FIT_OF_ORDER = 4  # a link to an order that has a user, as the basket
LINK_BONUS = 0.5
LEAST_FIT = 0.1
# Each link on the way to a column lowers its fit. It costs more to look behind a column that would itself do.
JOIN_COST = 0.25
BEHIND_COST = 1.5


def labels(table: Table) -> list[Field]:
    """List the columns that may hold the names of a table's rows, likeliest first."""
    found = [field for field in table.fields if field.category == Category.STRING and ITEM_LABEL.fullmatch(field.name)]
    return sorted(found, key=lambda field: (field.word == "description", field.word not in ("name", "title")))


@cache
def name_fit(name: str, role: str) -> float:
    """Score a name, in lower-case letters alone, for a role."""
    if role == "item" and LINE.match(name.removeprefix("id")) and not re.search("sku|code|product.+|variant", name[4:]):
        return 0  # A line of an order is no product.
    suffix = {"time": "(at|on|utc|ms)?", "value": ""}.get(role, ID_SUFFIX)
    for strength, words in zip(FITS_OF_WORDS, ROLE_WORDS[role], strict=True):
        if re.fullmatch(f"(id|fk)?({words}){suffix}", name):
            return strength
    ends_in_role = f"({'|'.join(ROLE_WORDS[role])})(?<=....)(s?id|uniqueid|(?<=sku))$"
    return FIT_OF_HINT if role in ("user", "item") and re.search(ends_in_role, name) else 0


@cache
def _holds(table: Table, role: str) -> float:
    """Score a table as one of people, or of things."""
    has_telltale = any(TELLTALES[role].fullmatch(field.word) for field in table.fields)
    if role == "item" and LINE.search(table.word):
        return 0
    if role == "user" and HEAD.search(table.word):
        has_telltale = False  # An order often copies its customer's name and address.
    return max(name_fit(table.word, role), name_fit(table.word + "id", role), FIT_OF_HINT if has_telltale else 0)


def fit(table: Table, column: Field, role: str) -> float:
    """Score how well a column fits a role, where 0 means not at all."""
    name = column.word
    if role in ("time", "value"):
        is_moment = role == "time" and column.type_name in MOMENTS
        if (is_moment or column.category == Category.NUMBER) and (by_name := name_fit(name, role)):
            return by_name
        return FIT_OF_LAST_RESORT if is_moment and not NOT_WHEN.search(name) else 0
    is_staff = role == "user" and STAFF.search(name)
    if [column.name] == table.primary_key or column.category not in ID_CATEGORIES or is_staff:
        return 0
    link = table.parents.get(column.name)
    if not link:
        return name_fit(name, role)
    if role == "basket":
        return 0 if name == "name" else name_fit(name, role)
    if _is_other_person(table, link):
        return FIT_OF_OTHER_PERSON if role == "item" else 0
    found = max(name_fit(name, role), _holds(link.parent, role))
    if role == "item" and not found:  # Whatever else a row refers to may be the thing, if there are many of them.
        is_other = _holds(link.parent, "user") or any(kind.search(link.parent.word) for kind in (HEAD, LINE, NO_ITEM))
        return 0 if is_other or SHOP_NAME.fullmatch(name) or link.parent.rows < FEWEST_THINGS else FIT_OF_LAST_RESORT
    return found + LINK_BONUS if found else 0


def _is_other_person(table: Table, link: Link) -> bool:
    """Say whether this is the second of two links to the same people, as in a table of who follows whom."""
    twins = [
        other for other in table.parents.values() if other.parent is link.parent and not STAFF.search(other.column.word)
    ]
    if len(twins) != 2 or link not in twins or not _holds(link.parent, "user") or HEAD.search(table.word):
        return False
    other = max(twins, key=lambda twin: (bool(OTHER_PERSON.search(twin.column.word)), table.fields.index(twin.column)))
    return link is other


def _own(table: Table, role: str, path: Path = (), cost: float = 0) -> list[Option]:
    """List the table's own columns that fit a role, where `path` leads to the table at that cost."""
    fits = [(column, fit(table, column, role)) for column in table.fields]
    return [Option(path, column, fit=max(found - cost, LEAST_FIT)) for column, found in fits if found]


def _is_order(link: Link) -> bool:
    return bool(HEAD.search(link.parent.word) or LINE.search(link.parent.word))


def toward_people(table: Table, path: Path = (), cost: float = 0) -> Iterator[tuple[Table, Path, float]]:
    """Yield the table, and those behind it that may name its user: its order, its session, or its user's own row."""
    yield table, path, cost
    if len(path) >= DEEPEST:
        return
    has_user = bool(_own(table, "user"))
    for link in table.parents.values():
        is_user = fit(table, link.column, "user") > 0
        is_new = all(step.parent is not link.parent for step in path)
        is_way = _is_order(link) or not (has_user or path or fit(table, link.column, "item") > FIT_OF_LAST_RESORT)
        if is_new and (is_user or is_way) and link.parent.sql != table.sql and cost < BEHIND_COST:
            yield from toward_people(link.parent, (*path, link), cost + (BEHIND_COST if is_user else JOIN_COST))


def _items(table: Table, path: Path = (), cost: float = 0) -> list[Option]:
    """Look behind a line, a variant or a copy for its product, since people want a film and not one copy of it."""
    found = _own(table, "item", path, cost)
    if len(path) >= DEEPEST - 1:
        return found
    for link in table.parents.values():
        own = fit(table, link.column, "item")
        is_line = bool(LINE.search(link.parent.word))
        if link.parent.sql == table.sql or not (own or is_line) or _is_other_person(table, link):
            continue
        for option in _items(link.parent, (*path, link), cost + (JOIN_COST if is_line else BEHIND_COST)):
            further = link.parent.parents.get(option.column.name) if len(option.path) == len(path) + 1 else None
            is_family = further and further.parent is link.parent
            is_name = not is_line and option.column in labels(link.parent)
            if is_family or is_name:
                continue
            if further and any(other.parent is further.parent for other in table.parents.values()):
                continue  # The table has a shorter way to the same products.
            if further and not is_line:
                is_copy = VARIANT.search(link.parent.word) or (labels(further.parent) and not labels(link.parent))
                base = fit(link.parent, option.column, "item")
                if is_copy and base > FIT_OF_LAST_RESORT:  # The product must then beat its copy.
                    option = Option(option.path, option.column, fit=max(own, base) + 1 - cost)
            found.append(option)
    return found


def options(table: Table) -> dict[str, list[Option]]:
    """List the options for each role. An order line may take its user and its time from its order."""
    found = {"item": _items(table), "value": _own(table, "value"), "user": [], "time": [], "basket": []}
    places = toward_people(table) if found["item"] else [(table, (), 0.0)]
    for other, path, cost in places:
        found["user"] += _own(other, "user", path, cost)
        if cost < BEHIND_COST:
            found["time"] += _own(other, "time", path, cost)
            if path and HEAD.search(other.word) and _own(other, "user"):
                found["basket"].append(Option(path[:-1], path[-1].column, fit=FIT_OF_ORDER))
    found["basket"] += _own(table, "basket")
    return found
