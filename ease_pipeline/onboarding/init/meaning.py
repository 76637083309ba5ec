"""This module finds what a candidate's rows mean: which count, which speak against an item, and what they earned."""

import re
from dataclasses import replace

import pandas as pd

from ease_pipeline.data.source.schema import Category
from ease_pipeline.data.source.times import MOMENTS
from ease_pipeline.onboarding.init import values as words
from ease_pipeline.onboarding.init.candidates import Candidate
from ease_pipeline.onboarding.init.draft import Answers, Draft, Question, Term
from ease_pipeline.onboarding.init.kinds import BOUGHT, steps_of, without_interest
from ease_pipeline.onboarding.init.money import keep_to_one_currency
from ease_pipeline.onboarding.init.roles import HEAD, LANGUAGE, LINE, labels
from ease_pipeline.onboarding.init.sampling import Option, Path
from ease_pipeline.onboarding.init.tables import PLAIN_CATEGORIES, WORD_CATEGORIES, Link, Table
from ease_pipeline.onboarding.init.values import few_values, marks, matching, none_of
from ease_pipeline.postgres.queries import plain_literal

MOST_COLUMNS = 150
LOOKUP_ROWS = 100  # A table of codes has at most so many.
LEAST_PLACED = 0.2  # If a column says that no more than this share of the rows were placed, it is not kept up.
LEAST_GUESTS = 0.01  # With this share of rows that have no user, guests are learned from.
LEAST_KEPT = 0.05  # A condition that leaves fewer of the rows has misread them.
RATING_SCALES = {5: 4, 10: 8, 100: 80}  # The top of each scale leads to the least rating that counts as liking.
NEAR_TOP = 0.8  # Ratings are on a scale if the highest reaches this share of its top.
NO_RATING = (99, 255, 999, 9999)  # These numbers often stand for a missing rating.
SIGN_NAME = re.compile(
    r"(is|has)?(vote|voted?up|upvote|like[ds]?|thumbs?(up)?|positive|recommend(s|ed)?|direction|sign|value|score)(flag|value|type)?"
)
PLACED = r"(order|checkout)?(complet|plac|submitt|finaliz)"
PRICE = re.compile(
    r"(line|lineitem|item|product)?(unit|sale|list)?price(unit|each|paid|cents|net|gross|netamount|grossamount|amount)?"
)
TOTAL = re.compile(
    r"(line|row)(total|amount|price)\w*|(price)?subtotal|revenue|totalprice\w*|(product)?netrevenue|amount|total|sales"
)


def _ways(candidate: Candidate) -> dict[Path, Table]:
    """Give the table, and the orders or sessions that its rows belong to."""
    ways: dict[Path, Table] = {(): candidate.table}
    paths = [option.path for option in candidate.chosen.values()]
    paths += [(link,) for link in candidate.table.parents.values() if link.is_unique and HEAD.search(link.parent.word)]
    for path in paths:
        for end, link in enumerate(path, start=1):
            if HEAD.search(link.parent.word) or LINE.search(link.parent.word):
                ways[path[:end]] = link.parent
    return ways


def _is_code(link: Link) -> bool:
    """Say whether a link leads from a number to a small table of states or of kinds of event."""
    is_named = words.STATE_NAME.search(link.column.word) or words.KIND_NAME.search(link.column.word)
    return (
        bool(is_named)
        and link.is_unique
        and link.parent.rows <= LOOKUP_ROWS
        and link.column.category == Category.NUMBER
    )


def _in_first_language(link: Link) -> Link:
    """Keep a link to one row of a table of codes that has a row for each language."""
    table = link.parent
    key = link.key.sql()
    languages = [column for column in table.fields if LANGUAGE.fullmatch(column.word)]
    if link.is_unique or link.others or not (languages and labels(table)):
        return link
    sql = f"(SELECT DISTINCT ON ({key}) * FROM {table.sql} ORDER BY {key}, {languages[0].sql()})"
    parent = Table(sql, rows=table.rows, is_stored=False, fields=labels(table)[:1], keys=[[link.key.name]])
    return replace(link, parent=parent)


