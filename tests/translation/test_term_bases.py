"""Terms as translators keep them: in TBX and SDLXLIFF, with a status, and inflected in the text."""

import pytest
from scripted import WORDS, ScriptedBackend, translator_for

from nodemt_cli.core.errors import InputError
from nodemt_cli.formats.bilingual import read_bilingual
from nodemt_cli.memory import read_memory
from nodemt_cli.text.inflection import regular_plural
from nodemt_cli.text.languages import Direction
from nodemt_cli.translation.glossary import Glossary, find_terms, read_glossary
from nodemt_cli.translation.request import Request

ES_EN = Direction("es", "en")
TBX_2 = """<?xml version="1.0"?><!DOCTYPE martif SYSTEM "TBXcoreStructV02.dtd">
<martif type="TBX"><text><body><termEntry>
<langSet xml:lang="en-GB">
<tig><term>store</term><termNote type="administrativeStatus">deprecatedTerm-admn-sts</termNote></tig>
<tig><term>outlet</term><termNote type="administrativeStatus">admittedTerm-admn-sts</termNote></tig>
<ntig><termGrp><term>shop</term>
<termNote type="normativeAuthorization">preferredTerm</termNote></termGrp></ntig>
</langSet>
<langSet xml:lang="es"><tig><term>tienda</term></tig><tig><term>comercio</term></tig></langSet>
</termEntry></body></text></martif>"""
TBX_3 = """<tbx style="dct" xmlns="urn:iso:std:iso:30042:ed-2" xmlns:min="min"><text><body><conceptEntry>
<langSec xml:lang="es"><termSec><term>tienda</term></termSec>
<termSec><term>comercio</term></termSec></langSec>
<langSec xml:lang="en"><descrip type="definition">A place</descrip>
<termSec><term>store</term>
<min:administrativeStatus>supersededTerm-admn-sts</min:administrativeStatus></termSec>
<termSec><term>shop</term></termSec><termSec><term>outlet</term></termSec>
</langSec></conceptEntry></body></text></tbx>"""
SDLXLIFF = """<xliff xmlns:sdl="http://sdl.com/FileTypes/SdlXliff/1.0" version="1.2">
<file source-language="es-ES" target-language="en-US"><body><trans-unit id="a"><source>x</source>
<seg-source><mrk mtype="seg" mid="1">tienda</mrk> <mrk mtype="seg" mid="2">coche</mrk>
<mrk mtype="seg" mid="3">Un <g id="5">gato</g> negro</mrk></seg-source>
<target><mrk mtype="seg" mid="1">shop</mrk> <mrk mtype="seg" mid="2">coach</mrk>
<mrk mtype="seg" mid="3">A black <g id="5">cat</g></mrk></target>
<sdl:seg-defs><sdl:seg id="1" conf="Translated"/><sdl:seg id="2" conf="RejectedTranslation"/></sdl:seg-defs>
</trans-unit></body></file></xliff>"""


def saying(*words):
    """A script that writes these words for "tiendas", and translates the rest word by word."""
    return lambda tokens: [
        (word, n)
        for n, token in enumerate(tokens)
        for word in (words if token == "tiendas" else [WORDS.get(token, token)])
    ]


@pytest.mark.parametrize("content", [TBX_2, TBX_3], ids=["2", "3"])
def test_tbx(tmp_path, caplog, content):
    (path := tmp_path / "terms.tbx").write_text(content)
    assert [pair[1:3] for pair in read_bilingual(path, ES_EN)] == [("tienda", "shop"), ("comercio", "shop")]
    [match] = find_terms("Un comercio.", [read_glossary(path, ES_EN)])
    assert (match.translation, match.forbidden) == ("shop", ("store",))
    assert read_memory([path], ES_EN).find("tienda").target == "shop"
    assert not caplog.text
    with pytest.raises(InputError, match="does not name both es and de"):
        read_glossary(path, Direction("es", "de"))


def test_sdlxliff(tmp_path):
    (path := tmp_path / "job.sdlxliff").write_text(SDLXLIFF)
    assert [m.translation for m in find_terms("tienda y coche", [read_glossary(path, ES_EN)])] == ["shop"]
    assert read_memory([path], ES_EN).find("Un <b>gato</b> negro").target == "A black <b>cat</b>"


@pytest.mark.parametrize(
    ("language", "term", "text", "form"),
    [
        ("es", "tienda", "Tiendas", "plural"),
        ("es", "luz", "luces", "plural"),
        ("es", "imagen", "imágenes", "plural"),
        ("es", "base de datos", "bases de datos", "plural"),
        ("es", "archivo adjunto", "archivos adjuntos", "plural"),
        ("es", "tipo de letra", "tipo de letras", None),
        ("es", "casa", "caso casos casar casado casan", None),
        ("es", "corte", "cortés", None),
        ("es", "papa", "papá papás", None),
        ("en", "log entry", "log entries", "plural"),
        ("en", "new", "news", None),
        ("en", "account", "accounting accounted", None),
        ("de", "Einstellung", "Einstellungen", "plural"),
        ("de", "Druck", "Drucker drucken", None),
        ("ru", "книга", "книгу", "stem"),
        ("hch", "tienda", "tiendas", None),
    ],
)
def test_inflected_source_terms(language, term, text, form):
    matches = find_terms(text, [Glossary([(term, "x")], language=language)])
    assert [match.form for match in matches] == [form] * bool(form)


def test_an_exact_term_wins_over_a_plural_and_a_name_has_none():
    glossary = Glossary([("dato", "datum"), ("datos", "data"), ("Carlo", "Carlo")], language="es")
    assert [match.translation for match in find_terms("datos de Carlos", [glossary])] == ["data"]


def test_regular_plurals():
    terms = ["shop", "log entry", "box", "software", "bill of sale"]
    assert [regular_plural(term, "en") for term in terms] == ["shops", "log entries", "boxes", *terms[3:]]


@pytest.mark.parametrize(("word", "problems"), [("cars", 0), ("tents", 1)])
def test_a_plural_gets_the_terms_plural(word, problems):
    request = Request("Tom vio tiendas.", terms={"tienda": "car"})
    [translation] = translator_for(ScriptedBackend(saying(word))).translate([request])
    assert translation.text == "Tom saw cars."
    assert len(translation.problems) == problems


def test_a_shared_stem_forces_nothing():
    request = Request("Tom vio libri.", terms={"libro": "book"})
    [translation] = translator_for(ScriptedBackend(codes=("it", "en"))).translate([request])
    assert translation.text == "Tom saw libri."
    assert 'may lack the term "book"' in translation.problems[0]


def test_a_forbidden_term_is_avoided_in_any_form(tmp_path):
    (path := tmp_path / "terms.csv").write_text("es,en,status\ntienda,store,forbidden\n")
    backend = ScriptedBackend(saying("stores"), [saying("shops")])
    [translation] = translator_for(backend, glossary=path).translate([Request("Tom vio tiendas.")])
    assert translation.text == "Tom saw shops."
