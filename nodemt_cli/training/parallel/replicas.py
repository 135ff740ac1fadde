"""The processes that train together under torchrun. In a single process, every method is a pass-through."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from nodemt_cli.core.errors import NodemtError, TrainingError, UsageError

T = TypeVar("T")


class _EveryParameter(nn.Module):
    """A zero that depends on every parameter: its backward pass makes DDP average the gradients so far.

    The real passes stay outside DDP, because one may raise, skip parameters or have no batch at all on
    one rank only, and the other ranks would wait for ever.
    """

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.weights = nn.ParameterList(network.parameters())

    def forward(self) -> Tensor:
        return torch.stack([parameter.flatten()[0] for parameter in self.parameters()]).sum() * 0


@contextmanager
def _noticing_lost_workers() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise TrainingError(
            f"Lost contact with another training process ({str(error).splitlines()[0][:200]}). "
            "Run the same command again, without any --force, to resume."
        ) from error


def _rank_and_size() -> tuple[int, int]:
    """Return this process's rank, and the number of processes."""
    size, rank = os.environ.get("WORLD_SIZE") or "1", os.environ.get("RANK", "")
    if size == "1":
        return 0, 1
    if missing := [name for name in ("RANK", "MASTER_ADDR", "MASTER_PORT") if not os.environ.get(name)]:
        problem = f"{missing[0]} is not set"
    elif not (size.isdecimal() and rank.isdecimal() and int(rank) < int(size)):
        problem = f"RANK={rank} is not a whole number below it"
    else:
        return int(rank), int(size)
    raise UsageError(
        f"The environment has WORLD_SIZE={size}, but {problem}. Unset WORLD_SIZE to train alone, or run: "
        "torchrun --nproc-per-node N -m nodemt_cli train"
    )


class Replicas(ExitStack):
    def __init__(self, device: torch.device) -> None:
        super().__init__()
        self.device = device
        self.rank, self.size = _rank_and_size()
        self.is_main = self.rank == 0
        self._parallel: DistributedDataParallel | None = None

    def __enter__(self) -> "Replicas":
        if self.device.type == "cuda":  # autocast and NCCL use the current device
            self.enter_context(torch.cuda.device(self.device))
        if self.size > 1:
            if self.device.type == "mps":
                raise UsageError("Several processes cannot share MPS. Give --device cpu, or use one process.")
            # The others wait while rank 0 validates, which may be long.
            try:
                dist.init_process_group(
                    "nccl" if self.device.type == "cuda" else "gloo", timeout=timedelta(hours=2)
                )
            except (RuntimeError, ValueError) as error:
                raise UsageError(
                    f"The training processes could not connect ({str(error).splitlines()[0][:200]}). "
                    "Check MASTER_ADDR and MASTER_PORT, or start them with torchrun."
                ) from error
            self.callback(self._disconnect)
        return self

    def _disconnect(self) -> None:
        self._parallel = None
        dist.destroy_process_group()

    def were_restarted(self) -> bool:
        """Whether torchrun has started the command again, after a worker died."""
        return self.any(os.environ.get("TORCHELASTIC_RESTART_COUNT", "0") != "0")

    def attach(self, network: nn.Module) -> None:
        """Prepare to average the network's gradients, and copy rank 0's weights to every rank."""
        if self.size > 1:
            self._parallel = DistributedDataParallel(_EveryParameter(network))

    def average_gradients(self) -> None:
        if self._parallel is not None:
            with _noticing_lost_workers():
                self._parallel().backward()

    def sum(self, values: list[float]) -> list[float]:
        if self.size == 1:
            return values
        totals = torch.tensor(values, dtype=torch.float64, device=self.device)
        with _noticing_lost_workers():
            dist.all_reduce(totals)
        return totals.tolist()

    def any(self, value: bool) -> bool:
        return self.sum([value])[0] > 0

    def on_main(self, work: Callable[[], T]) -> T:
        """Run `work` on rank 0 alone, and give every rank its result or its error."""
        if self.size == 1:
            return work()
        outcome: list[Any] = [None, None]
        if self.is_main:
            try:
                outcome[0] = work()
            except (NodemtError, OSError) as error:
                outcome[1] = error
        with _noticing_lost_workers():
            dist.broadcast_object_list(outcome)
        if outcome[1] is not None:
            raise outcome[1]
        return outcome[0]
