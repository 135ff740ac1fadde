"""The requests and responses of LibreTranslate's API. A request may be JSON, a form or a query string."""

import json
import secrets
from collections.abc import Sequence
from typing import Any, Literal, TypeVar
from urllib.parse import parse_qsl

from fastapi import HTTPException, Request
from pydantic import BaseModel, Field, ValidationError

from nodemt_cli.serving.guard import max_text_bytes
from nodemt_cli.serving.options import MAX_TEXTS, ServerOptions

_FORM, _MULTIPART = "application/x-www-form-urlencoded", "multipart/form-data"


class TextRequest(BaseModel):
    q: str | list[str] = Field(description="A text, or a list of texts.")
    api_key: str = ""

    @property
    def texts(self) -> list[str]:
        return [self.q] if isinstance(self.q, str) else self.q


class Languages(BaseModel):
    source: str = Field(max_length=60, description="A language code, or auto.")
    target: str = Field(max_length=60)

    @property
    def is_auto(self) -> bool:
        return self.source.lower() == "auto"


class TranslateRequest(Languages, TextRequest):
    format: Literal["text", "html"] = "text"
    alternatives: int = Field(0, description="The maximum number of alternative translations.")


class FileRequest(Languages):
    file: Any = Field(json_schema_extra={"type": "string", "format": "binary"})
    api_key: str = ""


class Detection(BaseModel):
    confidence: float = Field(ge=0, le=100)
    language: str


class Translated(BaseModel):
    """Every field is a list if q was a list. `problems` says what is untranslated or uncertain."""

    translatedText: str | list[str]
    detectedLanguage: Detection | list[Detection] | None = None
    alternatives: list[str] | list[list[str]] | None = None
    problems: list[str] | list[list[str]] | None = None


class TranslatedFile(BaseModel):
    translatedFileUrl: str
    problems: list[str] | None = None


class Error(BaseModel):
    error: str


Schema = TypeVar("Schema", bound=BaseModel)


def openapi_entry(request: type[BaseModel], answer: Any) -> dict[str, Any]:
    """Return the arguments that describe a route in the OpenAPI document."""
    kinds = [_MULTIPART] if request is FileRequest else ["application/json", _FORM, _MULTIPART]
    body = {"required": True, "content": {kind: {"schema": request.model_json_schema()} for kind in kinds}}
    responses = {200: {"model": answer}} | {status: {"model": Error} for status in (400, 403, 413, 429)}
    return {"openapi_extra": {"requestBody": body}, "responses": responses, "response_model": None}


async def read(request: Request, schema: type[Schema], options: ServerOptions) -> Schema:
    """Parse a request, and check its key and its size. An empty field other than q counts as missing."""
    given = _as_dict(_parse_form(request.scope["query_string"])) | await _body_fields(request, options)
    fields = {
        name: value for name, value in given.items() if value is not None and (value != "" or name == "q")
    }
    key = str(fields.get("api_key", "")).encode(errors="replace")
    if options.api_key and not any(secrets.compare_digest(key, valid.encode()) for valid in options.api_key):
        raise HTTPException(403, "Invalid API key" if key else "This server needs an API key.")
    try:
        parsed = schema.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        name = first["loc"][0]
        problem = f"missing {name} parameter" if first["type"] == "missing" else f"{name}: {first['msg']}"
        raise HTTPException(400, f"Invalid request: {problem}") from error
    if isinstance(parsed, TextRequest):
        _check_size(len(parsed.texts), MAX_TEXTS, "texts")
        _check_size(sum(map(len, parsed.texts)), options.max_characters, "characters")
        # JavaScript can cut a string in the middle of an emoji, which leaves half of it in the JSON.
        texts = [text.encode(errors="ignore").decode() for text in parsed.texts]
        parsed.q = texts[0] if isinstance(parsed.q, str) else texts
    return parsed


def _check_size(size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise HTTPException(
            413, f"The request has {size:,} {unit}, over the limit of {limit:,}. Send it in parts."
        )


async def _body_fields(request: Request, options: ServerOptions) -> dict[str, Any]:
    body, kind = await request.body(), request.headers.get("content-type", "").lower()
    if kind.startswith(_MULTIPART):
        form = await request.form(
            max_files=1, max_fields=2 * MAX_TEXTS, max_part_size=max_text_bytes(options)
        )
        return _as_dict(form.multi_items())
    # curl and fetch send JSON under other content types by default.
    if "json" not in kind and not body.lstrip().startswith(b"{"):
        return _as_dict(_parse_form(body))
    try:
        fields = json.loads(body) if body else {}
    except (ValueError, RecursionError) as error:
        raise HTTPException(400, "Invalid request: the body is not valid JSON in UTF-8") from error
    if not isinstance(fields, dict):
        raise HTTPException(400, "Invalid request: the JSON must be an object")
    return fields


def _parse_form(encoded: bytes) -> list[tuple[str, str]]:
    """Read fields as UTF-8, whether or not they are percent-encoded. `curl -d` does not encode them."""
    try:
        return parse_qsl(encoded.decode(), keep_blank_values=True, errors="strict")
    except UnicodeDecodeError as error:
        raise HTTPException(400, "Invalid request: the text is not in UTF-8") from error


def _as_dict(fields: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    """A repeated q becomes a list."""
    texts = [value for name, value in fields if name == "q"]
    return dict(fields) | ({"q": texts} if len(texts) > 1 else {})
