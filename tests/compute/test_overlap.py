"""Work in two threads keeps its order, may use the cores' pool, and ends early after an error."""

from contextlib import closing
from threading import Event

import pytest

from ease_pipeline.compute.kernels import over_ranges
from ease_pipeline.compute.overlap import THREADS, in_two_threads
from ease_pipeline.compute.workers import BLOCKS_AHEAD, this_machine


def test_results_keep_their_order_and_may_come_from_the_pool():
    def sum_in_pool(count):
        return sum(over_ranges(lambda start, stop: sum(range(start, stop)), count))

    sums = in_two_threads(sum_in_pool, [1000, 10, 100])
    assert sums == [499_500, 45, 4950]


def test_blocks_are_worked_out_while_the_caller_holds_a_result():
    begun = [Event() for _ in range(3)]

    def work(events, block):
        events[block].set()
        return block

    with closing(this_machine(work, begun, range(3))) as results:
        first = next(results)
        assert all(event.wait(60) for event in begun)
        assert sorted([first, *results]) == [0, 1, 2]


def test_after_an_error_no_further_block_begins():
    begun = []

    def work(_, block):
        begun.append(block)
        raise ValueError("broken")

    with pytest.raises(ValueError, match="broken"):
        list(this_machine(work, None, range(100)))
    assert len(begun) <= BLOCKS_AHEAD * THREADS + 1
