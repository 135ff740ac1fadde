"""Choosing the tokenizer of each side."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from nodemt_cli.core.errors import UsageError
from nodemt_cli.preprocessing.dictionaries import Dictionary
from nodemt_cli.preprocessing.spool import Side
from nodemt_cli.text import moses, scripts
from nodemt_cli.text.languages import same_language, script_of
from nodemt_cli.text.pipeline import TextPipeline, Tokenizer

logger = logging.getLogger(__name__)

_MAX_MEAN_WORD = 8  # characters; text with longer words has not been segmented


def required_tokenizer(requested: Tokenizer | None, reused: Sequence[Dictionary | None]) -> Tokenizer | None:
    """Return the tokenizer that the user or a reused dictionary requires, or None if any will do."""
    dictionaries = list(filter(None, reused))
    for dictionary in dictionaries:
        original = dictionary.origin.pipeline.tokenizer if dictionary.origin else None
        if original and requested and original != requested:
            raise UsageError(f"{dictionary.path} was not made by {requested}. Use --tokenizer {original}.")
        requested = requested or original
    for dictionary in dictionaries:
        if requested == "sentencepiece" and not dictionary.origin:
            raise UsageError(
                f"{dictionary.path} has no subword model beside it. Name a dict.LANG.txt in its data folder."
            )
    return requested or ("moses" if dictionaries else None)


def choose_pipelines(
    sides: Sequence[Side], required: Tokenizer | None, reused: Sequence[Dictionary | None]
) -> list[TextPipeline]:
    """Return each side's pipeline. If one has no spaces, both get subwords, so that names can be copied."""
    samples = {side.pipeline.lang: scripts.sample(side.chunks) for side in sides}
    unspaced = [
        code
        for code, text in samples.items()
        if scripts.has_no_spaces(script_of(code)) or scripts.is_unspaced_text(text)
    ]
    if unspaced and not required:
        logger.info(f"{unspaced[0]} is written without spaces, so the tokenizer is sentencepiece.")
    tokenizer = required or ("sentencepiece" if unspaced else "moses")
    for code in unspaced if tokenizer != "sentencepiece" else ():
        if len(samples[code]) > (_MAX_MEAN_WORD + 1) * len(samples[code].split()):
            logger.warning(
                f"{code} is written without spaces, so the tokenizer {tokenizer} takes whole clauses for "
                "words, and most will be unknown. Use --tokenizer sentencepiece."
            )
    return [
        replace(
            side.pipeline, tokenizer=tokenizer, lang=_rules_code(side.pipeline.lang, tokenizer, dictionary)
        )
        for side, dictionary in zip(sides, reused, strict=True)
    ]


def _rules_code(code: str, tokenizer: Tokenizer, dictionary: Dictionary | None) -> str:
    """Return the language code for the tokenizer's rules. A reused dictionary keeps its own."""
    if dictionary and dictionary.origin and same_language(code, dictionary.origin.code):
        return dictionary.origin.pipeline.lang
    return moses.code_for_rules(code) if tokenizer == "moses" else code
