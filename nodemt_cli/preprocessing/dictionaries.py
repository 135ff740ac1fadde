"""Building each language's subwords, words and characters, or reusing those of earlier data or a model."""

import logging
import pickle
import re
import zipfile
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from nodemt_cli.core.errors import FormatError, InputError, UsageError
from nodemt_cli.core.folders import BEST, CHECKPOINT_FORMAT
from nodemt_cli.core.options import flag
from nodemt_cli.data.corpus import MANIFEST, read_manifest
from nodemt_cli.data.language import Language
from nodemt_cli.data.migrations import check_header
from nodemt_cli.data.routes import Route, as_language, choose_route
from nodemt_cli.data.vocabulary import Vocabulary
from nodemt_cli.formats.files.lines import physical_lines
from nodemt_cli.preprocessing.options import VOCAB_SIZE, Recipe, TextOptions, VocabularyOptions
from nodemt_cli.preprocessing.spool import Rows, Side
from nodemt_cli.text import subwords
from nodemt_cli.text.languages import Direction
from nodemt_cli.text.moses import JOINER
from nodemt_cli.text.pipeline import TextPipeline

logger = logging.getLogger(__name__)

_MAX_UNKNOWN = 0.15  # share of tokens; above it, a reused dictionary is probably the wrong one
_ENTRY = re.compile(r"(\S+)\s+\d+( #fairseq:overwrite)?")


@dataclass(frozen=True)
class Dictionary:
    """A dictionary to reuse. `origin` is its whole language, if it comes from a data folder or a model."""

    path: Path
    words: Vocabulary
    origin: Language | None


def reuse(recipe: Recipe) -> tuple[Recipe, list[Dictionary | None]]:
    """Read the dictionaries of --like, --srcdict and --tgtdict, and add their text settings to the recipe."""
    if recipe.text.like:
        return _reuse_model(recipe, recipe.text.like)
    options = recipe.vocabulary
    paths = [options.srcdict, options.tgtdict]
    if options.joined_dictionary:
        paths = [options.srcdict or options.tgtdict, options.tgtdict or options.srcdict]
    found = [_read_dictionary(path) if path else None for path in paths]
    if options.joined_dictionary and found[0] and found[1] and found[0].words != found[1].words:
        raise UsageError(
            "--joined-dictionary needs one dictionary, but --srcdict and --tgtdict differ. Give one."
        )
    origins = [dictionary.origin for dictionary in found if dictionary and dictionary.origin]
    symbols = [symbol for origin in origins for symbol in origin.pipeline.symbols]
    text = replace(recipe.text, symbols=",".join([*symbols, *recipe.text.symbol_list]) or None)
    return replace(recipe, text=text), found


def learn_subwords(
    sides: Sequence[Side],
    pipelines: Sequence[TextPipeline],
    rows: Rows,
    recipe: Recipe,
    reused: Sequence[Dictionary | None],
) -> list[TextPipeline]:
    counts = [
        +Counter(dict(zip(side.chunks, side.chunk_counts(rows).tolist(), strict=True))) for side in sides
    ]

    def model(dictionary: Dictionary | None, chunks: Counter[str]) -> bytes:
        if dictionary and dictionary.origin:
            return dictionary.origin.pipeline.subword_model
        return subwords.learn(chunks, recipe.text.vocab_size or _default_size(chunks))

    joined = recipe.vocabulary.joined_dictionary
    models = [model(reused[0], counts[0] + counts[1])] * 2 if joined else list(map(model, reused, counts))
    return [replace(pipeline, subword_model=bpe) for pipeline, bpe in zip(pipelines, models, strict=True)]


def _default_size(chunks: Counter[str]) -> int:
    """Return the default vocabulary size, enlarged if the characters alone fill it, as in Chinese."""
    characters = len(set().union(*chunks))
    return VOCAB_SIZE if characters + subwords.RESERVED < VOCAB_SIZE else VOCAB_SIZE + characters


def build_languages(
    pipelines: Sequence[TextPipeline],
    counts: Sequence[Counter[str]],
    options: VocabularyOptions,
    reused: Sequence[Dictionary | None],
) -> list[Language]:
    sides = zip(pipelines, counts, options.limits(), reused, strict=True)
    return [_language(*side) for side in sides]


def by_frequency(tokens: Iterable[str], counts: Counter[str]) -> list[str]:
    return sorted(tokens, key=lambda token: (-counts[token], token))


