import json
import re
import shutil
import subprocess

import polib
import pytest
from scripted import word_by_word

from nodemt_cli.core.errors import InputError

HEADER = """msgid ""
msgstr ""
"Project-Id-Version: 1\\n"
"Language: {}\\n"
"Content-Type: text/plain; charset={}\\n"
"Plural-Forms: {}\\n"

"""
TEMPLATE = HEADER.format("", "CHARSET", "nplurals=INTEGER; plural=EXPRESSION;")
MESSAGES = r"""#. Hola
#: a.c:1
#, c-format
msgid "Abre \"%s\".\n"
"Hola %d\n"
msgstr ""

#| msgid "Ola"
msgctxt "Hola"
msgid "Hola"
msgstr ""

msgid "Adiós"
msgstr "Bye"

#, c-format
msgid "Vio el archivo"
msgid_plural "Vio %d"
msgstr[0] ""
msgstr[1] ""

msgid "translator-credits"
msgstr ""

#~ msgid "Hola"
#~ msgstr ""
"""
FILLED = r"""#. Hola
#: a.c:1
#, fuzzy, c-format
msgid "Abre \"%s\".\n"
"Hola %d\n"
msgstr ""
"Open \"%s\".\n"
"Hello %d\n"

#, fuzzy
msgctxt "Hola"
msgid "Hola"
msgstr "Hello"

msgid "Adiós"
msgstr "Bye"

#, fuzzy, c-format
msgid "Vio el archivo"
msgid_plural "Vio %d"
msgstr[0] "Saw the file"
msgstr[1] "Saw %d"

msgid "translator-credits"
msgstr ""

#~ msgid "Hola"
#~ msgstr ""
"""


def test_a_catalogue_gets_only_its_missing_translations(translate):
    result = translate("po", TEMPLATE + MESSAGES)
    assert result == HEADER.format("en", "UTF-8", "nplurals=2; plural=(n != 1);") + FILLED
    assert translate("po", result) == result


@pytest.mark.parametrize(
    ("target", "forms"), [("ja", "N"), ("pl", "1NN"), ("ru", "NNN"), ("ar", "N1NNNN"), ("de-AT", "1N")]
)
@pytest.mark.parametrize("header", [TEMPLATE, ""], ids=["template", "no header"])
def test_it_has_the_targets_plural_forms_and_msgfmt_accepts_it(translate, target, forms, header):
    result = translate("po", header + MESSAGES, target=target)
    written = [line for line in result.splitlines() if line.startswith("msgstr[")]
    assert "".join("N" if "%d" in line else "1" for line in written) == forms
    (plural,) = (entry for entry in polib.pofile(result) if entry.msgid_plural)
    assert plural.fuzzy
    assert len(plural.msgstr_plural) == len(forms)
    if not shutil.which("msgfmt"):
        pytest.skip("msgfmt is not on PATH")
    subprocess.run(
        ["msgfmt", "--check", "--use-fuzzy", "-o", "-", "-"],
        input=result.encode(),
        check=True,
        stdout=subprocess.DEVNULL,
    )


def test_a_template_without_plurals_loses_its_placeholder_too(translate):
    assert "nplurals=2" in translate("po", TEMPLATE + 'msgid "Hola"\nmsgstr ""\n')


def test_unnumbered_placeholders_keep_their_order(translate):
    def backwards(tokens):
        return word_by_word(tokens)[::-1]

    assert re.findall("%[sd]", translate("json", '["%s vio %d"]', backwards)) == ["%s", "%d"]
    assert re.findall(r"%\d", translate("json", '["%1$s vio %2$d"]', backwards)) == ["%2", "%1"]


def test_a_file_for_another_language_is_refused(translate):
    with pytest.raises(InputError, match="has the target language de_AT, but the model translates es to en"):
        translate("po", HEADER.format("de_AT", "UTF-8", "") + MESSAGES)
    with pytest.raises(InputError, match="has the target language zh_TW"):
        translate("po", HEADER.format("zh_TW", "UTF-8", "") + MESSAGES, target="zho_Hans")
    with pytest.raises(InputError, match="source language fr"):
        translate("xliff", '<xliff version="2.0" srcLang="fr"><file><unit><segment/></unit></file></xliff>')


