"""The routes of the HTTP API and of its page."""

import asyncio
import logging
import re
import secrets
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from importlib.resources import files
from pathlib import PurePath
from typing import Any, NamedTuple
from urllib.parse import quote

import fastapi
from fastapi import APIRouter, FastAPI, Response
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import JSONResponse
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException

from nodemt_cli.core.errors import NodemtError
from nodemt_cli.documents import SUFFIXES, Document, Job, format_of, translated_name
from nodemt_cli.formats.files.encodings import EncodingError
from nodemt_cli.serving import schemas
from nodemt_cli.serving.directions import Directions, ServedModel, language_name
from nodemt_cli.serving.guard import Guard, too_busy
from nodemt_cli.serving.options import MAX_FILE_CHARACTERS, ServerOptions
from nodemt_cli.serving.scheduler import Scheduler, TranslatorPool
from nodemt_cli.serving.schemas import Detection, FileRequest, TextRequest, TranslateRequest, openapi_entry
from nodemt_cli.translation.request import Request, Translation
from nodemt_cli.translation.translator import Translator

API_VERSION = "1"
DOWNLOAD_SECONDS, DOWNLOAD_BYTES = 300, 256 << 20

_PAGE = {"/": "page.html", "/page.css": "page.css", "/page.js": "page.js", "/client.js": "client.js"}
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
_SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
}


