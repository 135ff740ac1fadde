import pytest
from reading import read

from nodemt_cli.core.errors import InputError
from nodemt_cli.formats.xml_stream import stream_units

pytestmark = pytest.mark.usefixtures("nodemt")  # for its working folder

TEA = ("Tea", "Té")


def version_1(body, header="", languages='source-language="en" target-language="es"'):
    return f"<xliff><file {languages}><header>{header}</header><body>{body}</body></file></xliff>"


def version_2(body, attributes=""):
    return f'<xliff version="2.0" srcLang="en" trgLang="es"><file {attributes}>{body}</file></xliff>'


def unit(target="Té", on_unit="", on_target="", source="Tea", extra=""):
    pair = f"<source>{source}</source><target {on_target}>{target}</target>"
    return f"<trans-unit {on_unit}>{pair}{extra}</trans-unit>"


def segment(target="Té", on_unit="", on_segment="", source="Tea", extra=""):
    pair = f"<source>{source}</source><target>{target}</target>"
    return f"<unit {on_unit}>{extra}<segment {on_segment}>{pair}</segment></unit>"


def marks(**texts):
    return " ".join(f'<mrk mtype="seg" mid="{key}">{text}</mrk>' for key, text in texts.items())


@pytest.mark.parametrize(
    ("attributes", "copy", "translation"),
    [
        ("", ("Tea", "Tea"), TEA),
        ('state="final" state-qualifier="fuzzy-match"', ("Tea", "Tea"), TEA),
        ('state="new"', "untranslated", "untranslated"),
        ('state="needs-l10n"', "untranslated", "fuzzy"),
        ('state="needs-review-translation"', "untranslated", TEA),
        ('state-qualifier="fuzzy-match"', "fuzzy", "fuzzy"),
        ('equiv-trans="no"', "unaligned", "unaligned"),
    ],
)
def test_states_of_version_1(attributes, copy, translation):
    body = "".join(unit(text, on_target=attributes) for text in ("Tea", "Té", ""))
    assert read(version_1(body)) == [copy, translation, "untranslated"]


@pytest.mark.parametrize(
    ("state", "copy"),
    [("", "untranslated"), ('state="initial"', "untranslated"), ('state="final"', ("Tea", "Tea"))],
)
def test_states_of_version_2(state, copy):
    assert read(version_2(segment("Tea", on_segment=state) + segment(on_segment=state))) == [copy, TEA]


@pytest.mark.parametrize(("wrap", "make"), [(version_1, unit), (version_2, segment)])
def test_translate_is_inherited_and_overridden(wrap, make):
    group = (
        f"""<group translate="no"><group>{make()}</group>{make(on_unit='translate="yes"')}{make()}</group>"""
    )
    assert read(wrap(group + make())) == ["not_translatable", TEA, "not_translatable", TEA]


def test_translate_on_a_file_and_on_a_mark():
    body = segment() + segment(source='<mrk translate="yes">Tea</mrk>')
    assert read(version_2(body, 'translate="no"')) == ["not_translatable", TEA]
    assert read(version_2(segment(source='<mrk translate="no">Tea</mrk>'))) == [TEA]


def test_a_language_holds_for_its_own_element_only():
    body = unit("Thé", on_target='xml:lang="fr"') + unit()
    second = f'<file source-language="en"><body>{unit("Tee")}</body></file></xliff>'
    assert read(version_1(body).replace("</xliff>", second)) == ["missing_language", TEA, "missing_language"]


def test_columns_name_the_languages_that_the_file_does_not():
    text = version_1(unit(), languages='source-language="en"')
    with pytest.raises(InputError, match="--columns"):
        read(text)
    assert read(text, columns=["en", "es"]) == [TEA]


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        (marks(b="Dos.", a="Uno."), [("One.", "Uno."), ("Two.", "Dos.")]),
        (f"<g>{marks(b='Dos.', c='Tres.')}</g>", ["untranslated", ("Two.", "Dos."), "unaligned"]),
        ("Uno. Dos.", [("One. Two.", "Uno. Dos.")]),
        ("", ["untranslated"] * 2),
    ],
)
def test_segments_are_paired_by_their_ids(target, expected):
    extra = f"<seg-source>{marks(a='One.', b='Two.')}</seg-source>"
    assert read(version_1(unit(target, source="One. Two.", extra=extra))) == expected


