"""The output layer."""

from collections.abc import Callable
from functools import partial

from torch import Tensor, nn

from nodemt_cli.layers.cross_entropy import cross_entropy, sampled_cross_entropy
from nodemt_cli.layers.matmul import fast_linear


class OutputLayer(nn.Linear):
    """Maps features [..., dim] to logits [..., words]. Muon finds it by this class, and skips it."""

    sparse = False  # as for nn.Embedding: whether a sampled softmax gives the weight a sparse gradient

    def forward(self, features: Tensor) -> Tensor:
        return fast_linear(features, self.weight, self.bias)

    def only(self, words: Tensor) -> Callable[[Tensor], Tensor]:
        """Return a function from features to the logits of these words alone."""
        return partial(
            fast_linear, weight=self.weight[words], bias=None if self.bias is None else self.bias[words]
        )

    def loss(
        self,
        features: Tensor,
        targets: Tensor,
        smoothing: float = 0.0,
        sample: int = 0,
        log_extra: Tensor | None = None,
        consistency: float = 0.0,
    ) -> tuple[Tensor, Tensor]:
        """Return the summed loss and NLL of `targets` [tokens], given features [tokens, dim].

        With `sample`, the softmax runs over the targets and about that many other words. cross_entropy.py
        explains `log_extra` and `consistency`.
        """
        if 0 < 2 * sample < self.out_features:
            return sampled_cross_entropy(
                features,
                self.weight,
                self.bias,
                targets,
                smoothing,
                sample,
                log_extra,
                consistency,
                self.sparse,
            )
        uniform = self.weight.new_full((self.out_features,), 1 / self.out_features)
        return cross_entropy(
            features, self.weight, self.bias, targets, smoothing, uniform, log_extra, consistency
        )
