"""This module makes the columns of version_scoring by which a request counts events that came after the night."""

import numpy as np

from ease_pipeline.compute.matrices import values_at
from ease_pipeline.core.durations import DAY, parse_duration
from ease_pipeline.core.settings import Settings
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.publishing.arrivals import catalog_keys
from ease_pipeline.scoring.scorer import Scorer
from ease_pipeline.scoring.signals.interest import UNTUNED_KIND, Units

# A row may be so much older than the night's newest, and yet have come after it. That covers a row of yesterday which
# has only its date.
LATEST_ARRIVAL = 2 * DAY


def _late_seconds(settings: Settings) -> float:
    """Say how far back a request looks for rows that the night missed. It must find none that the night let expire."""
    periods = [kind.keep for kind in settings.events.values()]
    if settings.source.window:
        periods.append(settings.source.window)
    return min([LATEST_ARRIVAL, *map(parse_duration, periods)])


def _untuned_kinds(scorer: Scorer, settings: Settings) -> dict[str, object]:
    """Give the values for the kinds of which tonight's data has no event, or which were found to be worthless."""
    tuned = scorer.choices.interest.kinds if scorer.choices.interest else {}
    weights = {name: values.weight for name, values in tuned.items()} | settings.fixed_weights
    units = Units.of(scorer)
    return {
        "untuned_weight": UNTUNED_KIND.weight * units.weight,
        "untuned_score": UNTUNED_KIND.weight * UNTUNED_KIND.reminder * units.score,
        "untuned_half_life": UNTUNED_KIND.half_life * DAY,
        "kind_factors": {name: weight / UNTUNED_KIND.weight for name, weight in weights.items()},
    }


def _items_are_users(data: Dataset) -> bool:
    """Say whether the night took users and items for the same things. It then made each item decline itself."""
    if data.declined is None or data.users.type_name != data.items.type_name:
        return False
    rows = data.users.positions(data.items)
    columns = np.flatnonzero(rows >= 0)
    declining = np.count_nonzero(values_at(data.declined, rows[columns], columns))
    return bool(declining > len(data.items) / 2)


def news_values(scorer: Scorer, settings: Settings, reminders: int | None) -> dict[str, object]:
    """Make those columns. A source without times gets none of those that need a time.

    Args:
        scorer: What makes the version's lists.
        settings: Those under which it was made.
        reminders: The most reminders that a list may hold.
    """
    row: dict[str, object] = {"items_are_users": _items_are_users(scorer.data), "catalog_keys": catalog_keys(settings)}
    newest = scorer.data.newest
    if newest is None:
        return row
    row["late_since"] = newest - _late_seconds(settings)
    if settings.model.plain:
        return row
    # A shop without signs gets these too, since `ease rules` may open a kind to log_event before the next night.
    return row | _untuned_kinds(scorer, settings) | {"most_reminders": reminders}