def test_a_half_translated_target_is_not_paired_with_a_whole_source():
    assert read(version_1(unit(marks(a="Uno.", b=""), source="One. Two."))) == ["untranslated"]


@pytest.mark.parametrize(
    ("target", "status", "expected"),
    [
        ("Tea", 'origin="source"', "untranslated"),
        ("Tea", 'conf="Translated" origin="source"', ("Tea", "Tea")),
        ("Té", 'conf="Draft" origin="tm" percent="80"', "fuzzy"),
        ("Té", 'conf="Translated" origin="tm" percent="80"', TEA),
        ("Té", 'conf="RejectedTranslation"', "fuzzy"),
    ],
)
def test_what_trados_says_of_a_segment(target, status, expected):
    extra = (
        f'<seg-source>{marks(a="Tea")}</seg-source><sdl:seg-defs><sdl:seg id="a" {status}/></sdl:seg-defs>'
    )
    assert read(version_1(unit(marks(a=target), extra=extra))) == [expected]


@pytest.mark.parametrize(
    ("inline", "text"),
    [
        ('a<ph id="1" type="fmt" subType="xlf:lb"/>, b', "a , b"),
        ("a.<x/>B<x/>, (<x/>c) l'<x/>d", "a. B, (c) l'd"),
        ("a<ph>{1}<sub>A footnote</sub></ph>b", "a b"),
        ("<g>un</g>tie <bpt>&lt;b></bpt>H<ept>&lt;/b></ept>2<ph>&lt;i></ph>o", "untie H2o"),
        ("<bpt>&lt;li></bpt>a<ept>&lt;/li></ept><bpt>&lt;li></bpt>b<ept>&lt;/li></ept>", "a b"),
        ("<g>Name</g><g>Value</g>", "Name Value"),
        ("a<ut>\\par </ut>-b", "a -b"),
        ('a<x equiv-text="&#10;"/>-b', "a -b"),
        ("今日<x/>は", "今日は"),
        ('a<cp hex="000B"/>b<sm id="1"/>c', "a bc"),
        ('a <mrk mq:tctype="del">b<x/></mrk><mrk mq:tctype="ins">c</mrk>', "a c"),
        ("a\x0bb\x02c&#2;d&#xFFFF;&#x0;&#55357;&#56832;&#60;", "a bcd😀<"),
    ],
)
def test_inline_codes_neither_glue_nor_split_words(inline, text):
    assert read(version_1(unit(inline))) == [("Tea", text)]


def test_suggestions_and_history_are_no_translations():
    other = "<source>Tea</source><target>Café</target>"
    extra = f"<mtc:matches><mtc:match>{other}</mtc:match></mtc:matches><ignorable>{other}</ignorable>"
    assert read(version_2(segment(extra=extra))) == [TEA]


def test_an_embedded_file_of_any_size_is_skipped():
    embedded = f"<internal-file>{'QUJD' * 3_000_000}</internal-file>"
    binary = f"<bin-unit><bin-source>{embedded}</bin-source></bin-unit>"
    assert read(version_1(binary + unit(), header=embedded)) == ["not_translatable", TEA]


@pytest.mark.parametrize(
    ("start", "piece", "count", "message"),
    [
        ("", "a", 1_000_001, "longer than the limit"),
        ("", "a", 10_000_001, "a unit is longer"),
        ("", "<x/>", 100_001, "elements"),
        ("<!--", "a", 2_200_000, "Comment not terminated"),
    ],
)
def test_limits(start, piece, count, message):
    with pytest.raises(InputError, match=message):
        read(version_1(unit(start + piece * count)))


def test_units_that_have_been_read_do_not_stay_in_memory():
    blocks = ["<body>", *["<unit/>" * 10] * 100, "</body>"]
    assert max(len(unit.getparent()) for unit in stream_units(blocks, {"unit"}, "file")) <= 21
