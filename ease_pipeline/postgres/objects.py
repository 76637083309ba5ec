"""These are the names of what we create in publish.schema, which other people's objects may share.

They are read from the files that create them, so a new table, view or internal function needs no entry here.
"""

import re

from ease_pipeline.postgres.queries import SQL_FOLDER

SCHEMA_FILE = SQL_FOLDER / "schema.sql"
# The functions of internal/ come first, because Postgres binds some bodies to them as those are defined.
_DEFINITION_FILES = [
    *sorted((SQL_FOLDER / "functions").rglob("*.sql"), key=lambda path: (path.parent.name != "internal", path.parts)),
    *sorted((SQL_FOLDER / "views").glob("*.sql")),
]
# This has the text of each file, in the order in which they are applied.
DEFINITIONS = {path: path.read_text(encoding="utf-8") for path in _DEFINITION_FILES}

_SCHEMA = SCHEMA_FILE.read_text(encoding="utf-8")
_ALL_DEFINITIONS = "".join(DEFINITIONS.values())


def _created(kind: str, sql: str) -> list[str]:
    """List the names of the objects of a kind, such as TABLE, that some SQL creates."""
    return re.findall(rf"CREATE (?:OR REPLACE |UNLOGGED )?{kind} (\w+)", sql)


VIEWS = _created("VIEW", _ALL_DEFINITIONS)
FUNCTIONS = _created("FUNCTION", _ALL_DEFINITIONS)
TYPES = _created("TYPE", _SCHEMA)
SEQUENCES = re.findall(r"SEQUENCE NAME (\w+)", _SCHEMA)
RELATIONS = [*VIEWS, *_created("TABLE", _SCHEMA), *SEQUENCES]

VERSION_TABLES = (
    "personal_lists",
    "similar_lists",
    "together_lists",
    "substitute_lists",
    "fallback_lists",
    "weight_lists",
    "item_terms",
    "segment_lists",
    "category_shares",
    "item_categories",
    "interest_lists",
)
LARGE_TABLES = (*VERSION_TABLES, "shared_histories", "numbered_items", "banned_pairs", "version_links")
LOG_TABLES = (
    "showing_records",
    "event_records",
    "loggable_kinds",
    "click_records",
    "log_links",
    "item_showings",
    "log_progress",
    "days_to_count",
    "counted_days",
    "ledger_days",
    "ledger_entries",
    "credit_records",
    "placement_days",
    "experiment_records",
    "experiment_users",
    "experiment_visitors",
    "experiment_figures",
    "variant_records",
)

# Others may overload these names, so each is known by its arguments.
PUBLIC_FUNCTIONS = {
    "recommend": "{user}, integer, {item}[], integer",
    "recommend_for_items": "{item}[], integer, {item}[], integer",
    "recommend_now": "{user}, {item}[], {item}[], integer, {item}[], integer",
    "rank_items": "{user}, {item}[], {item}[], integer",
    "recommend_again": "{user}, integer, {item}[], integer",
    "recommend_at": "text, {user}, {item}[], {item}[], text, {item}[]",
    "recommend_page": "text[], {user}, text, {item}[], {item}[], text, {item}[]",
    "recommend_categories": "{user}, integer",
    "arm": "text, {user}",
    "visitor_arm": "text, text",
    "audience": "{item}, integer, integer",
    "log_shown": "text, {user}, {item}[], timestamp with time zone, text",
    "log_event": "text, {item}, {user}, text, text, timestamp with time zone",
    "http_page": "jsonb",
    "http_events": "jsonb",
    "http_showings": "jsonb",
}
READERS_FUNCTIONS = [name for name in PUBLIC_FUNCTIONS if name not in ("audience", "log_shown", "log_event")]
READERS_VIEWS = [
    "recommendations",
    "similar_items",
    "popular_items",
    "bought_together",
    "model_versions",
    "list_quality",
    "checks",
]
INTERNAL_FUNCTIONS = [name for name in FUNCTIONS if name not in PUBLIC_FUNCTIONS]


def arguments_of(function: str, user_type: str, item_type: str) -> str:
    return PUBLIC_FUNCTIONS[function].format(user=user_type, item=item_type)
