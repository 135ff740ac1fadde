"""Drives headless Chromium or Firefox over WebDriver BiDi, with their background networking turned off."""

import base64
import itertools
import json
import os
import re
import shutil
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress

import httpx
import pytest
import websocket

PHONE, DESKTOP = (390, 700), (1200, 800)
TAB, ENTER, CONTROL = "\ue004", "\ue007", "\ue009"
PATIENCE = 60  # seconds

_CHROMIUM_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
]
# Under remote control, Firefox also turns off its updates, telemetry and safe browsing by itself.
_FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "browser.download.folderList": 2,
    "browser.download.alwaysOpenPanel": False,
    "dom.ipc.processPrelaunch.enabled": False,
}


class Browser:
    """One tab. `errors` collects the page's uncaught exceptions and console errors."""

    def __init__(self, connection, downloads):
        self.connection, self.downloads = connection, downloads
        self.errors, self._ids, self._tab = [], itertools.count(), None

    def send(self, method, **params):
        self.connection.send(json.dumps({"id": (id := next(self._ids)), "method": method, "params": params}))
        while (message := json.loads(self.connection.recv())).get("id") != id:
            if message.get("method") == "log.entryAdded" and message["params"]["level"] == "error":
                self.errors.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]

    def open(self, url, size=DESKTOP):
        self._tab = self._tab or self.send("browsingContext.create", type="tab")["context"]
        self.errors.clear()
        self.resize(size)
        self.go(url)

    def go(self, url):
        self.send("browsingContext.navigate", context=self._tab, url=str(url), wait="complete")

    def reload(self):
        self.send("browsingContext.reload", context=self._tab, wait="complete")

    def back(self):
        def has_arrived():
            with suppress(AssertionError):  # scripts fail while one page gives way to the other
                return self.run("return location.href !== args[0] && document.readyState", left) == "complete"

        left = self.run("return location.href")
        self.send("browsingContext.traverseHistory", context=self._tab, delta=-1)
        wait_until(has_arrived)

    def resize(self, size):
        self.send(
            "browsingContext.setViewport", context=self._tab, viewport={"width": size[0], "height": size[1]}
        )

    def _evaluate(self, expression):
        target = {"context": self._tab}
        outcome = self.send("script.evaluate", expression=expression, target=target, awaitPromise=True)
        assert outcome["type"] == "success", outcome["exceptionDetails"]["text"]
        return outcome["result"]

    def run(self, body, *arguments):
        """Run the body of an async function, in which `$` is querySelector, and return its JSON value."""
        function = f"async ($, ...args) => {{ {body} }}"
        call = f"({function})((selector) => document.querySelector(selector), ...{json.dumps(arguments)})"
        return json.loads(self._evaluate(f"{call}.then((value) => JSON.stringify(value ?? null))")["value"])

    def text(self, selector):
        """Return what the user reads in an element: its value, or its visible text."""
        return self.run(
            "const e = $(args[0]); return e?.[e.matches('select, textarea') ? 'value' : 'innerText']",
            selector,
        )

    def wait(self, selector, expected):
        """Wait until an element's text is `expected`, or has a match if that is a pattern."""
        matches = expected.search if isinstance(expected, re.Pattern) else expected.__eq__
        wait_until(lambda: matches(self.text(selector) or ""), lambda: f"{selector}: {self.text(selector)!r}")

    def is_in_view(self, selector):
        """Whether the whole element is on the screen, with nothing over it."""
        script = """const node = $(args[0]), box = node.getBoundingClientRect();
            return box.top >= 0 && box.left >= 0 && box.bottom <= innerHeight + 1 && box.right <= innerWidth
                && node.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2))"""
        return self.run(script, selector)

    def _node(self, selector):
        node = self._evaluate(f"document.querySelector({json.dumps(selector)})")
        return {"sharedId": node["sharedId"]}

    def click(self, selector):
        self.run("$(args[0]).scrollIntoView({block: 'center'})", selector)
        move = {
            "type": "pointerMove",
            "x": 0,
            "y": 0,
            "origin": {"type": "element", "element": self._node(selector)},
        }
        self._perform(
            "pointer", [move, {"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0}]
        )

    def press(self, keys, holding=""):
        strokes = [(type, key) for key in keys for type in ("keyDown", "keyUp")]
        strokes = [("keyDown", holding), *strokes, ("keyUp", holding)] if holding else strokes
        self._perform("key", [{"type": type, "value": key} for type, key in strokes])

    def _perform(self, type, actions):
        self.send(
            "input.performActions",
            context=self._tab,
            actions=[{"type": type, "id": type, "actions": actions}],
        )

    def choose_files(self, selector, *paths):
        self.send(
            "input.setFiles", context=self._tab, element=self._node(selector), files=list(map(str, paths))
        )

    def screenshot(self, path, origin="viewport"):
        image = self.send("browsingContext.captureScreenshot", context=self._tab, origin=origin)["data"]
        path.write_bytes(base64.b64decode(image))


def wait_until(condition, explain=lambda: "The condition never held."):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, explain()
        time.sleep(0.02)
    return value


@contextmanager
def launch(name, folder):
    """Start "chromium" or "firefox", with its profile and downloads in `folder`."""
    (downloads := folder / "downloads").mkdir()
    with ExitStack() as stack:
        start = _start_chromium if name == "chromium" else _start_firefox
        url = start(stack, folder, downloads)
        connection = websocket.create_connection(
            url, PATIENCE, suppress_origin=True, http_no_proxy=["127.0.0.1"]
        )
        stack.callback(connection.shutdown)
        browser = Browser(connection, downloads)
        if name == "firefox":
            browser.send("session.new", capabilities={})
        browser.send("session.subscribe", events=["log.entryAdded"])
        yield browser


def _start_chromium(stack, folder, downloads):
    binary = _find("chromium", "chromium-browser", "google-chrome")
    port = _start(stack, [_find("chromedriver"), "--port=0"], folder, r"started successfully on port (\d+)")
    options = {
        "binary": binary,
        "args": [*_CHROMIUM_FLAGS, f"--user-data-dir={folder / 'profile'}"],
        "prefs": {
            "download.default_directory": str(downloads),
            "profile.default_content_setting_values.automatic_downloads": 1,
        },
    }
    driver = stack.enter_context(
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=PATIENCE, trust_env=False)
    )
    wanted = {"alwaysMatch": {"webSocketUrl": True, "goog:chromeOptions": options}}
    session = driver.post("session", json={"capabilities": wanted}).json()["value"]
    assert "sessionId" in session, session
    stack.callback(driver.delete, f"session/{session['sessionId']}")
    return session["capabilities"]["webSocketUrl"].replace("localhost", "127.0.0.1")


def _start_firefox(stack, folder, downloads):
    (profile := folder / "profile").mkdir()
    preferences = _FIREFOX_PREFERENCES | {"browser.download.dir": str(downloads)}
    lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in preferences.items())
    (profile / "user.js").write_text("".join(lines))
    command = [_find("firefox", "firefox-esr"), "--headless", "--no-remote", "--profile", profile]
    return (
        _start(stack, [*command, "--remote-debugging-port=0"], folder, r"listening on (ws://\S+)\n")
        + "/session"
    )


def _find(*names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"{names[0]} is not on PATH")


def _start(stack, command, folder, pattern):
    """Start a program, and return the address that it prints."""
    output = stack.enter_context((log := folder / "log.txt").open("w"))
    environment = os.environ | {"HOME": str(folder)}
    process = stack.enter_context(subprocess.Popen(command, stdout=output, stderr=output, env=environment))
    stack.callback(process.terminate)
    return wait_until(lambda: re.search(pattern, log.read_text()), log.read_text)[1]


@pytest.fixture(scope="session", params=["chromium", "firefox"])
def browser(request, tmp_path_factory):
    """A browser that all tests of a process share."""
    with launch(request.param, tmp_path_factory.mktemp(request.param)) as browser:
        yield browser
