"""One update of the weights: gradients over some batches, in every process, and the optimiser's step."""

import functools
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch

from nodemt_cli.core.devices import mixed_precision, release_freed_memory, tf32_products
from nodemt_cli.core.errors import SolverDiverged
from nodemt_cli.core.products import bf16_matmuls
from nodemt_cli.data.batching import Batch
from nodemt_cli.layers.dropout import Dropout
from nodemt_cli.layers.seq2seq import Seq2Seq
from nodemt_cli.ode.solution import Statistics
from nodemt_cli.training.batches.source import BatchSource
from nodemt_cli.training.compiling import can_compile, compiled
from nodemt_cli.training.criterion import Criterion
from nodemt_cli.training.forgetting.distillation import Distillation
from nodemt_cli.training.optimizers import Optimizer
from nodemt_cli.training.options import TrainOptions
from nodemt_cli.training.parallel.replicas import Replicas
from nodemt_cli.training.parallel.workers import Shards, Workers
from nodemt_cli.training.schedule import FULL_STRENGTH, Stage

NOT_FINITE = "the loss or its gradient is not finite"
TRIM_INTERVAL = 64  # batches between two releases of memory, since their many shapes fragment the heap


class StepResult(NamedTuple):
    """Sums over an update's batches."""

    loss: float
    nll: float
    tokens: int
    solves: list[Statistics]  # this rank's
    failure: str | None = None  # why the update was skipped
    terms: Sequence[dict[str, float]] = ()  # the added loss terms of each of this rank's batches


