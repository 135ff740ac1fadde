"""The page, as a user meets it in a real browser."""

import re
from contextlib import suppress

import pytest
from browser import CONTROL, DESKTOP, ENTER, PHONE, TAB, wait_until

TWO_WAY = ("es", "en"), ("en", "es")
LONG_TEXT = "Vio el coche.\n" * 80
DROP = """
const item = ([name, content]) => ({
  kind: "file",
  getAsFile: () => new File([content ?? ""], name),
  webkitGetAsEntry: () => ({ isDirectory: content === null }),
});
const event = new Event("drop", { bubbles: true, cancelable: true });
event.dataTransfer = { types: ["Files"], items: Object.entries(args[0]).map(item) };
$("#text").dispatchEvent(event);
"""


def has(text):
    return re.compile(re.escape(text))


class Page:
    def __init__(self, browser):
        self.browser = browser

    def __getattr__(self, name):
        return getattr(self.browser, name)

    def load(self, client, size=DESKTOP):
        self.open(client.base_url, size)
        self.set_delays(typing=0, retry=20)
        self.wait("#count", has("/"))

    def set_delays(self, **delays):
        self.run('Object.assign((await import("./page.js")).delays, args[0])', delays)

    def paste(self, text, into="#text"):
        self.run('$(args[1]).value = args[0]; $(args[1]).dispatchEvent(new Event("input"))', text, into)

    def translate(self, text, expected):
        self.paste(text)
        self.wait("#translation[aria-busy=false]", expected)

    def state(self):
        return [self.text(selector) for selector in ("#text", "#source", "#target")]

    def can_copy(self):
        return self.run('return !$("#copy").disabled')


@pytest.fixture
def page(browser, start):
    yield Page(browser)
    errors = list(browser.errors)
    with suppress(AssertionError):
        browser.run("sessionStorage.clear()")
    browser.go("about:blank")
    assert errors == []  # where uncaught exceptions and blocked resources are reported


def test_typing_by_keyboard_and_text_stays_text(start, page):
    page.load(start(("es", "ar"), ("ar", "es")))
    wait_until(lambda: page.run('return document.activeElement === $("#text")'))
    page.press("Hola")
    page.wait("#translation[aria-busy=false]", "Hello")
    page.press(TAB * 3 + ENTER)  # to the first alternative
    assert page.text("#translation") == "Other"
    assert "Hello" in page.text("#alternatives")
    page.translate("Hola <img src=x onerror=alert(1)> Tom", "Hello <img src=x onerror=alert(1)> Tom")
    assert page.run('return [$("#text").dir, $("#translation").dir]') == ["auto", "rtl"]
    page.click("#swap")
    assert "<img" in page.text("#earlier")
    assert page.run('return $("#text").dir') == "rtl"
    assert page.run('return $("img")') is None
    page.resize((320, 600))
    assert page.run("return document.documentElement.scrollWidth") <= 320
    assert page.run('return $("#translation").offsetTop - $("#text").offsetTop') > 100


def test_a_swap_never_loses_the_users_text(start, page):
    page.load(start(*TWO_WAY))
    page.translate("Hola", "Hello")
    page.paste(f"Vio {start.HELD}")
    page.click("#swap")  # before the translation has arrived
    assert page.state() == [f"Vio {start.HELD}", "en", "es"]
    page.click("#swap")
    start.release.set()
    page.translate("Vio el coche", "Saw the car")
    page.run('$("#swap").click(); $("#swap").click()')
    assert page.state() == ["Vio el coche", "es", "en"]

    page.wait("#translation[aria-busy=false]", "Saw the car")
    page.click("#swap")
    assert page.state() == ["Saw the car", "en", "es"]
    page.translate("Saw the car y Tom", "Saw the car and Tom")
    page.click("#swap")
    assert page.text("#earlier").split("\n") == ["Saw the car y Tom", "Vio el coche"]
    page.click("#earlier li:last-child button")
    assert page.state() == ["Vio el coche", "es", "en"]
    assert page.text("#earlier") == "Saw the car y Tom"


