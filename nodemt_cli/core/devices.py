"""Devices: choosing one, its precision and its memory, and tuning the process for it."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from pathlib import Path

import joblib
import torch

from nodemt_cli.core.errors import UsageError

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8  # from glibc's malloc.h


def pick_device(name: str = "auto") -> torch.device:
    """Return the named device. `auto` tries CUDA, MPS and the CPU. Under torchrun, each rank gets a GPU."""
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if name == "auto":
        name = next(kind for kind, there in available.items() if there)
    if name == "cuda":
        name = f"cuda:{os.environ.get('LOCAL_RANK', 0)}"
    kind, _, index = name.partition(":")
    count = torch.cuda.device_count() if kind == "cuda" else 1
    if not available.get(kind) or (index and not (index.isdecimal() and int(index) < count)):
        choices = ", ".join(kind for kind, there in available.items() if there)
        raise UsageError(f"--device {name} is not available here. This machine has: {choices}.")
    return torch.device(name)


def usable_threads() -> int:
    """Count the cores that this process may use. torch's own count ignores a container's quota."""
    return min(torch.get_num_threads(), joblib.cpu_count())


def tune_process(threads: int | None) -> None:
    """Tune threads, denormals and the allocator for speed. This affects the whole process for good."""
    torch.set_flush_denormal(True)
    torch.set_num_threads(threads or usable_threads())
    if platform.libc_ver()[0] == "glibc":
        # Keep freed tensors' memory. Otherwise every update pays to have the same pages mapped again.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 1 << 30)
        mallopt(_M_ARENA_MAX, 1)  # other threads' arenas would ignore that limit


def release_freed_memory() -> None:
    """Return to the system the freed memory that `tune_process` makes the allocator keep."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


@contextmanager
def tuned_for_a_while(threads: int | None) -> Iterator[None]:
    """Apply those of `tune_process`'s settings that can be undone, for use inside another program."""
    threads_before, flushed_before = torch.get_num_threads(), (torch.tensor(1e-30) * 1e-10).item() == 0
    torch.set_flush_denormal(True)
    torch.set_num_threads(threads or usable_threads())
    try:
        yield
    finally:
        torch.set_flush_denormal(flushed_before)
        torch.set_num_threads(threads_before)


@contextmanager
def mixed_precision(device: torch.device, enabled: bool) -> Iterator[None]:
    # Under autocast, torch sends a plug-in's nn.LSTM to oneDNN even where that has no bfloat16, and fails.
    uses_onednn = enabled and device.type == "cpu" and torch.backends.mkldnn.is_available()
    unsupported = uses_onednn and not torch.ops.mkldnn._is_mkldnn_bf16_supported()
    with (
        torch.autocast(device.type, torch.bfloat16, enabled=enabled),
        torch.backends.mkldnn.flags(enabled=False, allow_tf32=None) if unsupported else nullcontext(),
    ):
        yield


@contextmanager
def tf32_products() -> Iterator[None]:
    """Temporarily use TF32 for float32 matrix products, on a CUDA device that has it."""
    before = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("high")
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(before)


def free_memory(device: torch.device) -> int | None:
    """Return the bytes that are free on a GPU, or None for another device."""
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0]
    if device.type == "mps":
        return torch.mps.recommended_max_memory() - torch.mps.driver_allocated_memory()
    return None


def has_fast_bf16(device: torch.device) -> bool:
    """Return whether the device multiplies bfloat16 natively. Others emulate it, slowly."""
    if device.type == "cuda":
        return bool(torch.version.hip) or torch.cuda.get_device_capability(device)[0] >= 8
    return (
        device.type == "cpu"
        and torch.backends.mkldnn.is_available()
        and torch.cpu._is_avx512_bf16_supported()
    )


@cache
def mkl_is_slow() -> bool:
    """On AMD's processors MKL leaves AVX-512 unused, and oneDNN multiplies twice as fast."""
    about = Path("/proc/cpuinfo")
    has_avx512 = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
    return has_avx512 and about.exists() and "AuthenticAMD" in about.read_text()


def full_precision(device: torch.device) -> AbstractContextManager[object]:
    available = torch.amp.is_autocast_available(device.type)
    return torch.autocast(device.type, enabled=False) if available else nullcontext()


def is_out_of_memory(error: BaseException) -> bool:
    """Recognise an out-of-memory error, whose wording in torch depends on the device and the allocator."""
    signs = ("out of memory", "allocate memory", "not enough memory", "bad_alloc", "Could not allocate")
    return isinstance(error, MemoryError) or any(sign in str(error) for sign in signs)


@contextmanager
def explaining_memory(remedy: str) -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        raise UsageError(f"Out of memory. {remedy}") from error
