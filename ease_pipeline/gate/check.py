"""A check takes one or more measures, and reports the worst with its outcome, its limit and a sentence."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

EXAMPLES = 3  # A finding names at most this many items.


@dataclass(frozen=True)
class Measure:
    """This is a figure that is about 0 on an ordinary night, and grows as something goes wrong.

    Attributes:
        check: The name of the check that it belongs to.
        value: A share, or True or False.
        finding: What to tell a shop's manager of a failure. The names of `items` take the place of {items}.
        subject: What tells a check's measures apart. Each has its own history.
        error: The value's standard error.
        earlier: The values that say what is usual. With None, they are this measure's in the remembered versions.
        nights: The number of nights over which the value has added up.
        items: The ids of a few items that are most to blame.
        look: A query that shows the rows behind it.
        only_warns: Whether the night goes on even if the value is past its limit.
    """

    check: str
    value: float
    finding: str
    subject: str = ""
    error: float = 0.0
    earlier: Sequence[float] | None = None
    nights: int = 1
    items: Sequence[str] = ()
    look: str = ""
    only_warns: bool = False

    @property
    def key(self) -> str:
        return f"{self.check} {self.subject}".strip()


@dataclass(frozen=True)
class Check:
    """This is what one check found.

    Attributes:
        value: Its worst measure. It is None if the check was skipped, or the measure is no finite number.
        limit: The largest value that would have passed.
        detail: All that a person is told: the finding, the figures and the advice.
        finding: The start of `detail`, without the figures and the advice.
    """

    name: str
    outcome: Literal["passed", "warned", "failed", "skipped"]
    value: float | None
    limit: float | None
    detail: str
    finding: str = ""


def failures(checks: Iterable[Check]) -> list[Check]:
    return [check for check in checks if check.outcome == "failed"]
