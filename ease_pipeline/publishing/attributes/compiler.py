"""This module walks a parsed rule, and is the list of what a rule may hold. Anything else is refused.

No text of the user's reaches the result as SQL. Each part is written anew, from its type and from constants.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from sqlglot import exp

from ease_pipeline.publishing.attributes import arithmetic, comparisons, terms
from ease_pipeline.publishing.attributes.casts import cast
from ease_pipeline.publishing.attributes.comparisons import compared, joined, negated
from ease_pipeline.publishing.attributes.functions import FUNCTIONS, extracted, truncated
from ease_pipeline.publishing.attributes.kinds import AttributeType, AttributeTypes, Kind, RuleError
from ease_pipeline.publishing.attributes.literals import text_sql
from ease_pipeline.publishing.attributes.terms import BOOLEAN, Term, alike, as_boolean

MOST_DIGITS = 10_000  # A numeric can have 16,383 after its point.
LONGEST_SQL = 200_000  # characters
LONGEST_QUOTE = 80  # A message quotes this many characters of a part.
CURLY_QUOTES = "\u2018\u2019\u201c\u201d\u201e"
SIDES = ("item", "page")
COMPARISONS: dict[type, str] = {
    exp.EQ: "=",
    exp.NEQ: "<>",
    exp.LT: "<",
    exp.LTE: "<=",
    exp.GT: ">",
    exp.GTE: ">=",
    exp.NullSafeEQ: "IS NOT DISTINCT FROM",
    exp.NullSafeNEQ: "IS DISTINCT FROM",
}
OPERATORS: dict[type, Callable[[Term, Term, str], Term]] = {
    exp.Add: partial(arithmetic.summed, "+"),
    exp.Sub: partial(arithmetic.summed, "-"),
    exp.Mul: arithmetic.product,
    exp.Div: arithmetic.quotient,
    exp.Mod: arithmetic.remainder,
    exp.Pow: arithmetic.power,
    exp.ArrayOverlaps: comparisons.overlaps,
    exp.ArrayContainsAll: comparisons.contains,
    exp.ArrayContainedBy: lambda part, whole, zone: comparisons.contains(whole, part, zone),
}
# The nearest of these around an attribute says whether the rule goes by that attribute's own order.
ORDERING = (exp.LT, exp.LTE, exp.GT, exp.GTE, exp.Between, exp.Least, exp.Greatest)
SHIELDING = (exp.Predicate, exp.Cast)
# These ask whether an attribute has some value, and the next ones pass values on unchanged.
MATCHING = (exp.EQ, exp.NEQ, exp.NullSafeEQ, exp.NullSafeNEQ, exp.In, exp.ArrayOverlaps, exp.ArrayContainsAll)
PASSING_ON = (exp.Column, exp.Identifier, exp.Literal, exp.Paren, exp.Array, exp.Any, exp.Coalesce)
# These are sqlglot's names for the types that a rule may cast to.
CASTS = {
    **dict.fromkeys(("TEXT", "VARCHAR"), Kind.TEXT),
    **dict.fromkeys(("SMALLINT", "INT", "BIGINT"), Kind.INTEGER),
    **dict.fromkeys(("DECIMAL", "FLOAT", "DOUBLE"), Kind.NUMBER),
    **dict.fromkeys(("TIMESTAMP", "TIMESTAMPTZ"), Kind.TIMESTAMP),
    "BOOLEAN": Kind.BOOLEAN,
    "UUID": Kind.UUID,
    "DATE": Kind.DATE,
    "TIME": Kind.TIME,
    "INTERVAL": Kind.INTERVAL,
}


def written(node: Any) -> str:
    text = " ".join(node.sql("postgres", comments=False).split())
    return text if len(text) <= LONGEST_QUOTE else f"{text[:LONGEST_QUOTE]}..."


def not_allowed(node: Any) -> RuleError:
    fix = "docs/rules.md lists what can. Work anything else out as a column of catalog.query."
    if isinstance(node, (exp.RegexpLike, exp.RegexpILike, exp.SimilarTo)):
        fix = "Use LIKE or ILIKE, or work it out as a column of catalog.query."
    if isinstance(node, exp.Alias):
        return RuleError(f"{node.alias} follows {written(node.this)} without an operator. Add one, or remove the word.")
    if isinstance(node, exp.Concat):
        fix = "Join texts with ||, and put commas between the values of a list."
    if isinstance(node, exp.ByteString):
        fix = "Write the text in plain single quotes."
    return RuleError(f"{written(node)} cannot be used in a rule. {fix}")


def _only(node: Any, *known: str) -> None:
    """Refuse a node that has any other part, since leaving that out would change what the rule means."""
    if any(value for name, value in node.args.items() if name not in known):
        raise not_allowed(node)


def _quantifier(node: Any) -> tuple[str, Any] | None:
    """Give OR for ANY (array) and AND for ALL (array), with the array."""
    if isinstance(node, (exp.Any, exp.All)):
        return "OR" if isinstance(node, exp.Any) else "AND", node.this
    if isinstance(node, exp.Anonymous) and len(node.expressions) == 1:
        word = {"ALL": "AND", "SOME": "OR"}.get(node.name.upper())
        return (word, node.expressions[0]) if word else None
    return None


def _matched_texts(column: exp.Column) -> list[str]:
    """Give the texts with which a rule matches an attribute as it is. There are none if a function comes between."""
    match = column.find_ancestor(*MATCHING)
    if match is None or not all(node is match or isinstance(node, PASSING_ON) for node in match.walk()):
        return []
    texts = (node for node in match.find_all(exp.Literal) if node.is_string)
    return [text.name for text in texts if not isinstance(text.parent, exp.Coalesce)]


class Compiler:
    """A compiler turns the nodes of one rule into terms, and notes what they read."""

    def __init__(self, types: AttributeTypes) -> None:
        self.types = types
        self.zone = types.zone
        self.attributes: set[str] = set()
        self.ordered_as_text: set[str] = set()
        self.named_values: set[tuple[str, str]] = set()
        self.reads_page = False
        self.reads_clock = False
        self._steps: dict[type, Callable[[Any], Term]] = {
            **dict.fromkeys(COMPARISONS, self._comparison),
            **dict.fromkeys(OPERATORS, self._operator),
            **dict.fromkeys(FUNCTIONS, self._function),
            **dict.fromkeys((exp.And, exp.Or), self._connective),
            **dict.fromkeys((exp.Like, exp.ILike), self._like),
            **dict.fromkeys((exp.CurrentDate, exp.CurrentTimestamp, exp.Localtimestamp), self._clock),
            exp.Column: self._column,
            exp.Literal: self._literal,
            exp.RawString: lambda node: terms.quoted(node.this),
            exp.Null: lambda _: terms.null(),
            exp.Boolean: lambda node: Term("true" if node.this else "false", BOOLEAN),
            exp.Interval: self._interval,
            exp.Array: self._array,
            exp.Paren: lambda node: self.term(node.this),
            exp.Not: lambda node: negated(self._condition(node.this)),
            exp.Neg: lambda node: arithmetic.opposite(self.term(node.this), self.zone),
            exp.Pos: lambda node: terms.as_number(self.term(node.this), self.zone),
            exp.Is: self._is,
            exp.In: self._in,
            exp.Between: self._between,
            exp.Escape: self._escape,
            exp.Case: self._case,
            exp.Cast: self._cast,
            exp.Bracket: self._subscript,
            exp.Extract: lambda node: extracted(node.this.name, self.term(node.expression), self.zone),
            exp.TimestampTrunc: self._truncated,
        }

    def term(self, node: Any) -> Term:
        step = self._steps.get(type(node))
        if step is None:
            raise not_allowed(node)
        term = step(node)
        if term.digits > MOST_DIGITS or len(term.sql) > LONGEST_SQL:
            raise RuleError("It has too many steps for a request. Work a part of it out as a column of catalog.query.")
        return replace(term, written=written(node))

    def _condition(self, node: Any) -> Term:
        return as_boolean(self.term(node), self.zone)

    def _column(self, node: exp.Column) -> Term:
        _only(node, "this", "table")
        side = node.table.lower()
        name = self.types.find(node.name)
        if not side and name:
            raise RuleError(
                f"{written(node)} does not say whose it is. "
                f"Write item.{written(node)} for the item to show, or page.{written(node)} for the page's item."
            )
        if not side:
            raise RuleError(
                f"{written(node)} is neither an attribute nor a value. Write an attribute as item.NAME or page.NAME, "
                f"and a text in straight single quotes, as in '{node.name.strip(CURLY_QUOTES)}'."
            )
        if side not in SIDES:
            raise RuleError(f"A rule has no {node.table}, only item and page. Write item.{written(node.this)}.")
        if name is None:
            raise self.types.unknown(node.name, written(node))
        self.attributes.add(name)
        self.reads_page |= side == "page"
        found = self.types.by_name[name]
        if found.is_plain_text and isinstance(node.find_ancestor(*ORDERING, *SHIELDING), ORDERING):
            self.ordered_as_text.add(name)
        if found.kind == Kind.TEXT:
            self.named_values |= {(name, value) for value in _matched_texts(node)}
        if found.sql_type == "text":
            return Term(f"({side} ->> {text_sql(name)})", found)
        return terms.from_json(f"({side} -> {text_sql(name)})", found)

    def _literal(self, node: exp.Literal) -> Term:
        if node.is_string:
            return terms.quoted(node.this)
        wanted = terms.INTEGER if node.this.isdigit() else terms.NUMBER
        return terms.converted(terms.quoted(node.this), wanted, self.zone)

    def _interval(self, node: exp.Interval) -> Term:
        if not isinstance(node.this, exp.Literal):
            raise not_allowed(node)
        return terms.converted(terms.quoted(f"{node.name} {node.text('unit')}".strip()), terms.INTERVAL, self.zone)

    def _array(self, node: exp.Array) -> Term:
        members = [self.term(member) for member in node.expressions]
        element = terms.common_type(members)
        if element.is_array:
            raise not_allowed(node)
        if not any(member.type for member in members):
            return Term("NULL", None, members=tuple(members))
        return terms.array_of(alike(members, self.zone), element)

    def _clock(self, node: Any) -> Term:
        _only(node)
        self.reads_clock = True
        now = arithmetic.clock(self.zone)
        return arithmetic.day_of(now) if isinstance(node, exp.CurrentDate) else now

    def _connective(self, node: exp.Connector) -> Term:
        return joined(node.key.upper(), [self._condition(part) for part in node.flatten()])

    def _operator(self, node: Any) -> Term:
        return OPERATORS[type(node)](self.term(node.this), self.term(node.expression), self.zone)

    def _function(self, node: Any) -> Term:
        function = FUNCTIONS[type(node)]
        _only(node, *function.arguments, *function.flags)
        arguments = []
        for name in function.arguments:
            given = node.args.get(name) or []
            arguments += [self.term(part) for part in (given if isinstance(given, list) else [given])]
        return function.step(arguments, self.zone)

    def _for_each(self, word: str, array: Any, test: Callable[[Term], Term]) -> Term:
        """Compile a test against ANY or ALL of an array that the rule spells out."""
        members = terms.members_of(self.term(array))
        if members is None:
            raise RuleError(f"{written(array)} can only be searched with = ANY and <> ALL. Use one of those, or &&.")
        return joined(word, [test(member) for member in members])

    def _comparison(self, node: Any) -> Term:
        operator = COMPARISONS[type(node)]
        if operator in ("=", "<>") and exp.Null in (type(node.this), type(node.expression)):
            raise RuleError(f"{written(node)} is never true. Write IS NULL or IS NOT NULL.")
        left = self.term(node.this)
        quantifier = _quantifier(node.expression)
        if not quantifier:
            return compared(operator, left, self.term(node.expression), self.zone)
        word, array = quantifier
        if (operator, word) in (("=", "OR"), ("<>", "AND")):
            found = comparisons.holds(self.term(array), left, self.zone)
            return found if operator == "=" else negated(found)
        return self._for_each(word, array, lambda member: compared(operator, left, member, self.zone))

    def _like(self, node: Any, escape: str = "\\") -> Term:
        _only(node, "this", "expression", "negate")
        text = self.term(node.this)

        def test(pattern: Term) -> Term:
            found = comparisons.like(text, pattern, self.zone, ignores_case=isinstance(node, exp.ILike), escape=escape)
            return negated(found) if node.args.get("negate") else found

        quantifier = _quantifier(node.expression)
        return self._for_each(*quantifier, test) if quantifier else test(self.term(node.expression))

    def _escape(self, node: exp.Escape) -> Term:
        escape = self.term(node.expression).quoted or ""
        # A letter as the escape would change with the pattern's case.
        if not isinstance(node.this, (exp.Like, exp.ILike)) or len(escape) != 1 or escape.isalpha():
            raise RuleError(f"{written(node)} needs one sign after ESCAPE. Write it as in LIKE '50!%' ESCAPE '!'.")
        return self._like(node.this, escape)

    def _is(self, node: exp.Is) -> Term:
        if isinstance(node.expression, exp.Null):
            found = Term(f"({alike([self.term(node.this)], self.zone)[0].sql} IS NULL)", BOOLEAN)
        elif isinstance(node.expression, exp.Boolean):
            found = Term(f"({self._condition(node.this).sql} IS {self.term(node.expression).sql})", BOOLEAN)
        else:
            raise RuleError(f"{written(node)} has IS before a value. Write = there.")
        return negated(found) if node.args.get("negate") else found

    def _in(self, node: exp.In) -> Term:
        if not node.expressions:
            raise RuleError(f"{written(node)} needs a list, as in IN ('a', 'b'). For an array, write = ANY (...).")
        return comparisons.among(self.term(node.this), [self.term(member) for member in node.expressions], self.zone)

    def _between(self, node: exp.Between) -> Term:
        value, low, high = (self.term(node.args[name]) for name in ("this", "low", "high"))

        def within(first: Term, last: Term) -> Term:
            return joined("AND", [compared(">=", value, first, self.zone), compared("<=", value, last, self.zone)])

        return joined("OR", [within(low, high), within(high, low)]) if node.args.get("symmetric") else within(low, high)

    def _case(self, node: exp.Case) -> Term:
        branches = node.args["ifs"]
        if node.this:
            subject = self.term(node.this)
            tests = [compared("=", subject, self.term(branch.this), self.zone) for branch in branches]
        else:
            tests = [self._condition(branch.this) for branch in branches]
        given = [self.term(branch.args["true"]) for branch in branches]
        default = node.args.get("default")
        choices = alike([*given, self.term(default) if default else terms.null()], self.zone)
        whens = " ".join(f"WHEN {test.sql} THEN {choice.sql}" for test, choice in zip(tests, choices, strict=False))
        return terms.one_of(f"CASE {whens} ELSE {choices[-1].sql} END", choices)

    def _cast(self, node: exp.Cast) -> Term:
        _only(node, "this", "to")
        term = self.term(node.this)
        is_array = node.to.is_type("array")
        target = node.to.expressions[0] if is_array and node.to.expressions else node.to
        kind = CASTS.get(getattr(target.this, "name", ""))
        if target.this == exp.DataType.Type.USERDEFINED and term.type is None:
            return term  # An enum's label needs no cast.
        if kind is None or (target.expressions and (is_array or kind != Kind.NUMBER)):
            raise not_allowed(node)
        term = cast(term, AttributeType(kind, is_array), self.zone)
        if target.expressions and target.is_type("decimal"):  # This is numeric(digits, decimals).
            decimals = [self.term(parameter.this) for parameter in target.expressions[1:]]
            return FUNCTIONS[exp.Round].step([replace(term, written=written(node.this)), *decimals], self.zone)
        return term

    def _subscript(self, node: exp.Bracket) -> Term:
        array = comparisons.as_array(self.term(node.this), self.zone)
        assert array.type
        place = node.expressions[0] if len(node.expressions) == 1 else None
        if not (isinstance(place, exp.Literal) and place.is_int and 0 < int(place.name) < 10**6):
            raise RuleError(f"{written(node)} needs one whole number in its brackets. Count from 1.")
        member = terms.from_json(f"({array.sql} -> {int(place.name) - 1})", array.type.element)
        return replace(member, digits=array.digits)

    def _truncated(self, node: exp.TimestampTrunc) -> Term:
        _only(node, "this", "unit")
        return truncated(node.text("unit"), self.term(node.this), self.zone)
