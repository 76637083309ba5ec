"""Where blocks of work run: here, or on a cluster."""

from collections.abc import Callable, Iterable, Iterator
from typing import Protocol, TypeVar

Shared = TypeVar("Shared")
Block = TypeVar("Block")
Result = TypeVar("Result")


class Workers(Protocol):
    def __call__(
        self, work: Callable[[Shared, Block], Result], shared: Shared, blocks: Iterable[Block]
    ) -> Iterator[Result]:
        """Yield `work(shared, block)` for each block, in order. `shared` reaches each worker once."""


def this_machine(work: Callable[[Shared, Block], Result], shared: Shared, blocks: Iterable[Block]) -> Iterator[Result]:
    return (work(shared, block) for block in blocks)
