import zipfile
from pathlib import Path
from unittest import mock

import pytest

from nodemt_cli.translation.translator import Translator


@pytest.fixture
def translate(nodemt, copying_run):
    Path("a.md").write_text("# uno dos\n\ntres **cuatro**\n")
    Path("b.es.html").write_text("<p>uno dos</p>")
    return lambda *arguments: nodemt("translate", "--path", copying_run, *arguments)


def test_each_file_goes_beside_its_input_and_a_repeat_is_translated_once(translate):
    with mock.patch.object(Translator, "translate", autospec=True, side_effect=Translator.translate) as spy:
        assert translate("a.md", "b.es.html").code == 0
    assert Path("a.en.md").read_text() == "# one two\n\nthree **four**\n"
    assert Path("b.en.html").read_text() == "<p>one two</p>"
    assert [request.text for call in spy.call_args_list for request in call.args[1]].count("uno dos") == 1


def test_glossaries_and_patterns_work_in_documents(translate):
    Path("terms.csv").write_text("es,en\ndos,pair\n")
    assert (
        translate("b.es.html", "-o", "-", "--glossary", "terms.csv", "--protect", "uno").out
        == "<p>uno pair</p>"
    )


def test_a_broken_file_does_not_stop_the_others(translate):
    Path("bad.json").write_text('{\n"a": uno}')
    Path("code.py").write_text("uno")
    outcome = translate("bad.json", "absent.txt", "code.py", "a.md", "-o", "out")
    assert outcome.code == 2
    assert [path.name for path in Path("out").glob("[!.]*")] == ["a.en.md"]
    for message in ("bad.json, line 2", "absent.txt does not exist", "give --format", "3 of 4 files"):
        assert message in outcome.err
    assert translate("code.py", "--format", "text", "-o", "-").out == "one"


def test_nothing_is_replaced_unasked_and_an_input_never(translate):
    Path("a.en.md").write_text("corrected")
    assert "--force" in translate("a.md").err
    assert "overwrite the input" in translate("a.md", "a.en.md", "--force").err
    assert "overwrite the input" in translate("a.en.md", "-o", "a.en.md", "--force").err
    assert Path("a.en.md").read_text() == "corrected"
    assert translate("a.md", "--force").code == 0
    assert "one two" in Path("a.en.md").read_text()


def test_two_files_never_share_an_output(translate):
    Path("a.es.md").write_text("seis")
    assert "would both be written" in translate("a.md", "a.es.md", "--force").err
    assert "one two" in Path("a.en.md").read_text()


def test_an_output_without_a_suffix_is_a_folder(translate):
    assert translate("a.md", "-o", "out/").code == 0
    assert Path("out/a.en.md").is_file()


@pytest.mark.parametrize("folder", ["new/", "v1.2/"])
def test_an_output_that_ends_in_a_slash_is_a_folder(translate, folder):
    Path("README").write_text("uno")
    assert translate("README", "-o", folder).code == 0
    assert Path(folder, "README.en").read_text() == "one"


def test_a_second_run_skips_its_own_output_and_replaces_it_unless_it_was_edited(translate):
    assert translate("a.md").code == 0
    Path("a.md").write_text("seis")
    outcome = translate("a.en.md", "a.md")
    assert outcome.code == 0
    assert "Skipped a.en.md" in outcome.err
    assert sorted(map(str, Path().glob("*.md"))) == ["a.en.md", "a.md"]
    assert Path("a.en.md").read_text() == "six"
    Path("a.en.md").write_text("corrected")
    assert translate("a.en.md", "a.md").code == 0
    assert Path("a.en.md").read_text() == "corrected"


def test_problems_are_reported_with_their_file_and_place(translate):
    Path("c.html").write_text("uno\n<textarea>dos</textarea>")
    assert "c.html, line 2: the text in <textarea> is not translated." in translate("c.html").err


def test_a_file_of_another_kind_is_named(translate):
    Path("a.pdf").write_bytes(b"%PDF-1.7")
    with zipfile.ZipFile("a.odt", "w") as archive:
        archive.writestr("mimetype", "")
    errors = translate("a.pdf", "a.odt").err
    assert "a.pdf is a PDF document" in errors
    assert "a.odt is an OpenDocument file (ODT or ODS). Save its text as .docx" in errors
