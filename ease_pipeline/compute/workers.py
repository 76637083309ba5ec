"""Workers run blocks of work, on this machine or on a cluster."""

from collections.abc import Callable, Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, wait
from itertools import islice
from typing import Protocol, TypeVar

from ease_pipeline.compute.machine import return_free_memory
from ease_pipeline.compute.overlap import THREADS, two_threads

Shared = TypeVar("Shared")
Block = TypeVar("Block")
Result = TypeVar("Result")

BLOCKS_AHEAD = 2  # This many blocks for each thread or worker keep it busy, and keep memory flat.


class Workers(Protocol):
    def __call__(
        self, work: Callable[[Shared, Block], Result], shared: Shared, blocks: Iterable[Block]
    ) -> Generator[Result, None, None]:
        """Yield `work(shared, block)` for each block, in any order. `shared` reaches each worker once.

        Work goes on while the caller deals with a result, until the generator is closed.
        """


def this_machine(
    work: Callable[[Shared, Block], Result], shared: Shared, blocks: Iterable[Block]
) -> Generator[Result, None, None]:
    """These are the `Workers` of a run without a cluster: two threads of this process."""
    with two_threads() as pool:
        # The generator is lazy, so a block is submitted only when it is taken from it.
        submitted = (pool.submit(work, shared, block) for block in blocks)
        pending = set(islice(submitted, BLOCKS_AHEAD * THREADS))
        while pending:
            done = wait(pending, return_when=FIRST_COMPLETED).done.pop()
            pending.remove(done)
            pending.update(islice(submitted, 1))
            return_free_memory()
            yield done.result()