class TrainStep:
    """Makes one update from some batches.

    Each batch seeds the random numbers from its position in the run, so resuming needs no random state.
    torchrun's replicas take different batches. Workers take different pairs of the same batch.
    """

    def __init__(
        self,
        network: Seq2Seq,
        source: BatchSource,
        options: TrainOptions,
        replicas: Replicas,
        distillation: Distillation | None = None,
    ) -> None:
        self.distillation = distillation
        self.network, self.source, self.options, self.replicas = network, source, options, replicas
        self.criterion = Criterion(options.label_smoothing, options.teacher_forcing, options.softmax_sample)
        on_cpu = network.device.type == "cpu"
        self.optimizer = Optimizer(network, options, bf16=options.bf16 and on_cpu)
        if on_cpu and replicas.size == 1 and options.optimizer != "sgd":
            self.optimizer.keep_table_gradients(network)
        self.dropouts = [module for module in network.modules() if isinstance(module, Dropout)]
        self._compiles = options.compile and can_compile(network)
        self._strength = torch.ones((), device=network.device)  # of compiled dropout
        self.workers = Workers(self, options.workers)
        self.shards = Shards(self.optimizer, options.workers) if options.workers > 1 else None
        self._share = functools.lru_cache(maxsize=1)(self._load_share)

    @contextmanager
    def ready(self) -> Iterator[None]:
        """Start the workers and compile the network. Updates must be made inside this context."""
        network, options, on_cuda = self.network, self.options, self.network.device.type == "cuda"
        # An adaptive solver would take TF32's rounding for its own error.
        adapts = any(block.options.adaptive for block in network.ode_blocks)
        with ExitStack() as stack:
            if on_cuda and options.bf16 and not adapts:
                stack.enter_context(tf32_products())
            if self._compiles:
                # A graph's next run overwrites its gradients, so they cannot add up over batches.
                single_pass = options.update_freq == 1 and not self.distillation
                stack.enter_context(compiled(network, graphs=on_cuda and single_pass))
            if self.shards:
                stack.enter_context(self.workers.running())
            yield

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Free the workers' cores and spare memory for other work, such as validation."""
        if self.shards:
            self.workers.call(TrainStep._release_memory)
        with self.workers.idle():
            yield
        if self.shards:
            release_freed_memory()

    def __call__(self, epoch: int, numbers: range, lr: float, stage: Stage = FULL_STRENGTH) -> StepResult:
        """Train on these batches of an epoch."""
        losses, nlls, counts, solves, failures, terms = zip(
            *self.workers.call(TrainStep._accumulate_gradients, epoch, numbers, stage), strict=True
        )
        loss, nll, tokens = self.replicas.sum([sum(losses), sum(nlls), sum(counts)])
        self.replicas.average_gradients()
        norm = math.hypot(*self.workers.call(TrainStep._gradient_norm)) if math.isfinite(loss) else math.nan
        if math.isfinite(norm):
            self.workers.call(TrainStep._apply_gradients, lr, norm)
        failure = None if math.isfinite(norm) else next(filter(None, failures), NOT_FINITE)
        return StepResult(loss, nll, int(tokens), sum(solves, []), failure, list(chain(*terms)))

    def cpu_seconds(self) -> float:
        """Return the total CPU time of all workers."""
        return sum(self.workers.call(TrainStep._cpu_seconds))

    def _accumulate_gradients(self, epoch: int, numbers: range, stage: Stage) -> StepResult:
        """Compute the gradients of this process's share of the batches, and return their summed losses."""
        options, source, replicas, device = self.options, self.source, self.replicas, self.network.device
        size = source.sentences if options.loss_scale == "sentence" else source.target_tokens
        scale = replicas.size / sum(size(epoch, number) for number in numbers)  # DDP takes the mean
        criterion, rank = replace(self.criterion, consistency=stage.consistency), self.workers.rank
        on_cpu = device.type == "cpu"
        if not self.network.training:
            self.network.train()
        self._set_dropout(stage.dropout_strength)
        self.optimizer.zero_grad()
        sums, tokens, solves = torch.zeros(2, device=device), 0, list[Statistics]()
        terms: list[dict[str, float]] = []
        for number in numbers[replicas.rank :: replicas.size]:
            if rank >= source.sentences(epoch, number):
                continue
            if self.shards and number % TRIM_INTERVAL == 0:
                release_freed_memory()
            _seed(device, options.seed, epoch, number, rank)
            try:
                with self._precision():
                    loss = self.network(self._share(epoch, number, stage), criterion)
                (loss.total * scale).backward()
                if self.distillation:
                    self._distil(self.distillation, epoch, number, scale * size(epoch, number))
                    self._set_dropout(stage.dropout_strength)
            except SolverDiverged as error:
                return StepResult(math.nan, math.nan, tokens, [], str(error))
            sums += torch.stack([loss.total, loss.nll]).detach()
            tokens, solves = tokens + loss.tokens, [*solves, *loss.solves]
            terms.append({name: float(value) for name, value in loss.terms.items()})
            if not (on_cpu or stage.back_translates) and number + replicas.size < len(source):
                self._share(epoch, number + replicas.size, stage)  # the next batch, while the device works
        if self.shards:
            self.shards.send_gradients(rank)
        total, nll = sums.tolist()
        return StepResult(total, nll, tokens, solves, terms=terms)

    def _distil(self, distillation: Distillation, epoch: int, number: int, scale: float) -> None:
        """Add the gradients of the distillation loss. It has no dropout, so that it is zero at the start."""
        self._set_dropout(0)
        with self._precision():
            loss = distillation.loss(self.network, epoch, number, self.workers.share)
        if loss is not None:
            (loss * scale).backward()

    def _set_dropout(self, strength: float) -> None:
        value = self._strength.fill_(strength) if self._compiles else strength
        for dropout in self.dropouts:
            dropout.strength = value

    def _precision(self) -> AbstractContextManager[None]:
        device, bf16 = self.network.device, self.options.bf16
        return bf16_matmuls(bf16) if device.type == "cpu" else mixed_precision(device, bf16)

    def _load_share(self, epoch: int, number: int, stage: Stage) -> Batch:
        return self.source.load(epoch, number, stage, self.workers.share).to(self.network.device)

    def _gradient_norm(self) -> float:
        if self.shards:
            self.shards.collect_gradients(self.workers.rank)
        return self.optimizer.gradient_norm()

    def _apply_gradients(self, lr: float, norm: float) -> None:
        self.optimizer.apply_gradients(lr, norm)

    def _release_memory(self) -> None:
        release_freed_memory()

    def _cpu_seconds(self) -> float:
        return time.process_time()


def _seed(device: torch.device, *place: int) -> None:
    seed = int(np.random.SeedSequence(place).generate_state(1)[0])
    # torch.manual_seed visits every kind of device, which takes as long as a small update.
    seeder = torch.default_generator.manual_seed if device.type == "cpu" else torch.manual_seed
    seeder(seed)
