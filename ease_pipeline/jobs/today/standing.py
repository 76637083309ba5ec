"""This module says which of today's events count, for `ease events` and `ease status`."""

from dataclasses import dataclass
from typing import Any, Self

from ease_pipeline.core.durations import format_moment, iso_moment
from ease_pipeline.jobs.today.basis import State
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.registry.versions import Version


def _why_not(live: Version | None, row: dict[str, Any]) -> str:
    """Say why everybody's events do not move the lists. The answer is blank if they do."""
    if not row["is_on"]:
        return "they are switched off until `ease events --on`"
    if live is None:
        return "no version is live"
    if live.choices.today and row["night_clock"] is not None:
        return ""
    model = live.settings.get("model", {})
    if model.get("today") is False:
        return f"version {live.version} was made with model.today = false"
    if model.get("plain"):
        return f"version {live.version} was made with model.plain"
    if not live.settings["source"].get("time"):
        return "the source has no times"
    if row["night_clock"] is None:
        return f"version {live.version} was made by an earlier release"
    return "tuning has not found that they add anything to the night's"


def _why_refused(row: dict[str, Any]) -> str:
    if row["refused_until"] == row["refused_days_until"]:
        return "the gate has refused that day for a kind of event"
    if row["verdict"]:
        return f"version {row['refused_version']}, which read them, was {row['verdict']}"
    return "the night that read them made no version that is live"


@dataclass(frozen=True)
class Standing:
    """This says which of today's events count.

    Attributes:
        is_on: Whether `ease events --off` has left everybody's events in the lists.
        why_not: Why everybody's events do not move the lists. It is blank if they do.
        refused_until: The time up to which rows since the live version's are refused, in seconds since 1970.
        why_refused: Why they are, if any are.
        has_dates: Whether a table that has been read has only dates.
        other_version: A variant's or a pinned version in which everybody's events count, though not in the live one.
    """

    is_on: bool
    why_not: str
    refused_until: float | None
    why_refused: str
    has_dates: bool
    other_version: int | None

    @classmethod
    def read(cls, transaction: Transaction, live: Version | None) -> Self:
        [row] = transaction.rows("today_switches")
        until = row["refused_until"]
        is_news = until is not None and until > (row["night_clock"] or 0) - row["vagueness"]
        state = State.read(transaction)
        is_for_other = state.is_on and state.night_clock is not None and state.terms_number != state.live_number
        return cls(
            is_on=row["is_on"],
            why_not=_why_not(live, row),
            refused_until=until if is_news else None,
            why_refused=_why_refused(row),
            has_dates=row["vagueness"] > 0,
            other_version=state.terms_number if is_for_other else None,
        )

    @property
    def sentences(self) -> list[str]:
        if self.why_not:
            sentences = [f"Everybody's events do not move the lists, because {self.why_not}."]
        else:
            sentences = ["Everybody's events move the lists."]
        if self.other_version is not None:
            sentences.append(f"They do move those of version {self.other_version}.")
        if self.refused_until is not None:
            sentences.append(f"No row up to {format_moment(self.refused_until)} counts, because {self.why_refused}.")
            if self.has_dates:
                sentences.append("In a table that has only dates, neither do the later rows of that day.")
            sentences.append("Such a row of the goal only keeps its item out of its own person's lists.")
        return sentences

    def as_json(self) -> dict[str, Any]:
        return {"is_on": self.is_on, "moves_lists": not self.why_not, "refused_until": iso_moment(self.refused_until)}