def test_the_page_recovers_from_a_server_that_stops_hangs_or_is_replaced_by_html(start, page):
    page.load(client := start(), PHONE)
    page.translate("Hola", "Hello")
    start.close()
    page.paste("Adiós")
    page.wait("#message.error", has("cannot be reached"))
    assert page.text("#translation") == ""
    assert not page.can_copy()
    start(*TWO_WAY, port=client.base_url.port)
    page.wait("#translation", "Goodbye")
    assert page.text("#message") == ""
    assert "English" in page.text("#source option:nth-child(2)")

    for start.proxy in (502, 200):
        page.paste("Hola")
        page.wait("#message.error", has(f"other than the translation server answered (status {start.proxy})"))
    start.proxy = None
    page.wait("#translation", "Hello")

    start.proxy = "hang"
    page.set_delays(slow=0)
    page.paste("Adiós")
    page.wait("#message", has("slow to answer"))
    assert not page.can_copy()
    page.set_delays(slow=60_000, timeout=50)
    page.paste("Vio")
    page.wait("#message.error", has("not answering"))
    start.proxy = None
    page.wait("#translation", "Saw")
    assert page.can_copy()


def test_errors_are_in_view_under_a_long_text(start, page):
    page.load(start(max_characters=len(LONG_TEXT)))
    for size in (DESKTOP, PHONE):
        page.resize(size)
        page.translate(LONG_TEXT, has("Saw the car."))
        page.run("scrollTo(0, document.body.scrollHeight)")
        page.paste(LONG_TEXT + "y")
        page.wait("#message.error", has("Translate it in parts"))
        assert page.is_in_view("#message")
    page.run("scrollTo(0, document.body.scrollHeight)")
    page.run(DROP, {"a.exe": "Hola"})
    page.wait("#files .error", has("known format"))
    assert page.is_in_view("#files .error")


def test_each_file_gets_the_truth(start, page, tmp_path):
    page.load(start(max_upload_mb=0.001), PHONE)
    files = {"<i>a.md": "# Hola", "empty.txt": "", "folder": None, "big.txt": "a" * 2000, "b.txt": "Adiós"}
    page.run(DROP, files)
    page.wait("#files li:last-child.done", has("b.en.txt"))
    assert page.text("#files").split("\n") == [
        "<i>a.md: translated as <i>a.en.md",
        "empty.txt: not translated. It is empty.",
        "folder: not translated. It is a folder. Drop the files that are in it.",
        "big.txt: not translated. It is larger than this server's limit of 0.001 MB.",
        "b.txt: translated as b.en.txt",
    ]
    wait_until(
        lambda: (
            sorted(path.read_text() for path in page.downloads.glob("*[ab].en.[mt]*[dt]"))
            == ["# Hello", "Goodbye"]
        )
    )

    for name in "cd":
        (tmp_path / f"{name}.txt").write_text("Hola")
    start.proxy = 502
    page.choose_files("#file", tmp_path / "c.txt", tmp_path / "d.txt")
    page.wait("#files li:nth-child(2)", has("d.txt: not translated. Something other than"))
    start.proxy = None
    page.click("#files button")
    page.wait("#files li", "c.txt: translated as c.en.txt")


def test_what_is_uncertain_is_shown(start, page):
    page.load(start())
    page.paste("Ana vio Привет.")
    page.wait("#message", has("possible problem"))
    assert page.text("#problems").startswith('line 1: "Привет')
    page.run(DROP, {"e.txt": "Hola.\n\nAna vio Привет."})
    page.wait("#files .uncertain li", has('line 3: "Привет'))


def test_the_key_is_asked_for_and_a_reload_or_back_keeps_everything(start, page):
    page.load(start(*TWO_WAY, api_key=("secret",)))
    page.wait("#message", has("needs an API key"))
    page.run('$("#source").value = "en"; $("#source").dispatchEvent(new Event("change"))')
    page.paste("Hola")
    page.paste("wrong", into="#key")
    page.wait("#message", has("did not accept this API key"))
    page.paste("secret", into="#key")
    page.wait("#translation", "Hello")
    page.reload()
    page.wait("#translation", "Hello")
    assert page.state() == ["Hola", "en", "es"]
    page.go("about:blank")
    page.back()
    page.wait("#translation", "Hello")
    assert page.state() == ["Hola", "en", "es"]


def test_copy_works_without_the_clipboard_api(start, page):
    page.load(start())
    page.run('Object.defineProperty(navigator, "clipboard", { value: undefined })')
    page.translate("Hola\n\nAdiós", has("Goodbye"))
    page.click("#copy")
    page.wait("#message", "Copied.")
    page.run('$("#text").select(); $("#text").focus()')
    page.press("v", holding=CONTROL)
    page.wait("#text", "Hello\n\nGoodbye")
