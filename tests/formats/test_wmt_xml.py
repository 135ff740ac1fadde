import json
from pathlib import Path

import pytest
from reading import CASES, read

from nodemt_cli.core.errors import InputError
from nodemt_cli.formats.files.lines import read_lines
from nodemt_cli.formats.parallel import read_parallel

TEST_SET = """<dataset id="t"><collection id="general">
<doc id="a"><src lang="en"><p><seg id="1">One &amp; all</seg><seg id="2">Two</seg></p></src>
<ref lang="es" translator="A"><p><seg id="2">Dos</seg><seg id="1">Uno</seg></p></ref>
<ref lang="es" translator="B"><p><seg id="1">Una</seg><seg id="2">Un par</seg></p></ref>
<hyp lang="es" system="mine"><p><seg id="1">Una</seg><seg id="2">Un par</seg></p></hyp></doc>
<doc id="b" testsuite="s"><src lang="en"><p><seg id="1">Three</seg></p></src></doc>
</collection></dataset>"""


@pytest.fixture(autouse=True)
def saved(nodemt):
    Path("test.xml").write_text(TEST_SET)


def test_segments_are_paired_by_id_with_their_first_reference():
    assert read(TEST_SET) == [("One & all", "Uno"), ("Two", "Dos"), "untranslated"]


def test_every_part_has_the_lines_that_have_a_reference(caplog):
    assert list(read_lines("test.xml", part="src")) == ["One & all", "Two"]
    assert list(read_lines("test.xml", part="ref")) == ["Uno", "Dos"]
    assert "1 segments have no reference" in caplog.text


def test_score_takes_every_reference_or_the_one_that_is_named(nodemt):
    def chrf(reference):
        return nodemt("score", "--chrf", "--sys", "test.xml", "--ref", reference)

    assert "100.00" in chrf("test.xml").out
    assert "nrefs:2" in chrf("test.xml").out
    assert "100.00" not in chrf("test.xml#ref:A").out
    assert "nrefs:1" in chrf("test.xml#ref:A").out
    assert "ref:A, ref:B" in chrf("test.xml#ref:C").err


def test_generate_reads_the_source_and_the_reference(nodemt, toy_run):
    file, flags = CASES / "wmt-xml/test.xml", ["--score-reference", "--format", "jsonl"]
    result = nodemt("generate", "--path", toy_run, "--input", file, "--ref", file, *flags)
    first = json.dumps(json.loads(result.out.splitlines()[0]))
    assert "The shop opens" in first
    assert "La tienda abre" in first


def test_what_would_be_misread_is_refused():
    with pytest.raises(InputError, match="WMT test set"):
        list(read_parallel(Path("test.xml"), Path("test.xml")))
    with pytest.raises(InputError, match="line 3: this <seg> has the id"):
        read(TEST_SET.replace('"2">Dos', '"1">Dos'))
    Path("test.xml").write_text(TEST_SET.replace("ref", "hyp"))
    with pytest.raises(InputError, match="holds no reference"):
        list(read_lines("test.xml", part="ref"))
