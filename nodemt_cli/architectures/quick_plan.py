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

    @property
    def weights(self) -> int:
        """Count the weights of the layers' matrices."""
        attentions, layers = (
            self.encoder_layers + 2 * self.decoder_layers,
            self.encoder_layers + self.decoder_layers,
        )
        return self.embed_dim * (4 * self.embed_dim * attentions + 2 * self.ffn_embed_dim * layers)


SMALLEST = Size(128, 256, 3, 2)
# The larger sizes, with the tokens in the corpus and over the whole run from which each pays off.
SIZES = [
    (Size(512, 2048, 6, 3), 10e6, 300e6),
    (Size(256, 768, 4, 2), 1e6, 4e6),
    (Size(128, 512, 4, 2), 0.2e6, 12e6),
]
# The rest of an update takes as long as this many more weights would. A CPU's bfloat16 speeds up only those.
OVERHEAD_WEIGHTS, BF16_OVERHEAD_WEIGHTS = 0.6e6, 2.6e6
HEAD_DIM = 64
USUAL_SPEED = 5000  # tokens a second on a core, where nothing was timed
SMALL_BATCH, LARGE_BATCH, WIDE_BATCH, GPU_BATCH = 1500, 3000, 4000, 12_000
GPU_UPDATES = 4000  # a GPU's batches grow only as far as leaves a run this many
LARGE_BATCH_RUN, WIDE_BATCH_RUN = 12e6, 6e6  # tokens
SOFTMAX_BYTES = 64_000  # for each token of a batch
# A run with no limit ends within half an hour, unless its corpus is too large to read a few times in that.
MINUTES, MIN_EPOCHS, MAX_EPOCHS, MIN_UPDATES = 29, 3, 60, 400
VALIDATIONS, SHORT_RUN_UPDATES, LONG_RUN_EPOCHS = 8, 1200, 10
VALIDATION_SPACING = 40  # tokens trained on between two validations, for each token that one reads


def plan(resources: Resources, settled: Mapping[str, Any]) -> dict[str, Any]:
    """Choose the options of a run, consistent with those that the user or a stored model has `settled`."""
    limits = {name: settled[name] for name in ("max_minutes", "max_update", "max_epoch") if settled.get(name)}
    speed = resources.speed or USUAL_SPEED * resources.cores
    minutes = max(MINUTES, round(MIN_EPOCHS * resources.tokens / speed / 60))

    def run_tokens(size: Size, batch: int) -> float:
        each_minute = 60 * speed / _cost(size, resources)
        tokens = {"max_minutes": each_minute, "max_update": batch, "max_epoch": resources.tokens}
        ends = limits or {"max_minutes": minutes, "max_epoch": MAX_EPOCHS}
        return min(tokens[name] * limit for name, limit in ends.items())

    def batch_for(size: Size) -> int:
        return resources.batch_tokens(settled) or _batch(size, run_tokens(size, SMALL_BATCH), resources)

    def pays_off(size: Size, corpus: float, run: float) -> bool:
        fits = _largest_batch(size, resources) >= LARGE_BATCH
        return fits and resources.tokens >= corpus and run_tokens(size, batch_for(size)) >= run

    size = _settle(next((size for size, *needs in SIZES if pays_off(size, *needs)), SMALLEST), settled)
    dim, batch = size.embed_dim, batch_for(size)
    tokens = run_tokens(size, batch)
    # A long run would forget its rare words under the learning rate and weight decay that suit a short one.
    damping = min(1, (SHORT_RUN_UPDATES * batch / tokens) ** 0.25)
    spacing = max(tokens / VALIDATIONS, VALIDATION_SPACING * resources.valid_tokens)
    return {
        **size._asdict(),
        "attention_heads": 2 if dim % HEAD_DIM else dim // HEAD_DIM,
        "dropout": _dropout(epochs=tokens / resources.tokens),
        "lr": round(0.01 * damping * min(1, SMALLEST.embed_dim / dim) ** 0.5, 4),
        "weight_decay": round(0.2 * damping, 3),
        "max_tokens": batch,
        "max_minutes": minutes,
        "max_update": max(MIN_UPDATES, math.ceil(MAX_EPOCHS * resources.tokens / batch)),
        # The dev loss of a long run turns up well before its translations are at their best.
        "best_checkpoint_metric": "chrf" if tokens / resources.tokens >= LONG_RUN_EPOCHS else "loss",
        "validate_interval_updates": max(MIN_UPDATES, int(round(spacing / batch, -2))),
        "workers": resources.workers_for(batch),
        "bf16": resources.bf16,
    }


def _settle(size: Size, settled: Mapping[str, Any]) -> Size:
    """Give a size the settled dimensions. Its feed-forward layers keep their proportion to its width."""
    ffn_dim = size.ffn_embed_dim * settled.get("embed_dim", size.embed_dim) // size.embed_dim
    given = {name: settled[name] for name in Size._fields if name in settled}
    return size._replace(**{"ffn_embed_dim": ffn_dim} | given)


def _cost(size: Size, resources: Resources) -> float:
    """Estimate the time of training on a token, relative to the smallest size."""
    overhead = BF16_OVERHEAD_WEIGHTS if resources.bf16 and not resources.gpu else OVERHEAD_WEIGHTS
    return (size.weights + overhead) / (SMALLEST.weights + overhead)


def _batch(size: Size, run_tokens: float, resources: Resources) -> int:
    usual = LARGE_BATCH if run_tokens >= LARGE_BATCH_RUN else SMALL_BATCH
    largest = _largest_batch(size, resources)
    # A wide model's optimiser step is costly, so it takes fewer.
    if size.embed_dim > SMALLEST.embed_dim and run_tokens >= WIDE_BATCH_RUN and largest >= WIDE_BATCH:
        usual = WIDE_BATCH
    wanted = min(GPU_BATCH, run_tokens / GPU_UPDATES, largest)
    return max(usual, int(wanted // 1000 * 1000)) if resources.gpu else usual


def _largest_batch(size: Size, resources: Resources) -> float:
    """Estimate the number of tokens whose activations fill half of the device's free memory."""
    layer_bytes = 40 * size.embed_dim + 6 * size.ffn_embed_dim
    token_bytes = (size.encoder_layers + size.decoder_layers) * layer_bytes + SOFTMAX_BYTES
    return math.inf if resources.memory is None else resources.memory / 2 / token_bytes


def _dropout(epochs: float) -> float:
    """Return more dropout for more epochs, against overfitting."""
    return 0.1 if epochs < 10 else 0.15 if epochs < 20 else 0.2 if epochs < 32 else 0.25
