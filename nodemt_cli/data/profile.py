"""Language profiles: how the training text of one language is written.

Translation reads a profile to make its input look like that text. It is measured when a model is trained,
and stored in the checkpoint. For a model whose training text is not available, it is estimated from the
vocabulary.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from babel import Locale, UnknownLocaleError

from nodemt_cli.text import subwords
from nodemt_cli.text.languages import language_of
from nodemt_cli.text.moses import JOINER
from nodemt_cli.text.pipeline import TextPipeline
from nodemt_cli.text.words import (
    APOSTROPHES,
    FULL_STOPS,
    SIGNS_USED_AS_LETTERS,
    count_words,
    script_of_letter,
    shape_of,
    signs_used_as_letters,
    text_length,
)

MOSES_ESCAPES = ("&apos;", "&quot;", "&amp;")
MIN_FULL_STOP_SHARE = 0.25  # of the sentences
MIN_CAPITALISED_NOUN_SHARE = 0.2  # of the words inside sentences; names alone stay below it
MIN_SCRIPT_SHARE = 0.002  # of the tokens; a model has not learned a script that only a few quotations use
MIN_SHAPE_SHARE = 0.01  # of the runs between spaces
LONGEST_SHARE = 0.01  # of the sentences, which are too few to learn their length from
LETTER_RANK = 30  # in an estimate, a sign such as + is a letter if it is among this many tokens
# In an estimate, a full stop or a ¿ is usual if it is among this many of the most frequent tokens.
FULL_STOP_RANK, INVERTED_QUESTION_RANK = 10, 100


@dataclass(frozen=True)
class LanguageProfile:
    """The defaults describe a language of which nothing is known, so input is left as it is."""

    by_frequency: tuple[str, ...] = field(default=(), repr=False)  # known tokens, the most frequent first
    capitalised: bool = False  # whether sentences start with a capital letter
    capitalised_nouns: bool = False  # whether common nouns do too, so that a capital does not mark a name
    full_stop: str = ""  # how sentences end: such as "." or "。", or " ." in tokenised text
    inverted_questions: bool = False  # whether questions start with ¿
    apostrophe: str = APOSTROPHES[0]
    escapes: tuple[str, ...] = ()  # XML entities that are ordinary text, as in the output of Moses
    multilingual: bool = False  # whether `by_frequency` includes other languages' tokens
    scripts: tuple[str, ...] = ()  # as `script_of_letter` names them; if none is known, all are accepted
    letters: str = ""  # the signs that are letters in this language, such as Wixarika's + and '
    shapes: tuple[str, ...] = ()  # the common shapes of words, such as `a@@` in text that is split already
    max_words: int | None = None  # the length that all but the longest sentences stay within
    mean_length: float | None = None  # of a sentence, by `text_length`

    def to_dict(self) -> dict[str, Any]:
        return {name: list(value) if type(value) is tuple else value for name, value in vars(self).items()}

    @classmethod
    def from_dict(cls, record: Mapping[str, Any]) -> "LanguageProfile":
        values: dict[str, Any] = {k: tuple(v) if type(v) is list else v for k, v in record.items()}
        return cls(**values)


def measure_profile(counts: Counter[str], sentences: Sequence[str]) -> LanguageProfile:
    """Measure a profile from the counts of the vocabulary's tokens, and a sample of normalised sentences."""
    text = "\n".join(sentences)
    initials = [next(filter(str.isalpha, sentence), "") for sentence in sentences]
    endings = (sentence[-2:] for sentence in sentences if sentence.endswith(tuple(FULL_STOPS)))
    stops = [ending if ending[0] == " " else ending[-1] for ending in endings]
    questions = [sentence for sentence in sentences if sentence.endswith("?")]
    is_escaped = text.count("&apos;") + text.count("&quot;") > text.count("'") + text.count('"')
    inner = [word for sentence in sentences for word in sentence.split()[1:] if word[0].isalpha()]
    lengths = sorted(map(count_words, sentences), reverse=True)
    chunks, shapes = Counter(text.split()), Counter[str]()
    for chunk, count in chunks.items():
        shapes[shape_of(chunk)] += count
    return LanguageProfile(
        by_frequency=tuple(token for token, count in counts.most_common() if count),
        capitalised=2 * sum(map(str.isupper, initials)) > len(sentences),
        capitalised_nouns=sum(map(str.istitle, inner)) > MIN_CAPITALISED_NOUN_SHARE * len(inner),
        full_stop=Counter(stops).most_common(1)[0][0]
        if len(stops) > MIN_FULL_STOP_SHARE * len(sentences)
        else "",
        inverted_questions=2 * sum("¿" in question for question in questions) > len(questions),
        apostrophe=_usual_apostrophe(counts),
        escapes=MOSES_ESCAPES if is_escaped else (),
        scripts=_scripts(chunks),
        letters=signs_used_as_letters(sentences),
        shapes=tuple(shape for shape, count in shapes.items() if count >= MIN_SHAPE_SHARE * shapes.total()),
        max_words=lengths[int(LONGEST_SHARE * len(lengths))] if text else None,
        mean_length=text_length(text) / len(sentences) if text else None,
    )


