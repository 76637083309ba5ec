"""This module looks up the names and pictures of items. Only the wanted rows are read, however large the catalogue."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol, TypeAlias, TypeVar

from ease_pipeline.core.errors import EaseError, UsageError
from ease_pipeline.core.redaction import without_passwords
from ease_pipeline.core.settings import Settings
from ease_pipeline.data.ids import BIGINT, TEXT, Ids
from ease_pipeline.data.source.catalog import catalog_query
from ease_pipeline.data.source.id_types import INTEGER_TYPES, wire_expression
from ease_pipeline.data.source.schema import SourceSchema, enclosed, source_schema
from ease_pipeline.data.source.spellings import Comparison
from ease_pipeline.postgres.address import Address
from ease_pipeline.postgres.connections import Connections, driver_of
from ease_pipeline.postgres.faults import database_errors
from ease_pipeline.postgres.queries import literal, query
from ease_pipeline.publishing.name_patterns import condition_for, plain, words_of

log = logging.getLogger(__name__)

MOST_WORDS = 8  # A search ignores any further words.
LONGEST_WORD = 50  # It ignores the rest of a longer word too, since Postgres limits a pattern's size.
SEARCHED_ROWS = 500  # A search stops at this many matches, and orders only those.
SAFE_IMAGE = re.compile(r"https?://|data:image/", re.IGNORECASE)  # Any other address could run a script.
LONGEST_IN_SENTENCE = 60  # signs
NOT_IN_CATALOGUE = "not in the catalogue"

Result = TypeVar("Result")
Key: TypeAlias = Literal["name", "image"]  # These are keys of [catalog].


@dataclass(frozen=True)
class Label:
    """A label is what a page shows for an item.

    Attributes:
        name: The item's name, or a blank.
        image: The address of its picture, or a blank.
        remark: Why it has no name. It is shown only then.
    """

    id: str
    name: str = ""
    image: str = ""
    remark: str = ""

    @property
    def title(self) -> str:
        if self.name:
            return self.name
        return f"Item {self.id} ({self.remark})" if self.remark else f"Item {self.id}"


class Labels(dict[str, Label]):
    """This gives a label for any id. An item that was not looked up gets one without a name.

    Attributes:
        troubles: Why the names or the pictures are missing, if their query failed.
    """

    def __init__(self) -> None:
        super().__init__()
        self.troubles: list[str] = []

    def __missing__(self, item: str) -> Label:
        return Label(item)

    def called(self, item: str) -> str:
        """Give what to call an item within a sentence, which a long name would drown.

        The marks around it keep a name in Hebrew or Arabic from turning the sentence's direction.
        """
        title = self[item].title
        if len(title) > LONGEST_IN_SENTENCE:
            title = f"{title[:LONGEST_IN_SENTENCE].rstrip()}…"
        return f"\N{FIRST STRONG ISOLATE}{title}\N{POP DIRECTIONAL ISOLATE}"


class PublishedIds(Protocol):
    """This says how a schema publishes its ids, as both the registry and the client do."""

    @property
    def item_type(self) -> str: ...

    @property
    def comparisons(self) -> dict[str, str]: ...


class Selection(NamedTuple):
    sql: str  # It selects each item's id, with its name or its picture.
    setting: str  # An error in the SQL is blamed on this key of the settings.


class NameSource:
    """This is where the settings say that names and pictures are. Threads may share it.

    Args:
        address: The database in which the user's SQL runs.
        connections: Lasting connections to that database. Without them, each look-up opens its own.
    """

    def __init__(self, address: Address, settings: Settings, connections: Connections | None = None) -> None:
        self.address = address
        self.has_names = bool(settings.report.item_names or settings.catalog.name)
        self.has_images = bool(settings.catalog.image)
        self._settings = settings
        self._connections = connections
        self._selections: dict[Key, Selection] = {}

    def _write_selection(self, key: Key) -> Selection:
        if key == "name" and self._settings.report.item_names:
            return Selection(self._settings.report.item_names, "report.item_names")
        column = getattr(self._settings.catalog, key)
        return Selection(catalog_query(self.address, self._settings, key, [column]), f"catalog.{key}")

    def selection(self, key: Key) -> Selection:
        """Give the SELECT of a key. It is kept, since finding the catalogue's columns takes a connection."""
        selection = self._selections.get(key) or self._write_selection(key)
        self._selections[key] = selection
        return selection

    @contextmanager
    def _on_lasting_connection(self, connections: Connections) -> Iterator[SourceSchema]:
        with connections.transaction() as connection, database_errors(self.address, "[source]"):
            driver = driver_of(connection)
            driver.execute("SET TRANSACTION READ ONLY")
            driver.execute(query("set_up_session"))
            driver.execute(query("obey_row_security"))
            yield SourceSchema(self.address, driver)
            driver.rollback()  # Whatever the user's SQL has set must not reach the next look-up.

    def _reading(self) -> AbstractContextManager[SourceSchema]:
        if self._connections:
            return self._on_lasting_connection(self._connections)
        return source_schema(self.address, allow_row_security=True)

    def read(self, work: Callable[[SourceSchema], Result]) -> Result:
        """Do some work in a transaction that can only read.

        If Postgres refuses a SELECT that was kept, the catalogue may have changed. The work is then done once more.
        """
        if self._selections:
            with suppress(UsageError), self._reading() as schema:
                return work(schema)
            self._selections.clear()
        with self._reading() as schema:
            return work(schema)


