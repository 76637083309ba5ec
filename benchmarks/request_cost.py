"""The server's CPU time for `recommend_now` and `rank_items`, in turn with the last release.

`benchmarks.pipeline` calls this.
"""

from collections import Counter

import numpy as np
import psutil
import psycopg

from benchmarks.generate import Shape
from benchmarks.harness import Bench
from benchmarks.reads import with_random_ids

CALLS = (
    "recommend_now(:user, :3)",
    "recommend_now(NULL, :3)",
    "recommend_now(:user, :3, :200)",
    "recommend_now(:user, :3, :10000)",
    "rank_items(:user, :200)",
)
ROUNDS = 15
CALLS_IN_ROUND = 30


def measure_requests(bench: Bench, shape: Shape, calls: tuple[str, ...] = CALLS) -> None:
    """The schema `released` holds the release's version of the same rows. Each round asks both for the same ids."""
    random = np.random.default_rng(0)
    seconds = Counter[tuple[str, str]]()
    with psycopg.connect(bench.url, autocommit=True) as connection:
        server = psutil.Process(connection.info.backend_pid)
        for call in calls:
            for number in range(ROUNDS + 1):  # The first round makes the plans.
                asked = [with_random_ids(call, shape, random) for _ in range(CALLS_IN_ROUND)]
                for schema in ("ease", "released"):
                    before = sum(server.cpu_times()[:2])
                    for filled in asked:
                        assert connection.execute(f"SELECT * FROM {schema}.{filled}").fetchall()
                    if number > 0:
                        seconds[call, schema] += sum(server.cpu_times()[:2]) - before
            ours = 1e3 * seconds[call, "ease"] / ROUNDS / CALLS_IN_ROUND
            theirs = 1e3 * seconds[call, "released"] / ROUNDS / CALLS_IN_ROUND
            print(f"    {call}: {ours:.2f} ms of the server's CPU, {ours / theirs:.2f} × the release's", flush=True)
