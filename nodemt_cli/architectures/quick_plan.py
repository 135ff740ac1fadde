"""The plan of transformer-quick: its size and training options, by corpus, machine and time allowed."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from nodemt_cli.architectures.registry import Resources


class Size(NamedTuple):
    embed_dim: int
    ffn_embed_dim: int
    encoder_layers: int
    decoder_layers: int
    cost: float  # of training on a token, relative to the smallest size
    # This size pays off from this many tokens in the corpus, and this many over the whole run.
    corpus: float
    run: float


SIZES = [
    Size(512, 2048, 6, 3, cost=22, corpus=10e6, run=300e6),
    Size(256, 768, 4, 2, cost=3.5, corpus=1e6, run=25e6),
    Size(128, 512, 4, 2, cost=1.45, corpus=0.2e6, run=12e6),
    Size(128, 256, 3, 2, cost=1, corpus=0, run=0),
]
HEAD_DIM = 64
SMALL_BATCH, LARGE_BATCH, GPU_BATCH = 1500, 3000, 12_000
GPU_UPDATES = 4000  # a GPU's batches grow only as far as leaves a run this many
LARGE_BATCH_RUN = 12e6  # tokens
SOFTMAX_BYTES = 64_000  # for each token of a batch
# A run with no limit ends within half an hour, unless its corpus is too large to read a few times in that.
MINUTES, MIN_EPOCHS, MAX_EPOCHS, MIN_UPDATES = 29, 3, 60, 400
VALIDATIONS, SHORT_RUN_UPDATES, LONG_RUN_EPOCHS = 8, 1200, 10


def plan(resources: Resources, settled: Mapping[str, Any]) -> dict[str, Any]:
    """Choose the options of a run, consistent with those that the user or a stored model has `settled`."""
    limits = {name: settled[name] for name in ("max_minutes", "max_update", "max_epoch") if settled.get(name)}
    speed = resources.speed or math.inf
    minutes = max(MINUTES, round(MIN_EPOCHS * resources.tokens / speed / 60))

    def run_tokens(size: Size, batch: int) -> float:
        tokens = {"max_minutes": 60 * speed / size.cost, "max_update": batch, "max_epoch": resources.tokens}
        ends = limits or {"max_minutes": minutes, "max_epoch": MAX_EPOCHS}
        return min(tokens[name] * limit for name, limit in ends.items())

    def batch_for(size: Size) -> int:
        return resources.batch_tokens(settled) or _batch(size, run_tokens(size, SMALL_BATCH), resources)

    def pays_off(size: Size) -> bool:
        fits = _largest_batch(size, resources) >= LARGE_BATCH
        return fits and resources.tokens >= size.corpus and run_tokens(size, batch_for(size)) >= size.run

    size = next(filter(pays_off, SIZES), SIZES[-1])
    dim, batch = settled.get("embed_dim", size.embed_dim), batch_for(size)
    tokens = run_tokens(size, batch)
    # A long run would forget its rare words under the learning rate and weight decay that suit a short one.
    damping = min(1, (SHORT_RUN_UPDATES * batch / tokens) ** 0.25)
    return {
        "embed_dim": dim,
        "ffn_embed_dim": size.ffn_embed_dim * dim // size.embed_dim,
        "attention_heads": 2 if dim % HEAD_DIM else dim // HEAD_DIM,
        "encoder_layers": size.encoder_layers,
        "decoder_layers": size.decoder_layers,
        "dropout": _dropout(epochs=tokens / resources.tokens),
        "lr": round(0.01 * damping * min(1, 128 / dim), 4),
        "weight_decay": round(0.2 * damping, 3),
        "max_tokens": batch,
        "max_minutes": minutes,
        "max_update": max(MIN_UPDATES, math.ceil(MAX_EPOCHS * resources.tokens / batch)),
        # The dev loss of a long run turns up well before its translations are at their best.
        "best_checkpoint_metric": "chrf" if tokens / resources.tokens >= LONG_RUN_EPOCHS else "loss",
        "validate_interval_updates": max(MIN_UPDATES, int(round(tokens / batch / VALIDATIONS, -2))),
        "workers": resources.workers_for(batch),
        "bf16": resources.bf16,
    }


def _batch(size: Size, run_tokens: float, resources: Resources) -> int:
    usual = LARGE_BATCH if run_tokens >= LARGE_BATCH_RUN else SMALL_BATCH
    wanted = min(GPU_BATCH, run_tokens / GPU_UPDATES, _largest_batch(size, resources))
    return max(usual, int(wanted // 1000 * 1000)) if resources.gpu else usual


def _largest_batch(size: Size, resources: Resources) -> float:
    """Estimate the number of tokens whose activations fill half of the device's free memory."""
    layer_bytes = 40 * size.embed_dim + 6 * size.ffn_embed_dim
    token_bytes = (size.encoder_layers + size.decoder_layers) * layer_bytes + SOFTMAX_BYTES
    return math.inf if resources.memory is None else resources.memory / 2 / token_bytes


def _dropout(epochs: float) -> float:
    """Return more dropout for more epochs, against overfitting."""
    return 0.1 if epochs < 10 else 0.15 if epochs < 20 else 0.2 if epochs < 32 else 0.25
