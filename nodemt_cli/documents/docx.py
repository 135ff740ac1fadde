"""Word documents. Each paragraph is one segment, in which other styles, links and fields are tags."""

import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from nodemt_cli.core.errors import InputError
from nodemt_cli.documents.segments import Job, Piece, raw_of, text_of, translated
from nodemt_cli.documents.xml_tree import Node, escape_text, parse, string_piece
from nodemt_cli.formats.files.archives import bomb_error, explain_errors
from nodemt_cli.formats.files.encodings import decode_blocks, marked_encoding
from nodemt_cli.formats.files.limits import max_expanded

_PART = re.compile(r"word/(document|header|footer|footnotes|endnotes)\d*\.xml")
_CONTAINERS = {"hyperlink", "ins", "moveTo", "smartTag", "sdt", "sdtContent", "customXml", "dir", "bdo"}
_NOISE = {"proofErr", "lastRenderedPageBreak", "softHyphen"}  # Word makes these anew
_UNSEEN = re.compile(r'<\w+:(?:lang|noProof|spacing|kern|w)\b[^<>]*>|<\w+:rFonts \w+:hint="\w+"/>')
_SHOWS_ON_SPACES = re.compile(r"<\w+:(?:u|highlight|shd)\b")
_STYLE = "style "  # how a style's name begins; its run properties follow


def rewrite(content: bytes, job: Job) -> bytes:
    parts = _read_zip(content, job.name)
    changed = {
        entry: _rewrite_part(data, f"{job.name}/{entry.filename}", job)
        for entry, data in parts.items()
        if _PART.fullmatch(entry.filename)
    }
    if not changed:
        raise InputError(f"{job.name} holds no Word document. Save it from Word as .docx.")
    if parts | changed == parts:
        return content
    with zipfile.ZipFile(result := io.BytesIO(), "w") as archive:
        for entry, data in (parts | changed).items():
            archive.writestr(entry, data)
    return result.getvalue()


def _read_zip(content: bytes, name: str) -> dict[zipfile.ZipInfo, bytes]:
    if not content.startswith(b"PK"):
        raise InputError(f"{name} is no DOCX file, or has a password. Save it from Word as a plain .docx.")
    with explain_errors(name), zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > max_expanded(len(content)):
            raise bomb_error(name)
        return {entry: archive.read(entry) for entry in archive.infolist()}


def _rewrite_part(data: bytes, name: str, job: Job) -> bytes:
    text = "".join(decode_blocks(iter([data]), name, None))
    document = parse(text, name)
    prefix = document.elements()[0].prefix
    # A text box's paragraphs lie inside another's, and come first.
    for paragraph in [node for node in document.descendants() if node.name == f"{prefix}p"]:
        _translate_paragraph(paragraph, job)
    if (result := str(document)) == text:
        return data
    return f"\ufeff{result}".encode(marked) if (marked := marked_encoding(data)) else result.encode()


def _translate_paragraph(paragraph: Node, job: Job) -> None:
    pieces = _with_fields_joined(list(_pieces(paragraph)))
    plain = _plain_style(pieces)
    pieces = list(_with_style_tags(pieces, plain, paragraph.prefix))
    if (result := translated(pieces, job.translate, spacing=str)) == pieces:
        return
    prefix, styles, written = paragraph.prefix, [plain], list(map(str, paragraph.elements("pPr")))
    for kind, raw, value in result:
        if kind == "text":
            written.append(_run(prefix, styles[-1], value))
        elif value.startswith(_STYLE):
            styles = [*styles, value.removeprefix(_STYLE)] if kind == "open" else styles[:-1]
        else:
            written.append(raw)
    paragraph.fill("".join(written))


def _run(prefix: str, style: str, text: str) -> str:
    return f'<{prefix}r>{style}<{prefix}t xml:space="preserve">{escape_text(text)}</{prefix}t></{prefix}r>'


def _pieces(parent: Node) -> Iterator[Piece]:
    """A text's `raw` is its run's properties."""
    for node in parent.elements():
        if node.name == f"{parent.prefix}r":
            yield from _run_pieces(node)
        elif node.tag in _CONTAINERS and node.end_tag:
            own = [child for child in node.elements() if child.tag.endswith("Pr")]
            yield Piece("open", node.start_tag + "".join(map(str, own)), node.tag)
            yield from _pieces(node)
            yield Piece("close", node.end_tag, node.tag)
        elif not (node.tag in _NOISE or node.tag.endswith("Pr")):
            yield Piece("object" if node.tag in ("oMath", "fldSimple") else "mark", str(node))


def _run_pieces(run: Node) -> Iterator[Piece]:
    style = str(run.child("rPr") or "")
    for node in run.elements():
        alone = f"{run.start_tag}{style}{node}{run.end_tag}"
        if node.tag == "t":
            yield Piece("text", style, text_of(string_piece(str(child)) for child in node.children))
        elif node.tag == "noBreakHyphen":
            yield Piece("text", style, "\u2011")
        elif node.tag in ("tab", "ptab", "br", "cr"):
            yield Piece("break", alone)
        elif node.tag not in _NOISE | {"rPr"}:
            yield Piece("mark", alone, node.get(f"{run.prefix}fldCharType"))


def _with_fields_joined(pieces: Sequence[Piece]) -> list[Piece]:
    """A field's code opens a pair of tags around its result, and its end closes that."""
    joined: list[Piece] = []
    begun: list[int] = []  # where each field starts that is still in its code
    for piece in pieces:
        stage = piece.value if piece.kind == "mark" else ""
        begun += [len(joined)] * (stage == "begin")
        joined.append(piece)
        if (
            stage in ("separate", "end")
            and begun
            and all(each.kind == "mark" for each in joined[begun[-1] :])
        ):
            start = begun.pop()
            joined[start:] = [
                Piece("open" if stage == "separate" else "mark", raw_of(joined[start:]), "field")
            ]
        elif stage == "end":
            joined[-1] = Piece("close", piece.raw, "field")
    return joined


def _look(style: str) -> str:
    """Runs that differ only in proofing or kerning look alike."""
    return re.sub(r"\A<\w+:rPr(/>|></\w+:rPr>)", "", _UNSEEN.sub("", style))


def _plain_style(pieces: Sequence[Piece]) -> str:
    """The commonest one outside links, which new words get."""
    counts, depth = Counter[str](), 0
    for kind, style, text in pieces:
        depth += (kind == "open") - (kind == "close")
        if kind == "text":
            counts[style] += 0 if depth > 0 else len(text)
    return max(counts, key=counts.__getitem__, default="")


def _with_style_tags(pieces: Sequence[Piece], plain: str, prefix: str) -> Iterator[Piece]:
    for look, group in groupby(pieces, lambda piece: _look(piece.raw) if piece.kind == "text" else None):
        run = list(group)
        is_blank = look and look != _look(plain) and text_of(run).isspace()
        if is_blank and _SHOWS_ON_SPACES.search(look or ""):  # a line to write on
            yield Piece("mark", _run(prefix, run[0].raw, text_of(run)))
        elif look in (None, _look(plain)) or text_of(run).isspace():
            yield from run
        else:
            yield from (Piece("open", "", _STYLE + run[0].raw), *run, Piece("close", "", _STYLE + run[0].raw))
