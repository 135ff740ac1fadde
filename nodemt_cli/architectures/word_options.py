"""The options that choose a word encoder and a pointer."""

from dataclasses import dataclass
from typing import Literal

from nodemt_cli.core.options import option
from nodemt_cli.data.language import Language
from nodemt_cli.layers.words import CharacterWords, Highway
from nodemt_cli.ode.block import OdeBlock
from nodemt_cli.ode.options import OdeOptions


@dataclass(frozen=True)
class WordOptions(OdeOptions):
    """Model"""

    word_encoder: Literal["table", "highway", "ode"] = option(
        "table", "An embedding table, or a character CNN followed by a highway layer or an ODE block."
    )
    embed_dim: int = option(256, "Size of a word's vector.", minimum=2)
    copy: bool | None = option(
        None, "Add a pointer that copies source tokens. Default: on, unless --no-augment is given."
    )
    char_embed_dim: int = option(50, "Size of a character's vector.", minimum=1)

    def character_words(self, language: Language) -> CharacterWords:
        dim = self.embed_dim
        block = OdeBlock.from_options(dim, self) if self.word_encoder == "ode" else Highway(dim)
        return CharacterWords(language, self.char_embed_dim, dim, block)
