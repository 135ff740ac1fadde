"""Giving a trained model other vocabularies: it keeps the rows of shared tokens, and grows the rest."""

import logging
import unicodedata
from collections.abc import Iterable
from dataclasses import replace

import torch
from sentencepiece.sentencepiece_model_pb2 import ModelProto  # type: ignore[attr-defined]
from torch import Tensor, nn
from torch.nn.functional import pad

from nodemt_cli.data.language import Language
from nodemt_cli.data.routes import is_tag
from nodemt_cli.data.shortlist import Shortlist
from nodemt_cli.data.vocabulary import PAD, SPECIALS, UNK, Vocabulary
from nodemt_cli.layers.ngrams import NgramTable, ngram_ids
from nodemt_cli.layers.output import OutputLayer
from nodemt_cli.model.translation_model import TranslationModel

logger = logging.getLogger(__name__)

RANDOM_SHARE = 0.3  # of a new row; it tells new tokens apart from the first update
SHOWN = 40
TOKEN_PARTS = ("source_words.", "target_words.", "output.", "speller.")  # their tables have a row per token
JOINERS = "\u200c\u200d"  # Persian and Indic scripts spell with these


def with_letters(
    model: TranslationModel, source_lines: Iterable[str], target_lines: Iterable[str]
) -> TranslationModel:
    """Return a model whose subwords can spell all of this raw text, or `model` itself if they already can."""
    source, target = spelling(model.source, model.target, source_lines, target_lines)
    return model if (source, target) == (model.source, model.target) else grown(model, source, target)


def spelling(
    source: Language, target: Language, source_lines: Iterable[str], target_lines: Iterable[str]
) -> tuple[Language, Language]:
    """Add to a model's languages what they need to spell this raw text.

    Only imported subwords can lack characters, since nodemt's own have byte fallback.
    """
    source, source_tokens = _with_missing_pieces(source, source_lines)
    target, target_tokens = _with_missing_pieces(target, target_lines)
    if source.words == target.words:  # they may share one table
        source_tokens = target_tokens = source_tokens | target_tokens
    if added := sorted(source_tokens | target_tokens):
        shown = " ".join(token if token.isprintable() else ascii(token) for token in added[:SHOWN])
        more = f" and {len(added) - SHOWN:,} more" if len(added) > SHOWN else ""
        logger.info("Added to the model's vocabulary, which lacked them: %s%s.", shown, more)
    return with_tokens(source, source_tokens), with_tokens(target, target_tokens)


def with_tokens(language: Language, tokens: set[str]) -> Language:
    words = Vocabulary([*language.words.ordinary, *sorted(tokens)])
    characters = Vocabulary([*language.characters.ordinary, *sorted(set("".join(tokens)))])
    return replace(language, words=words, characters=characters)


@torch.no_grad()
def grown(model: TranslationModel, source: Language, target: Language) -> TranslationModel:
    """Return a copy of a model of any architecture for these languages.

    The result is on the CPU, and is the same on every call. Its shortlist stays if the old ids do.
    """
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        network = TranslationModel.build(model.arch, model.options, source, target).network
    weights, known_rows = network.state_dict(), []
    for name, old_weight in model.network.state_dict().items():
        old_weight, path = old_weight.cpu(), name.rpartition(".")[0]
        module, weight = network.get_submodule(path), weights[name]
        old, new = (model.source, source) if name.startswith("source_words.") else (model.target, target)
        has_rows = name.startswith(TOKEN_PARTS) and isinstance(module, nn.Embedding | OutputLayer)
        sizes = (len(old_weight), len(weight)) if has_rows else None
        if isinstance(module, NgramTable):
            _copy_ngrams(weight, old_weight, old.words, new.words)
        elif sizes == (len(old.words), len(new.words)) and not path.startswith("speller"):
            _start_new_words(weight, old_weight, old, new)
            known_rows.append((weight, old_weight, *_shared_ids(new.words, old.words)))
        elif sizes == (len(old.characters), len(new.characters)):
            known_rows.append((weight, old_weight, *_shared_ids(new.characters, old.characters)))
        else:
            common = tuple(map(slice, map(min, weight.shape, old_weight.shape)))
            weight[common] = old_weight[common]
    # These come last: if two tables have become one, each side's tokens are new to the other.
    for weight, old_weight, new_ids, old_ids in known_rows:
        weight[new_ids] = old_weight[old_ids]
    shortlist = _grown_shortlist(model, source, target)
    return replace(model, source=source, target=target, network=network, shortlist=shortlist)