class Answer(NamedTuple):
    """What one text was translated to."""

    nbest: list[str]
    problems: list[str]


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
    def __init__(self, translators: Sequence[Translator], options: ServerOptions, lanes: int) -> None:
        self.options, self.directions = options, Directions(translators)
        self.scheduler, self.downloads, self._active = Scheduler(lanes), Downloads(), 0
        self.router = router = APIRouter()
        router.post("/translate", **openapi_entry(TranslateRequest, schemas.Translated))(self.translate)
        router.post("/translate_file", **openapi_entry(FileRequest, schemas.TranslatedFile))(
            self.translate_file
        )
        router.post("/detect", **openapi_entry(TextRequest, list[Detection]))(self.detect)
        router.get("/download_file/{token}/{name}")(self.download_file)
        router.get("/languages")(self.languages)
        router.post("/languages", include_in_schema=False)(self.languages)  # as older clients ask
        router.get("/frontend/settings")(self.settings)
        router.get("/health")(self.health)
        router.get("/favicon.ico", include_in_schema=False)(lambda: Response(status_code=204))
        for path in _PAGE:
            router.get(path, include_in_schema=False)(self.page)

    async def translate(self, request: fastapi.Request) -> JSONResponse:
        """Translate a text, or a list of them."""
        fields = await schemas.read(request, TranslateRequest, self.options)
        with self._place_in_queue():
            results, detections = await self._translate_texts(fields)
        answer: dict[str, list[Any]] = {"translatedText": [result.nbest[0] for result in results]}
        if fields.is_auto:
            answer["detectedLanguage"] = [detection.model_dump() for detection in detections]
        if fields.alternatives > 0:
            answer["alternatives"] = [result.nbest[1 : fields.alternatives + 1] for result in results]
        if any(result.problems for result in results):
            answer["problems"] = [result.problems for result in results]
        is_single = isinstance(fields.q, str)
        return JSONResponse({key: values[0] if is_single else values for key, values in answer.items()})

    async def translate_file(self, request: fastapi.Request) -> JSONResponse:
        """Translate a document. The returned URL works once, within five minutes."""
        try:
            fields = await schemas.read(request, FileRequest, self.options)
            if not isinstance(fields.file, UploadFile):
                raise HTTPException(400, "Invalid request: file must be an upload")
            content = await fields.file.read()
        finally:
            await request.close()
        name = re.split(r"[/\\]", fields.file.filename or "")[-1][-200:].strip(" .") or "file"
        with self._place_in_queue():
            document = await asyncio.to_thread(self._read_upload, content, name, fields.source)
            (model,), _ = await self._choose_models(fields, [_plain_text(document)])
            if model is None:
                raise HTTPException(400, f"{name} is in {language_name(fields.target)} already.")
            ((translated, problems),) = await self._translate_documents(model, [document])
        path = f"{self.downloads.add(translated)}/{quote(translated_name(name, model.direction), safe='')}"
        answer = {"translatedFileUrl": f"{request.base_url}download_file/{path}"}
        return JSONResponse(answer | ({"problems": problems} if problems else {}))

    async def download_file(self, token: str, name: str) -> Response:
        """Fetch a translated document."""
        if (content := self.downloads.take(token)) is None:
            raise HTTPException(404, "That file was fetched already, or has expired. Translate it again.")
        disposition = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}"}
        return Response(
            content, headers=_SECURITY_HEADERS | disposition, media_type="application/octet-stream"
        )

    async def detect(self, request: fastapi.Request) -> list[Detection]:
        """Detect the language of a text."""
        fields = await schemas.read(request, TextRequest, self.options)
        return [await asyncio.to_thread(self.directions.detect, " ".join(fields.texts))]

    async def languages(self) -> list[dict[str, Any]]:
        """List the languages, with the targets of each."""
        return self.directions.languages()

    async def settings(self) -> dict[str, Any]:
        """Give the limits and defaults that a web page needs."""
        first = vars(self.directions.served[0].direction)
        return {
            "charLimit": self.options.max_characters,
            "maxUploadBytes": self.options.max_upload_bytes,
            "frontendTimeout": 250,
            "keyRequired": bool(self.options.api_key),
            "apiKeys": bool(self.options.api_key),
            "suggestions": False,
            "filesTranslation": True,
            "supportedFilesFormat": list(SUFFIXES),
            "language": {side: {"code": code, "name": language_name(code)} for side, code in first.items()},
        }

    async def health(self) -> dict[str, str]:
        return {"status": "ok"}

    async def page(self, request: fastapi.Request) -> Response:
        name = _PAGE[request.scope["path"]]
        content = files(__package__).joinpath(name).read_bytes()
        return Response(content, headers=_SECURITY_HEADERS, media_type=_TYPES[name.partition(".")[2]])

    @contextmanager
    def _place_in_queue(self) -> Iterator[None]:
        """Count a request against --max-queue. It has arrived whole, and its key is valid."""
        if self._active >= self.options.max_queue:
            raise too_busy()
        self._active += 1
        try:
            yield
        finally:
            self._active -= 1

    def _read_upload(self, content: bytes, name: str, source: str) -> Document:
        if not content:
            raise HTTPException(400, f"{name} is empty.")
        document = Document(content, name, format_of(PurePath(name), source))
        lengths = list(map(len, {segment.text for segment in document.segments}))
        if not lengths:
            raise HTTPException(400, f"{name} has no text to translate.")
        if sum(lengths) > MAX_FILE_CHARACTERS:
            raise HTTPException(413, f"{name} has over {MAX_FILE_CHARACTERS:,} characters to translate.")
        if max(lengths) > (limit := self.options.max_characters):
            raise HTTPException(413, f"{name} has a paragraph of over {limit:,} characters. Split it.")
        return document

    async def _choose_models(
        self, fields: schemas.Languages, texts: Sequence[str]
    ) -> tuple[list[ServedModel | None], list[Detection]]:
        """Return each text's model, or None if it is in the target language, and any detected languages."""
        if not fields.is_auto:
            return [self.directions.find(fields.source, fields.target)] * len(texts), []
        found = await asyncio.to_thread(self.directions.find_by_text, texts, fields.target)
        return [model for model, _ in found], [detection for _, detection in found]

    async def _translate_texts(self, fields: TranslateRequest) -> tuple[list[Answer], list[Detection]]:
        texts, pages = fields.texts, []
        if fields.format == "html":
            pages = await asyncio.to_thread(
                lambda: [Document(text.encode(), "q", "html", "utf-8") for text in texts]
            )
        models, detections = await self._choose_models(fields, list(map(_plain_text, pages)) or texts)
        results = [Answer([text], []) for text in texts]
        for model in filter(None, dict.fromkeys(models)):
            rows = [row for row, own in enumerate(models) if own is model]
            if pages:
                rendered = await self._translate_documents(model, [pages[row] for row in rows])
                translated = [Answer([page.decode()], problems) for page, problems in rendered]
            else:
                pool = model.nbest if fields.alternatives > 0 else model.best
                translated = await self._translate_lines(pool, [texts[row] for row in rows])
            for row, result in zip(rows, translated, strict=True):
                results[row] = result
        return results, detections

    async def _translate_lines(self, pool: TranslatorPool, texts: Sequence[str]) -> list[Answer]:
        """Translate line by line. The nth translation of a text joins the nth hypotheses of its lines."""
        split = [re.split(r"(\r\n?|\n)", text) for text in texts]
        distinct = list(dict.fromkeys(line for pieces in split for line in pieces[::2]))
        found = dict(
            zip(distinct, await self.scheduler.translate(pool, list(map(Request, distinct))), strict=True)
        )
        results = []
        for pieces in split:
            lines, nbest = [found[line] for line in pieces[::2]], []
            for n in range(max(len(line.hypotheses) for line in lines)):
                pieces[::2] = [(line.hypotheses[n:] or line.hypotheses)[0].text for line in lines]
                nbest.append("".join(pieces))
            problems = [
                f"line {n}: {problem}" for n, line in enumerate(lines, 1) for problem in line.problems
            ]
            results.append(Answer(list(dict.fromkeys(nbest)), problems))
        return results

    async def _translate_documents(
        self, model: ServedModel, documents: Sequence[Document]
    ) -> list[tuple[bytes, list[str]]]:
        """Return each document's translation and problems. Later rounds retry what failed its check."""
        jobs = await asyncio.to_thread(lambda: [Job(document, model.direction) for document in documents])
        while any(wanted := await asyncio.to_thread(lambda: [job.requests() for job in jobs])):
            requests = [request for own in wanted for request in own]
            await asyncio.to_thread(
                _accept, jobs, wanted, await self.scheduler.translate(model.best, requests)
            )
        contents = await asyncio.to_thread(lambda: [job.render() for job in jobs])
        problems = [list(map(str, job.problems)) for job in jobs]
        return list(zip(contents, problems, strict=True))


