"""This module decides when an origin is read, and how far back. It bounds the share of the time that this takes.

Three things find a row that is older than the cursor. A transaction that ends has the rows compared from where the
cursor stood when it began. Recent stretches are compared again and again, the longer ones less often. And a reader that
starts compares everything that the night may lack.
"""

import math
from dataclasses import dataclass, field

# An origin's readings may take this share of the time. A burst may take so many seconds more.
SHARE = 0.1
BURST = 3.0
COST_OF_NEW_ROW = 20e-6  # So much is not counted for each new row, since a later reading would take it just the same.
# An origin whose every reading scans a large table gets less, and a pause of at least so many seconds.
SHARE_OF_SCANS = 0.01
PAUSE_OF_SCANS = 60.0
PAUSE_AFTER_FAULT = 5.0
# These stretches before the cursor are compared again. Each has its length and its shortest pause, in seconds.
STRETCHES = {10.0: 0.0, 120.0: 10.0, 1800.0: 30.0, math.inf: 30.0}
# Each of them may take this share of the time while rows are coming, and this one while none are.
SHARE_WHILE_BUSY = 0.01
SHARE_WHILE_IDLE = 0.0005
BUSY_READINGS = 3  # An origin is idle after so many readings without a new row.
SHARE_OF_LATE_COMMITS = 0.03


def _after_scan(cost: float) -> float:
    return max(PAUSE_OF_SCANS, cost / SHARE_OF_SCANS)


@dataclass
class _Stretch:
    length: float
    shortest_pause: float
    compared_at: float = -math.inf
    cost: float = 0.0

    def is_due(self, moment: float, share: float) -> bool:
        return moment >= self.compared_at + max(self.shortest_pause, self.cost / share)


@dataclass(frozen=True)
class Plan:
    """This says how far back one reading goes.

    Attributes:
        start: It compares the rows from this time on, in seconds since 1970.
        length: The longest of the STRETCHES that it covers, or 0.
        has_late_commits: Whether it covers what ended transactions may have written.
        is_thorough: Whether it covers every row that the night may lack because it must, and not because that is due.
    """

    start: float
    length: float
    has_late_commits: bool
    is_thorough: bool


@dataclass
class Schedule:
    """This is one origin's schedule. Each `moment` is by the monotonic clock, and each `cost` is in seconds.

    Attributes:
        usual_interval: The seconds between two readings of an origin that is quick.
        interval: The same for this origin.
    """

    usual_interval: float
    interval: float = field(init=False)
    _due_at: float = -math.inf
    _paid_at: float = -math.inf  # By this moment, the readings so far will have taken no more than their share.
    _listed_at: float = -math.inf  # This is by the origin's clock.
    _open: dict[str, float] = field(default_factory=dict)  # Each open transaction's rows are no older than this.
    _busy_until: float = -math.inf
    _late_from: float = math.inf
    _late_due_at: float = -math.inf
    _stretches: list[_Stretch] = field(default_factory=lambda: [_Stretch(*pair) for pair in STRETCHES.items()])

    def __post_init__(self) -> None:
        self.interval = self.usual_interval

    def is_due(self, moment: float) -> bool:
        return moment >= self._due_at

    def plan(self, moment: float, *, cursor: float, now: float, transactions: list[str], thorough: bool) -> Plan:
        """Plan a reading.

        Args:
            moment: The present.
            cursor: The newest trusted time that has been read.
            now: The origin's own clock, from before `transactions` were listed.
            transactions: The names of those that are open in its database.
            thorough: Compare every row that the night may lack.
        """
        thorough = thorough or self._listed_at == -math.inf
        # A transaction that the last list lacks has begun since, so its rows are no older than this.
        head = min(cursor, self._listed_at)
        self._listed_at = now
        still_open = {name: self._open.pop(name, head) for name in transactions}
        self._late_from = min([self._late_from, *self._open.values()])
        self._open = still_open

        share = SHARE_WHILE_BUSY if moment < self._busy_until else SHARE_WHILE_IDLE
        due = [stretch.length for stretch in self._stretches if thorough or stretch.is_due(moment, share)]
        length = max(due, default=0.0)
        start = min(head, cursor - length)
        has_late_commits = self._late_from < start and moment >= self._late_due_at
        if has_late_commits:
            start = self._late_from
        if start <= self._late_from:
            self._late_from = math.inf
        return Plan(start=start, length=length, has_late_commits=has_late_commits, is_thorough=thorough)

    def note_reading(self, moment: float, plan: Plan, cost: float, *, new_rows: int, is_scan: bool) -> None:
        """Note a reading that has just ended. `is_scan` says that it had to scan a large table."""
        cost = max(cost - COST_OF_NEW_ROW * new_rows, 0)
        if new_rows:
            self._busy_until = moment + BUSY_READINGS * self.usual_interval
        for stretch in self._stretches:
            if stretch.length <= plan.length:
                stretch.compared_at = moment
            if stretch.length == plan.length and not plan.has_late_commits:
                stretch.cost = cost
        if plan.has_late_commits:
            self._late_due_at = moment + self._beyond_usual(cost / SHARE_OF_LATE_COMMITS)
        if is_scan:
            self._pause(moment, _after_scan(cost))
            return
        if not plan.is_thorough:  # That is asked for, and says nothing of what the others will take.
            self._paid_at = max(self._paid_at, moment - cost) + cost / SHARE
        overdrawn = self._paid_at - moment - BURST / SHARE
        self._pause(moment, self._beyond_usual(overdrawn))

    def note_fault(self, moment: float, cost: float, *, is_scan: bool) -> None:
        """Note a reading that has failed. The next compares everything, since this one may have had a reason to."""
        self._listed_at = -math.inf
        self._pause(moment, _after_scan(cost) if is_scan else max(PAUSE_AFTER_FAULT, cost / SHARE))

    def _beyond_usual(self, pause: float) -> float:
        """Drop a pause that will be over by the next reading anyway."""
        return pause if pause > self.usual_interval else 0.0

    def _pause(self, moment: float, seconds: float) -> None:
        self._due_at = moment + seconds
        self.interval = max(self.usual_interval, seconds)