def telling_columns(candidate: Candidate) -> list[Option]:
    """List the columns that may change what a row means. A code gives way to its name in a small table of codes."""
    found = []
    for path, table in _ways(candidate).items():
        for column in table.fields:
            if column.category not in PLAIN_CATEGORIES or "json" in column.type_name:
                continue
            option = Option(path, column)
            if column.name in table.parents:
                link = _in_first_language(table.parents[column.name])
                names = [field for field in link.parent.fields if field.category in WORD_CATEGORIES]
                if names and _is_code(link):
                    option = Option((*path, link), names[0])
            found.append(option)
    return [option for option in found if option not in candidate.chosen.values()][:MOST_COLUMNS]


def _word(option: Option) -> str:
    """Give the name that says what a column is. For a code's name, that is the name of the code."""
    return option.path[-1].column.word if option.path and _is_code(option.path[-1]) else option.column.word


def _is_given_once_per_order(draft: Draft, option: Option) -> bool:
    """Say whether an order has a column's value on only one of its lines, as some exports give its state."""
    baskets = draft.of_role("basket")
    if option.path or not len(baskets):
        return False
    per_order = draft.values(option).notna().groupby(baskets).agg(["sum", "size"])
    filled = per_order["sum"]
    lines = per_order["size"]
    return bool(filled.max() == 1 and (lines[filled == 1] > 1).any())


def _leave_out(draft: Draft, option: Option, condition: str, fails: pd.Series) -> bool:
    """Add a condition to `where`, unless it leaves next to nothing. Say whether it was added."""
    if len(fails) and (~fails).mean() < LEAST_KEPT:
        return False
    if _is_given_once_per_order(draft, option):
        basket = draft.candidate.chosen["basket"]
        if not basket.path and option.column.is_column:
            # The order's other lines must go too.
            orders = f"SELECT {basket.column.sql()} FROM {draft.candidate.table.sql} WHERE NOT ({condition})"
            condition = f"({draft.sql(basket)} IN ({orders})) IS NOT TRUE"
            baskets = draft.of_role("basket")
            fails = baskets.isin(baskets[fails])
    draft.keep(condition, ~fails)
    return True


def _kinds_of_ids(draft: Draft) -> list[Option]:
    """Keep to one kind of thing, where a column such as item_type says what item_id names."""
    found = []
    table = draft.candidate.table
    for role in ("user", "item"):
        own = draft.candidate.chosen[role]
        name = own.column.word.removesuffix("id") + "type"
        kinds = [field for field in table.fields if field.word == name and field.category in WORD_CATEGORIES]
        link = table.parents.get(own.column.name)
        if not kinds or own.path or (link and link.is_declared):
            continue
        kind = Option((), kinds[0])
        found.append(kind)
        counts = draft.values(kind).value_counts()
        if len(counts) > 1:
            commonest = counts.index[0]
            draft.notes.append(f"{draft.counted(kind, counts)} Each has ids of its own, so only {commonest} is used.")
            draft.keep(f"{draft.sql(kind)} = {plain_literal(commonest)}", draft.values(kind) == commonest)
    return found


def _flag(draft: Draft, option: Option) -> bool:
    """Obey a flag or a time whose name says what it means, and say whether this is one."""
    column = option.column
    values = draft.values(option)
    is_set = words.is_set(column, values)
    if marks(words.CALLED_OFF, column, values):
        return _leave_out(draft, option, words.unless_set(draft.sql(option), column), is_set)
    if marks(words.TAKEN_BACK, column, values) and not is_set.all():
        draft.positive.append(words.unless_set(draft.sql(option), column))
        return True
    is_of_order = option.path and HEAD.search(option.path[-1].parent.word)
    if is_of_order and marks(PLACED, column, values) and LEAST_PLACED < is_set.mean() < 1:
        sql = draft.sql(option)
        condition = f"{sql} IS NOT NULL" if column.type_name in MOMENTS else words.unless_cleared(sql, column)
        return _leave_out(draft, option, condition, ~is_set)
    may_be_sign = column.category in (Category.BOOLEAN, Category.NUMBER) and SIGN_NAME.fullmatch(column.word)
    counts = few_values(values) if may_be_sign else None
    if counts is not None and len(counts) > 1 and set(counts.index) <= {"-1", "0", "1", "true", "false"}:
        sql = draft.sql(option)
        draft.like(f"{sql} IS NOT FALSE" if column.category == Category.BOOLEAN else f"{sql} > 0")
        draft.notes.append(f"{draft.counted(option, counts)} Only those in favour count as liking.")
        return True
    return False


