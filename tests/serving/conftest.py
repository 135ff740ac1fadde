import threading
import time
from contextlib import ExitStack

import httpx
import pytest
import uvicorn
from scripted import ScriptedBackend, translator_for

from nodemt_cli.serving.app import create_app
from nodemt_cli.serving.options import ServerOptions
from nodemt_cli.serving.server import listen


@pytest.fixture
def start(monkeypatch):
    """Starts a server on loopback, with a scripted model for each direction, and returns a client for it."""
    others = [lambda tokens, text=text: [(text, 0)] for text in ("Other", "Other", "<Third>", "Last")]

    def on_search(sentences):
        start.on_batch([" ".join(tokens) for tokens in sentences])

    def start(*directions, **settings):
        options = ServerOptions(port=0, **settings)
        listener = stack.enter_context(listen(options))
        backends = [
            ScriptedBackend(alternatives=others, codes=codes, on_search=on_search)
            for codes in directions or [("es", "en")]
        ]
        app = create_app(list(map(translator_for, backends)), options)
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
    monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")
    with ExitStack() as stack:
        yield start
