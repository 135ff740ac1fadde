"""What each format sends to the translator, and what it keeps. Translated text comes out in capitals."""

import gc
import json
from pathlib import Path

import pytest

from nodemt_cli.core.errors import InputError
from nodemt_cli.documents import SUFFIXES, Document

CASES = Path(__file__).parents[1] / "cases" / "documents"
MODULE_CODE = "import {\n  A\n} from 'a'\n\nexport function b() {\n  c\n\n  d\n}\n\n"


@pytest.fixture
def case(rewrite):
    def case(name, **options):
        text = (CASES / name).read_text(encoding="utf-8")
        return rewrite(SUFFIXES[Path(name).suffix], text, name=name, **options)

    return case


def lines(job):
    return [segment.text for segment in job.document.segments]


def problems(job):
    return list(map(str, job.problems))


TRANSLATED = {
    "hugo-blocks.md": ["La casa es grande"],
    "hugo-link.md": ["Lee ", "mi carta", "antes de comer", "Puedes ver", "la casa", "mañana"],
    "mdx-imports.md": [
        "Ten cuidado",
        "El perro es peligroso",
        "Una buena idea",
        "Cierra la puerta",
        "La casa es grande",
    ],
    "mkdocs-blocks.md": [
        *[
            "La comida",
            "En casa",
            "Me gusta comer en casa",
            "En la escuela",
            "No me gusta comer en la escuela",
        ],
        *["Una buena idea", "Bebe mucha agua", "Más cosas", "El gato duerme", "El agua está muy caliente"],
        "Organización de las Naciones Unidas",
    ],
    "heading-id-moves.md": ["La casa nueva", "Mi hermano trabaja"],
    "deep-list.md": [*["Tengo un gato"] * 10, "El perro", "Tengo hambre"],
    "md-tab-entity.md": ["El perro duerme"],
    "md-unclosed-tag.md": [],
    "unclosed-code.html": ["Tengo sed", "Usa ", "Tengo hambre", "El gato duerme"],
    "unclosed-li.html": ["Hola", "Tengo sed", "Tengo hambre"],
    "unclosed-p.html": ["El gato duerme", "Tengo hambre"],
    "srt-sdh.srt": ["Tengo frío", "Cierra la puerta", "La puerta se abre", "Me gusta cantar"],
    "speakers.srt": ["Tengo frío", "Tengo calor", "No.", "Yo no quiero ir a la escuela"],
    "list.txt": (CASES / "list.txt").read_text(encoding="utf-8").splitlines(),
}


