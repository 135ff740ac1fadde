"""JSON message files. Only string values change, so keys, order and layout stay."""

import json
import re
from collections.abc import Iterator
from functools import partial
from typing import Any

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


def parse(text: str, reader: Reader) -> list[Edit]:
    try:
        # An object becomes a tuple of pairs, which keeps a key that is given twice.
        root = json.loads(text, object_pairs_hook=tuple, parse_int=float)
        keys = list(_message_keys(root, "", _describes_its_messages(root)))
    except json.JSONDecodeError as error:
        raise InputError(
            f"{reader.name}, line {error.lineno}: not valid JSON ({error.msg}). Fix it."
        ) from error
    except RecursionError as error:
        raise InputError(
            f"{reader.name} is nested too deeply: the limit is {MAX_DEPTH} levels. Flatten it."
        ) from error
    only_ascii = text.isascii() and "\\u" in text

    def write(raw: str, part: Part, output: Output) -> str:
        if (translation := output.write(part)) == json.loads(raw):
            return raw
        return json.dumps(translation, ensure_ascii=only_ascii).encode(errors="backslashreplace").decode()

    edits, messages = list[Edit](), Messages(reader)
    for match, (key, reader.key) in zip(_STRING.finditer(text), keys, strict=True):
        if key == _LOCALE_KEY:
            edits.append((*match.span(), _write_locale))
        elif key is not None:
            place = reader.place(match.start()) + f' ("{key[:40]}")' * bool(key)
            if callable(part := messages.parse(json.loads(match[0]), place)):
                edits.append((*match.span(), partial(write, match[0], part)))
    return edits


def _write_locale(output: Output) -> str:
    """Flutter refuses a file whose locale differs from its name's, even if no message changed."""
    return json.dumps(bcp47(output.direction.target).replace("-", "_"))


def _describes_its_messages(root: Any) -> bool:
    entries = [value for _, value in root] if isinstance(root, tuple) else root
    return isinstance(entries, list) and all(
        isinstance(entry, tuple) and _MESSAGE_KEYS & {key for key, _ in entry} for entry in entries
    )


def _message_keys(
    value: Any, key: str | None, described: bool, path: str = "", depth: int = 0
) -> Iterator[tuple[str | None, str]]:
    """Yield for each string of the file, keys included, the key whose message it is or None, and its path."""
    if depth > MAX_DEPTH:
        raise RecursionError
    if isinstance(value, str):
        yield key, path
    elif isinstance(value, list):
        for item in value:
            yield from _message_keys(item, key, described, path, depth + 1)
    elif isinstance(value, tuple):
        for name, item in value:
            is_field = described and depth == 1
            is_note = name.startswith(("@", "$")) or (is_field and name in _DEVELOPERS_KEYS)
            own = None if key is None or (is_note and name != _LOCALE_KEY) else key if is_field else name
            yield None, path
            yield from _message_keys(item, own, described, f"{path[-200:]}/{name}", depth + 1)
