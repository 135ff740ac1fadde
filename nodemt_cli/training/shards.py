"""Weights in memory that workers share. Each worker adds up the gradients of some, and steps those."""

from torch import Tensor

from nodemt_cli.training.optimizers import Optimizer
from nodemt_cli.training.workers import shared

MUON_COST = 6  # of a weight's step, over AdamW's


class Shards:
    """Make it before the workers are forked."""

    def __init__(self, optimizer: Optimizer, workers: int) -> None:
        for name, weight in optimizer.parameters.items():
            weight.data = shared(weight)
            optimizer.moments[name] = {key: shared(each) for key, each in optimizer.moments[name].items()}
        self.owners = _deal(optimizer, workers)
        self.sent = {
            weight: {rank: shared(weight) for rank in range(workers) if rank != owner}
            for weight, owner in self.owners.items()
        }

    def send_gradients(self, rank: int) -> None:
        """Leave this worker's gradients of the others' weights where their owners find them."""
        for weight, sent in self.sent.items():
            if rank in sent:
                sent[rank].copy_(weight.grad) if weight.grad is not None else sent[rank].zero_()
                weight.grad = None

    def collect_gradients(self, rank: int) -> None:
        """Once every worker has sent its gradients, add theirs to this one's."""
        for weight, sent in self.sent.items():
            if rank not in sent:
                for gradient in sent.values():
                    weight.grad = gradient.clone() if weight.grad is None else weight.grad.add_(gradient)


def _deal(optimizer: Optimizer, workers: int) -> dict[Tensor, int]:
    """Each weight's owner: the costliest first, to whoever has least."""

    def cost(weight: Tensor) -> int:
        return weight.numel() * (MUON_COST if weight in optimizer.matrices else 1)

    owners, loads = dict[Tensor, int](), [0] * workers
    for weight in sorted(optimizer.parameters.values(), key=cost, reverse=True):
        if weight.requires_grad:
            owners[weight] = loads.index(min(loads))
            loads[owners[weight]] += cost(weight)
    return owners
