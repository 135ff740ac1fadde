"""Trained models as something that the search can step: one model, an ensemble, or one on a shortlist."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from nodemt_cli.core.errors import FormatError, UsageError
from nodemt_cli.core.transfer import take_rows, to_device, to_host, true_rows
from nodemt_cli.data.tokens import WORD_POSITIONS, OpenVocabulary, Tokens, padded
from nodemt_cli.data.vocabulary import BOS, EOS, UNK
from nodemt_cli.layers.interfaces import State
from nodemt_cli.layers.pointer import Choice, Source, mix_in_copies
from nodemt_cli.layers.words import frozen
from nodemt_cli.model.translation_model import TranslationModel

Sentences = Sequence[Sequence[str]]
Output = Callable[[Tensor], Tensor]  # a model's features [hypotheses, dim] to its logits


class ModelState(NamedTuple):
    decoder: State
    pointer: State | None = None
    # The last step's features [hypotheses, dim], kept only for a character decoder: if the search chose
    # <unk> there, the next step spells the word from them.
    features: Tensor | None = None

    def select(self, rows: Tensor, sentences: Tensor | None = None) -> "ModelState":
        return ModelState(
            self.decoder.select(rows, sentences),
            self.pointer and self.pointer.select(rows, sentences),
            None if self.features is None else self.features.index_select(0, rows),
        )


class ModelStep(NamedTuple):
    features: Tensor  # [hypotheses, dim]
    attention: Tensor | None  # [hypotheses, source positions]
    choice: Choice | None  # the pointer's
    state: ModelState


@dataclass(frozen=True)
class EnsembleState:
    models: list[ModelState]
    rare: Tensor  # the spellings of the batch's words beyond the target vocabulary, which have ids after it

    def select(self, rows: Tensor, sentences: Tensor | None = None) -> "EnsembleState":
        return EnsembleState([state.select(rows, sentences) for state in self.models], self.rare)


class Shortlist(NamedTuple):
    """A part of the open vocabulary."""

    words: Tensor  # sorted ids
    outputs: Sequence[Output]  # each model's output layer over the known ones


class ForcedDecoding(NamedTuple):
    """What the models computed along given translations."""

    features: Tensor  # [sentences, target positions, dim], of the first model
    attention: Tensor | None  # [sentences, target positions, source positions], the models' mean
    token_scores: Tensor | None  # [sentences, target positions]


class ModelStepper:
    """One model in eval mode, with caches of its word vectors."""

    def __init__(self, model: TranslationModel) -> None:
        self.model = model
        self.network = model.network.eval()
        self.source_words = frozen(self.network.source_words)
        self.target_words = frozen(self.network.target_words)

    def start(self, sentences: Sentences, vocabulary: OpenVocabulary) -> ModelState:
        """A pointer adds the source's words to the target's `vocabulary`."""
        network, source = self.network, Tokens.from_words(sentences, self.model.source)
        source = source.with_factors(sentences, self.model.source) if network.pointer else source
        source = source.to(network.device)
        memory = network.encode(source, self.source_words)
        if not network.pointer or source.factors is None:
            return ModelState(network.decoder.start(memory))
        copy_ids = padded([[*map(vocabulary.index, sentence), EOS] for sentence in sentences])
        copyable = network.pointer.read_source(memory, to_device(copy_ids, network.device), source.factors)
        return ModelState(network.decoder.start(memory), network.pointer.start(copyable))

    def step(self, tokens: Tokens, state: ModelState) -> ModelStep:
        """Read one token [hypotheses]."""
        network, choice, pointer = self.network, None, None
        inputs = tokens if state.features is None else self._with_unknown_spelled(tokens, state.features)
        vectors = self.target_words(inputs)
        if network.pointer and state.pointer:
            vectors = network.pointer.add_copied(vectors, tokens.ids, Source(*state.pointer.per_sentence))
        features, decoder, attention = network.decoder.step(vectors, state.decoder)
        if network.pointer and state.pointer:
            choice, pointer = network.pointer.step(features, tokens.ids, state.pointer)
        kept = features if network.speller else None
        return ModelStep(features, attention, choice, ModelState(decoder, pointer, kept))

    def _with_unknown_spelled(self, tokens: Tokens, features: Tensor) -> Tokens:
        """In training the decoder reads a rare word's spelling and never <unk>, so it must here too."""
        ids = to_host(tokens.ids)
        rows = true_rows(ids == UNK)
        if not (len(rows) and self.network.speller):
            return tokens
        spellings = self.network.speller.spell(take_rows(features, rows))[:, :WORD_POSITIONS]
        first_free_id = len(self.model.target.words) + len(tokens.rare)
        ids = ids.index_put((rows,), first_free_id + torch.arange(len(rows)))
        return Tokens(to_device(ids, features.device), torch.cat([tokens.rare, spellings]))


