"""These models give ease.toml its types, and each key its role. docs/settings.md describes the keys at length."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import quote, urlsplit

from pydantic import Field, PrivateAttr, field_validator, model_validator

from ease_pipeline.core.api_settings import ApiSettings
from ease_pipeline.core.durations import parse_duration
from ease_pipeline.core.errors import UsageError
from ease_pipeline.core.event_settings import DEFAULT_KEEP, EventSettings
from ease_pipeline.core.hidden_settings import hide, sql_in
from ease_pipeline.core.placement_settings import ExperimentSettings, ImpactSettings, Label, PlacementSettings
from ease_pipeline.core.redaction import text_digest
from ease_pipeline.core.roles import (
    OF_SCORES,
    OF_VERSIONS,
    BesideVersions,
    Changes,
    Hidden,
    KeysOf,
    declared,
    keys_that_change,
)
from ease_pipeline.core.setting_types import (
    Count,
    Duration,
    Name,
    NonNegative,
    Period,
    Positive,
    Section,
    Share,
    Size,
    Text,
    TimeUnit,
    Zone,
)
from ease_pipeline.core.sizes import parse_size

CRON_ADVICE = 'write five cron fields that name a real time, such as "0 3 * * *"'
CRON_FIELDS = 5
EVERY_KIND = "*"  # With this as source.goal, no kind of event is a sign of interest.


class SourceSettings(Section):
    """These say which rows there are, and how they become R."""

    table: Annotated[Text | None, Changes.R | Changes.LEDGER] = None
    query: Annotated[Text | None, Changes.R | Changes.LEDGER, Hidden.SQL] = None
    user: Annotated[Text, Changes.R]
    visitor: Annotated[Text | None, Changes.R] = None
    item: Annotated[Text, Changes.R]
    time: Annotated[Text | None, Changes.R | Changes.LEDGER] = None
    time_unit: Annotated[TimeUnit, Changes.R] = "auto"
    timezone: Annotated[Zone | None, Changes.R | Changes.LEDGER] = None
    basket: Annotated[Text | None, Changes.R] = None
    where: Annotated[Text | None, Changes.R | Changes.LEDGER, Hidden.SQL] = None
    positive: Annotated[Text | None, Changes.R, Hidden.SQL] = None
    value: Annotated[Text | None, Changes.R] = None
    revenue: Annotated[Text | None, Changes.STORED_ROWS] = None
    one_currency: Annotated[bool, Changes.NOTHING] = False
    event: Annotated[Text | None, Changes.R] = None
    weights: Annotated[dict[str, float], Changes.R] = {}
    goal: Annotated[list[Text], Changes.R] = []
    aggregate: Annotated[Literal["max", "sum", "last"], Changes.R] = "max"
    transform: Annotated[Literal["none", "log", "binary"], Changes.R] = "none"
    anonymous_user: Annotated[Text | None, Changes.R] = None
    window: Annotated[Period | None, Changes.R] = None
    sync: Annotated[Literal["verify", "append"], Changes.NOTHING] = "verify"
    updated_at: Annotated[Text | None, Changes.STORED_ROWS] = None
    lookback: Annotated[Duration, Changes.NOTHING] = "2d"
    verify_every: Annotated[Duration, Changes.NOTHING] = "7d"
    allow_row_security: Annotated[bool, Changes.NOTHING] = False

    @field_validator("goal", mode="before")
    @classmethod
    def _one_kind(cls, given: object) -> object:
        return [given] if isinstance(given, str) else given

    def _check_kinds(self) -> None:
        if self.event is None and (self.weights or self.goal):
            raise ValueError("goal and weights name the values of a column; set source.event to that column")
        if self.event and not (self.weights or self.goal):
            raise ValueError('event needs the kinds that you want more of; set source.goal, such as goal = "purchase"')
        if EVERY_KIND in self.goal and not (self.weights and len(self.goal) == 1):
            raise ValueError(
                f'goal = "{EVERY_KIND}" stands alone, for the kinds under [source.weights]; list them there'
            )
        for name in self.goal:
            if self.weights.get(name, 1) <= 0:
                raise ValueError(f"the goal {name!r} has a weight that is not above 0; raise it, or remove it")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.table is None) == (self.query is None):
            raise ValueError("set exactly one of table and query")
        if self.user == self.item:
            raise ValueError("user and item name the same column; give each its own")
        self._check_kinds()
        if self.time is None:
            needs_time = {
                'aggregate = "last"': self.aggregate == "last",
                "window": self.window is not None,
                "revenue": self.revenue is not None,
                'sync = "append"': self.sync == "append" and self.updated_at is None,
            }
            for setting, is_set in needs_time.items():
                if is_set:
                    raise ValueError(f"{setting} needs a time column; set source.time")
        return self

    @property
    def names_goal(self) -> bool:
        """Say whether `goal` lists the goal's kinds, so that those which the settings do not name are signs."""
        return bool(self.goal) and EVERY_KIND not in self.goal

    @property
    def goal_kinds(self) -> list[str]:
        """Give the values of `event` that count as had. Signs need times, so without them every liked kind does."""
        if self.names_goal:
            return sorted(set(self.goal))
        liked = {name: weight for name, weight in self.weights.items() if weight > 0}
        if self.goal or self.time is None:
            return sorted(liked)
        return sorted(name for name, weight in liked.items() if weight == max(liked.values()))

    @property
    def own_weights(self) -> dict[str, float]:
        """Give the weights of the kinds that stay among the source's rows: the goal, and those against an item."""
        goal = self.goal_kinds
        listed = {name: weight for name, weight in self.weights.items() if weight <= 0 or name in goal}
        return listed | {name: 1.0 for name in goal if name not in listed}

    @property
    def has_other_kinds(self) -> bool:
        """Say whether some values of `event` are kept out of the source's rows, because they are not the goal."""
        return self.names_goal or self.own_weights != self.weights

    def meaning(self) -> dict[str, object]:
        """Give the settings that decide what R is, as opposed to how it is fetched or what it earned."""
        values = self.values_that_change(Changes.R)
        if self.timezone == "UTC":  # The model reads a time without a zone as UTC anyway, so R is the same.
            del values["timezone"]
        values.pop("goal", None)
        if self.has_other_kinds:  # Their weights change nothing.
            values["weights"] = self.own_weights
            values["signs"] = "all others" if self.names_goal else sorted(self.weights.keys() - self.own_weights.keys())
        return values


