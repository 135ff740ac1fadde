"""Dropout that is cheap on a CPU, where drawing a new mask costs more than the layer before it."""

import functools

import torch
from torch import Tensor, nn

POOL_SIZE = 1 << 21


@functools.lru_cache(maxsize=4)
def _pool(probability: float) -> Tensor:
    # A generator of its own, so that a resumed run cuts its masks from the very same pool.
    draws = torch.rand(POOL_SIZE, generator=torch.Generator().manual_seed(0))
    return (draws >= probability) / (1 - probability)


class Dropout(nn.Module):
    """Ordinary dropout. On a CPU, each mask is cut at a random offset from a pool drawn in advance."""

    def __init__(self, probability: float) -> None:
        super().__init__()
        self.probability = probability
        # --dropout-ramp scales the probability by this. Compiled code gets a tensor, to avoid recompiling.
        self.strength: float | Tensor = 1.0

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or self.probability == 0:
            return x
        probability = self.probability * self.strength
        if isinstance(probability, Tensor):
            return x * (torch.rand_like(x, dtype=torch.float32) >= probability) / (1 - probability)
        if probability == 0:
            return x
        if not x.is_cpu or x.dtype != torch.float32 or x.numel() > POOL_SIZE // 2:
            return nn.functional.dropout(x, probability)
        offset = int(torch.randint(POOL_SIZE - x.numel(), ()))
        return x * _pool(probability)[offset : offset + x.numel()].view(x.shape)


class WordDropout(Dropout):
    """Drops whole token vectors of [..., dim], as in Gal and Ghahramani (2016), but independently."""

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or self.probability == 0:
            return x
        return x * super().forward(x.new_ones(*x.shape[:-1], 1))
