"""Translated files, which wait in memory until they are fetched. Nothing of an upload stays on disk."""

import asyncio
import secrets

SECONDS, MAX_BYTES = 300, 256 << 20


class Downloads:
    def __init__(self) -> None:
        self._files: dict[str, tuple[bytes, asyncio.TimerHandle]] = {}

    def add(self, content: bytes) -> str:
        """The token that fetches it, once. If memory runs short, the oldest go."""
        while self._files and len(content) + sum(len(old) for old, _ in self._files.values()) > MAX_BYTES:
            self.take(next(iter(self._files)))
        token = secrets.token_urlsafe()
        self._files[token] = content, asyncio.get_running_loop().call_later(SECONDS, self.take, token)
        return token

    def take(self, token: str) -> bytes | None:
        if token not in self._files:
            return None
        content, expiry = self._files.pop(token)
        expiry.cancel()
        return content
