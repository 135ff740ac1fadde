"""Choosing the back end for some files. Only checkpoints make this import torch."""

from collections.abc import Callable, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from nodemt_cli.core.errors import InputError, UsageError
from nodemt_cli.decoding.batched_backend import BatchedBackend
from nodemt_cli.decoding.onnx_backend import OnnxBackend, load_networks
from nodemt_cli.model.onnx_file import is_onnx_file
from nodemt_cli.search.options import SearchOptions


def load_backends(
    paths: Sequence[Path], device: str, threads: int | None = None, own_process: bool = False
) -> Callable[[SearchOptions], BatchedBackend]:
    """Load a model or an ensemble, and return a function that gives its back end for any options.

    With `own_process`, torch's settings for the whole process are tuned too.
    """
    exported = list(map(is_onnx_file, paths))
    if all(exported):
        if device not in ("auto", "cpu"):
            raise UsageError(
                f"An ONNX file runs on the CPU. Leave out --device {device}, or use a checkpoint."
            )
        return partial(OnnxBackend, load_networks(paths, threads), threads)
    if any(exported):
        raise UsageError(
            "An ensemble cannot mix checkpoints and ONNX files. Export all of its models, or none."
        )
    if not find_spec("torch"):
        if not paths[0].exists():
            raise InputError(
                f"There is no model at {paths[0]}. Name a file of 'nodemt export --format onnx'."
            )
        raise UsageError(
            f"{paths[0]} is not a file of 'nodemt export --format onnx', and any other model needs torch, "
            "which is not installed. Export the model where it was trained, or run: pip install ."
        )
    import torch

    from nodemt_cli.core.devices import tune_process
    from nodemt_cli.decoding.torch_backend import TorchBackend
    from nodemt_cli.model.translation_model import load_models

    if own_process:
        tune_process(threads)
    with torch.inference_mode(False):  # a field may need autograd, which refuses weights made in that mode
        return partial(TorchBackend, load_models(paths, device))
