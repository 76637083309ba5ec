"""Work in lanes keeps its order, may use the cores' pool, and ends early after an error."""

from threading import Event

import pytest

from ease_pipeline.compute.kernels import over_ranges
from ease_pipeline.compute.lanes import in_lanes


def test_results_keep_their_order_and_may_come_from_the_pool():
    sums = in_lanes(lambda count: sum(over_ranges(lambda *span: sum(range(*span)), count)), [1000, 10, 100])
    assert sums == [499_500, 45, 4950]


def test_an_error_tells_the_other_lane_to_end():
    is_over, waits = Event(), []

    def work(fails):
        if fails:
            raise ValueError("broken")
        waits.append(is_over.wait(60))

    with pytest.raises(ValueError, match="broken"):
        in_lanes(work, [True, False], is_over)
    assert all(waits)
    assert is_over.is_set()