def _label(item: str, names: dict[str, str] | None, images: dict[str, str]) -> Label:
    """Make an item's label. `names` is None if none could be read, which says nothing about the catalogue."""
    image = images.get(item, "")
    image = image if SAFE_IMAGE.match(image) else ""
    if names is None:
        return Label(id=item, image=image)
    remark = "no name" if item in names else NOT_IN_CATALOGUE
    return Label(id=item, name=names.get(item, ""), image=image, remark=remark)


@dataclass(frozen=True)
class Naming:
    """This looks up items by the ids that a schema publishes, or by their names."""

    source: NameSource
    ids: PublishedIds

    def _select(self, schema: SourceSchema, key: Key, condition: str) -> list[tuple[str, str]]:
        """Read the id and the value of the rows that pass a condition.

        Args:
            condition: Its first `{id}` stands for the id in its published type, and `value` is the name or picture.
        """
        selection = self.source.selection(key)
        item_type = self.ids.item_type
        rows = f"{enclosed(selection.sql)} AS named (id, value)"
        # A cast of an integer column would keep its index from being used.
        is_whole = item_type == BIGINT and schema.columns(rows, selection.setting)[0].type_name in INTEGER_TYPES
        published_id = "id" if is_whole else f"CAST(id AS {item_type})"
        condition = condition.replace("{id}", published_id, 1)
        columns = f"CAST({wire_expression('id', item_type)} AS text), btrim(concat(value))"
        return schema.run(f"SELECT {columns} FROM {rows} WHERE {condition}", selection.setting).fetchall()

    def _values(self, schema: SourceSchema, key: Key, items: list[str]) -> dict[str, str]:
        """Read the names or the pictures of those of the items that have a row, however it spells their ids."""
        item_type = self.ids.item_type
        comparison = Comparison(self.source.address, self.ids.comparisons.get("item"))
        wanted = comparison.comparable(Ids.of(item_type, items))
        literals = ", ".join(map(literal, wanted.texts()))
        rows = self._select(schema, key, f"{comparison.sql('{id}')} = ANY (CAST(ARRAY[{literals}] AS {item_type}[]))")
        found = comparison.comparable(Ids.of(item_type, [item for item, _ in rows]))
        values = [value for _, value in rows]
        places = found.positions(wanted)
        return {item: values[place] for item, place in zip(items, places, strict=True) if place >= 0}

    def _values_or_trouble(self, key: Key, items: list[str], troubles: list[str]) -> dict[str, str] | None:
        """Read names or pictures in a transaction of their own, so that a fault in one leaves the other."""
        try:
            return self.source.read(lambda schema: self._values(schema, key, items))
        except EaseError as error:
            trouble = f"Items are shown without {'names' if key == 'name' else 'pictures'}. {error}"
            log.warning("%s", trouble)
            troubles.append(without_passwords(trouble))
            return None

    def labels(self, wanted: Iterable[str | None]) -> Labels:
        """Look up the items' labels. Nothing depends on a name, so a query that fails only warns.

        Args:
            wanted: The items' ids. Repeats and None do no harm.
        """
        labels = Labels()
        items = sorted({item for item in wanted if item is not None})
        if not items or not (self.source.has_names or self.source.has_images):
            return labels
        names = self._values_or_trouble("name", items, labels.troubles) if self.source.has_names else None
        images = self._values_or_trouble("image", items, labels.troubles) if self.source.has_images else None
        labels.update({item: _label(item, names, images or {}) for item in items})
        return labels

    def _named_with(self, schema: SourceSchema, words: list[str]) -> list[tuple[str, str]]:
        """Read the id and the name of the first items whose names hold all the words."""
        encoding = schema.connection.info.parameter_status("server_encoding") or ""
        holds_all = condition_for(f'CAST(value AS {TEXT}) COLLATE "C"', words, encoding)
        schema.run(query("search_in_parallel"))
        return self._select(schema, "name", f"{{id}} IS NOT NULL AND {holds_all} LIMIT {SEARCHED_ROWS}")

    def search(self, text: str) -> list[str]:
        """Find the items whose names hold all words of a text, whatever their case, accents and apostrophes.

        Names that start with its first word come first, and then the shortest.
        """
        words = [word[:LONGEST_WORD] for word in words_of(text)[:MOST_WORDS]]
        if not words or not self.source.has_names:
            return []
        rows = self.source.read(lambda schema: self._named_with(schema, words))
        first_word = plain(words[0])

        def order(row: tuple[str, str]) -> tuple[bool, int, str]:
            _, name = row
            starts_with_it = plain(name).startswith(first_word)
            return not starts_with_it, len(name), name

        return list(dict.fromkeys(item for item, _ in sorted(rows, key=order)))


def item_names(source: Address, settings: Settings, items: list[str], registry: PublishedIds) -> dict[str, str]:
    """Give the name of each of the items that has one.

    Args:
        source: The database in which the user's SQL runs.
        registry: Only its ids matter, so the client's record of what is published serves too.
    """
    labels = Naming(NameSource(source, settings), registry).labels(items)
    return {item: label.name for item, label in labels.items() if label.name}
