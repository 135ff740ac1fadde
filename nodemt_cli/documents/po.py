"""gettext catalogues. Missing translations are filled in, and every other line stays."""

import gettext
import re
from functools import cache, partial
from itertools import accumulate

from babel import UnknownLocaleError
from babel.messages.plurals import get_plural

from nodemt_cli.core.errors import InputError
from nodemt_cli.documents.messages import Messages
from nodemt_cli.documents.segments import Edit, Output, Part, Reader, Segment
from nodemt_cli.formats.po import Entry, Header, entries
from nodemt_cli.text.languages import Direction, gettext_locale, tag_of
from nodemt_cli.text.spans import find_spans

_ESCAPES = str.maketrans(
    {chr(code): f"\\{code:03o}" for code in range(32)}
    | {raw: f"\\{letter}" for raw, letter in zip('\\"\a\b\f\n\r\t\v', '\\"abfnrtv', strict=True)}
)
_NEW_HEADER = "MIME-Version: 1.0\nContent-Type: text/plain; charset=UTF-8\nContent-Transfer-Encoding: 8bit\n"


def parse(text: str, reader: Reader) -> list[Edit]:
    lines = ["", *text.split("\n")]  # by their numbers
    starts = list(accumulate((len(line) + 1 for line in lines), initial=-1))
    catalogue = list(entries(lines[1:], reader.name))
    header_entry = next((entry for entry in catalogue if entry.is_header), None)
    wanted = [entry for entry in catalogue if entry.pieces and not (entry.is_header or entry.is_credits)]
    fields = header_entry.strings["msgstr"] if header_entry else _NEW_HEADER
    header, has_plurals = Header(fields, []), any("msgid_plural" in entry.pieces for entry in wanted)
    reader.languages.append(("target", header.languages[1]))
    new_fields = cache(partial(_completed, fields, has_plurals, reader.name))
    new_header = cache(lambda direction: Header(new_fields(direction), []))

    def write_entry(
        entry: Entry, numbers: range, parts: dict[str, Part], segments: list[Segment], output: Output
    ) -> str:
        translations = {keyword: output.write(part) for keyword, part in parts.items()}
        strings, is_draft = _strings(entry, header, reader.name), not output.weakest(segments).state
        filled = _filled(entry, strings, translations, new_header(output.direction), lines, numbers, is_draft)
        return "\n".join(filled)

    def write_header(original: str, output: Output) -> str:
        written = "\n".join(_written("msgstr", new_fields(output.direction)))
        if not header_entry:
            return f'msgid ""\n{written}\n\n'
        return original if new_fields(output.direction) == fields else written

    edits, messages = list[Edit](), Messages(reader, has_forms=False)
    for entry in wanted:
        strings = _strings(entry, header, reader.name)
        if reader.targets or _is_incomplete(strings, header):
            reader.key, first = f"{strings.get('msgctxt', '')}\4{strings['msgid']}", len(reader.segments)
            reader.state = "translated" if reader.targets and "fuzzy" not in entry.flags else ""
            numbers = range(_flags_line(entry, lines), max(numbers.stop for numbers in entry.lines.values()))
            parts: dict[str, Part] = {
                keyword: messages.parse(strings[keyword], f"line {entry.line}", flags=entry.flags)
                for keyword in strings
                if keyword.startswith("msgstr" if reader.targets else "msgid")
            }
            write = partial(write_entry, entry, numbers, parts, reader.segments[first:])
            edits.append((starts[numbers.start], starts[numbers.stop] - 1, write))
    if edits:
        start = end = 0
        if header_entry:
            numbers = header_entry.lines["msgstr"]
            start, end = starts[numbers.start], starts[numbers.stop] - 1
        edits.append((start, end, partial(write_header, text[start:end])))
    return sorted(edits, key=lambda edit: edit[:2])


def _completed(fields: str, has_plurals: bool, name: str, direction: Direction) -> str:
    """Add the language, charset and plural forms to a header that lacks them, as a template's does."""
    header, tag = Header(fields, []), tag_of(direction.target)
    locale = "_".join(filter(None, (tag.language, tag.region))) if tag else direction.target
    if not header.languages[1]:
        fields = _with_field(fields, "Language", gettext_locale(direction.target))
    if "charset=" not in fields:
        fields = _with_field(fields, "Content-Type", "text/plain; charset=UTF-8")
    needs_rule = has_plurals or "plural-forms:" in fields.lower()
    if (header.has_rule and header.forms) or not needs_rule:
        return fields
    try:
        return _with_field(fields, "Plural-Forms", get_plural(locale).plural_forms)
    except (UnknownLocaleError, ValueError) as error:
        raise InputError(f"{name} needs the Plural-Forms of {locale} in its header. Add them.") from error


