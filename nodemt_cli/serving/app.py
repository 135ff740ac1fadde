"""The routes of the HTTP API and of its page."""

import asyncio
import re
import secrets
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
from nodemt_cli.decoding.backend import Hypothesis
from nodemt_cli.documents import SUFFIXES, Document, Job, format_of, translated_name
from nodemt_cli.serving import schemas
from nodemt_cli.serving.directions import Directions, ServedModel
from nodemt_cli.serving.guard import Guard
from nodemt_cli.serving.options import MAX_FILE_CHARACTERS, ServerOptions
from nodemt_cli.serving.scheduler import Scheduler, Texts
from nodemt_cli.serving.schemas import FileRequest, TextRequest, TranslateRequest, openapi_entry
from nodemt_cli.translation.request import Translation
from nodemt_cli.translation.translator import Translator

API_VERSION = "1"
DOWNLOAD_SECONDS, DOWNLOAD_BYTES = 300, 256 << 20

_PAGE = {"/": "page.html", "/page.css": "page.css", "/page.js": "page.js"}
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
_SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
}


class Downloads:
    """Holds translated files in memory until they are fetched, so that no upload stays on disk."""

    def __init__(self) -> None:
        self._files: dict[str, tuple[bytes, asyncio.TimerHandle]] = {}

    def add(self, content: bytes) -> str:
        """Store a file and return its one-time token. The oldest files are dropped to make room."""
        while (
            self._files and len(content) + sum(len(old) for old, _ in self._files.values()) > DOWNLOAD_BYTES
        ):
            self.take(next(iter(self._files)))
        token = secrets.token_urlsafe()
        self._files[token] = (
            content,
            asyncio.get_running_loop().call_later(DOWNLOAD_SECONDS, self.take, token),
        )
        return token

    def take(self, token: str) -> bytes | None:
        if token not in self._files:
            return None
        content, expiry = self._files.pop(token)
        expiry.cancel()
        return content


