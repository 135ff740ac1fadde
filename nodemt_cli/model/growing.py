"""Adding tokens to a trained model's vocabularies, and rows for them to its tables."""

import logging
import unicodedata
from collections.abc import Iterable
from dataclasses import replace

import torch
from sentencepiece.sentencepiece_model_pb2 import ModelProto  # type: ignore[attr-defined]
from torch import Tensor
from torch.nn.functional import pad

from nodemt_cli.data.language import Language
from nodemt_cli.data.shortlist import Shortlist
from nodemt_cli.data.vocabulary import PAD, UNK, Vocabulary
from nodemt_cli.layers.ngrams import NgramWords, ngram_ids
from nodemt_cli.layers.words import WordTable
from nodemt_cli.model.translation_model import TranslationModel

logger = logging.getLogger(__name__)

RANDOM_SHARE = 0.3  # of a new row; it tells new tokens apart from the first update
SHOWN = 40
JOINERS = "\u200c\u200d"  # Persian and Indic scripts spell with these


def with_letters(
    model: TranslationModel, source_lines: Iterable[str], target_lines: Iterable[str]
) -> TranslationModel:
    """Return a model whose subwords can spell all of this raw text, or `model` itself if they already can.

    Only imported subwords can lack characters, since nodemt's own have byte fallback.
    """
    source, source_tokens = _with_missing_pieces(model.source, source_lines)
    target, target_tokens = _with_missing_pieces(model.target, target_lines)
    if model.source.words == model.target.words:  # they may share one table
        source_tokens = target_tokens = source_tokens | target_tokens
    source, target = _with_tokens(source, source_tokens), _with_tokens(target, target_tokens)
    if (source, target) == (model.source, model.target):
        return model
    if added := sorted(source_tokens | target_tokens):
        shown = " ".join(token if token.isprintable() else ascii(token) for token in added[:SHOWN])
        more = f" and {len(added) - SHOWN:,} more" if len(added) > SHOWN else ""
        logger.info("Added to the model's vocabulary, which lacked them: %s%s.", shown, more)
    return grown(model, source, target)


@torch.no_grad()
def grown(model: TranslationModel, source: Language, target: Language) -> TranslationModel:
    """Return a copy of a model of any architecture, for languages whose vocabularies extend its own.

    Old tokens and characters must keep their ids. The result is on the CPU, and is the same on every call.
    """
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        network = TranslationModel.build(model.arch, model.options, source, target).network
        weights, old_weights = network.state_dict(), model.network.state_dict()
        for name, weight in old_weights.items():
            weights[name][tuple(map(slice, weight.shape))] = weight.cpu()

        for words, old, new in (
            (network.source_words, model.source, source),
            (network.target_words, model.target, target),
        ):
            for module in words.modules():
                if isinstance(module, WordTable):
                    _initialise_rows(module.table.weight, len(old.words), new.words)
                elif isinstance(module, NgramWords):
                    _reorder_ngrams(module.bag.weight, old.words, new.words)
        for parameter in network.output.parameters():
            _initialise_rows(parameter, len(model.target.words), target.words)

    shortlist = model.shortlist and Shortlist(
        torch.cat([model.shortlist.common, torch.arange(len(model.target.words), len(target.words)).int()]),
        pad(model.shortlist.companions, (0, 0, 0, len(source.words) - len(model.source.words)), value=PAD),
    )
    return replace(model, source=source, target=target, network=network, shortlist=shortlist)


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


def _with_tokens(language: Language, tokens: set[str]) -> Language:
    words = Vocabulary([*language.words.ordinary, *sorted(tokens)])
    characters = Vocabulary([*language.characters.ordinary, *sorted(set("".join(tokens)))])
    return replace(language, words=words, characters=characters)


def _initialise_rows(weight: Tensor, old_size: int, words: Vocabulary) -> None:
    """Start each new token between <unk>, its form without accents, and a random old token.

    The logit of such a mean never exceeds those of its parts, so the model's translations stay as they were.
    """
    plain = [words.index(unicodedata.normalize("NFKD", token)[:1]) for token in words.tokens[old_size:]]
    shuffled = torch.randperm(old_size - UNK - 1, generator=torch.Generator().manual_seed(0)) + UNK + 1
    others = shuffled[torch.arange(len(plain)) % len(shuffled)]  # distinct, or two new rows could be equal
    mean = (weight[UNK] + weight[[id_ if id_ < old_size else UNK for id_ in plain]]) / 2
    weight[old_size:] = mean.lerp(weight[others], RANDOM_SHARE)


def _reorder_ngrams(weight: Tensor, old: Vocabulary, new: Vocabulary) -> None:
    """New tokens renumber the shared n-grams. Move each old row to its new id, and zero the others."""
    old_ids, new_ids = ngram_ids(old.ordinary), ngram_ids(new.ordinary)
    rows = weight[list(old_ids.values())]
    weight.zero_()[[new_ids[ngram] for ngram in old_ids]] = rows
