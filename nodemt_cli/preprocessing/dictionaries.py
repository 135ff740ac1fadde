"""Learning each language's subwords, words and characters, or reusing those of earlier data."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from nodemt_cli.core.errors import InputError, UsageError
from nodemt_cli.data.corpus import MANIFEST, read_manifest
from nodemt_cli.data.language import Language
from nodemt_cli.data.vocabulary import Vocabulary
from nodemt_cli.formats.files.lines import physical_lines
from nodemt_cli.preprocessing.options import VOCAB_SIZE, Recipe, VocabularyOptions
from nodemt_cli.preprocessing.spool import Rows, Side
from nodemt_cli.text import subwords
from nodemt_cli.text.moses import JOINER
from nodemt_cli.text.pipeline import TextPipeline

logger = logging.getLogger(__name__)

_MOST_UNKNOWN = 0.15  # of the tokens, before a dictionary seems to be the wrong one
_ENTRY = re.compile(r"(\S+)\s+\d+( #fairseq:overwrite)?")


@dataclass(frozen=True)
class Dictionary:
    """A dictionary to reuse. One that lies in a data folder brings its characters and subword model."""

    path: Path
    words: Vocabulary
    origin: Language | None


def read_dictionaries(recipe: Recipe) -> list[Dictionary | None]:
    options = recipe.vocabulary
    paths = [options.srcdict, options.tgtdict]
    if options.joined_dictionary:
        paths = [options.srcdict or options.tgtdict, options.tgtdict or options.srcdict]
    found = [_read_dictionary(path) if path else None for path in paths]
    if options.joined_dictionary and found[0] and found[1] and found[0].words != found[1].words:
        raise UsageError(
            "--joined-dictionary needs one dictionary, but --srcdict and --tgtdict differ. Give one."
        )
    return found


def learn_subwords(
    sides: Sequence[Side],
    pipelines: Sequence[TextPipeline],
    rows: Rows,
    recipe: Recipe,
    given: Sequence[Dictionary | None],
) -> list[TextPipeline]:
    counts = [
        +Counter(dict(zip(side.chunks, side.chunk_counts(rows).tolist(), strict=True))) for side in sides
    ]

    def model(dictionary: Dictionary | None, chunks: Counter[str]) -> bytes:
        if dictionary and dictionary.origin:
            return dictionary.origin.pipeline.subword_model
        return subwords.learn(chunks, recipe.text.vocab_size or _default_size(chunks))

    joined = recipe.vocabulary.joined_dictionary
    models = [model(given[0], counts[0] + counts[1])] * 2 if joined else list(map(model, given, counts))
    return [replace(each, subword_model=learned) for each, learned in zip(pipelines, models, strict=True)]


def _default_size(chunks: Counter[str]) -> int:
    """Chinese may have more characters than the usual size holds. They then come on top of it."""
    characters = len(set().union(*chunks))
    return VOCAB_SIZE if characters + subwords.RESERVED < VOCAB_SIZE else VOCAB_SIZE + characters


def build_languages(
    pipelines: Sequence[TextPipeline],
    counts: Sequence[Counter[str]],
    options: VocabularyOptions,
    given: Sequence[Dictionary | None],
) -> list[Language]:
    sides = zip(pipelines, counts, options.limits(), given, strict=True)
    return [_language(*side) for side in sides]


def by_frequency(tokens: Iterable[str], counts: Counter[str]) -> list[str]:
    return sorted(tokens, key=lambda token: (-counts[token], token))


def _language(
    pipeline: TextPipeline, counts: Counter[str], limits: tuple[int, int], given: Dictionary | None
) -> Language:
    if given:
        _check_fit(given, pipeline.lang, counts)
    symbols = [token for symbol in pipeline.symbols for token in pipeline.split(symbol)]
    if given and given.origin:
        words = Vocabulary([*given.words.ordinary, *symbols])
        return Language(pipeline.lang, pipeline, words, given.origin.characters)
    if given:
        words = given.words
    elif pipeline.subwords:  # every piece, seen or not, so that no text is unknown
        words = Vocabulary(by_frequency(subwords.pieces(pipeline.subword_model), counts))
    else:
        threshold, most = limits
        frequent = by_frequency((token for token, count in counts.items() if count >= threshold), counts)
        words = Vocabulary(frequent if most < 0 else frequent[:most])
    words = Vocabulary([*words.ordinary, *symbols])
    characters: Counter[str] = Counter()
    for token, count in (counts + Counter(words.ordinary)).items():
        for character in token:
            characters[character] += count
    return Language(pipeline.lang, pipeline, words, Vocabulary(by_frequency(characters, characters)))


def _check_fit(dictionary: Dictionary, code: str, counts: Counter[str]) -> None:
    unknown = Counter({token: count for token, count in counts.items() if token not in dictionary.words})
    if not dictionary.origin and not any(JOINER in token for token in dictionary.words.ordinary):
        for token, _ in unknown.most_common():
            if JOINER in token and token.strip(JOINER) in dictionary.words:
                raise UsageError(
                    f"{dictionary.path} is another tokenizer's: it has '{token.strip(JOINER)}' where moses "
                    f"here writes '{token}', so all punctuation would be unknown. Leave it out, or give "
                    "text that is tokenised as its own was, with --tokenizer space."
                )
    if unknown.total() > _MOST_UNKNOWN * counts.total():
        logger.warning(
            f"{dictionary.path} lacks {unknown.total() / counts.total():.0%} of the {code} tokens, such as "
            f"'{unknown.most_common(1)[0][0]}'. Check its language, and that --tokenizer, --normalize and "
            "--lowercase are those that it was made with."
        )


def _read_dictionary(path: Path) -> Dictionary:
    tokens = []
    for number, line in enumerate(physical_lines(path), 1):
        if entry := _ENTRY.fullmatch(line.strip()):
            tokens.append(entry[1])
        elif line.strip():
            raise InputError(
                f"{path}, line {number}: not a dictionary entry. Write a token, a space and a count."
            )
    origin = None
    if (path.parent / MANIFEST).is_file():
        manifest = read_manifest(path.parent)
        languages = [Language.from_dict(manifest[side]) for side in ("source", "target")]
        origin = next((language for language in languages if path.name == f"dict.{language.code}.txt"), None)
    return Dictionary(path, Vocabulary(tokens), origin)
