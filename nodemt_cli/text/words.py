"""Finding the words of raw text, in scripts with and without spaces."""

import regex

from nodemt_cli.text.normalize import normalize_unicode

# Scripts that put no spaces between words, with their punctuation. For use inside a character class.
UNSPACED = (
    r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
    r"\u3000-\u303f\u30fc\uff01-\uff65"
)
WORD_CHARACTER = rf"[^\W_{UNSPACED}]"
WORD = regex.compile(rf"{WORD_CHARACTER}++")
# Where a script has no spaces each character counts as a word, and so does each sign.
WORD_OR_SIGN = regex.compile(rf"{WORD_CHARACTER}++|\S\p{{M}}*+")
# Where a line may end in such a script: not before a vowel sign or punctuation.
UNSPACED_GAP = regex.compile(rf"(?<=[{UNSPACED}])(?=[{UNSPACED}])(?=\p{{L}})")
_UNSPACED = regex.compile(f"[{UNSPACED}]")


def is_unspaced(character: str) -> bool:
    return bool(_UNSPACED.match(character))


def has_letters(text: str) -> bool:
    return any(map(str.isalpha, text))


def fold(text: str) -> str:
    """Return the form in which text is compared regardless of case, composition and apostrophes."""
    return normalize_unicode(text.casefold()).replace("’", "'")


def folded_words(text: str) -> tuple[str, ...]:
    return tuple(WORD_OR_SIGN.findall(fold(text)))
