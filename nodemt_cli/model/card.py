"""The model card: what a model translates, how it was made, how it scored, and its known limits.

A card is plain JSON data, and holds no training text and no path. A trained checkpoint's card is computed
from its `provenance`. An import or an export stores its card whole, under `card`. Nothing here needs torch.
"""

import logging
import platform
import re
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path, PureWindowsPath
from typing import Any

from nodemt_cli.core import __version__
from nodemt_cli.core.errors import NodemtError
from nodemt_cli.core.files import checksum, real_path
from nodemt_cli.data.migrations import Record
from nodemt_cli.runs.results import load_translations

logger = logging.getLogger(__name__)

Card = dict[str, Any]

LIBRARIES = ("torch", "torchdiffeq", "numpy", "sentencepiece", "sacremoses", "sacrebleu")
SMALL_CORPUS = 100_000  # pairs
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")


def library_versions(*more: str) -> dict[str, str]:
    versions = {name: metadata.version(name) for name in (*LIBRARIES, *more)}
    return {"nodemt": __version__, "python": platform.python_version(), **versions}


def without_paths(value: Any) -> Any:
    """Return plain data in which each path, of any system, is cut to its last name."""
    if isinstance(value, dict):
        return {key: without_paths(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(without_paths, value))
    return PureWindowsPath(value).name if isinstance(value, str) and re.search(r"[/\\]", value) else value


def card_of(record: Record, path: Path | None = None) -> Card:
    """Return a checkpoint's card. Given its `path`, add the test scores that its run has recorded for it."""
    card = record.get("card") or _computed_card(record)
    return card | {"tests": tests} if path and (tests := _test_scores(path)) else card


def imported_card(record: Record, name: str, parameters: int) -> Card:
    """Return the card of a model that has just been imported from a hub's `name`, or from that folder."""
    public = real_path(Path(name)).name if Path(name).exists() else name
    card = _computed_card(record | {"imported": public})
    return card | {"parameters": parameters, "versions": library_versions("transformers")}


def exported_card(card: Card, format: str, quantisation: str | None) -> Card:
    """Return the card to store in an export of the model that has this card."""
    note = f"Its weights were rounded to {quantisation} after any scores were measured."
    limits = [*card["limits"], note] if quantisation and note not in card["limits"] else card["limits"]
    return card | {"exported": f"{format}, {quantisation or 'float32'}", "limits": limits}


def ancestors(card: Card | None) -> Iterator[tuple[str, Card | None]]:
    """Yield the checksum and any card of the model that it was fine-tuned from, of that one's, and so on."""
    while card and (parent := card["parent"]):
        yield parent["checksum"], (card := parent["card"])


def _computed_card(record: Record) -> Card:
    """Whatever an older checkpoint did not record is None or empty."""
    made, averaged = record["provenance"] or {}, record.get("averaged")
    imported, options = record.get("imported"), record["options"] | made.get("options", {})
    card = {
        "directions": [[route["source"], route["target"]] for route in record["routes"]]
        or [[record["source"]["code"], record["target"]["code"]]],
        "arch": record["arch"],
        "parameters": made.get("parameters"),
        "imported": imported if _HUB_NAME.fullmatch(imported or "") else without_paths(imported),
        "averaged": averaged,
        "exported": record.get("exported"),
        "updates": None if averaged else made.get("update"),
        "corpora": made.get("corpora", []),
        "data": made.get("data", []),
        "parent": made.get("parent") and {"checksum": made["parent"], "card": made.get("parent_card")},
        "options": without_paths(
            {name: options[name] for name in options if name not in made.get("unused", ())}
        ),
        "given": made.get("given", []),
        "changes": without_paths(made.get("changes", [])),
        "versions": {name: made[name] for name in ("nodemt", "torch") if made} | made.get("versions", {}),
        "plugins": made.get("plugins", {}),
        "validation": {} if averaged else made.get("validation", {}),
        "tests": [],
    }
    return card | {"limits": list(_limits(card, record))}


def _limits(card: Card, record: Record) -> Iterator[str]:
    yield "It translates each sentence without its context, and can be fluent but wrong."
    # A corpus that was trained in both directions is listed twice.
    pairs = sum({str(one.get("checksums") or one["name"]): one["pairs"] for one in card["corpora"]}.values())
    if card["imported"]:
        yield "Its training data and licence are those of the original model: see that model's own card."
    elif not pairs:
        yield "Its corpora were not recorded."
    elif pairs < SMALL_CORPUS and not card["parent"]:
        yield f"It learned from only {pairs:,} pairs. Expect poor translations of text that is unlike them."
    else:
        yield "It reflects the subjects and biases of its corpora, and is worse on other text."
    if original := next((own["imported"] for _, own in ancestors(card) if own and own["imported"]), None):
        yield f"It descends from {original}, whose training data and licence apply too: see its own card."
    if card["averaged"]:
        yield "The corpora and options are those of the first of the checkpoints that were averaged."
    profiles = [one["profiles"]["source"] for one in record["routes"] or [record]]
    if longest := max(profile.get("max_words") or 0 for profile in profiles):
        yield f"Nearly all the sentences that it learned from have at most {longest} words."
    if any(record[side]["pipeline"].get("lowercase") for side in ("source", "target")):
        yield "It was trained on lower-cased text."
    if card["plugins"]:
        yield f"It was built by code outside nodemt: {', '.join(card['plugins'])}."


def _test_scores(path: Path) -> list[Record]:
    """Return the scored results, in the run beside this checkpoint, that it made alone."""
    try:
        results = [result for result in load_translations(real_path(path).parent) if result.scores]
    except NodemtError as error:
        logger.warning("The model card leaves out the run's test scores: %s", error)
        return []
    own = [checksum(path)] if results else []
    return [
        {
            "split": result.decoding.subset,
            "direction": made.direction,
            "data": made.fingerprint,
            "lines": len(result.references),
            "beam": result.decoding.beam,
            # Only their names, since a value may be a path or the user's text.
            "flags": sorted(set(re.findall(r"(?<!\S)--[a-z][a-z-]*", result.decoding.flags))),
            "scores": result.scores,
        }
        for result in results
        if list((made := result.decoding.provenance).checkpoints.values()) == own
    ]
