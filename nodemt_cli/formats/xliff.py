"""The segments of XLIFF 1.2 and 2, with what Trados adds to them."""

from collections.abc import Iterable, Iterator, Sequence

from nodemt_cli.formats.inline_codes import plain_text
from nodemt_cli.formats.pairs import Unit
from nodemt_cli.formats.xml_stream import Element, stream_units
from nodemt_cli.text.normalize import tidy

_NOT_STARTED = ("new", "needs-translation")
_DONE = ("translated", "reviewed", "signed-off", "final")

# Line number, source, target, and why the pair cannot be used.
_Segment = tuple[int, str, str, str]


def xliff_units(text: Iterable[str], columns: Sequence[str], name: str) -> Iterator[Unit]:
    """`columns` names the source's and the target's languages where the file does not."""
    unnamed = [*columns, "", ""]
    parent, source_language, target_language, translate = None, "", "", ""
    for unit in stream_units(text, {"trans-unit", "bin-unit", "unit"}, name):
        if unit.parent and unit.parent is not parent:
            parent = unit.parent
            source_language = parent.inherited("source-language", "srcLang") or unnamed[0]
            target_language = parent.inherited("target-language", "trgLang") or unnamed[1]
            translate = parent.inherited("translate")
        if unit.tag == "bin-unit":
            yield unit.line, {}, "not_translatable"
        for holder in _holders(unit):
            source, target = holder.child("source"), holder.child("target")
            first = (source and source.attributes.get("xml:lang")) or source_language
            second = (target and target.attributes.get("xml:lang")) or target_language
            translatable = _is_translatable(holder, unit.attributes.get("translate", translate))
            read = _version_2 if holder.tag == "segment" else _version_1
            for line, left, right, problem in read(holder, source, target):
                if not translatable:
                    problem = "not_translatable"
                elif left and not right:
                    problem = "untranslated"
                yield line, {first: left, second: right}, problem


def _holders(unit: Element) -> list[Element]:
    """The elements that have a <source> and a <target>."""
    if unit.tag == "trans-unit":
        return [unit]
    return unit.children("segment" if unit.tag == "unit" else "trans-unit")


def _is_translatable(holder: Element, inherited: str) -> bool:
    if holder.attributes.get("translate", inherited) == "no":
        return any(holder.find("translate", "yes"))
    return holder.attributes.get("restype") != "x-gettext-domain-header"


def _text(element: Element | None) -> str:
    return plain_text(element) if element else ""


def _is_copy(source: str, target: str) -> bool:
    return bool(source) and source[0] == target[:1] and tidy(source) == tidy(target)


def _version_2(segment: Element, source: Element | None, target: Element | None) -> Iterator[_Segment]:
    # "initial" is the default, and many tools never change it, so it tells only against a copy of the source.
    left, right = _text(source), _text(target)
    is_copy = _is_copy(left, right) and segment.get("state") in ("", "initial")
    yield segment.line, left, right, "untranslated" if is_copy else ""


def _version_1(unit: Element, source: Element | None, target: Element | None) -> Iterator[_Segment]:
    """A unit gives one pair, or one for each segment if both sides mark their segments."""
    segmented, translation = unit.child("seg-source"), _text(target)
    sources, targets = _marked(segmented or source), _marked(target)
    if not sources or (translation and not targets):
        whole = _text(source or segmented)
        problem = _state_problem(target, _is_copy(whole, translation))
        yield unit.line, whole, translation, problem if all(map(_text, targets.values())) else "untranslated"
        return
    statuses = {
        status.get("id"): status for table in unit.children("seg-defs") for status in table.children("seg")
    }
    for key in sources | targets:
        left, right = _text(sources.get(key)), _text(targets.get(key))
        problem = _state_problem(target, _is_copy(left, right))
        if status := statuses.get(key.replace("_x0020_", " ")):
            problem = problem or _trados_problem(status, _is_copy(left, right))
        yield (sources.get(key) or targets[key]).line, left, right, problem if key in sources else "unaligned"


def _marked(side: Element | None) -> dict[str, Element]:
    """A side's segments by their ids, or by their places if they have none."""
    marks: dict[str, Element] = {}
    for mark in side.find("mtype", "seg") if side and side.has_children else ():
        key = mark.get("mid")
        marks[key if key and key not in marks else f"#{len(marks)}"] = mark
    return marks


def _state_problem(target: Element | None, is_copy: bool) -> str:
    if target is None or not target.attributes:
        return ""
    state, qualifier = target.get("state"), target.get("state-qualifier")
    if state in _NOT_STARTED or (is_copy and state.startswith("needs-")):
        return "untranslated"
    if state == "needs-l10n" or (state not in _DONE and qualifier.startswith(("fuzzy-match", "rejected"))):
        return "fuzzy"
    return "unaligned" if target.get("equiv-trans") == "no" else ""


def _trados_problem(status: Element, is_copy: bool) -> str:
    """Trados fills a target with the source or a partial match, until the translator confirms it."""
    confirmed = status.get("conf") not in ("", "Unspecified", "Draft")
    if is_copy and not confirmed:
        return "untranslated"
    is_partial_match = status.get("origin") == "tm" and status.get("percent") not in ("", "100")
    return (
        "fuzzy" if status.get("conf").startswith("Rejected") or (is_partial_match and not confirmed) else ""
    )
