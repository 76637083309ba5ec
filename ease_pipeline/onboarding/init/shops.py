"""This module finds whether the rows belong to several shops, and keeps a proposal to one of them."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ease_pipeline.core.errors import UsageError
from ease_pipeline.data.source.schema import Category
from ease_pipeline.onboarding.init.candidates import Candidate
from ease_pipeline.onboarding.init.catalogs import WORDS, item_link
from ease_pipeline.onboarding.init.draft import Answers, Draft, Question
from ease_pipeline.onboarding.init.sampling import FEWEST_ROWS, Option, Path, is_whole
from ease_pipeline.onboarding.init.tables import SHOP_NAME, Link
from ease_pipeline.postgres.queries import plain_literal

SHOP_CATEGORIES = (Category.STRING, Category.ENUM, Category.NUMBER, Category.USER_DEFINED)
MOST_SHARED = 0.02  # At most this share of the users or items that recur may be in several shops.
FEWEST_RECURRING = 10
FEWEST_USERS = 5  # for each shop, on average
MOST_WITHOUT_SHOP = 0.1  # of the rows
LEAST_GROUP = 0.05  # A group of rows that is connected to no others counts if it has more than this share of all.
SEVERAL = "docs/init.md says how to serve several shops."


def _links(candidate: Candidate) -> list[tuple[Path, Link]]:
    """List the links that lead to the user and the item, and from those to their own tables."""
    found = []
    for option in (candidate.chosen["user"], candidate.chosen["item"]):
        found += [(option.path[:at], link) for at, link in enumerate(option.path)]
        if link := item_link(candidate.table, option):
            found.append((option.path, link))
    return found


def _numbering_columns(candidate: Candidate) -> list[Option]:
    """List the columns within which ids are numbered, since a key names them beside the id."""
    found = []
    for path, link in _links(candidate):
        found += [Option(path, own) for own, _ in link.others if own.category != Category.TIME]
    return found


def shop_columns(candidate: Candidate) -> list[Option]:
    """List the columns outside the rows themselves that may name a shop."""
    found = _numbering_columns(candidate)
    for path, link in _links(candidate):
        if link.is_unique:
            found += [
                Option((*path, link), column) for column in link.parent.fields if SHOP_NAME.fullmatch(column.word)
            ]
    return found


def _keeps_apart(groups: pd.Series, members: pd.Series) -> bool:
    """Say whether the members that recur stay in one group each."""
    spread = groups.groupby(members).agg(["nunique", "count"])
    recurring = spread["nunique"][spread["count"] > 1]
    return len(recurring) >= FEWEST_RECURRING and bool((recurring > 1).mean() <= MOST_SHARED)


def _is_shop(draft: Draft, option: Option) -> bool:
    groups = draft.values(option)
    if groups.nunique() < 2 or option.column.category not in SHOP_CATEGORIES:
        return False
    word = option.column.word
    if option in _numbering_columns(draft.candidate) or word.startswith("tenant"):
        return True
    users = draft.of_role("user")
    has_too_few_users = FEWEST_USERS * groups.nunique() > users.nunique()
    if WORDS.fullmatch(word) or groups.isna().mean() > MOST_WITHOUT_SHOP or has_too_few_users:
        return False
    return _keeps_apart(groups, users) and _keeps_apart(groups, draft.of_role("item"))


def _unconnected_groups(draft: Draft) -> int:
    """Count the large groups of rows that share no user and no item. Where a sample cannot tell, that is 1."""
    pairs = pd.DataFrame({role: draft.of_role(role) for role in ("user", "item")}).dropna()
    if len(pairs) < FEWEST_ROWS or draft.candidate.lonely or not is_whole(draft.candidate.table, draft.rows):
        return 1
    users, _ = pd.factorize(pairs["user"])
    items, _ = pd.factorize(pairs["item"])
    # The graph's nodes are the users, and then the items.
    first_item = users.max() + 1
    size = first_item + items.max() + 1
    graph = sparse.coo_array((np.ones(len(pairs)), (users, first_item + items)), (size, size))
    _, group_of = connected_components(graph, directed=False)
    rows_by_group = np.bincount(group_of[users])
    return int((rows_by_group > LEAST_GROUP * len(pairs)).sum())


def choose_shop(draft: Draft, columns: list[Option], answers: Answers) -> None:
    """If one of these columns divides the rows into shops, keep to the shop that was asked for, or the largest."""
    option = next((option for option in columns if _is_shop(draft, option)), None)
    if option is None:
        if answers.shop is not None:
            raise UsageError("The rows do not fall into shops, as far as a sample shows.\nLeave out --shop.")
        groups = _unconnected_groups(draft)
        if groups > 1:
            draft.notes.append(
                f"The rows fall into {groups} groups that share no users and no items. If those are shops, {SEVERAL}"
            )
        return
    counts = draft.values(option).value_counts().sort_index().sort_values(ascending=False, kind="stable")
    shop = counts.index[0] if answers.shop is None else answers.shop
    if shop not in counts and is_whole(draft.candidate.table, draft.rows):
        raise UsageError(f"There is no shop {shop!r}. {draft.counted(option, counts)}\nName one of those with --shop.")
    draft.notes.append(
        f"{draft.counted(option, counts)} These are separate shops, so this file serves only {shop}, and other shops' "
        f"customers must not be asked for. --shop chooses another, and {SEVERAL}"
    )
    if answers.shop is None:
        draft.questions.append(Question(draft.name(option), list(counts.index), kind="shop"))
    # A shop that the sample lacks is taken to be like the others.
    draft.keep(f"{draft.sql(option)} = {plain_literal(shop)}", (draft.values(option) == shop) | (shop not in counts))
    draft.shop = option, shop
