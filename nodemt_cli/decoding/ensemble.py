"""The torch engine: one model, an ensemble, or an ensemble on a shortlist."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from nodemt_cli.core.errors import FormatError
from nodemt_cli.core.transfer import take_rows, to_device, to_host, true_rows
from nodemt_cli.data.open_vocabulary import WORD_POSITIONS, OpenVocabulary
from nodemt_cli.data.tokens import Tokens, padded
from nodemt_cli.data.vocabulary import BOS, EOS, UNK
from nodemt_cli.decoding.engine import ForcedDecoding, Sentences
from nodemt_cli.decoding.torch_stepper import TorchStepper
from nodemt_cli.layers.pointer import mix_in_copies
from nodemt_cli.layers.seq2seq import NetworkState, NetworkStep
from nodemt_cli.layers.words import frozen
from nodemt_cli.model.translation_model import TranslationModel

Output = Callable[[Tensor], Tensor]  # a model's features [hypotheses, dim] to its logits


class ModelState(NamedTuple):
    network: NetworkState
    # The last step's features [hypotheses, dim], kept only for a character decoder: if the search chose
    # <unk> there, the next step spells the word from them.
    features: Tensor | None = None

    def select(self, rows: Tensor, sentences: Tensor | None = None) -> "ModelState":
        features = None if self.features is None else self.features.index_select(0, rows)
        return ModelState(self.network.select(rows, sentences), features)


@dataclass(frozen=True)
class EnsembleState:
    models: Sequence[ModelState]
    rare: Tensor  # the spellings of the batch's words beyond the target vocabulary, which have ids after it

    def select(self, rows: Tensor, sentences: Tensor | None = None) -> "EnsembleState":
        return EnsembleState([state.select(rows, sentences) for state in self.models], self.rare)


class Shortlist(NamedTuple):
    """The part of the open vocabulary that is scored."""

    words: Tensor  # sorted ids
    outputs: Sequence[Output]  # each model's output layer over the known ones


class ModelStepper:
    """One model in eval mode, with caches of its word vectors."""

    def __init__(self, model: TranslationModel) -> None:
        self.model = model
        self.network = model.network.eval()
        self.source_words = frozen(self.network.source_words)
        self.target_words = frozen(self.network.target_words)

    def start(self, sentences: Sentences, vocabulary: OpenVocabulary) -> ModelState:
        """Encode the sentences. With a pointer, their words are added to the target's `vocabulary`."""
        network, source, copy_ids = self.network, Tokens.from_words(sentences, self.model.source), None
        if network.pointer:
            source = source.with_factors(sentences, self.model.source)
            copy_ids = padded([[*map(vocabulary.index, sentence), EOS] for sentence in sentences])
            copy_ids = to_device(copy_ids, network.device)
        encoded = network.read_source(source.to(network.device), copy_ids, self.source_words)
        return ModelState(network.start(encoded))

    def step(self, tokens: Tokens, state: ModelState) -> tuple[NetworkStep, ModelState]:
        """Decode one token [hypotheses]."""
        inputs = tokens if state.features is None else self._with_unknown_spelled(tokens, state.features)
        step = self.network.step(tokens.ids, self.target_words(inputs), state.network)
        return step, ModelState(step.state, step.features if self.network.speller else None)

    def _with_unknown_spelled(self, tokens: Tokens, features: Tensor) -> Tokens:
        """Replace each <unk> by its spelling, since the decoder never reads <unk> in training."""
        ids = to_host(tokens.ids)
        rows = true_rows(ids == UNK)
        if not (len(rows) and self.network.speller):
            return tokens
        spellings = self.network.speller.spell(take_rows(features, rows))[:, :WORD_POSITIONS]
        first_free_id = len(self.model.target.words) + len(tokens.rare)
        ids = ids.index_put((rows,), first_free_id + torch.arange(len(rows)))
        return Tokens(to_device(ids, features.device), torch.cat([tokens.rare, spellings]))