class Ensemble:
    """One or more models, whose probabilities are averaged. Those with a character decoder come first."""

    def __init__(self, models: Sequence[TranslationModel], temperature: float = 1.0) -> None:
        first = models[0]
        if any((m.source.pipeline, m.target) != (first.source.pipeline, first.target) for m in models):
            raise UsageError(
                "The models of an ensemble must share their tokenizers and their target vocabulary. "
                "Train them on the same data folder."
            )
        if not all(weight.sum().isfinite() for model in models for weight in model.network.parameters()):
            raise FormatError("The model's weights are not all finite numbers. Use another checkpoint.")
        self.steppers = [ModelStepper(m) for m in sorted(models, key=lambda m: m.network.speller is None)]
        self.source, self.target, self.device = first.source, first.target, first.network.device
        self.temperature = temperature
        self.copies = any(model.network.pointer for model in models)

    def start(self, sentences: Sentences, vocabulary: OpenVocabulary) -> EnsembleState:
        """Token ids are those of `vocabulary`, which gains the source words that can be copied."""
        states = [stepper.start(sentences, vocabulary) for stepper in self.steppers]
        return EnsembleState(states, to_device(vocabulary.spellings(), self.device))

    def step(
        self, tokens: Tensor, state: EnsembleState, shortlist: Shortlist | None = None
    ) -> tuple[Tensor, EnsembleState]:
        """The next token's log-probabilities [hypotheses, words], over all words or over a shortlist."""
        steps, state = self._step_each(tokens, state)
        log_probs = self._log_probs(steps, state, shortlist)
        if self.target.has_bytes:  # they can write anything
            log_probs[:, UNK] = -torch.inf
        return log_probs, state

    def force_decode(
        self,
        sentences: Sentences,
        targets: Sequence[list[int]],
        vocabulary: OpenVocabulary,
        scored: bool = False,
    ) -> ForcedDecoding:
        """Step through given target ids, and then EOS. A rare word that cannot be copied scores as <unk>."""
        state, longest = self.start(sentences, vocabulary), max(map(len, sentences))
        ids = padded([[BOS, *target, EOS] for target in targets])
        features, attention, scores = [], [], []
        for position in range(ids.size(1) - 1):
            steps, state = self._step_each(to_device(ids[:, position], self.device), state)
            features.append(steps[0].features)
            if weights := [step.attention[:, : longest + 1] for step in steps if step.attention is not None]:
                attention.append(torch.stack(weights).mean(dim=0))
            if scored:
                log_probs = self._log_probs(steps, state)
                own = log_probs.gather(1, to_device(ids[:, position + 1, None], self.device))[:, 0]
                scores.append(own.where(own > -torch.inf, log_probs[:, UNK]))
        attended, token_scores = (torch.stack(x, dim=1).cpu() if x else None for x in (attention, scores))
        return ForcedDecoding(torch.stack(features, dim=1), attended, token_scores)

    def _step_each(self, ids: Tensor, state: EnsembleState) -> tuple[list[ModelStep], EnsembleState]:
        tokens = Tokens(ids, state.rare)
        steps = [each.step(tokens, own) for each, own in zip(self.steppers, state.models, strict=True)]
        return steps, EnsembleState([step.state for step in steps], state.rare)

    def _log_probs(
        self, steps: list[ModelStep], state: EnsembleState, shortlist: Shortlist | None = None
    ) -> Tensor:
        outputs: Sequence[Output] = (
            shortlist.outputs if shortlist else [stepper.network.output for stepper in self.steppers]
        )
        width = len(shortlist.words) if shortlist else len(self.target.words) + len(state.rare)
        each = []
        for output, step in zip(outputs, steps, strict=True):
            logits = output(step.features)
            if step.choice and step.state.pointer:
                copy_ids = Source(*step.state.pointer.per_sentence).ids
                columns = torch.searchsorted(shortlist.words, copy_ids) if shortlist else copy_ids
                log_probs = mix_in_copies(_log_softmax(logits), step.choice, columns, width)
                each.append(log_probs if self.temperature == 1 else self._normalised(log_probs))
            elif missing := width - logits.size(1):
                each.append(pad(self._normalised(logits), (0, missing), value=-torch.inf))
            else:
                each.append(self._normalised(logits))
        return each[0] if len(each) == 1 else torch.stack(each).logsumexp(dim=0) - math.log(len(each))

    def _normalised(self, logits: Tensor) -> Tensor:
        return _log_softmax(logits if self.temperature == 1 else logits / self.temperature)


def _log_softmax(logits: Tensor) -> Tensor:
    """In place, since a second array of this size would not fit the CPU's cache."""
    return torch.log_softmax(logits, dim=1, out=logits)


class ShortlistedEnsemble:
    """An ensemble that scores only its shortlists and the `needed` ids. Its token ids index `words`."""

    def __init__(self, ensemble: Ensemble, sentences: Sentences, needed: Sequence[int] = ()) -> None:
        shortlists = [_shortlist(stepper.model, sentences) for stepper in ensemble.steppers]
        self.words = torch.cat([*shortlists, torch.tensor(needed, dtype=torch.long)]).unique()  # on the host
        self.device, self._ensemble = ensemble.device, ensemble
        known = to_device(self.words[self.words < len(ensemble.target.words)], self.device)
        outputs = [each.network.output.only(known) for each in ensemble.steppers]
        self._shortlist = Shortlist(to_device(self.words, self.device), outputs)

    def step(self, tokens: Tensor, state: EnsembleState) -> tuple[Tensor, EnsembleState]:
        ids = to_device(self.words[to_host(tokens)], self.device)
        return self._ensemble.step(ids, state, self._shortlist)


def _shortlist(model: TranslationModel, sentences: Sentences) -> Tensor:
    """The ids of the target words that are worth scoring for these sentences."""
    if model.shortlist is None:
        return torch.arange(len(model.target.words))
    ids = [model.source.words.index(word) for sentence in sentences for word in sentence]
    return model.shortlist.words_for(torch.tensor(ids), len(model.target.words))
