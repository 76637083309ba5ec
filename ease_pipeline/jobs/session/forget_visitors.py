"""This module erases visitors from our tables. Each function needs the turn COUNTING in its transaction.

A user's history does not say which of its rows came from a visitor. So a user whom an erased visitor's rows had joined
loses their lists and their rows in the artifacts, until the next run makes them anew.
"""

from collections.abc import Collection

import numpy as np
import pyarrow as pa

from ease_pipeline.core.arrays import Keys
from ease_pipeline.core.request_limits import MOST_ACCOUNTS, NAMES_OF_NOBODY
from ease_pipeline.data.ids import BIGINT, TEXT, Ids
from ease_pipeline.impact.erasure import erase_visitors_from_log
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.publishing.today_state import changing_today
from ease_pipeline.registry.versions import Registry


def guest_keys(visitors: Collection[int]) -> Keys:
    """Hash the id that each visitor has as a guest. That is its key, as a number or as text."""
    keys = pa.array(visitors, pa.int64())
    return np.append(Ids.of(BIGINT, keys).keys, Ids.of(TEXT, keys).keys)


def own_visitors(transaction: Transaction, visitors: Collection[int]) -> set[int]:
    """Leave out the visitors that stand for many people, such as a till, since those are no user's own."""
    shared = transaction.run("visitors_of_many", visitors=list(visitors), most=MOST_ACCOUNTS).scalars()
    nobody = transaction.run("keys_of_visitors", ids=NAMES_OF_NOBODY).scalars()
    return set(visitors).difference(shared, nobody)


def erase_visitors(transaction: Transaction, visitors: Collection[int]) -> None:
    """Delete what is known of these visitors, and keep them out of later runs. A user's own rows stay."""
    if not visitors:
        return
    keys = sorted(visitors)
    erase_visitors_from_log(transaction, keys)
    with changing_today(transaction):
        transaction.run("delete_today_of_visitors", keys=keys)
    if transaction.value("erase_visitors", visitors=keys):
        transaction.run("mark_erasure")


def users_to_rebuild(transaction: Transaction, registry: Registry) -> Ids:
    """Give the comparable forms of the users whom kept versions may hold with an erased visitor's rows."""
    return Ids.of(registry.user_type, list(transaction.run("users_to_rebuild").scalars()))


def withdraw_lists(transaction: Transaction, registry: Registry, users: Ids) -> None:
    """Delete these users' lists from every kept version, and note that the artifacts must lose them too."""
    if not len(users):
        return
    forms = users.texts()
    transaction.run("note_users_to_rebuild", comparable=forms)
    versions = [version.version for version in registry.every_kept]
    transaction.run("delete_users", versions=versions, users=forms, comparable=forms)
