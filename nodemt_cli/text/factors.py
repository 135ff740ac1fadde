"""Source factors: features of each source token that a model reads beside the token.

After "Linguistic Input Features Improve Neural Machine Translation" (Sennrich and Haddow, 2016).
"""

from collections.abc import Sequence

from nodemt_cli.text.placeholders import FIRST_PLACEHOLDER, TermToken
from nodemt_cli.text.subwords import continues_word, may_be_continued

# The last three are the places of subwords in a word that has several.
ORDINARY, PLACEHOLDER, TERM, BEGINNING, INSIDE, END = FACTORS = range(6)


def factors_of(tokens: Sequence[str], subwords: bool) -> list[int]:
    factors: list[int] = []
    for position, token in enumerate(tokens):
        if isinstance(token, TermToken):
            factors.append(TERM)
        elif ord(token[0]) >= FIRST_PLACEHOLDER:
            factors.append(PLACEHOLDER)
        elif subwords and position and continues_word(token) and may_be_continued(tokens[position - 1]):
            factors[-1] = {ORDINARY: BEGINNING, END: INSIDE}.get(factors[-1], factors[-1])
            factors.append(END)
        else:
            factors.append(ORDINARY)
    return factors
