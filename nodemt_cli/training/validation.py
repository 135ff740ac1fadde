"""Measuring a model on held-out pairs."""

import logging
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any, TypeVar

import numpy as np
import torch

from nodemt_cli.core.errors import NodemtError, SolverDiverged
from nodemt_cli.data.batching import Batch, Batches
from nodemt_cli.data.corpus import Pair
from nodemt_cli.data.joining import direction_of
from nodemt_cli.data.routes import tags_for
from nodemt_cli.decoding.torch_backend import TorchBackend
from nodemt_cli.layers.seq2seq import Seq2Seq
from nodemt_cli.layers.words import CharacterWords
from nodemt_cli.metrics import score
from nodemt_cli.metrics.tokenizers import tokenizer_for
from nodemt_cli.model.translation_model import TranslationModel
from nodemt_cli.ode.block import OdeBlock
from nodemt_cli.text.languages import Direction
from nodemt_cli.training.criterion import Criterion
from nodemt_cli.training.options import TrainOptions
from nodemt_cli.training.status import perplexity
from nodemt_cli.translation.options import TranslationOptions
from nodemt_cli.translation.request import Request, Translation
from nodemt_cli.translation.translator import Translator

logger = logging.getLogger(__name__)

LARGE_SOLVER_ERROR = 0.05
LONGEST_PAIR = 1024
SCORES = ("loss", "ppl", "bleu", "chrf", "chrf++", "rouge1", "rouge2")
WINDOW = 512  # lines translated between two checks for a stop request

T = TypeVar("T")
Stop = Callable[[], bool]  # says whether a stop has been requested


def never_stop() -> bool:
    return False


class Interrupted(NodemtError):
    """A stop was requested before the validation had ended."""


class TaggedBatches(Batches):
    """Pairs of one direction, with any tag that asks a multilingual model for it."""

    def words(self, pairs: np.ndarray) -> list[Pair]:
        tags = tags_for(self.source, self.corpus.target.code)
        return [(tags + source, target) for source, target in super().words(pairs)]


@torch.no_grad()
def mean_nll(network: Seq2Seq, batches: Iterable[Batch]) -> float:
    """Return the negative log-likelihood per token, with the full softmax and no dropout. NaN if diverged."""
    network.eval()
    try:
        losses = [network(batch.to(network.device), Criterion()) for batch in batches]
    except SolverDiverged:
        return math.nan
    return float(sum(loss.nll for loss in losses)) / sum(loss.tokens for loss in losses)


@torch.no_grad()
def check_solver(network: Seq2Seq) -> dict[str, Any]:
    """Measure the ODE solver's error on the most frequent words, and report the worse of the two sides."""
    measured = []
    for words in network.modules():
        if isinstance(words, CharacterWords) and isinstance(block := words.block, OdeBlock):
            starts = words.frequent_starts()
            end, statistics, _ = block.solve(starts)
            measured.append((block.relative_error(starts, end), statistics, block.options))
    if not measured:
        return {}
    worst, statistics, options = max(measured, key=lambda side: side[0])
    error = worst if math.isfinite(worst) else None
    if error is None or error > LARGE_SOLVER_ERROR:
        remedy = "Lower --ode-rtol and --ode-atol" if options.adaptive else "Raise --ode-steps"
        logger.warning(
            "The ODE solver's result is %s away from a much finer solve. %s, lower --lr, or add "
            "--ode-kinetic-penalty.",
            "infinitely far" if error is None else f"{error:.0%}",
            remedy,
        )
    return {"solver_error": error, "solver_times": statistics.evaluation_times()}


def bounded_plan(batches: Batches) -> list[np.ndarray]:
    """Plan the validation batches, leaving out pairs so long that they could exhaust the memory."""
    longer = np.maximum(batches.source_lengths, batches.target_lengths)
    fits = longer <= max(LONGEST_PAIR, longer.min())
    if not fits.all():
        logger.warning(
            "The validation loss leaves out %d pairs of over %d tokens.", (~fits).sum(), LONGEST_PAIR
        )
    return [pairs[fits[pairs]] for pairs in batches.plan() if fits[pairs].any()]


def _unless_stopped(items: Iterable[T], stop_requested: Stop) -> Iterator[T]:
    for item in items:
        if stop_requested():
            raise Interrupted
        yield item


def validate_directions(
    model: TranslationModel,
    directions: Sequence[Batches],
    options: TrainOptions,
    stop_requested: Stop = never_stop,
) -> dict[str, Any] | None:
    """Validate each direction. Of several, the record has the means, and each one's own scores."""
    records = {}
    for batches in directions:
        if (record := validate(model, batches, options, stop_requested)) is None:
            return None
        records[f"{batches.corpus.source.code}-{batches.corpus.target.code}"] = record
    first = next(iter(records.values()))
    if len(model.routes) < 2:
        return first
    means = {key: fmean(record[key] for record in records.values()) for key in scores_in(first)}
    each = {name: scores_in(record) for name, record in records.items()}
    return first | means | {"ppl": perplexity(means["loss"]), "directions": each}


def scores_in(record: dict[str, Any], prefix: str = "") -> dict[str, float]:
    return {key: record[prefix + key] for key in SCORES if prefix + key in record}


def validate(
    model: TranslationModel,
    batches: Batches,
    options: TrainOptions,
    stop_requested: Stop = never_stop,
) -> dict[str, Any] | None:
    """Return a record for valid.jsonl, or None if the model has diverged."""
    plan = _unless_stopped(bounded_plan(batches), stop_requested)
    loss, metric = mean_nll(model.network, map(batches.load, plan)), options.best_checkpoint_metric
    if not math.isfinite(loss):
        return None
    record: dict[str, Any] = {"loss": loss, "ppl": perplexity(loss), "metric": metric}
    try:
        record |= check_solver(model.network)
        if metric == "loss":
            return record
        sources, references = batches.corpus.raw(batches.name)
        direction = direction_of(batches.corpus) if model.routes else None
        translations = translate_as_is(model, sources, stop_requested, direction)
    except SolverDiverged:
        return None
    hypotheses = [line.text for line in translations]
    lines, protocol = list(references), options.valid_protocol
    metrics = [metric, "bleu"] if options.finetune_from_model and metric.startswith("chrf") else [metric]
    names, tokenizer = [name.rstrip("+") for name in metrics], tokenizer_for(lines, protocol)
    scores = score(hypotheses, lines, names, protocol, tokenizer, chrf_word_order=metric.count("+"))
    if metric != "rouge":
        return record | {key: scores[name]["score"] for key, name in zip(metrics, names, strict=True)}
    return record | {name: scores[name]["fmeasure"] for name in ("rouge1", "rouge2")}


def translate_as_is(
    model: TranslationModel,
    sources: Iterable[str],
    stop_requested: Stop = never_stop,
    direction: Direction | None = None,
    beam: int = 1,
) -> list[Translation]:
    """Translate without checks and retries, which take several times as long for a half-trained model."""
    search = TranslationOptions(beam=beam, batch_size=128, as_is=True)
    if direction:
        search = replace(search, source_lang=direction.source, target_lang=direction.target)
    translator = Translator(TorchBackend([model], search), search)
    return list(translator.translate(map(Request, _unless_stopped(sources, stop_requested)), WINDOW))


def metric_to_minimise(record: dict[str, Any]) -> float:
    """Return the record's --best-checkpoint-metric, negated if higher is better."""
    metric = record["metric"]
    return record["loss"] if metric == "loss" else -record["rouge1" if metric == "rouge" else metric]
