"""Sinusoidal and rotary position encodings. Both are computed, so any length works."""

import math
from functools import lru_cache

import torch
from torch import Tensor

SINUSOID_BASE = 10_000
ROTARY_BASE = 100  # sentences are short, so very low frequencies would be wasted


def add_positions(vectors: Tensor, first: int = 0) -> Tensor:
    """Add sinusoids to [sentences, positions, dim]."""
    _, length, dim = vectors.shape
    if torch.compiler.is_compiling():
        return vectors + _sinusoids(first + length, dim, vectors.device)[first:]
    return vectors + _sinusoid_table(_table_size(first + length), dim, vectors.device)[first : first + length]


def rotate(x: Tensor, heads: int, first: int = 0) -> Tensor:
    """Rotate each pair of channels of [sentences, positions, dim] by an angle that grows with position.

    The dot product of a query and a key then depends on their distance, as in "RoFormer: Enhanced Transformer
    with Rotary Position Embedding" (Su et al., 2021).
    """
    _, length, dim = x.shape
    pairs = x.to(torch.promote_types(x.dtype, torch.float32)).unflatten(2, (-1, 2))
    if torch.compiler.is_compiling():  # the compiler has no complex numbers
        angles = _angles(first + length, dim // heads, ROTARY_BASE, x.device).repeat(1, heads)[first:]
        (a, b), cos, sin = pairs.unbind(3), angles.cos(), angles.sin()
        return torch.stack([a * cos - b * sin, a * sin + b * cos], dim=3).flatten(2).to(x.dtype)
    rotations = _rotation_table(_table_size(first + length), dim, heads, x.device)[first : first + length]
    return torch.view_as_real(torch.view_as_complex(pairs) * rotations).flatten(2).to(x.dtype)


def pair_frequencies(dim: int, base: float, device: torch.device | None = None) -> Tensor:
    """Return the angle by which each pair of channels turns from one position to the next."""
    return (torch.arange(0, dim, 2, device=device) * (-math.log(base) / dim)).exp()


def _table_size(positions: int) -> int:
    return 1 << positions.bit_length()


# A table that was made in inference mode could not be used in training.
@lru_cache(maxsize=32)
@torch.inference_mode(False)
def _sinusoid_table(length: int, dim: int, device: torch.device) -> Tensor:
    return _sinusoids(length, dim, device)


@lru_cache(maxsize=32)
@torch.inference_mode(False)
def _rotation_table(length: int, dim: int, heads: int, device: torch.device) -> Tensor:
    angles = _angles(length, dim // heads, ROTARY_BASE, device).repeat(1, heads)
    return torch.complex(angles.cos(), angles.sin())


def _sinusoids(length: int, dim: int, device: torch.device) -> Tensor:
    angles = _angles(length, dim, SINUSOID_BASE, device)
    return torch.stack([angles.sin(), angles.cos()], dim=2).flatten(1)[:, :dim]


def _angles(length: int, dim: int, base: float, device: torch.device) -> Tensor:
    """Return the angles [positions, dim / 2]."""
    return torch.arange(length, device=device)[:, None] * pair_frequencies(dim, base, device)
