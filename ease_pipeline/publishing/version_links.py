"""This module writes the table version_links, which has the links that kept versions need and visitor_links lacks.

Any kept version can become live, with the rows that its links gave to users. So requests and erasures must know the
links of a dry run or a rejected night, and those that have been dropped since. Nights and credit never read them.
"""

import numpy as np
import pyarrow as pa

from ease_pipeline.data.people.links import StoredLinks
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.publishing import binary_copy as binary
from ease_pipeline.publishing.visitor_rows import POSTGRES_EPOCH

COLUMNS = ("visitor", "user_id", "first_version", "last_version", "last_at", "has_joined")


def _as_table(links: StoredLinks) -> pa.Table:
    return pa.table(
        {"visitor": links.visitor, "user": links.users.keys, "last_at": links.last_at, "has_joined": links.has_joined}
    )


def untold(links: StoredLinks, by: StoredLinks) -> StoredLinks:
    """Keep the links that `by` lacks, or that it has with an earlier time or without their joining."""
    own = _as_table(links).append_column("row", pa.array(np.arange(len(links.visitor))))
    both = own.join(_as_table(by), keys=["visitor", "user"], join_type="inner", right_suffix="_told")
    is_as_late = both["last_at_told"].to_numpy() >= both["last_at"].to_numpy()
    is_as_joined = both["has_joined_told"].to_numpy() >= both["has_joined"].to_numpy()
    is_untold = np.ones(len(own), bool)
    is_untold[both["row"].to_numpy()[is_as_late & is_as_joined]] = False
    return links.subset(is_untold)


def write_version_links(transaction: Transaction, version: int, links: StoredLinks) -> None:
    """Note that a version was trained with these links."""
    transaction.run("delete_links_of_version", version=version)
    if not len(links.visitor):
        return
    versions = binary.numbers(np.full(len(links.visitor), version), "i4")
    rows = binary.rows(
        binary.numbers(links.visitor, "i8"),
        binary.id_cells(transaction, links.users),
        versions,
        versions,
        binary.numbers(links.last_at - POSTGRES_EPOCH, "i8"),
        binary.numbers(links.has_joined, "i1"),
    )
    binary.copy(transaction, "version_links", COLUMNS, [rows])
