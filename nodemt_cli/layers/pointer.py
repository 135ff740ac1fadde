"""Copying from the source, as in "Pointer Sentinel Mixture Models" (Merity et al., 2017).

At each position one softmax chooses between generating from the vocabulary and copying each source token:

    P(word) = P(generate) · P_vocabulary(word) + the sum of P(copy i) over source tokens i that are the word

So a name or a number can be written even if no vocabulary has it. The decoder is also told where it copied,
as in "Incorporating Copying Mechanism in Sequence-to-Sequence Learning" (CopyNet; Gu et al., 2016).
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import torch
from torch import Tensor, nn

from nodemt_cli.core.products import FastLinear
from nodemt_cli.data.vocabulary import EOS, PAD
from nodemt_cli.layers.interfaces import Memory, State
from nodemt_cli.text.factors import END, FACTORS, INSIDE, ORDINARY

KEY_SIZE = 64
HINTS = 3  # a source token follows the one just written; it also continues that word; it has been written
GAIN = 4  # on the few weights of hints and factors, so that they learn as fast as the rest


class Choice(NamedTuple):
    """The probabilities of generating and of copying each source token, which add up to 1."""

    generate: Tensor  # [sentences, outputs]
    copy: Tensor  # [sentences, outputs, source positions]
    ids: Tensor  # [sentences, source positions]: the target id that each copy would write


class CopySource(NamedTuple):
    """The source as the pointer sees it. Each field is [sentences, source positions, ...]."""

    ids: Tensor  # the source's tokens as target ids
    keys: Tensor
    values: Tensor
    continues: Tensor  # whether a token is a later subword of its word


class Pointer(nn.Module):
    """An attention head from the decoder's features to the encoder's memory, which picks tokens to copy.

    Besides their content, it scores three binary hints about each source token. With them it copies a word of
    several subwords to its end, and two unknown names in order. In the shapes, "outputs" are a sentence's
    target positions in training, and its hypotheses in search.
    """

    def __init__(self, word_dim: int, memory_dim: int, dim: int) -> None:
        super().__init__()
        self.source_factors = nn.Embedding(len(FACTORS), word_dim, padding_idx=ORDINARY)
        self.copied_factors = nn.Embedding(len(FACTORS), word_dim, padding_idx=ORDINARY)
        self.keys = FastLinear(memory_dim, KEY_SIZE + HINTS)
        self.values = FastLinear(KEY_SIZE + HINTS, word_dim, bias=False)
        self.queries = FastLinear(dim, KEY_SIZE + HINTS + 1)
        with torch.no_grad():
            for table in (self.source_factors, self.copied_factors, self.values):
                table.weight.zero_()
            for layer in (self.keys, self.queries):
                layer.weight[KEY_SIZE:] = layer.bias[KEY_SIZE:] = 0
            self.queries.bias[KEY_SIZE + 1] = 1  # a word that has been begun is usually finished
            self.queries.bias[-1] = 3  # most words are generated

    @contextmanager
    def generating_more(self, shift: float) -> Iterator[None]:
        """Temporarily raise the log-odds of generating, against copying, by `shift`."""
        bias = self.queries.bias.detach()[-1]
        before = bias.clone()
        bias += shift
        try:
            yield
        finally:
            bias.copy_(before)

    def add_factors(self, vectors: Tensor, factors: Tensor) -> Tensor:
        """Add the embeddings of the source factors to vectors [sentences, positions, dim]."""
        return vectors + GAIN * self.source_factors(factors)

    def read_source(self, memory: Memory, ids: Tensor, factors: Tensor) -> CopySource:
        keys = self.keys(memory.values)
        values = self.values(keys) + GAIN * self.copied_factors(factors)
        return CopySource(ids, keys, values, (factors == INSIDE) | (factors == END))

    def add_copied(self, vectors: Tensor, inputs: Tensor, source: CopySource) -> Tensor:
        """Add the values of the source positions that hold each input token: CopyNet's selective read."""
        matches = _matches(inputs, source).to(source.values.dtype)
        weights = matches / matches.sum(dim=2, keepdim=True).clamp(min=1)
        return vectors + (weights @ source.values).view_as(vectors)

    def forward(self, features: Tensor, inputs: Tensor, source: CopySource) -> Choice:
        """Choose at all positions, from features [sentences, positions, dim] and the decoder's input ids."""
        just_written = _matches(inputs, source)
        return self._choose(features, just_written, just_written.cumsum(dim=1) > 0, source)

    def start(self, source: CopySource) -> State:
        """Return the first state. It records which source tokens each hypothesis has written."""
        return State(source, (torch.zeros_like(source.continues),))

    def step(self, features: Tensor, inputs: Tensor, state: State) -> tuple[Choice, State]:
        """Choose at one position, from features [hypotheses, dim] and the input ids [hypotheses]."""
        source = CopySource(*state.per_sentence)
        just_written = _matches(inputs, source)
        written = state.per_hypothesis[0].view_as(just_written) | just_written
        by_sentence = features.view(len(source.ids), -1, features.size(1))
        return self._choose(by_sentence, just_written, written, source), state.advanced(written.flatten(0, 1))

    def _choose(self, features: Tensor, just_written: Tensor, written: Tensor, source: CopySource) -> Choice:
        queries, query_hints, generate = self.queries(features).split([KEY_SIZE, HINTS, 1], dim=2)
        keys, key_hints = source.keys.split([KEY_SIZE, HINTS], dim=2)
        follows = nn.functional.pad(just_written[:, :, :-1], (1, 0))
        hints = torch.stack([follows, follows & source.continues[:, None], written], dim=3)
        hinted = (hints * (query_hints[:, :, None] + key_hints[:, None])).sum(dim=3)
        scores = (queries @ keys.mT * KEY_SIZE**-0.5 + GAIN * hinted).float()
        scores = scores.masked_fill(((source.ids == PAD) | (source.ids == EOS))[:, None], -torch.inf)
        probabilities = torch.cat([generate.float(), scores], dim=2).softmax(dim=2)
        return Choice(probabilities[:, :, 0], probabilities[:, :, 1:], source.ids)


def _matches(inputs: Tensor, source: CopySource) -> Tensor:
    """Mark where the source holds each input token: [sentences, outputs, source positions]."""
    return inputs.reshape(len(source.ids), -1, 1) == source.ids[:, None]


def mix_in_copies(log_probs: Tensor, choice: Choice, columns: Tensor, width: int) -> Tensor:
    """Mix copying into the vocabulary's `log_probs` [hypotheses, words], to give [hypotheses, width].

    `columns` [sentences, source positions] holds each source token's column in the result. `log_probs` may be
    overwritten.
    """
    hypotheses, words = log_probs.shape
    mixed = log_probs if width == words else log_probs.new_empty(hypotheses, width)
    torch.add(log_probs, choice.generate.reshape(-1, 1).log(), out=mixed[:, :words])
    mixed[:, words:] = -torch.inf
    # A token that occurs twice gets their sum at both positions, so the scatter may keep either.
    copied = (choice.copy @ (columns[:, :, None] == columns[:, None]).to(choice.copy.dtype)).flatten(0, 1)
    columns = columns.repeat_interleave(hypotheses // len(columns), dim=0)
    return mixed.scatter_(1, columns, mixed.gather(1, columns).logaddexp(copied.log().to(mixed.dtype)))
