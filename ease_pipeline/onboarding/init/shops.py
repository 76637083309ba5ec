"""This module finds whether the rows belong to several shops, and keeps a proposal to one of them."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ease_pipeline.core.errors import UsageError
from ease_pipeline.onboarding.init.candidates import FEWEST_ROWS, Candidate
from ease_pipeline.onboarding.init.catalogs import WORDS, item_link
from ease_pipeline.onboarding.init.draft import Answers, Draft, Question
from ease_pipeline.onboarding.init.sampling import Option, Path, is_whole
from ease_pipeline.onboarding.init.tables import SHOP_NAME, Link
from ease_pipeline.postgres.queries import plain_literal

MOST_SHARED, FEWEST_RECURRING, FEWEST_USERS = 0.02, 10, 5
SEVERAL = "docs/init.md says how to serve several shops."


def _links(candidate: Candidate) -> list[tuple[Path, Link]]:
    """List the links that lead to the user and the item, and from those to their own tables."""
    found = []
    for option in (candidate.chosen["user"], candidate.chosen["item"]):
        found += [(option.path[:at], link) for at, link in enumerate(option.path)]
        found += [(option.path, link)] if (link := item_link(candidate.table, option)) else []
    return found


def _numbering_columns(candidate: Candidate) -> list[Option]:
    """List the columns within which ids are numbered, since a key names them beside the id."""
    return [Option(path, own) for path, link in _links(candidate) for own, _ in link.others if own.category != "D"]


def shop_columns(candidate: Candidate) -> list[Option]:
    """List the columns outside the rows themselves that may name a shop."""
    named = [
        Option((*path, link), column)
        for path, link in _links(candidate)
        for column in link.parent.fields
        if link.is_unique and SHOP_NAME.fullmatch(column.word)
    ]
    return [*_numbering_columns(candidate), *named]


def _keeps_apart(groups: pd.Series, members: pd.Series) -> bool:
    """Say whether the members that recur stay in one group each."""
    spread = groups.groupby(members).agg(["nunique", "count"])
    recurring = spread["nunique"][spread["count"] > 1]
    return len(recurring) >= FEWEST_RECURRING and bool((recurring > 1).mean() <= MOST_SHARED)


def _is_shop(draft: Draft, option: Option) -> bool:
    groups, users, word = draft.values(option), draft.of_role("user"), option.column.word
    if groups.nunique() < 2 or option.column.category not in "SENU":
        return False
    if option in _numbering_columns(draft.candidate) or word.startswith("tenant"):
        return True
    if WORDS.fullmatch(word) or groups.isna().mean() > 0.1 or FEWEST_USERS * groups.nunique() > users.nunique():
        return False
    return _keeps_apart(groups, users) and _keeps_apart(groups, draft.of_role("item"))


def _unconnected_groups(draft: Draft) -> int:
    pairs = pd.DataFrame({role: draft.of_role(role) for role in ("user", "item")}).dropna()
    if len(pairs) < FEWEST_ROWS or draft.candidate.lonely or not is_whole(draft.candidate.table, draft.rows):
        return 1
    users, items = (pd.factorize(pairs[role])[0] for role in ("user", "item"))
    size = users.max() + items.max() + 2
    graph = sparse.coo_array((np.ones(len(pairs)), (users, users.max() + 1 + items)), (size, size))
    return int((np.bincount(connected_components(graph, directed=False)[1][users]) > 0.05 * len(pairs)).sum())


def choose_shop(draft: Draft, columns: list[Option], answers: Answers) -> None:
    option = next((option for option in columns if _is_shop(draft, option)), None)
    if option is None:
        if answers.shop is not None:
            raise UsageError("The rows do not fall into shops, as far as a sample shows.\nLeave out --shop.")
        if (groups := _unconnected_groups(draft)) > 1:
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
    draft.questions += [Question(draft.name(option), list(counts.index), kind="shop")] if answers.shop is None else []
    # A shop that the sample lacks is taken to be like the others.
    draft.keep(f"{draft.sql(option)} = {plain_literal(shop)}", (draft.values(option) == shop) | (shop not in counts))
    draft.shop = option, shop
