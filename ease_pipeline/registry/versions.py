"""The registry is the record of versions in Postgres, as a run finds it when it starts."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, Literal, Self

from pydantic import BaseModel

from ease_pipeline.core.errors import SchemaError, UsageError
from ease_pipeline.evaluation.metrics import AgainstTrending
from ease_pipeline.postgres.database import Database, Transaction
from ease_pipeline.postgres.revisions import is_installed
from ease_pipeline.registry.history import History
from ease_pipeline.registry.home import first_identity
from ease_pipeline.scoring.choices import Choices

UNPUBLISHED_KEPT = 2
RECENT_TRAININGS = 60


class Training(BaseModel):
    """This says how a version's model was fitted.

    Attributes:
        method: From nothing, by updating an earlier inverse, or not at all because a variant shares the live model.
        base_version: The version whose model was updated or is shared.
        changed_rows: For an update, the number of rows of R that were added or removed.
    """

    kind: str
    solver: str | None = None
    precision: str | None = None
    method: Literal["refit", "update", "shared"] = "refit"
    base_version: int | None = None
    changed_rows: int | None = None


class Digests(BaseModel):
    """These digests tell a later night whether anything has changed since this version."""

    data: str
    inputs: str  # the data, the erasures, and the settings that decide the scores
    rules: str  # those that shape the lists
    offer: str = ""  # the stock and the bans
    gate: str  # its limits, the version that was live, and those that were rolled back
    sql: dict[str, str]  # each text of the user's SQL, under a name such as "source.where"


class Version(BaseModel):
    """A version is a row of version_records, less its profile.

    The comments on that table's columns describe the fields.
    """

    version: int
    status: Literal["published", "rejected", "withheld"]
    created_at: datetime
    trained_at: datetime
    trained_as: int
    is_kept: bool = True
    has_lists: bool
    was_promoted: bool = False
    was_rolled_back: bool = False
    predates_erasure: bool = False
    users: int
    items: int
    interactions: int
    source_rows: int
    settings: dict[str, Any]
    choices: Choices
    training: Training
    metrics: dict[str, dict[str, float]]
    intervals: dict[str, dict[str, tuple[float, float]]]
    quality: AgainstTrending | None = None
    artifact: str
    digests: Digests
    variant: str = ""
    follows: int | None = None
    is_dry_run: bool = False

    @property
    def artifact_name(self) -> str:
        return self.artifact.rpartition("/")[2]


@dataclass(frozen=True)
class Registry:
    """The registry holds only the versions that still matter, so that reading it costs the same after years of runs.

    Attributes:
        identity: What our folders are named after.
        is_held: Whether a rollback holds the live version, so that no night replaces it.
        versions: Those of `variant` that are kept, have a profile, or are the latest, the oldest first.
        erased: The digests of the erased users' ids.
        erased_visitors: The keys of the erased visitors.
        inherited: The identities that this schema is a copy of.
        adopted: Those of them whose files are now its own.
        comparisons: For "user" and "item", the SQL that gives an id's comparable form, if it has one.
        undone: The versions of a rollback that still stands.
        earlier_live: The versions that were live before, the oldest first.
        variant: Whose registry this is. A blank stands for the main settings.
        others: The versions of every other variant.
        variants_live: The version that each variant's readers get.
    """

    schema: str
    identity: str
    is_installed: bool = False
    user_type: str = ""
    item_type: str = ""
    live_number: int | None = None
    is_held: bool = False
    versions: list[Version] = field(default_factory=list)
    erased: frozenset[str] = frozenset()
    erased_visitors: frozenset[int] = frozenset()
    now: datetime = field(default_factory=lambda: datetime.now(UTC))
    inherited: list[str] = field(default_factory=list)
    adopted: list[str] = field(default_factory=list)
    comparisons: dict[str, str] = field(default_factory=dict)
    pinned: list[int] = field(default_factory=list)
    undone: list[int] = field(default_factory=list)
    earlier_live: list[int] = field(default_factory=list)
    source_marks: list[str] = field(default_factory=list)
    has_unfinished_erasure: bool = False
    variant: str = ""
    others: list[Version] = field(default_factory=list)
    variants_live: dict[str, int | None] = field(default_factory=dict)

    @classmethod
    def read(cls, transaction: Transaction, database: Database) -> Self:
        schema = database.schema
        if not is_installed(transaction, schema):
            return cls(schema, first_identity(transaction, database).hex[:8])
        erased = frozenset(transaction.run("erased_users").scalars())
        erased_visitors = frozenset(transaction.run("erased_visitors").scalars())
        return replace(cls.read_without_erased(transaction), erased=erased, erased_visitors=erased_visitors)

    @classmethod
    def read_without_erased(cls, transaction: Transaction) -> Self:
        """Read an installed schema's versions, but not its erased users, who may be many.

        That is enough to show the versions. Never read an artifact or the source with such a registry.
        """
        [installation] = transaction.rows("installation")
        versions = [Version(**row) for row in transaction.rows("recent_versions", trainings=RECENT_TRAININGS)]
        return cls(transaction.schema, is_installed=True, others=versions, **installation).of_variant("")

    def of_variant(self, name: str) -> Self:
        """Give the registry as that variant's night sees it. Holds and rollbacks are for the main settings alone."""
        own = [version for version in self.every_version if version.variant == name]
        others = [version for version in self.every_version if version.variant != name]
        seen = replace(self, variant=name, versions=own, others=others)
        if not name:
            return seen
        live = self.variants_live.get(name)
        published = [version.version for version in own if version.status == "published"]
        earlier = [number for number in published if number < (live or 0)]
        return replace(seen, live_number=live, is_held=False, undone=[], earlier_live=earlier)

    @property
    def history(self) -> History:
        return History(self.live_number, tuple(self.earlier_live), tuple(self.undone))

    @property
    def once_live(self) -> list[Version]:
        """Give the live version, and then those before it that were not rolled back, the latest first."""
        by_number = {version.version: version for version in self.versions if not version.was_rolled_back}
        return [by_number[number] for number in self.history.newest_first if number in by_number]

    @property
    def every_version(self) -> list[Version]:
        return sorted([*self.versions, *self.others], key=lambda version: version.version)

    @property
    def every_kept(self) -> list[Version]:
        """Give the versions that have rows and files, whichever variant they belong to."""
        return [version for version in self.every_version if version.is_kept]

    @property
    def lines(self) -> list[Self]:
        """Give the registry of the main settings, and that of each variant that has a version."""
        return [self.of_variant(name) for name in sorted({version.variant for version in self.every_version} | {""})]

    @property
    def kept(self) -> list[Version]:
        return [version for version in self.versions if version.is_kept]

    @property
    def live(self) -> Version | None:
        return next((version for version in self.versions if version.version == self.live_number), None)

    @property
    def last_attempt(self) -> Version | None:
        """Give the latest version that was trained, whatever became of it."""
        return next((version for version in reversed(self.versions) if version.trained_as == version.version), None)

    @property
    def next_number(self) -> int:
        return max((version.version for version in self.every_version), default=0) + 1

    @property
    def choice(self) -> tuple[int | None, bool, list[int]]:
        """Give all that a rollback or a promotion changes."""
        return self.live_number, self.is_held, self.undone

    def require_installed(self) -> None:
        if not self.is_installed:
            raise UsageError(
                f"The schema {self.schema} holds nothing yet.\nRun `ease run --dry-run` first, to create it."
            )

    def require_live(self) -> Version:
        if self.live is None:
            raise UsageError(f"No version is live in the schema {self.schema}.\nPublish one with `ease run`.")
        return self.live

    def require_kept(self, number: int, *, of_any_variant: bool = False) -> Version:
        """Give that version if it still has its lists, or raise a UsageError that says why not."""
        usable = {version.version: version for version in self.kept if version.has_lists}
        found = next((version for version in self.every_kept if version.version == number), None)
        if found and found.has_lists and (number in usable or of_any_variant):
            return found
        if found and found.has_lists:
            why = f"belongs to the variant {found.variant}"
        elif found:
            why = "has no lists: its weights failed"
        elif 0 < number < self.next_number:
            why = "has expired"
        else:
            why = "does not exist"
        raise UsageError(f"Version {number} {why}.\nThe kept versions are: {', '.join(map(str, usable)) or 'none'}.")

    def require_types(self, user_type: str, item_type: str) -> None:
        """Refuse a source whose ids are no longer of the Postgres types that the schema was made for."""
        for role, published, found in (("user", self.user_type, user_type), ("item", self.item_type, item_type)):
            if published != found:
                raise SchemaError(
                    f"The {role} ids in the source are now of type {found}, but the schema {self.schema} publishes "
                    f"them as {published}. Nothing was changed.\n"
                    f"Cast the column to {published} in source.query, or publish to a new publish.schema."
                )

    def surplus(self, keep: int) -> list[int]:
        """List the versions to expire, which never include the live one.

        Pinned, unpublished and rolled-back versions do not count against `keep`. Dry runs push out only their own.
        """
        free = [record for record in reversed(self.kept) if record.version not in self.pinned or record is self.live]
        published = [version for version in free if version.status == "published" and not version.was_rolled_back]
        undone = [version for version in free if version.was_rolled_back]
        unpublished = [version for version in free if version.status != "published"]
        recency = {number: place for place, number in enumerate(self.history.newest_first)}
        published.sort(key=lambda version: recency.get(version.version, len(recency)))
        # Rolled-back versions fill the room that is left. One stays in any case, unless only the live one is kept.
        undone_kept = max(keep - len(published), min(keep - 1, 1))
        wanted = published[:keep] + undone[:undone_kept]
        for is_dry_run in (False, True):
            wanted += [version for version in unpublished if version.is_dry_run == is_dry_run][:UNPUBLISHED_KEPT]
        if keep > 1 and len({version.trained_as for version in published[:keep]}) == 1:
            # Many refreshes of one model must not leave a rollback with nowhere to go.
            wanted += [version for version in published if version.trained_as != published[0].trained_as][:1]
        if live := self.live:  # The gate needs a model that was rolled back, to tell whether its rows are still there.
            standing = [version for version in reversed(undone) if version.version in self.undone]
            of_other_rows = [version for version in standing if version.digests.inputs != live.digests.inputs]
            latest_by_model = {version.trained_as: version for version in of_other_rows}
            wanted += latest_by_model.values()
        return sorted({version.version for version in free} - {version.version for version in wanted})
