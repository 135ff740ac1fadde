"""What fine-tuning changes: the defaults, the new data's tokens, and the model's letters and profile."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from nodemt_cli.core.errors import UsageError
from nodemt_cli.data.corpus import Corpus
from nodemt_cli.data.language import Language
from nodemt_cli.data.profile import LanguageProfile
from nodemt_cli.model.checkpoint import stored_languages
from nodemt_cli.model.growing import with_letters
from nodemt_cli.model.translation_model import TranslationModel
from nodemt_cli.preprocessing.retokenising import retokenised
from nodemt_cli.text.languages import Direction
from nodemt_cli.text.pipeline import TextPipeline
from nodemt_cli.training.options import TrainOptions
from nodemt_cli.training.start import Finetune, Resume

# Of the learning rate that a new model would get. Mixing in old data makes for more, and so smaller, steps.
LR_SHARE, MIXED_LR_SHARE = 0.3, 0.12
# The old domain recovers only as the learning rate falls, so the run needs a known end.
MIN_EPOCHS, MAX_EPOCHS, MIN_TOKENS = 3, 10, 100_000  # a small corpus gets more epochs, to read this many


def finetuning_defaults(
    options: TrainOptions, lr: float, tokens: int, validates: bool, mixes: bool
) -> dict[str, Any]:
    """Return the values that replace a plan, given a new model's `lr` and an epoch's `tokens`."""
    share = MIXED_LR_SHARE if mixes and options.mix_share else LR_SHARE
    epochs = min(MAX_EPOCHS, max(MIN_EPOCHS, MIN_TOKENS // tokens))
    length = {"max_epoch": epochs} if options.mix_share and options.is_open_ended else {}
    return length | {
        "lr": float(f"{share * lr:.2g}"),
        "warmup_updates": 20,
        "weight_decay": 0.01,
        "dropout_ramp": 0,
        "calibrate_copying": False,  # so that the model which is saved is the one that was validated
        "best_checkpoint_metric": "chrf" if validates else "loss",
    }


def in_model_tokens(corpus: Corpus, start: Finetune | Resume) -> Corpus:
    """Retokenise a corpus for a stored model. Batches look tokens up by spelling, so ids may differ."""
    path, (source, target) = start.path, stored_languages(start.record)
    is_alike = (source.pipeline, target.pipeline) == (corpus.source.pipeline, corpus.target.pipeline)
    if is_alike and not start.record["routes"]:  # a tag needs the model's own code for the language
        return corpus
    own, theirs = Direction(source.code, target.code), Direction(corpus.source.code, corpus.target.code)
    if not own.matches(theirs):
        raise UsageError(f"{path} translates {own}, but {corpus.path} is {theirs}. Name another data folder.")
    if unknown := set(corpus.source.pipeline.symbols) - set(source.pipeline.symbols):
        raise UsageError(
            f"{corpus.path} was made with other --symbols than {path}, which lacks {min(unknown)}. "
            "Leave that tag out of the text."
        )
    if lost := _lossy_flag(corpus.source.pipeline, source.pipeline):
        raise UsageError(
            f"{corpus.path} was made with {lost}, unlike {path}. Run preprocess again with --like {path}."
        )
    return retokenised(corpus, source, target)


def with_new_letters(start: Finetune, corpora: Sequence[Corpus]) -> Finetune:
    """Give an imported model the letters of a corpus that its subwords cannot spell."""
    if all(side.has_bytes or not side.pipeline.subwords for side in stored_languages(start.record)):
        return start
    model = TranslationModel.from_record(start.record, start.path)
    return Finetune(start.path, start.record | with_letters(model, *text_to_spell(corpora)).to_record())


def text_to_spell(corpora: Sequence[Corpus]) -> tuple[Iterator[str], Iterator[str]]:
    """Return the source and the target lines of all splits but the test's."""
    splits = (corpus.raw(split) for corpus in corpora for split in corpus.splits.keys() - {"test"})
    sources, targets = zip(*splits, strict=True)
    return chain(*sources), chain(*targets)


def with_wider_profile(language: Language, measured: LanguageProfile) -> Language:
    """Extend a model's language profile to the text that it is fine-tuned on."""
    old = language.profile
    profile = replace(
        old,
        by_frequency=old.by_frequency and tuple(dict.fromkeys(old.by_frequency + measured.by_frequency)),
        scripts=old.scripts and tuple(dict.fromkeys(old.scripts + measured.scripts)),
        shapes=tuple(dict.fromkeys(old.shapes + measured.shapes)),
        letters="".join(dict.fromkeys(old.letters + measured.letters)),
        max_words=old.max_words and max(old.max_words, measured.max_words or 0),
    )
    return replace(language, profile=profile)


def _lossy_flag(folder: TextPipeline, model: TextPipeline) -> str:
    """Return the preprocess flag that removed something from the text that the model needs, if any."""
    if folder.lowercase and not model.lowercase:
        return "--lowercase"
    is_lossy = folder.normalization not in ("unicode", "none", model.normalization)
    return f"--normalize {folder.normalization}" if is_lossy else ""
