"""This module tells log_event which kinds of event it takes, as part of the step `rules`."""

from collections.abc import Collection
from dataclasses import asdict, dataclass, field, replace

from ease_pipeline.core.durations import parse_duration
from ease_pipeline.core.settings import Settings
from ease_pipeline.postgres.database import Transaction

STILL_TAKEN = (
    "is no longer in the settings, but pages may still log it, so log_event goes on taking it. "
    "Put it back, or remove it with `ease rules --force`."
)


@dataclass(frozen=True)
class _Kind:
    """This is a row of loggable_kinds. It `is_open` if log_event takes it."""

    name: str
    has_table: bool
    keep_seconds: float
    is_open: bool


@dataclass(frozen=True)
class AppliedKinds:
    """This is what came of reading the kinds of event.

    Attributes:
        news: A sentence on each kind that log_event has begun or ceased to take.
        staying: Why a kind was not removed, by its key in the settings.
    """

    news: list[str] = field(default_factory=list)
    staying: dict[str, str] = field(default_factory=dict)


def _key(kind: str) -> str:
    return f"events.{kind}"


def _declared(settings: Settings) -> dict[str, _Kind]:
    return {
        name: _Kind(name, has_table=not kind.is_logged, keep_seconds=parse_duration(kind.keep), is_open=kind.is_logged)
        for name, kind in settings.events.items()
    }


def _kept_from_removal(
    transaction: Transaction, doubtful: list[str], refused_before: Collection[str], *, has_newcomer: bool
) -> set[str]:
    """Find the kinds that pages may still log: those in use, and those in whose place a misspelt name may have come."""
    if has_newcomer or not doubtful:
        return set(doubtful)
    in_use = set(transaction.run("kinds_logged_lately", names=doubtful).scalars())
    return in_use | {name for name in doubtful if _key(name) in refused_before}


def apply_logged_kinds(
    transaction: Transaction, settings: Settings, removable: set[str] | None, refused_before: Collection[str]
) -> AppliedKinds:
    """Record the kinds of event as the settings have them.

    Args:
        transaction: It must have taken the turn of RULING.
        settings: They must be those of the file, whatever a hold keeps back.
        removable: The keys of the kinds that may go even if they are in use. None stands for all.
        refused_before: The keys of the settings that have a trouble from an earlier reading.
    """
    recorded = {row["name"]: _Kind(**row) for row in transaction.rows("loggable_kinds")}
    wanted = _declared(settings)
    was_open = {name for name, kind in recorded.items() if kind.is_open}
    lost = was_open - wanted.keys()
    # A mistake in the file may have swallowed a kind.
    if not settings.are_sound("events") or (settings.fault and lost):
        return AppliedKinds()

    opened = [name for name, kind in wanted.items() if kind.is_open and name not in was_open]
    doubtful = [] if removable is None else sorted(name for name in lost if _key(name) not in removable)
    staying = _kept_from_removal(transaction, doubtful, refused_before, has_newcomer=bool(opened))
    for name in recorded.keys() - wanted.keys() - staying:
        wanted[name] = replace(recorded[name], has_table=False, is_open=False)
    for name, kind in wanted.items():
        if kind != recorded.get(name):
            transaction.run("record_loggable_kind", **asdict(kind))

    closed = sorted(name for name in was_open - staying if not wanted[name].is_open)
    news = [f"log_event now takes the event {name}." for name in opened]
    news += [f"log_event no longer takes the event {name}. Its rows are kept for a week." for name in closed]
    return AppliedKinds(news=news, staying={_key(name): STILL_TAKEN for name in sorted(staying)})
