"""From options to a trainer that is ready to run, fresh or resumed."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn

from nodemt_cli.checkpoint import TranslationModel, read_checkpoint
from nodemt_cli.data.corpus import Corpus
from nodemt_cli.data.language import Language
from nodemt_cli.devices import explaining_memory, pick_device
from nodemt_cli.errors import UsageError
from nodemt_cli.registry import ModelOptions
from nodemt_cli.training.options import TrainOptions
from nodemt_cli.training.replicas import Replicas
from nodemt_cli.training.run_folder import RunFolder
from nodemt_cli.training.trainer import Trainer

logger = logging.getLogger(__name__)


@contextmanager
def open_trainer(arch: str, model_options: ModelOptions, options: TrainOptions) -> Iterator[Trainer]:
    corpus = Corpus(options.data)
    _check_splits(corpus, options)
    remedy = "Lower --max-tokens or --batch-size; raising --update-freq keeps the size of an update."
    with (
        Replicas(pick_device(options.device)) as replicas,
        RunFolder(options) as folder,
        explaining_memory(remedy),
    ):
        if not replicas.leads:
            logging.getLogger("nodemt_cli").setLevel(logging.ERROR)
        model = _new_model(arch, model_options, options, corpus)
        model.network.to(replicas.device)
        _check_lengths(model, corpus)
        if (
            options.optimizer == "sgd"
            and not (options.clip_norm or options.weight_decay)
            and replicas.size == 1
        ):
            _use_sparse_tables(model)
        resumed = replicas.ask_leader(lambda: folder.open(model.to_record(), corpus.fingerprint))
        trainer = Trainer(model, corpus, options, folder, replicas)
        if resumed:
            trainer.resume(resumed)
        replicas.attach(model.network)
        yield trainer


def _check_splits(corpus: Corpus, options: TrainOptions) -> None:
    if "train" not in corpus.splits:
        raise UsageError(
            f"{options.data} has no training pairs. Run preprocess with --trainpref or --corpus."
        )
    needs = {
        "--patience": options.patience,
        "--lr-scheduler reload-halve": options.lr_scheduler == "reload-halve",
        f"--best-checkpoint-metric {options.best_checkpoint_metric}": options.best_checkpoint_metric
        != "loss",
    }
    if "valid" not in corpus.splits and (flags := [flag for flag, given in needs.items() if given]):
        raise UsageError(
            f"{flags[0]} needs a validation split, and {options.data} has none. "
            "Run preprocess with --validpref or --valid-size."
        )


def _check_lengths(model: TranslationModel, corpus: Corpus) -> None:
    positions = model.network.source_positions
    if positions and (count := int((corpus.splits["train"].source.lengths >= positions).sum())):
        logger.warning(
            "'%s' reads %d positions, so %d longer sources are cut. preprocess --max-len %d drops them.",
            *(model.arch, positions, count, positions - 1),
        )


def _new_model(
    arch: str, model_options: ModelOptions, options: TrainOptions, corpus: Corpus
) -> TranslationModel:
    torch.manual_seed(options.seed)
    if path := options.finetune_from_model:
        record = read_checkpoint(path)
        # Batches are loaded by spelling, so the model keeps its own vocabularies on any data.
        source, target = Language.from_dict(record["source"]), Language.from_dict(record["target"])
        if (source.pipeline, target.pipeline) != (corpus.source.pipeline, corpus.target.pipeline):
            raise UsageError(
                f"{options.data} has other languages than {path}, or was tokenised otherwise. Preprocess "
                "it as that model's data was, with those dictionaries as --srcdict and --tgtdict."
            )
        model = TranslationModel.build(arch, model_options, source, target)
        model.take_weights(record, path)
        return model
    model = TranslationModel.build(arch, model_options, corpus.source, corpus.target)
    if options.param_init is not None:
        for parameter in model.network.parameters():
            nn.init.uniform_(parameter, -options.param_init, options.param_init)
    return model


def _use_sparse_tables(model: TranslationModel) -> None:
    """Plain SGD changes only the rows that a batch reads, so the others need no gradient."""
    for module in model.network.modules():
        if isinstance(module, nn.Embedding) and module.weight is not model.network.output.weight:
            module.sparse = True
