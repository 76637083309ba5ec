"""This module defines the views and the functions, and notices when a schema's are not today's.

They hold no data, so they need no migration. The schema records a digest of those that it has.
"""

import json
import re
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

import psycopg

from ease_pipeline.core import score_constants
from ease_pipeline.core.checksums import digest
from ease_pipeline.core.list_kinds import FUNCTION_KINDS, PLACEMENT_KINDS
from ease_pipeline.core.request_limits import REQUEST_VALUES
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.postgres.objects import DEFINITIONS, FUNCTIONS, PUBLIC_FUNCTIONS, VIEWS, arguments_of
from ease_pipeline.postgres.qualifying import qualified
from ease_pipeline.postgres.queries import SQL_FOLDER, identifier, literal


@dataclass(frozen=True)
class IdTypes:
    """These are the names of the Postgres types that a schema's ids have."""

    user_type: str
    item_type: str

    def filled_in(self, text: str) -> str:
        """Put the types in place of their placeholders, which sql/README.md describes."""
        for placeholder, type_name in (("user_id", self.user_type), ("item_id", self.item_type)):
            collation = ' COLLATE "default"' if type_name == "text" else ""
            text = text.replace("{{" + placeholder + "}}", type_name)
            text = text.replace("{{" + placeholder + "_collation}}", collation)
        return text


@cache
def _shared_values() -> dict[str, object]:
    """Give the values that SQL shares with Python, by the names of their placeholders."""
    kinds = PLACEMENT_KINDS | FUNCTION_KINDS
    constants = {name.lower(): value for name, value in vars(score_constants).items() if name.isupper()}
    of_kinds = {
        "list_kinds": json.dumps([asdict(kind) for kind in kinds.values()]),
        "list_kind_names": f"[{', '.join(map(literal, kinds))}]",
    }
    return constants | of_kinds | REQUEST_VALUES


def _source(path: Path) -> str:
    """Give a file of definitions, with the shared values filled in."""
    text = DEFINITIONS[path]
    for name, value in _shared_values().items():
        text = text.replace("{{" + name + "}}", str(value))
    return text


@cache
def definitions_digest() -> str:
    return digest([_source(path) for path in DEFINITIONS])


def has_todays_definitions(transaction: Transaction) -> bool:
    return bool(transaction.value("definitions_digest") == definitions_digest())


def _with_body(transaction: Transaction, text: str, *, placeholder: str, query: str) -> str:
    """Spell out a function of one id wherever its placeholder stands. The query gives the function's body."""
    pattern = r"\{\{" + placeholder + r" (\S+)\}\}"
    if not re.search(pattern, text):
        return text
    body = transaction.value(query).removeprefix("RETURN ")
    return re.sub(pattern, lambda match: re.sub(r"\bid\b", match[1], body, count=1), text)


def _define(transaction: Transaction, path: Path, types: IdTypes) -> None:
    def with_full_name(comment: re.Match[str]) -> str:
        # Somebody may have overloaded a public function, so its name alone could be ambiguous.
        name = comment[1]
        if name in PUBLIC_FUNCTIONS:
            name += f"({arguments_of(name, types.user_type, types.item_type)})"
        return f"COMMENT ON FUNCTION {transaction.named(name)}"

    text = qualified(types.filled_in(_source(path)), transaction.schema)
    text = re.sub(r"COMMENT ON FUNCTION (\w+)", with_full_name, text)
    text = _with_body(transaction, text, placeholder="comparable", query="comparable_user_body")
    text = _with_body(transaction, text, placeholder="comparable_item", query="comparable_item_body")
    transaction.driver.execute(text)


def define_view(transaction: Transaction, name: str, types: IdTypes) -> None:
    _define(transaction, SQL_FOLDER / "views" / f"{name}.sql", types)


def claim_names(transaction: Transaction, names: list[str]) -> None:
    """Make sure that nobody else has the names of new views and functions.

    They are defined with CREATE OR REPLACE, which would overwrite such an object, or add an ambiguous overload.
    """
    taken = transaction.run("taken_names", schema=identifier(transaction.schema), names=names).scalars().all()
    if taken:
        raise psycopg.errors.DuplicateObject(f"{', '.join(taken)} already exists")


def define_all(transaction: Transaction, types: IdTypes) -> None:
    """Define every view and function as it is today. The tables must be today's."""
    ours = set(transaction.value("defined_names"))
    todays = {*VIEWS, *FUNCTIONS}
    claim_names(transaction, sorted(todays - ours))
    transaction.run("skip_function_checks")
    for path in DEFINITIONS:
        _define(transaction, path, types)
    transaction.run("record_definitions", digest=definitions_digest(), names=sorted(ours | todays))
