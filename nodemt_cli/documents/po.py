"""gettext catalogues. Missing translations are filled in and marked as fuzzy, and every other line stays."""

import gettext
import re
from collections.abc import Iterator

from babel import UnknownLocaleError
from babel.messages.plurals import get_plural

from nodemt_cli.core.errors import InputError
from nodemt_cli.documents.messages import translate_message
from nodemt_cli.documents.segments import Job
from nodemt_cli.formats.po import Entry, Header, entries
from nodemt_cli.text.languages import tag_of
from nodemt_cli.text.spans import find_spans

Edit = tuple[range, list[str]]  # line numbers, and what replaces those lines

_ESCAPES = str.maketrans(
    {raw: f"\\{letter}" for raw, letter in zip('\\"\a\b\f\n\r\t\v', '\\"abfnrtv', strict=True)}
)
_NEW_HEADER = "MIME-Version: 1.0\nContent-Type: text/plain; charset=UTF-8\nContent-Transfer-Encoding: 8bit\n"


def rewrite(text: str, job: Job) -> str:
    lines = text.split("\n")
    catalogue = list(entries(lines, job.name))
    old = next((entry for entry in catalogue if entry.is_header), None)
    messages = [entry for entry in catalogue if entry.pieces and not (entry.is_header or entry.is_credits)]
    fields = old.strings["msgstr"] if old else _NEW_HEADER
    completed = _completed(fields, any("msgid_plural" in entry.pieces for entry in messages), job)
    header = Header(completed, [])
    edits = [edit for entry in messages for edit in _fill(entry, header, lines, job)]
    if edits and not old:
        edits.insert(0, (range(1, 1), ['msgid ""', *_written("msgstr", completed), ""]))
    elif edits and old and completed != fields:
        edits.append((old.lines["msgstr"], _written("msgstr", completed)))
    for numbers, replacement in sorted(edits, key=lambda edit: edit[0].start)[::-1]:
        lines[numbers.start - 1 : numbers.stop - 1] = replacement
    return "\n".join(lines)


def _completed(fields: str, has_plurals: bool, job: Job) -> str:
    """A template's header lacks the language and its plural forms."""
    header, tag = Header(fields, []), tag_of(job.direction.target)
    job.check_language("target", header.languages[1])
    locale = "_".join(filter(None, (tag.language, tag.region))) if tag else job.direction.target
    if not header.languages[1]:
        fields = _with_field(fields, "Language", locale)
    if "charset=" not in fields:
        fields = _with_field(fields, "Content-Type", "text/plain; charset=UTF-8")
    needs_rule = has_plurals or "plural-forms:" in fields.lower()
    if (header.has_rule and header.forms) or not needs_rule:
        return fields
    try:
        return _with_field(fields, "Plural-Forms", get_plural(locale).plural_forms)
    except (UnknownLocaleError, ValueError) as error:
        raise InputError(f"{job.name} needs the Plural-Forms of {locale} in its header. Add them.") from error


def _with_field(fields: str, name: str, value: str) -> str:
    replaced, count = re.subn(rf"(?mi)^{name}:.*", lambda _: f"{name}: {value}", fields)
    return replaced if count else "\n".join([*fields.splitlines(), f"{name}: {value}", ""])


def _fill(entry: Entry, header: Header, lines: list[str], job: Job) -> Iterator[Edit]:
    strings = header.decoded(entry, job.name)
    sources = _plural_sources(strings, header) if "msgid_plural" in strings else {"msgstr": strings["msgid"]}
    if all(strings.get(keyword) or not source for keyword, source in sources.items()):
        return
    if entry.problem != "fuzzy":
        yield _fuzzy_flag(entry, lines)
    # A template has two forms, whatever the language has.
    old = {keyword: numbers for keyword, numbers in entry.lines.items() if keyword.startswith("msgstr")}
    written: list[str] = []
    for keyword in sources | {keyword: "" for keyword in old if strings[keyword]}:
        if strings.get(keyword):
            written += [lines[number - 1] for number in old[keyword]]
        else:
            written += _written(keyword, translate_message(sources[keyword], job.translate))
    yield range(min(each.start for each in old.values()), max(each.stop for each in old.values())), written


def _plural_sources(strings: dict[str, str], header: Header) -> dict[str, str]:
    """The singular serves the form for 1, unless that is also for 21 and the singular shows no number."""
    singular, plural, form_of = strings["msgid"], strings["msgid_plural"], gettext.c2py(header.formula)
    counts = [count for count in range(2, 200) if form_of(count) == form_of(1)]
    fits = not counts or (header.forms > 1 and len(find_spans(singular)) == len(find_spans(plural)))
    return {
        f"msgstr[{form}]": singular if fits and form == form_of(1) else plural for form in range(header.forms)
    }


def _fuzzy_flag(entry: Entry, lines: list[str]) -> Edit:
    """Flags come after the other comments, but before an earlier msgid's."""
    place = entry.line
    while place > 1 and lines[place - 2].startswith("#|"):
        place -= 1
    if place > 1 and lines[place - 2].startswith("#,"):
        return range(place - 1, place), [lines[place - 2].replace("#,", "#, fuzzy,", 1)]
    return range(place, place), ["#, fuzzy"]


def _written(keyword: str, text: str) -> list[str]:
    parts = [f'"{part.translate(_ESCAPES)}"' for part in re.findall(r"[^\n]*\n|[^\n]+", text)] or ['""']
    return [f'{keyword} ""', *parts] if parts[1:] else [f"{keyword} {parts[0]}"]
