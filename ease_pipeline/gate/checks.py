"""Each check that has a limit is a row of this table. docs/gate.md says what each measures."""

from typing import NamedTuple


class Definition(NamedTuple):
    """This defines a check.

    Attributes:
        least: The smallest effect that fails, as a share, unless gate.limits or gate.tolerance moves it.
        advice: Where to look after a failure.
    """

    least: float
    advice: str


# A rejection names the first that failed, so causes stand before their effects.
CHECKS = {
    "past_rows": Definition(0.05, "Look for a delete, a load that stopped half way or ran twice, or an update."),
    "pair_ids": Definition(
        0.3, "Look for ids that were respelled or shuffled. Another shop needs its own publish.schema."
    ),
    "row_count": Definition(0.1, "Look for a job that deletes a little each night."),
    "stopped_rows": Definition(0.8, "Look for ids or events that are spelled in a new way, or one id for everything."),
    "new_item_push": Definition(0.3, "Look for bots, times that were reset, or a tracker that sends one id."),
    "new_user_push": Definition(0.3, "Look for one id that stands in for a missing user, or for a crawler."),
    "new_item_spread": Definition(0.3, "Look for a join on the wrong item, or for a crawler."),
    "new_item_fit": Definition(0.6, "Look for a join on the wrong user, or for a shuffled column."),
    "new_row_volume": Definition(0.95, "Look for bots, or for old rows that were loaded again."),
    "new_values": Definition(0.4, "Look at how values, baskets and times are written, or for a load that ran twice."),
    "lookalike_users": Definition(0.05, "They look like bots or copies. Filter them in source.where."),
    "lost_words": Definition(0.5, "Look at the columns that catalog.text names."),
    "metric_drop": Definition(0.2, "Look for noise in the item column."),
    "useful_lists": Definition(0.5, "Look at source.user and source.item: they must name the person and the product."),
    "list_length": Definition(0.25, "Look at the settings, and at the baskets, categories and families."),
    "list_churn": Definition(0.5, "Look at the boosts, the catalogue's words and the tuned values."),
    "list_concentration": Definition(0.25, "Look at those items' boosts and newest rows."),
    "rule_effect": Definition(0.3, "Look at publish.eligible_items, publish.exclude, [catalog] and boosts of 0."),
    "lost_bans": Definition(0.5, "Look at what publish.exclude selects."),
    "rolled_back_data": Definition(0, "A rollback lasts until that is mended, or until somebody promotes."),
}
# These judge each further kind of event by itself. They refuse some of its rows, and never a version.
KIND_CHECKS = {
    "lost_events": Definition(0.5, "Look for a delete, or for a load that stopped half way."),
    "event_ids": Definition(0.6, "Look for ids that are NULL, respelled, or the same or new on every row."),
    "event_repeats": Definition(0.3, "Look for a tracker that fires twice, or for a load that ran twice."),
    "event_volume": Definition(0.35, "Look for a second tracker, or for bots."),
    "stopped_events": Definition(0.8, "Look at the tracker, at the job that loads it, and at its times."),
}
EVERY_CHECK = CHECKS | KIND_CHECKS
