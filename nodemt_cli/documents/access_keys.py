"""Access keys, as in "&Open" or "Save _As". The sign is taken out, and put back in the translation."""

import re

import regex

from nodemt_cli.documents.segments import Piece, raw_of, text_of
from nodemt_cli.formats.access_keys import Key, find_key
from nodemt_cli.text.spans import find_spans
from nodemt_cli.text.words import UNSPACED

_NO_LETTER_KEYS = regex.compile(rf"[{UNSPACED}\p{{Hangul}}]")


def uses_underscores(text: str) -> bool:
    """Whether a file has labels such as "_Open" or "Sa_ve", which no identifier looks like."""
    return bool(regex.search(r"""[" >]_\p{Lu}\p{Ll}|[">]\p{Lu}\p{Ll}*+_\p{Ll}++[ "<.…]""", text))


def remove(pieces: list[Piece], in_words: bool) -> tuple[list[Piece], Key | None]:
    """Take a label's access key out of its pieces."""
    if not (found := find_key(text_of(pieces), in_words)):
        return pieces, None
    key, old, new = found
    result = [
        Piece("text", piece.raw.replace(old, new), piece.value.replace(old, new))
        if piece.kind == "text"
        else piece
        for piece in pieces
    ]
    return result, key if result != pieces else None


def restore(pieces: list[Piece], key: Key) -> str:
    """Write a translation with the sign once: before the same letter if it has that, and else the first.

    The translation's own signs are doubled, which is how a label spells them.
    """
    lone = re.compile(f"{key.sign}{key.sign}?")
    pieces = [
        piece._replace(raw=lone.sub(2 * key.sign, piece.raw)) if piece.kind == "text" else piece
        for piece in pieces
    ]
    text = raw_of(pieces)
    free = "".join(piece.raw if piece.kind == "text" else " " * len(piece.raw) for piece in pieces)
    for span in find_spans(free):
        free = free[: span.start] + " " * len(span.text) + free[span.end :]
    free = re.sub(f"(?<={key.sign}).", " ", free)  # three signs in a row could be read either way
    letter = re.escape(key.after[0])
    same_word = rf"\b{re.escape(key.before)}(?={re.escape(key.after)}\b)"
    patterns = (same_word, rf"(?i)\b(?={letter})", rf"(?i)(?={letter})", r"(?=[^\W_])")
    place = next((match.end() for pattern in patterns if (match := re.search(pattern, free))), None)
    if place is None or _NO_LETTER_KEYS.match(text[place]):
        place = len(text.rstrip(" .…:："))
        return f"{text[:place]}({key.sign}{key.after[0].upper()}){text[place:]}"
    return text[:place] + key.sign + text[place:]
