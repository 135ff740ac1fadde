"""Shares the models among requests, so that a slow request holds up no other.

Short and long requests have separate threads. Short ones are translated in shared batches, in as many lanes
as the back end can run side by side. Long ones take turns, a part at a time. The work of a request that is
cancelled is dropped unless it has begun.
"""

import asyncio
import math
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

from nodemt_cli.decoding.backend import Backend
from nodemt_cli.translation.options import TranslationOptions
from nodemt_cli.translation.request import Request, Translation
from nodemt_cli.translation.translator import Translator

SHORT_CHARACTERS, TURN_CHARACTERS = 1000, 4000
THREADS = 2  # for long requests
SLOW_SECONDS = 0.25  # after which a lane starts its next batch beside the one that is running
WAIT_SHARE, LONGEST_WAIT = 0.5, 0.02  # to fill a batch: a share of the last batch's time; seconds


class TranslatorPool:
    """Translates on any thread. A `Translator` serves one thread at a time, and all share the weights."""

    def __init__(self, backend: Backend, options: TranslationOptions, *idle: Translator) -> None:
        self._backend, self._options, self._idle = backend, options, list(idle)

    def translate(self, requests: Sequence[Request]) -> list[Translation]:
        try:
            translator = self._idle.pop()
        except IndexError:
            translator = Translator(self._backend.with_options(self._options), self._options)
        try:
            return list(translator.translate(requests))
        finally:
            self._idle.append(translator)


class _Waiting(NamedTuple):
    pool: TranslatorPool
    requests: Sequence[Request]
    answer: asyncio.Future[list[Translation]]


class Scheduler:
    def __init__(self, lanes: int = 1) -> None:
        self._lanes, self._long_threads = lanes, ThreadPoolExecutor(THREADS)
        self._admitted = 0  # short requests that are in a batch
        self._waiting: list[_Waiting] = []
        self._arrived = asyncio.Event()

    async def translate(self, pool: TranslatorPool, requests: Sequence[Request]) -> list[Translation]:
        loop = asyncio.get_running_loop()
        if sum(map(_size, requests)) <= SHORT_CHARACTERS:
            self._waiting.append(waiting := _Waiting(pool, requests, loop.create_future()))
            self._arrived.set()
            return await waiting.answer
        translations = []
        for turn in _split_into_turns(requests):
            translations += await loop.run_in_executor(self._long_threads, pool.translate, turn)
        return translations

    async def run(self) -> None:
        """Batch the short requests, until cancelled."""
        with self._long_threads:
            await asyncio.gather(*(self._run_lane() for _ in range(self._lanes)))

    async def _run_lane(self) -> None:
        """A lane keeps to one thread, whose caches are warm. The other is for when a slow batch holds it."""
        running: dict[asyncio.Task[None], ThreadPoolExecutor] = {}
        with ThreadPoolExecutor(1) as own, ThreadPoolExecutor(1) as spare:
            while True:
                await self._until_waiting(1)
                batch, thread = self._take_batch(), spare if own in running.values() else own
                began, task = time.monotonic(), asyncio.create_task(self._answer(batch, thread))
                running[task] = thread
                task.add_done_callback(running.pop)
                await asyncio.wait([task], timeout=SLOW_SECONDS)
                if len(running) > 1:
                    await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
                # Clients that were just answered often ask again at once, so wait briefly for them.
                with suppress(TimeoutError):
                    async with asyncio.timeout(min(LONGEST_WAIT, WAIT_SHARE * (time.monotonic() - began))):
                        await self._until_waiting(self._share(len(batch) * task.done()))

    def _share(self, expected: int = 0) -> int:
        """Return one lane's share of the requests, with those `expected` soon."""
        waiting = len(self._waiting) + expected
        return min(waiting, math.ceil((waiting + self._admitted) / self._lanes))

    def _take_batch(self) -> list[_Waiting]:
        """Take requests for the model that the oldest one asks for."""
        self._waiting = [item for item in self._waiting if not item.answer.cancelled()]
        batch = [item for item in self._waiting if item.pool is self._waiting[0].pool][: self._share()]
        taken = {item.answer for item in batch}
        self._waiting = [item for item in self._waiting if item.answer not in taken]
        self._admitted += len(batch)
        return batch

    async def _answer(self, batch: Sequence[_Waiting], thread: ThreadPoolExecutor) -> None:
        """Translate a batch. If that fails, retry each request alone, so that only the bad one fails."""
        if not batch:
            return
        requests, loop = [request for item in batch for request in item.requests], asyncio.get_running_loop()
        try:
            translations = iter(await loop.run_in_executor(thread, batch[0].pool.translate, requests))
        except Exception as error:
            if len(batch) > 1:
                for item in batch:
                    await self._answer([item], thread)
                return
            if not batch[0].answer.cancelled():
                batch[0].answer.set_exception(error)
        else:
            for item in batch:
                own = [next(translations) for _ in item.requests]
                if not item.answer.cancelled():
                    item.answer.set_result(own)
        self._admitted -= len(batch)

    async def _until_waiting(self, count: int) -> None:
        while len(self._waiting) < count:
            self._arrived.clear()
            await self._arrived.wait()


def _size(request: Request) -> int:
    return len(request.text) + 1


def _split_into_turns(requests: Sequence[Request]) -> Iterator[Sequence[Request]]:
    start = size = 0
    for end, request in enumerate(requests, 1):
        size += _size(request)
        if size >= TURN_CHARACTERS or end == len(requests):
            yield requests[start:end]
            start, size = end, 0
