"""The translation directions of a server, and language detection to choose among them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from babel import Locale

from nodemt_cli.core.errors import UsageError
from nodemt_cli.serving.detector import ranked_languages
from nodemt_cli.serving.scheduler import TranslatorPool
from nodemt_cli.serving.schemas import Detection
from nodemt_cli.text.languages import Direction, bcp47, best_matches, same_language, script_of, tag_of
from nodemt_cli.translation.translator import Translator

DETECTED_CHARACTERS = 500
# A few words fit many languages. These are the prior odds of a language, against any that is not served.
SOURCE_ODDS, TARGET_ODDS = 10, 5
CONTEXT_ODDS = 10  # a further factor for the language of the request's texts taken together
_NO_LANGUAGE = "zxx"
_RIGHT_TO_LEFT = {"Arab", "Hebr", "Thaa", "Nkoo", "Syrc", "Adlm", "Rohg"}


def language_name(code: str) -> str:
    """Return a language's English name, such as `Portuguese (Brazil)`, or its code if it has none."""
    english, tag = Locale("en"), tag_of(code)
    if not (tag and tag.language in english.languages):
        return code
    variety = ", ".join(filter(None, [english.scripts.get(tag.script), english.territories.get(tag.region)]))
    return english.languages[tag.language] + (f" ({variety})" if variety else "")


class ServedModel:
    def __init__(self, translator: Translator) -> None:
        backend, options = translator.backend, translator.options
        self.direction = Direction(bcp47(translator.source.code), bcp47(translator.target.code))
        self.best = TranslatorPool(backend, options, translator)
        self.nbest = TranslatorPool(backend, replace(options, nbest=options.beam))


class Directions:
    def __init__(self, translators: Sequence[Translator]) -> None:
        self.served = list(map(ServedModel, translators))
        self._pairs = pairs = [model.direction for model in self.served]
        if twice := next((pair for pair in pairs if pairs.count(pair) > 1), None):
            raise UsageError(
                f"Two models translate {twice}. Leave one out, or give --path A:B for an ensemble."
            )
        self._codes = list(dict.fromkeys(code for pair in pairs for code in (pair.source, pair.target)))

    @cached_property
    def _labels(self) -> dict[str, str]:
        """Map served languages to the detector's names."""
        labels = [label for label, _ in ranked_languages("")]
        return {code: label for code in self._codes for label in labels if same_language(code, label)}

    def languages(self) -> list[dict[str, Any]]:
        return [
            {
                "code": code,
                "name": language_name(code),
                "targets": [pair.target for pair in self._pairs if pair.source == code],
                "rtl": script_of(code) in _RIGHT_TO_LEFT,
            }
            for code in self._codes
        ]

    def find(self, source: str, target: str) -> ServedModel | None:
        """Return the model for a direction, or None if both are the same served language."""
        models = self._into(target)
        if sources := best_matches(source, [model.direction.source for model in models], any_region=True):
            return next(model for model in models if model.direction.source == sources[0])
        if bcp47(source) == bcp47(target) and best_matches(target, self._codes, any_region=True):
            return None
        raise UsageError(f"{source} to {target} is not supported. {self._offer()}")

    def find_by_text(self, texts: Sequence[str], target: str) -> list[tuple[ServedModel | None, Detection]]:
        """Detect the language of each text, and find its model, or None if it is in `target` already."""
        models = self._into(target)
        if not (pairs := [model.direction for model in models]):
            raise UsageError(f"{target} is not supported as a target. {self._offer()}")
        routes: dict[str, ServedModel | None] = {pair.target: None for pair in pairs}
        routes |= {model.direction.source: model for model in models}
        context = self.detect(" ".join(texts), pairs).language if len(texts) > 1 else ""
        detections = [self.detect(text, pairs, context) for text in texts]
        if other := next((found.language for found in detections if found.language not in routes), None):
            raise UsageError(
                f"The text seems to be in {language_name(other)} ({other}). {self._offer()} "
                "If the text is in one of its source languages, choose that as the source."
            )
        return [(routes[detection.language], detection) for detection in detections]

    def detect(self, text: str, pairs: Sequence[Direction] = (), context: str = "") -> Detection:
        """Return the likeliest language of a text, favouring those of `pairs`, or of every direction."""
        pairs = pairs or self._pairs
        priors = {self._labels.get(pair.target): (pair.target, TARGET_ODDS) for pair in reversed(pairs)}
        priors |= {self._labels.get(pair.source): (pair.source, SOURCE_ODDS) for pair in reversed(pairs)}
        priors[_NO_LANGUAGE] = pairs[0].source, 1  # any model copies such text
        odds = {pair.source: 0.0 for pair in pairs}  # a tie goes to the first source
        for label, probability in ranked_languages(text.strip()[:DETECTED_CHARACTERS]):
            code, prior = priors.get(label, (label, 1))
            odds[code] = odds.get(code, 0) + probability * prior * (CONTEXT_ODDS if code == context else 1)
        best = max(odds, key=odds.__getitem__)
        return Detection(confidence=round(100 * odds[best] / sum(odds.values()), 1), language=bcp47(best))

    def _into(self, target: str) -> list[ServedModel]:
        """Return the models that write this language. As in LibreTranslate, `en` also serves `en-GB`."""
        codes = best_matches(target, [pair.target for pair in self._pairs], any_region=True)
        return [model for model in self.served if model.direction.target in codes]

    def _offer(self) -> str:
        return f"This server translates {', '.join(map(str, self._pairs))}."
