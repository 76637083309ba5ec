"""This module finds what really becomes of each campaign, and says why."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from ease_pipeline.client import ItemId, Placement
from ease_pipeline.console.look import Look
from ease_pipeline.console.own_rules import OwnRules

PERIODS = {"current": "whose time is now", "planned": "that are planned", "past": "that are over"}
TRIED_PAGES = 12  # A rule that depends on the page is tried beside this many of the most popular products.
MOST_SEGMENTS_NAMED = 5
CAUSES = {
    "stock": "the product is sold out, withdrawn or unknown",
    "no_slot": "the placement has no such slot",
    "eligible_items": "the product is not among the placement's eligible items",
    "never_together": "the product is kept apart from one beside it",
    "where": "the product does not meet the placement's condition",
    "earlier_slot": "the product has an earlier slot already",
    "slot_taken": "{holder} has the slot",
}
OTHER_CAUSE = "the placement's rule “{rule}” keeps the product out"
PAGE_RULES = ("where", "never_together")
TONES = {
    "running": "good",
    "shown to some": "warn",
    "seldom or never shown": "bad",
    "not shown": "bad",
    "never runs": "bad",
}

NameOf = Callable[[str], str]


class Trial(NamedTuple):
    """A trial is what becomes of a campaign for one segment, on one page.

    Attributes:
        segment: None stands for everybody whose segment has no campaign of its own.
        page: The product that the page is about, or None if that makes no difference.
        rule: What keeps the campaign out, or None if it is shown.
        holder: The product that has its slot, if any.
    """

    segment: str | None
    page: ItemId | None
    rule: str | None
    holder: ItemId | None

    def cause(self, name_of: NameOf) -> str:
        holder = name_of(self.holder) if self.holder else "another campaign"
        return CAUSES.get(self.rule or "", OTHER_CAUSE).format(holder=holder, rule=self.rule)


def _segments_in_words(segments: set[str | None]) -> str:
    names = sorted(f"“{segment}”" for segment in segments if segment is not None)
    listed = ", ".join(names[:MOST_SEGMENTS_NAMED])
    further = len(names) - MOST_SEGMENTS_NAMED
    if further > 0:
        listed += f" and {further} more"
    return f"the segments {listed}" if names[1:] else f"the segment {listed}"


@dataclass(frozen=True, kw_only=True)
class Campaign:
    """This is one row of a placement's campaigns.

    Attributes:
        period: A key of PERIODS.
        has_no_time: It ends before it starts.
        rival: The product of a campaign that starts with it in its slot, and has the first claim.
        trials: A campaign that is over has none.
        other_arms: The arms of an experiment in which the placement's spot shows another list.
    """

    item_id: ItemId
    slot: int
    starts_at: datetime | None
    ends_at: datetime | None
    period: str
    has_no_time: bool
    rival: ItemId | None
    trials: list[Trial]
    other_arms: list[str]

    @property
    def _passed(self) -> list[Trial]:
        return [trial for trial in self.trials if not trial.rule]

    @property
    def _failed(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.rule]

    @property
    def _fails_for_its_pages(self) -> bool:
        """Say whether a page that was not tried might show it."""
        return any(trial.page and trial.rule in PAGE_RULES for trial in self.trials)

    @property
    def state(self) -> str:
        if self.period == "past":
            return "never runs" if self.has_no_time else "ended"
        if self.period == "planned":
            return "planned"
        if not self._passed:
            return "seldom or never shown" if self._fails_for_its_pages else "not shown"
        return "shown to some" if self._failed or self.other_arms else "running"

    @property
    def tone(self) -> str:
        """Give the class that colours its state."""
        if self.state == "planned" and (self.rival or not self._passed):
            return "warn"
        return TONES.get(self.state, "quiet")

    @property
    def items(self) -> list[str | None]:
        """List the items that its row may name."""
        return [self.item_id, self.rival, *(trial.holder for trial in self._failed)]

    def _audience(self) -> str:
        """Say for whom and where it passes, if that is only some."""
        limits = []
        segments = {trial.segment for trial in self._passed}
        left_out = {trial.segment for trial in self.trials} - segments
        if None in left_out:
            limits.append(f"only in {_segments_in_words(segments)}")
        elif left_out:
            limits.append(f"only outside {_segments_in_words(left_out)}")
        if any(trial.segment in segments for trial in self._failed):
            pages = len({trial.page for trial in self._passed})
            tried = len({trial.page for trial in self.trials})
            limits.append(f"beside {pages} of the {tried} most popular products")
        return ", ".join(limits)

    def _obstacles(self, name_of: NameOf) -> str:
        # One example of each rule will do.
        examples = {trial.rule: trial for trial in reversed(self._failed)}
        causes = ", or ".join(trial.cause(name_of) for trial in examples.values())
        verb = "As things stand, it will be" if self.period == "planned" else "It is"
        if self._passed:
            return f"{verb} shown {self._audience()}. Elsewhere, {causes}."
        if self._fails_for_its_pages:
            pages = {trial.page for trial in self.trials}
            return f"{verb} kept out beside each of the {len(pages)} most popular products, because {causes}."
        return f"{verb} kept out, because {causes}."

    def why(self, name_of: NameOf) -> str:
        """Say what its state leaves unsaid, which may be nothing."""
        if self.has_no_time:
            return "It ends before it starts."
        sentences = [self._obstacles(name_of)] if self._failed else []
        if self.period == "planned" and self.rival:
            sentences.append(f"{name_of(self.rival)} starts with it, and has the first claim to the slot.")
        if self.period == "current" and self._passed:
            sentences += [f"People in the experiment's arm “{arm}” get another list." for arm in self.other_arms]
        return " ".join(sentences)


@dataclass(frozen=True, kw_only=True)
class Stretch:
    """These are some of the campaigns of one period, of which there are `count` in all.

    Attributes:
        skipped: How many come before them.
    """

    period: str
    campaigns: list[Campaign]
    count: int
    skipped: int

    @property
    def title(self) -> str:
        return PERIODS[self.period]

    @property
    def remaining(self) -> int:
        return max(self.count - self.skipped - len(self.campaigns), 0)


def _pages(look: Look, placement: Placement, own_rules: OwnRules) -> list[ItemId]:
    """Give the products beside which campaigns are tried. There are none where the page makes no difference."""
    if not (placement.is_about_items and (placement.has_pairs or own_rules.where_reads_page)):
        return []
    pages = list(look.transaction.run("popular_ids", k=TRIED_PAGES).scalars())
    # A campaign is not tried on its own page, so a single page could leave it without a trial.
    return pages if pages[1:] else []


def _campaign(row: dict[str, Any], period: str, other_arms: list[str]) -> Campaign:
    trials = [Trial(**trial) for trial in row.pop("trials") or []]
    return Campaign(**row, period=period, trials=trials, other_arms=other_arms)


def stretches_of(
    look: Look, placement: Placement, own_rules: OwnRules, *, periods: list[str], most: int, skipped: int = 0
) -> list[Stretch]:
    """Give a placement's campaigns for each of some periods that has any.

    Of the current ones, those that are shown come first. Planned ones start with the soonest, and past ones with the
    latest.

    Args:
        most: The most campaigns to give of each period.
        skipped: How many to pass over before those.
    """
    if not placement.has_campaigns:
        return []
    transaction = look.transaction
    [counts] = transaction.rows("campaign_counts", placement=placement.name)
    other_arms = list(transaction.run("arms_without_placement", placement=placement.name).scalars())
    question = {"placement": placement.name, "pages": _pages(look, placement, own_rules), "nothing": []}
    stretches = []
    for period in periods:
        if counts[period]:
            rows = transaction.rows("campaigns_of", period=period, k=most, skipped=skipped, **question)
            campaigns = [_campaign(row, period, other_arms) for row in rows]
            stretches.append(Stretch(period=period, campaigns=campaigns, count=counts[period], skipped=skipped))
    return stretches
