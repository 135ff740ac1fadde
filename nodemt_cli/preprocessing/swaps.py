"""Noticing that each side of a corpus is in the other side's language."""

import re
from collections.abc import Sequence

from nodemt_cli.text.languages import language_of, script_of
from nodemt_cli.text.scripts import share_in_script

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
