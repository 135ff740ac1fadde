import asyncio
import threading
import time
from contextlib import ExitStack

import httpx
import pytest
import uvicorn
from scripted import ScriptedBackend, translator_for, word_by_word
from starlette.responses import HTMLResponse

from nodemt_cli.serving.app import create_app
from nodemt_cli.serving.options import ServerOptions
from nodemt_cli.serving.server import listen

ALTERNATIVES = [lambda tokens, text=text: [(text, 0)] for text in ("Other", "Other", "Third", "Last")]


class Servers(ExitStack):
    """Starts servers on loopback, with a scripted model for each direction, behind a stand-in for a proxy.

    The proxy passes requests on, unless `proxy` is "hang", or the status of an HTML page to answer with.
    A batch with a sentence that holds `HELD` waits for `release`.
    """

    HELD = "Roma"

    def __init__(self):
        super().__init__()
        self.proxy, self.batches, self.on_batch = None, [], lambda sentences: None
        self.holding, self.release = threading.Event(), threading.Event()

    def __call__(self, *directions, script=word_by_word, port=0, memory=(), **settings):
        """Start a server, and return a client for it."""
        options = ServerOptions(port=port, **settings)
        backends = [
            ScriptedBackend(script, ALTERNATIVES, codes, on_search=self._on_search)
            for codes in directions or [("es", "en")]
        ]
        translators = [translator_for(backend, memory=memory) for backend in backends]
        app, listener = create_app(translators, options), listen(options)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        server = uvicorn.Server(uvicorn.Config(self._behind_proxy(app), log_config=None, ws="none"))
        (thread := threading.Thread(target=server.run, args=([listener],))).start()
        self.callback(thread.join)
        self.callback(setattr, server, "should_exit", True)
        while not server.started:
            assert thread.is_alive()
            time.sleep(0.005)
        return self.enter_context(httpx.Client(base_url=url, timeout=60, trust_env=False))

    def _on_search(self, token_lists):
        self.batches.append(sentences := [" ".join(tokens) for tokens in token_lists])
        self.on_batch(sentences)
        if any(self.HELD in sentence for sentence in sentences):
            self.holding.set()
            assert self.release.wait(60)

    def _behind_proxy(self, app):
        async def proxy(scope, receive, send):
            if scope["type"] != "http" or self.proxy is None:
                await app(scope, receive, send)
            elif self.proxy == "hang":
                while (await receive())["type"] != "http.disconnect":
                    await asyncio.sleep(0)
            else:
                await HTMLResponse("<html><h1>Gateway</h1></html>", self.proxy)(scope, receive, send)

        return proxy


@pytest.fixture
def start(monkeypatch):
    """`start(...)` starts a server, and `start.close()` stops all of them."""
    monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")
    with Servers() as servers:
        yield servers
        servers.release.set()
