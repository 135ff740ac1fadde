"""Moving ids between the host and a device without waiting for the device.

A GPU runs its queue while Python prepares more work. Reading any value back, even a count, empties that
queue first. So the host works out whatever follows from ids alone, such as lengths and distinct words.
"""

import torch
from torch import Tensor


def to_device(tensor: Tensor, device: torch.device) -> Tensor:
    """Copy a tensor to the device, keeping the original for `to_host`. Change neither in place."""
    if not tensor.is_cpu or device.type == "cpu":
        return tensor.to(device)
    staged = tensor.contiguous().pin_memory() if device.type == "cuda" and tensor.numel() else tensor
    # MPS would read the host's memory later, when that may have been freed.
    copy = staged.to(device, non_blocking=device.type != "mps")
    vars(copy)["original"] = tensor
    return copy


def to_host(tensor: Tensor) -> Tensor:
    """Return a tensor's values on the CPU. This waits for the device, unless `to_device` made it."""
    return vars(tensor)["original"] if "original" in vars(tensor) else tensor.cpu()


def take_rows(tensor: Tensor, rows: Tensor) -> Tensor:
    """Select rows of a tensor on any device, by indices that are on the host."""
    return tensor.index_select(0, to_device(rows, tensor.device))


def true_rows(flags: Tensor) -> Tensor:
    """Return the indices at which `flags` [rows] is true."""
    return flags.nonzero()[:, 0]
