"""JSON message files. Only string values change, so keys, order and layout stay."""

import json
import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from nodemt_cli.core.errors import InputError
from nodemt_cli.documents.messages import parse_message
from nodemt_cli.documents.segments import Edit, Output, Part, Reader

_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')
# Browser extensions and FormatJS give each message an object, with notes for developers.
_MESSAGE_KEYS = {"message", "defaultMessage"}
_DEVELOPERS_KEYS = {"description", "placeholders", "id", "context", "comment", "meaning", "file"}


def parse(text: str, reader: Reader) -> list[Edit]:
    try:
        # An object becomes a tuple of pairs, which keeps a key that is given twice.
        root = json.loads(text, object_pairs_hook=tuple, parse_int=float)
        wanted = list(_which_strings(root, True, _describes_its_messages(root)))
    except json.JSONDecodeError as error:
        raise InputError(
            f"{reader.name}, line {error.lineno}: not valid JSON ({error.msg}). Fix it."
        ) from error
    except RecursionError as error:
        raise InputError(f"{reader.name} is nested too deeply to be a file of messages.") from error
    only_ascii = text.isascii() and "\\u" in text

    def write(raw: str, part: Part, output: Output) -> str:
        if (translation := output.write(part)) == json.loads(raw):
            return raw
        return json.dumps(translation, ensure_ascii=only_ascii).encode(errors="backslashreplace").decode()

    edits: list[Edit] = []
    for match, is_message in zip(_STRING.finditer(text), wanted, strict=True):
        if is_message:
            part = parse_message(json.loads(match[0]), reader.place(match.start()), reader)
            edits.append((*match.span(), partial(write, match[0], part)))
    return edits


def _describes_its_messages(root: Any) -> bool:
    entries = [value for _, value in root] if isinstance(root, tuple) else root
    return isinstance(entries, list) and all(
        isinstance(entry, tuple) and _MESSAGE_KEYS & {key for key, _ in entry} for entry in entries
    )


def _which_strings(value: Any, wanted: bool, described: bool, depth: int = 0) -> Iterator[bool]:
    """Yield for each string of the file, keys included, whether it is to be translated."""
    if isinstance(value, str):
        yield wanted
    elif isinstance(value, list):
        for item in value:
            yield from _which_strings(item, wanted, described, depth + 1)
    elif isinstance(value, tuple):
        for key, item in value:
            is_note = key.startswith(("@", "$")) or (described and depth == 1 and key in _DEVELOPERS_KEYS)
            yield False
            yield from _which_strings(item, wanted and not is_note, described, depth + 1)
