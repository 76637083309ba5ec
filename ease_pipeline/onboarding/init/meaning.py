"""This module finds what a candidate's rows mean: which count, which speak against an item, and what they earned."""

import re
from dataclasses import replace

import pandas as pd

from ease_pipeline.data.source.times import MOMENTS
from ease_pipeline.onboarding.init import values as words
from ease_pipeline.onboarding.init.candidates import Candidate
from ease_pipeline.onboarding.init.draft import Answers, Draft, Question, Term
from ease_pipeline.onboarding.init.money import keep_to_one_currency
from ease_pipeline.onboarding.init.roles import HEAD, LANGUAGE, LINE, labels
from ease_pipeline.onboarding.init.sampling import Option, Path
from ease_pipeline.onboarding.init.tables import Link, Table
from ease_pipeline.onboarding.init.values import few_values, marks, matching, none_of
from ease_pipeline.postgres.queries import plain_literal

MOST_COLUMNS, LOOKUP_ROWS = 150, 100
LEAST_KEPT = 0.05  # A condition that leaves fewer of the rows has misread them.
RATING_SCALES = {5: 4, 10: 8, 100: 80}  # The top of each scale leads to the least rating that counts as liking.
NO_RATING = (99, 255, 999, 9999)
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
    for path in (whole[:end] for whole in paths for end in range(1, len(whole) + 1)):
        if HEAD.search(path[-1].parent.word) or LINE.search(path[-1].parent.word):
            ways[path] = path[-1].parent
    return ways


def _is_code(link: Link) -> bool:
    is_named = words.STATE_NAME.search(link.column.word) or words.KIND_NAME.search(link.column.word)
    return bool(is_named) and link.is_unique and link.parent.rows <= LOOKUP_ROWS and link.column.category == "N"


def _in_first_language(link: Link) -> Link:
    """A table of codes may have a row for each language, of which a join must meet only one."""
    table, key = link.parent, link.key.sql()
    languages = [column for column in table.fields if LANGUAGE.fullmatch(column.word)]
    if link.is_unique or link.others or not (languages and labels(table)):
        return link
    sql = f"(SELECT DISTINCT ON ({key}) * FROM {table.sql} ORDER BY {key}, {languages[0].sql()})"
    return replace(link, parent=Table(sql, table.rows, False, labels(table)[:1], [[link.key.name]]))


def telling_columns(candidate: Candidate) -> list[Option]:
    """List the columns that may change what a row means. A code gives way to its name in a small table of codes."""
    found = []
    for path, table in _ways(candidate).items():
        for column in (
            column for column in table.fields if column.category in "SEBNDU" and "json" not in column.type_name
        ):
            link = _in_first_language(table.parents[column.name]) if column.name in table.parents else None
            names = [field for field in link.parent.fields if field.category in "SE"] if link and _is_code(link) else []
            found.append(Option((*path, link), names[0]) if link and names else Option(path, column))
    return [option for option in found if option not in candidate.chosen.values()][:MOST_COLUMNS]


def _word(option: Option) -> str:
    """Give the name that says what a column is. For a code's name, that is the name of the code."""
    return option.path[-1].column.word if option.path and _is_code(option.path[-1]) else option.column.word


def _leave_out(draft: Draft, option: Option, condition: str, fails: pd.Series) -> bool:
    """Add a condition to `where`, unless it leaves next to nothing. Say whether it was added."""
    if len(fails) and (~fails).mean() < LEAST_KEPT:
        return False
    baskets, filled = draft.of_role("basket"), draft.values(option).notna()
    # An export may give an order's state on its first line alone.
    if (
        not option.path
        and len(baskets)
        and (per_order := filled.groupby(baskets).agg(["sum", "size"]))["sum"].max() == 1
    ):
        basket = draft.candidate.chosen["basket"]
        if (per_order["size"][per_order["sum"] == 1] > 1).any() and not basket.path and option.column.is_column:
            orders = f"SELECT {basket.column.sql()} FROM {draft.candidate.table.sql} WHERE NOT ({condition})"
            condition, fails = f"({draft.sql(basket)} IN ({orders})) IS NOT TRUE", baskets.isin(baskets[fails])
    draft.keep(condition, ~fails)
    return True


