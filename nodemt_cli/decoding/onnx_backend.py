"""The back end that runs exported models in ONNX Runtime, on a CPU. It never imports torch."""

import functools
import math
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

import numpy as np

from nodemt_cli.core.errors import UsageError
from nodemt_cli.core.options import flag
from nodemt_cli.data.open_vocabulary import OpenVocabulary, padded_ids
from nodemt_cli.data.vocabulary import BOS, EOS, PAD, UNK
from nodemt_cli.decoding.batched_backend import BatchedBackend, Result
from nodemt_cli.decoding.engine import ForcedDecoding, Sentences
from nodemt_cli.decoding.onnx_network import Decoding, OnnxNetwork
from nodemt_cli.decoding.workers import run_in_workers
from nodemt_cli.model.onnx_file import read_onnx_file
from nodemt_cli.ode.options import SolverOverrides
from nodemt_cli.search.interfaces import Continuations
from nodemt_cli.search.options import SearchOptions

BATCH_SIZE = 64
MAX_WORKERS = 8  # more would only wait for the GIL
LARGE_MODEL = 50 << 20  # bytes of graphs; one step of such a model has enough work for several threads


def load_networks(paths: Sequence[Path], threads: int | None) -> list[OnnxNetwork]:
    models = list(map(read_onnx_file, paths))
    is_large = any(sum(map(len, model.graphs.values())) > LARGE_MODEL for model in models)
    each = (threads or _usable_threads()) if is_large else 1
    return [OnnxNetwork(model, each, path) for model, path in zip(models, paths, strict=True)]


@functools.cache
def _usable_threads() -> int:
    """Count the cores that this process may use. As in torch, OMP_NUM_THREADS can lower that."""
    import joblib  # late, since a first sentence does not need it

    given = os.environ.get("OMP_NUM_THREADS", "")
    return min(joblib.cpu_count(), int(given) if given.isdecimal() and int(given) else sys.maxsize)


class OnnxBackend(BatchedBackend):
    best_positions = 6400  # with long sentences, a larger batch's keys and values outgrow the CPU's cache

    def __init__(self, networks: Sequence[OnnxNetwork], threads: int | None, options: SearchOptions) -> None:
        if isinstance(options, SolverOverrides) and (changes := options.solver_changes):
            raise UsageError(f"An ONNX file has its solver built in. Leave out {flag(min(changes))}.")
        self._networks, self._threads = networks, threads
        super().__init__([network.model for network in networks], options, BATCH_SIZE)

    @property
    def parallel_searches(self) -> int:
        return min(self._threads or _usable_threads(), MAX_WORKERS)

    def _engine(self) -> "OnnxEngine":
        return OnnxEngine(self._networks, self.options.temperature)

    def _run(self, work: Callable[[int, slice], Result], cuts: list[slice], costs: list[int]) -> list[Result]:
        return run_in_workers(work, cuts, costs, min(self.parallel_searches, len(cuts)) if cuts[1:] else 1)

    def computing(self) -> AbstractContextManager[object]:
        return np.errstate(divide="ignore", invalid="ignore")  # a probability may be 0


class OnnxEngine:
    """An `Engine` over exported models."""

    def __init__(self, networks: Sequence[OnnxNetwork], temperature: float) -> None:
        self.networks = sorted(networks, key=lambda network: network.speller is None)
        self.source, self.target = networks[0].model.source, networks[0].model.target
        self.temperature, self.spells = temperature, self.networks[0].speller is not None

    def stepper(
        self, sentences: Sentences, vocabulary: OpenVocabulary, forced: Sequence[int] = ()
    ) -> "OnnxStepper":
        return OnnxStepper(self, sentences, vocabulary)

    def force_decode(
        self, sentences: Sentences, targets: Sequence[list[int]], vocabulary: OpenVocabulary, scored: bool
    ) -> ForcedDecoding:
        stepper, positions = self.stepper(sentences, vocabulary), max(map(len, sentences)) + 1
        ids = padded_ids([[BOS, *target, EOS] for target in targets]).T.copy()
        features, attention, scores = [], [], []
        for tokens, following in zip(ids, ids[1:], strict=False):
            weights = []
            for member in stepper.members:
                member.advance(tokens)
                weights.append(member.arrays["attention"][:, member.network.model.prompts.before_source :])
            features.append(stepper.members[0].arrays["features"])
            attention.append(sum(own[:, :positions] for own in weights) / len(weights))
            if scored:
                log_probs = stepper.log_probs()
                own = log_probs[np.arange(len(tokens)), following]
                scores.append(np.where(own > -np.inf, own, log_probs[:, UNK]))
        return ForcedDecoding(
            np.stack(features, 1), np.stack(attention, 1), np.stack(scores, 1) if scored else None
        )

    def spell(self, features: np.ndarray) -> np.ndarray:
        return self.networks[0].spell(features)


class OnnxStepper:
    """In a plain step, the graph finds the best tokens. In any other, NumPy does, from all the logits."""

    def __init__(self, engine: OnnxEngine, sentences: Sentences, vocabulary: OpenVocabulary) -> None:
        self.members = [Decoding(network, sentences, vocabulary) for network in engine.networks]
        self._temperature, self._words, self._width = (
            engine.temperature,
            len(engine.target.words),
            len(vocabulary),
        )
        self._banned = [PAD, BOS, UNK] if engine.target.has_bytes else [PAD, BOS]
        first, *others = engine.networks
        self._is_plain = not others and engine.temperature == 1 and self._width <= first.width

    def step(self, tokens: np.ndarray, count: int, wanted: np.ndarray | None = None) -> Continuations:
        for member in self.members:
            member.advance(tokens)
        if self._is_plain and wanted is None and count < self._words:
            return self.members[0].best(count)
        log_probs = self.log_probs()
        log_probs[:, self._banned] = -np.inf
        columns = (-log_probs).argpartition(min(count, self._width) - 1, axis=1)[:, :count]
        columns = np.take_along_axis(columns, (-np.take_along_axis(log_probs, columns, 1)).argsort(axis=1), 1)
        columns = columns if wanted is None else np.column_stack([wanted, columns])
        return Continuations(columns, np.take_along_axis(log_probs, columns, 1))

    def select(self, rows: np.ndarray, sentences: np.ndarray | None = None) -> None:
        for member in self.members:
            member.select(rows, sentences)

    def log_probs(self) -> np.ndarray:
        """Return the last step's log-probabilities [hypotheses, words and rare words]."""
        first, *others = map(self._own_log_probs, self.members)
        return (
            functools.reduce(np.logaddexp, others, first) - math.log(len(self.members)) if others else first
        )

    def _own_log_probs(self, member: Decoding) -> np.ndarray:
        logits = member.logits()
        log_probs = np.full((len(logits), self._width), -np.inf, np.float32)
        log_probs[:, : self._words] = _log_softmax(logits[:, : self._words])
        if member.network.copies:
            choice, columns = member.arrays["choice"], member.columns
            log_probs += np.log(choice[:, :1])
            np.logaddexp.at(log_probs, (np.arange(len(columns))[:, None], columns), np.log(choice[:, 1:]))
        return log_probs if self._temperature == 1 else _log_softmax(log_probs / self._temperature)


def _log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted = logits - logits.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
