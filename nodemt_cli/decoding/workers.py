"""Decoding batches in parallel. One decoding step is too small to use several CPU threads well."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")


def run_in_workers(
    work: Callable[[int, Job], Result],
    jobs: Sequence[Job],
    costs: Sequence[float],
    workers: int,
    initializer: Callable[[], None] | None = None,
) -> list[Result]:
    """Call `work(worker, job)` for each job. Jobs are assigned by cost, so results are reproducible.

    One worker is the caller's own thread. Each of several is a new thread, which first calls `initializer`.
    """
    if workers <= 1:
        return [work(0, job) for job in jobs]
    with ExitStack() as stack:
        pools = [ThreadPoolExecutor(1, initializer=initializer) for _ in range(workers)]
        for pool in pools:
            stack.callback(pool.shutdown)
        for pool in pools:  # after an error or Ctrl-C, empty every queue before waiting for any
            stack.callback(pool.shutdown, wait=False, cancel_futures=True)
        loads, futures = [0.0] * workers, {}
        for index in sorted(range(len(jobs)), key=lambda index: -costs[index]):
            worker = loads.index(min(loads))
            loads[worker] += costs[index]
            futures[index] = pools[worker].submit(work, worker, jobs[index])
        results = {index: future.result() for index, future in futures.items()}
    return [results[index] for index in range(len(jobs))]