def _kinds_of_ids(draft: Draft) -> list[Option]:
    """Keep to one kind of thing, where a column such as item_type says what item_id names."""
    found, table = [], draft.candidate.table
    for own in (draft.candidate.chosen[role] for role in ("user", "item")):
        name = own.column.word.removesuffix("id") + "type"
        kinds = [Option((), field) for field in table.fields if field.word == name and field.category in "SE"]
        if kinds and not own.path and not ((link := table.parents.get(own.column.name)) and link.is_declared):
            found.append(kinds[0])
            if len(counts := draft.values(kinds[0]).value_counts()) > 1:
                draft.notes.append(
                    f"{draft.counted(kinds[0], counts)} Each has ids of its own, so only {counts.index[0]} is used."
                )
                draft.keep(
                    f"{draft.sql(kinds[0])} = {plain_literal(counts.index[0])}",
                    draft.values(kinds[0]) == counts.index[0],
                )
    return found


def _flag(draft: Draft, option: Option) -> bool:
    """Obey a flag or a time whose name says what it means, and say whether this is one."""
    column, values = option.column, draft.values(option)
    is_set, is_of_order = (
        words.is_set(column, values),
        HEAD.search((option.path[-1].parent if option.path else draft.candidate.table).word),
    )
    if marks(words.CALLED_OFF, column, values):
        return _leave_out(draft, option, words.unless_set(draft.sql(option), column), is_set)
    if marks(words.TAKEN_BACK, column, values) and not is_set.all():
        draft.positive.append(words.unless_set(draft.sql(option), column))
        return True
    if is_of_order and option.path and marks(PLACED, column, values) and 0.2 < is_set.mean() < 1:
        is_time = column.type_name in MOMENTS
        return _leave_out(
            draft,
            option,
            f"{draft.sql(option)} IS NOT NULL" if is_time else words.unless_cleared(draft.sql(option), column),
            ~is_set,
        )
    counts = few_values(values) if column.category in "BN" and SIGN_NAME.fullmatch(column.word) else None
    if counts is not None and len(counts) > 1 and set(counts.index) <= {"-1", "0", "1", "true", "false"}:
        draft.positive.append(
            f"{draft.sql(option)} IS NOT FALSE" if column.category == "B" else f"{draft.sql(option)} > 0"
        )
        draft.notes.append(f"{draft.counted(option, counts)} Only those in favour count as liking.")
        return True
    return False


def _few_values(draft: Draft, option: Option, counts: pd.Series, answers: Answers) -> None:
    """Read a state or a kind of event by its words, and ask about the values that those do not explain."""
    seen, word, values = list(counts.index), _word(option), draft.values(option)
    against = matching(words.AGAINST, seen)
    steps = {
        value: weight
        for pattern, weight in reversed(words.STEPS.items())
        for value in matching(pattern, seen)
        if value not in against
    }
    is_state = bool(words.STATE_NAME.search(word))
    unseen = [value for value in matching(words.UNSEEN, seen) if not is_state]
    is_event = not (is_state or option.path) and counts[[*{*steps, *against, *unseen}]].sum() > counts.sum() / 2
    if len(seen) < 2 or not (is_state or is_event or (words.KIND_NAME.fullmatch(word) and not option.path)):
        return
    void = matching(words.VOID, seen) if is_state else unseen + matching(r"cancel\w*|void\w*|fail\w*", seen)
    void = list(dict.fromkeys([*void, *answers.left_out.get(draft.name(option), [])]))
    against, said = [value for value in against if value not in void], [draft.counted(option, counts)]
    if void and _leave_out(draft, option, none_of(draft.sql(option), void), values.isin(void)):
        said.append(f"Left out: {', '.join(void)}.")
    else:
        void = []
    if against and len(against) + len(void) < len(seen):
        draft.positive.append(none_of(draft.sql(option), against))
        said.append(f"Against the item: {', '.join(against)}.")
    rest = [value for value in seen if value not in void + against]
    steps = {value: steps[value] for value in rest if value in steps} if is_event else {}
    if len(set(steps.values())) > 1 and not draft.weights:
        draft.keys["event"], draft.weights = draft.name(option), dict.fromkeys(rest, 1.0) | steps
    unknown = [value for value in rest if value not in steps and value not in matching(words.FINE, rest)]
    if unknown and rest[1:] and draft.name(option) not in answers.left_out:
        draft.questions.append(Question(draft.name(option), rest))
        draft.suggestions.setdefault("where", none_of(draft.sql(option), unknown[-1:]))
        flag = f"--leave-out {draft.name(option)}={unknown[-1]}"
        said.append(f"These count, though their meaning is unclear: {', '.join(unknown)}. To drop one, pass {flag}.")
    if is_state and (stateless := values.isna().sum()):
        said.append(f"{stateless:,} rows have none, and count.")
    draft.notes.append(" ".join(said))


