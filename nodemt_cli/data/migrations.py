"""The versions of the stored formats, and the migrations between them.

Every stored record is read through `upgrade`, so the rest of the package sees only the newest version. To
change a format, append a migration to its list in `MIGRATIONS`, and add a sample to tests/stored.
"""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from nodemt_cli.core.errors import FormatError
from nodemt_cli.core.folders import CHECKPOINT_FORMAT, DATA, RESULTS, RUN
from nodemt_cli.data.profile import estimate_profile
from nodemt_cli.text.pipeline import TextPipeline

Record = dict[str, Any]
Migration = Callable[[Record, Path], None]  # changes a record in place, given the file that it was read from

SCORES_FORMAT, TRANSLATIONS_FORMAT = "nodemt-scores", "nodemt-translations"
DRAFT_FORMAT, ONNX_FORMAT = "nodemt-draft", "nodemt-onnx"


def _checkpoint_1_to_2(record: Record, path: Path) -> None:
    """Version 2 added the pointer and augmentation."""
    if "word_encoder" in record["options"]:
        record["options"].setdefault("copy", False)
    _add_training_options(record, augment=False)


def _checkpoint_2_to_3(record: Record, path: Path) -> None:
    """Version 3 added training options. These values turn them off."""
    _add_training_options(record, own_subwords=False, vocab_size=None, corpus_init=False, workers=1)
    _add_training_options(record, mix_data=None, mix_share=0.75, corpus_weights=None, calibrate_copying=False)
    _add_training_options(record, consistency=0.0)


def _checkpoint_3_to_4(record: Record, path: Path) -> None:
    """Version 4 stores language profiles, provenance, the device's speed, and if placeholders are copied."""
    record["profiles"] = {}
    for side in ("source", "target"):
        pipeline, words = TextPipeline.from_dict(record[side]["pipeline"]), record[side]["words"]
        imported = pipeline.subwords and "<0x00>" not in words  # nodemt's own subwords have byte fallback
        record["profiles"][side] = estimate_profile(pipeline, words, imported).to_dict()
    # Row 1 embeds the placeholder factor. It starts at zero, and only augmentation trains it.
    factors = record["weights"].get("pointer.source_factors.weight")
    record["copies_placeholders"] = factors is not None and bool(factors[1].any())
    if "seen_pairs" in record:
        record.setdefault("seen_pairs_limit", 1 << 16)
    record["provenance"] = None
    _add_training_options(record, compile=False, join_pairs=0.0)
    if "training" in record:  # plans assumed this speed, so the run keeps its plan
        record["training"]["original"] = None  # a fine-tuning run now nests its original checkpoint here
        options = record["training"]["options"]
        cores = min(options["threads"] or options["workers"], 4)
        record["training"]["device"] = {
            "speed": 5000 * cores * (1.4 if options["bf16"] else 1),
            "memory": None,
        }


def _checkpoint_4_to_5(record: Record, path: Path) -> None:
    """Version 5 lists the directions of a multilingual model, and says if a model began as a transfer."""
    record["routes"] = []
    if record["provenance"]:
        record["provenance"]["transfer"] = False
    _add_training_options(record, two_way=False, monolingual=[])


def _add_training_options(record: Record, **options: Any) -> None:
    if "training" in record:
        record["training"]["options"] = options | record["training"]["options"]


def _data_1_to_2(manifest: Record, path: Path) -> None:
    """Version 2 lists the corpora of the training split in corpora.txt. An older folder is one corpus."""
    offsets = path.with_name(f"train.{manifest['source']['code']}.offsets")
    pairs = offsets.stat().st_size // 8 - 1 if "train" in manifest["splits"] else 0
    manifest["supplied_files"] = {"corpora.txt": f"{pairs} {path.parent}\n".encode(errors="backslashreplace")}


def _data_2_to_3(manifest: Record, path: Path) -> None:
    """Version 3 says which corpora are word lists, and has the checksums of the files that were read."""
    manifest |= {"lexicons": [], "inputs": []}


def _run_1_to_2(description: Record, path: Path) -> None:
    description["fingerprint"] = None


def _run_2_to_3(description: Record, path: Path) -> None:
    """Version 3 records the code, the device, the data folders, and the changes made on resuming."""
    folders = [description.get("training", {}).get(name) for name in ("data", "mix_data")]
    description |= {"changes": [], "code": None, "device": None, "data_paths": list(filter(None, folders))}


def _origin_1_to_2(origin: Record, path: Path) -> None:
    origin["checksums"] = {}


def _origin_2_to_3(origin: Record, path: Path) -> None:
    """Version 3 records the checkpoints, data and options that made the results."""
    origin["provenance"] = {}


def _translations_1_to_2(record: Record, path: Path) -> None:
    """Version 2 holds several results. Each has its provenance, and its scores, which had their own file."""
    result = {key: record.pop(key) for key in ("digest", "sources", "references", "hypotheses", "decoding")}
    result["decoding"] = {"flags": "", "provenance": {}} | result["decoding"]
    scores, log = path.with_name("translations.scores.json"), path.with_name("train.jsonl")
    scored = read_record(scores, SCORES_FORMAT) if scores.exists() else {}
    result["scores"] = scored["scales"] if scored.get("digest") == result["digest"] else {}
    logged = log.read_bytes()[: record["log_bytes"]] if log.exists() else b""
    result["updates"] = max(map(int, re.findall(rb'"update": (\d+)', logged)), default=0)
    record["results"] = [result]


MIGRATIONS: dict[str, list[Migration]] = {
    CHECKPOINT_FORMAT: [_checkpoint_1_to_2, _checkpoint_2_to_3, _checkpoint_3_to_4, _checkpoint_4_to_5],
    DATA.format: [_data_1_to_2, _data_2_to_3],
    RUN.format: [_run_1_to_2, _run_2_to_3],
    RESULTS.format: [_origin_1_to_2, _origin_2_to_3],
    SCORES_FORMAT: [],
    DRAFT_FORMAT: [],
    ONNX_FORMAT: [],
    TRANSLATIONS_FORMAT: [_translations_1_to_2],
}


def header(format: str) -> Record:
    """Return the keys with which a new record of this format starts."""
    return {"format": format, "version": len(MIGRATIONS[format]) + 1}


def check_header(record: Any, format: str, path: Path) -> None:
    """Refuse a record of another format, or of a newer version."""
    is_ours = isinstance(record, dict) and record.get("format") == format
    if not (is_ours and type(record.get("version")) is int and record["version"] >= 1):
        raise FormatError(f"{path} is not a {format.replace('-', ' ')} file. Name one that nodemt wrote.")
    if record["version"] > (newest := header(format)["version"]):
        raise FormatError(
            f"{path} has format version {record['version']}, which is newer than this nodemt reads "
            f"(up to {newest}). Upgrade nodemt."
        )


def upgrade(record: Any, format: str, path: Path) -> Record:
    """Return a record of any version, which was read from `path`, in the newest version."""
    check_header(record, format, path)
    try:
        for migrate in MIGRATIONS[format][record["version"] - 1 :]:
            migrate(record, path)
    except (LookupError, TypeError, ValueError, AttributeError, RuntimeError, FileNotFoundError) as error:
        raise FormatError(f"{path} is damaged ({error!r}). Make or copy it again.") from error
    return record | header(format)


def read_record(path: Path, format: str) -> Record:
    """Read a JSON record of any version, and return it in the newest."""
    try:
        record = json.loads(path.read_bytes())
    except ValueError as error:
        raise FormatError(f"{path} is truncated or damaged ({error}). Make or copy it again.") from error
    return upgrade(record, format, path)
