"""The Python interface to trained models."""

import numbers
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, cast

import numpy as np

from nodemt_cli.core.config import check_names, only_given, warn_of_unused
from nodemt_cli.core.errors import InputError, UsageError
from nodemt_cli.core.user_dir import import_user_dir
from nodemt_cli.data.routes import matching_routes, routes_of
from nodemt_cli.decoding.batched_backend import BatchedBackend
from nodemt_cli.decoding.loading import load_backends
from nodemt_cli.decoding.onnx_backend import OnnxBackend
from nodemt_cli.formats.files.lines import read_lines
from nodemt_cli.ode.options import SolverOverrides
from nodemt_cli.runs.folder import find_checkpoint
from nodemt_cli.translation.options import TranslationOptions
from nodemt_cli.translation.request import Request, Translation
from nodemt_cli.translation.translator import Translator

if TYPE_CHECKING:
    from nodemt_cli.decoding.torch_backend import TorchBackend
    from nodemt_cli.decoding.word_vectors import WordVectors
    from nodemt_cli.layers.seq2seq import Seq2Seq

PathLike = str | os.PathLike[str]
Side = Literal["source", "target"]

_lock = threading.Lock()  # calls share caches of word vectors, and torch's threads


class Model:
    """One trained model, or an ensemble. Get one from `load`."""

    def __init__(
        self,
        backend_for: Callable[[TranslationOptions], BatchedBackend],
        source_lang: str | None = None,
        target_lang: str | None = None,
    ) -> None:
        self._backend_for, self._options = backend_for, TranslationOptions()
        self._backend = backend_for(self._options)
        self._translator: Translator | None = None
        self._defaults = only_given({"source_lang": source_lang, "target_lang": target_lang})
        self.directions = [(r.direction.source, r.direction.target) for r in routes_of(self._backend)]
        first = matching_routes(self._backend, source_lang, target_lang)[0].direction
        self.source_lang: str = first.source
        self.target_lang: str = first.target

    @property
    def network(self) -> "Seq2Seq":
        """The torch module. For an ensemble, it is the member that `word_vectors` uses."""
        return self._in_torch().first.network

    def translate(self, lines: Iterable[str | Request], **options: Any) -> list[str]:
        """Return the best translation of each line. `options` are generate's, as in `beam=1, lenpen=0.6`."""
        return [translation.text for translation in self.generate(lines, **options)]

    def generate(
        self,
        lines: Iterable[str | Request],
        *,
        target_prefix: PathLike | Iterable[str] | None = None,
        **options: Any,
    ) -> list[Translation]:
        """Return each line's `nbest` hypotheses with scores, and alignments if `print_alignment` is set."""
        chosen, requests = self._chosen(options), _requests(lines, target_prefix)
        with _lock:
            return list(self._translator_with(chosen).translate(requests))

    def score_references(
        self, lines: Iterable[str], references: Iterable[str], **options: Any
    ) -> list[Translation]:
        """Score references. As in `generate`, but each line's one hypothesis is its reference."""
        chosen = self._chosen(options, scoring=True)
        lines, references = _strings(lines), _strings(references)
        if len(lines) != len(references):
            raise InputError(
                f"There are {len(lines)} lines but {len(references)} references. Give one for each."
            )
        with _lock:
            return list(self._translator_with(chosen).score_references(map(Request, lines, references)))

    def word_vectors(
        self, words: Iterable[str], side: Side = "source", times: Iterable[float] | None = None, **solver: Any
    ) -> np.ndarray:
        """Return an array [words, dim], or with `times` from 0 to 1, the ODE's h(t) as [words, times, dim].

        A word that the tokenizer cuts up gets the mean of its tokens' vectors. Character models give any
        spelling its own vector; tables give all unknown words the same one. `solver` takes `ode_solver`,
        `ode_steps` and the like.
        """
        with self._word_vectors(words, side, solver) as vectors:
            return vectors.vectors() if times is None else vectors.paths(_times(times))

    def solver_statistics(self, words: Iterable[str], side: Side = "source", **solver: Any) -> dict[str, Any]:
        """Return the solver's steps and error when it solves these words as one batch."""
        with self._word_vectors(words, side, solver) as vectors:
            return vectors.solver_statistics()

    def _chosen(self, given: dict[str, Any], scoring: bool = False) -> TranslationOptions:
        check_names(given, TranslationOptions.names(), "translation")
        options = TranslationOptions(**self._defaults | only_given(given))
        warn_of_unused(only_given(given), options.unused(scoring))
        return options

    def _use(self, options: TranslationOptions) -> None:
        """Make the back end follow these options. All directions share it, with its caches."""
        options = replace(options, source_lang=None, target_lang=None)
        if options != self._options:
            self._backend, self._options = self._backend_for(options), options

    def _translator_with(self, options: TranslationOptions) -> Translator:
        if self._translator is None or options != self._translator.options:
            self._use(options)
            self._translator = Translator(self._backend, options)
        return self._translator

    def _in_torch(self) -> "TorchBackend":
        if isinstance(self._backend, OnnxBackend):
            raise UsageError("An ONNX file only translates and scores. Load the model's checkpoint.")
        return cast("TorchBackend", self._backend)

    @contextmanager
    def _word_vectors(
        self, words: Iterable[str], side: Side, solver: dict[str, Any]
    ) -> Iterator["WordVectors"]:
        self._in_torch()
        from nodemt_cli.decoding.word_vectors import WordVectors

        if side not in ("source", "target"):
            raise UsageError(f"side must be 'source' or 'target', not {side!r}.")
        check_names(solver, SolverOverrides.names(), "the solver")
        with _lock:
            self._use(replace(self._options, **vars(SolverOverrides(**solver))))
            with self._backend.computing():
                yield WordVectors(self._in_torch().first, side, _strings(words))


