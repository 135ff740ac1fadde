"""The segments of XLIFF 1.2 and 2, with what Trados adds to them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from nodemt_cli.formats.inline_codes import plain_text
from nodemt_cli.formats.pairs import Unit
from nodemt_cli.formats.xml_stream import Element, stream_units
from nodemt_cli.text.normalize import tidy

UNITS = {"trans-unit", "bin-unit", "unit"}

_NOT_STARTED = ("new", "needs-translation")
DONE = ("translated", "reviewed", "signed-off", "final")


class Entry(NamedTuple):
    """One segment. Its two sides are <source> and <target>, or a pair of <mrk> elements inside them."""

    source: Element | None
    target: Element | None
    source_text: str
    target_text: str
    problem: str  # why it is no usable pair, or ""


def xliff_units(
    text: Iterable[str],
    columns: Sequence[str],
    name: str,
    spell: Callable[[Element | None], str] = plain_text,
) -> Iterator[Unit]:
    """`columns` names the two languages where the file does not. `spell` gives the text of a side."""
    default_source, default_target, *_ = [*columns, "", ""]
    parent, source_language, target_language = None, "", ""
    for unit in stream_units(text, UNITS, name):
        if unit.getparent() is not parent:
            parent = unit.getparent()
            source_language, target_language = languages(unit)
        if unit.name == "bin-unit":
            yield unit.line, {}, "not_translatable"
        for holder in holders(unit):
            source, target = holder.child("source"), holder.child("target")
            first = (source and source.attribute("lang")) or source_language or default_source
            second = (target and target.attribute("lang")) or target_language or default_target
            for entry in entries(holder):
                side = entry.source or entry.target
                line = side.line if side and side.name == "mrk" else holder.line
                texts = entry[2:4] if spell is plain_text else (spell(entry.source), spell(entry.target))
                yield line, {first: texts[0], second: texts[1]}, entry.problem


def languages(element: Element) -> tuple[str, str]:
    """Return the source and target languages that the file states around an element."""
    return element.inherited("source-language", "srcLang"), element.inherited("target-language", "trgLang")


def holders(unit: Element) -> list[Element]:
    """Return the elements of a unit that have a <source> and a <target>."""
    if unit.name == "trans-unit":
        return [unit]
    return unit.children("segment" if unit.name == "unit" else "trans-unit")


def entries(holder: Element) -> Iterator[Entry]:
    translatable = _is_translatable(holder)
    for entry in _version_2(holder) if holder.name == "segment" else _version_1(holder):
        if not translatable:
            yield entry._replace(problem="not_translatable")
        elif entry.source_text and not entry.target_text:
            yield entry._replace(problem="untranslated")
        else:
            yield entry


def is_copy(source: str, target: str) -> bool:
    return bool(source) and source[0] == target[:1] and tidy(source) == tidy(target)


def _is_translatable(holder: Element) -> bool:
    if holder.inherited("translate") == "no":
        return any(holder.outermost("translate", "yes"))
    return holder.get("restype") != "x-gettext-domain-header"


def _version_2(segment: Element) -> Iterator[Entry]:
    source, target = segment.child("source"), segment.child("target")
    texts = plain_text(source), plain_text(target)
    # "initial" is the default, and many tools never change it, so it counts only for a copy of the source.
    untranslated = is_copy(*texts) and segment.get("state", "initial") == "initial"
    yield Entry(source, target, *texts, "untranslated" if untranslated else "")


def _version_1(unit: Element) -> Iterator[Entry]:
    """A unit gives one entry, or one for each segment if both sides mark their segments."""
    source, segmented, target = unit.child("source"), unit.child("seg-source"), unit.child("target")
    sources, targets, translation = _marked(segmented or source), _marked(target), plain_text(target)
    if not sources or (translation and not targets):
        texts = plain_text(source or segmented), translation
        is_complete = all(map(plain_text, targets.values()))
        problem = _state_problem(target, is_copy(*texts)) if is_complete else "untranslated"
        yield Entry(source or segmented, target, *texts, problem)
        return
    statuses = {
        status.get("id"): status for table in unit.children("seg-defs") for status in table.children("seg")
    }
    for key in sources | targets:
        texts = plain_text(sources.get(key)), plain_text(targets.get(key))
        problem = _state_problem(target, is_copy(*texts))
        if status := statuses.get(key.replace("_x0020_", " ")):
            problem = problem or _trados_problem(status, is_copy(*texts))
        yield Entry(sources.get(key), targets.get(key), *texts, problem if key in sources else "unaligned")


def _marked(side: Element | None) -> dict[str, Element]:
    """Return a side's segments by their ids, or by their positions if they have none."""
    marks: dict[str, Element] = {}
    for mark in side.outermost("mtype", "seg") if side else ():
        key = mark.get("mid")
        marks[key if key and key not in marks else f"#{len(marks)}"] = mark
    return marks


def _state_problem(target: Element | None, copied: bool) -> str:
    if target is None:
        return ""
    state, qualifier = target.get("state", ""), target.get("state-qualifier", "")
    if state in _NOT_STARTED or (copied and state.startswith("needs-")):
        return "untranslated"
    if state == "needs-l10n" or (state not in DONE and qualifier.startswith(("fuzzy-match", "rejected"))):
        return "fuzzy"
    return "unaligned" if target.get("equiv-trans") == "no" else ""


def _trados_problem(status: Element, copied: bool) -> str:
    """Trados fills a target with the source or a partial match, until the translator confirms it."""
    level = status.get("conf", "")
    confirmed = level not in ("", "Unspecified", "Draft")
    if copied and not confirmed:
        return "untranslated"
    is_partial_match = status.get("origin") == "tm" and status.get("percent", "") not in ("", "100")
    return "fuzzy" if level.startswith("Rejected") or (is_partial_match and not confirmed) else ""