class Routes:
    def __init__(self, translators: Sequence[Translator], options: ServerOptions) -> None:
        self.options, self.directions = options, Directions(translators)
        self.scheduler, self.downloads = Scheduler(), Downloads()
        self.router = router = APIRouter()
        router.post("/translate", **openapi_entry(TranslateRequest, schemas.Translated))(self.translate)
        router.post("/translate_file", **openapi_entry(FileRequest, schemas.TranslatedFile))(
            self.translate_file
        )
        router.post("/detect", **openapi_entry(TextRequest, list[schemas.Detected]))(self.detect)
        router.get("/download_file/{token}/{name}")(self.download_file)
        router.get("/languages")(self.languages)
        router.get("/frontend/settings")(self.settings)
        router.get("/health")(self.health)
        for path in _PAGE:
            router.get(path, include_in_schema=False)(self.page)

    async def translate(self, request: Request) -> JSONResponse:
        """Translate a text, or a list of them."""
        fields = await schemas.read(request, TranslateRequest, self.options)
        candidates = self.directions.candidates(fields.source, fields.target)
        served, answer = candidates[0], dict[str, list[Any]]()
        if fields.source == "auto":
            served, detection = self.directions.most_likely(candidates, " ".join(fields.texts))
            answer["detectedLanguage"] = [detection] * len(fields.texts)
        if fields.format == "html":
            pages = [Document(text.encode(), "q", "html", "utf-8") for text in fields.texts]
            texts = [[page.decode()] for page in await self._documents(served, pages)]
        else:
            texts = await self._texts(
                served.with_alternatives if fields.alternatives else served.translator, fields.texts
            )
        answer["translatedText"] = [nbest[0] for nbest in texts]
        if fields.alternatives:
            answer["alternatives"] = [
                list(dict.fromkeys(nbest))[1 : fields.alternatives + 1] for nbest in texts
            ]
        return JSONResponse(
            {key: values[0] for key, values in answer.items()} if isinstance(fields.q, str) else answer
        )

    async def translate_file(self, request: Request) -> JSONResponse:
        """Translate a document. The returned URL works once, within five minutes."""
        try:
            fields = await schemas.read(request, FileRequest, self.options)
            if not isinstance(fields.file, UploadFile):
                raise HTTPException(400, "Invalid request: file must be an upload")
            content = await fields.file.read()
        finally:
            await request.close()
        name = re.split(r"[/\\]", fields.file.filename or "")[-1][-200:].strip(" .") or "file"
        served, *others = candidates = self.directions.candidates(fields.source, fields.target)
        document = await asyncio.to_thread(Document, content, name, format_of(PurePath(name), fields.source))
        if others:
            served = self.directions.most_likely(
                candidates, " ".join(part.plain for part in document.segments)
            )[0]
        lines = {segment.text for segment in document.segments}
        if sum(map(len, lines)) > MAX_FILE_CHARACTERS:
            raise HTTPException(413, f"{name} has over {MAX_FILE_CHARACTERS:,} characters to translate.")
        if max(map(len, lines), default=0) > (limit := self.options.max_characters):
            raise HTTPException(413, f"{name} has a paragraph of over {limit:,} characters. Split it.")
        token = self.downloads.add(*await self._documents(served, [document]))
        path = f"download_file/{token}/{quote(translated_name(name, served.direction), safe='')}"
        return JSONResponse({"translatedFileUrl": f"{request.base_url}{path}"})

    async def download_file(self, token: str, name: str) -> Response:
        """Fetch a translated document."""
        if (content := self.downloads.take(token)) is None:
            raise HTTPException(404, "That file was fetched already, or has expired. Translate it again.")
        disposition = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}"}
        return Response(
            content, headers=_SECURITY_HEADERS | disposition, media_type="application/octet-stream"
        )

    async def detect(self, request: Request) -> JSONResponse:
        """Detect the language of a text."""
        fields = await schemas.read(request, TextRequest, self.options)
        return JSONResponse(self.directions.detect(" ".join(fields.texts))[:1])

    async def languages(self) -> list[dict[str, Any]]:
        """List the languages, with the targets of each."""
        return self.directions.languages()

    async def settings(self) -> dict[str, Any]:
        """Give the limits and defaults that a web page needs."""
        names = {language["code"]: language["name"] for language in await self.languages()}
        first = self.directions.served[0]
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
        return Response(content, headers=_SECURITY_HEADERS, media_type=_TYPES[name.partition(".")[2]])

    async def _texts(self, translator: Translator, texts: Sequence[str]) -> Texts:
        """Translate line by line. The nth translation of a text joins the nth hypotheses of its lines."""
        parts = [re.split(r"(\r\n?|\n)", text) for text in texts]
        lines = list(dict.fromkeys(line for pieces in parts for line in pieces[::2]))
        found = dict(zip(lines, await self.scheduler.translate(translator, lines), strict=True))
        return [
            [
                "".join((found[part][n:] or found[part])[0] if part in found else part for part in pieces)
                for n in range(translator.options.nbest)
            ]
            for pieces in parts
        ]

    async def _documents(self, served: ServedModel, documents: Sequence[Document]) -> list[bytes]:
        jobs = [Job(document, served.direction) for document in documents]
        for job in jobs:
            while lines := [request.text for request in job.requests()]:
                texts = await self.scheduler.translate(served.translator, lines)
                job.accept(
                    Translation(line, [], [Hypothesis(nbest[0], [], 0, [])])
                    for line, nbest in zip(lines, texts, strict=True)
                )
        return await asyncio.to_thread(lambda: [job.render() for job in jobs])


def create_app(translators: Sequence[Translator], options: ServerOptions, is_local: bool = True) -> FastAPI:
    routes = Routes(translators, options)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        scheduler = asyncio.create_task(routes.scheduler.run())
        yield
        scheduler.cancel()

    # FastAPI's documentation pages are off, because they load scripts from the network.
    app = FastAPI(title="nodemt", version=API_VERSION, lifespan=lifespan, docs_url=None, redoc_url=None)
    app.include_router(routes.router)
    for kind in (HTTPException, NodemtError, Exception):
        app.add_exception_handler(kind, _error_response)
    app.add_middleware(Guard, options, is_local)
    if options.allow_origin:
        app.add_middleware(CORSMiddleware, options.allow_origin, ["GET", "POST"], ["*"])
    return app


async def _error_response(request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)
    if isinstance(error, NodemtError):
        return JSONResponse({"error": str(error).encode(errors="replace").decode()}, 400)
    return JSONResponse({"error": "The translation failed. The server's log has the cause."}, 500)
