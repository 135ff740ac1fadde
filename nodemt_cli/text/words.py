"""Finding the words of raw text, in scripts with and without spaces."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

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
FULL_STOPS = ".。।۔։።။។"
SENTENCE_ENDS = FULL_STOPS + "!?…！？؟"
APOSTROPHES = "'’ʼ"
SIGNS_USED_AS_LETTERS = "+:=^~@" + APOSTROPHES  # by one orthography or another
MIN_LETTER_SHARE = 0.03  # of a text's words, which must hold a sign for it to be a letter
CLITICS, MIN_CLITIC_SHARE = 12, 0.75  # this many short forms account for most apostrophes that are no letters

_UNSPACED = regex.compile(f"[{UNSPACED}]")
_WIDE = regex.compile(r"[\p{Han}\p{Hangul}\p{Hiragana}\p{Katakana}]")
_ANY_SCRIPT = regex.compile(r"[\p{Common}\p{Inherited}]")


def is_unspaced(character: str) -> bool:
    return bool(_UNSPACED.match(character))


def has_letters(text: str) -> bool:
    return any(map(str.isalpha, text))


def fold(text: str) -> str:
    """Return the form in which text is compared regardless of case, composition and apostrophes."""
    return normalize_unicode(text.casefold()).replace("’", "'")


def folded_words(text: str, letters: str = "") -> tuple[str, ...]:
    return tuple(word_or_sign(letters).findall(fold(text)))


@lru_cache(maxsize=32)
def word_or_sign(letters: str) -> regex.Pattern:
    """Return `WORD_OR_SIGN` for a language that uses these signs as letters."""
    if not letters:
        return WORD_OR_SIGN
    return regex.compile(rf"(?:{WORD_CHARACTER}|[{regex.escape(letters)}])++|\S\p{{M}}*+")


def count_words(text: str) -> int:
    """Count the runs between spaces. In a script without spaces, two characters count as a word."""
    return len(text.split()) + (0 if text.isascii() else len(_UNSPACED.findall(text)) // 2)


def text_length(text: str) -> int:
    """Return a length that is comparable across scripts: a character for a whole syllable counts as three."""
    return len(text) + (0 if text.isascii() else 2 * len(_WIDE.findall(text)))


@lru_cache(maxsize=1 << 14)
def script_of_letter(character: str) -> str:
    """Return the first word of a letter's Unicode name, such as LATIN. Other characters have no script."""
    plain = unicodedata.normalize("NFKC", character)[0]
    if not character.isalpha() or _ANY_SCRIPT.match(character):
        return ""
    return unicodedata.name(plain, "").partition(" ")[0]


def shape_of(chunk: str) -> str:
    """Reduce text to its pattern of letters, inner capitals, digits and signs: `myId_42` is `aAa_0`."""
    shape = regex.sub(r"(?<=\p{Ll})\p{Lu}", "\0", chunk)
    return regex.sub(r"\d++", "0", regex.sub(r"[\p{L}\p{M}]++", "a", shape)).replace("\0", "A")


def signs_used_as_letters(sentences: Sequence[str]) -> str:
    """Find the signs that a text's words are spelled with, such as Wixarika's + and '."""
    text = "\n".join(sentences)
    letters, word_count = "", len(text.split())
    for sign in SIGNS_USED_AS_LETTERS:
        if text.count(sign) < max(2, MIN_LETTER_SHARE * word_count):
            continue
        # Each use after a letter, as the text before it and the text after it.
        pattern = rf"(?<!\p{{L}})(\p{{L}}++){regex.escape(sign)}(?=(\p{{L}}*+))"
        uses = regex.findall(pattern, text)
        inner = [(before.lower(), after) for before, after in uses if after[:1].islower()]
        if sign in APOSTROPHES:
            inner = [] if any(map(_are_clitics, zip(*inner, strict=True))) else inner
        if len(inner) >= max(1, MIN_LETTER_SHARE * word_count / 2):
            letters += APOSTROPHES if sign in APOSTROPHES else sign
    return "".join(dict.fromkeys(letters))


def _are_clitics(parts: Iterable[str]) -> bool:
    """Whether a few forms make up one side of most apostrophes, as in the English 's or the French l'."""
    counts = Counter(parts)
    return sum(count for _, count in counts.most_common(CLITICS)) >= MIN_CLITIC_SHARE * counts.total()
