"""The parts put together. Every architecture is one of these, so one trainer and one search serve all."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from nodemt_cli.data.batching import Batch
from nodemt_cli.data.tokens import Tokens
from nodemt_cli.data.vocabulary import EOS, PAD
from nodemt_cli.layers.interfaces import Decoder, Memory
from nodemt_cli.layers.output import OutputLayer
from nodemt_cli.layers.speller import Speller
from nodemt_cli.layers.words import Lookup, WordEncoder
from nodemt_cli.ode.block import OdeBlock


@dataclass(frozen=True)
class Objective:
    label_smoothing: float = 0.0
    teacher_forcing: float = 1.0
    softmax_sample: int = 0


class Loss(NamedTuple):
    """Sums over a batch."""

    total: Tensor  # what training lowers: the words' loss, the speller's, and any penalty
    nll: Tensor  # of the words alone
    tokens: int


class Seq2Seq(nn.Module):
    """`encoder(vectors, mask)` returns a Memory.

    A model with `source_positions` reads exactly that many positions of every source.
    """

    def __init__(
        self,
        source_words: WordEncoder,
        encoder: nn.Module,
        target_words: WordEncoder,
        decoder: Decoder,
        output: OutputLayer,
        speller: Speller | None = None,
        source_positions: int | None = None,
    ) -> None:
        super().__init__()
        self.source_words = source_words
        self.encoder = encoder
        self.target_words = target_words
        self.decoder = decoder
        self.output = output
        self.speller = speller
        self.source_positions = source_positions
        self.ode_blocks = [module for module in self.modules() if isinstance(module, OdeBlock)]

    @property
    def device(self) -> torch.device:
        return self.output.weight.device

    def encode(self, source: Tokens, lookup: Lookup | None = None) -> Memory:
        if self.source_positions:
            missing = self.source_positions - source.ids.size(1)  # below 0, it cuts
            source = source.with_ids(nn.functional.pad(source.ids, (0, missing), value=PAD))
        return self.encoder((lookup or self.source_words)(source), source.mask)

    def forward(self, batch: Batch, objective: Objective) -> Loss:
        memory = self.encode(batch.source)
        read = batch.target.with_ids(batch.target.ids[:, :-1])
        written = batch.target.with_ids(batch.target.ids[:, 1:])
        scored = written.mask
        if objective.teacher_forcing < 1:
            read, scored = self._run_free(read, scored, memory, objective.teacher_forcing)
            torch.clear_autocast_cache()  # it may hold casts of the weights that carry no gradient

        places = scored.flatten().nonzero()[:, 0]
        features = self.decoder(self.target_words(read), memory).flatten(0, 1).index_select(0, places)
        written = written.with_ids(written.ids.flatten()[places])
        targets = written.known_ids(self.output.out_features)
        total, nll = self.output.loss(features, targets, objective.label_smoothing, objective.softmax_sample)
        if self.speller and self.training:
            total = total + self.speller(features, written.ids, written.rare)
        for block in self.ode_blocks:
            total = total + block.penalty * len(places)
        return Loss(total, nll, len(places))

    @torch.no_grad()
    def _run_free(
        self, read: Tokens, scored: Tensor, memory: Memory, forcing: float
    ) -> tuple[Tokens, Tensor]:
        """Toss a coin for each pair. The losers read their own greedy output, and are scored until it ends.

        No gradient passes through an argmax, so finding that output first changes nothing.
        """
        rows = (torch.rand(len(scored), device=scored.device) >= forcing).nonzero()[:, 0]
        if not len(rows):
            return read, scored
        ids, scored = read.ids.clone(), scored.clone()
        state = self.decoder.start(memory).select(rows, rows)
        going = torch.ones_like(rows, dtype=torch.bool)
        for position in range(1, ids.size(1)):
            step = self.decoder.step(self.target_words(read.with_ids(ids[rows, position - 1])), state)
            state, chosen = step.state, self.output(step.features).argmax(dim=1)
            going &= chosen != EOS
            ids[rows, position] = chosen
            scored[rows, position] &= going
        return read.with_ids(ids), scored
