import io
import zipfile

import docx
from docx.enum.style import WD_STYLE_TYPE
from docx.oxml import parse_xml

NAMESPACE = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
SPANISH = '<w:lang w:val="es-ES"/>'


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
    assert [run.text for run in paragraph.runs if run.bold] == ["car"]
    assert result.tables[0].cell(0, 0).text == "Open the file"
    assert result.sections[0].footer.paragraphs[0].text == "Goodbye"
    old, new = (zipfile.ZipFile(io.BytesIO(content)) for content in (before, after))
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
    assert [run.text for run in paragraph.runs if run.underline] == ["     "]
    assert "car" in paragraph.text


def test_code_stays(translate):
    document = docx.Document()
    document.styles.add_style("Source Code", WD_STYLE_TYPE.PARAGRAPH).element.styleId = "Quelltext"
    document.styles.add_style("Verbatim Char", WD_STYLE_TYPE.CHARACTER)
    document.add_paragraph("Abre el archivo", "Source Code")
    paragraph = document.add_paragraph("Abre ")
    paragraph.add_run("el coche", "Verbatim Char")
    paragraph.add_run(" y ")
    paragraph.add_run("el archivo").font.name = "Consolas"
    code, prose = docx.Document(io.BytesIO(translate("docx", saved(document)))).paragraphs
    assert code.text == "Abre el archivo"
    assert prose.text == "Open el coche and el archivo"
    assert [run.text for run in prose.runs if run.style.name == "Verbatim Char"] == ["el coche"]


def test_a_raised_number_stays_with_its_word(translate):
    raised = run("2", '<w:vertAlign w:val="superscript"/>')
    paragraph = paragraph_of(translate, run("Vio 20 m"), raised, run(" y el coche."))
    assert paragraph.text == "Saw 20 m2 and the car."
    assert [run.text for run in paragraph.runs if run.font.superscript] == ["2"]


def test_a_sentence_continues_over_a_line_break_but_not_over_a_tab(translate):
    def text(separator):
        return paragraph_of(translate, run("Ana vio el coche"), f"<w:r>{separator}</w:r>", run("rojo.")).text

    assert text("<w:br/>").split() == ["Ana", "saw", "the", "red", "car."]
    assert text("<w:br/>").count("\n") == 1
    assert text("<w:tab/>") == "Ana saw the car\tred."


def test_a_text_box_is_translated_inside_its_paragraph(translate):
    box = f"<w:r><w:pict><w:txbxContent><w:p>{run('Adiós')}</w:p><w:p/></w:txbxContent></w:pict></w:r>"
    assert paragraph_of(translate, run("Hola"), box)._p.xpath(".//w:t/text()") == ["Hello", "Goodbye"]
    assert paragraph_of(translate, box)._p.xpath(".//w:t/text()") == ["Goodbye"]


def test_the_file_names_its_new_language(rewrite):
    document = docx.Document()
    document.element.body.insert(0, parse_xml(f"<w:p {NAMESPACE}>{run('Hola', SPANISH)}</w:p>"))
    result = docx.Document(io.BytesIO(rewrite("docx", saved(document), target="deu_Latn").result))
    assert result.element.xpath("//w:lang/@w:val") == ["de"]
    assert result.styles.element.xpath("//w:rPrDefault//w:lang/@w:val") == ["de"]


def test_smartart_is_reported(rewrite):
    document = docx.Document()
    document.add_paragraph("Hola")
    with zipfile.ZipFile(file := io.BytesIO(saved(document)), "a") as archive:
        archive.writestr("word/diagrams/data1.xml", "<d><a:t>Hola</a:t></d>")
        archive.writestr("word/charts/chart1.xml", "<d><c:v>1.5</c:v></d>")
    (problem,) = rewrite("docx", file.getvalue()).problems
    assert str(problem) == "word/diagrams/data1.xml: the text of SmartArt is not translated"