def _accept(
    jobs: Sequence[Job], wanted: Sequence[Sequence[Request]], translations: Sequence[Translation]
) -> None:
    remaining = iter(translations)
    for job, requests in zip(jobs, wanted, strict=True):
        if requests:
            job.accept([next(remaining) for _ in requests])


def _plain_text(document: Document) -> str:
    return " ".join(segment.plain for segment in document.segments)


def create_app(
    translators: Sequence[Translator], options: ServerOptions, is_local: bool = True, lanes: int = 1
) -> FastAPI:
    routes = Routes(translators, options, lanes)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        # Any module's or library's message may quote a request. Only the guard's report of a failure passes.
        logging.disable(logging.ERROR)
        logging.captureWarnings(True)
        scheduler = asyncio.create_task(routes.scheduler.run())
        yield
        scheduler.cancel()
        await asyncio.wait([scheduler])
        logging.captureWarnings(False)
        logging.disable(logging.NOTSET)

    # FastAPI's documentation pages are off, because they load scripts from the network.
    app = FastAPI(title="nodemt", version=API_VERSION, lifespan=lifespan, docs_url=None, redoc_url=None)
    app.include_router(routes.router)
    for kind in (HTTPException, NodemtError):
        app.add_exception_handler(kind, _error_response)
    app.add_middleware(Guard, options, is_local)
    if options.allow_origin:
        app.add_middleware(CORSMiddleware, options.allow_origin, ["GET", "POST"], ["*"])
    return app


async def _error_response(request: fastapi.Request, error: Exception) -> JSONResponse:
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)
    message = error.args[0] if isinstance(error, EncodingError) else str(error)  # a client cannot give flags
    return JSONResponse({"error": message.encode(errors="replace").decode()}, 400)
