"""A real translator around a back end that follows a script."""

from dataclasses import replace
from random import Random

import toy

from nodemt_cli.decoding.backend import Hypothesis
from nodemt_cli.model.translation_model import TranslationModel
from nodemt_cli.translation.options import TranslationOptions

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


def make_translator(reads_marks, codes=("es", "en"), **options):
    languages = [
        toy.language(code, words) for code, words in zip(codes, (WORDS, WORDS.values()), strict=True)
    ]
    model = TranslationModel.build("gru-gru", toy.small_options("gru-gru"), *languages)
    return toy.translator([replace(model, copies_placeholders=reads_marks)], TranslationOptions(**options))


def scripted(script, seen):
    def search(backend, segments):
        nbest_lists = []
        for segment in segments:
            seen.append(segment.tokens)
            tokens, alignment = map(list, zip(*script(segment.tokens), strict=True))
            tokens[: len(segment.prefix)] = segment.prefix
            tokens = tokens[: len(segment.prefix)] if segment.prefix_is_whole else tokens
            alignment = (alignment + [0] * len(tokens))[: len(tokens)]
            nbest_lists.append(
                [Hypothesis(backend.target.pipeline.decode(tokens), tokens, 0, [0], alignment)]
            )
        return nbest_lists

    return search


def copying(tokens):
    return [(token, n) for n, token in enumerate(tokens)]
