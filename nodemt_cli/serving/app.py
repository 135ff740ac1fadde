"""The routes."""

import asyncio
import re
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from importlib.resources import files
from pathlib import PurePath
from typing import Any
from urllib.parse import quote

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import JSONResponse
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException

from nodemt_cli.core.errors import NodemtError
from nodemt_cli.documents import SUFFIXES, Document, format_of, translated_name
from nodemt_cli.serving import schemas
from nodemt_cli.serving.directions import Directions, Served
from nodemt_cli.serving.downloads import Downloads
from nodemt_cli.serving.engine import Engine, Texts
from nodemt_cli.serving.guard import Guard
from nodemt_cli.serving.options import MAX_FILE_CHARACTERS, ServerOptions
from nodemt_cli.serving.schemas import FileRequest, TextRequest, TranslateRequest, described
from nodemt_cli.translation.translator import Translator

API_VERSION = "1"

_PAGE = {"/": "page.html", "/page.css": "page.css", "/page.js": "page.js"}
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
_INERT = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
}


class Routes:
    def __init__(self, translators: Sequence[Translator], options: ServerOptions) -> None:
        self.options, self.directions = options, Directions(translators)
        self.engine, self.downloads = Engine(), Downloads()
        self.router = router = APIRouter()
        router.post("/translate", **described(TranslateRequest, schemas.Translated))(self.translate)
        router.post("/translate_file", **described(FileRequest, schemas.TranslatedFile))(self.translate_file)
        router.post("/detect", **described(TextRequest, list[schemas.Detected]))(self.detect)
        router.get("/download_file/{token}/{name}")(self.download_file)
        router.get("/languages")(self.languages)
        router.get("/frontend/settings")(self.settings)
        router.get("/health")(self.health)
        for path in _PAGE:
            router.get(path, include_in_schema=False)(self.page)

    async def translate(self, request: Request) -> JSONResponse:
        """Translate a text, or a list of them."""
        asked = await schemas.read(request, TranslateRequest, self.options)
        candidates = self.directions.candidates(asked.source, asked.target)
        served, answer = candidates[0], dict[str, list[Any]]()
        if asked.source == "auto":
            served, detection = self.directions.likeliest(candidates, " ".join(asked.texts))
            answer["detectedLanguage"] = [detection] * len(asked.texts)
        if asked.format == "html":
            pages = [Document(text.encode(), "q", served.direction, "html", "utf-8") for text in asked.texts]
            texts = [[page.decode()] for page in await self._documents(served, pages)]
        else:
            texts = await self._texts(
                served.with_alternatives if asked.alternatives else served.translator, asked.texts
            )
        answer["translatedText"] = [each[0] for each in texts]
        if asked.alternatives:
            answer["alternatives"] = [list(dict.fromkeys(each))[1 : asked.alternatives + 1] for each in texts]
        return JSONResponse(
            {key: each[0] for key, each in answer.items()} if isinstance(asked.q, str) else answer
        )

    async def translate_file(self, request: Request) -> JSONResponse:
        """Translate a document. Its address works once, within five minutes."""
        try:
            asked = await schemas.read(request, FileRequest, self.options)
            if not isinstance(asked.file, UploadFile):
                raise HTTPException(400, "Invalid request: file must be an upload")
            content = await asked.file.read()
        finally:
            await request.close()
        name = re.split(r"[/\\]", asked.file.filename or "")[-1][-200:].strip(" .") or "file"
        served, *others = candidates = self.directions.candidates(asked.source, asked.target)
        format = format_of(PurePath(name), served.direction)
        if others:
            segments = (await asyncio.to_thread(Document, content, name, served.direction, format)).segments
            served = self.directions.likeliest(candidates, " ".join(segments))[0]
        document = await asyncio.to_thread(Document, content, name, served.direction, format)
        if sum(map(len, document.segments)) > MAX_FILE_CHARACTERS:
            raise HTTPException(413, f"{name} has over {MAX_FILE_CHARACTERS:,} characters to translate.")
        if max(map(len, document.segments), default=0) > (limit := self.options.max_characters):
            raise HTTPException(413, f"{name} has a paragraph of over {limit:,} characters. Split it.")
        token = self.downloads.add(*await self._documents(served, [document]))
        path = f"download_file/{token}/{quote(translated_name(name, served.direction), safe='')}"
        return JSONResponse({"translatedFileUrl": f"{request.base_url}{path}"})

    async def download_file(self, token: str, name: str) -> Response:
        """Fetch a translated document."""
        if (content := self.downloads.take(token)) is None:
            raise HTTPException(404, "That file was fetched already, or has expired. Translate it again.")
        disposition = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}"}
        return Response(content, headers=_INERT | disposition, media_type="application/octet-stream")

    async def detect(self, request: Request) -> JSONResponse:
        """Tell the language of a text."""
        asked = await schemas.read(request, TextRequest, self.options)
        return JSONResponse(self.directions.detect(" ".join(asked.texts))[:1])

    async def languages(self) -> list[dict[str, Any]]:
        """Each language, with those that it is translated into."""
        return self.directions.languages()

    async def settings(self) -> dict[str, Any]:
        """What a page needs to know of this server."""
        names, first = (
            {each["code"]: each["name"] for each in await self.languages()},
            self.directions.served[0],
        )
        return {
            "charLimit": self.options.max_characters,
            "keyRequired": bool(self.options.api_key),
            "apiKeys": bool(self.options.api_key),
            "suggestions": False,
            "filesTranslation": True,
            "supportedFilesFormat": list(SUFFIXES),
            "language": {
                side: {"code": code, "name": names[code]} for side, code in vars(first.direction).items()
            },
        }

    async def health(self) -> dict[str, str]:
        return {"status": "ok"}

    async def page(self, request: Request) -> Response:
        name = _PAGE[request.scope["path"]]
        content = files(__package__).joinpath(name).read_bytes()
        return Response(content, headers=_INERT, media_type=_TYPES[name.partition(".")[2]])

    async def _texts(self, translator: Translator, texts: Sequence[str]) -> Texts:
        """Each line is translated alone. A text's nth translation joins its lines' nth, or their best."""
        parts = [re.split(r"(\r\n?|\n)", text) for text in texts]
        lines = list(dict.fromkeys(line for each in parts for line in each[::2]))
        found = dict(zip(lines, await self.engine.translate(translator, lines), strict=True))
        return [
            [
                "".join((found[part][n:] or found[part])[0] if part in found else part for part in each)
                for n in range(translator.options.nbest)
            ]
            for each in parts
        ]

    async def _documents(self, served: Served, documents: Sequence[Document]) -> list[bytes]:
        lines = list(dict.fromkeys(line for document in documents for line in document.segments))
        texts = await self.engine.translate(served.translator, lines)
        found = {line: each[0] for line, each in zip(lines, texts, strict=True)}
        return await asyncio.to_thread(lambda: [document.translated(found) for document in documents])


def create_app(translators: Sequence[Translator], options: ServerOptions, is_local: bool = True) -> FastAPI:
    routes = Routes(translators, options)

    @asynccontextmanager
    async def translating(app: FastAPI) -> AsyncIterator[None]:
        engine = asyncio.create_task(routes.engine.run())
        yield
        engine.cancel()

    # FastAPI's own pages of documentation would load their scripts from the network.
    app = FastAPI(title="nodemt", version=API_VERSION, lifespan=translating, docs_url=None, redoc_url=None)
    app.include_router(routes.router)
    for kind in (HTTPException, NodemtError, Exception):
        app.add_exception_handler(kind, _as_json)
    app.add_middleware(Guard, options, is_local)
    if options.allow_origin:
        app.add_middleware(CORSMiddleware, options.allow_origin, ["GET", "POST"], ["*"])
    return app


async def _as_json(request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)
    if isinstance(error, NodemtError):
        return JSONResponse({"error": str(error).encode(errors="replace").decode()}, 400)
    return JSONResponse({"error": "The translation failed. The server's log has the cause."}, 500)
