import pytest
from reading import read

from nodemt_cli.core.errors import InputError

pytestmark = pytest.mark.usefixtures("nodemt")  # for its working folder


def catalogue(body, field="", language="es"):
    return f'msgid ""\nmsgstr "Language: {language}\\n"\n"{field}\\n"\n\n{body}\n'


@pytest.mark.parametrize(
    ("rule", "forms", "expected"),
    [
        ("nplurals=1; plural=0;", 1, [("file", "0"), ("files", "0")]),
        ("nplurals=2; plural=(n > 1);", 2, [("file", "0"), ("files", "1")]),
        (
            "nplurals=4; plural=n%100==1 ? 1 : n%100==2 ? 2 : n%100<5 ? 3 : 0",
            4,
            [("file", "1"), ("files", "3")],
        ),
        ("nplurals=INTEGER; plural=EXPRESSION;", 2, [("file", "0"), ("files", "1")]),
        ("", 6, ["plural_forms"] * 2),
        ("nplurals=2; plural=n/0;", 2, ["plural_forms"] * 2),
        ("nplurals=2; plural=exit();", 2, ["plural_forms"] * 2),
    ],
)
def test_the_header_chooses_the_plural_forms(rule, forms, expected):
    body = 'msgid "file"\nmsgid_plural "files"\n' + "".join(f'msgstr[{n}] "{n}"\n' for n in range(forms))
    assert read(catalogue(body, f"Plural-Forms: {rule}")) == expected


@pytest.mark.parametrize(
    ("charset", "escaped", "text"),
    [
        ("UTF-8", r"T\303\251 \x41\101", "Té AA"),
        ("UTF-8", 'T\\xc3"\n"\\xa9', "Té"),
        ("ISO-8859-1", r"T\351", "Té"),
        ("CHARSET", r"\\303\\n \"a\"\nb", r'\303\n "a" b'),
    ],
)
def test_escapes(charset, escaped, text):
    body = f'msgid "Tea"\nmsgstr "{escaped}"'
    assert read(catalogue(body, f"Content-Type: text/plain; charset={charset}")) == [("Tea", text)]


def test_every_entry_is_a_pair_or_has_a_reason():
    body = """msgid "translator-credits"\nmsgstr "Equipo"
msgctxt "NAME OF TRANSLATORS"\nmsgid "Your names"\nmsgstr "Equipo"
#, c-format, fuzzy\n#| msgid "Tee"\nmsgid "Tea"\nmsgstr "Camiseta"
msgid "Milk"\nmsgstr ""
#, fuzzy\n#~ msgid "Old"\n#~ msgstr "Viejo"
msgid "Tea"\nmsgstr "Té"\n"""
    joined = catalogue(body) + catalogue('msgid "Tea"\nmsgstr "Thé"', language="fr")
    assert read(joined) == [
        *["not_translatable"] * 2,
        *["fuzzy", "untranslated", "obsolete", ("Tea", "Té"), "missing_language"],
    ]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('msgid "Tea"\nmsgstr "Té con le', "line 6: not valid"),
        ('msgid "Tea"\nmsgid "Milk"\nmsgstr "Leche"', "line 5: .* no msgstr"),
        ('msgid "Tea"\nmsgstr "Té"\nmsgstr "Leche"', "line 7: .* second msgstr"),
        ('msgid "Tea"\nmsgstr "T\\351"', "line 5: .* not valid utf-8"),
        ('msgid "Tea"\nmsgstr ""\n' + f'"{"a" * 600_000}"\n' * 2, "line 5: longer"),
    ],
    ids=range(5),
)
def test_damage_is_refused_with_its_line(body, message):
    with pytest.raises(InputError, match=message):
        read(catalogue(body))


def test_a_variant_of_the_locale_names_the_script():
    text = catalogue('msgid "Tea"\nmsgstr "Čaj"', language="sr_RS@latin")
    assert read(text, "sr-Latn") == [("Tea", "Čaj")]
    with pytest.raises(InputError, match="does not name both"):
        read(text, "sr-Cyrl")
