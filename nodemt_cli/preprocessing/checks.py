"""Checks on each corpus as a whole: shifted lines, swapped sides, and text that is already tokenised."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nodemt_cli.preprocessing.spool import Rows, Span, Spool
from nodemt_cli.text.languages import language_of, script_of
from nodemt_cli.text.scripts import share_in_script
from nodemt_cli.text.tokenised import sign_of_tokenizing

logger = logging.getLogger(__name__)

_WINDOW = 32  # pairs
_OFFSETS = [sign * distance for distance in range(1, 21) for sign in (1, -1)]
_MIN_CORRELATION, _MIN_CORRELATION_GAIN = 0.6, 0.35

_COMMON_WORDS = {
    "cs": "a je se na že to v jsem ale jak pro z o do s není jako",
    "da": "og det at er en jeg ikke til på af med for har den i du hvad",
    "de": "der die das und ist ich nicht ein eine zu mit sie den von in es wir du",
    "en": "the and of to is you i a in that it was he she we my this at for with are not have on do me",
    "es": "el la los las de que y en es un una no por con se mi a del está para lo me yo al su",
    "fi": "ja on ei että se hän oli en mutta ovat kun minä olen tämä",
    "fr": "le la les de des et est un une je pas que vous il en à du ne nous a l d ce me on tu",
    "hu": "a az és hogy nem egy is van meg ez de én volt",
    "id": "yang dan di itu ini tidak saya dengan untuk dari kami ke ada aku",
    "it": "il la di che e è un una non per in sono con mi le del a i ho lo l",
    "nl": "de het een en van ik is niet dat je in op te met zijn we was",
    "pl": "i w nie się na to że jest z do jak o co a czy",
    "pt": "o a os as de que e não um uma é do da em para com eu se no está me você por",
    "ro": "și în de la este nu o un cu să pe că a din",
    "sv": "och att det är en jag inte på som av med för har den i du",
    "tr": "bir ve bu için de da ne çok ile ben mi değil o",
    "vi": "và là của không tôi có một những được trong bạn",
}
_WORD = re.compile(r"[^\W\d_]+")
_SAMPLE_CHARACTERS = 8_000
_MIN_WORDS, _MIN_RATIO = 4, 5
_MIN_SCRIPT_SHARE, _MIN_SCRIPT_GAIN = 0.75, 0.2  # of a side's letters, on average

_SAMPLE_PAIRS = 500  # from the start of each source


@dataclass(frozen=True)
class Shift:
    """From about pair `start` on, source i belongs with target i + `offset`."""

    start: int
    offset: int


def warn_of_shifts(spool: Spool) -> None:
    for span in spool.spans:
        source, target = (side.characters[span.start : span.stop] for side in spool.sides)
        if shift := find_shift(source, target):
            line = spool.line_numbers[span.start + shift.start]
            distance = f"{abs(shift.offset)} {'below' if shift.offset > 0 else 'above'}"
            logger.warning(
                f"{span.source.name}: the two sides look shifted from near line {line}. After it, "
                f"{spool.source.pipeline.lang} lines fit the {spool.target.pipeline.lang} lines {distance} "
                "better than their own. Look there for a lost or added line."
            )


def find_shift(source_lengths: NDArray[np.integer], target_lengths: NDArray[np.integer]) -> Shift | None:
    """Find where lines were lost or added on one side.

    A sentence's length predicts its translation's. A shift is reported at the first two consecutive windows
    in which the lengths correlate clearly better at one offset than line by line.
    """
    if len(source_lengths) < 2 * _WINDOW:
        return None
    source, target = np.log1p(source_lengths, dtype=np.float32), np.log1p(target_lengths, dtype=np.float32)
    windows = _standardized_windows(source)

    def correlations(offset: int) -> NDArray[np.float32]:
        return np.asarray((windows * _standardized_windows(np.roll(target, -offset))).sum(1))

    needed = np.maximum(_MIN_CORRELATION, correlations(0) + _MIN_CORRELATION_GAIN)
    found = []
    for offset in _OFFSETS:
        better = correlations(offset) > needed
        if len(twice := np.flatnonzero(better[:-1] & better[1:])):
            found.append((int(twice[0]), abs(offset), offset))
    if not found:
        return None
    window, _, offset = min(found)
    return Shift(_change_point(source, target, offset, (window + 2) * _WINDOW), offset)


def _standardized_windows(values: NDArray[np.float32]) -> NDArray[np.float32]:
    windows = values[: len(values) // _WINDOW * _WINDOW].reshape(-1, _WINDOW)
    windows = windows - windows.mean(1, keepdims=True)
    return np.asarray(windows / (np.linalg.norm(windows, axis=1, keepdims=True) + 1e-3))


def _change_point(source: NDArray[np.float32], target: NDArray[np.float32], offset: int, stop: int) -> int:
    """Return the index that best separates an aligned stretch from a shifted one that lasts to `stop`."""
    aligned, shifted = (source - target)[:stop], (source - np.roll(target, -offset))[:stop]
    usual = source.mean() - target.mean()
    gain = np.abs(aligned - usual) - np.abs(shifted - usual)
    return int(np.argmax(np.cumsum(gain[::-1])[::-1]))


def warn_if_swapped(spool: Spool) -> None:
    first, second = languages = [side.pipeline.lang for side in spool.sides]
    for span in spool.spans:
        rows = _sample(span)
        if looks_swapped(languages, [list(side.text(rows)) for side in spool.sides]):
            remedy = "the files' names" if len(span.source.files) > 1 else "them in --columns, or in the file"
            logger.warning(
                f"{span.source.name}: the sides look swapped. The text taken for {first} reads as {second}, "
                f"or the other way round. Exchange {remedy}."
            )


def looks_swapped(languages: Sequence[str], sides: Sequence[Sequence[str]]) -> bool:
    """Return whether each side is clearly in the other side's language.

    Scripts and common words are enough to choose between two known languages, and a language identifier takes
    longer to load than a small corpus takes to preprocess.
    """
    texts = [" ".join(side)[:_SAMPLE_CHARACTERS] for side in sides]
    first, second = map(script_of, languages)
    if first and second and first != second:
        right, wrong = (
            (share_in_script(one, first) + share_in_script(other, second)) / 2
            for one, other in (texts, texts[::-1])
        )
        return wrong > max(_MIN_SCRIPT_SHARE, right + _MIN_SCRIPT_GAIN)
    return _words_look_swapped(languages, [_WORD.findall(text.lower()) for text in texts])


def _words_look_swapped(languages: Sequence[str], texts: list[list[str]]) -> bool:
    """Return whether each language's common words occur far more often on the other language's side."""
    common = [set(_COMMON_WORDS.get(language_of(language) or "", "").split()) for language in languages]
    own = common[0] - common[1], common[1] - common[0]
    right, wrong = (
        [word for words, text in zip(own, order, strict=True) for word in text if word in words]
        for order in (texts, texts[::-1])
    )
    # If only one language's words are known, they must be frequent: the other may have some by chance.
    min_count = 0 if all(common) else max(map(len, texts)) // 8
    return len(set(wrong)) >= _MIN_WORDS and len(wrong) >= max(min_count, _MIN_RATIO * len(right))


def warn_if_tokenised(spool: Spool) -> None:
    for span in spool.spans:
        rows, files = _sample(span), span.source.files
        for file, side in zip((files[0], files[-1]), spool.sides, strict=True):
            if found := sign_of_tokenizing([line.decode() for line in side.raw(rows)]):
                sign, indices = found
                logger.warning(
                    f"{file} looks tokenised already: line {spool.line_numbers[rows[indices[0]]]} {sign}. "
                    "Give the raw text, or keep these tokens with --tokenizer space."
                )
                break


def _sample(span: Span) -> Rows:
    return np.arange(span.start, min(span.stop, span.start + _SAMPLE_PAIRS))
