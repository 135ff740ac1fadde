"""The requests and responses of LibreTranslate's API. A request may be JSON, a form or a query string."""

import json
import secrets
from collections.abc import Mapping
from typing import Any, Literal, TypeVar

from fastapi import HTTPException, Request
from pydantic import BaseModel, Field, ValidationError

from nodemt_cli.serving.guard import max_text_bytes
from nodemt_cli.serving.options import MAX_TEXTS, ServerOptions

_FORMS = ("application/x-www-form-urlencoded", "multipart/form-data")


class TextRequest(BaseModel):
    q: str | list[str] = Field(description="A text, or a list of texts.")
    api_key: str = ""

    @property
    def texts(self) -> list[str]:
        return [self.q] if isinstance(self.q, str) else self.q


class Languages(BaseModel):
    source: str = Field(max_length=60, description="A language code, or auto.")
    target: str = Field(max_length=60)


class TranslateRequest(Languages, TextRequest):
    format: Literal["text", "html"] = "text"
    alternatives: int = Field(0, ge=0, description="The maximum number of alternative translations.")


class FileRequest(Languages):
    file: Any = Field(json_schema_extra={"type": "string", "format": "binary"})
    api_key: str = ""


class Detected(BaseModel):
    confidence: float = Field(ge=0, le=100)
    language: str


class Translated(BaseModel):
    """Every field is a list if q was a list."""

    translatedText: str | list[str]
    detectedLanguage: Detected | list[Detected] | None = None
    alternatives: list[str] | list[list[str]] | None = None


class TranslatedFile(BaseModel):
    translatedFileUrl: str


class Error(BaseModel):
    error: str


Schema = TypeVar("Schema", bound=BaseModel)


def openapi_entry(request: type[BaseModel], answer: Any) -> dict[str, Any]:
    """Return the arguments that describe a route in the OpenAPI document."""
    kinds = _FORMS[1:] if request is FileRequest else ("application/json", *_FORMS)
    body = {"required": True, "content": {kind: {"schema": request.model_json_schema()} for kind in kinds}}
    responses = {200: {"model": answer}} | {status: {"model": Error} for status in (400, 403, 413, 429)}
    return {"openapi_extra": {"requestBody": body}, "responses": responses}


async def read(request: Request, schema: type[Schema], options: ServerOptions) -> Schema:
    """Parse a request, and check its key and its size."""
    fields = {name: value for name, value in (await _fields(request, options)).items() if value is not None}
    key = str(fields.get("api_key", "")).encode(errors="replace")
    if options.api_key and not any(secrets.compare_digest(key, valid.encode()) for valid in options.api_key):
        raise HTTPException(403, "Invalid API key")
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
        parsed.q = (
            _drop_surrogates(parsed.q) if isinstance(parsed.q, str) else list(map(_drop_surrogates, parsed.q))
        )
    return parsed


def _check_size(size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise HTTPException(
            413, f"The request has {size:,} {unit}, over the limit of {limit:,}. Send it in parts."
        )


def _drop_surrogates(text: str) -> str:
    """JavaScript can cut a string in the middle of an emoji, which leaves half of it in the JSON."""
    return text.encode(errors="ignore").decode()


async def _fields(request: Request, options: ServerOptions) -> dict[str, Any]:
    body, kind = await request.body(), request.headers.get("content-type", "").lower()
    # curl and fetch send JSON under other content types by default.
    if "json" in kind or body.lstrip().startswith(b"{"):
        try:
            fields = json.loads(body) if body else {}
        except (ValueError, RecursionError) as error:
            raise HTTPException(400, "Invalid request: the body is not valid JSON") from error
        if not isinstance(fields, dict):
            raise HTTPException(400, "Invalid request: the JSON must be an object")
        return _as_dict(request.query_params) | fields
    form = await request.form(max_files=1, max_fields=2 * MAX_TEXTS, max_part_size=max_text_bytes(options))
    return _as_dict(request.query_params) | _as_dict(form)


def _as_dict(fields: Any) -> dict[str, Any]:
    """Turn form or query fields into a dict, where a repeated q becomes a list."""
    texts: Mapping[str, Any] = {"q": fields.getlist("q")} if len(fields.getlist("q")) > 1 else {}
    return {**fields, **texts}
