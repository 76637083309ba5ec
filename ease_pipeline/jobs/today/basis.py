"""The basis is all that a reader goes by. It stays the same until the generation or a version changes."""

import math
from dataclasses import dataclass
from typing import Self

from ease_pipeline.core.durations import parse_duration
from ease_pipeline.core.settings import ScheduleSettings, Settings
from ease_pipeline.data.source.schema import SourceSchema
from ease_pipeline.data.source.spellings import Comparisons
from ease_pipeline.data.today.origins import Origin, origins_of
from ease_pipeline.data.today.rows import OriginRows
from ease_pipeline.jobs.session.hold import held_settings, lost_sql
from ease_pipeline.postgres.address import Addresses
from ease_pipeline.postgres.database import Database, Transaction
from ease_pipeline.postgres.revisions import is_installed
from ease_pipeline.registry.saved_sql import SavedSql
from ease_pipeline.registry.versions import Registry, Version
from ease_pipeline.scoring.choices import TodayValues

NO_VERSION = "No version is live, so there is nothing that new events could add to. Publish one with `ease run`."
NO_TIMES = "The source has no times, so its new rows wait for the next run. Name their column in source.time."


class NothingToRead(Exception):
    """No origin can be read, and that is no fault. The message says why."""


@dataclass(frozen=True)
class State:
    """This is the row of today_state, with what is live. The comments on that table describe most fields.

    Attributes:
        night_clock: The newest time among the live version's rows. None if it records none.
        late_since: Requests accept a row after this time that the live version lacks.
        terms_number: The version by whose values everybody's terms are written. That is the live one if it wants them,
            and otherwise the latest that does among the variants' and the pinned ones. None if none does.
        revision: The schema's.
    """

    generation: int
    is_on: bool
    refused_until: float | None
    writes: int
    settled_generation: int | None
    churn: int
    live_number: int | None
    is_held: bool
    night_clock: float | None
    late_since: float | None
    terms_number: int | None
    revision: str

    @classmethod
    def read(cls, transaction: Transaction) -> Self:
        [row] = transaction.rows("state_for_reader")
        return cls(**row)

    @property
    def is_settled(self) -> bool:
        """Say whether everybody's terms agree with today_events."""
        return self.settled_generation == self.generation

    @property
    def key(self) -> tuple[object, ...]:
        """Give what makes a basis out of date when it changes."""
        of_version = (self.live_number, self.is_held, self.night_clock, self.terms_number)
        return (self.generation, self.is_on, self.refused_until, self.revision, *of_version)


def _settings_to_follow(written: Settings, registry: Registry, live: Version) -> Settings:
    if not registry.is_held:
        return written
    settings, _ = held_settings(written, SavedSql(written, registry).settings_of(live), live.version)
    if lost := [name for name in lost_sql(settings) if name.startswith(("source.", "events."))]:
        raise NothingToRead(
            f"The held version had other SQL for {', '.join(lost)}, which is no longer known, so no events are read. "
            "`ease promote` ends the hold."
        )
    return settings


@dataclass(frozen=True, eq=False)
class Basis:
    """This is read once for each generation.

    Attributes:
        state: As it was then.
        registry: As it was then.
        settings: The file's, or under a hold the held version's.
        night_clock: The newest time among the live version's rows, in seconds since 1970.
        comparisons: Which spellings of an id are equal.
        origins: Those that have times.
    """

    state: State
    registry: Registry
    settings: Settings
    night_clock: float
    comparisons: Comparisons
    origins: list[Origin]

    @classmethod
    def read(cls, transaction: Transaction, database: Database, written: Settings, addresses: Addresses) -> Self:
        """Read the basis, or raise NothingToRead. `written` are the settings as they stand in the file."""
        if not is_installed(transaction, database.schema):
            raise NothingToRead(NO_VERSION)
        # The state comes first. Whatever changes after it, changes the generation too.
        state = State.read(transaction)
        registry = Registry.read(transaction, database)
        live = registry.live
        if live is None:
            raise NothingToRead(NO_VERSION)
        settings = _settings_to_follow(written, registry, live)
        comparisons = Comparisons.from_templates(addresses.source, registry.comparisons)
        id_types = {"user_id": registry.user_type, "item_id": registry.item_type}
        origins = origins_of(settings, addresses, id_types, comparisons)
        if not origins:
            raise NothingToRead(NO_TIMES)
        if state.night_clock is None:
            raise NothingToRead(
                f"Version {live.version} does not record the time of its newest row, so new events cannot be told "
                "from old ones. They count once a run has published a version from rows that have times."
            )
        return cls(
            state=state,
            registry=registry,
            settings=settings,
            night_clock=state.night_clock,
            comparisons=comparisons,
            origins=origins,
        )

    @property
    def refused_until(self) -> float:
        """Give the time up to which rows are refused. It is -inf if none is refused."""
        return -math.inf if self.state.refused_until is None else self.state.refused_until

    def unread_until(self, origin: Origin, vagueness: float) -> float:
        """Give the time up to which an origin's rows are not even stored, because they are refused.

        The goal's refused rows since the night are stored, since they still keep their items from their own person.
        """
        return min(self.refused_until, self.night_clock - vagueness) if origin.is_goal else self.refused_until

    @property
    def late_since(self) -> float:
        """Give the time after which a row that the night has missed still counts for its own person."""
        return self.night_clock if self.state.late_since is None else self.state.late_since

    def own_since(self, origin: Origin, vagueness: float) -> float:
        """Give the time after which an origin's rows are kept for people's own lists, before any older ones.

        The goal's late rows are among them, so that views never push a late order out.
        """
        since_night = self.night_clock - vagueness
        return min(since_night, self.late_since) if origin.is_goal else since_night

    @property
    def live(self) -> Version:
        return self.registry.require_live()

    @property
    def today_values(self) -> TodayValues | None:
        """Give the values by which everybody's terms are written, or None if no version that readers get wants them."""
        by_number = {version.version: version.choices.today for version in self.registry.every_kept}
        return by_number.get(self.state.terms_number or 0) if self.state.is_on else None

    @property
    def interval(self) -> float:
        """Give the usual seconds between two readings."""
        every = self.settings.schedule.events_every
        return parse_duration(ScheduleSettings().events_every if every == "off" else every)

    def has_judged(self, origin: Origin) -> bool:
        """Say whether the live version was made with that origin, and not before its section was added."""
        kind = origin.name.removeprefix("events.")
        return kind == origin.name or kind in self.live.settings.get("events", {})

    @property
    def worthless_kinds(self) -> list[str]:
        """List the kinds of event that count for nothing, by their setting or by what tuning has found."""
        choices = self.live.choices
        tuned = choices.interest.kinds if choices.interest else {}
        fixed = [kind for kind, section in self.settings.events.items() if section.weight == 0]
        return [*fixed, *filter(choices.ignores, tuned)]

    def rows_of(self, origin: Origin, schema: SourceSchema) -> OriginRows:
        """Check an origin against its table, and put it into SQL."""
        relation = origin.describe(schema)
        self.registry.require_types(relation.id_types["user_id"], relation.id_types["item_id"])
        rows = OriginRows.of(schema, relation, self.night_clock)
        until = self.state.refused_until
        return rows.only_seen_until(until) if origin.is_goal and until is not None else rows