class CatalogSettings(Section):
    """These name the items on offer, and what is known of them."""

    table: Annotated[Text | None, Changes.SCORES] = None
    query: Annotated[Text | None, Changes.SCORES, Hidden.SQL] = None
    item: Annotated[Text | None, Changes.SCORES] = None
    name: Annotated[Text | None, Changes.NOTHING] = None
    image: Annotated[Text | None, Changes.NOTHING] = None
    text: Annotated[list[Text], Changes.SCORES] = []
    family: Annotated[Text | None, Changes.LISTS] = None
    boost: Annotated[Text | None, Changes.LISTS] = None
    attributes: Annotated[list[Text], Changes.OFFER] = []

    @field_validator("text", "attributes", mode="before")
    @classmethod
    def _one_column(cls, given: object) -> object:
        return [given] if isinstance(given, str) else given

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        is_in_use = bool(self.model_dump(exclude_defaults=True))
        has_one_relation = bool(self.table) != bool(self.query)
        if is_in_use and not (self.item and has_one_relation):
            raise ValueError("set item, and exactly one of table and query")
        return self

    def meaning(self) -> dict[str, object]:
        """Give the settings that can change a score. A catalogue does that only through its words."""
        if not self.text:
            return {}
        return {"catalog": self.values_that_change(OF_SCORES)}


