"""The Python interface to trained models."""

import numbers
import os
import threading
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch

from nodemt_cli.core.config import check_names, only_given, warn_of_unused
from nodemt_cli.core.errors import InputError, UsageError
from nodemt_cli.core.user_dir import import_user_dir
from nodemt_cli.decoding.solver import explaining_divergence
from nodemt_cli.decoding.torch_backend import TorchBackend
from nodemt_cli.decoding.word_vectors import WordVectors
from nodemt_cli.formats.files.lines import read_lines
from nodemt_cli.layers.seq2seq import Seq2Seq
from nodemt_cli.model.translation_model import TranslationModel, load_models
from nodemt_cli.ode.options import SolverOverrides
from nodemt_cli.runs.folder import find_checkpoint
from nodemt_cli.translation.options import TranslationOptions
from nodemt_cli.translation.request import Request, Translation
from nodemt_cli.translation.translator import Translator

PathLike = str | os.PathLike[str]
Side = Literal["source", "target"]

_lock = threading.Lock()  # calls share caches of word vectors, and torch's threads


class Model:
    """One trained model, or an ensemble. Get one from `load`."""

    def __init__(self, models: Sequence[TranslationModel]) -> None:
        self._models = models
        self._use(TranslationOptions())
        self.source_lang: str = models[0].source.code
        self.target_lang: str = models[0].target.code

    @property
    def network(self) -> Seq2Seq:
        """The torch module. For an ensemble, it is the member that `word_vectors` uses."""
        return self._backend.decoder.ensemble.steppers[0].network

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
        chosen, requests = _translation_options(options), _requests(lines, target_prefix)
        with _lock:
            return list(self._translator_with(chosen).translate(requests))

    def score_references(
        self, lines: Iterable[str], references: Iterable[str], **options: Any
    ) -> list[Translation]:
        """Score references. As in `generate`, but each line's one hypothesis is its reference."""
        chosen = _translation_options(options, scoring=True)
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
        with _lock, torch.inference_mode(), explaining_divergence():
            vectors = self._word_vectors(words, side, solver)
            return vectors.vectors() if times is None else vectors.paths(_times(times))

    def solver_statistics(self, words: Iterable[str], side: Side = "source", **solver: Any) -> dict[str, Any]:
        """Return the solver's steps and error when it solves these words as one batch."""
        with _lock, torch.inference_mode(), explaining_divergence():
            return self._word_vectors(words, side, solver).solver_statistics()

    def _use(self, options: TranslationOptions) -> None:
        self._backend = TorchBackend(self._models, options)
        self._translator = Translator(self._backend, options)

    def _translator_with(self, options: TranslationOptions) -> Translator:
        if options != self._translator.options:
            self._use(options)
        return self._translator

    def _word_vectors(self, words: Iterable[str], side: Side, solver: dict[str, Any]) -> WordVectors:
        if side not in ("source", "target"):
            raise UsageError(f"side must be 'source' or 'target', not {side!r}.")
        check_names(solver, SolverOverrides.names(), "the solver")
        options = replace(self._translator.options, **vars(SolverOverrides(**solver)))
        self._translator_with(options)
        return WordVectors(self._backend.decoder.ensemble.steppers[0], side, _strings(words))


def load(path: PathLike, *more: PathLike, device: str = "auto", user_dir: PathLike | None = None) -> Model:
    """Load a checkpoint or a run's folder. Several make an ensemble."""
    import_user_dir(None if user_dir is None else Path(user_dir))
    with torch.inference_mode(False):  # a field may need autograd, which refuses weights made in that mode
        return Model(load_models([find_checkpoint(Path(name)) for name in (path, *more)], device))


def _translation_options(given: dict[str, Any], scoring: bool = False) -> TranslationOptions:
    check_names(given, TranslationOptions.names(), "translation")
    options = TranslationOptions(**only_given(given))
    warn_of_unused(only_given(given), options.unused(scoring))
    return options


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
    values = values.tolist() if isinstance(values, torch.Tensor | np.ndarray) else values
    times = list(values) if isinstance(values, Iterable) else []
    if not times or not all(isinstance(t, numbers.Real) and 0 <= float(t) <= 1 for t in times):
        raise UsageError(f"times must be a list of numbers from 0 to 1, such as [0, 0.5, 1], not {values!r}.")
    return list(map(float, times))
