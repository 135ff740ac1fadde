"""Decoding batches in parallel. One decoding step is too small to use several CPU threads well."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import TypeVar

import torch

Job = TypeVar("Job")
Result = TypeVar("Result")

MAX_WORKERS = 4  # more would only wait for the GIL


def worker_count(device: torch.device) -> int:
    return min(torch.get_num_threads(), MAX_WORKERS) if device.type == "cpu" else 1


def run_in_workers(
    work: Callable[[int, Job], Result], jobs: Sequence[Job], costs: Sequence[float], workers: int
) -> list[Result]:
    """Call `work(worker, job)` for each job. Jobs are assigned by cost, so results are reproducible."""
    workers, threads = min(workers, len(jobs)), torch.get_num_threads()
    if workers <= 1:
        return [work(0, job) for job in jobs]

    def limit_threads() -> None:
        torch.get_num_threads()  # a thread's first use of torch would undo the next line
        torch.set_num_threads(max(1, threads // workers))

    with ExitStack() as stack:
        stack.callback(torch.set_num_threads, threads)
        pools = [ThreadPoolExecutor(1, initializer=limit_threads) for _ in range(workers)]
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
