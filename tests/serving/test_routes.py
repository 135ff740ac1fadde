import re
import tempfile
from urllib.error import HTTPError

import pytest
from deep_translator import LibreTranslator
from libretranslatepy import LibreTranslateAPI
from scripted import copying, unruly

from nodemt_cli.serving import app

ES_EN = {"source": "es", "target": "en"}
GERMAN, ENGLISH = "Ich weiß nicht, was du heute machen möchtest.", "I do not know what you want."
SPANISH, FRENCH = "Ana vio el coche rojo en la calle.", "Je ne sais pas ce que tu veux faire."


@pytest.mark.parametrize("way", ["json", "data", "params"])
def test_a_text_or_a_list_in_each_kind_of_request(start, way):
    client = start()
    assert client.post("translate", **{way: ES_EN | {"q": "Hola.\r\n\r\n Adiós 😀"}}).json() == {
        "translatedText": "Hello.\r\n\r\n Goodbye 😀"
    }
    assert client.post("translate", **{way: ES_EN | {"q": ["Hola", "Adiós", "Hola"]}}).json() == {
        "translatedText": ["Hello", "Goodbye", "Hello"]
    }


def test_html_alternatives_and_other_spellings_of_a_language(start):
    def answer(**fields):
        return client.post(
            "translate", json={"source": "spa", "target": "en-GB", "api_key": None} | fields
        ).json()

    client = start()
    assert answer(q="<p id=el>Vio el <b>coche</b>\nrojo</p>", format="html") == {
        "translatedText": "<p id=el>Saw the red <b>car</b></p>"
    }
    assert answer(q="Hola", alternatives=2) == {
        "translatedText": "Hello",
        "alternatives": ["Other", "Third"],
    }
    assert answer(q=["Hola\n12", ""], alternatives=1)["alternatives"] == [["Other\n12"], []]


def test_a_memory_serves_text_and_documents_and_follows_its_file(start, tmp_path):
    def translated(text, **fields):
        return client.post("translate", json=ES_EN | {"q": text} | fields).json()["translatedText"]

    (memory := tmp_path / "memory.csv").write_text("es,en\nAbre 20 <b>ya</b>.,<b>Now</b> open 20.\n")
    client = start(memory=memory)
    assert translated("Hola. Abre 30 ya.") == "Hello. Now open 30."
    assert translated("<p>Abre 20 <i>ya</i>.</p>", format="html") == "<p><i>Now</i> open 20.</p>"
    memory.write_text("es,en\nHola,Howdy\n")
    assert translated("Hola") == "Howdy"


def test_languages_and_their_detection(start):
    client = start(("fr", "en"), ("es", "en"), ("es", "ar"))
    assert [tuple(entry.values()) for entry in client.get("languages").json()] == [
        ("fr", "French", ["en"], False),
        ("en", "English", [], False),
        ("es", "Spanish", ["en", "ar"], False),
        ("ar", "Arabic", [], True),
    ]
    for text, language in {SPANISH: "es", FRENCH: "fr"}.items():
        detected = client.post("translate", json={"q": text, "source": "auto", "target": "en"}).json()[
            "detectedLanguage"
        ]
        assert detected["language"] == language
        assert 50 < detected["confidence"] <= 100
    assert client.post("detect", json={"q": GERMAN}).json()[0]["language"] == "de"
    assert client.post("languages").json() == client.get("languages").json()


def test_codes_are_shown_in_bcp_47_and_a_variety_is_not_taken_for_another(start):
    def status(target):
        return client.post("translate", json={"q": "Hola", "source": "ES", "target": target}).status_code

    client = start(("spa", "deu_Latn"), ("spa_Latn", "zho_Hans"), ("es", "pt_BR"))
    assert {entry["code"]: entry["name"] for entry in client.get("languages").json()} == {
        "es": "Spanish",
        "de": "German",
        "zh-Hans": "Chinese (Simplified)",
        "pt-BR": "Portuguese (Brazil)",
    }
    assert client.get("frontend/settings").json()["language"]["target"] == {"code": "de", "name": "German"}
    assert [status(target) for target in ("deu", "zh", "zh-hans", "pb", "pt")] == [200] * 5
    assert [status(target) for target in ("zt", "zh-TW", "pt-PT")] == [400] * 3
    upload = client.post(
        "translate_file", data={"source": "es", "target": "deu"}, files={"file": ("a.txt", b"Hola")}
    )
    assert upload.json()["translatedFileUrl"].endswith("/a.de.txt")