@pytest.mark.parametrize("name", TRANSLATED)
def test_the_prose_is_translated_and_every_other_byte_stays(case, name):
    expected = (CASES / name).read_text(encoding="utf-8")
    for words in TRANSLATED[name]:
        expected = expected.replace(words, words.upper(), 1)
    assert case(name).result == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("list.txt", TRANSLATED["list.txt"]),
        ("heading-id-moves.md", TRANSLATED["heading-id-moves.md"]),
        ("speakers.srt", ["Tengo frío.", "Tengo calor.", "No.", "Yo no quiero ir a la escuela."]),
        ("srt-sdh.srt", ["Tengo frío.", "Cierra la puerta.", "La puerta se abre", "Me gusta cantar"]),
        ("cue-continues.srt", ["Mañana voy a viajar a Madrid con mi hermana.", "ruido", "No quiero ir."]),
        ("hugo-link.md", ["Lee <x1>mi carta</x1> antes de comer.", "Puedes ver <x1>la casa</x1> mañana."]),
        (
            "accelerators.po",
            ["Abrir la puerta", "Cerrar la ventana", "Comprar un libro", "Ayuda", "Nueva ventana"],
        ),
        ("not-text.arb", ["casa.png", "boton_rojo", "cuenta/nueva", "dd/MM/yyyy"]),
        (
            "icon-ligatures.html",
            ["Mi casa", "Volver a casa", "Comprar un libro", "Abre <x1/> para cambiar el nombre."],
        ),
        (
            "translate-yes.html",
            ["El perro duerme en la cocina.", "Me gusta leer libros.", "Escribe {x1} y {x3} ahora."],
        ),
    ],
)
def test_what_is_sent_to_the_translator(case, name, expected):
    assert lines(case(name)) == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("md-unclosed-tag.md", "line 1: what follows an unfinished tag or comment is not translated"),
        ("hugo-blocks.md", "line 8: the title in this block is not translated"),
        ("mdx-imports.md", "line 1: the title in the front matter is not translated"),
        ("mdx-imports.md", "line 23: the label in this block is not translated"),
        ("translate-yes.html", "line 5: the text in <textarea> is not translated"),
    ],
)
def test_text_that_stays_is_reported_with_its_place(case, name, expected):
    assert expected in problems(case(name))


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("<img alt=casa title='mi \"casa\"' src=casa>", '<img alt="CASA" title=\'MI "CASA"\' src=casa>'),
        ('<p>Ve <a title="a {{ b }} c">ya</a>', '<p>VE <a title="A {{ b }} C">YA</a>'),
        ('<textarea placeholder="aquí"></textarea>', '<textarea placeholder="AQUÍ"></textarea>'),
        (
            "<p translate=no title=a><img alt=b><b translate title=c>d</b>e",
            '<p translate=no title=a><img alt=b><b translate title="C">D</b>e',
        ),
        (
            "<input type=submit value=ir><input type=submit name=a value=ir>",
            '<input type=submit value="IR"><input type=submit name=a value=ir>',
        ),
        (
            '<meta name=description content="a"><meta name=robots content="a">',
            '<meta name=description content="A"><meta name=robots content="a">',
        ),
        ('<html lang="es-MX"><p lang=es>a<p lang=fr>b', '<html lang="en"><p lang=en>A<p lang=fr>B'),
        (
            "<table><tr><td translate=no>a<td>b<tr translate=no><td>c<tr><td>d",
            "<table><tr><td translate=no>a<td>B<tr translate=no><td>c<tr><td>D",
        ),
        (
            "<dl><dt translate=no>a<dd>b</dl><svg><path/></svg>c",
            "<dl><dt translate=no>a<dd>B</dl><svg><path/></svg>C",
        ),
        ("<p>&#13;a <b>b</b></p>", "<p>&#13;A <b>B</b></p>"),
        ("<script src=a /><noscript><p>a</p></noscript>", "<script src=a /><noscript><p>A</p></noscript>"),
    ],
)
def test_html(rewrite, source, expected):
    assert rewrite("html", source).result == expected


def test_controls_do_not_cut_a_sentence_but_a_row_of_them_is_no_sentence(rewrite):
    page = "<p>Pulsa <button>Sí</button> o <label>aquí</label>.<p><button>Sí</button> <button>No</button>"
    assert lines(rewrite("html", page)) == ["Pulsa <x1>Sí</x1> o <x5>aquí</x5>.", "Sí", "No"]


@pytest.mark.parametrize(
    ("format", "name", "source", "expected"),
    [
        ("html", "a.html", '<html lang="es">a', '<html lang="zh-Hant">A'),
        ("html", "a.html", '<meta http-equiv="Content-Language" content="es">a', 'content="zh-Hant"'),
        ("html", "a.html", '<meta property="og:locale" content="es_MX">a', 'content="zh_Hant"'),
        ("subtitles", "a.vtt", "WEBVTT\nLanguage: es\n\n00:01.000 --> 00:02.000\na", "Language: zh-Hant\n"),
        ("json", "app_es.arb", '{"@@locale": "es", "a": "a"}', '{"@@locale": "zh_Hant", "a": "A"}'),
        ("po", "a.pot", 'msgid "a"\nmsgstr ""\n', '"Language: zh_TW\\n"'),
        (
            "xliff",
            "a.xlf",
            "<xliff><file><trans-unit><source>a</source></trans-unit></file></xliff>",
            'target-language="zh-Hant"',
        ),
    ],
)
def test_a_file_names_its_new_language(rewrite, format, name, source, expected):
    assert expected in rewrite(format, source, name=name, target="zho_Hant").result


