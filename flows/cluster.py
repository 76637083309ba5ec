"""This module runs blocks of work on a Dask cluster."""

import logging
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from ease_pipeline.compute.workers import BLOCKS_AHEAD, Block, Result, Shared, Workers
from ease_pipeline.core.errors import EaseError, TransientError, UsageError

log = logging.getLogger(__name__)

CONNECT_SECONDS = 30
DISTRIBUTION = "ease-pipeline"


def _require_our_release(client: Any) -> None:
    """Refuse a cluster with another release.

    Blocks travel as pickles, which only the same code is sure to read as they were meant.
    """
    answers = client.run(version, DISTRIBUTION, on_error="return")
    releases = {f"the worker at {address}": answer for address, answer in answers.items()}
    try:
        releases["the scheduler"] = client.run_on_scheduler(version, DISTRIBUTION)
    except PackageNotFoundError as absence:
        releases["the scheduler"] = absence
    ours = version(DISTRIBUTION)
    others = []
    for place, found in releases.items():  # Any other answer than these two is that of a worker that died.
        if isinstance(found, PackageNotFoundError):
            others.append(f"{place} has none")
        elif isinstance(found, str) and found != ours:
            others.append(f"{place} has {found}")
    if others:
        raise EaseError(
            f"This is {DISTRIBUTION} {ours}, but in the Dask cluster {', and '.join(others)}.\n"
            "Install this release, with its dask extra, on the scheduler and every worker, and restart them."
        )


@contextmanager
def _keeping_copies(client: Any) -> Iterator[None]:
    """Pause Dask's memory manager.

    It drops a worker's copy whenever that idles, and the weights would be sent again.
    """
    was_running = client.amm.running()
    client.amm.stop()
    try:
        yield
    finally:
        if was_running and client.status == "running":
            with suppress(OSError):
                client.amm.start()


@contextmanager
def cluster(address: str) -> Iterator[Workers]:
    """Connect to the cluster.

    Blocks go as plain Dask tasks, since a Prefect task would need workers to reach a server that listens on loopback.
    """
    try:
        from distributed import KilledWorker
        from distributed.client import FutureCancelledError
        from prefect_dask.client import PrefectDaskClient
    except ImportError:
        raise UsageError(
            "model.dask_scheduler needs prefect-dask.\nInstall ease-pipeline with its dask extra."
        ) from None
    try:
        client: Any = PrefectDaskClient(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise EaseError(
            f"No Dask scheduler answers at {address}: {error}\nStart it, or unset model.dask_scheduler."
        ) from None

    def run(
        work: Callable[[Shared, Block], Result], shared: Shared, blocks: Iterable[Block]
    ) -> Generator[Result, None, None]:
        try:
            client.wait_for_workers(1, timeout=CONNECT_SECONDS)
            _require_our_release(client)
            # Every worker holds a copy, so the loss of one loses nothing.
            [everywhere] = client.scatter([shared], broadcast=True, hash=False)
            ahead = BLOCKS_AHEAD * len(client.nthreads())
            pending: deque[Any] = deque()
            for block in blocks:
                pending.append(client.submit(work, everywhere, block, pure=False))
                if len(pending) > ahead:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        except (OSError, KilledWorker, FutureCancelledError) as error:
            raise TransientError(f"The Dask cluster at {address} lost its work: {error}\nCheck its workers.") from None

    with client, _keeping_copies(client):
        log.info("Using the Dask cluster at %s.", address)
        yield run
