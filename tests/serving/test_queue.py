import asyncio
import os
import re
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import httpx
import pytest

from nodemt_cli.core.errors import InputError
from nodemt_cli.serving import scheduler


class Shouting:
    """Stands in for a translator, and notes its batches."""

    def __init__(self):
        self.batches = []

    def translate(self, requests):
        self.batches.append(lines := [request.text for request in requests])
        if "bad" in lines:
            raise InputError("bad")
        return (SimpleNamespace(hypotheses=[SimpleNamespace(text=line.upper())]) for line in lines)


def answers(translator, *requests):
    async def ask():
        running = asyncio.create_task((queue := scheduler.Scheduler()).run())
        results = await asyncio.gather(
            *(queue.translate(translator, lines) for lines in requests), return_exceptions=True
        )
        assert not running.done()
        return results

    return asyncio.run(ask())


def test_waiting_requests_share_a_batch_and_a_long_one_takes_turns(monkeypatch):
    monkeypatch.setattr(scheduler, "TURN_CHARACTERS", 4)
    assert answers(translator := Shouting(), list("abc"), ["d"], []) == [[["A"], ["B"], ["C"]], [["D"]], []]
    assert translator.batches == [["a", "b", "d"], ["c"]]


def test_a_bad_request_fails_alone():
    first, second, third = answers(Shouting(), ["a"], ["b", "bad"], ["c"])
    assert (first, third) == ([["A"]], [["C"]])
    assert isinstance(second, InputError)


def test_a_full_queue_is_refused_at_once_and_a_crash_is_json(start):
    def post(text):
        return client.post("translate", json={"q": text, "source": "es", "target": "en"})

    def hold(sentences):
        begun.set()
        assert released.wait(60)
        assert "Ana" not in sentences

    client, begun, released = start(max_queue=1), threading.Event(), threading.Event()
    start.on_batch = hold
    with ThreadPoolExecutor() as pool:
        first = pool.submit(post, "Hola")
        assert begun.wait(60)
        refused, health = post("Hola"), client.get("health")
        released.set()
    assert (first.result().status_code, refused.status_code, health.status_code) == (200, 429, 200)
    assert "Too many" in refused.json()["error"]
    assert "log" in post("Ana").json()["error"]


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