class ModelSettings(Section):
    """These say what is trained. Each "auto" is tuned, and any other value fixes that choice."""

    kind: Annotated[Literal["ease", "item-knn", "user-knn", "popularity"], Changes.W] = "ease"
    regularization: Annotated[Positive | Literal["auto"], Changes.CHOICES] = "auto"
    plain: Annotated[bool, Changes.CHOICES | Changes.DATASET] = False
    recency_half_life: Annotated[Period | Literal["auto", "off"], Changes.SCORES] = "auto"
    trend: Annotated[Annotated[float, Field(ge=0, le=5)] | Literal["auto"], Changes.SCORES] = "auto"
    trend_half_life: Annotated[Period | Literal["auto"], Changes.SCORES] = "auto"
    blend: Annotated[NonNegative | Literal["auto"], Changes.SCORES] = "auto"
    today: Annotated[bool | Literal["auto"], Changes.SCORES] = "auto"
    tune_every: Annotated[Duration, Changes.TUNING_DATES] = "7d"
    neighbors: Annotated[Count, Changes.W] = 100
    shrinkage: Annotated[NonNegative, Changes.W] = 10.0
    min_user_items: Annotated[Count, Changes.W | Changes.DATASET] = 1
    min_item_users: Annotated[Count, Changes.R | Changes.DATASET] = 1
    keep_items: Annotated[list[Text | int], Changes.R | Changes.DATASET] = []
    keep_users: Annotated[list[Text | int], Changes.R | Changes.DATASET] = []
    max_user_weight: Annotated[Positive | None, Changes.W | Changes.DATASET] = None
    solver: Annotated[Literal["auto", "exact", "sparse"], Changes.W] = "auto"
    memory_limit: Annotated[Size | None, Changes.SOLVER] = None
    time_limit: Annotated[Period, Changes.SOLVER] = "15m"
    dask_scheduler: Annotated[Text | None, Changes.NOTHING, Hidden.SECRET] = None

    @property
    def memory_limit_bytes(self) -> int | None:
        return parse_size(self.memory_limit) if self.memory_limit else None

    def meaning(self) -> dict[str, object]:
        """Give the settings that decide the scores, as opposed to when and where they are worked out."""
        return self.values_that_change(OF_SCORES)

    def fitting_meaning(self) -> dict[str, object]:
        """Give the settings that must be equal for two fits to give one W, if their rows and tuned values are."""
        return self.values_that_change(Changes.R | Changes.W | Changes.SOLVER)


class PublishSettings(Section):
    """These say where the lists go, and hold the business rules that shape them."""

    schema_name: Annotated[Name, Changes.NOTHING] = Field("ease", alias="schema")
    k: Annotated[int, Field(ge=1, le=100_000), Changes.LISTS] = 100
    exclude_seen: Annotated[bool, Changes.LISTS] = True
    eligible_items: Annotated[Text | None, Changes.OFFER, Hidden.SQL] = None
    exclude: Annotated[Text | None, Changes.OFFER, Hidden.SQL] = None
    categories: Annotated[Text | None, Changes.LISTS, Hidden.SQL] = None
    category_cap: Annotated[Count | None, Changes.LISTS] = None
    segments: Annotated[Text | None, Changes.OFFER, Hidden.SQL] = None
    family_cap: Annotated[Count, Changes.LISTS] = 1
    reminders: Annotated[int, Field(ge=0, le=10), Changes.LISTS] = 3
    min_shared_users: Annotated[Count, Changes.LISTS] = 3
    variety: Annotated[Annotated[float, Field(ge=0, le=0.5)] | Literal["auto"], Changes.SCORES] = "auto"
    active_within: Annotated[Period | None, Changes.LISTS] = None
    reader_role: Annotated[Name | None, Changes.NOTHING] = None
    allow_replication: Annotated[bool | Text, Changes.NOTHING] = False
    allow_row_security: Annotated[bool, Changes.NOTHING] = False

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.category_cap and not self.categories:
            raise ValueError("category_cap needs categories; set both, or neither")
        return self


class VariantSettings(Section):
    """These keys take the place of those under [model] and [publish], and are checked together with the rest."""

    model: Annotated[dict[str, Any], KeysOf(ModelSettings)] = {}
    publish: Annotated[dict[str, Any], KeysOf(PublishSettings)] = {}

    @property
    def only_scores(self) -> bool:
        """Say whether the variant leaves W as it is, so that it can share the live model."""
        return self.model.keys() <= keys_that_change(ModelSettings, Changes.SCORES | Changes.TUNING_DATES)

    def of_versions(self) -> dict[str, dict[str, Any]]:
        """Give, by section, those of its keys that change what a version holds."""
        sections = {}
        for name, field in type(self).model_fields.items():
            borrowed = declared(field, KeysOf)
            assert borrowed is not None
            wanted = keys_that_change(borrowed.section, OF_VERSIONS)
            sections[name] = {key: value for key, value in getattr(self, name).items() if key in wanted}
        return sections


