"""Shares the models among requests, so that a slow request holds up no other.

Short and long requests have separate threads. Short ones that are waiting are translated in one batch. Long
ones take turns, a part at a time. The work of a request that is cancelled is dropped unless it has begun.
"""

import asyncio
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
THREADS = 2  # for short requests, and as many for long ones
SLOW_SECONDS = 0.25  # after which the next batch starts beside the one that is running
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
    def __init__(self) -> None:
        self._short_threads, self._long_threads = ThreadPoolExecutor(THREADS), ThreadPoolExecutor(THREADS)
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
        running: set[asyncio.Task[None]] = set()
        with self._short_threads, self._long_threads:
            while True:
                await self._until_waiting(1)
                pool, began = self._waiting[0].pool, time.monotonic()
                batch = [item for item in self._waiting if item.pool is pool and not item.answer.cancelled()]
                self._waiting = [item for item in self._waiting if item.pool is not pool]
                running.add(task := asyncio.create_task(self._answer(pool, batch)))
                task.add_done_callback(running.discard)
                await asyncio.wait([task], timeout=SLOW_SECONDS)
                if len(running) >= THREADS:
                    await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
                # Clients that were just answered often ask again at once, so wait briefly for as many.
                with suppress(TimeoutError):
                    async with asyncio.timeout(min(LONGEST_WAIT, WAIT_SHARE * (time.monotonic() - began))):
                        await self._until_waiting(len(self._waiting) + len(batch))

    async def _answer(self, pool: TranslatorPool, batch: Sequence[_Waiting]) -> None:
        """Translate a batch. If that fails, retry each request alone, so that only the bad one fails."""
        requests, loop = [request for item in batch for request in item.requests], asyncio.get_running_loop()
        try:
            translations = iter(await loop.run_in_executor(self._short_threads, pool.translate, requests))
        except Exception as error:
            for item in batch:
                if len(batch) > 1:
                    await self._answer(pool, [item])
                elif not item.answer.cancelled():
                    item.answer.set_exception(error)
        else:
            for item in batch:
                own = [next(translations) for _ in item.requests]
                if not item.answer.cancelled():
                    item.answer.set_result(own)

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
