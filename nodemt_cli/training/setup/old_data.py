"""Finding the data that a model was trained on, and mixing it into its fine-tuning.

A checkpoint holds neither that text nor its path, only the fingerprints of the data folders. They are looked
for where the run's run.json says they were, and beside the new data, the model and the working folder.
"""

import logging
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from nodemt_cli.core.errors import NodemtError, UsageError
from nodemt_cli.data.corpus import MANIFEST, Corpus, read_manifest
from nodemt_cli.data.joining import (
    direction_of,
    folder_fingerprints,
    mixed,
    reversed_corpus,
    split_fingerprint,
)
from nodemt_cli.training.options import TrainOptions
from nodemt_cli.training.setup.finetuning import in_model_tokens
from nodemt_cli.training.setup.held_out import without_held_out
from nodemt_cli.training.start import Finetune, Fresh, Resume, Start

logger = logging.getLogger(__name__)

OLD_TRAIN, OLD_VALID = 200_000, 500  # pairs; larger splits of the old data are sampled evenly


def find_old_data(corpus: Corpus, options: TrainOptions, start: Start) -> list[Path]:
    """Return the folders to mix in: --mix-data, or those of the model's own that can still be found."""
    if isinstance(start, Fresh) or not start.fine_tunes:
        return []
    if options.mix_data:
        return [options.mix_data]
    if isinstance(start, Resume):
        _, old = split_fingerprint(start.record["training"]["data"])
        found = _search(old, corpus, start)
        if len(found) < len(old):
            raise UsageError(
                f"The run in {options.save_dir} mixes in old data that is no longer there. Put that folder "
                f"beside {corpus.path}, or name it with --mix-data."
            )
        return found
    own = folder_fingerprints(corpus.fingerprint)
    wanted = [fingerprint for fingerprint in start.data if fingerprint not in own]
    found = _search(wanted, corpus, start)
    if len(found) < len(wanted) and options.mix_share:
        logger.info(
            "%s data that %s was trained on was not found, so the result is held near that model. If you "
            "have that data, name its folder with --mix-data, which gains more.",
            *("Some of the" if found else "The", start.path),
        )
    return found


def with_old_data(corpus: Corpus, folders: list[Path], start: Finetune | Resume) -> Corpus:
    """Append a sample of each old folder, without the pairs that the new data or another folder holds out."""
    opened = [corpus, *map(Corpus, folders)]
    for folder in opened[1:]:
        old = folder.thinned(OLD_TRAIN // len(folders), OLD_VALID // len(folders))
        if start.record["routes"] and direction_of(reversed_corpus(old)).matches(direction_of(corpus)):
            old = reversed_corpus(old)  # the model has learned it both ways
        others = [other for other in opened if other is not folder]
        corpus = mixed(corpus, without_held_out(in_model_tokens(old, start), others))
    return corpus


def _search(wanted: Collection[str | None], corpus: Corpus, start: Finetune | Resume) -> list[Path]:
    """Return a data folder for each of the `wanted` fingerprints that has one, in their order."""
    missing, found = set(filter(None, wanted)), dict[str | None, Path]()
    for folder in _candidates(corpus, start) if missing else ():
        with suppress(NodemtError, OSError):
            found.setdefault(read_manifest(folder)["fingerprint"], folder)
        if missing <= found.keys():
            break
    return [found[fingerprint] for fingerprint in wanted if fingerprint in found]


def _candidates(corpus: Corpus, start: Finetune | Resume) -> Iterator[Path]:
    above_model = start.path.resolve().parents
    for path in start.description().get("data_paths", ()):
        # If it is relative, it started from the working folder of that time.
        yield from (base / path for base in (Path(), *above_model))
    for place in dict.fromkeys([corpus.path.resolve().parent, Path.cwd(), *above_model[:2]]):
        yield from (manifest.parent for manifest in sorted(place.glob(f"*/{MANIFEST}")))
