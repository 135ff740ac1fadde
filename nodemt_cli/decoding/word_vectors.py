"""Inspecting a model's word vectors, their paths through the ODE, and the solver's work on them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nodemt_cli.core.errors import InputError, UsageError
from nodemt_cli.data.tokens import Tokens
from nodemt_cli.decoding.ensemble import ModelStepper
from nodemt_cli.layers.words import CharacterWords
from nodemt_cli.model.translation_model import TranslationModel
from nodemt_cli.ode.block import OdeBlock

PATH_WORDS, PATH_STEPS = 12, 10


class WordVectors:
    """The given words on one side of a model. A word of several tokens gets their mean."""

    def __init__(self, stepper: ModelStepper, side: str, words: Sequence[str]) -> None:
        language = getattr(stepper.model, side)
        tokenised = [language.pipeline.encode(word) for word in words]
        if not all(tokenised):
            raise InputError(f"Word {tokenised.index([]) + 1} is blank, so it has no vector.")
        self._arch, self._side = stepper.model.arch, side
        self._encoder = getattr(stepper.network, f"{side}_words")
        self._lookup = getattr(stepper, f"{side}_words")
        self._lengths = list(map(len, tokenised))
        # All tokens in one row. Its EOS keeps it from being empty, and `_means` leaves that out.
        row = [token for tokens in tokenised for token in tokens]
        self._tokens = Tokens.from_words([row], language).to(stepper.network.device)

    def vectors(self) -> np.ndarray:
        """Return the vectors [words, dim] that decoding uses."""
        return self._means(self._lookup(self._tokens)[0])

    def paths(self, times: Sequence[float]) -> np.ndarray:
        """Return the states [words, times, dim]: the CNN's output at t = 0, the word's vector at t = 1."""
        block = self._ode_block()
        starts, rows = self._encoder.distinct_starts(self._tokens)
        grid = block.choose_grid(self._encoder.frequent_starts())
        return self._means(block.path(starts, times, grid)[rows[0]])

    def solver_statistics(self) -> dict[str, Any]:
        block = self._ode_block()
        if not self._lengths:
            raise InputError("Give at least one word to solve.")
        starts, _ = self._encoder.distinct_starts(self._tokens.with_ids(self._tokens.ids[0, :-1]))
        end, statistics, _ = block.solve(starts)
        return {
            "solver": block.options.ode_solver,
            "nfe": len(statistics.forward),
            "times": list(statistics.forward),
            "accepted_steps": len(statistics.accepted) if block.options.adaptive else block.options.ode_steps,
            "rejected_steps": len(statistics.rejected),
            "error": block.relative_error(starts, end),
        }

    def _ode_block(self) -> OdeBlock:
        if not (isinstance(self._encoder, CharacterWords) and isinstance(self._encoder.block, OdeBlock)):
            raise UsageError(
                f"The {self._side} words of '{self._arch}' do not come from a character CNN and an ODE, so "
                "they have no paths and no solver. Train with --word-encoder ode, as node-t-concat does."
            )
        return self._encoder.block

    def _means(self, vectors: Tensor) -> np.ndarray:
        means = [word.mean(dim=0) for word in vectors[:-1].split(self._lengths)] if self._lengths else []
        return (torch.stack(means) if means else vectors[:0]).float().cpu().numpy()


@torch.inference_mode()
def frequent_word_paths(model: TranslationModel) -> dict[str, list[list[float]]]:
    """Return the states of frequent source words from t = 0 to 1, or nothing if the model has no ODE."""
    encoder, words = model.network.source_words, model.source.words
    if not (isinstance(encoder, CharacterWords) and isinstance(encoder.block, OdeBlock)):
        return {}
    chosen = [word for word in words.ordinary if word.isalpha() and len(word) > 3][:PATH_WORDS]
    chosen = chosen or words.ordinary[:PATH_WORDS]
    if not chosen:
        return {}
    paths = encoder.block.fine_path(
        encoder.cnn(encoder.spellings[[words.index(word) for word in chosen]]), PATH_STEPS
    )
    return dict(zip(chosen, paths.tolist(), strict=True))
