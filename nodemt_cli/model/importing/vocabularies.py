"""A pretrained model's tokenizer as two of our languages."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from nodemt_cli.data.language import Language
from nodemt_cli.data.profile import estimate_profile
from nodemt_cli.data.vocabulary import Vocabulary
from nodemt_cli.model.importing.hub import Pretrained
from nodemt_cli.model.importing.prompts import LANGUAGE_TOKEN, Task
from nodemt_cli.text.pipeline import TextPipeline

_SUBWORD_MODELS = {
    "marian": ("source.spm", "target.spm"),
    "m2m": ("sentencepiece.bpe.model",) * 2,
    "t5": ("spiece.model",) * 2,
}


class Side(NamedTuple):
    language: Language
    ids: Tensor  # for each of our ids, the original's


def read_sides(model: Pretrained, task: Task) -> tuple[Side, Side]:
    """The original's other special tokens are left out, since no translation should hold them."""
    tokenizer, (source_file, target_file) = model.tokenizer, _SUBWORD_MODELS[model.family]
    special = set(tokenizer.all_special_tokens)

    def side(code: str, file: str, ids: Mapping[str, int]) -> Side:
        ordinary = (
            token for token in ids if token and not (token in special or LANGUAGE_TOKEN.fullmatch(token))
        )
        words = Vocabulary(sorted(ordinary, key=ids.__getitem__))
        pipeline = TextPipeline(code, "sentencepiece", subword_model=model.file(file))
        characters = Vocabulary(sorted(set("".join(words.ordinary))))
        profile = estimate_profile(pipeline, words.ordinary, imported=True)
        language = Language(code, pipeline, words, characters, profile)
        specials = [ids[tokenizer.pad_token], task.start, ids[tokenizer.eos_token], ids[tokenizer.unk_token]]
        return Side(language, torch.tensor([*specials, *(ids[token] for token in words.ordinary)]))

    separate = getattr(tokenizer, "separate_vocabs", False)
    target_ids = tokenizer.target_encoder if separate else model.vocabulary
    return side(task.source, source_file, model.vocabulary), side(task.target, target_file, target_ids)
