import io
import zipfile

import docx
from docx.oxml import parse_xml

NAMESPACE = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'


def saved(document):
    document.save(file := io.BytesIO())
    return file.getvalue()


def run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def field(stage):
    return f'<w:r><w:fldChar w:fldCharType="{stage}"/></w:r>'


def paragraph_of(translate, *parts):
    document = docx.Document()
    document.element.body.insert(0, parse_xml(f"<w:p {NAMESPACE}>{''.join(parts)}</w:p>"))
    return docx.Document(io.BytesIO(translate("docx", saved(document)))).paragraphs[0]


def test_text_changes_everywhere_and_nothing_else_does(translate):
    document = docx.Document()
    document.add_heading("Hola", 2)
    paragraph = document.add_paragraph("Ana vio el ")
    paragraph.add_run("coche").bold = True
    paragraph.add_run(" rojo & Tom.\tAdiós")
    document.add_table(1, 1).cell(0, 0).text = "Abre el archivo"
    document.sections[0].footer.paragraphs[0].text = "Adiós"
    before = saved(document)
    result = docx.Document(io.BytesIO(after := translate("docx", before)))
    heading, paragraph = result.paragraphs
    assert (heading.text, heading.style.name) == ("Hello", "Heading 2")
    assert paragraph.text == "Ana saw the red car & Tom.\tGoodbye"
    assert [each.text for each in paragraph.runs if each.bold] == ["car"]
    assert result.tables[0].cell(0, 0).text == "Open the file"
    assert result.sections[0].footer.paragraphs[0].text == "Goodbye"
    old, new = (zipfile.ZipFile(io.BytesIO(each)) for each in (before, after))
    assert old.namelist() == new.namelist()
    assert {name for name in old.namelist() if old.read(name) != new.read(name)} == {
        "word/document.xml",
        "word/footer1.xml",
    }


def test_a_word_that_word_has_cut_up_is_whole(translate):
    cuts = '<w:proofErr/><w:bookmarkStart w:id="0" w:name="_GoBack"/><w:bookmarkEnd w:id="0"/>'
    paragraph = paragraph_of(translate, run("Abre el arc"), cuts, run("hivo.", '<w:lang w:val="es-MX"/>'))
    assert paragraph.text == "Open the file."
    assert "_GoBack" in paragraph._p.xml


def test_links_and_fields_move_with_their_words(translate):
    link = f'<w:hyperlink w:anchor="el">{run("coche", "<w:u w:val=%single%/>")}</w:hyperlink>'.replace(
        "%", '"'
    )
    paragraph = paragraph_of(translate, run("Vio el "), link, run(" rojo."))
    (link,) = paragraph.hyperlinks
    assert (paragraph.text, link.text, link.fragment, link.runs[0].underline) == (
        "Saw the red car.",
        "car",
        "el",
        True,
    )

    code = "<w:r><w:instrText>REF el</w:instrText></w:r>"
    parts = [
        run("Vio el "),
        field("begin"),
        code,
        field("separate"),
        run("coche"),
        field("end"),
        run(" rojo."),
    ]
    order = paragraph_of(translate, *parts)._p.xpath(
        ".//w:t/text() | .//w:instrText/text() | .//@w:fldCharType"
    )
    assert order == ["Saw the red ", "begin", "REF el", "separate", "car", "end", "."]


def test_a_line_to_write_on_stays(translate):
    paragraph = paragraph_of(
        translate, run("Hola: "), run("     ", '<w:u w:val="single"/>'), run(" el coche")
    )
    assert [each.text for each in paragraph.runs if each.underline] == ["     "]
    assert "car" in paragraph.text
