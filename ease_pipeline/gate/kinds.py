"""The gate judges each stream of events by itself, a day at a time.

A day that it refuses keeps the rows that were last accepted for it, if any were. The night goes on either way.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from ease_pipeline.core.durations import DAY, format_duration, parse_duration
from ease_pipeline.core.settings import GateSettings
from ease_pipeline.data.source.relation import Relation
from ease_pipeline.data.streams.figures import Figures
from ease_pipeline.data.streams.manifest import Day, Record, StreamManifest
from ease_pipeline.data.streams.sync import Reading
from ease_pipeline.gate.check import Check, Measure, failures
from ease_pipeline.gate.event_days import MOSTLY, Usual, error_of
from ease_pipeline.gate.judge import Judge
from ease_pipeline.gate.new_rows import WEEK
from ease_pipeline.gate.past import LATE_DAYS
from ease_pipeline.gate.stretches import DAYS_COMPARED

LONGEST_SILENCE = 0.75 * DAY  # A stream may fall this much further behind the clock than it usually is.
WAY_OUT = "If this is as it should be, `ease run --force` accepts it."


@dataclass(frozen=True)
class Judged:
    """This is the gate's answer on one stream.

    Attributes:
        manifest: It has the accepted days, and only the refused ones are still waiting.
        trouble: What a person is told. It is empty if there is nothing to tell.
    """

    manifest: StreamManifest
    trouble: str


class StreamJudge:
    """This judges one reading of one stream.

    Args:
        gate: The settings that move the limits.
        reading: The days that wait.
        goal: The number of the source's rows on each day up to the clock's. It is empty if the source has no times.
        clock: The newest time that can be trusted, in seconds since 1970.
        newest_of_goal: The time of the source's newest row.
        relation: The stream's table.
        look: A sentence on where to see the rows behind a finding.
    """

    def __init__(
        self,
        gate: GateSettings,
        reading: Reading,
        goal: dict[int, int],
        clock: float,
        relation: Relation,
        *,
        newest_of_goal: float,
        look: str,
    ) -> None:
        self._gate = gate
        self._judge = Judge(gate, names=lambda _: {})
        self._reading = reading
        self._before = reading.manifest
        self._goal = goal
        self._clock = clock
        self._newest_of_goal = newest_of_goal
        self._today = int(clock // DAY)
        self._look = look
        self._vagueness = DAY if relation.time and relation.time.holds_dates else 0  # of an event's time

    def _usual(self, day: int, history: dict[int, Figures]) -> Usual:
        return Usual.around(day, history, self._goal, self._clock)

    def _objections(self, judge: Judge, measures: list[Measure]) -> list[Check]:
        checks = judge.checks(replace(measure, look=self._look) for measure in measures)
        return [check for check in checks if check.outcome in ("warned", "failed")]

    def _loss(self) -> Measure:
        """Measure the share of the accepted rows that the table has lost.

        Days may leave at the old end as fast as new ones come, since a tracker may keep fewer than we do.
        """
        before = self._before
        with_rows = [number for number, day in before.days.items() if day.figures.total]
        compared = sorted(number for number in with_rows if number >= self._reading.compared_from)
        last = max(compared, default=self._today)
        new_days = sum(last < number <= self._today for number in before.waiting)
        purged = set(compared[:-1][:new_days]) - before.record.refused_on.keys()
        had = {number: before.days[number].usable for number in compared if number not in purged}
        lost = sum(max(had[number] - day.usable, 0) for number, day in before.waiting.items() if number in had)
        share = lost / max(sum(had.values()), 1)
        finding = f"{share:.0%} of the events that were read before are gone, or lack their ids."
        return Measure(
            "lost_events", share, finding, error=error_of(sum(had.values())) / 2, earlier=before.record.losses
        )

    def _of_day(self, number: int, day: Day, history: dict[int, Figures]) -> list[Check]:
        """Judge one day. What was unusual about it when it was accepted is no reason to refuse its late rows."""
        usual = self._usual(number, history)
        judge = self._judge
        if number in self._before.days:
            accepted = judge.beyond(list(usual.measures(number, self._before.days[number].figures)))
            judge = replace(judge, accepted=accepted)
        return self._objections(judge, list(usual.measures(number, day.figures)))

    def _silence(self, manifest: StreamManifest, history: dict[int, Figures], lags: list[float]) -> Iterator[Measure]:
        """Look for a stream that has stopped, or has shrunk to a trickle."""
        last_day = max((number for number, figures in history.items() if figures.people), default=None)
        if last_day is None:
            return
        newest = manifest.newest or (last_day + 1) * DAY  # Its rows may all have expired by now.
        silence = self._clock - newest
        usual = self._usual(self._today, history)
        margin = LONGEST_SILENCE * self._gate.tolerance
        longest = max(lags) + margin if lags else parse_duration(self._gate.stale_after)
        longest = max(longest, usual.longest_pause(refused=manifest.waiting.keys()) + margin)
        if silence > longest + self._vagueness:
            expected = usual.people_since(newest, self._newest_of_goal)
            finding = f"Its newest event is {format_duration(silence)} older than the newest of all."
            yield Measure("stopped_events", True, finding, error=error_of(expected), earlier=(), only_warns=True)
        elif last_day - 1 in history:
            # The last day is not over, but it may show already that the stream is back.
            rows = max(history[last_day - 1].ordinary_rows, history[last_day].ordinary_rows)
            yield from self._usual(last_day - 1, history).shortfall(last_day - 1, rows)

    def _sort_days(self) -> tuple[dict[int, Figures], dict[int, list[Check]], float]:
        """Go through the waiting days in order. Return the new history, the objections to each day, and the loss."""
        before = self._before
        history = dict(before.record.history)
        loss = self._loss()
        of_loss = self._objections(self._judge, [loss])
        # As for the source, a first reading is judged on its last days alone.
        first_judged = min(before.waiting, default=0) if history or before.days else self._today - LATE_DAYS
        objections = {}
        for number, day in sorted(before.waiting.items()):
            has_lost = day.usable < MOSTLY * before.days.get(number, Day()).usable
            found = list(of_loss) if has_lost else []  # The days that lost less follow the table.
            if number >= first_judged:
                found += self._of_day(number, day, history)
            if found:
                objections[number] = found
            if day.figures.total and not failures(found):
                history[number] = day.figures
        return history, objections, loss.value

    def _accepting(self, refused: set[int]) -> StreamManifest:
        waiting = self._before.waiting
        days = self._before.days | {number: day for number, day in waiting.items() if number not in refused}
        days = {number: day for number, day in sorted(days.items()) if day.figures.total or day.logins}
        return self._before.model_copy(
            update={"days": days, "waiting": {number: waiting[number] for number in refused}}
        )

    def _has_recovered(self, manifest: StreamManifest, history: dict[int, Figures], refused_on: int) -> bool:
        """Say whether a day has passed since a refusal, which shows that the tracker works again."""
        if any(day.rows for number, day in manifest.days.items() if refused_on <= number < self._today):
            return True
        today = manifest.days.get(self._today, Day()).figures
        return refused_on < self._today and self._usual(self._today, history).is_mostly_there(today)

    def _lags(self, manifest: StreamManifest, lags: list[float]) -> list[float]:
        """Note how far the stream is behind the clock, if it has moved on."""
        if manifest.newest is None or (lags and manifest.newest == self._before.newest):
            return lags
        return [*lags, self._clock - manifest.newest][-WEEK:]

    def _forced(self, objected: list[int]) -> Judged:
        """Accept everything. What is usual is learned anew, from the first day that was unusual."""
        manifest = self._accepting(refused=set())
        first = min(objected, default=self._today)
        history = {number: day.figures for number, day in manifest.days.items() if number >= first}
        record = Record(history=history, lags=self._lags(manifest, []))
        return Judged(manifest=manifest.model_copy(update={"record": record}), trouble="")

    def judge(self, *, force: bool) -> Judged:
        """Accept the days that pass. With `force`, accept all, if the last run has told somebody of a fault."""
        was = self._before.record
        history, objections, loss = self._sort_days()
        refused = {number for number, found in objections.items() if failures(found)}
        manifest = self._accepting(refused)
        refused_on = {number: was.refused_on.get(number, self._today) for number in refused}
        told = [
            number
            for number in objections
            if number not in refused or not self._has_recovered(manifest, history, refused_on[number])
        ]
        checks = objections[max(told)] if told else []
        checks = checks or self._objections(self._judge, list(self._silence(manifest, history, was.lags)))
        if force and was.has_warned and (checks or refused):
            return self._forced(list(objections))

        record = Record(
            history=dict(sorted(history.items())[-DAYS_COMPARED - 1 :]),
            lags=was.lags if checks else self._lags(manifest, was.lags),
            losses=was.losses if refused or not self._reading.new_days else [*was.losses, loss][-DAYS_COMPARED:],
            refused_on=refused_on,
            has_warned=bool(checks or refused),
        )
        trouble = ""
        if checks:
            worst = (failures(checks) or checks)[0]
            count = "1 day is" if len(refused) == 1 else f"{len(refused)} days are"
            effect = f"{count} left as last accepted. " if refused else ""
            trouble = f"({worst.name}) {worst.detail} {effect}{WAY_OUT}"
        return Judged(manifest=manifest.model_copy(update={"record": record}), trouble=trouble)
