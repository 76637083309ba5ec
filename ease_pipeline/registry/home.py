"""Telling the database that a schema was made in from a copy of it, which must leave the original's files alone."""

import uuid
from typing import Self

from pydantic import BaseModel

from ease_pipeline.core.checksums import digest
from ease_pipeline.postgres.address import Address
from ease_pipeline.postgres.database import Transaction


class Home(BaseModel):
    database: str  # a dump changes this, but a physical copy does not
    addresses: list[str]  # digests of those that have led to it
    started: str  # the server, when it was last seen

    @classmethod
    def here(cls, transaction: Transaction, address: Address) -> Self:
        [found] = transaction.rows("this_database")
        cluster = transaction.value("this_cluster") if found["may_ask_cluster"] else ""
        return cls(database=f"{cluster}/{found['oid']}", addresses=[digest(address.place)], started=found["started"])

    def is_same(self, here: "Home") -> bool:
        """Another server behind a known address is a failover. Behind a new one, it may be a clone."""
        return self.database == here.database and (self.started == here.started or here.addresses[0] in self.addresses)


def is_at_home(transaction: Transaction, here: Home) -> bool:
    recorded = transaction.rows("installation")[0]["whole"].get("home")
    return recorded is None or Home(**recorded).is_same(here)


def settle_in(transaction: Transaction, address: Address) -> bool:
    """Returns whether the schema has just turned out to be a copy."""
    [installation], here = transaction.rows("installation"), Home.here(transaction, address)
    recorded, is_copy = installation["whole"]["home"], not is_at_home(transaction, here)
    if is_copy:
        # Not random: a staging database that is restored again gets the same folder, and so tidies it.
        transaction.run(
            "take_new_identity", id=uuid.uuid5(installation["id"], here.database.partition("/")[0] + here.addresses[0])
        )
    elif recorded:
        here.addresses = sorted({*recorded["addresses"], *here.addresses})
    if here.model_dump() != recorded:
        transaction.run("record_home", home=here.model_dump())
    return is_copy