def _set_goal(draft: Draft, option: Option, goal: list[str], kinds: list[str]) -> str:
    """Make some kinds the goal and the others signs of interest, and say so."""
    draft.event = option
    draft.goal = goal
    draft.signs = [kind for kind in kinds if kind not in goal]
    fate = "Signs of interest, whose worth is learned" if "time" in draft.keys else "Left out, since there is no time"
    return f"The lists aim at more of: {', '.join(goal)}. {fate}: {', '.join(draft.signs)}. To change that, edit goal."


def _few_values(draft: Draft, option: Option, counts: pd.Series, answers: Answers) -> None:
    """Read a state or a kind of event by its words, and ask about the values that those do not explain."""
    seen = list(counts.index)
    against = matching(words.AGAINST, seen)
    word = _word(option)
    is_state = bool(words.STATE_NAME.search(word))
    unseen = [] if is_state else without_interest(seen)
    known = [value for step in steps_of(seen) for value in step]
    event_words = list({*known, *against, *unseen})
    is_event = not (is_state or option.path) and counts[event_words].sum() > counts.sum() / 2
    is_kind = words.KIND_NAME.fullmatch(word) and not option.path
    if len(seen) < 2 or not (is_state or is_event or is_kind):
        return

    void = matching(words.VOID, seen) if is_state else unseen + matching(r"cancel\w*|void\w*|fail\w*", seen)
    void = list(dict.fromkeys([*void, *answers.left_out.get(draft.name(option), [])]))
    against = [value for value in against if value not in void]
    said = [draft.counted(option, counts)]
    values = draft.values(option)
    if void and _leave_out(draft, option, none_of(draft.sql(option), void), values.isin(void)):
        said.append(f"Left out: {', '.join(void)}.")
    else:
        void = []
    if against and len(against) + len(void) < len(seen):
        draft.positive.append(none_of(draft.sql(option), against))
        said.append(f"Against the item: {', '.join(against)}.")
    rest = [value for value in seen if value not in void + against]
    steps = steps_of(rest) if is_event else []
    # Every line of an order was bought, even if a column says that it came from a cart or a wish list.
    is_all_bought = matching(BOUGHT, [draft.candidate.table.name]) and not matching(BOUGHT, rest)
    if len(steps) > 1 and not (draft.event or is_all_bought):
        said.append(_set_goal(draft, option, steps[0], rest))
    explained = [*matching(words.FINE, rest), *(value for step in steps for value in step)]
    unknown = [value for value in rest if value not in explained]
    if unknown and len(rest) > 1 and draft.name(option) not in answers.left_out:
        draft.questions.append(Question(draft.name(option), rest))
        draft.suggestions.setdefault("where", none_of(draft.sql(option), unknown[-1:]))
        flag = f"--leave-out {draft.name(option)}={unknown[-1]}"
        said.append(f"These count, though their meaning is unclear: {', '.join(unknown)}. To drop one, pass {flag}.")
    stateless = values.isna().sum()
    if is_state and stateless:
        said.append(f"{stateless:,} rows have none, and count.")
    draft.notes.append(" ".join(said))


def _rating(draft: Draft, option: Option) -> None:
    """Say which values of a rating or a quantity count as liking. A rating that was never given does."""
    values = draft.values(option)
    numbers = pd.to_numeric(values, errors="coerce").dropna()
    if numbers.empty:
        return
    given = numbers[(numbers > 0) & ~numbers.isin(NO_RATING)]
    is_rating = re.search("rating|stars|score", option.column.word)
    top = next((top for top in RATING_SCALES if NEAR_TOP * top <= given.max() <= top), None) if len(given) else None
    if not (is_rating and top) or numbers[numbers <= 0].nunique() > 2:
        if numbers.min() <= 0 < numbers.max():
            draft.like(f"{draft.sql(option)} > 0")
        return
    counts = numbers.value_counts()
    sql = draft.sql(option)
    # A 0 that is commoner than the lowest real rating is a code, and no verdict.
    codes = [
        code
        for code in counts.index
        if code < 0 or (code == 0 and counts[0] > counts[given.min()]) or (code in NO_RATING and code > top)
    ]
    unrated = [f"{sql} = {code:g}" for code in sorted(codes)]
    if values.isna().any():
        unrated.append(f"{sql} IS NULL")
    if numbers.nunique() > 1:
        draft.like(" OR ".join([f"{sql} >= {RATING_SCALES[top]}", *unrated]))
    few = few_values(values)
    if few is not None and len(few) > 1:
        note = draft.counted(option, few)
        if codes:
            listed = " and ".join(f"{code:g}" for code in codes)
            note += f" {listed} seems to mean that it was not rated, so those rows count."
        draft.notes.append(note)


