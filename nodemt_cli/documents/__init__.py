"""Translating documents: each is written back in its own format, with only its text changed.

A `Document` parses a file once, into segments and a plan for writing it again. A `Job` asks for the segments'
translations, checks them, and renders the result. Each format has one module with a `parse` function.
"""

from nodemt_cli.documents.document import (
    SUFFIXES,
    Document,
    format_of,
    names_language,
    read_document,
    translated_name,
)
from nodemt_cli.documents.job import Job
from nodemt_cli.documents.segments import Problem, Result, Segment

__all__ = [
    "SUFFIXES",
    "Document",
    "Job",
    "Problem",
    "Result",
    "Segment",
    "format_of",
    "names_language",
    "read_document",
    "translated_name",
]
