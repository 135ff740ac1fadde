"""The translation directions of a server, and language detection to choose among them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import Any

from babel import Locale
from py3langid.langid import MODEL_FILE, LanguageIdentifier

from nodemt_cli.core.errors import UsageError
from nodemt_cli.text.languages import Direction, language_of, same_language, script_of
from nodemt_cli.translation.translator import Translator

DETECTED_CHARACTERS = 500
SERVED_ODDS = 100  # prior odds that a text is in a served language rather than in any one other
_RIGHT_TO_LEFT = {"Arab", "Hebr", "Thaa", "Nkoo", "Syrc", "Adlm", "Rohg"}

Detection = dict[str, Any]  # the language, and a confidence from 0 to 100


@cache
def _identifier() -> LanguageIdentifier:
    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


class ServedModel:
    def __init__(self, translator: Translator) -> None:
        self.translator = translator
        self.direction = Direction(translator.source.code, translator.target.code)

    @cached_property
    def with_alternatives(self) -> Translator:
        options = replace(self.translator.options, nbest=self.translator.options.beam)
        return Translator(self.translator.backend.with_options(options), options)


class Directions:
    def __init__(self, translators: Sequence[Translator]) -> None:
        self.served = list(map(ServedModel, translators))
        directions = [model.direction for model in self.served]
        if twice := next((pair for pair in directions if directions.count(pair) > 1), None):
            raise UsageError(
                f"Two models translate {twice}. Leave one out, or give --path A:B for an ensemble."
            )
        self._codes = list(dict.fromkeys(code for pair in directions for code in (pair.source, pair.target)))
        self._identifier = _identifier()

    def languages(self) -> list[dict[str, Any]]:
        return [
            {
                "code": code,
                "name": Locale("en").languages.get(language_of(code) or "", code),
                "targets": [
                    model.direction.target for model in self.served if model.direction.source == code
                ],
                "rtl": script_of(code) in _RIGHT_TO_LEFT,
            }
            for code in self._codes
        ]

    def detect(self, text: str) -> list[Detection]:
        """Rank the languages of a text. A few words fit many languages, so the served ones are favoured."""
        own = {language_of(code): code for code in reversed(self._codes)}
        odds = {
            own.get(label, label): probability * (SERVED_ODDS if label in own else 1)
            for label, probability in self._identifier.rank(text[:DETECTED_CHARACTERS])
        }
        total, ranked = sum(odds.values()), sorted(odds, key=odds.__getitem__, reverse=True)
        return [{"confidence": round(100 * odds[code] / total, 1), "language": code} for code in ranked]

    def candidates(self, source: str, target: str) -> list[ServedModel]:
        """Return the models for a direction. An exact code wins, so `pt-BR` is preferred to `pt`."""
        for same in (str.__eq__, same_language):
            if found := [
                model
                for model in self.served
                if same(model.direction.target, target)
                and (source == "auto" or same(model.direction.source, source))
            ]:
                return found
        offered = ", ".join(str(model.direction) for model in self.served)
        raise UsageError(f"{source} to {target} is not supported. This server translates {offered}.")

    def most_likely(self, candidates: Sequence[ServedModel], text: str) -> tuple[ServedModel, Detection]:
        confidences = {entry["language"]: entry["confidence"] for entry in self.detect(text)}
        best = max(candidates, key=lambda model: confidences.get(model.direction.source, 0))
        return best, {
            "confidence": confidences.get(best.direction.source, 0),
            "language": best.direction.source,
        }