def _with_field(fields: str, name: str, value: str) -> str:
    replaced, count = re.subn(rf"(?mi)^{name}:.*", lambda _: f"{name}: {value}", fields)
    return replaced if count else "\n".join([*fields.splitlines(), f"{name}: {value}", ""])


def _strings(entry: Entry, header: Header, name: str) -> dict[str, str]:
    """Return an entry's strings. A translation of a source that has changed since counts as missing."""
    strings, is_stale = header.decoded(entry, name), "fuzzy" in entry.flags and _has_new_source(entry)
    return {
        keyword: "" if is_stale and keyword.startswith("msgstr") else text
        for keyword, text in strings.items()
    }


def _has_new_source(entry: Entry) -> bool:
    """msgmerge gives a changed message a similar one's translation, as fuzzy, and quotes that one's msgid."""
    if not entry.previous:
        return False
    try:
        previous = next(entries([*entry.previous, 'msgstr ""', 'msgstr[0] ""'], "")).strings
    except InputError:
        return False
    return any(previous.get(keyword) != entry.strings.get(keyword) for keyword in ("msgid", "msgid_plural"))


def _is_incomplete(strings: dict[str, str], header: Header) -> bool:
    if "msgid_plural" not in strings:
        return bool(strings["msgid"]) and not strings["msgstr"]
    is_filled = all(strings.get(f"msgstr[{form}]") for form in range(header.forms))
    return not (is_filled and header.has_rule and header.forms)


def _filled(
    entry: Entry,
    strings: dict[str, str],
    translations: dict[str, str],
    header: Header,
    lines: list[str],
    numbers: range,
    is_draft: bool,
) -> list[str]:
    """Return an entry's lines from its flags on, with the missing translations. A draft is marked fuzzy."""
    sources = _plural_sources(strings, header) if "msgid_plural" in strings else {"msgstr": "msgid"}
    if all(map(strings.get, sources)):
        return lines[numbers.start : numbers.stop]
    # A template has two forms, however many the language has.
    old = {keyword: place for keyword, place in entry.lines.items() if keyword.startswith("msgstr")}
    written = lines[numbers.start : min(place.start for place in old.values())]
    if _has_new_source(entry):  # the new translation is of the present source
        written = [line for line in written if not line.lstrip().startswith("#|")]
    has_flags = written[0].startswith("#,")
    if is_draft and "fuzzy" not in entry.flags:
        written[:has_flags] = [written[0].replace("#,", "#, fuzzy,", 1) if has_flags else "#, fuzzy"]
    elif has_flags and not (is_draft or any(map(strings.get, old))):  # none of the fuzzy text is left
        flags = re.sub(r",\s*fuzzy\b", "", written[0])
        written[:1] = [flags] if flags.strip("#, ") else []
    for keyword in sources | {keyword: "" for keyword in old if strings[keyword]}:
        if strings.get(keyword):
            written += lines[old[keyword].start : old[keyword].stop]
        else:
            written += _written(keyword, translations[sources[keyword]])
    return written


def _plural_sources(strings: dict[str, str], header: Header) -> dict[str, str]:
    """Choose msgid or msgid_plural for each form.

    The form for 1 takes the singular, unless it is also used for 21 and the singular shows no number.
    """
    singular, plural, form_of = strings["msgid"], strings["msgid_plural"], gettext.c2py(header.formula)
    counts = [count for count in range(2, 200) if form_of(count) == form_of(1)]
    fits = not counts or (header.forms > 1 and len(find_spans(singular)) == len(find_spans(plural)))
    return {
        f"msgstr[{form}]": "msgid" if fits and form == form_of(1) else "msgid_plural"
        for form in range(header.forms)
    }


def _flags_line(entry: Entry, lines: list[str]) -> int:
    """Find where an entry's flags are, or belong: after other comments, but before a previous msgid."""
    number = entry.line
    while lines[number - 1].startswith("#|"):
        number -= 1
    return number - lines[number - 1].startswith("#,")


def _written(keyword: str, text: str) -> list[str]:
    parts = [f'"{part.translate(_ESCAPES)}"' for part in re.findall(r"[^\n]*\n|[^\n]+", text)] or ['""']
    return [f'{keyword} ""', *parts] if parts[1:] else [f"{keyword} {parts[0]}"]
