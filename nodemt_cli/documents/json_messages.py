"""JSON message files. Only string values change, so keys, order and layout stay."""

import json
import re
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

from nodemt_cli.core.errors import InputError
from nodemt_cli.documents.messages import Messages
from nodemt_cli.documents.segments import Edit, Output, Part, Reader
from nodemt_cli.text.languages import bcp47

MAX_DEPTH = 100

_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')
_LOCALE_KEY = "@@locale"  # of an ARB file
# Browser extensions and FormatJS give each message an object, with notes for developers.
_MESSAGE_KEYS = {"message", "defaultMessage"}
_DEVELOPERS_KEYS = {"description", "placeholders", "id", "context", "comment", "meaning", "file"}

Address = tuple[str | tuple[int, int], ...]


class _String(NamedTuple):
    """Any string of the file, keys included."""

    text: str
    key: str | None  # whose message it is
    path: str
    address: Address  # as `path`, but it also tells the items of a list apart


def parse(text: str, reader: Reader) -> list[Edit]:
    strings = _read(text, reader.name)
    only_ascii = text.isascii() and "\\u" in text

    def write(raw: str, part: Part, output: Output) -> str:
        if (translation := output.write(part)) == json.loads(raw):
            return raw
        return json.dumps(translation, ensure_ascii=only_ascii).encode(errors="backslashreplace").decode()

    edits, messages = list[Edit](), Messages(reader)
    for match, (message, key, reader.key, _) in zip(_STRING.finditer(text), strings, strict=True):
        if key == _LOCALE_KEY:
            edits.append((*match.span(), _write_locale))
        elif key is not None:
            place = reader.place(match.start()) + f' ("{key[:40]}")' * bool(key)
            if callable(part := messages.parse(message, place)):
                edits.append((*match.span(), partial(write, match[0], part)))
    return edits


def _write_locale(output: Output) -> str:
    """Flutter refuses a file whose locale differs from its name's, even if no message changed."""
    return json.dumps(bcp47(output.direction.target).replace("-", "_"))


def messages_by_address(text: str, name: str) -> dict[Address, str]:
    """Return the whole messages that `parse` translates. Each has the same address in a translated file."""
    strings = _read(text, name)
    return {string.address: string.text for string in strings if string.key not in (None, _LOCALE_KEY)}


def _read(text: str, name: str) -> list[_String]:
    try:
        # An object becomes a tuple of pairs, which keeps a key that is given twice.
        root = json.loads(text, object_pairs_hook=tuple, parse_int=float)
        return list(_strings(root, "", _describes_its_messages(root)))
    except json.JSONDecodeError as error:
        raise InputError(f"{name}, line {error.lineno}: not valid JSON ({error.msg}). Fix it.") from error
    except RecursionError as error:
        raise InputError(
            f"{name} is nested too deeply: the limit is {MAX_DEPTH} levels. Flatten it."
        ) from error


def _describes_its_messages(root: Any) -> bool:
    entries = [value for _, value in root] if isinstance(root, tuple) else root
    return isinstance(entries, list) and all(
        isinstance(entry, tuple) and _MESSAGE_KEYS & {key for key, _ in entry} for entry in entries
    )


def _strings(
    value: Any, key: str | None, described: bool, path: str = "", address: Address = ()
) -> Iterator[_String]:
    if len(address) > MAX_DEPTH:
        raise RecursionError
    if isinstance(value, str):
        yield _String(value, key, path, address)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            # Items without an id can only be paired by position, and so only in lists of equal length.
            label = dict(item).get("id") if isinstance(item, tuple) else None
            step = str(label) if isinstance(label, str | float) else (index, len(value))
            yield from _strings(item, key, described, path, (*address, step))
    elif isinstance(value, tuple):
        for name, item in value:
            is_field = described and len(address) == 1
            is_note = name.startswith(("@", "$")) or (is_field and name in _DEVELOPERS_KEYS)
            own = None if key is None or (is_note and name != _LOCALE_KEY) else key if is_field else name
            yield _String(name, None, path, address)
            yield from _strings(item, own, described, f"{path[-200:]}/{name}", (*address, name))
