"""These models give ease.toml its types. docs/settings.md describes each key at length."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import quote, urlsplit

from pydantic import Field, PrivateAttr, field_validator, model_validator

from ease_pipeline.core.errors import UsageError
from ease_pipeline.core.placement_settings import (
    ExperimentSettings,
    ImpactSettings,
    Label,
    PlacementSettings,
    VariantSettings,
)
from ease_pipeline.core.redaction import HIDDEN, text_digest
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
    Zone,
)
from ease_pipeline.core.sizes import parse_size

CRON_ADVICE = 'write five cron fields that name a real time, such as "0 3 * * *"'
# The user's own SQL can hold a password or a user's id, so a version records only a digest of these keys.
SQL_KEYS = ("query", "where", "positive", "eligible_items", "exclude", "categories", "segments", "item_names")
BESIDE_VERSIONS = {"placements", "impact", "variants", "experiments"}


def sql_in(sections: dict[str, Any]) -> dict[str, str]:
    """Give the user's SQL, under names such as "source.where"."""
    return {f"{name}.{key}": keys[key] for name, keys in sections.items() for key in SQL_KEYS if key in keys}


def hide_sql(sections: dict[str, Any]) -> dict[str, Any]:
    return {
        name: {key: HIDDEN if key in SQL_KEYS else value for key, value in keys.items()}
        for name, keys in sections.items()
    }


class SourceSettings(Section):
    """These say which rows there are, and how they become R."""

    table: Text | None = None
    query: Text | None = None
    user: Text
    item: Text
    time: Text | None = None
    time_unit: Literal["auto", "seconds", "milliseconds", "microseconds", "nanoseconds", "yyyymmdd"] = "auto"
    timezone: Zone | None = None
    basket: Text | None = None
    where: Text | None = None
    positive: Text | None = None
    value: Text | None = None
    revenue: Text | None = None
    one_currency: bool = False
    event: Text | None = None
    weights: dict[str, float] = {}
    aggregate: Literal["max", "sum", "last"] = "max"
    transform: Literal["none", "log", "binary"] = "none"
    anonymous_user: Text | None = None
    window: Period | None = None
    sync: Literal["verify", "append"] = "verify"
    updated_at: Text | None = None
    lookback: Duration = "2d"
    verify_every: Duration = "7d"
    allow_row_security: bool = False

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.table is None) == (self.query is None):
            raise ValueError("set exactly one of table and query")
        if self.user == self.item:
            raise ValueError("user and item name the same column; give each its own")
        if bool(self.event) != bool(self.weights):
            raise ValueError("event and [source.weights] go together; set both, or neither")
        if self.time is None:
            needs_time = {
                'aggregate = "last"': self.aggregate == "last",
                "window": self.window is not None,
                "revenue": self.revenue is not None,
                'sync = "append"': self.sync == "append" and self.updated_at is None,
            }
            for setting in filter(needs_time.get, needs_time):
                raise ValueError(f"{setting} needs a time column; set source.time")
        return self

    def meaning(self) -> dict[str, object]:
        """Give the settings that decide what R is, as opposed to how it is fetched or what it earned."""
        others = {"revenue", "one_currency", "sync", "updated_at", "lookback", "verify_every", "allow_row_security"}
        if self.timezone == "UTC":  # That is how the model reads a time whose zone is not known.
            others.add("timezone")
        return self.model_dump(exclude=others, exclude_defaults=True)


class CatalogSettings(Section):
    """These name the items on offer, and what is known of them."""

    table: Text | None = None
    query: Text | None = None
    item: Text | None = None
    name: Text | None = None
    image: Text | None = None
    text: list[Text] = []
    family: Text | None = None
    boost: Text | None = None

    @field_validator("text", mode="before")
    @classmethod
    def _one_column(cls, given: object) -> object:
        return [given] if isinstance(given, str) else given

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.model_dump(exclude_defaults=True) and not (self.item and bool(self.table) != bool(self.query)):
            raise ValueError("set item, and exactly one of table and query")
        return self

    def meaning(self) -> dict[str, object]:
        """Give the settings that can change a score."""
        return (
            {"catalog": self.model_dump(exclude={"name", "image", "family", "boost"}, exclude_defaults=True)}
            if self.text
            else {}
        )


class ModelSettings(Section):
    """These say what is trained. Each "auto" is tuned, and any other value fixes that choice."""

    kind: Literal["ease", "item-knn", "user-knn", "popularity"] = "ease"
    regularization: Positive | Literal["auto"] = "auto"
    plain: bool = False
    recency_half_life: Period | Literal["auto", "off"] = "auto"
    trend: Annotated[float, Field(ge=0, le=5)] | Literal["auto"] = "auto"
    trend_half_life: Period | Literal["auto"] = "auto"
    blend: NonNegative | Literal["auto"] = "auto"
    tune_every: Duration = "7d"
    neighbors: Count = 100
    shrinkage: NonNegative = 10.0
    min_user_items: Count = 1
    min_item_users: Count = 1
    keep_items: list[Text | int] = []
    keep_users: list[Text | int] = []
    max_user_weight: Positive | None = None
    solver: Literal["auto", "exact", "sparse"] = "auto"
    memory_limit: Size | None = None
    time_limit: Period = "15m"
    dask_scheduler: Text | None = None

    @property
    def memory_limit_bytes(self) -> int | None:
        return parse_size(self.memory_limit) if self.memory_limit else None

    def meaning(self) -> dict[str, object]:
        """Give the settings that decide the scores, as opposed to when and where they are worked out."""
        return self.model_dump(exclude={"tune_every", "dask_scheduler"}, exclude_defaults=True)


