"""Batches side by side. A decoding step is too small to share out well among a CPU's threads."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import TypeVar

import torch

Job = TypeVar("Job")
Result = TypeVar("Result")

MAX_WORKERS = 4  # more would only wait for Python's lock


def worker_count(device: torch.device) -> int:
    return min(torch.get_num_threads(), MAX_WORKERS) if device.type == "cpu" else 1


def share_out(
    work: Callable[[int, Job], Result], jobs: Sequence[Job], costs: Sequence[float], workers: int
) -> list[Result]:
    """`work(worker, job)` for each job. The costs decide who does which, so that results repeat exactly."""
    workers, threads = min(workers, len(jobs)), torch.get_num_threads()
    if workers <= 1:
        return [work(0, job) for job in jobs]

    def take_share() -> None:
        torch.get_num_threads()  # a thread's first use of torch would undo the next line
        torch.set_num_threads(max(1, threads // workers))

    with ExitStack() as stack:
        stack.callback(torch.set_num_threads, threads)
        pools = [ThreadPoolExecutor(1, initializer=take_share) for _ in range(workers)]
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
