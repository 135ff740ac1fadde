"""Choosing the tokenizers and vocabularies of a run, and putting its corpora in those tokens."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain

from nodemt_cli.data.corpus import Corpus
from nodemt_cli.data.joining import TEMPERATURE
from nodemt_cli.data.language import Language
from nodemt_cli.data.routes import BACK_TRANSLATED, as_language, language_tag
from nodemt_cli.data.vocabulary import Vocabulary
from nodemt_cli.model.checkpoint import stored_languages, stored_routes
from nodemt_cli.model.growing import spelling, with_tokens
from nodemt_cli.preprocessing.dictionaries import by_frequency
from nodemt_cli.preprocessing.own_subwords import (
    default_size,
    in_new_subwords,
    in_stored_subwords,
    joint_languages,
)
from nodemt_cli.preprocessing.retokenising import count_chunks, retokenised, sample_step
from nodemt_cli.text.languages import same_language
from nodemt_cli.training.options import TrainOptions
from nodemt_cli.training.setup.finetuning import in_model_tokens, text_to_spell
from nodemt_cli.training.setup.folders import RunData
from nodemt_cli.training.start import Fresh, Resume, Start, Transfer

Languages = tuple[Language, Language]  # a model's source and target

CHILD_GROWTH = 2  # a child learns this many times a new model's subwords, and so shares more with its parent


def in_run_tokens(data: RunData, options: TrainOptions, start: Start) -> list[Corpus]:
    """Return each of the data's corpora in the tokens that the model reads and writes."""
    first, *others = corpora = data.corpora
    if not isinstance(start, Fresh) and start.fine_tunes:
        return [in_model_tokens(corpus, start) for corpus in corpora]
    if not (others or options.finetune_from_model):
        if not options.own_subwords or first.source.pipeline.subwords:
            return corpora
        if isinstance(start, Resume):
            return [in_stored_subwords(first, *stored_languages(start.record))]
        return [in_new_subwords(first, options.vocab_size)]

    if isinstance(start, Resume):
        source, target = stored_languages(start.record)
    elif isinstance(start, Transfer):
        source, target = _with_tags(*_child_languages(data, options, start), data)
    else:
        source, target = _with_tags(*_new_languages(data, options), data)
    return [
        retokenised(corpus, as_language(source, corpus.source.code), as_language(target, corpus.target.code))
        for corpus in corpora
    ]


def keeps_subwords(parent: Transfer, data: RunData) -> bool:
    """A child keeps its parent's subwords if they are an imported model's, or were made for its languages."""
    source, target = stored_languages(parent.record)
    directions = [route.direction for route in stored_routes(parent.record)]
    read = [source.code, *(direction.source for direction in directions)]
    written = [target.code, *(direction.target for direction in directions)]
    if source.words == target.words:
        read = written = read + written
    are_known = all(
        any(same_language(code, own) for own in known)
        for direction in data.directions
        for code, known in ((direction.source, read), (direction.target, written))
    )
    return source.pipeline.subwords and (are_known or not source.has_bytes)


def shares_subwords(data: RunData) -> bool:
    """Whether all the corpora are in the same subwords, so that none need be learned."""
    models = {(one.source.pipeline.subword_model, one.target.pipeline.subword_model) for one in data.corpora}
    return data.corpora[0].source.pipeline.subwords and len(models) == 1


def _child_languages(data: RunData, options: TrainOptions, parent: Transfer) -> Languages:
    """A child has its own text settings. It has subwords if its parent has, and else its folders' tokens."""
    old = stored_languages(parent.record)
    if not keeps_subwords(parent, data):
        return _new_languages(data, replace(options, own_subwords=old[0].pipeline.subwords), CHILD_GROWTH)
    source, target = (
        replace(
            own,
            pipeline=replace(
                own.pipeline, tokenizer="sentencepiece", subword_model=its.pipeline.subword_model
            ),
            words=its.words,
            characters=its.characters,
        )
        for own, its in zip(_first_languages(data.corpora), old, strict=True)
    )
    sources, targets = text_to_spell(data.corpora)
    more = list(chain(source.pipeline.symbols, *data.monolingual.values()))
    return spelling(source, target, chain(sources, more), chain(targets, more))


def _new_languages(data: RunData, options: TrainOptions, growth: int = 1) -> Languages:
    """Join the corpora's vocabularies, or else learn joint subwords for all of them."""
    source, target = _first_languages(data.corpora)
    sides = [side for corpus in data.corpora for side in (corpus.source, corpus.target)]
    if shares_subwords(data) or not (source.pipeline.subwords or options.own_subwords):
        return _merged(source, sides[::2]), _merged(target, sides[1::2])
    chunks = _balanced_chunks(data.corpora)
    largest = max(len(side.words) for side in sides) if source.pipeline.subwords else None
    scale = growth**2  # the size follows its square root
    size = options.vocab_size or largest or default_size(data.corpora, chunks, scale)
    source, target = joint_languages([source.pipeline, target.pipeline], chunks, size)
    return source, target


def _first_languages(corpora: Sequence[Corpus]) -> Languages:
    """Return the first corpus's languages, with the --symbols of all."""
    symbols = tuple(dict.fromkeys(symbol for corpus in corpora for symbol in corpus.source.pipeline.symbols))
    source, target = (
        replace(side, pipeline=replace(side.pipeline, symbols=symbols))
        for side in (corpora[0].source, corpora[0].target)
    )
    return source, target


def _balanced_chunks(corpora: Sequence[Corpus]) -> Counter[str]:
    """Count each folder's chunks once, and scale them as an epoch does, so that small ones get subwords."""
    folders = {corpus.fingerprint: corpus for corpus in reversed(corpora)}.values()
    counts = [sum(count_chunks(folder), Counter[str]()) for folder in folders]
    sizes = [own.total() * sample_step(folder) for own, folder in zip(counts, folders, strict=True)]
    shares, chunks = [size ** (1 / TEMPERATURE) for size in sizes], Counter[str]()
    for own, share in zip(counts, shares, strict=True):
        scale = share / sum(shares) * sum(sizes) / own.total()
        chunks.update({chunk: max(1, round(scale * count)) for chunk, count in own.items()})
    return chunks


def _merged(first: Language, sides: Sequence[Language]) -> Language:
    def merged(vocabularies: Iterable[Vocabulary]) -> Vocabulary:
        """Each vocabulary is in order of frequency, and so, roughly, is the result."""
        counts = Counter[str]()
        for vocabulary in vocabularies:
            for rank, token in enumerate(vocabulary.ordinary, 1):
                counts[token] += 10**12 // rank  # Zipf's law
        return Vocabulary(by_frequency(counts, counts))

    words, characters = merged(side.words for side in sides), merged(side.characters for side in sides)
    return replace(first, words=words, characters=characters)


def _with_tags(source: Language, target: Language, data: RunData) -> Languages:
    """Give the source's vocabulary a tag for each of several target languages. A joint one stays joint."""
    codes = {direction.target for direction in data.directions}
    tags = set(map(language_tag, codes if len(codes) > 1 else ()))
    tags |= {BACK_TRANSLATED} if data.monolingual else set()
    return with_tokens(source, tags), with_tokens(target, tags) if source.words == target.words else target