def test_gettext_spells_a_script_its_own_way(rewrite):
    result = rewrite("po", 'msgid "a"\nmsgid_plural "b"\nmsgstr[0] ""\n', target="sr-Latn").result
    assert '"Language: sr@latin\\n"' in result
    assert "nplurals=3" in result


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (
            "a {% if b %}c{% endif %} {{< d e >}}f{{< /d >}} {g*h*}",
            "A {% if b %}C{% endif %} {{< d e >}}F{{< /d >}} {g*h*}",
        ),
        (
            "a [b](c){target=_blank} ![d *e*](f) ![g]\n\n[g]: h",
            "A [B](c){target=_blank} ![D *E*](f) ![G][g]\n\n[g]: h",
        ),
        (
            'a <abbr title="b">c</abbr> :smile: {ref}`d` \\{e\\}',
            'A <abbr title="B">C</abbr> :smile: {ref}`d` \\{E\\}',
        ),
        ("::: tip a\nb\n:::\n\n::: c.d\n    e: f\n", "::: tip A\nB\n:::\n\n::: c.d\n    e: f\n"),
        (
            '- a\n\n    !!! note "b"\n        c\n\n\n        d\n\n- e',
            '- A\n\n    !!! note "B"\n        C\n\n\n        D\n\n- E',
        ),
        (
            "+++\na = 1\n+++\nb\\\nc\n\n\\begin{align}\nd\n\\end{align}",
            "+++\na = 1\n+++\nB\\\nC\n\n\\begin{align}\nd\n\\end{align}",
        ),
        (
            "```{note} a\n:class: b\nc\n```\nd\n\n```{code} e\nf\n```",
            "```{note} A\n:class: b\nC\n```\nD\n\n```{code} e\nf\n```",
        ),
        (":::{figure} a.png\n:alt: b\n:width: 2\nc\n:::", ":::{figure} a.png\n:alt: b\n:width: 2\nC\n:::"),
        (":::{note} a\n:class: b\nc\n:::\n(d)=\ne", ":::{note} A\n:class: b\nC\n:::\n(d)=\nE"),
        ("{/* a\n\nb */}\n\nc", "{/* a\n\nb */}\n\nC"),
        ("*[a]: b | c\n|-|-|", "*[a]: B | C\n|-|-|"),
        ("a {ref}`b c <d>`", "A {ref}`B C <d>`"),
        ("- ```{note}\n  a\n\nb\n\n```", "- ```{note}\n  a\n\nB\n\n```"),
        ("[^a]: a\n\n- [x] b", "[^a]: A\n\n- [x] B"),
        (
            MODULE_CODE + "<A b={() => c}>\n\n    e **f**\n</A>",
            MODULE_CODE + "<A b={() => c}>\n\n    E **F**\n</A>",
        ),
        ("importa a\n\nimport b from c", "IMPORTA A\n\nIMPORT B FROM C"),
    ],
)
def test_markdown_dialects(rewrite, source, expected):
    assert rewrite("markdown", source).result == expected


def test_links_to_headings_follow_them(case, rewrite):
    words = {"La cocina": "The kitchen", "El jardín": "The garden"}

    def answer(request):
        return words.get(request.text, request.text)

    result = case("heading-anchors.md", answer=answer).result
    assert "- [The kitchen](#the-kitchen)\n- [The garden](#the-garden)\n" in result
    assert "[el jardín](#the-garden)." in result
    text = "# {0}\n# {0}\n# {0} {{#id}}\n"
    text += "[a](#{1}) [a](#{2}-1) <a href='#{3}'>a</a> [a](#id) `](#el-jardín)`\n\n[a]: #{2}"
    source = text.format("El jardín", "el-jardin", "el-jardín", "el-jard%C3%ADn")
    assert rewrite("markdown", source, answer).result == text.format("The garden", *["the-garden"] * 3)
    text = "# {} ![](a)\n[a](#{}-)"
    result = rewrite("markdown", text.format("La cocina", "la-cocina"), answer).result
    assert result == text.format("The kitchen", "the-kitchen")


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("a | b | {n} c", ["a", "b", "{x0} c"]),
        ("{0} a|[1,19] b|[20,*] c", ["a", "b", "c"]),
        (
            "a %'d %L1 %2$s %(b)s %c% %cuenta% {} {{d}} %{e}",
            ["a {x1} {x3} {x5} {x7} {x9}% {x11} {x13} {x15} {x17}"],
        ),
        ("a %<b>.2f", ["a {x1}"]),
        ("a %nombre b", ["a {x1} b"]),
        ("a '{'b'}' '{c}'", ["a {x1} {x3}"]),
        ("{n, plural, one {a '#' b} other {c # {d}}} e", ["a {x1} b", "c {x1} {x3}", "{x0} e"]),
        ("R&D, AT&T &amp; a_b", ["R&D, AT&T &amp; a_b"]),
        ("Falta user_id", ["Falta user_id"]),
    ],
)
def test_the_syntax_of_a_message_is_not_sent(rewrite, source, expected):
    job = rewrite("json", json.dumps([source]), lambda request: request.text + " z")
    assert lines(job) == expected
    assert json.loads(job.result.replace(" z", "")) == [source]


