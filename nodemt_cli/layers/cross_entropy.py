"""Label-smoothed cross-entropy of a linear layer's logits, in a plain, a fused and a sampled form.

Each form takes features [tokens, dim], a weight [words, dim], a bias [words] or None, and targets [tokens].
It returns two sums over the tokens: the smoothed loss, and the negative log-likelihood (NLL) alone.

`log_extra` [tokens] is the logarithm of the probability that a pointer adds to each target.

With a `consistency` weight, rows 2i and 2i + 1 are two passes over one token, and their Kullback-Leibler
divergence is added to the loss, as in "R-Drop: Regularized Dropout for Neural Networks" (Liang et al., 2021).
"""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import embedding, kl_div, linear, normalize, pad

from nodemt_cli.core.devices import mkl_is_slow
from nodemt_cli.core.products import Multiplier, in_bf16, round_size
from nodemt_cli.core.transfer import to_device, to_host

CHUNK_ROWS, ROW_STEP, WORD_STEP = 256, 64, 16
NEVER = -1e4  # a logit whose probability is 0


def cross_entropy(
    features: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    targets: Tensor,
    smoothing: float,
    prior: Tensor,
    log_extra: Tensor | None = None,
    consistency: float = 0.0,
) -> tuple[Tensor, Tensor]:
    """Return the exact loss. `smoothing` of each target's probability moves to `prior` [words]."""
    if features.is_cpu and torch.is_grad_enabled() and not torch.is_autocast_enabled("cpu"):
        return _FusedCrossEntropy.apply(
            features, weight, bias, log_extra, targets, smoothing, prior, consistency
        )
    log_probs = linear(features, weight, bias).float().log_softmax(dim=1)
    gold = log_probs.gather(1, targets[:, None])
    nll = -(gold if log_extra is None else gold.logaddexp(log_extra[:, None])).sum()
    loss = (1 - smoothing) * nll - smoothing * (log_probs * prior).sum()
    if consistency:
        others = log_probs.detach().unflatten(0, (-1, 2)).flip(1).flatten(0, 1)
        loss = loss + consistency * kl_div(log_probs, others, reduction="sum", log_target=True)
    return loss, nll.detach()


def sampled_cross_entropy(
    features: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    targets: Tensor,
    smoothing: float,
    count: int,
    log_extra: Tensor | None = None,
    consistency: float = 0.0,
    sparse: bool = False,
) -> tuple[Tensor, Tensor]:
    """Estimate the loss from a softmax over the targets and about `count` sampled words.

    Importance weights make up for the words left out, as in "On Using Very Large Target Vocabulary for Neural
    Machine Translation" (Jean et al., 2015).
    """
    drawn = draw_candidates(to_host(targets), len(weight), count)
    words, probabilities = (to_device(part, weight.device) for part in drawn)
    correction, prior = -probabilities.log(), normalize(1 / probabilities, p=1, dim=0)
    bias = correction if bias is None else bias[words] + correction
    targets = torch.searchsorted(words, targets)
    rows = embedding(words, weight, sparse=sparse)
    loss, nll = cross_entropy(features, rows, bias, targets, smoothing, prior, log_extra, consistency)
    # The smoothing term counted the corrections as probability. They are constants, so take them out again.
    return loss + smoothing * len(targets) * (prior * correction).sum(), nll


def draw_candidates(targets: Tensor, size: int, count: int) -> tuple[Tensor, Tensor]:
    """Return about `count` sorted word ids, including the targets, and their sampling probabilities.

    Ids are in order of frequency, and the probability falls with the square root of the rank.
    """
    ranks = torch.arange(1, size + 1, device=targets.device)
    probabilities = (count / (2 * math.sqrt(size)) * ranks.rsqrt()).clamp(max=1).index_fill(0, targets, 1)
    words = (torch.rand(size, device=targets.device) < probabilities).nonzero()[:, 0]
    return words, probabilities[words]