def extends(new: Language, old: Language) -> bool:
    """Whether all the old tokens keep their ids."""
    return new.words.tokens[: len(old.words)] == old.words.tokens


def _grown_shortlist(model: TranslationModel, source: Language, target: Language) -> Shortlist | None:
    if not (model.shortlist and extends(source, model.source) and extends(target, model.target)):
        return None
    return Shortlist(
        torch.cat([model.shortlist.common, torch.arange(len(model.target.words), len(target.words)).int()]),
        pad(model.shortlist.companions, (0, 0, 0, len(source.words) - len(model.source.words)), value=PAD),
    )


def _with_missing_pieces(language: Language, lines: Iterable[str]) -> tuple[Language, set[str]]:
    """Teach the SentencePiece model the characters that it loses. Also return the tokens that lack ids."""
    pipeline = language.pipeline
    if not pipeline.subwords or language.has_bytes:
        return language, set()
    chunks = {chunk for line in lines for chunk in pipeline.normalize(line).split()}
    proto = ModelProto.FromString(pipeline.subword_model)
    pieces = {piece.piece for piece in proto.pieces}
    # SentencePiece returns a run of unknown characters as one token.
    missing = set("".join({token for chunk in chunks for token in pipeline.split(chunk)} - pieces))
    # Its normaliser rewrites some letters, such as the ʷ of kʷ, but leaves user-defined pieces alone.
    letters = (c for c in set("".join(chunks)) if unicodedata.category(c)[0] in "LM" or c in JOINERS)
    missing |= {letter for letter in letters if letter not in "".join(pipeline.split(letter))}
    if missing - pieces:
        for character in sorted(missing - pieces):
            proto.pieces.add(piece=character, type=proto.SentencePiece.USER_DEFINED)
        pipeline = replace(pipeline, subword_model=proto.SerializeToString())
    tokens = {token for chunk in chunks for token in pipeline.split(chunk) if token not in language.words}
    return replace(language, pipeline=pipeline), tokens


def _shared_ids(new: Vocabulary, old: Vocabulary) -> tuple[list[int], list[int]]:
    """Return the new and the old ids of the specials, and of the tokens that both vocabularies have."""
    shared, specials = [token for token in new.ordinary if token in old], range(len(SPECIALS))
    return [*specials, *map(new.index, shared)], [*specials, *map(old.index, shared)]


def _start_new_words(weight: Tensor, old_weight: Tensor, old: Language, new: Language) -> None:
    """Start each new token between the old tokens that spell it, and a random old token.

    The logit of such a mean never exceeds those of its parts, so the model's translations stay as they were.
    """
    if not (added := [token for token in new.words.ordinary if token not in old.words]):
        return
    means = torch.stack([old_weight[_parts(token, old)].mean(dim=0) for token in added])
    generator = torch.Generator().manual_seed(0)
    shuffled = torch.randperm(len(old.words) - len(SPECIALS), generator=generator) + len(SPECIALS)
    others = shuffled[torch.arange(len(added)) % len(shuffled)]  # distinct, or two new rows could be equal
    weight[list(map(new.words.index, added))] = means.lerp(old_weight[others], RANDOM_SHARE)


def _parts(token: str, old: Language) -> list[int]:
    """Return the ids of the longest old subwords that spell a token; else <unk>, and its first letter."""
    parts, rest = list[int](), token if old.pipeline.subwords and len(token) > 1 and not is_tag(token) else ""
    while rest:
        end = next((n for n in range(len(rest), 0, -1) if rest[:n] in old.words), 1)
        parts, rest = [*parts, old.words.index(rest[:end])], rest[end:]
    return parts or [UNK, old.words.index(unicodedata.normalize("NFKD", token)[:1])]


def _copy_ngrams(weight: Tensor, old_weight: Tensor, old: Vocabulary, new: Vocabulary) -> None:
    """Other tokens renumber the shared n-grams. Move each old row to its new id, and zero the others."""
    old_ids, new_ids = ngram_ids(old.ordinary), ngram_ids(new.ordinary)
    shared = list(old_ids.keys() & new_ids.keys())
    weight.zero_()[[new_ids[ngram] for ngram in shared]] = old_weight[[old_ids[ngram] for ngram in shared]]
