"""Weight quantisation for storage. A checkpoint's weights are converted back to float32 on loading."""

from collections.abc import Mapping
from typing import Literal

import torch
from torch import Tensor

Quantisation = Literal["float16", "int8"]

MIN_QUANTISED_SIZE = 4096  # values; smaller tensors save little, and some are sensitive


def quantised(
    weights: Mapping[str, Tensor], kind: Quantisation
) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """Return the weights with large matrices quantised, and those matrices' row scales. Ties are kept."""
    done: dict[tuple[int, torch.Size], tuple[Tensor, Tensor]] = {}
    values, scales = dict(weights), {}
    for name, weight in weights.items():
        if weight.dtype == torch.float32 and weight.dim() > 1 and weight.numel() >= MIN_QUANTISED_SIZE:
            if (key := (weight.data_ptr(), weight.shape)) not in done:
                done[key] = quantised_matrix(weight, kind)
            values[name], scales[name] = done[key]
    return values, scales


def restored(weights: Mapping[str, Tensor], scales: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {**weights, **{name: weights[name].float() * scale for name, scale in scales.items()}}


def quantised_matrix(weight: Tensor, kind: Quantisation, limit: int = 127) -> tuple[Tensor, Tensor]:
    """Return the values, and each row's scale. Integers go up to `limit`."""
    largest = weight.abs().amax(tuple(range(1, weight.dim())), keepdim=True).clamp(min=1e-30)
    if kind == "float16":  # scaled too, since some pretrained weights are past its range
        return (weight / largest).half(), largest
    return (weight / largest * limit).round().to(torch.int8), largest / limit