def _revenue(draft: Draft, telling: list[Option]) -> list[Term]:
    """Find what a row earned: its own total, or else its price and its quantity. Without either, give no terms."""
    numbers = [
        option
        for option in telling
        if not option.path and option.column.category == Category.NUMBER and draft.values(option).notna().any()
    ]
    value = draft.candidate.chosen.get("value")
    baskets = draft.of_role("basket")
    quantity = value if value and re.search("quantity|qty", value.column.word) else None
    prices = [option for option in numbers if PRICE.fullmatch(option.column.word)]
    totals = [option for option in numbers if TOTAL.fullmatch(option.column.word)]
    if draft.candidate.table.unnesting:
        totals = []  # Each would be that of a whole array.
    elif baskets.duplicated().any():
        # A total that every line of an order repeats is the order's.
        totals = [option for option in totals if draft.values(option).groupby(baskets).nunique().max() > 1]
    terms: list[Term]
    if totals:
        terms = [totals[0]]
    elif prices:
        terms = [prices[0], " * ", quantity] if quantity else [prices[0]]
    else:
        return []
    if draft.event:
        return terms if matching(BOUGHT, draft.goal) else []
    return terms if HEAD.search(draft.candidate.table.word) or quantity or len(baskets) else []


def _turn(option: Option) -> tuple[bool, bool]:
    """Put states first, so that their counts are those of all rows. Kinds are next, since the rest need them."""
    word = _word(option)
    return not words.STATE_NAME.search(word), not words.KIND_NAME.search(word)


def find_meaning(draft: Draft, telling: list[Option], answers: Answers) -> None:
    """Add to the draft its conditions, its goal, its revenue and its guests.

    Args:
        draft: Its sample must have the telling columns.
        telling: What `telling_columns` gave.
        answers: They name further states to leave out.
    """
    chosen = draft.candidate.chosen
    items = draft.of_role("item")
    has_item = f"{draft.sql(chosen['item'])} IS NOT NULL"
    if items.isna().any():
        draft.notes.append(f"{items.isna().mean():.0%} of the rows have no {draft.keys['item']}, and are left out.")
        draft.keep(has_item, items.notna())
    kinds = _kinds_of_ids(draft)
    for option in sorted(telling, key=_turn):
        if option not in draft.sample or option in kinds:
            continue
        is_flag = _flag(draft, option)
        if not is_flag and option.column.category in (*WORD_CATEGORIES, Category.NUMBER):
            counts = few_values(draft.values(option))
            if counts is not None:
                _few_values(draft, option, counts, answers)
    if draft.event:  # From here on, only the goal's rows are judged.
        draft.kept &= draft.sample[draft.event].isin(draft.goal)
    if "value" in chosen and not _flag(draft, chosen["value"]):
        _rating(draft, chosen["value"])
    if "time" in chosen:
        draft.revenue = _revenue(draft, telling)
        keep_to_one_currency(draft, telling)
    # A row without an item may be a refund, or the purchase of a deleted product, so credit needs it. The lists leave
    # it out by themselves.
    if draft.revenue and has_item in draft.where:
        draft.where.remove(has_item)
    guests = draft.of_role("user").isna().mean()
    group = next((role for role in ("basket", "visitor") if role in chosen), None)
    if group and guests >= LEAST_GUESTS:
        draft.keys["anonymous_user"] = draft.keys[group]
        rows = "the goal's rows" if draft.event else "the rows"
        draft.notes.append(f"{guests:.0%} of {rows} have no user. Each of their {group}s is learned from as a guest.")