def test_auto_never_translates_from_the_wrong_language(start):
    def auto(q, **fields):
        return client.post("translate", json={"q": q, "source": "auto", "target": "en"} | fields)

    client = start()
    for text in (GERMAN, "Guten Morgen", [SPANISH] * 3 + [GERMAN]):
        assert auto(text).status_code == 400
        assert "German (de)" in auto(text).json()["error"]
    assert (
        "German (de)" in auto(f'<a title="la casa de la calle en el campo">{GERMAN}</a>', format="html").text
    )
    mixed = auto(["Hola", SPANISH, ENGLISH, "12"]).json()
    assert [found["language"] for found in mixed["detectedLanguage"]][1:3] == ["es", "en"]
    assert mixed["translatedText"][2] == ENGLISH
    assert "know" not in str(start.batches)
    assert auto("Hola").json()["translatedText"] == "Hello"
    for text, message in {GERMAN: "German (de)", ENGLISH: "a.txt is in English already"}.items():
        upload = client.post(
            "translate_file",
            data={"source": "auto", "target": "en"},
            files={"file": ("a.txt", text.encode())},
        )
        assert message in upload.json()["error"]


def test_an_unencoded_form_is_read_as_utf_8(start):
    body, form = (
        "q=El niño 你&source=es&target=en".encode(),
        {"content-type": "application/x-www-form-urlencoded"},
    )
    answer = start(script=copying).post("translate", content=body, headers=form)
    assert answer.json()["translatedText"] == "El niño 你"


@pytest.mark.parametrize("way", ["json", "data"])
def test_values_that_libretranslate_accepts(start, way):
    def answer(**fields):
        return client.post("translate", **{way: ES_EN | {"q": "Hola"} | fields}).json()

    client, hello = start(), {"translatedText": "Hello"}
    assert answer(format="", api_key="", alternatives="") == hello
    assert answer(alternatives=-1) == hello
    assert answer(source="AUTO")["detectedLanguage"]["language"] == "es"
    assert answer(source="ES", target="EN") == hello
    assert answer(source="en") == {"translatedText": "Hola"}


def test_what_is_uncertain_comes_with_the_translation(start):
    client, line = start(), "Ana vio Привет."
    none, (problem,) = client.post("translate", json=ES_EN | {"q": ["Hola", f"\n{line}"]}).json()["problems"]
    assert none == []
    assert problem.startswith('line 2: "Привет')
    upload = client.post("translate_file", data=ES_EN, files={"file": ("a.md", f"\n\n{line}".encode())})
    assert upload.json()["problems"][0].startswith('line 3: "Привет')


def test_an_uploads_encoding_is_explained_without_flags(start):
    def upload(content):
        return client.post("translate_file", data=ES_EN, files={"file": ("a.txt", content)}).json()

    client = start()
    assert upload("Adiós\n".encode() * 9 + b"\x81\n")["error"].endswith("save it as UTF-8.")
    assert upload("Hola Ana".encode("utf-16-le"))["error"].endswith("mark, save it as UTF-8.")
    assert "cp1252" in upload("Adiós, Ana.".encode("cp1252"))["problems"][0]


def test_an_upload_keeps_its_markup_under_an_unruly_model(start):
    client, page = start(script=unruly), '<p>Vio <a href="x">el <b>coche</b></a> y <i>Ana</i> en Tom.</p>'
    url = client.post("translate_file", data=ES_EN, files={"file": ("a.html", page.encode())}).json()[
        "translatedFileUrl"
    ]
    assert sorted(re.findall("<.*?>", client.get(url).text)) == sorted(re.findall("<.*?>", page))


