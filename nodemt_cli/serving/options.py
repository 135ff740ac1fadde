"""The server's options. They import no web library, so that `--help` can show them."""

import re
from dataclasses import dataclass

from nodemt_cli.core.errors import UsageError
from nodemt_cli.core.options import Options, option

MAX_TEXTS = 1000  # in one request's list
MAX_FILE_CHARACTERS = 1_000_000  # of the text to translate


@dataclass(frozen=True)
class ServerOptions(Options):
    """Server"""

    host: str = option("127.0.0.1", "The address to listen on; 0.0.0.0 accepts other machines.")
    port: int = option(5000, "The port; 0 takes a free one.", minimum=0, maximum=65535)
    api_key: tuple[str, ...] = option((), "Answer only requests that have this key. May be repeated.")
    allow_origin: tuple[str, ...] = option(
        (), "Let pages from this origin use the server: https://example.org. May be repeated."
    )
    max_characters: int = option(20_000, "Maximum characters of text in one request.", minimum=1)
    max_upload_mb: float = option(10.0, "Maximum size of an uploaded file.", minimum=0.001, maximum=100)
    max_queue: int = option(64, "Maximum requests being translated. Further ones get status 429.", minimum=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if "" in self.api_key:
            raise UsageError("--api-key is empty, which would let everybody in. Give a key.")
        origins = tuple(origin.lower().removesuffix("/") for origin in self.allow_origin)
        for origin in origins:
            if not re.fullmatch(r"\*|[a-z][a-z\d+.-]*://[\w.:\[\]-]+", origin):
                raise UsageError(
                    f"--allow-origin {origin} is not an origin. Write it as https://example.org, or *."
                )
        object.__setattr__(self, "allow_origin", origins)

    @property
    def max_upload_bytes(self) -> int:
        return int(self.max_upload_mb * 1e6)
