"""XLIFF 1.2 and 2. Missing translations are filled in and marked for review."""

import copy
import re
from collections.abc import Iterator
from functools import partial

from nodemt_cli.core.errors import InputError
from nodemt_cli.documents.messages import translate_message
from nodemt_cli.documents.segments import Job, Kind, Piece, raw_of, text_of, translated
from nodemt_cli.documents.xml_tree import Node, escape_text, parse, string_piece

_NOT_STARTED = ("new", "needs-translation")
_CODES: dict[str, Kind] = {
    **dict.fromkeys(["bpt", "bx", "sc", "sm"], "open"),
    **dict.fromkeys(["ept", "ex", "ec", "em"], "close"),
    **dict.fromkeys(["ph", "x"], "object"),
    **dict.fromkeys(["it", "cp"], "mark"),
}
_BREAK = re.compile(r"""["':](lb|pb)["']|&lt;br\b""")
_TAG = re.compile(r"""["'>]&lt;/?\w""")  # a code that holds one is no word


def rewrite(text: str, job: Job) -> str:
    document = parse(text, job.name)
    (root,) = document.elements()
    if root.tag != "xliff":
        raise InputError(f"{job.name} is not XLIFF: its root element is <{root.name}>.")
    is_version_2 = root.get("version").startswith("2")
    source, target = ("srcLang", "trgLang") if is_version_2 else ("source-language", "target-language")
    for file in root.elements("file"):
        holder = root if is_version_2 else file
        job.check_language("source", holder.get(source))
        job.check_language("target", holder.get(target))
        filled = [_fill(unit, job) for unit in _units(file, True)]
        if any(filled) and not holder.get(target):
            holder.set(target, job.direction.target)
    return str(document)


def _units(node: Node, translatable: bool) -> Iterator[Node]:
    """The elements that have a <source> to translate."""
    translatable = {"yes": True, "no": False}.get(node.get("translate"), translatable)
    if node.tag not in ("trans-unit", "segment"):
        for child in node.elements():
            yield from _units(child, translatable)
    elif translatable and node.get("restype") != "x-gettext-domain-header":
        yield node


def _fill(unit: Node, job: Job) -> bool:
    source, target = unit.child("seg-source") or unit.child("source"), unit.child("target")
    if source is None or _is_empty(source):
        return False
    # Some tools start from a copy of the source.
    unstarted = (
        unit.get("state") in ("", "initial")
        if unit.tag == "segment"
        else target and target.get("state") in _NOT_STARTED
    )
    sources = _segments(source)
    parts = _segments(target) if target else {}
    if not (target and parts and parts.keys() == sources.keys()):
        if target and not _is_empty(target) and not (unstarted and _same_text(source, target)):
            return False
        target = target or _new_target(unit, source)
        target.fill("")
        target.children = copy.deepcopy(source.children)
        sources, parts, unstarted = sources or {"": source}, _segments(target) or {"": target}, True
    missing = [
        key
        for key, part in parts.items()
        if _is_empty(part) or (unstarted and _same_text(sources[key], part))
    ]
    for key in missing:
        message = partial(translate_message, translate=job.translate)
        parts[key].fill(raw_of(translated(list(_pieces(sources[key])), message, escape_text, str)))
    if missing and unit.tag == "segment":
        unit.set("state", "translated")
        unit.set("subState", "nodemt:needs-review")
    elif missing:
        target.set("state", "needs-review-translation")
        target.set("state-qualifier", "mt-suggestion")
    return bool(missing)


def _new_target(unit: Node, source: Node) -> Node:
    """After the source, and indented as that is."""
    place, target = unit.children.index(source), Node(f"{source.prefix}target", f"<{source.prefix}target/>")
    before = str(unit.children[place - 1]) if place else ""
    unit.children[place + 1 : place + 1] = [before * before.isspace(), target]
    if space := source.get("xml:space"):
        target.set("xml:space", space)
    return target


def _segments(side: Node) -> dict[str, Node]:
    """Version 1.2 marks sentences inside a unit."""
    marks = [node for node in side.descendants() if node.get("mtype") == "seg"]
    return {mark.get("mid") or f"#{number}": mark for number, mark in enumerate(marks)}


def _is_empty(node: Node) -> bool:
    return all(piece.kind == "text" and not piece.value.strip() for piece in _pieces(node))


def _same_text(source: Node, target: Node) -> bool:
    return text_of(_pieces(source)).split() == text_of(_pieces(target)).split()


def _pieces(node: Node) -> Iterator[Piece]:
    for child in node.children:
        if isinstance(child, str):
            yield string_piece(child)
        elif child.tag in _CODES:
            raw, kind = str(child), _CODES[child.tag]
            kind = (
                "break" if _BREAK.search(raw) else "mark" if kind == "object" and _TAG.search(raw) else kind
            )
            yield Piece(kind, raw, child.get("rid") or child.get("startRef") or child.get("id"))
        elif child.get("translate") == "no" or child.get("mtype") == "protected":
            yield Piece("object", str(child))
        elif child.end_tag:
            yield Piece("open", child.start_tag, child.name)
            yield from _pieces(child)
            yield Piece("close", child.end_tag, child.name)
        else:
            yield Piece("mark", child.start_tag)
