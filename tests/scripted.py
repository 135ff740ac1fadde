"""A back end that follows a script in place of a model. It needs no torch.

A script maps source tokens to a list of target tokens, each with the source position that it attends to.
"""

from copy import copy
from dataclasses import replace
from random import Random

import toy

from nodemt_cli.decoding.backend import Hypothesis
from nodemt_cli.translation.options import TranslationOptions
from nodemt_cli.translation.translator import Translator

WORDS = dict(
    pair.split(":")
    for pair in [
        "Tom:Tom",
        "Ana:Ana",
        "Roma:Rome",
        "el:the",
        "El:The",
        "en:in",
        "coche:car",
        "rojo:red",
        "vio:saw",
        "Vio:Saw",
        "y:and",
        "Abre:Open",
        "abre:open",
        "archivo:file",
        "Hola:Hello",
        "Adiós:Goodbye",
        "20:20",
        "30:30",
        "你:you",
    ]
)
INVENTIONS = [
    "%s",
    "{a}",
    "<b>",
    "</i>",
    "{",
    "}",
    "<",
    "`",
    "**",
    ":name",
    "a_b.txt",
    "347",
    "lalalala",
    ".",
]


def word_by_word(tokens):
    """Known words are translated, marks and signs copied, and "coche rojo" is turned round."""
    order = [n for n, token in enumerate(tokens) if token != "¿￭"]
    for n in range(len(order) - 1):
        if [tokens[order[n]], tokens[order[n + 1]]] == ["coche", "rojo"]:
            order[n : n + 2] = order[n + 1], order[n]
    return [(WORDS.get(tokens[n], "99" if tokens[n].isdigit() else tokens[n]), n) for n in order]


def unruly(tokens):
    """It drops, repeats and shuffles tokens, and attends anywhere."""
    random = Random(" ".join(tokens))
    return [
        (token, random.randrange(len(tokens)))
        for token in random.choices(tokens, k=random.randint(1, len(tokens) + 2))
    ]


def hostile(tokens):
    """It is unruly, invents syntax and numbers, stutters, and sometimes writes nothing."""
    random = Random(" ".join(reversed(tokens)))
    written = [] if random.random() < 0.1 else unruly(tokens)
    for token in random.choices(INVENTIONS, k=random.randint(0, 3)):
        written.insert(random.randint(0, len(written)), (token, random.randrange(len(tokens))))
    return written


def copying(tokens):
    return [(token, n) for n, token in enumerate(tokens)]


class ScriptedBackend:
    """`script` gives the best hypothesis, and `alternatives` are scripts for the following ones.

    `seen` collects the tokens of every segment, and `on_search` is called with those of each call.
    """

    max_source_len, routes = 1 << 20, ()

    def __init__(
        self,
        script=word_by_word,
        alternatives=(),
        codes=("es", "en"),
        copies_placeholders=True,
        on_search=lambda sentences: None,
    ):
        self.script, self.alternatives, self.on_search = script, alternatives, on_search
        self.source, self.target = map(toy.language, codes, (WORDS, WORDS.values()))
        self.copies_placeholders = copies_placeholders
        self.options, self.seen = TranslationOptions(), []

    def with_facts(self, side="source", **facts):
        """Set facts of one side's language profile."""
        language = getattr(self, side)
        setattr(self, side, replace(language, profile=replace(language.profile, **facts)))
        return self

    def with_options(self, options):
        backend = copy(self)
        backend.options = options
        return backend

    def search(self, segments, warn=True):
        if segments:
            self.on_search([segment.tokens for segment in segments])
        self.seen += [segment.tokens for segment in segments]
        scripts = [self.script, *self.alternatives][: self.options.nbest]
        return [
            [self._hypothesis(segment, script, -rank) for rank, script in enumerate(scripts)]
            for segment in segments
        ]

    def score(self, sources, targets):
        raise NotImplementedError("A script cannot score references.")

    def _hypothesis(self, segment, script, score):
        written = script(segment.tokens) if segment.tokens else []
        tokens = [*segment.prefix, *(token for token, _ in written[len(segment.prefix) :])]
        tokens = list(segment.prefix) if segment.prefix_is_whole else tokens
        alignment = ([position for _, position in written] + [0] * len(tokens))[: len(tokens)]
        text = self.target.pipeline.decode(tokens)
        return Hypothesis(text, tokens, score, [score] * (len(tokens) + 1), alignment)


def translator_for(backend, **options):
    """A real translator over a scripted back end."""
    chosen = TranslationOptions(**options)
    return Translator(backend.with_options(chosen), chosen)
