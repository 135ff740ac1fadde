"""Install the last commit into a new environment and use it there. It takes minutes: `make test-install`."""

import json
import os
import re
import subprocess
import sys
from urllib.request import urlopen

import docx
import pytest

pytestmark = pytest.mark.install


def run(*command, cwd, **variables):
    inherited = {
        name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "VIRTUAL_ENV")
    }
    done = subprocess.run(command, cwd=cwd, env=inherited | variables, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def from_wheel(checkout, folder):
    run("git", "clone", checkout, "clone", cwd=folder)
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "./clone", cwd=folder)
    (wheel,) = folder.glob("*.whl")
    return wheel


def from_git(checkout, folder):
    return f"git+{checkout.as_uri()}"


@pytest.mark.parametrize("requirement", [from_wheel, from_git])
def test_the_four_commands_run_after_a_plain_install(requirement, checkout, tmp_path):
    run(sys.executable, "-m", "venv", "env", cwd=tmp_path)
    python, nodemt = tmp_path / "env/bin/python", tmp_path / "env/bin/nodemt"
    constraints = checkout / "constraints.txt"
    run(python, "-m", "pip", "install", "-c", constraints, requirement(checkout, tmp_path), cwd=tmp_path)
    location = run(python, "-c", "import nodemt_cli; print(nodemt_cli.__file__)", cwd=tmp_path)
    assert location.startswith(str(tmp_path / "env"))

    run(python, "-m", "nodemt_cli.demo", "demo", cwd=tmp_path)
    demo = tmp_path / "demo"
    run(nodemt, "preprocess", cwd=demo)
    run(nodemt, "train", "--arch", "node-t-concat", "--adjoint", "--max-update", "30", cwd=demo)
    run(nodemt, "generate", "--beam", "5", cwd=demo)
    scores = json.loads(run(nodemt, "score", "--bleu", "--rouge", "--json", cwd=demo))
    assert scores["rouge1"]["fmeasure"] > 0
    assert "bleu" in scores
    assert (demo / "results/references.txt").read_bytes() == (demo / "test.en").read_bytes()

    completion = {"_NODEMT_COMPLETE": "complete_bash", "COMP_WORDS": "nodemt pre", "COMP_CWORD": "1"}
    assert run(nodemt, cwd=demo, **completion).split() == ["preprocess"]


def test_an_onnx_file_translates_and_serves_after_an_install_without_torch(checkout, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH")
    run(sys.executable, "-m", "venv", "env", cwd=tmp_path)
    pip, nodemt = tmp_path / "env/bin/pip", tmp_path / "env/bin/nodemt"
    run("git", "clone", checkout, "clone", cwd=tmp_path)
    run(pip, "install", "-r", "requirements-translate.txt", cwd=tmp_path / "clone")
    run(pip, "install", "--no-deps", ".", cwd=tmp_path / "clone")
    assert "torch" not in run(pip, "list", cwd=tmp_path)

    model = ["--path", checkout / "tests/stored/v5/onnx/default.onnx", "--glossary", "terms.tsv"]
    (tmp_path / "terms.tsv").write_text("es\ten\nrico\twealthy\n")
    (document := docx.Document()).add_paragraph("Ella llama al abuelo rico.")
    document.save(tmp_path / "letter.docx")
    run(nodemt, "translate", "letter.docx", *model, cwd=tmp_path)
    assert docx.Document(tmp_path / "letter.en.docx").paragraphs[0].text.endswith("the wealthy grandfather.")

    command = [nodemt, "serve", "--port", "0", *model]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as server:
        try:
            (url,) = re.findall(r"http://\S+", server.stderr.readline())
            assert b"<html" in urlopen(url).read()
            answer = json.load(
                urlopen(f"{url}/translate", b"q=Ella+llama+al+abuelo+rico.&source=es&target=en")
            )
            assert answer["translatedText"].endswith("the wealthy grandfather.")
        finally:
            server.terminate()
