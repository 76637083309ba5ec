"""This module says which changes of the lists an edit of the settings can cause. It excuses no others."""

from dataclasses import dataclass
from typing import NamedTuple, Self

from ease_pipeline.registry.versions import Version

FROM_MODEL = frozenset({"personal", "similar", "weights"})
FOR_USERS = frozenset({"personal", "popular"})
FOR_ITEMS = frozenset({"similar", "together", "weights"})
ALL = FOR_USERS | FOR_ITEMS
NONE = frozenset[str]()


class Effect(NamedTuple):
    """These are the tables whose entries an edit can replace, and those from which it can take entries away."""

    reorders: frozenset[str]
    shortens: frozenset[str]


NEW_VALUES = Effect(ALL, frozenset({"similar", "weights"}))
# A key that is not listed acts only through the values that tuning chooses, if at all.
EFFECTS = {
    "catalog.family": Effect(ALL, ALL),
    "catalog.text": Effect(FROM_MODEL, FROM_MODEL),
    "model.kind": Effect(ALL, FROM_MODEL),
    "model.plain": Effect(ALL, ALL),
    "model.min_item_users": Effect(ALL, ALL),
    "model.min_user_items": Effect(FROM_MODEL, FROM_MODEL),
    "model.max_user_weight": Effect(FROM_MODEL, NONE),
    "model.keep_items": Effect(ALL, NONE),
    "model.keep_users": Effect(ALL, NONE),
    "source.event": Effect(ALL, ALL),
    "source.goal": Effect(ALL, ALL),
    "source.weights": Effect(ALL, ALL),
    "publish.reminders": Effect(frozenset({"personal"}), NONE),
    "publish.exclude_seen": Effect(frozenset({"personal"}), frozenset({"personal"})),
    "publish.categories": Effect(FOR_USERS, FOR_USERS),
    "publish.category_cap": Effect(FOR_USERS, FOR_USERS),
    "publish.min_shared_users": Effect(FOR_ITEMS, FOR_ITEMS),
    "publish.active_within": Effect(NONE, frozenset({"personal"})),
}
# These keys act only through others, and so do nothing unless one of those is set.
COLUMNS = ("catalog.family", "catalog.text")
THROUGH = {
    "catalog.table": COLUMNS,
    "catalog.query": COLUMNS,
    "catalog.item": COLUMNS,
    "publish.family_cap": ("catalog.family",),
}
OF_NEIGHBORS = ("model.neighbors", "model.shrinkage")
OF_THE_MODEL = ("source.", "events.", "model.", "catalog.text")
NOT_TUNED_FOR = ("catalog.family", "catalog.boost")
TUNED_FOR = ("source.", "events.", "model.", "catalog.", "publish.exclude_seen", "publish.variety")


@dataclass(frozen=True)
class Excuses:
    """This says what tonight's edits can have caused.

    Attributes:
        reorders: The tables whose entries they can replace.
        shortens: The tables from which they can take entries away.
        changes_model: Whether the model's score cannot be compared with the earlier one's.
    """

    reorders: frozenset[str]
    shortens: frozenset[str]
    changes_model: bool

    @classmethod
    def of(cls, edits: list[str], now: Version, then: Version, *, is_first_tuning: bool) -> Self:
        """Work out what some edits excuse.

        Args:
            edits: The keys that differ between the two versions, such as "publish.k".
            now: Tonight's version.
            then: The version that it is compared with.
            is_first_tuning: Whether no tuned values were in force for tonight's settings.
        """
        in_use = {f"catalog.{key}" for key, value in now.settings["catalog"].items() if value}
        acting = set(edits)
        for key in edits:
            acting |= in_use.intersection(THROUGH.get(key, ()))
        effects = [EFFECTS[key] for key in acting if key in EFFECTS]
        if any(key.startswith("source.") for key in edits):
            effects.append(Effect(ALL, NONE))
        if any(key.startswith("events.") for key in edits):
            effects.append(Effect(FROM_MODEL, FROM_MODEL))
        if now.training.kind.endswith("knn") and any(key in OF_NEIGHBORS for key in edits):
            effects.append(Effect(FROM_MODEL, FROM_MODEL))
        is_tuned_anew = is_first_tuning or any(key.startswith(TUNED_FOR) and key not in NOT_TUNED_FOR for key in edits)
        has_other_values = now.choices.of_night != then.choices.of_night or now.training.solver != then.training.solver
        if is_tuned_anew and has_other_values:
            effects.append(NEW_VALUES)
        changes_model = any(key.startswith(OF_THE_MODEL) for key in edits) and bool(effects)
        # The power is meant to move the best sellers, which stand in many of these lists.
        if now.choices.together_power != then.choices.together_power:
            effects.append(Effect(frozenset({"together"}), NONE))
        return cls(
            reorders=NONE.union(*(effect.reorders for effect in effects)),
            shortens=NONE.union(*(effect.shortens for effect in effects)),
            changes_model=changes_model,
        )
