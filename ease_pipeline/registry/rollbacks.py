"""This module finds whether a new version would bring back what a rolled-back one brought."""

import numpy as np

from ease_pipeline.compute.matrices import entries_at, entry_rows
from ease_pipeline.core.arrays import Array, Positions
from ease_pipeline.core.durations import DAY
from ease_pipeline.core.edits import edits_between
from ease_pipeline.core.errors import StorageError
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.registry.artifacts import without_erased
from ease_pipeline.registry.installation import Installation
from ease_pipeline.registry.versions import Registry, Version

# The source counts as mended once more than this share of a change is taken back. Less is what any day brings, such as
# a cancelled order, and so are this many entries unless they are half of the change.
MENDED_SHARE, STRAY_ENTRIES = 0.02, 2


def _entries_in(other: Dataset, data: Dataset) -> Positions:
    """Find each entry of `data`'s R among those of `other`'s, or give -1."""
    order = np.argsort(other.row_keys)
    rows = order[np.searchsorted(other.row_keys, data.row_keys, sorter=order).clip(max=len(order) - 1)]
    own, columns = entry_rows(data.matrix), other.items.positions(data.items)[data.matrix.indices]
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


def _is_taken_back(back: int, changed: int) -> bool:
    return back > MENDED_SHARE * changed and (back > STRAY_ENTRIES or 2 * back >= changed)


def _change_that_stays(before: Dataset, undone: Dataset, tonight: Dataset) -> int | None:
    """Count the entries that `undone` changed, or return None if tonight's data has taken that back."""
    (values, times), in_tonight = _moves(undone, before, _entries_in(before, undone)), _entries_in(tonight, undone)
    changed, (values_now, times_now) = (values != 0) | (times != 0), _moves(undone, tonight, in_tonight)
    # A later row for the same pair is new, and mends nothing. Without times, such a row may only have added to it.
    is_edited = (values_now != 0) & (times_now == 0) & ((values_now == values) | (tonight.ages is not None))
    back = changed & ((in_tonight < 0) | (times_now < 0) | is_edited | ((times > 0) & (times_now > 0)))
    lost = _entries_in(undone, before) < 0
    returned = lost & (_entries_in(tonight, before) >= 0)
    if _is_taken_back(int(back.sum()), int(changed.sum())) or _is_taken_back(int(returned.sum()), int(lost.sum())):
        return None
    return int(changed.sum() + lost.sum())


def _predecessor(registry: Registry, undone: Version) -> Version:
    """Find the version that readers had before that one. If it has expired, the live one stands in."""
    earlier = [
        version
        for version in registry.kept
        if version.version < undone.version and version.status == "published"
        if version.version in registry.undone or not version.was_rolled_back
    ]
    return earlier[-1] if earlier else registry.require_live()


def what_stays(installation: Installation, undone: Version, tonight: Version, data: Dataset | None) -> str | None:
    """Say what tonight's version would bring back of a rolled-back one, if anything."""
    saved, live = installation.saved_sql, installation.registry.require_live()
    earlier = _predecessor(installation.registry, undone)
    its_edits = edits_between(saved.settings_of(earlier), saved.settings_of(undone))
    later_edits = edits_between(saved.settings_of(undone), installation.settings)
    if any(key in its_edits or not key.startswith("publish.") for key in later_edits):
        return None  # The edit may be the remedy.
    subject = f"version {undone.version}, which was rolled back"
    if data is not None and undone.trained_as != earlier.trained_as:
        try:
            before, then = (
                without_erased(installation.artifacts.open(version).read_data(), installation.registry.erased)
                for version in (earlier, undone)
            )
        except StorageError:
            return f"The files are out of reach that would tell whether this brings back {subject}."
        if (changed := _change_that_stays(before, then, data)) is None:
            return None
        if changed:
            return f"The shop's history still holds the {changed:,} change(s) of {subject}."
    if tonight.digests.rules == undone.digests.rules not in (earlier.digests.rules, live.digests.rules):
        return f"The caps, boosts and other rules are still those of {subject}."
    if data is not None and any(not key.startswith("publish.") for key in its_edits):
        return f"The settings are still those of {subject}: it had edited {', '.join(its_edits)}."
    return None
