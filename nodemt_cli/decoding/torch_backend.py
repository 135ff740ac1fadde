"""The back end that runs nodemt's own networks in torch."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch

from nodemt_cli.core.devices import is_out_of_memory
from nodemt_cli.core.errors import UsageError
from nodemt_cli.decoding.batched_backend import BatchedBackend, Result
from nodemt_cli.decoding.ensemble import Ensemble, ModelStepper
from nodemt_cli.decoding.solver import explaining_divergence, override_solver
from nodemt_cli.decoding.word_vectors import frequent_word_paths
from nodemt_cli.decoding.workers import run_in_workers
from nodemt_cli.model.translation_model import TranslationModel
from nodemt_cli.ode.options import SolverOverrides
from nodemt_cli.search.options import SearchOptions

logger = logging.getLogger(__name__)

BATCH_SIZE, CUDA_BATCH_SIZE = 64, 512
MAX_WORKERS = 4  # more would only wait for the GIL
# A step of fewer multiplications is faster on one thread, since waking another costs more than it saves.
# Reading the weights takes as long as multiplying them by READING_ROWS hypotheses.
THREADED_STEP, READING_ROWS = 1.5e9, 25


class TorchBackend(BatchedBackend):
    models: Sequence[TranslationModel]

    def __init__(self, models: Sequence[TranslationModel], options: SearchOptions) -> None:
        if isinstance(options, SolverOverrides):
            models = override_solver(models, options)
        self._device = models[0].network.device
        self._weights = max(model.parameter_count for model in models)
        self._threads = torch.get_num_threads()  # now, as a thread that starts during a search sees fewer
        positions = [model.network.source_positions for model in models]
        batch_size = CUDA_BATCH_SIZE if self._device.type == "cuda" else BATCH_SIZE
        super().__init__(models, options, batch_size, list(filter(None, positions)))
        if options.fast and any(model.shortlist is None for model in models):
            logger.warning("This checkpoint has no shortlist, so --fast gains little. Newly trained ones do.")
        if (options.replace_unk or options.print_alignment) and self.decoder.attention(["a"], []) is None:
            raise UsageError(
                f"--replace-unk and --print-alignment need attention, which '{models[0].arch}' does not have."
            )

    @property
    def first(self) -> ModelStepper:
        """The model whose features and word vectors stand for an ensemble's."""
        assert isinstance(self.decoder.engine, Ensemble)
        return self.decoder.engine.steppers[0]

    def word_paths(self) -> dict[str, list[list[float]]]:
        return frequent_word_paths(self.first.model)

    def _engine(self) -> Ensemble:
        return Ensemble(self.models, self.options.temperature, self.options.fast)

    def _run(self, work: Callable[[int, slice], Result], cuts: list[slice], costs: list[int]) -> list[Result]:
        if self._device.type != "cpu" or not cuts:
            return run_in_workers(work, cuts, costs, 1)
        before, workers = torch.get_num_threads(), min(self._threads, MAX_WORKERS, len(cuts))
        rows = self.options.width * max(cut.stop - cut.start for cut in cuts)
        is_threaded = self._weights * (rows + READING_ROWS) >= THREADED_STEP
        each = self._threads // workers if is_threaded else 1

        def share_threads() -> None:
            torch.get_num_threads()  # a thread's first use of torch would undo the next line
            torch.set_num_threads(each)

        try:
            share_threads()
            return run_in_workers(work, cuts, costs, workers, share_threads)
        finally:
            torch.set_num_threads(before)

    @contextmanager
    def computing(self) -> Iterator[None]:
        try:
            with torch.inference_mode(), explaining_divergence():
                yield
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            raise MemoryError from error
