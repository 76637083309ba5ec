"""This module tells whether the files in the store are this database's own, or those of one that it was copied from.

A schema has an identity, which its folders are named after. Whenever it cannot be sure that it is the database that
wrote there, it takes a new identity. From then on it only reads the old folders, until somebody runs `ease adopt`.
"""

import uuid
from typing import Self

from pydantic import BaseModel

from ease_pipeline.core.checksums import digest
from ease_pipeline.postgres.database import Database, Transaction


class Home(BaseModel):
    """A schema's home is the database that it lives in, and the ways by which we have reached it."""

    database: str  # A dump changes this, but a physical copy does not.
    addresses: list[str]  # digests of the addresses and logins that have led to it
    started: str  # when the server was started, as last seen

    @classmethod
    def here(cls, transaction: Transaction, database: Database) -> Self:
        """Describe the database that this transaction has reached."""
        [found] = transaction.rows("this_database")
        connection = transaction.driver.info
        cluster = transaction.value("this_cluster") if found["may_ask_cluster"] else ""
        # A pooler may choose the server by the user's name, or by an option.
        address = digest(database.address.place, connection.user, connection.options)
        return cls(database=f"{cluster}/{found['oid']}", addresses=[address], started=found["started"])

    def is_same(self, here: "Home") -> bool:
        """Say whether this is still the same database.

        Another server behind a known address is a restart or a failover. Behind a new address, it may be a clone.
        """
        return self.database == here.database and (self.started == here.started or here.addresses[0] in self.addresses)


def first_identity(transaction: Transaction, database: Database) -> uuid.UUID:
    """Derive a new schema's identity.

    It must be known before the schema exists, because the source's rows are stored first.
    """
    here = Home.here(transaction, database)
    return uuid.uuid5(uuid.NAMESPACE_URL, digest(here.database, here.addresses, database.schema))


def is_at_home(transaction: Transaction, here: Home) -> bool:
    recorded = transaction.rows("home")[0]["home"]
    return recorded is None or Home(**recorded).is_same(here)


def settle_in(transaction: Transaction, database: Database) -> bool:
    """Record where the schema is, and return whether it has just turned out to be a copy."""
    [recorded] = transaction.rows("home")
    here = Home.here(transaction, database)
    is_copy = not is_at_home(transaction, here)
    if is_copy:
        # A staging database that is restored again gets the same folder, and clears out its predecessor's files.
        cluster = here.database.partition("/")[0]
        identity = uuid.uuid5(recorded["id"], cluster + here.addresses[0])
        transaction.run("take_new_identity", id=identity, may_clear=True)
    elif recorded["home"]:
        here.addresses = sorted({*recorded["home"]["addresses"], *here.addresses})
    if here.model_dump() != recorded["home"]:
        transaction.run("record_home", home=here.model_dump())
    return is_copy


def move_out(transaction: Transaction) -> None:
    """Leave folders in which another database has written."""
    transaction.run("take_new_identity", id=uuid.uuid4(), may_clear=False)
