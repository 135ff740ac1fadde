"""The encoder-decoder network. Every architecture is one, so one trainer and one search serve them all."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import torch
from torch import Tensor, nn

from nodemt_cli.core.transfer import to_device, to_host
from nodemt_cli.data.batching import Batch
from nodemt_cli.data.tokens import Tokens
from nodemt_cli.data.vocabulary import PAD
from nodemt_cli.layers.interfaces import Decoder, Memory, State
from nodemt_cli.layers.output import OutputLayer
from nodemt_cli.layers.pointer import Choice, CopySource, Pointer
from nodemt_cli.layers.speller import Speller
from nodemt_cli.layers.words import Lookup
from nodemt_cli.ode.block import OdeBlock

Loss = TypeVar("Loss")


class EncodedSource(NamedTuple):
    memory: Memory
    copy_source: CopySource | None = None  # without it, the pointer is not used


class NetworkState(NamedTuple):
    """The state of the decoder and of the pointer between two steps."""

    decoder: State
    pointer: State | None = None

    def select(self, rows: Tensor, sentences: Tensor | None = None) -> "NetworkState":
        pointer = self.pointer and self.pointer.select(rows, sentences)
        return NetworkState(self.decoder.select(rows, sentences), pointer)


class NetworkStep(NamedTuple):
    features: Tensor  # [hypotheses, dim], for the output layer
    attention: Tensor | None  # [hypotheses, source positions]
    choice: Choice | None  # between generating and copying, if there is a pointer
    state: NetworkState


class Seq2Seq(nn.Module):
    """An encoder-decoder that predicts the next target token from the source and the target so far.

    - `source_words` and `target_words` map `Tokens` of any shape to vectors [..., dim].
    - `encoder(vectors, mask)` maps the source's vectors to a `Memory`.
    - `decoder` maps the target's vectors and that memory to features.
    - `output` maps features to logits.
    - `speller`, if given, spells unknown words from the features.
    - `pointer`, if given, copies source tokens.
    - `source_positions`, if given, pads or cuts every source to that length.

    Training calls `read_source` and `teacher_force`. Search calls `read_source`, `start` and `step`.
    """

    def __init__(
        self,
        source_words: nn.Module,
        encoder: nn.Module,
        target_words: nn.Module,
        decoder: Decoder,
        output: OutputLayer,
        speller: Speller | None = None,
        source_positions: int | None = None,
        pointer: Pointer | None = None,
    ) -> None:
        super().__init__()
        self.source_words = source_words
        self.encoder = encoder
        self.target_words = target_words
        self.decoder = decoder
        self.output = output
        self.speller = speller
        self.source_positions = source_positions
        self.pointer = pointer

    @property
    def device(self) -> torch.device:
        return self.output.weight.device

    @property
    def ode_blocks(self) -> list[OdeBlock]:
        return [module for module in self.modules() if isinstance(module, OdeBlock)]

    def encode(self, source: Tokens, lookup: Lookup | None = None) -> Memory:
        """Encode a source [sentences, positions]. `lookup` is a cached form of `source_words`."""
        if self.source_positions:
            missing = self.source_positions - source.ids.size(1)  # below 0, it cuts
            ids = nn.functional.pad(to_host(source.ids), (0, missing), value=PAD)
            source = source.with_ids(to_device(ids, source.ids.device))
        vectors = (lookup or self.source_words)(source)
        if self.pointer and source.factors is not None:
            vectors = self.pointer.add_factors(vectors, source.factors)
        return self.encoder(vectors, source.mask)

    def read_source(
        self, source: Tokens, copy_ids: Tensor | None, lookup: Lookup | None = None
    ) -> EncodedSource:
        """Encode a source for the decoder and the pointer, which needs it as target ids too: `copy_ids`."""
        memory = self.encode(source, lookup)
        if not self.pointer:
            return EncodedSource(memory)
        assert copy_ids is not None
        assert source.factors is not None
        return EncodedSource(memory, self.pointer.read_source(memory, copy_ids, source.factors))

    def teacher_force(self, inputs: Tokens, source: EncodedSource) -> tuple[Tensor, Choice | None]:
        """Decode all `inputs` [sentences, positions] at once, to features and the pointer's choices."""
        vectors, (memory, copy_source) = self.target_words(inputs), source
        if not (self.pointer and copy_source):
            return self.decoder(vectors, memory), None
        features = self.decoder(self.pointer.add_copied(vectors, inputs.ids, copy_source), memory)
        return features, self.pointer(features, inputs.ids, copy_source)

    def start(self, source: EncodedSource) -> NetworkState:
        """Return the state before the first token, with one hypothesis for each sentence."""
        pointer = self.pointer.start(source.copy_source) if self.pointer and source.copy_source else None
        return NetworkState(self.decoder.start(source.memory), pointer)

    def step(self, ids: Tensor, vectors: Tensor, state: NetworkState) -> NetworkStep:
        """Decode one token, given as ids [hypotheses] and as their word vectors [hypotheses, dim]."""
        if not (self.pointer and state.pointer):
            features, decoder, attention = self.decoder.step(vectors, state.decoder)
            return NetworkStep(features, attention, None, NetworkState(decoder))
        vectors = self.pointer.add_copied(vectors, ids, CopySource(*state.pointer.per_sentence))
        features, decoder, attention = self.decoder.step(vectors, state.decoder)
        choice, pointer = self.pointer.step(features, ids, state.pointer)
        return NetworkStep(features, attention, choice, NetworkState(decoder, pointer))

    def forward(self, batch: Batch, criterion: Callable[["Seq2Seq", Batch], Loss]) -> Loss:
        """Return the criterion's loss on a batch. Training enters here, so that module hooks run."""
        return criterion(self, batch)
