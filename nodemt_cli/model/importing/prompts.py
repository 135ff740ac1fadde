"""Which languages a pretrained model has, and the tokens that ask it for two of them."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from nodemt_cli.core.errors import UsageError
from nodemt_cli.model.importing.hub import Pretrained
from nodemt_cli.text.languages import language_of, same_language, script_of

LANGUAGE_TOKEN = re.compile(r"__[a-z]{2,3}__|[a-z]{3}_[A-Z][a-z]{3}|>>\w+<<")  # M2M-100, NLLB, OPUS-MT
_SHOWN = 30


class Task(NamedTuple):
    source: str
    target: str
    text: str  # that its tokenizer must be given before a sentence
    source_prompt: list[int]
    target_prompt: list[int]
    start: int  # the decoder's last token before the translation, which becomes our BOS


def choose_task(model: Pretrained, source: str | None, target: str | None, prompt: str | None) -> Task:
    if prompt is not None and model.family != "t5":
        raise UsageError(f"--prompt is for T5. {model.name} is told its languages by -s and -t.")
    if model.family == "t5":
        return _t5_task(model, source, target, prompt)
    tokens = sorted(filter(LANGUAGE_TOKEN.fullmatch, model.vocabulary))
    return (_m2m_task if model.family == "m2m" else _marian_task)(model, tokens, source, target)


def _t5_task(model: Pretrained, source: str | None, target: str | None, prompt: str | None) -> Task:
    prefixes = {
        match.groups(): settings.get("prefix", "")
        for name, settings in (getattr(model.config, "task_specific_params", None) or {}).items()
        if (match := re.fullmatch(r"translation_(\w+)_to_(\w+)", name))
    }
    if prompt is None and prefixes:
        first = _choose(model, "-s", source, sorted({pair[0] for pair in prefixes}))
        second = _choose(model, "-t", target, [pair[1] for pair in prefixes if pair[0] == first])
        source, target, prompt = source or first, target or second, prefixes[first, second]
    if prompt is None or not (source and target):
        raise UsageError(
            f"Say what {model.name} translates with -s and -t, and how it is asked to with --prompt, as in "
            '"translate English to German:". --prompt "" is for a model that needs no asking.'
        )
    ids = model.tokenizer(prompt.strip(), add_special_tokens=False)["input_ids"]
    return Task(source, target, prompt.strip(), ids, [], model.config.decoder_start_token_id)


def _m2m_task(model: Pretrained, tokens: list[str], source: str | None, target: str | None) -> Task:
    first, second = _choose(model, "-s", source, tokens), _choose(model, "-t", target, tokens)
    model.tokenizer.src_lang = _code(first)
    ids, before = model.vocabulary, [model.config.decoder_start_token_id]
    return Task(source or _code(first), target or _code(second), "", [ids[first]], before, ids[second])


def _marian_task(model: Pretrained, tokens: list[str], source: str | None, target: str | None) -> Task:
    """A model with several target languages has a token for each."""
    start, tokenizer = model.config.decoder_start_token_id, model.tokenizer
    source = _one_of_named(model, "-s", source, tokenizer.source_lang)
    if not tokens:
        return Task(source, _one_of_named(model, "-t", target, tokenizer.target_lang), "", [], [], start)
    token = _choose(model, "-t", target, tokens)
    return Task(source, target or _code(token), token, [model.vocabulary[token]], [], start)


def _one_of_named(model: Pretrained, flag: str, asked: str | None, named: str | None) -> str:
    """OPUS-MT names a language, several joined by "+", or a family, whose members cannot be checked."""
    labels = (named or "").split("+")
    if all(language_of(label) not in (None, "mul") for label in labels):
        chosen = _choose(model, flag, asked, labels)
        return asked or chosen
    if not asked:
        raise UsageError(f"{model.name} does not name its language. Give {flag}.")
    return asked


def _choose(model: Pretrained, flag: str, asked: str | None, labels: Sequence[str]) -> str:
    """The label of the language asked for: by its spelling, its tag, or that and its usual script."""
    alike = [label for label in labels if not asked or same_language(asked, _code(label))]
    exact = [label for label in alike if asked == _code(label)]
    usual = [label for label in alike if asked and script_of(asked) == script_of(_code(label))]
    if found := next((found for found in (exact, alike, usual) if len(found) == 1), None):
        return found[0]
    codes = list(map(_code, alike or labels))
    listed = ", ".join(codes[:_SHOWN]) + (f" and {len(codes) - _SHOWN} more" if codes[_SHOWN:] else "")
    side = "source" if flag == "-s" else "target"
    problem = f"has several {side} languages that fit" if alike else f"has no {side} language {asked}"
    raise UsageError(f"{model.name} {problem}. Give {flag} one of: {listed}.")


def _code(label: str) -> str:
    return label.strip("_<>")
