"""This module spots a user id that stands for many people, such as customer 0 for guests."""

import json

import numpy as np

from ease_pipeline.core.arrays import Array
from ease_pipeline.postgres.queries import plain_literal

# A crowd's rows reach all four of these.
LEAST_SHARE = 0.05  # of all rows
FEWEST_ROWS = 50
TIMES_USUAL = 10  # the mean of the other users
TIMES_NEXT = 3  # the rows of the user in second place


def crowd_among(rows_by_user: Array) -> int | None:
    """Find a user who has a large share of all rows, and far more than anybody else."""
    if len(rows_by_user) < TIMES_USUAL:
        return None
    user = int(np.argmax(rows_by_user))
    rows = rows_by_user[user]
    second = np.partition(rows_by_user, -2)[-2]
    total = rows_by_user.sum()
    usual = (total - rows) / max(np.count_nonzero(rows_by_user) - 1, 1)
    least = max(LEAST_SHARE * total, FEWEST_ROWS, TIMES_USUAL * usual, TIMES_NEXT * second)
    return user if rows >= least else None


def crowd_warning(column: str, user: str, share: float, has_where: bool) -> str:
    """Word the warning about a crowd, with the setting that leaves it out.

    Args:
        column: The SQL of the user's column.
        user: The crowd's id.
        share: Its share of the rows.
        has_where: Whether source.where is set. That condition is not repeated, since it could hold a password.
    """
    condition = f"{column} IS DISTINCT FROM {plain_literal(user)}"
    if has_where:
        advice = f"Leave it out by adding this to source.where, with AND: {condition}"
    else:
        advice = f"Leave it out under [source] with: where = {json.dumps(condition, ensure_ascii=False)}"
    return (
        f"The user {user} has {share:.0%} of the rows. If that id stands for guests or for a program, it links "
        f"unrelated items. {advice}"
    )
