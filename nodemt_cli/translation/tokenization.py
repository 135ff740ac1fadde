"""The last step before the model: a sentence to tokens, and a hypothesis back to text.

The model does not see tags and emoji. They are put back by its attention, and so are the placeholder tokens
that it drops. Whatever it writes, the result has each of the sentence's placeholder tokens exactly once.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

import regex

from nodemt_cli.decoding.backend import Backend, Hypothesis, Segment
from nodemt_cli.metrics.checks import UNK
from nodemt_cli.text.placeholders import PLACEHOLDER, encode_with_placeholders
from nodemt_cli.text.spans import find_spans, replace_ranges
from nodemt_cli.text.words import WORD, WORD_CHARACTER, WORD_OR_SIGN, has_letters, is_unspaced
from nodemt_cli.translation.projection import Word, aligned_words, project
from nodemt_cli.translation.sentence import Sentence
from nodemt_cli.translation.substitutes import Substitutes

LONG_CHUNK = 1000  # characters without a space; in a longer run, placeholders' positions are estimated

_SYNTAX = re.compile(rf"{UNK}|[<>{{}}|`\\*]")
_LINE_BREAK = re.compile(r"\s*(?:\n|<br\b[^<>]*>)\s*", re.I)
_LETTERS = regex.compile(rf"(?:{WORD_CHARACTER}|\p{{Co}})*+")
_SPACE = re.compile(r"(?:&(?:nb|en|em|thin)sp;|&#160;|\\[nrt])++")  # these need no space beside them
_OPENING_SIGNS = "([{¿¡«“„‘"
_HOLDS_A_NUMBER = re.compile(r"\d.*|%.*[dfiu]|.*(?:count|num).*", re.I)


class Tokenization:
    """`segment` is the model's input, and `restore` turns one of its hypotheses into text."""

    def __init__(self, sentence: Sentence, backend: Backend, substitutes: Substitutes) -> None:
        self._sentence, self._spans, self._backend = sentence, sentence.spans, backend
        text = sentence.text
        # The source's characters before and after each placeholder token.
        self._neighbours = {
            match[0]: (text[match.start() - 1 : match.start()], text[match.end() : match.end() + 1])
            for match in PLACEHOLDER.finditer(text)
        }
        self._copied = [t for t in self._neighbours if not (self._spans.is_markup(t) or t in sentence.inline)]
        self._substitutes = {} if backend.copies_placeholders else self._choose_substitutes(substitutes)
        tokens, self._positions = self._encode()
        prefix = encode_with_placeholders(self._visible(sentence.prefix), backend.target.pipeline)
        self.segment = Segment(
            sentence.line, sentence.offset, tokens, prefix, sentence.prefix_is_whole, bool(self._positions)
        )

    def restore(self, hypothesis: Hypothesis) -> str:
        """Return the text that follows the prefix."""
        if self._spans or self._sentence.strict:
            hypothesis = replace(hypothesis, text=self._without_invented_syntax(hypothesis.text))
        if not (self._positions or self._sentence.prefix):
            return PLACEHOLDER.sub("", hypothesis.text)
        source, target = self._backend.source.pipeline, self._backend.target.pipeline
        start = len(target.decode(self.segment.prefix))
        words = aligned_words(self.segment.tokens, hypothesis, source, target, start)
        return self._render(self._with_each_placeholder_once(words))

    def has_each_once(self, hypothesis: Hypothesis, tokens: Sequence[str]) -> bool:
        """Whether the model itself wrote these placeholder tokens once each. It does not write markup."""
        words = Counter(WORD_OR_SIGN.findall(hypothesis.text))
        return all(
            words[self._substitutes.get(token, token)] == 1 for token in tokens if token in self._copied
        )

    def shown(self, tokens: Sequence[str]) -> list[str]:
        """Return tokens with the user's text in place of placeholder tokens."""
        return [self._sentence.text_behind(t) if PLACEHOLDER.fullmatch(t) else str(t) for t in tokens]

    def _without_invented_syntax(self, text: str) -> str:
        """Remove the tags, placeholders and copies of spans that the model made up."""
        target, source = self._backend.target, f"{self._sentence.text} {self._sentence.prefix}"
        allowed = {UNK, *target.profile.escapes, *target.pipeline.symbols, *self._substitutes.values()}

        def cleaned(part: str) -> str:
            return part if part in allowed or part in source else "".join(PLACEHOLDER.findall(part))

        previous = None
        while text != previous:  # removing one may join its neighbours into another
            previous, spans = text, find_spans(text)
            edits = [(s.start, s.end, cleaned(s.text)) for s in spans if s.kind in ("tag", "placeholder")]
            text = _SYNTAX.sub(lambda sign: cleaned(sign[0]), replace_ranges(text, edits))
            for copy in self._spans.copies_in(text):
                text = text.replace(copy, cleaned(copy))
            text = " ".join(text.split())
        return text

    def _choose_substitutes(self, substitutes: Substitutes) -> dict[str, str]:
        taken = set(WORD.findall(f"{self._sentence.text} {self._sentence.prefix}".lower()))
        chosen = {}
        for token in self._copied:
            is_number = bool(_HOLDS_A_NUMBER.fullmatch(self._sentence.text_behind(token)))
            if (word := substitutes.choose(is_number, taken)) is None:  # attention places the rest
                break
            chosen[token] = word
            taken.add(word.lower())
        return chosen

    def _visible(self, text: str) -> str:
        """Return the text that the model reads: without markup, and with any substitutes."""

        def visible(match: re.Match[str]) -> str:
            token = match[0]
            sides = text[match.start() - 1 : match.start()], text[match.end() : match.end() + 1]
            before, after = (" " * bool(side.isalnum() or PLACEHOLDER.match(side)) for side in sides)
            if self._spans.is_markup(token):  # a pair of tags may lie inside a word, but an emoji parts two
                return "" if token in self._spans.partners else before and after
            if self._backend.copies_placeholders:
                return token
            return before + self._substitutes.get(token, "") + after

        return PLACEHOLDER.sub(visible, text)

    def _encode(self) -> tuple[list[str], dict[str, int]]:
        """Return the source tokens, and how many of them precede each placeholder token."""
        sentence, pipeline = self._sentence, self._backend.source.pipeline
        if not self._neighbours:
            return pipeline.encode(f"{sentence.symbols} {sentence.text}"), {}

        def encode(part: str) -> list[str]:
            return encode_with_placeholders(self._visible(part), pipeline, sentence.inline)

        tokens, positions = pipeline.encode(sentence.symbols), {}
        for chunk in sentence.text.split():
            own = encode(chunk)
            for match in PLACEHOLDER.finditer(chunk):
                estimate = len(own) * match.start() // len(chunk)
                before = len(encode(self._text_before(match))) if len(chunk) < LONG_CHUNK else estimate
                positions[match[0]] = len(tokens) + min(before, len(own))
            tokens += own
        return tokens, {token: at for token, at in positions.items() if token not in sentence.inline}

    def _text_before(self, token: re.Match[str]) -> str:
        """Return the part of a chunk before a token. A pair of tags inside a word takes in the whole word."""
        before, after = token.string[: token.start()], token.string[token.end() :]
        partner, rest = self._spans.partners.get(token[0]), _LETTERS.match(after)[0]
        start = _LETTERS.match(before[::-1])[0]
        if not (partner and has_letters(start) and has_letters(rest)):
            return before
        return before[: -len(start)] if partner > token[0] else before + rest

    def _with_each_placeholder_once(self, words: list[Word]) -> list[Word]:
        """Turn a repeated placeholder into a missing one, or remove it. Insert the rest by attention."""
        originals = {word: token for token, word in self._substitutes.items()}
        written = {word.text for word in words}
        for substitute in originals.keys() - written:  # it may be inflected, as in "Toms"
            inflected = (w for w in written if w.startswith(substitute) and len(w) <= len(substitute) + 2)
            originals |= dict.fromkeys(sorted(filter(str.isalpha, inflected))[:1], originals[substitute])
        words = [replace(word, text=originals.get(word.text, word.text)) for word in words]
        waiting = set(self._copied) - set(self._sentence.prefix)
        absent = waiting - {word.text for word in words}
        missing = [token for token in reversed(self._copied) if token in absent]
        kept = []
        for word in words:
            if PLACEHOLDER.match(word.text):
                if word.text not in waiting and not missing:
                    continue
                token = word.text if word.text in waiting else missing.pop()
                word = Word(token, word.space_before, self._positions[token])
                waiting.remove(token)
            kept.append(word)
        dropped = [(token, self._positions[token]) for token in reversed(missing)]
        for token, gap in reversed(project(dropped, {}, kept, len(self.segment.tokens))):
            kept.insert(gap, Word(token, True, self._positions[token]))
        return kept

    def _render(self, words: list[Word]) -> str:
        """Join the words, with the source's markup in the gaps between them."""
        markup = [(token, at) for token, at in self._positions.items() if self._spans.is_markup(token)]
        gaps = defaultdict(list)
        for token, gap in project(markup, self._spans.partners, words, len(self.segment.tokens)):
            gaps[gap].append(token)
        parts, previous = [], self._sentence.prefix
        for index, word in enumerate([*words, Word("", False, 0)]):
            spaced = bool(previous and word.text) and self._is_spaced(previous[-1], word)
            parts += [self._render_gap(gaps[index], spaced, word.text, is_first=not previous), word.text]
            previous = word.text
        return "".join(parts)

    def _is_spaced(self, left: str, word: Word) -> bool:
        """A placeholder is a word of its own, but it touches the same punctuation as in the source."""
        right = word.text[0]
        for token, side in ((right, 0), (left, 1)):
            if token in self._neighbours and _SPACE.fullmatch(self._sentence.text_behind(token)):
                return self._neighbours[token][side] == " "
        if right in self._neighbours:
            touched = not left.isalnum() and self._neighbours[right][0] == left
            return not (touched or left in _OPENING_SIGNS or is_unspaced(left))
        if left in self._neighbours:
            touched = not right.isalnum() and self._neighbours[left][1] == right
            return not touched and (word.space_before or (right.isalnum() and not is_unspaced(right)))
        return word.space_before

    def _render_gap(self, markup: list[str], spaced: bool, following: str, is_first: bool) -> str:
        """Closing tags attach to the word before, and opening tags to the next. Others keep their spaces."""
        text, partners = "", self._spans.partners
        for token in markup:
            if token not in partners and _LINE_BREAK.fullmatch(self._spans[token].text):
                text, spaced = text + token, False
            elif token not in partners:
                before, after = (side == " " for side in self._neighbours[token])
                text += " " * (before and not is_first) + token
                is_glued = before and self._neighbours[token][1].isalnum() and following.isalnum()
                spaced = spaced and not is_glued
                spaced = spaced or (after and following.isalnum() and not is_unspaced(following))
            elif partners[token] > token:
                text, spaced = text + " " * spaced + token, False
            else:
                text += token
        return text + " " * spaced