def estimate_profile(
    pipeline: TextPipeline, tokens: Sequence[str], imported: bool = False
) -> LanguageProfile:
    """Estimate a profile from a vocabulary.

    nodemt's vocabularies are in order of frequency. An imported one may be in any order, so the scores of its
    SentencePiece model rank it.
    """
    known = set(tokens)
    if imported:
        tokens = [piece for piece in subwords.pieces_by_score(pipeline.subword_model) if piece in known]

    def frequent_token(signs: str, rank: int) -> str | None:
        return next((token for token in tokens[:rank] if pipeline.decode([token]) in {*signs}), None)

    words = [pipeline.decode([token]) for token in tokens]
    stop = frequent_token("." if imported else FULL_STOPS, FULL_STOP_RANK)
    escaped = " ".join(token for token in pipeline.encode("&apos;s &quot;") if token in known)
    return LanguageProfile(
        by_frequency=tuple(tokens),
        # Single letters prove nothing, since a subword vocabulary holds every byte.
        capitalised=any(len(word) > 1 and word.isalpha() and word.istitle() for word in words),
        capitalised_nouns=_capitalises_units(pipeline.lang),
        full_stop=pipeline.decode([*pipeline.encode("a"), stop])[1:] if stop else "",
        inverted_questions=frequent_token("¿", INVERTED_QUESTION_RANK) is not None,
        apostrophe=_usual_apostrophe({token: 1 / rank for rank, token in enumerate(tokens, 1)}),  # Zipf's law
        escapes=MOSES_ESCAPES if "apos" in escaped and "quot" in escaped and not imported else (),
        multilingual=imported,
        scripts=_scripts(Counter(words)),
        letters="" if imported else _letters_among(words[:LETTER_RANK], tokens),
    )


def _scripts(counts: Counter[str]) -> tuple[str, ...]:
    scripts = Counter[str]()
    for word, count in counts.items():
        scripts.update(dict.fromkeys(filter(None, map(script_of_letter, word)), count))
    return tuple(
        sorted(name for name, count in scripts.items() if count >= MIN_SCRIPT_SHARE * counts.total())
    )


def _letters_among(frequent: Sequence[str], tokens: Sequence[str]) -> str:
    """Estimate which signs are letters. Beside others, an apostrophe is one if it often starts a word."""
    signs = [sign for sign in SIGNS_USED_AS_LETTERS if sign in frequent and sign not in ":" + APOSTROPHES]
    starts_words = any(token in (subwords.SPACE + "'", "'" + JOINER) for token in tokens[:LETTER_RANK])
    return "".join(signs) + APOSTROPHES * (starts_words and bool(signs))


def _usual_apostrophe(counts: Mapping[str, float]) -> str:
    return max(APOSTROPHES, key=lambda sign: sum(count for token, count in counts.items() if sign in token))


def _capitalises_units(lang: str) -> bool:
    """Whether the locale data capitalises a common noun inside a phrase, as in the German "3 Tage"."""
    from babel.units import format_unit

    locale = locale_of(lang)
    return bool(locale) and any(map(str.istitle, format_unit(3, "duration-day", locale=locale).split()))


@lru_cache(maxsize=32)
def locale_of(lang: str) -> Locale | None:
    """Return babel's locale for a language code, with its region if babel has that, or None."""
    for name in (lang.replace("-", "_"), language_of(lang)):
        with suppress(UnknownLocaleError, ValueError):
            if name and (locale := Locale.parse(name)).language == language_of(lang):
                return locale
    return None