def load(
    path: PathLike,
    *more: PathLike,
    device: str = "auto",
    user_dir: PathLike | None = None,
    source_lang: str | None = None,
    target_lang: str | None = None,
) -> Model:
    """Load a checkpoint, a run's folder or an ONNX export. Several make an ensemble.

    For a model with several directions, the languages are the defaults of later calls.
    """
    import_user_dir(None if user_dir is None else Path(user_dir))
    paths = [find_checkpoint(Path(name)) for name in (path, *more)]
    return Model(load_backends(paths, device), source_lang, target_lang)


def _requests(lines: Iterable[str | Request], prefixes: PathLike | Iterable[str] | None) -> list[Request]:
    given = list(lines) if isinstance(lines, Iterable) and not isinstance(lines, str) else [None]
    _strings([line.text if isinstance(line, Request) else line for line in given])
    requests = [line if isinstance(line, Request) else Request(str(line)) for line in given]
    if prefixes is None:
        return requests
    prefixes = _strings(read_lines(Path(prefixes)) if isinstance(prefixes, str | os.PathLike) else prefixes)
    if len(prefixes) != len(requests):
        raise InputError(f"There are {len(requests)} lines but {len(prefixes)} prefixes. Give one for each.")
    return [replace(request, prefix=prefix) for request, prefix in zip(requests, prefixes, strict=True)]


def _strings(values: Iterable[Any]) -> list[str]:
    strings = None if isinstance(values, str) or not isinstance(values, Iterable) else list(values)
    if strings is None or not all(isinstance(value, str) for value in strings):
        raise UsageError("Give a list of strings, even for one: ['text'].")
    return strings


def _times(values: Any) -> list[float]:
    values = values.tolist() if hasattr(values, "tolist") else values  # an array or a tensor
    times = list(values) if isinstance(values, Iterable) else []
    if not times or not all(isinstance(t, numbers.Real) and 0 <= float(t) <= 1 for t in times):
        raise UsageError(f"times must be a list of numbers from 0 to 1, such as [0, 0.5, 1], not {values!r}.")
    return list(map(float, times))
