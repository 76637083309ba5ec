"""This module checks a placement's `where`, `boost` and `max_per`, and compiles them for requests.

The result is SQL over two jsonb values, `item` and `page`. It reads no table, calls only Postgres's own functions, and
raises no error, whatever those values are.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import psycopg

from ease_pipeline.data.source.catalog import LARGEST_BOOST
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.postgres.queries import query
from ease_pipeline.publishing.attributes.kinds import AttributeTypes, RuleError
from ease_pipeline.publishing.attributes.terms import as_boolean, as_number

__all__ = ["Compiled", "RuleError", "compile_caps", "compile_condition", "compile_factor", "try_out"]

LONGEST_RULE = 10_000  # characters
LARGEST_CAP = 2**31 - 1  # Requests count in integers.
BOOST_DECIMALS = 9  # A smaller factor could make a score underflow, which is an error in Postgres.


@dataclass(frozen=True)
class Compiled:
    """This is a compiled `where` or `boost`.

    Attributes:
        sql: It holds no sign that a driver takes for a placeholder.
        reads_page: Whether it names an attribute of the page's items.
        reads_clock: Whether its value can change with the time of the request.
        attributes: The names of the attributes that it reads.
        ordered_as_text: Those of them that it compares letter by letter.
        named_values: Each text that it looks for in an attribute, after that attribute's name.
    """

    sql: str
    reads_page: bool
    reads_clock: bool
    attributes: frozenset[str]
    ordered_as_text: frozenset[str]
    named_values: frozenset[tuple[str, str]]


def _parsed(text: str) -> Any:
    import sqlglot  # It is slow to import, and most commands do not need it.

    if len(text) > LONGEST_RULE:
        raise RuleError(f"It has over {LONGEST_RULE:,} characters. Put a long list of items into eligible_items.")
    if "\x00" in text:
        raise RuleError("It has a NUL character. Remove that.")
    try:
        statements = [statement for statement in sqlglot.parse(text, read="postgres") if statement]
    except sqlglot.TokenError:
        raise RuleError("A quote or a comment is never closed. In a text, write an apostrophe as ''.") from None
    except sqlglot.ParseError as error:
        place = "".join(f" near {found['highlight']!r}" for found in error.errors[:1] if found["highlight"])
        raise RuleError(
            f"It cannot be read as SQL{place}. Write one expression, without the word WHERE, and put texts in single "
            "quotes. Look for a missing operator, parenthesis or END."
        ) from None
    if any(statement.find(sqlglot.exp.Query) for statement in statements):
        raise RuleError(
            "It has a subquery, and a rule reads no table. Select the items in the placement's eligible_items, or make "
            "the value a column of catalog.query, and add that to catalog.attributes."
        )
    if len(statements) != 1:
        raise RuleError("It must be one expression. Join conditions with AND, or remove the key.")
    return statements[0]


def _compile(text: str, types: AttributeTypes, key: Literal["where", "boost"]) -> Compiled:
    from ease_pipeline.publishing.attributes.compiler import Compiler  # It imports sqlglot.

    compiler = Compiler(types)
    try:
        term = compiler.term(_parsed(text))
    except RecursionError:
        raise RuleError("It is nested too deeply. Work a part of it out as a column of catalog.query.") from None
    if key == "where":
        sql = as_boolean(term, types.zone).sql
    else:
        factor = f"least(greatest(coalesce({as_number(term, types.zone).sql}, 1), 0), {LARGEST_BOOST})"
        sql = f"CAST(round({factor}, {BOOST_DECIMALS}) AS float8)"
    return Compiled(
        sql=sql,
        reads_page=compiler.reads_page,
        reads_clock=compiler.reads_clock,
        attributes=frozenset(compiler.attributes),
        ordered_as_text=frozenset(compiler.ordered_as_text),
        named_values=frozenset(compiler.named_values),
    )


def compile_condition(text: str, types: AttributeTypes) -> Compiled:
    """Compile a `where` into a boolean. It is NULL where SQL would give NULL or raise an error."""
    return _compile(text, types, "where")


def compile_factor(text: str, types: AttributeTypes) -> Compiled:
    """Compile a `boost` into a float8 from 0 to LARGEST_BOOST. NULL counts as 1, and a negative value as 0."""
    return _compile(text, types, "boost")


def compile_caps(max_per: Mapping[str, int], types: AttributeTypes) -> dict[str, int]:
    """Check a `max_per`, and spell its attributes as the copy does."""
    caps: dict[str, int] = {}
    for given, most in max_per.items():
        name = types.find(given)
        bare = given.removeprefix("item.")
        if name is None and types.find(bare):
            raise RuleError(f"max_per takes the names of attributes, without item. before them. Write {bare}.")
        if name is None:
            raise types.unknown(given, given)
        if types.by_name[name].is_array:
            raise RuleError(
                f"{name} is an array, and max_per needs one value for each item. "
                f"Select one in catalog.query, such as {name}[1], and add that to catalog.attributes."
            )
        caps[name] = min(most, caps.get(name, LARGEST_CAP))
    return caps


def try_out(transaction: Transaction, compiled: Compiled) -> None:
    """Have Postgres plan a compiled rule and run it on some copied items, where nothing can be written."""
    statement = transaction.query("try_rule").format(rule=compiled.sql)
    try:
        with transaction.driver.transaction(force_rollback=True):
            transaction.driver.execute(query("only_read"))
            transaction.driver.execute(statement)
    except (psycopg.DataError, psycopg.ProgrammingError, psycopg.errors.StatementTooComplex) as error:
        raise RuleError(f"Postgres refused it: {error.diag.message_primary}. Correct it, or simplify it.") from None
    except UnicodeEncodeError:
        raise RuleError("It has a character that the database's encoding lacks. Remove that.") from None
