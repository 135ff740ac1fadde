"""A network with its languages: what a checkpoint stores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from nodemt_cli.architectures import ARCHITECTURES
from nodemt_cli.core.devices import explaining_memory, pick_device
from nodemt_cli.core.errors import FormatError, UsageError
from nodemt_cli.core.options import ModelOptions
from nodemt_cli.data.language import Language
from nodemt_cli.data.seen_pairs import SeenPairs
from nodemt_cli.data.shortlist import Shortlist
from nodemt_cli.layers.seq2seq import Seq2Seq
from nodemt_cli.model.checkpoint import (
    FORMAT,
    MORE_MEMORY,
    VERSION,
    Record,
    read_checkpoint,
    stored_seen_pairs,
    stored_shortlist,
)


@dataclass(frozen=True)
class TranslationModel:
    """A network with all that is needed to build it again and to give it raw text."""

    arch: str
    options: ModelOptions
    source: Language
    target: Language
    network: Seq2Seq
    shortlist: Shortlist | None = None
    seen_pairs: SeenPairs | None = None

    @classmethod
    def build(
        cls, arch: str, options: ModelOptions, source: Language, target: Language
    ) -> "TranslationModel":
        network = ARCHITECTURES.get(arch).build(options, source, target)
        if not isinstance(network, Seq2Seq):
            raise UsageError(
                f"The architecture '{arch}' must return a Seq2Seq, not {type(network).__name__}."
            )
        return cls(arch, options, source, target, network)

    @classmethod
    def load(cls, path: Path) -> "TranslationModel":
        record = read_checkpoint(path)
        try:
            options = (
                ARCHITECTURES.get(record["arch"]).options_class(record["options"]).pick(record["options"])
            )
            source, target = Language.from_dict(record["source"]), Language.from_dict(record["target"])
            # Loading must not disturb the caller's random numbers.
            with torch.random.fork_rng(devices=[]), explaining_memory(MORE_MEMORY):
                model = cls.build(record["arch"], options, source, target)
            model = replace(
                model, shortlist=stored_shortlist(record, path), seen_pairs=stored_seen_pairs(record)
            )
        except UsageError as error:
            raise UsageError(f"{path}: {error}") from error
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise FormatError(f"{path} is damaged ({error!r}). Use another checkpoint.") from error
        model.load_weights(record, path)
        return model

    def load_weights(self, record: Record, path: Path) -> None:
        try:
            self.network.load_state_dict(record["weights"])
        except (RuntimeError, TypeError) as error:
            detail = str(error).splitlines()[-1].strip()[:200]
            raise FormatError(
                f"The weights in {path} do not fit '{self.arch}' as it is set up here ({detail}). "
                "Give the model options, and any --user-dir code, that it was trained with."
            ) from error

    def to_record(self) -> Record:
        record: Record = {
            "format": FORMAT,
            "version": VERSION,
            "arch": self.arch,
            "options": self.options.to_dict(),
            "source": self.source.to_dict(),
            "target": self.target.to_dict(),
            "weights": dict(self.network.state_dict()),
        }
        if self.shortlist:
            record["shortlist"] = dict(vars(self.shortlist))
        if self.seen_pairs:
            record["seen_pairs"] = torch.tensor(self.seen_pairs.hashes.view(np.int64))
            record["seen_pairs_limit"] = self.seen_pairs.limit
        return record

    @property
    def parameter_count(self) -> int:
        return sum(parameter.numel() for parameter in self.network.parameters())


def load_models(paths: Sequence[Path], device: str = "auto") -> list[TranslationModel]:
    chosen = pick_device(device)
    models = [TranslationModel.load(path) for path in paths]
    for model in models:
        with explaining_memory("Give --device cpu."):
            model.network.to(chosen)
    return models
