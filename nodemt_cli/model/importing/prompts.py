"""Choosing a pretrained model's languages, and the tokens that ask it for them."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from nodemt_cli.core.errors import UsageError
from nodemt_cli.model.importing.hub import Pretrained
from nodemt_cli.text.languages import bcp47, best_matches, language_of, nearest_labels, script_of

LANGUAGE_TOKEN = re.compile(r"__[a-z]{2,3}__|[a-z]{3}_[A-Z][a-z]{3}|>>[\w-]+<<")  # M2M-100, NLLB, OPUS-MT
_SHOWN = 12


class Task(NamedTuple):
    """One direction of a model. The languages are BCP 47 tags, and the ids are the original's."""

    source: str
    target: str
    start: int  # the decoder's last token before the translation, which becomes our BOS
    text: str = ""  # what the original tokenizer must be given before a sentence
    source_prompt: list[int] = []
    target_prompt: list[int] = []
    source_prompt_last: bool = False  # NLLB's `legacy_behaviour` puts the language after </s>

    def with_source_prompt(self, ids: list[int]) -> list[int]:
        return ids + self.source_prompt if self.source_prompt_last else self.source_prompt + ids


class _Choice(NamedTuple):
    label: str  # the model's own
    code: str  # the checkpoint's


def choose_task(model: Pretrained, source: str | None, target: str | None, prompt: str | None) -> Task:
    if prompt is not None and model.family != "t5":
        raise UsageError(f"--prompt is for T5. {model.name} is told its languages by -s and -t.")
    if model.family == "t5":
        return _t5_task(model, source, target, prompt)
    tokens = sorted(filter(LANGUAGE_TOKEN.fullmatch, model.vocabulary))
    if model.family == "m2m" and not tokens:
        raise model.unsupported("its tokenizer has no language tokens")
    return (_m2m_task if model.family == "m2m" else _marian_task)(model, tokens, source, target)


def _t5_task(model: Pretrained, source: str | None, target: str | None, prompt: str | None) -> Task:
    prefixes = {
        match.groups(): settings.get("prefix", "")
        for name, settings in (getattr(model.config, "task_specific_params", None) or {}).items()
        if (match := re.fullmatch(r"translation_(\w+)_to_(\w+)", name))
    }
    if prompt is None and prefixes:
        first = _choose(model, "-s", source, sorted({pair[0] for pair in prefixes}))
        second = _choose(model, "-t", target, [pair[1] for pair in prefixes if pair[0] == first.label])
        source, target, prompt = first.code, second.code, prefixes[first.label, second.label]
    if prompt is None or not (source and target):
        raise UsageError(
            f"Say what {model.name} translates with -s and -t, and give its task prefix with --prompt, as in "
            '"translate English to German:". --prompt "" is for a model that needs no prompt.'
        )
    ids = model.tokenizer(prompt.strip(), add_special_tokens=False)["input_ids"]
    return Task(bcp47(source), bcp47(target), _start(model), prompt.strip(), ids)


def _m2m_task(model: Pretrained, tokens: list[str], source: str | None, target: str | None) -> Task:
    first, second = _choose(model, "-s", source, tokens), _choose(model, "-t", target, tokens)
    model.tokenizer.src_lang, model.tokenizer.tgt_lang = _code(first.label), _code(second.label)
    source_id, target_id = model.vocabulary[first.label], model.vocabulary[second.label]
    is_legacy = bool(getattr(model.tokenizer, "legacy_behaviour", False))
    return Task(first.code, second.code, target_id, "", [source_id], [_start(model)], is_legacy)


def _marian_task(model: Pretrained, tokens: list[str], source: str | None, target: str | None) -> Task:
    """A model with several target languages has a token for each."""
    source = _named_language(model, "-s", source, "source_lang")
    if not tokens:
        return Task(source, _named_language(model, "-t", target, "target_lang"), _start(model))
    token, code = _choose(model, "-t", target, tokens)
    return Task(source, code, _start(model), token, [model.vocabulary[token]])


def _start(model: Pretrained) -> int:
    start = getattr(model.config, "decoder_start_token_id", None)
    return model.config.pad_token_id if start is None else start


def _named_language(model: Pretrained, flag: str, asked: str | None, attribute: str) -> str:
    """OPUS-MT names a language, several joined by "+", or a family, whose members cannot be checked."""
    labels = (getattr(model.tokenizer, attribute, None) or "").split("+")
    if all(language_of(label) not in (None, "mul") for label in labels):
        return _choose(model, flag, asked, labels).code
    if not asked:
        raise UsageError(f"{model.name} does not name its language. Give {flag}.")
    return bcp47(asked)


def _choose(model: Pretrained, flag: str, asked: str | None, labels: Sequence[str]) -> _Choice:
    """Find the label of the very variety that was asked for. A source may be of any region."""
    by_code, side = {_code(label): label for label in labels}, "source" if flag == "-s" else "target"
    found = best_matches(asked, list(by_code), any_region=side == "source") if asked else list(by_code)
    if len(found) == 1:
        # A bare `zh` must not hide that the model writes Traditional Chinese.
        code = asked if asked and script_of(asked) == script_of(found[0]) else found[0]
        return _Choice(by_code[found[0]], bcp47(code))
    problem = f"has several {side} languages that fit" if found else f"has no {side} language {asked}"
    codes = found or nearest_labels(asked or "", list(by_code))
    listed = ", ".join(codes[:_SHOWN]) + (f" and {len(codes) - _SHOWN} more" if codes[_SHOWN:] else "")
    raise UsageError(f"{model.name} {problem}. Give {flag} one of: {listed}.")


def _code(label: str) -> str:
    return label.strip("_<>")
