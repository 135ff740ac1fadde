import asyncio
import logging
import os
import re
import signal
import socket
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from urllib.parse import urlencode

import httpx
import pytest
from browser import wait_until

from nodemt_cli.core.errors import InputError
from nodemt_cli.serving import guard, scheduler
from nodemt_cli.translation.request import Request

ES_EN = {"source": "es", "target": "en"}


class Shouting:
    """Stands in for a pool of translators, and notes its batches."""

    def __init__(self):
        self.batches = []

    def translate(self, requests):
        self.batches.append(lines := [request.text for request in requests])
        if "bad" in lines:
            raise InputError("bad")
        return [line.upper() for line in lines]


def answers(pool, *requests, lanes=1):
    async def ask():
        running = asyncio.create_task((queue := scheduler.Scheduler(lanes)).run())
        asking = (queue.translate(pool, list(map(Request, lines))) for lines in requests)
        results = await asyncio.gather(*asking, return_exceptions=True)
        assert not running.done()
        return results

    return asyncio.run(ask())


def post(client, text):
    return client.post("translate", json=ES_EN | {"q": text, "api_key": "secret"})


def send_raw(client, body, length=None, path="/translate"):
    """Open a connection and send a request, whose body is incomplete if `length` is larger."""
    connection = socket.create_connection(("127.0.0.1", client.base_url.port), 60)
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length or len(body)}\r\n\r\n"
    connection.sendall(head.encode() + body)
    return connection


def test_short_requests_share_a_batch():
    assert answers(pool := Shouting(), ["a", "b"], ["c"], []) == [["A", "B"], ["C"], []]
    assert pool.batches == [["a", "b", "c"]]


def test_lanes_share_the_short_requests_and_run_side_by_side():
    pool, together = Shouting(), threading.Barrier(2, timeout=60)
    translate = pool.translate
    pool.translate = lambda requests: (together.wait(), translate(requests))[1]
    assert answers(pool, *"abcde", lanes=2) == [[letter] for letter in "ABCDE"]
    assert sorted(pool.batches) == [["a", "b", "c"], ["d", "e"]]


def test_long_requests_take_turns(monkeypatch):
    for name, value in {"SHORT_CHARACTERS": 1, "TURN_CHARACTERS": 4, "THREADS": 1}.items():
        monkeypatch.setattr(scheduler, name, value)
    assert answers(pool := Shouting(), list("abc"), ["d"]) == [["A", "B", "C"], ["D"]]
    assert pool.batches == [["a", "b"], ["d"], ["c"]]


def test_a_bad_request_fails_alone():
    first, second, third = answers(Shouting(), ["a"], ["b", "bad"], ["c"])
    assert (first, third) == (["A"], ["C"])
    assert isinstance(second, InputError)


@pytest.mark.parametrize("padding", ["", " Hola." * 300], ids=["short", "long"])
def test_a_slow_request_holds_up_no_other(start, padding):
    client = start()
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(post, client, f"Vio {start.HELD}.{padding}")
        assert start.holding.wait(60)
        others = [post(client, text).json()["translatedText"] for text in ("Hola", "Adiós. " * 300)]
        was_waiting = not slow.done()
        start.release.set()
    assert others == ["Hello", "Goodbye. " * 300]
    assert was_waiting
    assert slow.result().status_code == 200


def test_a_client_that_has_left_gives_up_its_place_and_its_work(start, monkeypatch):
    monkeypatch.setattr(scheduler, "TURN_CHARACTERS", 1)
    client, text = start(max_queue=1), f"Vio {start.HELD}.\n" + "Vio el coche. " * 100
    with send_raw(client, urlencode(ES_EN | {"q": text}).encode()):
        assert start.holding.wait(60)
        refused = post(client, "Hola")
    assert refused.status_code == 429
    assert "Too many" in refused.json()["error"]
    wait_until(lambda: post(client, "Hola").status_code == 200)
    start.release.set()
    start.close()
    assert "coche" not in str(start.batches)


def test_stalled_requests_hold_no_place_and_are_dropped_in_the_end(start, monkeypatch):
    client = start(api_key=("secret",))
    with ExitStack() as stack:
        for _ in range(70):
            stack.enter_context(send_raw(client, b"q=Ho", length=100))
        assert post(client, "Hola").json() == {"translatedText": "Hello"}
    monkeypatch.setattr(guard, "UPLOAD_SECONDS", 0.01)
    with send_raw(client, b"q=Ho", length=100) as connection:
        assert connection.recv(100).startswith(b"HTTP/1.1 408")


def test_stalled_uploads_take_bounded_memory_and_hold_up_no_text(start):
    def upload():
        return client.post("translate_file", data=ES_EN, files={"file": ("a.txt", b"Hola\n\n" * 15_000)})

    client = start(max_queue=1, max_upload_mb=0.1)
    with ExitStack() as stack:
        for _ in range(5):
            stack.enter_context(send_raw(client, b"a" * 60_000, 100_000, "/translate_file"))
        assert post(client, "Hola").status_code == 200
        assert upload().status_code == 429


def test_nothing_of_a_request_is_logged(start, caplog):
    def talkative(sentences):
        logging.getLogger("nodemt_cli.any").warning("%s", sentences)
        logging.getLogger("library").error("%s", sentences)
        with warnings.catch_warnings():
            warnings.simplefilter("always")
            warnings.warn(str(sentences), stacklevel=1)
        raise KeyError(sentences)

    caplog.set_level(logging.DEBUG)
    client, start.on_batch = start(), talkative
    failed = post(client, "Hola Ana")
    client.post("translate_file", data=ES_EN, files={"file": ("Ana.txt", "Adiós, Ana.".encode("cp1252"))})
    assert failed.status_code == 500
    assert "log" in failed.json()["error"]
    assert "KeyError" in caplog.text
    assert "in talkative" in caplog.text
    assert "Ana" not in caplog.text


def test_sigterm_finishes_the_requests_in_progress(copying_run):
    command = [sys.executable, "-m", "nodemt_cli", "serve", "--path", copying_run, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            port = int(re.search(r"http://127\.0\.0\.1:(\d+)", server.stderr.readline())[1])
            body = b"q=uno+dos&source=es&target=en"
            head = f"POST /translate HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n"
            head += "Expect: 100-continue\r\n"
            with socket.create_connection(("127.0.0.1", port), 60) as connection:
                connection.sendall(f"{head}Content-Type: application/x-www-form-urlencoded\r\n\r\n".encode())
                assert b"100 Continue" in connection.recv(100)
                os.kill(server.pid, signal.SIGTERM)
                with pytest.raises(httpx.TransportError):
                    while True:
                        httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False)
                connection.sendall(body)
                assert connection.makefile("rb").read().endswith(b'{"translatedText":"one two"}')
            assert server.wait(60) == 0
            assert server.stderr.read() == ""
        finally:
            server.kill()


def test_a_port_in_use_and_bad_options_are_refused(nodemt, copying_run):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Give another --port" in nodemt("serve", "--port", taken.getsockname()[1]).err
    assert "is not an origin" in nodemt("serve", "--allow-origin", "example.org").err
    assert "is empty" in nodemt("serve", "--api-key", "").err
    assert "Two models translate es to en" in nodemt("serve", "--port", 0, *["--path", copying_run] * 2).err
