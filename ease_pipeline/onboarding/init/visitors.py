"""This module finds the column that names a browser or a device."""

import re

import pandas as pd

from ease_pipeline.onboarding.init.roles import BEHIND_COST, toward_people
from ease_pipeline.onboarding.init.sampling import Option, Sample, hardly_recurs
from ease_pipeline.onboarding.init.tables import ID_CATEGORIES, Table

VISITOR_NAME = re.compile(
    r"[a-z]*?((?P<lasting>anonymous|anon|visitor|cookie|browser|device|pseudo|domainuser|distinct|guest|client)"
    r"|session|visit)(id|uuid|key|token|hash)?"
)
# A session ends sooner than a browser's id does, so it is the second choice.
FIT_OF_BROWSER = 2
FIT_OF_SESSION = 1
FEWEST_BROWSERS = 10
LEAST_FILLED = 0.5  # of the rows that have no user
OF_ONE_USER = 0.8  # Some browsers are shared, but more than this share have at most one user.


def visitor_options(table: Table) -> list[Option]:
    """List the columns whose names suggest a visitor, in the table or in its cart or visit, the likeliest first."""
    found = []
    # A column in the user's own row would be missing wherever the user is.
    places = [(home, path) for home, path, cost in toward_people(table) if cost < BEHIND_COST]
    for home, path in places:
        for column in home.fields:
            is_named = VISITOR_NAME.fullmatch(column.word)
            if is_named and column.category in ID_CATEGORIES:
                found.append(Option(path, column, fit=FIT_OF_BROWSER if is_named["lasting"] else FIT_OF_SESSION))
    return sorted(found, key=lambda option: -option.fit)


def may_be_browsers(values: pd.Series, users: pd.Series) -> bool:
    """Say whether these are many ids that each belong to one person, and are there where the user is not."""
    given = values.notna() & (values != "")
    ids = values[given]
    if ids.nunique() < FEWEST_BROWSERS or ids.str.contains(" ").any() or values.equals(users):
        return False
    if users.isna().any() and given[users.isna()].mean() < LEAST_FILLED:
        return False
    return bool((users[given].groupby(ids).nunique() <= 1).mean() > OF_ONE_USER)


def choose_visitor(
    table: Table, options: list[Option], sample: Sample, *, users: pd.Series, times: pd.Series | None
) -> Option | None:
    """Choose the first option that behaves as a browser's id does. An order's or an event's id never comes back.

    Args:
        table: The table that was sampled.
        options: What `visitor_options` gave.
        sample: Its rows.
        users: The user of each of them.
        times: Their times, if a value must come back at another time and not merely in another row.
    """
    for option in options:
        # Where every row has a user, a session adds nothing.
        if option not in sample or (option.fit == FIT_OF_SESSION and users.notna().all()):
            continue
        if may_be_browsers(sample[option], users) and not hardly_recurs(table, sample[option], times):
            return option
    return None
