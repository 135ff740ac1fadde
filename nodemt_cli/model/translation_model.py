"""A network with its languages: what a checkpoint stores."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from nodemt_cli.architectures import ARCHITECTURES
from nodemt_cli.core.devices import explaining_memory, pick_device
from nodemt_cli.core.errors import FormatError, UsageError
from nodemt_cli.core.folders import CHECKPOINT_FORMAT
from nodemt_cli.core.options import ModelOptions
from nodemt_cli.core.user_dir import code_digests, warn_of_edited_code
from nodemt_cli.data.language import Language
from nodemt_cli.data.migrations import header
from nodemt_cli.data.routes import Route
from nodemt_cli.data.seen_pairs import SeenPairs
from nodemt_cli.data.shortlist import Shortlist
from nodemt_cli.layers.seq2seq import Seq2Seq
from nodemt_cli.model.checkpoint import (
    MORE_MEMORY,
    Record,
    read_checkpoint,
    stored_languages,
    stored_routes,
    stored_seen_pairs,
    stored_shortlist,
)


@dataclass(frozen=True)
class TranslationModel:
    """A network with its architecture, options, tokenizers and vocabularies."""

    arch: str
    options: ModelOptions
    source: Language
    target: Language
    network: Seq2Seq
    shortlist: Shortlist | None = None
    seen_pairs: SeenPairs | None = None
    copies_placeholders: bool = False  # whether its pointer was trained on augmented pairs
    provenance: Record | None = None  # the settings, code and data that made it; no paths and no text
    routes: tuple[Route, ...] = ()  # of a multilingual model; `source` and `target` are then the first one's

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
        return cls.from_record(read_checkpoint(path), path)

    @classmethod
    def from_record(cls, record: Record, path: Path) -> "TranslationModel":
        """Build the model of a checkpoint that was read from `path`."""
        try:
            options_class = ARCHITECTURES.get(record["arch"]).options_class(record["options"])
            # Loading must not disturb the caller's random numbers.
            with torch.random.fork_rng(devices=[]), explaining_memory(MORE_MEMORY):
                model = cls.build(
                    record["arch"], options_class.pick(record["options"]), *stored_languages(record)
                )
            model = replace(
                model,
                shortlist=stored_shortlist(record, path),
                seen_pairs=stored_seen_pairs(record),
                copies_placeholders=record["copies_placeholders"],
                provenance=record["provenance"],
                routes=stored_routes(record),
            )
        except UsageError as error:
            raise UsageError(f"{path}: {error}") from error
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise FormatError(f"{path} is damaged ({error!r}). Use another checkpoint.") from error
        model.load_weights(record, path)
        if model.provenance:
            warn_of_edited_code(model.provenance["plugins"], model.plugin_code, path)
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
            **header(CHECKPOINT_FORMAT),
            "arch": self.arch,
            "options": self.options.to_dict(),
            "source": self.source.to_dict(),
            "target": self.target.to_dict(),
            "profiles": {"source": self.source.profile.to_dict(), "target": self.target.profile.to_dict()},
            "routes": [route.to_dict() for route in self.routes],
            "copies_placeholders": self.copies_placeholders,
            "provenance": self.provenance,
            "weights": dict(self.network.state_dict()),
        }
        if self.shortlist:
            record["shortlist"] = dict(vars(self.shortlist))
        if self.seen_pairs:
            record["seen_pairs"] = torch.tensor(self.seen_pairs.hashes.view(np.int64))
            record["seen_pairs_limit"] = self.seen_pairs.limit
        return record

    def fingerprint(self) -> str:
        """Return a checksum that identifies the model by its direction, options and weights."""
        digest = hashlib.sha256(repr((self.source.code, self.target.code, self.options.to_dict())).encode())
        for weight in self.network.state_dict().values():
            digest.update(weight.cpu().flatten().view(torch.uint8).numpy())
        return digest.hexdigest()

    @property
    def plugin_code(self) -> dict[str, str]:
        """Checksums of the user's source files that define this model."""
        solvers = [block.options.solver for block in self.network.ode_blocks]
        return code_digests(
            [ARCHITECTURES.get(self.arch).build, *map(type, self.network.modules()), *solvers]
        )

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
