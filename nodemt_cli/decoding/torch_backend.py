"""The back end that runs nodemt's own networks in torch."""

import copy
import functools
import logging
from collections.abc import Callable, Mapping, Sequence
from itertools import chain, islice
from typing import TypeVar

import numpy as np

from nodemt_cli.core.devices import explaining_memory, is_out_of_memory
from nodemt_cli.core.errors import InputError, UsageError
from nodemt_cli.data.batching import cut_batches
from nodemt_cli.data.routes import Route
from nodemt_cli.decoding.backend import Hypothesis, Segment
from nodemt_cli.decoding.batch_decoder import BatchDecoder
from nodemt_cli.decoding.segments import cut_segment, join_hypotheses
from nodemt_cli.decoding.solver import explaining_divergence, override_solver
from nodemt_cli.decoding.workers import run_in_workers, worker_count
from nodemt_cli.model.translation_model import TranslationModel
from nodemt_cli.ode.options import SolverOverrides
from nodemt_cli.search.options import MAX_OUTPUT_LENGTH, SearchOptions

logger = logging.getLogger(__name__)

Result = TypeVar("Result")
Work = Callable[[BatchDecoder, list[Segment]], list[Result]]

BATCH_POSITIONS = 40_000  # source positions times hypotheses; bounds memory for long lines and wide beams
BATCH_SCORES = 1 << 24  # hypotheses times target words; bounds it for wide beams over large vocabularies
BATCH_SIZE, CUDA_BATCH_SIZE = 64, 512
LENGTH_WARNINGS = 5


class TorchBackend:
    """Splits long segments, batches all by length, and distributes the batches among workers."""

    def __init__(self, models: Sequence[TranslationModel], options: SearchOptions) -> None:
        if isinstance(options, SolverOverrides):
            models = override_solver(models, options)
        self.models, self.source, self.target = models, models[0].source, models[0].target
        self.routes: Sequence[Route] = models[0].routes
        self.copies_placeholders = all(model.copies_placeholders for model in models)
        self._device = models[0].network.device
        self._configure(options)
        if options.replace_unk and self.target.has_bytes:
            logger.warning("--replace-unk has no effect, since a model with subwords writes no <unk>.")
        if options.fast and any(model.shortlist is None for model in models):
            logger.warning("This checkpoint has no shortlist, so --fast gains little. Newly trained ones do.")
        if (options.replace_unk or options.print_alignment) and self.decoder.attention(["a"], []) is None:
            raise UsageError(
                f"--replace-unk and --print-alignment need attention, which '{models[0].arch}' does not have."
            )

    def with_options(self, options: SearchOptions) -> "TorchBackend":
        other = copy.copy(self)
        other._configure(options)
        return other

    def _configure(self, options: SearchOptions) -> None:
        models, self.options = self.models, options
        self._decoder_of = functools.cache(lambda worker: BatchDecoder(models, options))
        with explaining_divergence():
            self.decoder = self._decoder_of(0)
        fixed = filter(None, (model.network.source_positions for model in models))
        # Under a very wide beam, even one sentence could outgrow a batch.
        self.max_source_len = min(options.max_source_len + 1, BATCH_POSITIONS // options.width, *fixed) - 1
        self._batch_size = options.batch_size or (
            CUDA_BATCH_SIZE if self._device.type == "cuda" else BATCH_SIZE
        )
        self._long_lines = 0

    def search(self, segments: list[Segment], warn: bool = True) -> list[list[Hypothesis]]:
        pieces = [list(cut_segment(segment, self.max_source_len)) for segment in segments]
        for segment, own in zip(segments, pieces, strict=True):
            if warn and len(own) > 1:
                self._warn_of_length(
                    segment.line, len(segment.tokens), f"it is translated in {len(own)} pieces"
                )
        nbest_lists = iter(self._in_batches(BatchDecoder.search, list(chain.from_iterable(pieces))))
        return [
            join_hypotheses(own, list(islice(nbest_lists, len(own))), self.target.pipeline, self.options)
            for own in pieces
        ]

    def score(self, sources: list[Segment], targets: Mapping[int, list[str]]) -> list[Hypothesis]:
        def score(decoder: BatchDecoder, batch: list[Segment]) -> list[Hypothesis]:
            return decoder.score([s.tokens for s in batch], [targets[s.line] for s in batch])

        for line, _, tokens, *_ in sources:
            if max(len(tokens), len(targets[line])) > MAX_OUTPUT_LENGTH:
                raise InputError(
                    f"Line {line + 1} has over {MAX_OUTPUT_LENGTH} tokens. Split it to score it."
                )
            if len(tokens) > self.max_source_len:
                self._warn_of_length(line, len(tokens), "it is scored as far as the model reads")
        return self._in_batches(score, sources)

    def _in_batches(self, work: Work[Result], segments: list[Segment]) -> list[Result]:
        """Return each segment's result, in order. `work` gets batches of segments of similar length."""
        lengths = np.array([len(segment.tokens) + 1 for segment in segments], dtype=int)
        order = np.argsort(lengths, kind="stable")
        width = self.options.width
        most = max(1, min(self._batch_size, BATCH_SCORES // (width * len(self.target.words))))
        cuts = cut_batches(lengths[order], BATCH_POSITIONS // width, most)
        with explaining_memory("Lower --beam or --max-source-len."), explaining_divergence():
            batch_results = run_in_workers(
                lambda worker, cut: self._within_memory(work, worker, [segments[n] for n in order[cut]]),
                cuts,
                [lengths[order[cut]].sum() for cut in cuts],
                worker_count(self._device),
            )
        results = list(chain.from_iterable(batch_results))
        return [results[n] for n in np.argsort(order)]

    def _within_memory(self, work: Work[Result], worker: int, batch: list[Segment]) -> list[Result]:
        """Run a batch. If memory runs out, run it in halves, and make later batches smaller."""
        try:
            return work(self._decoder_of(worker), batch)
        except (MemoryError, RuntimeError) as error:
            if len(batch) == 1 or not is_out_of_memory(error):
                raise
        # The retry is outside the `except` block, where the error still holds the batch's tensors.
        half = (len(batch) + 1) // 2
        if half < self._batch_size:
            self._batch_size = half
            logger.warning("Out of memory, so batches now have at most %d sentences.", half)
        first, second = (self._within_memory(work, worker, part) for part in (batch[:half], batch[half:]))
        return first + second

    def _warn_of_length(self, line: int, length: int, outcome: str) -> None:
        self._long_lines += 1
        if self._long_lines <= LENGTH_WARNINGS:
            more = " Later long lines get no warning." if self._long_lines == LENGTH_WARNINGS else ""
            message = "Line %d has %d tokens, over the limit of %d: %s.%s"
            logger.warning(message, line + 1, length, self.max_source_len, outcome, more)