class GateSettings(Section):
    """These say how strict the gate is."""

    tolerance: Annotated[Positive, Changes.NOTHING] = 1.0
    limits: Annotated[dict[Text, Share], Changes.NOTHING] = {}
    warn_only: Annotated[list[Text], Changes.NOTHING] = []
    min_users: Annotated[Count, Changes.NOTHING] = 100
    stale_after: Annotated[Period, Changes.NOTHING] = "3d"


class ScheduleSettings(Section):
    """These say when `ease serve` retrains, and how often it applies the rules and reads new events."""

    cron: Annotated[Text, Changes.NOTHING] = "0 3 * * *"
    timezone: Annotated[Zone, Changes.NOTHING] = "UTC"
    max_wait: Annotated[Duration, Changes.NOTHING] = "3h"
    rules_every: Annotated[Period | Literal["off"], Changes.NOTHING] = "10m"
    events_every: Annotated[Period | Literal["off"], Changes.NOTHING] = "2s"

    @field_validator("cron")
    @classmethod
    def _five_fields(cls, cron: str) -> str:
        """Check only the number of fields. What they mean is for Prefect to say, in `flows/schedule.py`."""
        if len(cron.split()) != CRON_FIELDS and not cron.startswith("@"):
            raise ValueError(CRON_ADVICE)
        return cron


class StoreSettings(Section):
    """These say where our files go, and how many versions are kept."""

    path: Annotated[Text, Changes.NOTHING] = ".ease"
    cache: Annotated[Text | None, Changes.NOTHING] = None
    artifacts: Annotated[Text | None, Changes.NOTHING] = None
    keep: Annotated[Count, Changes.NOTHING] = 5

    @field_validator("path")
    @classmethod
    def _local(cls, path: str) -> str:
        if "://" in path:
            raise ValueError("it must be a local folder; store.cache and store.artifacts take URLs")
        return path

    @field_validator("cache", "artifacts")
    @classmethod
    def _no_password(cls, place: str | None) -> str | None:
        if place and "://" in place:
            url = urlsplit(place)
            if url.password or url.query:
                raise ValueError("settings are recorded with each version, so put credentials in the environment")
        return place


class ReportSettings(Section):
    """These say how reports and commands name items."""

    item_names: Annotated[Text | None, Changes.NOTHING, Hidden.SQL] = None


class Workspace(Section):
    """This part of the settings needs no source, and is enough for `ease load` and `ease init`."""

    store: StoreSettings = StoreSettings()
    _folder: Path = PrivateAttr(default_factory=Path.cwd)

    def relative_to(self, folder: Path) -> Self:
        """Let relative paths count from that folder, which is where the file stands."""
        self._folder = folder
        return self

    def resolve(self, place: str) -> str:
        """Make a path absolute. A URL stays as it is."""
        return place if "://" in place else str(self._folder / Path(place).expanduser())

    @property
    def home(self) -> Path:
        return Path(self.resolve(self.store.path))


