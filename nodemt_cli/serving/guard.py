"""Middleware that refuses other origins, large bodies and too many requests, before any work is done."""

import asyncio
import re

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from nodemt_cli.serving.options import ServerOptions

BYTES_PER_CHARACTER, SPARE_BYTES = 12, 1 << 16  # an escaped emoji takes 12; the other fields
UPLOAD_SECONDS = 60

_LOCAL_HOST = re.compile(r"(([\w.-]+\.)?localhost|[\d.]+|\[[\da-f:.]+\])(:\d+)?|")


def max_text_bytes(options: ServerOptions) -> int:
    return BYTES_PER_CHARACTER * options.max_characters + SPARE_BYTES


class Guard:
    def __init__(self, app: ASGIApp, options: ServerOptions, is_local: bool) -> None:
        self.app, self.options, self.is_local, self.active = app, options, is_local, 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        try:
            self._check_origin(Headers(scope=scope))
            await (self._post if scope["method"] == "POST" else self.app)(scope, receive, send)
        except HTTPException as error:
            await JSONResponse({"error": error.detail}, error.status_code, error.headers)(
                scope, receive, send
            )
        except ClientDisconnect:
            pass
        return None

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
        if self.active >= self.options.max_queue:
            raise HTTPException(
                429, "Too many requests are waiting. Try again shortly.", {"Retry-After": "1"}
            )
        self.active += 1
        try:
            unread = [{"type": "http.request", "body": await self._body(Request(scope, receive))}]

            async def replay() -> Message:
                return unread.pop() if unread else await receive()

            await self.app(scope, replay, send)
        finally:
            self.active -= 1

    async def _body(self, request: Request) -> bytes:
        options, body = self.options, bytearray()
        limit, stated = max_text_bytes(options), f"{options.max_characters:,} characters"
        if request.scope["path"] == "/translate_file":
            limit, stated = int(options.max_upload_mb * 1e6) + SPARE_BYTES, f"{options.max_upload_mb:g} MB"
        too_large = HTTPException(413, f"The request is over the limit of {stated}. Send it in parts.")
        if int(request.headers.get("content-length", 0)) > limit:
            raise too_large
        try:
            async with asyncio.timeout(UPLOAD_SECONDS):
                async for chunk in request.stream():
                    body += chunk
                    if len(body) > limit:
                        raise too_large
        except TimeoutError as error:
            raise HTTPException(
                408, f"The request did not arrive within {UPLOAD_SECONDS} seconds."
            ) from error
        return bytes(body)
