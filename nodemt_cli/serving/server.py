"""Opens the socket and runs the server until it is stopped."""

import logging
import signal
import socket
from collections.abc import Sequence
from ipaddress import ip_address

import uvicorn

from nodemt_cli.core.errors import UsageError
from nodemt_cli.serving.app import create_app
from nodemt_cli.serving.guard import max_text_bytes
from nodemt_cli.serving.options import ServerOptions
from nodemt_cli.text.languages import bcp47
from nodemt_cli.translation.request import Request
from nodemt_cli.translation.translator import Translator

logger = logging.getLogger(__name__)


def listen(options: ServerOptions) -> socket.socket:
    family = socket.AF_INET6 if ":" in options.host else socket.AF_INET
    try:
        listener = socket.create_server((options.host, options.port), family=family)
    except (OSError, TypeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise UsageError(
            f"Cannot listen on {options.host}, port {options.port}: {cause}. Give another --port or --host."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # otherwise every response waits 40 ms
    return listener


def serve(
    translators: Sequence[Translator], options: ServerOptions, listener: socket.socket, lanes: int
) -> None:
    """Serve `lanes` batches at a time until SIGTERM, then answer the requests in progress and return."""
    for translator in translators:  # warm up, which also reports a bad glossary now
        list(translator.translate([Request("Tom: 1.")]))
    host, port = listener.getsockname()[:2]
    is_local = ip_address(host).is_loopback
    config = uvicorn.Config(
        create_app(translators, options, is_local, lanes),
        log_config=None,
        access_log=False,  # a query string may hold the text and the key
        ws="none",
        h11_max_incomplete_event_size=max_text_bytes(options),
    )
    server = uvicorn.Server(config)
    # uvicorn raises the signal again when it is done.
    signal.signal(signal.SIGTERM, lambda *_: setattr(server, "should_exit", True))
    if not (is_local or options.api_key):
        logger.warning("Anybody who can reach this machine can use the server. --api-key restricts it.")
    directions = ", ".join(
        f"{bcp47(model.source.code)} to {bcp47(model.target.code)}" for model in translators
    )
    logger.info("Translating %s at http://%s:%d", directions, f"[{host}]" if ":" in host else host, port)
    server.run([listener])
