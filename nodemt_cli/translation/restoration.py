"""From a model's output back to the user's text: stand-ins, markup and case are put back."""

import re
from collections import defaultdict
from dataclasses import replace

from nodemt_cli.decoding.backend import Hypothesis
from nodemt_cli.text.marks import MARK
from nodemt_cli.text.words import is_unspaced
from nodemt_cli.translation.casing import in_style, with_capital
from nodemt_cli.translation.draft import Draft
from nodemt_cli.translation.projection import Word, aligned_words, project

_OPENING_SIGNS = "([{¿¡«“„‘"
_FULL_STOP = re.compile(r"(?<!\.)(?<!\.\w)\.$")  # not that of "..." or "U.S."

Neighbours = dict[str, tuple[str, str]]  # the source's characters before and after each mark


def restore(draft: Draft, hypothesis: Hypothesis) -> str:
    """A sentence's translation, with each of the layout's marks that the sentence had exactly once."""
    source, prefix, text = draft.sentence.text, draft.sentence.prefix, hypothesis.text
    if draft.positions or prefix or draft.style != "ordinary":
        pipelines = draft.models.source.pipeline, draft.models.target.pipeline
        forced = len(pipelines[1].decode(draft.prefix_tokens))
        words = _with_each_stand_in_once(draft, aligned_words(draft.tokens, hypothesis, *pipelines, forced))
        text = _render(draft, words)
    has_capital = next(filter(str.isalpha, source), "").isupper()
    if has_capital and draft.terms and not prefix and text[:1].isalpha() and text.partition(" ")[0].islower():
        text = with_capital(text)
    # Models know few sentences without a full stop, and would add one to every heading.
    if (has_capital or draft.is_message) and (
        source[-1].isalnum() or source[-1] in [*":;,", *draft.stand_ins]
    ):
        text = _FULL_STOP.sub("", text)
    return prefix + text


def _with_each_stand_in_once(draft: Draft, words: list[Word]) -> list[Word]:
    """A repeated stand-in becomes a missing one, or goes. Those still missing are put in by attention."""
    marks = {word: each for each, word in draft.stand_in_words.items()}
    words = [replace(word, text=marks.get(word.text, word.text)) for word in words]
    waiting = set(draft.stand_ins) - set(draft.sentence.prefix)
    absent = waiting - {word.text for word in words}
    missing = [each for each in reversed(draft.stand_ins) if each in absent]
    kept = []
    for word in words:
        if MARK.match(word.text):
            if word.text not in waiting and not missing:
                continue
            each = word.text if word.text in waiting else missing.pop()
            word = Word(each, word.space_before, draft.positions[each])
            waiting.remove(each)
        kept.append(word)
    dropped = [(each, draft.positions[each]) for each in reversed(missing)]
    for each, gap in reversed(project(dropped, {}, kept, len(draft.tokens))):
        kept.insert(gap, Word(each, True, draft.positions[each]))
    return kept


def _render(draft: Draft, words: list[Word]) -> str:
    """The words after the prefix, in the source's case and with its markup."""
    source, prefix, layout = draft.text, draft.sentence.prefix, draft.layout
    neighbours = {
        m[0]: (source[m.start() - 1 : m.start()], source[m.end() : m.end() + 1])
        for m in MARK.finditer(source)
    }
    markup = [(each, position) for each, position in draft.positions.items() if layout.is_markup(each)]
    gaps = defaultdict(list)
    for each, gap in project(markup, layout.partners, words, len(draft.tokens)):
        gaps[gap].append(each)

    parts, previous = [], prefix
    for index, word in enumerate([*words, Word("", False, 0)]):
        first = not previous
        spaced = not first and bool(word.text) and _is_spaced(previous, word, neighbours)
        parts.append(_render_gap(gaps[index], spaced, word.text, layout.partners, neighbours, first))
        text = draft.own_marks.get(word.text, word.text)
        inside_word = not spaced and previous[-1:] in ("'", "’") and draft.style != "capitals"
        parts.append(text if inside_word else in_style(text, draft.style, first))
        previous = word.text
    return "".join(parts)


def _is_spaced(previous: str, word: Word, neighbours: Neighbours) -> bool:
    """A stand-in is a word of its own, but it touches the same signs as it does in the source."""
    left, right = previous[-1], word.text[0]
    if right in neighbours:
        touched = not left.isalnum() and neighbours[right][0] == left
        return not (touched or left in _OPENING_SIGNS or is_unspaced(left))
    if left in neighbours:
        touched = not right.isalnum() and neighbours[left][1] == right
        return not touched and (word.space_before or (right.isalnum() and not is_unspaced(right)))
    return word.space_before


def _render_gap(
    marks: list[str],
    spaced: bool,
    following: str,
    partners: dict[str, str],
    neighbours: Neighbours,
    first: bool,
) -> str:
    """Closing tags cling to the word before, and opening ones to the word after. Others keep their spaces."""
    text = ""
    for each in marks:
        if each not in partners:
            before, after = (side == " " for side in neighbours[each])
            text += " " * (before and not first) + each
            spaced = spaced or (after and following.isalnum() and not is_unspaced(following))
        elif partners[each] > each:
            text, spaced = text + " " * spaced + each, False
        else:
            text += each
    return text + " " * spaced
