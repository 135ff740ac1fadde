"""The names that a test set has, and others to put in their place."""

from collections.abc import Iterable, Sequence
from random import Random

from benchmarks.measure import BenchmarkError
from benchmarks.real_text.matching import Pair, lower_words, whole
from nodemt_cli.text.words import WORD

GIVEN = """
    Adaeze Aigerim Anouk Aurélien Ayodele Bartosz Björn Bronwyn Caoimhe Cosmin Dagný Dariush Deepika Eilidh
    Eleftheria Emeka Esperanza Farhad Fenna Florentin Giacomo Gonçalo Gülşen Hamid Haruto Hyunwoo Ignasi Ilkka
    Ingeborg Itzel Jarosław Jelena Jiahui Kalinda Kateryna Keanu Kwabena Lakshmi Leocadia Lorcan Maëlle Mahsa
    Matthijs Mehmet Minh Mirembe Nahuel Naledi Nasrin Ngozi Nikhil Noémie Oddvar Olumide Oriol Ömer Priyanka
    Quentin Radek Rasheed Rocío Sakiko Shreya Siobhán Sipho Søren Tamar Thandiwe Tiago Tuva Ulrike Úrsula
    Vikram Wanjiru Wojciech Xiaoling Ximena Yaretzi Yevgeny Yusuf Zainab Zoltán Zsófia Álvar Émeric Íñigo
"""
FAMILY = """
    Abubakar Achterberg Adeyemi Amankwah Arrieta Bălan Bergström Bhattacharya Brânză Castellanos Chaudhry
    Dąbrowski Delacroix Dlamini Dvořák Echeverría Eriksen Esposito Fairweather Fitzgibbon Gallardo Gebremariam
    Guðmundsson Haddad Hashemi Horváth Ibáñez Iwasaki Jankowski Jovanović Kamau Karimov Kovalenko Krüger
    Lefèvre Lindqvist MacAllister Magalhães McKendrick Mwangi Nakagawa Nguyen Okonkwo Öztürk Papadakis Quispe
    Rahimi Ramaswamy Sandoval Schreiber Takeuchi Thistlewood Urrutia Vasquez Virtanen Whitlock Yıldız Zhao
"""


def inner_names(line: str) -> list[str]:
    """Return the capitalised words of a line that do not begin a sentence."""
    words = list(WORD.finditer(line))
    return [
        word[0]
        for before, word in zip(words, words[1:], strict=False)
        if word[0][0].isupper()
        and not word[0].isupper()
        and not set(line[before.end() : word.start()]) & set('.!?¿¡:"“«')
    ]


def shared_names(source: str, reference: str) -> list[str]:
    return sorted(set(inner_names(source)) & set(inner_names(reference)))


def name_slots(pairs: Sequence[Pair]) -> list[tuple[str, str]]:
    """Return each source with a name that it and its reference have once. The name may begin the sentence.

    A name is a word that some pair capitalises inside both sentences, and that is nowhere in lower case.
    """
    words = {word for pair in pairs for line in pair for word in WORD.findall(line)}
    names = {name for pair in pairs for name in shared_names(*pair) if name.lower() not in words}
    slots = []
    for source, reference in pairs:
        ours, theirs = WORD.findall(source), WORD.findall(reference)
        slots += [(source, w) for w in ours if w in names and ours.count(w) == theirs.count(w) == 1]
    return slots


class UnseenNames:
    """Names of one or two words, no word of which is in the given text."""

    def __init__(self, seen: Iterable[str]) -> None:
        unseen = set(lower_words(GIVEN + FAMILY))
        for line in seen:
            unseen.difference_update(lower_words(line))
        self.given = [name for name in GIVEN.split() if name.lower() in unseen]
        self.family = [name for name in FAMILY.split() if name.lower() in unseen]
        if not (self.given and self.family):
            raise BenchmarkError(f"The text has all the names in {__file__}. Add others there.")

    def draw(self, random: Random) -> str:
        given, family = random.choice(self.given), random.choice(self.family)
        return random.choices([given, family, f"{given} {family}"], [5, 1, 4])[0]


def replace_word(line: str, word: str, text: str) -> str:
    return whole(word).sub(lambda _: text, line, count=1)
