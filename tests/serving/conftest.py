import threading
import time
from contextlib import ExitStack

import httpx
import pytest
import uvicorn
from scripted import make_translator, scripted, word_by_word

from nodemt_cli.decoding.backend import Hypothesis
from nodemt_cli.decoding.batch_decoder import BatchDecoder
from nodemt_cli.serving.app import create_app
from nodemt_cli.serving.options import ServerOptions
from nodemt_cli.serving.server import listen


@pytest.fixture
def start(monkeypatch):
    """Starts a server on loopback, with a scripted model for each direction, and returns a client for it."""
    plain = scripted(word_by_word, [])

    def search(backend, segments):
        start.on_batch([" ".join(segment.tokens) for segment in segments])
        others = [Hypothesis(text, [text], -1, [-1], [0]) for text in ("Other", "Other", "<Third>", "Last")]
        return [(best + others)[: backend.options.nbest] for best in plain(backend, segments)]

    def start(*directions, **settings):
        options = ServerOptions(port=0, **settings)
        listener = stack.enter_context(listen(options))
        app = create_app([make_translator(True, codes) for codes in directions or [("es", "en")]], options)
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
        (thread := threading.Thread(target=server.run, args=([listener],))).start()
        stack.callback(thread.join)
        stack.callback(setattr, server, "should_exit", True)
        while not server.started:
            assert thread.is_alive()
            time.sleep(0.005)
        return stack.enter_context(
            httpx.Client(base_url=f"http://127.0.0.1:{listener.getsockname()[1]}/", timeout=60)
        )

    start.on_batch = lambda sentences: None
    monkeypatch.setattr(BatchDecoder, "search", search)
    monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")
    with ExitStack() as stack:
        yield start
