"""The evidence is all that the checks of the data look at.

It holds the source's rows, so only its profile outlives the screening.
"""

from dataclasses import dataclass
from typing import Self

from ease_pipeline.core.arrays import Keys
from ease_pipeline.core.checksums import digest
from ease_pipeline.core.durations import DAY
from ease_pipeline.core.settings import Settings
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.data.events import EventCounts
from ease_pipeline.data.probe import Probe
from ease_pipeline.data.store.sync import Extraction
from ease_pipeline.gate.history import Accepted
from ease_pipeline.gate.profiles.days import DAYS_KEPT, Days, describe_days
from ease_pipeline.gate.profiles.profile import DataProfile
from ease_pipeline.gate.profiles.rows import SourceRows
from ease_pipeline.gate.profiles.sketch import Sketch, id_keys
from ease_pipeline.gate.profiles.users import count_twins, lookalike_groups
from ease_pipeline.postgres.queries import identifier

RECENT_DAYS = 7


@dataclass(frozen=True, eq=False)
class Evidence:
    profile: DataProfile
    id_keys: dict[str, Keys]
    rows: SourceRows
    days: Days
    event_counts: EventCounts | None
    probe: Probe
    schema: str  # ours, quoted
    now: float

    @classmethod
    def of(cls, data: Dataset, extraction: Extraction, settings: Settings, live: Accepted | None) -> Self:
        rows, keys, today = SourceRows.of(data.events()), id_keys(data), int(extraction.now // DAY) + 1
        span = data.timeline.span if data.timeline else None
        # However long a rejection has stood, every day since the live version is looked at.
        since = live.profile.data.last_day if live else None
        half_life = (live and live.choices.trend_half_life) or (span or DAY) / DAY / 50
        days = describe_days(rows, today, today if since is None else since - RECENT_DAYS, half_life)
        numbers, sizes = rows.by_day
        recent = numbers[numbers <= (data.clock or 0) // DAY][-RECENT_DAYS:]
        counts = extraction.event_counts
        profile = DataProfile(
            settings=data_digest(settings),
            counts={
                "rows": data.source_rows,
                "users": len(keys["user"]),
                "items": len(data.items),
                "pairs": data.matrix.nnz,
            },
            clock=data.clock,
            span=span,
            sketches={name: Sketch.of(hashes) for name, hashes in keys.items()},
            lookalikes=lookalike_groups(data),
            twins=count_twins(data),
            undated_rows=data.source_rows - int(sizes[numbers <= today].sum()) if data.timeline else None,
            rows=rows.sample(),
            recent_rows=rows.sample(int(recent[0])) if len(recent) else None,
            days=days.records[-DAYS_KEPT:],
            item_pasts=None if data.clock is None else rows.item_pasts(int(data.clock // DAY)),
            event_rows={name: int(rows.sum()) for name, rows in counts.by_event.items()} if counts else {},
        )
        return cls(
            profile,
            keys,
            rows,
            days,
            counts,
            extraction.probe,
            identifier(settings.publish.schema_name),
            extraction.now,
        )


def data_digest(settings: Settings) -> str:
    """Digest the settings that decide which rows R holds."""
    return digest(settings.source.meaning(), settings.model.min_item_users)
