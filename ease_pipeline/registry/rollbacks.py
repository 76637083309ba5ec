"""This module finds whether a new version would bring back what a rolled-back one brought."""

from collections.abc import Callable
from math import log

import numpy as np

from ease_pipeline.compute.matrices import entries_at, entry_rows
from ease_pipeline.core.arrays import Array, Positions
from ease_pipeline.core.durations import DAY
from ease_pipeline.core.edits import edits_between
from ease_pipeline.core.errors import StorageError
from ease_pipeline.core.roles import Changes, keys_that_change
from ease_pipeline.core.settings import PublishSettings
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.registry.artifacts import without_erased
from ease_pipeline.registry.installation import Installation
from ease_pipeline.registry.versions import Registry, Version

# The source counts as mended once more than this share of a change is taken back. Less is what any day brings, such as
# a cancelled order, and so are this many entries unless they are half of the change.
MENDED_SHARE = 0.02
STRAY_ENTRIES = 2
CLEAR_BOOST = 1.25  # A boost that changes by a smaller factor has not changed.


def _entries_in(other: Dataset, data: Dataset) -> Positions:
    """Find each entry of `data`'s R among those of `other`'s, or give -1."""
    order = np.argsort(other.row_keys)
    rows = order[np.searchsorted(other.row_keys, data.row_keys, sorter=order).clip(max=len(order) - 1)]
    own = entry_rows(data.matrix)
    columns = other.items.positions(data.items)[data.matrix.indices]
    is_there = (other.row_keys[rows] == data.row_keys)[own]
    return np.where(is_there, entries_at(other.matrix, rows[own], columns), -1)


def _moves(data: Dataset, other: Dataset, entries: Positions) -> tuple[Array, Array]:
    """Say for each entry whether its value, and its time, are higher (1) or lower (-1) in `other`, or the same (0)."""
    values = np.sign(np.where(entries >= 0, other.matrix.data[entries], 0) - data.matrix.data)
    if data.ages is None or other.ages is None or data.clock is None or other.clock is None:
        return values, np.zeros(len(entries))
    ages = other.ages[entries]
    days = (other.clock - data.clock) / DAY - (ages.astype(float) - data.ages)
    is_rounding = np.abs(days) <= 2 * np.spacing(np.maximum(ages, data.ages))
    # An entry without a time is as old as the oldest, and so moves whenever that does.
    is_oldest = (ages == other.ages.max()) & (data.ages == data.ages.max())
    return values, np.sign(days) * ((entries >= 0) & ~is_rounding & ~is_oldest)


def _is_taken_back(back: int, changed: int, elsewhere: float = 0.0) -> bool:
    """Say whether a change was mended.

    Args:
        back: How many of the changed entries have moved since.
        changed: How many were changed.
        elsewhere: The share of the other entries that have moved too, as after an edit. So much is no mending.
    """
    return back > (MENDED_SHARE + 2 * elsewhere) * changed and (back > STRAY_ENTRIES or 2 * back >= changed)


def _change_that_stays(before: Dataset, undone: Dataset, tonight: Dataset) -> int | None:
    """Count the entries that `undone` changed, or return None if tonight's data has taken that back."""
    values, times = _moves(undone, before, _entries_in(before, undone))
    changed = (values != 0) | (times != 0)
    in_tonight = _entries_in(tonight, undone)
    values_now, times_now = _moves(undone, tonight, in_tonight)
    # A later row for the same pair is new, and mends nothing. Without times, such a row may only have added to it.
    is_edited = (values_now != 0) & (times_now == 0) & ((values_now == values) | (tonight.ages is not None))
    has_moved = (in_tonight < 0) | (times_now < 0) | is_edited | ((times > 0) & (times_now > 0))
    back = changed & has_moved
    # Old entries leave by themselves, so only the younger half shows what an edit does.
    others = ~changed if undone.ages is None else ~changed & (undone.ages <= np.median(undone.ages))
    elsewhere = float(has_moved[others].mean()) if others.any() else 0.0
    lost = _entries_in(undone, before) < 0
    returned = lost & (_entries_in(tonight, before) >= 0)
    if _is_taken_back(int(back.sum()), int(changed.sum()), elsewhere):
        return None
    if _is_taken_back(int(returned.sum()), int(lost.sum())):
        return None
    return int(changed.sum() + lost.sum())


