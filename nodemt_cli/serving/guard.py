"""Middleware that deals with connections: other origins, large or stalled bodies, and clients that leave."""

import asyncio
import logging
import re
import traceback

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from nodemt_cli.serving.options import ServerOptions

logger = logging.getLogger(__name__)

BYTES_PER_CHARACTER, SPARE_BYTES = 12, 1 << 16  # an escaped emoji takes 12; the other fields
UPLOAD_SECONDS = 60

_LOCAL_HOST = re.compile(r"(([\w.-]+\.)?localhost|[\d.]+|\[[\da-f:.]+\])(:\d+)?|")


def max_text_bytes(options: ServerOptions) -> int:
    return BYTES_PER_CHARACTER * options.max_characters + SPARE_BYTES


def too_busy() -> HTTPException:
    return HTTPException(429, "Too many requests are waiting. Try again shortly.", {"Retry-After": "1"})


class Guard:
    def __init__(self, app: ASGIApp, options: ServerOptions, is_local: bool) -> None:
        self.app, self.options, self.is_local = app, options, is_local
        self._arriving = 0  # bytes of the bodies that are not complete yet

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        try:
            self._check_origin(Headers(scope=scope))
            return await (self._post if scope["method"] == "POST" else self.app)(scope, receive, send)
        except ClientDisconnect:
            return None
        except HTTPException as error:
            response = JSONResponse({"error": error.detail}, error.status_code, error.headers)
        except Exception as error:
            # The exception's message may quote the request, so only its type and its place are logged.
            stack = "".join(traceback.format_tb(error.__traceback__))
            logger.critical("A request failed with %s:\n%s", type(error).__name__, stack)
            response = JSONResponse({"error": "The translation failed. The server's log says where."}, 500)
        return await response(scope, receive, send)

    def _check_origin(self, headers: Headers) -> None:
        """Refuse cross-site forms and DNS rebinding. CORS alone only hides the response from other pages."""
        allowed = self.options.allow_origin
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        if "*" in allowed:
            return
        if origin and origin.lower() not in (*allowed, f"http://{host}", f"https://{host}"):
            raise HTTPException(403, "Pages from another origin need the server's --allow-origin.")
        if self.is_local and not (
            _LOCAL_HOST.fullmatch(host) or any(url.endswith(f"//{host}") for url in allowed)
        ):
            raise HTTPException(403, "This server answers as localhost. Another name needs --allow-origin.")

    async def _post(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Read the whole body, then run the route until it has answered or its client has left."""
        body = await self._read_body(Request(scope, receive))

        async def replay() -> Message:
            return {"type": "http.request", "body": body}

        route, departure = (
            asyncio.ensure_future(self.app(scope, replay, send)),
            asyncio.ensure_future(receive()),
        )
        try:
            await asyncio.wait([route, departure], return_when=asyncio.FIRST_COMPLETED)
            if route.done():
                route.result()
        finally:
            route.cancel()
            departure.cancel()

    async def _read_body(self, request: Request) -> bytes:
        options, body = self.options, bytearray()
        limit, stated = max_text_bytes(options), f"{options.max_characters:,} characters"
        if request.scope["path"] == "/translate_file":
            limit, stated = options.max_upload_bytes + SPARE_BYTES, f"{options.max_upload_mb:g} MB"
        too_large = HTTPException(413, f"The request is over the limit of {stated}. Send it in parts.")
        if int(request.headers.get("content-length", 0)) > limit:
            raise too_large
        try:
            async with asyncio.timeout(UPLOAD_SECONDS):
                async for chunk in request.stream():
                    body += chunk
                    self._arriving += len(chunk)
                    if len(body) > limit:
                        raise too_large
                    # Stalled uploads can use up this memory, but then small requests are still served.
                    if (
                        len(body) > SPARE_BYTES
                        and self._arriving > options.max_queue * options.max_upload_bytes + limit
                    ):
                        raise too_busy()
        except TimeoutError as error:
            raise HTTPException(
                408, f"The request did not arrive within {UPLOAD_SECONDS} seconds."
            ) from error
        finally:
            self._arriving -= len(body)
        return bytes(body)
