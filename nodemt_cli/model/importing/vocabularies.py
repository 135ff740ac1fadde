"""Converting a pretrained model's tokenizer to a source and a target `Language`."""

import base64
import json
from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from sentencepiece.sentencepiece_model_pb2 import ModelProto  # type: ignore[attr-defined]
from torch import Tensor

from nodemt_cli.data.language import Language
from nodemt_cli.data.profile import estimate_profile
from nodemt_cli.data.vocabulary import EOS, PAD, Vocabulary
from nodemt_cli.model.importing.hub import Pretrained
from nodemt_cli.model.importing.prompts import LANGUAGE_TOKEN, Task
from nodemt_cli.text import subwords
from nodemt_cli.text.pipeline import TextPipeline

MAX_UNKNOWN_SHARE = 0.05  # of a text's subwords that the vocabulary may lack, as estimated from their ranks


class Side(NamedTuple):
    language: Language
    ids: Tensor  # [vocabulary]: for each of our ids, the original's


def read_sides(model: Pretrained, task: Task) -> tuple[Side, Side]:
    """Return the source and the target. Other special tokens are left out: no translation may hold them."""
    tokenizer = model.tokenizer
    if hasattr(tokenizer, "backend_tokenizer"):  # T5 and NLLB, which transformers saves as tokenizer.json
        subword_models = [_from_tokenizer_json(json.loads(tokenizer.backend_tokenizer.to_str()), model)] * 2
    else:
        names = ("spm_source", "spm_target") if model.family == "marian" else ("sp_model",) * 2
        if not hasattr(tokenizer, names[0]):
            raise model.unsupported(f"its tokenizer is a {type(tokenizer).__name__}")
        subword_models = [getattr(tokenizer, name).serialized_model_proto() for name in names]
    target_ids = (
        tokenizer.target_encoder if getattr(tokenizer, "separate_vocabs", False) else model.vocabulary
    )
    source = _side(model, task, task.source, subword_models[0], model.vocabulary)
    target = _side(model, task, task.target, subword_models[1], target_ids)
    if target.ids[[PAD, EOS]].tolist() != [model.config.pad_token_id, model.config.eos_token_id]:
        raise model.inconsistent("its vocabulary and its config.json give <pad> or </s> different ids")
    return source, target


def _side(model: Pretrained, task: Task, code: str, subword_model: bytes, ids: Mapping[str, int]) -> Side:
    tokenizer, special = model.tokenizer, set(model.tokenizer.all_special_tokens)
    ordinary = (token for token in ids if token and not (token in special or LANGUAGE_TOKEN.fullmatch(token)))
    words = Vocabulary(sorted(ordinary, key=ids.__getitem__))
    specials = [ids.get(token) for token in (tokenizer.pad_token, tokenizer.eos_token, tokenizer.unk_token)]
    original_ids = [*specials, *map(ids.get, words.ordinary)]
    if None in original_ids or len(set(original_ids)) < len(original_ids):
        raise model.inconsistent("its vocabulary lacks a special token, or gives two tokens one id")

    pieces = subwords.pieces_by_score(subword_model)
    frequencies = {piece: 1 / rank for rank, piece in enumerate(pieces, 1)}  # Zipf's law
    unknown = sum(frequencies[piece] for piece in pieces if piece not in ids)
    if unknown >= MAX_UNKNOWN_SHARE * sum(frequencies.values()):
        count = sum(piece not in ids for piece in pieces)
        raise model.inconsistent(f"its vocabulary lacks {count:,} of the {len(pieces):,} subwords for {code}")

    pipeline = TextPipeline(code, "sentencepiece", subword_model=subword_model)
    characters = Vocabulary(sorted(set("".join(words.ordinary))))
    profile = estimate_profile(pipeline, words.ordinary, imported=True)
    original_ids.insert(1, task.start)  # BOS
    return Side(Language(code, pipeline, words, characters, profile), torch.tensor(original_ids))


def _from_tokenizer_json(description: dict[str, Any], model: Pretrained) -> bytes:
    """Rebuild the SentencePiece model from which a tokenizer.json was converted."""
    proto, own = ModelProto(), description["model"]
    if own["type"] == "Unigram":
        scores = dict(own["vocab"])
    elif own["type"] == "BPE":  # SentencePiece merges by the scores of the results, which follow their ids
        scores = {piece: -id_ for piece, id_ in own["vocab"].items()}
        proto.trainer_spec.model_type = proto.trainer_spec.BPE
    else:
        raise model.unsupported(f"its tokenizer is of the kind {own['type']}")

    kinds, tokenizer = proto.SentencePiece, model.tokenizer
    types = dict.fromkeys(tokenizer.all_special_tokens, kinds.CONTROL) | {tokenizer.unk_token: kinds.UNKNOWN}
    if (byte_pieces := {f"<0x{byte:02X}>" for byte in range(256)}) <= scores.keys():
        proto.trainer_spec.byte_fallback = True
        types |= dict.fromkeys(byte_pieces, kinds.BYTE)
    if scores.keys() <= {*types, subwords.SPACE}:  # transformers makes an empty tokenizer if it finds no file
        raise model.inconsistent("it has no tokenizer.json and no SentencePiece model")
    for piece, score in scores.items():
        proto.pieces.add(piece=piece, score=score, type=types.get(piece, kinds.NORMAL))

    normalizer = description["normalizer"] or {}
    for step in normalizer.get("normalizers", [normalizer]):
        if step.get("precompiled_charsmap"):
            proto.normalizer_spec.precompiled_charsmap = base64.b64decode(step["precompiled_charsmap"])
    return proto.SerializeToString()
