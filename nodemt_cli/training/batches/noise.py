"""Synthetic text for augmentation: informal typing, typos, and random words, names and numbers."""

import re
import string
import unicodedata
from collections import Counter
from collections.abc import Sequence
from random import Random

from nodemt_cli.text.normalize import without_accents
from nodemt_cli.text.words import FULL_STOPS, WORD

_FINAL_STOP = re.compile(rf"(?<![.])[{FULL_STOPS}]$")
_OPTIONAL_PUNCTUATION = re.compile(r"[,،、，](?!\d)|(?<=\w)['’](?=\w)")


def without_final_stop(text: str) -> str:
    return _FINAL_STOP.sub("", text)


def informal(text: str, random: Random) -> str:
    """Return the text in lower case, and usually without accents, opening marks or the full stop."""
    text = text.lower()
    if random.random() < 0.85:
        text = without_accents(text)
    if random.random() < 0.85:
        text = without_final_stop(text.replace("¿", "").replace("¡", ""))
    return _OPTIONAL_PUNCTUATION.sub("", text) if random.random() < 0.15 else text


def with_typo(text: str, random: Random, spared: str) -> str:
    """Give one word a typo, another case or no accents. Words that occur in `spared` are left alone."""
    words = [word for word in WORD.finditer(text) if len(word[0]) > 3 and word[0] not in spared]
    if not words:
        return text
    word = (match := random.choice(words))[0]
    at = random.randrange(1, len(word) - 1)
    typos = [
        word[:at] + word[at + 1 :],
        word[:at] + word[at] + word[at:],
        word[:at] + word[at + 1] + word[at] + word[at + 2 :],
        word[:at] + random.choice(word).lower() + word[at + 1 :],
        without_accents(word),
        word.upper(),
    ]
    return text[: match.start()] + random.choice(typos) + text[match.end() :]


class RandomWords:
    """Makes words, names and numbers that a model can only get right by copying.

    Words are spliced from the corpus's own. If the two languages' scripts differ, they are in Latin.
    """

    def __init__(self, source_lines: Sequence[str], target_lines: Sequence[str]) -> None:
        texts = [" ".join(lines).lower() for lines in (source_lines, target_lines)]
        source_script, target_script = map(_main_script, texts)
        script = source_script if source_script == target_script else "LATIN"
        words = {
            word for text in texts for word in WORD.findall(text) if len(word) > 2 and not word.isdigit()
        }
        self.words = sorted(word for word in words if _script(word[0]) == script)
        self.words = self.words or list(string.ascii_lowercase)
        self.letters = sorted({letter for word in self.words for letter in word})
        # The same script's letters that the corpus may lack, as foreign names have them.
        near = map(chr, range(ord(self.letters[0]), ord(self.letters[0]) + 300))
        self.rare_letters = [
            letter for letter in near if letter.islower() and _script(letter) == script
        ] or self.letters

    def word(self, random: Random) -> str:
        parts = [
            random.choice(self.words)[: random.randint(1, 4)],
            random.choice(self.words)[-random.randint(2, 5) :],
        ]
        for letters, probability in ((self.letters, 0.6), (self.letters, 0.25), (self.rare_letters, 0.1)):
            if random.random() < probability:
                parts.insert(random.randint(0, len(parts)), random.choice(letters))
        return "".join(parts)

    def name(self, random: Random) -> str:
        return " ".join(self.word(random).capitalize() for _ in range(1 + (random.random() < 0.35)))

    def number(self, random: Random) -> str:
        whole, style = random.randint(2, 10 ** random.choice([1, 2, 2, 3, 3, 4, 4, 5, 6, 7])), random.random()
        if style < 0.1:
            return f"{whole:,}".replace(",", random.choice(",."))
        return f"{whole % 1000}{random.choice('.,')}{random.randint(1, 99)}" if style < 0.2 else str(whole)


def _script(character: str) -> str:
    return unicodedata.name(character, "").partition(" ")[0]


def _main_script(text: str) -> str:
    scripts: Counter[str] = Counter()
    for character, count in Counter(filter(str.isalpha, text)).items():
        scripts[_script(character)] += count
    return max(scripts, key=scripts.__getitem__, default="")