def _language(
    pipeline: TextPipeline, counts: Counter[str], limits: tuple[int, int], reused: Dictionary | None
) -> Language:
    if reused:
        _check_fit(reused, pipeline.lang, counts)
    symbols = [token for symbol in pipeline.symbols for token in pipeline.split(symbol)]
    if reused and reused.origin:
        words = Vocabulary([*reused.words.ordinary, *symbols])
        return Language(pipeline.lang, pipeline, words, reused.origin.characters)
    if reused:
        words = reused.words
    elif pipeline.subwords:  # every piece, seen or not, so that no text is unknown
        words = Vocabulary(by_frequency(subwords.pieces(pipeline.subword_model), counts))
    else:
        threshold, max_words = limits
        frequent = by_frequency((token for token, count in counts.items() if count >= threshold), counts)
        words = Vocabulary(frequent if max_words < 0 else frequent[:max_words])
    words = Vocabulary([*words.ordinary, *symbols])
    characters: Counter[str] = Counter()
    for token, count in (counts + Counter(words.ordinary)).items():
        for character in token:
            characters[character] += count
    return Language(pipeline.lang, pipeline, words, Vocabulary(by_frequency(characters, characters)))


def _check_fit(dictionary: Dictionary, code: str, counts: Counter[str]) -> None:
    """Refuse a dictionary made by another tokenizer, and warn if it lacks many tokens."""
    unknown = Counter({token: count for token, count in counts.items() if token not in dictionary.words})
    if not dictionary.origin and not any(JOINER in token for token in dictionary.words.ordinary):
        for token, _ in unknown.most_common():
            if JOINER in token and token.strip(JOINER) in dictionary.words:
                raise UsageError(
                    f"{dictionary.path} was made by another tokenizer: it has '{token.strip(JOINER)}' where "
                    f"moses writes '{token}', so all punctuation would be unknown. Leave it out, or give "
                    "text that is already tokenised that way, with --tokenizer space."
                )
    if unknown.total() > _MAX_UNKNOWN * counts.total():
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


def _reuse_model(recipe: Recipe, model: Path) -> tuple[Recipe, list[Dictionary | None]]:
    """Return the recipe with a model's direction and text settings, and the model's two dictionaries."""
    inputs, text = recipe.inputs, recipe.text
    if recipe.vocabulary.srcdict or recipe.vocabulary.tgtdict:
        raise UsageError("--like brings both dictionaries. Leave out --srcdict and --tgtdict.")
    path = model / BEST if model.is_dir() else model
    source, target = _read_languages(path, inputs.source_lang, inputs.target_lang)
    trained = Direction(source.code, target.code)
    requested = Direction(inputs.source_lang or trained.source, inputs.target_lang or trained.target)
    if not trained.matches(requested):
        raise UsageError(
            f"{path} translates {trained}, not {requested}. Name another model, or leave out -s and -t."
        )

    pipeline = source.pipeline
    settings: dict[str, Any] = {
        "tokenizer": pipeline.tokenizer,
        "normalize": pipeline.normalization,
        "lowercase": pipeline.lowercase,
        "symbols": ",".join(pipeline.symbols) or None,
    }
    for name, value in settings.items():
        if getattr(text, name) not in (value, getattr(TextOptions, name)):
            raise UsageError(f"{path} was trained with another {flag(name)}. Leave that out, or --like.")
    inputs = replace(inputs, source_lang=requested.source, target_lang=requested.target)
    recipe = replace(recipe, inputs=inputs, text=replace(text, like=path, **settings))
    return recipe, [Dictionary(path, language.words, language) for language in (source, target)]


def _read_languages(
    path: Path, source_lang: str | None, target_lang: str | None
) -> tuple[Language, Language]:
    """Read a checkpoint's two languages without importing torch. If it has several directions, choose one."""
    if not path.is_file():
        raise InputError(f"There is no checkpoint at {path}. Give --like one, or the folder of a run.")
    try:
        with zipfile.ZipFile(path) as archive:
            (name,) = (name for name in archive.namelist() if name.endswith("/data.pkl"))
            with archive.open(name) as file:
                record = _PlainUnpickler(file).load()
        check_header(record, CHECKPOINT_FORMAT, path)  # no migration changes the two languages
        source, target = Language.from_dict(record["source"]), Language.from_dict(record["target"])
        routes = list(map(Route.from_dict, record.get("routes", ())))
    except (FormatError, OSError):
        raise
    except Exception as error:  # unpickling arbitrary bytes can raise almost any exception
        raise FormatError(
            f"{path} is truncated, damaged or not a nodemt checkpoint. Copy it again, or use another."
        ) from error
    if len(routes) < 2:
        return source, target
    model = SimpleNamespace(source=source, target=target, routes=routes)
    direction = choose_route(model, source_lang, target_lang).direction
    return as_language(source, direction.source), as_language(target, direction.target)


class _PlainUnpickler(pickle.Unpickler):
    """An unpickler that imports and calls nothing. Tensors are loaded as None."""

    def find_class(self, module: str, name: str) -> Any:
        return lambda *arguments: None

    def persistent_load(self, storage: Any) -> None:
        return None
