"""Batches the waiting requests for the one thread that translates."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

from nodemt_cli.translation.request import Request
from nodemt_cli.translation.translator import Translator

TURN_CHARACTERS = 4000  # of one request in one batch, so that a long request lets others through
WAIT_SHARE, LONGEST_WAIT = 0.5, 0.02  # to fill a batch: a share of the last batch's time; seconds

Texts = list[list[str]]  # for each line, its translations, best first


class _Turn(NamedTuple):
    translator: Translator
    lines: Sequence[str]
    answer: asyncio.Future[Texts]


class Scheduler:
    def __init__(self) -> None:
        self._waiting: list[_Turn] = []
        self._arrived = asyncio.Event()

    async def translate(self, translator: Translator, lines: Sequence[str]) -> Texts:
        texts: Texts = []
        for part in _split_into_turns(lines):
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
                    results = await asyncio.wrap_future(thread.submit(_translate_batch, translator, batch))
                    for turn, result in zip(batch, results, strict=True):
                        _set_result(turn.answer, result)
                # Clients that were just answered often ask again at once, so wait briefly for as many.
                with suppress(TimeoutError):
                    async with asyncio.timeout(min(LONGEST_WAIT, WAIT_SHARE * (time.monotonic() - began))):
                        await self._until_waiting(len(self._waiting) + len(turns))

    async def _until_waiting(self, count: int) -> None:
        while len(self._waiting) < count:
            self._arrived.clear()
            await self._arrived.wait()


def _split_into_turns(lines: Sequence[str]) -> Iterator[Sequence[str]]:
    start = size = 0
    for end, line in enumerate(lines, 1):
        size += len(line) + 1
        if size >= TURN_CHARACTERS or end == len(lines):
            yield lines[start:end]
            start, size = end, 0


def _translate_batch(translator: Translator, turns: Sequence[_Turn]) -> list[Texts | Exception]:
    """Translate turns in one batch. If that fails, retry each alone, so that only the bad one fails."""
    try:
        results = translator.translate(Request(line) for turn in turns for line in turn.lines)
        return [
            [[hypothesis.text for hypothesis in next(results).hypotheses] for _ in turn.lines]
            for turn in turns
        ]
    except Exception as error:
        return [_translate_batch(translator, [turn])[0] for turn in turns] if turns[1:] else [error]


def _set_result(answer: asyncio.Future[Texts], result: Texts | Exception) -> None:
    if answer.cancelled():
        return
    if isinstance(result, Exception):
        answer.set_exception(result)
    else:
        answer.set_result(result)