class Settings(Workspace):
    """This is the whole of ease.toml."""

    source: SourceSettings
    events: dict[Label, EventSettings] = {}
    catalog: CatalogSettings = CatalogSettings()
    model: ModelSettings = ModelSettings()
    publish: PublishSettings = PublishSettings()
    gate: GateSettings = GateSettings()
    schedule: ScheduleSettings = ScheduleSettings()
    report: ReportSettings = ReportSettings()
    placements: Annotated[dict[Label, PlacementSettings], BesideVersions()] = {}
    impact: Annotated[ImpactSettings, BesideVersions()] = ImpactSettings()
    variants: Annotated[dict[Label, VariantSettings], BesideVersions()] = {}
    experiments: Annotated[dict[Label, ExperimentSettings], BesideVersions()] = {}
    api: Annotated[ApiSettings, BesideVersions()] = ApiSettings()
    _own_keys: frozenset[str] = PrivateAttr(frozenset())
    _fault: str | None = PrivateAttr(None)
    _doubts: frozenset[str] = PrivateAttr(frozenset())

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.publish.active_within and not self.source.time:
            raise ValueError("publish.active_within needs a time column; set source.time")
        return self

    def for_this_run(self, key: str) -> Self:
        """Mark a key such as "model.regularization" as given for one run, so that no hold keeps it back."""
        self._own_keys |= {key}
        return self

    @property
    def own_keys(self) -> frozenset[str]:
        return self._own_keys

    def with_fault(self, fault: str, doubts: frozenset[str] = frozenset()) -> Self:
        """Note that the file has a fault.

        Args:
            fault: The error to give when something needs what is in doubt.
            doubts: The sections and keys that may not be what the file was meant to say.
        """
        self._fault = fault
        self._doubts |= doubts
        return self

    @property
    def fault(self) -> str | None:
        return self._fault

    def are_sound(self, *names: str) -> bool:
        """Say whether sections such as "model", and keys such as "publish.k", are as the file means them."""
        return self._doubts.isdisjoint(names)

    def require(self, *names: str) -> None:
        """Raise the file's fault, unless those sections and keys are sound."""
        if not self.are_sound(*names):
            raise UsageError(self._fault)

    def of_variant(self, name: str) -> Self:
        """Give the settings with a variant's keys in place of the main ones."""
        sections = self.as_json()
        changed = {section: sections[section] | keys for section, keys in self.variants[name].model_dump().items()}
        checked = self.model_validate(sections | changed)
        return self.model_copy(update={section: getattr(checked, section) for section in changed})

    @property
    def longest_keep(self) -> float:
        """Give the longest `keep` of any kind of event, in seconds. A kind without a section has the default."""
        keeps = [DEFAULT_KEEP, *(kind.keep for kind in self.events.values())]
        return max(map(parse_duration, keeps))

    @property
    def fixed_weights(self) -> dict[str, float]:
        """Give the weights that tuning may not change, by the name of their kind of event."""
        return {name: kind.weight for name, kind in self.events.items() if kind.weight is not None}

    def keep_of(self, kind: str) -> str:
        """Give the `keep` of a kind of event. One that is found in the source's rows need not have a section."""
        return self.events[kind].keep if kind in self.events else DEFAULT_KEEP

    def scoring_meaning(self) -> dict[str, object]:
        """Give the settings outside [source] and [catalog] that decide the scores."""
        return self.model.meaning() | self.publish.values_that_change(OF_SCORES)

    def as_json(self) -> dict[str, Any]:
        """Give the sections that a version records. Their SQL and secrets are still in clear text."""
        fields = type(self).model_fields
        unrecorded = {name for name, field in fields.items() if declared(field, BesideVersions)}
        return self.model_dump(mode="json", by_alias=True, exclude_none=True, exclude=unrecorded)

    def sql_texts(self) -> dict[str, str]:
        """Give the SQL in the sections that a version records, under names such as "source.where"."""
        return sql_in(type(self), self.as_json())

    def sql_digests(self) -> dict[str, str]:
        return {name: text_digest(text) for name, text in self.sql_texts().items()}

    def without_sql(self) -> dict[str, Any]:
        """Give the settings as a version records them, with all SQL and every secret hidden."""
        return hide(type(self), self.as_json())

    @property
    def folder_name(self) -> str:
        """Spell the schema's name for folders, to keep apart the files of settings that share a store."""
        return quote(self.publish.schema_name, safe="").replace(".", "%2E").replace("%", "+")

    @property
    def caches_place(self) -> str:
        return self.resolve(self.store.cache or str(self.home / "cache")).rstrip("/")

    def cache_place(self, identity: str) -> str:
        return f"{self.caches_place}/{self.folder_name}-{identity}"

    def reports_place(self, identity: str) -> str:
        is_remote = "://" in self.artifacts_place
        root = self.artifacts_place if is_remote else self.home
        return f"{root}/reports/{self.folder_name}-{identity}"

    @property
    def artifacts_place(self) -> str:
        return self.resolve(self.store.artifacts or str(self.home / "artifacts")).rstrip("/")