def _rating(draft: Draft, option: Option) -> None:
    """Say which values of a rating or a quantity count as liking. A rating that was never given does."""
    values = draft.values(option)
    if (numbers := pd.to_numeric(values, errors="coerce").dropna()).empty:
        return
    given, is_rating = (
        numbers[(numbers > 0) & ~numbers.isin(NO_RATING)],
        re.search("rating|stars|score", option.column.word),
    )
    top = next((top for top in RATING_SCALES if 0.8 * top <= given.max() <= top), None) if len(given) else None
    if not (is_rating and top) or numbers[numbers <= 0].nunique() > 2:
        draft.positive += [f"{draft.sql(option)} > 0"] if numbers.min() <= 0 < numbers.max() else []
        return
    counts, sql = numbers.value_counts(), draft.sql(option)
    # A 0 that is commoner than the lowest real rating is a code, and no verdict.
    codes = [
        code
        for code in counts.index
        if code < 0 or (code == 0 and counts[0] > counts[given.min()]) or (code in NO_RATING and code > top)
    ]
    unrated = [f"{sql} = {code:g}" for code in sorted(codes)] + [f"{sql} IS NULL"] * bool(values.isna().any())
    if numbers.nunique() > 1:
        draft.positive.append(" OR ".join([f"{sql} >= {RATING_SCALES[top]}", *unrated]))
    if (few := few_values(values)) is not None and len(few) > 1:
        meant = (
            f" {' and '.join(f'{code:g}' for code in codes)} seems to mean that it was not rated, so those rows count."
            if codes
            else ""
        )
        draft.notes.append(draft.counted(option, few) + meant)


def _revenue(draft: Draft, telling: list[Option]) -> list[Term]:
    """A line's own total will do. A total that every line of an order repeats is the order's."""
    numbers = [
        option
        for option in telling
        if not option.path and option.column.category == "N" and draft.values(option).notna().any()
    ]
    value, baskets = draft.candidate.chosen.get("value"), draft.of_role("basket")
    quantity = value if value and re.search("quantity|qty", value.column.word) else None
    prices = [option for option in numbers if PRICE.fullmatch(option.column.word)]
    totals = [
        option
        for option in numbers
        if TOTAL.fullmatch(option.column.word) and not draft.candidate.table.unnesting
        if not baskets.duplicated().any() or draft.values(option).groupby(baskets).nunique().max() > 1
    ]
    terms: list[Term] = [*totals[:1]] or ([prices[0], " * ", quantity] if prices and quantity else [*prices[:1]])
    if terms and (
        event := next((option for option, name in draft.names.items() if name == draft.keys.get("event")), None)
    ):
        bought = ", ".join(
            plain_literal(name) for name, weight in draft.weights.items() if weight == max(words.STEPS.values())
        )
        return ["CASE WHEN ", event, f" IN ({bought}) THEN ", *terms, " END"] if bought else []
    return terms if HEAD.search(draft.candidate.table.word) or quantity or len(baskets) else []


def find_meaning(draft: Draft, telling: list[Option], answers: Answers) -> None:
    chosen = draft.candidate.chosen
    items = draft.of_role("item")
    has_item = f"{draft.sql(chosen['item'])} IS NOT NULL"
    if items.isna().any():
        draft.notes.append(f"{items.isna().mean():.0%} of the rows have no {draft.keys['item']}, and are left out.")
        draft.keep(has_item, items.notna())
    kinds = _kinds_of_ids(draft)
    # States go first, so that their counts are those of all rows.
    for option in sorted(telling, key=lambda option: not words.STATE_NAME.search(_word(option))):
        is_free = option in draft.sample and option not in kinds and not _flag(draft, option)
        if is_free and option.column.category in "SEN" and (counts := few_values(draft.values(option))) is not None:
            _few_values(draft, option, counts, answers)
    if "value" in chosen and not _flag(draft, chosen["value"]):
        _rating(draft, chosen["value"])
    if "time" in chosen:
        draft.revenue = _revenue(draft, telling)
        keep_to_one_currency(draft, telling)
    # Such a row may be a refund, or a purchase of a deleted product. The lists leave it out by themselves.
    if draft.revenue and has_item in draft.where:
        draft.where.remove(has_item)
    if "basket" in chosen and (guests := draft.of_role("user").isna().mean()) >= 0.01:
        draft.keys["anonymous_user"] = draft.keys["basket"]
        draft.notes.append(f"{guests:.0%} of the rows have no user. Each of their baskets is learned from as a guest.")
