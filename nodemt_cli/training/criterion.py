"""The training loss: cross-entropy, with the terms of the pointer, the character decoder and `add_loss`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from nodemt_cli.core.transfer import take_rows, to_device, to_host, true_rows
from nodemt_cli.data.batching import Batch
from nodemt_cli.data.tokens import Tokens
from nodemt_cli.data.vocabulary import EOS, SPECIALS
from nodemt_cli.layers.interfaces import Memory
from nodemt_cli.layers.seq2seq import EncodedSource, Seq2Seq
from nodemt_cli.layers.speller import Speller
from nodemt_cli.ode.solution import Statistics, collect

TINY = 1e-30  # keeps the logarithm of a probability finite


class Loss(NamedTuple):
    """Sums over a batch."""

    total: Tensor  # the words' cross-entropy, the character decoder's, and the added terms
    nll: Tensor  # the words' negative log-likelihood alone
    tokens: int
    solves: Sequence[Statistics] = ()  # one for each call of an ODE block
    terms: Mapping[str, Tensor] = {}  # the added terms by name: means, without their weights


@dataclass(frozen=True)
class Criterion:
    """Computes a batch's loss. With the defaults and a network in eval mode, it is the plain NLL.

    The labels stay on the host, so that selecting among them never waits for the device.
    """

    label_smoothing: float = 0.0
    teacher_forcing: float = 1.0
    softmax_sample: int = 0
    consistency: float = 0.0

    def __call__(self, network: Seq2Seq, batch: Batch) -> Loss:
        """Return the loss. With `consistency`, it is the mean of two passes with different dropout."""
        passes = 2 if self.consistency else 1
        batch = batch.twice() if self.consistency else batch
        target, device = batch.target.on_host(), batch.target.ids.device
        inputs = batch.target.with_ids(to_device(target.ids[:, :-1], device))
        labels = target.with_ids(target.ids[:, 1:])
        scored = labels.mask
        with collect() as collected:
            source = network.read_source(batch.source, batch.copy_ids)
            if self.teacher_forcing < 1:
                inputs, scored = _run_free(network, inputs, scored, source.memory, self.teacher_forcing)
                torch.clear_autocast_cache()  # it may hold casts of the weights that carry no gradient
            features, choice = network.teacher_force(inputs, source)

        positions = scored.flatten().nonzero().view(passes, -1).T.flatten()  # a token's passes side by side
        words = labels.with_ids(labels.ids.flatten()[positions])  # [tokens]
        scored_features = take_rows(features.flatten(0, 1), positions)  # [tokens, dim]
        if choice:
            is_label = labels.ids[:, :, None] == to_host(choice.ids)[:, None]
            copied = (choice.copy * to_device(is_label, device)).sum(dim=2)
            generate, copy = (take_rows(p.flatten(), positions) for p in (choice.generate, copied))
            in_source = is_label.any(dim=2).flatten()[positions]
            total, nll = self._mixture_loss(network, scored_features, words, generate, copy, in_source)
        else:
            total, nll = self._generation_loss(network, scored_features, words)
        terms: dict[str, Tensor] = {}
        for name, value, weight in collected.terms if network.training else ():
            total = total + value.float() * (weight * len(positions))
            terms[name] = terms.get(name, 0) + value.detach().float()
        return Loss(total / passes, nll / passes, len(positions) // passes, collected.solves, terms)

    def _generation_loss(
        self, network: Seq2Seq, features: Tensor, words: Tokens, log_extra: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Return the loss and NLL of generating `words` [tokens], and of spelling the rare ones."""
        targets = to_device(words.known_ids(network.output.out_features), features.device)
        total, nll = network.output.loss(
            features, targets, self.label_smoothing, self.softmax_sample, log_extra, self.consistency
        )
        if network.speller and network.training:
            total = total + spelling_loss(network.speller, features, words)
        return total, nll

    def _mixture_loss(
        self,
        network: Seq2Seq,
        features: Tensor,
        words: Tokens,
        generate: Tensor,
        copy: Tensor,
        in_source: Tensor,
    ) -> tuple[Tensor, Tensor]:
        """Return the loss and NLL when a pointer generates or copies with these probabilities [tokens].

        A rare word that occurs in the source can only be copied. For the others the likelihood is generate ·
        p + copy, which is generate · (p + copy / generate).
        """
        log_generate, log_copy = (p.clamp(min=TINY).log() for p in (generate, copy))
        only_copied = in_source & (words.ids >= network.output.out_features)
        pointer_nll = -log_copy.where(to_device(only_copied, features.device), log_generate).sum()
        rows = true_rows(~only_copied)
        total, nll = self._generation_loss(
            network,
            take_rows(features, rows),
            words.with_ids(words.ids[rows]),
            take_rows(log_copy - log_generate, rows),
        )
        return total + (1 - self.label_smoothing) * pointer_nll, nll + pointer_nll.detach()


def spelling_loss(speller: Speller, features: Tensor, words: Tokens) -> Tensor:
    """Return the character decoder's loss on every rare word [words] and a sample of the known ones."""
    words, size = words.on_host(), len(speller.spellings)
    is_known = (words.ids >= len(SPECIALS)) & (words.ids < size)
    sampled = true_rows(is_known & (torch.rand(len(words.ids)) < speller.sample))
    rare = true_rows(words.ids >= size)
    spellings = torch.cat([speller.host_spellings[words.ids[sampled]], words.rare[words.ids[rare] - size]])
    if not len(spellings):
        return features.new_zeros(())
    starts = take_rows(features, torch.cat([sampled, rare]))
    states, characters = speller(starts, to_device(spellings, features.device))
    return speller.output.loss(states, characters)[0]


@torch.no_grad()
@collect()  # these solves and terms are no part of the loss
def _run_free(
    network: Seq2Seq, inputs: Tokens, scored: Tensor, memory: Memory, teacher_forcing: float
) -> tuple[Tokens, Tensor]:
    """Return the decoder's inputs and the positions to score, both [sentences, positions].

    Each pair is teacher-forced with probability `teacher_forcing`. The others read the greedy output of the
    decoder without its pointer, and are scored until that ends. No gradient passes an argmax, so that output
    can be computed in advance.
    """
    free = true_rows(torch.rand(len(scored)) >= teacher_forcing)
    if not len(free):
        return inputs, scored
    rows = to_device(free, inputs.ids.device)
    state, written = network.start(EncodedSource(memory)).select(rows, rows), [inputs.ids[rows, 0]]
    for _ in range(1, scored.size(1)):
        step = network.step(written[-1], network.target_words(inputs.with_ids(written[-1])), state)
        state = step.state
        written.append(network.output(step.features).argmax(dim=1))
    ids, scored = to_host(inputs.ids).clone(), scored.clone()
    ids[free] = torch.stack(written, dim=1).cpu()
    scored[free] &= (ids[free] == EOS).cumsum(dim=1) == 0
    return inputs.with_ids(to_device(ids, rows.device)), scored
