"""Choosing sacreBLEU's tokenizer for a language, and warning of text that would give a misleading score."""

import logging
from collections.abc import Sequence
from pathlib import Path

from nodemt_cli.metrics.protocols import Protocol
from nodemt_cli.text.scripts import is_unspaced_text, sample, share_in_script
from nodemt_cli.text.tokenised import sign_of_tokenizing

logger = logging.getLogger(__name__)

_KANA = 0.05  # of the letters; Japanese has far more, and Chinese that quotes some has less


def tokenizer_for(references: Sequence[str], protocol: Protocol = "standard") -> str | None:
    """Return `zh` for Chinese, `char` for other languages without spaces, and None for the default.

    The language is detected from the references' script. Japanese does not get `ja-mecab`, since a
    score must not depend on what is installed. The papers' scales fix how text is split.
    """
    text = sample(references)
    if protocol != "standard" or not is_unspaced_text(text):
        return None
    kana = share_in_script(text, "Hira") + share_in_script(text, "Kana")
    return "zh" if is_chinese_or_japanese(references) and kana < _KANA else "char"


def is_chinese_or_japanese(references: Sequence[str]) -> bool:
    return share_in_script(sample(references), "Jpan") > 1 / 3


def ter_splits_characters(tokenize: str | None, references: Sequence[str]) -> bool:
    """Whether TER's own tokenizer should split Chinese and Japanese, as BLEU's does."""
    if tokenize in ("zh", "ja-mecab"):
        return True
    return tokenize not in (None, "13a", "intl", "none") and is_chinese_or_japanese(references)


def warn_if_tokenised(path: Path, lines: Sequence[str]) -> None:
    if found := sign_of_tokenizing(lines):
        sign, places = found
        logger.warning(
            f"{path} looks tokenised: line {places[0] + 1} {sign} ({len(places):,} of {len(lines):,} lines "
            "do). Scores of tokenised text cannot be compared with published ones; detokenise it first."
        )


def warn_if_unspaced(path: Path, lines: Sequence[str], metrics: Sequence[str], tokenize: str | None) -> None:
    """Warn if BLEU or TER would take whole clauses for words. `none` says that the text is split already."""
    if tokenize == "none" or not (needed := tokenizer_for(lines)):
        return
    is_cjk, start = is_chinese_or_japanese(lines), f"{path} is in a script without spaces, which"
    if "bleu" in metrics and (tokenize in (None, "13a", "intl") or (tokenize == "zh" and not is_cjk)):
        which = f"tokenizer {tokenize}" if tokenize else "default tokenizer"
        logger.warning(f"{start} BLEU's {which} does not split into words. Add --tokenize {needed}.")
    if "ter" in metrics and not (is_cjk and ter_splits_characters(tokenize, lines)):
        remedy = f"Add --tokenize {needed}." if is_cjk else "Use --chrf."
        logger.warning(f"{start} TER does not split into words. {remedy}")
