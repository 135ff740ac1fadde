"""What the back ends share: splitting long segments, batching by length, and workers."""

import copy
import functools
import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from itertools import chain
from typing import Self, TypeVar

import numpy as np

from nodemt_cli.core.errors import InputError, UsageError
from nodemt_cli.data.cutting import cut_batches
from nodemt_cli.data.routes import StoredModel
from nodemt_cli.decoding.backend import Hypothesis, Segment
from nodemt_cli.decoding.batch_decoder import BatchDecoder
from nodemt_cli.decoding.engine import Engine, check_ensemble
from nodemt_cli.decoding.segments import LengthLimit
from nodemt_cli.search.options import MAX_OUTPUT_LENGTH, SearchOptions

logger = logging.getLogger(__name__)

Result = TypeVar("Result")
Work = Callable[[BatchDecoder, list[Segment]], list[Result]]

BATCH_POSITIONS = 40_000  # source positions times hypotheses; bounds memory for long lines and wide beams
BATCH_SCORES = 1 << 24  # hypotheses times target words; bounds it for wide beams over large vocabularies


class BatchedBackend:
    """Splits long segments, batches all by length, and distributes the batches among workers."""

    best_positions = BATCH_POSITIONS  # the limit unless --batch-size is given

    def __init__(
        self,
        models: Sequence[StoredModel],
        options: SearchOptions,
        batch_size: int,
        positions: Sequence[int] = (),
    ) -> None:
        """`batch_size` is the runtime's default. `positions` are any models' fixed lengths of a source."""
        check_ensemble(models)
        self.models, self.source, self.target = models, models[0].source, models[0].target
        self.routes = models[0].routes
        self.copies_placeholders = all(model.copies_placeholders for model in models)
        self._default_batch_size, self._positions = batch_size, positions
        self._configure(options)
        if options.replace_unk and self.target.has_bytes:
            logger.warning("--replace-unk has no effect, since a model with subwords writes no <unk>.")

    @property
    def parallel_searches(self) -> int:
        """How many threads gain from searching at once, each with its own `with_options` copy."""
        return 1

    def _engine(self) -> Engine:
        """Return an engine for one worker, with the current options."""
        raise NotImplementedError

    def _run(self, work: Callable[[int, slice], Result], cuts: list[slice], costs: list[int]) -> list[Result]:
        """Call `run_in_workers` with as many workers as suit the runtime."""
        raise NotImplementedError

    def computing(self) -> AbstractContextManager[object]:
        """Return the context of one batch. It raises MemoryError if the runtime runs out of memory."""
        raise NotImplementedError

    def word_paths(self) -> dict[str, list[list[float]]]:
        """Return the states of frequent source words from t = 0 to 1, if the back end can show an ODE's."""
        return {}

    def with_options(self, options: SearchOptions) -> Self:
        other = copy.copy(self)
        other._configure(options)
        return other

    def _configure(self, options: SearchOptions) -> None:
        self.options = options
        self._decoder_of = functools.cache(lambda worker: BatchDecoder(self._engine(), options))
        with self.computing():
            self.decoder = self._decoder_of(0)
        # Under a very wide beam, even one sentence could outgrow a batch.
        longest = min(options.max_source_len + 1, BATCH_POSITIONS // options.width, *self._positions)
        self.max_source_len = longest - 1
        self._limit = LengthLimit(self.max_source_len, self.target.pipeline, options)
        self._batch_size = options.batch_size or self._default_batch_size

    def search(self, segments: list[Segment], warn: bool = True) -> list[list[Hypothesis]]:
        return self._limit.in_pieces(functools.partial(self._in_batches, BatchDecoder.search), segments, warn)

    def score(self, sources: list[Segment], targets: Mapping[int, list[str]]) -> list[Hypothesis]:
        def score(decoder: BatchDecoder, batch: list[Segment]) -> list[Hypothesis]:
            return decoder.score([s.tokens for s in batch], [targets[s.line] for s in batch])

        for source in sources:
            if max(len(source.tokens), len(targets[source.line])) > MAX_OUTPUT_LENGTH:
                raise InputError(
                    f"Line {source.line + 1} has over {MAX_OUTPUT_LENGTH} tokens. Split it to score it."
                )
            if len(source.tokens) > self.max_source_len:
                self._limit.warn(source, "it is scored as far as the model reads")
        return self._in_batches(score, sources)

    def _in_batches(self, work: Work[Result], segments: list[Segment]) -> list[Result]:
        """Return each segment's result, in order. `work` gets batches of segments of similar length."""
        lengths = np.array([len(segment.tokens) + 1 for segment in segments], dtype=int)
        order = np.argsort(lengths, kind="stable")
        width = self.options.width
        most = max(1, min(self._batch_size, BATCH_SCORES // (width * len(self.target.words))))
        positions = BATCH_POSITIONS if self.options.batch_size else self.best_positions
        cuts = cut_batches(lengths[order], positions // width, most)
        batch_results = self._run(
            lambda worker, cut: self._within_memory(work, worker, [segments[n] for n in order[cut]]),
            cuts,
            [lengths[order[cut]].sum() for cut in cuts],
        )
        results = list(chain.from_iterable(batch_results))
        return [results[n] for n in np.argsort(order)]

    def _within_memory(self, work: Work[Result], worker: int, batch: list[Segment]) -> list[Result]:
        """Run a batch. If memory runs out, run it in halves, and make later batches smaller."""
        try:
            with self.computing():
                return work(self._decoder_of(worker), batch)
        except MemoryError as error:
            if len(batch) == 1:
                raise UsageError("Out of memory. Lower --beam or --max-source-len.") from error
        # The retry is outside the `except` block, where the error still holds the batch's tensors.
        half = (len(batch) + 1) // 2
        if half < self._batch_size:
            self._batch_size = half
            logger.warning("Out of memory, so batches now have at most %d sentences.", half)
        first, second = (self._within_memory(work, worker, part) for part in (batch[:half], batch[half:]))
        return first + second
