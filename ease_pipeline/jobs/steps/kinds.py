"""This part of the step `extract` reads and judges each further kind of event. No fault of theirs ends a night."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from ease_pipeline.core.durations import DAY, parse_duration
from ease_pipeline.core.errors import DamagedFileError, DatabaseError, DataError, TransientError, UsageError
from ease_pipeline.core.settings import Settings
from ease_pipeline.data.source.relation import Relation
from ease_pipeline.data.source.times import NO_TIME
from ease_pipeline.data.store.segments import InteractionStore
from ease_pipeline.data.store.sync import Extraction
from ease_pipeline.data.streams import origins
from ease_pipeline.data.streams.clock import TIMES_NEEDED, newest_in_table, trusted_time
from ease_pipeline.data.streams.joining import kept_kinds
from ease_pipeline.data.streams.manifest import StreamManifest
from ease_pipeline.data.streams.origins import ID_FIELDS, Stream, Table
from ease_pipeline.data.streams.store import Erased, Streams
from ease_pipeline.data.streams.sync import StreamReader, warn_of_missing_index
from ease_pipeline.data.streams.time_limit import READING_SECONDS, TimeLimit
from ease_pipeline.data.streams.troubles import cause_of
from ease_pipeline.gate.check import Check
from ease_pipeline.gate.kinds import StreamJudge
from ease_pipeline.postgres.address import Address, Addresses
from ease_pipeline.registry.versions import Registry

log = logging.getLogger(__name__)

ALL_OF_SOURCE = "*"  # A trouble stands under this name if the source's kinds could not be listed.
LOOK_AT_LOG = "These are the events that your application passes to log_event."


def has_kinds(settings: Settings) -> bool:
    """Say whether the settings have any signs of interest."""
    return bool(settings.events or (settings.source.has_other_kinds and settings.source.time))


def checks_of_kinds(extraction: Extraction) -> list[Check]:
    """Give a check for each kind. They belong to the run, and not to its version."""
    checks = []
    for name in sorted({*extraction.kinds, *extraction.troubles}):
        if trouble := extraction.troubles.get(name):
            detail = trouble.removeprefix(f"events.{name}: ")  # A check is shown with its name.
            checks.append(Check(f"events.{name}", "warned", value=None, limit=None, detail=detail))
        else:
            detail = f"{extraction.kinds[name].row_count:,} events count."
            checks.append(Check(f"events.{name}", "passed", value=None, limit=None, detail=detail))
    return checks


class KindReader:
    """This is one reading of all the further kinds.

    Args:
        settings: They name the kinds.
        addresses: The source's database, and ours.
        registry: It says who is erased, and whether any lists are live.
        store: The interaction store, beside which the streams are kept.
        extraction: Tonight's reading of the source.
        force: Compare every day however long that takes, and accept what the last run has warned of.
    """

    def __init__(
        self,
        *,
        settings: Settings,
        addresses: Addresses,
        registry: Registry,
        store: InteractionStore,
        extraction: Extraction,
        force: bool,
    ) -> None:
        self._settings = settings
        self._addresses = addresses
        self._registry = registry
        self._store = store
        self._extraction = extraction
        self._force = force
        self._streams = Streams(store.folder.place)
        self._erased = Erased(registry.erased, registry.erased_visitors, extraction.comparisons.user.erased)
        self._id_types = {name: extraction.manifest.id_types[name] for name in ID_FIELDS}
        self._of_goal = extraction.newest_times(store, TIMES_NEEDED)
        self._troubles: dict[str, str] = {}
        self._rows_read = 0

    def _note(self, kind: str, trouble: str) -> None:
        told = self._troubles.get(kind, f"events.{kind}:")
        self._troubles[kind] = f"{told} {trouble}"

    @contextmanager
    def _excusing(self, kind: str) -> Iterator[None]:
        """Turn a failure to read a kind into a warning. Before any lists are live, it holds nothing up, so it stays."""
        try:
            yield
        except (UsageError, DataError, DatabaseError, TransientError) as error:
            if self._registry.live is None:
                raise
            cause = cause_of(error, self._registry.erased)
            self._note(kind, f"It could not be read, so it stays as it was last accepted. {cause}")

    def _kinds_of_source(self, table: Table, signs: Relation, newest: float) -> set[str]:
        """Name the kinds that the source has besides the goal. `newest` is the time of the goal's newest row."""
        source = self._settings.source
        if not source.names_goal:
            return source.weights.keys() - source.own_weights.keys()
        stored = {found.kind for found in self._streams.manifests() if found.origin == "source" and found.days}
        stored -= source.own_weights.keys()
        is_recent_enough = stored and self._extraction.method == "append"
        reach = parse_duration(source.lookback) if is_recent_enough else self._settings.longest_keep
        with self._excusing(ALL_OF_SOURCE):
            return origins.find_kinds(table, signs, newest - reach, stored | self._settings.events.keys()) | stored
        return stored

    def _table(self, address: Address, section: str) -> Table:
        """Give one stream's table. Before any lists are live, a slow one holds nothing up, so it has no time limit."""
        is_limited = self._registry.live is not None and not self._force
        return Table(
            address=address,
            section=section,
            allow_row_security=self._settings.source.allow_row_security,
            time_limit=TimeLimit(READING_SECONDS) if is_limited else None,
        )

    def _list_streams(self, newest: float) -> Iterator[Stream]:
        settings = self._settings
        relation = self._extraction.relation
        in_source = partial(self._table, self._addresses.source)
        if relation.other_kinds and relation.time:
            signs = origins.other_kinds(relation, settings.source, self._extraction.now)
            for kind in sorted(self._kinds_of_source(in_source("source"), signs, newest)):
                table = in_source("source")
                yield origins.of_source(kind, self._settings.keep_of(kind), table, signs, settings.source)
        for kind, section in settings.events.items():
            if not section.is_logged:
                yield origins.of_table(kind, section, in_source(f"events.{kind}"), relation)
            elif self._registry.is_installed:
                ours = self._table(self._addresses.ours, f"events.{kind}")
                yield origins.of_log(kind, section.keep, ours, self._registry.schema, relation)

    def _blank(self, stream: Stream) -> StreamManifest:
        return StreamManifest(
            kind=stream.kind,
            origin=stream.origin,
            identity=stream.identity,
            id_types=self._id_types,
            erased=self._erased.digest,
        )

    def _last_accepted(self, stream: Stream) -> StreamManifest:
        """Give what is stored of a stream, without the erased people. It may be from before an edit."""
        store = self._streams.store(stream.kind, stream.origin)
        try:
            if store.has_manifest():
                manifest = store.read_manifest()
                if manifest.id_types == self._id_types:
                    store.read_ids(manifest)  # This shows whether they are damaged.
                    return store.without_erased(manifest, self._erased)
        except DamagedFileError as damage:
            log.info("%s Reading events.%s anew.", damage, stream.kind)
        return self._blank(stream)

    def _update(self, reader: StreamReader, stream: Stream, relation: Relation, last: StreamManifest) -> StreamManifest:
        """Read what differs from the last accepted rows, and return what the gate accepts now."""
        store = self._streams.store(stream.kind, stream.origin)
        base = last if last.identity == stream.identity else self._blank(stream)
        reading = reader.read(stream, relation, store, base)
        self._rows_read += reading.rows_read
        rows_by_day = self._extraction.rows_by_partition if self._extraction.time else {}
        goal = {day: rows for day, rows in rows_by_day.items() if day <= reader.clock // DAY}
        newest = max((time for time in self._of_goal if time <= reader.clock), default=reader.clock)
        look = LOOK_AT_LOG if stream.origin == "log" else f"{relation.probe.by_day()}."
        judge = StreamJudge(
            self._settings.gate, reading, goal, reader.clock, relation, newest_of_goal=newest, look=look
        )
        judged = judge.judge(force=self._force)
        has_rows = any(day.rows or day.logins for day in judged.manifest.days.values())
        if judged.trouble:
            self._note(stream.kind, judged.trouble)
        elif stream.origin == "table" and not has_rows:
            log.warning(
                "[%s] has no usable rows in the %s before the newest row.",
                stream.table.section,
                self._settings.keep_of(stream.kind),
            )
        return judged.manifest

    def _describe(self, streams: list[Stream], since: float) -> tuple[dict[Stream, Relation], list[float]]:
        """Put each stream that can be read into SQL. Return those, and their newest times after `since`."""
        now = self._extraction.now
        relations = {}
        times = []
        for stream in streams:
            with self._excusing(stream.kind), stream.table.schema() as schema:
                relation = stream.describe(schema)
                warn_of_missing_index(schema, stream, relation, now)
                times += newest_in_table(schema, relation, since, now)
                relations[stream] = relation
        return relations, times

    def read(self) -> tuple[Extraction, list[StreamManifest]]:
        """Return the extraction with its kinds, and the manifests that the caller commits in order to accept them."""
        extraction = self._extraction
        now = extraction.now
        of_goal = self._of_goal
        streams = list(self._list_streams(trusted_time(of_goal) or now))
        manifests = {stream: self._last_accepted(stream) for stream in streams}
        relations, of_kinds = self._describe(streams, since=min(of_goal, default=NO_TIME))
        # A stream that cannot be read, or has lost its rows, must not turn the clock back.
        accepted = [manifest.newest for stream, manifest in manifests.items() if manifest.identity == stream.identity]
        clock = max(filter(None, [trusted_time(of_goal + of_kinds), *accepted]), default=now)

        items = self._store.read_ids(extraction.manifest)["item_id"]
        reader = StreamReader(
            settings=self._settings.source,
            items=extraction.comparisons.item.comparable(items),
            erased=self._erased,
            now=now,
            clock=clock,
            verify=self._force,
        )
        for stream, relation in relations.items():
            with self._excusing(stream.kind):
                manifests[stream] = self._update(reader, stream, relation, manifests[stream])
        # Rows that were refused do not move the clock either.
        trusted = [*(time for time in of_goal if time <= clock), *(manifest.newest for manifest in manifests.values())]
        clock = max(filter(None, trusted), default=clock)

        current = [manifest.as_of(clock, stream.keep) for stream, manifest in manifests.items()]
        log.info("Read %s signs of interest.", f"{self._rows_read:,}")
        with_kinds = replace(
            extraction,
            kinds=kept_kinds(self._streams, current, self._settings, self._id_types, clock),
            troubles=self._troubles,
            rows_read=extraction.rows_read + self._rows_read,
        )
        return with_kinds, current
