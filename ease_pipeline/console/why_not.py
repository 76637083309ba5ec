"""This module answers "Why not?" for somebody who helps customers, and has never seen the settings.

`ease explain` answers the same question for whoever edits those, and so names their keys.
"""

from dataclasses import dataclass, replace

from ease_pipeline.client import Account, ItemId
from ease_pipeline.console.own_rules import OwnRules, named_attributes
from ease_pipeline.publishing.names import NOT_IN_CATALOGUE, Labels
from ease_pipeline.report.accounts import TAKEN, shown_source
from ease_pipeline.report.readers import when

# Each of these follows "It is not shown, because".
CAUSES = {
    "external": "they are in a test group that gets the shop's own list here, and not ours",
    "stock": "it is sold out, or the shop has withdrawn it. Nobody gets it until it is on offer again",
    "ban": "the shop has blocked it for this customer",
    "page": "it is what they are looking at, or have just clicked on",
    "among": "it is not among the products that this page may show",
    "declined": "they have returned or disliked it",
    "not_had": "this list holds only what they have had before, and they have never had it",
    "not_viewed": "this list holds only what they have lately viewed or saved, and have not had",
    "seen": "they have had it already",
    "eligible_items": "this list is limited to a selection of products, and the selection for them does not include it",
    "never_together": "the shop never shows it together with {other}",
    "where": "it does not meet the shop's condition for this list, which is “{where}”",
    "boost": "the shop's boost for this list gives it no weight at all. The boost is “{boost}”",
    "max_per": "this list has enough products like it already. The shop allows {limits}",
    "picks_full": "campaigns and the shop's earlier picks take every place, although it is picked for this page too",
    "rest": "they have seen it here often enough. It may return on {until}",
    "unknown": "it is on offer, but too new: when the lists were last made, nothing was known of who would like it",
    "left_out": (
        "it was passed over when the lists were last made. "
        "It was not on offer then, or too few people have had it, or it is no real product, such as postage"
    ),
    "family_cap": "this list or its page has enough variants of the same product already",
    "category_cap": "this list has enough products of its category already",
    "new_item_cap": "this list has enough products that nobody has had yet",
    "reminder_cap": "this list has enough reminders of what they viewed or saved already",
    "night_cap": "products that suit them better have taken the room for its category, its variants or reminders",
    "slot_taken": "it has a campaign here, but another campaign has that slot",
}
OTHER_CAUSE = "the shop's rule “{rule}” for this list keeps it out"
GONE_FROM_CATALOGUE = "it is no longer in the shop's catalogue"
NO_SUCH_PRODUCT = "No product is known by the id “{item}”. Check its spelling, or search for the product's name."
# Without names, the console cannot tell a wrong id from a product that the stock has never had.
NEVER_OFFERED = "No product with the id “{item}” has ever been on offer or had. Check its spelling."
SOURCES = {
    "campaign": ", because the shop has a campaign for it",
    "pick": ", because the shop has picked it to go with this page's product",
    "explore": ", because it has seldom been shown and is being tried out",
    "new": ", because it is a new arrival",
    "popular": ", because it is popular",
    "trending": ", because it is trending now",
    "reminder": ", as a reminder of what they viewed or saved",
}
UNSCORED = ("campaign", "pick", "explore")  # A boost does not move an entry from these sources.


def unknown_product(text: str, *, has_names: bool) -> str:
    """Give the answer for an id that neither a version, a rule nor the catalogue has."""
    return (NO_SUCH_PRODUCT if has_names else NEVER_OFFERED).format(item=text)


@dataclass(frozen=True, kw_only=True)
class Answer:
    """An answer says where a product stands in one list, or what keeps it out.

    Attributes:
        length: How many entries the list has room for.
        rules: Those of the placement whose list it is. In an experiment, that may be the arm's.
        page: The items that the list was given.
        attributes: The values that rules see, for the product and for each of those items.
    """

    item: ItemId
    account: Account
    length: int
    rules: OwnRules
    page: list[ItemId]
    attributes: dict[ItemId, dict[str, str]]

    def _values(self, subject: str, item: ItemId, names: set[str]) -> str:
        """Say which values an item has for some attributes. It is blank if there are none to tell."""
        values = {name.lower(): f"the {name} “{value}”" for name, value in self.attributes.get(item, {}).items()}
        told = [values.get(name.lower(), f"no {name}") for name in sorted(names)]
        return f"{subject} has {' and '.join(told)}." if told else ""

    def _seen_by(self, rule: str | None, labels: Labels) -> list[str]:
        """Give the values that a condition or a boost has gone by."""
        sentences = [self._values("It", self.item, named_attributes(rule or "", "item"))]
        of_page = named_attributes(rule or "", "page")
        other = self.account.standing.other  # A condition names the one of the page's items that it fails against.
        page = [item for item in self.page if item == other] or self.page
        return sentences + [self._values(labels.called(item), item, of_page) for item in page]

    def _kept_out(self, rule: str, labels: Labels) -> list[str]:
        standing = self.account.standing
        # Of several limits, the standing names the one that is reached, as in "brand = 2".
        limited, _, _ = (standing.rule_text or "").rpartition(" = ")
        reached = {name: most for name, most in self.rules.max_per.items() if name == limited}
        is_gone = rule == "stock" and labels[self.item].remark == NOT_IN_CATALOGUE
        cause = (GONE_FROM_CATALOGUE if is_gone else CAUSES.get(rule, OTHER_CAUSE)).format(
            rule=rule,
            other=labels.called(standing.other) if standing.other else "another product of this list",
            until=standing.until and when(standing.until),
            where=self.rules.where,
            boost=self.rules.boost,
            limits=replace(self.rules, max_per=reached).limits,
        )
        sentences = [f"It is not shown, because {cause}."]
        if rule == "where":
            sentences += self._seen_by(self.rules.where, labels)
        elif rule == "boost":
            sentences += self._seen_by(self.rules.boost, labels)
        elif rule == "max_per":
            sentences.append(self._values("It", self.item, set(reached)))
        elif rule in TAKEN and self.account.taken_at:
            sentences.append(f"They {TAKEN[rule]} it since the night, on {when(self.account.taken_at)}.")
        return sentences

    def _in_line(self, rank: int, labels: Labels) -> list[str]:
        source = shown_source(self.account)
        if source and rank <= self.length:
            sentences = [f"It is shown in place {rank}{SOURCES.get(source, '')}."]
        else:
            sentences = [
                "It is not shown, because others come first.",
                f"It is number {rank:,} in line, and there is room for {self.length}. No rule keeps it out.",
            ]
        if self.rules.boost and source not in UNSCORED:
            sentences.append(f"The shop moves products up or down in this list by “{self.rules.boost}”.")
            sentences += self._seen_by(self.rules.boost, labels)
            factors = [part.factor for part in self.account.parts if part.factor is not None]
            sentences += [f"So its score counts {factor:g} times." for factor in factors]
        return sentences

    def in_words(self, labels: Labels) -> str:
        standing = self.account.standing
        if standing.rule:
            sentences = self._kept_out(standing.rule, labels)
        elif standing.rank:
            sentences = self._in_line(standing.rank, labels)
        else:
            sentences = ["It is not shown, because nothing suggests that it fits here. No rule keeps it out."]
        return " ".join(filter(None, sentences))
