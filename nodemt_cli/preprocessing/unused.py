"""Warning of options that have no effect, given the other options."""

from collections.abc import Collection, Sequence

from nodemt_cli.core.config import Unused, warn_of_unused
from nodemt_cli.preprocessing.dictionaries import Dictionary
from nodemt_cli.preprocessing.options import OutputOptions, Recipe
from nodemt_cli.text.pipeline import Tokenizer


def warn(recipe: Recipe, output: OutputOptions, unused: Unused) -> None:
    groups = [*vars(recipe).values(), output]
    given = {
        name for group in groups for name, value in vars(group).items() if value != getattr(type(group), name)
    }
    warn_of_unused(given, unused)


def for_tokens(recipe: Recipe, tokenizer: Tokenizer, given: Sequence[Dictionary | None]) -> Unused:
    if tokenizer != "sentencepiece":
        yield ["vocab_size"], "is for --tokenizer sentencepiece (words have --nwordssrc and --nwordstgt)"
    if all(given):
        yield ["vocab_size", "vocab_before_split"], "is for learning dictionaries, and both are given"
    for side, dictionary in zip(("src", "tgt"), given, strict=True):
        limits = [f"threshold{side}", f"nwords{side}"]
        if dictionary:
            yield limits, f"is for learning words, and {dictionary.path} gives them"
        if tokenizer == "sentencepiece":
            yield limits, "is for words (subwords have --vocab-size)"
    options = recipe.vocabulary
    for name in ("threshold", "nwords") if options.joined_dictionary else ():
        if getattr(options, f"{name}tgt") != getattr(options, f"{name}src"):
            yield [f"{name}tgt"], f"gives way to --{name}src in a joined dictionary"
    if tokenizer == "space":
        yield ["workers"], "has no work under --tokenizer space"
    if not recipe.filters.min_len:
        yield ["min_len"], "cannot keep a pair with an empty side"


def for_splits(read: Collection[str], cut: Collection[str]) -> Unused:
    """`read` names the held-out splits that come from files, and `cut` those from the training pairs."""
    for split in read:
        yield [f"{split}_size"], f"is for cutting a {split} split, and files give it"
    if not cut:
        yield ["split", "seed", "vocab_before_split"], "needs a split that --valid-size or --test-size cuts"
    if not (read or cut):
        yield ["drop_overlap"], "needs a held-out split"
