"""Each setting declares its role on its field: what an edit of it changes, and whether its value must be hidden.

    where: Annotated[Text | None, Changes.R | Changes.LEDGER, Hidden.SQL] = None

Digests, holds and the hiding of SQL all go by these declarations, and keep no list of keys.
"""

from dataclasses import dataclass
from enum import Enum, Flag, auto
from typing import TypeVar

from pydantic import BaseModel
from pydantic.fields import FieldInfo

Mark = TypeVar("Mark")


class Changes(Flag):
    """This says what an edit of a setting changes first. Whatever is worked out from that is not declared too.

    Stored digests are made of the keys that have a role, so giving a released key another one makes its users train
    or tune again.

    Attributes:
        STORED_ROWS: The interaction store's copy of the source, while R stays the same.
        R: The table of users by items that the model learns from.
        DATASET: How the stored rows become the dataset. A variant that sets such a key builds one of its own.
        W: The model's weights.
        CHOICES: The values that tuning chooses for W. A variant that ends up with the same ones shares the live W.
        SOLVER: Which solver fits W on this machine. An edit leads to training, but no hold keeps it back.
        SCORES: The scores. Under [model], such a key leaves W as it is.
        TUNING_DATES: When tuning is due.
        LISTS: A version's lists, while the scores stay the same.
        OFFER: What may be shown now, which holds on every version at once.
        EXPERIMENT_LISTS: What the arms of an experiment show at a placement. A running one notes the edit.
        LEDGER: Which rows of the source count as takings, or when they happened.
        CREDIT: Which takings are credited to a showing, or for how long they can be corrected.
        NOTHING: None of these.
    """

    STORED_ROWS = auto()
    R = auto()
    DATASET = auto()
    W = auto()
    CHOICES = auto()
    SOLVER = auto()
    SCORES = auto()
    TUNING_DATES = auto()
    LISTS = auto()
    OFFER = auto()
    EXPERIMENT_LISTS = auto()
    LEDGER = auto()
    CREDIT = auto()
    NOTHING = auto()


# An edit of such a key makes another version, so a hold keeps it back.
OF_VERSIONS = Changes.R | Changes.W | Changes.CHOICES | Changes.SCORES | Changes.LISTS
# An edit of such a key can change a score, so it leads to training.
OF_SCORES = Changes.R | Changes.W | Changes.CHOICES | Changes.SOLVER | Changes.SCORES


class Hidden(Enum):
    """This says why a setting's value is recorded as "(hidden)".

    Attributes:
        SQL: It is the user's SQL, which can hold a password or a user's id. A version records its digest, and the
            store keeps its text encrypted, so that a hold can run it again.
        SECRET: It can hold a password, and nothing of it is kept. So it must not change a version.
    """

    SQL = auto()
    SECRET = auto()


@dataclass(frozen=True)
class BesideVersions:
    """This marks a whole section that no version records."""


@dataclass(frozen=True)
class KeysOf:
    """This marks a plain table whose keys are those of another section, and have the roles that they have there."""

    section: type[BaseModel]


def declared(field: FieldInfo, kind: type[Mark]) -> Mark | None:
    """Give the mark of that kind which a field carries, or None if it has none."""
    return next((mark for mark in field.metadata if isinstance(mark, kind)), None)


def fields_by_key(section: type[BaseModel]) -> dict[str, FieldInfo]:
    """Give a section's fields under the keys that ease.toml has for them."""
    return {field.alias or name: field for name, field in section.model_fields.items()}


def keys_that_change(section: type[BaseModel], changes: Changes) -> set[str]:
    """Name the keys of a section that declare any of those changes, as ease.toml spells them."""
    keys = set()
    for key, field in fields_by_key(section).items():
        own = declared(field, Changes)
        if own and own & changes:
            keys.add(key)
    return keys
