"""Signs of interest are the rows of the further kinds of event, such as views and carts, held by column."""

from dataclasses import dataclass

from ease_pipeline.core.arrays import Array, EventPositions, EventValues
from ease_pipeline.data.ids import Ids


@dataclass(frozen=True, eq=False)
class Signs:
    """Each array has one value for each event. Visitors have joined their users, and crawlers are left out.

    The order of the rows means nothing, and nor does that of the ids.

    Attributes:
        kinds: The names of the kinds, sorted. A kind may have no rows.
        users: The ids of the users, each once, and spelled as the source spells them if it has them.
        items: The same for the items. Both may include ids that have no row.
        person: A position in `users`, or −1 − a number that stands for a visitor who has no user.
        item: A position in `items`.
        kind: A position in `kinds`, in one byte.
        seconds: The time since 1970. It is always known, and never after `clock`.
        clock: The newest time that can be trusted, in the source or in any kind. Ages count back from it.
        visitor_share: The share of the visitors whose rows are here. All users' rows are.
    """

    kinds: list[str]
    users: Ids
    items: Ids
    person: EventPositions
    item: EventPositions
    kind: Array
    seconds: EventValues
    clock: float
    visitor_share: float = 1.0

    def __len__(self) -> int:
        return len(self.person)
