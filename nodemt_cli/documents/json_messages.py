"""JSON message files. Only string values change, so keys, order and layout stay."""

import json
import re
from collections.abc import Iterator
from typing import Any

from nodemt_cli.core.errors import InputError
from nodemt_cli.documents.messages import translate_message
from nodemt_cli.documents.segments import Job

_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')
# Browser extensions and FormatJS give each message an object, with notes for developers.
_MESSAGE_KEYS = {"message", "defaultMessage"}
_DEVELOPERS_KEYS = {"description", "placeholders", "id", "context", "comment", "meaning", "file"}


def rewrite(text: str, job: Job) -> str:
    try:
        # An object becomes a tuple of pairs, which keeps a key that is given twice.
        root = json.loads(text, object_pairs_hook=tuple, parse_int=float)
        wanted = iter(list(_which_strings(root, True, _describes_its_messages(root))))
    except json.JSONDecodeError as error:
        raise InputError(
            f"{job.name}, line {error.lineno}: not valid JSON ({error.msg}). Mend it."
        ) from error
    except RecursionError as error:
        raise InputError(f"{job.name} is nested too deeply to be a file of messages.") from error
    only_ascii = text.isascii() and "\\u" in text

    def rewritten(match: re.Match[str]) -> str:
        message = json.loads(match[0])
        if not next(wanted) or (translation := translate_message(message, job.translate)) == message:
            return match[0]
        return json.dumps(translation, ensure_ascii=only_ascii).encode(errors="backslashreplace").decode()

    return _STRING.sub(rewritten, text)


def _describes_its_messages(root: Any) -> bool:
    entries = [value for _, value in root] if isinstance(root, tuple) else root
    return isinstance(entries, list) and all(
        isinstance(entry, tuple) and _MESSAGE_KEYS & {key for key, _ in entry} for entry in entries
    )


def _which_strings(value: Any, wanted: bool, described: bool, depth: int = 0) -> Iterator[bool]:
    """For each string of the file in turn, keys too, whether it is to be translated."""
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
