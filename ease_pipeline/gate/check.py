"""A check takes one or more measures, and reports the worst with its outcome, its limit and a sentence."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Measure:
    """This is a figure that is about 0 on an ordinary night, and grows as something goes wrong."""

    check: str
    value: float  # It is a share, or True or False.
    finding: str  # This tells a shop's manager of a failure. The names of `items` take the place of {items}.
    subject: str = ""  # It tells a check's measures apart, each of which has its own history.
    error: float = 0.0  # the value's standard error
    earlier: Sequence[float] | None = None  # By default these are its values in the remembered versions.
    nights: int = 1  # The value has added up over this many nights.
    items: Sequence[str] = ()
    look: str = ""  # a query that shows the rows behind it
    only_warns: bool = False

    @property
    def key(self) -> str:
        return f"{self.check} {self.subject}".strip()


@dataclass(frozen=True)
class Check:
    name: str
    outcome: Literal["passed", "warned", "failed", "skipped"]
    value: float | None
    limit: float | None
    detail: str
    finding: str = ""  # This is the start of `detail`, without the advice.


def failures(checks: Iterable[Check]) -> list[Check]:
    return [check for check in checks if check.outcome == "failed"]