@pytest.mark.parametrize(
    ("source", "answer", "expected"),
    [
        ("Ce&rrar la ventana", "Close the door", "Close the doo&r"),
        ("Cerrar la &ventana", "Save the view", "Save the &view"),
        ("&Buscar y cambiar", "Find & replace", "&Find && replace"),
        ("&Desarrollo", "R&D", "&R&&D"),
        ("_Ayuda...", "Help...", "_Help..."),
        ("&Abrir %s", "{x1} open", "%s &open"),
        ("&Abrir...", "打开...", "打开(&A)..."),
        ("打开(&O)", "Now open", "Now &open"),
        ("Es de {name}", "It is '{x1}'", "It is ‘{name}’"),
        ("Abre ''{name}''", "Don't open {x1}", "Don''t open ''{name}''"),
        ("{n, select, other {Es suyo}}", "The boys'", "{n, select, other {The boys’}}"),
    ],
)
def test_access_keys_and_apostrophes(rewrite, source, answer, expected):
    assert json.loads(rewrite("json", json.dumps([source], ensure_ascii=False), lambda _: answer).result) == [
        expected
    ]


@pytest.mark.parametrize(
    ("source", "target", "message", "expected"),
    [
        ("es", "en", "plural, one {# a} many {# b} other {# c}", "plural, one {# A} other {# C}"),
        ("es", "ja", "plural, =0 {a} one {# b} other {# c}", "plural, =0 {A} other {# C}"),
        ("es", "pl", "plural, one {a} other {# b}", "plural, one {A} few {# B} many {# B} other {# B}"),
        (
            "es",
            "ru",
            "plural, one {a} other {# b}",
            "plural, =1 {A} one {# B} few {# B} many {# B} other {# B}",
        ),
        ("es", "en", "plural, offset:1 zero{a} =1{b} other{c}", "plural, offset:1 zero{A} =1{B} other{C}"),
        ("en", "de", "selectordinal, one {a} two {b} other {c}", "selectordinal, other {C}"),
        ("es", "hch", "plural, one {a} other {b}", "plural, one {A} other {B}"),
    ],
)
def test_a_plural_has_the_targets_categories(rewrite, source, target, message, expected):
    job = rewrite("json", f'["{{n, {message}}}"]', source=source, target=target)
    assert job.result == f'["{{n, {expected}}}"]'
    assert bool(job.problems) == ("few" in expected)


def swapping(request):
    return "Open file {x1} of {x3}, 5%" if request.keep_order else "Open {x3}'s file {x1}, 5%"


def test_a_conversion_with_the_flag_for_local_digits_is_one_placeholder(rewrite):
    assert lines(rewrite("po", '#, c-format\nmsgid "a %I64d b"\nmsgstr ""\n')) == ["a {x1} b"]


def test_swapped_arguments_are_numbered_where_the_format_allows(rewrite):
    entry = '#, {}-format\nmsgid "Abre %s de %-3s, 5%%"\nmsgstr ""\n'
    assert 'msgstr "Open %2$-3s\'s file %1$s, 5%%"' in rewrite("po", entry.format("c"), swapping).result
    assert 'msgstr "Open file %s of %-3s, 5%%"' in rewrite("po", entry.format("python"), swapping).result


