"""Synthetic changes to a source sentence: spans put into it, and informal typing."""

import unicodedata
from random import Random

import regex

from benchmarks.real_text.names import replace_word

PLACEHOLDERS = ["%s", "%1$s", "%(owner)s", "{0}", "{userName}", "{{ contact.name }}", "${guest}", "%PLAYER%"]
ADDRESSES = [
    "@kite_runner88",
    "r.okafor@example.org",
    "billing+eu@mail.example.com",
    "https://example.com/people?id=42",
    "www.example.net/~lena",
]
INNER_TAGS = [("<b>", "</b>"), ("<em>", "</em>"), ('<a href="/u/7">', "</a>"), ('<g id="1">', "</g>")]
OUTER_TAGS = [("<p>", "</p>"), ('<span class="note">', "</span>"), ("<li>", "</li>")]
ENDINGS = ["<br/>", " 🙂", " {count}", " https://example.org/faq#top"]


def with_spans(line: str, word: str, random: Random) -> tuple[str, list[str]]:
    """Replace a word by a span, or tag it, or both. Return the line and the spans that were put in."""
    spans = [random.choice(random.choice([PLACEHOLDERS, ADDRESSES]))] if random.random() < 2 / 3 else []
    text = spans[0] if spans else word
    if not spans or random.random() < 0.2:
        opening, closing = random.choice(INNER_TAGS)
        text, spans = opening + text + closing, [*spans, opening, closing]
    line = replace_word(line, word, text)
    if random.random() < 0.2:
        ending = random.choice(ENDINGS)
        line, spans = line + ending, [*spans, ending.strip()]
    if random.random() < 0.2:
        opening, closing = random.choice(OUTER_TAGS)
        line, spans = opening + line + closing, [*spans, opening, closing]
    return line, spans


def typed_informally(line: str) -> str:
    """Return the line in lower case, with no accents on Latin letters, no ¿ or ¡, and no final full stop."""
    bare = regex.sub(r"(?<=\p{Latin})\p{Mn}+|[¿¡]", "", unicodedata.normalize("NFD", line.lower()))
    return regex.sub(r"(?<!\.)\.$", "", unicodedata.normalize("NFC", bare).rstrip())
