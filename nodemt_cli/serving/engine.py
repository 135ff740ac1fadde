"""One thread that translates, and a queue that gives it all the waiting requests together."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

from nodemt_cli.translation.request import Request
from nodemt_cli.translation.translator import Translator

TURN_CHARACTERS = 4000  # of one request, before others get their turn
PATIENCE, LONGEST_WAIT = 0.5, 0.02  # for clients to come back: a share of the last round's time; seconds

Texts = list[list[str]]  # for each line, its translations, best first


class _Turn(NamedTuple):
    translator: Translator
    lines: Sequence[str]
    answer: asyncio.Future[Texts]


class Engine:
    def __init__(self) -> None:
        self._waiting: list[_Turn] = []
        self._arrived = asyncio.Event()

    async def translate(self, translator: Translator, lines: Sequence[str]) -> Texts:
        texts: Texts = []
        for part in _parts(lines):
            self._waiting.append(turn := _Turn(translator, part, asyncio.get_running_loop().create_future()))
            self._arrived.set()
            texts += await turn.answer
        return texts

    async def run(self) -> None:
        with ThreadPoolExecutor(1) as thread:
            while True:
                await self._until_waiting(1)
                turns, self._waiting, began = self._waiting, [], time.monotonic()
                for translator in dict.fromkeys(turn.translator for turn in turns):
                    batch = [turn for turn in turns if turn.translator is translator]
                    results = await asyncio.wrap_future(thread.submit(_together, translator, batch))
                    for turn, result in zip(batch, results, strict=True):
                        _settle(turn.answer, result)
                # Clients that were just answered often ask again at once. A lone one is never kept waiting.
                with suppress(TimeoutError):
                    async with asyncio.timeout(min(LONGEST_WAIT, PATIENCE * (time.monotonic() - began))):
                        await self._until_waiting(len(self._waiting) + len(turns))

    async def _until_waiting(self, count: int) -> None:
        while len(self._waiting) < count:
            self._arrived.clear()
            await self._arrived.wait()


def _parts(lines: Sequence[str]) -> Iterator[Sequence[str]]:
    start = size = 0
    for end, line in enumerate(lines, 1):
        size += len(line) + 1
        if size >= TURN_CHARACTERS or end == len(lines):
            yield lines[start:end]
            start, size = end, 0


def _together(translator: Translator, turns: Sequence[_Turn]) -> list[Texts | Exception]:
    """If the batch fails, each request is tried alone, so that only the bad one fails."""
    try:
        results = translator.translate(Request(line) for turn in turns for line in turn.lines)
        return [[[one.text for one in next(results).hypotheses] for _ in turn.lines] for turn in turns]
    except Exception as error:
        return [_together(translator, [turn])[0] for turn in turns] if turns[1:] else [error]


def _settle(answer: asyncio.Future[Texts], result: Texts | Exception) -> None:
    if answer.cancelled():
        return
    if isinstance(result, Exception):
        answer.set_exception(result)
    else:
        answer.set_result(result)