@pytest.mark.parametrize("placeholder", ["%s", "{}"])
def test_elsewhere_a_translation_that_keeps_their_order_is_used(rewrite, placeholder):
    job = rewrite("json", f'["Abre {placeholder} de {placeholder}, 5%"]', swapping)
    assert job.result == f'["Open file {placeholder} of {placeholder}, 5%"]'
    assert not job.problems


@pytest.mark.parametrize("answer", ["car", "</x1>car<x1>", "<x1>car</x1></x1>", "<x9>car", "car<x1> </x1>"])
def test_a_translation_that_spoils_the_markup_is_tried_more_strictly(rewrite, answer):
    job = rewrite("html", "\nUn <b>coche</b>", lambda request: "A <x1>car</x1>" if request.strict else answer)
    assert job.result == "\nA <b>car</b>"
    assert problems(job) == ["line 2: translated in parts to keep its markup, so check the word order"]
    job = rewrite("html", "Un <b>coche</b>", lambda _: answer)
    assert job.result == "Un <b>coche</b>"
    assert problems(job) == ["line 1: not translated: every try broke its markup"]
    assert [result.origin for result in job.results.values()] == ["source"]


@pytest.mark.parametrize(
    ("format", "source", "answer", "expected"),
    [
        ("json", '["Hola"]', "Hi | {there", '["Hi  there"]'),
        ("json", '["Hola %s"]', "Hi %d {x1}", '["Hi d %s"]'),
        ("html", "Hola", "{{ Hi }}", " Hi "),
        ("subtitles", "0:01.0 --> 0:02.0\nHola", "<b>Hi", "0:01.0 --> 0:02.0\nbHi"),
        ("markdown", "Hola", "--8<-- Hi", "--8\\<-- Hi"),
        ("markdown", "a\n\nHola", ": Hi", "\\: Hi\n\n\\: Hi"),
    ],
)
def test_a_model_cannot_add_syntax(rewrite, format, source, answer, expected):
    assert rewrite(format, source, lambda _: answer).result == expected


def test_a_broken_choice_is_kept_and_reported(rewrite):
    job = rewrite("json", '{\n"a": "{n, plural, one {b}", "c": "d"}')
    assert job.result == '{\n"a": "{n, plural, one {b}", "c": "D"}'
    assert problems(job) == ['line 2 ("a"): not translated: a choice has no branches, or is not closed']


def test_a_translation_of_an_older_source_is_replaced(case, rewrite):
    result = case("stale-fuzzy.po").result
    assert result.endswith('#, fuzzy\nmsgid "Cerrar la puerta"\nmsgstr "CERRAR LA PUERTA"\n')
    draft = '#, fuzzy\n#| msgctxt "a"\n#| msgid "b"\nmsgid "b"\nmsgstr "mine"\n'
    assert rewrite("po", draft).result == draft
    result = case("stale-target.xlf").result
    assert ">CIERRE LA VENTANA.</target>" in result
    assert '>I am famished.</mrk> <mrk mtype="seg" mid="2">QUIERO COMER.</mrk>' in result


@pytest.mark.parametrize(
    ("unit", "expected"),
    [
        ('<trans-unit><source>a <mrk mtype="x-sdl-deleted">b </mrk>c</source></trans-unit>', ["a c"]),
        ('<trans-unit><source>a <mrk mtype="protected">b <g>c</g></mrk></source></trans-unit>', ["a {x1}"]),
        (
            '<unit><segment><source>a <sm id="1" translate="no"/>b<em startRef="1"/>'
            " c</source></segment></unit>",
            ["a {x1} c"],
        ),
        (
            '<unit><segment><source>a <sm id="1" translate="no"/>b</source></segment>'
            '<segment><source>c<em startRef="1"/> d</source></segment></unit>',
            ["a <x1/>{x2}", "{x0}<x1/> d"],
        ),
        (
            '<unit translate="no"><segment><source>a <mrk translate="yes">b</mrk></source></segment></unit>',
            ["{x0}<x1>b</x1>"],
        ),
    ],
)
def test_xliff_text_that_is_deleted_or_protected_is_not_sent(rewrite, unit, expected):
    assert lines(rewrite("xliff", f"<xliff><file>{unit}</file></xliff>")) == expected


