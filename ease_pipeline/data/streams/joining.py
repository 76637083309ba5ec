"""This module joins the accepted days of a kind's streams into what the rest of a night sees."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from ease_pipeline.core.arrays import Positions
from ease_pipeline.core.checksums import digest
from ease_pipeline.core.durations import DAY, parse_duration
from ease_pipeline.core.settings import Settings
from ease_pipeline.data.ids import Ids
from ease_pipeline.data.streams.kept import DayRows, KeptKind, LoginRows
from ease_pipeline.data.streams.manifest import StreamManifest
from ease_pipeline.data.streams.store import NO_USER, Streams, StreamStore


@dataclass(frozen=True, eq=False)
class _Part:
    """This is one stream of a kind.

    Attributes:
        users: The position of each of its users among the kind's, and then NO_USER, which NO_USER indexes.
        items: The position of each of its items among the kind's.
        start: The time from which its rows count, in seconds since 1970.
        stop: The time up to which they do.
    """

    store: StreamStore
    manifest: StreamManifest
    users: Positions
    items: Positions
    start: float
    stop: float

    def _is_whole(self, number: int) -> bool:
        return number * DAY >= self.start and (self.manifest.days[number].newest or 0) <= self.stop

    def _table(self, number: int) -> pa.Table:
        rows = self.store.read_day(self.manifest.days[number].file or "")
        if self._is_whole(number):
            return rows
        seconds = rows["seconds"].to_numpy()
        return rows.filter((seconds >= self.start) & (seconds <= self.stop))

    def counts(self) -> dict[int, int]:
        """Count the rows of each day that has any. Only a day that counts in part is opened."""
        counts = {}
        for number, day in self.manifest.days.items():
            if day.rows and self.start // DAY <= number <= self.stop // DAY:
                counts[number] = day.rows if self._is_whole(number) else len(self._table(number))
        return {number: count for number, count in counts.items() if count}

    def read(self, number: int) -> DayRows:
        rows = self._table(number)
        return DayRows(
            user=self.users[rows["user"].to_numpy()],
            visitor=rows["visitor"].to_numpy(),
            item=self.items[rows["item"].to_numpy()],
            seconds=rows["seconds"].to_numpy(),
        )

    def _read_logins(self, file: str) -> LoginRows:
        rows = self.store.read_day(file)
        rows = rows.filter(rows["seconds"].to_numpy() >= self.start)
        return LoginRows(
            user=self.users[rows["user"].to_numpy()],
            visitor=rows["visitor"].to_numpy(),
            seconds=rows["seconds"].to_numpy(),
        )

    def logins(self) -> list[Callable[[], LoginRows]]:
        return [partial(self._read_logins, day.login_file) for day in self.manifest.days.values() if day.login_file]


def _joined(known: Ids, more: Ids) -> tuple[Ids, Positions]:
    """Add a stream's ids to a kind's, and give their positions there."""
    if not len(known):
        return more, np.arange(len(more), dtype=np.int32)
    known = known.including(more)
    return known, known.positions(more)


def _kept_kind(
    name: str, streams: list[tuple[StreamStore, StreamManifest]], id_types: dict[str, str], clock: float, keep: float
) -> KeptKind:
    """Join a kind's streams, of which there may be none. Its rows count for `keep` seconds before the clock."""
    users = Ids.of(id_types["user_id"], [])
    items = Ids.of(id_types["item_id"], [])
    parts: dict[int, list[_Part]] = {}
    marks: dict[int, list[object]] = {}
    logins = []
    row_count = 0
    for store, manifest in streams:
        ids = store.read_ids(manifest)
        users, user_positions = _joined(users, ids["user_id"])
        items, item_positions = _joined(items, ids["item_id"])
        part = _Part(
            store=store,
            manifest=manifest,
            users=np.append(user_positions, np.int32(NO_USER)),
            items=item_positions,
            start=clock - keep,
            stop=clock,
        )
        logins += part.logins()
        for number, count in part.counts().items():
            parts.setdefault(number, []).append(part)
            marks.setdefault(number, []).append([manifest.days[number].mark, count])
            row_count += count

    def read_day(number: int) -> DayRows:
        pieces = [part.read(number) for part in parts[number]]
        return pieces[0] if len(pieces) == 1 else DayRows(*map(np.concatenate, zip(*pieces, strict=True)))

    return KeptKind(
        name=name,
        users=users,
        items=items,
        days={number: digest(marks[number]) for number in sorted(marks)},
        row_count=row_count,
        clock=clock,
        read_day=read_day,
        logins=logins,
        vagueness=max((manifest.vagueness for _, manifest in streams), default=0),
    )


def kept_kinds(
    streams: Streams, manifests: list[StreamManifest], settings: Settings, id_types: dict[str, str], clock: float
) -> dict[str, KeptKind]:
    """Give the accepted rows of each kind that has a stream or a section, sorted by name.

    Args:
        streams: Where the files are.
        manifests: They name the accepted ones.
        settings: They have each kind's `keep`.
        id_types: The source's types of user_id and item_id.
        clock: The newest time that can be trusted, in seconds since 1970.
    """
    kinds = {}
    for name in sorted({*settings.events, *(manifest.kind for manifest in manifests)}):
        own = [(streams.store(name, manifest.origin), manifest) for manifest in manifests if manifest.kind == name]
        kinds[name] = _kept_kind(name, own, id_types, clock, parse_duration(settings.keep_of(name)))
    return kinds


def accepted_kinds(settings: Settings, identity: str) -> dict[str, KeptKind]:
    """Give each kind as a run last accepted it, from the files of the schema with that identity.

    This needs no lock and no database. A run may replace a file meanwhile, which raises a DamagedFileError.
    """
    streams = Streams(settings.cache_place(identity))
    manifests = streams.manifests()
    if not manifests:
        return {}
    return kept_kinds(streams, manifests, settings, manifests[0].id_types, max(found.clock for found in manifests))