class PublishSettings(Section):
    """These say where the lists go, and hold the business rules that shape them."""

    schema_name: Name = Field("ease", alias="schema")
    k: Annotated[int, Field(ge=1, le=100_000)] = 100
    exclude_seen: bool = True
    eligible_items: Text | None = None
    exclude: Text | None = None
    categories: Text | None = None
    category_cap: Count | None = None
    segments: Text | None = None
    family_cap: Count = 1
    min_shared_users: Count = 3
    variety: Annotated[float, Field(ge=0, le=0.5)] | Literal["auto"] = "auto"
    active_within: Period | None = None
    reader_role: Name | None = None
    allow_replication: bool | Text = False
    allow_row_security: bool = False

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.category_cap and not self.categories:
            raise ValueError("category_cap needs categories; set both, or neither")
        return self


class GateSettings(Section):
    """These say how strict the gate is. Each `max_` key is another way to write one check's entry of `limits`."""

    tolerance: Positive = 1.0
    limits: dict[Text, Share] = {}
    warn_only: list[Text] = []
    min_users: Count = 100
    stale_after: Period = "3d"
    max_past_change: Share | None = None
    max_id_loss: Share | None = None
    max_shrink: Share | None = None
    max_lookalikes: Share | None = None
    max_metric_drop: Share | None = None
    max_list_loss: Share | None = None
    max_churn: Share | None = None
    max_concentration_rise: Share | None = None
    max_rule_effect: Share | None = None


class ScheduleSettings(Section):
    cron: Text = "0 3 * * *"
    timezone: Zone = "UTC"
    max_wait: Duration = "3h"
    rules_every: Period | Literal["off"] = "10m"

    @field_validator("cron")
    @classmethod
    def _five_fields(cls, cron: str) -> str:
        """Check only the number of fields. What they mean is for Prefect to say, in `flows/schedule.py`."""
        if len(cron.split()) != 5 and not cron.startswith("@"):
            raise ValueError(CRON_ADVICE)
        return cron


class StoreSettings(Section):
    path: Text = ".ease"
    cache: Text | None = None
    artifacts: Text | None = None
    keep: Count = 5

    @field_validator("path")
    @classmethod
    def _local(cls, path: str) -> str:
        if "://" in path:
            raise ValueError("it must be a local folder; store.cache and store.artifacts take URLs")
        return path

    @field_validator("cache", "artifacts")
    @classmethod
    def _no_password(cls, place: str | None) -> str | None:
        if place and "://" in place and (urlsplit(place).password or urlsplit(place).query):
            raise ValueError("settings are recorded with each version, so put credentials in the environment")
        return place


class ReportSettings(Section):
    item_names: Text | None = None


class Workspace(Section):
    """This part of the settings needs no source, and is enough for `ease load` and `ease init`."""

    store: StoreSettings = StoreSettings()
    _folder: Path = PrivateAttr(default_factory=Path.cwd)

    def relative_to(self, folder: Path) -> Self:
        self._folder = folder
        return self

    def resolve(self, place: str) -> str:
        return place if "://" in place else str(self._folder / Path(place).expanduser())

    @property
    def home(self) -> Path:
        return Path(self.resolve(self.store.path))


class Settings(Workspace):
    source: SourceSettings
    catalog: CatalogSettings = CatalogSettings()
    model: ModelSettings = ModelSettings()
    publish: PublishSettings = PublishSettings()
    gate: GateSettings = GateSettings()
    schedule: ScheduleSettings = ScheduleSettings()
    report: ReportSettings = ReportSettings()
    placements: dict[Label, PlacementSettings] = {}
    impact: ImpactSettings = ImpactSettings()
    variants: dict[Label, VariantSettings] = {}
    experiments: dict[Label, ExperimentSettings] = {}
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
        """Note that the file has a fault, so that those sections and keys may not be what it was meant to say."""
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
        if not self.are_sound(*names):
            raise UsageError(self._fault)

    def of_variant(self, name: str) -> Self:
        """Give the settings with a variant's keys in place of the main ones."""
        sections = self.as_json()
        changed = {section: sections[section] | keys for section, keys in self.variants[name].model_dump().items()}
        checked = self.model_validate(sections | changed)
        return self.model_copy(update={section: getattr(checked, section) for section in changed})

    def scoring_meaning(self) -> dict[str, object]:
        """Give the settings outside [source] and [catalog] that decide the scores."""
        return self.model.meaning() | self.publish.model_dump(include={"variety"}, exclude_defaults=True)

    def as_json(self) -> dict[str, Any]:
        """Give the settings as a version records them."""
        return self.model_dump(mode="json", by_alias=True, exclude_none=True, exclude=BESIDE_VERSIONS)

    def sql_texts(self) -> dict[str, str]:
        return sql_in(self.as_json())

    def sql_digests(self) -> dict[str, str]:
        return {name: text_digest(text) for name, text in self.sql_texts().items()}

    def without_sql(self) -> dict[str, Any]:
        return hide_sql(self.as_json())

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
        remote = "://" in self.artifacts_place
        return f"{self.artifacts_place if remote else self.home}/reports/{self.folder_name}-{identity}"

    @property
    def artifacts_place(self) -> str:
        return self.resolve(self.store.artifacts or str(self.home / "artifacts")).rstrip("/")
