import pytest

from nodemt_cli.text.languages import (
    Direction,
    Tag,
    bcp47,
    best_matches,
    gettext_locale,
    nearest_labels,
    same_language,
    tag_of,
)


@pytest.mark.parametrize(
    ("label", "tag"),
    [
        ("fra", Tag("fr")),
        ("spa_Latn", Tag("es", script="Latn")),
        ("zh-hant-tw", Tag("zh", "Hant", "TW")),
        ("es_XX", Tag("es")),
        ("text_pt-BR", Tag("pt", region="BR")),
        ("Deutsch", Tag("de")),
        ("ga", Tag("ga")),
        ("Irish", Tag("ga")),
        ("prs_Arab", Tag("fa", "Arab", "AF")),
        ("sr_RS@latin", Tag("sr", "Latn", "RS")),
        ("notes", None),
        ("key", None),
    ],
)
def test_the_tag_in_a_label(label, tag):
    assert tag_of(label) == tag


@pytest.mark.parametrize(
    ("label", "matches"), [("por", True), ("Portuguese", True), ("pt_PT", False), ("Target (pt-PT)", False)]
)
def test_a_region_matches_any_label_but_another_region(label, matches):
    assert Direction("en", "pt-BR").is_among(["en", label]) == matches


@pytest.mark.parametrize(
    ("code", "same", "other"),
    [
        ("zh-Hans", ["zh", "zh-CN", "zh_SG", "zho_Hans", "cmn", "Chinese Simplified"], ["zh-Hant", "zh-TW"]),
        ("zh-TW", ["zho_Hant", "Traditional Chinese"], ["zh-Hans", "Chinese (Simplified)", "zh-HK"]),
        ("sr-Latn", ["Serbian (Latin)", "srp"], ["srp_Cyrl", "Serbian (Cyrillic, Serbia)"]),
        ("pt-PT", ["por_Latn", "Portuguese (Portugal)"], ["Portuguese (Brazil)", "Brazilian Portuguese"]),
        ("ko-KR", ["kor_Hang"], ["ko-Latn"]),
        ("eng_Latn", ["en_orig", "English (draft)"], ["enm"]),
        ("apc-Arab", ["apc_Arab_SY"], ["ar"]),
        ("no", ["nb", "nob_Latn", "nb-NO", "Norwegian"], ["nn"]),
        ("ga", ["gle", "Irish"], ["gaa"]),
    ],
)
def test_scripts_and_regions_are_compared_however_they_are_named(code, same, other):
    assert [label for label in same + other if same_language(code, label)] == same
    assert [label for label in same + other if same_language(label, code)] == same


@pytest.mark.parametrize(
    ("code", "tag", "locale"),
    [
        ("spa", "es", "es"),
        ("deu_Latn", "de", "de"),
        ("kor_Hang", "ko", "ko"),
        ("es_XX", "es", "es"),
        ("German", "de", "de"),
        ("pt_br", "pt-BR", "pt_BR"),
        ("pob", "pt-BR", "pt_BR"),
        ("zh", "zh", "zh"),
        ("zho_Hans", "zh-Hans", "zh_CN"),
        ("zho_Hant", "zh-Hant", "zh_TW"),
        ("zh-Hant-HK", "zh-Hant-HK", "zh_HK"),
        ("srp_Cyrl", "sr", "sr"),
        ("sr-Latn", "sr-Latn", "sr@latin"),
        ("uz-Cyrl-UZ", "uz-Cyrl-UZ", "uz_UZ@cyrillic"),
        ("pbt_Arab", "pbt-Arab", "pbt"),
        ("hch", "hch", "hch"),
        ("src", "src", "src"),
        ("en_orig", "en_orig", "en"),
    ],
)
def test_a_code_has_one_form_and_one_spelling_for_gettext(code, tag, locale):
    assert bcp47(code) == tag
    assert bcp47(tag) == tag
    assert gettext_locale(code) == locale
    assert gettext_locale(locale) == locale


@pytest.mark.parametrize(
    ("code", "labels", "best"),
    [
        ("pt-BR", ["por", "pob"], ["pob"]),
        ("pt", ["por", "pob"], ["por"]),
        ("pt-BR", ["pt", "pt_PT", "por_Latn"], []),
        ("zh-TW", ["zho_Hans", "zho_Hant"], ["zho_Hant"]),
        ("zh-TW", ["zh"], []),
        ("zh-Hant", ["zh"], []),
        ("zh-Hans", ["zh"], ["zh"]),
        ("zh", ["zho_Hans", "zho_Hant"], ["zho_Hans"]),
        ("sr-Latn", ["sr", "srp_Cyrl"], []),
        ("fa", ["pes_Arab", "prs_Arab"], ["pes_Arab"]),
        ("no", ["nno_Latn", "nob_Latn"], ["nob_Latn"]),
        ("nb", ["no"], ["no"]),
        ("nb", ["nor", "nob"], ["nob"]),
        ("ga", ["gaa", "gle"], ["gle"]),
        ("pbt", ["pbt_Arab"], ["pbt_Arab"]),
        ("ps", ["pbt_Arab"], []),
    ],
)
def test_a_model_gives_the_variety_that_is_asked_for_or_none(code, labels, best):
    assert best_matches(code, labels) == best


def test_a_source_may_be_of_any_region_but_not_of_another_script():
    assert best_matches("pt-BR", ["pt"], any_region=True) == ["pt"]
    assert best_matches("zh-TW", ["zho_Hans"], any_region=True) == []


@pytest.mark.parametrize(("code", "nearest"), [("ps", "pbt_Arab"), ("qu", "quy_Latn"), ("pt-BR", "por_Latn")])
def test_the_nearest_label_is_suggested_first(code, nearest):
    labels = ["ayr_Latn", "pes_Arab", "pol_Latn", "prs_Arab", "pbt_Arab", "por_Latn", "quy_Latn"]
    assert nearest_labels(code, labels)[0] == nearest
