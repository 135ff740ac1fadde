"""What is language, and what is copied. All lines are synthetic."""

import pytest
from scripted import ScriptedBackend, translator_for

from nodemt_cli.translation.protection import protect
from nodemt_cli.translation.request import Request

CODES = [
    *["dcbed407e3e6b605b99e8306dda748a6", "550e8400-e29b-41d4-a716-446655440000", "ES9121000418450200051332"],
    *["informe_final.docx", "casa.png", "boton_rojo", "src/main", "../a/b", ".gitignore", "myFile", "AB-12"],
    *["dd/MM/yyyy", "yyyy-MM-dd", "HH:mm", "%Y-%m-%d", "abrir()", "f(x)", "a[0]", "clave=valor", "v1.2"],
    *[":name", "%n", "%L1", "%'d", "$NAME$", "__name__", "|name|", "~name~", "@:key", "--verbose", "-x"],
    *["archivo_{n}.txt", "%s:%d", "{n}KB", "m<sup>2</sup>", "10<0>3</0>", "H<sub>2</sub>O", "QUJD+/" * 200],
]


def protected(line, **facts):
    return [span.text for span in protect(line, ScriptedBackend().with_facts(**facts).source)[1].values()]


@pytest.mark.parametrize("code", CODES, ids=lambda code: code[:20])
@pytest.mark.parametrize("frame", ["_", "Abre _, Tom.", "¿Vio (el _)?", "Vio el _."])
def test_what_is_no_word_is_protected_whole(code, frame):
    assert protected(frame.replace("_", code)) == [code]


@pytest.mark.parametrize("line", ["cuenta/nueva", "coche/rojo", "EEE, d MMM yyyy"])
def test_a_route_or_a_date_pattern_alone_is_protected(line):
    assert protected(line) == [line]


@pytest.mark.parametrize(
    "line",
    [
        "¿Qué? —dijo— «sí», “no”... (quizá); ¡ya!",
        "L'homme, don't, dogs' mother-in-law, col·legi, 20-year-old, mid-1990s",
        "EE.UU., U.S., p.m., 1.º, 20th, 5km, -5 °C, 3,5%, $5, 4x4, ½, 12/03/2024, 14:30",
        "Abre el coche/archivo o el alumno(s) & Tom - ya",
        "Hola,Tom y Roma.Abre",
    ],
)
def test_prose_is_left_to_the_model(line):
    assert protected(line) == []


@pytest.mark.parametrize(
    ("line", "facts"),
    [
        ("m+k+ '+ki h+ki + ne", {"letters": "+'"}),
        ("ha@@ blar", {"shapes": ("a@@",)}),
        ("na hÉireann.", {"shapes": ("aAa",)}),
        ("Привет, мир", {"scripts": ("CYRILLIC",)}),
    ],
)
def test_the_profile_says_what_else_is_language(line, facts):
    assert protected(line)
    assert protected(line, **facts) == []


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("Vio 80 m<sup>2</sup> y el coche rojo.", "Saw 80 m<sup>2</sup> and the red car."),
        ("Vio el coche<0>1</0> y Roma.<1><2>2</2></1>", "Saw the car<0>1</0> and Rome.<1><2>2</2></1>"),
        ("<b>E</b>l co<i>ch</i>e rojo", "<b>The</b> red <i>car</i>"),
        ("Vio el coche[12] y Roma.", "Saw the car[12] and Rome."),
        ("Vio el **coche** rojo.", "Saw the red **car**."),
        ("Abre :ref:`el coche rojo <a-b>` y :func:`el`.", "Open :ref:`the red car <a-b>` and :func:`el`."),
        ("\x1b[1mHola\x1b[0m: abre %s", "\x1b[1mHello\x1b[0m: open %s"),
        ("el coche | {n} coche rojo", "the car | {n} red car"),
        ("♪ Hola Tom ♪", "♪ Hello Tom ♪"),
        ("  -c, --count  abre el archivo", "  -c, --count  open the file"),
        ("Vio el coche\nrojo en Roma.", "Saw the\nred car in Rome."),
        ("Vio el coche<br>rojo en Roma.", "Saw the<br>red car in Rome."),
        ("el coche\nrojo", "the car\nred"),
        ("Tom&nbsp;y&nbsp;Ana", "Tom&nbsp;and&nbsp;Ana"),
        ("2.3 Abre el archivo\t1.250,50 €", "2.3 Open the file\t1,250.50 €"),
    ],
)
def test_markup_and_layout_come_back(line, expected):
    assert next(translator_for(ScriptedBackend()).translate([Request(line)])).text == expected


@pytest.mark.parametrize("span", ["'%s'", "«{a}{b}»", "({n})", "<a><b>ana@example.org</b></a>"])
def test_a_placeholder_takes_along_what_encloses_it(span):
    assert protected(f"Abre {span} ya.") == [span]


def test_an_unknown_script_is_copied_and_reported():
    backend = ScriptedBackend()
    (translation,) = translator_for(backend).translate([Request("Tom vio Привет, мир en Roma.")])
    assert translation.text == "Tom saw Привет, мир in Rome."
    assert translation.problems == [
        '"Привет, мир": left untranslated, since the model does not know its script'
    ]
    assert "мир" not in backend.seen[0]