def test_tags_take_no_room_when_a_line_is_broken(case):
    result = case("srt-line-balance.srt", answer=lambda _: "I do not want to go to school.").result
    assert '{\\an8}<font color="#ff0000">I do not want\nto go to school.</font>' in result
    assert "\nI do not want\nto go to school.\n" in result


@pytest.mark.parametrize(
    ("speech", "expected"),
    [
        ("- JUAN (bajo): Hola\n- (ríe) Adiós", ["bajo<hr x1/> Hola", "ríe<hr x1/> Adiós"]),
        ("<v Ana>hola</v> <v Tom>adiós", ["hola<hr x1/> <hr x3/>adiós"]),
        ("‐ hola\n− adiós", ["hola", "adiós"]),
        ("-Hola... -adiós", ["Hola... <hr x1/>adiós"]),
        ("Oye\n# me gusta #", ["Oye", "me gusta"]),
        ("Juan: Hola\nAna: Adiós", ["Juan: Hola", "Ana: Adiós"]),
        ("JEAN\u00a0: Salut\nRENE\u0301E :\u00a0Adieu", ["Salut", "\u00a0Adieu"]),
        ("♪ Me gusta\ncantar ♪", ["Me gusta cantar"]),
        ("Dijo la ONU: no (creo)", ["Dijo la ONU: no (creo)"]),
        ("OYE: VEN AQUÍ", ["OYE: VEN AQUÍ"]),
    ],
)
def test_speakers_and_sounds(rewrite, speech, expected):
    assert lines(rewrite("subtitles", f"0:01.0 --> 0:02.0\n{speech}\n")) == expected


def test_a_shortened_quotation_shows_no_part_of_a_token():
    (segment,) = Document(b"a *b* c", "file", "markdown").segments
    assert segment.without_tokens('"a <x1>b</x…": odd') == '"a b…": odd'


def test_a_segments_plain_text_has_its_code():
    (segment,) = Document(b"Usa `make all`, <kbd>a&lt;b</kbd> y **![](y)ya**", "file", "markdown").segments
    assert segment.plain == "Usa make all, a<b y ya"


def test_the_collector_rests_during_parsing_and_runs_again_after_an_error():
    before = gc.get_stats()[0]["collections"]
    Document(b"Hola.\n\n" * 2000, "file", "text")
    assert gc.get_stats()[0]["collections"] - before < 4
    with pytest.raises(InputError):
        Document(b"{", "file", "json")
    assert gc.isenabled()


def test_a_guessed_encoding_is_reported(rewrite):
    (problem,) = problems(rewrite("text", "El niño está aquí.".encode("cp1252")))
    assert problem.startswith("encoding: not UTF-8, so read as cp1252.")


def test_mixed_line_ends_stay_where_nothing_changes(rewrite):
    assert rewrite("markdown", "a\r\n\n    b\r\r\nc\n").result == "A\r\n\n    b\r\r\nC\n"


def test_odd_input_gives_a_result(case, rewrite):
    assert case("deep.xlf").result.count("<g ") == 2 * (CASES / "deep.xlf").read_text().count("<g ")
    assert rewrite("subtitles", f"WEBVTT\n\n0:01.0 --> 0:02.0\na&#{'9' * 5000};").result.endswith("A\ufffd")


@pytest.mark.parametrize(
    ("format", "text", "message"),
    [
        ("markdown", "> " * 100 + "a", "line 1: lists and quotes nest deeper than the limit"),
        ("json", "[" * 200 + "]" * 200, "the limit is 100 levels"),
        ("xliff", "<xliff>" + "<g>" * 200, "nest more than 200 deep"),
        ("text", "\n" + "a" * 1_000_001, "line 2: a paragraph is longer than the limit"),
    ],
    ids=lambda value: value[:10],
)
def test_input_past_a_limit_is_refused(format, text, message):
    with pytest.raises(InputError, match=message):
        Document(text.encode(), "file", format)
