"""Finding the access key of a label, as in "&Open" or "Save _As", for documents and memories alike."""

import re
from typing import NamedTuple

import regex

MAX_LABEL_WORDS = 8

# A word with the sign in it, but no entity, address or identifier of several parts.
_WORD = regex.compile(r"""(?<![^\s(¿¡"'’/-])([^\W_]*+)([&_])([^\W_]++)(?![\w&;=(]|\.\w)""")
_SUFFIX = re.compile(r" ?\(([&_])([A-Z\d])\)")  # as Chinese, Japanese and Korean write it


class Key(NamedTuple):
    """A word, cut at the sign."""

    before: str
    sign: str
    after: str


def find_key(text: str, in_words: bool) -> tuple[Key, str, str] | None:
    """Return the key, the text that marks it, and that text unmarked. `text` has no placeholders.

    With `in_words`, "ven_tana" has a key too.
    """
    signs = [sign for sign in "&_" if text.replace(2 * sign, "").count(sign) == 1]
    if "\n" in text.strip() or not signs:
        return None
    if suffix := _SUFFIX.search(text):
        return Key("", suffix[1], suffix[2]), suffix[0], ""
    words = (Key(*word) for word in _WORD.findall(text) if word[1] in signs)
    key = next((word for word in words if _is_key(word, text, in_words)), None)
    return (key, "".join(key), key.before + key.after) if key else None


def _is_key(key: Key, text: str, in_words: bool) -> bool:
    if key.before and not key.after[0].islower():
        return False  # as in R&D or MAX_SIZE
    if key.sign == "&":
        return True
    is_label = (
        len(text.split()) <= MAX_LABEL_WORDS
        and next(filter(str.isalpha, text), "").isupper()
        and not re.search(r"(?<!\.)\.\Z", text)
    )
    if key.before:
        return is_label and in_words
    return is_label or (key.after[0].isupper() and not key.after.isupper())
