"""Training a Transformer through torch.compile, for --compile.

On a GPU, a small model spends most of its time launching short kernels. A CUDA graph launches them all at
once, but serves only one shape, so batches are padded to a few shapes.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from nodemt_cli.layers.interfaces import Memory
from nodemt_cli.layers.seq2seq import Seq2Seq
from nodemt_cli.layers.transformer import TransformerDecoder, TransformerEncoder


def can_compile(network: Seq2Seq) -> bool:
    """Return whether it is a Transformer. An RNN would be compiled again for every length."""
    return isinstance(network.encoder, TransformerEncoder) and isinstance(network.decoder, TransformerDecoder)


@contextmanager
def compiled(network: Seq2Seq, graphs: bool) -> Iterator[None]:
    """Temporarily train through compiled code. Validation and checkpoints are not affected."""
    from torch.fx.experimental import _config

    build = partial(torch.compile, dynamic=True, mode="reduce-overhead" if graphs else None)
    encoder, decoder = network.encoder, network.decoder
    fast_encoder, fast_decoder = build(encoder.forward), build(decoder.forward)

    def encode(vectors: Tensor, mask: Tensor) -> Memory:
        torch.compiler.cudagraph_mark_step_begin()
        values, _, final = fast_encoder(_bucketed(vectors), _bucketed_mask(mask))
        return Memory(_cut(values, mask), mask, tuple(_cut(part, mask) for part in final))

    def decode(vectors: Tensor, memory: Memory) -> Tensor:
        values, mask, final = memory
        wider = Memory(_bucketed(values), _bucketed_mask(mask), tuple(map(_bucketed, final)))
        return _cut(fast_decoder(_bucketed(vectors), wider), vectors)

    # Otherwise sizes that happen to be equal in the first batch are taken to be equal always.
    unrelated_sizes = _config.patch(use_duck_shape=False)  # type: ignore[attr-defined]
    with unrelated_sizes, _training_through(encoder, encode), _training_through(decoder, decode):
        yield


@contextmanager
def _training_through(module: nn.Module, fast: Callable[..., Any]) -> Iterator[None]:
    plain = module.forward
    vars(module)["forward"] = lambda *inputs: (fast if module.training else plain)(*inputs)
    try:
        yield
    finally:
        del vars(module)["forward"]


def _padding(size: int) -> int:
    """Return the padding that brings a size to one of four buckets between two powers of two."""
    return -size % max(4, 2 ** size.bit_length() // 8)


def _bucketed(vectors: Tensor) -> Tensor:
    sentences, positions, _ = vectors.shape
    return pad(vectors, (0, 0, 0, _padding(positions), 0, _padding(sentences))).contiguous()


def _bucketed_mask(mask: Tensor) -> Tensor:
    """Pad a mask. Added sentences are unmasked, since attention over nothing gives NaN."""
    sentences, positions = mask.shape
    return pad(pad(mask, (0, _padding(positions))), (0, 0, 0, _padding(sentences)), value=True)


def _cut(vectors: Tensor, like: Tensor) -> Tensor:
    return vectors[: like.size(0), : like.size(1)]
