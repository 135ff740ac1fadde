"""The steps from pairs of files to pairs of sentences."""

import logging
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from nodemt_cli.alignment.aligner import Encoder, align
from nodemt_cli.alignment.evidence import Sentence
from nodemt_cli.alignment.inputs import Input, paired_messages
from nodemt_cli.alignment.output import ScoredPair
from nodemt_cli.core.errors import InputError, UsageError, import_extra
from nodemt_cli.preprocessing.swaps import looks_swapped
from nodemt_cli.text.languages import Direction
from nodemt_cli.text.words import has_letters, is_unspaced

logger = logging.getLogger(__name__)

MIN_SCORE = 0.5
MAX_COPIED_WORDS = 4  # a name may be its own translation, but a longer copy was left untranslated
MAX_COPIED_SHARE = 0.8  # of a document's pairs


@dataclass
class AlignedPairs:
    pairs: list[ScoredPair] = field(default_factory=list)
    read: list[int] = field(default_factory=lambda: [0, 0])  # sentences of each side
    paired: list[int] = field(default_factory=lambda: [0, 0])
    unreadable: list[InputError] = field(default_factory=list)
    unrelated: list[InputError] = field(default_factory=list)


def align_files(
    files: Sequence[tuple[Path, Path]],
    direction: Direction,
    format: str | None = None,
    encoding: str | None = None,
    encoder: Encoder | None = None,
) -> AlignedPairs:
    """Align each pair of files. A pair that fails is recorded in the result, and the others go on."""
    result = AlignedPairs()
    prose: dict[tuple[Path, Path], tuple[list[Sentence], list[Sentence]]] = {}
    for paths in files:
        try:
            source, target = (
                Input(paths[0], direction.source, format, encoding),
                Input(paths[1], direction.target, format, encoding),
            )
            if (messages := paired_messages(source, target)) is None:
                sides = source.sentences(), target.sentences()
            else:
                sides = [Sentence(text) for text, _ in messages], [Sentence(text) for _, text in messages]
            _refuse_swapped(paths, direction, sides)
        except InputError as error:
            result.unreadable.append(error)
            continue
        if messages is None:
            prose[paths] = sides
        else:
            _collect(
                result, paths, sides, [(range(n, n + 1), range(n, n + 1), 1.0) for n in range(len(messages))]
            )
    for (paths, sides), beads in zip(
        prose.items(), align(list(prose.values()), encoder) if prose else [], strict=True
    ):
        _collect(result, paths, sides, [bead[:3] for bead in beads])
    return result


def load_encoder(name: str) -> Encoder:
    """Load a sentence-transformers model from a folder or the Hugging Face Hub. It may not bring code."""
    library = import_extra("sentence_transformers", "align")
    if not sys.stderr.isatty():
        import_extra("transformers", "align").logging.disable_progress_bar()
    try:
        model = library.SentenceTransformer(name)
    except (OSError, ValueError) as error:
        raise UsageError(
            f"Cannot load the encoder {name} ({str(error).splitlines()[0]}). Give --encoder a folder or "
            "the name of a multilingual model, such as sentence-transformers/LaBSE."
        ) from error
    return lambda texts: model.encode(texts, normalize_embeddings=True, show_progress_bar=False)


def _refuse_swapped(paths: Sequence[Path], direction: Direction, sides: Sequence[Sequence[Sentence]]) -> None:
    if looks_swapped([direction.source, direction.target], [[text for text, _ in side] for side in sides]):
        raise InputError(
            f"{paths[0]} reads as {direction.target}, or {paths[1]} as {direction.source}. "
            "Exchange -s and -t."
        )


def _collect(
    result: AlignedPairs,
    paths: Sequence[Path],
    sides: Sequence[Sequence[Sentence]],
    beads: Sequence[tuple[range, range, float]],
) -> None:
    """Add a document's usable pairs to the result, or record that it has none."""
    candidates = [
        (
            ScoredPair(_joined(sides[0], rows), _joined(sides[1], columns), score, paths[0].as_posix()),
            rows,
            columns,
        )
        for rows, columns, score in beads
        if score >= MIN_SCORE
    ]
    copies = sum(pair.source == pair.target for pair, _, _ in candidates)
    if not candidates or copies > MAX_COPIED_SHARE * len(candidates):
        problem = "hold the same text" if candidates else "do not look like translations of each other"
        result.unrelated.append(
            InputError(f"{paths[0]} and {paths[1]} {problem}. Check that they are the right files.")
        )
        return
    for number, side in enumerate(sides):
        result.read[number] += len(side)
    if all(2 * sum(len(found[n + 1]) for found in candidates) < len(side) for n, side in enumerate(sides)):
        logger.warning(f"Less than half of {paths[0]} and {paths[1]} could be paired. Check the result.")
    for pair, *spans in candidates:
        is_copy = pair.source == pair.target and len(pair.source.split()) > MAX_COPIED_WORDS
        if has_letters(pair.source) and has_letters(pair.target) and not is_copy:
            result.pairs.append(pair)
            for number, span in enumerate(spans):
                result.paired[number] += len(span)


def _joined(sentences: Sequence[Sentence], span: range) -> str:
    text = ""
    for index in span:
        text += " " * (bool(text) and not is_unspaced(text[-1])) + sentences[index].text
    return text
