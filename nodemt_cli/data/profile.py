"""Language profiles: how the training text of one language is written.

Translation reads a profile to make its input look like that text. It is measured when a model is trained,
and stored in the checkpoint. For a model whose training text is not available, it is estimated from the
vocabulary.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from babel import Locale, UnknownLocaleError

from nodemt_cli.text import subwords
from nodemt_cli.text.languages import language_of
from nodemt_cli.text.pipeline import TextPipeline

APOSTROPHES = "'’ʼ"
MOSES_ESCAPES = ("&apos;", "&quot;", "&amp;")
MIN_FULL_STOP_SHARE = 0.25  # of the sentences
MIN_CAPITALISED_NOUN_SHARE = 0.2  # of the words inside sentences; names alone stay below it
# In an estimate, a full stop or a ¿ is usual if it is among this many of the most frequent tokens.
FULL_STOP_RANK, INVERTED_QUESTION_RANK = 10, 100


@dataclass(frozen=True)
class LanguageProfile:
    """The defaults describe a language of which nothing is known, so input is left as it is."""

    by_frequency: tuple[str, ...] = field(default=(), repr=False)  # known tokens, the most frequent first
    capitalised: bool = False  # whether sentences start with a capital letter
    capitalised_nouns: bool = False  # whether common nouns do too, so that a capital does not mark a name
    full_stop: str = ""  # how sentences end: ".", or " ." in tokenised text, or with nothing
    inverted_questions: bool = False  # whether questions start with ¿
    apostrophe: str = APOSTROPHES[0]
    escapes: tuple[str, ...] = ()  # XML entities that are ordinary text, as in the output of Moses
    multilingual: bool = False  # whether `by_frequency` includes other languages' tokens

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
    stops = [" ." if sentence.endswith(" .") else "." for sentence in sentences if sentence.endswith(".")]
    questions = [sentence for sentence in sentences if sentence.endswith("?")]
    is_escaped = text.count("&apos;") + text.count("&quot;") > text.count("'") + text.count('"')
    inner = [word for sentence in sentences for word in sentence.split()[1:] if word[0].isalpha()]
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

    def frequent_token(sign: str, rank: int) -> str | None:
        return next((token for token in tokens[:rank] if pipeline.decode([token]) == sign), None)

    words = (pipeline.decode([token]) for token in tokens)
    stop = frequent_token(".", FULL_STOP_RANK)
    escaped = " ".join(token for token in pipeline.encode("&apos;s &quot;") if token in known)
    return LanguageProfile(
        by_frequency=tuple(tokens),
        # Single letters prove nothing, since a subword vocabulary holds every byte.
        capitalised=any(len(word) > 1 and word.isalpha() and word.istitle() for word in words),
        capitalised_nouns=_capitalises_units(pipeline.lang),
        full_stop=pipeline.decode([*pipeline.encode("a"), stop])[1:] if stop else "",
        inverted_questions=frequent_token("¿", INVERTED_QUESTION_RANK) is not None,
        apostrophe=_usual_apostrophe({token: 1 / rank for rank, token in enumerate(tokens, 1)}),  # Zipf's law
        escapes=MOSES_ESCAPES if "apos" in escaped and "quot" in escaped else (),
        multilingual=imported,
    )


def _usual_apostrophe(counts: Mapping[str, float]) -> str:
    return max(APOSTROPHES, key=lambda sign: sum(count for token, count in counts.items() if sign in token))


def _capitalises_units(lang: str) -> bool:
    """Whether the locale data capitalises a common noun inside a phrase, as in the German "3 Tage"."""
    from babel.units import format_unit

    try:
        phrase = format_unit(3, "duration-day", locale=Locale(language_of(lang) or "en"))
    except UnknownLocaleError:
        return False
    return any(map(str.istitle, phrase.split()))
