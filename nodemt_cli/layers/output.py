"""The output layer and its loss."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, linear

CHUNK_ROWS = 256


def plain_loss(logits: Tensor, targets: Tensor, smoothing: float, shares: Tensor) -> tuple[Tensor, Tensor]:
    """The summed loss, smoothed towards the distribution `shares`, and the summed NLL."""
    log_probs = logits.float().log_softmax(dim=1)
    nll = -log_probs.gather(1, targets[:, None]).sum()
    return (1 - smoothing) * nll - smoothing * (log_probs * shares).sum(), nll.detach()


class _FusedLoss(torch.autograd.Function):
    """`plain_loss` of a linear layer, a few rows at a time, with the gradients formed in the same pass.

    The full logits never exist, so the work stays in the CPU's cache.
    """

    @staticmethod
    def forward(
        ctx: Any,
        features: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        targets: Tensor,
        smoothing: float,
        shares: Tensor,
    ) -> tuple[Tensor, Tensor]:
        to_features, to_weight = torch.empty_like(features), torch.zeros_like(weight)
        to_bias = None if bias is None else torch.zeros_like(bias)
        nll, smooth = features.new_zeros(()), features.new_zeros(())
        for start in range(0, len(features), CHUNK_ROWS):
            rows = slice(start, start + CHUNK_ROWS)
            x, right = features[rows], targets[rows, None]
            scores = linear(x, weight, bias)
            torch.log_softmax(scores, dim=1, out=scores)
            nll -= scores.gather(1, right).sum()
            if smoothing:
                smooth -= (scores @ shares).sum()
            gradient = scores.exp_().sub_(shares, alpha=smoothing) if smoothing else scores.exp_()
            gradient.scatter_add_(1, right, gradient.new_full(right.shape, smoothing - 1))
            torch.mm(gradient, weight, out=to_features[rows])
            to_weight.addmm_(gradient.T, x)
            if to_bias is not None:
                to_bias += gradient.sum(dim=0)
        ctx.gradients = (to_features, to_weight, to_bias)
        ctx.mark_non_differentiable(nll)
        return (1 - smoothing) * nll + smoothing * smooth, nll

    @staticmethod
    def backward(ctx: Any, scale: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        gradients, ctx.gradients = ctx.gradients, None
        for gradient in gradients:
            if gradient is not None and scale != 1:
                gradient.mul_(scale)
        return *gradients, None, None, None


def draw_candidates(targets: Tensor, size: int, count: int) -> tuple[Tensor, Tensor]:
    """About `count` sorted word ids, the targets among them, and each one's chance of being drawn.

    Ids are in order of frequency, and the chance falls with the square root of the rank.
    """
    ranks = torch.arange(1, size + 1, device=targets.device)
    chances = (count / (2 * math.sqrt(size)) * ranks.rsqrt()).clamp(max=1).index_fill(0, targets, 1)
    words = (torch.rand(size, device=targets.device) < chances).nonzero()[:, 0]
    return words, chances[words]


class OutputLayer(nn.Linear):
    """Features to logits. A class of its own, as Muon leaves it to AdamW."""

    def only(self, words: Tensor) -> Callable[[Tensor], Tensor]:
        """Features to the logits of these words alone."""
        return partial(
            linear, weight=self.weight[words], bias=None if self.bias is None else self.bias[words]
        )

    def loss(
        self, features: Tensor, targets: Tensor, smoothing: float = 0.0, sample: int = 0
    ) -> tuple[Tensor, Tensor]:
        """The summed loss and NLL of `targets` [tokens].

        With `sample`, the softmax runs over the targets and about that many other words, each
        weighted to stand for those left out (Jean et al., 2015).
        """
        if not 0 < 2 * sample < self.out_features:
            shares = self.weight.new_full((self.out_features,), 1 / self.out_features)
            return _loss(features, self.weight, self.bias, targets, smoothing, shares)
        words, chances = draw_candidates(targets, self.out_features, sample)
        boosts, shares = -chances.log(), nn.functional.normalize(1 / chances, p=1, dim=0)
        bias = boosts if self.bias is None else self.bias[words] + boosts
        places = torch.searchsorted(words, targets)
        loss, nll = _loss(features, embedding(words, self.weight), bias, places, smoothing, shares)
        # The smoothing term counted the boosts as probability. They are constants, so take them out again.
        return loss + smoothing * len(targets) * (shares * boosts).sum(), nll


def _loss(
    features: Tensor, weight: Tensor, bias: Tensor | None, targets: Tensor, smoothing: float, shares: Tensor
) -> tuple[Tensor, Tensor]:
    if features.is_cpu and torch.is_grad_enabled() and not torch.is_autocast_enabled("cpu"):
        return _FusedLoss.apply(features, weight, bias, targets, smoothing, shares)
    return plain_loss(linear(features, weight, bias), targets, smoothing, shares)