class Ensemble:
    """An `Engine` over our own networks. It caches word vectors, so each thread needs its own."""

    @torch.inference_mode()
    def __init__(
        self, models: Sequence[TranslationModel], temperature: float = 1.0, fast: bool = False
    ) -> None:
        first = models[0]
        if not all(weight.sum().isfinite() for model in models for weight in model.network.parameters()):
            raise FormatError("The model's weights are not all finite numbers. Use another checkpoint.")
        self.steppers = [ModelStepper(m) for m in sorted(models, key=lambda m: m.network.speller is None)]
        self.source, self.target, self.device = first.source, first.target, first.network.device
        self.temperature, self._fast = temperature, fast
        self.spells = self.steppers[0].network.speller is not None
        self._outputs: Sequence[Output] = [stepper.network.output for stepper in self.steppers]
        self.copies = any(model.network.pointer for model in models)

    def stepper(
        self, sentences: Sentences, vocabulary: OpenVocabulary, forced: Sequence[int] = ()
    ) -> TorchStepper:
        state = self.start(sentences, vocabulary)
        if not self._fast:
            return TorchStepper(self, state)
        copied = [vocabulary.index(word) for words in sentences for word in words] if self.copies else []
        shortlisted = ShortlistedEnsemble(self, sentences, [*copied, *forced])
        return TorchStepper(shortlisted, state, shortlisted.words.numpy())

    def start(self, sentences: Sentences, vocabulary: OpenVocabulary) -> EnsembleState:
        """Encode the sentences. Ids are those of `vocabulary`, which gains the words that can be copied."""
        states = [stepper.start(sentences, vocabulary) for stepper in self.steppers]
        return EnsembleState(states, to_device(torch.from_numpy(vocabulary.spellings()), self.device))

    def step(
        self, tokens: Tensor, state: EnsembleState, shortlist: Shortlist | None = None
    ) -> tuple[Tensor, EnsembleState]:
        """Return the next token's log-probabilities [hypotheses, words], over all words or a shortlist."""
        steps, state = self._step_models(tokens, state)
        log_probs = self._log_probs(steps, state, shortlist)
        if self.target.has_bytes:  # byte fallback can spell any text
            log_probs[:, UNK] = -torch.inf
        return log_probs, state

    @torch.inference_mode()
    def force_decode(
        self,
        sentences: Sentences,
        targets: Sequence[list[int]],
        vocabulary: OpenVocabulary,
        scored: bool = False,
    ) -> ForcedDecoding:
        state, longest = self.start(sentences, vocabulary), max(map(len, sentences))
        ids = padded([[BOS, *target, EOS] for target in targets])
        features, attention, scores = [], [], []
        for position in range(ids.size(1) - 1):
            steps, state = self._step_models(to_device(ids[:, position], self.device), state)
            features.append(steps[0].features)
            if weights := [step.attention[:, : longest + 1] for step in steps if step.attention is not None]:
                attention.append(torch.stack(weights).mean(dim=0))
            if scored:
                log_probs = self._log_probs(steps, state)
                own = log_probs.gather(1, to_device(ids[:, position + 1, None], self.device))[:, 0]
                scores.append(own.where(own > -torch.inf, log_probs[:, UNK]))
        attended, token_scores = (_by_position(x) if x else None for x in (attention, scores))
        return ForcedDecoding(_by_position(features), attended, token_scores)

    def spell(self, features: np.ndarray) -> np.ndarray:
        speller = self.steppers[0].network.speller
        assert speller
        return speller.spell(to_device(torch.from_numpy(features), self.device)).cpu().numpy()

    def _step_models(self, ids: Tensor, state: EnsembleState) -> tuple[Sequence[NetworkStep], EnsembleState]:
        tokens = Tokens(ids, state.rare)
        results = [
            stepper.step(tokens, own) for stepper, own in zip(self.steppers, state.models, strict=True)
        ]
        steps, states = zip(*results, strict=True)
        return steps, EnsembleState(states, state.rare)

    def _log_probs(
        self, steps: Sequence[NetworkStep], state: EnsembleState, shortlist: Shortlist | None = None
    ) -> Tensor:
        outputs = shortlist.outputs if shortlist else self._outputs
        width = len(shortlist.words) if shortlist else len(self.target.words) + len(state.rare)
        members = []
        for output, (features, _, choice, _) in zip(outputs, steps, strict=True):
            logits = output(features)
            if choice:
                columns = torch.searchsorted(shortlist.words, choice.ids) if shortlist else choice.ids
                log_probs = mix_in_copies(_log_softmax(logits), choice, columns, width)
                members.append(log_probs if self.temperature == 1 else self._normalised(log_probs))
            elif missing := width - logits.size(1):
                members.append(pad(self._normalised(logits), (0, missing), value=-torch.inf))
            else:
                members.append(self._normalised(logits))
        if len(members) == 1:
            return members[0]
        return torch.stack(members).logsumexp(dim=0) - math.log(len(members))

    def _normalised(self, logits: Tensor) -> Tensor:
        return _log_softmax(logits if self.temperature == 1 else logits / self.temperature)


def _by_position(steps: list[Tensor]) -> np.ndarray:
    return torch.stack(steps, dim=1).cpu().numpy()


def _log_softmax(logits: Tensor) -> Tensor:
    """Normalise, in place on a CPU, whose cache would not hold a second array of this size."""
    return torch.log_softmax(logits, dim=1, out=logits) if logits.is_cpu else logits.log_softmax(dim=1)


class ShortlistedEnsemble:
    """An ensemble that scores only its shortlists and the `needed` ids. Its token ids index `words`."""

    def __init__(self, ensemble: Ensemble, sentences: Sentences, needed: Sequence[int] = ()) -> None:
        shortlists = [_shortlist(stepper.model, sentences) for stepper in ensemble.steppers]
        self.words = torch.cat([*shortlists, torch.tensor(needed, dtype=torch.long)]).unique()  # on the host
        self.device, self._ensemble = ensemble.device, ensemble
        known = to_device(self.words[self.words < len(ensemble.target.words)], self.device)
        outputs = [stepper.network.output.only(known) for stepper in ensemble.steppers]
        self._shortlist = Shortlist(to_device(self.words, self.device), outputs)

    def step(self, tokens: Tensor, state: EnsembleState) -> tuple[Tensor, EnsembleState]:
        ids = to_device(self.words[to_host(tokens)], self.device)
        return self._ensemble.step(ids, state, self._shortlist)


def _shortlist(model: TranslationModel, sentences: Sentences) -> Tensor:
    """Return the ids of the target words that are worth scoring for these sentences."""
    if model.shortlist is None:
        return torch.arange(len(model.target.words))
    ids = [model.source.words.index(word) for sentence in sentences for word in sentence]
    return model.shortlist.words_for(torch.tensor(ids), len(model.target.words))
