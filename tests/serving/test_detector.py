"""The server's language detector."""

import tracemalloc

from py3langid.langid import MODEL_FILE, LanguageIdentifier

from nodemt_cli.serving import detector
from nodemt_cli.text import languages


def test_it_ranks_as_py3langid_does_without_holding_its_tables():
    texts = ["", "Hola", "¿DÓNDE ESTÁ?", "Где находится вокзал?", "駅はどこですか", "Gde je stanica?"]
    detector._identifier.cache_clear()
    tracemalloc.start()
    found = list(map(detector.ranked_languages, texts))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert found == list(map(LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True).rank, texts))
    assert peak < 20e6  # its tables have 65 MB


def test_its_labels_are_parsed_without_loading_other_locales(monkeypatch):
    languages.tag_of.cache_clear()
    monkeypatch.delattr(languages, "_native_names")
    assert "gn" in {languages.language_of(label) for label, _ in detector.ranked_languages("")}