def _boosts_that_stay(before: dict[int, float], undone: dict[int, float], tonight: dict[int, float]) -> int | None:
    """Count the boosts that `undone` changed, or return None if half of them have gone back.

    An item that has sold out says nothing either way.
    """
    steps = {item: abs(log(undone[item] / before[item])) for item in before.keys() & undone.keys() & tonight.keys()}
    changed = [item for item, step in steps.items() if step >= log(CLEAR_BOOST)]
    staying = [item for item in changed if abs(log(tonight[item] / before[item])) > steps[item] / 2]
    return None if changed and 2 * len(staying) <= len(changed) else len(staying)


def _predecessor(registry: Registry, undone: Version) -> Version:
    """Find the version that readers had before that one. If it has expired, the live one stands in."""
    kept = {version.version: version for version in registry.kept}
    for number in reversed(registry.undone[: registry.undone.index(undone.version)]):
        if number in kept:
            return kept[number]
    for version in registry.once_live:
        # A refresh with a higher number may have come after the rollback.
        if version.is_kept and (version.version < undone.version or version.trained_as == version.version):
            return version
    return registry.require_live()


def _data_of(installation: Installation, version: Version) -> Dataset:
    return without_erased(installation.artifacts.open(version).read_data(), installation.registry.erased)


def _needs_no_training(key: str) -> bool:
    section, _, name = key.partition(".")
    return section == "publish" and name in keys_that_change(PublishSettings, Changes.LISTS)


def what_stays(
    installation: Installation,
    undone: Version,
    tonight: Version,
    data: Dataset | None,
    boosts_of: Callable[[int], dict[int, float]],
) -> str | None:
    """Say what tonight's version would bring back of a rolled-back one. The answer is blank if nothing.

    That version may have brought rows, edits and rules, and nobody has said which was at fault. So taking back any one
    of them is the remedy, and the answer is then None. An edit of something else is no remedy.

    Args:
        undone: The version that was rolled back.
        tonight: The new version.
        data: Tonight's dataset, or None for a refresh.
        boosts_of: Gives a version's boosts by item number.
    """
    saved = installation.saved_sql
    live = installation.registry.require_live()
    earlier = _predecessor(installation.registry, undone)
    its_edits = edits_between(saved.settings_of(earlier), saved.settings_of(undone))
    taken_back = set(its_edits).intersection(edits_between(saved.settings_of(undone), installation.settings))
    # A hold takes edits back by itself, which does not say that they were at fault.
    is_held = installation.registry.is_held
    if taken_back and not is_held:
        return None
    boosts = _boosts_that_stay(boosts_of(earlier.version), boosts_of(undone.version), boosts_of(tonight.version))
    changed_rules = undone.digests.rules != earlier.digests.rules
    are_rules_back = changed_rules and tonight.digests.rules == earlier.digests.rules
    if boosts is None or (are_rules_back and not is_held):
        return None
    subject = f"version {undone.version}, which was rolled back"
    if data is not None and undone.trained_as != earlier.trained_as:
        try:
            before = _data_of(installation, earlier)
            then = _data_of(installation, undone)
        except StorageError:
            return f"The files are out of reach that would tell whether this brings back {subject}."
        changed = _change_that_stays(before, then, data)
        if changed is None:
            return None
        if changed:
            return f"The shop's history still holds the {changed:,} change(s) of {subject}."
    if boosts:
        return f"{boosts:,} boost(s) are still those of {subject}."
    has_its_rules = tonight.digests.rules == undone.digests.rules
    if changed_rules and has_its_rules and undone.digests.rules != live.digests.rules:
        return f"The caps, boosts and other rules are still those of {subject}."
    # A refresh has no data, and applies only the edits that need no training.
    standing = [key for key in its_edits if key not in taken_back]
    applied = [key for key in standing if data is not None or _needs_no_training(key)]
    return f"The settings are still those of {subject}: it had edited {', '.join(applied)}." if applied else ""