class _FusedCrossEntropy(torch.autograd.Function):
    """Computes the loss a few rows at a time, and its gradients in the same pass.

    The full matrix of logits is never built, so the work stays in the CPU's cache.
    """

    @staticmethod
    def forward(
        ctx: Any,
        features: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        log_extra: Tensor | None,
        targets: Tensor,
        smoothing: float,
        prior: Tensor,
        consistency: float,
    ) -> tuple[Tensor, Tensor]:
        # oneDNN compiles kernels for each size, so rows of zeros and words that never win pad to a few.
        words = len(weight)
        extra = round_size(words, WORD_STEP) - words if in_bf16.get() or mkl_is_slow() else 0
        padded_bias = pad(weight.new_zeros(words) if bias is None else bias, (0, extra), value=NEVER)
        multiplier, prior = Multiplier(pad(weight, (0, 0, 0, extra))), pad(prior, (0, extra))
        features_gradient, bias_gradient = torch.empty_like(features), torch.zeros_like(padded_bias)
        weight_gradient = torch.zeros_like(multiplier.weight, dtype=weight.dtype)
        extra_gradient = None if log_extra is None else torch.empty_like(log_extra)
        nll, prior_loss, divergence = (features.new_zeros(()) for _ in range(3))
        for start in range(0, len(features), CHUNK_ROWS):
            rows = slice(start, start + CHUNK_ROWS)
            gold = targets[rows, None]
            chunk = multiplier.operand(pad(features[rows], (0, 0, 0, -len(gold) % ROW_STEP)))
            buffer = multiplier.forward(chunk, padded_bias).to(features.dtype)
            log_probs, buffer[len(gold) :] = buffer[: len(gold)], 0
            torch.log_softmax(log_probs, dim=1, out=log_probs)
            if smoothing:
                prior_loss -= (log_probs @ prior).sum()
            log_ratio = log_probs[::2] - log_probs[1::2] if consistency else None
            # The logits' gradient is the predicted distribution minus the smoothed target one.
            gold_log_probs, gradient = log_probs.gather(1, gold), log_probs.exp_()
            if log_ratio is not None:
                difference = gradient[::2] - gradient[1::2]
                divergence += difference.flatten() @ log_ratio.flatten()
            gold_weight = gradient.new_full(gold.shape, 1 - smoothing)
            if log_extra is not None and extra_gradient is not None:
                # The target counts only as far as this layer, and not the pointer, explains it.
                both = gold_log_probs.logaddexp(log_extra[rows, None])
                gold_weight *= (gold_log_probs - both).exp()
                gradient *= gold_weight + smoothing
                gold_log_probs, extra_gradient[rows] = both, gold_weight[:, 0] - (1 - smoothing)
            nll -= gold_log_probs.sum()
            if smoothing:
                gradient.sub_(prior, alpha=smoothing)
            if consistency:
                gradient[::2].add_(difference, alpha=consistency)
                gradient[1::2].sub_(difference, alpha=consistency)
            gradient.scatter_add_(1, gold, -gold_weight)
            if bias is not None:
                bias_gradient += gradient.sum(dim=0)
            gradient = multiplier.operand(buffer)
            features_gradient[rows] = multiplier.backward(gradient)[: len(gold)]
            weight_gradient += multiplier.weight_gradient(gradient, chunk)
        ctx.gradients = (
            features_gradient,
            weight_gradient[:words],
            None if bias is None else bias_gradient[:words],
            extra_gradient,
        )
        ctx.mark_non_differentiable(nll)
        return (1 - smoothing) * nll + smoothing * prior_loss + consistency * divergence, nll

    @staticmethod
    def backward(ctx: Any, scale: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        gradients, ctx.gradients = ctx.gradients, None
        for gradient in gradients:
            if gradient is not None and scale != 1:
                gradient.mul_(scale)
        return *gradients, None, None, None, None
