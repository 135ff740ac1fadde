import shutil

import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.ui import WebDriverWait

DROP = """
const dataTransfer = new DataTransfer();
dataTransfer.items.add(new File(["# Hola"], "<i>a.md"));
const event = new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true});
document.getElementById("text").dispatchEvent(event);
"""


@pytest.fixture
def browser(chromium, tmp_path):
    if not (driver := shutil.which("chromedriver")):
        pytest.skip("chromedriver is not on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium[0]
    options.arguments.extend(chromium[1:])
    options.add_experimental_option("prefs", {"download.default_directory": str(tmp_path / "saved")})
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield browser


def test_the_page_in_a_browser(start, browser, tmp_path):
    def element(id):
        return browser.find_element("id", id)

    def wait(condition):
        WebDriverWait(browser, 60, 0.02).until(lambda _: condition())

    def press(*keys):
        ActionChains(browser).send_keys(*keys).perform()

    browser.get(str(start(("es", "ar"), ("ar", "es")).base_url))
    wait(lambda: element("count").text and browser.switch_to.active_element == element("text"))
    press("Hola <img src=x onerror=alert(1)> Tom")
    wait(lambda: element("translation").text == "Hello <img src=x onerror=alert(1)> Tom")
    assert (element("text").get_attribute("dir"), element("translation").get_attribute("dir")) == (
        "auto",
        "rtl",
    )
    assert "<Third>" in element("alternatives").text
    assert not browser.find_elements("tag name", "img")

    press(Keys.TAB, Keys.TAB, Keys.TAB, Keys.ENTER)  # to the first alternative
    assert "Other" in element("translation").text
    assert "Hello" in element("alternatives").text
    element("swap").send_keys(Keys.ENTER)
    assert "Other" in element("text").get_attribute("value")
    assert element("text").get_attribute("dir") == "rtl"

    browser.execute_script(DROP)
    wait(lambda: [path.read_text() for path in tmp_path.glob("saved/*.es.md")] == ["# Hello"])
    assert element("message").text == "Translated: <i>a.es.md"

    phone = {"width": 320, "height": 600, "deviceScaleFactor": 2, "mobile": True}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    assert browser.execute_script("return document.documentElement.scrollWidth") <= 320
    assert element("translation").location["y"] > element("text").location["y"] + 100
    assert browser.get_log("browser") == []  # where errors and blocked requests are reported