REVIEW = 'state="needs-review-translation" state-qualifier="mt-suggestion"'


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (
            '\n <source>Vio el <g id="1">coche</g> rojo &amp; <x id="2"/>.</source>\n <note>Hola</note>',
            '\n <source>Vio el <g id="1">coche</g> rojo &amp; <x id="2"/>.</source>'
            f'\n <target {REVIEW}>Saw the red <g id="1">car</g> &amp; <x id="2"/>.</target>'
            "\n <note>Hola</note>",
        ),
        (
            '<source><![CDATA[<b>Hola</b>]]></source><target state="new" a="b"/>',
            "<source><![CDATA[<b>Hola</b>]]></source>"
            f'<target a="b" {REVIEW}>&lt;b&gt;Hello&lt;/b&gt;</target>',
        ),
        (
            '<source>Hola</source><target state="needs-translation">Hola</target>',
            f"<source>Hola</source><target {REVIEW}>Hello</target>",
        ),
        (
            '<seg-source><mrk mtype="seg" mid="1">Hola.</mrk> '
            '<mrk mtype="seg" mid="2">Adiós.</mrk></seg-source>'
            '<target><mrk mtype="seg" mid="1">Hi.</mrk> <mrk mtype="seg" mid="2"/></target>',
            '<seg-source><mrk mtype="seg" mid="1">Hola.</mrk> '
            '<mrk mtype="seg" mid="2">Adiós.</mrk></seg-source>'
            f'<target {REVIEW}><mrk mtype="seg" mid="1">Hi.</mrk> '
            '<mrk mtype="seg" mid="2">Goodbye.</mrk></target>',
        ),
        ('<source>Hola</source><target state="new">Hi</target>', None),
        ("<source>Hola</source><target>Hola</target>", None),
    ],
)
def test_xliff_1(translate, source, expected):
    file = (
        '<xliff version="1.2"><file source-language="es-MX" target-language="en"><body>'
        '<trans-unit id="a">{}</trans-unit>'
        '<group translate="no"><trans-unit id="b"><source>Hola</source></trans-unit></group>'
        "</body></file></xliff>"
    )
    assert translate("xliff", file.format(source)) == file.format(expected or source)


def test_xliff_2(translate):
    file = '<xliff version="2.0" srcLang="es"{}><file id="f"><unit id="u">'
    file += "<segment{}><source>{}</source>{}</segment></unit></file></xliff>"
    source = 'Vio el <sc id="1"/>coche<ec startRef="1"/> rojo y <mrk id="m" translate="no">el</mrk>.'
    target = '<target>Saw the red <sc id="1"/>car<ec startRef="1"/> and '
    target += '<mrk id="m" translate="no">el</mrk>.</target>'
    expected = file.format(
        ' trgLang="en"', ' state="translated" subState="nodemt:needs-review"', source, target
    )
    assert translate("xliff", file.format("", "", source, "")) == expected


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (
            '{"Hola" :"Hola",\n\t"a": ["Adi\\u00f3s", 1.50, null], "Hola": "Hola {n}"}',
            '{"Hola" :"Hello",\n\t"a": ["Goodbye", 1.50, null], "Hola": "Hello {n}"}',
        ),
        ('{"a": "Hola", "@a": {"description": "Hola"}}', '{"a": "Hello", "@a": {"description": "Hola"}}'),
        (
            '{"a": {"message": "Hola $el$", "description": "Hola"}}',
            '{"a": {"message": "Hello $el$", "description": "Hola"}}',
        ),
        (
            '{"a": {"message": "Hola", "title": "Hola"}}',
            '{"a": {"message": "Hello", "title": "Hello"}}',
        ),
        (
            '["Vio {el, plural, one {el archivo} other {# y {n}}} en Roma"]',
            '["Saw {el, plural, one {the file} other {# and {n}}} in Rome"]',
        ),
    ],
)
def test_json(translate, source, expected):
    assert translate("json", source) == expected
    assert json.loads(expected)
