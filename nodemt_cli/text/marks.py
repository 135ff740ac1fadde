"""The former names of `placeholders`."""

from nodemt_cli.text.placeholders import PLACEHOLDER as MARK
from nodemt_cli.text.placeholders import TermToken
from nodemt_cli.text.placeholders import encode_with_placeholders as encode_marked
from nodemt_cli.text.placeholders import placeholder_token as mark

__all__ = ["MARK", "TermToken", "encode_marked", "mark"]
