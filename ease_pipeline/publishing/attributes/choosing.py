"""This module decides which rules by attribute readers get, and which attributes are copied for them.

A rule that is refused leaves the last good one in its place. That one may need an attribute that the settings have
lost, or whose column has another type by now. Such an attribute is *held* in the copy, with the type that it had.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from ease_pipeline.publishing.attributes.expressions import Compiled, compile_caps, compile_condition, compile_factor
from ease_pipeline.publishing.attributes.kinds import AttributeTypes, RuleError
from ease_pipeline.publishing.attributes.records import AttributeRule, RuleKey, Written


@dataclass(frozen=True)
class Choice:
    """This is what readers are to get.

    Attributes:
        types: The attributes to copy. Each of the rules was compiled against them.
        refusals: Why each rule of the settings that is not among `rules` was refused.
    """

    types: AttributeTypes
    rules: dict[RuleKey, AttributeRule]
    refusals: dict[RuleKey, str]


@dataclass(frozen=True)
class Chooser:
    """A chooser knows what readers have now.

    Attributes:
        kept: The last good rules.
        copied: The types that those were compiled against.
        check: It has Postgres run SQL that readers do not have yet.
    """

    kept: Mapping[RuleKey, AttributeRule]
    copied: AttributeTypes
    check: Callable[[Compiled], None]

    def _compiled(self, key: RuleKey, written: Written, types: AttributeTypes) -> AttributeRule:
        if not isinstance(written, str):
            caps = compile_caps(written, types)
            return AttributeRule(caps, attributes=frozenset(caps))
        compiled = (compile_condition if key.key == "where" else compile_factor)(written, types)
        rule = AttributeRule(written, compiled.sql, compiled.reads_page, compiled.attributes, compiled)
        kept = self.kept.get(key)
        if kept and kept.written == written:
            self._refuse_new_order(compiled, types)
        if rule != kept:
            self.check(compiled)
        return rule

    def _refuse_new_order(self, compiled: Compiled, types: AttributeTypes) -> None:
        """Refuse a rule that still compiles after a column has become text, but would now put '9' after '10'."""
        for name in sorted(compiled.ordered_as_text & self.copied.by_name.keys()):
            if not self.copied.by_name[name].is_plain_text:
                raise RuleError(
                    f"It would now compare {name} letter by letter. Give the column its old type in catalog.query, "
                    f"or say what you mean with a cast, such as CAST(item.{name} AS numeric) or AS text."
                )

    def _changed(self, key: RuleKey, types: AttributeTypes) -> list[str]:
        """List the attributes that a kept rule reads, and that those types lack or have otherwise."""
        with suppress(KeyError, RuleError):
            needed = self._compiled(key, self.kept[key].written, self.copied).attributes
            return sorted(name for name in needed if types.by_name.get(name) != self.copied.by_name[name])
        return []

    def _cause(self, key: RuleKey, error: RuleError, offered: AttributeTypes) -> str:
        """Word a refusal. It begins with any change of a column's type, since the rule itself may be as it was."""
        changes = []
        for name in self._changed(key, offered):
            if now := offered.by_name.get(name):
                before = self.copied.by_name[name]
                change = "has other labels now" if str(now) == str(before) else f"was {before}, and is now {now}"
                changes.append(f"The column {name} {change}.")
        return " ".join([*changes, str(error)])

    def choose(self, asked: Mapping[RuleKey, Written], offered: AttributeTypes) -> Choice:
        """Choose among the rules that the settings ask for and the kept ones.

        Args:
            asked: Each rule that is to exist.
            offered: The attributes that the settings name, with the types that their columns have today.
        """
        rules = {}
        refusals = {}
        for key, written in asked.items():
            try:
                rules[key] = self._compiled(key, written, offered)
            except RuleError as error:
                refusals[key] = self._cause(key, error, offered)
        types = offered
        holders: dict[str, RuleKey] = {}  # the rule for which each attribute is held
        # Holding an attribute can refuse a further rule, whose last good one may then hold another.
        while True:
            stand_ins = {}
            needed: dict[str, RuleKey] = {}
            for key in sorted(refusals.keys() & self.kept.keys()):
                stand_ins[key] = self.kept[key]
                try:
                    stand_ins[key] = self._compiled(key, self.kept[key].written, types)
                except RuleError:
                    needed |= dict.fromkeys(self._changed(key, types), key)
            if not needed:
                return Choice(types, rules | stand_ins, refusals)
            holders |= needed
            types = replace(
                offered, by_name={**offered.by_name, **{name: self.copied.by_name[name] for name in holders}}
            )
            for key, rule in list(rules.items()):
                held = min(rule.attributes & needed.keys(), default=None)
                if held is None:
                    continue
                try:
                    rules[key] = self._compiled(key, asked[key], types)
                except RuleError:
                    del rules[key]
                    refusals[key] = (
                        f"It needs {held} with its new type, but {holders[held].name} still needs the old one. "
                        "Correct that rule first."
                    )