def test_real_clients(start):
    url = str(start(api_key=("secret", "other")).base_url)
    api = LibreTranslateAPI(url, "other")
    assert api.translate("Vio el coche rojo.", "es", "en") == "Saw the red car."
    assert api.detect(SPANISH)[0]["language"] == "es"
    assert api.languages()[0]["code"] == "es"
    with pytest.raises(HTTPError, match="403"):
        LibreTranslateAPI(url, "wrong ñ").translate("Hola", "es", "en")
    translator = LibreTranslator("auto", "en", api_key="secret", custom_url=url)
    assert translator.translate_batch(["Hola", "Adiós"]) == ["Hello", "Goodbye"]


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        ({"json": ES_EN}, 400, "missing q parameter"),
        ({"json": ES_EN | {"q": [1]}}, 400, "q: "),
        ({"json": ES_EN | {"q": "a", "format": "pdf"}}, 400, "format: "),
        ({"json": ES_EN | {"q": "a", "alternatives": "many"}}, 400, "alternatives: "),
        ({"content": b"q=ni%F1o&source=es&target=en"}, 400, "not in UTF-8"),
        ({"json": {"q": "a", "source": "auto", "target": "de"}}, 400, "de is not supported as a target"),
        ({"json": {"q": "a", "source": "de", "target": "en"}}, 400, "This server translates es to en."),
        ({"json": []}, 400, "must be an object"),
        ({"content": b'{"q": '}, 400, "not valid JSON"),
        ({"json": ES_EN | {"q": ["a" * 60] * 2}}, 413, "120 characters, over the limit of 100"),
        ({"json": ES_EN | {"q": [""] * 1001}}, 413, "1,001 texts"),
        ({"content": b"a" * 100_000}, 413, "limit of 100 characters"),
        ({"content": [b"a" * 10_000] * 10}, 413, "limit of 100 characters"),
    ],
    ids=range(13),
)
def test_an_error_is_json_and_names_its_cause(start, body, status, message):
    answer = start(max_characters=100).post("translate", **body)
    assert answer.status_code == status
    assert message in answer.json()["error"]


def test_half_an_emoji_is_left_out(start):
    answer = start().post("translate", content=rb'{"q": "Hola \ud83d", "source": "es", "target": "en"}')
    assert answer.json() == {"translatedText": "Hello "}


def test_a_file_is_fetched_once_and_leaves_nothing_behind(start, tmp_path, monkeypatch):
    def upload(name, content):
        return client.post("translate_file", data=ES_EN, files={"file": (name, content)})

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    client, comment = start(max_upload_mb=2), b"<!--" + b"a" * 1_500_000 + b"-->"
    url = upload("../guía #1.html", b"Hola<p>" + comment).json()["translatedFileUrl"]
    answer = client.get(url)
    assert answer.content == b"Hello<p>" + comment
    assert not any(tmp_path.iterdir())
    assert answer.headers["content-disposition"] == "attachment; filename*=UTF-8''gu%C3%ADa%20%231.en.html"
    assert answer.headers["content-type"] == "application/octet-stream"
    assert client.get(url).status_code == 404

    assert "a.json, line 2" in upload("a.json", b"{\n").json()["error"]
    assert upload("a.txt", b"").json() == {"error": "a.txt is empty."}
    assert upload("a.md", b"    code").json() == {"error": "a.md has no text to translate."}
    assert "known format" in upload("a.exe", b"Hola").json()["error"]
    assert upload("a.html", 2 * comment).status_code == upload("a.txt", b"Hola " * 5000).status_code == 413
    monkeypatch.setattr(app, "DOWNLOAD_SECONDS", 0)
    assert client.get(upload("a.txt", b"Hola").json()["translatedFileUrl"]).status_code == 404


def test_other_origins_and_names_need_allowing(start):
    def post(**headers):
        return client.post("translate", data=ES_EN | {"q": "Hola"}, headers=headers)

    client = start(allow_origin=("https://Allowed.test/",))
    assert [post(origin=url).status_code for url in ("https://other.test", "null", "http://127.0.0.1:1")] == [
        403
    ] * 3
    assert post(host="rebound.test", origin="http://rebound.test").status_code == 403
    assert (
        post(origin=str(client.base_url).rstrip("/")).status_code
        == post(host="localhost:1").status_code
        == 200
    )
    assert (
        post(origin="https://allowed.test").headers["access-control-allow-origin"] == "https://allowed.test"
    )
    asking = {"origin": "https://allowed.test", "access-control-request-method": "POST"}
    assert client.options("translate", headers=asking).status_code == 200
    assert start().options("translate", headers=asking).status_code == 403


def test_health_and_openapi(start):
    client = start(api_key=("secret",))
    assert client.get("health").json() == {"status": "ok"}
    assert client.get("absent").json() == {"error": "Not Found"}
    body = client.get("openapi.json").json()["paths"]["/translate"]["post"]["requestBody"]
    assert body["content"]["application/json"]["schema"]["required"] == ["q", "source", "target"]
